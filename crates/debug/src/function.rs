//! What is known of one function's code: its lines, its tree of scopes and its variables.
//!
//! The thread that compiled the function makes this, from the `DILocation` of each stretch of code.
//! A scope is a function, an inlined copy of one or a block in either, and its code includes that
//! of the scopes inside it. The work is linear in the stretches and in the ranges that result.

use crate::Expression;
use crate::dwarf::flag;
use gimli::constants::DW_TAG_structure_type;
use irmill_ir::{Context, Field, Node, NodeId, NodeKind, SourceVariable};
use irmill_object::Row;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::ops::Range;

/// How far a chain of scopes and inlined calls is followed. Metadata may have cycles.
pub(crate) const MAX_NESTING: usize = 4096;

pub struct Function {
    pub(crate) subprogram: NodeId,
    /// Where it is in the first fragment of its unit.
    pub(crate) code: Range<u32>,
    /// The `DIFile` that each row numbers.
    pub(crate) files: Vec<Option<NodeId>>,
    pub(crate) rows: Vec<Row>,
    /// The function itself comes first, and each other after its parent.
    pub(crate) scopes: Vec<Scope>,
    /// By scope, and in each the parameters first.
    pub(crate) variables: Vec<Variable>,
    /// `None` unless every call is described.
    pub(crate) calls: Option<Vec<CallSite>>,
}

pub(crate) struct Scope {
    pub node: NodeId,
    pub inlined_at: Option<NodeId>,
    pub parent: u32,
    depth: u32,
    pub ranges: SmallVec<[Range<u32>; 2]>,
}

/// A variable or a label.
pub(crate) struct Variable {
    pub node: NodeId,
    pub scope: u32,
    pub location: Location,
}

pub(crate) enum Location {
    Unknown,
    Everywhere(Expression),
    List(Vec<(Range<u32>, Expression)>),
    Label(u32),
}

/// Where some bits of a variable are while some code runs.
#[derive(Clone)]
pub struct Part {
    pub bits: Range<u64>,
    pub code: Range<u32>,
    pub expression: Expression,
}

pub struct CallSite {
    /// The offset after the call or the jump.
    pub end: u32,
    /// Its `DISubprogram`.
    pub callee: Option<NodeId>,
    pub is_tail_call: bool,
    /// Registers, each with a way to find the value that it had once the callee has changed it.
    pub arguments: Vec<(u16, Expression)>,
}

pub struct FunctionBuilder<'c> {
    cx: &'c Context,
    function: Function,
    /// The number of each scope, by its node and the call that it was inlined at.
    scopes: FxHashMap<(NodeId, Option<NodeId>), u32>,
    files: FxHashMap<Option<NodeId>, u32>,
    /// A place that is right from here on counts as right throughout.
    first_stop: u32,
}

/// The file of a scope, or of the nearest one around it that has one.
pub(crate) fn file_of(cx: &Context, scope: NodeId) -> Option<NodeId> {
    std::iter::successors(Some(scope), |&scope| cx.node(scope).node(Field::Scope))
        .take(MAX_NESTING)
        .find_map(|scope| cx.node(scope).node(Field::File))
}

impl<'c> FunctionBuilder<'c> {
    /// Each mark has an offset and the `DILocation` of the code from there on. They are in order.
    pub fn new(
        cx: &'c Context,
        subprogram: NodeId,
        code: Range<u32>,
        marks: &[(u32, NodeId)],
    ) -> Self {
        let root = Scope {
            node: subprogram,
            inlined_at: None,
            parent: 0,
            depth: 0,
            ranges: SmallVec::from_elem(code.clone(), 1),
        };
        let mut builder = Self {
            cx,
            first_stop: code.start,
            function: Function {
                subprogram,
                code,
                files: Vec::new(),
                rows: Vec::with_capacity(marks.len() + 1),
                scopes: vec![root],
                variables: Vec::new(),
                calls: None,
            },
            scopes: FxHashMap::from_iter([((subprogram, None), 0)]),
            files: FxHashMap::default(),
        };
        builder.add_rows(marks);
        builder
    }

