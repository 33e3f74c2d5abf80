//! Copies objects into one mapping, resolves their symbols and applies their relocations.

use super::plan::{ENTRY_SIZE, Plan, plan};
use super::thread_local::{self, Storage};
use super::unload::{Resources, keeps_callbacks};
use super::{Program, debugger, host};
use crate::layout::Layout;
use crate::*;
use irmill_object::*;
use rustc_hash::{FxHashMap, FxHashSet};
use std::ffi::CString;

/// Gives common symbols their storage. Those of one name become one, of the greatest size and
/// alignment, unless an object has an ordinary definition. They take the place of weak ones.
fn allocate_commons(objects: &mut [Object]) {
    let mut extents = FxHashMap::<Vec<u8>, (u64, u64)>::default();
    for symbol in objects.iter().flat_map(|object| &object.symbols) {
        if let Definition::Common { align } = symbol.definition
            && symbol.binding == Binding::Global
        {
            let (most_size, most_align) = extents.entry(symbol.name.to_vec()).or_insert((0, 1));
            *most_size = symbol.size.max(*most_size);
            *most_align = align.max(*most_align);
        }
    }
    if !extents.is_empty() {
        for symbol in objects.iter().flat_map(|object| &object.symbols) {
            if symbol.binding == Binding::Global
                && matches!(
                    symbol.definition,
                    Definition::At { .. } | Definition::Absolute(_)
                )
            {
                extents.remove(&*symbol.name);
            }
        }
    }
    for object in objects {
        for symbol in &mut object.symbols {
            let Definition::Common { align } = symbol.definition else {
                continue;
            };
            let extent = if symbol.binding == Binding::Global {
                extents.remove(&*symbol.name)
            } else {
                Some((symbol.size, align))
            };
            let Some((size, align)) = extent else {
                symbol.definition = Definition::Undefined;
                continue;
            };
            symbol.definition = Definition::At {
                unit: object.units.len() as u32,
                fragment: 0,
                offset: 0,
            };
            let zeros = Fragment {
                size,
                ..Fragment::new(Section::named(".bss"), align, vec![], vec![])
            };
            object.units.push(Unit {
                fragments: smallvec::smallvec![zeros],
                ..Unit::default()
            });
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Value {
    Address(usize),
    /// An offset in the block of the program's thread-locals.
    ThreadLocal(usize),
    /// A library's thread-local, by the address of its [`Storage`].
    ForeignThreadLocal(usize),
}

/// A relocation of an object, and its place in the mapping.
struct Pending {
    object: usize,
    offset: usize,
    reloc: PlacedReloc,
}

struct Linker<'l> {
    architecture: &'static dyn Architecture,
    layouts: &'l [Layout<'l>],
    provided: &'l [(&'l str, usize)],
    plan: Plan,
    memory: &'l mut [u8],
    base: usize,
    /// The object and symbol that define each exported name.
    exports: FxHashMap<&'l [u8], (usize, u32)>,
    /// By object, then by symbol.
    values: Vec<Vec<Option<Value>>>,
    entries: FxHashMap<Value, usize>,
    stubs: FxHashMap<usize, usize>,
    next_entry: usize,
    own_storage: Option<usize>,
    resolvers: Vec<(usize, usize)>,
    unresolved: Vec<String>,
}

