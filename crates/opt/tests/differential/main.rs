//! Runs functions in the interpreter before and after passes, and requires the second run to refine the first.
//!
//! `SEEDS=FIRST..END` picks the generated programs. `IR_FOLDER=PATH cargo test --test differential -- --ignored` does
//! the same for every function of every `.ll` file under a folder.

mod compare;
mod expressions;
mod generate;

use compare::Subject;
use irmill_opt::{PASSES, Step};
use std::path::{Path, PathBuf};

/// A seeded generator (SplitMix64).
struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        ((mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb) >> 32) as usize % limit
    }

    fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }

    /// Mostly small, and else at an edge of the signed or unsigned range.
    fn integer(&mut self, bits: u32) -> i128 {
        let unused = 128 - bits.min(128);
        let (least, power) = (i128::MIN >> unused, 1i128 << self.below(bits.min(127) as usize));
        let any = self.below(1 << 32) as i128;
        let value = match self.below(3) {
            0 => self.pick(&[least, least + 1, !least, !least - 1, power, power - 1, -power, any]),
            _ => self.pick(&[0, 0, 1, 1, -1, -1, 2, 3, 4, 5, 7, 8, -2, 16]),
        };
        value << unused >> unused
    }
}

fn seeds() -> std::ops::Range<u64> {
    let range =
        |text: String| text.split_once("..").and_then(|(first, end)| Some(first.parse().ok()?..end.parse().ok()?));
    std::env::var("SEEDS").ok().and_then(range).unwrap_or(0..400)
}

fn steps(names: &str) -> Vec<Step> {
    match names {
        "default" => Step::default_pipeline(),
        _ => names.split(',').map(|name| Step::named(name).unwrap()).collect(),
    }
}

#[test]
fn passes_refine_generated_programs() {
    let (mut failures, mut defined) = (0, 0);
    for seed in seeds() {
        let (text, mut random) = (generate::program(seed), Random(!seed));
        let subject = Subject::new(text.as_bytes()).unwrap_or_else(|error| panic!("seed {seed}: {error}\n{text}"));
        defined += usize::from(subject.has_defined_run());
        let mut any = || PASSES[random.below(PASSES.len())].name;
        let pipelines = [
            "default".into(),
            any().into(),
            format!("sroa,{},{},{}", any(), any(), any()),
            format!("loop-rotate,simplifycfg,{},{}", any(), any()),
        ];
        if let Err(fault) = pipelines.iter().try_for_each(|names: &String| subject.check(names, &steps(names))) {
            let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("differential-{seed}.ll"));
            std::fs::write(&path, text).unwrap();
            println!("{}: {fault}", path.display());
            failures += 1;
        }
    }
    println!("{defined} of {} programs had a defined run", seeds().count());
    assert_eq!(failures, 0);
    assert!(defined * 3 >= seeds().count(), "too few programs are well defined");
}

#[test]
fn a_wrong_result_or_store_is_noticed() {
    let text = "define i8 @f(i8 %x, ptr %p) {\n store i8 1, ptr %p\n %y = add i8 %x, 1\n ret i8 %y\n}";
    let subject = Subject::new(text.as_bytes()).unwrap();
    let compare = |text: &str| subject.compare(&irmill_text::read_module(text.as_bytes()).unwrap());
    assert_eq!(compare(text), Ok(()));
    for (right, wrong) in
        [("add", "add nuw"), ("add", "sub"), ("store i8 1", "store i8 2"), ("add i8 %x, 1", "udiv i8 1, 0")]
    {
        assert!(compare(&text.replace(right, wrong)).is_err(), "{wrong}");
    }
}

fn files_under(path: PathBuf) -> Vec<PathBuf> {
    match std::fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| files_under(entry.unwrap().path())).collect(),
        Err(_) => path.extension().is_some_and(|extension| extension == "ll").then_some(path).into_iter().collect(),
    }
}

#[test]
#[ignore = "needs IR_FOLDER"]
fn passes_refine_a_folder() {
    let mut files = files_under(std::env::var_os("IR_FOLDER").expect("IR_FOLDER names a folder").into());
    files.sort();
    let (mut failures, mut defined) = (0, 0);
    for path in &files {
        let outcome = std::panic::catch_unwind(|| {
            let Ok(subject) = Subject::new(&std::fs::read(path).unwrap()) else { return Ok(false) };
            subject.check("default", &steps("default")).map(|()| subject.has_defined_run())
        });
        match outcome.unwrap_or_else(|_| Err("the interpreter panics".into())) {
            Ok(has_run) => defined += usize::from(has_run),
            Err(fault) => {
                println!("{}: {fault}", path.display());
                failures += 1;
            }
        }
    }
    println!("{defined} of {} files passed with a defined run", files.len());
    assert_eq!(failures, 0);
}
