//! The variants of a row: the sizes, arrangements and orderings that share its template.
//!
//! Each is made with the setter that instruction selection uses, so the check of the table covers
//! those setters too.

use super::{Cond, Form};
use crate::Size::{self, *};

/// Two bits for each size of lane, from 8 to 128 bits: in a vector of 64 bits, and in one of 128.
/// Scalars and accesses of memory count as the first.
pub(super) type Arrangements = u16;

pub(super) mod sets {
    use super::Arrangements;

    pub const B: Arrangements = 0b11;
    pub const H: Arrangements = 0b11 << 2;
    pub const S: Arrangements = 0b11 << 4;
    pub const S4: Arrangements = 0b10 << 4;
    pub const D1: Arrangements = 0b01 << 6;
    pub const D: Arrangements = 0b10 << 6;
    pub const Q: Arrangements = 0b10 << 8;
    pub const BH: Arrangements = B | H;
    pub const HS: Arrangements = H | S;
    pub const SD: Arrangements = S | D;
    pub const BHS: Arrangements = BH | S;
    pub const HSD: Arrangements = H | SD;
    pub const BHSD: Arrangements = BH | SD;

    /// One lane of each size that a set has.
    pub const fn scalar(set: Arrangements) -> Arrangements {
        (set | set >> 1) & 0b01_0101_0101
    }
}

/// Which setter tells the variants of a row apart.
#[derive(Clone, Copy)]
pub(super) enum Variants {
    One,
    /// [`Form::sized`], for `w` and `x`.
    General,
    /// [`Form::sized_field`], for `w` and `x`.
    BitField,
    /// [`Form::when`].
    Conditions,
    /// [`Form::float`].
    Float(Arrangements),
    /// [`Form::sized`] and [`Form::float`], in every combination.
    Conversion,
    /// The same, where the sizes are equal or the float has 16 bits.
    Transfer,
    /// [`Form::accessing`].
    Access(Arrangements),
    /// [`Form::pair_of`].
    Pair(Arrangements),
    /// [`Form::accessing`] and [`Form::ordered`].
    Atomic,
    /// The same, without acquiring.
    AtomicStore,
    /// [`Form::pair_of`] and [`Form::ordered`].
    AtomicPair,
    /// [`Form::wide`].
    Wide(Arrangements),
    /// [`Form::lanes`].
    Lanes(Arrangements),
    /// [`Form::float_lanes`].
    FloatLanes(Arrangements),
    /// [`Form::wide`], and [`Form::shift_left`] or [`Form::shift_right`].
    Shifts(Arrangements),
    /// [`Form::wide`] and [`Form::element`].
    Elements(Arrangements),
    /// [`Form::structures`].
    Structures(Arrangements),
    /// [`Form::structure_lane`].
    StructureLanes,
}

#[derive(Clone, Copy)]
pub(super) struct Variant {
    pub form: Form,
    /// The size of a general register.
    pub general: Size,
    /// The size of a lane, a scalar or an access.
    pub lane: Size,
    pub vector: Size,
    /// The ordering or the condition in the mnemonic.
    pub suffix: &'static str,
}

fn arranged(set: Arrangements, make: impl Fn(Size, Size) -> Form) -> Vec<Variant> {
    let mut all = Vec::new();
    for lane in [S8, S16, S32, S64, S128] {
        for (bit, vector) in [(0, S64), (1, S128)] {
            if set >> (2 * lane as u32 + bit) & 1 != 0 {
                let general = if lane == S64 { S64 } else { S32 };
                all.push(Variant {
                    form: make(lane, vector),
                    general,
                    lane,
                    vector,
                    suffix: "",
                });
            }
        }
    }
    all
}

/// Each variant of `sizes` with each of these orderings.
fn ordered(sizes: Vec<Variant>, suffixes: &[&'static str]) -> Vec<Variant> {
    let mut all = Vec::new();
    for variant in sizes {
        for &suffix in suffixes {
            let form = variant
                .form
                .ordered(suffix.contains('a'), suffix.contains('l'));
            all.push(Variant {
                form,
                suffix,
                ..variant
            });
        }
    }
    all
}

impl Variants {
    pub fn of(self, form: Form) -> Vec<Variant> {
        use Variants::*;
        use sets::*;
        const ORDERINGS: &[&str] = &["", "a", "l", "al"];
        match self {
            One => arranged(D1, |_, _| form),
            General => arranged(scalar(SD), |size, _| form.sized(size)),
            BitField => arranged(scalar(SD), |size, _| form.sized_field(size)),
            Conditions => {
                let plain = One.of(form)[0];
                let when = |cond: Cond| Variant {
                    form: form.when(cond),
                    suffix: cond.name(),
                    ..plain
                };
                Cond::ALL.map(when).to_vec()
            }
            Float(set) => arranged(scalar(set), |size, _| form.float(size)),
            Conversion => {
                let mut all = Vec::new();
                for general in [S32, S64] {
                    let floats = Float(HSD).of(form.sized(general));
                    all.extend(floats.into_iter().map(|float| Variant { general, ..float }));
                }
                all
            }
            Transfer => {
                let mut all = Conversion.of(form);
                all.retain(|variant| variant.lane == S16 || variant.lane == variant.general);
                all
            }
            Access(set) => arranged(scalar(set), |size, _| form.accessing(size)),
            Pair(set) => arranged(scalar(set), |size, _| form.pair_of(size)),
            Atomic => ordered(Access(BHSD).of(form), ORDERINGS),
            AtomicStore => ordered(Access(BHSD).of(form), &["", "l"]),
            AtomicPair => ordered(Pair(SD).of(form), ORDERINGS),
            Wide(set) => arranged(set, |_, size| form.wide(size)),
            Lanes(set) => arranged(set, |lane, size| form.lanes(lane, size)),
            FloatLanes(set) => arranged(set, |lane, size| form.float_lanes(lane, size)),
            Shifts(set) => arranged(set, |lane, size| form.wide(size).shift_left(lane, 0)),
            Elements(set) => arranged(set, |lane, size| form.wide(size).element(lane, 0)),
            Structures(set) => arranged(set, |lane, size| form.structures(lane, size)),
            StructureLanes => arranged(scalar(BHSD), |lane, _| form.structure_lane(lane, 0)),
        }
    }
}

/// The letter of a lane or a scalar register of so many bytes.
pub(super) fn letter(bytes: u32) -> char {
    ['b', 'h', 's', 'd', 'q'][bytes.ilog2() as usize]
}

impl Variant {
    /// What a placeholder stands for, if that is text which the variant alone decides.
    pub fn text(&self, placeholder: &str) -> Option<String> {
        let arrangement = |lane: u32, vector: u32| format!("{}{}", vector / lane, letter(lane));
        let (lane, vector) = (self.lane.bytes(), self.vector.bytes());
        Some(match placeholder {
            "T" => arrangement(lane, vector),
            // Lanes of twice the size: in a whole register, and in a vector of the same size.
            "Tw" => arrangement(2 * lane, 16),
            "Tp" => arrangement(2 * lane, vector),
            // Half as many lanes.
            "Tl" => arrangement(lane, vector / 2),
            "Tb" => arrangement(1, vector),
            "Th" => arrangement(2, vector),
            "Ts" => letter(lane).into(),
            "2" => if self.vector == S128 { "2" } else { "" }.into(),
            "bh" => ["b", "h", "", ""][self.lane as usize].into(),
            "bhw" => ["b", "h", "w"][self.lane as usize].into(),
            "al" | "cc" => self.suffix.into(),
            "SP" => if self.general == S64 { "sp" } else { "wsp" }.into(),
            _ => return None,
        })
    }
}
