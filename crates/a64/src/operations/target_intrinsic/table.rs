//! The table of `llvm.aarch64.*` intrinsics.
//!
//! A row has a prefix, names, a usage and the feature that it needs. The mnemonic is the name, unless
//! one follows `=`. Half precision needs its own feature besides.
//!
//! A signature has a letter for the result and then one for each argument:
//!
//! | Letter | Type | Written as |
//! |---|---|---|
//! | `i`, `f`, `b` | integers, floats, `bfloat` | `v0.4s`, or `s0` for one lane |
//! | `j` | integers | as `i`, but a scalar beside a `half` is `h0` |
//! | `r` | `i32`, `i64` | `w0`, `x0` |
//! | `c` | integers | as `r` if it can be, or else as `i` |
//! | `x` | `i32` | `x0` |
//! | `h` | a vector of `half` | half as many lanes |
//! | `y` | the result's | `v0.16b` |
//! | `q`, `Q` | `<4 x i32>`, `<2 x i64>` | `q0` |
//! | `d`, `p` | `i64`, `<16 x i8>` | `v0.1d`, `v0.1q` |
//! | `l` | `<8 x bfloat>` | `v0.4h` |
//! | `=` | the result's, in the same register | nothing |
//! | `n` | a constant, or the same one in each lane | `#3` |
//! | `e` | a constant | a lane of the operand before |

use irmill_target::aarch64::Features;
use std::collections::HashMap;
use std::sync::LazyLock;

