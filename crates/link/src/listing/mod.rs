//! Prints an object as assembly that GNU `as` accepts.
//!
//! Code is disassembled. The assembler may choose other encodings, so every place in code that
//! anything refers to gets a label, and tables hold differences of labels, never offsets.

mod code;
mod debug_info;
mod exceptions;

use crate::layout::Layout;
use crate::tables::{needs_protection_note, protection_note};
use crate::*;
use irmill_object::*;
use rustc_hash::{FxHashMap, FxHashSet};
use std::fmt::Write;

/// A unit and one of its fragments.
type Member = (u32, u32);

/// Appends a formatted line. Writing to a string cannot fail.
macro_rules! line {
    ($listing:expr, $($format:tt)*) => {{
        let _ = writeln!($listing.out, $($format)*);
    }};
}
use line;

struct Listing<'l> {
    layout: &'l Layout<'l>,
    syntax: Syntax,
    out: String,
    /// The symbols that each fragment defines, with their offsets, in order.
    defined: FxHashMap<Member, Vec<(u64, u32)>>,
    referenced: FxHashSet<u32>,
    /// The symbols that exception tables reach through a pointer, numbered by their first use.
    pointers: FxHashMap<String, usize>,

    /// By unit.
    annotations: FxHashMap<u32, debug_info::Annotations>,
}

pub fn write_listing(object: Object, out: &mut dyn std::io::Write) -> std::io::Result<()> {
    write_listing_in(Syntax::Gnu, object, out)
}

pub fn write_listing_in(
    syntax: Syntax,
    object: Object,
    out: &mut dyn std::io::Write,
) -> std::io::Result<()> {
    let layout = Layout::new(object)?;
    let mut defined: FxHashMap<Member, Vec<(u64, u32)>> = FxHashMap::default();
    for (index, symbol) in (0..).zip(&layout.object.symbols) {
        if let Definition::At {
            unit,
            fragment,
            offset,
        } = symbol.definition
        {
            defined
                .entry((unit, fragment))
                .or_default()
                .push((offset, index));
        }
    }

    let mut debug = crate::tables::debug_sections(&layout.object, Destination::Listing)?;
    let mut listing = Listing {
        layout: &layout,
        syntax,
        out: String::new(),
        defined,
        referenced: FxHashSet::default(),
        pointers: FxHashMap::default(),

        annotations: debug_info::annotations(&mut debug),
    };
    let mut flush = |listing: &mut Listing| {
        let written = out.write_all(listing.out.as_bytes());
        listing.out.clear();
        written
    };
    listing.out += layout.object.architecture.listing_header(syntax);
    line!(listing, "\t.file\t{}", quoted(layout.object.source_name));
    listing.source_files(&debug);
    let mut current = None;
    for (unit, contents) in (0..).zip(&layout.object.units) {
        for fragment in 0..contents.fragments.len() as u32 {
            let section = layout.place((unit, fragment)).section;
            if current.replace(section) != Some(section) {
                listing.section(&layout.sections[section as usize].section, Some(section));
            }
            listing.fragment((unit, fragment));
        }
        for (index, frame) in contents.frames.iter().enumerate() {
            if let Some(table) = &frame.exceptions {
                listing.exception_table(unit, index, frame, table);
                current = None;
            }
        }
        if listing.out.len() > 1 << 16 {
            flush(&mut listing)?;
        }
    }
    listing.debug_sections(&debug);
    listing.trailer();
    flush(&mut listing)
}

fn quoted(bytes: &[u8]) -> String {
    let mut text = String::from('"');
    for &byte in bytes {
        match byte {
            b'"' | b'\\' => text.extend(['\\', byte as char]),
            b' '..=b'~' => text.push(byte as char),
            _ => text += &format!("\\{byte:03o}"),
        }
    }
    text + "\""
}

/// A symbol or section name, in quotes if the assembler needs them. Inside them it takes any
/// character as it is.
fn identifier(name: &[u8]) -> String {
    let plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.$".contains(byte);
    let text = lossy(name);
    if name.iter().all(plain) && !matches!(name.first(), None | Some(b'0'..=b'9' | b'$')) {
        return text;
    }
    format!(
        "\"{}\"",
        text.replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('\n', "\\n")
    )
}

fn label((unit, fragment): Member, offset: i64) -> String {
    format!(".L{unit}_{fragment}_{offset}")
}

fn sized_directive(bytes: usize) -> &'static str {
    ["byte", "short", "long", "quad"][bytes.ilog2() as usize]
}

fn with_addend(text: String, addend: i64) -> String {
    if addend == 0 {
        text
    } else {
        format!("{text}{addend:+}")
    }
}

