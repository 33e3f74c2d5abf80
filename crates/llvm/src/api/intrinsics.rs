//! Intrinsics by number. The numbers start at 1, and run through the IR's table and then x86's.

use super::types::members;
use super::x86_intrinsics::{self, X86Intrinsic};
use crate::context::{Cx, Ty};
use crate::ffi::*;
use crate::graph::Val;
use crate::module::Mod;
use irmill_ir::*;
use std::sync::LazyLock;

enum Numbered {
    Generic(Intrinsic),
    X86(&'static X86Intrinsic),
}

fn numbered(id: u32) -> Numbered {
    let index = (id as usize).wrapping_sub(1);
    if let Some(&intrinsic) = Intrinsic::ALL.get(index) {
        return Numbered::Generic(intrinsic);
    }
    match x86_intrinsics::ALL.get(index - Intrinsic::ALL.len()) {
        Some(intrinsic) => Numbered::X86(intrinsic),
        None => stop(format_args!("there is no intrinsic {id}")),
    }
}

/// Zero for a name that has no number.
fn number_of(name: &[u8]) -> u32 {
    let index = match Intrinsic::lookup(name) {
        Some(intrinsic) => Some(intrinsic as usize),
        None => x86_intrinsics::lookup(name).map(|index| Intrinsic::ALL.len() + index),
    };
    index.map_or(0, |index| index as u32 + 1)
}

/// The signature that the client's LLVM has. Calls of an old one are upgraded before they are compiled.
fn signature_of(intrinsic: Intrinsic) -> Signature {
    use Intrinsic::*;
    match intrinsic {
        _ if crate::CLIENT_VERSION >= 22 => intrinsic.signature(),
        LifetimeStart | LifetimeEnd => Signature("void i64! P"),
        MaskedLoad => Signature("V P i32! m0 0"),
        MaskedStore => Signature("void V P i32! m0"),
        MaskedGather => Signature("V V i32! m0 0"),
        MaskedScatter => Signature("void V V i32! m0"),
        _ => intrinsic.signature(),
    }
}

/// Turns the words of a [`Signature`] into types.
struct Instance<'a> {
    ir: &'a Context,
    overloads: &'a [Type],
    /// How many overloads the words so far have introduced.
    used: usize,
}

impl Instance<'_> {
    fn ty(&mut self, word: &str) -> Option<Type> {
        let ir = self.ir;
        let overload = |digit: u8| self.overloads.get(usize::from(digit - b'0')).copied();
        match *word.trim_end_matches('!').as_bytes() {
            [b'{', ..] => {
                let fields = word
                    .trim_matches(['{', '}'])
                    .split(',')
                    .map(|field| self.ty(field));
                Some(ir.struct_type(&fields.collect::<Option<Vec<_>>>()?, false))
            }
            [kind @ b'A'..=b'Z'] => {
                self.used += 1;
                // Some took any pointer only in later versions.
                self.overloads
                    .get(self.used - 1)
                    .copied()
                    .or((kind == b'P').then_some(Type::PTR))
            }
            [digit] => overload(digit).or(self.overloads.is_empty().then_some(Type::PTR)),
            [b'1'..=b'9', ..] => {
                let (lanes, lane) = word.split_once('x')?;
                Some(ir.vector_type(self.ty(lane)?, lanes.parse().ok()?))
            }
            [b'e', digit] => Some(ir.scalar_of(overload(digit)?)),
            [b'm', digit] => Some(ir.shaped_like(overload(digit)?, Type::I1)),
            [b'h', digit] => {
                Some(ir.with_lanes(overload(digit)?, ir.vector_of(overload(digit)?)?.1 / 2))
            }
            [b'i', ..] => word[1..].trim_end_matches('!').parse().ok().map(Type::int),
            [b'v', ..] => Some(Type::VOID),
            [b'p', ..] => Some(Type::PTR),
            [b'm', ..] => Some(Type::METADATA),
            ref name => FloatKind::from_name(name).map(Type::float),
        }
    }
}

