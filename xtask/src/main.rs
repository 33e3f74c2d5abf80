//! The project's own tools.

mod bench;
mod dist;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    Bench(bench::Args),
    /// Make the release archive in target/dist
    Dist,
}

fn main() {
    match Task::parse() {
        Task::Bench(args) => bench::run(&args),
        Task::Dist => dist::run(),
    }
}
