//! The target-independent intrinsics. The number of each is one more than its place in the IR's table.

use super::types::members;
use crate::context::{Cx, Ty};
use crate::ffi::*;
use crate::graph::Val;
use crate::module::Mod;
use irmill_ir::*;
use std::sync::LazyLock;

fn numbered(id: u32) -> Intrinsic {
    *Intrinsic::ALL
        .get((id as usize).wrapping_sub(1))
        .unwrap_or_else(|| stop(format_args!("there is no intrinsic {id}")))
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
    let intrinsic = numbered(id);
    let (ir, signature) = (cx.ir(), signature_of(intrinsic));
    let mut instance = Instance {
        ir,
        overloads,
        used: 0,
    };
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
        Intrinsic::lookup(name.of(len)).map_or(0, |intrinsic| intrinsic as u32 + 1)
    }

    fn LLVMGetIntrinsicID(value: Val) -> u32 {
        let intrinsic = value
            .as_definition()
            .and_then(|global| global.as_function()?.intrinsic);
        intrinsic.map_or(0, |intrinsic| intrinsic as u32 + 1)
    }

    fn LLVMIntrinsicIsOverloaded(id: u32) -> bool {
        // In LLVM 18, these three were not.
        let is_plain = crate::CLIENT_VERSION <= 18
            && matches!(
                numbered(id),
                Intrinsic::VaStart | Intrinsic::VaEnd | Intrinsic::VaCopy
            );
        numbered(id).signature().is_overloaded() && !is_plain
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
            Intrinsic::ALL
                .iter()
                .map(|intrinsic| format!("llvm.{intrinsic}\0"))
                .collect()
        });
        Chars::terminated(NAMES[numbered(id) as usize].as_bytes(), len)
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
