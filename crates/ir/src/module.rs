//! A module: its globals in order, and what it says about its target.
//!
//! A clone shares the context and every body, so it costs the number of globals.

use crate::*;
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::sync::Arc;

#[derive(Clone)]
pub struct NamedMetadata {
    pub name: Symbol,
    pub nodes: Vec<NodeId>,
}

#[derive(Clone, Default)]
pub struct Module {
    pub cx: Arc<Context>,
    pub source_filename: Option<Symbol>,
    pub triple: Option<Symbol>,
    pub triple_source: Source,
    /// As the input spelled it. Readers check that it parses.
    pub data_layout: Option<Symbol>,
    /// Module-level assembly, each line ended by a newline.
    pub asm: Vec<u8>,
    pub asm_source: Source,
    pub named_metadata: Vec<NamedMetadata>,
    /// The entries of a ThinLTO summary, which we carry as they were spelled.
    pub summary: Vec<Symbol>,
    globals: Vec<Option<Global>>,
    by_name: FxHashMap<Symbol, GlobalId>,
}

impl std::ops::Index<GlobalId> for Module {
    type Output = Global;

    #[inline]
    fn index(&self, id: GlobalId) -> &Global {
        self.get(id).expect("the global is still in the module")
    }
}

impl std::ops::IndexMut<GlobalId> for Module {
    fn index_mut(&mut self, id: GlobalId) -> &mut Global {
        self.globals[id.index()]
            .as_mut()
            .expect("the global is still in the module")
    }
}

impl Module {
    /// An empty module that shares a context.
    pub fn new(cx: Arc<Context>) -> Self {
        Self {
            cx,
            source_filename: None,
            triple: None,
            triple_source: Source::UNKNOWN,
            data_layout: None,
            asm: Vec::new(),
            asm_source: Source::UNKNOWN,
            named_metadata: Vec::new(),
            summary: Vec::new(),
            globals: Vec::new(),
            by_name: FxHashMap::default(),
        }
    }

    /// The module's own layout, or else `fallback`, which is its target's.
    pub fn layout_or(&self, fallback: &str) -> Layout {
        let own = self
            .data_layout
            .map(|text| self.cx.bytes(text))
            .filter(|text| !text.is_empty());
        Layout::new(
            &self.cx,
            DataLayout::parse(own.unwrap_or(fallback.as_bytes())).unwrap_or_default(),
        )
    }

    /// More than the index of every global.
    pub fn global_capacity(&self) -> usize {
        self.globals.len()
    }

    /// `None` if the global was removed.
    #[inline]
    pub fn get(&self, id: GlobalId) -> Option<&Global> {
        self.globals.get(id.index())?.as_ref()
    }

    pub fn globals(&self) -> impl Iterator<Item = (GlobalId, &Global)> + Clone {
        self.globals
            .iter()
            .enumerate()
            .filter_map(|(index, global)| Some((GlobalId::from_index(index), global.as_ref()?)))
    }

    pub fn globals_mut(&mut self) -> impl Iterator<Item = (GlobalId, &mut Global)> {
        let slots = self.globals.iter_mut().enumerate();
        slots.filter_map(|(index, global)| Some((GlobalId::from_index(index), global.as_mut()?)))
    }

    /// The functions whose bodies are present.
    pub fn bodies(&self) -> impl Iterator<Item = (GlobalId, &Body)> + Clone {
        self.globals()
            .filter_map(|(id, global)| Some((id, global.body()?)))
    }

    /// Panics unless the global is a function.
    #[inline]
    pub fn function(&self, id: GlobalId) -> &Function {
        self[id].as_function().expect("the global is a function")
    }

    pub fn function_mut(&mut self, id: GlobalId) -> &mut Function {
        self[id]
            .as_function_mut()
            .expect("the global is a function")
    }

    pub fn find(&self, name: impl AsRef<[u8]>) -> Option<GlobalId> {
        self.find_symbol(self.cx.symbol(name))
    }

    pub fn find_symbol(&self, name: Symbol) -> Option<GlobalId> {
        self.by_name.get(&name).copied()
    }

    /// Empty for a global that has only a number.
    #[inline]
    pub fn name(&self, id: GlobalId) -> &[u8] {
        self[id].name.map_or(&[], |name| self.cx.bytes(name))
    }

    /// The name for a message, with its `@`.
    pub fn describe(&self, id: GlobalId) -> String {
        let number = || {
            self.globals()
                .filter(|(other, global)| *other < id && global.name.is_none())
                .count()
        };
        format!(
            "@{}",
            self[id].name.map_or_else(
                || Cow::Owned(number().to_string()),
                |name| self.cx.text(name)
            )
        )
    }

    pub fn reserve_globals(&mut self, count: usize) {
        self.globals.reserve(count);
        self.by_name.reserve(count);
    }

    /// Adds a last global. A name that is taken gets a numeric suffix.
    pub fn add(&mut self, mut global: Global) -> GlobalId {
        let id = GlobalId::from_index(self.globals.len());
        let name = global.name.take();
        self.globals.push(Some(global));
        self.rename(id, name);
        id
    }