/// With `load_libraries`, the exports are shown to the dynamic loader. The libraries' constructors
/// may use the program, so all that does not refer to a library is linked before they run.
pub fn link(
    mut objects: Vec<Object>,
    provided: &[(&str, usize)],
    load_libraries: Option<&dyn Fn() -> Result<(), Error>>,
) -> Result<Program, Error> {
    let architecture = objects
        .first()
        .ok_or_else(|| Error::Unresolved(vec!["main".into()]))?
        .architecture;
    let outermost_call = outermost_call_of(architecture)?;
    for object in &objects {
        outermost_call_of(object.architecture)?;
    }
    let mut layouts = Vec::new();
    let mut unwind_tables = Vec::new();
    allocate_commons(&mut objects);
    for object in objects {
        let mut layout = Layout::new(object)?;
        unwind_tables.push(tables::add_unwind_tables(&mut layout)?);
        layouts.push(layout);
    }
    let plan = plan(&layouts)?;
    let mut owner = memmap2::MmapMut::map_anon(plan.size + plan.align)
        .map_err(|error| Error::System(error.to_string()))?;
    // An error frees the mapping. After that, only `Program::unload` does.
    let mapping = &mut owner[..];
    let skipped = mapping.as_ptr().align_offset(plan.align);
    let memory = &mut mapping[skipped..];
    let mut linker = Linker {
        architecture,
        layouts: &layouts,
        provided,
        base: memory.as_ptr() as usize,
        memory,
        exports: exports(&layouts)?,
        values: layouts
            .iter()
            .map(|layout| vec![None; layout.object.symbols.len()])
            .collect(),
        entries: FxHashMap::default(),
        stubs: FxHashMap::default(),
        next_entry: plan.table + ENTRY_SIZE,
        own_storage: None,
        resolvers: Vec::new(),
        unresolved: Vec::new(),
        plan,
    };
    linker.copy_sections();
    let mut relocs = linker.relocs();
    if let Some(load_libraries) = load_libraries {
        linker.publish()?;
        let (ready, waiting) = relocs
            .into_iter()
            .partition(|reloc| linker.is_at_hand(reloc));
        linker.relocate_all(ready)?;
        linker.allow(libc::PROT_WRITE)?;
        load_libraries()?;
        relocs = waiting;
    }
    linker.relocate_all(relocs)?;
    let mut program = linker.program(outermost_call);
    linker.allow(libc::PROT_NONE)?;
    for (sections, table) in linker.plan.sections.iter().zip(unwind_tables) {
        if let Some(table) = table {
            let table = linker.base + sections[table as usize];
            host::register_frames(table);
            program.resources.frames.push(table);
        }
    }
    let Linker { plan, base, .. } = linker;
    for (layout, sections) in layouts.into_iter().zip(plan.sections) {
        if layout.object.debug_info.is_some() || debugger::is_watching() {
            let addresses: Vec<u64> = sections
                .iter()
                .map(|offset| (base + offset) as u64)
                .collect();
            let object = elf::describe_loaded(layout, &addresses);
            let object = object.map_err(|error| Error::System(error.to_string()))?;
            program
                .resources
                .descriptions
                .extend(debugger::register(object));
        }
    }
    program.resources.mapping = Some(std::mem::ManuallyDrop::new(owner));
    Ok(program)
}

fn outermost_call_of(architecture: &dyn Architecture) -> Result<OutermostCall, Error> {
    let refusal = || {
        format!(
            "this machine cannot run code for {} Linux",
            architecture.name()
        )
    };
    architecture
        .outermost_call()
        .ok_or_else(|| Error::System(refusal()))
}

