//! Intrinsics that are one instruction between registers. The table explains their signatures.

use super::*;

/// How an operand is written, and the class of its register.
struct Spelled {
    text: String,
    class: Class,
}

/// What the spelling of one operand needs to know of the others.
#[derive(Clone, Copy)]
struct Surroundings {
    result: Type,
    has_half: bool,
    /// A single lane is written as a vector, which only the pairwise long sums want.
    keeps_vectors: bool,
}

impl<'a, T: Operands<'a>> Ops<'_, T> {
    pub(super) fn plain(
        &mut self,
        mnemonic: &str,
        signature: &str,
        degrees: Option<u32>,
        ty: Type,
        args: &[Value],
    ) -> Option<Var> {
        let (&first, letters) = signature.as_bytes().split_first()?;
        if letters.len() != args.len() {
            return None;
        }
        let around = Surroundings {
            result: ty,
            has_half: ty == Type::HALF || args.iter().any(|&arg| self.type_of(arg) == Type::HALF),
            keeps_vectors: mnemonic.ends_with("addlp"),
        };
        let Spelled { mut text, class } = self.spell_operand(first, ty, around)?;
        let mut sources = Vec::new();
        for (&letter, &arg) in letters.iter().zip(args) {
            match letter {
                b'=' if self.type_of(arg) == ty => sources.push((arg, class)),
                b'n' => text += &format!(", #{}", i32::try_from(self.immediate(arg)?).ok()?),
                b'e' => text = format!("{}s[{}]", text.strip_suffix("4s")?, self.immediate(arg)?),
                _ => {
                    let operand = self.spell_operand(letter, self.type_of(arg), around)?;
                    text += &format!(", {}", operand.text);
                    sources.push((arg, operand.class));
                }
            }
        }
        if let Some(degrees) = degrees {
            text += &format!(", #{degrees}");
        }
        let form = assemble(mnemonic, &text)?;
        let size = self.lanes_of(ty)?.register();

        let mut vars = [Var::NONE; 3];
        for (var, (source, class)) in vars.iter_mut().zip(sources) {
            *var = self.var(source);
            let repr = self.repr_of(source);
            if repr.class != class {
                *var = self.transfer(*var, class, repr.word());
            }
        }
        let result = if letters[0] == b'=' {
            self.update(form, class, size, vars)
        } else {
            let inst = Inst {
                extra: vars[2],
                ..Inst::compute(form, size, vars[0], vars[1])
            };
            let flags = if form == FJCVTZS {
                traits::CHANGES_FLAGS
            } else {
                0
            };
            self.0.result_of(class, size, inst.with(flags))
        };
        if ty.is_int() && class == Class::Vector {
            return Some(self.transfer(result, Class::General, size));
        }
        Some(result)
    }

    fn spell_operand(&self, letter: u8, ty: Type, around: Surroundings) -> Option<Spelled> {
        let lanes = self.lanes_of(ty)?;
        let is = |count, element| (lanes.count, lanes.element) == (count, element);
        let general = |text: &str| {
            Some(Spelled {
                text: text.into(),
                class: Class::General,
            })
        };
        let natural = || {
            if lanes.count > 1 || ty.is_vector() && around.keeps_vectors {
                lanes.as_vector()
            } else {
                lanes.as_scalar()
            }
        };
        let text = match letter {
            b'r' | b'c' if ty == Type::I32 => return general("w0"),
            b'r' | b'c' if ty == Type::I64 => return general("x0"),
            b'x' if ty == Type::I32 => return general("x0"),
            b'j' if matches!(ty, Type::I32 | Type::I64) && around.has_half => "h0".into(),
            b'i' | b'j' | b'c' if lanes.element.is_int() => natural(),
            b'f' if lanes.is_ieee() => natural(),
            b'b' if lanes.element == Type::BFLOAT => natural(),
            b'h' if lanes.element == Type::HALF => format!("v0.{}h", lanes.count / 2),
            b'y' if ty == around.result && lanes.bits() == 128 => "v0.16b".into(),
            b'q' if is(4, Type::I32) => "q0".into(),
            b'Q' if is(2, Type::I64) => "q0".into(),
            b'd' if ty == Type::I64 => "v0.1d".into(),
            b'p' if is(16, Type::I8) => "v0.1q".into(),
            b'l' if is(8, Type::BFLOAT) => "v0.4h".into(),
            _ => return None,
        };
        Some(Spelled {
            text,
            class: Class::Vector,
        })
    }

    /// The lane is copied to all first, since the forms that name one reach only half the registers.
    pub(super) fn by_lane(&mut self, mnemonic: &str, ty: Type, args: &[Value]) -> Option<Var> {
        let &[left, right, lane] = args else {
            return None;
        };
        let lanes = self.vector_lanes_of(ty)?;
        let source = self.vector_lanes_of(self.type_of(right))?;
        if self.type_of(left) != ty || source.element != lanes.element || !lanes.element.is_int() {
            return None;
        }
        let vector = lanes.as_vector();
        let lane = self.lane_number(lane, source)?;
        let spread = assemble(
            "dup",
            &format!("{vector}, v0.{}[{lane}]", letter(lanes.size)),
        )?;
        let form = assemble(mnemonic, &format!("{vector}, {vector}, {vector}"))?;
        let (left, right) = (self.var(left), self.var(right));
        let right = self.simd(spread, lanes.register(), right, Var::NONE);
        Some(self.simd(form, lanes.register(), left, right))
    }
}
