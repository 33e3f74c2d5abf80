//! What each global is to the linker: its name and binding, its section and group, and how code
//! reaches it.
//!
//! A global's symbol has the global's index.

use crate::data::Linear;
use crate::policy::{CallAttributes, HonouredMetadata, ModuleFlags};
use crate::{CodeOptions, Compiler, Relocation, Result, unsupported};
use irmill_ir::{
    AttrKind, Call, CodeModel, ComdatSelection, Const, Global, GlobalId, GlobalKind, Intrinsic,
    Layout, Linkage, Module, Source, Symbol, TlsModel, Value, Visibility,
};
use irmill_object as link;
use irmill_object::{Section, SectionKind};
use rustc_hash::{FxHashMap, FxHashSet};
use std::borrow::Cow;

/// The largest variable that the medium code model keeps near the code.
const MEDIUM_DATA_BYTES: u64 = 1 << 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// It is in this linked file, within reach of the program counter.
    Direct,
    /// Its address is in the global offset table.
    Table,
    ThreadLocal(TlsModel),
}

/// What a call's callee is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Callee {
    Function,
    /// A function such as `setjmp`.
    ReturnsTwice,
    /// A function with one of the [`CallAttributes`].
    Refused,
    Intrinsic(Intrinsic),
    /// Any other `llvm.*` function.
    NamedIntrinsic,
    Assembly,
}

/// What code needs to know about a global, in few enough bytes to stay in cache.
#[derive(Clone, Copy)]
struct Facts {
    reach: Reach,
    callee: Callee,
}

fn callee_named(name: &[u8]) -> Callee {
    match name {
        // These only describe the code around them.
        _ if name.starts_with(b"llvm.dbg.") || name == b"llvm.pseudoprobe" => {
            Callee::Intrinsic(Intrinsic::DoNothing)
        }
        [b'l', b'l', b'v', b'm', b'.', ..] => {
            Intrinsic::lookup(name).map_or(Callee::NamedIntrinsic, Callee::Intrinsic)
        }
        _ if irmill_ir::is_named_like_setjmp(name) => Callee::ReturnsTwice,
        _ => Callee::Function,
    }
}

pub struct Symbols {
    facts: Vec<Facts>,
    group_of: Vec<Option<u32>>,
    /// Each group's name, and whether it is deduplicated.
    pub groups: Vec<(Symbol, bool)>,
    /// The members of `llvm.used`.
    retained: FxHashSet<GlobalId>,
    pub metadata: HonouredMetadata,
}

/// Whether the object defines the global.
pub fn is_emitted(global: &Global) -> bool {
    !global.is_declaration()
        && !matches!(
            global.linkage,
            Linkage::AvailableExternally | Linkage::Appending
        )
}

/// Whether a variable may lie more than 2 GiB from the code, which then finds it through the global
/// offset table. Code and that table are always near each other.
fn is_far(
    module: &Module,
    global: &Global,
    layout: &Layout,
    options: &CodeOptions,
    flags: &ModuleFlags,
) -> bool {
    if let GlobalKind::Alias(target) = global.kind {
        let object = module.base_object(target).map(|id| &module[id]);
        return object.is_some_and(|object| {
            object.as_variable().is_some() && is_far(module, object, layout, options, flags)
        });
    }
    let Some(variable) = global.as_variable() else {
        return false;
    };
    if global.thread_local.is_some() || options.relocation == Relocation::Jit {
        return false;
    }
    let model = options.code_model.unwrap_or(flags.code_model);
    match (variable.code_model, model) {
        (Some(own), _) => own > CodeModel::Kernel,
        (_, CodeModel::Medium | CodeModel::Large) if global.is_declaration() => true,
        (_, CodeModel::Medium | CodeModel::Large) => match global.section {
            Some(name) => Section::named(module.cx.text(name).into_owned()).has(Section::LARGE),
            None => {
                let usual = if model == CodeModel::Medium {
                    MEDIUM_DATA_BYTES
                } else {
                    0
                };
                layout.size_of(global.ty) > flags.large_data_threshold.unwrap_or(usual)
            }
        },
        _ => false,
    }
}

fn reach(global: &Global, relocation: Relocation, flags: &ModuleFlags) -> Reach {
    let is_ours = match relocation {
        _ if global.linkage == Linkage::ExternWeak => false,
        Relocation::Jit => is_emitted(global),
        Relocation::Static => {
            global.thread_local.is_none() || global.is_dso_local() || is_emitted(global)
        }
        // A function that is only declared may be in a library, and then the program counter
        // reaches only its stub.
        Relocation::Pic
            if flags.is_for_executable
                && (is_emitted(global) || global.as_function().is_none()) =>
        {
            global.is_dso_local()
        }
        Relocation::Pic | Relocation::Shared => global.is_implicitly_dso_local(),
    };
    let Some(asked) = global.thread_local else {
        return if is_ours && !matches!(global.kind, GlobalKind::IFunc(_)) {
            Reach::Direct
        } else {
            Reach::Table
        };
    };
    let in_executable = relocation == Relocation::Static
        || relocation == Relocation::Pic && flags.is_for_executable;
    Reach::ThreadLocal(match asked {
        _ if relocation == Relocation::Jit => TlsModel::GeneralDynamic,
        TlsModel::LocalExec if relocation != Relocation::Shared => asked,
        _ if in_executable && is_ours => TlsModel::LocalExec,
        TlsModel::GeneralDynamic | TlsModel::LocalDynamic if !in_executable => {
            TlsModel::GeneralDynamic
        }
        _ => TlsModel::InitialExec,
    })
}

