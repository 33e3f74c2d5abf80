//! Reads a function's debug records: which values each variable has, from where to where.
//!
//! A variable is cut into *pieces*, one for each fragment that a record names. A record binds its
//! own piece, or if it gives an address all pieces inside that, and unbinds any other that it
//! overlaps. A declaration at an address that never changes holds from the entry on, so a piece
//! that has only that is *fixed*. Unoptimized code has little else. The rest goes through `flow`.

use super::flow::{self, Binding, Event, Events};
use super::{Base, FOREVER, Operand};
use crate::Compiler;
use crate::data::{self, DataWriter, Linear};
use crate::symbols::is_emitted;
use irmill_ir::dwarf::op::{ARG, PLUS_UCONST};
use irmill_ir::*;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use std::ops::Range;

/// A variable with more is left unknown, since each record may touch each piece.
const MOST_PIECES: usize = 128;
const LARGEST_CONSTANT: u64 = 64;

/// A place in the IR.
#[derive(Clone, Copy)]
pub enum Point {
    Block(Block),
    /// Just before an instruction, after its records.
    Records(InstId),
}

/// How a tier holds a value.
#[derive(Clone, PartialEq, Debug)]
pub enum Holder {
    /// It moves, and has stays under this number.
    Tracked(u32),
    /// It is the address of a byte in a slot.
    SlotAddress(u32, i32),
    Fixed(Operand),
}

/// Some bits of a value, of which `start` is the first.
pub struct ValuePart {
    pub start: u32,
    pub bits: u32,
    pub holder: Holder,
}

pub type ValueParts = SmallVec<[ValuePart; 2]>;

/// How to find some bits of a variable.
pub struct Recipe {
    pub bits: Range<u64>,
    pub value: DebugValue,
    /// Each with the width of its value.
    pub operands: SmallVec<[(Holder, u32); 1]>,
}

/// Some recipes hold from one position up to another.
pub struct Span {
    pub variable: u32,
    pub recipes: Range<u32>,
    pub from: u32,
    pub to: u32,
}

#[derive(Default)]
pub struct Bindings {
    pub variables: Vec<SourceVariable>,
    pub labels: Vec<(SourceVariable, u32)>,
    pub recipes: Vec<Recipe>,
    /// By variable.
    pub spans: Vec<Span>,
}

/// What one record says.
struct Statement {
    variable: u32,
    inst: InstId,
    bits: Range<u64>,
    value: Option<DebugValue>,
    declares: bool,
    /// It declares an address that is the same throughout a call of the function.
    is_invariant: bool,
}

struct Piece {
    variable: u32,
    bits: Range<u64>,
}

struct Reader<'a> {
    compiler: &'a Compiler<'a>,
    body: &'a Body,
    parts: &'a dyn Fn(Value) -> ValueParts,
    out: Bindings,
    /// Those that are not fixed.
    pieces: Vec<Piece>,
    events: Events,
    /// The values of the bindings, without their first operands.
    forms: Vec<DebugValue>,
    form_numbers: FxHashMap<DebugValue, u32>,
}

