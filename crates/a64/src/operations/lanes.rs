//! Moves single lanes into and out of a vector register.

use super::vector::Format;
use super::*;
use irmill_ir::POISON_LANE;

impl<'a, T: Operands<'a>> Ops<'_, T> {
    /// A lane of a register, as a value of its own.
    pub fn extract_lane(&mut self, vector: Var, lane: u32, repr: Repr) -> Var {
        let size = repr.size();
        match repr.class {
            Class::Vector if lane == 0 => vector,
            Class::Vector => self.simd(
                DUP_SCALAR.element(size, lane),
                repr.word(),
                vector,
                Var::NONE,
            ),
            _ => {
                let var = self.general(
                    Form::extract_lane(size, lane),
                    repr.word(),
                    vector,
                    Var::NONE,
                );
                self.0.bound(var, repr.bits)
            }
        }
    }

    /// A register of `size` with one lane replaced. `vector` is `None` if the others are poison.
    pub fn insert_lane(
        &mut self,
        vector: Option<Var>,
        size: Size,
        lane: u32,
        element: Value,
    ) -> Var {
        let repr = self.repr_of(element);
        let size = size.max(Size::S64);
        let Some(vector) = vector else {
            let var = self.var(element);
            return match repr.class {
                Class::Vector if lane == 0 => var,
                Class::General if lane == 0 => self.transfer(var, Class::Vector, repr.word()),
                _ => self.splat(var, repr, size),
            };
        };
        let (form, source) = match self.extracted(element) {
            Some((source, from)) => (
                INS_ELEMENT.source_element(repr.size(), from),
                self.var(source),
            ),
            None if repr.class == Class::Vector => (INS_ELEMENT, self.var(element)),
            None => (INS_GENERAL, self.var_or_zero(element)),
        };
        self.update(
            form.element(repr.size(), lane),
            Class::Vector,
            size,
            [vector, source, Var::NONE],
        )
    }

    /// The register and the lane that a tree takes its value from.
    fn extracted(&self, element: Value) -> Option<(Value, u32)> {
        let Op::ExtractElement { vector, index } = self.0.subtree(element)? else {
            return None;
        };
        let lane = self
            .cx()
            .as_u64(index)
            .filter(|&lane| lane < self.count(self.type_of(vector)).into())?;
        // A vector that only holds the limbs of an integer is best never made.
        let is_limbs = matches!(
            self.0.body().def(vector).map(|def| def.op),
            Some(Op::Cast {
                op: CastOp::Bitcast,
                ..
            })
        );
        (self.repr_of(vector).class == Class::Vector && !is_limbs).then_some((vector, lane as u32))
    }

    pub fn splat(&mut self, var: Var, repr: Repr, size: Size) -> Var {
        let form = if repr.class == Class::Vector {
            DUP_ELEMENT
        } else {
            DUP_GENERAL
        };
        let size = if repr.bits == 64 { Size::S128 } else { size };
        self.bitwise(form.element(repr.size(), 0), size, var, Var::NONE)
    }

    /// A shuffle whose sources and result each fit a register.
    pub fn shuffle(&mut self, ty: Type, sources: [Value; 2], picks: &[u32]) -> Var {
        let Format { lane, size } = self.format(ty);
        if picks.iter().all(|&pick| pick == 0 || pick == POISON_LANE)
            && let Some(Op::InsertElement { element, index, .. }) = self.0.subtree(sources[0])
            && self.number(index) == Some(0)
        {
            let var = self.var(element);
            return self.splat(var, self.repr_of(element), size);
        }
        self.pick_lanes(sources, picks, lane.bytes(), Self::var)
    }

    /// Takes lanes of so many bytes from the sources, which `get` puts in registers.
    pub(super) fn pick_lanes(
        &mut self,
        sources: [Value; 2],
        picks: &[u32],
        bytes: u32,
        mut get: impl FnMut(&mut Self, Value) -> Var,
    ) -> Var {
        let count = self.count(self.type_of(sources[0]));
        let sides = [0, 1].map(|side| {
            let is_used = picks
                .iter()
                .any(|&pick| pick != POISON_LANE && pick / count == side);
            is_used.then(|| get(self, sources[side as usize]))
        });
        let source = |byte: u32| {
            let pick = picks[(byte / bytes) as usize];
            Some((
                (*sides.get((pick / count) as usize)?)?,
                (pick % count * bytes + byte % bytes) as u8,
            ))
        };
        self.permute(
            &(0..picks.len() as u32 * bytes)
                .map(source)
                .collect::<Vec<_>>(),
        )
    }

    /// Brings the byte at an offset to the bottom, with those after it.
    pub fn shift_down(&mut self, var: Var, bytes: u32) -> Var {
        self.bitwise(EXT_VECTOR.starting_at_byte(bytes), Size::S128, var, var)
    }

    /// The low 64 bits of two registers, side by side.
    pub fn join_words(&mut self, low: Var, high: Var) -> Var {
        self.simd(
            ZIP1_VECTOR.lanes(Size::S64, Size::S128),
            Size::S128,
            low,
            high,
        )
    }

    /// How far into a vector in memory the lane at an index is. An index out of range gives poison,
    /// so it may mean any lane.
    pub fn lane_offset(&mut self, vector: Type, index: Value) -> Var {
        let index = self.extended(index, false, Size::S64);
        let test = self.number_test(index, Size::S64, Cond::Lo, self.count(vector).into());
        let is_inside = self.run(test);
        let inside = self.choose(CSEL, is_inside, Size::S64, index, ZERO_VAR);
        self.multiply_by(inside, Size::S64, self.types().lane_bytes(vector).into())
    }
}
