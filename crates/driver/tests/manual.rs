//! The end of the manual's list of what is unsupported comes from the compiler's own tables.

use irmill_codegen::Backend;
use irmill_codegen::policy::describe_unsupported;

const MARK: &str =
    "<!-- `UPDATE=1 cargo test -p irmill-driver` writes the rest of this page. -->\n\n";

#[test]
fn the_list_of_what_is_unsupported_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/unsupported.md");
    let page = std::fs::read_to_string(path).unwrap();
    let current = [
        page.split_once(MARK).unwrap().0,
        MARK,
        &describe_unsupported(&[
            ("x86-64", &irmill_x64::X64::DESCRIPTION.refusals),
            ("AArch64", &irmill_a64::A64::DESCRIPTION.refusals),
        ]),
    ]
    .concat();
    if std::env::var_os("UPDATE").is_some() {
        return std::fs::write(path, current).unwrap();
    }
    assert_eq!(page, current, "run `UPDATE=1 cargo test -p irmill-driver`");
}
