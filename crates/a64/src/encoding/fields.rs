//! What each placeholder of a template means: how the operand is written, and where its bits go.
//!
//! A register is a class and a place, as in `<Xn>`. The classes are `W`, `X`, `V` and `B` to `Q`; `R`
//! for a general register of the variant's size; `F` for a scalar of its lane's size; and `L` for one
//! of twice that. The places are `d` or `t` at bit 0, `n` at 5, `a` or `t2` at 10, and `m` or `s` at
//! 16. With `|SP`, number 31 is the stack pointer.

use super::coding::{Bits, Coding, Slot, VECTOR_BYTE};
use super::names;
use super::syntax::Syntax;
use super::variants::{Variant, letter};
use crate::Size;

pub(super) struct Field {
    pub syntax: Syntax,
    pub coding: Coding,
    pub slot: Option<Slot>,
}

fn linear(bits: Bits, first: i64, step: i64) -> Coding {
    Coding::Linear {
        bits,
        first,
        step,
        is_signed: false,
    }
}

fn unsigned(position: u32, width: u32) -> Coding {
    linear(Bits::at(position, width), 0, 1)
}

fn signed(bits: Bits, step: i64) -> Coding {
    Coding::Linear {
        bits,
        first: 0,
        step,
        is_signed: true,
    }
}

/// An operand that can have only one value.
fn exactly(value: u32) -> Coding {
    linear(Bits::at(0, 0), value.into(), 1)
}

impl Field {
    /// `None` if the table has a placeholder that means nothing.
    pub fn named(name: &str, variant: &Variant) -> Option<Field> {
        if let Some((slot, coding)) = symbolic(name, variant) {
            return Some(Field {
                syntax: Syntax::Decimal,
                coding,
                slot: Some(slot),
            });
        }
        let (syntax, coding) = number(name, variant)
            .map(|coding| (Syntax::Decimal, coding))
            .or_else(|| special(name, variant))
            .or_else(|| list(name, variant))
            .or_else(|| register(name, variant))?;
        Some(Field {
            syntax,
            coding,
            slot: None,
        })
    }
}

fn symbolic(name: &str, variant: &Variant) -> Option<(Slot, Coding)> {
    let distance = |slot: Slot, step| (slot, signed(slot.bits(), step));
    let offset = Slot::Offset(variant.lane);
    Some(match name {
        "function" => distance(Slot::Call, 4),
        "label26" => distance(Slot::Jump, 4),
        "label19" => distance(Slot::Branch, 4),
        "label14" => distance(Slot::Test, 4),
        "literal" => distance(Slot::Literal, 4),
        "address" => distance(Slot::Address, 1),
        "page" => distance(Slot::Page, 4096),
        "imm12" => (Slot::Add, Coding::Immediate),
        "pimm" => (
            offset,
            linear(offset.bits(), 0, variant.lane.bytes().into()),
        ),
        "halfword" => (Slot::Move, linear(Slot::Move.bits(), 0, 1)),
        _ => return None,
    })
}

fn number(
    name: &str,
    &Variant {
        general,
        lane,
        vector,
        ..
    }: &Variant,
) -> Option<Coding> {
    let amount_width = general.bits().ilog2();
    let lane_log = lane as u32;
    Some(match name {
        "0" => exactly(0),
        "1" => exactly(1),
        "0|12" => linear(Bits::at(22, 1), 0, 12),
        "hw" => linear(Bits::at(21, amount_width - 4), 0, 16),
        "amount" | "imms" => unsigned(10, amount_width),
        "immr" => unsigned(16, amount_width),
        "moved" => Coding::Moved(general),
        "moved_inverted" => Coding::MovedInverted(general),
        "lsl" => Coding::ShiftLeft(general),
        "lsr" => Coding::ShiftRight(general),
        "lsb" => Coding::InsertedAt(general),
        "inserted" => Coding::InsertedWidth(general),
        "extracted" => Coding::ExtractedWidth(general),
        "fbits" => Coding::FractionBits(general),
        "nzcv" => unsigned(0, 4),
        "imm5" => unsigned(16, 5),
        "imm6" => unsigned(10, 6),
        "imm16" => unsigned(5, 16),
        "low16" => unsigned(0, 16),
        "bit5" => unsigned(19, 5),
        "bit6" => linear(Bits::at(31, 1).then(19, 5), 0, 1),
        "simm9" => signed(Bits::at(12, 9), 1),
        "simm7" => signed(Bits::at(15, 7), lane.bytes().into()),
        "hint" => unsigned(5, 7),
        "op1" => unsigned(16, 3),
        "op2" => unsigned(5, 3),
        "crm" => unsigned(8, 4),
        "flag" => unsigned(8, 1),

        "left" => unsigned(16, 3 + lane_log),
        "right" => linear(Bits::at(16, 3 + lane_log), lane.bits().into(), -1),
        "lane_bits" => exactly(lane.bits()),
        "index" => unsigned(17 + lane_log, 4 - lane_log),
        "source_index" => unsigned(11 + lane_log, 4 - lane_log),
        "element" => linear(Bits::at(11, 1).then(19 + lane_log, 3 - lane_log), 0, 1),
        "complex_element" if lane == Size::S32 => unsigned(11, 1),
        "complex_element" if vector == Size::S64 => unsigned(21, 1),
        "complex_element" => linear(Bits::at(11, 1).then(21, 1), 0, 1),
        "word" => unsigned(12, 2),
        "structure_index" => linear(Bits::at(30, 1).then(10 + lane_log, 3 - lane_log), 0, 1),
        "byte_index" => unsigned(11, vector as u32),
        "imm8" => linear(VECTOR_BYTE, 0, 1),
        "byte_shift" => linear(Bits::at(13, lane_log), 0, 8),
        "8|16" => linear(Bits::at(12, 1), 8, 8),
        "90|270" => linear(Bits::at(12, 1), 90, 180),
        "angle" => linear(Bits::at(11, 2), 0, 90),
        "element_angle" => linear(Bits::at(13, 2), 0, 90),
        _ => return None,
    })
}

