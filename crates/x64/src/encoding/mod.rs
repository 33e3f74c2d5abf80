//! Encodes instructions.
//!
//! [`forms`] is the table of encodings, and an [`Assembler`] has one method for each shape of
//! operands. Jumps stay symbolic until the assembler finishes, which gives each the shortest
//! encoding that reaches.

mod assembler;
mod encode;
mod form;
pub mod forms;
mod operand;

pub use assembler::{Assembler, Jump, push_nops};
pub use form::{Form, Shape};
pub use operand::{Cond, Mem, Rm, Segment};
