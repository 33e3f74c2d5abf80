//! The boundary with C: handles, the conversion of arguments and results, and the macro that
//! defines a function of the API.
//!
//! Each parameter type has a C type, and a function's C signature is checked against `llvm-sys` when
//! this crate is compiled. A null handle, or any other misuse that is seen, ends the process with a
//! message that names the function.

use smallvec::SmallVec;
use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::NonNull;

thread_local! {
    static CURRENT_FUNCTION: Cell<&'static str> = const { Cell::new("") };
}

#[inline]
pub fn enter(function: &'static str) {
    CURRENT_FUNCTION.set(function);
}

/// Ends the process, for what the API has no way to report.
#[cold]
pub fn stop(message: impl std::fmt::Display) -> ! {
    crate::api::errors::fatal(&format!("{}: {message}", CURRENT_FUNCTION.get()))
}

/// A pointer to an object that the client owns, and frees with a function of the API.
///
/// Objects point at each other freely, as LLVM's do, so methods take a `Ref` and never `&mut self`,
/// and no borrow of a field lasts across a call that may reach the same object.
pub struct Ref<T>(NonNull<T>);

impl<T> Ref<T> {
    pub fn new(object: T) -> Self {
        Self(NonNull::from(Box::leak(Box::new(object))))
    }

    pub fn to(object: &mut T) -> Self {
        Self(NonNull::from(object))
    }

    /// No copy of this pointer may be used again.
    pub fn take(self) -> T {
        // SAFETY: the pointer came from `new`.
        *unsafe { Box::from_raw(self.0.as_ptr()) }
    }

    pub fn free(self) {
        drop(self.take());
    }

    /// A borrow that the client keeps valid, by not freeing the object.
    pub fn get(self) -> &'static T {
        // SAFETY: the object lives until the client frees it.
        unsafe { self.0.as_ref() }
    }
}

impl<T> Clone for Ref<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Ref<T> {}

impl<T> PartialEq for Ref<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for Ref<T> {}

impl<T> std::hash::Hash for Ref<T> {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl<T> std::ops::Deref for Ref<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: the object lives until the client frees it.
        unsafe { self.0.as_ref() }
    }
}

impl<T> std::ops::DerefMut for Ref<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: one thread at a time uses a context, and borrows are brief.
        unsafe { self.0.as_mut() }
    }
}

/// A type of parameter or result.
pub trait Ffi: Sized {
    type C;

    fn from_c(c: Self::C) -> Self;
    fn into_c(self) -> Self::C;
}

/// What C sees as a pointer to an opaque type.
pub trait Handle: Copy {
    type Opaque;
    const WHAT: &str;

    fn from_pointer(pointer: NonNull<Self::Opaque>) -> Self;
    fn pointer(self) -> *mut Self::Opaque;
}

/// What a handle points at.
pub trait Object {
    type Opaque;
    const WHAT: &str;
}

impl<T: Object> Handle for Ref<T> {
    type Opaque = T::Opaque;
    const WHAT: &str = T::WHAT;

    fn from_pointer(pointer: NonNull<T::Opaque>) -> Self {
        Self(pointer.cast())
    }

    fn pointer(self) -> *mut T::Opaque {
        self.0.as_ptr().cast()
    }
}

impl<T: Handle> Ffi for T {
    type C = *mut T::Opaque;

    #[inline]
    fn from_c(c: Self::C) -> Self {
        Option::from_c(c).unwrap_or_else(|| stop(format_args!("{} is null", T::WHAT)))
    }

    fn into_c(self) -> Self::C {
        self.pointer()
    }
}

impl<T: Handle> Ffi for Option<T> {
    type C = *mut T::Opaque;

    #[inline]
    fn from_c(c: Self::C) -> Self {
        NonNull::new(c).map(T::from_pointer)
    }

    fn into_c(self) -> Self::C {
        self.map_or(std::ptr::null_mut(), T::pointer)
    }
}

/// Gives objects their opaque C types, and the words for them in messages.
macro_rules! objects {
    ($($object:ty = $opaque:ident, $what:literal;)*) => {$(
        impl $crate::ffi::Object for $object {
            type Opaque = $crate::sys::$opaque;
            const WHAT: &str = $what;
        }
    )*};
}

macro_rules! unchanged {
    ($($ty:ty),*) => {$(
        impl Ffi for $ty {
            type C = Self;

            fn from_c(c: Self) -> Self { c }

            fn into_c(self) -> Self { self }
        }
    )*};
}

unchanged!(
    (),
    i8,
    u8,
    u16,
    i32,
    u32,
    i64,
    u64,
    usize,
    f64,
    *mut c_void,
    *const c_void
);

/// Any other C type, as it is.
pub struct Raw<T>(pub T);

impl<T> Ffi for Raw<T> {
    type C = T;

    fn from_c(c: T) -> Self {
        Self(c)
    }

    fn into_c(self) -> T {
        self.0
    }
}

impl Ffi for bool {
    type C = c_int;

    fn from_c(c: c_int) -> Self {
        c != 0
    }

    fn into_c(self) -> c_int {
        self.into()
    }
}

/// Characters that their owner keeps.
#[derive(Clone, Copy)]
pub struct Chars(pub *const c_char);

impl Chars {
    pub const NULL: Self = Self(std::ptr::null());

