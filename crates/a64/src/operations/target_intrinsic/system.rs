//! Hints, barriers, prefetches and system registers. All of them are pinned.

use super::*;

/// A register is given by its name, or by five numbers with colons between.
fn system_register(name: &[u8]) -> Option<String> {
    let name = str::from_utf8(name).ok()?;
    Some(match name.split(':').collect::<Vec<_>>()[..] {
        [op0, op1, crn, crm, op2] => format!("s{op0}_{op1}_c{crn}_c{crm}_{op2}"),
        _ => name.into(),
    })
}

impl<'a, T: Operands<'a>> Ops<'_, T> {
    pub(super) fn system_effect(
        &mut self,
        mnemonic: &str,
        ty: Type,
        args: &[Value],
    ) -> Option<Outcome> {
        let operand = match (mnemonic, args) {
            _ if ty != Type::VOID => return None,
            ("clrex", []) => String::new(),
            (_, &[number]) => format!("#{}", u16::try_from(self.cx().as_u64(number)?).ok()?),
            _ => return None,
        };
        self.0
            .put(Inst::effect(assemble(mnemonic, &operand)?, Var::NONE));
        Some(Outcome::Nothing)
    }

    pub fn read_system_register(&mut self, name: &[u8], ty: Type) -> Option<Var> {
        let form = assemble("mrs", &format!("x0, {}", system_register(name)?))?;
        // Reading a random number sets the flags.
        let inst = Inst::compute(form, Size::S64, Var::NONE, Var::NONE)
            .with(traits::PINNED | traits::CHANGES_FLAGS);
        (ty == Type::I64).then(|| self.0.result_of(Class::General, Size::S64, inst))
    }

    /// A field of the processor's state takes a constant as its value, and a variable as the whole
    /// register.
    pub fn write_system_register(&mut self, name: &[u8], value: Value) -> Option<Outcome> {
        if self.type_of(value) != Type::I64 {
            return None;
        }
        let name = system_register(name)?;
        let field = self
            .number(value)
            .and_then(|number| assemble("msr", &format!("{name}, #{number}")));
        let (form, extra) = match field {
            Some(form) => (form, Var::NONE),
            None => (assemble("msr", &format!("{name}, x0"))?, self.var(value)),
        };
        let inst = Inst::of(Kind::Effect, form, Size::S64, Var::NONE, Var::NONE);
        self.0.put(Inst {
            extra,
            ..inst.with(traits::PINNED | traits::CHANGES_FLAGS)
        });
        Some(Outcome::Nothing)
    }

    pub(super) fn prefetch_to_level(&mut self, ty: Type, args: &[Value]) -> Option<Outcome> {
        let &[pointer, is_store, level, is_stream, is_data] = args else {
            return None;
        };
        let below = |value, limit| self.cx().as_u64(value).filter(|&number| number < limit);
        let kind = below(is_store, 2)? << 1 | (1 - below(is_data, 2)?);
        let operation = kind << 3 | below(level, 4)? << 1 | below(is_stream, 2)?;
        if ty != Type::VOID || self.type_of(pointer) != Type::PTR {
            return None;
        }
        let pointer = self.var(pointer);
        self.0
            .put(Inst::effect(Form(PRFM.0 | operation as u32), pointer));
        Some(Outcome::Nothing)
    }
}
