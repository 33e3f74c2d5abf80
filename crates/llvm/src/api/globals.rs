//! Variables, aliases, ifuncs and comdats, and what all globals have.

use crate::context::Ty;
use crate::ffi::*;
use crate::graph::Val;
use crate::module::Mod;
use irmill_ir::*;
use rustc_hash::FxHashMap;

pub struct ComdatHandle {
    module: Mod,
    ir: Comdat,
    /// The globals that are in it, and some that were.
    members: Vec<GlobalId>,
}

objects! { ComdatHandle = LLVMComdat, "the comdat"; }

impl Mod {
    fn comdat(mut self, ir: Comdat) -> Ref<ComdatHandle> {
        let module = self;
        if self.comdats.is_none() {
            self.comdats = Some(FxHashMap::default());
            self.note_comdats();
        }
        *self
            .comdats
            .get_or_insert_default()
            .entry(ir.name)
            .or_insert_with(|| {
                Ref::new(ComdatHandle {
                    module,
                    ir,
                    members: Vec::new(),
                })
            })
    }

    /// Finds the members of each comdat anew, if the client has asked for any.
    pub fn note_comdats(self) {
        let Some(comdats) = &self.comdats else { return };
        comdats
            .values()
            .for_each(|&(mut handle)| handle.members.clear());
        for (id, global) in self.ir().globals() {
            if let Some(comdat) = global.comdat {
                let mut handle = self.comdat(comdat);
                handle.ir = comdat;
                handle.members.push(id);
            }
        }
    }

    /// The first of some globals that is of a kind.
    fn first_of(
        self,
        indices: impl Iterator<Item = usize>,
        is_wanted: fn(&GlobalKind) -> bool,
    ) -> Option<Val> {
        let mut ids = indices.map(GlobalId::from_index);
        ids.find(|&id| {
            self.ir()
                .get(id)
                .is_some_and(|global| is_wanted(&global.kind))
        })
        .map(|id| self.handle(id))
    }

    fn named(self, name: &[u8], is_wanted: fn(&GlobalKind) -> bool) -> Option<Val> {
        self.first_of(
            self.ir().find(name).map(GlobalId::index).into_iter(),
            is_wanted,
        )
    }

    fn add_named(self, name: &[u8], ty: Ty, address_space: u32, kind: GlobalKind) -> Val {
        self.add(Global {
            address_space,
            ..Global::new(self.cx.symbol(name), self.cx.own(ty), kind)
        })
    }
}

macro_rules! lists {
    ($($kind:ident: $first:ident $last:ident $next:ident $previous:ident $named:ident $($terminated:ident)?;)*) => {$(const _: () = {
        fn is_wanted(kind: &GlobalKind) -> bool { matches!(kind, GlobalKind::$kind(_)) }

        api!(
            fn $first(module: Mod) -> Option<Val> { module.first_of(0..module.ir().global_capacity(), is_wanted) }

            fn $last(module: Mod) -> Option<Val> { module.first_of((0..module.ir().global_capacity()).rev(), is_wanted) }

            fn $next(global: Val) -> Option<Val> {
                let module = global.global().module;
                module.first_of(global.global().id.index() + 1..module.ir().global_capacity(), is_wanted)
            }

            fn $previous(global: Val) -> Option<Val> {
                global.global().module.first_of((0..global.global().id.index()).rev(), is_wanted)
            }

            fn $named(module: Mod, name: Chars, len: usize) -> Option<Val> { module.named(name.of(len), is_wanted) }

            $(fn $terminated(module: Mod, name: Chars) -> Option<Val> { module.named(name.bytes(), is_wanted) })?
        );
    };)*};
}

lists! {
    Function: LLVMGetFirstFunction LLVMGetLastFunction LLVMGetNextFunction LLVMGetPreviousFunction
        LLVMGetNamedFunctionWithLength LLVMGetNamedFunction;
    Variable: LLVMGetFirstGlobal LLVMGetLastGlobal LLVMGetNextGlobal LLVMGetPreviousGlobal
        LLVMGetNamedGlobalWithLength LLVMGetNamedGlobal;
    Alias: LLVMGetFirstGlobalAlias LLVMGetLastGlobalAlias LLVMGetNextGlobalAlias
        LLVMGetPreviousGlobalAlias LLVMGetNamedGlobalAlias;
    IFunc: LLVMGetFirstGlobalIFunc LLVMGetLastGlobalIFunc LLVMGetNextGlobalIFunc
        LLVMGetPreviousGlobalIFunc LLVMGetNamedGlobalIFunc;
}

