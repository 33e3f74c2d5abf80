//! Instructions other than calls. The parser checks that each operand has the type that is spelled
//! for it, and works out the result's type; whether those types suit the instruction is the
//! verifier's to say.

use super::constants::shuffle_mask;
use super::cursor::{Result, error_at};
use super::function::BodyParser;
use irmill_dialect::Change;
use irmill_ir::*;
use smallvec::SmallVec;

impl BodyParser<'_, '_> {
    #[inline(never)]
    pub fn instruction(&mut self) -> Result<Inst> {
        let start = self.p.at.pos;
        let word = self.p.at.word();
        if self.p.at.byte_at(start + word.len()) == b':' {
            return Err(self.no_instruction());
        }
        self.p.at.advance(word.len());
        match word {
            b"load" => self.load(Flags::NONE),
            b"store" => self.store(Flags::NONE),
            b"call" => self.call(TailKind::None),
            b"getelementptr" => self.gep(),
            b"br" => self.branch().map(Inst::void),
            b"alloca" => self.alloca(),
            b"icmp" => {
                let flags = Flags::SAMESIGN.when(self.p.at.eat_word("samesign"));
                let predicate = self
                    .p
                    .at
                    .expect_keyword("a predicate such as `eq`", IntPredicate::from_name)?;
                let (ty, lhs, rhs) = self.operand_pair()?;
                Ok(Inst {
                    op: Op::ICmp {
                        predicate,
                        lhs,
                        rhs,
                    },
                    ty: self.p.cx.shaped_like(ty, Type::I1),
                    flags,
                })
            }
            b"phi" => self.phi(),
            b"ret" => match self.p.any_type()? {
                Type::VOID => Ok(Inst::void(Op::Ret(None))),
                ty => Ok(Inst::void(Op::Ret(Some(self.value(ty)?)))),
            },
            b"tail" | b"musttail" | b"notail" => {
                self.p.at.expect_word("call")?;
                self.call(TailKind::from_name(word).unwrap_or(TailKind::None))
            }
            b"invoke" => self.invoke(),
            b"unreachable" => Ok(Inst::void(Op::Unreachable)),
            b"extractvalue" | b"insertvalue" => self.member_access(start, word == b"insertvalue"),
            _ => {
                if let Some(op) = BinaryOp::from_name(word) {
                    let flags = self.p.flags(op.allowed_flags());
                    let (ty, lhs, rhs) = self.operand_pair()?;
                    return Ok(Inst {
                        op: Op::Binary { op, lhs, rhs },
                        ty,
                        flags,
                    });
                }
                let Some(op) = CastOp::from_name(word) else {
                    return self.rare_instruction(start, word);
                };
                // LLVM 23 has fast-math flags on these too, which are safe to drop.
                if matches!(op, CastOp::UiToFp | CastOp::SiToFp) {
                    self.p.flags(Flags::FAST);
                }
                let flags = self.p.flags(op.allowed_flags());
                let (from, value) = self.typed_value()?;
                self.p.at.expect_word("to")?;
                let ty = self.p.ty()?;
                Ok(Inst {
                    op: Op::Cast {
                        op: self.p.checked_cast(op, from, ty, start)?,
                        value,
                    },
                    ty,
                    flags,
                })
            }
        }
    }

