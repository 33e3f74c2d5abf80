//! Advanced SIMD: constants, moves of lanes, permutations and bitwise logic.

use crate::encoding::variants::sets::*;

forms! {
    "<Vd>.<T>, <Vnm>.<T>" {
        _ = 0x0ea01c00, Wide(B), "mov";
    }
    "<Vd>.<T>, <Vn>.<T>, <Vm>.<T>" {
        AND_VECTOR = 0x0e201c00, Wide(B), "and";
        EOR_VECTOR = 0x2e201c00, Wide(B), "eor";
        BIC_VECTOR = 0x0e601c00, Wide(B), "bic";
        BSL_VECTOR = 0x2e601c00, Wide(B), "bsl";
        ORR_VECTOR = 0x0ea01c00, Wide(B), "orr";
        BIT_VECTOR = 0x2ea01c00, Wide(B), "bit";
        ORN_VECTOR = 0x0ee01c00, Wide(B), "orn";
        BIF_VECTOR = 0x2ee01c00, Wide(B), "bif";
    }
    "<Vd>.<T>, <Vnm>.<T>" {
        _ = 0x0ea01c00, Wide(HSD | D1), "mov";
    }
    "<Vd>.<T>, <Vn>.<T>" {
        MVN_VECTOR = 0x2e205800, Wide(B), "mvn";
        _ = 0x2e205800, Wide(B), "not";
        RBIT_VECTOR = 0x2e605800, Wide(B), "rbit";
        REV16_VECTOR = 0x0e201800, Wide(B), "rev16";
        REV32_VECTOR = 0x2e200800, Lanes(BH), "rev32";
        REV64_VECTOR = 0x0e200800, Lanes(BHS), "rev64";
    }
    "<Vd>.<T>, <Vn>.<T>, <Vm>.<T>" {
        UZP1_VECTOR = 0x0e001800, Lanes(BHSD), "uzp1";
        TRN1_VECTOR = 0x0e002800, Lanes(BHSD), "trn1";
        ZIP1_VECTOR = 0x0e003800, Lanes(BHSD), "zip1";
        UZP2_VECTOR = 0x0e005800, Lanes(BHSD), "uzp2";
        TRN2_VECTOR = 0x0e006800, Lanes(BHSD), "trn2";
        ZIP2_VECTOR = 0x0e007800, Lanes(BHSD), "zip2";
    }
    "<Vd>.<T>, <Vn>.<T>, <Vm>.<T>, #<byte_index>" {
        EXT_VECTOR = 0x2e000000, Wide(B), "ext";
    }
    "<Vd>.<T>, <table1>, <Vm>.<T>" {
        TBL_VECTOR = 0x0e000000, Wide(B), "tbl";
        TBX_VECTOR = 0x0e001000, Wide(B), "tbx";
    }
    "<Vd>.<T>, <table2>, <Vm>.<T>" {
        TBL_OF_2_VECTOR = 0x0e002000, Wide(B), "tbl";
        TBX_OF_2_VECTOR = 0x0e003000, Wide(B), "tbx";
    }
    "<Vd>.<T>, <table3>, <Vm>.<T>" {
        TBL_OF_3_VECTOR = 0x0e004000, Wide(B), "tbl";
        TBX_OF_3_VECTOR = 0x0e005000, Wide(B), "tbx";
    }
    "<Vd>.<T>, <table4>, <Vm>.<T>" {
        TBL_OF_4_VECTOR = 0x0e006000, Wide(B), "tbl";
        TBX_OF_4_VECTOR = 0x0e007000, Wide(B), "tbx";
    }
    "<Vd>.<T>, <Rn>" {
        DUP_GENERAL = 0x0e000c00, Elements(BHSD), "dup";
    }
    "<Vn>.<Ts>[<index>]" {
        DUP_ELEMENT = 0x0e000400, Elements(BHSD), "dup <Vd>.<T>,";
        _ = 0x5e000400, Elements(scalar(BHSD)), "mov <Fd>,";
        DUP_SCALAR = 0x5e000400, Elements(scalar(BHSD)), "dup <Fd>,";
        SMOV_W = 0x0e002c00, Elements(scalar(BH)), "smov <Wd>,";
        SMOV_X = 0x4e002c00, Elements(scalar(BHS)), "smov <Xd>,";
        _ = 0x0e003c00, Elements(scalar(S)), "mov <Wd>,";
        _ = 0x4e003c00, Elements(scalar(D)), "mov <Xd>,";
        UMOV_W = 0x0e003c00, Elements(scalar(BHS)), "umov <Wd>,";
        UMOV_X = 0x4e003c00, Elements(scalar(D)), "umov <Xd>,";
    }
    "<Vd>.<Ts>[<index>], <Rn>" {
        _ = 0x4e001c00, Elements(scalar(BHSD)), "mov";
        INS_GENERAL = 0x4e001c00, Elements(scalar(BHSD)), "ins";
    }
    "<Vd>.<Ts>[<index>], <Vn>.<Ts>[<source_index>]" {
        _ = 0x6e000400, Elements(scalar(BHSD)), "mov";
        INS_ELEMENT = 0x6e000400, Elements(scalar(BHSD)), "ins";
    }
    "<Vd>.<T>, #<imm8>{, lsl #<byte_shift>}" {
        MOVI_8 = 0x0f00e400, Wide(B), "movi";
        MOVI_16 = 0x0f008400, Wide(H), "movi";
        MVNI_16 = 0x2f008400, Wide(H), "mvni";
        ORR_16 = 0x0f009400, Wide(H), "orr";
        BIC_16 = 0x2f009400, Wide(H), "bic";
        MOVI_32 = 0x0f000400, Wide(S), "movi";
        MVNI_32 = 0x2f000400, Wide(S), "mvni";
        ORR_32 = 0x0f001400, Wide(S), "orr";
        BIC_32 = 0x2f001400, Wide(S), "bic";
    }
    "<Vd>.<T>, #<imm8>, msl #<8|16>" {
        MOVI_ONES = 0x0f00c400, Wide(S), "movi";
        MVNI_ONES = 0x2f00c400, Wide(S), "mvni";
    }
    "#<byte_mask>" {
        _ = 0x2f00e400, One, "movi <Dd>,";
        MOVI_64 = 0x2f00e400, Wide(D), "movi <Vd>.<T>,";
    }
    "<Vd>.<T>, #<vector_float>" {
        FMOV_16 = 0x0f00fc00, Wide(H), "fmov";
        FMOV_32 = 0x0f00f400, Wide(S), "fmov";
        FMOV_64 = 0x6f00f400, Wide(D), "fmov";
    }
}
