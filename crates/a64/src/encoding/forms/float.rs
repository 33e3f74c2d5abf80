//! Scalar floats of 16, 32 and 64 bits.

use crate::encoding::variants::sets::*;

forms! {
    "<Fd>, <Fn>" {
        FMOV = 0x1e204000, Float(HSD), "fmov";
        FABS = 0x1e20c000, Float(HSD), "fabs";
        FNEG = 0x1e214000, Float(HSD), "fneg";
        FSQRT = 0x1e21c000, Float(HSD), "fsqrt";
        FRINTN = 0x1e244000, Float(HSD), "frintn";
        FRINTP = 0x1e24c000, Float(HSD), "frintp";
        FRINTM = 0x1e254000, Float(HSD), "frintm";
        FRINTZ = 0x1e25c000, Float(HSD), "frintz";
        FRINTA = 0x1e264000, Float(HSD), "frinta";
        FRINTX = 0x1e274000, Float(HSD), "frintx";
        FRINTI = 0x1e27c000, Float(HSD), "frinti";
        FRINT32Z = 0x1e284000, Float(SD), "frint32z";
        FRINT32X = 0x1e28c000, Float(SD), "frint32x";
        FRINT64Z = 0x1e294000, Float(SD), "frint64z";
        FRINT64X = 0x1e29c000, Float(SD), "frint64x";
    }
    "<Fn>" {
        FCVT_TO_HALF = 0x1e23c000, Float(SD), "fcvt <Hd>,";
        FCVT_TO_SINGLE = 0x1e224000, Float(H | D), "fcvt <Sd>,";
        FCVT_TO_DOUBLE = 0x1e22c000, Float(HS), "fcvt <Dd>,";
    }
    "<Fd>, <Fn>, <Fm>" {
        FMUL = 0x1e200800, Float(HSD), "fmul";
        FDIV = 0x1e201800, Float(HSD), "fdiv";
        FADD = 0x1e202800, Float(HSD), "fadd";
        FSUB = 0x1e203800, Float(HSD), "fsub";
        FMAX = 0x1e204800, Float(HSD), "fmax";
        FMIN = 0x1e205800, Float(HSD), "fmin";
        FMAXNM = 0x1e206800, Float(HSD), "fmaxnm";
        FMINNM = 0x1e207800, Float(HSD), "fminnm";
        FNMUL = 0x1e208800, Float(HSD), "fnmul";
    }
    "<Fd>, <Fn>, <Fm>, <Fa>" {
        FMADD = 0x1f000000, Float(HSD), "fmadd";
        FMSUB = 0x1f008000, Float(HSD), "fmsub";
        FNMADD = 0x1f200000, Float(HSD), "fnmadd";
        FNMSUB = 0x1f208000, Float(HSD), "fnmsub";
    }
    "<Fn>, <Fm>" {
        FCMP = 0x1e202000, Float(HSD), "fcmp";
        FCMPE = 0x1e202010, Float(HSD), "fcmpe";
    }
    "<Fn>, #<0.0>" {
        FCMP_ZERO = 0x1e202008, Float(HSD), "fcmp";
        FCMPE_ZERO = 0x1e202018, Float(HSD), "fcmpe";
    }
    "<Fn>, <Fm>, #<nzcv>, <cond>" {
        FCCMP = 0x1e200400, Float(HSD), "fccmp";
        FCCMPE = 0x1e200410, Float(HSD), "fccmpe";
    }
    "<Fd>, <Fn>, <Fm>, <cond>" {
        FCSEL = 0x1e200c00, Float(HSD), "fcsel";
    }
    "<Rd>, <Fn>" {
        FCVTNS = 0x1e200000, Conversion, "fcvtns";
        FCVTNU = 0x1e210000, Conversion, "fcvtnu";
        FCVTAS = 0x1e240000, Conversion, "fcvtas";
        FCVTAU = 0x1e250000, Conversion, "fcvtau";
        FCVTPS = 0x1e280000, Conversion, "fcvtps";
        FCVTPU = 0x1e290000, Conversion, "fcvtpu";
        FCVTMS = 0x1e300000, Conversion, "fcvtms";
        FCVTMU = 0x1e310000, Conversion, "fcvtmu";
        FCVTZS = 0x1e380000, Conversion, "fcvtzs";
        FCVTZU = 0x1e390000, Conversion, "fcvtzu";
        FMOV_TO_GENERAL = 0x1e260000, Transfer, "fmov";
    }
    "<Fd>, <Rn>" {
        SCVTF = 0x1e220000, Conversion, "scvtf";
        UCVTF = 0x1e230000, Conversion, "ucvtf";
        FMOV_FROM_GENERAL = 0x1e270000, Transfer, "fmov";
    }
    "<Rd>, <Fn>, #<fbits>" {
        FCVTZS_FIXED = 0x1e180000, Conversion, "fcvtzs";
        FCVTZU_FIXED = 0x1e190000, Conversion, "fcvtzu";
    }
    "<Fd>, <Rn>, #<fbits>" {
        SCVTF_FIXED = 0x1e020000, Conversion, "scvtf";
        UCVTF_FIXED = 0x1e030000, Conversion, "ucvtf";
    }
    "" {
        FMOV_IMMEDIATE = 0x1e201000, Float(HSD), "fmov <Fd>, #<float>";
        _ = 0x1e2703e0, Transfer, "fmov <Fd>, #<0.0>";
        FMOV_HIGH_TO_GENERAL = 0x9eae0000, One, "fmov <Xd>, <Vn>.d[<1>]";
        FMOV_HIGH_FROM_GENERAL = 0x9eaf0000, One, "fmov <Vd>.d[<1>], <Xn>";
        FJCVTZS = 0x1e7e0000, One, "fjcvtzs <Wd>, <Dn>";
        BFCVT = 0x1e634000, One, "bfcvt <Hd>, <Sn>";
    }
}
