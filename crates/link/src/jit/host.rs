//! What this process offers to a program: shared libraries, their symbols, and the unwinder.

use crate::Error;
use std::ffi::{CStr, CString, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// The C library has these inside it, and their own files may be empty archives.
const PARTS_OF_LIBC: [&str; 5] = ["c", "dl", "pthread", "rt", "util"];
/// What a C compiler links without being asked. They are loaded only once a symbol is missing.
const IMPLICIT_LIBRARIES: [&str; 3] = ["libm.so.6", "libatomic.so.1", "libgcc_s.so.1"];

unsafe extern "C" {
    fn __register_frame(table: *const c_void);
    #[cfg(target_env = "gnu")]
    fn __cxa_at_quick_exit(function: *const c_void, owner: *const c_void) -> i32;
}

#[cfg(target_env = "gnu")]
extern "C" fn at_quick_exit(function: *const c_void) -> i32 {
    // SAFETY: the C library only stores the pointer.
    unsafe { __cxa_at_quick_exit(function, std::ptr::null()) }
}

#[cfg(all(target_arch = "aarch64", target_os = "linux"))]
pub use super::aarch64::{choose_function, flush_instructions};

/// Calls the resolver of an indirect function.
#[cfg(not(all(target_arch = "aarch64", target_os = "linux")))]
pub unsafe fn choose_function(resolver: usize) -> usize {
    // SAFETY: the caller vouches for the resolver.
    unsafe { std::mem::transmute::<usize, unsafe extern "C" fn() -> usize>(resolver)() }
}

/// x86 keeps its instruction cache coherent by itself.
#[cfg(not(all(target_arch = "aarch64", target_os = "linux")))]
pub fn flush_instructions(_: &[u8]) {}

/// The routine that a thread-local's descriptor names, where code uses descriptors.
pub fn descriptor_resolver() -> Option<usize> {
    #[cfg(all(target_arch = "aarch64", target_os = "linux"))]
    return Some(super::aarch64::resolve_descriptor as *const () as usize);
    #[cfg(not(all(target_arch = "aarch64", target_os = "linux")))]
    None
}

pub fn page_size() -> usize {
    // SAFETY: it only reads a constant of the system.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// Lets a trampoline run. A linked program asks for an executable stack instead.
extern "C" fn enable_execute_stack(trampoline: usize) {
    const LONGEST_TRAMPOLINE: usize = 64;
    // SAFETY: the pages are the program's own, and only gain a permission.
    unsafe {
        let page = page_size();
        let start = trampoline / page * page;
        let access = libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC;
        libc::mprotect(
            start as *mut c_void,
            trampoline + LONGEST_TRAMPOLINE - start,
            access,
        );
    }
}

pub fn open(path: &Path) -> Result<(), String> {
    let path = CString::new(path.as_os_str().as_bytes()).map_err(|error| error.to_string())?;
    // SAFETY: the strings end with a zero. A library's constructors run, which is what the user
    // asked for.
    unsafe {
        if libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_GLOBAL).is_null() {
            return Err(CStr::from_ptr(libc::dlerror())
                .to_string_lossy()
                .into_owned());
        }
    }
    Ok(())
}

/// Loads a library by its path, or by the name that `-l` takes: `libNAME.so`, or else the newest
/// `libNAME.so.N`.
pub fn load_library(name: &str, folders: &[PathBuf]) -> Result<(), Error> {
    if name.contains('/') {
        return open(Path::new(name)).map_err(Error::System);
    }
    if PARTS_OF_LIBC.contains(&name) {
        return Ok(());
    }
    let file = name
        .strip_prefix(':')
        .map_or_else(|| format!("lib{name}.so"), str::to_owned);
    let mut paths = folders.iter().map(|folder| folder.join(&file));
    let refusal = paths
        .clone()
        .find(|path| path.exists())
        .map(|path| open(&path));
    let found = matches!(refusal, Some(Ok(())))
        || paths.any(|path| open(&path).is_ok())
        || open(Path::new(&file)).is_ok()
        || crate::find_versioned_library(name, folders).is_some_and(|path| open(&path).is_ok());
    if let (false, Some(Err(reason))) = (found, refusal) {
        return Err(Error::System(reason));
    }
    if !found {
        return Err(Error::System(format!(
            "cannot find the shared library {file}"
        )));
    }
    Ok(())
}

/// Looks in the loaded libraries. For a thread-local, this is its address in the calling thread.
pub fn loaded_symbol(name: &CStr) -> Option<usize> {
    // SAFETY: the strings end with a zero.
    let address = unsafe {
        match libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) {
            // The compiler's record of the CPU is in the shared runtime only under its old version.
            #[cfg(target_env = "gnu")]
            address if address.is_null() => {
                libc::dlvsym(libc::RTLD_DEFAULT, name.as_ptr(), c"GCC_4.8.0".as_ptr())
            }
            address => address,
        }
    };
    (!address.is_null()).then_some(address as usize)
}

/// The address that a program gets for a name that it does not define.
pub fn symbol(name: &[u8]) -> Option<usize> {
    symbol_in(name, &IMPLICIT_LIBRARIES)
}

/// The same, if no library has to be loaded for it.
pub fn symbol_at_hand(name: &[u8]) -> Option<usize> {
    symbol_in(name, &[])
}

fn symbol_in(name: &[u8], libraries: &[&str]) -> Option<usize> {
    #[cfg(all(target_arch = "aarch64", target_os = "linux"))]
    if let Some(address) = super::aarch64::runtime_symbol(name) {
        return Some(address as usize);
    }
    // The shared C library lacks the first three, which a linker takes from a small archive.
    let ours = match name {
        b"atexit" => libc::atexit as *const (),
        #[cfg(target_env = "gnu")]
        b"at_quick_exit" => at_quick_exit as *const (),
        b"pthread_atfork" => libc::pthread_atfork as *const (),
        b"__enable_execute_stack" => enable_execute_stack as *const (),
        #[cfg(target_arch = "x86_64")]
        b"__cpu_features2" => super::cpu_features::address(),
        b"__tls_get_addr" => super::thread_local::address as *const (),
        _ => {
            let name = CString::new(name).ok()?;
            let after_loading = |library: &&str| {
                open(Path::new(library))
                    .ok()
                    .and_then(|()| loaded_symbol(&name))
            };
            return loaded_symbol(&name).or_else(|| libraries.iter().find_map(after_loading));
        }
    };
    Some(ours as usize)
}

/// Tells the unwinder about an `.eh_frame` that ends with a zero word.
pub fn register_frames(table: usize) {
    // SAFETY: the table is well formed, since we wrote it.
    unsafe { __register_frame(table as *const c_void) }
}
