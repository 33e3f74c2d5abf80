//! The two ends of a function: parameters, variables and the stack protector.

use super::*;
use crate::FramePointer;
use crate::abi::HIDDEN_RESULT;
use crate::protector::needs_guard;

#[derive(Default)]
pub struct Entry {
    /// Where the code that receives the parameters ends.
    pub end: usize,
    pub scratch: Option<u32>,
    /// Whether each block is on a cycle, once that has been asked.
    pub repeats: Option<Vec<bool>>,

    pub early_exit: super::early_exit::EarlyExit,
    /// The pointer to the caller's memory for the result.
    pub result_pointer: Option<Var>,

    /// A second guard, for a target whose return address lies next to the dynamic allocas.
    pub low_guard: Option<Operand>,
    /// The block that reports a changed guard.
    smashed: Option<u32>,
}

/// Selects what comes before and after the body.
pub trait Ends<'a>: Select<'a> {
    /// Copies the pieces that come in registers to variables.
    fn take_pieces(&mut self, pieces: &[Piece]) -> Parts {
        let take = |piece: &Piece| match piece.place {
            Place::Reg(reg) => self.take(reg, piece.repr.size()),
            _ => Var::NONE,
        };
        pieces.iter().map(take).collect()
    }

    /// `arrived` is what [`Self::take_pieces`] gave.
    fn receive_parameters(&mut self, pieces: &[Piece], arrived: &[Var]) {
        let body = self.body;
        let attrs = self.cx.attrs(self.compiler.module.function(self.id).attrs);
        let mut first = 0;
        for same in pieces.chunk_by(|a, b| a.owner == b.owner) {
            let owner = same[0].owner;
            let vars = &arrived[first..first + same.len()];
            first += same.len();
            let is_result = owner == HIDDEN_RESULT
                || self
                    .cx
                    .has_attr(attrs.param(owner as usize), AttrKind::SRet);
            if is_result && vars[0] != Var::NONE {
                self.entry.result_pointer = Some(vars[0]);
            }
            if owner != HIDDEN_RESULT {
                self.tables.held[body.inst_capacity() + owner as usize] =
                    self.receive(body.params[owner as usize], same, vars);
            }
        }
    }

    /// Puts a parameter or a result together. `arrived` has the variable of each piece that came in
    /// a register.
    fn receive(&mut self, ty: Type, pieces: &[Piece], arrived: &[Var]) -> Held {
        let incoming = |at: u32| Operand::anchored(Anchor::Incoming).offset(at as i32);
        if let Some(held) = self.receive_own(ty, pieces) {
            return held;
        }
        match pieces {
            [
                Piece {
                    place: Place::Reg(_),
                    whole: true,
                    ..
                },
            ] => return arrived[0].into(),
            &[
                Piece {
                    place: Place::Copied { at, .. },
                    ..
                },
            ] => return Held::Address(incoming(at)),

            &[
                Piece {
                    place: Place::Stack(at),
                    whole: true,
                    repr:
                        Repr {
                            class: Class::General,
                            ..
                        },
                    ..
                },
            ] => {
                return Held::Unchanging(incoming(at));
            }
            _ => {}
        }
        let mut parts = Parts::new();
        let mut from = Shape::new();
        for (piece, &var) in pieces.iter().zip(arrived) {
            let shape = self.piece_shape(piece);
            match piece.place {
                Place::FloatStack => parts.extend(self.pop_float(piece.repr)),
                Place::Stack(at) => parts.extend(shape.iter().map(|&(offset, repr)| {
                    self.load_part(incoming(at + offset - piece.offset), repr)
                })),
                _ => parts.push(var),
            }
            from.extend(shape);
        }
        let to = self.shape(ty);
        let parts = self.recut(&parts, &from, &to);
        self.hold(&parts)
    }

    /// The parts of a piece, placed as in its value.
    fn piece_shape(&mut self, piece: &Piece) -> Shape {
        match piece.repr.class {
            Class::Memory => self
                .shape(Type::X86_FP80)
                .into_iter()
                .map(|(offset, repr)| (piece.offset + offset, repr))
                .collect(),
            _ => Shape::from_slice(&[(piece.offset, piece.repr)]),
        }
    }

    fn place_variables(&mut self) {
        let (body, plan) = (self.body, self.plan);
        let layout = self.types.layout;
        for inst in body
            .insts(body.entry())
            .filter(|inst| plan.usages[inst.index()].timing != Timing::Never)
        {
            if let Op::Alloca {
                allocated,
                count,
                align,
            } = body[inst].op
                && let Some(count) = self.cx.as_u64(count)
            {
                let bytes = layout.size_of(allocated).saturating_mul(count).max(1);
                let align = align.unwrap_or_else(|| layout.preferred_align(allocated));
                self.tables.held[inst.index()] = self.fixed_alloca(bytes, align.bytes());
            }
        }
    }

    fn set_guard(&mut self) {
        if needs_guard(self.compiler, self.settings, self.body) {
            let slot = self.function.new_slot(8, 8);
            let guard = self.load_guard();
            self.store_part(Operand::anchored(Anchor::Slot(slot)), guard, Repr::POINTER);
            self.function.needs.guard = Some(slot);
            self.function.needs.uses_stack = true;
        }
    }

    /// Ends the program if the guard has changed.
    fn check_guard(&mut self) {
        let Some(slot) = self.function.needs.guard else {
            return;
        };
        let smashed = self.entry.smashed.unwrap_or_else(|| self.new_block());
        self.entry.smashed = Some(smashed);
        for place in [
            Some(Operand::anchored(Anchor::Slot(slot))),
            self.entry.low_guard,
        ]
        .into_iter()
        .flatten()
        {
            let guard = self.load_guard();
            let differs = self.differs_from(guard, place);
            self.leave_if(differs, smashed, 0.0);
        }
    }

    /// Adds what the whole body has asked for.
    fn finish_function(&mut self) {
        let is_asked = match self.settings.frame_pointer {
            FramePointer::Optional => false,
            FramePointer::InCallers => self.function.needs.uses_stack,
            FramePointer::Always => true,
        };
        self.function.needs.frame_pointer |= is_asked || self.function.needs.is_dynamic;
        self.leave();
        if let Some(smashed) = self.entry.smashed {
            self.start(smashed);
            self.call_runtime("__stack_chk_fail", &[]);
            self.end(Self::Inst::of_role(Role::Leave), &[]);
        }
    }
}

impl<'a, S: Select<'a>> Ends<'a> for S {}
