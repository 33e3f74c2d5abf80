//! The shared stores behind every handle. Methods for each kind of handle stand beside that
//! handle's type.

use crate::attribute::AttrSetData;
use crate::interner::{Interner, Slots};
use crate::types::TypeData;
use crate::{AttrsData, Constant, Node, Value};
use std::borrow::Cow;

use std::sync::{Mutex, PoisonError};

index_handle! {
    /// An interned string of bytes, which need not be UTF-8.
    Symbol
}

/// A synchronization scope of an atomic operation.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct SyncScope(u8);

impl SyncScope {
    pub const SYSTEM: Self = Self(0);
    pub const SINGLE_THREAD: Self = Self(1);
}

index_handle! {
    /// The tags of a call's operand bundles, and how many operands each has.
    BundleShape
}

pub struct Context {
    symbols: Interner<Box<[u8]>>,
    scopes: Mutex<Vec<Symbol>>,
    bundle_shapes: Interner<Box<[(Symbol, u32)]>>,
    pub(crate) types: Interner<TypeData>,
    pub(crate) constants: Interner<Constant>,
    pub(crate) attr_sets: Interner<AttrSetData>,
    pub(crate) attr_lists: Interner<AttrsData>,
    pub(crate) nodes: Slots<Node>,
}

impl Default for Context {
    fn default() -> Self {
        let mut cx = Self {
            symbols: Interner::default(),
            scopes: Mutex::default(),
            bundle_shapes: Interner::default(),
            types: Interner::default(),
            constants: Interner::default(),
            attr_sets: Interner::default(),
            attr_lists: Interner::default(),
            nodes: Slots::default(),
        };
        // The handles that are `const` items get their fixed numbers here.
        for kind in crate::MdKind::FIXED {
            cx.symbol(kind);
        }
        cx.scopes = Mutex::new(vec![cx.symbol(""), cx.symbol("singlethread")]);
        assert_eq!(cx.zero(crate::Type::PTR), Value::NULL);
        cx.intern_empty_attributes();
        cx
    }
}

/// Changes that only a sole user of the context can make.
impl Context {
    pub fn node_mut(&mut self, id: crate::NodeId) -> &mut Node {
        self.nodes.get_mut(id.index()).expect("the node is defined")
    }
}

impl Context {
    pub fn symbol(&self, text: impl AsRef<[u8]>) -> Symbol {
        Symbol::from_index(self.symbols.intern_slice(text.as_ref()))
    }

    #[inline]
    pub fn bytes(&self, symbol: Symbol) -> &[u8] {
        &self.symbols.items[symbol.index()]
    }

    /// The symbol as text for a message.
    pub fn text(&self, symbol: Symbol) -> Cow<'_, str> {
        String::from_utf8_lossy(self.bytes(symbol))
    }

    /// `None` once there are 256 scopes, which is LLVM's limit too. The empty name is the whole
    /// system.
    pub fn sync_scope(&self, name: impl AsRef<[u8]>) -> Option<SyncScope> {
        let name = self.symbol(name);
        let mut scopes = self.scopes.lock().unwrap_or_else(PoisonError::into_inner);
        let index = scopes
            .iter()
            .position(|&known| known == name)
            .unwrap_or(scopes.len());
        let scope = SyncScope(index.try_into().ok()?);
        if index == scopes.len() {
            scopes.push(name);
        }
        Some(scope)
    }

    pub fn sync_scope_name(&self, scope: SyncScope) -> &[u8] {
        self.bytes(self.scopes.lock().unwrap_or_else(PoisonError::into_inner)[scope.0 as usize])
    }

    pub fn bundle_shape(&self, tags_and_counts: &[(Symbol, u32)]) -> BundleShape {
        BundleShape::from_index(self.bundle_shapes.intern_slice(tags_and_counts))
    }

    pub fn bundle_tags(&self, shape: BundleShape) -> &[(Symbol, u32)] {
        &self.bundle_shapes.items[shape.index()]
    }
}
