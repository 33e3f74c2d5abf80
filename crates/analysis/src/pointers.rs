//! Where a pointer points: a base and an offset, the object behind it, and how much of that can be
//! read.

use crate::Env;
use irmill_ir::*;
use smallvec::SmallVec;

/// How many `getelementptr`s, phis and selects one question looks through.
const MAX_STEPS: usize = 24;

/// A constant number of bytes from a base.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Address {
    pub base: Value,
    pub offset: i64,
}

/// A root, the scaled indices that are added to it, and the constant rest.
pub struct LinearAddress {
    root: Value,
    terms: SmallVec<[(Value, u64); 4]>,
    pub offset: i64,
}

impl LinearAddress {
    /// Whether two addresses differ only by their offsets.
    pub fn has_base_of(&self, other: &Self) -> bool {
        self.root == other.root && self.terms == other.terms
    }
}

/// A `getelementptr` that gives one pointer, as an instruction or a constant.
#[derive(Clone, Copy)]
pub struct Gep<'a> {
    pub source: Type,
    pub base: Value,
    pub indices: &'a [Value],
    pub flags: Flags,
}

impl<'a> Env<'a> {
    /// The parts of a `getelementptr` instruction or constant that gives one pointer.
    #[inline(always)]
    pub fn as_gep<'b>(&self, body: &'b Body, value: Value) -> Option<Gep<'b>>
    where
        'a: 'b,
    {
        if let Some(inst) = body.def(value) {
            let Op::Gep {
                source,
                base,
                indices,
            } = inst.op
            else {
                return None;
            };
            return (inst.ty.is_ptr()
                && (source == Type::I8 || self.cx.extent(source) == Extent::Fixed))
                .then(|| Gep {
                    source,
                    base,
                    indices: &body[indices],
                    flags: inst.flags,
                });
        }
        value.is_constant().then(|| self.as_constant_gep(value))?
    }

    pub(crate) fn as_constant_gep(&self, value: Value) -> Option<Gep<'a>> {
        match self.cx.interned(value)? {
            Constant {
                ty,
                kind: Const::Expr(expr),
            } if ty.is_ptr() => match expr.op {
                ExprOp::Gep { source, .. } if self.cx.extent(source) == Extent::Fixed => {
                    Some(Gep {
                        source,
                        base: expr.operands[0],
                        indices: &expr.operands[1..],
                        flags: expr.flags,
                    })
                }
                _ => None,
            },
            _ => None,
        }
    }

    /// Offsets stay far from wrapping, even in a 32-bit address space.
    #[inline]
    pub fn address(&self, body: &Body, pointer: Value) -> Address {
        let mut address = Address {
            base: pointer,
            offset: 0,
        };
        for _ in 0..MAX_STEPS {
            let Some(Gep {
                source,
                base,
                indices,
                ..
            }) = self.as_gep(body, address.base)
            else {
                break;
            };
            let step = if let (Type::I8, &[index]) = (source, indices) {
                self.cx.as_i64(index)
            } else {
                self.layout.gep_offset(source, indices)
            };
            match step
                .and_then(|step| step.checked_add(address.offset))
                .filter(|offset| offset.unsigned_abs() < 1 << 30)
            {
                Some(offset) => address = Address { base, offset },
                None => break,
            }
        }
        address
    }

    pub fn linear_address(&self, body: &Body, address: Address) -> LinearAddress {
        let mut linear = LinearAddress {
            root: address.base,
            terms: SmallVec::new(),
            offset: address.offset,
        };
        for _ in 0..3 {
            let Some(Gep {
                source,
                base,
                indices,
                ..
            }) = self.as_gep(body, linear.root)
            else {
                break;
            };
            for step in self.layout.gep_steps(source, indices) {
                let bytes = match step {
                    GepStep::Field(bytes) => bytes as i64,
                    GepStep::Scaled { index, stride } => {
                        let (variable, constant) = self.split_index(body, index);
                        linear
                            .terms
                            .extend(variable.map(|variable| (variable, stride)));
                        constant.wrapping_mul(stride as i64)
                    }
                };
                linear.offset = linear.offset.wrapping_add(bytes);
            }
            linear.root = base;
        }
        linear
    }

    /// Whether one access ends before another starts, however far its indices take it.
    pub fn ends_before(
        &self,
        body: &Body,
        first: &LinearAddress,
        size: u64,
        second: &LinearAddress,
    ) -> bool {
        let reach = |address: &LinearAddress| {
            address
                .terms
                .iter()
                .try_fold(0u64, |sum, &(index, stride)| {
                    sum.checked_add(self.greatest_index(body, index)?.checked_mul(stride)?)
                        .filter(|&sum| sum < 1 << 30)
                })
        };
        let gap = u64::try_from(second.offset.wrapping_sub(first.offset))
            .ok()
            .filter(|&gap| size <= gap && gap < 1 << 30);
        first.root == second.root
            && gap.is_some_and(|gap| reach(first).is_some_and(|reach| reach + size <= gap))
            && reach(second).is_some()
    }

    /// An index as a variable and a constant that is added to it.
    fn split_index(&self, body: &Body, index: Value) -> (Option<Value>, i64) {
        if let Some(&Inst {
            op: Op::Binary { op, lhs, rhs },
            ty: Type::I64,
            flags,
        }) = body.def(index)
            && (op == BinaryOp::Add || op == BinaryOp::Or && flags.has(Flags::DISJOINT))
            && let Some((_, constant)) = rhs.as_small_int()
        {
            return (Some(lhs), constant);
        }
        self.cx
            .as_i64(index)
            .map_or((Some(index), 0), |constant| (None, constant))
    }

    /// The value that a pointer is derived from by offsets, and by phis and selects that all lead
    /// to it. If the search gives up, that is itself a `getelementptr`, a phi or a select.
    #[inline]
    pub fn object(&self, body: &Body, pointer: Value) -> Value {
        let first = self.without_offsets(body, pointer);
        match body.def(first) {
            Some(Inst {
                op: Op::Phi(_) | Op::Select { .. },
                ..
            }) => self.only_source(body, first),
            _ => first,
        }
    }

    #[inline]
    fn without_offsets(&self, body: &Body, mut pointer: Value) -> Value {
        for _ in 0..MAX_STEPS {
            let base = match body.def(pointer) {
                Some(&Inst {
                    op: Op::Gep { base, .. },
                    ty,
                    ..
                }) if ty.is_ptr() => Some(base),
                Some(_) => None,
                None => self.as_constant_gep(pointer).map(|gep| gep.base),
            };
            let Some(base) = base else { break };
            pointer = base;
        }
        pointer
    }

    fn only_source(&self, body: &Body, first: Value) -> Value {
        let mut merges = [first; MAX_STEPS / 2];
        let mut next = 0;
        let mut found = None;
        let mut count = 1;
        while next < count {
            let merge = body.def(merges[next]).map(|def| def.op);
            let mut reach = |source| {
                let source = self.without_offsets(body, source);
                match body.def(source).map(|def| def.op) {
                    Some(Op::Phi(_) | Op::Select { .. }) if merges[..count].contains(&source) => {
                        true
                    }
                    Some(Op::Phi(_) | Op::Select { .. }) if count < merges.len() => {
                        (merges[count], count) = (source, count + 1);
                        true
                    }
                    None | Some(Op::Alloca { .. }) => *found.get_or_insert(source) == source,
                    // What a loop defines anew in each iteration is not one object.
                    _ => false,
                }
            };
            let agrees = match merge {
                Some(Op::Phi(edges)) => {
                    body[edges].len() <= 8 && body[edges].iter().all(|edge| reach(edge.value))
                }
                Some(Op::Select {
                    if_true, if_false, ..
                }) => reach(if_true) && reach(if_false),
                _ => false,
            };
            if !agrees {
                return first;
            }
            next += 1;
        }
        found.unwrap_or(first)
    }

    /// Whether a `getelementptr` with these flags gives null only for a null base.
    pub fn offset_keeps_from_null(&self, flags: Flags) -> bool {
        flags.has(Flags::NUW) || flags.has(Flags::INBOUNDS) && !self.null_is_valid
    }

    /// The exact size of a stack slot or a variable.
    pub fn object_size(&self, body: &Body, object: Value) -> Option<u64> {
        let (ty, count) = match (body.def(object).map(|def| def.op), object.as_global()) {
            (
                Some(Op::Alloca {
                    allocated, count, ..
                }),
                _,
            ) => (allocated, self.cx.as_u64(count)?),
            (_, Some(id))
                if self.module[id].as_variable()?.init.is_some() && !self.may_be_replaced(id) =>
            {
                (self.module[id].ty, 1)
            }
            _ => return None,
        };
        if self.cx.extent(ty) != Extent::Fixed {
            return None;
        }
        self.layout.size_of(ty).checked_mul(count)
    }

    /// How many bytes at a base can be read anywhere in the function, and its alignment.
    fn readable(&self, body: &Body, base: Value) -> (u64, Align) {
        match (base.kind(), body.def(base).map(|def| def.op)) {
            (
                _,
                Some(Op::Alloca {
                    allocated, align, ..
                }),
            ) if base
                .as_inst()
                .is_some_and(|slot| body.has_inst(slot) && body.block_of(slot) == body.entry()) =>
            {
                (
                    self.object_size(body, base).unwrap_or(0),
                    self.layout.access_align(align, allocated),
                )
            }
            (ValueKind::Global(id), _) => match &self.module[id] {
                global
                    if global.as_variable().is_some() && global.linkage != Linkage::ExternWeak =>
                {
                    (
                        self.layout.store_size(global.ty),
                        self.layout.access_align(global.align, global.ty),
                    )
                }
                _ => (0, Align::ONE),
            },
            (ValueKind::Param(index), _) => {
                let set = self.attrs.param(index as usize);
                let by_type = [AttrKind::ByVal, AttrKind::SRet]
                    .iter()
                    .find_map(|&kind| self.cx.type_attr(set, kind))
                    .map(|ty| self.layout.store_size(ty));
                (
                    by_type
                        .max(self.cx.int_attr(set, AttrKind::Dereferenceable))
                        .unwrap_or(0),
                    self.cx.align_attr(set).unwrap_or(Align::ONE),
                )
            }
            _ => (0, Align::ONE),
        }
    }

    /// How many bytes at a base may be loaded where the program would not have.
    pub fn speculatable_bytes(&self, body: &Body, base: Value) -> u64 {
        if self.is_sanitized() {
            0
        } else {
            self.readable(body, base).0
        }
    }

    pub fn known_align(&self, body: &Body, address: Address) -> Align {
        self.readable(body, address.base)
            .1
            .at_offset(address.offset as u64)
    }

    /// Whether a load cannot trap wherever its address is available.
    pub fn is_dereferenceable(
        &self,
        body: &Body,
        address: Address,
        size: u64,
        align: Align,
    ) -> bool {
        let (readable, known) = self.readable(body, address.base);
        address.offset >= 0
            && size.saturating_add(address.offset as u64) <= readable
            && known.at_offset(address.offset as u64) >= align
    }
}
