//! Translates the handles of a source module into those of the destination. Each is translated once.
//!
//! An identified struct becomes the destination's struct that has the same fields and, but for a
//! numeric suffix, the same name. An opaque one matches by its name alone.

use crate::Result;
use crate::nodes::{NodeMap, UniqueNodes};
use irmill_ir::*;
use rustc_hash::FxHashMap;

/// The identified structs of the destination.
#[derive(Default)]
pub struct Structs {
    by_name: FxHashMap<Symbol, Type>,
    /// By the name without its suffix, and the literal struct with the same fields.
    by_shape: FxHashMap<(Option<Symbol>, Type), Type>,
}

fn stem(cx: &Context, name: Symbol) -> Symbol {
    let text = cx.bytes(name);
    let digits = text
        .iter()
        .rev()
        .take_while(|byte| byte.is_ascii_digit())
        .count();
    match text[..text.len() - digits].strip_suffix(b".") {
        Some(stem) if digits > 0 => cx.symbol(stem),
        _ => name,
    }
}

impl Structs {
    pub fn of(cx: &Context) -> Self {
        let mut named: Vec<_> = cx
            .identified_structs(0)
            .filter_map(|ty| Some((cx.struct_of(ty)?.name?, ty)))
            .collect();
        named.sort_by_key(|&(name, _)| cx.bytes(name));
        let mut structs = Self::default();
        for (name, ty) in named {
            structs.by_name.insert(name, ty);
            if let Some(data) = cx.struct_of(ty).filter(|data| !data.is_opaque()) {
                let shape = cx.struct_type(data.fields(), data.is_packed());
                structs
                    .by_shape
                    .entry((Some(stem(cx, name)), shape))
                    .or_insert(ty);
            }
        }
        structs
    }

    /// `fields` are those of a struct that is not opaque.
    fn find_or_add(
        &mut self,
        cx: &Context,
        name: Option<Symbol>,
        fields: Option<&[Type]>,
        packed: bool,
    ) -> Type {
        let namesake = name.and_then(|name| self.by_name.get(&name).copied());
        let Some(fields) = fields else {
            return namesake.unwrap_or_else(|| self.add(cx, name));
        };
        let key = (
            name.map(|name| stem(cx, name)),
            cx.struct_type(fields, packed),
        );
        if let Some(&known) = self.by_shape.get(&key) {
            return known;
        }
        // A struct with an opaque member may hold its own namesake.
        let can_complete = |&ty: &Type| {
            cx.struct_of(ty).is_some_and(StructType::is_opaque)
                && cx.extent(key.1) != Extent::Unsized
        };
        let ty = namesake
            .filter(can_complete)
            .unwrap_or_else(|| self.add(cx, name));
        cx.set_struct_body(ty, fields, packed);
        self.by_shape.insert(key, ty);
        ty
    }

    fn add(&mut self, cx: &Context, wanted: Option<Symbol>) -> Type {
        let Some(wanted) = wanted else {
            return cx.identified_struct(None);
        };
        let mut name = wanted;
        let mut suffix = self.by_name.len();
        while self.by_name.contains_key(&name) {
            name = cx.symbol([cx.bytes(wanted), format!(".{suffix}").as_bytes()].concat());
            suffix += 1;
        }
        let ty = cx.identified_struct(Some(name));
        self.by_name.insert(name, ty);
        ty
    }
}

pub struct Importer<'a> {
    pub from: &'a Context,
    pub to: &'a Context,
    /// The address of each global of the source, or poison for one that is not taken.
    globals: Vec<Value>,
    structs: &'a mut Structs,
    pub unique: &'a mut UniqueNodes,
    pub nodes: NodeMap,
    symbols: FxHashMap<Symbol, Symbol>,
    types: FxHashMap<Type, Type>,
    constants: FxHashMap<Value, Value>,
    attrs: FxHashMap<Attrs, Attrs>,
    has_too_many_scopes: bool,
}

