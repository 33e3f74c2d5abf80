//! What has been assembled so far: fragments, symbols, and the fields that wait for a value.

use crate::expression::{Value, split_name};
use crate::literals::Literal;
use crate::source::split_word;
use crate::{Assembly, Dialect, InstructionSet, Result};
use irmill_object::*;
use rustc_hash::{FxHashMap, FxHashSet};

/// Starts the names of numbered labels and of `.`, which no symbol can have.
pub(crate) const ANONYMOUS: char = '\u{1}';
const LARGEST_FRAGMENT: usize = 1 << 28;

/// How an instruction or a directive uses a field.
#[derive(Clone, Copy, PartialEq)]
pub enum Usage {
    Data,
    SignExtended,
    /// Relative to the end of the instruction, which is this far from the field.
    FromEnd(u32),
    Branch,
    /// Some bits of an instruction, which the architecture patches.
    Bits {
        kind: RelocKind,
        /// Whether they hold the plain distance from the instruction, which is known within a fragment.
        is_distance: bool,
    },
}

struct Fixup {
    fragment: usize,
    offset: u32,
    width: usize,
    usage: Usage,
    value: Value,
}

pub struct Output {
    pub(crate) set: &'static dyn InstructionSet,
    pub dialect: Dialect,
    pub unit: Unit,
    pub current: usize,
    pub previous: usize,
    pub section_stack: Vec<(usize, usize)>,
    /// The fragments of comdat sections. Making their symbols weak has the effect of a group.
    pub comdats: FxHashSet<usize>,
    /// The fragment of each section that was entered by its name.
    pub sections: FxHashMap<String, usize>,
    pub open_frame: Option<Frame>,
    pub frame_offset: i32,
    /// The frame's offset at each `.cfi_remember_state` that is still open.
    pub remembered_offsets: Vec<i32>,
    pub loose_steps: Vec<(u32, Cfi)>,
    /// The register that each name given by `.req` stands for.
    pub register_aliases: FxHashMap<String, String>,
    /// The constants that wait for a pool, and how many there have been.
    pub(crate) literals: Vec<Literal>,
    pub(crate) literal_count: usize,
    pub(crate) labels: FxHashMap<String, (usize, u32)>,
    equates: FxHashMap<String, Value>,
    declared: FxHashMap<String, usize>,
    /// How often each numbered label has been defined.
    numbered: FxHashMap<u32, u32>,
    fixups: Vec<Fixup>,
}

impl Output {
    pub(crate) fn new(set: &'static dyn InstructionSet, dialect: Dialect) -> Output {
        let mut unit = Unit::default();
        unit.fragments.push(Fragment::new(
            Section::named(".text"),
            1,
            Vec::new(),
            Vec::new(),
        ));
        Output {
            set,
            dialect,
            unit,
            current: 0,
            previous: 0,
            section_stack: Vec::new(),
            comdats: FxHashSet::default(),
            sections: FxHashMap::default(),
            open_frame: None,
            frame_offset: 0,
            remembered_offsets: Vec::new(),
            loose_steps: Vec::new(),
            register_aliases: FxHashMap::default(),
            literals: Vec::new(),
            literal_count: 0,
            labels: FxHashMap::default(),
            equates: FxHashMap::default(),
            declared: FxHashMap::default(),
            numbered: FxHashMap::default(),
            fixups: Vec::new(),
        }
    }

    pub fn fragment(&mut self) -> &mut Fragment {
        &mut self.unit.fragments[self.current]
    }

    pub fn offset(&self) -> u32 {
        self.unit.fragments[self.current].bytes.len() as u32
    }

    /// Fails if so many more bytes are too many.
    pub fn check_room(&self, bytes: usize) -> Result<()> {
        let room = LARGEST_FRAGMENT.saturating_sub(self.offset() as usize);
        if bytes > room {
            Err("the section is too large".into())
        } else {
            Ok(())
        }
    }

