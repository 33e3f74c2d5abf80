//! Disposing gives back all memory, that of compiled code too.

#![allow(unsafe_code)]

use irmill_llvm as _;
use llvm_sys::{core::*, debuginfo::*, execution_engine::*};
use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicUsize, Ordering};

static LIVE_BYTES: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: every call passes on with the caller's promises.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE_BYTES.fetch_add(layout.size(), Ordering::Relaxed);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size(), Ordering::Relaxed);
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn build_and_run(number: u64) {
    let name = c"f".as_ptr();
    unsafe {
        let cx = LLVMContextCreate();
        let module = LLVMModuleCreateWithNameInContext(name, cx);
        let ty = LLVMInt64TypeInContext(cx);
        let counter = LLVMAddGlobal(module, ty, c"counter".as_ptr());
        LLVMSetInitializer(counter, LLVMConstInt(ty, number, 0));
        LLVMSetThreadLocal(counter, 1);
        let function = LLVMAddFunction(module, name, LLVMFunctionType(ty, null_mut(), 0, 0));
        let builder = LLVMCreateBuilderInContext(cx);
        LLVMPositionBuilderAtEnd(builder, LLVMAppendBasicBlockInContext(cx, function, name));
        LLVMInstructionEraseFromParent(LLVMBuildAlloca(builder, ty, name));
        LLVMBuildRet(builder, LLVMBuildLoad2(builder, ty, counter, name));
        LLVMDisposeBuilder(builder);
        let debug_info = LLVMCreateDIBuilder(module);
        LLVMDIBuilderCreateFile(debug_info, name, 1, name, 1);
        LLVMDisposeDIBuilder(debug_info);

        let mut engine = null_mut();
        LLVMCreateJITCompilerForModule(&mut engine, module, number as u32 % 2, null_mut());
        let address = LLVMGetFunctionAddress(engine, name);
        assert_eq!(
            std::mem::transmute::<u64, extern "C" fn() -> u64>(address)(),
            number
        );
        LLVMDisposeExecutionEngine(engine);
        LLVMContextDispose(cx);
    }
}

fn executable_mappings() -> usize {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    maps.matches(" r-xp ").count()
}

#[test]
fn thousands_of_contexts_take_no_more_memory_than_a_few() {
    (0..100).for_each(build_and_run);
    let (settled, mapped) = (LIVE_BYTES.load(Ordering::Relaxed), executable_mappings());
    (100..3_000).for_each(build_and_run);
    // The thread pool frees its queues lazily.
    let grown = LIVE_BYTES.load(Ordering::Relaxed).saturating_sub(settled);
    assert!(grown < 100_000, "{grown} bytes were kept");
    assert_eq!(executable_mappings(), mapped);
}
