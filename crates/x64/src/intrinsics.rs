//! The `llvm.x86.*` intrinsics. Most are one instruction each, and the rare ones are inline
//! assembly.
//!
//! A row's key is the intrinsic's name without its extension, its dots and its width, so
//! `llvm.x86.ssse3.pshuf.b.128` and `llvm.x86.avx2.pshuf.b` are both `pshufb`. The call's types
//! give the width.

use crate::forms::{self, *};
use crate::types::{Class, Repr};
use crate::{Cond, Form, Shape, Size};
use irmill_ir::{Context, InlineAsm};
use irmill_target::x86::Features;
use rustc_hash::FxHashMap;
use std::sync::LazyLock;

/// How the arguments and the result fit the form.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Usage {
    /// In the order of the form's operands, with an immediate last.
    InOrder,
    /// The form takes its two sources the other way round.
    Swapped,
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
const IN_ORDER: &str = "pause lfence sfence mfence vzeroupper vzeroall pmovmskb movmskps movmskpd pshufb pavgb pavgw \
    pmaddwd pmulhw pmulhuw psadbw packsswb packssdw packuswb packusdw psllw pslld psllq psrlw psrld psrlq psraw psrad \
    maxps maxpd maxss maxsd minps minpd minss minsd cmpps cmppd cmpss cmpsd rcpps rsqrtps cvtps2dq cvttps2dq cvtpd2dq \
    cvttpd2dq cvtpd2ps cvtsd2ss cvtss2si cvttss2si cvtsd2si cvttsd2si addsubps addsubpd haddps haddpd hsubps hsubpd \
    phaddw phaddd phaddsw phsubw phsubd phsubsw psignb psignw psignd pmulhrsw phminposuw roundps roundpd roundss \
    roundsd insertps dpps dppd mpsadbw aesenc aesenclast aesdec aesdeclast aesimc aeskeygenassist pclmulqdq sha1rnds4 \
    sha1nexte sha1msg1 sha1msg2 sha256msg1 sha256msg2 pdep pext vcvtps2ph";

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
    ("permd", VPERMD, Usage::Swapped),
    ("permps", VPERMPS, Usage::Swapped),
    ("bextr", BEXTR, Usage::Swapped),
    ("bzhi", BZHI, Usage::Swapped),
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

const EXTENSIONS: [&str; 10] = [
    "sse", "sse2", "sse3", "ssse3", "sse41", "sse42", "avx", "avx2", "aesni", "bmi",
];

pub fn lookup(name: &[u8]) -> Option<(Form, Usage)> {
    static ROWS: LazyLock<FxHashMap<&str, (Form, Usage)>> = LazyLock::new(|| {
        let form = |name: &str| {
            forms::ALL
                .iter()
                .find(|row| row.0.eq_ignore_ascii_case(name))
                .expect("the form exists")
                .1
        };
        let in_order = IN_ORDER
            .split_whitespace()
            .map(|name| (name, (form(name), Usage::InOrder)));
        in_order
            .chain(
                OTHERS
                    .iter()
                    .map(|&(name, form, usage)| (name, (form, usage))),
            )
            .collect()
    });
    let words = std::str::from_utf8(name.strip_prefix(b"llvm.x86.")?)
        .ok()?
        .split('.');
    let key: String = words
        .filter(|word| !EXTENSIONS.contains(word) && word.parse::<u32>().is_err())
        .collect();
    ROWS.get(key.strip_suffix("64").unwrap_or(&key)).copied()
}

