//! The table of passes, and what a pass is given.

use crate::*;
use irmill_analysis::Env;
use irmill_ir::*;
use irmill_target::Target;
use std::cell::OnceCell;

/// What a function pass may read besides its body. Most passes need only the [`Env`], which has the
/// module and the thread's scratch space. The body itself caches its CFG and dominators.
pub struct PassContext<'a> {
    pub env: Env<'a>,
    /// For costs and features.
    pub target: &'a Target,
    /// Where to put remarks, if anyone wants them.
    pub remarks: Option<&'a Remarks>,
}

impl PassContext<'_> {
    /// Tells the author of the program about an instruction, if remarks are wanted.
    pub(crate) fn remark(&self, body: &Body, inst: InstId, message: impl FnOnce() -> String) {
        if let Some(remarks) = self.remarks {
            remarks.add(Remark::at(self.env.function, body, inst, message()));
        }
    }
}

impl<'a> std::ops::Deref for PassContext<'a> {
    type Target = Env<'a>;

    fn deref(&self) -> &Env<'a> {
        &self.env
    }
}

/// Function and module passes return whether they changed anything.
#[derive(Clone, Copy)]
pub enum Action {
    Function(fn(&PassContext, &mut Body) -> bool),
    Module(fn(&mut Module, &Layout) -> bool),
    /// Visits functions callees first, and inlines into each.
    BottomUp(Inlining, Then),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Inlining {
    None,
    Forced,
    ByCost,
}

/// What happens to a function once its callees are in it.
#[derive(Clone, Copy, PartialEq)]
pub enum Then {
    Nothing,
    /// Its attributes are inferred.
    Infer,
    /// It is simplified, and then its attributes are inferred.
    Simplify,
}

pub struct Pass {
    pub name: &'static str,
    pub summary: &'static str,
    pub action: Action,
}

macro_rules! passes {
    ($($constant:ident = $name:literal, $summary:literal, $action:expr;)*) => {
        $(pub const $constant: Pass = {
            use Action::*;
            Pass { name: $name, summary: $summary, action: $action }
        };)*

        pub static PASSES: &[Pass] = &[$($constant),*];
    };
}

passes! {
    ADCE = "adce", "remove what has no effect, and slots that are only written",
        Function(|cx, body| dead_code::remove_dead_code(cx, body));
    ALWAYS_INLINE = "always-inline", "inline what is `alwaysinline`",
        BottomUp(Inlining::Forced, Then::Nothing);
    BYTE_IDIOMS = "byte-idioms", "recognize byte swaps, bit reversals, and words that are loaded or stored in parts",
        Function(bytes::recognize_byte_idioms);
    CHECK_ELIMINATION = "check-elimination", "remove overflow and bounds checks that cannot fail",
        Function(checks::eliminate_checks);
    CONSTRAINT_ELIMINATION = "constraint-elimination", "check-elimination, and decide other comparisons",
        Function(checks::eliminate_constraints);
    DEADARGELIM = "deadargelim", "remove unused parameters",
        Module(|module, _| ipo::remove_unused_parameters(module));
    DROP_HINTS = "drop-hints", "remove llvm.assume, once passes have used it",
        Function(|cx, body| sink::drop_hints(cx, body));
    DSE = "dse", "remove stores that nothing can read",
        Function(|cx, body| dead_stores::remove_dead_stores(cx, body));
    ELIM_AVAIL_EXTERN = "elim-avail-extern", "drop `available_externally` bodies",
        Module(|module, _| ipo::drop_available_bodies(module));
    FUNCTION_ATTRS = "function-attrs", "infer attributes from bodies",
        BottomUp(Inlining::None, Then::Infer);
    GLOBALDCE = "globaldce", "remove globals that nothing needs",
        Module(|module, _| ipo::remove_dead_globals(module));
    GLOBALOPT = "globalopt", "make unwritten variables and unvarying parameters constant",
        Module(ipo::optimize_globals);
    GVN = "gvn", "instcombine, and forward loads",
        Function(|cx, body| combine::number_values(cx, body));
    INDVARS = "indvars", "simplify and widen loop counters, and compute exit values",
        Function(loops::simplify_counters);
    INFERATTRS = "inferattrs", "give C library declarations their attributes",
        Module(ipo::describe_library);
    INLINE = "inline", "inline small callees and those with one caller",
        BottomUp(Inlining::ByCost, Then::Nothing);
    INLINE_AND_SIMPLIFY = "inline-and-simplify", "inline, simplify and infer attributes, callees first",
        BottomUp(Inlining::ByCost, Then::Simplify);
    INSTCOMBINE = "instcombine", "fold, rewrite, and reuse equal values",
        Function(|cx, body| combine::combine(cx, body));
    INSTCOMBINE_NEW = "instcombine-new", "instcombine, on what the passes just before have added",
        Function(|cx, body| combine::combine_new(cx, body));
    JUMP_THREADING = "jump-threading", "skip branches that a predecessor decides",
        Function(|cx, body| cfg::thread_jumps(cx, body));
    LICM = "licm", "move invariant code and memory out of loops",
        Function(|cx, body| loops::hoist_invariants(cx, body));
    LICM_NOALIAS = "licm-noalias", "licm, where inlining would lose `noalias` parameters",
        Function(|cx, body| loops::hoist_under_noalias(cx, body));
    LOOP_CRC = "loop-crc", "compute a CRC from a table, and not bit by bit",
        Function(loops::recognize_checksums);
    LOOP_DELETION = "loop-deletion", "remove loops without effect",
        Function(|cx, body| loops::delete_loops(cx, body));
    LOOP_IDIOM = "loop-idiom", "turn loops into memset and memcpy",
        Function(|cx, body| loops::recognize_idioms(cx, body));
    LOOP_LOAD_ELIM = "loop-load-elim", "forward a store to the next iteration's load",
        Function(loops::forward_carried_loads);
    LOOP_PARTIAL_UNROLL = "loop-partial-unroll", "repeat the body of a small counted loop",
        Function(loops::unroll_partly);
    LOOP_REDUCE = "loop-reduce", "take address arithmetic out of loops",
        Function(loops::reduce_addresses);
    LOOP_ROTATE = "loop-rotate", "move a loop's test to its end",
        Function(|cx, body| loops::rotate_loops(cx, body));
    LOOP_UNROLL = "loop-unroll", "unroll loops of few iterations",
        Function(|cx, body| loops::unroll_loops(cx, body));
    LOOP_UNSWITCH = "loop-unswitch", "copy a loop for each outcome of a test that it does not change",
        Function(loops::unswitch_loops);
    LOOP_VECTORIZE = "loop-vectorize", "run several iterations of a counted loop at once",
        Function(vectorize::vectorize_loops);
    LOWER_CONSTANT_INTRINSICS = "lower-constant-intrinsics", "settle llvm.objectsize and llvm.is.constant",
        Function(|cx, body| combine::lower_queries(cx, body));
    LOWER_EXPECT = "lower-expect", "turn llvm.expect into branch weights",
        Function(|cx, body| cfg::lower_expect(cx, body));
    MEM2REG = "mem2reg", "turn scalar slots into values",
        Function(|cx, body| promote::promote_all(cx, body));
    MEMCPYOPT = "memcpyopt", "shorten chains of copies",
        Function(|cx, body| copy_chains::shorten_copies(cx, body));
    MERGE_BLOCKS = "merge-blocks", "keep one of several blocks that do the same",
        Function(|cx, body| cfg::merge_twins(cx, body));
    MERGE_STORES = "merge-stores", "widen neighbouring stores of constants",
        Function(|cx, body| store_merging::merge_stores(cx, body));
    MERGEFUNC = "mergefunc", "lead the calls of identical local functions to one of them",
        Module(|module, _| ipo::merge_functions(module));
    PARTIALLY_INLINE_LIBCALLS = "partially-inline-libcalls", "compute `sqrt` in line, and call it only for `errno`",
        Function(square_roots::inline_square_roots);
    PRE = "pre", "move costly arithmetic to the one path that lacks it",
        Function(redundancy::eliminate_partial_redundancy);
    SCCP = "sccp", "propagate constants through loops and dead edges",
        Function(|cx, body| sccp::propagate_constants(cx, body));
    SELECT_TO_BRANCH = "select-to-branch", "branch where a select steers a chain of loads",
        Function(loops::branch_in_descents);
    SIMPLIFYCFG = "simplifycfg", "merge blocks, fold branches and make selects",
        Function(|cx, body| cfg::simplify_cfg(cx, body));
    SINK = "sink", "move computations into the branches that use them",
        Function(|cx, body| sink::sink_computations(cx, body));
    SLP_VECTORIZER = "slp-vectorizer", "do like operations of straight-line code in vectors",
        Function(slp::vectorize_straight_code);
    SROA = "sroa", "split slots, and turn their scalars into values",
        Function(|cx, body| sroa::split_slots(cx, body));
    SWITCH_TO_LOOKUP = "switch-to-lookup", "turn switches that pick constants into tables",
        Function(|cx, body| cfg::switches_to_tables(cx, body));
    TAILCALLELIM = "tailcallelim", "mark tail calls, and turn tail recursion into loops",
        Function(|cx, body| tail_calls::eliminate_tail_calls(cx, body));
    TIDY_CFG = "tidy-cfg", "simplifycfg, keeping branches that may yet be threaded",
        Function(|cx, body| cfg::tidy_cfg(cx, body));
}

/// Whether passes may change a function. They leave alone what is `optnone` or `naked`, and what
/// follows rules that they do not know: funclets, unsplit coroutines, `swifterror`, and a `setjmp`
/// on a cycle.
pub fn is_optimizable(env: &Env, body: &Body) -> bool {
    const FROZEN: u128 = AttrKind::mask(&[
        AttrKind::OptNone,
        AttrKind::Naked,
        AttrKind::PresplitCoroutine,
    ]);
    let repeats = OnceCell::new();
    // Its second return would see the values of a later iteration, where a slot keeps those that
    // were put in it.
    let is_repeated_setjmp = |inst: InstId| {
        env.returns_twice(body, inst)
            && repeats.get_or_init(|| Cfg::new(body).may_repeat())[body.block_of(inst).index()]
    };
    let is_known = |inst: InstId| {
        let Inst { ty, flags, .. } = body[inst];
        ty != Type::TOKEN
            && ty != Type::X86_AMX
            && ty != Type::LABEL
            && !flags.has_any(Flags::SWIFTERROR | Flags::INALLOCA)
            && !is_repeated_setjmp(inst)
    };
    env.cx.attr_mask(env.attrs.function) & FROZEN == 0
        && !env
            .attrs
            .params
            .iter()
            .any(|&set| env.cx.has_attr(set, AttrKind::SwiftError))
        && !body.passes_labels()
        && body.insts_by_number().all(is_known)
}
