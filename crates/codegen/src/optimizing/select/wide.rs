//! Values of several limbs. Lowering does their arithmetic, and joins limbs through a vector, which
//! is seen through here.

use super::*;

/// Makes and takes apart integers of more than 64 bits.
pub trait Limbs<'a>: Select<'a> {
    /// Extends with zeros to more than 64 bits.
    fn widen(&mut self, value: Value, ty: Type) -> Held {
        let mut limbs = self.parts(value);
        let from = self.shape(self.type_of(value));
        if let Some((top, (_, repr))) = limbs.last_mut().zip(from.last()) {
            *top = self.zero_extend(*top, repr.bits);
        }
        for _ in limbs.len()..self.shape(ty).len() {
            limbs.push(self.int(0));
        }
        self.hold(&limbs)
    }

    /// The limbs of a vector of `i64` that a tree of insertions fills from the last lane down to
    /// the first.
    fn inserted_limbs(&mut self, mut vector: Value) -> Option<(Parts, Shape)> {
        let (_, count) = self
            .cx
            .vector_of(self.type_of(vector))
            .filter(|lanes| lanes.0 == Type::I64)?;
        let mut elements = Vec::new();
        for lane in (0..count).rev() {
            let Op::InsertElement {
                vector: rest,
                element,
                index,
            } = self.tree(vector)?
            else {
                return None;
            };
            elements.push((self.number(index) == Some(lane.into())).then_some(element)?);
            vector = rest;
        }
        let limbs = elements
            .into_iter()
            .rev()
            .map(|element| self.var(element))
            .collect();
        Some((
            limbs,
            (0..count).map(|lane| (8 * lane, Repr::POINTER)).collect(),
        ))
    }

    /// A limb of a wide integer, if a vector is only that integer's bits.
    fn limb_of(&mut self, vector: Value, lane: usize) -> Option<Held> {
        let Op::Cast {
            op: CastOp::Bitcast,
            value,
        } = self.body.def(vector)?.op
        else {
            return None;
        };
        let is_limbs =
            self.type_of(value).is_int() && self.cx.scalar_of(self.type_of(vector)) == Type::I64;
        // An operand that the cast has read from memory itself cannot be read again here.
        (is_limbs && (self.tree(value).is_none() || self.tree(vector).is_some()))
            .then(|| self.parts(value).get(lane).map(|&limb| limb.into()))?
    }
}

impl<'a, S: Select<'a>> Limbs<'a> for S {}