impl Val {
    fn variable(self) -> &'static Variable {
        self.definition()
            .as_variable()
            .unwrap_or_else(|| self.mismatch("a global variable"))
    }

    fn edit_variable(self, edit: impl FnOnce(&mut Variable)) {
        self.edit_definition(|global| {
            edit(
                global
                    .as_variable_mut()
                    .unwrap_or_else(|| stop("expected a global variable")),
            )
        })
    }

    fn opened_global(self) -> Val {
        self.open();
        self
    }

    pub fn is_declaration(self) -> bool {
        match self.definition().as_function() {
            Some(_) if self.global().is_open => self.first.is_none(),
            _ => self.definition().is_declaration(),
        }
    }
}

api!(
    fn LLVMAddGlobal(module: Mod, ty: Ty, name: Chars) -> Val {
        module.add_named(
            name.bytes(),
            ty,
            module.layout().spec.global_address_space,
            GlobalKind::Variable(Variable::default()),
        )
    }

    fn LLVMAddGlobalInAddressSpace(module: Mod, ty: Ty, name: Chars, space: u32) -> Val {
        module.add_named(
            name.bytes(),
            ty,
            space,
            GlobalKind::Variable(Variable::default()),
        )
    }

    fn LLVMAddAlias2(module: Mod, ty: Ty, space: u32, target: Val, name: Chars) -> Val {
        module.add_named(
            name.bytes(),
            ty,
            space,
            GlobalKind::Alias(module.import(target)),
        )
    }

    fn LLVMAddGlobalIFunc(
        module: Mod,
        name: Chars,
        len: usize,
        ty: Ty,
        space: u32,
        resolver: Option<Val>,
    ) -> Val {
        module.add_named(
            name.of(len),
            ty,
            space,
            GlobalKind::IFunc(resolver.map_or(Value::NULL, |resolver| module.import(resolver))),
        )
    }

    fn LLVMDeleteGlobal(global: Val) {
        global.global().module.remove(global)
    }

    fn LLVMDeleteFunction(function: Val) {
        function.global().module.remove(function)
    }

    fn LLVMEraseGlobalIFunc(ifunc: Val) {
        ifunc.global().module.remove(ifunc)
    }

    fn LLVMRemoveGlobalIFunc(ifunc: Val) {
        ifunc.global().module.remove(ifunc)
    }

    fn LLVMAliasGetAliasee(alias: Val) -> Option<Val> {
        alias.opened_global().operand(0)
    }

    fn LLVMAliasSetAliasee(alias: Val, target: Val) {
        alias.opened_global().set_operand(0, target)
    }

    fn LLVMGetGlobalIFuncResolver(ifunc: Val) -> Option<Val> {
        ifunc.opened_global().operand(0)
    }

    fn LLVMSetGlobalIFuncResolver(ifunc: Val, resolver: Val) {
        ifunc.opened_global().set_operand(0, resolver)
    }

    fn LLVMGetGlobalParent(global: Val) -> Mod {
        global.global().module
    }

    fn LLVMIsDeclaration(global: Val) -> bool {
        global.is_declaration()
    }

    fn LLVMGlobalGetValueType(global: Val) -> Ty {
        global.cx.ty(global.definition().ty)
    }

    fn LLVMGetLinkage(global: Val) -> Linkage {
        global.definition().linkage
    }

    fn LLVMSetLinkage(global: Val, linkage: Linkage) {
        global.edit_definition(|global| {
            global.linkage = linkage;
            if linkage.is_local() {
                global.visibility = Visibility::Default;
                global.dll_storage = None;
            }
        })
    }

    fn LLVMGetSection(global: Val) -> Chars {
        global
            .definition()
            .section
            .map_or(Chars::NULL, |name| global.cx.c_string(Some(name)))
    }

    fn LLVMSetSection(global: Val, name: Chars) {
        global.edit_definition(|definition| definition.section = global.cx.symbol(name.bytes()))
    }

    fn LLVMGetVisibility(global: Val) -> Visibility {
        global.definition().visibility
    }

    fn LLVMSetVisibility(global: Val, visibility: Visibility) {
        global.edit_definition(|global| global.visibility = visibility)
    }

    fn LLVMGetDLLStorageClass(global: Val) -> Option<DllStorage> {
        global.definition().dll_storage
    }

    fn LLVMSetDLLStorageClass(global: Val, class: Option<DllStorage>) {
        global.edit_definition(|global| global.dll_storage = class)
    }

    fn LLVMGetUnnamedAddress(global: Val) -> Option<UnnamedAddr> {
        global.definition().unnamed_addr
    }

    fn LLVMSetUnnamedAddress(global: Val, kind: Option<UnnamedAddr>) {
        global.edit_definition(|global| global.unnamed_addr = kind)
    }

    fn LLVMHasUnnamedAddr(global: Val) -> bool {
        global.definition().unnamed_addr == Some(UnnamedAddr::Global)
    }

    fn LLVMSetUnnamedAddr(global: Val, is_unnamed: bool) {
        global.edit_definition(|global| {
            global.unnamed_addr = is_unnamed.then_some(UnnamedAddr::Global)
        })
    }

    fn LLVMGetInitializer(global: Val) -> Option<Val> {
        Some(global.cx.constant(global.variable().init?, global.home()))
    }

    fn LLVMSetInitializer(global: Val, constant: Option<Val>) {
        let init = constant.map(|constant| global.global().module.import(constant));
        global.edit_variable(|variable| variable.init = init);
        global.refresh_operands();
    }

    fn LLVMIsThreadLocal(global: Val) -> bool {
        global.definition().thread_local.is_some()
    }

    fn LLVMSetThreadLocal(global: Val, is_local: bool) {
        global.edit_definition(|global| {
            global.thread_local = is_local.then_some(TlsModel::GeneralDynamic)
        })
    }

    fn LLVMGetThreadLocalMode(global: Val) -> Option<TlsModel> {
        global.definition().thread_local
    }

    fn LLVMSetThreadLocalMode(global: Val, model: Option<TlsModel>) {
        global.edit_definition(|global| global.thread_local = model)
    }

    fn LLVMIsGlobalConstant(global: Val) -> bool {
        global.variable().is_constant
    }

    fn LLVMSetGlobalConstant(global: Val, is_constant: bool) {
        global.edit_variable(|variable| variable.is_constant = is_constant)
    }

    fn LLVMIsExternallyInitialized(global: Val) -> bool {
        global.variable().externally_initialized
    }

    fn LLVMSetExternallyInitialized(global: Val, is_set: bool) {
        global.edit_variable(|variable| variable.externally_initialized = is_set)
    }

    fn LLVMGetOrInsertComdat(module: Mod, name: Chars) -> Ref<ComdatHandle> {
        module.comdat(Comdat {
            name: module.cx.ir().symbol(name.bytes()),
            selection: ComdatSelection::Any,
        })
    }

    fn LLVMGetComdat(global: Val) -> Option<Ref<ComdatHandle>> {
        Some(global.global().module.comdat(global.definition().comdat?))
    }

    fn LLVMSetComdat(global: Val, comdat: Option<Ref<ComdatHandle>>) {
        global.edit_definition(|global| global.comdat = comdat.map(|comdat| comdat.ir));
        if let Some(comdat) = comdat {
            global
                .global()
                .module
                .comdat(comdat.ir)
                .members
                .push(global.global().id);
        }
    }

    fn LLVMGetComdatSelectionKind(comdat: Ref<ComdatHandle>) -> ComdatSelection {
        comdat.ir.selection
    }

    fn LLVMSetComdatSelectionKind(comdat: Ref<ComdatHandle>, selection: ComdatSelection) {
        comdat.ir.selection = selection;
        let mut module = comdat.module;
        for &id in &comdat.members {
            if module
                .ir()
                .get(id)
                .and_then(|global| global.comdat)
                .is_some_and(|own| own.name == comdat.ir.name)
            {
                module.edit()[id].comdat = Some(comdat.ir);
            }
        }
    }
);
