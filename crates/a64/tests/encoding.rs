//! The assembler against the disassembler, and the setters against the assembler.

use irmill_a64::encoding::patterns;
use irmill_a64::forms::*;
use irmill_a64::{A64, Cond, Extend, Form, Shift, assemble_one, spell};
use irmill_asm::Dialect;
use irmill_codegen::Size::*;

/// A seeded sequence of words.
fn words() -> impl Iterator<Item = u32> {
    let next = |state: &u64| {
        Some(
            state
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1),
        )
    };
    std::iter::successors(Some(1), next).map(|state| (state >> 32) as u32)
}

#[test]
fn every_spelling_assembles_to_its_word() {
    let mut random = words();
    let mut all: Vec<_> = random.by_ref().take(200_000).collect();
    for pattern in patterns() {
        assert_eq!(
            pattern.form.0 & pattern.operand_bits,
            0,
            "{}",
            pattern.mnemonic
        );
        all.extend(
            random
                .by_ref()
                .take(20)
                .map(|bits| pattern.form.0 | bits & pattern.operand_bits),
        );
    }
    for word in all {
        if let Some(text) = spell(word) {
            assert_eq!(assemble_one(&text), Ok(Form(word)), "{text}");
        }
    }
}

#[test]
fn setters_agree_with_the_text() {
    let load = Form::load(false, S32);
    let plain = [
        (
            SUB.sized(S64).shifted(Shift::Asr, 40),
            "sub x0, x0, x0, asr #40",
        ),
        (
            ADD_EXTENDED.sized(S64).extended(Extend::Sxtw, 2),
            "add x0, x0, w0, sxtw #2",
        ),
        (UBFM.field_from(S64, 3, 9), "ubfx x0, x0, #3, #9"),
        (BFM.field_to(S32, 3, 9), "bfi w0, w0, #3, #9"),
        (EXTR.extracting(S64, 33), "ror x0, x0, #33"),
        (
            MOVK.sized(S64).wide_immediate(7, 32),
            "movk x0, #7, lsl #32",
        ),
        (CSET.when(Cond::Lt.negated()), "cset w0, lt"),
        (TBNZ.testing_bit(35), "tbnz x0, #35, #0"),
        (Form::convert_float(S64, S16), "fcvt h0, d0"),
        (
            load.indexed(Extend::Sxtw, true),
            "ldr w0, [x0, w0, sxtw #2]",
        ),
        (Form::load_signed(S8, S32), "ldrsb w0, [x0]"),
        (Form::load_signed(S32, S64), "ldrsw x0, [x0]"),
        (LDXR.accessing(S16).ordered(true, true), "ldaxrh w0, [x0]"),
        (
            Form(STXP.pair_of(S64).ordered(true, true).0 | 1 << 16),
            "stlxp w1, x0, x0, [x0]",
        ),
        (
            Form(STXR.accessing(S64).ordered(true, false).0 | 1 << 16),
            "stxr w1, x0, [x0]",
        ),
        (
            USHR_VECTOR.wide(S128).shift_right(S16, 3),
            "ushr v0.8h, v0.8h, #3",
        ),
        (
            SSHLL_VECTOR.wide(S128).shift_left(S8, 3),
            "sshll2 v0.8h, v0.16b, #3",
        ),
        (
            INS_ELEMENT.element(S16, 5).source_element(S16, 6),
            "ins v0.h[5], v0.h[6]",
        ),
        (Form::extract_lane(S64, 1), "mov x0, v0.d[1]"),
        (
            EXT_VECTOR.wide(S128).starting_at_byte(9),
            "ext v0.16b, v0.16b, v0.16b, #9",
        ),
        (LD1_LANE.structure_lane(S16, 7), "ld1 {v0.h}[7], [x0]"),
    ];
    let compare = CCMP_IMMEDIATE
        .when(Cond::Ne)
        .else_flags(Cond::Eq.satisfying_flags());
    let checked = [
        (compare.compare_immediate(31), "ccmp w0, #31, #4, ne"),
        (ADD_IMMEDIATE.immediate(0x5000), "add w0, w0, #5, lsl #12"),
        (AND_IMMEDIATE.logical(!15, S32), "and w0, w0, #0xfffffff0"),
        (
            FMOV_IMMEDIATE.float_immediate(0xc100, S16),
            "fmov h0, #-2.5",
        ),
        (
            FMOV_IMMEDIATE.float_immediate(0.125f32.to_bits().into(), S32),
            "fmov s0, #0.125",
        ),
        (load.offset(16380), "ldr w0, [x0, #16380]"),
        (load.offset(3), "ldur w0, [x0, #3]"),
        (Form::store(true, S128).offset(32), "str q0, [x0, #32]"),
        (Form::store(true, S64).pre_index(-16), "str d0, [x0, #-16]!"),
        (Form::load(true, S8).post_index(255), "ldr b0, [x0], #255"),
        (
            Form::store_pair(false, S64).pair_offset(-512),
            "stp x0, x0, [x0, #-512]",
        ),
        (
            Form::store_pair(true, S128).pair_pre_index(1008),
            "stp q0, q0, [x0, #1008]!",
        ),
        (
            Form::store_pair(true, S32).pair_post_index(4),
            "stp s0, s0, [x0], #4",
        ),
        (Form::vector_immediate(0, S128), "movi v0.2d, #0"),
        (Form::vector_immediate(0xff00, S64), "movi d0, #0xff00"),
        (
            Form::vector_immediate(0x0707_0707_0707_0707, S64),
            "movi v0.8b, #7",
        ),
        (
            Form::vector_immediate(0xfeff_feff_feff_feff, S128),
            "mvni v0.8h, #1, lsl #8",
        ),
        (
            Form::vector_immediate(0x8000_0000_8000_0000, S128),
            "movi v0.4s, #128, lsl #24",
        ),
        (
            Form::vector_immediate(0x0003_ffff_0003_ffff, S64),
            "movi v0.2s, #3, msl #16",
        ),
        (
            Form::vector_immediate(0xffff_fc00_ffff_fc00, S64),
            "mvni v0.2s, #3, msl #8",
        ),
        (
            Form::vector_immediate(0x3f80_0000_3f80_0000, S128),
            "fmov v0.4s, #1.0",
        ),
        (
            Form::vector_immediate(1f64.to_bits(), S128),
            "fmov v0.2d, #1.0",
        ),
        (Form::vector_immediate(1f64.to_bits(), S64), "fmov d0, #1.0"),
    ];
    for (form, text) in plain
        .map(|(form, text)| (Some(form), text))
        .into_iter()
        .chain(checked)
    {
        assert_eq!(form, Some(assemble_one(text).unwrap()), "{text}");
    }
    assert_eq!(load.offset(16384), None);
    assert_eq!(AND_IMMEDIATE.logical(5, S64), None);
    assert_eq!(Form::vector_immediate(0x1234, S128), None);
}

