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
mod stopwatch;
mod system_linker;

fn main() -> std::process::ExitCode {
    cli::main()
}
