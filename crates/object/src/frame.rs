//! How to unwind a function, and where its exceptions land.

use crate::Target;
use std::ops::Range;

/// One step of a function's unwind information. Registers have their DWARF numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cfi {
    Cfa {
        register: u8,
        offset: u32,
    },
    CfaOffset(u32),
    CfaRegister(u8),
    /// The register is saved at this distance from the frame address.
    Saved {
        register: u8,
        offset: i32,
    },
    /// The register has the rule that it had on entry.
    Restore(u8),
    Undefined(u8),
    SameValue(u8),
    InRegister {
        register: u8,
        holder: u8,
    },
    /// No step: it marks the whole frame as one whose return address is not after a call.
    SignalFrame,
    RememberState,
    RestoreState,
    /// One byte of any other DWARF instruction.
    Escape(u8),
}

#[derive(Clone, Debug, Default)]
pub struct Frame {
    pub fragment: u32,
    pub code: Range<u32>,
    /// Each takes effect at its offset in the fragment. In order.
    pub steps: Vec<(u32, Cfi)>,
    pub exceptions: Option<Box<ExceptionTable>>,
}

#[derive(Clone, Debug)]
pub struct ExceptionTable {
    pub personality: Target,
    /// In order. An exception from any other place ends the program.
    pub call_sites: Vec<CallSite>,
    pub actions: Vec<u8>,
    /// The type with the number 1 comes first. None catches everything.
    pub types: Vec<Option<Target>>,
    pub filters: Vec<u8>,
}

#[derive(Clone, Debug)]
pub struct CallSite {
    pub code: Range<u32>,
    pub landing_pad: Option<u32>,
    /// One more than an offset in the actions, or 0 for a cleanup.
    pub action: u32,
}
