//! DWARF 4 and 5 for a module's debug metadata and its compiled functions.
//!
//! Entries are written in *waves*. The first has the units and the functions with code. Each later
//! one has the nodes that the last referred to, so only what is reachable is written, and only once
//! for all units. The threads write a wave in chunks, leaving a patch for each reference, string
//! and file. `layout` then hangs each entry under its scope and fills the patches in.
//!
//! Chunks are joined in a fixed order, so threads never show in the output. The work is linear.

mod code;
mod declarations;
mod entries;
mod layout;
mod lines;
mod lists;
mod macros;
mod types;
mod units;

use crate::Function;
use entries::{Entries, Key, Request, Writer};
use irmill_ir::{Field, Module, NodeId, NodeKind, parallel};
use irmill_object::{DebugInfo, DebugSections, Destination, Object};
use rustc_hash::{FxHashMap, FxHashSet};
use units::{Globals, Unit};

const FUNCTIONS_PER_CHUNK: usize = 64;
const NODES_PER_CHUNK: usize = 512;

/// `DIFlag`s.
pub(crate) mod flag {
    pub const ACCESS: u64 = 3;
    pub const DECLARATION: u64 = 1 << 2;
    pub const VIRTUAL: u64 = 1 << 5;
    pub const ARTIFICIAL: u64 = 1 << 6;
    pub const EXPLICIT: u64 = 1 << 7;
    pub const PROTOTYPED: u64 = 1 << 8;
    pub const VECTOR: u64 = 1 << 11;
    pub const STATIC_MEMBER: u64 = 1 << 12;
    pub const LVALUE_REFERENCE: u64 = 1 << 13;
    pub const RVALUE_REFERENCE: u64 = 1 << 14;
    pub const EXPORT_SYMBOLS: u64 = 1 << 15;
    pub const BIT_FIELD: u64 = 1 << 19;
    pub const NO_RETURN: u64 = 1 << 20;
    pub const PASS_BY_VALUE: u64 = 1 << 22;
    pub const PASS_BY_REFERENCE: u64 = 1 << 23;
    pub const ENUM_CLASS: u64 = 1 << 24;
    pub const BIG_ENDIAN: u64 = 1 << 27;
    pub const LITTLE_ENDIAN: u64 = 1 << 28;
    pub const ALL_CALLS_DESCRIBED: u64 = 1 << 29;
}

/// The version of DWARF that a module gets: the nearest to the one that it asks for.
pub fn dwarf_version(module: &Module) -> u16 {
    let asked = module
        .flag("Dwarf Version")
        .and_then(|flag| module.cx.md_u64(flag));
    asked.unwrap_or(4).clamp(4, 5) as u16
}

/// How much a function's unit asks for.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Detail {
    Nothing,
    Lines,
    Variables,
    /// Call sites too, through which a debugger finds the values that parameters had on entry.
    Calls,
}

impl Detail {
    pub fn of_function(module: &Module, subprogram: NodeId) -> Detail {
        let subprogram = module.cx.node(subprogram);
        let describes_calls = subprogram.int(Field::Flags) & flag::ALL_CALLS_DESCRIBED != 0;
        match subprogram
            .node(Field::Unit)
            .map(|unit| Detail::of_unit(module, unit))
        {
            Some(Detail::Variables) if describes_calls => Detail::Calls,
            detail => detail.unwrap_or(Detail::Nothing),
        }
    }

    fn of_unit(module: &Module, unit: NodeId) -> Detail {
        match module.cx.node(unit).int(Field::EmissionKind) {
            0 => Detail::Nothing,
            1 => Detail::Variables,
            _ => Detail::Lines,
        }
    }
}

/// A module's debug info, before it is known where that will go.
pub struct Dwarf<'m> {
    module: &'m Module,
    /// Each after the number of its unit of code, in that order.
    functions: Vec<(u32, Function)>,
}

impl<'m> Dwarf<'m> {
    /// `None` if there is nothing to describe.
    pub fn new(module: &'m Module, mut functions: Vec<(u32, Function)>) -> Option<Self> {
        functions.retain(|(_, function)| !function.code.is_empty());
        functions.sort_by_key(|&(unit, _)| unit);
        let mut units = module.named("llvm.dbg.cu").iter();
        let has_data = units.any(|&unit| Detail::of_unit(module, unit) >= Detail::Variables);
        (has_data || !functions.is_empty()).then_some(Self { module, functions })
    }
}