impl<'a> Importer<'a> {
    pub fn new(
        from: &'a Context,
        to: &'a Context,
        source: &Module,
        targets: &[Option<GlobalId>],
        structs: &'a mut Structs,
        unique: &'a mut UniqueNodes,
    ) -> Self {
        let address = |(index, target): (usize, &Option<GlobalId>)| match *target {
            Some(target) => target.into(),
            None => to.poison(source.constant_type(GlobalId::from_index(index).into())),
        };
        Self {
            from,
            to,
            globals: targets.iter().enumerate().map(address).collect(),
            structs,
            unique,
            nodes: NodeMap::default(),
            symbols: FxHashMap::default(),
            types: FxHashMap::default(),
            constants: FxHashMap::default(),
            attrs: FxHashMap::default(),
            has_too_many_scopes: false,
        }
    }

    pub fn finish(self) -> Result<()> {
        if self.has_too_many_scopes {
            Err("the modules have more than 256 synchronization scopes".into())
        } else {
            Ok(())
        }
    }

    /// Whether each global in a constant is taken.
    pub fn is_linked(&self, value: Value) -> bool {
        let mut is_linked = true;
        self.from.for_each_global_in(value, &mut |id| {
            is_linked &= self.globals[id.index()].as_global().is_some()
        });
        is_linked
    }

    /// Translates all of a global but a function's body.
    pub fn global(&mut self, mut global: Global) -> Global {
        global.ty = self.ty(global.ty);
        global.source = Source::UNKNOWN;
        let comdat = global.comdat.as_mut().map(|comdat| &mut comdat.name);
        for symbol in [
            global.name.as_mut(),
            global.section.as_mut(),
            global.partition.as_mut(),
            comdat,
        ]
        .into_iter()
        .flatten()
        {
            *symbol = self.symbol(*symbol);
        }
        for attachment in &mut global.attachments {
            *attachment = self.attachment(*attachment);
        }
        for value in global.constants_mut() {
            *value = self.constant(*value);
        }
        match &mut global.kind {
            GlobalKind::Function(function) => {
                function.attrs = self.attrs(function.attrs);
                function.gc = function.gc.map(|name| self.symbol(name));
            }
            GlobalKind::Variable(variable) => variable.attrs = self.attr_set(variable.attrs),
            GlobalKind::Alias(_) | GlobalKind::IFunc(_) => {}
        }
        global
    }

    fn attr_set(&mut self, set: AttrSet) -> AttrSet {
        let old = self.from.attrs_in(set);
        let translate = |attr: &Attr| match *attr {
            Attr::Type(kind, ty) => Attr::Type(kind, self.ty(ty)),
            Attr::Range(low, high) => Attr::Range(self.constant(low), self.constant(high)),
            Attr::String(key, value) => Attr::String(self.symbol(key), self.symbol(value)),
            _ => attr.clone(),
        };
        let attrs: Vec<Attr> = old.iter().map(translate).collect();
        self.to.attr_set(&attrs)
    }

    fn all_types(&mut self, types: &[Type]) -> Vec<Type> {
        types.iter().map(|&ty| self.ty(ty)).collect()
    }

    fn all_constants(&mut self, values: &[Value]) -> Box<[Value]> {
        values.iter().map(|&value| self.constant(value)).collect()
    }

    fn new_type(&mut self, ty: Type) -> Type {
        let (from, to) = (self.from, self.to);
        match from.ty(ty) {
            TypeKind::Vector {
                element,
                lanes,
                scalable: false,
            } => to.vector_type(self.ty(element), lanes),
            TypeKind::Vector {
                element,
                lanes,
                scalable: true,
            } => to.scalable_vector_type(self.ty(element), lanes),
            TypeKind::Array { element, len } => to.array_type(self.ty(element), len),
            TypeKind::Struct(data) if data.identified => {
                let name = data.name.map(|name| self.symbol(name));
                let fields = (!data.is_opaque()).then(|| self.all_types(data.fields()));
                self.structs
                    .find_or_add(to, name, fields.as_deref(), data.is_packed())
            }
            TypeKind::Struct(data) => {
                to.struct_type(&self.all_types(data.fields()), data.is_packed())
            }
            TypeKind::Function(data) => to.function_type(
                self.ty(data.ret),
                &self.all_types(&data.params),
                data.varargs,
            ),
            TypeKind::Target(data) => to.target_type(TargetType {
                name: self.symbol(data.name),
                types: self.all_types(&data.types).into(),
                ints: data.ints.clone(),
            }),
            _ => ty,
        }
    }

