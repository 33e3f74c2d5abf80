//! A module: the IR's own, with a handle for each global that the client has seen.
//!
//! The IR holds everything but the bodies that are open and were changed. [`Mod::sync`] writes those
//! back, and whatever reads the whole module calls it first.

use crate::api::globals::ComdatHandle;
use crate::api::metadata::NamedList;
use crate::api::target_data::TargetData;
use crate::context::Cx;
use crate::ffi::{Ref, stop, terminated};
use crate::graph::{GlobalState, Kind, Val, free_all};
use irmill_dialect::Upgrader;
use irmill_driver::{Error, Result, on_own_pool};
use irmill_ir::{self as ir, *};
use rustc_hash::FxHashMap;
use std::sync::Arc;

pub type Mod = Ref<ModuleData>;

objects! { ModuleData = LLVMModule, "the module"; }

pub struct ModuleData {
    pub cx: Cx,
    /// Change it through [`Mod::edit`].
    ir: ir::Module,
    pub identifier: Box<[u8]>,
    handles: Vec<Option<Val>>,
    /// The constants that have a global in them.
    pub constants: FxHashMap<Value, Val>,
    /// The open functions that differ from their bodies in the IR.
    pub changed: Vec<Val>,
    /// Values that were deleted. They stay until the module goes, so that a stale handle gets a
    /// message.
    pub retired: Vec<Val>,
    /// Whether every global is open, so that the lists of their uses are whole.
    has_all_uses: bool,
    /// The context's generation when the module was last found valid, if it is unchanged since.
    verified: Option<u64>,
    /// The name of another module's global that this one used.
    foreign: Option<String>,
    pub comdats: Option<FxHashMap<Symbol, Ref<ComdatHandle>>>,
    pub lists: Vec<Ref<NamedList>>,
    pub target_data: Option<Ref<TargetData>>,
}

impl Mod {
    pub fn create(mut cx: Cx, ir: ir::Module, identifier: &[u8]) -> Self {
        let module = Self::new(ModuleData {
            cx,
            ir,
            identifier: terminated(identifier),
            handles: Vec::new(),
            constants: FxHashMap::default(),
            changed: Vec::new(),
            retired: Vec::new(),
            has_all_uses: false,
            verified: None,
            foreign: None,
            comdats: None,
            lists: Vec::new(),
            target_data: None,
        });
        cx.modules.insert(module);
        module
    }

    /// Frees every handle, and returns the IR as it was last synchronized.
    pub fn dispose(self) -> ir::Module {
        { self.cx }.modules.remove(&self);
        let mut values = self.retired.clone();
        values.extend(self.constants.values());
        for &global in self.handles.iter().flatten() {
            values.extend(&global.global().params);
            global.collect_tree(&mut values);
        }
        free_all(values);
        let module = self.take();
        module
            .comdats
            .into_iter()
            .flat_map(FxHashMap::into_values)
            .for_each(Ref::free);
        module.lists.into_iter().for_each(Ref::free);
        module.target_data.into_iter().for_each(Ref::free);
        module.ir
    }

