//! Decodes everything that the encoder can emit with an independent decoder.

use iced_x86::{Decoder, DecoderOptions, Instruction, OpKind, Register};
use irmill_codegen::CodeBuffer;
use irmill_codegen::{Reg, Size};
use irmill_x64::registers::*;
use irmill_x64::{Assembler, Cond, Form, Mem, Rm, Shape, forms};

fn finished(assembler: &mut Assembler) -> Vec<u8> {
    let mut code = Vec::new();
    assembler.finish(&mut code, &mut Vec::new());
    code
}

fn decode_one(avx: bool, emit: impl FnOnce(&mut Assembler)) -> Instruction {
    let mut assembler = Assembler::default();
    assembler.avx = avx;
    emit(&mut assembler);
    let code = finished(&mut assembler);
    let instruction = Decoder::new(64, &code, DecoderOptions::NONE).decode();
    assert_eq!(instruction.len(), code.len(), "{code:02x?}");
    instruction
}

/// The number that encodes a register. The high bytes `ah` to `bh` have none.
fn number(register: Register) -> Option<u8> {
    let banks = [
        Register::AX,
        Register::EAX,
        Register::RAX,
        Register::XMM0,
        Register::YMM0,
    ];
    let within = |first: Register, count: u32| {
        (register as u32)
            .checked_sub(first as u32)
            .filter(|&n| n < count)
    };
    let byte = within(Register::AL, 4).or(within(Register::SPL, 12).map(|n| n + 4));
    byte.or(banks.into_iter().find_map(|first| within(first, 16)))
        .map(|n| n as u8)
}

fn operands() -> Vec<Rm> {
    let mut all: Vec<Rm> = [0, 6, 13].map(|n| Reg::general(n).into()).into();
    for base in [RAX, RSP, RBP, R12, R13] {
        for disp in [0, -128, 128] {
            all.extend([Mem::at(base, disp), Mem::at(base, disp).indexed(R12, 3)].map(Rm::from));
        }
    }
    all.extend([Mem::thread(40), Mem::absolute(8).indexed(RCX, 2)].map(Rm::from));
    all
}

fn emit(assembler: &mut Assembler, form: Form, size: Size, reg: Reg, rm: Rm, value: i32) {
    match (form.shape, form.is(Form::IMM | Form::IMM8)) {
        (Shape::Plain, _) => assembler.plain(form),
        (Shape::X87, _) => assembler.x87(form, 1),
        (Shape::Op, false) => assembler.op(form, size, reg, rm),
        (Shape::Op, true) => assembler.op_imm(form, size, reg, rm, value),
        (Shape::Unary, false) => assembler.unary(form, size, rm),
        (Shape::Unary, true) => assembler.unary_imm(form, size, rm, value),
        (Shape::Vec2, false) => assembler.vec(form, size, reg, rm),
        (Shape::Vec2, true) => assembler.vec_imm(form, size, reg, rm, value as u8),
        (Shape::Vec3, false) => assembler.vec3(form, size, reg, reg, rm),
        (Shape::Vec3, true) => assembler.vec3_imm(form, size, reg, reg, rm, value as u8),
        (Shape::VecShift, _) => assembler.vec_shift(form, size, reg, reg, value as u8),
    }
}

fn check_operands(decoded: &Instruction, form: Form, reg: Reg, rm: Rm, context: &str) {
    let registers = (0..decoded.op_count()).filter(|&n| decoded.op_kind(n) == OpKind::Register);
    let numbers: Vec<_> = registers.map(|n| number(decoded.op_register(n))).collect();
    if form.shape != Shape::Unary {
        assert!(numbers.contains(&Some(reg.number())), "{context}");
    }
    match rm {
        _ if form.shape == Shape::VecShift => {}
        Rm::Reg(other) => assert!(numbers.contains(&Some(other.number())), "{context}"),
        Rm::Mem(mem) => {
            assert_eq!(
                number(decoded.memory_base()),
                mem.base.map(Reg::number),
                "{context}"
            );
            assert_eq!(
                number(decoded.memory_index()),
                mem.index.map(Reg::number),
                "{context}"
            );
            assert_eq!(decoded.memory_index_scale(), 1 << mem.shift, "{context}");
            assert_eq!(
                decoded.memory_displacement64() as i32,
                mem.disp,
                "{context}"
            );
        }
    }
}

#[test]
fn every_form_decodes_to_its_mnemonic_and_operands() {
    for &(name, form, _) in forms::ALL {
        let mnemonic = name.split('_').next().unwrap().to_lowercase();
        let sizes: &[Size] = match form.shape {
            _ if form.is(Form::YMM_ONLY) => &[Size::S256],
            _ if form.is(Form::BYTE) => &[Size::S8, Size::S16, Size::S32, Size::S64],
            _ => &[Size::S32, Size::S64],
        };
        let allowed = |rm: &Rm| {
            !form.is(if let Rm::Reg(_) = rm {
                Form::MEMORY_ONLY
            } else {
                Form::REGISTER_ONLY
            })
        };
        for rm in operands().into_iter().filter(allowed) {
            for &size in sizes {
                for (avx, reg, value) in [(false, RDI, 5), (false, R9, 300), (true, R9, -3)] {
                    let decoded =
                        decode_one(avx, |assembler| emit(assembler, form, size, reg, rm, value));
                    let context = format!("{name} {size:?} {rm:?}");
                    let found = format!("{:?}", decoded.mnemonic()).to_lowercase();
                    let found = found
                        .replace("movq", "movd")
                        .replace("pextrq", "pextrd")
                        .replace("pinsrq", "pinsrd");
                    assert!(
                        found == mnemonic || avx && found[1..] == mnemonic,
                        "{context} is {found}"
                    );
                    if !matches!(form.shape, Shape::Plain | Shape::X87) {
                        check_operands(&decoded, form, reg, rm, &context);
                    }
                    if form.is(Form::IMM) && size != Size::S8 {
                        assert_eq!(
                            decoded.immediate(decoded.op_count() - 1) as i16,
                            value as i16,
                            "{context}"
                        );
                    }
                }
            }
        }
    }
}

#[test]
fn constants_keep_their_value() {
    for value in [
        0,
        1 << 31,
        u32::MAX.into(),
        1 << 32,
        u64::MAX,
        1 << 63,
        i32::MIN as u64,
        i32::MIN as u64 - 1,
    ] {
        assert_eq!(
            decode_one(false, |assembler| assembler.mov_imm(R10, value)).immediate(1),
            value
        );
    }
}

#[test]
fn jumps_reach_their_labels_at_every_distance() {
    for distance in 100..140 {
        let mut assembler = Assembler::default();
        let start = assembler.here();
        let end = assembler.new_label();
        assembler.jump_if(Cond::Less, end);
        assembler.bytes(&vec![0x90; distance]);
        assembler.align(4);
        assembler.jump(start);
        assembler.bind(end);
        let code = finished(&mut assembler);
        let decoded = Decoder::new(64, &code, DecoderOptions::NONE).into_iter();
        let jumps: Vec<_> = decoded
            .filter(|jump| jump.op0_kind() == OpKind::NearBranch64)
            .collect();
        assert_eq!(
            [jumps[0].near_branch64(), jumps[1].near_branch64()],
            [code.len() as u64, 0]
        );
        assert_eq!(jumps[1].ip() % 4, 0);
        assert!(distance > 115 || jumps.iter().all(|jump| jump.len() == 2));
    }
}
