//! Attributes of functions and calls. The number of a kind is one more than its place in the IR's
//! table: as in LLVM, clients look it up by name.

use super::constants::from_words;
use crate::context::{Cx, Ty};
use crate::enums::alignment;
use crate::ffi::*;
use crate::graph::{Kind, Val};
use crate::sys::{
    LLVMAttributeFunctionIndex as FUNCTION_INDEX, LLVMAttributeReturnIndex as RESULT_INDEX,
};
use irmill_ir::*;

pub struct AttributeHandle {
    cx: Cx,
    /// `None` for the kind zero, which is what an unknown name gives.
    ir: Option<Attr>,
}

pub type Attribute = Ref<AttributeHandle>;

objects! { AttributeHandle = LLVMOpaqueAttributeRef, "the attribute"; }

/// The kind of `nocapture`, which clients of LLVM 20 and before ask for.
const NO_CAPTURE: u32 = AttrKind::ALL.len() as u32 + 1;

fn handle(mut cx: Cx, ir: Option<Attr>) -> Attribute {
    let owner = cx;
    *cx.attributes
        .entry(ir.clone())
        .or_insert_with(|| Ref::new(AttributeHandle { cx: owner, ir }))
}

fn kind_numbered(number: u32) -> Option<AttrKind> {
    if number == NO_CAPTURE {
        return Some(AttrKind::Captures);
    }
    AttrKind::ALL
        .get((number as usize).checked_sub(1)?)
        .copied()
}

fn string_of(attribute: Attribute) -> (Symbol, Symbol) {
    let Some(Attr::String(key, value)) = attribute.ir else {
        stop("expected a string attribute")
    };
    (key, value)
}

/// The attributes at one index of a function or call.
#[derive(Clone, Copy)]
struct Place {
    owner: Val,
    index: u32,
}

impl Place {
    fn all(self) -> &'static AttrsData {
        self.owner.cx.ir().attrs(if self.owner.as_inst().is_some() {
            self.owner.site().attrs
        } else {
            self.owner.header().attrs
        })
    }

    fn set(self) -> AttrSet {
        match self.index {
            FUNCTION_INDEX => self.all().function,
            RESULT_INDEX => self.all().ret,
            index => self.all().param(index as usize - 1),
        }
    }

    fn list(self) -> &'static [Attr] {
        self.owner.cx.ir().attrs_in(self.set())
    }

    fn replace(mut self, set: AttrSet) {
        const MAX_PARAMS: u32 = 1 << 20;
        let AttrsData {
            mut function,
            mut ret,
            params,
            ..
        } = self.all().clone();
        let mut params = params.into_vec();
        match self.index {
            FUNCTION_INDEX => function = set,
            RESULT_INDEX => ret = set,
            index @ ..MAX_PARAMS => {
                params.resize(params.len().max(index as usize), AttrSet::NONE);
                params[index as usize - 1] = set;
            }
            index => stop(format_args!("there is no parameter {index}")),
        }
        let attrs = self.owner.cx.ir().attr_list(function, ret, &params);
        if self.owner.as_inst().is_some() {
            self.owner.edit_site().attrs = attrs;
        } else {
            self.owner.edit_header(|function| function.attrs = attrs);
        }
    }

    fn add(self, attr: Attr) {
        self.replace(self.owner.cx.ir().with_attrs(self.set(), &[attr]))
    }

    fn add_handle(self, attribute: Attribute) {
        let attr = attribute
            .ir
            .clone()
            .unwrap_or_else(|| stop("the attribute is of the kind 0, which an unknown name gives"));
        if attribute.cx != self.owner.cx && !matches!(attr, Attr::Flag(_) | Attr::Int(..)) {
            stop("the attribute belongs to another context");
        }
        self.add(attr)
    }

    fn align(self, bytes: u32) {
        if let Some(align) = alignment(bytes) {
            self.add(Attr::Int(AttrKind::Align, align.bytes()));
        }
    }

    fn find(self, is_wanted: impl Fn(&Attr) -> bool) -> Option<Attribute> {
        self.list()
            .iter()
            .find(|attr| is_wanted(attr))
            .map(|attr| handle(self.owner.cx, Some(attr.clone())))
    }

    fn remove(self, is_unwanted: impl Fn(&Attr) -> bool) {
        self.replace(
            self.owner
                .cx
                .ir()
                .filter_attrs(self.set(), |attr| !is_unwanted(attr)),
        )
    }
}

fn of_kind(number: u32) -> impl Fn(&Attr) -> bool {
    move |attr| attr.kind().is_some() && attr.kind() == kind_numbered(number)
}

fn with_key(cx: Cx, key: &[u8]) -> impl Fn(&Attr) -> bool {
    let key = cx.ir().symbol(key);
    move |attr| matches!(*attr, Attr::String(own, _) if own == key)
}

macro_rules! accessors {
    ($add:ident $count:ident $all:ident $get_enum:ident $get_string:ident $remove_enum:ident $remove_string:ident) => {
        api!(
            fn $add(owner: Val, index: u32, attribute: Attribute) {
                Place { owner, index }.add_handle(attribute)
            }

            fn $count(owner: Val, index: u32) -> u32 {
                Place { owner, index }.list().len() as u32
            }

            fn $all(owner: Val, index: u32, out: Array<Attribute>) {
                out.fill(
                    Place { owner, index }
                        .list()
                        .iter()
                        .map(|attr| handle(owner.cx, Some(attr.clone()))),
                )
            }

            fn $get_enum(owner: Val, index: u32, kind: u32) -> Option<Attribute> {
                Place { owner, index }.find(of_kind(kind))
            }

            fn $get_string(owner: Val, index: u32, key: Chars, len: u32) -> Option<Attribute> {
                Place { owner, index }.find(with_key(owner.cx, key.of(len)))
            }

            fn $remove_enum(owner: Val, index: u32, kind: u32) {
                Place { owner, index }.remove(of_kind(kind))
            }

            fn $remove_string(owner: Val, index: u32, key: Chars, len: u32) {
                Place { owner, index }.remove(with_key(owner.cx, key.of(len)))
            }
        );
    };
}

