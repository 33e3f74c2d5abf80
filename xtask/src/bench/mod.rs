//! `cargo xtask bench`: compares irmill with LLVM. Each comparison is a module that makes one
//! table.

mod builds;
mod checks;
mod compiling;
mod debug_info;
mod kernels;
mod measure;
mod optimizer;
mod profile;
mod table;
mod tools;

use irmill_oracle::Run;
use irmill_oracle::programs::{self, Program};
use measure::{Cost, code_size, costs};
use std::path::PathBuf;
use std::process::Command;
use table::Table;

type Comparison = fn(&Bench) -> Table;

const COMPARISONS: &[(&str, Comparison)] = &[
    ("baseline", compiling::baseline),
    ("backend", compiling::back_end),
    ("pipeline", compiling::pipeline),
    ("profile", profile::compare),
    ("debug", debug_info::compare),
    ("optimizer", optimizer::compare),
    ("kernels", kernels::in_c),
    ("crates", kernels::in_crates),
    ("cargo", builds::under_cargo),
    ("cc", builds::under_cc),
    ("checks", checks::compare),
    ("run", tools::start_up),
    ("interpreter", tools::interpreter),
    ("reducer", tools::reducer),
    ("filecheck", tools::filecheck),
];

/// Compare irmill with LLVM 22, and print tables of ratios in Markdown
#[derive(clap::Args)]
pub struct Args {
    /// The comparisons to make [default: all]
    #[arg(value_parser = clap::builder::PossibleValuesParser::new(COMPARISONS.iter().map(|row| row.0)))]
    comparisons: Vec<String>,
    /// Take only these programs
    #[arg(long, value_parser = clap::builder::PossibleValuesParser::new(programs::ALL.iter().map(|program| program.name)))]
    program: Vec<String>,
    /// How often to run each command, unless that takes over ten seconds; the fastest run counts
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
}

/// What every comparison is given.
pub struct Bench {
    irmill: PathBuf,
    programs: Vec<&'static Program>,
    runs: u32,
}

impl Bench {
    fn irmill(&self, words: &[&str]) -> Command {
        let mut command = Command::new(&self.irmill);
        command.args(words);
        command
    }

    /// A row, from the costs of LLVM's tool and of ours on one and two threads, and from our
    /// program and LLVM's.
    fn ratios(
        &self,
        program: &Program,
        [theirs, single, parallel]: [Cost; 3],
        built: &[PathBuf; 2],
    ) -> Vec<f64> {
        let [got, wanted] = built.each_ref().map(|built| Command::new(built).succeed());
        assert_eq!(
            got, wanted,
            "{} prints something else than it does under LLVM",
            program.name
        );
        let [our_run, their_run] = costs(built.each_ref().map(Command::new), self.runs);
        vec![
            theirs.seconds * 1e3,
            theirs.seconds / single.seconds,
            theirs.seconds / parallel.seconds,
            parallel.megabytes / theirs.megabytes,
            our_run.seconds / their_run.seconds,
            code_size(&built[0]) / code_size(&built[1]),
        ]
    }
}

fn is_chosen(chosen: &[String], name: &str) -> bool {
    chosen.is_empty() || chosen.iter().any(|wanted| wanted == name)
}

pub fn run(args: &Args) {
    let programs = programs::ALL
        .iter()
        .filter(|program| is_chosen(&args.program, program.name))
        .collect();
    let bench = Bench {
        irmill: irmill_oracle::irmill_binary("release"),
        programs,
        runs: args.runs,
    };
    for (_, compare) in COMPARISONS
        .iter()
        .filter(|row| is_chosen(&args.comparisons, row.0))
    {
        println!("{}", compare(&bench));
    }
}
