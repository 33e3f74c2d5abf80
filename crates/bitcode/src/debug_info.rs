//! The record of each kind of node: which field each operand is, and how it is stored.
//!
//! Versions only ever added operands at the end. A field that has its default value is left out of
//! the node.

use crate::codes::meta;
use crate::constants::wide_int;
use crate::metadata::NodeReader;
use crate::stream::{Fields, Result, damaged, unknown};
use irmill_ir::Field::*;
use irmill_ir::{ApInt, Field, FieldType, Md, Node, NodeKind, Source};

use std::sync::OnceLock;

/// Stands for an operand that no field has any more.
pub const UNUSED: Field = Operands;

/// The operands after the first, which holds `distinct` and the record's version.
#[rustfmt::skip]
pub const LAYOUTS: [(u64, NodeKind, &[Field]); 31] = [
    (7, NodeKind::Location, &[Line, Column, Scope, InlinedAt, IsImplicitCode, AtomGroup, AtomRank]),
    (12, NodeKind::Generic, &[Tag, UNUSED, Header]),
    (13, NodeKind::Subrange, &[Count, LowerBound, UpperBound, Stride]),
    (14, NodeKind::Enumerator, &[UNUSED, Name]),
    (15, NodeKind::BasicType, &[Tag, Name, Size, Align, Encoding, Flags, NumExtraInhabitants, DataSize]),
    (16, NodeKind::File, &[Filename, Directory, ChecksumKind, Checksum, Field::Source]),
    (17, NodeKind::DerivedType, &[
        Tag, Name, File, Line, Scope, BaseType, Size, Align, Offset, Flags, ExtraData, DwarfAddressSpace, Annotations,
    ]),
    (18, NodeKind::CompositeType, &[
        Tag, Name, File, Line, Scope, BaseType, Size, Align, Offset, Flags, Elements, RuntimeLang, VtableHolder,
        TemplateParams, Identifier, Discriminator, DataLocation, Associated, Allocated, Rank, Annotations,
        NumExtraInhabitants, Specification, EnumKind, BitStride,
    ]),
    (19, NodeKind::SubroutineType, &[Flags, Types, Cc]),
    (20, NodeKind::CompileUnit, &[
        Language, File, Producer, IsOptimized, Flags, RuntimeVersion, SplitDebugFilename, EmissionKind, Enums,
        RetainedTypes, UNUSED, Globals, Imports, DwoId, Macros, SplitDebugInlining, DebugInfoForProfiling,
        NameTableKind, RangesBaseAddress, Sysroot, Sdk, SourceLanguageVersion,
    ]),
    (21, NodeKind::Subprogram, &[
        Scope, Name, LinkageName, File, Line, Type, ScopeLine, ContainingType, SpFlags, VirtualIndex, Flags, Unit,
        TemplateParams, Declaration, RetainedNodes, ThisAdjustment, ThrownTypes, Annotations, TargetFuncName,
        KeyInstructions,
    ]),
    (22, NodeKind::LexicalBlock, &[Scope, File, Line, Column]),
    (23, NodeKind::LexicalBlockFile, &[Scope, File, Discriminator]),
    (24, NodeKind::Namespace, &[Scope, Name]),
    (25, NodeKind::TemplateTypeParameter, &[Name, Type, Defaulted]),
    (26, NodeKind::TemplateValueParameter, &[Tag, Name, Type, Defaulted, Value]),
    (27, NodeKind::GlobalVariable, &[
        Scope, Name, LinkageName, File, Line, Type, IsLocal, IsDefinition, Declaration, TemplateParams, Align, Annotations,
    ]),
    (28, NodeKind::LocalVariable, &[Scope, Name, File, Line, Type, Arg, Flags, Align, Annotations]),
    (30, NodeKind::ObjCProperty, &[Name, File, Line, Setter, Getter, Attributes, Type]),
    (31, NodeKind::ImportedEntity, &[Tag, Scope, Entity, Line, Name, File, Elements]),
    (32, NodeKind::Module, &[File, Scope, Name, ConfigMacros, IncludePath, ApiNotes, Line, IsDecl]),
    (33, NodeKind::Macro, &[Type, Line, Name, Value]),
    (34, NodeKind::MacroFile, &[Type, Line, File, Nodes]),
    (37, NodeKind::GlobalVariableExpression, &[Var, Expr]),
    (40, NodeKind::Label, &[Scope, Name, File, Line, Column, CoroSuspendIdx]),
    (41, NodeKind::StringType, &[
        Tag, Name, StringLength, StringLengthExpression, StringLocationExpression, Size, Align, Encoding,
    ]),
    (44, NodeKind::CommonBlock, &[Scope, Declaration, Name, File, Line]),
    (45, NodeKind::GenericSubrange, &[Count, LowerBound, UpperBound, Stride]),
    (47, NodeKind::AssignId, &[]),
    (48, NodeKind::SubrangeType, &[Name, File, Line, Scope, Size, Align, Flags, BaseType, LowerBound, UpperBound, Stride, Bias]),
    (49, NodeKind::FixedPointType, &[Tag, Name, Size, Align, Encoding, Flags, Kind, Factor]),
];

