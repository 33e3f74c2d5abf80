//! Reads the command line that cargo gives rustc.

use crate::worker::Settings;
use std::ffi::OsString;
use std::path::PathBuf;

/// `-C` and `-Z` options that need LLVM's passes, or act on its back end without a trace in the
/// module. Each may be turned off by its value.
const NEED_LLVM: [&str; 20] = [
    "instrument-coverage",
    "profile-generate",
    "profile-use",
    "profile-sample-use",
    "passes",
    "llvm-args",
    "llvm-plugins",
    "remark",
    "save-temps",
    "soft-float",
    "sanitizer",
    "autodiff",
    "offload",
    "codegen-backend",
    "instrument-mcount",
    "instrument-xray",
    "emit-stack-sizes",
    "virtual-function-elimination",
    "use-ctors-section",
    "tls-model",
];

/// The long flags whose values matter here.
const LONG_FLAGS: [&str; 7] = [
    "--crate-name",
    "--crate-type",
    "--emit",
    "--out-dir",
    "--target",
    "--codegen",
    "--print",
];

#[derive(Debug)]
struct Flag {
    /// `--emit`, `-o`, or the name of a `-C` or `-Z` option.
    name: String,
    value: String,
    /// Its place among the words.
    words: std::ops::Range<usize>,
}

#[derive(Debug)]
pub struct Arguments {
    /// rustc, maybe after a wrapper, and then its arguments.
    words: Vec<OsString>,
    flags: Vec<Flag>,
    /// Whether cargo found them too long for a command line.
    pub came_in_file: bool,
}

fn is_off(value: &str) -> bool {
    matches!(value, "n" | "no" | "off" | "false")
}

impl Arguments {
    pub fn parse(given: &[OsString]) -> Self {
        let mut words = Vec::new();
        let mut came_in_file = false;
        for word in given {
            if let Some(path) = word.to_str().and_then(|word| word.strip_prefix('@'))
                && let Ok(text) = std::fs::read_to_string(path)
            {
                words.extend(text.lines().map(OsString::from));
                came_in_file = true;
            } else {
                words.push(word.clone());
            }
        }
        let mut flags = Vec::new();
        let mut index = 0;
        while index < words.len() {
            let start = index;
            let word = words[index].to_string_lossy();
            index += 1;
            let (name, attached) = match word.split_once('=') {
                Some((name, value)) if name.starts_with("--") => (name, value),
                _ if word.starts_with("--") => (&*word, ""),
                _ => word.split_at_checked(2).unwrap_or((&word, "")),
            };
            let mut value = attached.to_owned();
            let takes_value = LONG_FLAGS.contains(&name) || ["-C", "-Z", "-o"].contains(&name);
            if takes_value && value.is_empty() && index < words.len() {
                value = words[index].to_string_lossy().into();
                index += 1;
            }
            let (name, value) = match name {
                "-C" | "-Z" | "--codegen" => {
                    let (option, value) = value.split_once('=').unwrap_or((&value, ""));
                    (option.replace('_', "-"), value.into())
                }
                "-O" => ("opt-level".into(), "3".into()),
                _ if name.starts_with('-') => (name.into(), value),
                _ => continue,
            };
            flags.push(Flag {
                name,
                value,
                words: start..index,
            });
        }
        Self {
            words,
            flags,
            came_in_file,
        }
    }

    /// The last value that is given.
    pub fn value(&self, name: &str) -> Option<&str> {
        self.flags
            .iter()
            .rfind(|flag| flag.name == name)
            .map(|flag| &*flag.value)
    }

    fn is_on(&self, name: &str) -> bool {
        self.value(name).is_some_and(|value| !is_off(value))
    }

    fn list(&self, name: &str) -> Vec<&str> {
        self.flags
            .iter()
            .filter(|flag| flag.name == name)
            .flat_map(|flag| flag.value.split(','))
            .collect()
    }

    /// The words without some flags, which the caller gives anew.
    pub fn without(&self, names: &[&str]) -> Vec<OsString> {
        let mut is_kept = vec![true; self.words.len()];
        for flag in self
            .flags
            .iter()
            .filter(|flag| names.contains(&&*flag.name))
        {
            is_kept[flag.words.clone()].fill(false);
        }
        self.words
            .iter()
            .zip(is_kept)
            .filter(|&(_, is_kept)| is_kept)
            .map(|(word, _)| word.clone())
            .collect()
    }

    /// Whether cargo asks for machine code. It also asks questions and checks, and build scripts
    /// probe the compiler.
    pub fn builds_crate(&self) -> bool {
        self.list("--emit").contains(&"link")
            && self.list("--emit").contains(&"dep-info")
            && ["--crate-name", "--out-dir"]
                .iter()
                .all(|name| self.value(name).is_some())
            && ["-o", "-", "--print"]
                .iter()
                .all(|name| self.value(name).is_none())
    }

    pub fn crate_name(&self) -> &str {
        self.value("--crate-name").unwrap_or_default()
    }

    pub fn is_test(&self) -> bool {
        self.value("--test").is_some()
    }

