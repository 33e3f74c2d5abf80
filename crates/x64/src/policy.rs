//! What x86-64 refuses beyond what every target does.

use irmill_codegen::policy::Refusals;
use irmill_ir::Convention;

pub const CONVENTIONS: &[Convention] = &[
    Convention::C,
    Convention::FAST,
    Convention::COLD,
    Convention::TAIL,
    Convention::SWIFT,
    Convention::SWIFT_TAIL,
    Convention::X86_64_SYSV,
    Convention::WIN64,
    Convention::PRESERVE_MOST,
    Convention::PRESERVE_ALL,
    Convention::PRESERVE_NONE,
    Convention::GHC,
];

pub const REFUSALS: Refusals = Refusals {
    conventions: CONVENTIONS,
    features: &[
        "harden-sls-ijmp",
        "harden-sls-ret",
        "lvi-cfi",
        "lvi-load-hardening",
        "reserve-*",
        "retpoline",
        "retpoline-external-thunk",
        "retpoline-indirect-branches",
        "retpoline-indirect-calls",
        "seses",
        "tagged-globals",
    ],
    attributes: &[],
    flags: &[
        ("stack-protector-guard", &["tls"]),
        ("stack-protector-guard-offset", &["40"]),
        ("stack-protector-guard-reg", &["fs"]),
        ("stack-protector-guard-symbol", &[]),
    ],
};
