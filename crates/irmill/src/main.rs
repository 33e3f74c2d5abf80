//! The `irmill` command.

mod cli;
mod failure;
mod input;
mod output;

fn main() -> std::process::ExitCode {
    cli::main()
}
