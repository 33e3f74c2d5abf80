//! LLVM IR as text: a parallel reader for the syntax of every era, a printer, and an upgrade in
//! place.

mod float;
mod print;
mod read;
mod upgrade;

pub use print::{FunctionPrinter, Printer, print_module, print_module_for};
pub use read::{
    BodyScratch, MAX_INPUT_BYTES, MAX_NESTING, Reader, UnreadBody, read, read_in, read_module,
    read_valid_bodies,
};
pub use upgrade::{Upgraded, upgrade};

#[cfg(test)]
mod tests {
    fn oldest_version(text: &str) -> u8 {
        let parsed = super::read(text.as_bytes()).unwrap();
        irmill_dialect::oldest_version(&parsed.module, &parsed.notes).major
    }

    #[test]
    fn the_oldest_version_follows_the_spelling() {
        assert_eq!(
            oldest_version("declare void @f(i8* nocapture) readonly"),
            15
        );
        assert_eq!(oldest_version("declare void @f() memory(read)"), 16);
        assert_eq!(
            oldest_version("define i8 @f(i8 %a) { %b = or disjoint i8 %a, 1 ret i8 %b }"),
            18
        );
        assert_eq!(oldest_version("@g = global <2 x i8> <i8 1, i8 1>"), 15);
        assert_eq!(oldest_version("@g = global <2 x i8> splat (i8 1)"), 19);
        assert_eq!(oldest_version("declare void @f(ptr captures(none))"), 21);
        assert_eq!(
            oldest_version("declare void @llvm.lifetime.end.p0(i64, ptr)"),
            15
        );
        assert_eq!(
            oldest_version("declare void @llvm.lifetime.end.p0(ptr)"),
            22
        );
    }
}
