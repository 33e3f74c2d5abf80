//! Values as the API wants them: mutable, at stable addresses, and with lists of their uses.
//!
//! The IR has none of that, so a function is *opened* into this graph when the client first looks
//! inside it, and written back when something needs the whole module. Globals, constants and metadata
//! stay in the IR, and their values here only point at them.
//!
//! Operands stand in LLVM's order. A block's list holds its debug records between its instructions.
//! Constants without a global in them keep no uses. Debug records and metadata use values too, so
//! that they follow a replacement, but the client never sees those uses.

mod constants;
mod instruction;
mod names;
mod open;
mod uses;
mod write_back;

pub use instruction::{CallSite, Instruction, Opcode, Record};
pub use uses::Use;
pub use write_back::lower_alone;

use crate::context::{Cx, Ty};
use crate::ffi::{Handle, Ref, stop};
use crate::module::Mod;
use crate::sys;
use hashbrown::HashTable;
use irmill_ir::{Global, GlobalId, Md, Symbol, Type, Value};
use smallvec::SmallVec;
use std::ptr::NonNull;

pub type Val = Ref<ValueData>;

objects! {
    ValueData = LLVMValue, "a value";
    Use = LLVMUse, "the use";
}

pub struct ValueData {
    pub cx: Cx,
    pub ty: Type,
    /// What the value is in the body that it was last written to.
    slot: Option<Value>,
    /// Of a local value. Empty, or ended by a zero.
    name: SmallVec<[u8; 16]>,
    operands: Vec<Use>,
    first_use: Option<Ref<Use>>,
    /// The block of an instruction, or the function of a block or parameter.
    pub parent: Option<Val>,
    pub prev: Option<Val>,
    pub next: Option<Val>,
    pub first: Option<Val>,
    pub last: Option<Val>,
    pub kind: Kind,
}

pub enum Kind {
    /// With the module of the globals in it.
    Constant(Value, Option<Mod>),
    Global(Box<GlobalState>),
    Param(u32),
    /// With its label, if its address is taken.
    Block(Option<Symbol>),
    Instruction(Instruction),
    Record(Box<Record>),
    /// A node or a string, with the module where the client last met it.
    Metadata(Md, Option<Mod>),
    /// Its one operand, as metadata.
    Wrapper,
    Retired,
}

pub struct GlobalState {
    pub module: Mod,
    pub id: GlobalId,
    pub is_open: bool,
    is_changed: bool,
    pub params: Vec<Val>,
    /// The named parameters, blocks and instructions, from when the first name is given.
    names: Option<HashTable<Val>>,
    last_suffix: u32,
    /// What was wrong with the body when it was written back, and that the IR cannot express.
    pub fault: Option<&'static str>,
}

impl GlobalState {
    pub fn new(module: Mod, id: GlobalId) -> Self {
        Self {
            module,
            id,
            is_open: false,
            is_changed: false,
            params: Vec::new(),
            names: None,
            last_suffix: 0,
            fault: None,
        }
    }
}

/// Declares the handles that are values here, and have types of their own in C.
macro_rules! views {
    ($($view:ident = $opaque:ident, $what:literal;)*) => {$(
        #[derive(Clone, Copy)]
        pub struct $view(pub Val);

        impl Handle for $view {
            type Opaque = sys::$opaque;
            const WHAT: &str = $what;

            fn from_pointer(pointer: NonNull<Self::Opaque>) -> Self { Self(Val::from_pointer(pointer.cast())) }

            fn pointer(self) -> *mut Self::Opaque { self.0.pointer().cast() }
        }
    )*};
}

views! {
    Bb = LLVMBasicBlock, "a block";
    Meta = LLVMOpaqueMetadata, "a metadata argument";
    Rec = LLVMOpaqueDbgRecord, "the debug record";
}

impl Bb {
    /// The block, which must still exist.
    pub fn live(self) -> Val {
        if !self.0.is_block() {
            self.0.mismatch("a block");
        }
        self.0
    }
}

impl Val {
    #[inline]
    pub fn create(cx: Cx, ty: Type, kind: Kind) -> Self {
        Self::new(ValueData {
            cx,
            ty,
            slot: None,
            name: SmallVec::new(),
            operands: Vec::new(),
            first_use: None,
            parent: None,
            prev: None,
            next: None,
            first: None,
            last: None,
            kind,
        })
    }

    pub fn block(cx: Cx) -> Self {
        Self::create(cx, Type::LABEL, Kind::Block(None))
    }

    #[cold]
    pub fn mismatch(self, wanted: &str) -> ! {
        match self.kind {
            Kind::Retired => {
                stop("the value was deleted, or its function was rewritten by a pass or the linker")
            }
            _ => stop(format_args!("expected {wanted}")),
        }
    }

