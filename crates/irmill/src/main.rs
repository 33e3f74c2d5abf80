//! The `irmill` command.

mod atomics;
mod cli;
mod compile;
mod contents;
mod failure;
mod input;
mod interpret;
mod optimize;
mod output;
mod reports;
mod stopwatch;
mod system_linker;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::main()
}
