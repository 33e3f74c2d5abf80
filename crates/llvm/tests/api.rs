//! The C API, as a client of `llvm-sys` uses it. `crates/oracle` compares it with LLVM's own.

#![allow(unsafe_code)]

use irmill_llvm as _;
use llvm_sys::analysis::{LLVMVerifierFailureAction::LLVMReturnStatusAction, LLVMVerifyModule};
use llvm_sys::orc2::{lljit::*, *};
use llvm_sys::transforms::pass_builder::LLVMRunPasses;
use llvm_sys::{
    core::*, error::*, execution_engine::*, ir_reader::*, object::*, prelude::*, target_machine::*,
};
use std::ffi::{CStr, c_char, c_void};
use std::process::Command;
use std::ptr::null_mut;

fn take(message: *mut c_char) -> String {
    unsafe {
        let text = CStr::from_ptr(message).to_string_lossy().into_owned();
        LLVMDisposeMessage(message);
        text
    }
}

fn result(error: LLVMErrorRef) -> Result<(), String> {
    if error.is_null() {
        Ok(())
    } else {
        Err(take(unsafe { LLVMGetErrorMessage(error) }))
    }
}

fn parse(cx: LLVMContextRef, text: &str) -> Result<LLVMModuleRef, String> {
    let (mut module, mut message) = (null_mut(), null_mut());
    unsafe {
        let buffer = LLVMCreateMemoryBufferWithMemoryRangeCopy(
            text.as_ptr().cast(),
            text.len(),
            c"test.ll".as_ptr(),
        );
        let failed = LLVMParseIRInContext2(cx, buffer, &mut module, &mut message);
        LLVMDisposeMemoryBuffer(buffer);
        if failed == 0 {
            Ok(module)
        } else {
            Err(take(message))
        }
    }
}

fn run_passes(module: LLVMModuleRef, pipeline: &CStr) -> Result<(), String> {
    result(unsafe { LLVMRunPasses(module, pipeline.as_ptr(), null_mut(), null_mut()) })
}

fn first_instruction(module: LLVMModuleRef) -> LLVMValueRef {
    unsafe { LLVMGetFirstInstruction(LLVMGetFirstBasicBlock(LLVMGetFirstFunction(module))) }
}

fn call(address: u64, argument: i64) -> i64 {
    assert_ne!(address, 0);
    unsafe { std::mem::transmute::<u64, extern "C" fn(i64) -> i64>(address)(argument) }
}

const SCALED: &str = "define i64 @f(i64 %x) {
      %slot = alloca i64
      store i64 %x, ptr %slot
      %y = load i64, ptr %slot
      %z = mul i64 %y, 3
      ret i64 %z
    }";

#[test]
fn threads_edit_optimize_and_run_modules_of_their_own() {
    let work = |factor: u64| unsafe {
        let cx = LLVMContextCreate();
        let module = parse(cx, SCALED).unwrap();
        run_passes(module, c"function(mem2reg)").unwrap();
        let product = first_instruction(module);
        LLVMSetOperand(product, 1, LLVMConstInt(LLVMTypeOf(product), factor, 0));
        run_passes(module, c"default<O2>").unwrap();
        let mut engine = null_mut();
        assert_eq!(
            LLVMCreateJITCompilerForModule(&mut engine, module, 2, null_mut()),
            0
        );
        assert_eq!(
            call(LLVMGetFunctionAddress(engine, c"f".as_ptr()), 7),
            7 * factor as i64
        );
        LLVMDisposeExecutionEngine(engine);
        LLVMContextDispose(cx);
    };
    std::thread::scope(|scope| {
        for first in 0..4 {
            scope.spawn(move || (first..100).step_by(4).for_each(work));
        }
    });
}

/// The callee stands first, so that it is retired while the old graph of `@f` still uses it.
const INLINED: &str = "define internal i64 @callee(i64 %x) {
      %y = mul i64 %x, 3
      ret i64 %y
    }
    define i64 @f(i64 %x) {
      %y = call i64 @callee(i64 %x)
      ret i64 %y
    }";

#[test]
fn an_open_function_keeps_its_body_when_a_pass_removes_its_callee() {
    unsafe {
        let cx = LLVMContextCreate();
        let module = parse(cx, INLINED).unwrap();
        let callee = LLVMGetFirstFunction(module);
        assert!(!LLVMGetFirstUse(callee).is_null());
        run_passes(module, c"default<O2>").unwrap();
        let text = take(LLVMPrintModuleToString(module));
        assert!(
            text.contains("mul i64 %x, 3") && !text.contains("@callee"),
            "{text}"
        );
        LLVMContextDispose(cx);
    }
}

