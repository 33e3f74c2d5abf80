//! Rewrites every handle of a context in a body, which moves the body to another context or module.
//!
//! The body's arrays are walked as they lie, so each handle is mapped exactly once. That includes
//! the handles of removed instructions, which may name removed globals.

use crate::*;

pub trait HandleMap {
    fn symbol(&mut self, symbol: Symbol) -> Symbol;
    fn ty(&mut self, ty: Type) -> Type;
    /// Gets globals and other constants.
    fn constant(&mut self, value: Value) -> Value;
    fn attrs(&mut self, attrs: Attrs) -> Attrs;
    fn node(&mut self, node: NodeId) -> NodeId;
    fn scope(&mut self, scope: SyncScope) -> SyncScope;
    fn bundles(&mut self, shape: BundleShape) -> BundleShape;

    fn attachment(&mut self, attachment: Attachment) -> Attachment {
        Attachment {
            kind: MdKind(self.symbol(attachment.kind.0)),
            node: self.node(attachment.node),
        }
    }
}

fn map_value(map: &mut impl HandleMap, value: Value) -> Value {
    if value.may_hold_address() {
        map.constant(value)
    } else {
        value
    }
}

fn map_meta_arg(map: &mut impl HandleMap, arg: &mut MetaArg) {
    match arg {
        MetaArg::Node(node) => *node = map.node(*node),
        MetaArg::String(text) => *text = map.symbol(*text),
        MetaArg::Value(value) => *value = map_value(map, *value),
        // Its values are in the pool.
        MetaArg::ArgList(_) => {}
    }
}

impl Body {
    /// Also forgets where the instructions stood in their source.
    pub fn map_handles(&mut self, map: &mut impl HandleMap) {
        for param in &mut self.params {
            *param = map.ty(*param);
        }
        for (label, _) in &mut self.rare.address_taken {
            *label = map.symbol(*label);
        }
        for id in (0..self.inst_capacity()).map(InstId::from_index) {
            self.map_inline_operands(id, |value| map_value(map, value));
            self.set_source(id, Source::UNKNOWN);
            self.set_location(id, self.location(id).map(|location| map.node(location)));
            let inst = &mut self[id];
            inst.ty = map.ty(inst.ty);
            match &mut inst.op {
                Op::Gep { source: ty, .. } | Op::Alloca { allocated: ty, .. } => *ty = map.ty(*ty),
                Op::Load { access, .. }
                | Op::Store { access, .. }
                | Op::AtomicRmw { access, .. } => access.scope = map.scope(access.scope),
                Op::CmpXchg { scope, .. } | Op::Fence { scope, .. } => *scope = map.scope(*scope),
                _ => {}
            }
        }
        for value in self.values.all_mut() {
            *value = map_value(map, *value);
        }
        for edge in self.edges.all_mut() {
            edge.value = map_value(map, edge.value);
        }
        for call in &mut self.calls {
            call.callee = map_value(map, call.callee);
            call.ty = map.ty(call.ty);
            call.attrs = map.attrs(call.attrs);
            if let Some((shape, _)) = &mut call.bundles {
                *shape = map.bundles(*shape);
            }
        }
        for arg in &mut self.rare.meta_args {
            map_meta_arg(map, arg);
        }
        for attachment in self.attachment_pool.all_mut() {
            *attachment = map.attachment(*attachment);
        }
        for record in self.rare.record_pool.all_mut() {
            for arg in record.meta_args_mut() {
                map_meta_arg(map, arg);
            }
            record.subject = map.node(record.subject);
            record.location = map.node(record.location);
            if let Some((_, expression)) = &mut record.value {
                *expression = map.node(*expression);
            }
            if let Some(assign) = &mut record.assign {
                assign.id = map.node(assign.id);
                assign.expression = map.node(assign.expression);
            }
        }
    }
}
