//! Turns the modules of a unit into objects: from the cache, or else in one worker for all of them.

use crate::cache::{Cache, Key};
use crate::unit::{Stop, Unit};
use crate::worker::{self, Settings};
use crate::{Doing, files, process, timings};
use rayon::prelude::*;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::Instant;

pub struct Object {
    pub bytes: Vec<u8>,
    /// The cache's file, if it came from there.
    entry: Option<PathBuf>,
}

impl From<Vec<u8>> for Object {
    fn from(bytes: Vec<u8>) -> Self {
        Self { bytes, entry: None }
    }
}

impl Object {
    /// Makes a new file that only a linker will read. A rebuild has hundreds of objects from the
    /// cache, and a link is quicker than a copy. No linker minds the checksum at their ends.
    pub fn save_for_linker(&self, path: &Path) -> std::io::Result<()> {
        match &self.entry {
            Some(entry) if std::fs::hard_link(entry, path).is_ok() => Ok(()),
            _ => std::fs::write(path, &self.bytes),
        }
    }
}

/// The objects, in the order of the modules.
pub fn convert(unit: &Unit, settings: Settings, modules: &[&[u8]]) -> Result<Vec<Object>, Stop> {
    let start = Instant::now();
    let converter = Converter {
        settings,
        recipe: format!("{} {}", process::identity()?, settings.words().join(" ")),
        cache: Cache::of_user()?,
        worker: &|| {
            let mut command = process::irmill()?;
            command.arg(worker::COMMAND).args(settings.words());
            Ok(command)
        },
    };
    let converted = converter.objects(modules);
    unit.note_time(timings::Phase::Irmill, start.elapsed());
    let (objects, hits) = converted?;
    timings::note_modules(modules.len(), hits);
    Ok(objects)
}

struct Converter<'a> {
    settings: Settings,
    recipe: String,
    cache: Option<Cache>,
    worker: &'a dyn Fn() -> crate::Result<Command>,
}

enum Outcome {
    Objects(Vec<Vec<u8>>),
    Crash(Output),
}

