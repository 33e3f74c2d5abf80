//! A process that compiles many modules keeps none of their memory.

use irmill::{Level, Module};
use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering};

static LIVE_BYTES: AtomicUsize = AtomicUsize::new(0);

struct Counting;

#[allow(unsafe_code)]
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

fn compile(number: usize) {
    let text = format!(
        "define internal i32 @add(i32 %x) {{ %y = add i32 %x, {number}  ret i32 %y }}
         define i32 @f{number}(i32 %x) {{ %y = call i32 @add(i32 %x)  ret i32 %y }}"
    );
    let mut module = Module::parse("many.ll", text).unwrap();
    module.optimize().unwrap();
    let level = [Level::Baseline, Level::Optimized][number % 2];
    assert!(module.emit_object(level).unwrap().starts_with(b"\x7fELF"));
    // SAFETY: there are no constructors, and no address is kept.
    #[allow(unsafe_code)]
    unsafe {
        module.load(level, &[]).unwrap().unload()
    };
}

fn executable_mappings() -> usize {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    maps.matches(" r-xp ").count()
}

#[test]
fn ten_thousand_modules_take_no_more_memory_than_a_few() {
    (0..100).for_each(compile);
    let settled = LIVE_BYTES.load(Ordering::Relaxed);
    let mapped = executable_mappings();
    (100..10_000).for_each(compile);
    assert_eq!(executable_mappings(), mapped);
    // The thread pool frees its queues lazily.
    let grown = LIVE_BYTES.load(Ordering::Relaxed).saturating_sub(settled);
    assert!(grown < 150_000, "{grown} bytes were kept");
}
