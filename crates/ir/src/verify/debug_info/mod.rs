//! Debug info. A fault here does not spoil the program, so callers drop the debug info and go on.
//!
//! Each node that the module reaches is checked once, without recursion: first against a table of
//! which kinds of node each field may name, and then against the rules of its kind. Threads share the
//! work. Which of them meets a fault first is chance, so one thread then looks for it again.

mod fields;

use super::{Check, Fault, require};
use crate::Field::{self, *};
use crate::NodeKind as Kind;
use crate::{
    Body, Context, DebugRecord, Diagnostic, GlobalId, InstId, Md, MdKind, MetaArg, Module, Node,
    NodeId, RecordKind, dwarf,
};
use fields::*;
use rustc_hash::FxHashMap;
use std::sync::atomic::{AtomicBool, Ordering};

fn tag_name(node: &Node) -> &'static str {
    dwarf::TAGS
        .name(node.int(Tag))
        .map_or("", |name| &name[dwarf::TAGS.prefix.len()..])
}

struct Verifier<'m> {
    module: &'m Module,
    cx: &'m Context,
    seen: &'m [AtomicBool],
    stack: Vec<NodeId>,

    /// The subprogram that each local scope or location is in, before inlining and after.
    subprograms: FxHashMap<(NodeId, bool), Option<NodeId>>,
}

/// Checks the debug info of a module that has passed the rest of the verifier.
pub fn verify_debug_info(module: &Module) -> Result<(), Diagnostic> {
    check_on(module, rayon::current_num_threads()).or_else(|_| check_on(module, 1))
}

fn check_on(module: &Module, threads: usize) -> Result<(), Diagnostic> {
    let cx = &*module.cx;
    let seen: Vec<AtomicBool> = (0..cx.node_capacity()).map(|_| false.into()).collect();
    let new = |_| Verifier {
        module,
        cx,
        seen: &seen,
        stack: Vec::new(),
        subprograms: FxHashMap::default(),
    };
    let mut verifiers: Vec<Verifier> = (0..threads).map(new).collect();
    let verifier = &mut verifiers[0];
    module
        .named_metadata
        .iter()
        .flat_map(|named| &named.nodes)
        .try_for_each(|&node| verifier.reach(node))?;
    let globals: Vec<_> = module.globals().collect();
    let size = |(_, global): &(_, &crate::Global)| global.body().map_or(0, Body::inst_capacity);
    crate::parallel::try_map(&mut verifiers, &globals, size, |verifier, &(id, global)| {
        let mut attachments = global.attachments.iter();
        attachments.try_for_each(|attachment| verifier.reach(attachment.node))?;
        verifier
            .global(id)
            .map_err(|fault| fault.at(global.source, module, id))?;
        global.body().map_or(Ok(()), |body| verifier.body(id, body))
    })?;
    let mut owned = rustc_hash::FxHashSet::default();
    for &(id, global) in &globals {
        if let Some(node) = global.attachment(MdKind::DBG)
            && global.as_function().is_some()
            && cx.node(node).distinct
            && !owned.insert(node)
        {
            let fault = Fault::new(format_args!("another function has this subprogram"));
            return Err(fault.at(global.source, module, id));
        }
    }
    let stray = module
        .named("llvm.dbg.cu")
        .iter()
        .find(|&&unit| cx.node(unit).kind != Kind::CompileUnit);
    match stray {
        Some(&node) => Err(Diagnostic::new(
            cx.node(node).source,
            "`!llvm.dbg.cu` lists only compile units",
        )),
        None => Ok(()),
    }
}