    fn add_rows(&mut self, marks: &[(u32, NodeId)]) {
        let cx = self.cx;
        let Range { start, end } = self.function.code;
        let subprogram = cx.node(self.function.subprogram);
        let opening = match subprogram.int(Field::ScopeLine) {
            0 => subprogram.int(Field::Line),
            line => line,
        };
        let mut row = Row {
            offset: start,
            file: self.file_number(self.function.subprogram),
            line: opening as u32,
            column: 0,
            is_statement: true,
            ends_prologue: false,
        };
        self.function.rows.push(row);
        let mut place = (self.function.subprogram, None);
        let mut scope = 0;
        // The last line that there was, with its file and inlined call.
        let mut statement = None;
        for (index, &(offset, location)) in marks.iter().enumerate() {
            // An instruction that left no code has no row.
            if offset >= marks.get(index + 1).map_or(end, |next| next.0) {
                continue;
            }
            let location = cx.node(location);
            let previous = row;
            let own = location.node(Field::Scope).unwrap_or(place.0);
            let inlined_at = location.node(Field::InlinedAt);
            if place != (own, inlined_at) {
                place = (own, inlined_at);
                row.file = self.file_number(own);
                let next = self.scope_number(own, inlined_at);
                self.switch_scope(scope, next, offset);
                scope = next;
            }
            row.offset = offset;
            row.line = location.int(Field::Line) as u32;
            row.column = location.int(Field::Column) as u32;
            row.ends_prologue = row.line != 0 && statement.is_none();
            let line = Some((row.file, row.line, inlined_at));
            row.is_statement = row.line != 0 && std::mem::replace(&mut statement, line) != line;
            if row.is_statement
                || (row.file, row.line, row.column)
                    != (previous.file, previous.line, previous.column)
            {
                self.function.rows.push(row);
            }
        }
        self.switch_scope(scope, 0, end);
    }

    fn file_number(&mut self, scope: NodeId) -> u32 {
        let file = file_of(self.cx, scope);
        *self.files.entry(file).or_insert_with(|| {
            self.function.files.push(file);
            self.function.files.len() as u32 - 1
        })
    }

    fn scope_number(&mut self, node: NodeId, inlined_at: Option<NodeId>) -> u32 {
        let cx = self.cx;
        let mut path = SmallVec::<[_; 8]>::new();
        let mut next = Some((node, inlined_at));
        let mut number = 0;
        while let Some(key @ (node, inlined_at)) = next.filter(|_| path.len() < MAX_NESTING) {
            if let Some(&known) = self.scopes.get(&key) {
                number = known;
                break;
            }
            path.push(key);
            let (inner, inlined_at) = match (cx.node(node).kind, inlined_at) {
                (NodeKind::Subprogram, Some(call)) => (call, cx.node(call).node(Field::InlinedAt)),
                (NodeKind::Subprogram, None) => break,
                _ => (node, inlined_at),
            };
            next = cx
                .node(inner)
                .node(Field::Scope)
                .map(|outer| (outer, inlined_at));
        }
        for (node, inlined_at) in path.into_iter().rev() {
            let kind = cx.node(node).kind;
            if kind == NodeKind::LexicalBlock
                || kind == NodeKind::Subprogram && inlined_at.is_some()
            {
                let scopes = &mut self.function.scopes;
                scopes.push(Scope {
                    node,
                    inlined_at,
                    parent: number,
                    depth: scopes[number as usize].depth + 1,
                    ranges: SmallVec::new(),
                });
                number = scopes.len() as u32 - 1;
            }
            self.scopes.insert((node, inlined_at), number);
        }
        number
    }

    /// Leaves scopes and enters others, up to the one around both.
    fn switch_scope(&mut self, mut from: u32, mut to: u32, offset: u32) {
        let scopes = &mut self.function.scopes;
        while from != to {
            if scopes[from as usize].depth >= scopes[to as usize].depth {
                let scope = &mut scopes[from as usize];
                scope.ranges.last_mut().expect("the scope is open").end = offset;
                from = scope.parent;
            } else {
                let scope = &mut scopes[to as usize];
                scope.ranges.push(offset..offset);
                to = scope.parent;
            }
        }
    }

    /// Unoptimized code puts its variables in their places before its first line.
    pub fn ignore_prologue(&mut self) {
        let first = self.function.rows.iter().find(|row| row.ends_prologue);
        self.first_stop = first.map_or(self.first_stop, |row| row.offset);
    }

    /// `None` if the variable's scope has no code.
    pub fn scope_of(&self, variable: SourceVariable) -> Option<u32> {
        let cx = self.cx;
        let outer = |node: NodeId| cx.node(node).node(Field::Scope);
        let scope = std::iter::successors(outer(variable.node), |&scope| outer(scope))
            .take(MAX_NESTING)
            .find(|&scope| cx.node(scope).kind != NodeKind::LexicalBlockFile)?;
        self.scopes.get(&(scope, variable.inlined_at)).copied()
    }

    /// The code from a scope's first instruction to its last.
    pub fn extent(&self, scope: u32) -> Range<u32> {
        let ranges = &self.function.scopes[scope as usize].ranges;
        let ends = ranges.first().zip(ranges.last());
        ends.map_or(0..0, |(first, last)| first.start..last.end)
    }

    fn add(&mut self, node: NodeId, scope: u32, location: Location) {
        self.function.variables.push(Variable {
            node,
            scope,
            location,
        });
    }

    pub fn add_label(&mut self, node: NodeId, scope: u32, offset: Option<u32>) {
        self.add(
            node,
            scope,
            offset.map_or(Location::Unknown, Location::Label),
        );
    }

