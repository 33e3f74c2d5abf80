//! The intrinsics that touch this tier's own frame or tables, and copies of memory.

use super::*;
use crate::Form;
use crate::abi::VA_LIST_BYTES;
use crate::code::{FAR, Jump, SCRATCH};
use irmill_codegen::repr::LARGEST_VALUE;
use irmill_codegen::tier::yields_argument;
use irmill_ir::Intrinsic;

const LONGEST_INLINE_COPY: u64 = 96;

impl Emitter<'_> {
    pub fn intrinsic(&mut self, inst: InstId, intrinsic: Intrinsic, args: &[Value]) -> Result<()> {
        use Intrinsic::*;
        match intrinsic {
            Memcpy | MemcpyInline | Memmove | Memset | MemsetInline => {
                self.memory_intrinsic(inst, intrinsic, args)
            }
            _ if yields_argument(intrinsic) => self.reinterpret(inst, args[0]),
            VaStart => self.va_start(inst, args[0])?,
            VaCopy => {
                let (to, from) = (self.address(args[0]), self.address(args[1]));
                self.copy(to, from, VA_LIST_BYTES);
            }
            EhTypeIdFor => {
                let description = self
                    .scope
                    .compiler
                    .symbol_of(args[0], &mut self.output.unit);
                let reg = self.fresh(Class::General);
                self.asm
                    .mov_number(reg, self.output.exceptions.type_number(description).into());
                self.define(inst, reg);
            }
            _ => {
                let ty = self.body[inst].ty;
                let outcome = Ops(self).intrinsic(intrinsic, ty, args);
                let outcome = outcome.ok_or_else(|| {
                    unsupported(self.body.source(inst), "access to this named register")
                })?;
                self.define_outcome(inst, outcome);
            }
        }
        Ok(())
    }

    fn memory_intrinsic(&mut self, inst: InstId, intrinsic: Intrinsic, args: &[Value]) {
        use Intrinsic::*;
        let cx = self.scope.types.cx;
        let is_fill = matches!(intrinsic, Memset | MemsetInline);
        let must_inline = matches!(intrinsic, MemcpyInline | MemsetInline);
        let limit = if must_inline {
            LARGEST_VALUE
        } else {
            LONGEST_INLINE_COPY
        };
        match cx
            .as_u64(args[2])
            .filter(|&length| length <= limit)
            .map(|length| length as u32)
        {
            Some(length) if is_fill && cx.is_zero(args[1]) => {
                let to = self.address(args[0]);
                self.zero(to, length);
            }
            Some(length)
                if !is_fill && (intrinsic != Memmove || matches!(length, 0 | 1 | 2 | 4 | 8)) =>
            {
                let (to, from) = (self.address(args[0]), self.address(args[1]));
                self.copy(to, from, length);
            }
            _ if must_inline => self.repeat_bytes(args, is_fill),
            _ => {
                for (to, &arg) in [X0, X1, X2].into_iter().zip(args) {
                    let from = match self.repr_of(arg) {
                        Repr::POINTER => self.source(arg).0,
                        _ => Source::Reg(Ops(self).extended(arg, false, Size::S64).reg()),
                    };
                    self.pass(to, from, Repr::POINTER);
                }
                self.call_runtime(inst, intrinsic.name());
            }
        }
    }

    /// Copies or fills one byte at a time.
    fn repeat_bytes(&mut self, args: &[Value], is_fill: bool) {
        let [to, second, length] =
            [0, 1, 2].map(|index| Ops(self).extended(args[index], false, Size::S64).reg());
        let (byte, done) = (self.fresh(Class::General), self.asm.new_label());
        for (to, from) in [(FAR, to), (SCRATCH, second), (LR, length)] {
            self.asm.mov(to, from, Size::S64);
        }
        self.asm
            .jump_if(Jump::if_nonzero(LR, Size::S64).negated(), done);
        let step = |form: Form, reg, base| form.post_index(1).expect("it fits").rd(reg).rn(base);
        let forms = [
            step(Form::load(false, Size::S8), byte, SCRATCH),
            step(
                Form::store(false, Size::S8),
                if is_fill { SCRATCH } else { byte },
                FAR,
            ),
        ];
        self.repeat_counted(&forms[usize::from(is_fill)..]);
        self.asm.bind(done);
    }
}