fn contains(outer: &Range<u64>, inner: &Range<u64>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

impl Statement {
    /// `None` if it leaves a piece alone, and otherwise what it makes of it.
    fn effect(&self, piece: &Range<u64>) -> Option<Option<DebugValue>> {
        if piece.end <= self.bits.start || self.bits.end <= piece.start {
            return None;
        }
        if *piece == self.bits {
            return Some(self.value.clone());
        }
        let is_inside =
            contains(&self.bits, piece) && (piece.start - self.bits.start).is_multiple_of(8);
        let mut address = self
            .value
            .clone()
            .filter(|value| value.is_address && is_inside);
        if let Some(address) = &mut address
            && piece.start > self.bits.start
        {
            address
                .words
                .extend([PLUS_UCONST, (piece.start - self.bits.start) / 8]);
        }
        Some(address)
    }
}

/// The fragments that records of values name, and what these leave of each declaration.
fn cut(statements: &[Statement]) -> Option<SmallVec<[Range<u64>; 4]>> {
    let mut pieces = SmallVec::<[Range<u64>; 4]>::new();
    let add = |pieces: &mut SmallVec<[Range<u64>; 4]>, bits: Range<u64>| {
        if !bits.is_empty() && !pieces.contains(&bits) {
            pieces.push(bits);
        }
        (pieces.len() <= MOST_PIECES).then_some(())
    };
    for statement in statements.iter().filter(|statement| !statement.declares) {
        add(&mut pieces, statement.bits.clone())?;
    }
    pieces.sort_by_key(|bits| bits.start);
    let named = pieces.clone();
    for Statement { bits, .. } in statements.iter().filter(|statement| statement.declares) {
        let mut start = bits.start;
        for inner in named.iter().filter(|inner| contains(bits, inner)) {
            add(&mut pieces, start..inner.start)?;
            start = start.max(inner.end);
        }
        if start == 0 || bits.end != u64::MAX {
            add(&mut pieces, start..bits.end)?;
        }
    }
    Some(pieces)
}

impl Bindings {
    /// Unless `is_optimized`, a value's stays are right only where its definition dominates.
    pub fn new(
        compiler: &Compiler,
        body: &Body,
        points: &[(Point, u32)],
        end: u32,
        is_optimized: bool,
        parts: &dyn Fn(Value) -> ValueParts,
    ) -> Self {
        let cx = &*compiler.module.cx;
        let lowered = body.has_assignments().then(|| {
            let mut lowered = body.clone();
            lowered.lower_assignments(cx);
            lowered
        });
        let body = lowered.as_ref().unwrap_or(body);
        let mut reader = Reader {
            compiler,
            body,
            parts,
            out: Bindings::default(),
            pieces: Vec::new(),
            events: Events::default(),
            forms: Vec::new(),
            form_numbers: FxHashMap::default(),
        };
        let cfg = std::cell::LazyCell::new(|| Cfg::new(body));
        let mut statements = reader.statements();
        for statement in statements
            .iter_mut()
            .filter(|statement| !is_optimized && !statement.is_invariant)
        {
            let dominates = |def: InstId| {
                body.has_inst(def)
                    && cfg
                        .dominators()
                        .dominates(body.block_of(def), body.block_of(statement.inst))
            };
            let mut operands = statement.value.iter().flat_map(|value| &value.operands);
            if !operands.all(|operand| operand.as_inst().is_none_or(dominates)) {
                statement.value = None;
            }
        }
        statements.sort_by_key(|statement| statement.variable);
        for own in statements.chunk_by(|a, b| a.variable == b.variable) {
            reader.add_variable(own);
        }
        if !reader.pieces.is_empty() {
            reader.follow(&cfg, points, end);
        }
        reader.add_labels(points);
        reader.out
    }

    pub fn positions(&mut self) -> impl Iterator<Item = &mut u32> {
        let ends = self
            .spans
            .iter_mut()
            .flat_map(|span| [&mut span.from, &mut span.to]);
        ends.chain(self.labels.iter_mut().map(|(_, position)| position))
    }
}

impl Reader<'_> {
    fn statements(&mut self) -> Vec<Statement> {
        let Compiler { module, layout, .. } = self.compiler;
        let cx = &*module.cx;
        let body = self.body;
        let is_offset = |value: Value| match body.def(value).map(|def| def.op) {
            Some(Op::Gep { indices, .. }) => body[indices].iter().all(|index| index.is_constant()),
            _ => false,
        };
        let is_invariant = |value: &Value| {
            value
                .as_inst()
                .is_none_or(|def| body.has_inst(def) && body.block_of(def) == body.entry())
        };
        let mut numbers = FxHashMap::default();
        let mut statements = Vec::new();
        for inst in body.all_insts() {
            for record in body
                .records(inst)
                .iter()
                .filter(|record| record.kind != RecordKind::Label)
            {
                let variable =
                    *numbers
                        .entry(record.variable(cx))
                        .or_insert_with_key(|&variable| {
                            self.out.variables.push(variable);
                            self.out.variables.len() as u32 - 1
                        });
                let size = cx.variable_bits(record.subject).unwrap_or(u64::MAX);
                let bits = record
                    .fragment(cx)
                    .map_or(0..size, |bits| bits.start..bits.end.min(size));
                let declares = record.kind == RecordKind::Declare;
                let mut value = DebugValue::of(cx, body, record);
                if declares {
                    value = value.and_then(|value| value.salvaged(module, layout, body, is_offset));
                }
                // The declaration of a slot that is gone says nothing of other records.
                if bits.is_empty() || declares && value.is_none() {
                    continue;
                }
                let is_invariant = declares
                    && value
                        .iter()
                        .flat_map(|value| &value.operands)
                        .all(is_invariant);
                statements.push(Statement {
                    variable,
                    inst,
                    bits,
                    value,
                    declares,
                    is_invariant,
                });
            }
        }
        statements
    }

    fn add_labels(&mut self, points: &[(Point, u32)]) {
        let mut seen = rustc_hash::FxHashSet::default();
        for &(point, position) in points {
            let Point::Records(inst) = point else {
                continue;
            };
            for record in self
                .body
                .records(inst)
                .iter()
                .filter(|record| record.kind == RecordKind::Label)
            {
                let label = record.variable(&self.compiler.module.cx);
                self.out
                    .labels
                    .extend(seen.insert(label).then_some((label, position)));
            }
        }
    }

    fn add_variable(&mut self, statements: &[Statement]) {
        let variable = statements[0].variable;
        for bits in cut(statements).unwrap_or_default() {
            let effects = statements
                .iter()
                .filter_map(|statement| Some((statement, statement.effect(&bits)?)));
            let effects: SmallVec<[_; 1]> = effects.collect();
            let is_same = |(statement, value): &(&Statement, _)| {
                statement.is_invariant && *value == effects[0].1
            };
            if effects.iter().all(is_same) {
                if let Some((_, Some(value))) = effects.into_iter().next() {
                    let recipes = self.add_recipes(&bits, value);
                    self.out.spans.push(Span {
                        variable,
                        recipes,
                        from: 0,
                        to: FOREVER,
                    });
                }
                continue;
            }
            let piece = self.pieces.len() as u32;
            self.pieces.push(Piece { variable, bits });
            for (statement, value) in effects {
                let event = Event {
                    piece,
                    binding: value.map(|value| self.binding(value)),
                };
                self.events.before.push((statement.inst, event));
                if statement.is_invariant {
                    self.events.on_entry.push(event);
                }
            }
        }
    }

    fn binding(&mut self, mut value: DebugValue) -> Binding {
        if value.operands.is_empty() {
            value.operands.push(Value::FALSE);
        }
        let first = std::mem::replace(&mut value.operands[0], Value::FALSE);
        let form = *self.form_numbers.entry(value).or_insert_with_key(|value| {
            self.forms.push(value.clone());
            self.forms.len() as u32 - 1
        });
        Binding { first, form }
    }

    /// Makes the spans of the pieces that are not fixed.
    fn follow(&mut self, cfg: &Cfg, points: &[(Point, u32)], end: u32) {
        let calls: Vec<Option<NodeId>> = self
            .pieces
            .iter()
            .map(|piece| self.out.variables[piece.variable as usize].inlined_at)
            .collect();
        let mut known = FxHashMap::default();
        for (piece, binding, positions) in flow::run(
            &self.compiler.module.cx,
            self.body,
            cfg,
            &self.events,
            &calls,
            points,
            end,
        ) {
            let variable = self.pieces[piece as usize].variable;
            let recipes = known.entry((piece, binding)).or_insert_with(|| {
                let mut value = self.forms[binding.form as usize].clone();
                value.operands[0] = binding.first;
                self.add_recipes(&self.pieces[piece as usize].bits.clone(), value)
            });
            self.out.spans.push(Span {
                variable,
                recipes: recipes.clone(),
                from: positions.start,
                to: positions.end,
            });
        }
        self.out.spans.sort_by_key(|span| span.variable);
    }

    fn add_recipes(&mut self, bits: &Range<u64>, value: DebugValue) -> Range<u32> {
        let first = self.out.recipes.len() as u32;
        let Compiler { module, layout, .. } = self.compiler;
        let is_gone = |value: Value| value.as_inst().is_some() && (self.parts)(value).is_empty();
        match value.salvaged(module, layout, self.body, is_gone) {
            Some(value) if value.is_plain() && !value.is_address => {
                self.add_parts(bits, value.operands[0])
            }
            Some(value) => self.out.recipes.extend(self.computed(bits, value)),
            None => {}
        }
        first..self.out.recipes.len() as u32
    }

    /// For a variable that is a value as it stands.
    fn add_parts(&mut self, bits: &Range<u64>, value: Value) {
        let ty = self.body.type_of(self.compiler.module, value);
        let parts = self.parts_of(value);
        let is_whole = bits.end == u64::MAX && parts.len() == 1;
        for ValuePart {
            start,
            bits: width,
            holder,
        } in parts
        {
            // The padding of a `long double` is as good as any.
            let room = if ty == Type::X86_FP80 {
                width.next_multiple_of(64)
            } else {
                width.next_multiple_of(8)
            };
            let start = bits.start.saturating_add(start.into());
            let end = if is_whole {
                bits.end
            } else {
                bits.end.min(start.saturating_add(room.into()))
            };
            self.out.recipes.push(Recipe {
                bits: start..end,
                value: DebugValue {
                    operands: smallvec![value],
                    words: smallvec![ARG, 0],
                    is_address: false,
                },
                operands: smallvec![(holder, width)],
            });
        }
    }

    fn computed(&self, bits: &Range<u64>, value: DebugValue) -> Option<Recipe> {
        let whole = |&operand: &Value| match &mut self.parts_of(operand)[..] {
            [only] => Some((
                std::mem::replace(&mut only.holder, Holder::Tracked(0)),
                only.bits,
            )),
            _ => None,
        };
        let end = if value.is_address || bits.end == u64::MAX {
            bits.end
        } else {
            bits.end.min(bits.start.saturating_add(64))
        };
        Some(Recipe {
            bits: bits.start..end,
            operands: value.operands.iter().map(whole).collect::<Option<_>>()?,
            value,
        })
    }

    fn parts_of(&self, value: Value) -> ValueParts {
        match value.kind() {
            ValueKind::Inst(_) | ValueKind::Param(_) => (self.parts)(value),
            ValueKind::Const | ValueKind::Global(_) => self.constant(value).into_iter().collect(),
            _ => ValueParts::new(),
        }
    }

    fn constant(&self, value: Value) -> Option<ValuePart> {
        let compiler = self.compiler;
        let ty = compiler.module.constant_type(value);
        if compiler.module.cx.extent(ty) != Extent::Fixed
            || compiler.layout.size_of(ty) > LARGEST_CONSTANT
        {
            return None;
        }
        let size = compiler.layout.size_of(ty) as usize;
        let operand = if let Some(number) = compiler.module.cx.as_u64(value).filter(|_| size <= 8) {
            Operand::Int(number)
        } else if compiler.is_plain(value) {
            let mut bytes = Vec::new();
            DataWriter::new(
                compiler,
                &mut bytes,
                &mut Vec::new(),
                &mut Default::default(),
            )
            .write(0, value)
            .ok()?;
            bytes.resize(size.max(8), 0);
            match bytes[..].try_into() {
                Ok(word) => Operand::Int(u64::from_le_bytes(word)),
                Err(_) => Operand::Bytes(bytes.into()),
            }
        } else {
            self.address(compiler.linear(value)?)?
        };
        Some(ValuePart {
            start: 0,
            bits: 8 * size as u32,
            holder: Holder::Fixed(operand),
        })
    }

    /// Naming a symbol that the object does not define would change what is linked.
    fn address(
        &self,
        Linear {
            plus,
            minus,
            constant,
        }: Linear,
    ) -> Option<Operand> {
        match (plus, minus) {
            (None, None) => Some(Operand::Int(constant as u64)),
            (Some(data::Base::Global(id)), None) => {
                let global = self.compiler.module.get(id)?;
                let is_plain =
                    is_emitted(global) && global.thread_local.is_none() && global.section.is_none();
                let cx = &self.compiler.module.cx;
                // One that is inlined everywhere may get no code.
                let gets_code = |function: &irmill_ir::Function| {
                    !global.linkage.is_local()
                        || !cx.has_attr(
                            cx.attrs(function.attrs).function,
                            irmill_ir::AttrKind::AlwaysInline,
                        )
                };
                let is_storage =
                    global.as_variable().is_some() || global.as_function().is_some_and(gets_code);
                (is_plain && is_storage).then_some(Operand::Symbol {
                    index: id.index() as u32,
                    offset: constant,
                })
            }
            _ => None,
        }
    }
}

impl ValuePart {
    /// A pointer to an offset from the canonical frame address.
    pub fn frame_address(offset: i32) -> Self {
        let address = Operand::Address {
            base: Base::Frame,
            offset: offset.into(),
        };
        Self {
            start: 0,
            bits: 64,
            holder: Holder::Fixed(address),
        }
    }
}
