//! `irmill cargo`: starts cargo with this program in front of rustc, and a target folder of its own.
//!
//! Cargo's own commands get these settings as `--config` flags, so that a cargo which a build script
//! or a test starts is the plain one. Other commands, such as `nextest`, can only be reached through
//! the environment.

use crate::{Doing, Result, process, say, timings};
use serde_json::Value;
use std::cell::LazyCell;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::thread::JoinHandle;

const OWN_COMMANDS: [&str; 14] = [
    "b", "bench", "build", "c", "check", "clean", "d", "doc", "install", "r", "run", "rustc", "t",
    "test",
];

/// Flags before the command whose value may be the next word.
const GLOBAL_FLAGS_WITH_VALUE: [&str; 5] = ["--color", "--config", "--explain", "-C", "-Z"];

/// More programs than this are told by their folder.
const MAX_PROGRAMS_SHOWN: usize = 3;

#[derive(Clone, Copy, Default)]
pub struct Options {
    /// Optimize whatever the profile says.
    pub optimize: bool,
    /// Build scripts compile C and C++ through us too.
    pub c_compiler: bool,
    pub timings: bool,
}

/// Cargo's arguments.
struct Arguments {
    words: Vec<OsString>,
    /// The index of the word after the command.
    after_command: usize,
    command: String,
}

impl Arguments {
    fn new(words: &[OsString]) -> Self {
        let mut index = 0;
        while let Some(word) = words.get(index).and_then(|word| word.to_str())
            && word.starts_with(['-', '+'])
        {
            index += if GLOBAL_FLAGS_WITH_VALUE.contains(&word) {
                2
            } else {
                1
            };
        }
        Self {
            words: words.to_vec(),
            after_command: words.len().min(index + 1),
            command: words
                .get(index)
                .map(|word| word.to_string_lossy().into())
                .unwrap_or_default(),
        }
    }

    /// Those before `--`, after which they are a program's.
    fn own(&self) -> &[OsString] {
        let end = self.words.iter().position(|word| word == "--");
        &self.words[..end.unwrap_or(self.words.len())]
    }

    fn has(&self, flags: &[&str]) -> bool {
        self.own()
            .iter()
            .any(|word| flags.iter().any(|flag| word == flag))
    }

    /// The values of a long flag, each with the index of the word that holds it.
    fn find(&self, flag: &str) -> Vec<(usize, &OsStr)> {
        let mut found = Vec::new();
        for (index, word) in self.own().iter().enumerate() {
            if word == flag {
                found.extend(
                    self.own()
                        .get(index + 1)
                        .map(|value| (index + 1, value.as_os_str())),
                );
            } else if let Some(value) = word
                .to_str()
                .and_then(|word| word.strip_prefix(flag)?.strip_prefix('='))
            {
                found.push((index, OsStr::new(value)));
            }
        }
        found
    }

    fn value(&self, flag: &str) -> Option<&OsStr> {
        self.find(flag).pop().map(|(_, value)| value)
    }

    fn toolchain(&self) -> Option<&OsString> {
        self.words
            .first()
            .filter(|word| word.as_encoded_bytes().starts_with(b"+"))
    }

    fn cargo(&self) -> Command {
        // Only rustup's proxy understands `+toolchain`.
        match std::env::var_os("CARGO") {
            Some(cargo) if self.toolchain().is_none() => Command::new(cargo),
            _ => Command::new("cargo"),
        }
    }

    /// Starts `cargo metadata` on the project, if there is one.
    fn start_survey(&self) -> Option<JoinHandle<Result<Vec<u8>>>> {
        let mut command = self.cargo();
        command
            .args(self.toolchain())
            .args(["metadata", "--no-deps", "--format-version=1"]);
        if self.command == "install" {
            command
                .arg("--manifest-path")
                .arg(Path::new(self.value("--path")?).join("Cargo.toml"));
        }
        for flag in ["--manifest-path", "--config"] {
            for (_, value) in self.find(flag) {
                command.arg(flag).arg(value);
            }
        }
        std::thread::Builder::new()
            .spawn(move || process::output_of(&mut command))
            .ok()
    }
}

/// Cargo, as it will be started.
struct Launch {
    arguments: Arguments,
    environment: Vec<(String, OsString)>,
}

impl Launch {
    /// Sets `build.KEY`. `variables` outrank it if the user has set them, and the first one stands
    /// for it.
    fn configure(&mut self, key: &str, variables: &[&str], path: &Path) {
        let is_outranked = variables
            .iter()
            .any(|variable| std::env::var_os(variable).is_some());
        match path.to_str() {
            Some(text) if !is_outranked && OWN_COMMANDS.contains(&&*self.arguments.command) => {
                // JSON's strings are also TOML's.
                let flag = format!("--config=build.{key}={}", Value::from(text));
                let end = self.arguments.own().len();
                let is_running = matches!(&*self.arguments.command, "r" | "run");
                // The last one wins. But all after the first plain word of `run` is the program's.
                let last_config = self
                    .arguments
                    .find("--config")
                    .pop()
                    .map_or(0, |(index, _)| index + 1);
                let place = if is_running {
                    self.arguments.after_command.max(last_config)
                } else {
                    end
                };
                self.arguments.words.insert(place, flag.into());
            }
            _ => self.environment.push((variables[0].into(), path.into())),
        }
    }
}