/// The function type and the name for some overloads.
fn instantiate(cx: Cx, id: u32, overloads: &[Type]) -> (Type, Vec<u8>) {
    let ir = cx.ir();
    let mut instance = Instance {
        ir,
        overloads,
        used: 0,
    };
    let intrinsic = match numbered(id) {
        Numbered::Generic(intrinsic) => intrinsic,
        Numbered::X86(intrinsic) => {
            let types: Vec<Type> = intrinsic
                .signature
                .split_ascii_whitespace()
                .map(|word| instance.ty(word).expect("the table has only plain types"))
                .collect();
            let ty = ir.function_type(types[0], &types[1..], false);
            return (ty, intrinsic.name().into_bytes());
        }
    };
    let signature = signature_of(intrinsic);
    let types: Option<Vec<Type>> = signature
        .0
        .trim_end_matches(" ...")
        .split(' ')
        .map(|word| instance.ty(word))
        .collect();
    let ty =
        types.map(|types| ir.function_type(types[0], &types[1..], signature.0.ends_with("...")));
    let Some((ty, overloads)) = ty.and_then(|ty| Some((ty, signature.overloads(ir, ty)?))) else {
        stop(format_args!("these types do not fit `llvm.{intrinsic}`"))
    };
    let mut name = format!("llvm.{intrinsic}").into_bytes();
    for overload in overloads {
        name.push(b'.');
        ir.mangle_type(overload, &mut name);
    }
    (ty, name)
}

fn copy_name(cx: Cx, id: u32, overloads: &[Type], len: Out<usize>) -> Message {
    let (_, name) = instantiate(cx, id, overloads);
    len.set(name.len());
    Message::new(name)
}

api!(
    fn LLVMLookupIntrinsicID(name: Chars, len: usize) -> u32 {
        number_of(name.of(len))
    }

    fn LLVMGetIntrinsicID(value: Val) -> u32 {
        match value.as_definition().and_then(Global::as_function) {
            Some(_) => number_of(value.global().module.ir().name(value.global().id)),
            None => 0,
        }
    }

    fn LLVMIntrinsicIsOverloaded(id: u32) -> bool {
        let Numbered::Generic(intrinsic) = numbered(id) else {
            return false;
        };
        // In LLVM 18, these three were not.
        let is_plain = crate::CLIENT_VERSION <= 18
            && matches!(
                intrinsic,
                Intrinsic::VaStart | Intrinsic::VaEnd | Intrinsic::VaCopy
            );
        intrinsic.signature().is_overloaded() && !is_plain
    }

    fn LLVMGetIntrinsicDeclaration(module: Mod, id: u32, types: Array<Ty>, count: usize) -> Val {
        let (ty, name) = instantiate(module.cx, id, &members(module.cx, &types, count));
        module.function(&name, ty)
    }

    fn LLVMIntrinsicGetType(cx: Cx, id: u32, types: Array<Ty>, count: usize) -> Ty {
        cx.ty(instantiate(cx, id, &members(cx, &types, count)).0)
    }

    fn LLVMIntrinsicGetName(id: u32, len: Out<usize>) -> Chars {
        static NAMES: LazyLock<Vec<String>> = LazyLock::new(|| {
            let generic = Intrinsic::ALL
                .iter()
                .map(|intrinsic| format!("llvm.{intrinsic}"));
            let x86 = x86_intrinsics::ALL.iter().map(X86Intrinsic::name);
            generic.chain(x86).map(|name| name + "\0").collect()
        });
        let Some(name) = NAMES.get((id as usize).wrapping_sub(1)) else {
            stop(format_args!("there is no intrinsic {id}"))
        };
        Chars::terminated(name.as_bytes(), len)
    }

    fn LLVMIntrinsicCopyOverloadedName(
        id: u32,
        types: Array<Ty>,
        count: usize,
        len: Out<usize>,
    ) -> Chars {
        let cx = types.of(count).first().map_or_else(Cx::global, |ty| ty.cx);
        Chars(copy_name(cx, id, &members(cx, &types, count), len).0)
    }

    fn LLVMIntrinsicCopyOverloadedName2(
        module: Mod,
        id: u32,
        types: Array<Ty>,
        count: usize,
        len: Out<usize>,
    ) -> Message {
        copy_name(module.cx, id, &members(module.cx, &types, count), len)
    }
);