    /// A name that is taken gets a numeric suffix.
    pub fn rename(&mut self, id: GlobalId, wanted: Option<Symbol>) {
        if let Some(old) = self[id].name {
            self.by_name.remove(&old);
        }
        let mut name = wanted;
        let mut suffix = id.index();
        while let (Some(stem), Some(candidate)) = (wanted, name)
            && *self.by_name.entry(candidate).or_insert(id) != id
        {
            name = Some(
                self.cx
                    .symbol([self.cx.bytes(stem), format!(".{suffix}").as_bytes()].concat()),
            );
            suffix += 1;
        }
        let intrinsic = name.and_then(|name| Intrinsic::lookup(self.cx.bytes(name)));
        self[id].name = name;
        if let Some(function) = self[id].as_function_mut() {
            function.intrinsic = intrinsic;
        }
    }

    /// Only metadata may still mention the global.
    pub fn remove(&mut self, id: GlobalId) -> Option<Global> {
        let global = self.globals[id.index()].take()?;
        global.name.and_then(|name| self.by_name.remove(&name));
        Some(global)
    }

    /// The type of a global's address, or of any other constant.
    #[inline]
    pub fn constant_type(&self, value: Value) -> Type {
        match (value.as_small_int(), value.as_global()) {
            (Some((ty, _)), _) => ty,
            (_, Some(id)) => Type::ptr(self.get(id).map_or(0, |global| global.address_space)),
            _ => self.cx.constant(value).ty,
        }
    }

    /// The function that a callee names directly.
    #[inline]
    pub fn callee(&self, callee: Value) -> Option<&Function> {
        self[callee.as_global()?].as_function()
    }

    /// The name of a callee that is a global or a pending function, and else nothing.
    pub fn callee_name(&self, callee: Value) -> &[u8] {
        match (callee.as_global(), self.cx.const_kind(callee)) {
            (Some(id), _) => self.name(id),
            (_, Some(&Const::Pending(Pending::Function { name, .. }))) => self.cx.bytes(name),
            _ => &[],
        }
    }

    /// The known intrinsic that a callee is, declared or pending.
    #[inline]
    pub fn intrinsic(&self, callee: Value) -> Option<Intrinsic> {
        match callee.as_global() {
            Some(id) => self[id].as_function()?.intrinsic,
            None => Intrinsic::lookup(self.callee_name(callee)),
        }
    }

    pub fn named(&self, name: &str) -> &[NodeId] {
        let found = self
            .named_metadata
            .iter()
            .find(|named| self.cx.bytes(named.name) == name.as_bytes());
        found.map_or(&[], |named| &named.nodes)
    }

    /// The value of an entry of `!llvm.module.flags`.
    pub fn flag(&self, key: &str) -> Option<Md> {
        self.named("llvm.module.flags").iter().find_map(|&flag| {
            match *self.cx.node(flag).operands {
                [_, name, value] if self.cx.md_bytes(name) == Some(key.as_bytes()) => Some(value),
                _ => None,
            }
        })
    }

    /// Turns each [`Pending`] constant in a body into a global, adding those that are missing in
    /// the module's order.
    pub fn declare_pending(&mut self) {
        let cx = self.cx.clone();
        let mut made: FxHashMap<Value, Value> = FxHashMap::default();
        for id in self.bodies().map(|(id, _)| id).collect::<Vec<_>>() {
            let addresses = self.addresses_in(id).iter().copied();
            let found: Vec<Value> = addresses
                .filter(|address| address.as_global().is_none())
                .collect();
            for &value in &found {
                if let Some(&Const::Pending(pending)) = cx.const_kind(value) {
                    made.entry(value)
                        .or_insert_with(|| self.declare(pending).into());
                }
            }
            if !found.is_empty()
                && let Some(body) = self.function_mut(id).body_mut()
            {
                body.map_values(|value| {
                    cx.map_constant(value, &mut |inner| made.get(&inner).copied())
                });
            }
        }
    }

    /// [`StoredBody::addresses`], or none for a global without a body.
    pub fn addresses_in(&self, id: GlobalId) -> &[Value] {
        let body = self
            .get(id)
            .and_then(Global::as_function)
            .and_then(Function::stored_body);
        body.map_or(&[], |body| body.addresses(&self.cx))
    }

    /// The global for a pending one, added if need be.
    pub fn declare(&mut self, pending: Pending) -> GlobalId {
        if let Pending::Function { name, .. } = pending
            && let Some(id) = self.find_symbol(name)
            && self[id].linkage == Linkage::Private
        {
            // The library's function needs the name, and a private global does not.
            let other = self.cx.symbol([self.cx.bytes(name), b".private"].concat());
            self.rename(id, Some(other));
        }
        match pending {
            Pending::Function { name, ty } => self
                .find_symbol(name)
                // A target's overloads, whose suffixes we cannot know, get numbered ones that LLVM
                // corrects.
                .filter(|&id| self[id].ty == ty || !self.cx.bytes(name).starts_with(b"llvm."))
                .unwrap_or_else(|| {
                    self.add(Global::new(
                        Some(name),
                        ty,
                        GlobalKind::Function(Function::default()),
                    ))
                }),
            Pending::Data { init, align } => {
                let variable = GlobalKind::Variable(Variable {
                    init: Some(init),
                    is_constant: true,
                    ..Variable::default()
                });
                let global = Global::new(
                    Some(self.cx.symbol("table")),
                    self.constant_type(init),
                    variable,
                );
                let linkage = Linkage::Private;
                let unnamed_addr = Some(UnnamedAddr::Global);
                self.add(Global {
                    linkage,
                    unnamed_addr,
                    align: Some(align),
                    ..global
                })
            }
        }
    }
}
