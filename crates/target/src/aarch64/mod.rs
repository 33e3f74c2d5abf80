//! The AArch64 features that change the code we emit, and the CPUs that have them.
//!
//! A version of the architecture, such as `+v8.2a`, stands for the features that it requires.

mod vectors;

pub use vectors::Vectors;

use crate::features::features;

features! {
    0 FP "fp-armv8" [],
    1 NEON "neon" [FP],
    2 LSE "lse" [],
    3 OUTLINE_ATOMICS "outline-atomics" [],
    4 RCPC "rcpc" [],
    5 CRC "crc" [],
    6 AES "aes" [NEON],
    7 SHA2 "sha2" [NEON],
    8 SHA3 "sha3" [SHA2],
    9 SM4 "sm4" [NEON],
    10 FULLFP16 "fullfp16" [FP],
    11 FP16FML "fp16fml" [FULLFP16 NEON],
    12 DOTPROD "dotprod" [NEON],
    13 RDM "rdm" [NEON],
    14 I8MM "i8mm" [NEON],
    15 BF16 "bf16" [NEON],
    16 STRICT_ALIGN "strict-align" [],
    17 PAUTH "pauth" [],
    18 JSCONV "jsconv" [FP],
    19 COMPLXNUM "complxnum" [NEON],
    20 FPTOINT "fptoint" [FP],
    21 RAND "rand" [],
    22 RESERVE_X18 "reserve-x18" [],
}

const V8: Features = Features::NEON;
const V8_1: Features = V8
    .with(Features::CRC)
    .with(Features::LSE)
    .with(Features::RDM);
const V8_3: Features = V8_1
    .with(Features::RCPC)
    .with(Features::PAUTH)
    .with(Features::JSCONV)
    .with(Features::COMPLXNUM);
const V8_4: Features = V8_3.with(Features::DOTPROD);
const V8_5: Features = V8_4.with(Features::FPTOINT);
const MATRICES: Features = Features::I8MM.with(Features::BF16);
const V8_6: Features = V8_5.with(MATRICES);

const CRYPTO: Features = Features::AES.with(Features::SHA2);
const CORTEX_A53: Features = CRYPTO.with(Features::CRC);
const CARMEL: Features = V8_1.with(CRYPTO).with(Features::FULLFP16);
const CORTEX_A55: Features = CARMEL.with(Features::DOTPROD).with(Features::RCPC);
const APPLE_A13: Features = V8_4
    .with(CRYPTO)
    .with(Features::SHA3)
    .with(Features::FP16FML);
const CORTEX_A710: Features = V8_6.with(Features::FP16FML);

const CPUS: &[(Features, &str)] = &[
    (V8, "generic"),
    (CRYPTO, "cyclone apple-a7 apple-a8 apple-a9"),
    (
        CORTEX_A53,
        "cortex-a34 cortex-a35 cortex-a53 cortex-a57 cortex-a72 cortex-a73 exynos-m3 kryo thunderx \
         thunderxt81 thunderxt83 thunderxt88",
    ),
    (CORTEX_A53.with(Features::RDM), "apple-a10 falkor"),
    (V8_1.with(CRYPTO), "thunderx2t99"),
    (CARMEL, "carmel a64fx apple-a11"),
    (CARMEL.with(Features::DOTPROD), "exynos-m4 exynos-m5 tsv110"),
    (
        CORTEX_A55,
        "cortex-a55 cortex-a65 cortex-a65ae cortex-a75 cortex-a76 cortex-a76ae cortex-a77 \
         cortex-a78 cortex-a78ae cortex-x1 neoverse-e1 neoverse-n1",
    ),
    (CORTEX_A55.with(Features::PAUTH), "cortex-a78c cortex-x1c"),
    (V8_3.with(CRYPTO), "thunderx3t110 saphira"),
    (V8_3.with(CARMEL), "apple-a12 apple-s4 apple-s5"),
    (V8_4.with(Features::FP16FML), "cortex-r82 cortex-r82ae"),
    (APPLE_A13, "apple-a13 apple-s6 apple-s7 apple-s8"),
    (APPLE_A13.with(Features::FPTOINT), "apple-a14 apple-m1"),
    (
        APPLE_A13
            .with(MATRICES)
            .with(Features::SM4)
            .with(Features::RAND),
        "neoverse-v1 neoverse-512tvb",
    ),
    (
        APPLE_A13.with(V8_6),
        "apple-a15 apple-a16 apple-a17 apple-a18 apple-a19 apple-m2 apple-m3 apple-m4 apple-m5 \
         apple-s9 apple-s10 ampere1",
    ),
    (
        APPLE_A13.with(V8_6).with(Features::SM4),
        "ampere1a ampere1b ampere1c oryon-1 grace gb10 olympus fujitsu-monaka",
    ),
    (
        CORTEX_A710,
        "cortex-a320 cortex-a510 cortex-a520 cortex-a520ae cortex-a710 cortex-a715 cortex-a720 \
         cortex-a720ae cortex-a725 cortex-x2 cortex-x3 cortex-x4 cortex-x925 c1-nano c1-pro \
         c1-premium c1-ultra neoverse-n2 cobalt-100",
    ),
    (
        CORTEX_A710.with(Features::RAND),
        "neoverse-n3 neoverse-v2 neoverse-v3 neoverse-v3ae",
    ),
];

impl Features {
    /// What every AArch64 CPU that runs Linux has.
    pub const BASELINE: Features = V8;

    fn of_host() -> Features {
        #[cfg(target_arch = "aarch64")]
        {
            macro_rules! detected {
                ($($name:tt $feature:ident)*) => {
                    V8 $(| if std::arch::is_aarch64_feature_detected!($name) { Features::$feature } else { Features::NONE })*
                };
            }
            detected! {
                "lse" LSE "rcpc" RCPC "crc" CRC "aes" AES "sha2" SHA2 "sha3" SHA3 "sm4" SM4 "fp16" FULLFP16
                "fhm" FP16FML "dotprod" DOTPROD "rdm" RDM "i8mm" I8MM "bf16" BF16 "paca" PAUTH "jsconv" JSCONV
                "fcma" COMPLXNUM "frintts" FPTOINT "rand" RAND
            }
        }
        #[cfg(not(target_arch = "aarch64"))]
        V8
    }
}

/// What a version of the architecture, or a feature that we never use, brings in.
fn also_enabled(name: &str) -> Features {
    match name {
        "v8.1a" | "v8.2a" => V8_1,
        "v8.3a" | "v8r" => V8_3,
        "v8.4a" => V8_4,
        "v8.5a" | "v9a" => V8_5,
        _ if name.starts_with("v8.") || name.starts_with("v9.") => V8_6,
        "crypto" => CRYPTO,
        "lse128" => Features::LSE,
        "rcpc-immo" | "rcpc3" => Features::RCPC,
        _ if name.starts_with("sve") => Features::FULLFP16,
        _ => Features::NONE,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_follow_implications_both_ways() {
        let features = Features::BASELINE.adjusted("+v8.4a,+sha3");
        assert!(features.has(Features::LSE | Features::DOTPROD | Features::SHA2));
        let reduced = features.adjusted("-fp-armv8,-unheard-of");
        assert!(reduced.has(Features::LSE | Features::CRC));
        assert_eq!(reduced.missing(Features::SHA2), Some("sha2"));
    }

    #[test]
    fn every_listed_cpu_has_the_baseline() {
        for name in Features::cpu_names() {
            assert!(Features::of_cpu(name).is_some_and(|cpu| cpu.has(V8)) && !name.is_empty());
        }
    }
}