    fn rare_instruction(&mut self, start: usize, word: &[u8]) -> Result<Inst> {
        let cx = self.p.cx;
        let flags = if matches!(word, b"select" | b"fcmp" | b"fneg") {
            self.p.flags(Flags::FAST)
        } else {
            Flags::NONE
        };
        let (op, ty) = match word {
            b"select" => {
                let condition = self.typed_value()?.1;
                let (ty, if_true) = self.next_operand()?;
                let if_false = self.next_operand()?.1;
                (
                    Op::Select {
                        condition,
                        if_true,
                        if_false,
                    },
                    ty,
                )
            }
            b"fcmp" => {
                let predicate = self
                    .p
                    .at
                    .expect_keyword("a predicate such as `oeq`", FloatPredicate::from_name)?;
                let (ty, lhs, rhs) = self.operand_pair()?;
                (
                    Op::FCmp {
                        predicate,
                        lhs,
                        rhs,
                    },
                    cx.shaped_like(ty, Type::I1),
                )
            }
            b"fneg" => self
                .typed_value()
                .map(|(ty, value)| (Op::FNeg(value), ty))?,
            b"freeze" => self
                .typed_value()
                .map(|(ty, value)| (Op::Freeze(value), ty))?,
            b"extractelement" => {
                let (ty, vector) = self.typed_value()?;
                (
                    Op::ExtractElement {
                        vector,
                        index: self.next_operand()?.1,
                    },
                    cx.scalar_of(ty),
                )
            }
            b"insertelement" => {
                let (ty, vector) = self.typed_value()?;
                (
                    Op::InsertElement {
                        vector,
                        element: self.next_operand()?.1,
                        index: self.next_operand()?.1,
                    },
                    ty,
                )
            }
            b"shufflevector" => {
                let (input, lhs) = self.typed_value()?;
                let rhs = self.next_operand()?.1;
                let mask = self.next_operand()?;
                let fault = || {
                    error_at(
                        start,
                        "`shufflevector` takes two vectors and a constant vector of `i32`",
                    )
                };
                let (ty, lanes) = shuffle_mask(cx, input, mask).ok_or_else(fault)?;
                (
                    Op::ShuffleVector {
                        lhs,
                        rhs,
                        mask: self.body.list(&lanes),
                    },
                    ty,
                )
            }
            b"va_arg" => {
                let (_, list) = self.typed_value()?;
                self.p.at.expect(b',')?;
                (Op::VaArg(list), self.p.value_type()?)
            }
            b"switch" => (self.switch()?, Type::VOID),
            b"indirectbr" => {
                let (_, address) = self.typed_value()?;
                self.p.at.expect(b',')?;
                (
                    Op::IndirectBr {
                        address,
                        targets: self.target_list()?,
                    },
                    Type::VOID,
                )
            }
            b"resume" => (Op::Resume(self.typed_value()?.1), Type::VOID),
            b"fence" => {
                let scope = self.sync_scope()?;
                let ordering = self.ordering()?;
                (Op::Fence { ordering, scope }, Type::VOID)
            }
            b"atomicrmw" => return self.atomic_rmw(),
            b"cmpxchg" => return self.compare_exchange(),
            b"callbr" => return self.call_branch(),
            b"landingpad" => return self.landing_pad(),
            b"catchswitch" | b"catchpad" | b"cleanuppad" => (self.funclet_pad(word)?, Type::TOKEN),
            b"catchret" | b"cleanupret" => (self.funclet_return(word == b"catchret")?, Type::VOID),
            // In LLVM 3.0 `volatile` could come first.
            b"volatile" if self.p.at.eat_word("load") => {
                self.p
                    .replace(Change::VolatileOrder, start, "load volatile");
                return self.load(Flags::VOLATILE);
            }
            b"volatile" if self.p.at.eat_word("store") => {
                self.p
                    .replace(Change::VolatileOrder, start, "store volatile");
                return self.store(Flags::VOLATILE);
            }
            _ => {
                self.p.at.pos = start;
                return Err(self.no_instruction());
            }
        };
        Ok(Inst { op, ty, flags })
    }

    #[inline]
    fn operand_pair(&mut self) -> Result<(Type, Value, Value)> {
        let (ty, lhs) = self.typed_value()?;
        self.p.at.expect(b',')?;
        Ok((ty, lhs, self.value(ty)?))
    }

    #[inline(always)]
    fn flag(&mut self, word: &str, flag: Flags) -> Flags {
        flag.when(self.p.at.eat_word(word))
    }

