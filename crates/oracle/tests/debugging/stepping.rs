//! Takes gdb through random programs, and compares what it shows at each stop with what the
//! interpreter prints there. `SEEDS=FIRST..END` picks the programs.

use crate::{gdb, generate, verify};
use irmill_oracle::{Run, Scratch, irmill, llvm, seeds};
use std::collections::HashMap;
use std::path::{Path, PathBuf};

const UNKNOWN: &str = "<optimized out>";

const SCRIPT: &str = "break stop
set $stops = 0
commands
  silent
  up-silently
  echo stop\\n
  info args
  info locals
  set $stops = $stops + 1
  if $stops < 150
    continue
  end
end
run
";

/// For each stop, the members of each variable.
fn stops(transcript: &str) -> Vec<HashMap<&str, Vec<&str>>> {
    fn variable(line: &str) -> Option<(&str, Vec<&str>)> {
        let (name, value) = line.split_once(" = ")?;
        let members = value.trim_matches(['{', '}']).split(", ");
        Some((
            name,
            members
                .filter_map(|member| member.rsplit(" = ").next())
                .collect(),
        ))
    }
    transcript
        .split("stop\n")
        .skip(1)
        .map(|stop| stop.lines().filter_map(variable).collect())
        .collect()
}

fn clang(scratch: &Scratch, flags: &[&str], name: &str) -> PathBuf {
    let mut clang = llvm("clang");
    clang
        .args(["-w", "-S", "-emit-llvm"])
        .args(flags)
        .arg(scratch.path("random.c"))
        .make(scratch.path(name))
}

fn code(scratch: &Scratch, level: &str, module: &Path) -> String {
    let object = irmill("build")
        .args(["-c", level])
        .arg(module)
        .make(scratch.path("random.o"));
    llvm("llvm-objdump").arg("-dr").arg(object).succeed()
}

/// Returns the share of values that gdb shows. None may be wrong, and the code must be the same
/// without debug info.
fn share_shown(front_end: &[&str], level: &str, programs: u64, sparseness: usize) -> f64 {
    let [mut shown, mut all] = [0, 0];
    for seed in seeds(programs) {
        let scratch = Scratch::default();
        let source = scratch.write("random.c", generate::program(seed, sparseness));
        let truth = irmill("run")
            .arg("--interpret")
            .arg(clang(&scratch, &["-DTRACE"], "trace.ll"))
            .succeed();
        let version = if seed % 2 == 0 {
            "-gdwarf-4"
        } else {
            "-gdwarf-5"
        };
        let module = clang(&scratch, &[front_end, &[version]].concat(), "random.ll");
        let stripped = llvm("opt")
            .args(["-S", "--strip-debug"])
            .arg(&module)
            .make(scratch.path("stripped.ll"));
        assert!(
            code(&scratch, level, &stripped) == code(&scratch, level, &module),
            "seed {seed}: the code differs"
        );
        verify(&scratch.path("random.o"));
        let program = llvm("clang")
            .arg(scratch.path("random.o"))
            .arg(scratch.write("stop.c", "void stop(void) {}"))
            .make(scratch.path("random"));
        let transcript = gdb()
            .arg("-x")
            .arg(scratch.write("script", SCRIPT))
            .arg(program)
            .succeed();
        let [seen, truth] = [&transcript, &truth].map(|text| stops(text));
        assert_eq!(
            seen.len(),
            truth.len().min(150),
            "seed {seed}:\n{transcript}"
        );
        for (stop, (seen, truth)) in seen.iter().zip(&truth).enumerate() {
            for (name, wanted) in truth {
                all += wanted.len();
                for (got, wanted) in seen.get(name).into_iter().flatten().zip(wanted) {
                    assert!(
                        got == wanted || *got == UNKNOWN,
                        "{}, seed {seed}, stop {stop}: {name} has {got}, not {wanted}",
                        source.display()
                    );
                    shown += usize::from(got == wanted);
                }
            }
        }
    }
    println!("{shown} of {all} values are shown");
    shown as f64 / all as f64
}

const RAW: &[&str] = &["-O2", "-Xclang", "-disable-llvm-passes"];

#[test]
fn unoptimized_variables_are_right_after_every_statement() {
    assert_eq!(share_shown(&["-O0"], "-O0", 2, 1), 1.0);
}

#[test]
fn optimized_variables_are_right_or_unknown() {
    assert!(share_shown(RAW, "-O2", 10, 5) > 0.5);
}

#[test]
fn so_they_are_where_stops_hinder_the_optimizer_less() {
    assert!(share_shown(RAW, "-O2", 10, 25) > 0.4);
}