    /// The IR, in which changed bodies are out of date.
    #[inline]
    pub fn ir(self) -> &'static ir::Module {
        &self.get().ir
    }

    pub fn name(self) -> &'static [u8] {
        self.get()
            .identifier
            .split_last()
            .map_or(&[], |(_, name)| name)
    }

    pub fn edit(&mut self) -> &mut ir::Module {
        self.verified = None;
        &mut self.ir
    }

    pub fn layout(self) -> &'static Layout {
        self.cx.layout(
            self.ir
                .data_layout
                .map_or(&[], |text| self.cx.ir().bytes(text)),
        )
    }

    #[inline]
    pub fn handle(mut self, id: GlobalId) -> Val {
        if let Some(&Some(known)) = self.handles.get(id.index()) {
            return known;
        }
        let state = GlobalState::new(self, id);
        let global = Val::create(
            self.cx,
            Type::ptr(self.ir[id].address_space),
            Kind::Global(Box::new(state)),
        );
        let len = self.ir.global_capacity();
        self.handles.resize(len, None);
        *self.handles[id.index()].insert(global)
    }

    pub fn add(mut self, global: Global) -> Val {
        let id = self.edit().add(global);
        let handle = self.handle(id);
        handle.open();
        handle
    }

    /// The function of this name and type, declared if the module has nothing by the name.
    pub fn function(self, name: &[u8], ty: Type) -> Val {
        match self.ir.find(name) {
            Some(id) => self.handle(id),
            None => self.add(Global::new(
                self.cx.symbol(name),
                ty,
                GlobalKind::Function(Function::default()),
            )),
        }
    }

    pub fn remove(mut self, global: Val) {
        self.open_all();
        for user in global.users() {
            if matches!(user.kind, Kind::Constant(..) | Kind::Global(_)) {
                user.replace_operand(
                    global,
                    self.cx.constant(self.cx.ir().poison(global.ty), None),
                );
            }
        }
        let id = global.global().id;
        self.edit().remove(id);
        self.retire_global(id);
    }

    fn retire_global(mut self, id: GlobalId) {
        if let Some(global) = self.handles[id.index()].take() {
            for &param in &global.global().params {
                param.retire(Some(self));
            }
            global.retire(Some(self));
        }
    }

    /// Opens every global, after which each knows all its uses.
    pub fn open_all(mut self) {
        if !std::mem::replace(&mut self.has_all_uses, true) {
            for (id, _) in self.ir().globals() {
                self.handle(id).open();
            }
        }
    }

    /// A constant as this module names it. A global of another module is declared here.
    pub fn import(mut self, constant: Val) -> Value {
        let value = constant.constant_in(self.cx);
        let Some(home) = constant.home().filter(|&home| home != self) else {
            return value;
        };
        self.cx.ir().map_constant(value, &mut |inner| {
            if matches!(
                home.cx.ir().const_kind(inner),
                Some(Const::BlockAddress { .. })
            ) {
                stop("the address of a block is used in another module");
            }
            let id = inner.as_global()?;
            self.foreign = Some(home.ir.describe(id));
            let Global {
                name,
                ty,
                address_space,
                thread_local,
                ..
            } = home.ir[id];
            let kind = if ty.is_function() {
                GlobalKind::Function(Function::default())
            } else {
                GlobalKind::Variable(Variable::default())
            };
            let known = name.and_then(|name| self.ir.find_symbol(name));
            Some(
                known
                    .unwrap_or_else(|| {
                        self.edit().add(Global {
                            address_space,
                            thread_local,
                            ..Global::new(name, ty, kind)
                        })
                    })
                    .into(),
            )
        })
    }

    /// The IR with every body up to date.
    pub fn sync(mut self) -> &'static ir::Module {
        let mut scratch = Body::default();
        for function in std::mem::take(&mut self.changed) {
            // It may have been deleted or closed since it was listed.
            if function.is_changed() {
                function.write_back(&mut scratch);
            }
        }
        self.ir()
    }

    pub fn mark_valid(mut self) {
        self.verified = Some(self.cx.generation);
    }

    /// What only the open functions know to be wrong.
    pub fn check_graph(self) -> Result<()> {
        self.sync();
        for global in self.handles.iter().flatten() {
            if let Some(fault) = global.global().fault {
                return Err(Error::general(format_args!(
                    "in {}: {fault}",
                    self.ir.describe(global.global().id)
                )));
            }
        }
        Ok(())
    }

    /// All that `LLVMVerifyModule` checks.
    pub fn verify(self) -> Result<()> {
        self.check_graph()?;
        if let Some(name) = &self.foreign {
            return Err(Error::general(format_args!(
                "{name} belongs to another module"
            )));
        }
        let mut module = self.ir.clone();
        let was_upgraded = on_own_pool(move || {
            let was_upgraded = upgrade(&mut module).map_err(Error::general)?;
            irmill_driver::verify(&module)
                .and_then(|()| verify::verify_debug_info(&module))
                .map_err(Error::general)?;
            Ok(was_upgraded)
        })?;
        if !was_upgraded {
            self.mark_valid();
        }
        Ok(())
    }

    /// Readies the module for passes and code generation, which take only valid IR. Invalid debug info
    /// is dropped with a warning.
    pub fn prepare(self) -> Result<()> {
        self.sync();
        if self.verified == Some(self.cx.generation) {
            return Ok(());
        }
        self.check_graph()?;
        let dropped = self.rewrite(|module| {
            upgrade(module)
                .and_then(|_| irmill_driver::verify(module))
                .map_err(|fault| Error::general(format_args!("the module is invalid: {fault}")))?;
            let fault = verify::verify_debug_info(module).err();
            if fault.is_some() {
                irmill_dialect::strip_debug_info(module);
            }
            Ok(fault)
        })?;
        if let Some(fault) = dropped {
            self.cx
                .warn(format_args!("dropping invalid debug info: {fault}"));
        }
        self.mark_valid();
        Ok(())
    }

    /// Leaves the handles of instructions valid, as LLVM does.
    pub fn strip_debug_info(mut self) {
        irmill_dialect::strip_debug_info(self.edit());
        for function in self.handles.clone().into_iter().flatten() {
            let Some(body) = function
                .definition()
                .body()
                .filter(|_| function.global().is_open)
            else {
                continue;
            };
            let children: Vec<Val> = function.children().flat_map(Val::children).collect();
            let (records, insts): (Vec<Val>, Vec<Val>) =
                children.into_iter().partition(|child| child.is_record());
            records.into_iter().for_each(Val::erase);
            for (mut inst, id) in insts.into_iter().zip(body.all_insts()) {
                inst.edit().location = None;
                inst.edit().attachments = body.attachments(id).to_vec();
            }
        }
    }

    /// Like [`Self::rewrite`], for work that changes one body and may add declarations.
    pub fn rewrite_function(
        mut self,
        function: Val,
        work: impl FnOnce(&mut ir::Module) -> Result<()> + Send,
    ) -> Result<()> {
        self.sync();
        let module = self.edit();
        let result = on_own_pool(|| work(module));
        self.has_all_uses = false;
        function.close();
        result
    }

    /// Lets the compiler change the IR on its own threads, and then retires the handles of what it
    /// changed.
    pub fn rewrite<T: Send>(
        mut self,
        work: impl FnOnce(&mut ir::Module) -> Result<T> + Send,
    ) -> Result<T> {
        self.sync();
        let open: Vec<Val> = self.handles.iter().flatten().copied().collect();
        // A body that is changed in place leaves its weak pointers behind.
        let body_of = |module: &ir::Module, id| match &module.get(id)?.as_function()?.body {
            BodyState::Present(body) => Some(Arc::downgrade(body)),
            _ => None,
        };
        let before: Vec<_> = open
            .iter()
            .map(|global| body_of(&self.ir, global.global().id))
            .collect();
        let module = self.edit();
        let result = on_own_pool(|| work(module));
        self.has_all_uses = false;
        let mut survivors = Vec::new();
        for (global, before) in open.into_iter().zip(before) {
            let id = global.global().id;
            if self.ir.get(id).is_none() {
                self.retire_global(id);
                continue;
            }
            if before.as_ref().map(std::sync::Weak::as_ptr)
                != body_of(&self.ir, id).as_ref().map(std::sync::Weak::as_ptr)
            {
                global.close();
            }
            survivors.push(global);
        }
        for global in survivors {
            if global.global().is_open {
                global.refresh_operands();
            }
        }
        self.note_comdats();
        result
    }
}

/// Rewrites calls of the intrinsics that have changed since the LLVM that the client was written for.
/// Tells whether there were any.
pub fn upgrade(module: &mut ir::Module) -> std::result::Result<bool, Diagnostic> {
    let upgrader = Upgrader::new(module, Arc::default())?;
    if upgrader.retired().next().is_none() {
        return Ok(false);
    }
    let calls_retired = |&id: &GlobalId| {
        module
            .addresses_in(id)
            .iter()
            .any(|&callee| upgrader.is_retired(callee))
    };
    for id in module
        .bodies()
        .map(|(id, _)| id)
        .filter(calls_retired)
        .collect::<Vec<_>>()
    {
        let mut body = module[id].body().cloned().unwrap_or_default();
        upgrader.body(module, &mut body)?;
        module.function_mut(id).set_body(body);
    }
    upgrader.finish(module)?;
    module.declare_pending();
    Ok(true)
}
