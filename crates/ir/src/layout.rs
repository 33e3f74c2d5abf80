//! Sizes, alignments and offsets of types under one data layout.
//!
//! Aggregates are measured once and remembered, so types that nest by doubling cost their depth.
//! Sizes saturate at `u64::MAX`. A type without a size counts as empty, and a scalable vector as
//! its least length.

use crate::interner::Slots;
use crate::*;
use std::sync::Arc;

pub struct Layout {
    cx: Arc<Context>,
    pub spec: DataLayout,
    aggregates: Slots<AggregateLayout>,
}

struct AggregateLayout {
    size: u64,
    align: Alignments,
    offsets: Box<[u64]>,
}

/// What one index of a `getelementptr` adds to the address.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum GepStep {
    /// So many bytes, to a struct's field.
    Field(u64),
    /// The sign-extended index times so many bytes.
    Scaled { index: Value, stride: u64 },
}

impl Layout {
    pub fn new(cx: &Arc<Context>, spec: DataLayout) -> Self {
        Self {
            cx: cx.clone(),
            spec,
            aggregates: Slots::default(),
        }
    }

    #[inline]
    fn aggregate(&self, ty: Type) -> &AggregateLayout {
        let index = ty.payload() as usize;
        self.aggregates.get(index).unwrap_or_else(|| {
            let measured = self.measure(ty);
            self.aggregates.cell(index).get_or_init(|| measured)
        })
    }

    fn measure(&self, ty: Type) -> AggregateLayout {
        let (fields, packed) = match self.cx.ty(ty) {
            TypeKind::Array { element, len } => {
                let size = self.size_of(element).saturating_mul(len);
                return AggregateLayout {
                    size,
                    align: self.alignments(element),
                    offsets: Box::default(),
                };
            }
            TypeKind::Struct(data) => (data.fields(), data.is_packed()),
            _ => (&[][..], true),
        };
        let mut size = 0;
        let mut natural = Align::ONE;
        let place = |&field: &Type| {
            let align = if packed {
                Align::ONE
            } else {
                self.align_of(field)
            };
            let offset = align.round_up(size);
            (size, natural) = (
                offset.saturating_add(self.size_of(field)),
                natural.max(align),
            );
            offset
        };
        let offsets = fields.iter().map(place).collect();
        let abi = if packed {
            Align::ONE
        } else {
            natural.max(self.spec.aggregate.abi)
        };
        let preferred = natural.max(self.spec.aggregate.preferred);
        AggregateLayout {
            size: natural.round_up(size),
            align: Alignments { abi, preferred },
            offsets,
        }
    }

    /// The bits of the value, without padding at the end unless it is an aggregate.
    #[inline]
    pub fn bits_of(&self, ty: Type) -> u64 {
        match ty.int_bits() {
            Some(bits) => bits.into(),
            None if ty == Type::PTR => self.spec.pointer(0).bits.into(),
            None => self.bits_of_any(ty),
        }
    }

    fn bits_of_any(&self, ty: Type) -> u64 {
        match self.cx.ty(ty) {
            TypeKind::Int(bits) => bits.into(),
            TypeKind::Float(kind) => kind.bits().into(),
            TypeKind::Ptr(space) => self.spec.pointer(space).bits.into(),
            TypeKind::Vector { element, lanes, .. } => self.bits_of(element) * u64::from(lanes),
            TypeKind::Array { .. } | TypeKind::Struct(_) => {
                self.aggregate(ty).size.saturating_mul(8)
            }
            TypeKind::X86Amx => 8192,
            _ => 0,
        }
    }

    /// The bytes that a store may write.
    #[inline]
    pub fn store_size(&self, ty: Type) -> u64 {
        if ty.is_aggregate() {
            self.aggregate(ty).size
        } else {
            self.bits_of(ty).div_ceil(8)
        }
    }

    /// The bytes from one element of an array to the next.
    #[inline]
    pub fn size_of(&self, ty: Type) -> u64 {
        if ty.is_aggregate() {
            let aggregate = self.aggregate(ty);
            return aggregate.align.abi.round_up(aggregate.size);
        }
        self.align_of(ty).round_up(self.store_size(ty))
    }

    #[inline]
    pub fn alignments(&self, ty: Type) -> Alignments {
        match ty.int_bits() {
            Some(bits) => self.spec.int_alignments(bits),
            None if ty == Type::PTR => self.spec.pointer(0).align,
            None => self.alignments_of_any(ty),
        }
    }

