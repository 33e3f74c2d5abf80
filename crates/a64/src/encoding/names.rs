//! The operands that are written as names, with their numbers. Of two names for one number, the
//! first is listed.

pub(super) type Names = &'static [(&'static str, u32)];

pub(super) fn number_of(names: Names, name: &str) -> Option<u32> {
    let found = names
        .iter()
        .find(|(known, _)| known.eq_ignore_ascii_case(name));
    found.map(|&(_, number)| number)
}

pub(super) fn name_of(names: Names, number: u32) -> Option<&'static str> {
    names
        .iter()
        .find(|&&(_, known)| known == number)
        .map(|&(name, _)| name)
}

macro_rules! names {
    ($($table:ident { $($name:ident $number:expr),* $(,)? })*) => {
        $(pub(super) const $table: Names = &[$((stringify!($name), $number)),*];)*
    };
}

/// The number of a system register or instruction, from `op0`, `op1`, `CRn`, `CRm` and `op2`.
pub(super) const fn system(op0: u32, op1: u32, crn: u32, crm: u32, op2: u32) -> u32 {
    op0 << 14 | op1 << 11 | crn << 7 | crm << 3 | op2
}

names! {
    CONDITIONS {
        eq 0, ne 1, hs 2, lo 3, mi 4, pl 5, vs 6, vc 7, hi 8, ls 9, ge 10, lt 11, gt 12, le 13, al 14, nv 15,
        cs 2, cc 3,
    }
    SHIFTS { lsl 0, lsr 1, asr 2, ror 3 }
    EXTENSIONS { uxtb 0, uxth 1, uxtw 2, uxtx 3, sxtb 4, sxth 5, sxtw 6, sxtx 7 }
    BARRIERS {
        oshld 1, oshst 2, osh 3, nshld 5, nshst 6, nsh 7, ishld 9, ishst 10, ish 11, ld 13, st 14, sy 15,
    }
    PREFETCHES {
        pldl1keep 0, pldl1strm 1, pldl2keep 2, pldl2strm 3, pldl3keep 4, pldl3strm 5,
        plil1keep 8, plil1strm 9, plil2keep 10, plil2strm 11, plil3keep 12, plil3strm 13,
        pstl1keep 16, pstl1strm 17, pstl2keep 18, pstl2strm 19, pstl3keep 20, pstl3strm 21,
    }
    DATA_CACHE {
        zva system(0, 3, 7, 4, 1), cvac system(0, 3, 7, 10, 1), cvau system(0, 3, 7, 11, 1),
        cvap system(0, 3, 7, 12, 1), cvadp system(0, 3, 7, 13, 1), civac system(0, 3, 7, 14, 1),
        ivac system(0, 0, 7, 6, 1), isw system(0, 0, 7, 6, 2), csw system(0, 0, 7, 10, 2),
        cisw system(0, 0, 7, 14, 2),
    }
    WRITABLE_REGISTERS {
        nzcv system(3, 3, 4, 2, 0), daif system(3, 3, 4, 2, 1), dit system(3, 3, 4, 2, 5),
        ssbs system(3, 3, 4, 2, 6), fpcr system(3, 3, 4, 4, 0), fpsr system(3, 3, 4, 4, 1),
        tpidr_el0 system(3, 3, 13, 0, 2), tpidrro_el0 system(3, 3, 13, 0, 3),
        tpidr_el1 system(3, 0, 13, 0, 4), tpidr_el2 system(3, 4, 13, 0, 2), tpidr_el3 system(3, 6, 13, 0, 2),
        cntfrq_el0 system(3, 3, 14, 0, 0), cntp_tval_el0 system(3, 3, 14, 2, 0),
        cntp_ctl_el0 system(3, 3, 14, 2, 1), cntp_cval_el0 system(3, 3, 14, 2, 2),
        cntv_tval_el0 system(3, 3, 14, 3, 0), cntv_ctl_el0 system(3, 3, 14, 3, 1),
        cntv_cval_el0 system(3, 3, 14, 3, 2),
        pmcr_el0 system(3, 3, 9, 12, 0), pmcntenset_el0 system(3, 3, 9, 12, 1),
        pmcntenclr_el0 system(3, 3, 9, 12, 2), pmselr_el0 system(3, 3, 9, 12, 5),
        pmccntr_el0 system(3, 3, 9, 13, 0), pmxevtyper_el0 system(3, 3, 9, 13, 1),
        pmxevcntr_el0 system(3, 3, 9, 13, 2), pmuserenr_el0 system(3, 3, 9, 14, 0),
        sctlr_el1 system(3, 0, 1, 0, 0), cpacr_el1 system(3, 0, 1, 0, 2), ttbr0_el1 system(3, 0, 2, 0, 0),
        ttbr1_el1 system(3, 0, 2, 0, 1), tcr_el1 system(3, 0, 2, 0, 2), spsr_el1 system(3, 0, 4, 0, 0),
        elr_el1 system(3, 0, 4, 0, 1), sp_el0 system(3, 0, 4, 1, 0), spsel system(3, 0, 4, 2, 0),
        esr_el1 system(3, 0, 5, 2, 0), far_el1 system(3, 0, 6, 0, 0), mair_el1 system(3, 0, 10, 2, 0),
        vbar_el1 system(3, 0, 12, 0, 0),
    }
    READ_ONLY_REGISTERS {
        midr_el1 system(3, 0, 0, 0, 0), mpidr_el1 system(3, 0, 0, 0, 5), revidr_el1 system(3, 0, 0, 0, 6),
        id_aa64pfr0_el1 system(3, 0, 0, 4, 0), id_aa64pfr1_el1 system(3, 0, 0, 4, 1),
        id_aa64dfr0_el1 system(3, 0, 0, 5, 0), id_aa64dfr1_el1 system(3, 0, 0, 5, 1),
        id_aa64isar0_el1 system(3, 0, 0, 6, 0), id_aa64isar1_el1 system(3, 0, 0, 6, 1),
        id_aa64isar2_el1 system(3, 0, 0, 6, 2), id_aa64mmfr0_el1 system(3, 0, 0, 7, 0),
        id_aa64mmfr1_el1 system(3, 0, 0, 7, 1), id_aa64mmfr2_el1 system(3, 0, 0, 7, 2),
        currentel system(3, 0, 4, 2, 2), ctr_el0 system(3, 3, 0, 0, 1), dczid_el0 system(3, 3, 0, 0, 7),
        rndr system(3, 3, 2, 4, 0), rndrrs system(3, 3, 2, 4, 1),
        cntpct_el0 system(3, 3, 14, 0, 1), cntvct_el0 system(3, 3, 14, 0, 2),
        cntpctss_el0 system(3, 3, 14, 0, 5), cntvctss_el0 system(3, 3, 14, 0, 6),
    }
}