    fn new_constant(&mut self, constant: &Constant) -> Value {
        let ty = self.ty(constant.ty);
        let kind = match &constant.kind {
            Const::Int(_)
            | Const::Float(_)
            | Const::Zero
            | Const::Undef
            | Const::Poison
            | Const::Bytes(_) => constant.kind.clone(),
            Const::Aggregate(members) => Const::Aggregate(self.all_constants(members)),
            Const::PtrAuth(operands) => Const::PtrAuth(self.all_constants(operands)),
            &Const::Splat(lane) => Const::Splat(self.constant(lane)),
            &Const::DsoLocalEquivalent(global) => Const::DsoLocalEquivalent(self.constant(global)),
            &Const::NoCfi(global) => Const::NoCfi(self.constant(global)),
            Const::Expr(expr) => {
                let op = match expr.op {
                    ExprOp::Gep { source, in_range } => ExprOp::Gep {
                        source: self.ty(source),
                        in_range,
                    },
                    ref other => other.clone(),
                };
                Const::Expr(Box::new(ConstExpr {
                    op,
                    flags: expr.flags,
                    operands: self.all_constants(&expr.operands),
                }))
            }
            &Const::BlockAddress { function, label } => {
                match self.globals[function.index()].as_global() {
                    Some(function) => Const::BlockAddress {
                        function,
                        label: self.symbol(label),
                    },
                    None => Const::Poison,
                }
            }
            Const::InlineAsm(asm) => Const::InlineAsm(Box::new(InlineAsm {
                text: self.symbol(asm.text),
                constraints: self.symbol(asm.constraints),
                ..**asm
            })),
            // Only a removed instruction can still hold one.
            Const::Pending(_) => Const::Poison,
        };
        self.to.intern(ty, kind)
    }
}

impl HandleMap for Importer<'_> {
    fn symbol(&mut self, symbol: Symbol) -> Symbol {
        *self
            .symbols
            .entry(symbol)
            .or_insert_with(|| self.to.symbol(self.from.bytes(symbol)))
    }

    fn ty(&mut self, ty: Type) -> Type {
        if ty.is_scalar() || ty == Type::VOID || std::ptr::eq(self.from, self.to) {
            return ty;
        }
        if let Some(&known) = self.types.get(&ty) {
            return known;
        }
        let new = self.new_type(ty);
        self.types.insert(ty, new);
        new
    }

    fn constant(&mut self, value: Value) -> Value {
        if let Some(id) = value.as_global() {
            return self.globals[id.index()];
        }
        let Some(constant) = self.from.interned(value) else {
            return value;
        };
        if let Some(&known) = self.constants.get(&value) {
            return known;
        }
        let new = self.new_constant(constant);
        self.constants.insert(value, new);
        new
    }

    fn attrs(&mut self, attrs: Attrs) -> Attrs {
        if let Some(&known) = self.attrs.get(&attrs) {
            return known;
        }
        let data = self.from.attrs(attrs);
        let params: Vec<AttrSet> = data.params.iter().map(|&set| self.attr_set(set)).collect();
        let new = self.to.attr_list(
            self.attr_set(data.function),
            self.attr_set(data.ret),
            &params,
        );
        self.attrs.insert(attrs, new);
        new
    }

    fn node(&mut self, node: NodeId) -> NodeId {
        self.import_node(node)
    }

    fn scope(&mut self, scope: SyncScope) -> SyncScope {
        if scope == SyncScope::SYSTEM {
            return scope;
        }
        let new = self.to.sync_scope(self.from.sync_scope_name(scope));
        self.has_too_many_scopes |= new.is_none();
        new.unwrap_or(SyncScope::SYSTEM)
    }

    fn bundles(&mut self, shape: BundleShape) -> BundleShape {
        let tags: Vec<_> = self
            .from
            .bundle_tags(shape)
            .iter()
            .map(|&(tag, count)| (self.symbol(tag), count))
            .collect();
        self.to.bundle_shape(&tags)
    }
}
