//! Attribute groups, and the lists that functions and calls make of them.

use crate::codes::attribute;
use crate::constants::range_bounds;
use crate::stream::{Fields, Record, Result, Stream, damaged, entry, signed, unknown};
use irmill_dialect::{
    Change, DenormalEnv, NEWER_HINTS, Notes, Version, old_memory_attribute,
    upgrade_string_attributes,
};
use irmill_ir::*;
use rustc_hash::FxHashMap;

/// Each attribute's name, by its number from 1 on.
pub const NAMES: &str = "align alwaysinline byval inlinehint inreg minsize naked nest noalias nobuiltin nocapture \
    noduplicate noimplicitfloat noinline nonlazybind noredzone noreturn nounwind optsize readnone readonly returned \
    returns_twice signext alignstack ssp sspreq sspstrong sret sanitize_address sanitize_thread sanitize_memory \
    uwtable zeroext builtin cold optnone inalloca nonnull jumptable dereferenceable dereferenceable_or_null convergent \
    safestack argmemonly swiftself swifterror norecurse inaccessiblememonly inaccessiblemem_or_argmemonly allocsize \
    writeonly speculatable strictfp sanitize_hwaddress nocf_check optforfuzzing shadowcallstack \
    speculative_load_hardening immarg willreturn nofree nosync sanitize_memtag preallocated nomerge \
    null_pointer_is_valid noundef byref mustprogress nocallback hot noprofile vscale_range swiftasync \
    nosanitize_coverage elementtype disable_sanitizer_instrumentation nosanitize_bounds allocalign allocptr allockind \
    presplitcoroutine fn_ret_thunk_extern skipprofile memory nofpclass optdebug writable \
    coro_only_destroy_when_complete dead_on_unwind range sanitize_numerical_stability initializes hybrid_patchable \
    sanitize_realtime sanitize_realtime_blocking coro_elide_safe noext nodivergencesource sanitize_type captures \
    dead_on_return sanitize_alloc_token nocreateundeforpoison denormal_fpenv nooutline flatten noipa";

pub const FUNCTION_INDEX: u64 = u32::MAX as u64;
/// More than any real function has, and few enough that a list of that length is cheap.
const MAX_PARAMS: u64 = 1 << 16;

/// Each group's place, as 0 for the result or 1 more than a parameter's index, and its attributes.
pub type Groups = FxHashMap<u64, (u64, AttrSet)>;

/// Looks for the two operands that spell the attribute. Others rarely look the same.
pub fn may_have_always_inline(mut groups: Stream) -> Result<bool> {
    const ALWAYS_INLINE: [u64; 2] = [attribute::FLAG, 2];
    let mut record = Record::default();
    while groups.next_record(&mut record)?.is_some() {
        if let [_, FUNCTION_INDEX, attrs @ ..] = &record.operands[..]
            && attrs.windows(2).any(|pair| pair == ALWAYS_INLINE)
        {
            return Ok(true);
        }
    }
    Ok(false)
}

pub struct AttributeReader<'r> {
    pub cx: &'r Context,
    pub types: &'r [Type],
    pub notes: &'r Notes,
    pub producer: Version,
}