    fn crate_types(&self) -> Vec<&str> {
        let types = self.list("--crate-type");
        if self.is_test() || types.is_empty() {
            vec!["bin"]
        } else {
            types
        }
    }

    pub fn out_dir(&self) -> PathBuf {
        self.value("--out-dir").unwrap_or_default().into()
    }

    /// What the names of the crate's files share.
    pub fn stem(&self) -> String {
        format!(
            "{}{}",
            self.crate_name(),
            self.value("extra-filename").unwrap_or_default()
        )
    }

    /// The file names of the archives that the crate makes.
    pub fn archives(&self) -> Vec<String> {
        let mut names = Vec::new();
        for (types, extension) in [(&["lib", "rlib"][..], "rlib"), (&["staticlib"], "a")] {
            if self.crate_types().iter().any(|given| types.contains(given)) {
                names.push(format!("lib{}.{extension}", self.stem()));
            }
        }
        names
    }

    fn is_only_rlib(&self) -> bool {
        self.crate_types()
            .iter()
            .all(|given| ["lib", "rlib"].contains(given))
    }

    pub fn runs_linker(&self) -> bool {
        self.crate_types()
            .iter()
            .any(|given| !["lib", "rlib", "staticlib"].contains(given))
    }

    /// Whether this crate joins the whole program.
    pub fn joins_program(&self) -> bool {
        self.is_on("lto") && !self.is_only_rlib()
    }

    /// Whether it is a library that only link-time optimization will read.
    pub fn stays_bitcode(&self) -> bool {
        self.is_on("linker-plugin-lto") && self.is_only_rlib()
    }

    /// Why only LLVM can compile the crate.
    pub fn need_for_llvm(&self) -> Option<String> {
        if let Err(error) = irmill_driver::check_rust_target(self.value("--target")) {
            return Some(error.to_string());
        }
        let is_packed = self.value("split-debuginfo") == Some("packed")
            && self
                .value("debuginfo")
                .is_some_and(|level| level != "0" && level != "none");
        let flag = if let Some(option) = NEED_LLVM.iter().find(|option| self.is_on(option)) {
            (*option).into()
        } else if let Some(kind) = self
            .list("--emit")
            .iter()
            .find(|kind| !["dep-info", "metadata", "link", "mir"].contains(kind))
        {
            format!("--emit={kind}")
        } else if self.is_on("linker-plugin-lto") && !self.is_only_rlib() {
            "linker-plugin-lto".into()
        } else if is_packed {
            "split-debuginfo=packed".into()
        } else {
            return None;
        };
        Some(format!("{flag} is LLVM's to honour"))
    }

    pub fn settings(&self, optimize_all: bool) -> Settings {
        let has_sections = !self.value("function-sections").is_some_and(is_off);
        let has_rlib = self.archives().iter().any(|name| name.ends_with(".rlib"));
        Settings {
            optimize: optimize_all || self.value("opt-level").is_some_and(|level| level != "0"),
            function_sections: has_sections,
            data_sections: has_sections,
            listing: false,
            embed_bitcode: has_rlib && !self.value("embed-bitcode").is_some_and(is_off),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(flags: &str) -> Arguments {
        let line = format!(
            "rustc --crate-name a src/lib.rs --emit=dep-info,link --out-dir out -C extra-filename=-1 {flags}"
        );
        Arguments::parse(&line.split(' ').map(OsString::from).collect::<Vec<_>>())
    }

    #[test]
    fn options_are_read_in_every_spelling_and_the_last_wins() {
        for flags in [
            "-Copt-level=0 -O",
            "-C opt-level=s",
            "--codegen opt_level=1",
            "--codegen=opt-level=2",
        ] {
            assert!(parse(flags).settings(false).optimize, "{flags}");
        }
        assert!(!parse("-O -C opt-level=0").settings(false).optimize);
        assert_eq!(
            parse("-C lto -g -Clto=thin").without(&[
                "lto",
                "--emit",
                "--out-dir",
                "extra-filename"
            ]),
            ["rustc", "--crate-name", "a", "src/lib.rs", "-g"]
        );
    }

    #[test]
    fn crate_types_decide_the_files() {
        let all = parse("--crate-type lib --crate-type staticlib,cdylib");
        assert!(all.builds_crate() && all.runs_linker());
        assert_eq!(all.archives(), ["liba-1.rlib", "liba-1.a"]);
        assert!(parse("--crate-type lib --test").archives().is_empty());
        assert!(parse("--crate-type lib -C linker-plugin-lto").stays_bitcode());
        assert!(!parse("-").builds_crate() && !parse("--print=cfg").builds_crate());
    }

    #[test]
    fn what_needs_llvm_is_found() {
        for flags in [
            "-Cinstrument-coverage",
            "-Z sanitizer=address",
            "--emit asm",
            "--target wasm32-wasip1",
            "-Clinker-plugin-lto",
        ] {
            assert!(parse(flags).need_for_llvm().is_some(), "{flags}");
        }
        assert_eq!(
            parse("-Cinstrument-coverage=no --target x86_64-unknown-linux-musl").need_for_llvm(),
            None
        );
    }
}
