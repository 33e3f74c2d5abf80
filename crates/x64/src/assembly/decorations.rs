//! What AVX-512 writes in braces: a mask, zeroing, a broadcast, rounding, and the choice of encoding.

use super::operand::register;
use iced_x86::{EncodingKind, Instruction, OpCodeInfo, Register, RoundingControl};
use irmill_asm::Result;

/// These had an EVEX encoding first, and assemblers keep to it unless they are told `{vex}`.
const EVEX_FIRST: [&str; 4] = ["vpdpbusd", "vpdpwssd", "vpmadd52", "vcvtneps2bf16"];

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Decorations {
    mask: Register,
    zeroes: bool,
    /// To how many lanes.
    broadcast: Option<usize>,
    rounding: RoundingControl,
    suppresses_exceptions: bool,
    wants_evex: Option<bool>,
}

impl Decorations {
    /// Also returns the statement without them. One that stood for an operand takes its comma along.
    pub fn take(mut statement: &str) -> Result<(Self, String)> {
        let mut this = Self::default();
        let mut plain = String::new();
        while let Some((before, rest)) = statement.split_once('{') {
            // A quoted symbol may hold anything.
            if (plain.matches('"').count() + before.matches('"').count()) % 2 == 1 {
                plain = plain + before + "{";
                statement = rest;
                continue;
            }
            let (word, after) = rest.split_once('}').ok_or("a '{' lacks its '}'")?;
            let word = word.trim().to_ascii_lowercase();
            this.note(&word)
                .ok_or_else(|| format!("'{{{word}}}' is unknown"))?;
            plain += before;
            statement = after;
            if word.ends_with("sae") {
                match after.trim_start().strip_prefix(',') {
                    Some(rest) => statement = rest,
                    None => plain.truncate(plain.trim_end().trim_end_matches(',').len()),
                }
            }
        }
        Ok((this, plain + statement))
    }

    fn note(&mut self, word: &str) -> Option<()> {
        match word {
            "z" => self.zeroes = true,
            "sae" => self.suppresses_exceptions = true,
            "rn-sae" => self.rounding = RoundingControl::RoundToNearest,
            "rd-sae" => self.rounding = RoundingControl::RoundDown,
            "ru-sae" => self.rounding = RoundingControl::RoundUp,
            "rz-sae" => self.rounding = RoundingControl::RoundTowardZero,
            "evex" => self.wants_evex = Some(true),
            "vex" | "vex2" | "vex3" => self.wants_evex = Some(false),
            _ if word.starts_with("1to") => self.broadcast = Some(word[3..].parse().ok()?),
            _ => {
                self.mask = register(word.trim_start_matches('%'))
                    .filter(|mask| (Register::K1..=Register::K7).contains(mask))?
            }
        }
        Some(())
    }

    /// `None` if the form cannot have them.
    pub fn apply(&self, form: &OpCodeInfo, instruction: &mut Instruction) -> Option<()> {
        let is_evex = form.encoding() == EncodingKind::EVEX;
        let is_plain = *self
            == Self {
                wants_evex: self.wants_evex,
                ..Self::default()
            };
        if self.wants_evex.is_some_and(|wanted| wanted != is_evex) || !is_plain && !is_evex {
            return None;
        }
        if let Some(lanes) = self.broadcast
            && lanes.checked_mul(form.broadcast_memory_size().size())? != form.memory_size().size()
        {
            return None;
        }
        instruction.set_op_mask(self.mask);
        instruction.set_zeroing_masking(self.zeroes);
        instruction.set_is_broadcast(self.broadcast.is_some());
        instruction.set_rounding_control(self.rounding);
        instruction.set_suppress_all_exceptions(self.suppresses_exceptions);
        Some(())
    }
}

/// Which encoding a mnemonic gets where both would do.
pub fn prefers_evex(name: &str) -> bool {
    EVEX_FIRST.iter().any(|start| name.starts_with(start))
}