impl Converter<'_> {
    /// Also says how many came from the cache.
    fn objects(&self, modules: &[&[u8]]) -> Result<(Vec<Object>, usize), Stop> {
        let (recipe, cache) = (&self.recipe, self.cache.as_ref());
        let look_up = |module: &&[u8]| {
            let key = Key::new(recipe, module);
            let find = |cache: &Cache| {
                Some(Object {
                    bytes: cache.get(key)?,
                    entry: Some(cache.path(key)),
                })
            };
            (key, cache.and_then(find))
        };
        // An incremental build has hundreds, and one module does not pay for threads.
        let (keys, mut objects): (Vec<Key>, Vec<Option<Object>>) = match modules {
            [_] => modules.iter().map(look_up).unzip(),
            _ => modules.par_iter().map(look_up).unzip(),
        };
        let misses: Vec<usize> = (0..modules.len())
            .filter(|&index| objects[index].is_none())
            .collect();
        if !misses.is_empty() {
            let missed: Vec<&[u8]> = misses.iter().map(|&index| modules[index]).collect();
            let made = match self.run_worker(&missed)? {
                Outcome::Objects(made) => made,
                Outcome::Crash(output) => return Err(self.explain_crash(&missed, &output)?),
            };
            if let Some(cache) = &self.cache {
                let entries: Vec<_> = misses
                    .iter()
                    .zip(&made)
                    .map(|(&index, object)| (keys[index], &object[..]))
                    .collect();
                cache.put(&entries);
            }
            for (&index, object) in misses.iter().zip(made) {
                objects[index] = Some(object.into());
            }
        }
        Ok((
            objects.into_iter().flatten().collect(),
            modules.len() - misses.len(),
        ))
    }

    fn run_worker(&self, modules: &[&[u8]]) -> Result<Outcome, Stop> {
        let (input, results) = (files::anonymous()?, files::anonymous()?);
        worker::write_frames(&input, modules)?;
        let mut command = (self.worker)()?;
        command
            .stdin(input)
            .stdout(results.try_clone().doing("share a file")?)
            .stderr(Stdio::piped());
        let output = command.output().doing(process::running(&command))?;
        if process::was_interrupted(output.status) {
            return Err(Stop::Exit(output.status));
        }
        let results = files::map(&results)?;
        let frames = worker::read_frames(&results);
        if output.status.success() && frames.len() == modules.len() {
            process::to_stderr(&output.stderr);
            return Ok(Outcome::Objects(
                frames.into_iter().map(Vec::from).collect(),
            ));
        }
        if let ([reason], Some(code)) = (&frames[..], output.status.code())
            && code == i32::from(worker::REFUSED)
        {
            let reason = String::from_utf8_lossy(reason);
            return Err(Stop::needs_llvm(
                reason.trim_start_matches("bitcode: error: "),
            ));
        }
        Ok(Outcome::Crash(output))
    }

    /// Finds the module that crashes the worker, and keeps it.
    fn explain_crash(&self, modules: &[&[u8]], crash: &Output) -> Result<Stop, Stop> {
        let said = String::from_utf8_lossy(&crash.stderr);
        let lines = said
            .trim()
            .lines()
            .take_while(|line| !line.starts_with("This is a bug"));
        let mut cause = lines
            .take(2)
            .collect::<Vec<_>>()
            .join(" ")
            .replace("irmill: ", "");
        if cause.is_empty() {
            cause = crash.status.to_string();
        }
        let mut reason = format!("irmill crashed ({cause})");
        for &module in modules {
            if modules.len() == 1 || matches!(self.run_worker(&[module])?, Outcome::Crash(_)) {
                reason += &self.keep(module).unwrap_or_default();
                break;
            }
        }
        Ok(Stop::NeedsLlvm(reason))
    }

    /// Saves a module, and says how to reduce it.
    fn keep(&self, module: &[u8]) -> Option<String> {
        let path = self
            .cache
            .as_ref()?
            .keep_crash(Key::new("", module), module)
            .ok()?;
        let program = process::this_program().ok()?;
        let (program, path) = (process::quoted(&[program]), process::quoted(&[path]));
        let flags: String = self
            .settings
            .build_flags()
            .iter()
            .map(|flag| format!(" {flag}"))
            .collect();
        Some(format!(
            "\n  This is a bug in irmill. Please report it, with the input as this command reduces it:\n  \
             {program} reduce {path} -- {program} build -c{flags} -o /dev/null {{}}"
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A worker that copies its input, and crashes if that contains `bad`.
    const SCRIPT: &str = "if grep -q bad /dev/stdin; then kill -ABRT $$; fi; cat /dev/stdin";

    fn convert_in(
        home: &tempfile::TempDir,
        script: &str,
        modules: &[&[u8]],
    ) -> Result<(Vec<Object>, usize), Stop> {
        let converter = Converter {
            settings: Settings {
                optimize: true,
                ..Settings::default()
            },
            recipe: String::new(),
            cache: Some(Cache {
                folder: home.path().into(),
                limit: 1000,
            }),
            worker: &|| Ok(process::command(&["sh", "-c", script])),
        };
        converter.objects(modules)
    }

    #[test]
    fn only_what_changed_is_compiled_again() {
        let home = tempfile::tempdir().unwrap();
        assert_eq!(convert_in(&home, SCRIPT, &[b"a", b"b"]).unwrap().1, 0);
        let (objects, hits) = convert_in(&home, SCRIPT, &[b"a", b"c", b"b"]).unwrap();
        let bytes = Vec::from_iter(objects.iter().map(|object| &object.bytes[..]));
        assert_eq!((bytes.concat(), hits), (b"acb".to_vec(), 2));
        // The cache may lose an entry at any time.
        let saved = |object: &Object, name| {
            object.save_for_linker(&home.path().join(name)).unwrap();
            std::fs::read(home.path().join(name)).unwrap()
        };
        assert!(saved(&objects[0], "linked").starts_with(b"a"));
        std::fs::remove_file(objects[2].entry.as_ref().unwrap()).unwrap();
        assert_eq!(saved(&objects[2], "copied"), b"b");
        assert_eq!(convert_in(&home, "false", &[b"c"]).unwrap().1, 1);
    }

    #[test]
    fn a_crash_keeps_the_module_at_fault_and_says_how_to_reduce_it() {
        let home = tempfile::tempdir().unwrap();
        let Err(Stop::NeedsLlvm(reason)) = convert_in(&home, SCRIPT, &[b"good", b"bad", b"fine"])
        else {
            panic!("the unit must go to LLVM");
        };
        assert!(
            reason.contains("SIGABRT") && reason.ends_with("build -c -O2 -o /dev/null {}"),
            "{reason}"
        );
        let words = shlex::split(reason.lines().last().unwrap()).unwrap();
        assert_eq!(
            (&*words[1], std::fs::read(&words[2]).unwrap()),
            ("reduce", b"bad".to_vec())
        );
    }

    #[test]
    fn an_interrupted_worker_is_no_crash() {
        let home = tempfile::tempdir().unwrap();
        assert!(matches!(
            convert_in(&home, "kill -TERM $$", &[b"a"]),
            Err(Stop::Exit(_))
        ));
    }
}