impl Verifier<'_> {
    fn reach(&mut self, root: NodeId) -> Result<(), Diagnostic> {
        // Now and then two threads check one node, which is cheaper than preventing it.
        let is_new = |node: &NodeId| {
            let seen = &self.seen[node.index()];
            let is_new = !seen.load(Ordering::Relaxed);
            if is_new {
                seen.store(true, Ordering::Relaxed);
            }
            is_new
        };
        let mut next = Some(root).filter(is_new);
        while let Some(id) = next {
            let node = self.cx.node(id);
            let named = node.operands.iter().filter_map(|operand| operand.as_node());
            self.stack.extend(named.filter(is_new));

            self.node(node)
                .map_err(|fault| Diagnostic::new(node.source, fault.0.0))?;
            next = self.stack.pop();
        }
        Ok(())
    }

    fn is(&self, operand: Md, kinds: Kinds) -> bool {
        operand
            .as_node()
            .is_some_and(|node| kinds >> self.cx.node(node).kind as u32 & 1 != 0)
    }

    fn field(&self, node: &Node, field: Field) -> Option<&Node> {
        node.node(field).map(|inner| self.cx.node(inner))
    }

    fn node(&mut self, node: &Node) -> Check {
        let kind = node.kind;
        for (spec, value) in node
            .fields()
            .filter(|(_, value)| !matches!(value, Md::Null | Md::Int(_)))
        {
            let each = |fits: &dyn Fn(Md) -> bool| {
                let list = value
                    .as_node()
                    .map(|list| self.cx.node(list))
                    .filter(|list| list.kind == Kind::Tuple);
                list.is_some_and(|list| list.operands.iter().all(|&operand| fits(operand)))
            };
            let fits = match allowed(kind, spec.field) {
                Allowed::Anything => true,
                Allowed::One(kinds) => self.is(value, kinds),
                Allowed::Number(kinds) => value.as_value().is_some() || self.is(value, kinds),
                Allowed::List(kinds) => each(&|operand| self.is(operand, kinds)),
                Allowed::SparseList(kinds) => {
                    each(&|operand| operand == Md::Null || self.is(operand, kinds))
                }
            };
            require!(
                fits,
                "`{}` of a `{kind}` names the wrong kind of metadata",
                spec.field
            );
        }
        if let Some(tags) = tags(kind)
            && node.get(Tag) != Md::Null
        {
            let name = tag_name(node);
            require!(
                tags.split(' ').any(|tag| tag == name),
                "a `{kind}` cannot have this tag"
            );
        }
        let has = |field| node.get(field) != Md::Null;
        match kind {
            Kind::Tuple => {}
            Kind::Location | Kind::LexicalBlock | Kind::LexicalBlockFile => {
                let scope = self.field(node, Scope);
                let is_defined = scope
                    .is_some_and(|scope| scope.kind != Kind::Subprogram || scope.is_definition());
                require!(
                    is_defined,
                    "the scope must be within a subprogram's definition"
                );
            }
            Kind::Expression => require_valid_expression(node)?,
            Kind::Subrange | Kind::GenericSubrange => {
                require!(
                    !has(Count) || !has(UpperBound),
                    "a subrange has `count` or `upperBound`, not both"
                );
                require!(
                    kind == Kind::Subrange || has(LowerBound) && has(Stride),
                    "a generic subrange needs `lowerBound` and `stride`"
                );
            }
            Kind::DerivedType | Kind::CompositeType | Kind::SubroutineType => self.ty(node)?,
            Kind::File if has(Checksum) => {
                let digits = self.cx.md_bytes(node.get(Checksum)).unwrap_or(&[]);
                let wanted = [0, 32, 40, 64].get(node.int(ChecksumKind) as usize);
                require!(
                    Some(&digits.len()) == wanted && digits.iter().all(u8::is_ascii_hexdigit),
                    "the checksum is not of its kind"
                );
            }
            Kind::CompileUnit => {
                let name = self
                    .field(node, File)
                    .and_then(|file| self.cx.md_bytes(file.get(Filename)));
                require!(
                    node.distinct && name.is_some_and(|name| !name.is_empty()),
                    "a compile unit is distinct, and has a file with a name"
                );
            }
            Kind::Subprogram => self.subprogram(node)?,
            Kind::GlobalVariable => {
                require!(
                    has(Type) || node.get(IsDefinition) == Md::Int(0),
                    "a variable's definition needs a type"
                );
            }
            Kind::LocalVariable => {
                require!(
                    !self.is(node.get(Type), kinds(&[Kind::SubroutineType])),
                    "a variable cannot have a subroutine type"
                );
            }
            Kind::GlobalVariableExpression => {
                require!(has(Var), "this names no variable");
                if let Some((variable, expression)) =
                    self.field(node, Var).zip(self.field(node, Expr))
                {
                    self.fragment(variable, expression)?;
                }
            }
            Kind::Module | Kind::Macro => {
                require!(
                    self.cx
                        .md_bytes(node.get(Name))
                        .is_some_and(|name| !name.is_empty()),
                    "a `{kind}` needs a name"
                );
            }
            _ => {}
        }
        Ok(())
    }

    fn ty(&self, node: &Node) -> Check {
        const BLOCK_BY_REFERENCE: u64 = 1 << 4;
        const VECTOR: u64 = 1 << 11;
        const STATIC_MEMBER: u64 = 1 << 12;
        const BOTH_REFERENCES: u64 = 3 << 13;
        const BOTH_PASSINGS: u64 = 3 << 22;
        let tag = tag_name(node);
        let flags = node.int(Flags);
        let has = |field| node.get(field) != Md::Null;
        if node.kind == Kind::DerivedType {
            let is_pointer = matches!(
                tag,
                "pointer_type" | "reference_type" | "rvalue_reference_type"
            );
            require!(
                is_pointer || !has(DwarfAddressSpace),
                "only a pointer or reference has an address space"
            );
            require!(
                tag != "variable" || flags & STATIC_MEMBER != 0,
                "only a static member can have the tag of a variable"
            );
            require!(
                tag != "ptr_to_member_type"
                    || !has(ExtraData)
                    || self.is(node.get(ExtraData), TYPES),
                "`extraData` must be the class"
            );
            if let Some(base) = self.field(node, BaseType)
                && tag == "set_type"
            {
                let is_ordinal =
                    base.kind == Kind::BasicType && matches!(base.int(Encoding), 2 | 5..=8);
                require!(
                    is_ordinal
                        || base.kind == Kind::SubrangeType
                        || tag_name(base) == "enumeration_type",
                    "a set must be of an ordinal type"
                );
            }
            return Ok(());
        }
        require!(
            flags & BOTH_REFERENCES != BOTH_REFERENCES,
            "the two reference flags exclude each other"
        );
        if node.kind == Kind::CompositeType {
            require!(
                flags & BOTH_PASSINGS != BOTH_PASSINGS,
                "a type is passed by value or by reference, not both"
            );
            require!(
                flags & BLOCK_BY_REFERENCE == 0,
                "this flag is no longer supported"
            );
            require!(
                tag == "variant_part" || !has(Discriminator),
                "only a variant part has a discriminator"
            );
            require!(
                tag == "array_type"
                    || ![DataLocation, Associated, Allocated, Rank]
                        .into_iter()
                        .any(has),
                "only an array has this field"
            );
            require!(
                tag != "array_type" || has(BaseType),
                "an array needs a base type"
            );
            let is_one_range = |list: &Node| matches!(*list.operands, [only] if self.is(only, kinds(&[Kind::Subrange, Kind::SubrangeType])));
            require!(
                flags & VECTOR == 0 || self.field(node, Elements).is_some_and(is_one_range),
                "a vector has one subrange"
            );
        }
        Ok(())
    }

    fn subprogram(&mut self, node: &Node) -> Check {
        const ALL_CALLS_DESCRIBED: u64 = 1 << 29;
        let has = |field| node.get(field) != Md::Null;
        require!(has(File) || node.int(Line) == 0, "a line needs a file");
        require!(
            has(Unit) == node.is_definition(),
            "a subprogram has a unit if, and only if, it is a definition"
        );
        require!(
            node.is_definition() || !has(Declaration) && node.int(Flags) & ALL_CALLS_DESCRIBED == 0,
            "only a definition can have this"
        );
        require!(
            !self
                .field(node, Declaration)
                .is_some_and(Node::is_definition),
            "`declaration` names a definition"
        );
        Ok(())
    }

    /// A fragment must be a proper part of its variable.
    fn fragment(&self, variable: &Node, expression: &Node) -> Check {
        let mut ty = self.field(variable, Type);
        for _ in 0..64 {
            let Some(derived) = ty.filter(|ty| ty.kind == Kind::DerivedType && ty.int(Size) == 0)
            else {
                break;
            };
            ty = self.field(derived, BaseType);
        }
        let size = ty.map_or(0, |ty| ty.int(Size));
        if let Some((dwarf::op::FRAGMENT, &[Md::Int(offset), Md::Int(bits)])) =
            operations(expression).last()
            && size != 0
        {
            require!(
                offset.saturating_add(bits) <= size && bits != size,
                "a fragment must be smaller than its variable, and within it"
            );
        }
        Ok(())
    }

    fn global(&self, id: GlobalId) -> Check {
        let global = &self.module[id];
        for (index, attachment) in global
            .attachments
            .iter()
            .filter(|attachment| attachment.kind == MdKind::DBG)
            .enumerate()
        {
            let node = self.cx.node(attachment.node);
            if global.as_function().is_none() {
                require!(
                    node.kind == Kind::GlobalVariableExpression,
                    "a variable's `!dbg` must be a `DIGlobalVariableExpression`"
                );
                continue;
            }
            require!(
                node.kind == Kind::Subprogram && index == 0,
                "a function's `!dbg` must be one `DISubprogram`"
            );
            require!(
                node.distinct != global.is_declaration(),
                "a subprogram is distinct if, and only if, its function has a body"
            );
        }
        Ok(())
    }

    /// The subprogram around a scope or location; with `inlined`, the one that it was inlined into.
    /// `None` on a cycle.
    fn subprogram_of(&mut self, start: NodeId, inlined: bool) -> Option<NodeId> {
        let mut path = smallvec::SmallVec::<[NodeId; 8]>::new();
        let mut at = Some(start);
        while let Some(id) = at.filter(|&id| self.cx.node(id).kind != Kind::Subprogram) {
            let node = self.cx.node(id);
            let caller = if inlined { node.node(InlinedAt) } else { None };
            // Most locations are used once, and are not worth remembering unless they lead to
            // another.
            if node.kind != Kind::Location || id != start {
                if let Some(&known) = self.subprograms.get(&(id, inlined)) {
                    at = known;
                    break;
                }
                self.subprograms.insert((id, inlined), None);
                path.push(id);
            }
            at = caller.or(node.node(Scope)).filter(|&next| next != id);
        }
        self.subprograms
            .extend(path.into_iter().map(|id| ((id, inlined), at)));
        at
    }

    fn body(&mut self, id: GlobalId, body: &Body) -> Result<(), Diagnostic> {
        let own = self.module[id].attachment(MdKind::DBG);
        let attached = body.attachment_pool.all();
        let has_ids = attached
            .iter()
            .any(|attachment| attachment.kind == MdKind::ASSIGN_ID);
        let is_seen = |attachment: &crate::Attachment| {
            self.seen[attachment.node.index()].load(Ordering::Relaxed)
        };
        if own.is_none() && !body.may_have_debug_info() && !has_ids && attached.iter().all(is_seen)
        {
            return Ok(());
        }
        // Scopes belong to one function, so a small table stays in the cache.
        self.subprograms.clear();
        self.subprograms.shrink_to(1024);
        let mut last = None;
        let mut parameters = FxHashMap::default();
        for inst in body.all_insts() {
            body.attachments(inst)
                .iter()
                .try_for_each(|attachment| self.reach(attachment.node))?;
            for record in body.records(inst) {
                let others = record.value.map(|value| value.1).into_iter().chain(
                    record
                        .assign
                        .into_iter()
                        .flat_map(|assign| [assign.id, assign.expression]),
                );
                let args = record.meta_args().filter_map(|arg| {
                    if let MetaArg::Node(node) = arg {
                        Some(node)
                    } else {
                        None
                    }
                });
                others
                    .chain(args)
                    .chain([record.subject, record.location])
                    .try_for_each(|node| self.reach(node))?;
            }
            let location = body
                .location(inst)
                .filter(|&location| last.replace(location) != Some(location));
            location
                .into_iter()
                .try_for_each(|location| self.reach(location))?;
            let mut check = || {
                location
                    .into_iter()
                    .try_for_each(|location| self.location(location, own))?;
                body.records(inst)
                    .iter()
                    .try_for_each(|record| self.record(record, own, &mut parameters))?;
                self.inst(body, inst, own.is_some())
            };
            check().map_err(|fault: Fault| fault.at(body.source(inst), self.module, id))?;
        }
        Ok(())
    }

    fn location(&mut self, location: NodeId, own: Option<NodeId>) -> Check {
        require!(
            self.cx.node(location).kind == Kind::Location,
            "an instruction's `!dbg` must be a `DILocation`"
        );
        let subprogram = self.subprogram_of(location, true);
        require!(
            subprogram.is_some() && (own.is_none() || subprogram == own),
            "this location is in another function's subprogram"
        );
        Ok(())
    }

    fn inst(&self, body: &Body, inst: InstId, has_subprogram: bool) -> Check {
        if let Some(id) = body.attachment(inst, MdKind::ASSIGN_ID) {
            let may_assign = matches!(
                body[inst].op,
                crate::Op::Alloca { .. } | crate::Op::Store { .. } | crate::Op::Call(_)
            );
            require!(
                may_assign && self.cx.node(id).kind == Kind::AssignId,
                "`!DIAssignID` marks an `alloca`, a store or a memory intrinsic"
            );
        }
        if let Some(call) = body[inst].op.call()
            && has_subprogram
            && body.location(inst).is_none()
        {
            let callee = body[call]
                .callee
                .as_global()
                .map(|id| &self.module[id])
                .filter(|callee| callee.ty == body[call].ty);
            let may_inline = |callee: &crate::Global| {
                !callee.is_declaration()
                    && !callee.linkage.is_interposable()
                    && callee.attachment(MdKind::DBG).is_some()
            };
            require!(
                !callee.is_some_and(may_inline),
                "a call that could be inlined needs a location"
            );
        }
        Ok(())
    }

    fn record(
        &mut self,
        record: &DebugRecord,
        own: Option<NodeId>,
        parameters: &mut FxHashMap<u64, NodeId>,
    ) -> Check {
        let cx = self.cx;
        let is = |node: NodeId, kind| self.cx.node(node).kind == kind;
        let subject = cx.node(record.subject);
        require!(
            subject.kind
                == if record.kind == RecordKind::Label {
                    Kind::Label
                } else {
                    Kind::LocalVariable
                },
            "a record describes a local variable or a label"
        );
        require!(
            record
                .value
                .is_none_or(|value| is(value.1, Kind::Expression)),
            "a record needs a `DIExpression`"
        );
        require!(
            record
                .assign
                .is_none_or(|assign| is(assign.id, Kind::AssignId)
                    && is(assign.expression, Kind::Expression)),
            "`#dbg_assign` needs a `DIAssignID` and a `DIExpression`"
        );
        require!(
            !record
                .meta_args()
                .any(|arg| matches!(arg, MetaArg::String(_))),
            "a record describes a value"
        );
        self.location(record.location, own)?;
        require!(
            self.subprogram_of(record.subject, false) == self.subprogram_of(record.location, false),
            "a record's subject and location must be in one subprogram"
        );
        if let Some((_, expression)) = record.value
            && subject.int(Flags) & 1 << 6 == 0
        {
            self.fragment(subject, cx.node(expression))?;
        }
        if subject.int(Arg) != 0
            && own.is_some()
            && cx.node(record.location).node(InlinedAt).is_none()
        {
            let first = cx.node(*parameters.entry(subject.int(Arg)).or_insert(record.subject));
            require!(
                [Name, Line]
                    .into_iter()
                    .all(|field| first.get(field) == subject.get(field)),
                "two variables describe one parameter"
            );
        }
        Ok(())
    }
}