impl Symbols {
    pub fn new(
        module: &Module,
        layout: &Layout,
        options: &CodeOptions,
        flags: &ModuleFlags,
        call_attributes: &CallAttributes,
    ) -> Result<Symbols> {
        let mut symbols = Symbols {
            facts: vec![
                Facts {
                    reach: Reach::Table,
                    callee: Callee::Function
                };
                module.global_capacity()
            ],
            group_of: vec![None; module.global_capacity()],
            groups: Vec::new(),
            retained: FxHashSet::default(),
            metadata: HonouredMetadata::new(&module.cx),
        };
        let mut known = FxHashMap::default();
        for (id, global) in module.globals() {
            let callee = match global
                .as_function()
                .map(|function| module.cx.attrs(function.attrs).function)
            {
                Some(attrs)
                    if module.cx.has_attr(attrs, AttrKind::ReturnsTwice)
                        && !module.name(id).starts_with(b"llvm.") =>
                {
                    Callee::ReturnsTwice
                }
                Some(attrs) if call_attributes.find(&module.cx, attrs).is_some() => Callee::Refused,
                Some(_) => callee_named(module.name(id)),
                None => Callee::Function,
            };
            symbols.facts[id.index()] = Facts {
                reach: if is_far(module, global, layout, options, flags) {
                    Reach::Table
                } else {
                    reach(global, options.relocation, flags)
                },
                callee,
            };

            let Some(comdat) = global.comdat else {
                continue;
            };
            if !matches!(
                comdat.selection,
                ComdatSelection::Any | ComdatSelection::NoDeduplicate
            ) {
                return Err(unsupported(
                    global.source,
                    format_args!("the comdat selection '{}'", comdat.selection),
                ));
            }
            symbols.group_of[id.index()] = Some(*known.entry(comdat.name).or_insert_with(|| {
                symbols
                    .groups
                    .push((comdat.name, comdat.selection == ComdatSelection::Any));
                symbols.groups.len() as u32 - 1
            }));
        }
        if let Some(list) = module
            .find("llvm.used")
            .and_then(|id| module[id].as_variable()?.init)
        {
            module
                .cx
                .for_each_global_in(list, &mut |id| _ = symbols.retained.insert(id));
        }
        Ok(symbols)
    }

    #[inline]
    pub fn reach(&self, id: GlobalId) -> Reach {
        self.facts[id.index()].reach
    }

    pub fn group(&self, id: GlobalId) -> Option<u32> {
        self.group_of[id.index()]
    }
}

/// The name of the symbol for a block whose address is taken.
pub fn block_symbol(module: &Module, function: GlobalId, label: Symbol) -> String {
    let spelled: String = module
        .cx
        .bytes(label)
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    format!(".Lblock.{}.{spelled}", function.index())
}

impl<'m> Compiler<'m> {
    #[inline]
    pub fn callee(&self, callee: Value) -> Callee {
        match callee.as_global() {
            Some(id) => self.symbols.facts[id.index()].callee,
            None if !callee.is_constant() => Callee::Function,
            None if matches!(self.module.cx.const_kind(callee), Some(Const::InlineAsm(_))) => {
                Callee::Assembly
            }
            None => callee_named(self.module.callee_name(callee)),
        }
    }

    #[inline]
    pub fn returns_twice(&self, call: &Call) -> bool {
        let cx = &self.module.cx;
        self.callee(call.callee) == Callee::ReturnsTwice
            || cx.has_attr(cx.attrs(call.attrs).function, AttrKind::ReturnsTwice)
    }

    /// The symbol of a callee that is one.
    #[inline]
    pub fn direct_callee(&self, callee: Value, unit: &mut link::Unit) -> Option<link::Target> {
        if let Some(id) = callee.as_global() {
            return Some(link::Target::Symbol(id.index() as u32));
        }
        match callee.is_constant().then(|| self.linear(callee))?? {
            Linear {
                plus: Some(base),
                constant: 0,
                ..
            } => Some(self.target(base, unit)),
            _ => None,
        }
    }

    /// Refuses a call for an attribute of its own or of its callee.
    #[inline]
    pub fn check_call(&self, call: &Call, source: Source) -> Result<()> {
        let cx = &self.module.cx;
        self.call_attributes
            .check(cx, cx.attrs(call.attrs).function, source)?;
        if let Some(id) = call.callee.as_global()
            && self.symbols.facts[id.index()].callee == Callee::Refused
        {
            self.call_attributes.check(
                cx,
                cx.attrs(self.module.function(id).attrs).function,
                source,
            )?;
        }
        Ok(())
    }

