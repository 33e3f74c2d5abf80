//! Sweeps over a body's instructions by number, which is faster than following their links.
//!
//! Removed instructions leave gaps that no processor predicts, and neither does it predict the kind
//! of the next instruction. So a sweep tests 64 instructions at a time without a branch, and then
//! visits those that have passed.

use super::Body;
use crate::{Call, Inst, InstId, Op};

/// The positions of the bits that are set, from the lowest.
#[inline]
pub fn bits_of(mut word: u64) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let bit = (word != 0).then(|| word.trailing_zeros() as usize)?;
        word &= word - 1;
        Some(bit)
    })
}

/// A place in a sweep. It borrows nothing, so instructions may be changed on the way.
#[derive(Clone, Default)]
pub(crate) struct Sweep {
    /// Where the instructions end that have been tested.
    end: usize,
    /// Those of the last 64 that have passed and are still to be visited.
    passed: u64,
}

impl Sweep {
    #[inline(always)]
    pub fn next(&mut self, body: &Body, wanted: impl Fn(&Inst) -> bool) -> Option<InstId> {
        while self.passed == 0 {
            if self.end >= body.insts.len() {
                return None;
            }
            self.passed = test(body, self.end, &wanted);
            self.end += 64;
        }
        let index = self.end - 64 + self.passed.trailing_zeros() as usize;
        self.passed &= self.passed - 1;
        Some(InstId::from_index(index))
    }
}

#[inline(never)]
fn test(body: &Body, start: usize, wanted: impl Fn(&Inst) -> bool) -> u64 {
    let range = start..body.insts.len().min(start + 64);
    let pairs = body.insts[range.clone()].iter().zip(&body.links[range]);
    pairs.rev().fold(0, |passed, (inst, links)| {
        passed << 1 | u64::from(links.block.is_some() & wanted(inst))
    })
}

impl Body {
    /// The instructions that are in blocks, in no useful order.
    #[inline]
    pub fn insts_by_number(&self) -> impl Iterator<Item = InstId> + Clone {
        self.insts_where(|_| true)
    }

    /// Those of [`Self::insts_by_number`] that pass a test, which removed instructions take too. It
    /// should be too simple to need a branch.
    #[inline]
    pub fn insts_where(
        &self,
        wanted: impl Fn(&Inst) -> bool + Clone,
    ) -> impl Iterator<Item = InstId> + Clone {
        let mut sweep = Sweep::default();
        std::iter::from_fn(
            #[inline(always)]
            move || sweep.next(self, &wanted),
        )
    }

    /// Those that are a `call`, an `invoke` or a `callbr`.
    #[inline]
    pub fn calls_by_number(&self) -> impl Iterator<Item = InstId> + Clone {
        self.insts_where(|inst| {
            matches!(inst.op, Op::Call(_) | Op::Invoke { .. } | Op::CallBr { .. })
        })
    }

    /// The details of each of [`Self::calls_by_number`].
    #[inline]
    pub fn calls(&self) -> impl Iterator<Item = &Call> + Clone {
        self.calls_by_number()
            .filter_map(|inst| Some(&self[self[inst].op.call()?]))
    }
}
