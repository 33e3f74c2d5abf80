//! How a variadic function finds its arguments.

/// The layout of a `va_list`, and the rules for taking from it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum VaList {
    /// Two offsets into one area of saved registers, a pointer to the stack, and one to the area.
    SystemV,
    /// A pointer to the stack, the ends of two areas, and a negative offset from each.
    Aapcs64,
}
