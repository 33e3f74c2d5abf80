//! Data layouts, and the sizes that follow from them.

use crate::context::{Cx, Ty};
use crate::ffi::*;
use crate::graph::Val;
use crate::module::Mod;
use crate::sys::LLVMByteOrdering::{self, *};
use irmill_ir::*;

/// It belongs to no context, so threads can share it. What is measured is kept by the type's context.
pub struct TargetData {
    text: Box<[u8]>,
    spec: DataLayout,
}

pub type Data = Ref<TargetData>;

objects! { TargetData = LLVMOpaqueTargetData, "the target data"; }

impl TargetData {
    pub fn parse(text: &[u8]) -> Self {
        Self {
            text: text.into(),
            spec: DataLayout::parse(text).unwrap_or_else(|fault| stop(fault)),
        }
    }

    fn measure<T>(&self, ty: Ty, measure: impl FnOnce(&'static Layout, Type) -> T) -> T {
        measure(ty.cx.layout(&self.text), ty.cx.require_size(ty.ir))
    }

    fn offsets(&self, ty: Ty) -> &'static [u64] {
        ty.structure();
        self.measure(ty, Layout::field_offsets)
    }

    fn word(&self, cx: Cx, space: u32) -> Ty {
        cx.ty(Type::int(self.spec.pointer(space).bits))
    }
}

api!(
    fn LLVMCreateTargetData(text: Chars) -> Data {
        Ref::new(TargetData::parse(text.bytes()))
    }

    fn LLVMDisposeTargetData(data: Option<Data>) {
        data.map(Ref::take);
    }

    fn LLVMGetModuleDataLayout(module: Mod) -> Data {
        let current = TargetData::parse(
            module
                .ir()
                .data_layout
                .map_or(&[], |text| module.cx.ir().bytes(text)),
        );
        match module.target_data {
            Some(mut data) => {
                *data = current;
                data
            }
            None => *module.target_data.insert(Ref::new(current)),
        }
    }

    fn LLVMSetModuleDataLayout(module: Mod, data: Data) {
        super::modules::set_data_layout(module, &data.text)
    }

    fn LLVMCopyStringRepOfTargetData(data: Data) -> Message {
        Message::new(&data.text)
    }

    fn LLVMByteOrder(data: Data) -> Raw<LLVMByteOrdering> {
        Raw(if data.spec.big_endian {
            LLVMBigEndian
        } else {
            LLVMLittleEndian
        })
    }

    fn LLVMPointerSize(data: Data) -> u32 {
        data.spec.pointer(0).bits.div_ceil(8)
    }

    fn LLVMPointerSizeForAS(data: Data, space: u32) -> u32 {
        data.spec.pointer(space).bits.div_ceil(8)
    }

    fn LLVMIntPtrType(data: Data) -> Ty {
        data.word(Cx::global(), 0)
    }

    fn LLVMIntPtrTypeForAS(data: Data, space: u32) -> Ty {
        data.word(Cx::global(), space)
    }

    fn LLVMIntPtrTypeInContext(cx: Cx, data: Data) -> Ty {
        data.word(cx, 0)
    }

    fn LLVMIntPtrTypeForASInContext(cx: Cx, data: Data, space: u32) -> Ty {
        data.word(cx, space)
    }

    fn LLVMSizeOfTypeInBits(data: Data, ty: Ty) -> u64 {
        data.measure(ty, Layout::bits_of)
    }

    fn LLVMStoreSizeOfType(data: Data, ty: Ty) -> u64 {
        data.measure(ty, Layout::store_size)
    }

    fn LLVMABISizeOfType(data: Data, ty: Ty) -> u64 {
        data.measure(ty, Layout::size_of)
    }

    fn LLVMABIAlignmentOfType(data: Data, ty: Ty) -> u32 {
        data.measure(ty, Layout::align_of).bytes() as u32
    }

    fn LLVMCallFrameAlignmentOfType(data: Data, ty: Ty) -> u32 {
        data.measure(ty, Layout::align_of).bytes() as u32
    }

    fn LLVMPreferredAlignmentOfType(data: Data, ty: Ty) -> u32 {
        data.measure(ty, Layout::preferred_align).bytes() as u32
    }

    fn LLVMPreferredAlignmentOfGlobal(data: Data, global: Val) -> u32 {
        const LARGE: u64 = 16;
        let definition = global.definition();
        data.measure(global.cx.ty(definition.ty), |layout, ty| {
            match definition.align {
                Some(align) if definition.section.is_some() => align.bytes(),
                Some(align) => align.max(layout.align_of(ty)).bytes(),
                None if !definition.is_declaration() && layout.size_of(ty) > LARGE => {
                    layout.preferred_align(ty).bytes().max(LARGE)
                }
                None => layout.preferred_align(ty).bytes(),
            }
        }) as u32
    }

    fn LLVMElementAtOffset(data: Data, ty: Ty, offset: u64) -> u32 {
        data.offsets(ty)
            .partition_point(|&start| start <= offset)
            .saturating_sub(1) as u32
    }

    fn LLVMOffsetOfElement(data: Data, ty: Ty, index: u32) -> u64 {
        pick(data.offsets(ty), index)
    }
);