#[derive(Clone, Copy)]
pub enum Usage {
    /// One instruction with this signature.
    Plain(&'static str),
    /// Likewise, with a last operand of so many degrees.
    Rotated(&'static str, u32),
    /// A vector, and another with the number of the lane that stands for all.
    ByLane,
    /// The mnemonic reduces more than two lanes, and with `p` for its `v` it reduces two.
    Across,
    /// Likewise, into twice the width.
    AcrossLong,
    AcrossFloats,
    /// `tbl` or `tbx`. The name ends in the number of registers.
    Lookup,
    /// A load or store of a list of registers. The name's last digit is their number.
    Structures,
    /// An effect whose operands, if any, are constants.
    Effect,
    /// The mnemonic is a system register.
    Read,
    Write,
    Prefetch,
}

use Usage::*;

const NONE: Features = Features::NONE;
const NEON: Features = Features::NEON;

#[rustfmt::skip]
const ROWS: &[(&str, &str, Usage, Features)] = &[
    ("neon.", "abs cls sqabs sqneg urecpe ursqrte saddlp uaddlp sqxtn sqxtun uqxtn", Plain("ii"), NEON),
    ("neon.scalar.", "sqxtn sqxtun uqxtn", Plain("ii"), NEON),
    ("neon.", "sqadd uqadd sqsub uqsub shadd uhadd srhadd urhadd shsub uhsub sabd uabd", Plain("iii"), NEON),
    ("neon.", "smax umax smin umin smaxp umaxp sminp uminp addp", Plain("iii"), NEON),
    ("neon.", "sshl ushl srshl urshl sqshl uqshl sqrshl uqrshl", Plain("iii"), NEON),
    ("neon.", "pmul pmull smull umull sqdmull sqdmulls.scalar=sqdmull sqdmulh sqrdmulh", Plain("iii"), NEON),
    ("neon.", "addhn raddhn subhn rsubhn", Plain("iii"), NEON),
    ("neon.", "suqadd usqadd", Plain("i=i"), NEON),
    ("neon.", "rshrn sqshrn uqshrn sqrshrn uqrshrn sqshrun sqrshrun sqshlu", Plain("iin"), NEON),
    ("neon.", "vsli=sli vsri=sri", Plain("i=in"), NEON),
    ("neon.", "sqdmulh.lane=sqdmulh sqdmulh.laneq=sqdmulh", ByLane, NEON),
    ("neon.", "sqrdmulh.lane=sqrdmulh sqrdmulh.laneq=sqrdmulh", ByLane, NEON),
    ("neon.", "saddv=addv uaddv=addv smaxv umaxv sminv uminv", Across, NEON),
    ("neon.", "saddlv uaddlv", AcrossLong, NEON),

    ("neon.", "frecpe frecpx frsqrte fcvtxn frintn", Plain("ff"), NEON),
    ("neon.", "fabd fmulx frecps frsqrts fmax fmin fmaxnm fminnm", Plain("fff"), NEON),
    ("neon.", "faddp fmaxp fminp fmaxnmp fminnmp", Plain("fff"), NEON),
    ("neon.", "facge facgt", Plain("jff"), NEON),
    ("neon.", "faddv fmaxv fminv fmaxnmv fminnmv", AcrossFloats, NEON),
    ("neon.", "fcvtas fcvtau fcvtms fcvtmu fcvtns fcvtnu fcvtps fcvtpu fcvtzs fcvtzu", Plain("cf"), NEON),
    ("neon.", "vcvtfp2fxs=fcvtzs vcvtfp2fxu=fcvtzu", Plain("jfn"), NEON),
    ("neon.", "vcvtfxs2fp=scvtf vcvtfxu2fp=ucvtf", Plain("fjn"), NEON),
    ("neon.", "vcvtfp2hf=fcvtn", Plain("if"), NEON),
    ("neon.", "vcvthf2fp=fcvtl", Plain("fi"), NEON),
    ("sisd.", "fabd", Plain("fff"), NEON),
    ("sisd.", "fcvtxn", Plain("ff"), NEON),

    ("neon.", "tbl1=tbl tbl2=tbl tbl3=tbl tbl4=tbl tbx1=tbx tbx2=tbx tbx3=tbx tbx4=tbx", Lookup, NEON),
    ("neon.", "ld1x2=ld1 ld1x3=ld1 ld1x4=ld1 ld2 ld3 ld4 ld2r ld3r ld4r", Structures, NEON),
    ("neon.", "st1x2=st1 st1x3=st1 st1x4=st1 st2 st3 st4", Structures, NEON),
    ("neon.", "ld2lane=ld2 ld3lane=ld3 ld4lane=ld4 st2lane=st2 st3lane=st3 st4lane=st4", Structures, NEON),

    ("neon.", "sqrdmlah sqrdmlsh", Plain("i=ii"), Features::RDM),
    ("neon.", "sdot udot", Plain("i=ii"), Features::DOTPROD),
    ("neon.", "usdot smmla ummla usmmla", Plain("i=ii"), Features::I8MM),
    ("neon.", "fmlal fmlal2 fmlsl fmlsl2", Plain("f=hh"), Features::FP16FML),
    ("neon.", "bfdot bfmlalb bfmlalt bfmmla", Plain("f=bb"), Features::BF16),
    ("neon.", "vcadd.rot90=fcadd", Rotated("fff", 90), Features::COMPLXNUM),
    ("neon.", "vcadd.rot270=fcadd", Rotated("fff", 270), Features::COMPLXNUM),
    ("neon.", "vcmla.rot0=fcmla", Rotated("f=ff", 0), Features::COMPLXNUM),
    ("neon.", "vcmla.rot90=fcmla", Rotated("f=ff", 90), Features::COMPLXNUM),
    ("neon.", "vcmla.rot180=fcmla", Rotated("f=ff", 180), Features::COMPLXNUM),
    ("neon.", "vcmla.rot270=fcmla", Rotated("f=ff", 270), Features::COMPLXNUM),
    ("neon.", "frint32x frint32z frint64x frint64z", Plain("ff"), Features::FPTOINT),
    ("", "frint32x frint32z frint64x frint64z", Plain("ff"), Features::FPTOINT),
    ("", "fjcvtzs", Plain("rf"), Features::JSCONV),

    // Later versions of LLVM have plain IR for these.
    ("neon.", "rbit", Plain("ii"), NEON),
    ("neon.", "bfcvt", Plain("bf"), Features::BF16),
    ("neon.", "bfcvtn", Plain("lf"), Features::BF16),
    ("neon.", "bfcvtn2", Plain("b=f"), Features::BF16),

    ("neon.", "pmull64=pmull", Plain("pdd"), Features::AES),
    ("crypto.", "aese aesd", Plain("i=i"), Features::AES),
    ("crypto.", "aesmc aesimc", Plain("ii"), Features::AES),
    ("crypto.", "sha1h", Plain("ii"), Features::SHA2),
    ("crypto.", "sha1c sha1m sha1p", Plain("q=ii"), Features::SHA2),
    ("crypto.", "sha1su0 sha256su1", Plain("i=ii"), Features::SHA2),
    ("crypto.", "sha1su1 sha256su0", Plain("i=i"), Features::SHA2),
    ("crypto.", "sha256h sha256h2", Plain("q=qi"), Features::SHA2),
    ("crypto.", "sha512h sha512h2", Plain("Q=Qi"), Features::SHA3),
    ("crypto.", "sha512su0", Plain("i=i"), Features::SHA3),
    ("crypto.", "sha512su1", Plain("i=ii"), Features::SHA3),
    ("crypto.", "eor3s=eor3 eor3u=eor3 bcaxs=bcax bcaxu=bcax", Plain("yyyy"), Features::SHA3),
    ("crypto.", "rax1", Plain("iii"), Features::SHA3),
    ("crypto.", "xar", Plain("iiin"), Features::SHA3),
    ("crypto.", "sm3partw1 sm3partw2", Plain("i=ii"), Features::SM4),
    ("crypto.", "sm3ss1", Plain("iiii"), Features::SM4),
    ("crypto.", "sm3tt1a sm3tt1b sm3tt2a sm3tt2b", Plain("i=iie"), Features::SM4),
    ("crypto.", "sm4e", Plain("i=i"), Features::SM4),
    ("crypto.", "sm4ekey", Plain("iii"), Features::SM4),
    ("", "crc32b crc32h crc32w crc32x crc32cb crc32ch crc32cw crc32cx", Plain("rrr"), Features::CRC),

    ("", "cls", Plain("rr"), NONE),
    ("", "cls64=cls", Plain("xr"), NONE),
    ("", "sdiv udiv", Plain("rrr"), NONE),
    ("", "hint dmb dsb isb clrex break=brk hlt", Effect, NONE),
    ("", "get.fpcr=fpcr get.fpsr=fpsr", Read, Features::FP),
    ("", "set.fpcr=fpcr set.fpsr=fpsr", Write, Features::FP),
    ("", "prefetch", Prefetch, NONE),
];

pub struct Entry {
    /// Without its prefix.
    pub name: &'static str,
    pub mnemonic: &'static str,
    pub usage: Usage,
    pub feature: Features,
}

fn entries() -> impl Iterator<Item = (String, Entry)> {
    ROWS.iter().flat_map(|&(prefix, names, usage, feature)| {
        names.split(' ').map(move |word| {
            let (name, mnemonic) = word.split_once('=').unwrap_or((word, word));
            (
                format!("llvm.aarch64.{prefix}{name}"),
                Entry {
                    name,
                    mnemonic,
                    usage,
                    feature,
                },
            )
        })
    })
}

/// The name of every `llvm.aarch64.*` intrinsic that compiles, without the suffixes for types.
pub fn intrinsic_names() -> impl Iterator<Item = String> {
    entries().map(|(name, _)| name)
}

pub fn find(mut name: &str) -> Option<&'static Entry> {
    static ENTRIES: LazyLock<HashMap<String, Entry>> = LazyLock::new(|| entries().collect());
    while let Some((stem, suffix)) = name.rsplit_once('.')
        && is_type(suffix)
    {
        name = stem;
    }
    ENTRIES.get(name)
}

fn is_type(suffix: &str) -> bool {
    matches!(
        suffix.as_bytes(),
        [b'v' | b'i' | b'f' | b'p', b'0'..=b'9', ..] | b"bf16"
    )
}