    fn sync_scope(&mut self) -> Result<SyncScope> {
        if !self.p.at.eat_word("syncscope") {
            let start = self.p.at.pos;
            if !self.p.at.eat_word("singlethread") {
                return Ok(SyncScope::SYSTEM);
            }
            self.p
                .replace(Change::SyncScopes, start, "syncscope(\"singlethread\")");
            return Ok(SyncScope::SINGLE_THREAD);
        }
        let start = self.p.at.pos;
        let name = self.p.parenthesized(|parser| parser.at.string())?;
        self.p
            .cx
            .sync_scope(name)
            .ok_or_else(|| error_at(start, "a module has at most 256 synchronization scopes"))
    }

    fn optional_ordering(&mut self) -> Option<AtomicOrdering> {
        self.p
            .at
            .keyword(|word| AtomicOrdering::from_name(word).filter(|ordering| ordering.is_atomic()))
    }

    fn ordering(&mut self) -> Result<AtomicOrdering> {
        self.optional_ordering()
            .ok_or_else(|| self.p.at.expected("an ordering such as `seq_cst`"))
    }

    #[inline(always)]
    fn trailing_align(&mut self) -> Result<Option<Align>> {
        if !self.more_operands() {
            return Ok(None);
        }
        self.p.at.expect_word("align")?;
        self.p.optional_alignment()
    }

    #[inline(always)]
    fn access(&mut self, atomic: bool) -> Result<Access> {
        let (scope, ordering) = if atomic {
            (self.sync_scope()?, self.ordering()?)
        } else {
            (SyncScope::SYSTEM, AtomicOrdering::NotAtomic)
        };
        Ok(Access {
            align: self.trailing_align()?,
            ordering,
            scope,
        })
    }

    #[inline]
    fn load(&mut self, flags: Flags) -> Result<Inst> {
        let atomic = self.p.at.eat_word("atomic");
        let flags = flags | self.flag("volatile", Flags::VOLATILE);
        let (ty, pointer) = self.p.accessed_and_pointer_types()?;
        Ok(Inst {
            op: Op::Load {
                ptr: self.value(pointer)?,
                access: self.access(atomic)?,
            },
            ty,
            flags,
        })
    }

    #[inline]
    fn store(&mut self, flags: Flags) -> Result<Inst> {
        let atomic = self.p.at.eat_word("atomic");
        let flags = flags | self.flag("volatile", Flags::VOLATILE);
        let op = Op::Store {
            value: self.typed_value()?.1,
            ptr: self.next_operand()?.1,
            access: self.access(atomic)?,
        };
        Ok(Inst::void(op).with_flags(flags))
    }

    fn atomic_rmw(&mut self) -> Result<Inst> {
        let flags = self.flag("volatile", Flags::VOLATILE);
        if matches!(
            self.p.at.word(),
            b"elementwise" | b"fmaximumnum" | b"fminimumnum"
        ) {
            return Err(self
                .p
                .at
                .error("this form of `atomicrmw`, from LLVM 23, is not supported"));
        }
        let op = self
            .p
            .at
            .expect_keyword("an operation such as `add` or `xchg`", RmwOp::from_name)?;
        let ptr = self.typed_value()?.1;
        let (ty, value) = self.next_operand()?;
        Ok(Inst {
            op: Op::AtomicRmw {
                op,
                ptr,
                value,
                access: self.access(true)?,
            },
            ty,
            flags,
        })
    }

    fn compare_exchange(&mut self) -> Result<Inst> {
        let flags = self.flag("weak", Flags::WEAK) | self.flag("volatile", Flags::VOLATILE);
        let ptr = self.typed_value()?.1;
        let (ty, expected) = self.next_operand()?;
        let new = self.next_operand()?.1;
        let scope = self.sync_scope()?;
        let success = self.ordering()?;
        let failure = self.optional_ordering();
        let op = Op::CmpXchg {
            ptr,
            expected,
            new,
            align: self.trailing_align()?,
            orderings: Orderings::new(success, failure.unwrap_or(success.without_release())),
            scope,
        };
        let inst = Inst {
            op,
            ty: self.p.cx.struct_type(&[ty, Type::I1], false),
            flags,
        };
        let (None, Some(block)) = (failure, self.body.last_block()) else {
            return Ok(inst);
        };
        // Until LLVM 3.5 there was one ordering, and the result was only the value.
        self.p.tables.notes.saw_old(Change::CmpXchgPair);
        let pair = self
            .body
            .append(block, inst, Source::at(self.statement_start));
        self.scratch.split_results.push(pair);
        Ok(Inst::new(
            Op::ExtractValue {
                aggregate: pair.into(),
                indices: self.body.list(&[0]),
            },
            ty,
        ))
    }