    pub fn type_handle(self) -> Ty {
        self.cx.ty(self.ty)
    }

    pub fn is_block(self) -> bool {
        matches!(self.kind, Kind::Block(_))
    }

    pub fn is_record(self) -> bool {
        matches!(self.kind, Kind::Record(_))
    }

    pub fn global(self) -> &'static GlobalState {
        let Kind::Global(state) = &self.get().kind else {
            self.mismatch("a global")
        };
        state
    }

    fn global_mut(&mut self) -> &mut GlobalState {
        let value = *self;
        let Kind::Global(state) = &mut self.kind else {
            value.mismatch("a global")
        };
        state
    }

    /// The IR of a global.
    pub fn definition(self) -> &'static Global {
        &self.global().module.ir()[self.global().id]
    }

    pub fn as_definition(self) -> Option<&'static Global> {
        matches!(self.kind, Kind::Global(_)).then(|| self.definition())
    }

    pub fn edit_definition<T>(self, edit: impl FnOnce(&mut Global) -> T) -> T {
        let &GlobalState { mut module, id, .. } = self.global();
        edit(&mut module.edit()[id])
    }

    /// The function that a local value is in, or the global itself.
    #[inline]
    pub fn function(self) -> Option<Val> {
        let mut at = self;
        while !matches!(at.kind, Kind::Global(_)) {
            at = at.parent?;
        }
        Some(at)
    }

    pub fn module(self) -> Option<Mod> {
        Some(self.function()?.global().module)
    }

    /// Notes that the function around this value must be written back. One that is closed has no
    /// blocks here, and writing it back would delete its body.
    #[inline]
    pub fn touch(self) {
        if let Some(mut function) = self.function()
            && function.global().is_open
            && !function.global().is_changed
        {
            function.global_mut().is_changed = true;
            { function.global().module }.changed.push(function);
        }
    }

    /// Whether this is a function with changes that the IR lacks.
    pub fn is_changed(self) -> bool {
        matches!(&self.kind, Kind::Global(state) if state.is_changed)
    }

    pub fn children(self) -> impl Iterator<Item = Val> + Clone {
        std::iter::successors(self.first, |child| child.next)
    }

    /// Links a child in, before another or last.
    #[inline]
    fn link(mut self, mut child: Val, before: Option<Val>) {
        let prev = match before {
            Some(mut next) => next.prev.replace(child),
            None => self.last.replace(child),
        };
        match prev {
            Some(mut prev) => prev.next = Some(child),
            None => self.first = Some(child),
        }
        child.prev = prev;
        child.next = before;
        child.parent = Some(self);
    }

    /// Puts a block in a function or an instruction in a block, out of wherever it was.
    pub fn insert(self, mut child: Val, before: Option<Val>) {
        if before == Some(child) {
            return;
        }
        if before.is_some_and(|before| before.parent != Some(self)) {
            stop("the place to insert at has been moved or deleted");
        }
        child.detach();
        if child.is_block() {
            child.cx = self.cx;
        }
        self.link(child, before);
        child.register_names();
        self.touch();
    }

    pub fn detach(mut self) {
        let Some(mut parent) = self.parent else {
            return;
        };
        self.touch();
        self.unregister_names();
        let (prev, next) = (self.prev.take(), self.next.take());
        match prev {
            Some(mut prev) => prev.next = next,
            None => parent.first = next,
        }
        match next {
            Some(mut next) => next.prev = prev,
            None => parent.last = prev,
        }
        self.parent = None;
    }

    pub fn erase(self) {
        let module = self.module();
        self.detach();
        self.retire(module);
    }

    /// Ends a value and all in it. What still uses them is left with an empty operand.
    pub fn retire(mut self, module: Option<Mod>) {
        let mut next = self.first.take();
        while let Some(child) = next {
            next = child.next;
            child.retire(module);
        }
        self.drop_operands();
        for user in self.users() {
            user.touch();
        }
        self.drop_uses();
        self.kind = Kind::Retired;
        (self.parent, self.prev, self.next, self.last) = (None, None, None, None);
        match module {
            Some(mut module) => module.retired.push(self),
            None => { self.cx }.owned.push(self),
        }
    }

    /// Adds this value and all in it.
    pub fn collect_tree(self, values: &mut Vec<Val>) {
        values.push(self);
        for child in self.children() {
            child.collect_tree(values);
        }
    }
}

/// Frees values that may use each other, and may be used from outside.
pub fn free_all(values: Vec<Val>) {
    for value in values {
        value.drop_operands();
        value.drop_uses();
        value.free();
    }
}
