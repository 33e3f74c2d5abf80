//! What AArch64 refuses beyond what every target does.

use irmill_codegen::policy::Refusals;
use irmill_ir::Convention;

pub const CONVENTIONS: &[Convention] = &[
    Convention::C,
    Convention::FAST,
    Convention::COLD,
    Convention::TAIL,
    Convention::SWIFT,
    Convention::SWIFT_TAIL,
    Convention::PRESERVE_MOST,
    Convention::PRESERVE_ALL,
    Convention::PRESERVE_NONE,
    Convention::GHC,
];

pub const REFUSALS: Refusals = Refusals {
    conventions: CONVENTIONS,
    // Nothing here allocates `x18`, so that one may be reserved.
    features: &[
        "call-saved-*",
        "harden-sls-*",
        "reserve-x1",
        "reserve-x10",
        "reserve-x11",
        "reserve-x12",
        "reserve-x13",
        "reserve-x14",
        "reserve-x15",
        "reserve-x2*",
        "reserve-x3*",
        "reserve-x4",
        "reserve-x5",
        "reserve-x6",
        "reserve-x7",
        "reserve-x9",
        "strict-align",
        "tagged-globals",
        "tpidr-el*",
        "tpidrro-el0",
    ],
    attributes: &[
        "aarch64_in_za",
        "aarch64_inout_za",
        "aarch64_new_za",
        "aarch64_out_za",
        "aarch64_preserves_za",
        "aarch64_pstate_sm_body",
        "aarch64_pstate_sm_compatible",
        "aarch64_pstate_sm_enabled",
        "branch-protection-pauth-lr",
        "ptrauth-calls",
        "ptrauth-indirect-gotos",
        "ptrauth-returns",
    ],
    flags: &[
        ("ptrauth-elf-got", &["0"]),
        ("stack-protector-guard", &["global"]),
        ("stack-protector-guard-offset", &[]),
        ("stack-protector-guard-reg", &[]),
        ("stack-protector-guard-symbol", &[]),
    ],
};
