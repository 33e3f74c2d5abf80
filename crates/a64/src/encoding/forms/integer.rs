//! Arithmetic, logic, moves and selects on general registers.

forms! {
    "<Rd>, <Rm>" {
        MOV = 0x2a0003e0, General, "mov";
        NGC = 0x5a0003e0, General, "ngc";
        NGCS = 0x7a0003e0, General, "ngcs";
    }
    "<SP>, <Rn|SP>" {
        _ = 0x1100001f, General, "mov";
    }
    "<Rd|SP>, <SP>" {
        _ = 0x110003e0, General, "mov";
    }
    "<Rn>, <Rm>{, <shift> #<amount>}" {
        CMN = 0x2b00001f, General, "cmn";
        CMP = 0x6b00001f, General, "cmp";
    }
    "<Rd>, <Rm>{, <shift> #<amount>}" {
        NEG = 0x4b0003e0, General, "neg";
        NEGS = 0x6b0003e0, General, "negs";
    }
    "<Rd>, <Rn>, <Rm>{, <shift> #<amount>}" {
        ADD = 0x0b000000, General, "add";
        ADDS = 0x2b000000, General, "adds";
        SUB = 0x4b000000, General, "sub";
        SUBS = 0x6b000000, General, "subs";
    }
    "<Rn|SP>, #<imm12>{, lsl #<0|12>}" {
        CMN_IMMEDIATE = 0x3100001f, General, "cmn";
        CMP_IMMEDIATE = 0x7100001f, General, "cmp";
    }
    "<Rn|SP>, #<imm12>{, lsl #<0|12>}" {
        ADD_IMMEDIATE = 0x11000000, General, "add <Rd|SP>,";
        ADDS_IMMEDIATE = 0x31000000, General, "adds <Rd>,";
        SUB_IMMEDIATE = 0x51000000, General, "sub <Rd|SP>,";
        SUBS_IMMEDIATE = 0x71000000, General, "subs <Rd>,";
    }
    "<Rn|SP>, <extended>" {
        CMN_EXTENDED = 0x2b20001f, General, "cmn";
        CMP_EXTENDED = 0x6b20001f, General, "cmp";
        ADD_EXTENDED = 0x0b200000, General, "add <Rd|SP>,";
        ADDS_EXTENDED = 0x2b200000, General, "adds <Rd>,";
        SUB_EXTENDED = 0x4b200000, General, "sub <Rd|SP>,";
        SUBS_EXTENDED = 0x6b200000, General, "subs <Rd>,";
    }
    "<Rm>{, <shift|ror> #<amount>}" {
        TST = 0x6a00001f, General, "tst <Rn>,";
        MVN = 0x2a2003e0, General, "mvn <Rd>,";
    }
    "<Rd>, <Rn>, <Rm>{, <shift|ror> #<amount>}" {
        AND = 0x0a000000, General, "and";
        ORR = 0x2a000000, General, "orr";
        BIC = 0x0a200000, General, "bic";
        ORN = 0x2a200000, General, "orn";
        EOR = 0x4a000000, General, "eor";
        ANDS = 0x6a000000, General, "ands";
        EON = 0x4a200000, General, "eon";
        BICS = 0x6a200000, General, "bics";
    }
    "" {
        _ = 0x52800000, General, "mov <Rd>, #<moved>";
        _ = 0x12800000, General, "mov <Rd>, #<moved_inverted>";
        _ = 0x320003e0, General, "mov <Rd|SP>, #<moved_mask>";
    }
    "<Rd>, #<halfword>{, lsl #<hw>}" {
        MOVN = 0x12800000, General, "movn";
        MOVZ = 0x52800000, General, "movz";
        MOVK = 0x72800000, General, "movk";
    }
    "<Rn>, #<mask>" {
        TST_IMMEDIATE = 0x7200001f, General, "tst";
        AND_IMMEDIATE = 0x12000000, General, "and <Rd|SP>,";
        ORR_IMMEDIATE = 0x32000000, General, "orr <Rd|SP>,";
        EOR_IMMEDIATE = 0x52000000, General, "eor <Rd|SP>,";
        ANDS_IMMEDIATE = 0x72000000, General, "ands <Rd>,";
    }
    "<Rn>, #<inverted_mask>" {
        _ = 0x12000000, General, "bic <Rd|SP>,";
        _ = 0x32000000, General, "orn <Rd|SP>,";
        _ = 0x52000000, General, "eon <Rd|SP>,";
        _ = 0x72000000, General, "bics <Rd>,";
    }
    "" {
        ADR = 0x10000000, One, "adr <Xd>, #<address>";
        ADRP = 0x90000000, One, "adrp <Xd>, #<page>";
    }
    "<Wn>" {
        SXTB = 0x13001c00, BitField, "sxtb <Rd>,";
        SXTH = 0x13003c00, BitField, "sxth <Rd>,";
        SXTW = 0x93407c00, One, "sxtw <Xd>,";
        UXTB = 0x53001c00, One, "uxtb <Wd>,";
        UXTH = 0x53003c00, One, "uxth <Wd>,";
    }
    "<Rd>, <Rn>, #<lsr>" {
        _ = 0x13000000, BitField, "asr";
        _ = 0x53000000, BitField, "lsr";
    }
    "<Rd>, <Rn>, #<lsl>" {
        _ = 0x53000000, BitField, "lsl";
    }
    "<Rd>, <Rn>, #<immr>, #<extracted>" {
        _ = 0x13000000, BitField, "sbfx";
        _ = 0x33000000, BitField, "bfxil";
        _ = 0x53000000, BitField, "ubfx";
    }
    "<Rd>, <Rn>, #<lsb>, #<inserted>" {
        _ = 0x13000000, BitField, "sbfiz";
        _ = 0x33000000, BitField, "bfi";
        _ = 0x53000000, BitField, "ubfiz";
    }
    "<Rd>, <Rn>, #<immr>, #<imms>" {
        SBFM = 0x13000000, BitField, "sbfm";
        BFM = 0x33000000, BitField, "bfm";
        UBFM = 0x53000000, BitField, "ubfm";
    }
    "<Rd>, #<lsb>, #<inserted>" {
        _ = 0x330003e0, BitField, "bfc";
    }
    "<Xd>, <Wn>" {
        _ = 0x53001c00, One, "uxtb";
        _ = 0x53003c00, One, "uxth";
        _ = 0xd3407c00, One, "uxtw";
    }
    "#<imms>" {
        _ = 0x13800000, BitField, "ror <Rd>, <Rnm>,";
        EXTR = 0x13800000, BitField, "extr <Rd>, <Rn>, <Rm>,";
    }
    "<Rd>, <Rn>, <Rm>" {
        ADC = 0x1a000000, General, "adc";
        ADCS = 0x3a000000, General, "adcs";
        SBC = 0x5a000000, General, "sbc";
        SBCS = 0x7a000000, General, "sbcs";
        UDIV = 0x1ac00800, General, "udiv";
        SDIV = 0x1ac00c00, General, "sdiv";
        _ = 0x1ac02000, General, "lsl";
        _ = 0x1ac02400, General, "lsr";
        _ = 0x1ac02800, General, "asr";
        _ = 0x1ac02c00, General, "ror";
        LSLV = 0x1ac02000, General, "lslv";
        LSRV = 0x1ac02400, General, "lsrv";
        ASRV = 0x1ac02800, General, "asrv";
        RORV = 0x1ac02c00, General, "rorv";
        MUL = 0x1b007c00, General, "mul";
        MNEG = 0x1b00fc00, General, "mneg";
    }
    "<Rd>, <Rn>, <Rm>, <Ra>" {
        MADD = 0x1b000000, General, "madd";
        MSUB = 0x1b008000, General, "msub";
    }
    "<Xd>, <Wn>, <Wm>" {
        SMULL = 0x9b207c00, One, "smull";
        SMNEGL = 0x9b20fc00, One, "smnegl";
        UMULL = 0x9ba07c00, One, "umull";
        UMNEGL = 0x9ba0fc00, One, "umnegl";
    }
    "<Xd>, <Wn>, <Wm>, <Xa>" {
        SMADDL = 0x9b200000, One, "smaddl";
        SMSUBL = 0x9b208000, One, "smsubl";
        UMADDL = 0x9ba00000, One, "umaddl";
        UMSUBL = 0x9ba08000, One, "umsubl";
    }
    "<Xd>, <Xn>, <Xm>" {
        SMULH = 0x9b407c00, One, "smulh";
        UMULH = 0x9bc07c00, One, "umulh";
    }
    "<Rd>, <Rn>" {
        RBIT = 0x5ac00000, General, "rbit";
        REV16 = 0x5ac00400, General, "rev16";
        CLZ = 0x5ac01000, General, "clz";
        CLS = 0x5ac01400, General, "cls";
    }
    "<Wd>, <Wn>" {
        REV_W = 0x5ac00800, One, "rev";
    }
    "<Xd>, <Xn>" {
        REV_X = 0xdac00c00, One, "rev";
        REV32 = 0xdac00800, One, "rev32";
        _ = 0xdac00c00, One, "rev64";
    }
    "<Rd>, <negated>" {
        CSET = 0x1a9f07e0, General, "cset";
        CSETM = 0x5a9f03e0, General, "csetm";
    }
    "<Rd>, <Rnm>, <negated>" {
        _ = 0x1a800400, General, "cinc";
        _ = 0x5a800000, General, "cinv";
        _ = 0x5a800400, General, "cneg";
    }
    "<Rd>, <Rn>, <Rm>, <cond>" {
        CSEL = 0x1a800000, General, "csel";
        CSINC = 0x1a800400, General, "csinc";
        CSINV = 0x5a800000, General, "csinv";
        CSNEG = 0x5a800400, General, "csneg";
    }
    "<Rn>, <Rm>, #<nzcv>, <cond>" {
        CCMN = 0x3a400000, General, "ccmn";
        CCMP = 0x7a400000, General, "ccmp";
    }
    "<Rn>, #<imm5>, #<nzcv>, <cond>" {
        CCMN_IMMEDIATE = 0x3a400800, General, "ccmn";
        CCMP_IMMEDIATE = 0x7a400800, General, "ccmp";
    }
    "<Wn>" {
        SETF8 = 0x3a00080d, One, "setf8";
        SETF16 = 0x3a00480d, One, "setf16";
    }
}
