//! The `llvm.x86.*` intrinsics that are one instruction each.
//!
//! A row's key is the intrinsic's name without its extension, its dots and its width, so `llvm.x86.ssse3.pshuf.b.128`
//! and `llvm.x86.avx2.pshuf.b` are both `pshufb`. The call's types give the width.

use irmill_x64::forms::{self, *};
use irmill_x64::{Cond, Form};
use rustc_hash::FxHashMap;
use std::sync::LazyLock;

/// How the arguments and the result fit the form.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Usage {
    /// In the order of the form's operands, with an immediate last.
    InOrder,
    /// The one vector is both sources.
    Repeated,
    /// The count is a scalar.
    ShiftByScalar,
    /// The result is a flag.
    Test(Cond),
    /// The result is `edx:eax`, and any argument goes in `ecx`.
    WideResult,
    /// The argument is an address.
    Pointer,
}

/// These have the name of their form.
const IN_ORDER: &str = "pause lfence sfence mfence vzeroupper vzeroall pmovmskb movmskps movmskpd pshufb pavgb pavgw pmaddwd \
    pmulhw pmulhuw psadbw packsswb packssdw packuswb packusdw psllw pslld psllq psrlw psrld psrlq psraw psrad maxps maxpd \
    maxss maxsd minps minpd minss minsd cmpps cmppd cmpss cmpsd rcpps rsqrtps cvtps2dq cvttps2dq cvtpd2dq cvttpd2dq cvtpd2ps \
    cvtsd2ss cvtss2si cvttss2si cvtsd2si cvttsd2si addsubps addsubpd haddps haddpd hsubps hsubpd phaddw phaddd phaddsw phsubw \
    phsubd phsubsw psignb psignw psignd pmulhrsw phminposuw roundps roundpd roundss roundsd insertps dpps dppd mpsadbw aesenc \
    aesenclast aesdec aesdeclast aesimc aeskeygenassist pclmulqdq sha1rnds4 sha1nexte sha1msg1 sha1msg2 sha256msg1 sha256msg2 \
    bextr bzhi pdep pext vcvtps2ph";

const OTHERS: &[(&str, Form, Usage)] = &[
    ("xgetbv", XGETBV, Usage::WideResult),
    ("rdtsc", RDTSC, Usage::WideResult),
    ("ldmxcsr", LDMXCSR, Usage::Pointer),
    ("stmxcsr", STMXCSR, Usage::Pointer),
    ("clflush", CLFLUSH, Usage::Pointer),
    ("pmaddubsw", PMADDUBSW, Usage::InOrder),
    ("psllvd", VPSLLVD, Usage::InOrder),
    ("psllvq", VPSLLVQ, Usage::InOrder),
    ("psrlvd", VPSRLVD, Usage::InOrder),
    ("psrlvq", VPSRLVQ, Usage::InOrder),
    ("psravd", VPSRAVD, Usage::InOrder),
    ("vpermilvarps", VPERMILPS, Usage::InOrder),
    ("vpermilvarpd", VPERMILPD, Usage::InOrder),
    ("crc32", CRC32, Usage::InOrder),
    ("rcpss", RCPSS, Usage::Repeated),
    ("rsqrtss", RSQRTSS, Usage::Repeated),
    ("pslliw", PSLLW, Usage::ShiftByScalar),
    ("psllid", PSLLD, Usage::ShiftByScalar),
    ("pslliq", PSLLQ, Usage::ShiftByScalar),
    ("psrliw", PSRLW, Usage::ShiftByScalar),
    ("psrlid", PSRLD, Usage::ShiftByScalar),
    ("psrliq", PSRLQ, Usage::ShiftByScalar),
    ("psraiw", PSRAW, Usage::ShiftByScalar),
    ("psraid", PSRAD, Usage::ShiftByScalar),
    ("ptestz", PTEST, Usage::Test(Cond::Equal)),
    ("ptestc", PTEST, Usage::Test(Cond::Below)),
    ("ptestnzc", PTEST, Usage::Test(Cond::Above)),
    ("vtestzps", VTESTPS, Usage::Test(Cond::Equal)),
    ("vtestcps", VTESTPS, Usage::Test(Cond::Below)),
    ("vtestnzcps", VTESTPS, Usage::Test(Cond::Above)),
    ("vtestzpd", VTESTPD, Usage::Test(Cond::Equal)),
    ("vtestcpd", VTESTPD, Usage::Test(Cond::Below)),
    ("vtestnzcpd", VTESTPD, Usage::Test(Cond::Above)),
];

const EXTENSIONS: [&str; 10] = ["sse", "sse2", "sse3", "ssse3", "sse41", "sse42", "avx", "avx2", "aesni", "bmi"];

pub fn names() -> impl Iterator<Item = &'static str> {
    IN_ORDER.split_whitespace().chain(OTHERS.iter().map(|row| row.0))
}

pub fn lookup(name: &[u8]) -> Option<(Form, Usage)> {
    static ROWS: LazyLock<FxHashMap<&str, (Form, Usage)>> = LazyLock::new(|| {
        let form =
            |name: &str| forms::ALL.iter().find(|row| row.0.eq_ignore_ascii_case(name)).expect("the form exists").1;
        let in_order = IN_ORDER.split_whitespace().map(|name| (name, (form(name), Usage::InOrder)));
        in_order.chain(OTHERS.iter().map(|&(name, form, usage)| (name, (form, usage)))).collect()
    });
    let words = std::str::from_utf8(name.strip_prefix(b"llvm.x86.")?).ok()?.split('.');
    let key: String = words.filter(|word| !EXTENSIONS.contains(word) && word.parse::<u32>().is_err()).collect();
    ROWS.get(key.strip_suffix("64").unwrap_or(&key)).copied()
}
