//! Runs pipelines in LLVM's notation.
//!
//! A pass that irmill has is run. One of LLVM's that only optimizes is skipped with a warning, once
//! for each context. Any other is an error, since leaving it out could change the program.

use super::errors::{Outcome, outcome};
use super::printing::verify_function;
use super::targets::{Log, Machine};
use crate::context::Cx;
use crate::ffi::*;
use crate::graph::Val;
use crate::module::Mod;
use crate::sys;
use irmill_driver::{Error, Input, Level, Options, Result, Stage, is_pass, parse_pipeline};
use irmill_ir::{GlobalId, Module};

/// LLVM's passes that leave the meaning of a program as it is.
const OPTIMIZATIONS: &str = "aggressive-instcombine alignment-from-assumptions argpromotion attributor attributor-cgscc \
    attributor-light attributor-light-cgscc break-crit-edges called-value-propagation callsite-splitting canonicalize-aliases \
    cg-profile chr consthoist constmerge deadargelim-sycl dfa-jump-threading div-rem-pairs flatten-cfg float2int globalsplit \
    guard-widening gvn-hoist gvn-sink hotcoldsplit infer-address-spaces infer-alignment inject-tli-mappings invalidate ipsccp \
    iroutliner irce lcssa libcalls-shrinkwrap lnicm load-store-vectorizer loop-bound-split loop-data-prefetch loop-distribute \
    loop-flatten loop-fusion loop-idiom-vectorize loop-instsimplify loop-interchange loop-load-elim loop-predication loop-reduce \
    loop-simplify loop-simplifycfg loop-sink loop-unroll-and-jam loop-versioning loop-versioning-licm lower-switch \
    mergeicmps mergereturn mldst-motion module-inline move-auto-init name-anon-globals nary-reassociate openmp-opt \
    openmp-opt-cgscc partial-inliner partially-inline-libcalls reassociate recompute-globalsaa redundant-dbg-inst-elim reg2mem \
    rel-lookup-table-converter rpo-function-attrs scalarizer scc-oz-module-inliner separate-const-offset-from-gep \
    simple-loop-unswitch slp-vectorizer slsr speculative-execution strip strip-dead-debug-info strip-dead-prototypes \
    strip-nondebug tailcallelim transform-warning unreachableblockelim vector-combine wholeprogramdevirt annotation-remarks \
    annotation2metadata inliner-wrapper inliner-wrapper-no-mandatory-first \
    add-discriminators assume-builder assume-simplify canon-freeze codegenprepare declare-to-assign drop-unnecessary-assumes \
    expand-memcmp expand-reductions extra-simple-loop-unswitch-passes extra-vector-passes fix-irreducible \
    function-simplification global-merge global-merge-func interleaved-access jump-table-to-switch loop-term-fold \
    norecurse-lto-inference pgo-icall-prom pgo-memop-opt replace-with-veclib scalarize-masked-mem-intrin select-optimize \
    strip-dead-cg-profile strip-debug-declare strip-nonlinetable-debuginfo typepromotion unify-loop-exits";

/// LLVM's passes that add to a program, or change what it does.
const INSTRUMENTATION: &str = "asan hwasan msan tsan tsan-module dfsan nsan rtsan tysan memprof memprof-module sancov-module \
    sanmd-module bounds-checking insert-gcov-profiling instrprof pgo-instr-gen pgo-instr-use ee-instrument kcfi safe-stack \
    rewrite-statepoints-for-gc place-safepoints lower-atomic lower-invoke lowertypetests lower-matrix-intrinsics forceattrs \
    alloc-token cfguard cross-dso-cfi ctx-instr-gen ctx-instr-lower embed-bitcode gc-lowering jmc-instrumenter lower-emutls \
    lower-global-dtors lower-ifunc pseudo-probe rewrite-symbols shadow-stack-gc-lowering stack-protector";