    fn alloca(&mut self) -> Result<Inst> {
        let flags =
            self.flag("inalloca", Flags::INALLOCA) | self.flag("swifterror", Flags::SWIFTERROR);
        let allocated = self.p.value_type()?;
        let mut count = None;
        let mut align = None;
        let mut space = None;
        while space.is_none() && self.more_operands() {
            if self.p.at.eat_word("align") {
                align = self.p.optional_alignment()?;
            } else if self.p.at.at_word("addrspace") {
                space = self.p.address_space()?;
            } else if count.is_none() && align.is_none() {
                count = Some(self.typed_value()?.1);
            } else {
                return Err(self.p.at.expected("`align` or `addrspace`"));
            }
        }
        let op = Op::Alloca {
            allocated,
            count: count.unwrap_or_else(|| self.p.cx.int(Type::I32, 1)),
            align,
        };
        Ok(Inst {
            op,
            ty: Type::ptr(space.unwrap_or(0)),
            flags,
        })
    }

    fn gep(&mut self) -> Result<Inst> {
        let mut flags = self.flag("inbounds", Flags::INBOUNDS) | self.flag("nuw", Flags::NUW);
        if matches!(self.p.at.peek(), b'n' | b'i') {
            flags |= self.p.flags(Flags::INBOUNDS | Flags::NUW);
        }
        let (source, mut ty) = self.p.accessed_and_pointer_types()?;
        let base = self.value(ty)?;
        self.scratch.values.clear();
        while self.more_operands() {
            let (index_type, index) = self.typed_value()?;
            ty = self.p.cx.gep_type(ty, [index_type].into_iter());
            self.scratch.values.push(index);
        }
        Ok(Inst {
            op: Op::Gep {
                source,
                base,
                indices: self.body.list(&self.scratch.values),
            },
            ty,
            flags,
        })
    }

    fn member_access(&mut self, start: usize, inserts: bool) -> Result<Inst> {
        let (whole, aggregate) = self.typed_value()?;
        let inserted = if inserts {
            Some(self.next_operand()?.1)
        } else {
            None
        };
        let mut numbers = SmallVec::<[u32; 4]>::new();
        while self.more_operands() {
            numbers.push(self.p.at.u32()?);
        }
        let member = if numbers.is_empty() {
            None
        } else {
            self.p.cx.nested_member_type(whole, &numbers)
        };
        let member = member.ok_or_else(|| {
            error_at(
                start,
                format!(
                    "the indices lead to no member of `{}`",
                    self.p.cx.describe(whole)
                ),
            )
        })?;
        let indices = self.body.list(&numbers);
        Ok(match inserted {
            Some(value) => Inst::new(
                Op::InsertValue {
                    aggregate,
                    value,
                    indices,
                },
                whole,
            ),
            None => Inst::new(Op::ExtractValue { aggregate, indices }, member),
        })
    }

    fn phi(&mut self) -> Result<Inst> {
        let flags = self.p.flags(Flags::FAST);
        let ty = self.p.value_type()?;
        self.scratch.edges.clear();
        let mut more = self.p.at.peek() == b'[';
        while more {
            self.p.at.expect(b'[')?;
            let value = self.value(ty)?;
            self.p.at.expect(b',')?;
            let block = self.block_name()?;
            self.p.at.expect(b']')?;
            self.scratch.edges.push(Edge { value, block });
            more = self.more_operands();
        }
        Ok(Inst {
            op: Op::Phi(self.body.list(&self.scratch.edges)),
            ty,
            flags,
        })
    }

