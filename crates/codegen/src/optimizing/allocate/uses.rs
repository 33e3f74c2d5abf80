//! The instructions that mention each variable, in the order of the code.

use super::ranges::Segment;
use crate::optimizing::machine::*;
use irmill_ir::{Groups, refill};

/// One instruction's mention of one variable.
#[derive(Clone, Copy, Default)]
pub struct Use {
    pub inst: u32,
    /// One bit for each field that holds it.
    pub fields: u8,
    /// It is read as late as results are written.
    pub is_late: bool,
}

impl Use {
    #[inline]
    pub fn writes(self) -> bool {
        self.fields & 1 << field::TO != 0
    }

    #[inline]
    pub fn reads(self) -> bool {
        self.fields > 1 << field::TO
    }

    /// The positions at which it needs a register.
    #[inline]
    pub fn extent(self) -> Segment {
        let at = 2 * self.inst;
        Segment {
            start: at + u32::from(!self.reads()),
            end: at + 1 + u32::from(self.writes() || self.is_late),
        }
    }
}

#[derive(Default)]
pub struct Uses {
    by_var: Groups<Use>,
    /// For each variable, how many instructions write it without reading it.
    definitions: Vec<u32>,
    /// Room for each use with its variable, in the order of the code.
    pairs: Vec<(u32, Use)>,
}

impl Uses {
    pub fn index<I: MachineInst>(&mut self, function: &Function<I>) {
        let mut count = 0;
        for (inst, details) in (0..).zip(&function.insts) {
            let vars = details.vars();
            let is_late = details.reads_late();
            if self.pairs.len() < count + vars.len() {
                self.pairs.resize(count + 256, Default::default());
            }
            // Every field is written, and only those that count are kept, which needs no branch.
            for (place, &var) in vars.iter().enumerate() {
                let mut fields = 0;
                for (other, &held) in vars.iter().enumerate() {
                    fields |= u8::from(held == var) << other;
                }
                let mention = Use {
                    inst,
                    fields,
                    is_late: is_late & (fields >> field::RIGHT != 0),
                };
                self.pairs[count] = (var.0, mention);
                let is_first = fields & ((1 << place) - 1) == 0;
                count += usize::from(var.is_virtual() & is_first);
            }
        }
        let pairs = &self.pairs[..count];
        self.by_var.fill(function.vars.len(), pairs.iter().copied());
        refill(&mut self.definitions, function.vars.len(), 0);
        for &(var, mention) in pairs {
            self.definitions[var as usize] += u32::from(!mention.reads());
        }
    }

    #[inline]
    pub fn of(&self, var: Var) -> &[Use] {
        self.by_var.of(var.index())
    }

    #[inline]
    pub fn is_defined_once(&self, var: Var) -> bool {
        self.definitions[var.index()] == 1
    }
}
