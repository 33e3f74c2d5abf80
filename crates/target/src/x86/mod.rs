//! The x86 features that change the code we emit, and the CPUs that have them.

mod vectors;

pub use vectors::Vectors;

use crate::Cpu;
use crate::features::features;
use irmill_ir::{AttrSet, Context};

features! {
    0 X87 "x87" [],
    1 SSE "sse" [],
    2 SSE2 "sse2" [SSE],
    3 SSE3 "sse3" [SSE2],
    4 SSSE3 "ssse3" [SSE3],
    5 SSE41 "sse4.1" [SSSE3],
    6 SSE42 "sse4.2" [SSE41],
    7 AVX "avx" [SSE42],
    8 AVX2 "avx2" [AVX],
    9 FMA "fma" [AVX],
    10 F16C "f16c" [AVX],
    11 AVX512F "avx512f" [AVX2 FMA F16C],
    12 POPCNT "popcnt" [],
    13 LZCNT "lzcnt" [],
    14 BMI "bmi" [],
    15 BMI2 "bmi2" [],
    16 CX16 "cx16" [],
    17 MOVBE "movbe" [],
    18 AES "aes" [SSE2],
    19 PCLMUL "pclmul" [SSE2],
    20 CRC32 "crc32" [],
    21 SHA "sha" [SSE2],
    22 SOFT_FLOAT "soft-float" [],
    23 AVX512BW "avx512bw" [AVX512F],
    24 AVX512VL "avx512vl" [AVX512F],
}

const V1: Features = Features::X87.with(Features::SSE2);
const CORE2: Features = V1.with(Features::SSSE3).with(Features::CX16);
const V2: Features = CORE2
    .with(Features::SSE42)
    .with(Features::POPCNT)
    .with(Features::CRC32);
const WESTMERE: Features = V2.with(Features::PCLMUL);
const SANDY_BRIDGE: Features = WESTMERE.with(Features::AVX);
const IVY_BRIDGE: Features = SANDY_BRIDGE.with(Features::F16C);
const BIT_TRICKS: Features = Features::BMI
    .with(Features::BMI2)
    .with(Features::LZCNT)
    .with(Features::MOVBE);
const V3: Features = V2
    .with(Features::AVX2)
    .with(Features::FMA)
    .with(Features::F16C)
    .with(BIT_TRICKS);
const HASWELL: Features = V3.with(Features::PCLMUL);
const SKYLAKE: Features = HASWELL.with(Features::AES);
const ZEN: Features = SKYLAKE.with(Features::SHA);

const AVX512: Features = Features::AVX512BW.with(Features::AVX512VL);

const CPUS: &[(Features, &str)] = &[
    (V1, "x86-64 generic k8 opteron athlon64 athlon-fx"),
    (
        V1.with(Features::SSE3).with(Features::CX16),
        "nocona k8-sse3 opteron-sse3 athlon64-sse3 amdfam10 barcelona",
    ),
    (CORE2, "core2 atom bonnell btver1"),
    (CORE2.with(Features::SSE41), "penryn"),
    (V2, "x86-64-v2 nehalem corei7"),
    (
        WESTMERE,
        "westmere silvermont slm goldmont goldmont-plus tremont",
    ),
    (SANDY_BRIDGE, "sandybridge corei7-avx bdver1"),
    (IVY_BRIDGE, "ivybridge core-avx-i btver2"),
    (
        IVY_BRIDGE
            .with(Features::FMA)
            .with(Features::BMI)
            .with(Features::LZCNT),
        "bdver2 bdver3",
    ),
    (V3, "x86-64-v3"),
    (HASWELL, "haswell core-avx2 broadwell"),
    (SKYLAKE, "skylake bdver4"),
    (
        ZEN,
        "znver1 znver2 znver3 alderlake raptorlake meteorlake arrowlake arrowlake-s lunarlake pantherlake",
    ),
    (ZEN, "gracemont sierraforest grandridge clearwaterforest"),
    (V3.with(AVX512), "x86-64-v4"),
    (SKYLAKE.with(Features::AVX512F), "knl knm"),
    (
        SKYLAKE.with(AVX512),
        "skylake-avx512 skx cascadelake cooperlake",
    ),
    (
        ZEN.with(AVX512),
        "znver4 znver5 cannonlake icelake-client icelake-server tigerlake rocketlake",
    ),
    (
        ZEN.with(AVX512),
        "sapphirerapids emeraldrapids graniterapids graniterapids-d diamondrapids",
    ),
];

