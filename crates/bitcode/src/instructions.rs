//! The record of each instruction. This works out the result's type; the verifier checks the
//! operands.

use crate::codes::local;
use crate::constants::{Predicate, binary_op, flags, predicate};
use crate::function::BodyReader;
use crate::module::{alignment, convention};
use crate::stream::{Fields, Result, damaged, entry, signed, unknown};
use irmill_ir::*;
use smallvec::SmallVec;

type Operands = SmallVec<[Value; 8]>;

fn malformed() -> Diagnostic {
    damaged("an instruction's operands do not suit it")
}

fn ordering(fields: &mut Fields) -> Result<AtomicOrdering> {
    entry(AtomicOrdering::ALL, fields.next()?, "an ordering")
}

fn flag(fields: &mut Fields, flag: Flags) -> Result<Flags> {
    Ok(flag.when(fields.next()? != 0))
}

impl BodyReader<'_> {
    #[inline]
    pub fn instruction(&mut self, code: u64, fields: &mut Fields) -> Result<Inst> {
        let cx = self.cx;
        let flagged = |op, ty, fields: &mut Fields, allowed| Inst {
            op,
            ty,
            flags: flags(fields.optional(), allowed),
        };
        Ok(match code {
            local::BINARY => {
                let (ty, lhs, rhs) = self.pair(fields)?;
                let op = binary_op(cx, fields.next()?, ty)?;
                flagged(Op::Binary { op, lhs, rhs }, ty, fields, op.allowed_flags())
            }
            local::CAST => {
                let value = self.typed(fields)?;
                let ty = self.value_type(fields)?;
                let mut op = entry(CastOp::ALL, fields.next()?, "a cast")?;
                if op == CastOp::Bitcast {
                    op = irmill_dialect::byte_cast(self.cx, self.ty(value), ty).unwrap_or(op);
                }
                flagged(Op::Cast { op, value }, ty, fields, op.allowed_flags())
            }
            local::RET => Inst::void(Op::Ret(if fields.has_more() {
                Some(self.typed(fields)?)
            } else {
                None
            })),
            local::BR => Inst::void(match (self.next_target(fields)?, fields.has_more()) {
                (target, false) => Op::Br(target),
                (if_true, true) => Op::CondBr {
                    if_true,
                    if_false: self.next_target(fields)?,
                    condition: self.value(fields, Type::I1)?,
                },
            }),
            local::PHI => {
                let ty = self.value_type(fields)?;
                let mut edges = SmallVec::<[Edge; 8]>::new();
                while fields.0.len() > 1 {
                    let number = self
                        .next_number()
                        .wrapping_sub(signed(fields.next()?) as u32);
                    edges.push(Edge {
                        value: self.numbered(number, ty)?,
                        block: self.next_target(fields)?,
                    });
                }
                flagged(Op::Phi(self.body.list(&edges)), ty, fields, Flags::FAST)
            }
            local::ALLOCA => self.alloca(fields)?,
            local::LOAD | local::ATOMIC_LOAD => {
                let ptr = self.typed(fields)?;
                let ty = self.value_type(fields)?;
                let (access, flags) = self.access(fields, code == local::ATOMIC_LOAD)?;
                Inst {
                    op: Op::Load { ptr, access },
                    ty,
                    flags,
                }
            }
            local::STORE | local::ATOMIC_STORE => {
                let ptr = self.typed(fields)?;
                let value = self.typed(fields)?;
                let (access, flags) = self.access(fields, code == local::ATOMIC_STORE)?;
                Inst::void(Op::Store { value, ptr, access }).with_flags(flags)
            }
            local::COMPARE => {
                let (operand, lhs, rhs) = self.pair(fields)?;
                let ty = cx.shaped_like(operand, Type::I1);
                match predicate(fields.next()?)? {
                    Predicate::Int(predicate) => flagged(
                        Op::ICmp {
                            predicate,
                            lhs,
                            rhs,
                        },
                        ty,
                        fields,
                        Flags::SAMESIGN,
                    ),
                    Predicate::Float(predicate) => flagged(
                        Op::FCmp {
                            predicate,
                            lhs,
                            rhs,
                        },
                        ty,
                        fields,
                        Flags::FAST,
                    ),
                }
            }
            local::CALL => self.plain_call(fields)?,
            local::GEP => {
                let flags = flags(fields.next()?, Flags::INBOUNDS);
                let source = self.tables.ty(fields.next()?)?;
                let base = self.typed(fields)?;
                let indices = self.rest(fields)?;
                let ty = Some(self.ty(base))
                    .filter(|&ty| cx.scalar_of(ty).is_ptr())
                    .ok_or_else(malformed)?;
                let ty = cx.gep_type(ty, indices.iter().map(|&index| self.ty(index)));
                Inst {
                    op: Op::Gep {
                        source,
                        base,
                        indices: self.body.list(&indices),
                    },
                    ty,
                    flags,
                }
            }
            local::SELECT => {
                let (ty, if_true, if_false) = self.pair(fields)?;
                flagged(
                    Op::Select {
                        condition: self.typed(fields)?,
                        if_true,
                        if_false,
                    },
                    ty,
                    fields,
                    Flags::FAST,
                )
            }
            local::UNARY => {
                let value = self.typed(fields)?;
                let _ = fields.next()?;
                flagged(Op::FNeg(value), self.ty(value), fields, Flags::FAST)
            }
            local::FENCE | local::CMPXCHG | local::ATOMIC_RMW | local::OLD_ATOMIC_RMW => {
                self.atomic(code, fields)?
            }
            local::EXTRACT_ELEMENT
            | local::INSERT_ELEMENT
            | local::SHUFFLE
            | local::EXTRACT_VALUE
            | local::INSERT_VALUE => self.member_access(code, fields)?,
            _ => self.rare(code, fields)?,
        })
    }

    fn member_access(&mut self, code: u64, fields: &mut Fields) -> Result<Inst> {
        let cx = self.cx;
        let whole = self.typed(fields)?;
        let ty = self.ty(whole);
        Ok(match code {
            local::EXTRACT_ELEMENT => Inst::new(
                Op::ExtractElement {
                    vector: whole,
                    index: self.typed(fields)?,
                },
                cx.scalar_of(ty),
            ),
            local::INSERT_ELEMENT => Inst::new(
                Op::InsertElement {
                    vector: whole,
                    element: self.value(fields, cx.scalar_of(ty))?,
                    index: self.typed(fields)?,
                },
                ty,
            ),
            local::SHUFFLE => {
                let rhs = self.value(fields, ty)?;
                let mask = self.typed(fields)?;
                if !ty.is_vector() {
                    return Err(malformed());
                }
                let mask = cx.mask_lanes(mask).ok_or_else(malformed)?;
                let lanes = mask.len() as u32;
                Inst::new(
                    Op::ShuffleVector {
                        lhs: whole,
                        rhs,
                        mask: self.body.list(&mask),
                    },
                    cx.with_lanes(ty, lanes),
                )
            }
            _ => {
                let inserted = if code == local::INSERT_VALUE {
                    Some(self.typed(fields)?)
                } else {
                    None
                };
                let path: SmallVec<[u32; 4]> = fields.0.iter().map(|&index| index as u32).collect();
                let member = cx.nested_member_type(ty, &path).ok_or_else(malformed)?;
                let indices = self.body.list(&path);
                match inserted {
                    Some(value) => Inst::new(
                        Op::InsertValue {
                            aggregate: whole,
                            value,
                            indices,
                        },
                        ty,
                    ),
                    None => Inst::new(
                        Op::ExtractValue {
                            aggregate: whole,
                            indices,
                        },
                        member,
                    ),
                }
            }
        })
    }

    fn atomic(&mut self, code: u64, fields: &mut Fields) -> Result<Inst> {
        if code == local::FENCE {
            return Ok(Inst::void(Op::Fence {
                ordering: ordering(fields)?,
                scope: self.scope(fields)?,
            }));
        }
        let ptr = self.typed(fields)?;
        if code != local::CMPXCHG {
            let value = if code == local::ATOMIC_RMW {
                self.typed(fields)?
            } else {
                // Its type is the pointee's, which we do not track.
                let message = "an `atomicrmw` of LLVM 12 or before whose operand comes later in the file is not supported: turn the file into text with `llvm-dis`";
                self.value(fields, Type::VOID)
                    .map_err(|_| Diagnostic::new(Source::UNKNOWN, message))?
            };
            let Some(&op) = RmwOp::ALL.get(fields.next()? as usize) else {
                let message = "a form of `atomicrmw` that LLVM 22 lacks is not supported";
                return Err(Diagnostic::new(Source::UNKNOWN, message));
            };
            let flags = flag(fields, Flags::VOLATILE)?;
            let access = Access {
                ordering: ordering(fields)?,
                scope: self.scope(fields)?,
                align: alignment(fields.optional())?,
            };
            return Ok(Inst {
                op: Op::AtomicRmw {
                    op,
                    ptr,
                    value,
                    access,
                },
                ty: self.ty(value),
                flags,
            });
        }
        let (ty, expected, new) = self.pair(fields)?;
        let volatile = flag(fields, Flags::VOLATILE)?;
        let success = ordering(fields)?;
        let scope = self.scope(fields)?;
        let orderings = Orderings::new(success, ordering(fields)?);
        let flags = volatile | flag(fields, Flags::WEAK)?;
        let op = Op::CmpXchg {
            ptr,
            expected,
            new,
            align: alignment(fields.optional())?,
            orderings,
            scope,
        };
        Ok(Inst {
            op,
            ty: self.cx.struct_type(&[ty, Type::I1], false),
            flags,
        })
    }

    fn rare(&mut self, code: u64, fields: &mut Fields) -> Result<Inst> {
        let op = match code {
            local::SWITCH => {
                let ty = self.value_type(fields)?;
                let value = self.value(fields, ty)?;
                let default = self.next_target(fields)?;
                let mut cases = Vec::new();
                while fields.has_more() {
                    cases.push(Edge {
                        value: self.numbered(fields.next()? as u32, ty)?,
                        block: self.next_target(fields)?,
                    });
                }
                Op::Switch {
                    value,
                    default,
                    cases: self.body.list(&cases),
                }
            }
            local::INVOKE => {
                let attrs = fields.next()?;
                let bits = fields.next()?;
                let normal = self.next_target(fields)?;
                let unwind = self.next_target(fields)?;
                let (call, ty) = self.call(fields, attrs, convention(bits), TailKind::None)?;
                return Ok(Inst::new(
                    Op::Invoke {
                        call,
                        normal,
                        unwind,
                    },
                    ty,
                ));
            }
            local::CALL_BR => {
                let attrs = fields.next()?;
                let bits = fields.next()?;
                let fallthrough = self.next_target(fields)?;
                let count = fields.next()?;
                let indirect = self.targets(fields.take(count)?)?;
                let (call, ty) = self.call(fields, attrs, convention(bits >> 1), TailKind::None)?;
                return Ok(Inst::new(
                    Op::CallBr {
                        call,
                        fallthrough,
                        indirect,
                    },
                    ty,
                ));
            }
            local::UNREACHABLE => Op::Unreachable,
            local::VA_ARG => {
                let ty = self.value_type(fields)?;
                return Ok(Inst::new(
                    Op::VaArg(self.value(fields, ty)?),
                    self.value_type(fields)?,
                ));
            }
            local::INDIRECT_BR => {
                let ty = self.value_type(fields)?;
                Op::IndirectBr {
                    address: self.value(fields, ty)?,
                    targets: self.targets(fields.0)?,
                }
            }
            local::RESUME => Op::Resume(self.typed(fields)?),
            local::LANDING_PAD => {
                let ty = self.value_type(fields)?;
                let flags = flag(fields, Flags::CLEANUP)?;
                let mut clauses = Vec::new();
                for _ in 0..fields.next()? {
                    clauses.push(fields.next().and_then(|_| self.typed(fields))?);
                }
                return Ok(Inst {
                    op: Op::LandingPad(self.body.list(&clauses)),
                    ty,
                    flags,
                });
            }
            local::CLEANUP_RET => Op::CleanupRet {
                pad: self.value(fields, Type::TOKEN)?,
                unwind: self.optional_target(fields)?,
            },
            local::CATCH_RET => Op::CatchRet {
                pad: self.value(fields, Type::TOKEN)?,
                target: self.next_target(fields)?,
            },
            local::CATCH_PAD | local::CLEANUP_PAD | local::CATCH_SWITCH => {
                let parent = self.value(fields, Type::TOKEN)?;
                let count = fields.next()?;
                let op = if code == local::CATCH_SWITCH {
                    Op::CatchSwitch {
                        parent,
                        handlers: self.targets(fields.take(count)?)?,
                        unwind: self.optional_target(fields)?,
                    }
                } else {
                    let args = self.rest(fields).map(|args| self.body.list(&args))?;
                    if code == local::CATCH_PAD {
                        Op::CatchPad { parent, args }
                    } else {
                        Op::CleanupPad { parent, args }
                    }
                };
                return Ok(Inst::new(op, Type::TOKEN));
            }
            local::FREEZE => {
                return self
                    .typed(fields)
                    .map(|value| Inst::new(Op::Freeze(value), self.ty(value)));
            }
            _ => return Err(unknown("a kind of instruction")),
        };
        Ok(Inst::void(op))
    }

    #[inline]
    fn value_type(&self, fields: &mut Fields) -> Result<Type> {
        Some(self.tables.ty(fields.next()?)?)
            .filter(|ty| ty.is_first_class())
            .ok_or_else(malformed)
    }

    /// Two values of one type.
    #[inline]
    fn pair(&mut self, fields: &mut Fields) -> Result<(Type, Value, Value)> {
        let first = self.typed(fields)?;
        let ty = self.ty(first);
        Ok((ty, first, self.value(fields, ty)?))
    }

    #[inline]
    fn rest(&mut self, fields: &mut Fields) -> Result<Operands> {
        let mut values = Operands::new();
        while fields.has_more() {
            values.push(self.typed(fields)?);
        }
        Ok(values)
    }

    #[inline]
    fn next_target(&self, fields: &mut Fields) -> Result<Block> {
        self.target(fields.next()?)
    }

    fn optional_target(&self, fields: &mut Fields) -> Result<Option<Block>> {
        fields
            .has_more()
            .then(|| self.next_target(fields))
            .transpose()
    }

    fn targets(&mut self, indices: &[u64]) -> Result<List<Block>> {
        let targets: Vec<Block> = indices
            .iter()
            .map(|&index| self.target(index))
            .collect::<Result<_>>()?;
        Ok(self.body.list(&targets))
    }

    fn scope(&self, fields: &mut Fields) -> Result<SyncScope> {
        // Zig's writer leaves the table out, since the first two numbers are fixed.
        let fixed = [SyncScope::SINGLE_THREAD, SyncScope::SYSTEM];
        let scopes = if self.tables.scopes.is_empty() {
            &fixed[..]
        } else {
            &self.tables.scopes
        };
        entry(scopes, fields.next()?, "a synchronization scope")
    }

    #[inline]
    fn access(&self, fields: &mut Fields, is_atomic: bool) -> Result<(Access, Flags)> {
        let mut access = Access::plain(alignment(fields.next()?)?);
        let flags = flag(fields, Flags::VOLATILE)?;
        if is_atomic {
            (access.ordering, access.scope) = (ordering(fields)?, self.scope(fields)?);
        }
        Ok((access, flags))
    }

    fn alloca(&mut self, fields: &mut Fields) -> Result<Inst> {
        let allocated = self.value_type(fields)?;
        let count_type = self.value_type(fields)?;
        let count = self.numbered(fields.next()? as u32, count_type)?;
        let bits = fields.next()?;
        let flags =
            Flags::INALLOCA.when(bits & 1 << 5 != 0) | Flags::SWIFTERROR.when(bits & 1 << 7 != 0);
        let space = fields
            .0
            .first()
            .map_or(self.tables.alloca_address_space, |&space| {
                space as u32 & Type::MAX_ADDRESS_SPACE
            });
        Ok(Inst {
            op: Op::Alloca {
                allocated,
                count,
                align: alignment(bits & 31 | bits >> 8 << 5)?,
            },
            ty: Type::ptr(space),
            flags,
        })
    }

    #[inline]
    fn plain_call(&mut self, fields: &mut Fields) -> Result<Inst> {
        const HAS_FLAGS: u64 = 1 << 17;
        const TAILS: [(u64, TailKind); 3] = [
            (1 << 16, TailKind::NoTail),
            (1 << 14, TailKind::MustTail),
            (1, TailKind::Tail),
        ];
        let attrs = fields.next()?;
        let bits = fields.next()?;
        let flags = if bits & HAS_FLAGS != 0 {
            flags(fields.next()?, Flags::FAST)
        } else {
            Flags::NONE
        };
        let tail = TAILS
            .into_iter()
            .find(|(bit, _)| bits & bit != 0)
            .map_or(TailKind::None, |(_, tail)| tail);
        let (call, ty) = self.call(fields, attrs, convention(bits >> 1), tail)?;
        Ok(Inst {
            op: Op::Call(call),
            ty,
            flags,
        })
    }

    /// From the function type to the arguments. Returns the call and its result's type.
    #[inline]
    fn call(
        &mut self,
        fields: &mut Fields,
        attrs: u64,
        convention: Convention,
        tail: TailKind,
    ) -> Result<(CallId, Type)> {
        let type_index = fields.next()?;
        let ty = Some(self.tables.ty(type_index)?)
            .filter(|ty| ty.is_function())
            .ok_or_else(malformed)?;
        let callee = self.typed(fields)?;
        let signature = self.cx.signature(ty);
        let mut args = Operands::new();
        for &param in &signature.params {
            args.push(match param {
                Type::LABEL => self.next_target(fields)?.into(),
                Type::METADATA => self.metadata_value(fields)?,
                _ => self.value(fields, param)?,
            });
        }
        while fields.has_more() {
            args.push(self.typed(fields)?);
        }
        let (shape, operands) = std::mem::take(&mut self.bundles);
        let bundles =
            (!shape.is_empty()).then(|| (self.cx.bundle_shape(&shape), self.body.list(&operands)));
        let args = self.body.list(&args);
        let attrs = entry(&self.tables.attrs, attrs, "attributes")?;
        let attrs = self
            .tables
            .pointees
            .complete(self.cx, attrs, type_index, Some(callee));
        Ok((
            self.body.add_call(Call {
                callee,
                ty,
                args,
                attrs,
                convention,
                tail,
                bundles,
            }),
            signature.ret,
        ))
    }
}