/// What all threads know while they write.
struct Program<'a> {
    module: &'a Module,
    object: &'a Object<'a>,
    destination: Destination,
    version: u16,
    functions: &'a [(u32, Function)],
    units: Vec<Unit>,
    unit_numbers: FxHashMap<NodeId, u32>,
    globals: Globals,
    /// The subprograms that have code of their own, and those that have been inlined.
    compiled: FxHashSet<NodeId>,
    inlined: FxHashSet<NodeId>,
}

impl Program<'_> {
    /// An assembler may choose other encodings, so a listing can hold no distance in code.
    fn knows_distances(&self) -> bool {
        self.destination != Destination::Listing
    }
}

impl DebugInfo for Dwarf<'_> {
    fn write(&self, object: &Object, destination: Destination) -> Result<DebugSections, String> {
        let cx = &*self.module.cx;
        let functions = || self.functions.iter().map(|(_, function)| function);
        let copies = functions().flat_map(|function| &function.scopes[1..]);
        let (units, unit_numbers) = units::find(self.module, &self.functions);
        let program = Program {
            module: self.module,
            object,
            destination,
            version: dwarf_version(self.module),
            functions: &self.functions,
            globals: Globals::new(self.module, &units),
            units,
            unit_numbers,
            compiled: functions().map(|function| function.subprogram).collect(),
            inlined: copies
                .map(|scope| scope.node)
                .filter(|&node| cx.node(node).kind == NodeKind::Subprogram)
                .collect(),
        };
        let (entries, index) = write_entries(&program);
        layout::sections(&program, entries, &index)
    }
}

/// The number of each entry that has a key.
struct Index {
    /// Zero for a node that nothing has asked for.
    nodes: Vec<u32>,
    others: FxHashMap<Key, u32>,
}

impl Index {
    const UNSEEN: u32 = 0;
    const REQUESTED: u32 = 1;
    const FIRST_ENTRY: u32 = 2;

    fn state(&self, key: Key) -> u32 {
        match key {
            Key::Node(node) => self.nodes[node.index()],
            _ => self.others.get(&key).copied().unwrap_or(Self::UNSEEN),
        }
    }

    fn state_mut(&mut self, key: Key) -> &mut u32 {
        match key {
            Key::Node(node) => &mut self.nodes[node.index()],
            _ => self.others.entry(key).or_insert(Self::UNSEEN),
        }
    }

    fn entry(&self, key: Key) -> Option<u32> {
        self.state(key).checked_sub(Self::FIRST_ENTRY)
    }
}

/// Writes some items into chunks of entries, in parallel.
fn write_wave<T: Sync>(
    program: &Program,
    index: &Index,
    items: &[T],
    per_chunk: usize,
    write: impl Fn(&mut Writer, &T) + Sync,
) -> Vec<Entries> {
    let chunks: Vec<&[T]> = items.chunks(per_chunk).collect();
    parallel::map(
        &mut parallel::buffers(),
        &chunks,
        |_| 1,
        |_: &mut (), chunk| {
            let mut writer = Writer::new(program, index);
            for item in *chunk {
                write(&mut writer, item);
            }
            writer.finish()
        },
    )
}

/// The entries of the units come first.
fn write_entries(program: &Program) -> (Entries, Index) {
    let mut index = Index {
        nodes: vec![Index::UNSEEN; program.module.cx.node_capacity()],
        others: FxHashMap::default(),
    };
    let numbers = |count: usize| Vec::from_iter(0..count as u32);
    let units = numbers(program.units.len());
    let functions = numbers(program.functions.len());
    let mut wave = write_wave(program, &index, &units, 1, |writer, &unit| {
        writer.compile_unit(unit)
    });
    wave.extend(write_wave(
        program,
        &index,
        &functions,
        FUNCTIONS_PER_CHUNK,
        |writer, &number| writer.function(number),
    ));
    let mut all = Entries::default();
    while !wave.is_empty() {
        let mut requests: Vec<Request> = Vec::new();
        for chunk in wave {
            let first = all.entries.len() as u32;
            for &(key, entry) in &chunk.defined {
                let state = index.state_mut(key);
                if *state < Index::FIRST_ENTRY {
                    *state = Index::FIRST_ENTRY + first + entry;
                }
            }
            requests.extend_from_slice(&chunk.requests);
            all.append(chunk);
        }
        requests.retain(|request| {
            let state = index.state_mut(request.key);
            let is_new = *state == Index::UNSEEN;
            *state = Index::REQUESTED.max(*state);
            is_new
        });
        wave = write_wave(
            program,
            &index,
            &requests,
            NODES_PER_CHUNK,
            |writer, &request| writer.requested(request),
        );
    }
    (all, index)
}