    /// Adds a variable, and takes its parts, which may be in any order.
    pub fn add_variable(&mut self, node: NodeId, scope: u32, parts: &mut Vec<Part>) {
        let ranges = &self.function.scopes[scope as usize].ranges;
        let is_in_scope = |code: &Range<u32>| {
            let first = ranges.partition_point(|range| range.end <= code.start);
            ranges
                .get(first)
                .is_some_and(|range| range.start < code.end)
        };
        parts.retain(|part| {
            !part.code.is_empty() && !part.bits.is_empty() && is_in_scope(&part.code)
        });
        let mut list = compose(parts, self.cx.variable_bits(node));
        parts.clear();
        list.retain(|(code, _)| is_in_scope(code));
        // Outside the scope nothing is asked, so equal entries join across such code.
        list.dedup_by(|(code, expression), (earlier, same)| {
            let joins = expression == same
                && (earlier.end == code.start || !is_in_scope(&(earlier.end..code.start)));
            if joins {
                earlier.end = code.end;
            }
            joins
        });
        let extent = self.extent(scope);
        let location = match &mut list[..] {
            [] if is_empty(self.cx, node) => Location::Everywhere(Expression::anywhere()),
            [] => Location::Unknown,
            [(code, expression)]
                if code.start <= extent.start.max(self.first_stop) && code.end >= extent.end =>
            {
                Location::Everywhere(std::mem::take(expression))
            }
            _ => Location::List(list),
        };
        self.add(node, scope, location);
    }

    pub fn describe_calls(&mut self, calls: Vec<CallSite>) {
        self.function.calls = Some(calls);
    }

    pub fn finish(mut self) -> Function {
        let cx = self.cx;
        self.add_lost_variables();
        self.function.variables.sort_by_cached_key(|variable| {
            let node = cx.node(variable.node);
            (
                variable.scope,
                node.int(Field::Arg).wrapping_sub(1),
                node.int(Field::Line),
            )
        });
        self.function
    }

    /// Adds the function's own variables that no record mentions.
    fn add_lost_variables(&mut self) {
        let cx = self.cx;
        let Some(retained) = cx.node(self.function.subprogram).node(Field::RetainedNodes) else {
            return;
        };
        let Function {
            scopes, variables, ..
        } = &self.function;
        let is_own = |variable: &&Variable| scopes[variable.scope as usize].inlined_at.is_none();
        let mut known: FxHashSet<NodeId> = variables
            .iter()
            .filter(is_own)
            .map(|variable| variable.node)
            .collect();
        for node in cx
            .node(retained)
            .operands
            .iter()
            .filter_map(|node| node.as_node())
        {
            if matches!(
                cx.node(node).kind,
                NodeKind::LocalVariable | NodeKind::Label
            ) && known.insert(node)
                && let Some(scope) = self.scope_of(SourceVariable {
                    node,
                    inlined_at: None,
                })
            {
                self.add(node, scope, Location::Unknown);
            }
        }
    }
}

/// Whether a variable has no bits, as Rust's `()`, so that its value is always known.
fn is_empty(cx: &Context, variable: NodeId) -> bool {
    let is_sized = |ty: &Node| match ty.kind {
        NodeKind::BasicType => ty.int(Field::Encoding) != 0,
        NodeKind::CompositeType => {
            ty.int(Field::Tag) == DW_TAG_structure_type.0.into()
                && ty.int(Field::Flags) & flag::DECLARATION == 0
        }
        _ => false,
    };
    let ty = cx.node(variable).node(Field::Type).map(|ty| cx.node(ty));
    ty.is_some_and(|ty| is_sized(ty) && ty.node(Field::Size).is_none())
        && cx.variable_bits(variable).is_none()
}

/// Sweeps over the code, and makes an entry for each stretch in which the same parts hold.
fn compose(parts: &mut [Part], size: Option<u64>) -> Vec<(Range<u32>, Expression)> {
    parts.sort_by_key(|part| part.code.start);
    let mut waiting = parts.iter().peekable();
    let mut active = SmallVec::<[&Part; 8]>::new();
    let mut list = Vec::new();
    let mut start = 0;
    loop {
        while let Some(part) = waiting.next_if(|part| part.code.start <= start) {
            let place = active.partition_point(|other| other.bits.start <= part.bits.start);
            active.insert(place, part);
        }
        let ends = active.iter().map(|part| part.code.end);
        let Some(end) = ends.chain(waiting.peek().map(|next| next.code.start)).min() else {
            return list;
        };
        if !active.is_empty() {
            let parts = active
                .iter()
                .map(|part| (part.bits.clone(), &part.expression));
            list.push((start..end, Expression::of_parts(parts, size)));
        }
        active.retain(|part| part.code.end > end);
        start = end;
    }
}
