//! Gives each piece a slot of its own, and each access of the old slot its part in each piece.

use super::pieces::{Piece, touched};
use super::{Access, Kind, MAX_FIELDS, Splitter};
use crate::bits;
use crate::bulk::{Contents, Place, bulk_call};
use irmill_analysis::Env;
use irmill_ir::*;
use smallvec::SmallVec;

impl Splitter<'_> {
    /// Replaces an instruction with what `build` puts before it, and records those.
    pub(super) fn replace(
        &mut self,
        inst: InstId,
        build: impl FnOnce(&mut Builder) -> Option<Value>,
    ) {
        let first_new = self.body.inst_capacity();
        if let Some(result) = build(&mut Builder::before(self.env.module, self.body, inst)) {
            self.forwarding.forward(inst, result);
        }
        self.body.remove(inst);
        for new in first_new..self.body.inst_capacity() {
            self.record(InstId::from_index(new));
        }
    }

    /// Turns a load or store of an aggregate into one of each scalar in it.
    pub(super) fn take_apart(&mut self, inst: InstId) -> bool {
        let env = self.env;
        let data = self.body[inst];
        let (ptr, access, stored) = match data.op {
            Op::Load { ptr, access } => (ptr, access, None),
            Op::Store { ptr, access, value } => (ptr, access, Some(value)),
            _ => return false,
        };
        let ty = stored.map_or(data.ty, |value| self.body.type_of(env.module, value));
        let mut leaves = Vec::new();
        let mut open = vec![(ty, 0, Vec::new())];
        let mut budget = 2 * MAX_FIELDS;
        while let Some((ty, offset, path)) = open.pop() {
            if !ty.is_aggregate() {
                leaves.push((ty, offset, path));
                continue;
            }
            let Some(left) = budget.checked_sub(env.cx.member_count(ty)) else {
                return false;
            };
            budget = left;
            let member = |index| {
                Some((
                    env.cx.member_type(ty, index)?,
                    offset + env.layout.member_offset(ty, index),
                    [&path[..], &[index as u32]].concat(),
                ))
            };
            open.extend((0..env.cx.member_count(ty)).rev().filter_map(member));
        }
        let whole = Place(ptr, env.layout.access_align(access.align, ty));
        self.replace(inst, |builder| {
            let loaded = leaves
                .iter()
                .fold(env.cx.poison(ty), |loaded, (ty, offset, path)| {
                    let Place(pointer, align) = whole.at(env, builder, *offset);
                    if let Some(stored) = stored {
                        let member = builder.extract_value(stored, path);
                        builder.store(member, pointer, align);
                        return loaded;
                    }
                    let member = builder.load(*ty, pointer, align);
                    builder.insert_value(loaded, member, path)
                });
            stored.is_none().then_some(loaded)
        });
        true
    }

    /// Tells the debugger what an access would have written to a piece that gets no slot.
    fn describe_write(&mut self, slot: InstId, access: &Access, piece: &Piece) {
        let cx = self.env.cx;
        let size = piece.bytes.end - piece.bytes.start;
        let value = match (access.kind, self.body[access.inst].op) {
            (Kind::Load(_) | Kind::CopyFrom | Kind::Marker, _) => return,
            (_, Op::Store { value, .. }) if access.bytes == piece.bytes => Some(value),
            (Kind::Set, Op::Call(call)) if size <= 64 => {
                let is_zero = cx.is_zero(self.body[self.body[call].args][1]);
                is_zero.then(|| cx.zero(cx.array_type(Type::I8, size)))
            }
            _ => None,
        };
        let place = (slot.into(), &piece.bytes);
        self.declarations
            .assign(cx, self.body, place, value, access.inst);
    }

    pub(super) fn rewrite(&mut self, slot: usize, pieces: Vec<Piece>) {
        let env = self.env;
        let old = self.slots[slot].alloca;
        let visits = self.slots[slot].visits;
        let Op::Alloca {
            allocated, align, ..
        } = self.body[old].op
        else {
            return;
        };
        let align = align.unwrap_or_else(|| env.layout.preferred_align(allocated));
        // A piece that is never both written and read needs no slot.
        let home = |piece: &Piece| {
            let ty = piece.scalar.unwrap_or_else(|| {
                env.cx
                    .array_type(Type::I8, piece.bytes.end - piece.bytes.start)
            });
            let align = align.at_offset(piece.bytes.start);
            let op = Op::Alloca {
                allocated: ty,
                count: env.cx.int(Type::I32, 1),
                align: Some(align),
            };
            let new = (piece.is_read && piece.is_written).then(|| self.body.duplicate(old))?;
            self.body[new].op = op;
            self.body.link(new, Position::Before(old));
            self.declarations
                .cut(env.cx, self.body, old, &piece.bytes, new);
            if piece.scalar.is_none() {
                self.add_slot(new, visits);
            }
            Some(Place(new.into(), align))
        };
        let homes: Vec<Option<Place>> = pieces.iter().map(home).collect();
        for access in std::mem::take(&mut self.slots[slot].accesses) {
            let range = if access.kind == Kind::Marker {
                0..pieces.len()
            } else {
                touched(&pieces, &access.bytes)
            };
            if self.declarations.has(old.into()) {
                for index in range.clone().filter(|&index| homes[index].is_none()) {
                    self.describe_write(old, &access, &pieces[index]);
                }
            }
            let parts = Parts {
                env,
                access: &access,
                pieces: &pieces[range.clone()],
                homes: &homes[range],
            };
            self.replace(access.inst, |builder| parts.rewrite(builder));
        }
    }
}

