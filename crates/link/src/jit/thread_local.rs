//! Thread-local storage for code that the dynamic linker does not know.
//!
//! The code calls `__tls_get_addr`, which is [`address`], with a pair of words from the address
//! table. On AArch64 it calls the resolver of a descriptor, which points at such a pair. A thread's
//! block is made on first use and freed in the last round of key destructors, since the earlier ones
//! may still read it.

use std::alloc::{Layout, alloc_zeroed, dealloc, handle_alloc_error};
use std::ffi::{CString, c_void};

const DESTRUCTOR_ROUNDS: u32 = 4;

pub enum Storage {
    /// The program's own variables: the initial bytes of a block, and its size and alignment.
    Own {
        key: libc::pthread_key_t,
        image: *const u8,
        initialized: usize,
        layout: Layout,
    },
    /// One variable of a shared library.
    Foreign(CString),
}

#[repr(C)]
pub struct Index {
    storage: &'static Storage,
    offset: usize,
}

struct Block {
    key: libc::pthread_key_t,
    rounds_left: u32,
    bytes: *mut u8,
    layout: Layout,
}

/// A key whose values are blocks.
pub fn new_key() -> Option<libc::pthread_key_t> {
    let mut key = 0;
    // SAFETY: only `address` sets values for the key, and they are what `release` expects.
    (unsafe { libc::pthread_key_create(&mut key, Some(release)) } == 0).then_some(key)
}

unsafe extern "C" fn release(value: *mut c_void) {
    // SAFETY: the value is a leaked `Block` that only this thread knows.
    unsafe {
        let block = &mut *value.cast::<Block>();
        block.rounds_left -= 1;
        if block.rounds_left > 0 {
            libc::pthread_setspecific(block.key, value);
        } else {
            dealloc(block.bytes, block.layout);
            drop(Box::from_raw(value.cast::<Block>()));
        }
    }
}

/// Frees a key and this thread's block. The blocks of other threads are lost.
///
/// # Safety
/// No code uses the key again.
pub unsafe fn delete_key(key: libc::pthread_key_t) {
    // SAFETY: the value is a leaked `Block` that only this thread knows.
    unsafe {
        let block = libc::pthread_getspecific(key).cast::<Block>();
        libc::pthread_key_delete(key);
        if !block.is_null() {
            (*block).rounds_left = 1;
            release(block.cast());
        }
    }
}

pub extern "C" fn address(index: &Index) -> usize {
    let (key, image, initialized, layout) = match *index.storage {
        Storage::Own {
            key,
            image,
            initialized,
            layout,
        } => (key, image, initialized, layout),
        Storage::Foreign(ref name) => return super::host::loaded_symbol(name).unwrap_or(0),
    };
    // SAFETY: the image is in the program's mapping, and the layout is not empty and holds
    // `initialized` bytes.
    unsafe {
        let mut block = libc::pthread_getspecific(key).cast::<Block>();
        if block.is_null() {
            let bytes = alloc_zeroed(layout);
            if bytes.is_null() {
                handle_alloc_error(layout);
            }
            bytes.copy_from_nonoverlapping(image, initialized);
            block = Box::into_raw(Box::new(Block {
                key,
                rounds_left: DESTRUCTOR_ROUNDS,
                bytes,
                layout,
            }));
            libc::pthread_setspecific(key, block.cast());
        }
        (*block).bytes as usize + index.offset
    }
}