#[test]
fn a_parameter_can_be_edited_after_a_pass() {
    let edited = |edit: &dyn Fn(LLVMValueRef)| unsafe {
        let cx = LLVMContextCreate();
        let module = parse(cx, SCALED).unwrap();
        let param = LLVMGetParam(LLVMGetFirstFunction(module), 0);
        run_passes(module, c"mem2reg").unwrap();
        edit(param);
        let text = take(LLVMPrintModuleToString(module));
        LLVMContextDispose(cx);
        text
    };
    let renamed = edited(&|param| unsafe { LLVMSetValueName2(param, c"n".as_ptr(), 1) });
    assert!(renamed.contains("mul i64 %n, 3"), "{renamed}");
    let replaced = edited(&|param| unsafe {
        LLVMReplaceAllUsesWith(param, LLVMConstInt(LLVMTypeOf(param), 5, 0))
    });
    assert!(replaced.contains("mul i64 5, 3"), "{replaced}");
    edited(&|param| assert!(!unsafe { LLVMGetFirstUse(param) }.is_null()));
}

#[test]
fn a_missing_pass_is_skipped_only_if_it_optimizes() {
    extern "C" fn collect(info: LLVMDiagnosticInfoRef, list: *mut c_void) {
        unsafe { (*list.cast::<Vec<String>>()).push(take(LLVMGetDiagInfoDescription(info))) }
    }
    let mut warnings = Vec::<String>::new();
    unsafe {
        let cx = LLVMContextCreate();
        LLVMContextSetDiagnosticHandler(cx, Some(collect), (&raw mut warnings).cast());
        let module = parse(cx, SCALED).unwrap();
        run_passes(module, c"iroutliner,sroa<modify-cfg>,iroutliner").unwrap();
        assert!(!take(LLVMPrintModuleToString(module)).contains("alloca"));
        assert!(
            run_passes(module, c"asan")
                .unwrap_err()
                .contains("would change the program")
        );
        assert_eq!(
            run_passes(module, c"typo").unwrap_err(),
            "unknown pass name 'typo'"
        );
        LLVMContextDispose(cx);
    }
    assert_eq!(
        warnings,
        ["skipping the pass 'iroutliner', which irmill does not have"]
    );
}

#[test]
fn an_x86_intrinsic_is_declared_by_its_number() {
    let name = c"llvm.x86.sse2.pmovmskb.128";
    unsafe {
        let cx = LLVMContextCreate();
        let module = LLVMModuleCreateWithNameInContext(c"m".as_ptr(), cx);
        let id = LLVMLookupIntrinsicID(name.as_ptr(), name.count_bytes());
        let function = LLVMGetIntrinsicDeclaration(module, id, null_mut(), 0);
        assert_eq!(LLVMGetIntrinsicID(function), id);
        assert_eq!(LLVMIntrinsicIsOverloaded(id), 0);
        assert_eq!(CStr::from_ptr(LLVMIntrinsicGetName(id, &mut 0)), name);
        let text = take(LLVMPrintValueToString(function));
        assert!(
            text.contains("declare i32 @llvm.x86.sse2.pmovmskb.128(<16 x i8>"),
            "{text}"
        );
        assert_eq!(LLVMLookupIntrinsicID(c"llvm.x86.none".as_ptr(), 13), 0);
        LLVMContextDispose(cx);
    }
}

#[test]
fn faults_are_reported() {
    unsafe {
        let cx = LLVMContextCreate();
        assert!(
            parse(cx, "define i8 @f() {\n ret i32 0\n}")
                .unwrap_err()
                .starts_with("test.ll:2:")
        );
        let module = parse(cx, SCALED).unwrap();
        LLVMInstructionEraseFromParent(first_instruction(module));
        let mut message = null_mut();
        assert_eq!(
            LLVMVerifyModule(module, LLVMReturnStatusAction, &mut message),
            1
        );
        assert_eq!(
            take(message),
            "in @f: an instruction uses a value that was deleted\n"
        );
        assert!(run_passes(module, c"default<O2>").is_err());
        LLVMContextDispose(cx);
    }
}

#[test]
fn an_object_is_emitted_and_read() {
    let emit = |triple: &CStr, model| unsafe {
        let (mut target, mut message, mut buffer) = (null_mut(), null_mut(), null_mut());
        assert_eq!(
            LLVMGetTargetFromTriple(triple.as_ptr(), &mut target, null_mut()),
            0
        );
        let level = LLVMCodeGenOptLevel::LLVMCodeGenLevelDefault;
        let machine = LLVMCreateTargetMachine(
            target,
            triple.as_ptr(),
            c"generic".as_ptr(),
            c"".as_ptr(),
            level,
            LLVMRelocMode::LLVMRelocPIC,
            model,
        );
        let module = parse(
            LLVMContextCreate(),
            "@big = global [100000 x i8] zeroinitializer",
        )
        .unwrap();
        match LLVMTargetMachineEmitToMemoryBuffer(
            machine,
            module,
            LLVMCodeGenFileType::LLVMObjectFile,
            &mut message,
            &mut buffer,
        ) {
            0 => Ok(LLVMCreateBinary(buffer, null_mut(), null_mut())),
            _ => Err(take(message)),
        }
    };
    let section_of_big = |model| unsafe {
        let binary = emit(c"x86_64-pc-linux-gnu", model).unwrap();
        let symbol = LLVMObjectFileCopySymbolIterator(binary);
        while CStr::from_ptr(LLVMGetSymbolName(symbol)) != c"big" {
            LLVMMoveToNextSymbol(symbol);
        }
        let section = LLVMObjectFileCopySectionIterator(binary);
        LLVMMoveToContainingSection(section, symbol);
        CStr::from_ptr(LLVMGetSectionName(section))
    };
    assert_eq!(section_of_big(LLVMCodeModel::LLVMCodeModelDefault), c".bss");
    assert_eq!(section_of_big(LLVMCodeModel::LLVMCodeModelMedium), c".lbss");
    assert!(
        emit(c"x86_64-linux-gnu", LLVMCodeModel::LLVMCodeModelKernel)
            .unwrap_err()
            .contains("'kernel'")
    );
    assert!(
        emit(c"i686-linux-gnu", LLVMCodeModel::LLVMCodeModelDefault)
            .unwrap_err()
            .contains("not supported")
    );
}

