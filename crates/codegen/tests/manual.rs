//! The manual's list of what is unsupported comes from the compiler's own tables.

const INTRODUCTION: &str = "# What the back end does not support\n\n\
    `irmill llc`, `build` and `run` refuse each of these with an error that names it and its place.\n\
    This page is made from the compiler's tables by `UPDATE=1 cargo test -p irmill-codegen`.\n\n";

#[test]
fn the_list_of_what_is_unsupported_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/unsupported.md");
    let page = INTRODUCTION.to_owned() + &irmill_codegen::describe_unsupported();
    if std::env::var_os("UPDATE").is_some() {
        std::fs::write(path, &page).unwrap();
    }
    assert_eq!(std::fs::read_to_string(path).unwrap(), page, "run `UPDATE=1 cargo test -p irmill-codegen`");
}
