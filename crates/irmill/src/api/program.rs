//! Code that has been loaded into this process.

use super::{Error, Result};

/// A module's code and data in this process, from [`Module::load`](crate::Module::load).
///
/// They stay even after this is dropped, so the addresses that it gives do not dangle. Only
/// [`Self::unload`] frees them.
pub struct Program(pub(super) irmill_driver::jit::Program);

impl Program {
    /// The address of a function or variable that the module defines and does not keep internal.
    pub fn address_of(&self, name: &str) -> Result<*mut ()> {
        let address = self
            .0
            .address_of(name)
            .ok_or_else(|| Error::new(format_args!("@{name} is not exported")))?;
        Ok(std::ptr::with_exposed_provenance_mut(address))
    }

    /// A function, as a pointer of the type `F`.
    ///
    /// # Safety
    /// `F` must be an `extern "C" fn` type with the function's signature. Unless it is an `unsafe`
    /// one, the function must be sound to call with any arguments.
    #[allow(unsafe_code)]
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Result<F> {
        const {
            assert!(
                size_of::<F>() == size_of::<*mut ()>(),
                "`F` must be a function pointer"
            )
        };
        let address = self.address_of(name)?;
        // SAFETY: the sizes agree, and the caller vouches for the type.
        Ok(unsafe { std::mem::transmute_copy(&address) })
    }

    /// Runs the module's destructors, and frees its code and data. Code that calls `atexit` or has
    /// thread-local destructors stays, since the C library may still call it.
    ///
    /// # Safety
    /// No thread may be running the code, and no address in it may be used again.
    #[allow(unsafe_code)]
    pub unsafe fn unload(self) {
        // SAFETY: the caller promises the same.
        unsafe { self.0.unload() }
    }
}

impl std::fmt::Debug for Program {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_struct("Program").finish_non_exhaustive()
    }
}