    /// Appends bytes that are not instructions.
    pub fn data(&mut self, bytes: &[u8], repeat: usize) -> Result<()> {
        self.check_room(bytes.len().saturating_mul(repeat))?;
        let start = self.offset();
        let fragment = self.fragment();
        fragment.bytes.extend(bytes.repeat(repeat));
        let end = fragment.bytes.len() as u32;
        match fragment.raw_ranges.last_mut() {
            Some(last) if last.end == start => last.end = end,
            _ => fragment.raw_ranges.push(start..end),
        }
        Ok(())
    }

    pub fn fix_up(&mut self, offset: u32, width: usize, usage: Usage, value: Value) {
        self.fixups.push(Fixup {
            fragment: self.current,
            offset,
            width,
            usage,
            value,
        });
    }

    pub fn declaration(&mut self, name: &str) -> &mut Declaration {
        let index = *self.declared.entry(name.into()).or_insert_with(|| {
            self.unit.declarations.push(Declaration {
                name: name.into(),
                ..Declaration::default()
            });
            self.unit.declarations.len() - 1
        });
        &mut self.unit.declarations[index]
    }

    pub fn is_defined(&self, name: &str) -> bool {
        self.labels.contains_key(name) || self.equates.contains_key(name)
    }

    pub fn numbered_label(&self, label: u32, forward: bool) -> Value {
        let count = self.numbered.get(&label).copied().unwrap_or(0) + u32::from(forward);
        Value {
            plus: Some(format!("{ANONYMOUS}{label}:{count}")),
            ..Value::default()
        }
    }

    pub fn symbol(&mut self, name: &str) -> Value {
        let mut name = name.to_owned();
        if name == "." {
            name = format!("{ANONYMOUS}.{}", self.labels.len());
            self.labels
                .insert(name.clone(), (self.current, self.offset()));
        }
        self.equates.get(&name).cloned().unwrap_or(Value {
            plus: Some(name),
            ..Value::default()
        })
    }

    pub fn equate(&mut self, name: &str, value: Value) {
        self.equates.insert(name.into(), value);
    }

    pub fn define_label(&mut self, name: &str) -> Result<()> {
        let fragment = self.current;
        let offset = self.offset();
        let name = match name.parse() {
            Ok(number) => {
                *self.numbered.entry(number).or_default() += 1;
                self.numbered_label(number, false).plus.unwrap_or_default()
            }
            Err(_) => {
                self.declaration(name).value = Some(DeclaredValue::At {
                    fragment: fragment as u32,
                    offset: offset.into(),
                });
                name.to_owned()
            }
        };
        self.labels
            .insert(name.clone(), (fragment, offset))
            .map_or(Ok(()), |_| Err(format!("'{name}' is defined twice")))
    }

