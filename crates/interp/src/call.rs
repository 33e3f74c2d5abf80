//! Calls and returns, and the extra arguments of variadic functions.
//!
//! Extra arguments are laid out as on the stack. On x86-64 and on AArch64 Linux, a `va_list` says
//! that its registers are used up, so code that a front end has expanded for that ABI finds them too.
//! Elsewhere a `va_list` is a plain pointer.

use crate::decoded::{Code, Registers};
use crate::machine::{Frame, Machine};
use crate::memory::Kind;
use crate::stop::{Result, Site, undefined, unsupported};
use crate::value::{Pointer, Val};
use irmill_ir::*;
use std::rc::Rc;

pub(crate) const MAX_FRAMES: usize = 200_000;
/// Calls from the library back into the program use the interpreter's own stack.
const MAX_CALLBACK_DEPTH: u32 = 100;
const SYSTEM_V_LIST_BYTES: u64 = 24;
const AAPCS_LIST_BYTES: u64 = 32;

/// Where an argument of this size and alignment goes at or after `offset`, and where the next may.
fn vararg_place(offset: u64, size: u64, align: Align) -> (u64, u64) {
    let start = align.max(Align::from_log2(3)).round_up(offset);
    (start, start + size.next_multiple_of(8))
}

impl<'m> Machine<'m> {
    /// The name of a function that only the library has.
    fn builtin_at(&self, address: &Val) -> Option<Rc<str>> {
        let &Val::Ptr(address) = address else {
            return None;
        };
        match self.memory.object(address)?.kind {
            Kind::Builtin(index) => Some(self.library.functions[index as usize].clone()),
            _ => None,
        }
    }

    pub(crate) fn function_at(&self, address: &Val) -> Result<(u32, GlobalId)> {
        let address = address.pointer("the callee")?;
        match self
            .memory
            .object(address)
            .filter(|object| object.base == address.address)
            .map(|object| object.kind)
        {
            Some(Kind::Function(unit, id)) => Ok((unit, id)),
            _ if address.address == 0 => undefined("this calls a null pointer"),
            _ => undefined("this calls an address at which there is no function"),
        }
    }

    /// Runs a function to its end. Arguments beyond its parameters are dropped.
    pub(crate) fn call_back(&mut self, function: &Val, args: &[Val]) -> Result<Val> {
        if let Some(name) = self.builtin_at(function) {
            let ty = self.units[0].module.cx.function_type(Type::VOID, &[], true);
            return self.library_call(0, name.as_bytes(), ty, args);
        }
        let (unit, id) = self.function_at(function)?;
        let depth = self.frames.len();
        let module = self.units[unit as usize].module;
        let Some(body) = module[id].body() else {
            return self.library_call(unit, module.name(id), module[id].ty, args);
        };
        let Some(args) = args.get(..body.params.len()) else {
            return undefined(format!("{} gets too few arguments", module.describe(id)));
        };
        if self.library.callback_depth >= MAX_CALLBACK_DEPTH {
            return unsupported("library calls that nest this deep");
        }
        let mut args = args.to_vec();
        // The library's own contract, if it has one, is at the same depth.
        self.memory.monitor.callbacks += 1;
        self.begin_contract(&[self.promises(unit, module.function(id).attrs)], &mut args)?;
        self.enter(unit, id, body, args)?;
        self.library.callback_depth += 1;
        let result = self.run(depth);
        self.library.callback_depth -= 1;
        self.memory.monitor.callbacks -= 1;
        result
    }

    pub(crate) fn begin_call(
        &mut self,
        site: Site,
        body: &'m Body,
        call: &Call,
        depth: usize,
    ) -> Result<()> {
        let module = self.units[site.module as usize].module;
        let evaluator = self.evaluator(site.module);
        let attrs = module.cx.attrs(call.attrs);
        let mut args = Vec::with_capacity(body[call.args].len());
        for (index, &arg) in body[call.args].iter().enumerate() {
            let value = self.operand(site.module, arg)?;
            args.push(evaluator.with_attributes(
                &self.memory,
                attrs.param(index),
                body.type_of(module, arg),
                value,
                "an argument",
            )?);
        }
        if let Some(Const::InlineAsm(asm)) = module.cx.const_kind(call.callee) {
            return self.complete_call(evaluator.assembly(asm, body[site.inst].ty, &args)?);
        }
        if let Some(intrinsic) = module.intrinsic(call.callee) {
            let result =
                self.intrinsic(site.module, intrinsic, call, body[site.inst].flags, &args)?;
            return self.complete_call(result);
        }
        let callee = self.operand(site.module, call.callee)?;
        if let Some(name) = self.builtin_at(&callee) {
            let result = self.library_call(site.module, name.as_bytes(), call.ty, &args)?;
            return self.leave_library(result, depth);
        }
        let (unit, id) = self.function_at(&callee)?;
        let home = self.units[unit as usize].module;
        let parties = [
            self.promises(site.module, call.attrs),
            self.promises(unit, home.function(id).attrs),
        ];
        self.begin_contract(&parties, &mut args)?;
        let is_replaced = home[id].linkage == Linkage::AvailableExternally
            && crate::libc::replaces_inline_copy(home.name(id));
        let (Some(callee_body), false) = (home[id].body(), is_replaced) else {
            let result = self.library_call(site.module, home.name(id), call.ty, &args)?;
            return self.leave_library(result, depth);
        };
        let types: smallvec::SmallVec<[Type; 8]> = body[call.args]
            .iter()
            .map(|&arg| body.type_of(module, arg))
            .collect();
        let signature = home.cx.signature(home[id].ty);
        // A caller may pass more than is used, as C does without a prototype, and may ignore the
        // result.
        let same = |ours: &Type, theirs: &Type| {
            if unit == site.module {
                ours == theirs
            } else {
                module.cx.describe(*ours) == home.cx.describe(*theirs)
            }
        };
        let result = body[site.inst].ty;
        let fits = types.len() >= signature.params.len()
            && types
                .iter()
                .zip(&signature.params)
                .all(|(ours, theirs)| same(ours, theirs))
            && (result == Type::VOID || same(&result, &signature.ret));
        if !fits || call.convention != home.function(id).convention {
            return undefined(format!(
                "this call does not have the type and convention of {}",
                home.describe(id)
            ));
        }
        let extra = args.split_off(signature.params.len());
        self.enter(unit, id, callee_body, args)?;
        if signature.varargs {
            let passed = (signature.params.len()..)
                .zip(&extra)
                .map(|(index, value)| (types[index], attrs.param(index), value));
            self.frame().varargs = Some(self.lay_out_varargs(site.module, passed.collect())?);
        }
        Ok(())
    }

