//! Runs random loops and straight code in the interpreter before and after the vectorizers and the
//! passes that work on addresses, with many lengths, and with arrays that are apart, the same, or a
//! few bytes from each other. `SEEDS=FIRST..END` picks the programs.

#[path = "../common/mod.rs"]
mod common;
mod generate;
mod straight;

use common::{Random, seeds, steps};
use irmill_interp::{Machine, Options, Streams, Val};
use irmill_ir::{verify::verify, *};
use irmill_target::Target;

const CALLS: u64 = 10;
/// The room that one pointer needs on either side.
const MARGIN: u64 = generate::REACH * 8;

/// The result of a call, and then all memory.
fn run(module: &Module, layout: &Layout, seed: u64) -> Result<Vec<Val>, String> {
    let mut random = Random(seed);
    let mut machine =
        Machine::new(&[(module, layout)], Options::default(), Streams::default()).unwrap();
    let bytes: Vec<u8> = (0..7 * MARGIN)
        .map(|_| {
            if random.one_in(2) {
                random.integer(8) as u8
            } else {
                random.below(256) as u8
            }
        })
        .collect();
    let memory = machine.allocate_bytes(&bytes, Align::ONE).unwrap();
    let is_apart = random.one_in(2);
    let mut args: Vec<Val> = (0..3)
        .map(|index| {
            if is_apart {
                (2 * index + 1) * MARGIN
            } else {
                MARGIN + random.pick(&[0, 0, 1, 2, 4, 8, 15, 16, 17, 31, 32, 64, 200])
            }
        })
        .map(|offset| Val::Ptr(memory.offset(offset)))
        .collect();
    let any = random.below(140) as i128;
    args.push(Val::int(
        64,
        random.pick(&[any, any, any % 20, 16, 64, 128, 129]),
    ));
    args.push(Val::int(
        32,
        if random.one_in(2) {
            random.below(140) as i128
        } else {
            random.integer(32)
        },
    ));
    let result = machine
        .call(module.find("f").unwrap(), &args)
        .map_err(|stop| stop.fault.to_string())?;
    let words = (0..bytes.len() as u64)
        .step_by(8)
        .map(|offset| machine.peek(memory.offset(offset), Type::I64).unwrap());
    Ok(std::iter::once(result).chain(words).collect())
}

/// Tells whether anything was vectorized.
fn test(seed: u64, text: &str, pipelines: &[&str]) -> Result<bool, String> {
    let source = irmill_text::read_module(text.as_bytes()).map_err(|error| error.to_string())?;
    let mut module = source.clone();
    let layout = source.layout_or("");
    let mut random = Random(!seed);

    let names = random.pick(pipelines);
    let mut target = Target::default();
    target.cpu.name = random.pick(&["x86-64-v3", "x86-64"]).into();
    irmill_opt::optimize(&mut module, &layout, &target, &steps(names), &());
    verify(&source)
        .and(verify(&module))
        .map_err(|fault| format!("invalid IR around {names}: {fault}"))?;
    let is_vectorized = module
        .bodies()
        .any(|(_, body)| body.all_insts().any(|inst| body[inst].ty.is_vector()));
    if irmill_text::print_module(&module) != irmill_text::print_module(&source) {
        for call in seed * CALLS..(seed + 1) * CALLS {
            let expected = run(&source, &layout, call)?;
            let got = run(&module, &layout, call)?;
            if let Some(index) = got
                .iter()
                .zip(&expected)
                .position(|(got, expected)| !got.refines(expected))
            {
                return Err(format!(
                    "after {names}, call {call} has {:?} at {index}, not {:?}",
                    got[index], expected[index]
                ));
            }
        }
    }
    Ok(is_vectorized)
}

/// Gives the share of programs in which anything was vectorized.
fn test_all(name: &str, program: fn(u64) -> String, pipelines: &[&str]) -> f64 {
    let mut failures = 0;
    let mut vectorized = 0;
    let seeds = seeds(300);
    for seed in seeds.clone() {
        let text = program(seed);
        match test(seed, &text, pipelines) {
            Ok(is_vectorized) => vectorized += u32::from(is_vectorized),
            Err(fault) => {
                let path = format!("{}/{name}-{seed}.ll", env!("CARGO_TARGET_TMPDIR"));
                std::fs::write(&path, text).unwrap();
                println!("{path}: {fault}");
                failures += 1;
            }
        }
    }
    println!(
        "{name}: {vectorized} of {} were vectorized",
        seeds.clone().count()
    );
    assert_eq!(failures, 0);
    f64::from(vectorized) / seeds.count() as f64
}

#[test]
fn vector_loops_refine_scalar_ones() {
    let pipelines = ["loop-vectorize", "licm,loop-vectorize", "default"];
    assert!(test_all("vector-loop", generate::program, &pipelines) >= 0.3);
}

#[test]
fn scalar_loop_passes_refine_loops() {
    let pipelines = [
        "licm,loop-unswitch",
        "loop-load-elim,loop-reduce",
        "simplifycfg,loop-partial-unroll,loop-reduce",
        "simplifycfg,loop-partial-unroll,tidy-cfg,instcombine,slp-vectorizer,select-to-branch",
    ];
    test_all("scalar-loop", generate::program, &pipelines);
}

#[test]
fn straight_code_is_refined() {
    let pipelines = [
        "byte-idioms,loop-crc,slp-vectorizer",
        "gvn,loop-crc,slp-vectorizer",
        "default",
    ];
    assert!(test_all("straight-code", straight::program, &pipelines) >= 0.15);
}
