//! `llvm-config` for the release archive, which has it in `bin`, beside `lib` and `include`.
//!
//! There is one library, so the names of components are accepted and change nothing.

use std::path::Path;
use std::process::ExitCode;

const USAGE: &str = "usage: llvm-config OPTION... [COMPONENT...]
  --version --prefix --bindir --includedir --libdir --host-target --targets-built --components
  --cflags --cppflags --cxxflags --ldflags --libs --libnames --libfiles --system-libs
  --link-shared --link-static --shared-mode --build-mode --assertion-mode --has-rtti";

const COMPONENTS: &str = "aarch64 all all-targets analysis bitreader bitwriter core engine executionengine \
    interpreter irreader linker mcjit native nativecodegen object orcjit passes support target x86";

fn answer(option: &str, prefix: &Path, is_static: bool) -> Option<String> {
    let prefix = prefix.display();
    let (mode, file) = match is_static {
        true => ("static", "libirmill_llvm.a"),
        false => ("shared", "libirmill_llvm.so"),
    };
    Some(match option {
        "--version" => "22.1.0".into(),
        "--prefix" => prefix.to_string(),
        "--bindir" => format!("{prefix}/bin"),
        "--includedir" => format!("{prefix}/include"),
        "--libdir" => format!("{prefix}/lib"),
        "--host-target" if cfg!(target_arch = "aarch64") => "aarch64-unknown-linux-gnu".into(),
        "--host-target" => "x86_64-unknown-linux-gnu".into(),
        "--targets-built" => "AArch64 X86".into(),
        "--components" => COMPONENTS.into(),
        "--cflags" | "--cppflags" | "--cxxflags" => format!("-I{prefix}/include"),
        "--ldflags" => format!("-L{prefix}/lib -Wl,-rpath,{prefix}/lib"),
        "--libs" if is_static => format!("-l:{file}"),
        "--libs" => "-lirmill_llvm".into(),
        "--libnames" => file.into(),
        "--libfiles" => format!("{prefix}/lib/{file}"),
        "--system-libs" if is_static => "-lgcc_s -lpthread -lm -ldl".into(),
        "--system-libs" => String::new(),
        "--shared-mode" => mode.into(),
        "--build-mode" => "Release".into(),
        "--assertion-mode" => "OFF".into(),
        "--has-rtti" => "NO".into(),
        _ => return None,
    })
}

fn answers() -> Result<Vec<String>, String> {
    let binary = std::env::current_exe().map_err(|error| error.to_string())?;
    let prefix = binary.ancestors().nth(2).unwrap_or(Path::new("/"));
    let mut is_static = false;
    let mut options = Vec::new();
    for word in std::env::args_os().skip(1) {
        match &*word.to_string_lossy() {
            "--help" => return Ok(vec![USAGE.into()]),
            "--link-static" => is_static = true,
            "--link-shared" => is_static = false,
            option if option.starts_with('-') => options.push(option.to_owned()),
            _ => {}
        }
    }
    if options.is_empty() {
        return Err(USAGE.into());
    }
    options
        .iter()
        .map(|option| {
            answer(option, prefix, is_static)
                .ok_or_else(|| format!("llvm-config: error: unknown option '{option}'\n{USAGE}"))
        })
        .collect()
}

fn main() -> ExitCode {
    match answers() {
        Ok(lines) => {
            println!("{}", lines.join("\n"));
            ExitCode::SUCCESS
        }
        Err(message) => {
            eprintln!("{message}");
            ExitCode::from(2)
        }
    }
}
