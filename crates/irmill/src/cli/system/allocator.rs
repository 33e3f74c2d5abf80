//! The command's allocator: mimalloc on Linux, with an error in place of an abort when memory runs
//! out.

#![allow(unsafe_code)]

#[cfg(target_os = "linux")]
use mimalloc::Mimalloc as Inner;
#[cfg(not(target_os = "linux"))]
use std::alloc::System as Inner;
use std::alloc::{GlobalAlloc, Layout};

#[cfg(target_os = "linux")]
mod mimalloc {
    use libmimalloc_sys::*;
    use std::alloc::{GlobalAlloc, Layout};

    /// Every block has this alignment, and asking for it would only take a longer way.
    const LEAST_ALIGN: usize = size_of::<usize>();

    pub struct Mimalloc;

    // SAFETY: mimalloc gives blocks of the size and alignment that it is asked for, or null.
    unsafe impl GlobalAlloc for Mimalloc {
        #[inline]
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            match layout.align() {
                ..=LEAST_ALIGN => unsafe { mi_malloc(layout.size()).cast() },
                align => unsafe { mi_malloc_aligned(layout.size(), align).cast() },
            }
        }

        #[inline]
        unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
            match layout.align() {
                ..=LEAST_ALIGN => unsafe { mi_zalloc(layout.size()).cast() },
                align => unsafe { mi_zalloc_aligned(layout.size(), align).cast() },
            }
        }

        #[inline]
        unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
            unsafe { mi_free(block.cast()) }
        }

        #[inline]
        unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
            unsafe { mi_realloc_aligned(block.cast(), size, layout.align()).cast() }
        }
    }
}

/// The `irmill` binary's allocator, which is no part of the library's interface.
pub struct Allocator;

#[inline]
fn checked(block: *mut u8) -> *mut u8 {
    if block.is_null() {
        crate::cli::system::fatal::out_of_memory();
    }
    block
}

// SAFETY: every call passes on with the caller's promises.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        checked(unsafe { Inner.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        checked(unsafe { Inner.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { Inner.dealloc(block, layout) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        checked(unsafe { Inner.realloc(block, layout, size) })
    }
}
