//! Every instruction form that the code generator emits. A name is the mnemonic, then an underscore
//! and a distinction where one mnemonic has several forms. [`Form`] explains the words of the
//! notation.

use crate::{Form, Shape};
use irmill_target::x86::Features;

macro_rules! forms {
    ($($feature:ident $shape:ident { $($name:ident $notation:literal,)* })*) => {
        $($(pub const $name: Form = Form::parse(Shape::$shape, $notation);)*)*
        /// Each form with its name and the feature that it needs.
        pub static ALL: &[(&str, Form, Features)] = &[$($((stringify!($name), $name, Features::$feature),)*)*];
    };
}

forms! {
    NONE Plain {
        RET "C3", CDQ "99", CQO "W 99", UD2 "0F 0B", INT3 "CC", NOP "90", PAUSE "F3 90",
        MFENCE "0F AE F0", LFENCE "0F AE E8", SFENCE "0F AE F8", XGETBV "0F 01 D0", RDTSC "0F 31",
        ENDBR64 "F3 0F 1E FA", MOVSB_REP "F3 A4", STOSB_REP "F3 AA",
    }
    NONE Op {
        ADD "03 b", OR "0B b", ADC "13 b", SBB "1B b", AND "23 b", SUB "2B b", XOR "33 b", CMP "3B b",
        ADD_TO "01 b", OR_TO "09 b", AND_TO "21 b", SUB_TO "29 b", XOR_TO "31 b",
        CMP_TO "39 b", TEST "85 b", MOV "8B b", MOV_TO "89 b", LEA "8D m", XCHG "87 b", XADD "0F C1 b",
        CMPXCHG "0F B1 b", MOVZX_8 "0F B6 r8", MOVZX_16 "0F B7", MOVSX_8 "0F BE r8", MOVSX_16 "0F BF",
        MOVSXD "W 63", IMUL "0F AF", IMUL_IMM "69 iz s", CMOVO "0F 40", BSF "0F BC", BSR "0F BD", BT "0F A3",
        SHLD_CL "0F A5", SHRD_CL "0F AD", SHLD_IMM "0F A4 ib", SHRD_IMM "0F AC ib",
    }
    NONE Unary {
        ADD_IMM "81 /0 b iz s", OR_IMM "81 /1 b iz s", ADC_IMM "81 /2 b iz s", SBB_IMM "81 /3 b iz s",
        AND_IMM "81 /4 b iz s", SUB_IMM "81 /5 b iz s", XOR_IMM "81 /6 b iz s", CMP_IMM "81 /7 b iz s",
        TEST_IMM "F7 /0 b iz", MOV_IMM "C7 /0 b iz", NOT "F7 /2 b", NEG "F7 /3 b", MUL "F7 /4 b",
        IMUL_WIDE "F7 /5 b", DIV "F7 /6 b", IDIV "F7 /7 b", INC "FF /0 b", DEC "FF /1 b",
        ROL_CL "D3 /0 b", ROR_CL "D3 /1 b", SHL_CL "D3 /4 b", SHR_CL "D3 /5 b", SAR_CL "D3 /7 b",
        ROL_IMM "C1 /0 b ib", ROR_IMM "C1 /1 b ib", SHL_IMM "C1 /4 b ib", SHR_IMM "C1 /5 b ib", SAR_IMM "C1 /7 b ib",
        BT_IMM "0F BA /4 ib", BTS_IMM "0F BA /5 ib",
        SETO "0F 90 /0 fixed r8", CALL "FF /2 fixed", JMP "FF /4 fixed", PUSH "FF /6 fixed", POP "8F /0 fixed",
        PREFETCHNTA "0F 18 /0 fixed m", PREFETCHT0 "0F 18 /1 fixed m", PREFETCHT1 "0F 18 /2 fixed m",
        PREFETCHT2 "0F 18 /3 fixed m", LDMXCSR "0F AE /2 fixed m", STMXCSR "0F AE /3 fixed m",
        CLFLUSH "0F AE /7 fixed m",
    }
    CX16 Unary { CMPXCHG16B "W 0F C7 /1 fixed m", }
    POPCNT Op { POPCNT "F3 0F B8", }
    LZCNT Op { LZCNT "F3 0F BD", }
    BMI Op { TZCNT "F3 0F BC", }
    CRC32 Op { CRC32_8 "F2 0F38 F0 r8", CRC32 "F2 0F38 F1", }
    // For the shifts, `BZHI` and `BEXTR`, the first source is the count.
    BMI Vec3 { ANDN "0F38 F2 vex gpr", BEXTR "0F38 F7 vex gpr", }
    BMI2 Vec3 {
        BZHI "0F38 F5 vex gpr", PDEP "F2 0F38 F5 vex gpr", PEXT "F3 0F38 F5 vex gpr", SHLX "66 0F38 F7 vex gpr",
        SHRX "F2 0F38 F7 vex gpr", SARX "F3 0F38 F7 vex gpr",
    }

    X87 Plain { FCHS "D9 E0", FABS "D9 E1", FSQRT "D9 FA", FLDZ "D9 EE", FLD1 "D9 E8", }
    X87 X87 {
        FADDP "DE C0", FMULP "DE C8", FSUBP "DE E8", FDIVP "DE F8", FUCOMIP "DF E8", FSTP "DD D8",
        FSUBRP "DE E0", FDIVRP "DE F0", FLD "D9 C0", FXCH "D9 C8",
        FADD "D8 C0", FMUL "D8 C8", FSUB "D8 E0", FSUBR "D8 E8", FDIV "D8 F0", FDIVR "D8 F8",
    }
    X87 Unary {
        FLD_32 "D9 /0 fixed m", FLD_64 "DD /0 fixed m", FLD_80 "DB /5 fixed m", FSTP_32 "D9 /3 fixed m",
        FSTP_64 "DD /3 fixed m", FSTP_80 "DB /7 fixed m", FILD_64 "DF /5 fixed m", FISTP_64 "DF /7 fixed m",
        FLDCW "D9 /5 fixed m", FNSTCW "D9 /7 fixed m",
    }

    SSE2 Vec2 {
        MOVAPS "0F 28", MOVUPS "0F 10", MOVUPS_TO "0F 11", MOVSS "F3 0F 10 m",
        MOVSS_TO "F3 0F 11 m", MOVSD "F2 0F 10 m", MOVSD_TO "F2 0F 11 m", MOVD "66 0F 6E gpr", MOVD_TO "66 0F 7E gpr",
        UCOMISS "0F 2E", UCOMISD "66 0F 2E",
        CVTTSS2SI "F3 0F 2C gpr", CVTTSD2SI "F2 0F 2C gpr", CVTSS2SI "F3 0F 2D gpr", CVTSD2SI "F2 0F 2D gpr",
        CVTDQ2PS "0F 5B", CVTPS2DQ "66 0F 5B", CVTTPS2DQ "F3 0F 5B", CVTDQ2PD "F3 0F E6", CVTPD2DQ "F2 0F E6",
        CVTTPD2DQ "66 0F E6", CVTPS2PD "0F 5A", CVTPD2PS "66 0F 5A", SQRTPS "0F 51", SQRTPD "66 0F 51",
        RSQRTPS "0F 52", RCPPS "0F 53", MOVMSKPS "0F 50 r gpr", MOVMSKPD "66 0F 50 r gpr", PMOVMSKB "66 0F D7 r gpr",
        PSHUFD "66 0F 70 ib", PSHUFLW "F2 0F 70 ib", PSHUFHW "F3 0F 70 ib", PEXTRW "66 0F C5 ib r gpr",
    }
    SSE2 Vec3 {
        ADDSS "F3 0F 58", ADDSD "F2 0F 58", ADDPS "0F 58", ADDPD "66 0F 58",
        MULSS "F3 0F 59", MULSD "F2 0F 59", MULPS "0F 59", MULPD "66 0F 59",
        SUBSS "F3 0F 5C", SUBSD "F2 0F 5C", SUBPS "0F 5C", SUBPD "66 0F 5C",
        DIVSS "F3 0F 5E", DIVSD "F2 0F 5E", DIVPS "0F 5E", DIVPD "66 0F 5E",
        MINSS "F3 0F 5D", MINSD "F2 0F 5D", MINPS "0F 5D", MINPD "66 0F 5D",
        MAXSS "F3 0F 5F", MAXSD "F2 0F 5F", MAXPS "0F 5F", MAXPD "66 0F 5F",
        CMPSS "F3 0F C2 ib", CMPSD "F2 0F C2 ib", CMPPS "0F C2 ib", CMPPD "66 0F C2 ib",
        SQRTSS "F3 0F 51", SQRTSD "F2 0F 51", RSQRTSS "F3 0F 52", RCPSS "F3 0F 53",
        CVTSS2SD "F3 0F 5A", CVTSD2SS "F2 0F 5A", CVTSI2SS "F3 0F 2A gpr", CVTSI2SD "F2 0F 2A gpr",
        ANDPS "0F 54", ANDNPS "0F 55", ORPS "0F 56", XORPS "0F 57", SHUFPS "0F C6 ib",
        PINSRW "66 0F C4 ib gpr",
        PADDB "66 0F FC", PADDW "66 0F FD", PADDD "66 0F FE", PADDQ "66 0F D4",
        PSUBB "66 0F F8", PSUBW "66 0F F9", PSUBD "66 0F FA", PSUBQ "66 0F FB",
        PADDSB "66 0F EC", PADDSW "66 0F ED", PADDUSB "66 0F DC", PADDUSW "66 0F DD",
        PSUBSB "66 0F E8", PSUBSW "66 0F E9", PSUBUSB "66 0F D8", PSUBUSW "66 0F D9",
        PMULLW "66 0F D5", PMULHW "66 0F E5", PMULHUW "66 0F E4", PMULUDQ "66 0F F4", PMADDWD "66 0F F5",
        PSADBW "66 0F F6", PAVGB "66 0F E0", PAVGW "66 0F E3",
        PMINUB "66 0F DA", PMAXUB "66 0F DE", PMINSW "66 0F EA", PMAXSW "66 0F EE",
        PAND "66 0F DB", PANDN "66 0F DF", POR "66 0F EB", PXOR "66 0F EF",
        PCMPEQB "66 0F 74", PCMPEQW "66 0F 75", PCMPEQD "66 0F 76",
        PCMPGTB "66 0F 64", PCMPGTW "66 0F 65", PCMPGTD "66 0F 66",
        PSLLW "66 0F F1", PSLLD "66 0F F2", PSLLQ "66 0F F3", PSRLW "66 0F D1", PSRLD "66 0F D2", PSRLQ "66 0F D3",
        PSRAW "66 0F E1", PSRAD "66 0F E2", PACKSSWB "66 0F 63", PACKSSDW "66 0F 6B", PACKUSWB "66 0F 67",
        PUNPCKLBW "66 0F 60", PUNPCKLWD "66 0F 61", PUNPCKLDQ "66 0F 62", PUNPCKLQDQ "66 0F 6C",
        PUNPCKHBW "66 0F 68", PUNPCKHWD "66 0F 69", PUNPCKHDQ "66 0F 6A", PUNPCKHQDQ "66 0F 6D",
    }
    SSE2 VecShift {
        PSLLW_IMM "66 0F 71 /6", PSLLD_IMM "66 0F 72 /6", PSLLQ_IMM "66 0F 73 /6", PSLLDQ "66 0F 73 /7",
        PSRLW_IMM "66 0F 71 /2", PSRLD_IMM "66 0F 72 /2", PSRLQ_IMM "66 0F 73 /2", PSRLDQ "66 0F 73 /3",
        PSRAW_IMM "66 0F 71 /4", PSRAD_IMM "66 0F 72 /4",
    }
    SSE3 Vec3 {
        ADDSUBPS "F2 0F D0", ADDSUBPD "66 0F D0", HADDPS "F2 0F 7C", HADDPD "66 0F 7C", HSUBPS "F2 0F 7D",
        HSUBPD "66 0F 7D",
    }
    SSSE3 Vec2 { PABSB "66 0F38 1C", PABSW "66 0F38 1D", PABSD "66 0F38 1E", }
    SSSE3 Vec3 {
        PSHUFB "66 0F38 00", PHADDW "66 0F38 01", PHADDD "66 0F38 02", PHADDSW "66 0F38 03", PMADDUBSW "66 0F38 04",
        PHSUBW "66 0F38 05", PHSUBD "66 0F38 06", PHSUBSW "66 0F38 07", PSIGNB "66 0F38 08", PSIGNW "66 0F38 09",
        PSIGND "66 0F38 0A", PMULHRSW "66 0F38 0B", PALIGNR "66 0F3A 0F ib",
    }
    SSE41 Vec2 {
        PTEST "66 0F38 17", ROUNDPS "66 0F3A 08 ib", ROUNDPD "66 0F3A 09 ib", PHMINPOSUW "66 0F38 41",
        PEXTRB "66 0F3A 14 ib gpr", PEXTRD "66 0F3A 16 ib gpr",
        PMOVSXBW "66 0F38 20", PMOVSXBD "66 0F38 21", PMOVSXBQ "66 0F38 22", PMOVSXWD "66 0F38 23",
        PMOVSXWQ "66 0F38 24", PMOVSXDQ "66 0F38 25", PMOVZXBW "66 0F38 30", PMOVZXBD "66 0F38 31",
        PMOVZXBQ "66 0F38 32", PMOVZXWD "66 0F38 33", PMOVZXWQ "66 0F38 34", PMOVZXDQ "66 0F38 35",
    }
    SSE41 Vec3 {
        ROUNDSS "66 0F3A 0A ib", ROUNDSD "66 0F3A 0B ib", PCMPEQQ "66 0F38 29", PMULDQ "66 0F38 28",
        PACKUSDW "66 0F38 2B", PMINSB "66 0F38 38", PMINSD "66 0F38 39", PMINUW "66 0F38 3A", PMINUD "66 0F38 3B",
        PMAXSB "66 0F38 3C", PMAXSD "66 0F38 3D", PMAXUW "66 0F38 3E", PMAXUD "66 0F38 3F", PMULLD "66 0F38 40",
        PBLENDW "66 0F3A 0E ib", PINSRB "66 0F3A 20 ib gpr", PINSRD "66 0F3A 22 ib gpr",
        INSERTPS "66 0F3A 21 ib", DPPS "66 0F3A 40 ib", DPPD "66 0F3A 41 ib", MPSADBW "66 0F3A 42 ib",
    }
    SSE42 Vec3 { PCMPGTQ "66 0F38 37", }
    AES Vec2 { AESIMC "66 0F38 DB", AESKEYGENASSIST "66 0F3A DF ib", }
    AES Vec3 { AESENC "66 0F38 DC", AESENCLAST "66 0F38 DD", AESDEC "66 0F38 DE", AESDECLAST "66 0F38 DF", }
    PCLMUL Vec3 { PCLMULQDQ "66 0F3A 44 ib", }
    SHA Vec3 {
        SHA1RNDS4 "0F3A CC ib sse", SHA1NEXTE "0F38 C8 sse", SHA1MSG1 "0F38 C9 sse", SHA1MSG2 "0F38 CA sse",
        SHA256MSG1 "0F38 CC sse", SHA256MSG2 "0F38 CD sse",
    }
    AVX Plain { VZEROUPPER "0F 77 vex", VZEROALL "0F 77 vex y", }
    AVX Vec2 { VEXTRACTF128 "66 0F3A 19 ib vex y", VTESTPS "66 0F38 0E vex", VTESTPD "66 0F38 0F vex", }
    AVX Vec3 { VINSERTF128 "66 0F3A 18 ib vex y", VPERMILPS "66 0F38 0C vex", VPERMILPD "66 0F38 0D vex", }
    // The first source is the mask.
    AVX Vec3 {
        VMASKMOVPS "66 0F38 2C vex m", VMASKMOVPD "66 0F38 2D vex m", VMASKMOVPS_TO "66 0F38 2E vex m",
        VMASKMOVPD_TO "66 0F38 2F vex m",
    }
    AVX Vec3 { VPERM2F128 "66 0F3A 06 ib vex y", }
    // The upper half of the immediate is the register of the mask.
    AVX Vec3 { VBLENDVPS "66 0F3A 4A ib vex", VBLENDVPD "66 0F3A 4B ib vex", VPBLENDVB "66 0F3A 4C ib vex", }
    F16C Vec2 { VCVTPS2PH "66 0F3A 1D ib vex", }
    FMA Vec3 {
        VFMADD213SS "66 0F38 A9 vex", VFMADD213SD "W 66 0F38 A9 vex", VFMADD213PS "66 0F38 A8 vex",
        VFMADD213PD "W 66 0F38 A8 vex",
        VFMSUB213SS "66 0F38 AB vex", VFMSUB213SD "W 66 0F38 AB vex", VFMSUB213PS "66 0F38 AA vex",
        VFMSUB213PD "W 66 0F38 AA vex",
        VFNMADD213SS "66 0F38 AD vex", VFNMADD213SD "W 66 0F38 AD vex", VFNMADD213PS "66 0F38 AC vex",
        VFNMADD213PD "W 66 0F38 AC vex",
        VFNMSUB213SS "66 0F38 AF vex", VFNMSUB213SD "W 66 0F38 AF vex", VFNMSUB213PS "66 0F38 AE vex",
        VFNMSUB213PD "W 66 0F38 AE vex",
    }
    AVX2 Vec2 {
        VPBROADCASTB "66 0F38 78 vex", VPBROADCASTW "66 0F38 79 vex", VPBROADCASTD "66 0F38 58 vex",
        VPBROADCASTQ "66 0F38 59 vex", VPERMQ "W 66 0F3A 00 ib vex y",
    }
    AVX2 Vec3 {
        VPSLLVD "66 0F38 47 vex", VPSLLVQ "W 66 0F38 47 vex", VPSRLVD "66 0F38 45 vex", VPSRLVQ "W 66 0F38 45 vex",
        VPSRAVD "66 0F38 46 vex", VPERMD "66 0F38 36 vex y", VPERMPS "66 0F38 16 vex y",
    }
}