fn exports<'l>(layouts: &'l [Layout<'l>]) -> Result<FxHashMap<&'l [u8], (usize, u32)>, Error> {
    let mut exports: FxHashMap<&[u8], (usize, u32)> = FxHashMap::default();
    let is_strong = |(object, index): (usize, u32)| {
        let layout = &layouts[object];
        let grouped = layout
            .place_of_symbol(index)
            .is_some_and(|at| layout.sections[at.section as usize].section.group.is_some());
        layout.object.symbols[index as usize].binding == Binding::Global && !grouped
    };
    for (object, layout) in layouts.iter().enumerate() {
        for (index, symbol) in (0..).zip(&layout.object.symbols) {
            if symbol.definition == Definition::Undefined
                || !matches!(symbol.binding, Binding::Global | Binding::Weak)
            {
                continue;
            }
            let known = exports.entry(&symbol.name).or_insert((object, index));

            match (is_strong(*known), is_strong((object, index))) {
                (true, true) if *known != (object, index) => {
                    return Err(Error::Duplicate(lossy(&symbol.name)));
                }
                (false, true) => *known = (object, index),
                _ => {}
            }
        }
    }
    Ok(exports)
}

impl Linker<'_> {
    fn write(&mut self, offset: usize, bytes: &[u8]) {
        self.memory[offset..][..bytes.len()].copy_from_slice(bytes);
    }

    fn publish(&mut self) -> Result<(), Error> {
        let mut visible = Vec::new();
        for (object, layout) in self.layouts.iter().enumerate() {
            for (index, symbol) in (0..).zip(&layout.object.symbols) {
                if symbol.visibility != Visibility::Hidden
                    && self.exports.get(&*symbol.name) == Some(&(object, index))
                    && let Value::Address(address) = self.value(object, index)
                {
                    visible.push((&*symbol.name, address));
                }
            }
        }
        super::exports::publish(self.architecture.elf().machine, &visible)
    }

    fn copy_sections(&mut self) {
        for (object, layout) in self.layouts.iter().enumerate() {
            for (index, placed) in layout.sections.iter().enumerate() {
                let start = self.plan.sections[object][index];
                for (offset, bytes) in layout.runs(placed) {
                    self.write(start + offset as usize, bytes);
                }
            }
        }
    }

    fn relocs(&self) -> Vec<Pending> {
        let mut relocs = Vec::new();
        for (object, layout) in self.layouts.iter().enumerate() {
            for (placed, &start) in layout.sections.iter().zip(&self.plan.sections[object]) {
                if placed.section.has(Section::ALLOC) {
                    layout.for_each_reloc(placed, |reloc| {
                        relocs.push(Pending {
                            object,
                            offset: start + reloc.offset as usize,
                            reloc,
                        })
                    });
                }
            }
        }
        relocs
    }

    /// Whether the target of a relocation is known without loading a library.
    fn is_at_hand(&mut self, pending: &Pending) -> bool {
        let Anchor::Symbol(index) = pending.reloc.anchor else {
            return true;
        };
        let symbol = &self.layouts[pending.object].object.symbols[index as usize];
        let is_at_hand = self.values[pending.object][index as usize].is_some()
            || symbol.definition != Definition::Undefined
            || self.exports.contains_key(&*symbol.name)
            || &*symbol.name == b"__dso_handle"
            || host::symbol_at_hand(&symbol.name).is_some();
        if is_at_hand {
            self.value(pending.object, index);
        }
        is_at_hand
    }

    fn relocate_all(&mut self, relocs: Vec<Pending>) -> Result<(), Error> {
        let mut result = Ok(());
        for Pending {
            object,
            offset,
            reloc,
        } in relocs
        {
            if self.relocate(object, offset, reloc).is_none() && result.is_ok() {
                let layout = &self.layouts[object];
                result = Err(Error::OutOfReach(match reloc.anchor {
                    Anchor::Symbol(index) => lossy(&layout.object.symbols[index as usize].name),
                    Anchor::Section(index) => {
                        layout.sections[index as usize].section.name.to_string()
                    }
                }));
            }
        }
        self.unresolved.sort();
        self.unresolved.dedup();
        if self.unresolved.is_empty() {
            result
        } else {
            Err(Error::Unresolved(std::mem::take(&mut self.unresolved)))
        }
    }

    fn value_at(&self, object: usize, section: u32, offset: u64) -> Value {
        let offset = self.plan.sections[object][section as usize].wrapping_add(offset as usize);
        match self.layouts[object].sections[section as usize]
            .section
            .has(Section::THREAD_LOCAL)
        {
            true => Value::ThreadLocal(offset.wrapping_sub(self.plan.thread_locals.start)),
            false => Value::Address(self.base.wrapping_add(offset)),
        }
    }

    fn value(&mut self, object: usize, index: u32) -> Value {
        if let Some(value) = self.values[object][index as usize] {
            return value;
        }
        let layout = &self.layouts[object];
        let symbol = &layout.object.symbols[index as usize];
        let local = matches!(symbol.binding, Binding::Private | Binding::Local);
        let definer = if local {
            None
        } else {
            self.exports.get(&*symbol.name).copied()
        };
        let value = match (definer, layout.place_of_symbol(index), symbol.definition) {
            (Some(other), ..) if other != (object, index) => self.value(other.0, other.1),
            (_, Some(place), _) => match self.value_at(object, place.section, place.offset) {
                Value::Address(resolver) if symbol.kind == SymbolKind::Indirect => {
                    let entry = self.new_entry([0, 0]);
                    self.resolvers.push((resolver, entry));
                    Value::Address(self.stub_through(entry))
                }
                value => value,
            },
            (.., Definition::Absolute(value)) => Value::Address(value as usize),
            _ => self.outside(symbol).unwrap_or_else(|| {
                if symbol.binding != Binding::Weak {
                    self.unresolved.push(lossy(&symbol.name));
                }
                Value::Address(0)
            }),
        };
        *self.values[object][index as usize].insert(value)
    }

    /// Finds a symbol that no object defines.
    fn outside(&self, symbol: &Symbol) -> Option<Value> {
        let name = &*symbol.name;
        let bounds_of = |wanted: &[u8]| {
            let sections = self
                .layouts
                .iter()
                .zip(&self.plan.sections)
                .flat_map(|(layout, at)| layout.sections.iter().zip(at));
            let named = sections.filter(|(placed, _)| placed.section.name.as_bytes() == wanted);
            let bounds =
                named.map(|(placed, &at)| (self.base + at, self.base + at + placed.size as usize));
            bounds.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
        };
        let address = (self
            .provided
            .iter()
            .find(|given| given.0.as_bytes() == name)
            .map(|given| given.1))
        .or_else(|| (name == b"__dso_handle").then_some(self.base + self.plan.table))
        .or_else(|| Some(bounds_of(name.strip_prefix(b"__start_")?)?.0))
        .or_else(|| Some(bounds_of(name.strip_prefix(b"__stop_")?)?.1))
        .or_else(|| host::symbol(name))?;
        Some(match symbol.kind {
            SymbolKind::ThreadLocal => {
                Value::ForeignThreadLocal(leak(Storage::Foreign(CString::new(name).ok()?)))
            }
            _ => Value::Address(address),
        })
    }

    fn new_entry(&mut self, words: [usize; 2]) -> usize {
        self.write(
            self.next_entry,
            words.map(usize::to_le_bytes).as_flattened(),
        );
        self.next_entry += ENTRY_SIZE;
        self.base + self.next_entry - ENTRY_SIZE
    }

    /// The address of the table entry for a value.
    fn entry(&mut self, value: Value) -> Option<usize> {
        if let Some(&entry) = self.entries.get(&value) {
            return Some(entry);
        }
        let words = match value {
            Value::Address(address) | Value::ForeignThreadLocal(address) => [address, 0],
            Value::ThreadLocal(offset) => [self.own_storage()?, offset],
        };
        let mut entry = self.new_entry(words);
        if let Some(resolver) = host::descriptor_resolver()
            && !matches!(value, Value::Address(_))
        {
            entry = self.new_entry([resolver, entry]);
        }
        self.entries.insert(value, entry);
        Some(entry)
    }

    fn own_storage(&mut self) -> Option<usize> {
        if self.own_storage.is_none() {
            let image = (self.base + self.plan.thread_locals.start) as *const u8;
            let initialized = self.plan.thread_locals.len();
            let layout = std::alloc::Layout::from_size_align(
                initialized.max(1),
                self.plan.thread_local_align,
            )
            .ok()?;
            self.own_storage = Some(leak(Storage::Own {
                key: thread_local::new_key()?,
                image,
                initialized,
                layout,
            }));
        }
        self.own_storage
    }

    /// The address of code that jumps to where a table entry points.
    fn stub_through(&mut self, entry: usize) -> usize {
        let next = self.plan.stubs + self.stubs.len() * STUB_SIZE;
        let offset = *self.stubs.entry(entry).or_insert(next);
        self.write(
            offset,
            &self
                .architecture
                .stub((self.base + offset) as u64, entry as u64),
        );
        self.base + offset
    }

    /// Fails if the field cannot hold the value.
    fn relocate(&mut self, object: usize, offset: usize, reloc: PlacedReloc) -> Option<()> {
        let value = match reloc.anchor {
            Anchor::Symbol(index) => self.value(object, index),
            Anchor::Section(section) => self.value_at(object, section, 0),
        };
        let inside = self.base..self.base + self.plan.size;
        let address = match (self.architecture.reloc(reloc.kind).route, value) {
            (Route::ThreadLocalPair, Value::ThreadLocal(_) | Value::ForeignThreadLocal(_))
            | (Route::Table, Value::Address(_)) => self.entry(value)?,
            (Route::Stub, Value::Address(address)) if !inside.contains(&address) => {
                let entry = self.entry(value)?;
                self.stub_through(entry)
            }
            (Route::Direct | Route::Stub, Value::Address(address)) => address,
            _ => return None,
        };
        let address = (address as u64).wrapping_add_signed(reloc.addend);
        let place = (self.base + offset) as u64;
        if self
            .architecture
            .patch(reloc.kind, &mut self.memory[offset..], place, address)
        {
            Some(())
        } else {
            None
        }
    }

    /// The functions in the sections of some kinds, in the order of their priorities.
    fn listed_functions(&self, kinds: &[SectionKind]) -> Vec<usize> {
        let mut functions = Vec::new();
        let mut earlier_groups = FxHashSet::default();
        for (layout, starts) in self.layouts.iter().zip(&self.plan.sections) {
            for (placed, &start) in layout.sections.iter().zip(starts) {
                let Section {
                    name, kind, group, ..
                } = &placed.section;
                let Some(rank) = kinds.iter().position(|wanted| wanted == kind) else {
                    continue;
                };
                let group = group.map(|group| &layout.object.groups[group as usize]);
                if group
                    .is_some_and(|group| group.deduplicate && earlier_groups.contains(group.name))
                {
                    continue;
                }
                let priority = name
                    .rsplit('.')
                    .next()
                    .and_then(|digits| digits.parse().ok())
                    .unwrap_or(u32::MAX);
                let (words, _) = self.memory[start..][..placed.size as usize].as_chunks();
                functions.extend(
                    words
                        .iter()
                        .map(|&word| ((rank, priority), usize::from_le_bytes(word))),
                );
            }
            if self.layouts.len() > 1 {
                earlier_groups.extend(layout.object.groups.iter().map(|group| group.name));
            }
        }
        functions.sort_by_key(|function| function.0);
        functions
            .into_iter()
            .map(|function| function.1)
            .filter(|&address| address != 0)
            .collect()
    }

    fn program(&mut self, outermost_call: OutermostCall) -> Program {
        let mut symbols = FxHashMap::default();
        let mut functions = Vec::new();
        for (object, layout) in self.layouts.iter().enumerate() {
            for (index, symbol) in (0..).zip(&layout.object.symbols) {
                if self.exports.get(&*symbol.name) == Some(&(object, index))
                    && let Value::Address(address) = self.value(object, index)
                {
                    symbols.insert(symbol.name.to_vec(), address);
                }
                if let Some(place) = layout.place_of_symbol(index)
                    && symbol.kind == SymbolKind::Function
                {
                    let address = self.base
                        + self.plan.sections[object][place.section as usize]
                        + place.offset as usize;
                    functions.push((address, symbol.size, symbol.name.to_vec()));
                }
            }
        }
        Program {
            outermost_call,
            symbols,
            functions,
            constructors: self
                .listed_functions(&[SectionKind::EarlyConstructors, SectionKind::Constructors]),
            destructors: self.listed_functions(&[SectionKind::Destructors]),
            resolvers: std::mem::take(&mut self.resolvers),
            resources: self.resources(),
        }
    }

    fn resources(&self) -> Resources {
        let foreign = self
            .values
            .iter()
            .flatten()
            .filter_map(|value| match value {
                Some(Value::ForeignThreadLocal(storage)) => Some(*storage),
                _ => None,
            });
        let mut symbols = self
            .layouts
            .iter()
            .flat_map(|layout| &layout.object.symbols);
        Resources {
            storages: foreign.chain(self.own_storage).collect(),
            handle: self.base + self.plan.table,
            is_pinned: symbols.any(|symbol| {
                symbol.definition == Definition::Undefined && keeps_callbacks(&symbol.name)
            }),
            ..Resources::default()
        }
    }

    /// Gives the code and the constants their permissions, and some more.
    fn allow(&self, more: libc::c_int) -> Result<(), Error> {
        let code = 0..self.plan.constants.start;
        host::flush_instructions(&self.memory[code.clone()]);
        for (range, access) in [
            (code, libc::PROT_READ | libc::PROT_EXEC),
            (self.plan.constants.clone(), libc::PROT_READ),
        ] {
            // qemu refuses an empty range, which Linux takes.
            if range.is_empty() {
                continue;
            }
            // SAFETY: the range is in our mapping, starts on a page, and is written again only if `more` allows it.
            if unsafe {
                libc::mprotect(
                    (self.base + range.start) as *mut _,
                    range.len(),
                    access | more,
                )
            } != 0
            {
                return Err(Error::System(format!(
                    "cannot make code executable: {}",
                    std::io::Error::last_os_error()
                )));
            }
        }
        Ok(())
    }
}

fn leak(storage: Storage) -> usize {
    Box::into_raw(Box::new(storage)) as usize
}
