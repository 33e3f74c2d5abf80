//! Checksums, ciphers and hashes.

forms! {
    "<Wd>, <Wn>, <Wm>" {
        CRC32B = 0x1ac04000, One, "crc32b";
        CRC32H = 0x1ac04400, One, "crc32h";
        CRC32W = 0x1ac04800, One, "crc32w";
        CRC32CB = 0x1ac05000, One, "crc32cb";
        CRC32CH = 0x1ac05400, One, "crc32ch";
        CRC32CW = 0x1ac05800, One, "crc32cw";
    }
    "<Wd>, <Wn>, <Xm>" {
        CRC32X = 0x9ac04c00, One, "crc32x";
        CRC32CX = 0x9ac05c00, One, "crc32cx";
    }
    "<Vd>.16b, <Vn>.16b" {
        AESE = 0x4e284800, One, "aese";
        AESD = 0x4e285800, One, "aesd";
        AESMC = 0x4e286800, One, "aesmc";
        AESIMC = 0x4e287800, One, "aesimc";
    }
    "<Sd>, <Sn>" {
        SHA1H = 0x5e280800, One, "sha1h";
    }
    "<Qd>, <Sn>, <Vm>.4s" {
        SHA1C = 0x5e000000, One, "sha1c";
        SHA1P = 0x5e001000, One, "sha1p";
        SHA1M = 0x5e002000, One, "sha1m";
    }
    "<Qd>, <Qn>, <Vm>.4s" {
        SHA256H = 0x5e004000, One, "sha256h";
        SHA256H2 = 0x5e005000, One, "sha256h2";
    }
    "<Vd>.4s, <Vn>.4s" {
        SHA1SU1 = 0x5e281800, One, "sha1su1";
        SHA256SU0 = 0x5e282800, One, "sha256su0";
        SM4E = 0xcec08400, One, "sm4e";
    }
    "<Vd>.4s, <Vn>.4s, <Vm>.4s" {
        SHA1SU0 = 0x5e003000, One, "sha1su0";
        SHA256SU1 = 0x5e006000, One, "sha256su1";
        SM3PARTW1 = 0xce60c000, One, "sm3partw1";
        SM3PARTW2 = 0xce60c400, One, "sm3partw2";
        SM4EKEY = 0xce60c800, One, "sm4ekey";
    }
    "<Qd>, <Qn>, <Vm>.2d" {
        SHA512H = 0xce608000, One, "sha512h";
        SHA512H2 = 0xce608400, One, "sha512h2";
    }
    "<Vd>.2d, <Vn>.2d" {
        SHA512SU0 = 0xcec08000, One, "sha512su0";
    }
    "<Vd>.2d, <Vn>.2d, <Vm>.2d" {
        SHA512SU1 = 0xce608800, One, "sha512su1";
        RAX1 = 0xce608c00, One, "rax1";
    }
    "<Vd>.2d, <Vn>.2d, <Vm>.2d, #<imm6>" {
        XAR = 0xce800000, One, "xar";
    }
    "<Vd>.16b, <Vn>.16b, <Vm>.16b, <Va>.16b" {
        EOR3 = 0xce000000, One, "eor3";
        BCAX = 0xce200000, One, "bcax";
    }
    "<Vd>.4s, <Vn>.4s, <Vm>.4s, <Va>.4s" {
        SM3SS1 = 0xce400000, One, "sm3ss1";
    }
    "<Vd>.4s, <Vn>.4s, <Vm>.s[<word>]" {
        SM3TT1A = 0xce408000, One, "sm3tt1a";
        SM3TT1B = 0xce408400, One, "sm3tt1b";
        SM3TT2A = 0xce408800, One, "sm3tt2a";
        SM3TT2B = 0xce408c00, One, "sm3tt2b";
    }
}
