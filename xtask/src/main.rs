//! The project's own tools.

mod bench;
mod dist;
mod headers;
mod pgo;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    Bench(bench::Args),
    /// Make the release archive in target/dist
    Dist {
        /// Build without profile-guided optimization, which takes less than half as long
        #[arg(long)]
        no_pgo: bool,
    },
    /// Write the headers of the C API into FOLDER/llvm-c
    Headers {
        folder: std::path::PathBuf,
    },
}

fn main() {
    match Task::parse() {
        Task::Bench(args) => bench::run(&args),
        Task::Dist { no_pgo } => dist::run(!no_pgo),
        Task::Headers { folder } => headers::write(&folder).expect("the folder is writable"),
    }
}
