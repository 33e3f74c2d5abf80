//! `irmill extract`.

use super::dialect::ModuleOutput;
use super::failure::{Failure, exit_status, log};
use super::system::input;
use super::threads::Threads;
use irmill_driver::{Extraction, Options, Session};
use irmill_ir::{GlobalId, GlobalKind, Module};
use regex::bytes::Regex;
use std::path::PathBuf;
use std::process::ExitCode;

/// Keep some functions, variables and aliases of a module, as llvm-extract does
#[derive(clap::Args)]
#[command(after_help = "Example:\n  irmill extract -S --func main --recursive program.ll")]
pub struct Args {
    /// The module [default: standard input]
    file: Option<PathBuf>,
    /// A function to keep
    #[arg(long, value_name = "NAME")]
    func: Vec<String>,
    /// Keep the functions whose names match
    #[arg(long, value_name = "REGEX")]
    rfunc: Vec<Regex>,
    /// A variable to keep
    #[arg(long, value_name = "NAME")]
    glob: Vec<String>,
    /// Keep the variables whose names match
    #[arg(long, value_name = "REGEX")]
    rglob: Vec<Regex>,
    /// An alias to keep, with what it names
    #[arg(long, value_name = "NAME")]
    alias: Vec<String>,
    /// Keep the aliases whose names match
    #[arg(long, value_name = "REGEX")]
    ralias: Vec<Regex>,
    /// Remove these definitions, and keep the others
    #[arg(long)]
    delete: bool,
    /// Also choose what the functions call
    #[arg(long)]
    recursive: bool,
    /// Keep the initializers of constants
    #[arg(long)]
    keep_const_init: bool,
    #[command(flatten)]
    output: ModuleOutput,
    #[command(flatten)]
    threads: Threads,
}

pub fn run(args: Args) -> ExitCode {
    args.threads.start();
    exit_status(extract(&args))
}

fn choose(
    module: &Module,
    kind: &str,
    names: &[String],
    patterns: &[Regex],
) -> Result<Vec<GlobalId>, Failure> {
    let is_of_kind = |&id: &GlobalId| {
        kind == match module[id].kind {
            GlobalKind::Function(_) => "function",
            GlobalKind::Variable(_) => "variable",
            GlobalKind::Alias(_) | GlobalKind::IFunc(_) => "alias",
        }
    };
    let mut chosen = Vec::new();
    for name in names {
        let found = module.find(name).filter(is_of_kind);
        chosen.push(found.ok_or_else(|| {
            Failure::new(format_args!("the module has no {kind} named '{name}'"))
        })?);
    }
    for pattern in patterns {
        let before = chosen.len();
        chosen.extend(
            module
                .globals()
                .map(|(id, _)| id)
                .filter(|id| is_of_kind(id) && pattern.is_match(module.name(*id))),
        );
        if chosen.len() == before {
            return Err(Failure::new(format_args!(
                "the module has no {kind} whose name matches '{pattern}'"
            )));
        }
    }
    Ok(chosen)
}

fn extract(args: &Args) -> Result<(), Failure> {
    let input = input::open(args.file.as_deref())?;
    let mut module = Session::new(Options::default(), &log).read(&input)?;
    let mut chosen = choose(&module, "alias", &args.alias, &args.ralias)?;
    if !args.delete {
        let named: Vec<_> = chosen
            .iter()
            .filter_map(|&alias| module.base_object(alias.into()))
            .collect();
        chosen.extend(named);
    }
    chosen.extend(choose(&module, "function", &args.func, &args.rfunc)?);
    chosen.extend(choose(&module, "variable", &args.glob, &args.rglob)?);
    let extraction = Extraction {
        chosen,
        deletes: args.delete,
        is_recursive: args.recursive,
        keeps_constants: args.keep_const_init,
    };
    irmill_driver::extract(&mut module, &extraction);
    irmill_driver::verify(&module)
        .map_err(|fault| Failure::new(format_args!("this part cannot stand alone: {fault}")))?;
    args.output.write(&input, &module)
}
