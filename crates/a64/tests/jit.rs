//! Loads assembled code into this process, on an AArch64 host.

#![cfg(all(target_arch = "aarch64", target_os = "linux"))]
#![allow(unsafe_code)]

use irmill_a64::A64;
use irmill_asm::Dialect;
use irmill_link::jit::{Program, host_symbol};
use irmill_object::Object;

/// Links assembly that starts with a function of one argument.
fn load(text: &str) -> extern "C" fn(i64) -> i64 {
    let text = format!(".globl start\nstart:\n{text}");
    let mut object = Object::new(&A64);
    object.units.push(
        irmill_asm::assemble(&A64, &text, Dialect::FIRST)
            .unwrap()
            .unit,
    );
    let mut program = Program::link(vec![object], &[]).unwrap();
    // SAFETY: the code is the test's own, and is never unmapped.
    unsafe {
        program.initialize(Vec::new());
        std::mem::transmute::<usize, extern "C" fn(i64) -> i64>(
            program.address_of("start").unwrap(),
        )
    }
}

#[test]
fn a_library_is_reached_through_a_stub_and_through_the_table() {
    assert_eq!(load("b labs")(-5), 5);
    assert_eq!(
        load("adrp x1, :got:labs; ldr x1, [x1, :got_lo12:labs]; br x1")(-6),
        6
    );
}

#[test]
fn a_descriptor_finds_each_threads_own_variable_and_keeps_the_registers() {
    let add = load(
        "mov x9, lr; mov x2, x0; fmov d0, x0
        adrp x0, :tlsdesc:total
        ldr x1, [x0, :tlsdesc_lo12:total]
        add x0, x0, :tlsdesc_lo12:total
        .tlsdesccall total
        blr x1
        mrs x1, tpidr_el0
        ldr x3, [x1, x0]
        fmov x4, d0; add x3, x3, x2; add x3, x3, x4
        str x3, [x1, x0]
        mov x0, x3; ret x9
        .section .tdata
        .xword 0
        total: .xword 100",
    );
    assert_eq!([add(1), add(2)], [102, 106]);
    assert_eq!(std::thread::spawn(move || add(5)).join().unwrap(), 110);
}

#[test]
fn the_outline_atomics_touch_only_their_bytes() {
    const START: u64 = 0x1122_3344_5566_77f8;
    const OPERAND: u64 = 0x0f0f_0f0f_0f0f_0f0f;
    let routine =
        |name: String| host_symbol(format!("__aarch64_{name}_acq_rel").as_bytes()).unwrap();
    for bytes in [1, 2, 4, 8] {
        let mask = u64::MAX >> (64 - 8 * bytes);
        let updates = [
            ("swp", OPERAND),
            ("ldadd", START + OPERAND),
            ("ldclr", START & !OPERAND),
            ("ldeor", START ^ OPERAND),
            ("ldset", START | OPERAND),
        ];
        for (name, result) in updates {
            // SAFETY: this is the routine's signature.
            let update: extern "C" fn(u64, &mut u64) -> u64 =
                unsafe { std::mem::transmute(routine(format!("{name}{bytes}"))) };
            let mut cell = START;
            assert_eq!(update(OPERAND, &mut cell), START & mask);
            assert_eq!(cell, START & !mask | result & mask);
        }
        // SAFETY: this is the routine's signature.
        let swap: extern "C" fn(u64, u64, &mut u64) -> u64 =
            unsafe { std::mem::transmute(routine(format!("cas{bytes}"))) };
        let mut cell = START;
        assert_eq!((swap(1, OPERAND, &mut cell), cell), (START & mask, START));
        assert_eq!(swap(START, OPERAND, &mut cell), START & mask);
        assert_eq!(cell, START & !mask | OPERAND & mask);
    }
    // SAFETY: this is the routine's signature.
    let swap: extern "C" fn(u128, u128, &mut u128) -> u128 =
        unsafe { std::mem::transmute(routine("cas16".into())) };
    let mut cell = 1 << 100;
    assert_eq!((swap(0, 7, &mut cell), cell), (1 << 100, 1 << 100));
    assert_eq!((swap(1 << 100, 7, &mut cell), cell), (1 << 100, 7));
}
