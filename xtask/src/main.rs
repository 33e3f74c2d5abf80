//! The project's own tools.

mod bench;
mod dist;
mod headers;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    Bench(bench::Args),
    /// Make the release archive in target/dist
    Dist,
    /// Write the headers of the C API into FOLDER/llvm-c
    Headers {
        folder: std::path::PathBuf,
    },
}

fn main() {
    match Task::parse() {
        Task::Bench(args) => bench::run(&args),
        Task::Dist => dist::run(),
        Task::Headers { folder } => headers::write(&folder).expect("the folder is writable"),
    }
}
