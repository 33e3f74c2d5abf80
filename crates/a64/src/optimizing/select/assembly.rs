//! Inline assembly. Each operand gets a physical register at once, so the text can be assembled
//! before allocation, which then sees only copies and clobbers.

use super::*;
use crate::code::{FAR, SCRATCH};
use crate::operations::{Placed, place_assembly};
use irmill_ir::InlineAsm;

impl Selector<'_> {
    pub fn inline_asm(&mut self, inst: InstId, call: &Call, asm: &InlineAsm) -> Held {
        let State {
            id, body, output, ..
        } = &mut self.state;
        let Ok(Placed {
            inputs,
            outputs,
            stored,
            writes,
            assembly,
        }) = place_assembly(
            &self.scope,
            *id,
            body,
            inst,
            call,
            asm,
            &mut output.assembly,
        )
        else {
            return self.decline("its inline assembly is refused");
        };
        // A spill or a reload may need those.
        let mut named = inputs
            .iter()
            .map(|input| input.0)
            .chain(outputs.iter().filter_map(|output| output.2.ok()));
        if named.any(|reg| reg == SCRATCH || reg == FAR) || writes.contains(FP) {
            return self
                .decline("its inline assembly takes a scratch register or the frame pointer");
        }
        if let Some(assembly) = &assembly {
            // The text may count on the frame record, and its unwind steps would.
            let text = self.cx.text(asm.text);
            self.function.needs.frame_pointer |=
                ["x29", "fp"].iter().any(|name| text.contains(name))
                    || !assembly.loose_steps.is_empty();
        }
        let mut registers = Vec::new();
        for (reg, value) in inputs {
            let carried = Repr {
                class: Class::of(reg),
                ..self.repr_of(value)
            };
            let var = self.var(value);
            registers.push((reg, self.in_class(var, carried).into(), carried));
        }
        let imm = self.function.assembly.len() as i32;
        self.function.assembly.push(assembly);
        let reads = self.load_registers(&registers);
        self.push(Inst {
            imm,
            reads,
            writes,
            ..Inst::new(Kind::Assembly).with(traits::CHANGES_FLAGS)
        });
        let taken: Vec<_> = outputs
            .iter()
            .map(|&(_, repr, place)| {
                place.map(|reg| (reg != SP).then(|| self.take(reg, repr.size())))
            })
            .collect();
        let waiting: Vec<Var> = stored
            .iter()
            .map(|&(reg, repr, _)| self.take(reg, repr.size()))
            .collect();
        let part = |(taken, (_, repr, _)): (Result<Option<Var>, Cond>, _)| match taken {
            Ok(Some(var)) => self.in_class(var, repr),
            // A copy would read that register's number as zero.
            Ok(None) => Ops(self).stack_pointer(),
            Err(cond) => Ops(self).set(cond),
        };
        let parts: Parts = taken.into_iter().zip(outputs).map(part).collect();
        for (var, (_, repr, pointer)) in waiting.into_iter().zip(stored) {
            let (var, place) = (self.in_class(var, repr), self.plain_address(pointer));
            self.store_part(place, var, repr);
        }
        self.hold(&parts)
    }
}