    fn next_target(&mut self) -> Result<Block> {
        self.p.at.expect(b',')?;
        self.target()
    }

    fn branch(&mut self) -> Result<Op> {
        if self.p.at.eat_word("label") {
            return self.block_name().map(Op::Br);
        }
        Ok(Op::CondBr {
            condition: self.typed_value()?.1,
            if_true: self.next_target()?,
            if_false: self.next_target()?,
        })
    }

    fn switch(&mut self) -> Result<Op> {
        let value = self.typed_value()?.1;
        let default = self.next_target()?;
        self.p.at.expect(b'[')?;
        self.scratch.edges.clear();
        while !self.p.at.eat(b']') {
            let case = Edge {
                value: self.p.typed_constant()?.1,
                block: self.next_target()?,
            };
            self.scratch.edges.push(case);
        }
        Ok(Op::Switch {
            value,
            default,
            cases: self.body.list(&self.scratch.edges),
        })
    }

    /// `[label %a, label %b]`.
    pub fn target_list(&mut self) -> Result<List<Block>> {
        let mut targets = SmallVec::<[Block; 8]>::new();
        self.p.at.expect(b'[')?;
        self.list(b']', |parser| {
            parser.target().map(|target| targets.push(target))
        })?;
        Ok(self.body.list(&targets))
    }

    fn landing_pad(&mut self) -> Result<Inst> {
        let ty = self.p.value_type()?;
        let start = self.p.at.pos;
        if self.p.at.eat_word("personality") {
            let (_, personality) = self.p.typed_constant()?;
            if self.p.uses.personality.is_none() {
                self.p.uses.personality = Some((personality, start..self.p.at.pos));
            }
            self.p.replace(Change::FunctionPersonality, start, "");
        }
        let flags = self.flag("cleanup", Flags::CLEANUP);
        self.scratch.values.clear();
        loop {
            let is_filter = self.p.at.eat_word("filter");
            if !is_filter && !self.p.at.eat_word("catch") {
                return Ok(Inst {
                    op: Op::LandingPad(self.body.list(&self.scratch.values)),
                    ty,
                    flags,
                });
            }
            let start = self.p.at.pos;
            let (clause_type, clause) = self.p.typed_constant()?;
            if clause_type.is_array() != is_filter {
                return Err(error_at(
                    start,
                    "a `filter` takes an array, and a `catch` does not",
                ));
            }
            self.scratch.values.push(clause);
        }
    }

    /// `unwind to caller` or `unwind label %a`.
    fn unwind_target(&mut self) -> Result<Option<Block>> {
        self.p.at.expect_word("unwind")?;
        if self.p.at.eat_word("to") {
            self.p.at.expect_word("caller").map(|()| None)
        } else {
            self.target().map(Some)
        }
    }

    fn funclet_pad(&mut self, word: &[u8]) -> Result<Op> {
        self.p.at.expect_word("within")?;
        let parent = self.value(Type::TOKEN)?;
        if word == b"catchswitch" {
            return Ok(Op::CatchSwitch {
                parent,
                handlers: self.target_list()?,
                unwind: self.unwind_target()?,
            });
        }
        let mut values = SmallVec::<[Value; 4]>::new();
        self.p.at.expect(b'[')?;
        self.list(b']', |parser| {
            parser
                .p
                .value_type()
                .and_then(|ty| parser.argument(ty))
                .map(|value| values.push(value))
        })?;
        let args = self.body.list(&values);
        Ok(if word == b"catchpad" {
            Op::CatchPad { parent, args }
        } else {
            Op::CleanupPad { parent, args }
        })
    }

    fn funclet_return(&mut self, from_catch: bool) -> Result<Op> {
        self.p.at.expect_word("from")?;
        let pad = self.value(Type::TOKEN)?;
        if from_catch {
            self.p.at.expect_word("to")?;
            return Ok(Op::CatchRet {
                pad,
                target: self.target()?,
            });
        }
        Ok(Op::CleanupRet {
            pad,
            unwind: self.unwind_target()?,
        })
    }
}
