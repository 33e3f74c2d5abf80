//! The project's own tools.

mod bench;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    Bench(bench::Args),
}

fn main() {
    match Task::parse() {
        Task::Bench(args) => bench::run(&args),
    }
}