enum Item {
    Level(Level),
    Stages(Vec<Stage>),
    Internalize(Vec<String>),
    Coroutines,
}

#[derive(Default)]
struct PassOptions {
    verifies_each: bool,
}

/// The manager of LLVM's old passes, to which its C API no longer adds any.
struct PassManager;

objects! {
    PassOptions = LLVMOpaquePassBuilderOptions, "the options";
    PassManager = LLVMPassManager, "the pass manager";
}

/// Each pass with the parameters in its angle brackets. The nesting only says what kind follows.
fn split(text: &str) -> Vec<(&str, &str)> {
    let mut passes = Vec::new();
    let (mut start, mut depth) = (0, 0);
    for (index, sign) in text.char_indices().chain([(text.len(), ',')]) {
        depth += i32::from(sign == '<') - i32::from(sign == '>');
        if matches!(sign, ',' | '(' | ')') && (depth == 0 || index == text.len()) {
            let pass = text[start..index].trim();
            if sign != '(' && !pass.is_empty() {
                passes.push(
                    pass.trim_end_matches('>')
                        .split_once('<')
                        .unwrap_or((pass, "")),
                );
            }
            start = index + 1;
        }
    }
    passes
}

fn plan(mut cx: Cx, text: &str) -> Result<Vec<Item>> {
    let is_in = |list: &str, name| list.split_ascii_whitespace().any(|known| known == name);
    let mut items = Vec::new();
    for (name, parameters) in split(text) {
        match name {
            "default" | "lto" | "thinlto" | "lto-pre-link" | "thinlto-pre-link" => {
                items.push(Item::Level(match parameters {
                    "O0" => Level::Zero,
                    "O1" | "O2" | "O3" => Level::Speed,
                    "Os" => Level::Size,
                    "Oz" => Level::MinSize,
                    _ => {
                        return Err(Error::general(format_args!(
                            "'{name}' needs a level, such as {name}<O2>"
                        )));
                    }
                }))
            }
            "internalize" => items.push(Item::Internalize(
                parameters
                    .split(';')
                    .filter_map(|kept| kept.strip_prefix("preserve-gv="))
                    .map(str::to_owned)
                    .collect(),
            )),
            // The module is verified before any pass runs.
            "verify" | "require" | "no-op-module" | "no-op-function" | "no-op-cgscc"
            | "no-op-loop" | "no-op-loopnest" => {}
            _ if name.starts_with("coro-") => items.push(Item::Coroutines),
            _ if is_pass(name) => {
                items.push(Item::Stages(parse_pipeline(name).map_err(Error::General)?))
            }
            _ if is_in(OPTIMIZATIONS, name) => {
                if cx.skipped_passes.insert(name.into()) {
                    cx.warn(format_args!(
                        "skipping the pass '{name}', which irmill does not have"
                    ));
                }
            }
            _ if is_in(INSTRUMENTATION, name) => {
                return Err(Error::general(format_args!(
                    "irmill does not have the pass '{name}', and leaving it out would change the program"
                )));
            }
            _ => return Err(Error::general(format_args!("unknown pass name '{name}'"))),
        }
    }
    Ok(items)
}

fn run_item(
    log: &Log,
    options: &Options,
    module: &mut Module,
    only: Option<GlobalId>,
    item: &Item,
) -> Result<()> {
    let nowhere = Input::absent();
    match (item, only) {
        (Item::Stages(stages), _) => log.with_session(options.clone(), |session| {
            stages.iter().try_for_each(|stage| match only {
                Some(id) => session.run_on_function(module, id, stage),
                None => session.run_stage(&nowhere, module, stage),
            })
        }),
        (Item::Coroutines, _)
            if module
                .globals()
                .any(|(id, _)| module.name(id).starts_with(b"llvm.coro.")) =>
        {
            Err(Error::general("irmill does not lower coroutines"))
        }
        (Item::Coroutines, _) => Ok(()),
        (_, Some(_)) => Err(Error::general("this pipeline runs only on a whole module")),
        (&Item::Level(level), None) => log.with_session(
            Options {
                level: Some(level),
                ..options.clone()
            },
            |session| session.optimize(&nowhere, module),
        ),
        (Item::Internalize(kept), None) => {
            irmill_driver::internalize(module, |name, _| {
                kept.iter().any(|kept| kept.as_bytes() == name)
            });
            Ok(())
        }
    }
}

