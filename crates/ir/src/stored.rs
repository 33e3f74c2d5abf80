//! A function's body in a module. It caches the globals that it references until it is changed.
//!
//! Passes over a whole module mostly ask only that of a body, and the answer is far smaller than
//! the body.

use crate::{Body, Const, Context, Value};
use std::sync::OnceLock;

#[derive(Clone)]
pub struct StoredBody {
    body: Body,
    addresses: OnceLock<Vec<Value>>,
}

impl From<Body> for StoredBody {
    fn from(body: Body) -> Self {
        Self {
            body,
            addresses: OnceLock::new(),
        }
    }
}

impl StoredBody {
    /// Finds the addresses at once, while the body is in the cache.
    pub fn surveyed(cx: &Context, body: Body) -> Self {
        let stored = Self::from(body);
        stored.addresses(cx);
        stored
    }

    #[inline]
    pub fn get(&self) -> &Body {
        &self.body
    }

    pub(crate) fn get_mut(&mut self) -> &mut Body {
        self.addresses.take();
        &mut self.body
    }

    pub fn into_body(self) -> Body {
        self.body
    }

    /// Each global and pending global in an operand, however deep, in the body's order and with
    /// repeats.
    pub fn addresses(&self, cx: &Context) -> &[Value] {
        self.addresses.get_or_init(|| {
            let mut found = Vec::with_capacity(self.body.call_capacity());
            for inst in self.body.all_insts() {
                self.body.for_each_operand(inst, |value| {
                    if value.may_hold_address() {
                        collect_addresses(cx, value, &mut found);
                    }
                });
            }
            found
        })
    }
}

fn collect_addresses(cx: &Context, value: Value, found: &mut Vec<Value>) {
    match cx.const_kind(value) {
        None => found.extend(value.as_global().map(Value::from)),
        Some(&Const::BlockAddress { function, .. }) => found.push(function.into()),
        Some(kind) => {
            found.extend(matches!(kind, Const::Pending(_)).then_some(value));
            for &operand in kind.operands().iter() {
                collect_addresses(cx, operand, found);
            }
        }
    }
}
