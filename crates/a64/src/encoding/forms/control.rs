//! Branches, exceptions, hints, barriers, pointer authentication and system registers.

forms! {
    "" {
        B = 0x14000000, One, "b #<label26>";
        BL = 0x94000000, One, "bl #<function>";
        B_COND = 0x54000000, Conditions, "b.<cc> #<label19>";
        RET_LR = 0xd65f03c0, One, "ret";
        RETAA = 0xd65f0bff, One, "retaa";
        RETAB = 0xd65f0fff, One, "retab";
        ERET = 0xd69f03e0, One, "eret";
    }
    "<Rt>, #<label19>" {
        CBZ = 0x34000000, General, "cbz";
        CBNZ = 0x35000000, General, "cbnz";
    }
    "<Wt>, #<bit5>, #<label14>" {
        _ = 0x36000000, One, "tbz";
        _ = 0x37000000, One, "tbnz";
    }
    "<Xt>, #<bit6>, #<label14>" {
        TBZ = 0x36000000, One, "tbz";
        TBNZ = 0x37000000, One, "tbnz";
    }
    "<Xn>" {
        BR = 0xd61f0000, One, "br";
        BLR = 0xd63f0000, One, "blr";
        RET = 0xd65f0000, One, "ret";
        BRAAZ = 0xd61f081f, One, "braaz";
        BRABZ = 0xd61f0c1f, One, "brabz";
        BLRAAZ = 0xd63f081f, One, "blraaz";
        BLRABZ = 0xd63f0c1f, One, "blrabz";
    }
    "<Xn>, <Xd|SP>" {
        BRAA = 0xd71f0800, One, "braa";
        BRAB = 0xd71f0c00, One, "brab";
        BLRAA = 0xd73f0800, One, "blraa";
        BLRAB = 0xd73f0c00, One, "blrab";
    }
    "#<imm16>" {
        SVC = 0xd4000001, One, "svc";
        HVC = 0xd4000002, One, "hvc";
        SMC = 0xd4000003, One, "smc";
        BRK = 0xd4200000, One, "brk";
        HLT = 0xd4400000, One, "hlt";
    }
    "#<low16>" {
        UDF = 0x00000000, One, "udf";
    }
    "" {
        NOP = 0xd503201f, One, "nop";
        YIELD = 0xd503203f, One, "yield";
        WFE = 0xd503205f, One, "wfe";
        WFI = 0xd503207f, One, "wfi";
        SEV = 0xd503209f, One, "sev";
        SEVL = 0xd50320bf, One, "sevl";
        XPACLRI = 0xd50320ff, One, "xpaclri";
        PACIA1716 = 0xd503211f, One, "pacia1716";
        PACIB1716 = 0xd503215f, One, "pacib1716";
        AUTIA1716 = 0xd503219f, One, "autia1716";
        AUTIB1716 = 0xd50321df, One, "autib1716";
        ESB = 0xd503221f, One, "esb";
        CSDB = 0xd503229f, One, "csdb";
        PACIAZ = 0xd503231f, One, "paciaz";
        PACIASP = 0xd503233f, One, "paciasp";
        PACIBZ = 0xd503235f, One, "pacibz";
        PACIBSP = 0xd503237f, One, "pacibsp";
        AUTIAZ = 0xd503239f, One, "autiaz";
        AUTIASP = 0xd50323bf, One, "autiasp";
        AUTIBZ = 0xd50323df, One, "autibz";
        AUTIBSP = 0xd50323ff, One, "autibsp";
        BTI = 0xd503241f, One, "bti";
        BTI_C = 0xd503245f, One, "bti c";
        BTI_J = 0xd503249f, One, "bti j";
        BTI_JC = 0xd50324df, One, "bti jc";
        HINT = 0xd503201f, One, "hint #<hint>";
    }
    "" {
        CLREX = 0xd5033f5f, One, "clrex";
        _ = 0xd503305f, One, "clrex #<crm>";
        SSBB = 0xd503309f, One, "ssbb";
        PSSBB = 0xd503349f, One, "pssbb";
        DSB = 0xd503309f, One, "dsb <barrier>";
        _ = 0xd50330bf, One, "dmb <barrier>";
        DMB_ISH = 0xd5033bbf, One, "dmb ish";
        DMB_ISHLD = 0xd50339bf, One, "dmb ishld";
        DMB_ISHST = 0xd5033abf, One, "dmb ishst";
        ISB = 0xd5033fdf, One, "isb";
        _ = 0xd5033fdf, One, "isb sy";
        _ = 0xd50330df, One, "isb #<crm>";
        SB = 0xd50330ff, One, "sb";
        CFINV = 0xd500401f, One, "cfinv";
        XAFLAG = 0xd500403f, One, "xaflag";
        AXFLAG = 0xd500405f, One, "axflag";
    }
    "<Xd>, <Xn|SP>" {
        PACIA = 0xdac10000, One, "pacia";
        PACIB = 0xdac10400, One, "pacib";
        PACDA = 0xdac10800, One, "pacda";
        PACDB = 0xdac10c00, One, "pacdb";
        AUTIA = 0xdac11000, One, "autia";
        AUTIB = 0xdac11400, One, "autib";
        AUTDA = 0xdac11800, One, "autda";
        AUTDB = 0xdac11c00, One, "autdb";
    }
    "<Xd>" {
        PACIZA = 0xdac123e0, One, "paciza";
        PACIZB = 0xdac127e0, One, "pacizb";
        PACDZA = 0xdac12be0, One, "pacdza";
        PACDZB = 0xdac12fe0, One, "pacdzb";
        AUTIZA = 0xdac133e0, One, "autiza";
        AUTIZB = 0xdac137e0, One, "autizb";
        AUTDZA = 0xdac13be0, One, "autdza";
        AUTDZB = 0xdac13fe0, One, "autdzb";
        XPACI = 0xdac143e0, One, "xpaci";
        XPACD = 0xdac147e0, One, "xpacd";
    }
    "<Xd>, <Xn>, <Xm|SP>" {
        PACGA = 0x9ac03000, One, "pacga";
    }
    "" {
        MRS_THREAD_POINTER = 0xd53bd040, One, "mrs <Xt>, tpidr_el0";
        MRS_FPCR = 0xd53b4400, One, "mrs <Xt>, fpcr";
        MSR_FPCR = 0xd51b4400, One, "msr fpcr, <Xt>";
        MRS = 0xd5300000, One, "mrs <Xt>, <readable>";
        MSR = 0xd5100000, One, "msr <writable>, <Xt>";
    }
    "" {
        _ = 0xd50340df, One, "msr daifset, #<crm>";
        _ = 0xd50340ff, One, "msr daifclr, #<crm>";
        _ = 0xd50040bf, One, "msr spsel, #<flag>";
        _ = 0xd503405f, One, "msr dit, #<flag>";
        _ = 0xd503403f, One, "msr ssbs, #<flag>";
        _ = 0xd5080000, One, "dc <dc_op>, <Xt>";
        _ = 0xd50b7520, One, "ic ivau, <Xt>";
        _ = 0xd508751f, One, "ic iallu";
        _ = 0xd508711f, One, "ic ialluis";
    }
    "#<op1>, <Cn>, <Cm>, #<op2>" {
        _ = 0xd5280000, One, "sysl <Xt>,";
        _ = 0xd508001f, One, "sys";
    }
    "#<op1>, <Cn>, <Cm>, #<op2>, <Xt>" {
        SYS = 0xd5080000, One, "sys";
    }
}
