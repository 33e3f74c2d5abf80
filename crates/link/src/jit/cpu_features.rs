//! `__cpu_features2`, which `__builtin_cpu_supports` reads for all but the oldest features. Only
//! the static runtime of a C compiler has it. AMX, APX and AVX10, which we cannot compile, read as absent.

use std::sync::LazyLock;

const EAX: usize = 0;
const EBX: usize = 1;
const ECX: usize = 2;
const EDX: usize = 3;

/// The bits of a register of `cpuid`, each with its bit in the variable.
type Bits = &'static [(u32, u32)];

/// The features that the standard library does not detect, by leaf, subleaf and register.
#[rustfmt::skip]
const FROM_CPUID: [(u32, u32, usize, Bits); 9] = [
    (7, 0, EBX, &[(0, 18), (2, 41), (23, 11), (24, 12)]),
    (7, 0, ECX, &[(4, 32), (5, 47), (7, 43), (22, 36), (25, 10), (27, 28), (28, 27), (29, 16)]),
    (7, 0, EDX, &[(5, 56), (14, 40), (16, 45), (18, 31)]),
    (7, 1, EAX, &[(3, 73), (7, 70), (22, 57)]),
    (7, 1, EDX, &[(14, 72)]),
    (0x14, 0, EBX, &[(4, 35)]),
    (0x8000_0001, 0, ECX, &[(0, 22), (8, 34), (15, 24), (29, 29)]),
    (0x8000_0001, 0, EDX, &[(29, 23)]),
    (0x8000_0008, 0, EBX, &[(0, 13), (9, 48)]),
];

fn from_cpuid() -> u128 {
    use std::arch::x86_64::{__cpuid, __cpuid_count};
    let mut features = 0;
    for (leaf, subleaf, register, bits) in FROM_CPUID {
        if leaf <= __cpuid(leaf & 0x8000_0000).eax {
            let found = __cpuid_count(leaf, subleaf);
            let word = [found.eax, found.ebx, found.ecx, found.edx][register];
            for (from, to) in bits {
                features |= u128::from(word >> from & 1) << to;
            }
        }
    }
    features
}

/// Sets each bit whose features are all present.
macro_rules! bits {
    ($($($feature:tt)&+ => $bit:literal,)*) => {
        0 $(| u128::from($(std::arch::is_x86_feature_detected!($feature))&&+) << $bit)*
    };
}

static FEATURES: LazyLock<u128> = LazyLock::new(|| {
    let features: u128 = bits! {
        "gfni" => 0,
        "vpclmulqdq" => 1,
        "avx512vnni" => 2,
        "avx512bitalg" => 3,
        "avx512bf16" => 4,
        "avx512vp2intersect" => 5,
        "adx" => 8,
        "cmpxchg16b" => 14,
        "f16c" => 17,

        "lzcnt" => 25,
        "movbe" => 26,
        "rdrand" => 37,
        "rdseed" => 38,
        "rtm" => 39,
        "sha" => 42,
        "tbm" => 44,
        "vaes" => 46,
        "xsave" => 49,
        "xsavec" => 50,
        "xsaveopt" => 51,
        "xsaves" => 52,
        "kl" => 58,
        "widekl" => 60,
        "avxvnni" => 61,
        "avx512fp16" => 62,
        "avxifma" => 67,
        "avxvnniint8" => 68,
        "avxneconvert" => 69,
        "avxvnniint16" => 75,
        "sm3" => 76,
        "sha512" => 77,
        "sm4" => 78,
    };
    let levels: u128 = bits! {
        "sse2" => 63,
        "cmpxchg16b" & "popcnt" & "sse4.2" => 64,
        "avx2" & "bmi1" & "bmi2" & "f16c" & "fma" & "lzcnt" & "movbe" => 65,
        "avx512f" & "avx512bw" & "avx512cd" & "avx512dq" & "avx512vl" => 66,
    };
    features | levels | from_cpuid()
});

pub fn address() -> *const () {
    std::ptr::from_ref::<u128>(&FEATURES).cast()
}