/// A record's kind of node, and for each operand the index of its field in that kind.
type Layout = (NodeKind, Vec<Option<usize>>);

fn layout(code: u64) -> Option<&'static Layout> {
    static BY_CODE: OnceLock<Vec<Option<Layout>>> = OnceLock::new();
    let resolve = |code| {
        let &(_, kind, fields) = LAYOUTS.iter().find(|layout| layout.0 == code)?;
        Some((
            kind,
            fields
                .iter()
                .map(|&field| {
                    if field == UNUSED {
                        None
                    } else {
                        index_of(kind, field)
                    }
                })
                .collect(),
        ))
    };
    BY_CODE
        .get_or_init(|| (0..64).map(resolve).collect())
        .get(code as usize)?
        .as_ref()
}

fn index_of(kind: NodeKind, field: Field) -> Option<usize> {
    Some(kind.bit_of(field).checked_ilog2()? as usize)
}

/// The fields of one node, by their index in its kind.
struct Slots {
    kind: NodeKind,
    present: u32,
    values: [Md; 32],
}

impl Slots {
    fn set(&mut self, field: Field, value: Option<Md>) {
        let Some(index) = index_of(self.kind, field) else {
            return;
        };
        self.present = self.present & !(1 << index) | u32::from(value.is_some()) << index;
        self.values[index] = value.unwrap_or(Md::Null);
    }

    fn set_number(&mut self, field: Field, number: u64) {
        self.set(field, (number != 0).then_some(Md::Int(number)));
    }
}