/// An access, and the pieces that it touches with their slots.
struct Parts<'a> {
    env: &'a Env<'a>,
    access: &'a Access,
    pieces: &'a [Piece],
    homes: &'a [Option<Place>],
}

impl Parts<'_> {
    /// For each piece: its slot at the first byte touched, that byte's offset in the access, how
    /// many bytes are touched, and the piece's type.
    fn each(
        &self,
        builder: &mut Builder,
        mut visit: impl FnMut(&mut Builder, Option<Place>, u64, u64, Option<Type>),
    ) {
        for (piece, home) in self.pieces.iter().zip(self.homes) {
            let start = piece.bytes.start.max(self.access.bytes.start);
            let end = piece.bytes.end.min(self.access.bytes.end);
            let home = home.map(|home| home.at(self.env, builder, start - piece.bytes.start));
            visit(
                builder,
                home,
                start - self.access.bytes.start,
                end - start,
                piece.scalar,
            );
        }
    }

    /// The type in which a load or store of `whole` accesses one piece.
    fn part_type(&self, whole: Type, size: u64, scalar: Option<Type>) -> Type {
        scalar.unwrap_or(if self.pieces.len() == 1 {
            whole
        } else {
            Type::int(8 * size as u32)
        })
    }

    fn rewrite(&self, builder: &mut Builder) -> Option<Value> {
        let env = self.env;
        let inst = self.access.inst;
        match (self.access.kind, builder.body[inst].op) {
            (Kind::Load(ty), _) => {
                let mut parts = SmallVec::<[(u64, Value); 4]>::new();
                self.each(builder, |builder, home, offset, size, scalar| {
                    let ty = self.part_type(ty, size, scalar);
                    parts.push((
                        offset,
                        home.map_or_else(
                            || env.cx.undef(ty),
                            |home| builder.load(ty, home.0, home.1),
                        ),
                    ));
                });
                return Some(if parts.is_empty() {
                    env.cx.undef(ty)
                } else {
                    bits::assemble(env, builder, ty, &parts)
                });
            }
            (Kind::Store(ty), Op::Store { value, .. }) => {
                self.each(builder, |builder, home, offset, size, scalar| {
                    let Some(home) = home else { return };
                    let part = bits::extract(
                        env,
                        builder,
                        value,
                        offset,
                        self.part_type(ty, size, scalar),
                    );
                    builder.store(part, home.0, home.1);
                })
            }
            (Kind::Marker, Op::Call(call)) => {
                let starts = env.module.intrinsic(builder.body[call].callee)
                    == Some(Intrinsic::LifetimeStart);
                for (piece, home) in self
                    .pieces
                    .iter()
                    .zip(self.homes)
                    .filter_map(|(piece, home)| Some((piece, (*home)?)))
                {
                    match piece.scalar {
                        None => {
                            _ = builder.call(
                                builder.body[call].callee,
                                builder.body[call].ty,
                                &[home.0],
                            )
                        }
                        Some(ty) if starts => _ = builder.store(env.cx.undef(ty), home.0, home.1),
                        Some(_) => {}
                    }
                }
            }
            (kind, Op::Call(call)) => {
                let other = Place::of_argument(
                    env,
                    builder.body,
                    call,
                    usize::from(kind != Kind::CopyFrom),
                );
                let size_type = builder.type_of(builder.body[builder.body[call].args][2]);
                self.each(builder, |builder, home, offset, size, scalar| {
                    let Some(home) = home else { return };
                    let (to, from) = match kind {
                        Kind::Set => (home, Contents::Fill(other.0)),
                        Kind::CopyTo => (home, Contents::Copy(other.at(env, builder, offset))),
                        _ => (other.at(env, builder, offset), Contents::Copy(home)),
                    };
                    let Some(ty) = scalar else {
                        return bulk_call(
                            env,
                            builder,
                            to,
                            from,
                            env.cx.int(size_type, size as i64),
                        );
                    };
                    let value = match from {
                        Contents::Copy(from) => builder.load(ty, from.0, from.1),
                        Contents::Fill(byte) => bits::repeat(env, builder, byte, ty),
                    };
                    builder.store(value, to.0, to.1);
                });
            }
            _ => unreachable!("an access is a load, a store or a call"),
        }
        None
    }
}
