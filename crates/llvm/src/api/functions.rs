//! Functions, their parameters and their blocks.

use super::builder::Bld;
use super::calls::convention;
use crate::context::{Cx, Ty};
use crate::ffi::*;
use crate::graph::{Bb, Kind, Val};
use crate::module::Mod;
use irmill_ir::*;

impl Val {
    pub fn header(self) -> &'static Function {
        self.as_definition()
            .and_then(Global::as_function)
            .unwrap_or_else(|| self.mismatch("a function"))
    }

    pub fn edit_header<T>(self, edit: impl FnOnce(&mut Function) -> T) -> T {
        self.edit_definition(|global| {
            edit(
                global
                    .as_function_mut()
                    .unwrap_or_else(|| stop("expected a function")),
            )
        })
    }

    /// Sets one of the constants that a function holds outside its body.
    pub fn set_held(self, constant: Option<Val>, field: fn(&mut Function) -> &mut Option<Value>) {
        let value = constant.map(|constant| self.global().module.import(constant));
        self.edit_header(|function| *field(function) = value);
        self.refresh_operands();
    }

    /// The function, with its parameters and blocks.
    #[inline]
    fn body(self) -> Val {
        self.header();
        self.open();
        self
    }

    fn params(self) -> &'static [Val] {
        &self.body().global().params
    }
}

fn neighbour(param: Val, step: isize) -> Option<Val> {
    let Kind::Param(index) = param.kind else {
        param.mismatch("a parameter")
    };
    param
        .parent?
        .params()
        .get((index as usize).checked_add_signed(step)?)
        .copied()
}

fn new_block(cx: Cx, name: Chars) -> Val {
    let block = Val::block(cx);
    block.give_name(name.bytes());
    block
}

fn append(function: Val, block: Val) -> Bb {
    function.body().insert(block, None);
    Bb(block)
}

/// Puts a block in the function of `anchor`.
fn place(block: Val, anchor: Val, before: Option<Val>) -> Bb {
    anchor
        .parent
        .unwrap_or_else(|| anchor.mismatch("a block that is in a function"))
        .insert(block, before);
    Bb(block)
}

macro_rules! held_constants {
    ($($field:ident: $has:ident $get:ident $set:ident;)*) => {$(
        api!(fn $has(function: Val) -> bool { function.header().$field.is_some() });
        api!(fn $get(function: Val) -> Option<Val> { Some(function.cx.constant(function.header().$field?, function.home())) });
        api!(fn $set(function: Val, constant: Option<Val>) { function.set_held(constant, |function| &mut function.$field) });
    )*};
}

held_constants! {
    personality: LLVMHasPersonalityFn LLVMGetPersonalityFn LLVMSetPersonalityFn;
    prefix: LLVMHasPrefixData LLVMGetPrefixData LLVMSetPrefixData;
    prologue: LLVMHasPrologueData LLVMGetPrologueData LLVMSetPrologueData;
}