#[test]
fn lljit_links_modules_and_removes_them() {
    unsafe {
        let cx = LLVMContextCreate();
        let owner = LLVMOrcCreateNewThreadSafeContextFromLLVMContext(cx);
        let mut jit = null_mut();
        result(LLVMOrcCreateLLJIT(&mut jit, null_mut())).unwrap();
        let library = LLVMOrcLLJITGetMainJITDylib(jit);
        let tracker = LLVMOrcJITDylibCreateResourceTracker(library);
        let module = |text| LLVMOrcCreateNewThreadSafeModule(parse(cx, text).unwrap(), owner);
        let lookup = |name: &CStr| {
            let mut address = 0;
            result(LLVMOrcLLJITLookup(jit, &mut address, name.as_ptr())).map(|()| address)
        };
        let caller = "declare i64 @f(i64)
            declare i64 @labs(i64)
            define i64 @g(i64 %x) { %y = call i64 @f(i64 %x)  %z = call i64 @labs(i64 %y)  ret i64 %z }";
        result(LLVMOrcLLJITAddLLVMIRModuleWithRT(
            jit,
            tracker,
            module(caller),
        ))
        .unwrap();
        result(LLVMOrcLLJITAddLLVMIRModule(jit, library, module(SCALED))).unwrap();
        assert_eq!(call(lookup(c"g").unwrap(), -5), 15);
        assert!(result(LLVMOrcLLJITAddLLVMIRModule(jit, library, module(SCALED))).is_err());
        result(LLVMOrcResourceTrackerRemove(tracker)).unwrap();
        assert_eq!(lookup(c"g").unwrap_err(), "undefined symbols: g");
        assert_eq!(call(lookup(c"f").unwrap(), 2), 6);
        result(LLVMOrcDisposeLLJIT(jit)).unwrap();
        LLVMOrcDisposeThreadSafeContext(owner);
    }
}

/// Each case ends its process, so the test runs itself again for each.
#[test]
fn misuse_stops_with_the_name_of_the_function() {
    const CASE: &str = "IRMILL_MISUSE";
    type Misuse = fn(LLVMModuleRef);
    let cases: [(&str, Misuse); 4] = [
        (
            "LLVMViewFunctionCFG: irmill does not implement this function",
            |module| unsafe {
                llvm_sys::analysis::LLVMViewFunctionCFG(LLVMGetFirstFunction(module));
            },
        ),
        ("LLVMTypeOf: a value is null", |_| unsafe {
            LLVMTypeOf(null_mut());
        }),
        (
            "LLVMGetParam: the index 1 is out of range",
            |module| unsafe {
                LLVMGetParam(LLVMGetFirstFunction(module), 1);
            },
        ),
        (
            "LLVMGetAllocatedType: the value was deleted",
            |module| unsafe {
                let slot = first_instruction(module);
                run_passes(module, c"mem2reg").unwrap();
                LLVMGetAllocatedType(slot);
            },
        ),
    ];
    for (message, misuse) in cases {
        match std::env::var(CASE) {
            Ok(case) if case == message => {
                misuse(parse(unsafe { LLVMContextCreate() }, SCALED).unwrap())
            }
            Ok(_) => {}
            Err(_) => {
                let mut again = Command::new(std::env::current_exe().unwrap());
                let output = again
                    .arg("misuse_stops")
                    .env(CASE, message)
                    .output()
                    .unwrap();
                let printed = String::from_utf8_lossy(&output.stderr);
                assert!(
                    !output.status.success() && printed.contains(message),
                    "{printed}"
                );
            }
        }
    }
}

#[test]
fn the_manual_lists_what_is_absent() {
    let manual =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/c-api.md"))
            .unwrap();
    let listed: Vec<&str> = manual
        .split('`')
        .filter(|word| word.starts_with("LLVM"))
        .collect();
    let names = include_str!("../src/api/absent.rs")
        .split_whitespace()
        .filter(|word| word.starts_with("LLVM"));
    for name in names {
        let covers = |entry: &&str| {
            entry
                .strip_suffix('*')
                .map_or(*entry == name, |stem| name.starts_with(stem))
        };
        assert!(listed.iter().any(covers), "{name}");
    }
}