    pub(crate) fn enter(
        &mut self,
        unit: u32,
        function: GlobalId,
        body: &'m Body,
        params: Vec<Val>,
    ) -> Result<()> {
        if self.frames.len() >= MAX_FRAMES {
            return unsupported(format!("more than {MAX_FRAMES} nested calls"));
        }
        let module = self.units[unit as usize].module;
        let evaluator = self.evaluator(unit);
        let attrs = module.cx.attrs(module.function(function).attrs);
        let checked = params.into_iter().enumerate().map(|(index, value)| {
            evaluator.with_attributes(
                &self.memory,
                attrs.param(index),
                body.params[index],
                value,
                "an argument",
            )
        });
        let params: Vec<Val> = checked.collect::<Result<_>>()?;
        let code = self.decoded(unit, function, body);
        let first_param = code.param_register(0);
        let mut registers = code.take_registers();
        for (index, value) in params.into_iter().enumerate() {
            registers.set(first_param + index, body.params[index], value);
        }
        let site = Site {
            module: unit,
            function,
            inst: body.first_non_phi(body.entry()),
        };
        self.push_frame(site, code, registers);
        for (index, &set) in attrs.params.iter().enumerate() {
            let Some(ty) = module.cx.type_attr(set, AttrKind::ByVal) else {
                continue;
            };
            let size = evaluator.layout.size_of(ty);
            let original = self
                .frame()
                .registers
                .get(first_param + index, body.params[index])
                .pointer("a `byval` argument")?;
            let copy = self.stack_slot(
                size,
                evaluator.layout.access_align(module.cx.align_attr(set), ty),
            )?;
            self.memory
                .copy((copy, Align::ONE), (original, Align::ONE), size)?;
            self.frame()
                .registers
                .set(first_param + index, body.params[index], Val::Ptr(copy));
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn push_frame(&mut self, site: Site, code: Rc<Code<'m>>, registers: Registers) {
        self.calls += 1;
        self.frames.push(Frame {
            site,
            body: code.body,
            code,
            registers,
            serial: self.calls,
            callers: 0,
            slots: Vec::new(),
            varargs: None,
        });
    }

    #[inline]
    pub(crate) fn pop_frame(&mut self) {
        let Some(frame) = self.frames.pop() else {
            return;
        };
        for &slot in frame.slots.iter().rev() {
            self.memory.release(slot, Some(frame.site));
        }
        frame.code.give_back(frame.registers);
    }

    pub(crate) fn stack_slot(&mut self, size: u64, align: Align) -> Result<Pointer> {
        let slot = self
            .memory
            .allocate(Kind::Stack, size, align, self.site())?;
        self.frame().slots.push(slot);
        Ok(slot)
    }

    /// Ends the running function's slots after the first `kept`.
    pub(crate) fn release_slots(&mut self, kept: usize) {
        let site = self.site();
        let slots = &mut self.frame().slots;
        for slot in slots.split_off(kept.min(slots.len())) {
            self.memory.release(slot, site);
        }
    }

    /// Checks the result against the running function's attributes, and pops its frame.
    pub(crate) fn leave(&mut self, result: Val) -> Result<Val> {
        let site = self.frame().site;
        let module = self.units[site.module as usize].module;
        let evaluator = self.evaluator(site.module);
        let attrs = module.cx.attrs(module.function(site.function).attrs);
        let ty = module.cx.signature(module[site.function].ty).ret;
        if module.cx.has_attr(attrs.function, AttrKind::NoReturn) {
            return undefined("a `noreturn` function returns");
        }
        let result =
            evaluator.with_attributes(&self.memory, attrs.ret, ty, result, "the result")?;
        self.pop_frame();
        Ok(self.end_contract(result, false))
    }

    /// Gives the running call its result.
    pub(crate) fn complete_call(&mut self, result: Val) -> Result<()> {
        let Frame { site, body, .. } = *self.frame();
        let evaluator = self.evaluator(site.module);
        let Inst { op, ty, flags } = body[site.inst];
        let attrs = evaluator
            .cx
            .attrs(op.call().map_or(Attrs::NONE, |call| body[call].attrs));
        if evaluator.cx.has_attr(attrs.function, AttrKind::NoReturn) {
            return undefined("a `noreturn` call returns");
        }
        let result = evaluator.with_attributes(
            &self.memory,
            attrs.ret,
            ty,
            evaluator.fast_math(flags, ty, &[], result),
            "the result",
        )?;
        self.proceed(evaluator.with_metadata(body.attachments(site.inst), result)?);
        if let Op::Invoke { normal, .. } = op {
            self.jump(normal)
        } else {
            Ok(())
        }
    }

    fn lay_out_varargs(&mut self, unit: u32, args: Vec<(Type, AttrSet, &Val)>) -> Result<Pointer> {
        let evaluator = self.evaluator(unit);
        let mut end = 0;
        let place = |&(ty, set, _): &(Type, AttrSet, &Val)| {
            let stored = evaluator.cx.type_attr(set, AttrKind::ByVal).unwrap_or(ty);
            let start;
            (start, end) = vararg_place(
                end,
                evaluator.layout.size_of(stored),
                evaluator.layout.align_of(stored),
            );
            (start, stored)
        };
        let places: Vec<_> = args.iter().map(place).collect();
        let area = self.stack_slot(end, Align::from_log2(6))?;
        for ((ty, set, value), (start, stored)) in args.into_iter().zip(places) {
            if evaluator.cx.has_attr(set, AttrKind::ByVal) {
                let original = (value.pointer("a `byval` argument")?, Align::ONE);
                self.memory.copy(
                    (area.offset(start), Align::ONE),
                    original,
                    evaluator.layout.size_of(stored),
                )?;
            } else {
                evaluator.store(&mut self.memory, area.offset(start), ty, Align::ONE, value)?;
            }
        }
        Ok(area)
    }

    /// The size of a `va_list`, and the offset in it of the pointer to the next argument.
    pub(crate) fn va_list_shape(&self, unit: u32) -> (u64, u64) {
        let module = self.units[unit as usize].module;
        let triple = module
            .triple
            .map_or(&[][..], |triple| module.cx.bytes(triple));
        let is_system_v = [&b"x86_64"[..], b"unknown"]
            .iter()
            .any(|arch| triple.starts_with(arch))
            || triple.is_empty();
        let text = String::from_utf8_lossy(triple);
        let is_aapcs = matches!(text.split('-').next(), Some("aarch64" | "arm64"))
            && !["apple", "darwin", "windows", "ilp32"]
                .iter()
                .any(|other| text.contains(other));
        if is_system_v {
            (SYSTEM_V_LIST_BYTES, 8)
        } else if is_aapcs {
            (AAPCS_LIST_BYTES, 0)
        } else {
            (self.units[unit as usize].layout.size_of(Type::PTR), 0)
        }
    }

    pub(crate) fn start_varargs(&mut self, unit: u32, list: Pointer) -> Result<()> {
        let Some(area) = self.frame().varargs else {
            return undefined("`llvm.va_start` in a function that is not variadic");
        };
        let (size, next) = self.va_list_shape(unit);
        if size == SYSTEM_V_LIST_BYTES {
            let used_up = [48u32, 176, 0, 0, 0, 0].map(u32::to_le_bytes);
            self.memory.write(list, used_up.as_flattened())?;
        } else if size == AAPCS_LIST_BYTES {
            // Its offsets count up to zero.
            self.memory.write(list, &[0; AAPCS_LIST_BYTES as usize])?;
        }
        self.evaluator(unit).store(
            &mut self.memory,
            list.offset(next),
            Type::PTR,
            Align::ONE,
            &Val::Ptr(area),
        )
    }

    pub(crate) fn next_vararg(&mut self, unit: u32, list: Pointer, ty: Type) -> Result<Val> {
        let evaluator = self.evaluator(unit);
        let field = list.offset(self.va_list_shape(unit).1);
        let next = evaluator
            .load(&mut self.memory, field, Type::PTR, Align::ONE)?
            .pointer("the argument list")?;
        let (start, end) = vararg_place(
            next.address,
            evaluator.layout.size_of(ty),
            evaluator.layout.align_of(ty),
        );
        evaluator.store(
            &mut self.memory,
            field,
            Type::PTR,
            Align::ONE,
            &Val::Ptr(Pointer {
                address: end,
                ..next
            }),
        )?;
        evaluator.load(
            &mut self.memory,
            Pointer {
                address: start,
                ..next
            },
            ty,
            Align::ONE,
        )
    }
}
