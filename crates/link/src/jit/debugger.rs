//! Tells a debugger about code in memory, through the interface that gdb defines and lldb follows.
//!
//! The debugger finds a list and a function by their names, and stops in the function whenever the
//! list has changed. Each entry is an ELF object whose sections have the addresses that they were
//! loaded at. Both symbols are weak, so that a program may link another compiler that has them too.

use std::sync::{Mutex, PoisonError};

#[repr(C)]
struct Entry {
    next: *mut Entry,
    previous: *mut Entry,
    object: *const u8,
    size: u64,
}

#[repr(C)]
struct Descriptor {
    version: u32,
    action: u32,
    changed: *mut Entry,
    first: *mut Entry,
}

const REGISTER: u32 = 1;
const UNREGISTER: u32 = 2;

static LOCK: Mutex<()> = Mutex::new(());

/// The address of an entry of the list.
pub struct Registration(usize);

// No other host runs compiled code.
#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
std::arch::global_asm!(
    ".pushsection .text.__jit_debug_register_code,\"ax\",@progbits",
    ".p2align 2",
    ".weak __jit_debug_register_code",
    ".type __jit_debug_register_code,@function",
    "__jit_debug_register_code:",
    "ret",
    ".size __jit_debug_register_code,.-__jit_debug_register_code",
    ".popsection",
    ".pushsection .data.__jit_debug_descriptor,\"aw\",@progbits",
    ".p2align 3",
    ".weak __jit_debug_descriptor",
    ".type __jit_debug_descriptor,@object",
    "__jit_debug_descriptor:",
    ".long 1, 0",
    ".quad 0, 0",
    ".size __jit_debug_descriptor,.-__jit_debug_descriptor",
    ".popsection",
);

#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
unsafe extern "C" {
    static mut __jit_debug_descriptor: Descriptor;
    fn __jit_debug_register_code();
}

/// The list, and the function that announces a change to it.
fn interface() -> Option<(*mut Descriptor, unsafe extern "C" fn())> {
    #[cfg(all(
        target_os = "linux",
        any(target_arch = "x86_64", target_arch = "aarch64")
    ))]
    return Some((&raw mut __jit_debug_descriptor, __jit_debug_register_code));
    #[cfg(not(all(
        target_os = "linux",
        any(target_arch = "x86_64", target_arch = "aarch64")
    )))]
    None
}

/// Whether a debugger is attached to this process.
pub fn is_watching() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let tracer = status
        .lines()
        .find_map(|line| line.strip_prefix("TracerPid:"));
    tracer.is_some_and(|id| id.trim() != "0")
}

/// The object lives until it is unregistered.
pub fn register(object: Vec<u8>) -> Option<Registration> {
    let _guard = LOCK.lock().unwrap_or_else(PoisonError::into_inner);
    let (descriptor, announce) = interface()?;
    let object = Box::leak(object.into_boxed_slice());
    // SAFETY: the lock keeps our other threads out, and an entry leaves the list before it is freed.
    unsafe {
        let next = (*descriptor).first;
        let entry = Box::into_raw(Box::new(Entry {
            next,
            previous: std::ptr::null_mut(),
            object: object.as_ptr(),
            size: object.len() as u64,
        }));
        if !next.is_null() {
            (*next).previous = entry;
        }
        (*descriptor).first = entry;
        (*descriptor).changed = entry;
        (*descriptor).action = REGISTER;
        announce();
        Some(Registration(entry as usize))
    }
}

pub fn unregister(Registration(entry): Registration) {
    let _guard = LOCK.lock().unwrap_or_else(PoisonError::into_inner);
    let Some((descriptor, announce)) = interface() else {
        return;
    };
    let entry = entry as *mut Entry;
    // SAFETY: the lock keeps our other threads out, and `register` boxed the entry and its object.
    unsafe {
        let Entry {
            next,
            previous,
            object,
            size,
        } = *entry;
        if previous.is_null() {
            (*descriptor).first = next;
        } else {
            (*previous).next = next;
        }
        if !next.is_null() {
            (*next).previous = previous;
        }
        (*descriptor).changed = entry;
        (*descriptor).action = UNREGISTER;
        announce();
        (*descriptor).changed = std::ptr::null_mut();
        drop(Box::from_raw(std::ptr::slice_from_raw_parts_mut(
            object.cast_mut(),
            size as usize,
        )));
        drop(Box::from_raw(entry));
    }
}
