//! Intrinsics on a list of consecutive registers: table lookups, and loads and stores of structures.
//!
//! The list always starts at `v28`. Its registers are filled after every operand has been computed,
//! and an instruction that names them is pinned.

use super::*;

const FIRST: u8 = 28;

fn list(count: usize) -> impl Iterator<Item = Reg> {
    (FIRST..).take(count).map(Reg::vector)
}

fn list_set(count: usize) -> RegSet {
    RegSet::of_numbers(0, ((1 << count) - 1) << FIRST)
}

fn spell_list(count: usize, arrangement: &str) -> String {
    let names: Vec<_> = list(count)
        .map(|reg| format!("v{}.{arrangement}", reg.number()))
        .collect();
    format!("{{{}}}", names.join(", "))
}

fn register_count(entry: &Entry) -> Option<usize> {
    let digit = entry.name.bytes().rfind(u8::is_ascii_digit)?;
    Some(usize::from(digit - b'0'))
}

impl<'a, T: Operands<'a>> Ops<'_, T> {
    fn fill_list(&mut self, values: &[Value]) {
        let vars: Parts = values.iter().map(|&value| self.var(value)).collect();
        for (reg, var) in list(values.len()).zip(vars) {
            self.fill(reg, var);
        }
    }

    pub(super) fn table_lookup(&mut self, entry: &Entry, ty: Type, args: &[Value]) -> Option<Var> {
        let count = register_count(entry)?;
        let (&indices, rest) = args.split_last()?;
        let (fallback, tables) = rest.split_at_checked(usize::from(entry.mnemonic == "tbx"))?;
        let is_table = |&table: &Value| {
            self.lanes_of(self.type_of(table))
                .is_some_and(|lanes| lanes.count == 16)
        };
        let is_like_result = |&value: &Value| self.type_of(value) == ty;
        if tables.len() != count
            || !tables.iter().all(is_table)
            || !fallback.iter().chain([&indices]).all(is_like_result)
        {
            return None;
        }
        let lanes = self.vector_lanes_of(ty)?;
        let (vector, size) = (lanes.as_vector(), lanes.register());
        let names = if count == 1 {
            "{v0.16b}".into()
        } else {
            spell_list(count, "16b")
        };
        let form = assemble(entry.mnemonic, &format!("{vector}, {names}, {vector}"))?;

        let indices = self.var(indices);
        let fallback = fallback.first().map(|&value| self.var(value));
        let table = if count == 1 {
            self.var(tables[0])
        } else {
            Var::NONE
        };
        let mut inst = match fallback {
            Some(old) => Inst {
                extra: indices,
                ..Inst::of(Kind::Update, form, size, old, table).with(traits::TIED)
            },
            None => Inst::compute(form, size, table, indices),
        };
        if count > 1 {
            self.fill_list(tables);
            inst.reads = list_set(count);
            inst.traits |= traits::PINNED;
        }
        Some(self.0.result_of(Class::Vector, size, inst))
    }

    /// The arguments are the vectors that are stored or partly kept, any lane, and the address.
    pub(super) fn structures(
        &mut self,
        entry: &Entry,
        ty: Type,
        args: &[Value],
    ) -> Option<Outcome> {
        let count = register_count(entry)?;
        let (is_load, has_lane) = (entry.name.starts_with("ld"), entry.name.ends_with("lane"));
        let given = if is_load && !has_lane { 0 } else { count };
        let (&pointer, rest) = args.split_last()?;
        if rest.len() != given + usize::from(has_lane) || self.type_of(pointer) != Type::PTR {
            return None;
        }
        let vectors = &rest[..given];
        let results = match self.cx().struct_of(ty) {
            Some(result) if is_load && result.fields().len() == count => result.fields(),
            None if !is_load && ty == Type::VOID => &[],
            _ => return None,
        };
        let mut types = vectors
            .iter()
            .map(|&vector| self.type_of(vector))
            .chain(results.iter().copied());
        let vector = types.next()?;
        if types.any(|other| other != vector) {
            return None;
        }
        let lanes = self.vector_lanes_of(vector)?;

        let mut mnemonic = entry.mnemonic;
        let names = if has_lane {
            let lane = self.lane_number(rest[given], lanes)?;
            format!(
                "{}[{lane}]",
                spell_list(count, &letter(lanes.size).to_string())
            )
        } else {
            // Single lanes have nothing to interleave.
            if lanes.count == 1 && !mnemonic.ends_with('r') {
                mnemonic = if is_load { "ld1" } else { "st1" };
            }
            spell_list(count, &lanes.arrangement())
        };
        let form = assemble(mnemonic, &format!("{names}, [x0]"))?;

        let pointer = self.var(pointer);
        self.fill_list(vectors);
        self.0.put(Inst {
            reads: list_set(given),
            writes: list_set(results.len()),
            ..Inst::effect(form, pointer)
        });
        if !is_load {
            return Some(Outcome::Nothing);
        }
        Some(Outcome::Parts(
            list(count)
                .map(|reg| self.0.taken(reg, lanes.register()))
                .collect(),
        ))
    }
}
