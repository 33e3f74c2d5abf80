//! The `-O2` pipeline, with the reason why each pass stands where it does.

use crate::pass::*;

/// A place in a pipeline.
struct Stage {
    pass: &'static Pass,
    reason: &'static str,
    /// What runs next only if the pass changed the function.
    if_changed: &'static [Stage],
}

const fn run(pass: &'static Pass, reason: &'static str) -> Stage {
    Stage {
        pass,
        reason,
        if_changed: &[],
    }
}

impl Stage {
    const fn if_changed(self, if_changed: &'static [Stage]) -> Self {
        Self { if_changed, ..self }
    }
}

const O2: &[Stage] = &[
    run(
        &INFERATTRS,
        "every later pass needs to know what library calls do",
    ),
    run(&GLOBALDCE, "no work goes into what nothing uses"),
    run(&MERGEFUNC, "identical instantiations are optimized once"),
    run(&GLOBALDCE, "the others have lost their calls"),
    run(
        &LOWER_EXPECT,
        "the branches that use the hints are still whole",
    ),
    run(
        &SROA,
        "callees shrink to their real size before they are weighed",
    ),
    run(&TIDY_CFG, "so do their branches"),
    run(&GLOBALOPT, "constants reach callees before they are copied"),
    run(
        &INLINE_AND_SIMPLIFY,
        "what follows sees whole loops and their callers' facts",
    ),
    run(
        &ELIM_AVAIL_EXTERN,
        "those bodies were only there to be inlined",
    ),
    run(
        &GLOBALOPT,
        "inlining has removed uses that let addresses escape",
    ),
    run(&GLOBALDCE, "loop passes are for the functions that stay"),
    run(&DEADARGELIM, "globalopt has left parameters unused"),
    run(
        &LOWER_CONSTANT_INTRINSICS,
        "no more will be learned from inlining",
    )
    .if_changed(&[run(&GVN, "the answers decide branches")]),
    run(
        &TAILCALLELIM,
        "the loops that it makes are optimized with the others",
    ),
    run(
        &LOOP_ROTATE,
        "a guard before the loop makes its loads safe to hoist",
    ),
    run(
        &SIMPLIFYCFG,
        "rotation leaves blocks to merge, and threading is done",
    ),
    run(
        &PARTIALLY_INLINE_LIBCALLS,
        "the call would keep loads in their loops",
    ),
    run(&LICM, "bounds become invariant, which the prover needs"),
    run(&CHECK_ELIMINATION, "counters still have their own widths").if_changed(&[run(
        &TIDY_CFG,
        "a loop without its checks may have one exit",
    )]),
    run(
        &LOOP_UNSWITCH,
        "licm has taken the tests out, and fewer checks are copied",
    )
    .if_changed(AFTER_UNSWITCHING),
    run(&INDVARS, "exit values free loops of their last users"),
    run(&LOOP_CRC, "unrolling would hide the loop"),
    run(&LOOP_IDIOM, "a fill is recognized before it is unrolled"),
    run(&LOOP_DELETION, "those two leave empty loops"),
    run(&LOOP_UNROLL, "trip counts are now at their simplest").if_changed(AFTER_UNROLLING),
    run(
        &SWITCH_TO_LOOKUP,
        "a table would have hidden its cases from threading",
    ),
    run(&GVN, "hoisting and unrolling have made loads redundant"),
    run(&DSE, "stores die once their loads are forwarded"),
    run(&JUMP_THREADING, "loops no longer need to keep their shape"),
    run(
        &DROP_HINTS,
        "their last reader has run, and they keep blocks apart",
    ),
    run(&MERGE_BLOCKS, "threading would split the blocks again"),
    run(
        &SIMPLIFYCFG,
        "the vectorizer wants selects in place of branches",
    ),
    run(
        &BYTE_IDIOMS,
        "unrolling and forwarding have put the parts side by side",
    ),
    run(&LOOP_VECTORIZE, "no scalar pass understands its result"),
    run(
        &LOOP_LOAD_ELIM,
        "a loop that it changes would not have been vectorized",
    ),
    run(
        &SLP_VECTORIZER,
        "whole loops go first, since they fill more lanes",
    )
    .if_changed(&[
        run(&INSTCOMBINE_NEW, "its trees build some vectors twice"),
        run(&LICM, "vectors of invariants are built where they are used"),
    ]),
    run(&LOOP_PARTIAL_UNROLL, "it is for the loops that stay scalar").if_changed(&[
        run(&TIDY_CFG, "the copies become one block"),
        run(&INSTCOMBINE_NEW, "the steps of their counters add up"),
    ]),
    run(
        &LOOP_REDUCE,
        "other passes read addresses better as they were written",
    ),
    run(&MERGE_STORES, "wide stores would have hindered forwarding")
        .if_changed(&[run(&ADCE, "the narrow stores' addresses are unused")]),
    run(&PRE, "its phis would have hindered the vectorizers"),
    run(&SELECT_TO_BRANCH, "no later pass makes selects"),
    run(&SINK, "it undoes hoisting that did not pay"),
    run(
        &GLOBALDCE,
        "folded branches held the last uses of some globals",
    ),
];