impl Listing<'_> {
    fn symbol_name(&self, index: u32) -> String {
        let symbol = &self.layout.object.symbols[index as usize];
        match symbol.binding {
            Binding::Private if !symbol.name.starts_with(b".L") => {
                identifier(&[b".L.", &*symbol.name].concat())
            }
            _ if self.layout.object.architecture.is_reserved(&symbol.name) => quoted(&symbol.name),
            _ => identifier(&symbol.name),
        }
    }

    /// The expression for a target and a distance from it.
    fn expression(&mut self, unit: u32, target: Target, modifier: &str, addend: i64) -> String {
        match (target, self.layout.anchor(unit, target).0) {
            (Target::Fragment(fragment), _)
                if self.is_code((unit, fragment)) && self.is_inside((unit, fragment), addend) =>
            {
                label((unit, fragment), addend) + modifier
            }
            (Target::Fragment(fragment), _) => {
                with_addend(label((unit, fragment), 0) + modifier, addend)
            }
            (_, Anchor::Symbol(index)) => {
                self.referenced.insert(index);
                with_addend(self.symbol_name(index) + modifier, addend)
            }
            (_, Anchor::Section(_)) => unreachable!("only fragments are anchored to sections"),
        }
    }

    fn is_code(&self, member: Member) -> bool {
        self.layout.fragment(member).section.has(Section::EXECUTE)
    }

    fn is_inside(&self, member: Member, offset: i64) -> bool {
        (0..=self.layout.fragment(member).size as i64).contains(&offset)
    }

    fn section(&mut self, section: &Section, index: Option<u32>) {
        let letters = [
            ('a', section.has(Section::ALLOC)),
            ('w', section.has(Section::WRITE)),
            ('x', section.has(Section::EXECUTE)),
            ('T', section.has(Section::THREAD_LOCAL)),
            ('R', section.has(Section::RETAIN)),
            ('e', section.has(Section::EXCLUDE)),
            ('l', section.has(Section::LARGE)),
            ('o', section.associated.is_some()),
            ('G', section.group.is_some()),
        ];
        let flags: String = letters
            .iter()
            .filter(|letter| letter.1)
            .map(|letter| letter.0)
            .collect();
        let unwind_type = self.layout.object.architecture.elf().unwind_section;
        let kind = match section.kind {
            SectionKind::Bytes => "progbits",
            SectionKind::Note => "note",
            SectionKind::Zeros => "nobits",
            SectionKind::Constructors => "init_array",
            SectionKind::Destructors => "fini_array",
            SectionKind::EarlyConstructors => "preinit_array",
            SectionKind::Unwind if unwind_type == object::elf::SHT_PROGBITS.0 => "progbits",
            SectionKind::Unwind => "unwind",
        };
        let mut text = format!(
            "{},\"{flags}\",@{kind}",
            identifier(section.name.as_bytes())
        );
        if let Some(symbol) = section.associated {
            text += &format!(",{}", self.symbol_name(symbol));
        }
        if let Some(group) = section
            .group
            .map(|group| &self.layout.object.groups[group as usize])
        {
            text += &format!(
                ",{}{}",
                identifier(group.name),
                if group.deduplicate { ",comdat" } else { "" }
            );
        }
        // The assembler refuses one name with two sets of flags, unless the sections are numbered.
        if let Some(index) = index
            && section.flags != Section::named(section.name.clone()).flags
        {
            text += &format!(",unique,{index}");
        }
        line!(self, "\t.section\t{text}");
    }

    fn attributes(&mut self, index: u32) {
        let symbol = &self.layout.object.symbols[index as usize];
        let name = self.symbol_name(index);
        let defined = symbol.definition != Definition::Undefined;
        match symbol.binding {
            Binding::Global if defined => line!(self, "\t.globl\t{name}"),
            Binding::Weak => line!(self, "\t.weak\t{name}"),
            _ => {}
        }
        match symbol.visibility {
            Visibility::Default => {}
            Visibility::Hidden => line!(self, "\t.hidden\t{name}"),
            Visibility::Protected => line!(self, "\t.protected\t{name}"),
        }
        let kind = match symbol.kind {
            _ if !defined || symbol.binding == Binding::Private => return,
            SymbolKind::Unknown => return,
            SymbolKind::Data => "object",
            SymbolKind::Function => "function",
            SymbolKind::ThreadLocal => "tls_object",
            SymbolKind::Indirect => "gnu_indirect_function",
        };
        line!(self, "\t.type\t{name},@{kind}");
    }

    fn fragment(&mut self, member: Member) {
        let fragment = self.layout.fragment(member);
        let symbols = self.defined.remove(&member).unwrap_or_default();
        for &(_, index) in symbols.iter() {
            self.attributes(index);
        }
        if fragment.align > 1 {
            line!(self, "\t.p2align\t{}", fragment.align.ilog2());
        }
        let (inside, outside): (Vec<_>, Vec<_>) =
            symbols.iter().partition(|symbol| symbol.0 <= fragment.size);
        let mut marks: Vec<_> = inside
            .iter()
            .map(|&(at, index)| (at, self.symbol_name(index) + ":"))
            .collect();
        if self.is_code(member) {
            self.code(member, marks);
        } else {
            if symbols.is_empty()
                || self.layout.object.units[member.0 as usize].fragments.len() > 1
                || !outside.is_empty()
            {
                marks.insert(0, (0, label(member, 0) + ":"));
            }
            marks.sort_by_key(|mark| mark.0);
            let mut at = 0;
            for (offset, text) in marks {
                self.data(member, at..offset);
                line!(self, "{text}");
                at = offset;
            }
            self.data(member, at..fragment.size);
        }
        for (offset, index) in outside {
            line!(
                self,
                "\t.set\t{}, {}",
                self.symbol_name(index),
                with_addend(label(member, 0), offset as i64)
            );
        }
        for (offset, index) in symbols {
            let symbol = &self.layout.object.symbols[index as usize];
            let name = self.symbol_name(index);
            match symbol.size {
                _ if symbol.binding == Binding::Private => {}
                0 => {}
                size if self.is_code(member) && offset + size == fragment.size => {
                    line!(self, "\t.size\t{name}, .-{name}")
                }
                size => line!(self, "\t.size\t{name}, {size}"),
            }
        }
    }

    fn data(&mut self, member: Member, range: std::ops::Range<u64>) {
        let fragment = self.layout.fragment(member);
        let first = fragment
            .relocs
            .partition_point(|reloc| u64::from(reloc.offset) < range.start);
        let mut at = range.start;
        for reloc in fragment.relocs[first..]
            .iter()
            .take_while(|reloc| u64::from(reloc.offset) < range.end)
        {
            self.numbers(member, at..reloc.offset.into());
            let info = self.layout.object.architecture.reloc(reloc.kind);
            let directive = sized_directive(info.width);
            let minus_here = if info.is_relative && info.modifier.is_empty() {
                let into_table = reloc.offset - fragment.origin(reloc.offset);
                with_addend("-.".into(), into_table.into())
            } else {
                String::new()
            };
            let value = self.expression(member.0, reloc.target, info.modifier, reloc.addend);
            line!(self, "\t.{directive}\t{value}{minus_here}");
            at = u64::from(reloc.offset) + info.width as u64;
        }
        self.numbers(member, at..range.end.max(at));
    }

    /// Prints a range that has no relocations.
    fn numbers(&mut self, member: Member, range: std::ops::Range<u64>) {
        let fragment = self.layout.fragment(member);
        let before = |offset: u64| {
            fragment
                .differences
                .partition_point(|field| u64::from(field.offset) < offset)
        };
        let mut at = range.start;
        for field in &fragment.differences[before(range.start)..before(range.end)] {
            self.bytes(&fragment.bytes, at..field.offset.into());
            let to = self.expression(member.0, field.to, "", field.addend);
            let from = self.expression(member.0, field.from, "", 0);
            line!(
                self,
                "\t.{}\t{to}-{from}",
                sized_directive(field.width.into())
            );
            at = u64::from(field.offset) + u64::from(field.width);
        }
        self.bytes(&fragment.bytes, at..range.end.max(at));
    }

    /// Prints a range of some bytes, of which those past the end are zeros.
    fn bytes(&mut self, all: &[u8], range: std::ops::Range<u64>) {
        let clamp = |offset: u64| offset.min(all.len() as u64) as usize;
        let bytes = &all[clamp(range.start)..clamp(range.end)];
        let bytes = &bytes[..bytes
            .iter()
            .rposition(|&byte| byte != 0)
            .map_or(0, |last| last + 1)];
        for row in bytes.chunks(64) {
            if row.len() > 3
                && row.iter().filter(|byte| byte.is_ascii_graphic()).count() > row.len() / 2
            {
                line!(self, "\t.ascii\t{}", quoted(row));
            } else {
                line!(
                    self,
                    "\t.byte\t{}",
                    row.iter().map(u8::to_string).collect::<Vec<_>>().join(",")
                );
            }
        }
        match range.end - range.start - bytes.len() as u64 {
            0 => {}
            zeros => line!(self, "\t.zero\t{zeros}"),
        }
    }

    fn trailer(&mut self) {
        if !self.pointers.is_empty() {
            self.section(&Section::named(".data.rel.ro"), None);
            line!(self, "\t.p2align\t3");
        }
        let mut pointers = Vec::from_iter(
            self.pointers
                .drain()
                .map(|(pointee, index)| (index, pointee)),
        );
        pointers.sort();
        for (index, pointee) in pointers {
            line!(self, ".Lpointer{index}:\n\t.quad\t{pointee}");
        }
        for (index, symbol) in (0..).zip(&self.layout.object.symbols) {
            match symbol.definition {
                Definition::At { .. } => continue,
                Definition::Undefined if !self.referenced.contains(&index) => continue,
                Definition::Undefined => {}
                Definition::Common { align } => {
                    line!(
                        self,
                        "\t.comm\t{},{},{align}",
                        self.symbol_name(index),
                        symbol.size
                    )
                }
                Definition::Absolute(value) => {
                    line!(self, "\t.set\t{}, {value}", self.symbol_name(index))
                }
            }
            self.attributes(index);
        }
        if needs_protection_note(self.layout) {
            let (section, note) = protection_note(&self.layout.object);
            self.section(&section, None);
            line!(self, "\t.p2align\t3");
            self.bytes(&note, 0..note.len() as u64);
        }
        let flags = if self.layout.object.has_trampolines {
            "x"
        } else {
            ""
        };
        line!(self, "\t.section\t.note.GNU-stack,\"{flags}\",@progbits");
    }
}
