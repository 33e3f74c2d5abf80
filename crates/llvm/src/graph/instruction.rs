//! What an instruction holds besides its operands.

use super::{Kind, Val};
use crate::context::Cx;
use irmill_ir::*;

#[derive(Clone)]
pub struct Instruction {
    pub opcode: Opcode,
    pub flags: Flags,
    pub access: Access,
    pub location: Option<NodeId>,
    pub attachments: Vec<Attachment>,
}

/// Where the operands are not in the order of the text, a comment gives theirs.
#[derive(Clone)]
pub enum Opcode {
    Binary(BinaryOp),
    FNeg,
    Cast(CastOp),
    ICmp(IntPredicate),
    FCmp(FloatPredicate),
    Select,
    Freeze,
    /// The block of each operand.
    Phi(Vec<Val>),
    Gep(Type),
    ExtractElement,
    InsertElement,
    ShuffleVector(Box<[u32]>),
    ExtractValue(Box<[u32]>),
    InsertValue(Box<[u32]>),
    Alloca(Type),
    Load,
    Store,
    AtomicRmw(RmwOp),
    /// With the ordering on failure.
    CmpXchg(AtomicOrdering),
    Fence,
    /// Arguments, the operands of bundles, and the callee.
    Call(Box<CallSite>),
    /// The same, with the normal and the unwinding block before the callee.
    Invoke(Box<CallSite>),
    /// The same, with the default block and then the others before the callee.
    CallBr(Box<CallSite>),
    VaArg,
    LandingPad,
    /// Arguments and then the parent.
    CatchPad,
    CleanupPad,
    Ret,
    /// The one target, or the condition, the target if it is false, and that if it is true.
    Br,
    /// The value, the default block, and a block for each of these constants.
    Switch(Vec<Val>),
    IndirectBr,
    Resume,
    /// The parent, a block to unwind to if this says so, and the handlers.
    CatchSwitch(bool),
    CatchRet,
    CleanupRet,
    Unreachable,
}

#[derive(Clone)]
pub struct CallSite {
    pub ty: Type,
    pub attrs: Attrs,
    pub convention: Convention,
    pub tail: TailKind,
    pub arg_count: usize,
    pub bundles: Option<BundleShape>,
}

impl CallSite {
    pub fn bundles(&self, cx: Cx) -> &'static [(Symbol, u32)] {
        self.bundles.map_or(&[], |shape| cx.ir().bundle_tags(shape))
    }

    /// The number of operands before the blocks and the callee.
    pub fn value_count(&self, cx: Cx) -> usize {
        self.arg_count
            + self
                .bundles(cx)
                .iter()
                .map(|&(_, count)| count as usize)
                .sum::<usize>()
    }
}

/// A debug record. The values of its metadata arguments are the operands.
#[derive(Clone)]
pub struct Record {
    /// Each argument that has values stands here as a placeholder.
    pub ir: DebugRecord,
    /// The length of the first argument, if it is a list.
    pub list_len: Option<usize>,
}

impl Opcode {
    pub fn is_terminator(&self) -> bool {
        use Opcode::*;
        matches!(
            self,
            Ret | Br
                | Switch(_)
                | IndirectBr
                | Invoke(_)
                | CallBr(_)
                | Resume
                | CatchSwitch(_)
                | CatchRet
                | CleanupRet
                | Unreachable
        )
    }
}

impl Instruction {
    pub fn new(opcode: Opcode) -> Self {
        Self {
            opcode,
            flags: Flags::NONE,
            access: Access::plain(None),
            location: None,
            attachments: Vec::new(),
        }
    }

    /// `None` removes the attachment.
    pub fn attach(&mut self, kind: MdKind, node: Option<NodeId>) {
        if kind == MdKind::DBG {
            self.location = node;
            return;
        }
        self.attachments
            .retain(|attachment| attachment.kind != kind);
        self.attachments
            .extend(node.map(|node| Attachment { kind, node }));
    }
}

impl Val {
    #[inline]
    pub fn as_inst(self) -> Option<&'static Instruction> {
        if let Kind::Instruction(inst) = &self.get().kind {
            Some(inst)
        } else {
            None
        }
    }

    pub fn inst(self) -> &'static Instruction {
        self.as_inst()
            .unwrap_or_else(|| self.mismatch("an instruction"))
    }

    pub fn opcode(self) -> Option<&'static Opcode> {
        Some(&self.as_inst()?.opcode)
    }

    pub fn edit(&mut self) -> &mut Instruction {
        let value = *self;
        value.touch();
        let Kind::Instruction(inst) = &mut self.kind else {
            value.mismatch("an instruction")
        };
        inst
    }

    pub fn site(self) -> &'static CallSite {
        match self.opcode() {
            Some(Opcode::Call(site) | Opcode::Invoke(site) | Opcode::CallBr(site)) => site,
            _ => self.mismatch("a call"),
        }
    }

    pub fn edit_site(&mut self) -> &mut CallSite {
        let value = *self;
        match &mut self.edit().opcode {
            Opcode::Call(site) | Opcode::Invoke(site) | Opcode::CallBr(site) => site,
            _ => value.mismatch("a call"),
        }
    }

    /// The operands that are a terminator's successors. A conditional branch has them backwards.
    pub fn successors(self) -> std::ops::Range<usize> {
        let count = self.operand_count();
        match &self.inst().opcode {
            Opcode::Br if count == 1 => 0..1,
            Opcode::Br
            | Opcode::Switch(_)
            | Opcode::IndirectBr
            | Opcode::CatchSwitch(_)
            | Opcode::CatchRet
            | Opcode::CleanupRet => 1..count,
            Opcode::Invoke(site) | Opcode::CallBr(site) => site.value_count(self.cx)..count - 1,
            _ => 0..0,
        }
    }

    /// The last instruction of a block, if it ends it.
    pub fn terminator(self) -> Option<Val> {
        backward(self.last).filter(|last| last.inst().opcode.is_terminator())
    }

    pub fn next_inst(self) -> Option<Val> {
        forward(self.next)
    }

    pub fn prev_inst(self) -> Option<Val> {
        backward(self.prev)
    }

    pub fn first_inst(self) -> Option<Val> {
        forward(self.first)
    }

    pub fn last_inst(self) -> Option<Val> {
        backward(self.last)
    }

    /// The first of the records before an instruction, or else the instruction.
    pub fn with_records(self) -> Val {
        std::iter::successors(self.prev, |at| at.prev)
            .take_while(|at| at.is_record())
            .last()
            .unwrap_or(self)
    }
}

#[inline]
fn forward(from: Option<Val>) -> Option<Val> {
    std::iter::successors(from, |at| at.next).find(|at| !at.is_record())
}

fn backward(from: Option<Val>) -> Option<Val> {
    std::iter::successors(from, |at| at.prev).find(|at| !at.is_record())
}
