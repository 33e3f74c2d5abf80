//! A context: the IR's own, and one handle for each type, constant, node and attribute that the
//! client has seen, so that equal things have equal pointers.

use crate::api::attributes::Attribute;
use crate::ffi::{Chars, Count, Ffi, Out, Ref, stop, terminated};
use crate::graph::{Val, free_all};
use crate::module::Mod;
use hashbrown::HashTable;
use irmill_ir::{self as ir, DataLayout, Extent, Layout, Md, MdKind, NodeId, Symbol, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ffi::c_void;
use std::sync::{Arc, LazyLock};

pub type Cx = Ref<Context>;
pub type Ty = Ref<TypeHandle>;

objects! {
    Context = LLVMContext, "the context";
    TypeHandle = LLVMType, "a type";
}

pub struct TypeHandle {
    pub cx: Cx,
    pub ir: Type,
}

#[derive(Default)]
pub struct Context {
    pub shared: Arc<ir::Context>,
    pub modules: FxHashSet<Mod>,
    types: FxHashMap<Type, Ty>,
    /// Those without a global in them. The others belong to their modules.
    pub constants: FxHashMap<Value, Val>,
    pub metadata: FxHashMap<Md, Val>,
    /// The metadata that stands for each value.
    pub wrappers: FxHashMap<Val, Val>,
    /// The other values that are freed with the context.
    pub owned: Vec<Val>,
    pub attributes: FxHashMap<Option<ir::Attr>, Attribute>,
    /// The function type that each piece of inline assembly was last made or called with.
    pub asm_types: FxHashMap<Val, Ty>,
    /// The nodes that the client has made and that are not `distinct`, with their hashes.
    pub unique_nodes: HashTable<(u64, NodeId)>,
    /// The nodes that mention each temporary one.
    pub temporaries: FxHashMap<NodeId, Vec<NodeId>>,
    pub structs: FxHashMap<Symbol, Type>,
    struct_suffix: u32,
    pub label_count: u32,
    /// The kinds of attachment and the synchronization scopes, by the client's numbers.
    pub kinds: Vec<MdKind>,
    pub scopes: Vec<ir::SyncScope>,
    strings: FxHashMap<Symbol, Box<[u8]>>,
    layouts: Vec<(Box<[u8]>, Box<Layout>)>,
    /// Counts the changes to structs and nodes, after which modules are verified again.
    pub generation: u64,
    pub handler: crate::sys::LLVMDiagnosticHandler,
    pub handler_data: *mut c_void,
    pub discards_names: bool,
    /// The passes that the client was told are skipped.
    pub skipped_passes: FxHashSet<String>,
}

impl Cx {
    pub fn create() -> Self {
        let mut context = Context::default();
        context.kinds = MdKind::FIXED
            .iter()
            .map(|name| context.shared.md_kind(name))
            .collect();
        context.scopes = vec![ir::SyncScope::SINGLE_THREAD, ir::SyncScope::SYSTEM];
        Self::new(context)
    }

    pub fn global() -> Self {
        static GLOBAL: LazyLock<usize> = LazyLock::new(|| Cx::create().into_c() as usize);
        Self::from_c(*GLOBAL as *mut _)
    }

    pub fn dispose(self) {
        for module in self.modules.clone() {
            module.dispose();
        }
        let context = self.take();
        free_all(
            context
                .constants
                .into_values()
                .chain(context.metadata.into_values())
                .chain(context.owned)
                .collect(),
        );
        context.types.into_values().for_each(Ref::free);
        context.attributes.into_values().for_each(Ref::free);
    }

    #[inline]
    pub fn ir(self) -> &'static ir::Context {
        &self.get().shared
    }

    /// Changes a struct or a node in place, which the IR leaves to a context's only user.
    pub fn change(mut self, change: impl FnOnce(&mut ir::Context)) {
        self.generation += 1;
        // SAFETY: the other owners are this context's modules and layouts. The client uses a
        // context on one thread at a time, so none of them is being read.
        change(unsafe { &mut *Arc::as_ptr(&self.shared).cast_mut() });
    }

    pub fn ty(mut self, ir: Type) -> Ty {
        let cx = self;
        *self
            .types
            .entry(ir)
            .or_insert_with(|| Ref::new(TypeHandle { cx, ir }))
    }

    /// The type, which must be this context's unless it is the same in all.
    #[inline]
    pub fn own(self, ty: Ty) -> Type {
        if ty.cx != self && !ty.ir.is_scalar() && ty.ir != Type::VOID {
            stop(format_args!(
                "the type `{}` belongs to another context",
                ty.cx.ir().describe(ty.ir)
            ));
        }
        ty.ir
    }

    /// A C string that lasts as long as the context.
    pub fn chars<N: Count + Ffi>(mut self, symbol: Option<Symbol>, len: Out<N>) -> Chars {
        let ir = self.ir();
        match symbol {
            Some(symbol) => Chars::terminated(
                self.strings
                    .entry(symbol)
                    .or_insert_with(|| terminated(ir.bytes(symbol))),
                len,
            ),
            None => Chars::terminated(b"\0", len),
        }
    }

    pub fn c_string(self, symbol: Option<Symbol>) -> Chars {
        self.chars(symbol, Out::<usize>::NULL)
    }

    /// `None` for the empty string.
    pub fn symbol(self, text: &[u8]) -> Option<Symbol> {
        (!text.is_empty()).then(|| self.ir().symbol(text))
    }

    /// The name, or if a struct has it, one with a numeric suffix.
    pub fn free_struct_name(mut self, wanted: Symbol) -> Symbol {
        let mut name = wanted;
        while self.structs.contains_key(&name) {
            name = self.ir().symbol(
                [
                    self.ir().bytes(wanted),
                    format!(".{}", self.struct_suffix).as_bytes(),
                ]
                .concat(),
            );
            self.struct_suffix += 1;
        }
        name
    }

    /// Gives names of their own to the structs that were made since there were `start` types.
    pub fn adopt_structs(mut self, start: usize) {
        let ir = self.ir();
        let mut named: Vec<_> = ir
            .identified_structs(start)
            .filter_map(|ty| Some((ir.struct_of(ty)?.name?, ty)))
            .collect();
        named.sort_by_key(|&(name, _)| (self.structs.contains_key(&name), ir.bytes(name)));
        for (wanted, ty) in named {
            let name = self.free_struct_name(wanted);
            if name != wanted {
                self.change(|ir| ir.rename_struct(ty, name));
            }
            self.structs.insert(name, ty);
        }
    }

    /// The layout for a string that is known to parse.
    pub fn layout(mut self, text: &[u8]) -> &'static Layout {
        // `memcmp` of two empty strings is slow with AVX-512, since their addresses are not mapped.
        let is_same =
            |known: &[u8]| known.len() == text.len() && (text.is_empty() || known == text);
        let index = self
            .layouts
            .iter()
            .position(|(known, _)| is_same(known))
            .unwrap_or(self.layouts.len());
        if index == self.layouts.len() {
            let layout = Layout::new(&self.shared, DataLayout::parse(text).unwrap_or_default());
            self.layouts.push((text.into(), Box::new(layout)));
        }
        &self.get().layouts[index].1
    }

    pub fn forget_layouts(mut self) {
        self.layouts.clear();
    }

    /// A layout remembers what it measured, so it must never see a struct before its body.
    pub fn require_size(self, ty: Type) -> Type {
        if self.ir().extent(ty) == Extent::Unsized {
            stop(format_args!(
                "the type `{}` has no size",
                self.ir().describe(ty)
            ));
        }
        ty
    }

    pub fn kind_number(mut self, kind: MdKind) -> u32 {
        number_in(&mut self.kinds, kind)
    }

    pub fn scope_number(mut self, scope: ir::SyncScope) -> u32 {
        number_in(&mut self.scopes, scope)
    }
}

fn number_in<T: PartialEq>(list: &mut Vec<T>, item: T) -> u32 {
    let number = list
        .iter()
        .position(|known| *known == item)
        .unwrap_or(list.len());
    if number == list.len() {
        list.push(item);
    }
    number as u32
}
