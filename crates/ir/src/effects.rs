//! What instructions and calls may do besides computing a result.

use crate::*;

bit_set! {
    ModRef(u8) {
        READ = 1,
        WRITE = 2,
        BOTH = 3,
    }
}

impl ModRef {
    /// Indexed by the bits.
    pub const NAMES: [&str; 4] = ["none", "read", "write", "readwrite"];
}

keywords! {
    MemoryLocation {
        Args = b"argmem",
        Inaccessible = b"inaccessiblemem",
        Errno = b"errnomem",
        Other = b"",
        Target0 = b"target_mem0",
        Target1 = b"target_mem1",
    }
}

bit_set! {
    /// A [`ModRef`] for each [`MemoryLocation`], two bits each.
    MemoryEffects(u16) {
        ANY = 0xfff,
    }
}

impl MemoryEffects {
    pub const fn everywhere(access: ModRef) -> Self {
        Self(0x555 * access.0 as u16)
    }

    pub const fn only(location: MemoryLocation, access: ModRef) -> Self {
        Self((access.0 as u16) << (2 * location as u16))
    }

    pub const fn at(self, location: MemoryLocation) -> ModRef {
        ModRef((self.0 >> (2 * location as u16) & 3) as u8)
    }

    pub const fn setting(self, location: MemoryLocation, access: ModRef) -> Self {
        self.without(Self::only(location, ModRef::BOTH))
            .with(Self::only(location, access))
    }

    pub const fn may_read(self) -> bool {
        self.has_any(Self::everywhere(ModRef::READ))
    }

    pub const fn may_write(self) -> bool {
        self.has_any(Self::everywhere(ModRef::WRITE))
    }
}

/// Whether the C library's function of this name returns twice. Old IR, and IR written by hand, may
/// not say so.
#[inline]
pub fn is_named_like_setjmp(name: &[u8]) -> bool {
    name.ends_with(b"setjmp") || matches!(name, b"vfork" | b"getcontext")
}

impl Module {
    /// The attributes of a call's callee, if it is a function of the type that the call assumes.
    #[inline]
    pub fn callee_attrs(&self, call: &Call) -> &AttrsData {
        let direct = call
            .callee
            .as_global()
            .map(|id| &self[id])
            .filter(|global| global.ty == call.ty);
        self.cx.attrs(
            direct
                .and_then(Global::as_function)
                .map_or(Attrs::NONE, |function| function.attrs),
        )
    }

    /// Whether the call or its callee has a function attribute.
    #[inline]
    pub fn call_has(&self, call: &Call, kind: AttrKind) -> bool {
        self.cx.attrs(call.attrs).function_mask & kind.bit() != 0
            || self.callee_attrs(call).function_mask & kind.bit() != 0
    }

    /// An attribute of an argument, from the call or else its callee.
    #[inline]
    pub fn arg_attr(&self, call: &Call, index: usize, kind: AttrKind) -> Option<&Attr> {
        let own = self.cx.attr(self.cx.attrs(call.attrs).param(index), kind);
        own.or_else(|| self.cx.attr(self.callee_attrs(call).param(index), kind))
    }

    /// An attribute of the result, from the call or else its callee.
    pub fn result_attr(&self, call: &Call, kind: AttrKind) -> Option<&Attr> {
        self.cx
            .attr(self.cx.attrs(call.attrs).ret, kind)
            .or_else(|| self.cx.attr(self.callee_attrs(call).ret, kind))
    }

    /// The table's word on a call, unless it has nothing to promise.
    fn known_effects(&self, call: &Call) -> Option<IntrinsicEffects> {
        Some(self.intrinsic(call.callee)?.effects())
            .filter(|&effects| effects != IntrinsicEffects::Unknown)
    }

    pub fn call_memory(&self, call: &Call) -> MemoryEffects {
        let own = self.cx.attrs(call.attrs).memory;
        match (self.known_effects(call), self.cx.const_kind(call.callee)) {
            (Some(effects), _) => own & effects.memory(),
            (_, Some(Const::InlineAsm(asm))) if asm.side_effects => MemoryEffects::ANY,
            // A bundle may mean anything, whatever the callee says of itself.
            _ if call.bundles.is_some() => own,
            _ => own & self.callee_attrs(call).memory,
        }
    }

    pub fn call_may_unwind(&self, call: &Call) -> bool {
        let silent_asm = matches!(self.cx.const_kind(call.callee), Some(Const::InlineAsm(asm)) if !asm.can_unwind);
        !silent_asm
            && !self.call_has(call, AttrKind::NoUnwind)
            && self.known_effects(call).is_none()
    }

    /// Whether the call ends, by returning or by unwinding.
    pub fn call_will_return(&self, call: &Call) -> bool {
        self.call_has(call, AttrKind::WillReturn) || self.known_effects(call).is_some()
    }

    /// Ordered and volatile accesses count as reading and writing.
    #[inline]
    pub fn inst_memory(&self, body: &Body, inst: InstId) -> ModRef {
        let Inst { op, flags, .. } = body[inst];
        let is_simple = |access: Access| {
            access.ordering <= AtomicOrdering::Unordered && !flags.has(Flags::VOLATILE)
        };
        match op {
            Op::Load { access, .. } if is_simple(access) => ModRef::READ,
            Op::Store { access, .. } if is_simple(access) => ModRef::WRITE,
            Op::Load { .. } | Op::Store { .. } | Op::AtomicRmw { .. } | Op::CmpXchg { .. } => {
                ModRef::BOTH
            }
            Op::Fence { .. } | Op::VaArg(_) | Op::CatchPad { .. } | Op::CatchRet { .. } => {
                ModRef::BOTH
            }
            Op::Call(call) | Op::Invoke { call, .. } | Op::CallBr { call, .. } => {
                let memory = self.call_memory(&body[call]);
                ModRef::READ.when(memory.may_read()) | ModRef::WRITE.when(memory.may_write())
            }
            _ => ModRef::NONE,
        }
    }

    /// Whether the instruction can go if nothing uses its result.
    #[inline]
    pub fn is_removable(&self, body: &Body, inst: InstId) -> bool {
        let op = &body[inst].op;
        let ends_quietly = |call: &Call| !self.call_may_unwind(call) && self.call_will_return(call);
        !op.is_terminator()
            && !op.is_pad()
            && !self.inst_memory(body, inst).has(ModRef::WRITE)
            && op.call().is_none_or(|call| {
                ends_quietly(&body[call]) && body[call].tail != TailKind::MustTail
            })
    }
}
