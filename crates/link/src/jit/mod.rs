//! Links objects into this process and runs them.
//!
//! All objects share one mapping of under 2 GiB: code, then constants, then data. Whatever lies
//! outside it is reached through a table of addresses in the data, and calls to it go through stubs
//! in the code. Pages are writable only until the program is linked. Only
//! [`Program::unload`] frees the mapping, because exit handlers, thread-local destructors and the
//! unwinder keep pointers into it.

#![allow(unsafe_code)]

#[cfg(all(target_arch = "aarch64", target_os = "linux"))]
mod aarch64;
#[cfg(target_arch = "x86_64")]
mod cpu_features;
mod debugger;
mod exports;
mod host;
mod image;
mod plan;
mod thread_local;
mod unload;

pub use host::{load_library, symbol as host_symbol};

use crate::Error;
use irmill_object::{Object, OutermostCall, Symbol};
use rustc_hash::FxHashMap;
use std::ffi::{CString, c_char, c_int};
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

/// Objects that are linked and ready to run.
pub struct Program {
    /// With it, an uncaught exception or `pthread_exit` ends as it does in a linked program, and
    /// never meets a frame of Rust.
    outermost_call: OutermostCall,
    symbols: FxHashMap<Vec<u8>, usize>,
    /// The address, size and name of every function.
    functions: Vec<(usize, u64, Vec<u8>)>,
    constructors: Vec<usize>,
    destructors: Vec<usize>,
    /// For each indirect function, its resolver and the table entry that receives the result.
    resolvers: Vec<(usize, usize)>,
    resources: unload::Resources,
}

unsafe extern "C" {
    static environ: *const *const c_char;
}

impl Program {
    /// Resolves each name among the objects, then in `provided`, then in the libraries that this
    /// process has loaded.
    pub fn link(objects: Vec<Object>, provided: &[(&str, usize)]) -> Result<Program, Error> {
        image::link(objects, provided, None)
    }

    /// Links a whole program with shared libraries, named as for [`load_library`]. They and `dlsym`
    /// see what the program exports, behind what this process has loaded already.
    pub fn link_with_libraries(
        objects: Vec<Object>,
        libraries: &[String],
        folders: &[PathBuf],
    ) -> Result<Program, Error> {
        let looks_up = |symbol: &Symbol| matches!(&*symbol.name, b"dlsym" | b"dlvsym" | b"dlopen");
        if libraries.is_empty()
            && !objects
                .iter()
                .flat_map(|object| &object.symbols)
                .any(looks_up)
        {
            return Self::link(objects, &[]);
        }
        let load = || {
            libraries
                .iter()
                .try_for_each(|name| load_library(name, folders))
        };
        image::link(objects, &[], Some(&load))
    }

    /// The address of a symbol that an object exports.
    pub fn address_of(&self, name: &str) -> Option<usize> {
        self.symbols.get(name.as_bytes()).copied()
    }

    /// The names and addresses that the objects export.
    pub fn exports(&self) -> impl Iterator<Item = (&[u8], usize)> {
        self.symbols
            .iter()
            .map(|(name, &address)| (&name[..], address))
    }

    /// The address of a function that may be internal.
    pub fn local_function(&self, name: &[u8]) -> Option<usize> {
        self.functions
            .iter()
            .find(|(_, _, known)| known == name)
            .map(|&(address, ..)| address)
    }

    /// # Safety
    /// This runs the program's code, which can do anything.
    pub unsafe fn choose_indirect_functions(&mut self) {
        for (resolver, entry) in self.resolvers.drain(..) {
            // SAFETY: the addresses are a function and a table entry of the mapping.
            unsafe { *(entry as *mut usize) = host::choose_function(resolver) };
        }
    }

    /// Runs the constructors that have not run, and registers nothing.
    ///
    /// # Safety
    /// This runs the program's code, which can do anything.
    pub unsafe fn construct(&mut self) {
        for constructor in std::mem::take(&mut self.constructors) {
            // SAFETY: the address is a function of the mapping.
            unsafe { self.call(constructor, &[std::ptr::null()]) };
        }
    }

    /// Runs the destructors that have neither run nor been registered.
    ///
    /// # Safety
    /// This runs the program's code, which can do anything.
    pub unsafe fn destruct(&mut self) {
        while let Some(destructor) = self.destructors.pop() {
            // SAFETY: the address is a function of the mapping.
            unsafe { self.call(destructor, &[std::ptr::null()]) };
        }
    }

    /// Lists the functions where `perf` looks for the names of generated code.
    pub fn write_perf_map(&self) -> Result<(), Error> {
        let path = format!("/tmp/perf-{}.map", std::process::id());
        let line = |(address, size, name): &(usize, u64, Vec<u8>)| {
            format!(
                "{address:x} {size:x} {}\n",
                crate::lossy(name).replace('\n', " ")
            )
        };
        // The folder is everyone's, so what is there under this name is replaced, never followed.
        _ = std::fs::remove_file(&path);
        let written = File::create_new(&path).and_then(|mut file| {
            file.write_all(
                self.functions
                    .iter()
                    .map(line)
                    .collect::<String>()
                    .as_bytes(),
            )
        });
        written.map_err(|error| Error::System(format!("cannot write {path}: {error}")))
    }

    /// Chooses indirect functions, runs the constructors, and registers the destructors to run at
    /// exit or when the program is unloaded. Returns the arguments as `main` takes them.
    ///
    /// # Safety
    /// This runs the program's code, which can do anything.
    pub unsafe fn initialize(&mut self, arguments: Vec<CString>) -> &'static [*const c_char] {
        let pointers = arguments
            .into_iter()
            .map(|argument| argument.into_raw().cast_const());
        let arguments: &[_] = match pointers.len() {
            0 => const { &[std::ptr::null()] },
            _ => pointers
                .chain([std::ptr::null()])
                .collect::<Vec<_>>()
                .leak(),
        };
        // SAFETY: the addresses are functions and table entries of the mapping.
        unsafe {
            self.choose_indirect_functions();
            for destructor in self.destructors.drain(..) {
                self.resources.run_at_end(destructor);
            }
            for constructor in std::mem::take(&mut self.constructors) {
                self.call(constructor, arguments);
            }
        }
        arguments
    }

    /// Makes this process the program: runs `main` and exits with its status. Returns only if there
    /// is no `main`.
    pub fn exec(mut self, arguments: Vec<CString>) -> Error {
        let Some(main) = self.address_of("main") else {
            return Error::Unresolved(vec!["main".into()]);
        };
        // SAFETY: nothing of ours runs after this, so the program can break only itself.
        unsafe {
            // Rust's runtime ignores the first and handles the others; a program expects the
            // defaults.
            for signal in [libc::SIGPIPE, libc::SIGSEGV, libc::SIGBUS] {
                libc::signal(signal, libc::SIG_DFL);
            }
            #[cfg(target_os = "linux")]
            {
                *libc::__errno_location() = 0;
            }
            let arguments = self.initialize(arguments);
            let status = self.call(main, arguments);
            (self.outermost_call)(
                status,
                std::ptr::null(),
                std::ptr::null(),
                libc::exit as *const () as usize,
            );
            unreachable!("`exit` does not return")
        }
    }

    /// Calls a function as the C runtime calls `main` and constructors. The arguments end with a
    /// null pointer.
    unsafe fn call(&self, function: usize, arguments: &[*const c_char]) -> c_int {
        let count = arguments.len() as c_int - 1;
        // SAFETY: the caller vouches for the function.
        unsafe { (self.outermost_call)(count, arguments.as_ptr(), environ, function) }
    }
}