    /// Defines the labels that start a statement, and returns the rest.
    pub fn take_labels<'s>(&mut self, mut line: &'s str) -> Result<&'s str> {
        while let (name, rest) = split_name(line)
            && let Some(rest) = rest.trim_start().strip_prefix(':')
            && !name.is_empty()
        {
            self.define_label(name)?;
            line = rest.trim_start();
        }
        Ok(line)
    }

    pub fn statement(&mut self, line: &str) -> Result<()> {
        let (name, rest) = split_name(line);
        if let Some(value) = rest.trim_start().strip_prefix('=') {
            return self.directive(".set", &format!("\"{name}\",{value}"));
        }
        let (word, operands) = split_word(line);
        if word.starts_with('.') {
            self.directive(&word.to_ascii_lowercase(), operands)
        } else {
            self.set.instruction(self, line)
        }
    }

    /// Replaces the difference of two labels in one fragment by its value.
    pub fn folded(&self, value: Value) -> Value {
        let place = |name: &Option<String>| self.labels.get(name.as_ref()?).copied();
        match (place(&value.plus), place(&value.minus)) {
            (Some(plus), Some(minus)) if plus.0 == minus.0 => {
                let constant = value
                    .constant
                    .wrapping_add(i64::from(plus.1) - i64::from(minus.1));
                Value {
                    constant,
                    plus: None,
                    minus: None,
                    ..value
                }
            }
            _ => value,
        }
    }

    /// Where a name is, if every reference to it means the label here.
    fn local_place(&self, name: &str) -> Option<(usize, u32)> {
        let exported = |&index: &usize| {
            matches!(
                self.unit.declarations[index].binding,
                Some(Binding::Global | Binding::Weak)
            )
        };
        if self.declared.get(name).is_some_and(exported) {
            return None;
        }
        self.labels.get(name).copied()
    }

    fn resolve(
        &mut self,
        Fixup {
            fragment,
            offset,
            width,
            usage,
            mut value,
        }: Fixup,
    ) -> Result<()> {
        if let Some(late) = value.plus.as_ref().and_then(|name| self.equates.get(name))
            && value.minus.is_none()
        {
            value = Value {
                constant: value.constant.wrapping_add(late.constant),
                modifier: value.modifier,
                ..late.clone()
            };
        }
        let value = self.folded(value);
        if let Usage::Bits { kind, is_distance } = usage {
            return self.resolve_bits((fragment, offset), kind, is_distance, value);
        }
        let to_end = match usage {
            Usage::Branch => Some(width as i64),
            Usage::FromEnd(distance) => Some(distance.into()),
            _ => None,
        };
        let from = match value.minus.as_ref().map(|name| self.labels.get(name)) {
            None => to_end,
            Some(Some(&(home, at))) if home == fragment && to_end.is_none() => {
                Some(i64::from(at) - i64::from(offset))
            }
            Some(_) => return Err("a subtracted label must be in the same section".into()),
        };
        let mut addend = value.constant.wrapping_sub(from.unwrap_or(0));
        let target = match value
            .plus
            .as_ref()
            .map(|name| (name, self.local_place(name)))
        {
            None if from.is_some() => return Err("a relative field needs a symbol".into()),
            None => None,
            Some((_, Some((home, at))))
                if value
                    .modifier
                    .as_deref()
                    .is_none_or(|modifier| modifier == "plt") =>
            {
                let known = home == fragment && from.is_some();
                addend += i64::from(at) - if known { i64::from(offset) } else { 0 };
                (!known).then_some(Target::Fragment(home as u32))
            }
            Some((name, _)) => Some(self.named_target(name)?),
        };
        let fragment = &mut self.unit.fragments[fragment];
        let Some(target) = target else {
            let spare = addend >> (8 * width - 1);
            if !(-1..=i64::from(from.is_none())).contains(&spare) {
                return Err(format!("{addend} does not fit in {width} bytes"));
            }
            fragment.bytes[offset as usize..][..width]
                .copy_from_slice(&addend.to_le_bytes()[..width]);
            return Ok(());
        };
        let modifier = value.modifier.as_deref();
        let kind = match self.set.reloc_kind(modifier, width, usage, from.is_some()) {
            Some(own) => own,
            None => common_reloc_kind(modifier, width, from.is_some())?,
        };
        fragment.bytes[offset as usize..][..width].fill(0);
        fragment.relocs.push(Reloc {
            offset,
            kind,
            target,
            addend,
        });
        Ok(())
    }

    fn named_target(&mut self, name: &str) -> Result<Target> {
        let Some(anonymous) = name.strip_prefix(ANONYMOUS) else {
            return Ok(self.unit.name(name.to_owned()));
        };
        Err(match anonymous.split_once(':') {
            Some((number, _)) if !self.labels.contains_key(name) => {
                format!("the label {number} is not defined")
            }
            _ => "this relocation needs a symbol with a name".into(),
        })
    }

    fn resolve_bits(
        &mut self,
        (fragment, offset): (usize, u32),
        kind: RelocKind,
        is_distance: bool,
        value: Value,
    ) -> Result<()> {
        if value.minus.is_some() || value.modifier.is_some() {
            return Err("an instruction can refer only to a symbol plus a constant".into());
        }
        let info = self.set.reloc(kind);
        let is_plain = matches!(info.route, Route::Direct | Route::Stub);
        let mut addend = value.constant;
        let target = match &value.plus {
            None if info.is_relative || !is_plain => {
                return Err("the operand needs a symbol".into());
            }
            None => None,
            Some(name) => match self.local_place(name) {
                Some((home, at)) if is_plain => {
                    addend = addend.wrapping_add(at.into());
                    let is_known = is_distance && home == fragment;
                    (!is_known).then_some(Target::Fragment(home as u32))
                }
                _ => Some(self.named_target(name)?),
            },
        };
        let fragment = &mut self.unit.fragments[fragment];
        if let Some(target) = target {
            fragment.relocs.push(Reloc {
                offset,
                kind,
                target,
                addend,
            });
            return Ok(());
        }
        let field = &mut fragment.bytes[offset as usize..];
        if self.set.patch(kind, field, offset.into(), addend as u64) {
            Ok(())
        } else {
            Err("a label or a constant is out of an instruction's range, or misaligned".into())
        }
    }

    pub fn finish(mut self) -> Result<Assembly> {
        if self.open_frame.is_some() {
            return Err(".cfi_endproc is missing".into());
        }
        let mut declarations = std::mem::take(&mut self.unit.declarations);
        for declaration in &mut declarations {
            if let Some(value) = self.equates.get(&declaration.name) {
                declaration.value = Some(
                    match value
                        .plus
                        .as_ref()
                        .map(|name| (name, self.labels.get(name)))
                    {
                        None => DeclaredValue::Absolute(value.constant as u64),
                        Some((name, None)) => DeclaredValue::SameAs(name.clone(), value.constant),
                        Some((_, Some(&(home, at)))) => DeclaredValue::At {
                            fragment: home as u32,
                            offset: u64::from(at).wrapping_add_signed(value.constant),
                        },
                    },
                );
            }
            let in_comdat = self
                .labels
                .get(&declaration.name)
                .is_some_and(|place| self.comdats.contains(&place.0));
            if in_comdat && declaration.binding == Some(Binding::Global) {
                declaration.binding = Some(Binding::Weak);
            }
        }
        self.unit.declarations = declarations;
        std::mem::take(&mut self.fixups)
            .into_iter()
            .try_for_each(|fixup| self.resolve(fixup))?;
        for fragment in &mut self.unit.fragments {
            fragment.size = fragment.bytes.len() as u64;
            fragment.relocs.sort_by_key(|reloc| reloc.offset);
            if fragment.section.kind == SectionKind::Zeros {
                if !fragment.relocs.is_empty()
                    || std::mem::take(&mut fragment.bytes)
                        .iter()
                        .any(|&byte| byte != 0)
                {
                    return Err(format!("{} can hold only zeros", fragment.section.name));
                }
                fragment.raw_ranges.clear();
            }
        }
        Ok(Assembly {
            unit: self.unit,
            loose_steps: self.loose_steps,
        })
    }
}

fn common_reloc_kind(modifier: Option<&str>, width: usize, is_relative: bool) -> Result<RelocKind> {
    Ok(match (modifier, width, is_relative) {
        (Some("plt"), 4, true) => RelocKind::Plt32,
        (None, 4, true) => RelocKind::Pc32,
        (None, 8, true) => RelocKind::Pc64,
        (None, 8, false) => RelocKind::Abs64,
        (None, 4, false) => RelocKind::Abs32,
        (None, 2, false) => RelocKind::Abs16,
        (None, 1, false) => RelocKind::Abs8,
        (Some(modifier), ..) => return Err(format!("@{modifier} is not supported here")),
        (None, ..) => {
            return Err(format!(
                "a field of {width} bytes cannot reach another section"
            ));
        }
    })
}
