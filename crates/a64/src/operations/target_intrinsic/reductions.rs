//! Intrinsics that reduce the lanes of a vector to a scalar.
//!
//! The instructions across lanes need at least four, so two lanes take a pairwise one.

use super::*;

fn pairwise(mnemonic: &str) -> String {
    format!("{}p", mnemonic.trim_end_matches('v'))
}

impl<'a, T: Operands<'a>> Ops<'_, T> {
    /// A narrow result may come as an `i32`. As in LLVM, that has zeros above even if the lanes are
    /// signed, and front ends truncate it.
    pub(super) fn across_integers(
        &mut self,
        mnemonic: &str,

        is_long: bool,
        ty: Type,
        args: &[Value],
    ) -> Option<Var> {
        let &[source] = args else {
            return None;
        };
        let lanes = self.vector_lanes_of(self.type_of(source))?;
        let result = self.lanes_of(ty)?;
        let size = Size::holding(lanes.size.bytes() << u32::from(is_long));
        if !lanes.element.is_int()
            || !ty.is_int()
            || ![size, size.max(Size::S32)].contains(&result.size)
        {
            return None;
        }
        let vector = lanes.as_vector();
        let is_binary = lanes.count == 2 && size == Size::S32;
        let form = match lanes.count {
            2 if is_binary => assemble(&pairwise(mnemonic), "v0.2s, v0.2s, v0.2s"),
            2 if is_long => assemble(&pairwise(mnemonic), &format!("v0.1d, {vector}")),
            2 => assemble(&pairwise(mnemonic), &format!("d0, {vector}")),
            _ => assemble(mnemonic, &format!("{}0, {vector}", letter(size))),
        }?;
        let source = self.var(source);
        let second = if is_binary { source } else { Var::NONE };
        let reduced = self.simd(form, Size::S64, source, second);
        Some(self.extract_lane(reduced, 0, Repr::general(size.bits())))
    }

    pub(super) fn across_floats(
        &mut self,
        mnemonic: &str,
        ty: Type,
        args: &[Value],
    ) -> Option<Var> {
        let &[source] = args else {
            return None;
        };
        let lanes = self.vector_lanes_of(self.type_of(source))?;
        if lanes.element != ty || !lanes.is_ieee() || lanes.count == 1 {
            return None;
        }
        // No instruction adds across lanes, so sums go pair by pair.
        let last = if mnemonic == "faddv" {
            Lanes { count: 2, ..lanes }
        } else {
            lanes
        };
        let operands = format!("{}, {}", last.as_scalar(), last.as_vector());
        let form = match last.count {
            2 => assemble(&pairwise(mnemonic), &operands),
            _ => assemble(mnemonic, &operands),
        }?;
        let halve = assemble("faddp", &format!("{0}, {0}, {0}", lanes.as_vector()))?;
        let mut var = self.var(source);
        for _ in 0..(lanes.count / last.count).trailing_zeros() {
            var = self.simd(halve, lanes.register(), var, var);
        }
        Some(self.simd(form, lanes.size.max(Size::S32), var, Var::NONE))
    }
}
