//! The assembler's state, and the encodings of jumps.

use crate::{CodeBuffer, Cond, RelocKind};
use irmill_codegen::Code;

/// Room for the longest instruction, and a power of two so that masking an index proves it in
/// bounds.
pub(crate) const WINDOW: usize = 32;

#[derive(Clone, Copy)]
pub enum Jump {
    Always,
    If(Cond),
    /// The bytes of a whole exit, which stand for a jump to one.
    Exit([u8; 2]),
}

impl From<Cond> for Jump {
    #[inline]
    fn from(cond: Cond) -> Jump {
        Jump::If(cond)
    }
}

impl irmill_codegen::Jump for Jump {
    const ALWAYS: Jump = Jump::Always;
    const SHORT: u32 = 2;

    #[inline]
    fn long(self) -> u32 {
        if matches!(self, Jump::If(_)) { 6 } else { 5 }
    }

    #[inline]
    fn reaches(self, distance: i64) -> bool {
        i8::try_from(distance - i64::from(Self::SHORT)).is_ok()
    }

    #[inline]
    fn write(self, size: u32, distance: i32, code: &mut Vec<u8>) {
        let [a, b, c, d] = (distance - size as i32).to_le_bytes();
        match (self, size) {
            (Jump::Exit(bytes), _) => code.extend(bytes),
            (Jump::Always, Self::SHORT) => code.extend_from_slice(&[0xeb, a]),
            (Jump::If(cond), Self::SHORT) => code.extend_from_slice(&[0x70 + cond as u8, a]),
            (Jump::Always, _) => code.extend_from_slice(&[0xe9, a, b, c, d]),
            (Jump::If(cond), _) => code.extend_from_slice(&[0x0f, 0x80 + cond as u8, a, b, c, d]),
        }
    }

    fn push_nops(code: &mut Vec<u8>, count: usize) {
        push_nops(code, count);
    }

    fn resolve(kind: RelocKind, field: &mut [u8], distance: i64) -> bool {
        let is_relative = matches!(kind, RelocKind::Pc32 | RelocKind::Plt32);
        if is_relative {
            field[..4].copy_from_slice(&(distance as i32).to_le_bytes());
        }
        is_relative
    }
}

#[derive(Default)]
pub struct Assembler {
    pub(crate) code: Code<Jump>,
    /// Whether vector forms take their VEX encoding.
    pub avx: bool,
}

impl Assembler {
    /// Starts on another piece of code.
    pub fn restart(&mut self, avx: bool) {
        self.avx = avx;
        self.code.clear();
    }
}

impl CodeBuffer for Assembler {
    type Jump = Jump;

    #[inline]
    fn code(&self) -> &Code<Jump> {
        &self.code
    }

    #[inline]
    fn code_mut(&mut self) -> &mut Code<Jump> {
        &mut self.code
    }

    fn mark_branch_target(&mut self) {
        self.plain(crate::forms::ENDBR64);
    }
}

/// Appends `count` bytes of the recommended multi-byte no-ops.
pub fn push_nops(code: &mut Vec<u8>, mut count: usize) {
    const NOPS: [&[u8]; 8] = [
        &[0x90],
        &[0x66, 0x90],
        &[0x0f, 0x1f, 0],
        &[0x0f, 0x1f, 0x40, 0],
        &[0x0f, 0x1f, 0x44, 0, 0],
        &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
        &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
        &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
    ];
    while count > 0 {
        let nop = NOPS[count.min(NOPS.len()) - 1];
        code.extend_from_slice(nop);
        count -= nop.len();
    }
}
