//! Hands out registers and stack to the parts of a call's arguments and results.

use super::parts::Part;
use super::*;
use crate::policy::CONVENTIONS;
use irmill_codegen::abi::{extension_of, registers_of};
use irmill_codegen::repr::{Class, LARGEST_VALUE, Repr};
use irmill_codegen::{Result, policy, unsupported};
use irmill_ir::{AttrKind, AttrSet, Body, Call, InstId, Type};

const PRESERVE_NONE_REGISTERS: [u8; 24] = [
    20, 21, 22, 23, 24, 25, 26, 27, 28, 0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12, 13, 14, 9, 15,
];
/// GHC pins the registers of its abstract machine to these, and passes nothing on the stack.
const GHC_WORDS: std::ops::Range<u8> = 19..29;
const GHC_FLOATS: std::ops::Range<u8> = 8..12;
const GHC_DOUBLES: std::ops::Range<u8> = 12..16;
const GHC_VECTORS: std::ops::Range<u8> = 4..6;

/// The attributes that give a pointer a register of its own.
const OWN_REGISTERS: [(AttrKind, Reg); 5] = [
    (AttrKind::SRet, RESULT_POINTER),
    (AttrKind::Nest, X15),
    (AttrKind::SwiftSelf, Reg::general(20)),
    (AttrKind::SwiftError, SWIFT_ERROR),
    (AttrKind::SwiftAsync, Reg::general(22)),
];
const SPECIAL: u128 = policy::REFUSED_MASK
    | AttrKind::mask(&[
        AttrKind::ByVal,
        AttrKind::SRet,
        AttrKind::Nest,
        AttrKind::SwiftSelf,
        AttrKind::SwiftError,
        AttrKind::SwiftAsync,
    ]);

/// The pieces of one call. The buffers are reused.
#[derive(Default)]
pub struct Assignment {
    pub arguments: Vec<Piece>,
    pub results: Vec<Piece>,
    pub hidden_result: bool,
    pub stack_bytes: u32,
    /// How many argument registers are gone: the general ones, and the vector ones.
    pub used: [u8; 2],
    /// The argument that has the attribute `swifterror`.
    pub swift_error: Option<u32>,
}

fn register(class: Class, number: u8) -> Reg {
    if class == Class::Vector {
        Reg::vector(number)
    } else {
        Reg::general(number)
    }
}

impl Caller<'_> {
    fn piece(&self, owner: u32, ty: Type, part: &Part, mask: u128, place: Place) -> Piece {
        let extension = match extension_of(mask) {
            _ if !ty.is_int() => Extension::None,
            Extension::None if ty == Type::I1 => Extension::Zero,
            stated => stated,
        };
        Piece {
            owner,
            offset: part.offset,
            repr: part.repr,
            whole: part.repr == self.scope.types.repr(ty),
            extension,
            place,
        }
    }

    fn refuse<T>(&self, what: impl std::fmt::Display) -> Result<T> {
        Err(unsupported(
            self.source,
            format_args!("{what} under '{}'", self.convention.name()),
        ))
    }
}

impl Caller<'_> {
    /// Whether arguments take [`PRESERVE_NONE_REGISTERS`] in order, whatever their attributes.
    fn fills_every_register(&self) -> bool {
        self.convention == Convention::PRESERVE_NONE && !self.varargs
    }
}

impl Assignment {
    /// Places a function's own parameters and result. `result` is the type that it returns.
    pub fn place_function(
        &mut self,
        caller: &Caller,
        id: GlobalId,
        body: &Body,
        result: Type,
    ) -> Result<()> {
        let module = caller.scope.compiler.module;
        let attrs = module.cx.attrs(module.function(id).attrs);
        self.start(caller, result, [attrs.ret, AttrSet::NONE])?;
        for (index, &ty) in body.params.iter().enumerate() {
            self.argument(
                caller,
                index as u32,
                ty,
                [attrs.param(index), AttrSet::NONE],
            )?;
        }
        Ok(())
    }

