//! Rewrites the instructions that a target lacks into ones that it has: wide integers, odd vectors,
//! software floats, rare intrinsics and atomics.
//!
//! Each expansion takes one step, and the walk goes on from the first instruction that it made, so
//! `<3 x i200>` becomes three `i200` operations, and each of those becomes operations on limbs. An
//! expansion remembers the parts from which it joined its result; the next one takes them directly,
//! and the join is left without users. The work is bounded by a multiple of the input.
//!
//! A target must be able to move a value of any type (load, store, pass, select, bitcast, `zext`,
//! `trunc`, and insert or extract a member or a lane of whole bytes), and compute with `i64`,
//! `float` and `double`.

mod atomic;
mod boundary;
mod constant;
mod emit;
mod float;
mod float_intrinsic;
mod integer_intrinsic;
mod intrinsic;
mod large_copy;
mod variadic;
mod vector;
mod vector_intrinsic;
mod wide;

pub use atomic::expand_atomics;
pub use boundary::convert_boundaries;
use emit::Lowering;
use irmill_ir::edit::Forwarding;
use irmill_ir::*;
use irmill_target::VaList;
use irmill_target::atomics::AtomicRules;

/// How many instructions lowering may make: so many, and so many more for each that there was.
const ALLOWANCE: usize = 1 << 22;
const ALLOWANCE_PER_INSTRUCTION: usize = 256;

/// What the code generator takes as it is.
pub trait Target {
    fn takes(&self, body: &Body, inst: &Inst) -> bool;
    fn takes_constant(&self, value: Value) -> bool;
    /// If no value can have this type, the words that follow its name in the error.
    fn objection(&self, ty: Type) -> Option<&'static str>;
    /// The type in which an argument travels. It keeps the shape of an aggregate, and may turn a
    /// vector into one of wider integers, or into an array of its lanes.
    fn passed_as(&self, ty: Type) -> Type;
    /// Likewise for a result.
    fn returned_as(&self, ty: Type, convention: Convention) -> Type;
    fn atomics(&self) -> AtomicRules;
    fn va_list(&self) -> VaList;

    /// The type of C's `long double`.
    fn long_double(&self) -> Type;

    /// Emits what replaces an atomic update that the rules leave alone, but that is not taken.
    fn expand_atomic(&self, _builder: &mut Builder, _inst: &Inst) -> Option<Value> {
        None
    }
    /// Emits what replaces a call of an intrinsic that only the target knows.
    fn expand(&self, builder: &mut Builder, name: &[u8], ty: Type, args: &[Value])
    -> Option<Value>;

    /// Asking tells the target that the code makes one.
    fn trampoline(&self) -> Trampoline;
}

/// Code that loads a static chain and jumps to a function.
pub struct Trampoline {
    pub code: &'static [u8],
    /// Where the two addresses go in the code.
    pub function_at: i64,
    pub chain_at: i64,
    /// A routine that takes the finished code's address, and lets it run.
    pub enabler: Option<&'static str>,
    /// Whether the instruction cache must be told of the new code.
    pub needs_flush: bool,
}

/// Whether a function that is not in the table of intrinsics is nevertheless expanded here.
#[inline]
pub fn expands_by_name(name: &[u8]) -> bool {
    [
        intrinsic::CONSTRAINED,
        intrinsic::DEPOSIT,
        intrinsic::EXTRACT,
    ]
    .iter()
    .any(|start| name.starts_with(start))
}

/// A copy of the body with only what the target takes. Unreachable blocks are not lowered.
pub fn lower(
    module: &Module,
    layout: &Layout,
    body: &Body,
    target: &dyn Target,
) -> Result<Body, Diagnostic> {
    let mut body = body.clone();
    expand_atomics(module, layout, AttrSet::NONE, &mut body, target.atomics());
    large_copy::copy_large_aggregates(module, layout, &mut body, target);
    let cfg = Cfg::new(&body);
    let original_blocks = body.block_capacity();
    let budget = ALLOWANCE + ALLOWANCE_PER_INSTRUCTION * body.inst_capacity();
    let entry = body.entry();
    let lowering = Lowering::new(Builder::at_end(module, &mut body, entry), layout, target);
    for &block in cfg.reverse_postorder() {
        lowering.expand_constants(block)?;
    }
    let mut forwarding = Forwarding::default();
    for &first in cfg.reverse_postorder() {
        let mut next = Some(first);
        while let Some(block) = next {
            lowering.lower_block(block, &mut forwarding, budget)?;
            next = lowering
                .body()
                .next_block(block)
                .filter(|next| next.index() >= original_blocks);
        }
    }
    drop(lowering);
    forwarding.apply(&mut body);
    for block in body.blocks().collect::<Vec<_>>() {
        fold_constant_branch(&mut body, block);
    }
    Ok(body)
}