impl Features {
    /// What every x86-64 CPU has.
    pub const BASELINE: Features = V1;

    /// No feature of a CPU: the function passes vectors of 512 bits whole. See [`Self::for_calls`].
    pub const ZMM_ARGUMENTS: Features = Features(1 << 31);

    /// Adds [`Self::ZMM_ARGUMENTS`] if LLVM would use those registers: unless the function both
    /// prefers narrower vectors and promises that it needs no wider ones.
    pub fn for_calls(self, cpu: &Cpu, cx: &Context, attrs: AttrSet) -> Features {
        if !self.has(Features::AVX512F) {
            return self;
        }
        let text = |key| cx.string_attr(attrs, key).map(String::from_utf8_lossy);
        let is_narrow = |key| Some(text(key)?.parse::<u32>().ok()? < 512);
        let tuning = text("tune-cpu").unwrap_or_else(|| cpu.name_for(cx, attrs));
        let is_tuned_narrow = !tuning.starts_with("znver")
            && tuning != "native"
            && Features::of_cpu(&tuning).is_some_and(|tuned| tuned.has(AVX512));
        let features = cpu.features_for(cx, attrs);
        let is_asked = features
            .split(',')
            .any(|feature| matches!(feature, "+prefer-128-bit" | "+prefer-256-bit"));
        let prefers_narrow =
            is_narrow("prefer-vector-width").unwrap_or(is_tuned_narrow || is_asked);
        let stays_narrow = prefers_narrow
            && self.has(Features::AVX512VL)
            && is_narrow("min-legal-vector-width") == Some(true);
        if stays_narrow {
            self
        } else {
            self | Features::ZMM_ARGUMENTS
        }
    }

    fn of_host() -> Features {
        #[cfg(target_arch = "x86_64")]
        {
            macro_rules! detected {
                ($($name:tt $feature:ident)*) => {
                    V1 $(| if is_x86_feature_detected!($name) { Features::$feature } else { Features::NONE })*
                };
            }
            detected! {
                "sse3" SSE3 "ssse3" SSSE3 "sse4.1" SSE41 "sse4.2" SSE42 "sse4.2" CRC32 "avx" AVX "avx2" AVX2 "fma" FMA
                "f16c" F16C "popcnt" POPCNT "lzcnt" LZCNT "bmi1" BMI "bmi2" BMI2 "cmpxchg16b" CX16 "movbe" MOVBE
                "aes" AES "pclmulqdq" PCLMUL "sha" SHA
                "avx512f" AVX512F "avx512bw" AVX512BW "avx512vl" AVX512VL
            }
        }
        #[cfg(not(target_arch = "x86_64"))]
        V1
    }
}

/// A feature that we never use may still bring in some that we do, and with them a different
/// calling convention.
fn also_enabled(name: &str) -> Features {
    match name {
        "sse4.2" => Features::CRC32,
        "avx512vbmi" | "avx512vbmi2" | "avx512bitalg" | "avx512bf16" | "avx512fp16" => {
            Features::AVX512BW
        }
        _ if name.starts_with("avx10") => AVX512,
        _ if name.starts_with("avx512") => Features::AVX512F,
        "avxvnni" | "avxvnniint8" | "avxvnniint16" | "avxifma" | "avxneconvert" | "sha512"
        | "sm4" => Features::AVX2,
        "vaes" => Features::AVX2 | Features::AES,
        "vpclmulqdq" => Features::AVX | Features::PCLMUL,
        "fma4" | "xop" | "sm3" => Features::AVX,
        "gfni" | "kl" | "widekl" => Features::SSE2,
        "sse4a" => Features::SSE3,
        _ => Features::NONE,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_follow_implications_both_ways() {
        assert!(Features::BASELINE.adjusted("+avx512bw").has(Features::AVX2));
        let reduced = V3.adjusted("-sse4.1,+unheard-of,-amx-tile");
        assert!(reduced.has(Features::SSSE3 | Features::BMI2));
        assert_eq!(reduced.missing(Features::AVX), Some("avx"));
    }

    #[test]
    fn every_listed_cpu_is_known() {
        assert!(
            Features::cpu_names().all(|name| Features::of_cpu(name).is_some_and(|cpu| cpu.has(V1)))
        );
        assert_eq!(Features::of_cpu("z80"), None);
    }
}