fn special(name: &str, &Variant { general, lane, .. }: &Variant) -> Option<(Syntax, Coding)> {
    let logical = |is_inverted| Coding::Logical {
        size: general,
        is_inverted,
    };
    let system_register = linear(Bits::at(5, 15), 1 << 15, 1);
    let pair = |position| {
        let letter = if general == Size::S64 { b'x' } else { b'w' };
        (Syntax::Pair { letter }, linear(Bits::at(position, 4), 0, 2))
    };
    Some(match name {
        "mask" => (Syntax::Hex, logical(false)),
        "inverted_mask" => (Syntax::Hex, logical(true)),
        "moved_mask" => (Syntax::Hex, Coding::MovedLogical(general)),
        "byte_mask" => (Syntax::Hex, Coding::ByteMask),
        "0.0" => (Syntax::Float, exactly(0)),
        "float" => (Syntax::Float, Coding::Float(Bits::at(13, 8))),
        "vector_float" => (Syntax::Float, Coding::Float(VECTOR_BYTE)),
        "cond" => (Syntax::Name(names::CONDITIONS), unsigned(12, 4)),
        "negated" => (Syntax::Name(names::CONDITIONS), Coding::NegatedCondition),
        "shift" => (Syntax::Name(&names::SHIFTS[..3]), unsigned(22, 2)),
        "shift|ror" => (Syntax::Name(names::SHIFTS), unsigned(22, 2)),
        "extended" => (Syntax::Extended(general), Coding::Raw(0x001f_fc00)),
        "register_offset" => (Syntax::Index(lane), Coding::Raw(0x001f_f000)),
        "Rs_pair" => pair(17),
        "Rt_pair" => pair(1),
        "barrier" => (Syntax::NameOrNumber(names::BARRIERS), unsigned(8, 4)),
        "prfop" => (Syntax::NameOrNumber(names::PREFETCHES), unsigned(0, 5)),
        "dc_op" => (Syntax::Name(names::DATA_CACHE), unsigned(5, 14)),
        "readable" => (Syntax::System { is_written: false }, system_register),
        "writable" => (Syntax::System { is_written: true }, system_register),
        "Cn" => (Syntax::Control, unsigned(12, 4)),
        "Cm" => (Syntax::Control, unsigned(8, 4)),
        _ => return None,
    })
}

/// Lists of registers, and the steps after a load or a store of one. Each ends in its length.
fn list(name: &str, variant: &Variant) -> Option<(Syntax, Coding)> {
    let (kind, count) = name.split_at(name.len() - 1);
    let count: u32 = count.parse().ok()?;
    let of = |suffix, position| (Syntax::List { count, suffix }, unsigned(position, 5));
    let step = |size: Size| (Syntax::Step(count * size.bytes()), Coding::Raw(0x009f_0000));
    Some(match kind {
        "vectors" => of(variant.text("T")?, 0),
        "lanes" => of(variant.text("Ts")?, 0),
        "table" => of("16b".into(), 5),
        "vector_step" => step(variant.vector),
        "lane_step" => step(variant.lane),
        _ => return None,
    })
}

fn register(name: &str, variant: &Variant) -> Option<(Syntax, Coding)> {
    let (class, place) = name.trim_end_matches("|SP").split_at(1);
    let letter = match class {
        "R" if variant.general == Size::S64 => b'x',
        "R" => b'w',
        "F" => letter(variant.lane.bytes()) as u8,
        "L" => letter(2 * variant.lane.bytes()) as u8,
        _ => class.as_bytes()[0].to_ascii_lowercase(),
    };
    let coding = match place {
        "d" | "t" => unsigned(0, 5),
        "n" => unsigned(5, 5),
        "a" | "t2" => unsigned(10, 5),
        "m" | "s" => unsigned(16, 5),
        "nm" => Coding::BothSources,
        // The index of an element of 16 bits takes the highest bit of its register.
        "e" => unsigned(16, if variant.lane == Size::S16 { 4 } else { 5 }),
        _ => return None,
    };
    Some((
        Syntax::Register {
            letter,
            has_sp: name.ends_with("|SP"),
        },
        coding,
    ))
}
