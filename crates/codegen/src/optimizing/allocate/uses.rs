//! The instructions that mention each variable, in the order of the code.
//!
//! One walk lists the fields that hold variables. A counting sort groups those by variable, and
//! again by web once variables are merged. No processor predicts which fields are in use, so
//! neither step branches on that.

use super::ranges::Segment;
use crate::optimizing::machine::*;
use irmill_ir::refill;
use std::hint::select_unpredictable;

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
    /// Each field that holds a variable, in the order of the code, and then spare room.
    fields: Vec<(Var, Use)>,
    field_count: usize,
    /// For each variable, its stretch of `grouped`.
    groups: Vec<Group>,
    grouped: Vec<Use>,
}

#[derive(Clone, Copy, Default)]
struct Group {
    start: u32,
    end: u32,
    /// One more than the instruction of its last use.
    latest: u32,
    definitions: u32,
}

impl Uses {
    pub fn index<I: MachineInst>(&mut self, function: &Function<I>) {
        let mut count = 0;
        for (inst, details) in (0..).zip(&function.insts) {
            let vars = details.vars();
            let is_late = details.reads_late();
            if self.fields.len() < count + vars.len() {
                self.fields.resize(count + 256, (Var::NONE, Use::default()));
            }
            for (place, var) in vars.into_iter().enumerate() {
                let mention = Use {
                    inst,
                    fields: 1 << place,
                    is_late: is_late && place >= field::RIGHT,
                };
                self.fields[count] = (var, mention);
                count += usize::from(var.is_virtual());
            }
        }
        self.field_count = count;
        self.group(function.vars.len());
    }

    /// Follows the code, in which variables have been replaced and some copies removed.
    pub fn reindex<I: MachineInst>(&mut self, function: &Function<I>, replacements: &[u32]) {
        let mut count = 0;
        for index in 0..self.field_count {
            let (var, mention) = self.fields[index];
            self.fields[count] = (Var(replacements[var.index()]), mention);
            let vars = function.insts[mention.inst as usize].vars();
            let is_kept = vars
                .iter()
                .fold(false, |any, &var| any | (var != Var::NONE));
            count += usize::from(is_kept);
        }
        self.field_count = count;
        self.group(function.vars.len());
    }

    fn group(&mut self, vars: usize) {
        let fields = &self.fields[..self.field_count];
        refill(&mut self.groups, vars, Group::default());
        for (var, _) in fields {
            self.groups[var.index()].end += 1;
        }
        let mut total = 0;
        for group in &mut self.groups {
            group.start = total;
            total += std::mem::replace(&mut group.end, total);
        }
        if self.grouped.len() < fields.len() {
            self.grouped.resize(fields.len(), Use::default());
        }
        for &(var, mention) in fields {
            let group = &mut self.groups[var.index()];
            // The fields of one instruction make one use.
            let is_again = group.latest == mention.inst + 1;
            group.end += u32::from(!is_again);
            group.latest = mention.inst + 1;
            group.definitions += u32::from(mention.writes());
            let entry = &mut self.grouped[group.end as usize - 1];
            *entry = Use {
                inst: mention.inst,
                fields: mention.fields | select_unpredictable(is_again, entry.fields, 0),
                is_late: mention.is_late | is_again & entry.is_late,
            };
        }
    }

    #[inline]
    pub fn of(&self, var: Var) -> &[Use] {
        let Group { start, end, .. } = self.groups[var.index()];
        &self.grouped[start as usize..end as usize]
    }

    #[inline]
    pub fn is_defined_once(&self, var: Var) -> bool {
        self.groups[var.index()].definitions == 1
    }
}
