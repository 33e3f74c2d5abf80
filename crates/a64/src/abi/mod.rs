//! Where arguments and results travel under AAPCS64, exactly as LLVM passes them.
//!
//! The front end has already applied C's rules, and has made an array of each homogeneous
//! aggregate. Such an array goes in neighbouring registers or all on the stack. Anything else is
//! flattened, and each piece takes the next register of its class or else the next stack slot.

mod assignment;
mod parts;

pub use assignment::Assignment;
pub use irmill_codegen::abi::{Extension, HIDDEN_RESULT, Piece, Place};
pub use parts::{is_converted, passed_as, returned_as};

use crate::registers::*;
use crate::settings::Scope;
use irmill_codegen::{Reg, RegSet};
use irmill_ir::{Convention, GlobalId, Source};

/// In each class.
pub const ARGUMENT_REGISTERS: u8 = 8;
pub const VA_LIST_BYTES: u32 = 32;
/// The general registers of a variadic function's save area, and then the vector ones.
pub const SAVE_AREA_BYTES: u32 = 8 * 8 + 8 * 16;

/// Of the vector registers here, only the low 64 bits are kept.
pub const CALLEE_SAVED: RegSet = RegSet::of_numbers(0x1ff8_0000, 0xff00);
/// What a call may change.
pub const CLOBBERED: RegSet = GENERAL_REGS
    .union(VECTOR_REGS)
    .union(RegSet::of(&[LR]))
    .without(CALLEE_SAVED)
    .without(RegSet::of(&[FP, SP]));

/// It points at the memory for a result.
pub const RESULT_POINTER: Reg = X8;
/// It carries the value behind a `swifterror` pointer, to the callee and back.
pub const SWIFT_ERROR: Reg = Reg::general(21);

#[derive(Clone, Copy)]
pub struct Caller<'a> {
    pub scope: Scope<'a>,
    pub convention: Convention,
    pub varargs: bool,
    pub source: Source,
}

impl<'a> Caller<'a> {
    /// For the parameters and the result of a function itself.
    #[inline]
    pub fn of_function(scope: Scope<'a>, id: GlobalId) -> Self {
        let module = scope.compiler.module;
        Caller {
            scope,
            convention: module.function(id).convention,
            varargs: module.cx.signature(module[id].ty).varargs,
            source: module[id].source,
        }
    }

    /// Whether the callee pops its own arguments, so that it can jump to a function that has more.
    pub fn pops_arguments(&self) -> bool {
        matches!(self.convention, Convention::TAIL | Convention::SWIFT_TAIL) && !self.varargs
    }

    /// Whether a `tail` call must be a jump.
    pub fn guarantees_tail_calls(&self) -> bool {
        self.pops_arguments() || self.convention == Convention::GHC
    }
}

/// The registers that a function of this convention leaves as it found them, results aside.
pub fn preserved(convention: Convention) -> RegSet {
    const MOST: RegSet = CALLEE_SAVED.union(RegSet::of_numbers(0xfe00, 0));
    match convention {
        Convention::PRESERVE_NONE | Convention::GHC => RegSet::EMPTY,
        Convention::SWIFT_TAIL => {
            CALLEE_SAVED.without(RegSet::of(&[Reg::general(20), Reg::general(22)]))
        }
        Convention::PRESERVE_MOST => MOST,
        Convention::PRESERVE_ALL => MOST.union(RegSet::of_numbers(0, !0xff)),
        _ => CALLEE_SAVED,
    }
}