/// Each operation of a `DIExpression` with its operands, which the last may be short of.
fn operations(expression: &Node) -> impl Iterator<Item = (u64, &[Md])> {
    let mut words = &*expression.operands;
    std::iter::from_fn(move || {
        let operation = words.split_off_first()?.as_int()?;
        Some((
            operation,
            words.split_off(..dwarf::operand_count(operation).min(words.len()))?,
        ))
    })
}

fn require_valid_expression(expression: &Node) -> Check {
    const KNOWN: &str = "deref constu consts dup over swap xderef and div minus mod mul neg not or plus plus_uconst shl shr shra xor \
        eq ge gt le lt ne regx bregx deref_size push_object_address stack_value rot abs drop";
    let all: smallvec::SmallVec<[_; 8]> = operations(expression).collect();
    for (index, &(operation, operands)) in all.iter().enumerate() {
        let name = dwarf::OPERATIONS
            .name(operation)
            .map_or("", |name| &name[dwarf::OPERATIONS.prefix.len()..]);
        require!(
            operands.len() == dwarf::operand_count(operation),
            "an operation of this expression lacks operands"
        );
        if name.starts_with("reg") && name != "regx" || name.starts_with("breg") && name != "bregx"
        {
            return Ok(());
        }
        let fits = match name {
            "LLVM_fragment" => index + 1 == all.len(),
            "stack_value" => all
                .get(index + 1)
                .is_none_or(|next| next.0 == dwarf::op::FRAGMENT),
            "swap" => expression.operands.len() > 1,
            "LLVM_entry_value" => {
                operands == [Md::Int(1)]
                    && (index == 0 || index == 1 && all[0] == (0x1005, &[Md::Int(0)]))
            }
            _ => {
                name.starts_with("LLVM_")
                    || name.starts_with("lit")
                    || KNOWN.split(' ').any(|known| known == name)
            }
        };
        require!(
            fits,
            "this expression has an unknown operation, or one out of its place"
        );
    }
    Ok(())
}
