//! One crate or source file of a build: who compiles it, and what is noted of it.

use crate::bisect::{self, Choice};
use crate::timings::{self, Phase};
use crate::worker::Settings;
use crate::{Error, Result, convert, process, say};
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

pub const STRICT: &str = "IRMILL_STRICT";

/// Why irmill did not finish a unit.
#[derive(Debug)]
pub enum Stop {
    /// With the reason, for the user.
    NeedsLlvm(String),
    /// The front end failed, or the build was interrupted. LLVM would do no better.
    Exit(ExitStatus),
}

impl Stop {
    pub fn needs_llvm(reason: impl std::fmt::Display) -> Self {
        Self::NeedsLlvm(reason.to_string())
    }
}

/// Whatever else stops us, such as a full temporary folder, may not stop LLVM.
impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::needs_llvm(error)
    }
}

pub struct Unit {
    /// For messages.
    pub name: String,
    /// Stays the same from one build to the next, and differs between units of one name.
    pub id: String,
}

impl Unit {
    /// `output` tells it from others of its name.
    pub fn new(name: String, output: &[u8]) -> Self {
        let hash = xxhash_rust::xxh3::xxh3_64(&[name.as_bytes(), output].concat());
        Self {
            name,
            id: format!("{hash:016X}"),
        }
    }

    /// The objects of the unit's modules. `llvm` is only asked while functions are bisected.
    pub fn objects(
        &self,
        settings: Settings,
        modules: &[&[u8]],
        llvm: &dyn bisect::Llvm,
    ) -> std::result::Result<Vec<convert::Object>, Stop> {
        match Choice::of(self) {
            Choice::Functions(count) => bisect::mixed_objects(self, settings, modules, count, llvm),
            _ => convert::convert(self, settings, modules),
        }
    }

    /// Says that the unit goes to LLVM, or fails if the user forbids that.
    pub fn fall_back(&self, reason: &str) -> Result<()> {
        // A unit that cannot be split must not pass for one whose functions were tried.
        if matches!(Choice::of(self), Choice::Functions(_)) {
            return Err(Error::new(format_args!(
                "cannot split {}: {reason}",
                self.name
            )));
        }
        if process::is_on(STRICT) {
            return Err(Error::new(format_args!(
                "{} needs LLVM, and {STRICT} is set: {reason}",
                self.name
            )));
        }
        say(format_args!("LLVM compiles {}: {reason}", self.name));
        Ok(())
    }

    /// Runs a command, and notes its time.
    pub fn run(&self, phase: Phase, command: &mut Command) -> Result<ExitStatus> {
        let start = Instant::now();
        let status = process::run(command);
        self.note_time(phase, start.elapsed());
        status
    }

    pub fn note_time(&self, phase: Phase, time: Duration) {
        timings::note_time(self, phase, time);
    }
}
