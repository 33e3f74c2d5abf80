//! Advanced SIMD: arithmetic, comparisons and conversions of floats.

use crate::encoding::variants::sets::*;

forms! {
    "<Vd>.<T>, <Vn>.<T>, <Vm>.<T>" {
        FADD_VECTOR = 0x0e20d400, FloatLanes(HSD), "fadd";
        FADDP_VECTOR = 0x2e20d400, FloatLanes(HSD), "faddp";
        FSUB_VECTOR = 0x0ea0d400, FloatLanes(HSD), "fsub";
        FMUL_VECTOR = 0x2e20dc00, FloatLanes(HSD), "fmul";
        FDIV_VECTOR = 0x2e20fc00, FloatLanes(HSD), "fdiv";
        FMLA_VECTOR = 0x0e20cc00, FloatLanes(HSD), "fmla";
        FMLS_VECTOR = 0x0ea0cc00, FloatLanes(HSD), "fmls";
        FMAX_VECTOR = 0x0e20f400, FloatLanes(HSD), "fmax";
        FMAXP_VECTOR = 0x2e20f400, FloatLanes(HSD), "fmaxp";
        FMIN_VECTOR = 0x0ea0f400, FloatLanes(HSD), "fmin";
        FMINP_VECTOR = 0x2ea0f400, FloatLanes(HSD), "fminp";
        FMAXNM_VECTOR = 0x0e20c400, FloatLanes(HSD), "fmaxnm";
        FMAXNMP_VECTOR = 0x2e20c400, FloatLanes(HSD), "fmaxnmp";
        FMINNM_VECTOR = 0x0ea0c400, FloatLanes(HSD), "fminnm";
        FMINNMP_VECTOR = 0x2ea0c400, FloatLanes(HSD), "fminnmp";
        FMULX_VECTOR = 0x0e20dc00, FloatLanes(HSD), "fmulx";
        FCMEQ_VECTOR = 0x0e20e400, FloatLanes(HSD), "fcmeq";
        FCMGE_VECTOR = 0x2e20e400, FloatLanes(HSD), "fcmge";
        FCMGT_VECTOR = 0x2ea0e400, FloatLanes(HSD), "fcmgt";
        FACGE_VECTOR = 0x2e20ec00, FloatLanes(HSD), "facge";
        FACGT_VECTOR = 0x2ea0ec00, FloatLanes(HSD), "facgt";
        FRECPS_VECTOR = 0x0e20fc00, FloatLanes(HSD), "frecps";
        FRSQRTS_VECTOR = 0x0ea0fc00, FloatLanes(HSD), "frsqrts";
        FABD_VECTOR = 0x2ea0d400, FloatLanes(HSD), "fabd";
    }
    "<Fd>, <Fn>, <Fm>" {
        FMULX_SCALAR = 0x5e20dc00, FloatLanes(scalar(HSD)), "fmulx";
        FCMEQ_SCALAR = 0x5e20e400, FloatLanes(scalar(HSD)), "fcmeq";
        FCMGE_SCALAR = 0x7e20e400, FloatLanes(scalar(HSD)), "fcmge";
        FCMGT_SCALAR = 0x7ea0e400, FloatLanes(scalar(HSD)), "fcmgt";
        FACGE_SCALAR = 0x7e20ec00, FloatLanes(scalar(HSD)), "facge";
        FACGT_SCALAR = 0x7ea0ec00, FloatLanes(scalar(HSD)), "facgt";
        FRECPS_SCALAR = 0x5e20fc00, FloatLanes(scalar(HSD)), "frecps";
        FRSQRTS_SCALAR = 0x5ea0fc00, FloatLanes(scalar(HSD)), "frsqrts";
        FABD_SCALAR = 0x7ea0d400, FloatLanes(scalar(HSD)), "fabd";
    }
    // The other order of the operands.
    "<Vd>.<T>, <Vm>.<T>, <Vn>.<T>" {
        _ = 0x2e20e400, FloatLanes(HSD), "fcmle";
        _ = 0x2ea0e400, FloatLanes(HSD), "fcmlt";
        _ = 0x2e20ec00, FloatLanes(HSD), "facle";
        _ = 0x2ea0ec00, FloatLanes(HSD), "faclt";
    }
    "<Vd>.<T>, <Vn>.<T>" {
        FABS_VECTOR = 0x0ea0f800, FloatLanes(HSD), "fabs";
        FNEG_VECTOR = 0x2ea0f800, FloatLanes(HSD), "fneg";
        FSQRT_VECTOR = 0x2ea1f800, FloatLanes(HSD), "fsqrt";
        FRINTN_VECTOR = 0x0e218800, FloatLanes(HSD), "frintn";
        FRINTA_VECTOR = 0x2e218800, FloatLanes(HSD), "frinta";
        FRINTM_VECTOR = 0x0e219800, FloatLanes(HSD), "frintm";
        FRINTX_VECTOR = 0x2e219800, FloatLanes(HSD), "frintx";
        FRINTP_VECTOR = 0x0ea18800, FloatLanes(HSD), "frintp";
        FRINTZ_VECTOR = 0x0ea19800, FloatLanes(HSD), "frintz";
        FRINTI_VECTOR = 0x2ea19800, FloatLanes(HSD), "frinti";
        FRINT32Z_VECTOR = 0x0e21e800, FloatLanes(SD), "frint32z";
        FRINT32X_VECTOR = 0x2e21e800, FloatLanes(SD), "frint32x";
        FRINT64Z_VECTOR = 0x0e21f800, FloatLanes(SD), "frint64z";
        FRINT64X_VECTOR = 0x2e21f800, FloatLanes(SD), "frint64x";
        FCVTNS_VECTOR = 0x0e21a800, FloatLanes(HSD), "fcvtns";
        FCVTNU_VECTOR = 0x2e21a800, FloatLanes(HSD), "fcvtnu";
        FCVTMS_VECTOR = 0x0e21b800, FloatLanes(HSD), "fcvtms";
        FCVTMU_VECTOR = 0x2e21b800, FloatLanes(HSD), "fcvtmu";
        FCVTAS_VECTOR = 0x0e21c800, FloatLanes(HSD), "fcvtas";
        FCVTAU_VECTOR = 0x2e21c800, FloatLanes(HSD), "fcvtau";
        FCVTPS_VECTOR = 0x0ea1a800, FloatLanes(HSD), "fcvtps";
        FCVTPU_VECTOR = 0x2ea1a800, FloatLanes(HSD), "fcvtpu";
        FCVTZS_VECTOR = 0x0ea1b800, FloatLanes(HSD), "fcvtzs";
        FCVTZU_VECTOR = 0x2ea1b800, FloatLanes(HSD), "fcvtzu";
        SCVTF_VECTOR = 0x0e21d800, FloatLanes(HSD), "scvtf";
        UCVTF_VECTOR = 0x2e21d800, FloatLanes(HSD), "ucvtf";
        FRECPE_VECTOR = 0x0ea1d800, FloatLanes(HSD), "frecpe";
        FRSQRTE_VECTOR = 0x2ea1d800, FloatLanes(HSD), "frsqrte";
    }
    "<Fd>, <Fn>" {
        FCVTNS_SCALAR = 0x5e21a800, FloatLanes(scalar(HSD)), "fcvtns";
        FCVTNU_SCALAR = 0x7e21a800, FloatLanes(scalar(HSD)), "fcvtnu";
        FCVTMS_SCALAR = 0x5e21b800, FloatLanes(scalar(HSD)), "fcvtms";
        FCVTMU_SCALAR = 0x7e21b800, FloatLanes(scalar(HSD)), "fcvtmu";
        FCVTAS_SCALAR = 0x5e21c800, FloatLanes(scalar(HSD)), "fcvtas";
        FCVTAU_SCALAR = 0x7e21c800, FloatLanes(scalar(HSD)), "fcvtau";
        FCVTPS_SCALAR = 0x5ea1a800, FloatLanes(scalar(HSD)), "fcvtps";
        FCVTPU_SCALAR = 0x7ea1a800, FloatLanes(scalar(HSD)), "fcvtpu";
        FCVTZS_SCALAR = 0x5ea1b800, FloatLanes(scalar(HSD)), "fcvtzs";
        FCVTZU_SCALAR = 0x7ea1b800, FloatLanes(scalar(HSD)), "fcvtzu";
        SCVTF_SCALAR = 0x5e21d800, FloatLanes(scalar(HSD)), "scvtf";
        UCVTF_SCALAR = 0x7e21d800, FloatLanes(scalar(HSD)), "ucvtf";
        FRECPE_SCALAR = 0x5ea1d800, FloatLanes(scalar(HSD)), "frecpe";
        FRSQRTE_SCALAR = 0x7ea1d800, FloatLanes(scalar(HSD)), "frsqrte";
        FRECPX_SCALAR = 0x5ea1f800, FloatLanes(scalar(HSD)), "frecpx";
    }
    "<Vd>.<T>, <Vn>.<T>, #<0.0>" {
        FCMGT_ZERO_VECTOR = 0x0ea0c800, FloatLanes(HSD), "fcmgt";
        FCMGE_ZERO_VECTOR = 0x2ea0c800, FloatLanes(HSD), "fcmge";
        FCMEQ_ZERO_VECTOR = 0x0ea0d800, FloatLanes(HSD), "fcmeq";
        FCMLE_ZERO_VECTOR = 0x2ea0d800, FloatLanes(HSD), "fcmle";
        FCMLT_ZERO_VECTOR = 0x0ea0e800, FloatLanes(HSD), "fcmlt";
    }
    "<Fd>, <Fn>, #<0.0>" {
        FCMGT_ZERO_SCALAR = 0x5ea0c800, FloatLanes(scalar(HSD)), "fcmgt";
        FCMGE_ZERO_SCALAR = 0x7ea0c800, FloatLanes(scalar(HSD)), "fcmge";
        FCMEQ_ZERO_SCALAR = 0x5ea0d800, FloatLanes(scalar(HSD)), "fcmeq";
        FCMLE_ZERO_SCALAR = 0x7ea0d800, FloatLanes(scalar(HSD)), "fcmle";
        FCMLT_ZERO_SCALAR = 0x5ea0e800, FloatLanes(scalar(HSD)), "fcmlt";
    }
    "<Vd>.<T>, <Vn>.<T>, #<right>" {
        SCVTF_FIXED_VECTOR = 0x0f00e400, Shifts(HSD), "scvtf";
        UCVTF_FIXED_VECTOR = 0x2f00e400, Shifts(HSD), "ucvtf";
        FCVTZS_FIXED_VECTOR = 0x0f00fc00, Shifts(HSD), "fcvtzs";
        FCVTZU_FIXED_VECTOR = 0x2f00fc00, Shifts(HSD), "fcvtzu";
    }
    "<Fd>, <Fn>, #<right>" {
        SCVTF_FIXED_SCALAR = 0x5f00e400, Shifts(scalar(HSD)), "scvtf";
        UCVTF_FIXED_SCALAR = 0x7f00e400, Shifts(scalar(HSD)), "ucvtf";
        FCVTZS_FIXED_SCALAR = 0x5f00fc00, Shifts(scalar(HSD)), "fcvtzs";
        FCVTZU_FIXED_SCALAR = 0x7f00fc00, Shifts(scalar(HSD)), "fcvtzu";
    }
    "<Vd>.<T>, <Vn>.<Tw>" {
        FCVTN_VECTOR = 0x0e616800, Wide(S), "fcvtn<2>";
        FCVTN_HALF_VECTOR = 0x0e216800, Wide(H), "fcvtn<2>";
        FCVTXN_VECTOR = 0x2e616800, Wide(S), "fcvtxn<2>";
        BFCVTN_VECTOR = 0x0ea16800, Wide(H), "bfcvtn<2>";
    }
    "<Vd>.<Tw>, <Vn>.<T>" {
        FCVTL_VECTOR = 0x0e617800, Wide(S), "fcvtl<2>";
        FCVTL_HALF_VECTOR = 0x0e217800, Wide(H), "fcvtl<2>";
    }
    "<Sd>, <Dn>" {
        FCVTXN_SCALAR = 0x7e616800, One, "fcvtxn";
    }
    "<Sd>, <Vn>.4s" {
        FMAXNMV_VECTOR = 0x6e30c800, One, "fmaxnmv";
        FMAXV_VECTOR = 0x6e30f800, One, "fmaxv";
        FMINNMV_VECTOR = 0x6eb0c800, One, "fminnmv";
        FMINV_VECTOR = 0x6eb0f800, One, "fminv";
    }
    "<Hd>, <Vn>.<T>" {
        FMAXNMV_HALF_VECTOR = 0x0e30c800, Wide(H), "fmaxnmv";
        FMAXV_HALF_VECTOR = 0x0e30f800, Wide(H), "fmaxv";
        FMINNMV_HALF_VECTOR = 0x0eb0c800, Wide(H), "fminnmv";
        FMINV_HALF_VECTOR = 0x0eb0f800, Wide(H), "fminv";
    }
    "<Fd>, <Vn>.2<Ts>" {
        FADDP_SCALAR = 0x7e30d800, FloatLanes(scalar(SD)), "faddp";
        FMAXNMP_SCALAR = 0x7e30c800, FloatLanes(scalar(SD)), "fmaxnmp";
        FMAXP_SCALAR = 0x7e30f800, FloatLanes(scalar(SD)), "fmaxp";
        FMINNMP_SCALAR = 0x7eb0c800, FloatLanes(scalar(SD)), "fminnmp";
        FMINP_SCALAR = 0x7eb0f800, FloatLanes(scalar(SD)), "fminp";
    }
    "<Hd>, <Vn>.2h" {
        FADDP_HALF_SCALAR = 0x5e30d800, One, "faddp";
        FMAXNMP_HALF_SCALAR = 0x5e30c800, One, "fmaxnmp";
        FMAXP_HALF_SCALAR = 0x5e30f800, One, "fmaxp";
        FMINNMP_HALF_SCALAR = 0x5eb0c800, One, "fminnmp";
        FMINP_HALF_SCALAR = 0x5eb0f800, One, "fminp";
    }
    "<Vd>.<T>, <Vn>.<T>, <Ve>.<Ts>[<element>]" {
        FMLA_ELEMENT = 0x0f801000, FloatLanes(HSD), "fmla";
        FMLS_ELEMENT = 0x0f805000, FloatLanes(HSD), "fmls";
        FMUL_ELEMENT = 0x0f809000, FloatLanes(HSD), "fmul";
        FMULX_ELEMENT = 0x2f809000, FloatLanes(HSD), "fmulx";
    }
    "<Fd>, <Fn>, <Ve>.<Ts>[<element>]" {
        FMLA_SCALAR_ELEMENT = 0x5f801000, FloatLanes(scalar(HSD)), "fmla";
        FMLS_SCALAR_ELEMENT = 0x5f805000, FloatLanes(scalar(HSD)), "fmls";
        FMUL_SCALAR_ELEMENT = 0x5f809000, FloatLanes(scalar(HSD)), "fmul";
        FMULX_SCALAR_ELEMENT = 0x7f809000, FloatLanes(scalar(HSD)), "fmulx";
    }
    "<Vd>.<Tp>, <Vn>.<Tl>, <Vm>.<Tl>" {
        FMLAL_VECTOR = 0x0e20ec00, Wide(H), "fmlal";
        FMLSL_VECTOR = 0x0ea0ec00, Wide(H), "fmlsl";
        FMLAL2_VECTOR = 0x2e20cc00, Wide(H), "fmlal2";
        FMLSL2_VECTOR = 0x2ea0cc00, Wide(H), "fmlsl2";
    }
    "<Vd>.<Tp>, <Vn>.<Tl>, <Ve>.<Ts>[<element>]" {
        FMLAL_ELEMENT = 0x0f800000, Wide(H), "fmlal";
        FMLSL_ELEMENT = 0x0f804000, Wide(H), "fmlsl";
        FMLAL2_ELEMENT = 0x2f808000, Wide(H), "fmlal2";
        FMLSL2_ELEMENT = 0x2f80c000, Wide(H), "fmlsl2";
    }
    "<Vd>.<T>, <Vn>.<T>, <Vm>.<T>, #<angle>" {
        FCMLA_VECTOR = 0x2e00c400, Lanes(HSD), "fcmla";
    }
    "<Vd>.<T>, <Vn>.<T>, <Vm>.<T>, #<90|270>" {
        FCADD_VECTOR = 0x2e00e400, Lanes(HSD), "fcadd";
    }
    "<Vd>.<T>, <Vn>.<T>, <Vm>.<Ts>[<complex_element>], #<element_angle>" {
        FCMLA_ELEMENT = 0x2f001000, Lanes(H | S4), "fcmla";
    }
    "<Vd>.<T>, <Vn>.<Th>, <Vm>.<Th>" {
        BFDOT_VECTOR = 0x2e40fc00, Wide(S), "bfdot";
    }
    "<Vd>.<T>, <Vn>.<Th>, <Ve>.2h[<element>]" {
        BFDOT_ELEMENT = 0x0f40f000, Wide(S), "bfdot";
    }
    "<Vd>.4s, <Vn>.8h, <Vm>.8h" {
        BFMLALB_VECTOR = 0x2ec0fc00, One, "bfmlalb";
        BFMLALT_VECTOR = 0x6ec0fc00, One, "bfmlalt";
        BFMMLA_VECTOR = 0x6e40ec00, One, "bfmmla";
    }
    "<Vd>.4s, <Vn>.8h, <Ve>.<Ts>[<element>]" {
        BFMLALB_ELEMENT = 0x0fc0f000, Wide(scalar(H)), "bfmlalb";
        BFMLALT_ELEMENT = 0x4fc0f000, Wide(scalar(H)), "bfmlalt";
    }
}
