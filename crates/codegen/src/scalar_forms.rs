//! The condition codes, forms and immediates that both tiers choose for scalar operations.

use crate::repr::Repr;
use irmill_ir::{FloatPredicate, IntPredicate, Intrinsic};
use irmill_x64::{Cond, Form};

/// In the x87 control word.
pub const ROUND_TOWARD_ZERO: i32 = 0xc00;
/// The prefix of an indirect jump or call whose target need not be marked.
pub const NO_TRACK: u8 = 0x3e;

pub fn condition_code(predicate: IntPredicate) -> Cond {
    use Cond::*;
    [Equal, NotEqual, Above, AboveEqual, Below, BelowEqual, Greater, GreaterEqual, Less, LessEqual][predicate as usize]
}

/// The form for `float` or the one for `double`.
pub fn by_width(repr: Repr, [single, double]: [Form; 2]) -> Form {
    if repr.bits == 32 { single } else { double }
}

/// The condition after `ucomiss`, unless the predicate needs two, and whether the operands change places. An unordered
/// pair sets the carry, so only "above" can be ordered and only "below" unordered.
pub fn float_condition_code(predicate: FloatPredicate) -> (Option<Cond>, bool) {
    use FloatPredicate::*;
    let cond = match predicate {
        Ogt | Olt => Cond::Above,
        Oge | Ole => Cond::AboveEqual,
        Ult | Ugt => Cond::Below,
        Ule | Uge => Cond::BelowEqual,
        One => Cond::NotEqual,
        Ueq => Cond::Equal,
        Ord => Cond::NoParity,
        Uno => Cond::Parity,
        _ => return (None, false),
    };
    (Some(cond), matches!(predicate, Olt | Ole | Ugt | Uge))
}

/// The immediate of `roundss` and its kin.
pub fn rounding_mode(intrinsic: Intrinsic) -> Option<u8> {
    use Intrinsic::*;
    [(Rint, 4), (RoundEven, 8), (Floor, 9), (Ceil, 10), (Trunc, 11), (NearbyInt, 12)]
        .iter()
        .find(|row| row.0 == intrinsic)
        .map(|row| row.1)
}
