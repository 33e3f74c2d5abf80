//! Tells the debug info how selection holds values, and what it passes to calls.

use super::*;
use crate::debug::{self, Base, Call, Detail, Holder, ValuePart, ValueParts, Variables};

impl<I: Instruction> State<'_, I> {
    pub fn start_debug_info(&mut self) {
        let detail = self.compiler.debug_detail(self.id);
        if detail == Detail::Calls || detail == Detail::Variables && self.body.may_have_records() {
            let mut variables = Box::<Variables>::default();
            variables.is_optimized = true;
            variables.calls = (detail == Detail::Calls).then(Vec::new);
            self.output.debug.variables = Some(variables);
        }
    }

    /// What is said before the first instruction of the body holds from the function's start.
    #[inline]
    pub fn reach(&mut self, point: Point) {
        if let Some(variables) = &mut self.output.debug.variables {
            let position = self.function.insts.len();
            let is_start = position == self.entry.end;
            variables
                .points
                .push((point, if is_start { 0 } else { position as u32 }));
        }
    }

    /// `end` is where the code of the body's blocks ends.
    pub fn finish_debug_info(&mut self, end: usize) {
        let Some(mut variables) = self.output.debug.variables.take() else {
            return;
        };
        let mut offsets = FxHashMap::default();
        for (index, held) in self.tables.held.iter().enumerate() {
            if let Held::Parts(..) = held {
                offsets.insert(self.type_of(self.value_at(index)), Default::default());
            }
        }
        // Each of these types has had its shape taken before, so this declines nothing.
        for (&ty, shape) in &mut offsets {
            *shape = self.shape(ty);
        }
        variables.bind(self.compiler, self.body, end as u32, |value| {
            self.value_parts(value, &offsets)
        });
        if let Some(calls) = &mut variables.calls {
            calls.extend(
                (0..self.function.insts.len()).filter_map(|position| self.describe_call(position)),
            );
        }
        self.output.debug.variables = Some(variables);
    }

    fn value_at(&self, index: usize) -> Value {
        match index.checked_sub(self.body.inst_capacity()) {
            Some(param) => Value::param(param as u32),
            None => InstId::from_index(index).into(),
        }
    }

    fn value_parts(&self, value: Value, shapes: &FxHashMap<irmill_ir::Type, Shape>) -> ValueParts {
        let index = match (value.as_inst(), value.as_param()) {
            (Some(inst), _) => inst.index(),
            (_, Some(param)) => self.body.inst_capacity() + param as usize,
            _ => return ValueParts::new(),
        };
        let holder = match self.tables.held[index] {
            Held::Parts(first, end) => {
                let vars = &self.tables.parts[first as usize..end as usize];
                let parts = vars.iter().zip(&shapes[&self.type_of(value)]);
                return parts
                    .map(|(&var, &(offset, repr))| ValuePart {
                        start: 8 * offset,
                        bits: repr.bits,
                        holder: self.holder(var),
                    })
                    .collect();
            }
            Held::Var(var) => Some(self.holder(var)),
            Held::Int(number) => Some(Holder::Fixed(debug::Operand::Int(number))),
            Held::Address(place) => frame_address(place),
            Held::Unchanging(Operand {
                anchor: Anchor::Incoming,
                disp,
                ..
            }) => Some(Holder::Fixed(debug::Operand::Memory {
                base: Base::Frame,
                offset: disp.into(),
                bytes: 8,
            })),
            _ => None,
        };
        let Some(holder) = holder else {
            return ValueParts::new();
        };
        let repr = self.repr_of(value);
        // An aggregate's only part is not all of it.
        let bits = if repr.class == Class::Memory {
            self.only_part_bits(value)
        } else {
            repr.bits
        };
        smallvec![ValuePart {
            start: 0,
            bits,
            holder
        }]
    }

    fn only_part_bits(&self, value: Value) -> u32 {
        let mut ty = self.type_of(value);
        while let Some(member) = ty
            .is_aggregate()
            .then(|| self.cx.member_type(ty, 0))
            .flatten()
        {
            ty = member;
        }
        self.types.repr(ty).bits
    }

    /// A constant is known even where no register has it.
    fn holder(&self, var: Var) -> Holder {
        let constant = self
            .info(var)
            .constant
            .and_then(|index| self.constant_holder(index as usize));
        constant.unwrap_or(Holder::Tracked(var.0))
    }

    fn constant_holder(&self, index: usize) -> Option<Holder> {
        match self.function.constants[index] {
            Constant::Int(number) => Some(Holder::Fixed(debug::Operand::Int(number))),
            Constant::Address(place) => frame_address(place),
            _ => None,
        }
    }

    fn describe_call(&self, position: usize) -> Option<Call> {
        let inst = &self.function.insts[position];
        let callee = match inst.callee()? {
            Some(Target::Symbol(index)) => Some(GlobalId::from_index(index as usize)),
            _ => None,
        };
        let mut unknown = inst.reads();
        let mut arguments = Vec::new();
        let is_filling =
            |earlier: &&I| earlier.writes() == RegSet::EMPTY && earlier.to() != Var::NONE;
        for earlier in self.function.insts[..position]
            .iter()
            .rev()
            .take_while(is_filling)
        {
            let Some(reg) = earlier
                .to()
                .physical()
                .filter(|&reg| unknown.contains(reg) && !reg.is_vector())
            else {
                continue;
            };
            unknown.remove(reg);
            let holder = if earlier.role() == Role::Copy && earlier.right().is_virtual() {
                Some(self.holder(earlier.right()))
            } else {
                earlier
                    .constant_number()
                    .and_then(|number| self.constant_holder(number as usize))
            };
            arguments
                .extend(holder.map(|holder| ((I::REGISTERS.dwarf_number)(reg).into(), holder)));
        }
        Some(Call {
            position: position as u32,
            callee,
            is_tail_call: inst.role() == Role::Leave,
            arguments,
        })
    }
}

fn frame_address(place: Operand) -> Option<Holder> {
    match place.anchor {
        _ if !place.is_constant() => None,
        Anchor::Slot(slot) => Some(Holder::SlotAddress(slot, place.disp)),
        Anchor::Incoming => Some(ValuePart::frame_address(place.disp).holder),
        _ => None,
    }
}
