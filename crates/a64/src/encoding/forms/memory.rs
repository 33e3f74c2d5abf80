//! Loads, stores and atomics.

use crate::encoding::variants::sets::*;

forms! {
    "[<Xn|SP>{, #<pimm>}]" {
        STR = 0x39000000, Access(BHSD), "str<bh> <Rt>,";
        LDR = 0x39400000, Access(BHSD), "ldr<bh> <Rt>,";
        LDRS_X = 0x39800000, Access(BHS), "ldrs<bhw> <Xt>,";
        LDRS_W = 0x39c00000, Access(BH), "ldrs<bh> <Wt>,";
        STR_VECTOR = 0x3d000000, Access(BHSD | Q), "str <Ft>,";
        LDR_VECTOR = 0x3d400000, Access(BHSD | Q), "ldr <Ft>,";
        PRFM = 0xf9800000, One, "prfm <prfop>,";
    }
    "[<Xn|SP>, <register_offset>]" {
        STR_REGISTER = 0x38200800, Access(BHSD), "str<bh> <Rt>,";
        LDR_REGISTER = 0x38600800, Access(BHSD), "ldr<bh> <Rt>,";
        LDRS_X_REGISTER = 0x38a00800, Access(BHS), "ldrs<bhw> <Xt>,";
        LDRS_W_REGISTER = 0x38e00800, Access(BH), "ldrs<bh> <Wt>,";
        STR_VECTOR_REGISTER = 0x3c200800, Access(BHSD | Q), "str <Ft>,";
        LDR_VECTOR_REGISTER = 0x3c600800, Access(BHSD | Q), "ldr <Ft>,";
        PRFM_REGISTER = 0xf8a00800, One, "prfm <prfop>,";
    }
    "[<Xn|SP>, #<simm9>]!" {
        STR_PRE = 0x38000c00, Access(BHSD), "str<bh> <Rt>,";
        LDR_PRE = 0x38400c00, Access(BHSD), "ldr<bh> <Rt>,";
        LDRS_X_PRE = 0x38800c00, Access(BHS), "ldrs<bhw> <Xt>,";
        LDRS_W_PRE = 0x38c00c00, Access(BH), "ldrs<bh> <Wt>,";
        STR_VECTOR_PRE = 0x3c000c00, Access(BHSD | Q), "str <Ft>,";
        LDR_VECTOR_PRE = 0x3c400c00, Access(BHSD | Q), "ldr <Ft>,";
    }
    "[<Xn|SP>], #<simm9>" {
        STR_POST = 0x38000400, Access(BHSD), "str<bh> <Rt>,";
        LDR_POST = 0x38400400, Access(BHSD), "ldr<bh> <Rt>,";
        LDRS_X_POST = 0x38800400, Access(BHS), "ldrs<bhw> <Xt>,";
        LDRS_W_POST = 0x38c00400, Access(BH), "ldrs<bh> <Wt>,";
        STR_VECTOR_POST = 0x3c000400, Access(BHSD | Q), "str <Ft>,";
        LDR_VECTOR_POST = 0x3c400400, Access(BHSD | Q), "ldr <Ft>,";
    }
    "[<Xn|SP>{, #<simm9>}]" {
        STUR = 0x38000000, Access(BHSD), "stur<bh> <Rt>,";
        LDUR = 0x38400000, Access(BHSD), "ldur<bh> <Rt>,";
        LDURS_X = 0x38800000, Access(BHS), "ldurs<bhw> <Xt>,";
        LDURS_W = 0x38c00000, Access(BH), "ldurs<bh> <Wt>,";
        STUR_VECTOR = 0x3c000000, Access(BHSD | Q), "stur <Ft>,";
        LDUR_VECTOR = 0x3c400000, Access(BHSD | Q), "ldur <Ft>,";
        PRFUM = 0xf8800000, One, "prfum <prfop>,";
    }
    "[<Xn|SP>{, #<simm9>}]" {
        STTR = 0x38000800, Access(BHSD), "sttr<bh> <Rt>,";
        LDTR = 0x38400800, Access(BHSD), "ldtr<bh> <Rt>,";
        LDTRS_X = 0x38800800, Access(BHS), "ldtrs<bhw> <Xt>,";
        LDTRS_W = 0x38c00800, Access(BH), "ldtrs<bh> <Wt>,";
    }
    "[<Xn|SP>{, #<simm9>}]" {
        STLUR = 0x19000000, Access(BHSD), "stlur<bh> <Rt>,";
        LDAPUR = 0x19400000, Access(BHSD), "ldapur<bh> <Rt>,";
        LDAPURS_X = 0x19800000, Access(BHS), "ldapurs<bhw> <Xt>,";
        LDAPURS_W = 0x19c00000, Access(BH), "ldapurs<bh> <Wt>,";
    }
    "#<literal>" {
        LDR_W_LITERAL = 0x18000000, One, "ldr <Wt>,";
        LDR_X_LITERAL = 0x58000000, One, "ldr <Xt>,";
        LDRSW_LITERAL = 0x98000000, One, "ldrsw <Xt>,";
        PRFM_LITERAL = 0xd8000000, One, "prfm <prfop>,";
        LDR_S_LITERAL = 0x1c000000, One, "ldr <St>,";
        LDR_D_LITERAL = 0x5c000000, One, "ldr <Dt>,";
        LDR_Q_LITERAL = 0x9c000000, One, "ldr <Qt>,";
    }
    "[<Xn|SP>{, #<simm7>}]" {
        STP = 0x29000000, Pair(SD), "stp <Rt>, <Rt2>,";
        LDP = 0x29400000, Pair(SD), "ldp <Rt>, <Rt2>,";
        STP_VECTOR = 0x2d000000, Pair(SD | Q), "stp <Ft>, <Ft2>,";
        LDP_VECTOR = 0x2d400000, Pair(SD | Q), "ldp <Ft>, <Ft2>,";
        LDPSW = 0x69400000, Pair(S), "ldpsw <Xt>, <Xt2>,";
    }
    "[<Xn|SP>, #<simm7>]!" {
        STP_PRE = 0x29800000, Pair(SD), "stp <Rt>, <Rt2>,";
        LDP_PRE = 0x29c00000, Pair(SD), "ldp <Rt>, <Rt2>,";
        STP_VECTOR_PRE = 0x2d800000, Pair(SD | Q), "stp <Ft>, <Ft2>,";
        LDP_VECTOR_PRE = 0x2dc00000, Pair(SD | Q), "ldp <Ft>, <Ft2>,";
        LDPSW_PRE = 0x69c00000, Pair(S), "ldpsw <Xt>, <Xt2>,";
    }
    "[<Xn|SP>], #<simm7>" {
        STP_POST = 0x28800000, Pair(SD), "stp <Rt>, <Rt2>,";
        LDP_POST = 0x28c00000, Pair(SD), "ldp <Rt>, <Rt2>,";
        STP_VECTOR_POST = 0x2c800000, Pair(SD | Q), "stp <Ft>, <Ft2>,";
        LDP_VECTOR_POST = 0x2cc00000, Pair(SD | Q), "ldp <Ft>, <Ft2>,";
        LDPSW_POST = 0x68c00000, Pair(S), "ldpsw <Xt>, <Xt2>,";
    }
    "[<Xn|SP>{, #<simm7>}]" {
        STNP = 0x28000000, Pair(SD), "stnp <Rt>, <Rt2>,";
        LDNP = 0x28400000, Pair(SD), "ldnp <Rt>, <Rt2>,";
        STNP_VECTOR = 0x2c000000, Pair(SD | Q), "stnp <Ft>, <Ft2>,";
        LDNP_VECTOR = 0x2c400000, Pair(SD | Q), "ldnp <Ft>, <Ft2>,";
    }
    "[<Xn|SP>{, #<0>}]" {
        STXR = 0x08007c00, Access(BHSD), "stxr<bh> <Ws>, <Rt>,";
        STLXR = 0x0800fc00, Access(BHSD), "stlxr<bh> <Ws>, <Rt>,";
        LDXR = 0x085f7c00, Access(BHSD), "ldxr<bh> <Rt>,";
        LDAXR = 0x085ffc00, Access(BHSD), "ldaxr<bh> <Rt>,";
        STLR = 0x089ffc00, Access(BHSD), "stlr<bh> <Rt>,";
        LDAR = 0x08dffc00, Access(BHSD), "ldar<bh> <Rt>,";
        STLLR = 0x089f7c00, Access(BHSD), "stllr<bh> <Rt>,";
        LDLAR = 0x08df7c00, Access(BHSD), "ldlar<bh> <Rt>,";
        LDAPR = 0x38bfc000, Access(BHSD), "ldapr<bh> <Rt>,";
    }
    "<Rt>, <Rt2>, [<Xn|SP>{, #<0>}]" {
        STXP = 0x88200000, Pair(SD), "stxp <Ws>,";
        STLXP = 0x88208000, Pair(SD), "stlxp <Ws>,";
        LDXP = 0x887f0000, Pair(SD), "ldxp";
        LDAXP = 0x887f8000, Pair(SD), "ldaxp";
    }
    "<Rs_pair>, <Rt_pair>, [<Xn|SP>]" {
        CASP = 0x08207c00, AtomicPair, "casp<al>";
    }
    "<Rs>, [<Xn|SP>]" {
        STADD = 0x3820001f, AtomicStore, "stadd<al><bh>";
        STCLR = 0x3820101f, AtomicStore, "stclr<al><bh>";
        STEOR = 0x3820201f, AtomicStore, "steor<al><bh>";
        STSET = 0x3820301f, AtomicStore, "stset<al><bh>";
        STSMAX = 0x3820401f, AtomicStore, "stsmax<al><bh>";
        STSMIN = 0x3820501f, AtomicStore, "stsmin<al><bh>";
        STUMAX = 0x3820601f, AtomicStore, "stumax<al><bh>";
        STUMIN = 0x3820701f, AtomicStore, "stumin<al><bh>";
    }
    "<Rs>, <Rt>, [<Xn|SP>]" {
        LDADD = 0x38200000, Atomic, "ldadd<al><bh>";
        LDCLR = 0x38201000, Atomic, "ldclr<al><bh>";
        LDEOR = 0x38202000, Atomic, "ldeor<al><bh>";
        LDSET = 0x38203000, Atomic, "ldset<al><bh>";
        LDSMAX = 0x38204000, Atomic, "ldsmax<al><bh>";
        LDSMIN = 0x38205000, Atomic, "ldsmin<al><bh>";
        LDUMAX = 0x38206000, Atomic, "ldumax<al><bh>";
        LDUMIN = 0x38207000, Atomic, "ldumin<al><bh>";
        SWP = 0x38208000, Atomic, "swp<al><bh>";
        CAS = 0x08a07c00, Atomic, "cas<al><bh>";
    }
    "<vectors1>, [<Xn|SP>]{, <vector_step1>}" {
        ST1 = 0x0c007000, Structures(BHSD | D1), "st1";
        LD1 = 0x0c407000, Structures(BHSD | D1), "ld1";
    }
    "[<Xn|SP>]{, <lane_step1>}" {
        ST1_LANE = 0x0d000000, StructureLanes, "st1 <lanes1>[<structure_index>],";
        LD1_LANE = 0x0d400000, StructureLanes, "ld1 <lanes1>[<structure_index>],";
        LD1R = 0x0d40c000, Structures(BHSD | D1), "ld1r <vectors1>,";
    }
    "<vectors2>, [<Xn|SP>]{, <vector_step2>}" {
        ST1_OF_2 = 0x0c00a000, Structures(BHSD | D1), "st1";
        LD1_OF_2 = 0x0c40a000, Structures(BHSD | D1), "ld1";
        ST2 = 0x0c008000, Structures(BHSD), "st2";
        LD2 = 0x0c408000, Structures(BHSD), "ld2";
    }
    "[<Xn|SP>]{, <lane_step2>}" {
        ST2_LANE = 0x0d200000, StructureLanes, "st2 <lanes2>[<structure_index>],";
        LD2_LANE = 0x0d600000, StructureLanes, "ld2 <lanes2>[<structure_index>],";
        LD2R = 0x0d60c000, Structures(BHSD | D1), "ld2r <vectors2>,";
    }
    "<vectors3>, [<Xn|SP>]{, <vector_step3>}" {
        ST1_OF_3 = 0x0c006000, Structures(BHSD | D1), "st1";
        LD1_OF_3 = 0x0c406000, Structures(BHSD | D1), "ld1";
        ST3 = 0x0c004000, Structures(BHSD), "st3";
        LD3 = 0x0c404000, Structures(BHSD), "ld3";
    }
    "[<Xn|SP>]{, <lane_step3>}" {
        ST3_LANE = 0x0d002000, StructureLanes, "st3 <lanes3>[<structure_index>],";
        LD3_LANE = 0x0d402000, StructureLanes, "ld3 <lanes3>[<structure_index>],";
        LD3R = 0x0d40e000, Structures(BHSD | D1), "ld3r <vectors3>,";
    }
    "<vectors4>, [<Xn|SP>]{, <vector_step4>}" {
        ST1_OF_4 = 0x0c002000, Structures(BHSD | D1), "st1";
        LD1_OF_4 = 0x0c402000, Structures(BHSD | D1), "ld1";
        ST4 = 0x0c000000, Structures(BHSD), "st4";
        LD4 = 0x0c400000, Structures(BHSD), "ld4";
    }
    "[<Xn|SP>]{, <lane_step4>}" {
        ST4_LANE = 0x0d202000, StructureLanes, "st4 <lanes4>[<structure_index>],";
        LD4_LANE = 0x0d602000, StructureLanes, "ld4 <lanes4>[<structure_index>],";
        LD4R = 0x0d60e000, Structures(BHSD | D1), "ld4r <vectors4>,";
    }
}
