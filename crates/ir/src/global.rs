//! Functions, variables, aliases and ifuncs.

use crate::*;
use std::sync::Arc;

keywords! {
    Linkage {
        External = b"external",
        Private = b"private",
        Internal = b"internal",
        AvailableExternally = b"available_externally",
        LinkOnce = b"linkonce",
        LinkOnceOdr = b"linkonce_odr",
        Weak = b"weak",
        WeakOdr = b"weak_odr",
        Common = b"common",
        Appending = b"appending",
        ExternWeak = b"extern_weak",
    }
}

impl Linkage {
    pub fn is_local(self) -> bool {
        matches!(self, Self::Private | Self::Internal)
    }

    /// Whether the linker may put a definition that behaves differently in this one's place.
    pub fn is_interposable(self) -> bool {
        matches!(
            self,
            Self::LinkOnce | Self::Weak | Self::Common | Self::ExternWeak
        )
    }

    /// Whether the module may drop the definition if it has no use for it.
    pub fn is_discardable(self) -> bool {
        self.is_local()
            || matches!(
                self,
                Self::LinkOnce | Self::LinkOnceOdr | Self::AvailableExternally
            )
    }
}

keywords! { Visibility { Default = b"default", Hidden = b"hidden", Protected = b"protected", } }
keywords! { DllStorage { Import = b"dllimport", Export = b"dllexport", } }
keywords! { UnnamedAddr { Local = b"local_unnamed_addr", Global = b"unnamed_addr", } }
keywords! { CodeModel { Tiny = b"tiny", Small = b"small", Kernel = b"kernel", Medium = b"medium", Large = b"large", } }
keywords! {
    TlsModel {
        GeneralDynamic = b"",
        LocalDynamic = b"localdynamic",
        InitialExec = b"initialexec",
        LocalExec = b"localexec",
    }
}
keywords! {
    ComdatSelection {
        Any = b"any",
        ExactMatch = b"exactmatch",
        Largest = b"largest",
        NoDeduplicate = b"nodeduplicate",
        SameSize = b"samesize",
    }
}

bit_set! {
    SanitizerFlags(u8) {
        NO_ADDRESS = 1,
        NO_HWADDRESS = 2,
        MEMTAG = 4,
        DYNAMIC_INIT = 8,
    }
}

impl SanitizerFlags {
    pub const NAMED: [(Self, &str); 4] = [
        (Self::NO_ADDRESS, "no_sanitize_address"),
        (Self::NO_HWADDRESS, "no_sanitize_hwaddress"),
        (Self::MEMTAG, "sanitize_memtag"),
        (Self::DYNAMIC_INIT, "sanitize_address_dyninit"),
    ];
}

/// A comdat group. Globals with equal names are in one group.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Comdat {
    pub name: Symbol,
    pub selection: ComdatSelection,
}

#[derive(Clone)]
pub struct Global {
    /// `None` for a global that has only a number. Change it with [`Module::rename`].
    pub name: Option<Symbol>,
    /// The type of what it holds: for a function, its function type.
    pub ty: Type,
    pub address_space: u32,
    pub linkage: Linkage,
    pub visibility: Visibility,
    /// As the input spelled it: see [`Self::is_dso_local`].
    pub dso_local: bool,
    pub dll_storage: Option<DllStorage>,
    pub thread_local: Option<TlsModel>,
    pub unnamed_addr: Option<UnnamedAddr>,
    pub align: Option<Align>,
    pub section: Option<Symbol>,
    pub partition: Option<Symbol>,
    pub comdat: Option<Comdat>,
    /// A kind may repeat.
    pub attachments: Vec<Attachment>,
    pub source: Source,
    pub kind: GlobalKind,
}

#[derive(Clone)]
pub enum GlobalKind {
    Function(Function),
    Variable(Variable),
    Alias(Value),
    /// Holds the resolver.
    IFunc(Value),
}

#[derive(Clone, Default)]
pub struct Variable {
    pub init: Option<Value>,
    pub is_constant: bool,
    pub externally_initialized: bool,
    pub code_model: Option<CodeModel>,
    pub sanitizer: SanitizerFlags,
    pub attrs: AttrSet,
}

#[derive(Clone, Default)]
pub struct Function {
    pub convention: Convention,
    pub attrs: Attrs,
    pub gc: Option<Symbol>,
    pub prefix: Option<Value>,
    pub prologue: Option<Value>,
    pub personality: Option<Value>,
    /// The module derives this from the name.
    pub intrinsic: Option<Intrinsic>,
    pub body: BodyState,
    /// The `!dbg` attachment, if it came with a body that was read while the module was shared.
    pub late_subprogram: std::sync::OnceLock<NodeId>,
}