    #[inline]
    pub fn place_call<'a>(
        &mut self,
        scope: Scope<'a>,
        body: &Body,
        inst: InstId,
        call: &Call,
    ) -> Result<Caller<'a>> {
        let module = scope.compiler.module;
        let varargs = module.cx.signature(call.ty).varargs;
        let caller = Caller {
            scope,
            convention: call.convention,
            varargs,
            source: body.source(inst),
        };
        let (own, declared) = (module.cx.attrs(call.attrs), module.callee_attrs(call));
        self.start(&caller, body[inst].ty, [own.ret, declared.ret])?;
        for (index, &arg) in body[call.args].iter().enumerate() {
            self.argument(
                &caller,
                index as u32,
                body.type_of(module, arg),
                [own.param(index), declared.param(index)],
            )?;
        }
        Ok(caller)
    }

    /// The room for the arguments on the stack.
    pub fn area(&self) -> u32 {
        self.stack_bytes.next_multiple_of(16)
    }

    pub fn popped_bytes(&self, caller: &Caller) -> u32 {
        if caller.pops_arguments() {
            self.area()
        } else {
            0
        }
    }

    /// The registers that carry arguments.
    pub fn registers(&self) -> RegSet {
        registers_of(&self.arguments)
    }

    /// The argument registers that the named parameters leave, each with its place in the save area.
    pub fn variadic_registers(&self, scope: &Scope) -> impl Iterator<Item = (Reg, i32)> + use<> {
        let general = (self.used[0]..ARGUMENT_REGISTERS)
            .map(|number| (Reg::general(number), 8 * i32::from(number)));
        let vector = (self.vectors_gone(scope)..ARGUMENT_REGISTERS)
            .map(|number| (Reg::vector(number), 64 + 16 * i32::from(number)));
        general.chain(vector)
    }

    /// The last word of a new `va_list`: how far below the end of its area the next register of each
    /// class is.
    pub fn variadic_offsets(&self, scope: &Scope) -> u64 {
        let general = -8 * i32::from(ARGUMENT_REGISTERS - self.used[0]);
        let vector = -16 * i32::from(ARGUMENT_REGISTERS - self.vectors_gone(scope));
        u64::from(vector as u32) << 32 | u64::from(general as u32)
    }

    fn vectors_gone(&self, scope: &Scope) -> u8 {
        if scope.has_floats() {
            self.used[1]
        } else {
            ARGUMENT_REGISTERS
        }
    }

    #[inline]
    fn start(&mut self, caller: &Caller, result: Type, attributes: [AttrSet; 2]) -> Result<()> {
        self.arguments.clear();
        self.results.clear();
        (
            self.used,
            self.hidden_result,
            self.stack_bytes,
            self.swift_error,
        ) = ([0; 2], false, 0, None);
        if caller.convention != Convention::C && !CONVENTIONS.contains(&caller.convention) {
            return Err(unsupported(
                caller.source,
                format_args!("the calling convention '{}'", caller.convention.name()),
            ));
        }
        if caller.varargs && caller.convention == Convention::GHC {
            return caller.refuse("a variadic function");
        }
        if result == Type::VOID {
            return Ok(());
        }
        let types = caller.scope.types;
        let repr = types.repr(result);
        let mask = types.cx.attr_mask(attributes[0]) | types.cx.attr_mask(attributes[1]);
        if repr.class == Class::General && !result.is_vector() {
            let (extension, place) = (extension_of(mask), Place::Reg(X0));
            let extension = if repr.bits == 1 && extension == Extension::None {
                Extension::Zero
            } else {
                extension
            };
            self.results.push(Piece {
                owner: 0,
                offset: 0,
                repr,
                whole: true,
                extension,
                place,
            });
            return Ok(());
        }
        if is_converted(&caller.scope, result) {
            if returned_as(&caller.scope, result, caller.convention) != result {
                return caller.refuse("returning this vector");
            }
            self.hide_result(caller);
            return Ok(());
        }
        self.place_result(caller, result, mask)
    }

    pub(super) fn place_result(&mut self, caller: &Caller, ty: Type, mask: u128) -> Result<()> {
        let mut used = [0; 2];
        for part in &caller.split(ty)? {
            let next = &mut used[usize::from(part.repr.class == Class::Vector)];
            if *next == ARGUMENT_REGISTERS {
                self.hide_result(caller);
                break;
            }
            self.results.push(caller.piece(
                0,
                ty,
                part,
                mask,
                Place::Reg(register(part.repr.class, *next)),
            ));
            *next += 1;
        }
        Ok(())
    }

    fn hide_result(&mut self, caller: &Caller) {
        self.results.clear();
        self.hidden_result = true;
        let reg = if caller.fills_every_register() {
            Reg::general(PRESERVE_NONE_REGISTERS[0])
        } else {
            RESULT_POINTER
        };
        self.push_pointer(HIDDEN_RESULT, Place::Reg(reg));
    }

    fn push_pointer(&mut self, owner: u32, place: Place) {
        self.arguments.push(Piece {
            owner,
            offset: 0,
            repr: Repr::POINTER,
            whole: true,
            extension: Extension::None,
            place,
        });
    }

    /// Places the next argument. Its attributes come from the call and from the callee.
    #[inline]
    fn argument(
        &mut self,
        caller: &Caller,
        owner: u32,
        ty: Type,
        attributes: [AttrSet; 2],
    ) -> Result<()> {
        let types = caller.scope.types;
        let repr = types.repr(ty);
        let mask = types.cx.attr_mask(attributes[0]) | types.cx.attr_mask(attributes[1]);
        if self.used[0] < ARGUMENT_REGISTERS
            && repr.class == Class::General
            && repr.bits > 1
            && !ty.is_vector()
            && mask & SPECIAL == 0
            && matches!(caller.convention, Convention::C | Convention::FAST)
        {
            let place = Place::Reg(Reg::general(self.used[0]));
            self.used[0] += 1;
            self.arguments.push(Piece {
                owner,
                offset: 0,
                repr,
                whole: true,
                extension: extension_of(mask),
                place,
            });
            return Ok(());
        }
        self.rare_argument(caller, owner, ty, attributes, mask)?;
        let most = if caller.pops_arguments() {
            1 << 14
        } else {
            512 * LARGEST_VALUE
        };
        if u64::from(self.stack_bytes) > most {
            return caller.refuse("so much data on the stack");
        }
        Ok(())
    }

    fn rare_argument(
        &mut self,
        caller: &Caller,
        owner: u32,
        ty: Type,
        attributes: [AttrSet; 2],
        mask: u128,
    ) -> Result<()> {
        let (cx, layout) = (caller.scope.types.cx, caller.scope.types.layout);
        if mask & policy::REFUSED_MASK != 0 {
            attributes
                .into_iter()
                .try_for_each(|set| policy::check_attributes(cx, set, caller.source))?;
        }
        if is_converted(&caller.scope, ty) {
            return caller.refuse("passing this vector");
        }
        let stated = |kind| {
            attributes
                .into_iter()
                .find_map(|set| cx.int_attr(set, kind))
        };
        if let Some(pointee) = attributes
            .into_iter()
            .find_map(|set| cx.type_attr(set, AttrKind::ByVal))
        {
            let align = stated(AttrKind::AlignStack)
                .or(stated(AttrKind::Align))
                .unwrap_or(layout.align_of(pointee).bytes());
            if caller.convention == Convention::GHC
                || caller.fills_every_register()
                || layout.size_of(pointee).max(align) > 256 * LARGEST_VALUE
            {
                return caller.refuse(format_args!("passing {} byval", cx.describe(pointee)));
            }
            let bytes = layout.size_of(pointee) as u32;
            let at = self.stack(bytes.max(8), (align as u32).max(8));
            self.push_pointer(owner, Place::Copied { at, bytes });
            return Ok(());
        }
        let own = OWN_REGISTERS
            .into_iter()
            .find(|&(kind, _)| mask & kind.bit() != 0)
            .filter(|&(_, reg)| CALLEE_SAVED.contains(reg) || !caller.fills_every_register());
        if let Some((kind, reg)) = own
            .filter(|&(_, reg)| (ty.is_ptr() || ty == Type::I64) && !self.registers().contains(reg))
        {
            if preserved(caller.convention).is_empty() && CALLEE_SAVED.contains(reg) {
                return caller.refuse(format_args!("the attribute '{kind}'"));
            }
            if kind == AttrKind::SwiftError {
                self.swift_error = Some(owner);
            }
            self.push_pointer(owner, Place::Reg(reg));
            return Ok(());
        }
        let parts = caller.split(ty)?;
        let is_block = |first: &&Part| {
            let is_wide = first.repr.class == Class::Vector || layout.bits_of(first.leaf) > 32;
            ty.is_array()
                && is_wide
                && parts.iter().all(|part| {
                    part.leaf == first.leaf
                        || part.leaf.is_ptr() && first.leaf == Type::I64
                        || part.leaf == Type::I64 && first.leaf.is_ptr()
                })
        };
        let has_own_order = caller.convention == Convention::GHC || caller.fills_every_register();
        let first_of_block = parts.first().filter(is_block);
        let block = first_of_block.filter(|first| {
            !has_own_order
                || first.repr.class == Class::Vector && caller.convention != Convention::GHC
        });
        if let Some(first) = block {
            let used = &mut self.used[usize::from(first.repr.class == Class::Vector)];
            if usize::from(*used) + parts.len() > ARGUMENT_REGISTERS.into() {
                *used = ARGUMENT_REGISTERS;
                let align = stated(AttrKind::AlignStack)
                    .unwrap_or(layout.align_of(ty).bytes())
                    .clamp(8, 16);
                self.stack_bytes = self.stack_bytes.next_multiple_of(align as u32);
                for part in &parts {
                    let at = self.stack(part.bytes, 1);
                    self.arguments
                        .push(caller.piece(owner, ty, part, mask, Place::Stack(at)));
                }
                self.stack_bytes = self.stack_bytes.next_multiple_of(8);
                return Ok(());
            }
        }
        for part in &parts {
            let place = match caller.convention {
                Convention::GHC => match self.place_ghc(part) {
                    Some(reg) => Place::Reg(reg),
                    None => return caller.refuse("an argument that no register is left for"),
                },
                _ if has_own_order && part.repr.class == Class::General => {
                    // LLVM leaves these three types to the usual registers.
                    let order = match ty.int_bits() {
                        Some(1 | 8 | 16) => &[0, 1, 2, 3, 4, 5, 6, 7][..],
                        _ => &PRESERVE_NONE_REGISTERS,
                    };
                    let is_aligned =
                        part.starts_pair && (first_of_block.is_none() || part.offset == 0);
                    match self.first_free(Class::General, order.iter().copied()) {
                        Some(reg) => Place::Reg(reg),
                        None => Place::Stack(self.stack(8, if is_aligned { 16 } else { 8 })),
                    }
                }
                _ => self.place_next(part, part.starts_pair && block.is_none()),
            };
            self.arguments
                .push(caller.piece(owner, ty, part, mask, place));
        }
        Ok(())
    }

    /// Takes room on the stack, and returns where.
    fn stack(&mut self, bytes: u32, align: u32) -> u32 {
        let at = self.stack_bytes.next_multiple_of(align);
        self.stack_bytes = at + bytes.next_multiple_of(align.min(8));
        at
    }

    fn place_next(&mut self, part: &Part, starts_pair: bool) -> Place {
        let used = &mut self.used[usize::from(part.repr.class == Class::Vector)];
        if starts_pair {
            *used = used.next_multiple_of(2);
        }
        if *used < ARGUMENT_REGISTERS {
            *used += 1;
            return Place::Reg(register(part.repr.class, *used - 1));
        }
        let bytes = part.bytes.max(8);
        Place::Stack(self.stack(bytes, if starts_pair { 16 } else { bytes }))
    }

    fn first_free(&self, class: Class, numbers: impl IntoIterator<Item = u8>) -> Option<Reg> {
        let taken = self.registers();
        numbers
            .into_iter()
            .map(|number| register(class, number))
            .find(|&reg| !taken.contains(reg))
    }

    fn place_ghc(&self, part: &Part) -> Option<Reg> {
        let numbers = match (part.repr.class, part.bytes) {
            (Class::General, _) => GHC_WORDS,
            (_, ..=4) => GHC_FLOATS,
            (_, 8) => GHC_DOUBLES,
            _ => GHC_VECTORS,
        };
        self.first_free(part.repr.class, numbers)
    }
}
