//! The table of forms, by family.
//!
//! A group starts with the operands that its rows share. A row named `_` has no constant. `variants`
//! says which setters a row needs, and `fields` what its placeholders mean.
//!
//! A constant is named after its mnemonic. Those of Advanced SIMD end in `_VECTOR`, in `_SCALAR` for
//! one lane, or in `_ELEMENT` where the last operand is one lane for all.

use super::table::Row;

macro_rules! forms {
    ($($tail:literal { $($name:tt = $bits:literal, $variants:expr, $head:literal;)* })*) => {
        use crate::encoding::Form;
        use crate::encoding::table::Row;
        use crate::encoding::variants::Variants::*;

        $($(
            #[doc = concat!("`", $head, " ", $tail, "`")]
            pub const $name: Form = Form($bits);
        )*)*

        pub(super) const ROWS: &[Row] = &[
            $($(Row { form: Form($bits), variants: $variants, head: $head, tail: $tail },)*)*
        ];
    };
}

mod control;
mod crypto;
mod float;
mod integer;
mod memory;
mod simd_float;
mod simd_integer;
mod simd_moves;

pub use control::*;
pub use crypto::*;
pub use float::*;
pub use integer::*;
pub use memory::*;
pub use simd_float::*;
pub use simd_integer::*;
pub use simd_moves::*;

pub(super) const FAMILIES: &[&[Row]] = &[
    integer::ROWS,
    control::ROWS,
    memory::ROWS,
    float::ROWS,
    simd_moves::ROWS,
    simd_integer::ROWS,
    simd_float::ROWS,
    crypto::ROWS,
];