fn run_pipeline(
    module: Mod,
    function: Option<Val>,
    text: &str,
    machine: Option<Ref<Machine>>,
    choices: Option<Ref<PassOptions>>,
) -> Result<()> {
    let items = plan(module.cx, text)?;
    let mut options = machine.map_or_else(Options::default, |machine| machine.options());
    options.watch.verify_each = choices.is_some_and(|choices| choices.verifies_each);
    if let Some(machine) = machine {
        machine.adopt(module);
    }
    let log = Log::default();
    let only = function.map(|function| function.global().id);
    let work = |ir: &mut Module| {
        items
            .iter()
            .try_for_each(|item| run_item(&log, &options, ir, only, item))
    };
    match function {
        // The client may still be building the others.
        Some(function) => {
            verify_function(function)?;
            module.rewrite_function(function, work)?;
        }
        None => {
            module.prepare()?;
            module.rewrite(work)?;
            module.mark_valid();
        }
    }
    module.cx.warn_all(&log.into_bytes());
    Ok(())
}

api!(
    fn LLVMRunPasses(
        module: Mod,
        text: Chars,
        machine: Option<Ref<Machine>>,
        options: Option<Ref<PassOptions>>,
    ) -> Outcome {
        outcome(run_pipeline(module, None, &text.text(), machine, options))
    }

    fn LLVMRunPassesOnFunction(
        function: Val,
        text: Chars,
        machine: Option<Ref<Machine>>,
        options: Option<Ref<PassOptions>>,
    ) -> Outcome {
        outcome(run_pipeline(
            function.global().module,
            Some(function),
            &text.text(),
            machine,
            options,
        ))
    }

    fn LLVMCreatePassBuilderOptions() -> Ref<PassOptions> {
        Ref::new(PassOptions::default())
    }

    fn LLVMDisposePassBuilderOptions(options: Option<Ref<PassOptions>>) {
        options.map(Ref::take);
    }

    fn LLVMPassBuilderOptionsSetVerifyEach(options: Ref<PassOptions>, verifies_each: bool) {
        options.verifies_each = verifies_each;
    }

    fn LLVMCreatePassManager() -> Ref<PassManager> {
        Ref::new(PassManager)
    }

    fn LLVMCreateFunctionPassManagerForModule(_module: Mod) -> Ref<PassManager> {
        Ref::new(PassManager)
    }

    fn LLVMCreateFunctionPassManager(_module: Raw<sys::LLVMModuleProviderRef>) -> Ref<PassManager> {
        Ref::new(PassManager)
    }

    fn LLVMRunPassManager(_manager: Ref<PassManager>, _module: Mod) -> bool {
        false
    }

    fn LLVMInitializeFunctionPassManager(_manager: Ref<PassManager>) -> bool {
        false
    }

    fn LLVMRunFunctionPassManager(_manager: Ref<PassManager>, _function: Val) -> bool {
        false
    }

    fn LLVMFinalizeFunctionPassManager(_manager: Ref<PassManager>) -> bool {
        false
    }

    fn LLVMDisposePassManager(manager: Ref<PassManager>) {
        manager.free()
    }

    fn LLVMCreateModuleProviderForExistingModule(module: Mod) -> Raw<sys::LLVMModuleProviderRef> {
        Raw(module.into_c().cast())
    }

    fn LLVMDisposeModuleProvider(module: Raw<sys::LLVMModuleProviderRef>) {
        Mod::from_c(module.0.cast()).dispose();
    }
);