/// Rare intrinsics that need particular registers or several instructions, as inline assembly. Each
/// row has the names after `llvm.`, the text, and the constraints. `@` in the text stands for the
/// word that follows the name's `=`.
#[rustfmt::skip]
const AS_ASSEMBLY: &[(&str, &str, &str)] = &[
    // The bytes are `setcc %al`, with the call's condition code.
    ("x86.atomic.add.cc=add x86.atomic.sub.cc=sub x86.atomic.and.cc=and x86.atomic.or.cc=or x86.atomic.xor.cc=xor",
     "lock @ $2, ($1); .byte 0x0f, 0x90 + ${3:c}, 0xc0", "={ax},r,r,i,~{memory}"),
    ("x86.vgf2p8affineqb.128=gf2p8affineqb x86.vgf2p8affineinvqb.128=gf2p8affineinvqb", "@ $3, $2, $0", "=x,0,x,i"),
    ("x86.vgf2p8affineqb.256=vgf2p8affineqb x86.vgf2p8affineinvqb.256=vgf2p8affineinvqb", "@ $3, $2, $1, $0", "=x,x,x,i"),
    ("x86.vgf2p8mulb.128=gf2p8mulb", "@ $2, $0", "=x,0,x"),
    ("x86.vgf2p8mulb.256=vgf2p8mulb", "@ $2, $1, $0", "=x,x,x"),
    ("x86.addcarry.32=adc x86.addcarry.64=adc x86.subborrow.32=sbb x86.subborrow.64=sbb",
        "add $$-1, $2; @ $4, $1; setc $0", "=r,=r,0,1,r"),
    ("x86.rdrand.16=rdrand x86.rdrand.32=rdrand x86.rdrand.64=rdrand", "@ $0", "=r,={@ccc}"),
    ("x86.rdseed.16=rdseed x86.rdseed.32=rdseed x86.rdseed.64=rdseed", "@ $0", "=r,={@ccc}"),
    ("x86.rdtscp=rdtscp", "@; shl $$32, %rdx; or %rdx, %rax", "={rax},={ecx},~{rdx}"),
    ("x86.rdpmc=rdpmc", "@; shl $$32, %rdx; or %rdx, %rax", "={rax},{ecx},~{rdx}"),
    ("x86.rdpid=rdpid", "@ ${0:q}", "=r"),
    ("x86.flags.read.u64=pushfq", "@; pop $0", "=r"),
    ("x86.flags.write.u64=popfq", "push $0; @", "r"),
    ("x86.clflushopt=clflushopt x86.clwb=clwb x86.fxsave=fxsave x86.fxsave64=fxsave64 x86.fxrstor=fxrstor \
        x86.fxrstor64=fxrstor64", "@ ($0)", "r"),
    ("x86.xsave=xsave x86.xsave64=xsave64 x86.xsavec=xsavec x86.xsavec64=xsavec64 x86.xsaveopt=xsaveopt \
        x86.xsaveopt64=xsaveopt64 x86.xrstor=xrstor x86.xrstor64=xrstor64", "@ ($0)", "r,{edx},{eax}"),
    ("x86.sha256rnds2=sha256rnds2 x86.sse41.pblendvb=pblendvb x86.sse41.blendvps=blendvps x86.sse41.blendvpd=blendvpd",
        "@ $2, $0", "=x,0,x,{xmm0}"),
    ("x86.avx2.pblendvb=vpblendvb x86.avx.blendv.ps.256=vblendvps x86.avx.blendv.pd.256=vblendvpd",
        "@ $3, $2, $1, $0", "=x,x,x,x"),
    ("x86.fma.vfmaddsub.ps=vfmaddsub213ps x86.fma.vfmaddsub.ps.256=vfmaddsub213ps x86.fma.vfmaddsub.pd=vfmaddsub213pd \
        x86.fma.vfmaddsub.pd.256=vfmaddsub213pd", "@ $3, $2, $0", "=x,0,x,x"),
    ("x86.mmx.emms=emms", "@", ""),
    ("x86.sse3.monitor=monitor", "@", "{rax},{ecx},{edx}"),
    ("x86.sse3.mwait=mwait", "@", "{ecx},{eax}"),
    ("x86.rdfsbase.32=rdfsbase x86.rdfsbase.64=rdfsbase x86.rdgsbase.32=rdgsbase x86.rdgsbase.64=rdgsbase", "@ $0", "=r"),
    ("x86.sse3.ldu.dq=lddqu x86.avx.ldu.dq.256=vlddqu", "@ ($1), $0", "=x,r"),
    ("x86.sse2.maskmov.dqu=maskmovdqu", "@ $1, $0", "x,x,{rdi}"),
    ("x86.avx.maskload.ps=vmaskmovps x86.avx.maskload.ps.256=vmaskmovps x86.avx.maskload.pd=vmaskmovpd \
        x86.avx.maskload.pd.256=vmaskmovpd x86.avx2.maskload.d=vpmaskmovd x86.avx2.maskload.d.256=vpmaskmovd \
        x86.avx2.maskload.q=vpmaskmovq x86.avx2.maskload.q.256=vpmaskmovq", "@ ($1), $2, $0", "=x,r,x"),
    ("x86.avx.maskstore.ps=vmaskmovps x86.avx.maskstore.ps.256=vmaskmovps x86.avx.maskstore.pd=vmaskmovpd \
        x86.avx.maskstore.pd.256=vmaskmovpd x86.avx2.maskstore.d=vpmaskmovd x86.avx2.maskstore.d.256=vpmaskmovd \
        x86.avx2.maskstore.q=vpmaskmovq x86.avx2.maskstore.q.256=vpmaskmovq", "@ $2, $1, ($0)", "r,x,x"),
    ("x86.avx2.gather.d.d=vpgatherdd x86.avx2.gather.d.d.256=vpgatherdd x86.avx2.gather.d.q=vpgatherdq \
        x86.avx2.gather.d.q.256=vpgatherdq x86.avx2.gather.q.d=vpgatherqd x86.avx2.gather.q.d.256=vpgatherqd \
        x86.avx2.gather.q.q=vpgatherqq x86.avx2.gather.q.q.256=vpgatherqq x86.avx2.gather.d.ps=vgatherdps \
        x86.avx2.gather.d.ps.256=vgatherdps x86.avx2.gather.d.pd=vgatherdpd x86.avx2.gather.d.pd.256=vgatherdpd \
        x86.avx2.gather.q.ps=vgatherqps x86.avx2.gather.q.ps.256=vgatherqps x86.avx2.gather.q.pd=vgatherqpd \
        x86.avx2.gather.q.pd.256=vgatherqpd", "@ $4, ($2,$3,${5:c}), $0", "=x,0,r,x,x,i"),
    ("x86.sse.comieq.ss=comiss x86.sse2.comieq.sd=comisd x86.sse.ucomieq.ss=ucomiss x86.sse2.ucomieq.sd=ucomisd",
        "@ $2, $1; sete %al; setnp %cl; test %al, %cl", "={@ccne},x,x,~{rax},~{rcx}"),
    ("x86.sse.comineq.ss=comiss x86.sse2.comineq.sd=comisd x86.sse.ucomineq.ss=ucomiss x86.sse2.ucomineq.sd=ucomisd",
        "@ $2, $1; sete %al; setnp %cl; test %al, %cl", "={@cce},x,x,~{rax},~{rcx}"),
    ("x86.sse.comigt.ss=comiss x86.sse2.comigt.sd=comisd x86.sse.ucomigt.ss=ucomiss x86.sse2.ucomigt.sd=ucomisd",
        "@ $2, $1", "={@cca},x,x"),
    ("x86.sse.comige.ss=comiss x86.sse2.comige.sd=comisd x86.sse.ucomige.ss=ucomiss x86.sse2.ucomige.sd=ucomisd",
        "@ $2, $1", "={@ccae},x,x"),
    ("x86.sse.comilt.ss=comiss x86.sse2.comilt.sd=comisd x86.sse.ucomilt.ss=ucomiss x86.sse2.ucomilt.sd=ucomisd",
        "@ $1, $2", "={@cca},x,x"),
    ("x86.sse.comile.ss=comiss x86.sse2.comile.sd=comisd x86.sse.ucomile.ss=ucomiss x86.sse2.ucomile.sd=ucomisd",
        "@ $1, $2", "={@ccae},x,x"),
    ("x86.sse42.pcmpistri128=pcmpistri", "@ $3, $2, $1", "={ecx},x,x,i"),
    ("x86.sse42.pcmpistrm128=pcmpistrm", "@ $3, $2, $1", "={xmm0},x,x,i"),
    ("x86.sse42.pcmpistria128=a x86.sse42.pcmpistric128=c x86.sse42.pcmpistrio128=o x86.sse42.pcmpistris128=s \
        x86.sse42.pcmpistriz128=z", "pcmpistri $3, $2, $1; mov $$0, $0; set@ %cl", "={ecx},x,x,i"),
    ("x86.sse42.pcmpestri128=pcmpestri", "@ $5, $3, $1", "={ecx},x,{eax},x,{edx},i"),
    ("x86.sse42.pcmpestrm128=pcmpestrm", "@ $5, $3, $1", "={xmm0},x,{eax},x,{edx},i"),
    ("x86.sse42.pcmpestria128=a x86.sse42.pcmpestric128=c x86.sse42.pcmpestrio128=o x86.sse42.pcmpestris128=s \
        x86.sse42.pcmpestriz128=z", "pcmpestri $5, $3, $1; mov $$0, $0; set@ %cl", "={ecx},x,{eax},x,{edx},i"),
    ("eh.dwarf.cfa=lea", "@ 16+${1:c}(%rbp), $0", "=r,i"),
    ("eh.unwind.init=", "", "~{rbx},~{r12},~{r13},~{r14},~{r15}"),
];