#[test]
fn bad_text_is_refused_with_a_reason() {
    for (text, reason) in [
        ("frob x0", "unknown instruction 'frob'"),
        ("add x0, x1, w2", "no form of 'add'"),
        ("add x0, x1, #4097", "no form of 'add'"),
        ("add x0, x1, #4096, lsl #12", "no form of 'add'"),
        ("mov x0, #0x12345", "no form of 'mov'"),
        ("ldr x0, [x0], #8", "unpredictable"),
        ("add z0.s, z1.s, z2.s", "SVE"),
        ("cntd x0", "SVE"),
        ("smstart", "SME"),
        ("b 1f", "the label 1 is not defined"),
        ("tbz w0, #0, 1f; .zero 40000; 1:", "range"),
        ("add x0, x0, :got:name", "cannot take"),
        ("ldr q0, =1", "32 or 64 bits"),
        ("name .req 5", "not a register"),
    ] {
        let error = irmill_asm::assemble(&A64, text, Dialect::FIRST).err();
        assert!(
            error.as_ref().is_some_and(|error| error.contains(reason)),
            "{text}: {error:?}"
        );
    }
}

#[test]
fn damaged_text_never_panics() {
    const PIECES: [&str; 12] = [
        "",
        "é",
        "#",
        ",",
        "[",
        "]",
        "{",
        "-",
        ":",
        "=",
        "9223372036854775808",
        "'",
    ];
    let mut random = words().map(|word| word as usize);
    let mut pick = |limit: usize| random.next().unwrap() % limit;
    let lines: Vec<_> = include_str!("program.s").lines().collect();
    for _ in 0..20_000 {
        let mut line = lines[pick(lines.len())].to_owned();
        let start = pick(line.len());
        line.replace_range(
            start..(start + pick(4)).min(line.len()),
            PIECES[pick(PIECES.len())],
        );
        let _ = irmill_asm::assemble(&A64, &line, Dialect::FIRST);
    }
}

#[test]
fn a_branch_goes_around_the_last_pool() {
    let assembly = irmill_asm::assemble(&A64, "ldr w0, =0x12345", Dialect::FIRST).unwrap();
    let expected = ["ldr w0, #8", "b #8"].map(|text| assemble_one(text).unwrap().0);
    let words = [expected[0], expected[1], 0x12345].map(u32::to_le_bytes);
    assert_eq!(assembly.unit.fragments[0].bytes, words.as_flattened());
}
