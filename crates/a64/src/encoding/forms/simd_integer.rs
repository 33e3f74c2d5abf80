//! Advanced SIMD: arithmetic, comparisons and shifts of integers.

use crate::encoding::variants::sets::*;

forms! {
    "<Vd>.<T>, <Vn>.<T>, <Vm>.<T>" {
        SQADD_VECTOR = 0x0e200c00, Lanes(BHSD), "sqadd";
        UQADD_VECTOR = 0x2e200c00, Lanes(BHSD), "uqadd";
        SQSUB_VECTOR = 0x0e202c00, Lanes(BHSD), "sqsub";
        UQSUB_VECTOR = 0x2e202c00, Lanes(BHSD), "uqsub";
        SQSHL_VECTOR = 0x0e204c00, Lanes(BHSD), "sqshl";
        UQSHL_VECTOR = 0x2e204c00, Lanes(BHSD), "uqshl";
        SQRSHL_VECTOR = 0x0e205c00, Lanes(BHSD), "sqrshl";
        UQRSHL_VECTOR = 0x2e205c00, Lanes(BHSD), "uqrshl";
        CMGT_VECTOR = 0x0e203400, Lanes(BHSD), "cmgt";
        CMHI_VECTOR = 0x2e203400, Lanes(BHSD), "cmhi";
        CMGE_VECTOR = 0x0e203c00, Lanes(BHSD), "cmge";
        CMHS_VECTOR = 0x2e203c00, Lanes(BHSD), "cmhs";
        SSHL_VECTOR = 0x0e204400, Lanes(BHSD), "sshl";
        USHL_VECTOR = 0x2e204400, Lanes(BHSD), "ushl";
        SRSHL_VECTOR = 0x0e205400, Lanes(BHSD), "srshl";
        URSHL_VECTOR = 0x2e205400, Lanes(BHSD), "urshl";
        ADD_VECTOR = 0x0e208400, Lanes(BHSD), "add";
        SUB_VECTOR = 0x2e208400, Lanes(BHSD), "sub";
        CMTST_VECTOR = 0x0e208c00, Lanes(BHSD), "cmtst";
        CMEQ_VECTOR = 0x2e208c00, Lanes(BHSD), "cmeq";
        SQDMULH_VECTOR = 0x0e20b400, Lanes(HS), "sqdmulh";
        SQRDMULH_VECTOR = 0x2e20b400, Lanes(HS), "sqrdmulh";
        SQRDMLAH_VECTOR = 0x2e008400, Lanes(HS), "sqrdmlah";
        SQRDMLSH_VECTOR = 0x2e008c00, Lanes(HS), "sqrdmlsh";
        ADDP_VECTOR = 0x0e20bc00, Lanes(BHSD), "addp";
        SHADD_VECTOR = 0x0e200400, Lanes(BHS), "shadd";
        UHADD_VECTOR = 0x2e200400, Lanes(BHS), "uhadd";
        SRHADD_VECTOR = 0x0e201400, Lanes(BHS), "srhadd";
        URHADD_VECTOR = 0x2e201400, Lanes(BHS), "urhadd";
        SHSUB_VECTOR = 0x0e202400, Lanes(BHS), "shsub";
        UHSUB_VECTOR = 0x2e202400, Lanes(BHS), "uhsub";
        SMAX_VECTOR = 0x0e206400, Lanes(BHS), "smax";
        UMAX_VECTOR = 0x2e206400, Lanes(BHS), "umax";
        SMIN_VECTOR = 0x0e206c00, Lanes(BHS), "smin";
        UMIN_VECTOR = 0x2e206c00, Lanes(BHS), "umin";
        SABD_VECTOR = 0x0e207400, Lanes(BHS), "sabd";
        UABD_VECTOR = 0x2e207400, Lanes(BHS), "uabd";
        SABA_VECTOR = 0x0e207c00, Lanes(BHS), "saba";
        UABA_VECTOR = 0x2e207c00, Lanes(BHS), "uaba";
        MLA_VECTOR = 0x0e209400, Lanes(BHS), "mla";
        MLS_VECTOR = 0x2e209400, Lanes(BHS), "mls";
        MUL_VECTOR = 0x0e209c00, Lanes(BHS), "mul";
        PMUL_VECTOR = 0x2e209c00, Lanes(B), "pmul";
        SMAXP_VECTOR = 0x0e20a400, Lanes(BHS), "smaxp";
        UMAXP_VECTOR = 0x2e20a400, Lanes(BHS), "umaxp";
        SMINP_VECTOR = 0x0e20ac00, Lanes(BHS), "sminp";
        UMINP_VECTOR = 0x2e20ac00, Lanes(BHS), "uminp";
    }
    "<Fd>, <Fn>, <Fm>" {
        SQADD_SCALAR = 0x5e200c00, Lanes(scalar(BHSD)), "sqadd";
        UQADD_SCALAR = 0x7e200c00, Lanes(scalar(BHSD)), "uqadd";
        SQSUB_SCALAR = 0x5e202c00, Lanes(scalar(BHSD)), "sqsub";
        UQSUB_SCALAR = 0x7e202c00, Lanes(scalar(BHSD)), "uqsub";
        SQSHL_SCALAR = 0x5e204c00, Lanes(scalar(BHSD)), "sqshl";
        UQSHL_SCALAR = 0x7e204c00, Lanes(scalar(BHSD)), "uqshl";
        SQRSHL_SCALAR = 0x5e205c00, Lanes(scalar(BHSD)), "sqrshl";
        UQRSHL_SCALAR = 0x7e205c00, Lanes(scalar(BHSD)), "uqrshl";
        CMGT_SCALAR = 0x5e203400, Lanes(scalar(D)), "cmgt";
        CMHI_SCALAR = 0x7e203400, Lanes(scalar(D)), "cmhi";
        CMGE_SCALAR = 0x5e203c00, Lanes(scalar(D)), "cmge";
        CMHS_SCALAR = 0x7e203c00, Lanes(scalar(D)), "cmhs";
        SSHL_SCALAR = 0x5e204400, Lanes(scalar(D)), "sshl";
        USHL_SCALAR = 0x7e204400, Lanes(scalar(D)), "ushl";
        SRSHL_SCALAR = 0x5e205400, Lanes(scalar(D)), "srshl";
        URSHL_SCALAR = 0x7e205400, Lanes(scalar(D)), "urshl";
        ADD_SCALAR = 0x5e208400, Lanes(scalar(D)), "add";
        SUB_SCALAR = 0x7e208400, Lanes(scalar(D)), "sub";
        CMTST_SCALAR = 0x5e208c00, Lanes(scalar(D)), "cmtst";
        CMEQ_SCALAR = 0x7e208c00, Lanes(scalar(D)), "cmeq";
        SQDMULH_SCALAR = 0x5e20b400, Lanes(scalar(HS)), "sqdmulh";
        SQRDMULH_SCALAR = 0x7e20b400, Lanes(scalar(HS)), "sqrdmulh";
        SQRDMLAH_SCALAR = 0x7e008400, Lanes(scalar(HS)), "sqrdmlah";
        SQRDMLSH_SCALAR = 0x7e008c00, Lanes(scalar(HS)), "sqrdmlsh";
    }
    // The other order of the operands.
    "<Vd>.<T>, <Vm>.<T>, <Vn>.<T>" {
        _ = 0x0e203400, Lanes(BHSD), "cmlt";
        _ = 0x2e203400, Lanes(BHSD), "cmlo";
        _ = 0x0e203c00, Lanes(BHSD), "cmle";
        _ = 0x2e203c00, Lanes(BHSD), "cmls";
    }
    "<Vd>.<T>, <Vn>.<T>" {
        SUQADD_VECTOR = 0x0e203800, Lanes(BHSD), "suqadd";
        USQADD_VECTOR = 0x2e203800, Lanes(BHSD), "usqadd";
        SQABS_VECTOR = 0x0e207800, Lanes(BHSD), "sqabs";
        SQNEG_VECTOR = 0x2e207800, Lanes(BHSD), "sqneg";
        ABS_VECTOR = 0x0e20b800, Lanes(BHSD), "abs";
        NEG_VECTOR = 0x2e20b800, Lanes(BHSD), "neg";
        CLS_VECTOR = 0x0e204800, Lanes(BHS), "cls";
        CLZ_VECTOR = 0x2e204800, Lanes(BHS), "clz";
        CNT_VECTOR = 0x0e205800, Lanes(B), "cnt";
        URECPE_VECTOR = 0x0ea1c800, Wide(S), "urecpe";
        URSQRTE_VECTOR = 0x2ea1c800, Wide(S), "ursqrte";
    }
    "<Fd>, <Fn>" {
        SUQADD_SCALAR = 0x5e203800, Lanes(scalar(BHSD)), "suqadd";
        USQADD_SCALAR = 0x7e203800, Lanes(scalar(BHSD)), "usqadd";
        SQABS_SCALAR = 0x5e207800, Lanes(scalar(BHSD)), "sqabs";
        SQNEG_SCALAR = 0x7e207800, Lanes(scalar(BHSD)), "sqneg";
        ABS_SCALAR = 0x5e20b800, Lanes(scalar(D)), "abs";
        NEG_SCALAR = 0x7e20b800, Lanes(scalar(D)), "neg";
    }
    "<Vd>.<T>, <Vn>.<T>, #<0>" {
        CMGT_ZERO_VECTOR = 0x0e208800, Lanes(BHSD), "cmgt";
        CMGE_ZERO_VECTOR = 0x2e208800, Lanes(BHSD), "cmge";
        CMEQ_ZERO_VECTOR = 0x0e209800, Lanes(BHSD), "cmeq";
        CMLE_ZERO_VECTOR = 0x2e209800, Lanes(BHSD), "cmle";
        CMLT_ZERO_VECTOR = 0x0e20a800, Lanes(BHSD), "cmlt";
    }
    "<Fd>, <Fn>, #<0>" {
        CMGT_ZERO_SCALAR = 0x5e208800, Lanes(scalar(D)), "cmgt";
        CMGE_ZERO_SCALAR = 0x7e208800, Lanes(scalar(D)), "cmge";
        CMEQ_ZERO_SCALAR = 0x5e209800, Lanes(scalar(D)), "cmeq";
        CMLE_ZERO_SCALAR = 0x7e209800, Lanes(scalar(D)), "cmle";
        CMLT_ZERO_SCALAR = 0x5e20a800, Lanes(scalar(D)), "cmlt";
    }
    "<Vd>.<Tw>, <Vn>.<T>, <Vm>.<T>" {
        SADDL_VECTOR = 0x0e200000, Lanes(BHS), "saddl<2>";
        UADDL_VECTOR = 0x2e200000, Lanes(BHS), "uaddl<2>";
        SSUBL_VECTOR = 0x0e202000, Lanes(BHS), "ssubl<2>";
        USUBL_VECTOR = 0x2e202000, Lanes(BHS), "usubl<2>";
        SABAL_VECTOR = 0x0e205000, Lanes(BHS), "sabal<2>";
        UABAL_VECTOR = 0x2e205000, Lanes(BHS), "uabal<2>";
        SABDL_VECTOR = 0x0e207000, Lanes(BHS), "sabdl<2>";
        UABDL_VECTOR = 0x2e207000, Lanes(BHS), "uabdl<2>";
        SMLAL_VECTOR = 0x0e208000, Lanes(BHS), "smlal<2>";
        UMLAL_VECTOR = 0x2e208000, Lanes(BHS), "umlal<2>";
        SMLSL_VECTOR = 0x0e20a000, Lanes(BHS), "smlsl<2>";
        UMLSL_VECTOR = 0x2e20a000, Lanes(BHS), "umlsl<2>";
        SMULL_VECTOR = 0x0e20c000, Lanes(BHS), "smull<2>";
        UMULL_VECTOR = 0x2e20c000, Lanes(BHS), "umull<2>";
        PMULL_VECTOR = 0x0e20e000, Lanes(B | D1 | D), "pmull<2>";
        SQDMLAL_VECTOR = 0x0e209000, Lanes(HS), "sqdmlal<2>";
        SQDMLSL_VECTOR = 0x0e20b000, Lanes(HS), "sqdmlsl<2>";
        SQDMULL_VECTOR = 0x0e20d000, Lanes(HS), "sqdmull<2>";
    }
    "<Ld>, <Fn>, <Fm>" {
        SQDMLAL_SCALAR = 0x5e209000, Lanes(scalar(HS)), "sqdmlal";
        SQDMLSL_SCALAR = 0x5e20b000, Lanes(scalar(HS)), "sqdmlsl";
        SQDMULL_SCALAR = 0x5e20d000, Lanes(scalar(HS)), "sqdmull";
    }
    "<Vd>.<Tw>, <Vn>.<Tw>, <Vm>.<T>" {
        SADDW_VECTOR = 0x0e201000, Lanes(BHS), "saddw<2>";
        UADDW_VECTOR = 0x2e201000, Lanes(BHS), "uaddw<2>";
        SSUBW_VECTOR = 0x0e203000, Lanes(BHS), "ssubw<2>";
        USUBW_VECTOR = 0x2e203000, Lanes(BHS), "usubw<2>";
    }
    "<Vd>.<T>, <Vn>.<Tw>, <Vm>.<Tw>" {
        ADDHN_VECTOR = 0x0e204000, Lanes(BHS), "addhn<2>";
        RADDHN_VECTOR = 0x2e204000, Lanes(BHS), "raddhn<2>";
        SUBHN_VECTOR = 0x0e206000, Lanes(BHS), "subhn<2>";
        RSUBHN_VECTOR = 0x2e206000, Lanes(BHS), "rsubhn<2>";
    }
    "<Vd>.<T>, <Vn>.<Tw>" {
        XTN_VECTOR = 0x0e212800, Lanes(BHS), "xtn<2>";
        SQXTUN_VECTOR = 0x2e212800, Lanes(BHS), "sqxtun<2>";
        SQXTN_VECTOR = 0x0e214800, Lanes(BHS), "sqxtn<2>";
        UQXTN_VECTOR = 0x2e214800, Lanes(BHS), "uqxtn<2>";
    }
    "<Fd>, <Ln>" {
        SQXTUN_SCALAR = 0x7e212800, Lanes(scalar(BHS)), "sqxtun";
        SQXTN_SCALAR = 0x5e214800, Lanes(scalar(BHS)), "sqxtn";
        UQXTN_SCALAR = 0x7e214800, Lanes(scalar(BHS)), "uqxtn";
    }
    "<Vd>.<Tp>, <Vn>.<T>" {
        SADDLP_VECTOR = 0x0e202800, Lanes(BHS), "saddlp";
        UADDLP_VECTOR = 0x2e202800, Lanes(BHS), "uaddlp";
        SADALP_VECTOR = 0x0e206800, Lanes(BHS), "sadalp";
        UADALP_VECTOR = 0x2e206800, Lanes(BHS), "uadalp";
    }
    "<Fd>, <Vn>.<T>" {
        SMAXV_VECTOR = 0x0e30a800, Lanes(BH | S4), "smaxv";
        UMAXV_VECTOR = 0x2e30a800, Lanes(BH | S4), "umaxv";
        SMINV_VECTOR = 0x0e31a800, Lanes(BH | S4), "sminv";
        UMINV_VECTOR = 0x2e31a800, Lanes(BH | S4), "uminv";
        ADDV_VECTOR = 0x0e31b800, Lanes(BH | S4), "addv";
    }
    "<Ld>, <Vn>.<T>" {
        SADDLV_VECTOR = 0x0e303800, Lanes(BH | S4), "saddlv";
        UADDLV_VECTOR = 0x2e303800, Lanes(BH | S4), "uaddlv";
    }
    "<Dd>, <Vn>.2d" {
        ADDP_SCALAR = 0x5ef1b800, One, "addp";
    }
    "<Vd>.<T>, <Vn>.<T>, #<right>" {
        SSHR_VECTOR = 0x0f000400, Shifts(BHSD), "sshr";
        USHR_VECTOR = 0x2f000400, Shifts(BHSD), "ushr";
        SSRA_VECTOR = 0x0f001400, Shifts(BHSD), "ssra";
        USRA_VECTOR = 0x2f001400, Shifts(BHSD), "usra";
        SRSHR_VECTOR = 0x0f002400, Shifts(BHSD), "srshr";
        URSHR_VECTOR = 0x2f002400, Shifts(BHSD), "urshr";
        SRSRA_VECTOR = 0x0f003400, Shifts(BHSD), "srsra";
        URSRA_VECTOR = 0x2f003400, Shifts(BHSD), "ursra";
        SRI_VECTOR = 0x2f004400, Shifts(BHSD), "sri";
    }
    "<Fd>, <Fn>, #<right>" {
        SSHR_SCALAR = 0x5f000400, Shifts(scalar(D)), "sshr";
        USHR_SCALAR = 0x7f000400, Shifts(scalar(D)), "ushr";
        SSRA_SCALAR = 0x5f001400, Shifts(scalar(D)), "ssra";
        USRA_SCALAR = 0x7f001400, Shifts(scalar(D)), "usra";
        SRSHR_SCALAR = 0x5f002400, Shifts(scalar(D)), "srshr";
        URSHR_SCALAR = 0x7f002400, Shifts(scalar(D)), "urshr";
        SRSRA_SCALAR = 0x5f003400, Shifts(scalar(D)), "srsra";
        URSRA_SCALAR = 0x7f003400, Shifts(scalar(D)), "ursra";
        SRI_SCALAR = 0x7f004400, Shifts(scalar(D)), "sri";
    }
    "<Vd>.<T>, <Vn>.<T>, #<left>" {
        SHL_VECTOR = 0x0f005400, Shifts(BHSD), "shl";
        SLI_VECTOR = 0x2f005400, Shifts(BHSD), "sli";
        SQSHLU_VECTOR = 0x2f006400, Shifts(BHSD), "sqshlu";
        SQSHL_IMMEDIATE_VECTOR = 0x0f007400, Shifts(BHSD), "sqshl";
        UQSHL_IMMEDIATE_VECTOR = 0x2f007400, Shifts(BHSD), "uqshl";
    }
    "<Fd>, <Fn>, #<left>" {
        SHL_SCALAR = 0x5f005400, Shifts(scalar(D)), "shl";
        SLI_SCALAR = 0x7f005400, Shifts(scalar(D)), "sli";
        SQSHLU_SCALAR = 0x7f006400, Shifts(scalar(BHSD)), "sqshlu";
        SQSHL_IMMEDIATE_SCALAR = 0x5f007400, Shifts(scalar(BHSD)), "sqshl";
        UQSHL_IMMEDIATE_SCALAR = 0x7f007400, Shifts(scalar(BHSD)), "uqshl";
    }
    "<Vd>.<T>, <Vn>.<Tw>, #<right>" {
        SHRN_VECTOR = 0x0f008400, Shifts(BHS), "shrn<2>";
        RSHRN_VECTOR = 0x0f008c00, Shifts(BHS), "rshrn<2>";
        SQSHRUN_VECTOR = 0x2f008400, Shifts(BHS), "sqshrun<2>";
        SQRSHRUN_VECTOR = 0x2f008c00, Shifts(BHS), "sqrshrun<2>";
        SQSHRN_VECTOR = 0x0f009400, Shifts(BHS), "sqshrn<2>";
        UQSHRN_VECTOR = 0x2f009400, Shifts(BHS), "uqshrn<2>";
        SQRSHRN_VECTOR = 0x0f009c00, Shifts(BHS), "sqrshrn<2>";
        UQRSHRN_VECTOR = 0x2f009c00, Shifts(BHS), "uqrshrn<2>";
    }
    "<Fd>, <Ln>, #<right>" {
        SQSHRUN_SCALAR = 0x7f008400, Shifts(scalar(BHS)), "sqshrun";
        SQRSHRUN_SCALAR = 0x7f008c00, Shifts(scalar(BHS)), "sqrshrun";
        SQSHRN_SCALAR = 0x5f009400, Shifts(scalar(BHS)), "sqshrn";
        UQSHRN_SCALAR = 0x7f009400, Shifts(scalar(BHS)), "uqshrn";
        SQRSHRN_SCALAR = 0x5f009c00, Shifts(scalar(BHS)), "sqrshrn";
        UQRSHRN_SCALAR = 0x7f009c00, Shifts(scalar(BHS)), "uqrshrn";
    }
    "<Vd>.<Tw>, <Vn>.<T>" {
        _ = 0x0f00a400, Shifts(BHS), "sxtl<2>";
        _ = 0x2f00a400, Shifts(BHS), "uxtl<2>";
    }
    "<Vd>.<Tw>, <Vn>.<T>, #<left>" {
        SSHLL_VECTOR = 0x0f00a400, Shifts(BHS), "sshll<2>";
        USHLL_VECTOR = 0x2f00a400, Shifts(BHS), "ushll<2>";
    }
    "<Vd>.<Tw>, <Vn>.<T>, #<lane_bits>" {
        SHLL_VECTOR = 0x2e213800, Lanes(BHS), "shll<2>";
    }
    "<Vd>.<T>, <Vn>.<T>, <Ve>.<Ts>[<element>]" {
        MUL_ELEMENT = 0x0f008000, Lanes(HS), "mul";
        MLA_ELEMENT = 0x2f000000, Lanes(HS), "mla";
        MLS_ELEMENT = 0x2f004000, Lanes(HS), "mls";
        SQDMULH_ELEMENT = 0x0f00c000, Lanes(HS), "sqdmulh";
        SQRDMULH_ELEMENT = 0x0f00d000, Lanes(HS), "sqrdmulh";
        SQRDMLAH_ELEMENT = 0x2f00d000, Lanes(HS), "sqrdmlah";
        SQRDMLSH_ELEMENT = 0x2f00f000, Lanes(HS), "sqrdmlsh";
    }
    "<Fd>, <Fn>, <Ve>.<Ts>[<element>]" {
        SQDMULH_SCALAR_ELEMENT = 0x5f00c000, Lanes(scalar(HS)), "sqdmulh";
        SQRDMULH_SCALAR_ELEMENT = 0x5f00d000, Lanes(scalar(HS)), "sqrdmulh";
        SQRDMLAH_SCALAR_ELEMENT = 0x7f00d000, Lanes(scalar(HS)), "sqrdmlah";
        SQRDMLSH_SCALAR_ELEMENT = 0x7f00f000, Lanes(scalar(HS)), "sqrdmlsh";
    }
    "<Vd>.<Tw>, <Vn>.<T>, <Ve>.<Ts>[<element>]" {
        SMLAL_ELEMENT = 0x0f002000, Lanes(HS), "smlal<2>";
        UMLAL_ELEMENT = 0x2f002000, Lanes(HS), "umlal<2>";
        SMLSL_ELEMENT = 0x0f006000, Lanes(HS), "smlsl<2>";
        UMLSL_ELEMENT = 0x2f006000, Lanes(HS), "umlsl<2>";
        SMULL_ELEMENT = 0x0f00a000, Lanes(HS), "smull<2>";
        UMULL_ELEMENT = 0x2f00a000, Lanes(HS), "umull<2>";
        SQDMLAL_ELEMENT = 0x0f003000, Lanes(HS), "sqdmlal<2>";
        SQDMLSL_ELEMENT = 0x0f007000, Lanes(HS), "sqdmlsl<2>";
        SQDMULL_ELEMENT = 0x0f00b000, Lanes(HS), "sqdmull<2>";
    }
    "<Ld>, <Fn>, <Ve>.<Ts>[<element>]" {
        SQDMLAL_SCALAR_ELEMENT = 0x5f003000, Lanes(scalar(HS)), "sqdmlal";
        SQDMLSL_SCALAR_ELEMENT = 0x5f007000, Lanes(scalar(HS)), "sqdmlsl";
        SQDMULL_SCALAR_ELEMENT = 0x5f00b000, Lanes(scalar(HS)), "sqdmull";
    }
    "<Vd>.<T>, <Vn>.<Tb>, <Vm>.<Tb>" {
        SDOT_VECTOR = 0x0e809400, Wide(S), "sdot";
        UDOT_VECTOR = 0x2e809400, Wide(S), "udot";
        USDOT_VECTOR = 0x0e809c00, Wide(S), "usdot";
        SMMLA_VECTOR = 0x4e80a400, Wide(S4), "smmla";
        UMMLA_VECTOR = 0x6e80a400, Wide(S4), "ummla";
        USMMLA_VECTOR = 0x4e80ac00, Wide(S4), "usmmla";
    }
    "<Vd>.<T>, <Vn>.<Tb>, <Ve>.4b[<element>]" {
        SDOT_ELEMENT = 0x0f80e000, Wide(S), "sdot";
        UDOT_ELEMENT = 0x2f80e000, Wide(S), "udot";
        USDOT_ELEMENT = 0x0f80f000, Wide(S), "usdot";
        SUDOT_ELEMENT = 0x0f00f000, Wide(S), "sudot";
    }
}
