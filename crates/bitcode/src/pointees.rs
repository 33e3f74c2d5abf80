//! What typed pointers said, and attributes say today: the type behind `sret`, `byval` and
//! `inalloca`, and behind an indirect operand of inline assembly.
//!
//! Each of these is a parameter of a function type that the record names, so it is enough to keep
//! the pointees of those, and no value needs a typed pointer.

use crate::codes::types;
use irmill_ir::{Attr, AttrKind, AttrSet, Attrs, Const, Context, Type, Value};
use rustc_hash::FxHashMap;

/// In an attribute that named no type, until [`Pointees::complete`] has seen its parameter.
pub const THE_POINTEE: Type = Type::VOID;

/// By the index of a function type, the pointee of each parameter. Empty with opaque pointers.
#[derive(Default)]
pub struct Pointees(FxHashMap<u64, Vec<Option<Type>>>);

impl Pointees {
    /// `records` are the code and the operands of each of the types.
    pub fn new<'r>(
        types: &[Type],
        records: impl Iterator<Item = (u64, &'r [u64])> + Clone,
    ) -> Self {
        let pointee = |(code, operands): (u64, &[u64])| match (code, operands) {
            (types::TYPED_POINTER, &[pointee, ..]) => types.get(pointee as usize).copied(),
            _ => None,
        };
        let pointees: Vec<Option<Type>> = records.clone().map(pointee).collect();
        let mut functions = FxHashMap::default();
        for (index, record) in (0..).zip(records) {
            if let (types::FUNCTION, [_varargs, _result, params @ ..]) = record {
                let of_params: Vec<_> = params
                    .iter()
                    .map(|&param| *pointees.get(param as usize)?)
                    .collect();
                if of_params.iter().any(Option::is_some) {
                    functions.insert(index, of_params);
                }
            }
        }
        Self(functions)
    }

    /// The attributes of a function, or of a call of `callee`, with the types that they lack.
    #[inline]
    pub fn complete(
        &self,
        cx: &Context,
        attrs: Attrs,
        function_type: u64,
        callee: Option<Value>,
    ) -> Attrs {
        if self.0.is_empty() {
            return attrs;
        }
        let Some(pointees) = self.0.get(&function_type) else {
            return attrs;
        };
        let list = cx.attrs(attrs);
        let mut params: Vec<AttrSet> = (0..pointees.len().max(list.params.len()))
            .map(|index| list.param(index))
            .collect();
        let indirect = callee
            .map(|callee| indirect_operands(cx, callee))
            .unwrap_or_default();
        for (index, (set, pointee)) in params.iter_mut().zip(pointees).enumerate() {
            let Some(pointee) = *pointee else { continue };
            for kind in [AttrKind::SRet, AttrKind::ByVal, AttrKind::InAlloca] {
                if cx.type_attr(*set, kind) == Some(THE_POINTEE) {
                    *set = cx.with_attrs(*set, &[Attr::Type(kind, pointee)]);
                }
            }
            if indirect.get(index) == Some(&true) && !cx.has_attr(*set, AttrKind::ElementType) {
                *set = cx.with_attrs(*set, &[Attr::Type(AttrKind::ElementType, pointee)]);
            }
        }
        cx.attr_list(list.function, list.ret, &params)
    }
}

/// For each argument of inline assembly, whether it is the address of its operand.
fn indirect_operands(cx: &Context, callee: Value) -> Vec<bool> {
    let Some(Const::InlineAsm(asm)) = cx.const_kind(callee) else {
        return Vec::new();
    };
    let mut arguments = Vec::new();
    for constraint in cx.bytes(asm.constraints).split(|&byte| byte == b',') {
        match constraint {
            [b'*', ..] | [b'=', b'*', ..] => arguments.push(true),
            [b'=' | b'~', ..] => {}
            _ => arguments.push(false),
        }
    }
    arguments
}
