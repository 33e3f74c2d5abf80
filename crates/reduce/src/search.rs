//! The search: for each pass, tries all of its changes at once, and halves a range that fails.
//!
//! Ranges are taken from the last to the first, so that a success does not renumber those still to come. Several jobs
//! test the ranges that would come next if all fail, and the first success in that order counts: so the result is the
//! same for any number of jobs. Verdicts are cached by the candidate's text.

use crate::judge::{Judge, Verdict};
use crate::passes::{Choice, Pass};
use irmill_dialect::Version;
use irmill_ir::verify::{verify, verify_debug_info};
use irmill_ir::{Layout, Module};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

pub enum Event<'a> {
    Testing {
        pass: &'static str,
        tests: usize,
    },
    /// The best module so far.
    Improved(&'a [u8]),
}

pub struct Reducer<'a> {
    pub module: Module,
    pub text: Vec<u8>,
    layout: &'a Layout,
    judge: &'a Judge,
    version: Version,
    verdicts: Mutex<FxHashMap<(usize, u64), bool>>,
}

enum Trial {
    Better(Box<(Module, Vec<u8>)>),
    Failed,
    /// The changes made no difference, so no part of them will.
    Same,
}

#[derive(Clone)]
struct Pending {
    range: Range<usize>,
    /// Whether it is the first half of a range that failed.
    is_first_half: bool,
}

fn halve(stack: &mut Vec<Pending>, Range { start, end }: Range<usize>) {
    if end - start > 1 {
        let middle = start.midpoint(end);
        stack.extend([
            Pending { range: start..middle, is_first_half: true },
            Pending { range: middle..end, is_first_half: false },
        ]);
    }
}

/// Words first: a pass may lengthen one on the way to removing others.
fn size(text: &[u8]) -> (usize, usize) {
    (text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).count(), text.len())
}

impl<'a> Reducer<'a> {
    /// `text` is the module as printed for `version`, and is known to be interesting.
    pub fn new(module: Module, text: Vec<u8>, layout: &'a Layout, judge: &'a Judge, version: Version) -> Self {
        Self { module, text, layout, judge, version, verdicts: Mutex::default() }
    }

    pub fn tests(&self) -> usize {
        self.verdicts.lock().unwrap_or_else(PoisonError::into_inner).len()
    }

    /// Runs rounds of the passes until one gains nothing.
    pub fn reduce(
        &mut self,
        passes: &[&Pass],
        jobs: usize,
        report: &mut dyn FnMut(Event) -> io::Result<()>,
    ) -> io::Result<()> {
        loop {
            let before = size(&self.text);
            passes.iter().try_for_each(|pass| self.exhaust(pass, jobs, report))?;
            if size(&self.text) >= before {
                return Ok(());
            }
        }
    }

    fn exhaust(&mut self, pass: &Pass, jobs: usize, report: &mut dyn FnMut(Event) -> io::Result<()>) -> io::Result<()> {
        let mut counter = Choice::new(0..0, self.layout);
        (pass.run)(&mut self.module.clone(), &mut counter);
        let mut stack: Vec<Pending> = (counter.seen() > 0)
            .then_some(Pending { range: 0..counter.seen(), is_first_half: false })
            .into_iter()
            .collect();
        while !stack.is_empty() {
            report(Event::Testing { pass: pass.name, tests: self.tests() })?;
            let mut ahead = stack.clone();
            let next = || ahead.pop().map(|pending| pending.range).inspect(|range| halve(&mut ahead, range.clone()));
            let ranges: Vec<Range<usize>> = std::iter::from_fn(next).take(jobs).collect();
            let trials = ranges
                .par_iter()
                .with_max_len(1)
                .map(|range| self.attempt(pass, range.clone()))
                .collect::<io::Result<Vec<Trial>>>()?;
            for (range, trial) in ranges.into_iter().zip(trials) {
                let Some(taken) = stack.pop_if(|pending| pending.range == range) else { break };
                match trial {
                    Trial::Failed => halve(&mut stack, range),
                    Trial::Same => {}
                    Trial::Better(better) => {
                        (self.module, self.text) = *better;
                        report(Event::Improved(&self.text))?;
                        // What made the whole fail must be in the other half, which so needs no test as a whole.
                        let is_sibling =
                            |first: &mut Pending| !taken.is_first_half && first.is_first_half && first.range.len() > 1;
                        stack.pop_if(is_sibling).into_iter().for_each(|first| halve(&mut stack, first.range));
                        break;
                    }
                }
            }
        }
        Ok(())
    }

    fn attempt(&self, pass: &Pass, range: Range<usize>) -> io::Result<Trial> {
        let mut module = self.module.clone();
        (pass.run)(&mut module, &mut Choice::new(range, self.layout));
        let printed = verify(&module)
            .and_then(|()| verify_debug_info(&module))
            .and_then(|()| irmill_text::print_module_for(&module, self.version));
        let Ok((text, _)) = printed else { return Ok(Trial::Failed) };
        if text == self.text {
            return Ok(Trial::Same);
        }
        if pass.must_shrink && size(&text) >= size(&self.text) {
            return Ok(Trial::Failed);
        }
        let key = (text.len(), BuildHasherDefault::<DefaultHasher>::default().hash_one(&text));
        let verdicts = || self.verdicts.lock().unwrap_or_else(PoisonError::into_inner);
        let known = verdicts().get(&key).copied();
        let is_interesting = known.map_or_else(
            || self.judge.judge(&module, self.layout, &text, "ll").map(|verdict| verdict == Verdict::Interesting),
            Ok,
        )?;
        verdicts().insert(key, is_interesting);
        Ok(if is_interesting { Trial::Better(Box::new((module, text))) } else { Trial::Failed })
    }
}
