//! Reads the loads and stores of an iteration.
//!
//! A load that an iteration may skip is done anyway if that is harmless: the iteration touches the
//! same bytes elsewhere, or they lie in an object of known size. The vector loops then stop before
//! that object ends. Any other such load is masked.

use super::Refusal;
use super::recipe::{Access, Arrangement, NodeId, Operation, Reader, is_element};
use irmill_analysis::{Expr, Formula, View};
use irmill_ir::*;

const SCATTERED: Refusal = "it has an address that does not move by a constant";
const CONDITIONAL_LOAD: Refusal = "it loads under a condition";
/// An object with room for fewer iterations is no reason to stop the vector loops.
const MIN_READABLE: u64 = 16;
const MAX_STEP: u64 = 1 << 20;

impl Reader<'_, '_> {
    fn access(
        &mut self,
        pointer: Value,
        element: Type,
        align: Option<Align>,
    ) -> Result<usize, Refusal> {
        let View {
            env, body, loops, ..
        } = self.view;
        if !is_element(element) || self.view.type_of(pointer) != Type::PTR {
            return Err("it accesses a type that no lane has");
        }
        let size = env.layout.store_size(element);
        let (first, start, step) = if loops.is_invariant(body, self.id, pointer) {
            let first = (pointer, Formula::Value(env.cx.int(Type::I64, 0)));
            (first, self.evolution.of(pointer), 0)
        } else {
            let (first, step) = self
                .evolution
                .stream(self.id, pointer)
                .filter(|stream| (size..MAX_STEP).contains(&stream.1.unsigned_abs()))
                .ok_or(SCATTERED)?;
            let address = self.evolution.recurrence_in(self.id, pointer);
            (first, address.map(|address| address.start), step)
        };
        let arrangement = match step.unsigned_abs() {
            0 => Arrangement::Uniform,
            bytes if bytes == size => Arrangement::Adjacent,
            _ => Arrangement::Scattered,
        };
        self.recipe.accesses.push(Access {
            first,
            start: start.ok_or(SCATTERED)?,
            step,
            element,
            align: env.layout.access_align(align, element),
            arrangement,
            is_certain: true,
        });
        Ok(self.recipe.accesses.len() - 1)
    }

    pub fn store(
        &mut self,
        value: NodeId,
        pointer: Value,
        align: Option<Align>,
        mask: Option<NodeId>,
    ) -> Result<NodeId, Refusal> {
        let ty = self.recipe[value].ty;
        let index = self.access(pointer, ty, align)?;
        let access = &mut self.recipe.accesses[index];
        match (access.arrangement, mask) {
            (Arrangement::Uniform, _) => Err("it stores to the same place in every iteration"),
            (_, None) => Ok(self.add(Operation::Store(index), &[value], ty, None)),
            (Arrangement::Adjacent, Some(mask)) => {
                (access.is_certain, access.align) = (false, Align::ONE);
                Ok(self.add(Operation::Store(index), &[value, mask], ty, None))
            }
            _ => Err("it stores under a condition, and not side by side"),
        }
    }

    /// The access, and its mask if it needs one.
    pub fn load(
        &mut self,
        load: InstId,
        pointer: Value,
        align: Option<Align>,
    ) -> Result<(usize, Option<NodeId>), Refusal> {
        let View { env, body, .. } = self.view;
        let index = self.access(pointer, body[load].ty, align)?;
        let arrangement = self.recipe.accesses[index].arrangement;
        if !self.is_search && self.is_accessed_anyway(load, pointer, align)
            || arrangement == Arrangement::Uniform && env.is_speculatable(body, load)
        {
            return Ok((index, None));
        }
        let access = &mut self.recipe.accesses[index];
        (access.is_certain, access.align) = (false, Align::ONE);
        if self.keep_within_object(index).is_some() {
            Ok((index, None))
        } else if self.is_search {
            Err("it may leave early, and may read past the end of an object")
        } else if arrangement == Arrangement::Adjacent {
            Ok((index, Some(self.mask_of(body.block_of(load))?)))
        } else {
            Err(CONDITIONAL_LOAD)
        }
    }

    /// Limits the vector iterations to those in which an access is inside its object.
    fn keep_within_object(&mut self, index: usize) -> Option<()> {
        let View { env, body, .. } = self.view;
        let Access {
            start,
            step,
            element,
            ..
        } = self.recipe.accesses[index];
        let root = env.address(body, self.recipe.accesses[index].first.0).base;
        let origin = self.evolution.of(root)?;
        let offset = self.evolution.sub(start, origin);
        let [least, most] = self.exact_range(offset)?;
        let last = i128::from(env.speculatable_bytes(body, root))
            - i128::from(env.layout.store_size(element));
        if step == 0 || least < 0 || most > last {
            return None;
        }
        let room = if step > 0 { last - most } else { least };
        let iterations = u64::try_from(room / i128::from(step).abs() + 1)
            .ok()
            .filter(|&count| count >= MIN_READABLE)?;
        self.recipe.accesses[index].first = (root, self.evolution.formula(self.id, offset)?);
        self.recipe.limit = Some(
            self.recipe
                .limit
                .map_or(iterations, |limit| limit.min(iterations)),
        );
        Some(())
    }

    /// The range of an offset that follows from constants and the counts of outer loops alone.
    fn exact_range(&mut self, offset: Expr) -> Option<[i128; 2]> {
        let Some(outer) = self.evolution.as_recurrence(offset) else {
            return Some([self.evolution.as_signed(offset)?.into(); 2]);
        };
        let [least, most] = self.exact_range(outer.start)?;
        let count = u32::try_from(self.evolution.counts(outer.id)?.max?).ok()?;
        let travelled = i128::from(self.evolution.as_signed(outer.step)?) * i128::from(count);
        Some([least + travelled.min(0), most + travelled.max(0)])
    }

    /// Whether every iteration accesses what a load does, with at least its alignment.
    fn is_accessed_anyway(&self, load: InstId, pointer: Value, align: Option<Align>) -> bool {
        let View {
            env, body, loops, ..
        } = self.view;
        let is_twin = |other: InstId| match body[other].op {
            Op::Load { ptr, access } | Op::Store { ptr, access, .. }
                if ptr == pointer && access.align == align =>
            {
                env.accessed(body, other).map(|location| location.size)
                    == env.accessed(body, load).map(|location| location.size)
            }
            _ => false,
        };
        self.always_runs(load)
            || loops
                .insts(body, self.id)
                .any(|other| is_twin(other) && self.always_runs(other))
    }
}