accessors! {
    LLVMAddAttributeAtIndex LLVMGetAttributeCountAtIndex LLVMGetAttributesAtIndex
    LLVMGetEnumAttributeAtIndex LLVMGetStringAttributeAtIndex
    LLVMRemoveEnumAttributeAtIndex LLVMRemoveStringAttributeAtIndex
}

accessors! {
    LLVMAddCallSiteAttribute LLVMGetCallSiteAttributeCount LLVMGetCallSiteAttributes
    LLVMGetCallSiteEnumAttribute LLVMGetCallSiteStringAttribute
    LLVMRemoveCallSiteEnumAttribute LLVMRemoveCallSiteStringAttribute
}

api!(
    fn LLVMGetEnumAttributeKindForName(name: Chars, len: usize) -> u32 {
        match name.of(len) {
            b"nocapture" if crate::CLIENT_VERSION <= 20 => NO_CAPTURE,
            name => AttrKind::from_name(name).map_or(0, |kind| kind as u32 + 1),
        }
    }

    fn LLVMGetLastEnumAttributeKind() -> u32 {
        NO_CAPTURE
    }

    fn LLVMCreateEnumAttribute(cx: Cx, number: u32, value: u64) -> Attribute {
        const ASYNC_UNWIND_TABLE: u64 = 2;
        let attr = kind_numbered(number).map(|kind| match kind.shape() {
            AttrShape::Flag => Attr::Flag(kind),
            AttrShape::Type | AttrShape::Range | AttrShape::Ranges => {
                stop(format_args!("`{kind}` does not take a number"))
            }
            AttrShape::UnwindTable if value == 0 => Attr::Int(kind, ASYNC_UNWIND_TABLE),
            _ => Attr::Int(kind, value),
        });
        handle(cx, attr)
    }

    fn LLVMCreateTypeAttribute(cx: Cx, number: u32, ty: Ty) -> Attribute {
        handle(
            cx,
            kind_numbered(number).map(|kind| Attr::Type(kind, cx.own(ty))),
        )
    }

    fn LLVMCreateConstantRangeAttribute(
        cx: Cx,
        _range: u32,
        bits: u32,
        low: Raw<*const u64>,
        high: Raw<*const u64>,
    ) -> Attribute {
        let bound = |words| {
            cx.ir()
                .ap_int(from_words(bits, slice(words, bits.div_ceil(64))))
        };
        handle(cx, Some(Attr::Range(bound(low.0), bound(high.0))))
    }

    fn LLVMCreateStringAttribute(
        cx: Cx,
        key: Chars,
        key_len: u32,
        value: Chars,
        value_len: u32,
    ) -> Attribute {
        handle(
            cx,
            Some(Attr::String(
                cx.ir().symbol(key.of(key_len)),
                cx.ir().symbol(value.of(value_len)),
            )),
        )
    }

    fn LLVMGetEnumAttributeKind(attribute: Attribute) -> u32 {
        attribute
            .ir
            .as_ref()
            .and_then(Attr::kind)
            .map_or(0, |kind| kind as u32 + 1)
    }

    fn LLVMGetEnumAttributeValue(attribute: Attribute) -> u64 {
        if let Some(Attr::Int(_, value)) = attribute.ir {
            value
        } else {
            0
        }
    }

    fn LLVMGetTypeAttributeValue(attribute: Attribute) -> Ty {
        let Some(Attr::Type(_, ty)) = attribute.ir else {
            stop("expected a type attribute")
        };
        attribute.cx.ty(ty)
    }

    fn LLVMGetStringAttributeKind(attribute: Attribute, len: Out<u32>) -> Chars {
        attribute.cx.chars(Some(string_of(attribute).0), len)
    }

    fn LLVMGetStringAttributeValue(attribute: Attribute, len: Out<u32>) -> Chars {
        attribute.cx.chars(Some(string_of(attribute).1), len)
    }

    fn LLVMIsEnumAttribute(attribute: Attribute) -> bool {
        matches!(attribute.ir, None | Some(Attr::Flag(_) | Attr::Int(..)))
    }

    fn LLVMIsStringAttribute(attribute: Attribute) -> bool {
        matches!(attribute.ir, Some(Attr::String(..)))
    }

    fn LLVMIsTypeAttribute(attribute: Attribute) -> bool {
        matches!(attribute.ir, Some(Attr::Type(..)))
    }

    fn LLVMAddTargetDependentFunctionAttr(owner: Val, key: Chars, value: Chars) {
        let ir = owner.cx.ir();
        Place {
            owner,
            index: FUNCTION_INDEX,
        }
        .add(Attr::String(
            ir.symbol(key.bytes()),
            ir.symbol(value.bytes()),
        ))
    }

    fn LLVMSetParamAlignment(param: Val, bytes: u32) {
        let (&Kind::Param(index), Some(owner)) = (&param.kind, param.parent) else {
            param.mismatch("a parameter")
        };
        Place {
            owner,
            index: index + 1,
        }
        .align(bytes)
    }

    fn LLVMSetInstrParamAlignment(owner: Val, index: u32, bytes: u32) {
        Place { owner, index }.align(bytes)
    }
);