/// Each name with its word.
fn assembly_names(names: &'static str) -> impl Iterator<Item = (&'static str, &'static str)> {
    names
        .split_whitespace()
        .filter_map(|entry| entry.split_once('='))
}

pub fn as_assembly(cx: &Context, name: &[u8]) -> Option<InlineAsm> {
    let name = name.strip_prefix(b"llvm.")?;
    let mut widths = [".i8", ".i16", ".i32", ".i64"].into_iter();
    let name = widths
        .find_map(|width| name.strip_suffix(width.as_bytes()))
        .unwrap_or(name);
    AS_ASSEMBLY.iter().find_map(|&(names, text, constraints)| {
        let (_, word) = assembly_names(names).find(|entry| entry.0.as_bytes() == name)?;
        let text = cx.symbol(text.replace('@', word));
        let constraints = cx.symbol(constraints);
        Some(InlineAsm {
            text,
            constraints,
            side_effects: true,
            align_stack: false,
            intel_dialect: false,
            can_unwind: false,
        })
    })
}

/// The form and the size for a step of `crc32` over data of some size.
pub fn crc32_form(data: Size) -> (Form, Size) {
    if data == Size::S8 {
        (CRC32_8, Size::S32)
    } else {
        (CRC32, data)
    }
}

/// Why a known intrinsic cannot be emitted.
pub enum Misfit {
    Lacks(&'static str),
    Types,
}

/// The size at which to emit an intrinsic's form.
pub fn operand_size(
    name: &[u8],
    (form, usage): (Form, Usage),
    args: &[Repr],
    result: Option<Repr>,
    features: Features,
) -> Result<Size, Misfit> {
    let is_wide = args.iter().chain(&result).any(|repr| repr.bits > 128);
    let wide = if name.starts_with(b"llvm.x86.avx2.") {
        Features::AVX2
    } else {
        Features::AVX
    };
    if let Some(feature) =
        features.missing(form.needs() | if is_wide { wide } else { Features::NONE })
    {
        return Err(Misfit::Lacks(feature));
    }
    // The MMX forms of these have the same names, and pair other lanes.
    let crosses_lanes = [&b"llvm.x86.ssse3.ph"[..], b"llvm.x86.ssse3.pshuf"]
        .iter()
        .any(|start| name.starts_with(start));
    let is_mmx = args.first().is_some_and(|repr| repr.bits < 128);
    if !fits(form, usage, args, result) || crosses_lanes && is_mmx {
        return Err(Misfit::Types);
    }
    let general = if form.shape == Shape::Vec2 {
        result
    } else {
        args.first().copied()
    };
    Ok(match general {
        _ if is_wide => Size::S256,
        Some(repr) if form.is(Form::GENERAL) => repr.word(),
        _ => Size::S128,
    })
}

/// Whether a call has the kinds of operands that its instruction takes. The verifier does not know
/// these intrinsics.
fn fits(form: Form, usage: Usage, args: &[Repr], result: Option<Repr>) -> bool {
    use Class::{General, Vector};
    let own = if form.is(Form::GENERAL) {
        General
    } else {
        Vector
    };
    let (wanted, answer): (&[Class], _) = match (usage, form.shape) {
        (Usage::WideResult, _) => (&[General][..usize::from(form == XGETBV)], Some(General)),
        (Usage::Pointer, _) => (&[General], None),
        (Usage::Test(_), _) => (&[Vector, Vector], Some(General)),
        (Usage::Repeated, _) => (&[Vector], Some(Vector)),
        (Usage::ShiftByScalar, _) => (&[Vector, General], Some(Vector)),
        (_, Shape::Plain) => (&[], None),
        (_, Shape::Vec2) => (&[Vector], Some(own)),
        (_, Shape::Vec3) if own == Vector => (&[Vector, Vector], Some(Vector)),
        _ => (&[General, General], Some(General)),
    };
    let expected = wanted
        .iter()
        .copied()
        .chain(form.is(Form::IMM8).then_some(General));
    args.iter().map(|repr| repr.class).eq(expected) && result.map(|repr| repr.class) == answer
}
