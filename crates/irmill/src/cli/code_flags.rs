//! The flags that `llc`, `build` and `run` share.

use super::failure::{Failure, log};
use super::pass_flags::parse_level;
use super::threads::Threads;
use irmill_driver::{CodeOptions, Cpu, Level, Options, Relocation, Session, Watch};
use irmill_ir::CodeModel;
use std::fs::File;
use std::io::Read;
use std::path::Path;

#[derive(clap::Args)]
pub struct CodeFlags {
    /// 0 compiles fastest. 1, 2 and 3 all optimize, and s and z do so for size. `llc` optimizes by
    /// default, and leaves the IR as it is
    #[arg(short = 'O', value_name = "LEVEL", value_parser = parse_level)]
    pub level: Option<Level>,
    /// Compile for this target, whichever the module names: x86_64-linux-gnu or aarch64-linux-gnu
    #[arg(long, value_name = "TRIPLE")]
    mtriple: Option<String>,
    /// Compile for this architecture, whichever the module names
    #[arg(long, value_name = "ARCH")]
    march: Option<String>,
    /// The CPU of functions that name none: x86-64, x86-64-v3, haswell, neoverse-n1, native...
    #[arg(long, value_name = "CPU")]
    mcpu: Option<String>,
    /// Features to add or remove, such as +avx2,-bmi or +lse
    #[arg(long, value_name = "FEATURES")]
    mattr: Vec<String>,
    /// Print where the time goes
    #[arg(long)]
    time_passes: bool,
    #[command(flatten)]
    pub threads: Threads,
}

/// The flags of the commands that write objects.
#[derive(clap::Args)]
pub struct ObjectFlags {
    /// `static` is for an executable at a fixed address
    #[arg(long, value_name = "MODEL", value_parser = ["pic", "static", "dynamic-no-pic"], default_value = "pic")]
    relocation_model: String,
    /// `medium` and `large` allow more than 2 GiB of data [default: the module's]
    #[arg(long, value_name = "MODEL")]
    code_model: Option<String>,
    /// Put each function in a section of its own
    #[arg(long)]
    function_sections: bool,
    /// Put each variable in a section of its own
    #[arg(long)]
    data_sections: bool,
}

impl CodeFlags {
    /// A session that logs to standard error.
    pub fn session(&self, watch: Watch) -> Result<Session<'static>, Failure> {
        let level = self.level.unwrap_or(Level::Zero);
        let cpu = Cpu {
            name: self.mcpu.clone().unwrap_or_default(),
            features: self.mattr.join(","),
        };
        let options = Options {
            triple: self.mtriple.clone(),
            arch: self.march.clone(),
            level: Some(level),
            code: CodeOptions {
                optimize: level != Level::Zero,
                cpu,
                ..CodeOptions::default()
            },
            watch: Watch {
                time_passes: self.time_passes,
                ..watch
            },
        };
        options.check_target()?;
        Ok(Session::new(options, &log))
    }
}

impl ObjectFlags {
    pub fn apply(&self, options: &mut CodeOptions) -> Result<(), Failure> {
        if let Some(name) = &self.code_model {
            options.code_model = Some(match &**name {
                "small" => CodeModel::Small,
                "medium" => CodeModel::Medium,
                "large" => CodeModel::Large,
                _ => {
                    return Err(Failure::new(format_args!(
                        "the code model '{name}' is not supported"
                    )));
                }
            });
        }
        if self.relocation_model == "static" {
            options.relocation = Relocation::Static;
        }
        options.function_sections = self.function_sections;
        options.data_sections = self.data_sections;
        Ok(())
    }
}

/// Whether a file is for the linker, by its name: `.o`, `.a`, `.so` or `.so.N`. Bitcode never is,
/// though `clang -flto` calls it `.o`.
pub fn linker_input_kind(path: &Path) -> Option<&'static str> {
    let name = path.file_name()?.to_str()?;
    let is_versioned = name
        .trim_end_matches(|last: char| last.is_ascii_digit() || last == '.')
        .ends_with(".so");
    let kind = [".o", ".a"]
        .into_iter()
        .find(|extension| name.ends_with(extension))
        .or(is_versioned.then_some(".so"))?;
    let mut start = [0; 4];
    let is_read = File::open(path)
        .and_then(|mut file| file.read_exact(&mut start))
        .is_ok();
    (!(is_read && irmill_bitcode::is_bitcode(&start))).then_some(kind)
}
