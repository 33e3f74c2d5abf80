//! A fault in the input, and where it is.

/// A byte offset into the text that a module was read from.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct Source(u32);

impl Source {
    /// For what was built in memory or read from bitcode. It sorts last.
    pub const UNKNOWN: Self = Self(u32::MAX);

    pub const fn at(offset: usize) -> Self {
        Self(offset as u32)
    }

    pub fn offset(self) -> Option<usize> {
        (self != Self::UNKNOWN).then_some(self.0 as usize)
    }

    pub fn or(self, other: Self) -> Self {
        if self == Self::UNKNOWN { other } else { self }
    }
}

impl Default for Source {
    fn default() -> Self {
        Self::UNKNOWN
    }
}

/// One pointer wide, so that results stay in registers on the paths that succeed.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Diagnostic(Box<(Source, String)>);

impl Diagnostic {
    #[cold]
    pub fn new(source: Source, message: impl Into<String>) -> Self {
        Self(Box::new((source, message.into())))
    }

    pub fn source(&self) -> Source {
        self.0.0
    }

    pub fn message(&self) -> &str {
        &self.0.1
    }
}

impl std::fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(self.message())
    }
}

impl std::error::Error for Diagnostic {}
