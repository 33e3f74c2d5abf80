//! The C library functions whose meaning the optimizer knows.

use crate::Env;
use irmill_ir::*;

/// What a function does to memory, apart from what its signature says about each argument.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum LibraryTraits {
    /// It touches only what its arguments point to.
    ArgumentsOnly,
    /// It returns a new object, and may set `errno`.
    Allocates,
    Frees,
    /// It touches no memory but `errno`.
    SetsErrno,
    /// It may do anything but unwind.
    General,
}

#[derive(Clone, Copy, Debug)]
pub struct LibraryFunction {
    pub name: &'static str,
    /// The result and then each parameter: `v` void, `i` int, `z` size, `d` double, `f` float, `p`
    /// a pointer, `r` one that is only read and not kept, `s` one that is only read and may come
    /// back, and `n` one that is not kept. A last `.` takes more arguments.
    pub signature: &'static str,
    pub traits: LibraryTraits,
}

const LONGEST_NAME: usize = 16;

macro_rules! library {
    ($($traits:ident { $($name:literal $signature:literal),* $(,)? })*) => {
        fn by_name(name: &str) -> Option<LibraryFunction> {
            match name {
                $($($name => Some(LibraryFunction { name: $name, signature: $signature, traits: LibraryTraits::$traits }),)*)*
                _ => None,
            }
        }
    };
}

library! {
    ArgumentsOnly {
        "strlen" "zr", "strnlen" "zrz", "strcmp" "irr", "strncmp" "irrz", "memcmp" "irrz", "bcmp" "irrz", "strspn" "zrr",
        "strcspn" "zrr", "strchr" "psi", "strrchr" "psi", "memchr" "psiz", "strstr" "psr", "strpbrk" "psr",
        "memcpy" "pprz", "memmove" "pprz", "memset" "ppiz", "strcpy" "ppr", "strncpy" "pprz", "strcat" "ppr",
        "abs" "ii", "labs" "zz", "fabs" "dd", "floor" "dd", "ceil" "dd", "trunc" "dd", "round" "dd", "copysign" "ddd",
        "fabsf" "ff", "floorf" "ff", "ceilf" "ff", "truncf" "ff", "roundf" "ff", "copysignf" "fff",
    }
    Allocates { "malloc" "pz", "calloc" "pzz" }
    Frees { "free" "vn" }
    SetsErrno { "sqrt" "dd", "sqrtf" "ff" }
    General {
        "__memcpy_chk" "pprzz", "__memmove_chk" "pprzz", "__memset_chk" "ppizz", "puts" "ir", "printf" "ir.",
        "fputs" "irn", "fwrite" "zrzzn", "fprintf" "inr.", "snprintf" "inzr.", "sprintf" "inr.", "atoi" "ir",
    }
}

impl LibraryFunction {
    /// The library function that a declaration is, if its type is the library's.
    pub fn declared_as(module: &Module, layout: &Layout, id: GlobalId) -> Option<Self> {
        let global = Some(&module[id]).filter(|global| {
            global.is_declaration()
                && global
                    .as_function()
                    .is_some_and(|function| function.intrinsic.is_none())
        })?;
        let function = by_name(
            std::str::from_utf8(Some(module.name(id)).filter(|name| name.len() <= LONGEST_NAME)?)
                .ok()?,
        )?;
        let signature = module.cx.signature(global.ty);
        let letters = function.signature.trim_end_matches('.');
        let ty = |letter| match letter {
            b'v' => Type::VOID,
            b'i' => Type::I32,
            b'z' => layout.index_type(Type::PTR),
            b'd' => Type::DOUBLE,
            b'f' => Type::FLOAT,
            _ => Type::PTR,
        };
        let fits = letters.bytes().map(ty).eq([signature.ret]
            .into_iter()
            .chain(signature.params.iter().copied()));
        (fits && signature.varargs == function.signature.ends_with('.')).then_some(function)
    }
}

impl Env<'_> {
    /// Whether calls in this function may be taken for, or turned into, calls of a library
    /// function.
    pub fn allows_builtin(&self, name: &str) -> bool {
        let forbids = |attr: &Attr| {
            let &Attr::String(key, _) = attr else {
                return false;
            };
            let rest = self.cx.bytes(key).strip_prefix(b"no-builtin");
            rest.is_some_and(|rest| {
                rest == b"s" || rest.strip_prefix(b"-") == Some(name.as_bytes())
            })
        };
        !self.cx.attrs_in(self.attrs.function).iter().any(forbids)
            && self.module.name(self.function) != name.as_bytes()
    }

    pub fn library_call(&self, call: &Call) -> Option<LibraryFunction> {
        let id = call
            .callee
            .as_global()
            .filter(|&id| self.module[id].ty == call.ty)?;
        let function = LibraryFunction::declared_as(self.module, self.layout, id)?;
        let is_plain = call.convention == Convention::C
            && call.tail != TailKind::MustTail
            && call.bundles.is_none();
        let is_off = self.module.call_has(call, AttrKind::NoBuiltin)
            || self.module.call_has(call, AttrKind::StrictFp);
        (is_plain && !is_off && self.allows_builtin(function.name)).then_some(function)
    }
}