#[derive(Clone, Default)]
pub enum BodyState {
    #[default]
    Declared,
    /// The function is defined, but its body is still with the reader, or taken out for a change.
    Elsewhere,
    Present(Arc<StoredBody>),
}

impl Function {
    #[inline]
    pub fn body(&self) -> Option<&Body> {
        self.stored_body().map(StoredBody::get)
    }

    #[inline]
    pub fn stored_body(&self) -> Option<&StoredBody> {
        if let BodyState::Present(body) = &self.body {
            Some(body)
        } else {
            None
        }
    }

    #[inline]
    pub fn is_elsewhere(&self) -> bool {
        matches!(self.body, BodyState::Elsewhere)
    }

    /// Copies the body first if a clone of the module shares it.
    pub fn body_mut(&mut self) -> Option<&mut Body> {
        if let BodyState::Present(body) = &mut self.body {
            Some(Arc::make_mut(body).get_mut())
        } else {
            None
        }
    }

    pub fn set_body(&mut self, body: impl Into<StoredBody>) {
        self.body = BodyState::Present(Arc::new(body.into()));
    }

    /// Leaves the function defined, with its body `Elsewhere`.
    pub fn take_body(&mut self) -> Option<Body> {
        self.body()?;
        let BodyState::Present(body) = std::mem::replace(&mut self.body, BodyState::Elsewhere)
        else {
            return None;
        };
        Some(Arc::unwrap_or_clone(body).into_body())
    }
}

impl Global {
    /// An external global with nothing else said about it.
    pub fn new(name: Option<Symbol>, ty: Type, kind: GlobalKind) -> Self {
        Self {
            name,
            ty,
            address_space: 0,
            linkage: Linkage::External,
            visibility: Visibility::Default,
            dso_local: false,
            dll_storage: None,
            thread_local: None,
            unnamed_addr: None,
            align: None,
            section: None,
            partition: None,
            comdat: None,
            attachments: Vec::new(),
            source: Source::UNKNOWN,
            kind,
        }
    }

    #[inline]
    pub fn as_function(&self) -> Option<&Function> {
        if let GlobalKind::Function(function) = &self.kind {
            Some(function)
        } else {
            None
        }
    }

    pub fn as_function_mut(&mut self) -> Option<&mut Function> {
        if let GlobalKind::Function(function) = &mut self.kind {
            Some(function)
        } else {
            None
        }
    }

    #[inline]
    pub fn as_variable(&self) -> Option<&Variable> {
        if let GlobalKind::Variable(variable) = &self.kind {
            Some(variable)
        } else {
            None
        }
    }

    pub fn as_variable_mut(&mut self) -> Option<&mut Variable> {
        if let GlobalKind::Variable(variable) = &mut self.kind {
            Some(variable)
        } else {
            None
        }
    }

    #[inline]
    pub fn body(&self) -> Option<&Body> {
        self.as_function()?.body()
    }

    #[inline]
    pub fn is_declaration(&self) -> bool {
        match &self.kind {
            GlobalKind::Function(function) => matches!(function.body, BodyState::Declared),
            GlobalKind::Variable(variable) => variable.init.is_none(),
            GlobalKind::Alias(_) | GlobalKind::IFunc(_) => false,
        }
    }

    /// Whether linkage or visibility already make the symbol resolve within its linked file.
    pub fn is_implicitly_dso_local(&self) -> bool {
        self.linkage.is_local()
            || self.visibility != Visibility::Default && self.linkage != Linkage::ExternWeak
    }

    pub fn is_dso_local(&self) -> bool {
        self.dso_local || self.is_implicitly_dso_local()
    }

    pub fn attachment(&self, kind: MdKind) -> Option<NodeId> {
        match self
            .attachments
            .iter()
            .find(|attachment| attachment.kind == kind)
        {
            Some(attachment) => Some(attachment.node),
            None if kind == MdKind::DBG => self.as_function()?.late_subprogram.get().copied(),
            None => None,
        }
    }

    /// The constants that the global holds outside a body.
    pub fn constants(&self) -> impl Iterator<Item = Value> + use<> {
        let held = match &self.kind {
            GlobalKind::Function(function) => {
                [function.prefix, function.prologue, function.personality]
            }
            GlobalKind::Variable(variable) => [variable.init, None, None],
            GlobalKind::Alias(target) | GlobalKind::IFunc(target) => [Some(*target), None, None],
        };
        held.into_iter().flatten()
    }

    pub fn constants_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        let held = match &mut self.kind {
            GlobalKind::Function(function) => [
                function.prefix.as_mut(),
                function.prologue.as_mut(),
                function.personality.as_mut(),
            ],
            GlobalKind::Variable(variable) => [variable.init.as_mut(), None, None],
            GlobalKind::Alias(target) | GlobalKind::IFunc(target) => [Some(target), None, None],
        };
        held.into_iter().flatten()
    }
}
