//! What the user asks of a compilation.

use crate::CodeOptions;

/// How far the IR is optimized.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// Only `alwaysinline` is honoured.
    Zero,
    Speed,
    /// As for speed, with every function marked `optsize`.
    Size,
    /// Also marked `minsize`.
    MinSize,
}

/// What is checked and logged along the way.
#[derive(Clone, Debug, Default)]
pub struct Watch {
    /// Names of passes, and of the optimizing tier's phases.
    pub print_after: Vec<String>,
    pub print_after_all: bool,
    pub print_changed: bool,
    pub verify_each: bool,
    /// How many passes run. A negative limit lets all run, and lists them.
    pub bisect_limit: Option<i64>,
    pub remarks: bool,
    pub time_passes: bool,
}

impl Watch {
    /// Whether the names of values may be printed.
    pub(crate) fn shows_values(&self) -> bool {
        self.print_after_all
            || self.print_changed
            || self.verify_each
            || self.remarks
            || !self.print_after.is_empty()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Each takes the place of the module's own target.
    pub triple: Option<String>,
    pub arch: Option<String>,
    /// `None` leaves the IR as it is.
    pub level: Option<Level>,
    pub code: CodeOptions,
    pub watch: Watch,
}
