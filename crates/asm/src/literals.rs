//! Pools for the constants that instructions load from the code near them, as `ldr x0, =1` does.
//!
//! A constant waits, under a label of its own, until the next pool of its fragment is placed.

use crate::output::{ANONYMOUS, Output, Usage};
use crate::{Result, Value};

pub(crate) struct Literal {
    fragment: usize,
    label: String,
    width: usize,
    value: Value,
}

impl Output {
    /// The address at which the next pool will have a value of so many bytes.
    pub fn literal(&mut self, value: Value, width: usize) -> Value {
        self.literal_count += 1;
        let label = format!("{ANONYMOUS}={}", self.literal_count);
        self.literals.push(Literal {
            fragment: self.current,
            label: label.clone(),
            width,
            value,
        });
        Value {
            plus: Some(label),
            ..Value::default()
        }
    }

    /// A fragment in which constants wait for a pool.
    pub fn fragment_with_literals(&self) -> Option<usize> {
        self.literals.first().map(|literal| literal.fragment)
    }

    /// Appends the pool of the current fragment.
    pub fn place_literals(&mut self) -> Result<()> {
        let current = self.current;
        let own = self
            .literals
            .extract_if(.., |literal| literal.fragment == current);
        for literal in own.collect::<Vec<_>>() {
            self.align(literal.width as i64, &["0"])?;
            self.labels.insert(literal.label, (current, self.offset()));
            self.fix_up(self.offset(), literal.width, Usage::Data, literal.value);
            self.data(&[0], literal.width)?;
        }
        Ok(())
    }
}