api!(
    fn LLVMAddFunction(module: Mod, name: Chars, ty: Ty) -> Val {
        ty.signature();
        let function = Global::new(
            module.cx.symbol(name.bytes()),
            module.cx.own(ty),
            GlobalKind::Function(Function::default()),
        );
        module.add(Global {
            address_space: module.layout().spec.program_address_space,
            ..function
        })
    }

    fn LLVMGetOrInsertFunction(module: Mod, name: Chars, len: usize, ty: Ty) -> Val {
        ty.signature();
        module.function(name.of(len), module.cx.own(ty))
    }

    fn LLVMGetFunctionCallConv(function: Val) -> u32 {
        function.header().convention.0.into()
    }

    fn LLVMSetFunctionCallConv(function: Val, number: u32) {
        function.edit_header(|function| function.convention = convention(number))
    }

    fn LLVMGetGC(function: Val) -> Chars {
        function
            .header()
            .gc
            .map_or(Chars::NULL, |name| function.cx.c_string(Some(name)))
    }

    fn LLVMSetGC(function: Val, name: Chars) {
        function.edit_header(|header| header.gc = function.cx.symbol(name.bytes()))
    }

    fn LLVMCountParams(function: Val) -> u32 {
        function.header();
        function
            .cx
            .ir()
            .signature(function.definition().ty)
            .params
            .len() as u32
    }

    fn LLVMGetParams(function: Val, out: Array<Val>) {
        out.fill(function.params().iter().copied())
    }

    fn LLVMGetParam(function: Val, index: u32) -> Val {
        pick(function.params(), index)
    }

    fn LLVMGetParamParent(param: Val) -> Option<Val> {
        param.parent
    }

    fn LLVMGetFirstParam(function: Val) -> Option<Val> {
        function.params().first().copied()
    }

    fn LLVMGetLastParam(function: Val) -> Option<Val> {
        function.params().last().copied()
    }

    fn LLVMGetNextParam(param: Val) -> Option<Val> {
        neighbour(param, 1)
    }

    fn LLVMGetPreviousParam(param: Val) -> Option<Val> {
        neighbour(param, -1)
    }

    fn LLVMBasicBlockAsValue(block: Option<Bb>) -> Option<Val> {
        Some(block?.0)
    }

    fn LLVMValueIsBasicBlock(value: Val) -> bool {
        value.is_block()
    }

    fn LLVMValueAsBasicBlock(value: Option<Val>) -> Option<Bb> {
        value.map(Bb)
    }

    fn LLVMGetBasicBlockName(block: Bb) -> Chars {
        block.0.terminated_name().into()
    }

    fn LLVMGetBasicBlockParent(block: Bb) -> Option<Val> {
        block.0.parent
    }

    fn LLVMGetBasicBlockTerminator(block: Bb) -> Option<Val> {
        block.live().terminator()
    }

    fn LLVMCountBasicBlocks(function: Val) -> u32 {
        function.body().children().count() as u32
    }

    fn LLVMGetBasicBlocks(function: Val, out: Array<Bb>) {
        out.fill(function.body().children().map(Bb))
    }

    fn LLVMGetFirstBasicBlock(function: Val) -> Option<Bb> {
        function.body().first.map(Bb)
    }

    fn LLVMGetEntryBasicBlock(function: Val) -> Option<Bb> {
        function.body().first.map(Bb)
    }

    fn LLVMGetLastBasicBlock(function: Val) -> Option<Bb> {
        function.body().last.map(Bb)
    }

    fn LLVMGetNextBasicBlock(block: Bb) -> Option<Bb> {
        block.live().next.map(Bb)
    }

    fn LLVMGetPreviousBasicBlock(block: Bb) -> Option<Bb> {
        block.live().prev.map(Bb)
    }

    fn LLVMCreateBasicBlockInContext(cx: Cx, name: Chars) -> Bb {
        Bb(new_block(cx, name))
    }

    fn LLVMAppendBasicBlockInContext(_cx: Cx, function: Val, name: Chars) -> Bb {
        append(function, new_block(function.cx, name))
    }

    fn LLVMAppendBasicBlock(function: Val, name: Chars) -> Bb {
        append(function, new_block(function.cx, name))
    }

    fn LLVMAppendExistingBasicBlock(function: Val, block: Bb) {
        append(function, block.live());
    }

    fn LLVMInsertBasicBlockInContext(_cx: Cx, before: Bb, name: Chars) -> Bb {
        place(new_block(before.0.cx, name), before.0, Some(before.0))
    }

    fn LLVMInsertBasicBlock(before: Bb, name: Chars) -> Bb {
        place(new_block(before.0.cx, name), before.0, Some(before.0))
    }

    fn LLVMInsertExistingBasicBlockAfterInsertBlock(builder: Bld, block: Bb) {
        place(block.live(), builder.block(), builder.block().next);
    }

    fn LLVMMoveBasicBlockBefore(block: Bb, before: Bb) {
        place(block.live(), before.0, Some(before.0));
    }

    fn LLVMMoveBasicBlockAfter(block: Bb, after: Bb) {
        place(block.live(), after.0, after.0.next);
    }

    fn LLVMDeleteBasicBlock(block: Bb) {
        block.live().erase()
    }

    fn LLVMRemoveBasicBlockFromParent(block: Bb) {
        block.live().detach()
    }

    fn LLVMGetFirstInstruction(block: Bb) -> Option<Val> {
        block.live().first_inst()
    }

    fn LLVMGetLastInstruction(block: Bb) -> Option<Val> {
        block.live().last_inst()
    }
);