    fn alignments_of_any(&self, ty: Type) -> Alignments {
        match self.cx.ty(ty) {
            TypeKind::Int(bits) => self.spec.int_alignments(bits),
            TypeKind::Float(kind) => self.spec.float_alignments(kind.bits()),
            TypeKind::Ptr(space) => self.spec.pointer(space).align,
            TypeKind::Vector { .. } => self.spec.vector_alignments(self.bits_of(ty)),
            TypeKind::Array { .. } | TypeKind::Struct(_) => self.aggregate(ty).align,
            TypeKind::X86Amx => self.spec.vector_alignments(512),
            _ => Alignments {
                abi: Align::ONE,
                preferred: Align::ONE,
            },
        }
    }

    /// The ABI's alignment.
    #[inline]
    pub fn align_of(&self, ty: Type) -> Align {
        self.alignments(ty).abi
    }

    /// What an `alloca` or a defined global gets if it names no alignment.
    pub fn preferred_align(&self, ty: Type) -> Align {
        self.alignments(ty).preferred
    }

    /// The alignment of a load or store of `ty`.
    #[inline]
    pub fn access_align(&self, align: Option<Align>, ty: Type) -> Align {
        align.unwrap_or_else(|| self.align_of(ty))
    }

    /// The alignment of an `atomicrmw` or `cmpxchg` of `ty`, which by default is its size.
    pub fn atomic_align(&self, align: Option<Align>, ty: Type) -> Align {
        align.unwrap_or_else(|| Align::from_log2(self.store_size(ty).next_power_of_two().ilog2()))
    }

    /// The offset of a struct's field, or of an array's or vector's element.
    #[inline]
    pub fn member_offset(&self, ty: Type, index: u64) -> u64 {
        if ty.is_struct() {
            self.field_offsets(ty)[index as usize]
        } else {
            self.stride(ty).wrapping_mul(index)
        }
    }

    pub fn field_offsets(&self, ty: Type) -> &[u64] {
        &self.aggregate(ty).offsets
    }

    fn stride(&self, sequence: Type) -> u64 {
        let element = self.cx.member_type(sequence, 0).unwrap_or(Type::VOID);
        if sequence.is_vector() {
            self.store_size(element)
        } else {
            self.size_of(element)
        }
    }

    /// The integer as wide as the offsets of a pointer, or of each pointer in a vector.
    pub fn index_type(&self, pointer: Type) -> Type {
        Type::int(
            self.spec
                .pointer(self.cx.scalar_of(pointer).address_space().unwrap_or(0))
                .index_bits,
        )
    }

    /// One step for each index of a valid `getelementptr`.
    #[inline]
    pub fn gep_steps<'a>(
        &'a self,
        source: Type,
        indices: &'a [Value],
    ) -> impl Iterator<Item = GepStep> + 'a {
        let mut within = None;
        indices.iter().map(move |&index| {
            let Some(outer) = within else {
                within = Some(source);
                return GepStep::Scaled {
                    index,
                    stride: self.size_of(source),
                };
            };
            if !outer.is_struct() {
                within = self.cx.member_type(outer, 0);
                return GepStep::Scaled {
                    index,
                    stride: self.stride(outer),
                };
            }
            let field = self.cx.as_i64(self.cx.splat_lane(index)).unwrap_or(0) as u64;
            within = self.cx.member_type(outer, field);
            GepStep::Field(self.member_offset(outer, field))
        })
    }

    /// The wrapped sum of the steps, if all indices are scalar constants.
    pub fn gep_offset(&self, source: Type, indices: &[Value]) -> Option<i64> {
        // A field of a struct, which is what most are.
        if let &[first, field] = indices
            && source.is_struct()
            && let (Some((_, 0)), Some((_, field))) = (first.as_small_int(), field.as_small_int())
        {
            return Some(self.field_offsets(source)[field as usize] as i64);
        }
        self.gep_steps(source, indices)
            .try_fold(0i64, |sum, step| match step {
                GepStep::Field(offset) => Some(sum.wrapping_add(offset as i64)),
                GepStep::Scaled { index, stride } => {
                    Some(sum.wrapping_add(self.cx.as_i64(index)?.wrapping_mul(stride as i64)))
                }
            })
    }
}