    pub(crate) fn is_far(&self, global: &Global) -> bool {
        is_far(
            self.module,
            global,
            &self.layout,
            &self.options,
            &self.flags,
        )
    }

    /// What assembly calls a global.
    pub fn assembly_name(&self, id: GlobalId) -> String {
        let symbol = self.symbol(id);
        let prefix = if symbol.binding == link::Binding::Private {
            link::PRIVATE_PREFIX
        } else {
            ""
        };
        format!("{prefix}{}", String::from_utf8_lossy(&symbol.name))
    }

    pub fn symbol_name(&self, id: GlobalId) -> Cow<'m, [u8]> {
        match self.module.name(id) {
            [] => format!("__unnamed_{}", id.index()).into_bytes().into(),
            // This byte asks for the name to be left as it is, as every name is on Linux.
            [1, name @ ..] | name => name.into(),
        }
    }

    /// The symbol of a global, as yet undefined.
    pub fn symbol(&self, id: GlobalId) -> link::Symbol<'m> {
        let global = &self.module[id];
        let binding = match global.linkage {
            Linkage::Private if !self.module.name(id).starts_with(&[1]) => link::Binding::Private,
            Linkage::Private | Linkage::Internal => link::Binding::Local,
            Linkage::External
            | Linkage::AvailableExternally
            | Linkage::Common
            | Linkage::Appending => link::Binding::Global,
            _ => link::Binding::Weak,
        };
        let visibility = match global.visibility {
            Visibility::Default => link::Visibility::Default,
            Visibility::Hidden => link::Visibility::Hidden,
            Visibility::Protected => link::Visibility::Protected,
        };
        let kind = match global.kind {
            _ if global.thread_local.is_some() => link::SymbolKind::ThreadLocal,
            GlobalKind::IFunc(_) => link::SymbolKind::Indirect,
            _ if global.ty.is_function() => link::SymbolKind::Function,
            _ => link::SymbolKind::Data,
        };
        link::Symbol {
            name: self.symbol_name(id),
            binding,
            visibility,
            kind,
            ..link::Symbol::default()
        }
    }

    /// The section that a global names itself, or that `#pragma clang section` gave to its kind.
    pub fn stated_section(&self, id: GlobalId, usual: &Section) -> Option<Cow<'m, str>> {
        let global = &self.module[id];
        let cx = &self.module.cx;
        if let Some(name) = global.section {
            return Some(cx.text(name));
        }
        let attrs = match &global.kind {
            GlobalKind::Variable(variable) => variable.attrs,
            GlobalKind::Function(function) => cx.attrs(function.attrs).function,
            _ => return None,
        };
        let key = match &*usual.name {
            ".text" => "implicit-section-name",
            ".bss" => "bss-section",
            ".data" => "data-section",
            ".rodata" => "rodata-section",
            ".data.rel.ro" => "relro-section",
            _ => return None,
        };
        cx.string_attr(attrs, key).map(String::from_utf8_lossy)
    }

    /// The section of a global that would usually be in `usual`.
    pub fn section(&self, id: GlobalId, usual: Section) -> Section {
        let global = &self.module[id];
        let cx = &self.module.cx;
        let retained = !self.symbols.retained.is_empty() && self.symbols.retained.contains(&id);
        let associated = global
            .attachment(self.symbols.metadata.associated)
            .and_then(|node| {
                let mut leader = None;
                cx.for_each_global_in(cx.node(node).operands.first()?.as_value()?, &mut |id| {
                    leader = Some(id)
                });
                leader
                    .filter(|&id| self.module.get(id).is_some_and(is_emitted))
                    .map(|id| id.index() as u32)
            });
        let separate = if usual.has(Section::EXECUTE) {
            self.options.function_sections
        } else {
            self.options.data_sections
        };
        let mut section = usual;
        if let Some(name) = self.stated_section(id, &section) {
            let named = Section::named(name.into_owned());
            let kind = match (named.kind, section.kind) {
                (_, SectionKind::Zeros) if global.section.is_none() => SectionKind::Zeros,
                (SectionKind::Zeros, usual) => usual,
                (kind, _) => kind,
            };
            section = Section {
                flags: named.flags | section.flags,
                kind,
                ..named
            };
        } else if separate || retained || associated.is_some() {
            section.name = format!(
                "{}.{}",
                section.name,
                String::from_utf8_lossy(&self.symbol_name(id))
            )
            .into();
        }
        if global.attachment(self.symbols.metadata.exclude).is_some() {
            section.flags = Section::EXCLUDE;
        }
        section.flags |= if retained { Section::RETAIN } else { 0 };
        Section {
            group: self.symbols.group(id),
            associated,
            ..section
        }
    }
}