const AFTER_UNSWITCHING: &[Stage] = &[
    run(&SIMPLIFYCFG, "each copy loses one side of the test"),
    run(&LICM, "more of each copy is certain to run"),
    run(&LOOP_UNSWITCH, "a loop may have a second such test")
        .if_changed(&[run(&SIMPLIFYCFG, "each copy loses one side of the test")]),
];

const AFTER_UNROLLING: &[Stage] = &[
    run(&INSTCOMBINE_NEW, "each copy's counter is a constant"),
    run(&SIMPLIFYCFG, "the copies become one block"),
    run(&SROA, "arrays are now indexed by constants").if_changed(&[
        run(&GVN, "their elements are values"),
        run(&SIMPLIFYCFG, "those decide branches"),
        run(&LOOP_ROTATE, "the loop around may be simple at last"),
        run(&SIMPLIFYCFG, "rotation leaves blocks to merge"),
    ]),
    run(&LOOP_UNROLL, "the loop around is innermost now").if_changed(&[
        run(&INSTCOMBINE_NEW, "each copy's counter is a constant"),
        run(&SIMPLIFYCFG, "the copies become one block"),
        run(&SROA, "more arrays are indexed by constants"),
    ]),
    run(
        &LICM,
        "parts of the copies are invariant in the loop around",
    ),
    run(&LOOP_UNSWITCH, "that loop is innermost now")
        .if_changed(&[run(&SIMPLIFYCFG, "each copy loses one side of the test")]),
];

/// What each function goes through once its callees are in it. The rest waits until it is known to
/// stay.
const SIMPLIFY: &[Stage] = &[
    run(&SROA, "slots no longer escape to the inlined calls"),
    run(&GVN, "arguments meet the code that uses them"),
    run(&TIDY_CFG, "the callees' blocks merge with the caller's"),
    run(&SROA, "forwarded pointers have freed more slots")
        .if_changed(&[run(&GVN, "their contents are values")]),
    run(
        &JUMP_THREADING,
        "a callee's returns decide the caller's branches",
    )
    .if_changed(&[run(&TIDY_CFG, "threading leaves empty blocks")]),
    run(&MEMCPYOPT, "copies now stand in straight lines")
        .if_changed(&[run(&SROA, "temporaries have lost their copies")]),
    run(
        &LICM_NOALIAS,
        "inlining this function will lose its `noalias`",
    ),
];

/// A pass in a list that the driver runs.
#[derive(Clone, Copy)]
pub struct Step {
    pub pass: &'static Pass,
    /// Above zero, it runs only if the last step of a lower depth changed the function.
    pub depth: usize,
    /// Empty in a list of the user's.
    pub reason: &'static str,
}

impl Step {
    pub fn new(pass: &'static Pass) -> Self {
        Self {
            pass,
            depth: 0,
            reason: "",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        PASSES.iter().find(|pass| pass.name == name).map(Self::new)
    }

    pub fn default_pipeline() -> Vec<Self> {
        flatten(O2, 0)
    }

    /// The steps that a pass runs on each function as a part of its own work.
    pub fn inner_steps(&self) -> Vec<Self> {
        match self.pass.action {
            Action::BottomUp(_, Then::Simplify) => flatten(SIMPLIFY, 0),
            _ => Vec::new(),
        }
    }
}

fn flatten(stages: &[Stage], depth: usize) -> Vec<Step> {
    let mut steps = Vec::new();
    for &Stage {
        pass,
        reason,
        if_changed,
    } in stages
    {
        steps.push(Step {
            pass,
            depth,
            reason,
        });
        steps.extend(flatten(if_changed, depth + 1));
    }
    steps
}