/// What `llvm.is.constant` rules out often calls a function that nothing defines, so it must not be
/// compiled.
fn fold_constant_branch(body: &mut Body, block: Block) {
    let branch = body.terminator(block);
    if let Op::CondBr {
        condition: condition @ (Value::TRUE | Value::FALSE),
        if_true,
        if_false,
    } = body[branch].op
    {
        let (taken, other) = if condition == Value::TRUE {
            (if_true, if_false)
        } else {
            (if_false, if_true)
        };
        body[branch].op = Op::Br(taken);
        body.retain_attachments(branch, |attachment| attachment.kind != MdKind::PROF);
        body.remove_phi_edge(other, block);
    }
}

impl Lowering<'_> {
    fn lower_block(
        &self,
        block: Block,
        forwarding: &mut Forwarding,
        budget: usize,
    ) -> Result<(), Diagnostic> {
        let mut next = self.body().first_inst(block);
        while let Some(inst) = next {
            forwarding.resolve_operands(self.builder().body, inst);
            let details = self.body()[inst];
            let before = self.body().prev_inst(inst);
            if self.target.takes(&self.body(), &details) && !self.reads_known_limb(&details) {
                next = self.body().next_inst(inst);
                continue;
            }
            self.builder().move_before(inst);
            self.check_types(inst)?;
            self.define_operands(inst);
            let details = self.body()[inst];
            let expanded = self.expand(inst, details);
            if self.body().inst_capacity() >= budget {
                return Err(self.refusal(inst));
            }
            match expanded {
                None => return Err(self.refusal(inst)),
                Some(value) if value == inst.into() => {}
                Some(_) if details.ty == Type::VOID => self.builder().body.remove(inst),
                Some(value) => {
                    self.hand_on_parts(inst.into(), value);
                    forwarding.replace(self.builder().body, inst, value);
                }
            }
            next = before.map_or_else(
                || self.body().first_inst(block),
                |before| self.body().next_inst(before),
            );
        }
        Ok(())
    }

    /// Emits what replaces an instruction, and returns its result; or changes the instruction, and
    /// returns it. An instruction without a result is replaced by any other value.
    fn expand(&self, inst: InstId, details: Inst) -> Option<Value> {
        let Inst { op, ty, .. } = details;
        let operand_is_vector = self
            .body()
            .operands(inst)
            .iter()
            .any(|&operand| self.type_of(operand).is_vector());
        match op {
            Op::Load { .. } | Op::Store { .. } => None,
            Op::AtomicRmw { .. } | Op::CmpXchg { .. } => {
                self.target.expand_atomic(&mut self.builder(), &details)
            }
            Op::Call(call) => {
                let call = self.body()[call];
                self.call(inst, &call, ty)
            }
            Op::VaArg(list) => self.va_arg(list, ty),
            Op::Invoke { .. } => None,
            _ if ty.is_vector() || operand_is_vector => self.vector(inst, details),
            Op::Binary { .. } | Op::FNeg(_) if ty.is_float() => self.float(op, ty),
            Op::FCmp { .. } => self.float(op, ty),
            Op::Cast { value, .. } if ty.is_float() || self.type_of(value).is_float() => {
                self.float(op, ty)
            }
            _ => self.wide(inst, op, ty),
        }
    }

    fn check_types(&self, inst: InstId) -> Result<(), Diagnostic> {
        let operands = self.body().operands(inst);
        let result = self.body()[inst].ty;
        operands
            .iter()
            .map(|&operand| self.type_of(operand))
            .chain([result])
            .try_for_each(|ty| self.check_type(inst, ty))
    }

    /// An expansion may use an operand twice, and `undef` may be another value at each use.
    fn define_operands(&self, inst: InstId) {
        // These only move lanes, and usually start from `poison`.
        if matches!(
            self.body()[inst].op,
            Op::InsertElement { .. } | Op::ShuffleVector { .. }
        ) {
            return;
        }
        self.builder().body.map_operands(inst, |operand| {
            match self.cx.is_undef_or_poison(operand) {
                true => self.cx.zero(self.module.constant_type(operand)),
                false => operand,
            }
        });
    }

    fn check_type(&self, inst: InstId, ty: Type) -> Result<(), Diagnostic> {
        let message = |why| {
            format!(
                "a value of type {}{why} is not supported",
                self.cx.describe(ty)
            )
        };
        self.target.objection(ty).map_or(Ok(()), |why| {
            Err(Diagnostic::new(self.body().source(inst), message(why)))
        })
    }

    fn refusal(&self, inst: InstId) -> Diagnostic {
        let body = self.body();
        let Inst { op, ty, .. } = body[inst];
        let what = match op.call() {
            Some(call) => {
                format!(
                    "the intrinsic '{}'",
                    String::from_utf8_lossy(self.module.callee_name(body[call].callee))
                )
            }
            None if ty == Type::VOID || ty == Type::TOKEN => format!("'{}'", op.name()),
            None => format!("'{}' of type {}", op.name(), self.cx.describe(ty)),
        };
        Diagnostic::new(body.source(inst), what + " is not supported")
    }
}