impl NodeReader<'_> {
    pub fn debug_node(&mut self, code: u64, Fields(operands): Fields) -> Result<Node> {
        let mut fields = Fields(operands);
        let node = |kind, distinct, present, operands| Node {
            kind,
            distinct,
            source: Source::UNKNOWN,
            present,
            operands,
        };
        if code == meta::TUPLE || code == meta::DISTINCT_TUPLE {
            return Ok(node(
                NodeKind::Tuple,
                code == meta::DISTINCT_TUPLE,
                0,
                self.operands(fields.0)?.into(),
            ));
        }
        let header = fields.next()?;
        if code == meta::EXPRESSION {
            return Ok(node(
                NodeKind::Expression,
                header & 1 != 0,
                0,
                fields.0.iter().map(|&word| Md::Int(word)).collect(),
            ));
        }
        let (kind, indices) = layout(code).ok_or_else(|| unknown("a kind of metadata"))?;
        let (kind, specs) = (*kind, kind.fields());
        // Until LLVM 14 a string type had no expression for its location.
        let padded;
        if kind == NodeKind::StringType && fields.0.len() + 1 == indices.len() {
            padded = [&fields.0[..4], &[0], &fields.0[4..]].concat();
            fields = Fields(&padded);
        }
        let size_is_metadata = header
            & if kind == NodeKind::CompositeType {
                4
            } else {
                2
            }
            != 0;
        let mut slots = Slots {
            kind,
            present: 0,
            values: [Md::Null; 32],
        };
        if fields.0.len() < indices.len().min(2) {
            return Err(damaged("a record is too short"));
        }
        for (&index, &raw) in indices.iter().zip(fields.0) {
            let Some(index) = index else { continue };
            let spec = &specs[index];
            let value = match spec.ty {
                FieldType::Node if kind == NodeKind::Location && spec.field == Scope => {
                    self.operand(raw)?
                }
                FieldType::UnsignedOrNode if !size_is_metadata => Md::Int(raw),
                FieldType::Node => self.optional(raw)?,
                FieldType::String => match self.optional(raw)? {
                    Md::Null if spec.required => Md::String(self.cx.symbol("")),
                    text @ (Md::Null | Md::String(_)) => text,
                    _ => return Err(unknown("a string")),
                },
                FieldType::UnsignedOrNode | FieldType::SignedOrNode => {
                    let operand = self.optional(raw)?;
                    operand
                        .as_value()
                        .and_then(|value| self.cx.as_i64(value))
                        .map_or(operand, |number| Md::Int(number as u64))
                }
                FieldType::Signed if spec.field == ThisAdjustment => Md::Int(raw as i32 as u64),
                _ => Md::Int(raw),
            };
            let zero_counts = matches!(spec.ty, FieldType::SignedOrNode)
                || matches!(
                    spec.field,
                    SpFlags | IsDefinition | SplitDebugInlining | Language
                );
            if spec.required || value != Md::Null && (value != Md::Int(0) || zero_counts) {
                (slots.present, slots.values[index]) = (slots.present | 1 << index, value);
            }
        }
        self.irregular_fields(&mut slots, header, fields.0, indices.len())?;
        let mut operands = Vec::with_capacity(slots.present.count_ones() as usize);
        let mut left = slots.present;
        while left != 0 {
            operands.push(slots.values[left.trailing_zeros() as usize]);
            left &= left - 1;
        }
        Ok(node(kind, header & 1 != 0, slots.present, operands.into()))
    }

    fn operands(&mut self, numbers: &[u64]) -> Result<Vec<Md>> {
        let mut operands = Vec::with_capacity(numbers.len());
        for &number in numbers {
            operands.push(self.optional(number)?);
        }
        Ok(operands)
    }

    /// `regular` is how many of the operands the layout lists.
    fn irregular_fields(
        &mut self,
        slots: &mut Slots,
        header: u64,
        operands: &[u64],
        regular: usize,
    ) -> Result<()> {
        let cx = self.cx;
        let mut rest = Fields(operands.get(regular..).unwrap_or(&[]));
        // The extra bit keeps an unsigned value from reading as negative.
        let wide = |value: ApInt, is_signed| {
            Some(Md::Value(cx.ap_int(value.resize(
                (value.bits() + 1).clamp(64, irmill_ir::Type::MAX_INT_BITS),
                is_signed,
            ))))
        };
        let unless = |absent: u64, index: usize| {
            operands
                .get(index)
                .filter(|&&raw| raw != absent)
                .map(|&raw| Md::Int(raw))
        };
        match slots.kind {
            NodeKind::Generic if rest.has_more() => {
                slots.set(Operands, Some(Md::Node(cx.tuple(&self.operands(rest.0)?))))
            }
            NodeKind::Enumerator => {
                slots.set_number(IsUnsigned, header >> 1 & 1);
                slots.set(Value, wide(wide_int(operands[0], rest.0)?, header & 2 == 0));
            }
            NodeKind::BasicType => slots.set(Tag, unless(0x24, 0)),
            NodeKind::Namespace => slots.set_number(ExportSymbols, header >> 1 & 1),
            NodeKind::CompositeType => slots.set(EnumKind, unless(u32::MAX.into(), 23)),
            NodeKind::Label => {
                slots.set_number(IsArtificial, header >> 1 & 1);
                slots.set(CoroSuspendIdx, unless(u64::MAX, 5));
            }
            NodeKind::CompileUnit if operands[0] >> 63 != 0 => {
                slots.set(Language, None);
                slots.set(SourceLanguageName, Some(Md::Int(operands[0] & 0xffff)));
            }
            NodeKind::DerivedType => {
                slots.set(
                    DwarfAddressSpace,
                    operands
                        .get(11)
                        .and_then(|space| space.checked_sub(1))
                        .map(Md::Int),
                );
                let bits = rest.optional();
                if bits != 0 {
                    slots.set(Align, None);
                    slots.set_number(PtrAuthKey, bits & 15);
                    slots.set_number(PtrAuthIsAddressDiscriminated, bits >> 4 & 1);
                    slots.set_number(PtrAuthExtraDiscriminator, bits >> 5 & 0xffff);
                    slots.set_number(PtrAuthIsaPointer, bits >> 21 & 1);
                    slots.set_number(PtrAuthAuthenticatesNullValues, bits >> 22 & 1);
                }
            }
            NodeKind::FixedPointType => {
                const SIGNED_FIXED: u64 = 0xd;
                for field in [Numerator, Denominator] {
                    let size = rest.next()?;
                    let value = wide_int((size & 0xffff_ffff).max(1), rest.take(size >> 32)?)?;
                    slots.set(
                        field,
                        if value.is_zero() {
                            None
                        } else {
                            wide(value.clone(), operands[4] == SIGNED_FIXED)
                        },
                    );
                }
            }
            _ => {}
        }
        Ok(())
    }
}