    /// Up to the first zero byte. Null is empty.
    pub fn bytes(self) -> &'static [u8] {
        // SAFETY: the client passes a C string.
        if self.0.is_null() {
            &[]
        } else {
            unsafe { CStr::from_ptr(self.0) }.to_bytes()
        }
    }

    pub fn text(self) -> String {
        String::from_utf8_lossy(self.bytes()).into_owned()
    }

    pub fn path(self) -> &'static std::path::Path {
        std::path::Path::new(
            <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(self.bytes()),
        )
    }

    pub fn of(self, len: impl Count) -> &'static [u8] {
        slice(self.0.cast(), len)
    }

    /// `bytes` end with a zero, which the length does not count.
    pub fn terminated<N: Count + Ffi>(bytes: &[u8], len: Out<N>) -> Self {
        len.set(N::new(bytes.len() - 1));
        bytes.into()
    }
}

impl From<&[u8]> for Chars {
    fn from(bytes: &[u8]) -> Self {
        Self(bytes.as_ptr().cast())
    }
}

impl Ffi for Chars {
    type C = *const c_char;

    fn from_c(c: Self::C) -> Self {
        Self(c)
    }

    fn into_c(self) -> Self::C {
        self.0
    }
}

/// A copy with a zero at its end.
pub fn terminated(bytes: &[u8]) -> Box<[u8]> {
    [bytes, &[0]].concat().into()
}

/// A string from `malloc`, which the client frees.
pub struct Message(pub *mut c_char);

impl Message {
    pub fn new(text: impl AsRef<[u8]>) -> Self {
        let text = text.as_ref();
        // SAFETY: the allocation has room for the text and a zero.
        unsafe {
            let copy = libc::calloc(text.len() + 1, 1).cast::<u8>();
            if copy.is_null() {
                stop("out of memory");
            }
            copy.copy_from_nonoverlapping(text.as_ptr(), text.len());
            Self(copy.cast())
        }
    }

    pub fn free(self) {
        // SAFETY: the string came from `new`, or is null.
        unsafe { libc::free(self.0.cast()) }
    }
}

impl Ffi for Message {
    type C = *mut c_char;

    fn from_c(c: Self::C) -> Self {
        Self(c)
    }

    fn into_c(self) -> Self::C {
        self.0
    }
}

/// The integer types of lengths.
pub trait Count: Copy {
    fn new(count: usize) -> Self;
    fn get(self) -> usize;
}

macro_rules! counts {
    ($($ty:ty),*) => {$(
        impl Count for $ty {
            fn new(count: usize) -> Self { count as Self }

            fn get(self) -> usize { self as usize }
        }
    )*};
}

counts!(u32, u64, usize);

pub fn slice<T>(start: *const T, len: impl Count) -> &'static [T] {
    // SAFETY: the client passes so many items.
    if start.is_null() {
        &[]
    } else {
        unsafe { std::slice::from_raw_parts(start, len.get()) }
    }
}

/// The client's array, to read or to fill.
pub struct Array<T: Ffi>(*mut T::C);

/// Where the client wants a result. It may be null.
pub type Out<T> = Array<T>;

impl<T: Ffi> Array<T> {
    pub const NULL: Self = Self(std::ptr::null_mut());

    pub fn of(&self, len: impl Count) -> SmallVec<[T; 8]> {
        if self.0.is_null() && len.get() > 0 {
            stop("an array is null");
        }
        // SAFETY: the client passes so many items.
        (0..len.get())
            .map(|index| T::from_c(unsafe { self.0.add(index).read() }))
            .collect()
    }

    pub fn fill(&self, items: impl IntoIterator<Item = T>) {
        if self.0.is_null() {
            return;
        }
        for (index, item) in items.into_iter().enumerate() {
            // SAFETY: the client passes room for all items.
            unsafe { self.0.add(index).write(item.into_c()) };
        }
    }

    pub fn set(&self, item: T) {
        self.fill([item]);
    }
}

impl Out<Message> {
    /// Whether the result is a failure, whose message the client then gets.
    pub fn report(&self, result: Result<(), impl std::fmt::Display>) -> bool {
        let Err(error) = result else { return false };
        if !self.0.is_null() {
            self.set(Message::new(error.to_string()));
        }
        true
    }
}

impl<T: Ffi> Ffi for Array<T> {
    type C = *mut T::C;

    fn from_c(c: Self::C) -> Self {
        Self(c)
    }

    fn into_c(self) -> Self::C {
        self.0
    }
}

/// The item of a list at an index that the client chose.
pub fn pick<T: Copy>(items: &[T], index: u32) -> T {
    *items.get(index as usize).unwrap_or_else(|| {
        stop(format_args!(
            "the index {index} is out of range: there are {}",
            items.len()
        ))
    })
}

macro_rules! c_type {
    () => {
        ()
    };
    ($ty:ty) => {
        <$ty as $crate::ffi::Ffi>::C
    };
}

/// Defines functions that `llvm-sys` lacks, or declares otherwise than LLVM's library takes them.
macro_rules! undeclared_api {
    ($(fn $name:ident($($param:ident: $ty:ty),* $(,)?) $(-> $result:ty)? $body:block)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_mut, clippy::too_many_arguments)]
        unsafe extern "C" fn $name($($param: c_type!($ty)),*) $(-> c_type!($result))? {
            #[inline(always)]
            fn run($(mut $param: $ty),*) $(-> $result)? $body
            $crate::ffi::enter(stringify!($name));
            $crate::ffi::Ffi::into_c(run($($crate::ffi::Ffi::from_c($param)),*))
        }
    )*};
}

/// Defines functions of the API.
macro_rules! api {
    ($(fn $name:ident($($param:ident: $ty:ty),* $(,)?) $(-> $result:ty)? $body:block)*) => {$(
        undeclared_api!(fn $name($($param: $ty),*) $(-> $result)? $body);
        #[allow(deprecated)]
        const _: unsafe extern "C" fn($(c_type!($ty)),*) $(-> c_type!($result))? = $crate::sys::$name;
    )*};
}
