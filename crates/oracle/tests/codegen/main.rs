//! The back end against LLVM's.

mod abi;
mod atomics;
mod avx512;
mod instruction_sets;
mod machines;
mod matrix;
mod mixtures;
mod operations;
mod programs;
mod types;

/// The first lines that differ, where an output that has ended has `None`.
fn first_difference<'t>(wanted: &'t str, got: &'t str) -> Option<[Option<&'t str>; 2]> {
    assert!(!wanted.is_empty(), "the reference printed nothing");
    let mut wanted = wanted.split_inclusive('\n');
    let mut got = got.split_inclusive('\n');
    loop {
        match [wanted.next(), got.next()] {
            [None, None] => return None,
            [a, b] if a != b => return Some([a, b]),
            _ => {}
        }
    }
}

#[test]
fn any_difference_in_output_is_noticed() {
    assert_eq!(first_difference("a\nb\n", "a\nb\n"), None);
    for wrong in ["", "a\n", "a\nb", "a\nc\n", "a\nb\nc\n"] {
        assert!(first_difference("a\nb\n", wrong).is_some(), "{wrong:?}");
    }
}

#[test]
#[should_panic = "the reference printed nothing"]
fn an_empty_reference_is_refused() {
    first_difference("", "");
}

const LEVELS: [&str; 2] = ["-O0", "-O2"];