impl AttributeReader<'_> {
    pub fn groups(&self, mut block: Stream) -> Result<Groups> {
        let names: Vec<&[u8]> = ["-"]
            .into_iter()
            .chain(NAMES.split(' '))
            .map(str::as_bytes)
            .collect();
        let mut groups = Groups::default();
        let mut record = Record::default();
        while block.next_record(&mut record)?.is_some() {
            let mut fields = record.fields();
            let id = fields.next()?;
            let place = fields.next()?;
            let mut attrs = Vec::new();
            let mut memory = MemoryEffects::ANY;
            while fields.has_more() {
                let form = fields.next()?;
                if form == attribute::KEY || form == attribute::KEY_AND_VALUE {
                    let key = self.string(&mut fields)?;
                    attrs.push(Attr::String(
                        key,
                        if form == attribute::KEY_AND_VALUE {
                            self.string(&mut fields)?
                        } else {
                            self.cx.symbol("")
                        },
                    ));
                    continue;
                }
                let name = entry(&names, fields.next()?, "an attribute")?;
                match old_memory_attribute(name) {
                    Some(allowed) if place == FUNCTION_INDEX => memory = memory & allowed,
                    _ if name == b"denormal_fpenv" => {
                        DenormalEnv::unpack(fields.next()?).push_attrs(self.cx, &mut attrs)
                    }
                    _ if NEWER_HINTS.iter().any(|hint| hint.as_bytes() == name) => {
                        attrs.push(Attr::String(self.cx.symbol(name), self.cx.symbol("")))
                    }
                    // LLVM 23 can limit this promise to some bytes. We can only do without it.
                    _ if name == b"dead_on_return" && form == attribute::NUMBER => {
                        if fields.next()? == u64::MAX {
                            attrs.push(Attr::Flag(AttrKind::DeadOnReturn));
                        }
                    }
                    _ => attrs.push(self.attribute(name, form, &mut fields)?),
                }
            }
            if memory != MemoryEffects::ANY {
                self.notes.saw_old(Change::MemoryAttribute);
                attrs.push(Attr::Int(AttrKind::Memory, memory.0.into()));
            }
            upgrade_string_attributes(self.cx, &mut attrs);
            groups.insert(id, (place, self.cx.attr_set(&attrs)));
        }
        Ok(groups)
    }

    fn string(&self, fields: &mut Fields) -> Result<Symbol> {
        let len = fields
            .0
            .iter()
            .position(|&byte| byte == 0)
            .unwrap_or(fields.0.len());
        let text = fields.take(len as u64 + 1)?;
        Ok(self.cx.symbol(
            text[..len]
                .iter()
                .map(|&byte| byte as u8)
                .collect::<Vec<_>>(),
        ))
    }

    fn attribute(&self, name: &[u8], form: u64, fields: &mut Fields) -> Result<Attr> {
        if name == b"nocapture" {
            self.notes.saw_old(Change::Captures);
            return Ok(Attr::Int(AttrKind::Captures, 0));
        }
        let kind = AttrKind::from_name(name).ok_or_else(|| unknown("an attribute"))?;
        let attr = match (form, kind.shape()) {
            (attribute::FLAG, AttrShape::Flag) => Some(Attr::Flag(kind)),
            (attribute::FLAG | attribute::ABSENT_TYPE, AttrShape::Type) => {
                self.notes.saw_old(Change::TypedAttributes);
                Some(Attr::Type(kind, crate::pointees::THE_POINTEE))
            }
            (attribute::FLAG, AttrShape::UnwindTable) => Some(Attr::Int(kind, 2)),
            (attribute::NUMBER, shape) => self
                .number(shape, fields.next()?)
                .map(|number| Attr::Int(kind, number)),
            (attribute::TYPE, AttrShape::Type) => Some(Attr::Type(
                kind,
                entry(self.types, fields.next()?, "a type")?,
            )),
            (attribute::RANGE, AttrShape::Range) => range_bounds(fields)
                .map(|[low, high]| Some(Attr::Range(self.cx.ap_int(low), self.cx.ap_int(high))))?,
            (attribute::RANGES, AttrShape::Ranges) => {
                let count = fields.next()?;
                let _bits = fields.next()?;
                let bounds = fields.take(count.saturating_mul(2))?.as_chunks().0;
                Some(Attr::Initializes(
                    bounds
                        .iter()
                        .map(|&[low, high]| (signed(low), signed(high)))
                        .collect(),
                ))
            }
            _ => None,
        };
        attr.ok_or_else(|| damaged(&format!("the attribute `{kind}` is malformed")))
    }

    fn number(&self, shape: AttrShape, number: u64) -> Option<u64> {
        let allowed = match shape {
            AttrShape::Alignment => return Align::new(number).map(Align::bytes),
            AttrShape::Memory => return Some(self.memory(number).0.into()),
            AttrShape::Size => 1..=u64::MAX,
            AttrShape::AllocSize | AttrShape::VscaleRange => 0..=u64::MAX,
            AttrShape::AllocKind => 1..=63,
            AttrShape::Captures => 0..=255,
            AttrShape::FloatClass => 1..=1023,
            AttrShape::UnwindTable => 1..=2,
            AttrShape::Flag | AttrShape::Type | AttrShape::Range | AttrShape::Ranges => {
                return None;
            }
        };
        allowed.contains(&number).then_some(number)
    }

    /// The top byte is a version. A location that the producer lacked was part of "other".
    fn memory(&self, bits: u64) -> MemoryEffects {
        use MemoryLocation::*;
        let mut effects = MemoryEffects(bits as u16) & MemoryEffects::ANY;
        if bits >> 56 == 0 {
            effects = effects.setting(Other, effects.at(Errno));
        }
        if bits >> 56 == 0 || self.producer.major < 22 {
            effects = effects
                .setting(Target0, effects.at(Other))
                .setting(Target1, effects.at(Other));
        }
        effects
    }

    /// The first list is the empty one, which records name by zero.
    pub fn lists(&self, mut block: Stream, groups: &Groups) -> Result<Vec<Attrs>> {
        let mut lists = vec![Attrs::NONE];
        let mut record = Record::default();
        while block.next_record(&mut record)?.is_some() {
            let mut function = AttrSet::NONE;
            let mut values = vec![AttrSet::NONE];
            for id in &record.operands {
                match *groups
                    .get(id)
                    .ok_or_else(|| unknown("a group of attributes"))?
                {
                    (FUNCTION_INDEX, set) => function = set,
                    (place @ ..MAX_PARAMS, set) => {
                        values.resize(values.len().max(place as usize + 1), AttrSet::NONE);
                        values[place as usize] = set;
                    }
                    _ => return Err(unknown("a parameter")),
                }
            }
            lists.push(self.cx.attr_list(function, values[0], &values[1..]));
        }
        Ok(lists)
    }
}