pub fn run(options: Options, words: &[OsString]) -> Result<ExitStatus> {
    let arguments = Arguments::new(words);
    let survey = arguments.start_survey();
    let project =
        LazyCell::new(|| serde_json::from_slice::<Value>(&survey?.join().ok()?.ok()?).ok());
    // Cargo itself has the better words for a configuration that cannot be read.
    let config = cargo_config2::Config::load().ok();
    let build = config.as_ref().map(|config| &config.build);
    let program = process::this_program()?;
    let mut launch = Launch {
        arguments,
        environment: vec![(
            super::BUILD.into(),
            super::describe_build(options.optimize)?.into(),
        )],
    };

    let subfolder = if options.optimize {
        "irmill-optimize"
    } else {
        "irmill"
    };
    // The build need not wait for cargo's answer if the configuration has it.
    let is_configured = build
        .is_some_and(|build| build.target_dir.is_some() && build.build_dir.is_none())
        && launch.arguments.find("--config").is_empty();
    let folder_of = |key: &str| match is_configured {
        true => None,
        false => Some(PathBuf::from(project.as_ref()?[key].as_str()?)),
    };
    let plain_target = folder_of("target_directory").or_else(|| build?.target_dir.clone());
    let target = match launch.arguments.find("--target-dir").pop() {
        Some((index, given)) => {
            let target = Path::new(given).join(subfolder);
            launch.arguments.words[index] = Path::new(&launch.arguments.words[index])
                .join(subfolder)
                .into();
            Some(target)
        }
        None => plain_target
            .as_ref()
            .map(|plain| within(plain, subfolder))
            .inspect(|target| {
                launch.configure("target-dir", &["CARGO_TARGET_DIR"], target);
            }),
    };
    if let Some(plain) = folder_of("build_directory").or_else(|| build?.build_dir.clone())
        && Some(&plain) != plain_target.as_ref()
    {
        launch.configure(
            "build-dir",
            &["CARGO_BUILD_BUILD_DIR"],
            &within(&plain, subfolder),
        );
    }

    if let Some(inner) = build
        .and_then(|build| build.rustc_wrapper.as_ref())
        .filter(|&inner| *inner != program)
    {
        launch
            .environment
            .push((super::INNER_WRAPPER.into(), inner.into()));
    }
    launch.configure("rustc-wrapper", &["RUSTC_WRAPPER"], &program);
    if options.c_compiler {
        // Build scripts split these at spaces, and know no quotes.
        let program = program
            .to_str()
            .filter(|path| !path.contains(' '))
            .ok_or("its path has a space")
            .doing("name irmill in CC")?;
        launch
            .environment
            .push(("CC".into(), format!("{program} cc").into()));
        launch
            .environment
            .push(("CXX".into(), format!("{program} c++").into()));
    }

    let Launch {
        arguments,
        environment,
    } = launch;
    let mut cargo = arguments.cargo();
    cargo.args(&arguments.words).envs(environment);
    let tells_place = matches!(&*arguments.command, "b" | "build" | "rustc")
        && !arguments.has(&["-q", "--quiet", "-h", "--help"]);
    let status = match (options.timings, tells_place) {
        (true, _) => timings::measure(&mut cargo)?,
        (false, true) => process::run(&mut cargo)?,
        (false, false) => {
            // Cargo must not inherit a child.
            LazyCell::force(&project);
            return Err(process::replace_with(&mut cargo));
        }
    };
    if let (true, Some(target), Some(project)) =
        (tells_place && status.success(), target, &*project)
    {
        let configured = build
            .and_then(|build| build.target.as_ref()?.first())
            .map(|triple| OsStr::new(triple.triple()));
        let triple = arguments.value("--target").or(configured);
        tell_place(
            &target
                .join(triple.unwrap_or_default())
                .join(profile_folder(&arguments)),
            project,
        );
    }
    Ok(status)
}

/// Our part of a folder of cargo's. Within another `irmill cargo`, the folder is that already.
fn within(folder: &Path, subfolder: &str) -> PathBuf {
    if folder.ends_with(subfolder) && std::env::var_os(super::BUILD).is_some() {
        folder.into()
    } else {
        folder.join(subfolder)
    }
}

fn profile_folder(arguments: &Arguments) -> &OsStr {
    match arguments.value("--profile") {
        Some(name) if name == "bench" => "release".as_ref(),
        Some(name) if name != "dev" && name != "test" => name,
        None if arguments.has(&["-r", "--release"]) => "release".as_ref(),
        _ => "debug".as_ref(),
    }
}

fn tell_place(folder: &Path, project: &Value) {
    let here = std::env::current_dir().unwrap_or_default();
    let shown = |path: &Path| {
        path.strip_prefix(&here)
            .unwrap_or(path)
            .display()
            .to_string()
    };
    let mut programs = Vec::new();
    for package in project["packages"].as_array().into_iter().flatten() {
        for target in package["targets"].as_array().into_iter().flatten() {
            let path = folder.join(target["name"].as_str().unwrap_or_default());
            if target["kind"][0] == "bin" && path.is_file() {
                programs.push(shown(&path));
            }
        }
    }
    if (1..=MAX_PROGRAMS_SHOWN).contains(&programs.len()) {
        say(format_args!("built {}", programs.join(", ")));
    } else if folder.is_dir() {
        say(format_args!("built in {}", shown(folder)));
    }
}
