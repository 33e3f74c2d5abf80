//! Takes a program out of this process again.

use super::thread_local::{self, Storage};
use super::{Program, debugger};
use std::ffi::c_void;
use std::mem::ManuallyDrop;

unsafe extern "C" {
    fn __deregister_frame(table: *const c_void);
    fn __cxa_atexit(function: usize, argument: usize, owner: usize) -> std::ffi::c_int;
    fn __cxa_finalize(owner: *const c_void);
}

/// What a program holds in this process. Dropping this frees none of it.
#[derive(Default)]
pub struct Resources {
    pub mapping: Option<ManuallyDrop<memmap2::MmapMut>>,
    /// The unwind tables that are registered.
    pub frames: Vec<usize>,
    /// What debuggers were told.
    pub descriptions: Vec<debugger::Registration>,
    /// Each is a boxed [`Storage`].
    pub storages: Vec<usize>,
    /// The program's `__dso_handle`.
    pub handle: usize,
    /// The C library may hold one of the program's functions, and cannot be made to forget it.
    pub is_pinned: bool,
}

impl Resources {
    /// # Safety
    /// The address is a function of the program, and takes no arguments.
    pub unsafe fn run_at_end(&self, function: usize) {
        // SAFETY: the C library forgets the function when the program is unloaded.
        unsafe { __cxa_atexit(function, 0, self.handle) };
    }
}

/// Whether a function of the C library keeps a callback until a thread or the process ends.
pub fn keeps_callbacks(name: &[u8]) -> bool {
    matches!(
        name,
        b"atexit"
            | b"on_exit"
            | b"at_quick_exit"
            | b"pthread_atfork"
            | b"__cxa_thread_atexit"
            | b"__cxa_thread_atexit_impl"
    )
}

impl Program {
    /// Runs the destructors that are registered, and frees the code and data. A program that may
    /// have given `atexit` a function stays in memory.
    ///
    /// # Safety
    /// No thread runs the program's code, and nothing uses an address in it again.
    pub unsafe fn unload(self) {
        let Resources {
            mapping,
            frames,
            descriptions,
            storages,
            handle,
            is_pinned,
        } = self.resources;
        if is_pinned {
            return;
        }
        // SAFETY: each of these was made when the program was linked, and is freed once.
        unsafe {
            __cxa_finalize(handle as *const c_void);
            for table in frames {
                __deregister_frame(table as *const c_void);
            }
            for storage in storages {
                if let Storage::Own { key, .. } = *Box::from_raw(storage as *mut Storage) {
                    thread_local::delete_key(key);
                }
            }
        }
        descriptions.into_iter().for_each(debugger::unregister);
        drop(mapping.map(ManuallyDrop::into_inner));
    }
}
