//! Turns constants into bytes and relocations.

use crate::Compiler;
use crate::repr::low_bits;
use crate::symbols::{Reach, block_symbol};
use irmill_ir::{
    ApInt, BinaryOp, CastOp, Const, ConstExpr, ExprOp, GlobalId, Pending, Symbol, Type, Value,
};
use irmill_object::{Difference, Reloc, RelocKind, Target, Unit};

/// Data other than trailing zeros is held in memory, and code could not reach more anyway.
pub const LARGEST_DATA: u64 = 1 << 30;
/// How far from a symbol an instruction may address, so that the sum stays within reach of the
/// program counter.
pub const FARTHEST_FROM_SYMBOL: u64 = 1 << 24;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Base {
    Global(GlobalId),
    /// A function that the module does not declare.
    Named(Symbol),
    Block(GlobalId, Symbol),
}

/// `plus - minus + constant`, in the low bits: what a linker can compute.
#[derive(Clone, Copy, Default, Debug)]
pub struct Linear {
    pub plus: Option<Base>,
    pub minus: Option<Base>,
    pub constant: i64,
}

impl Linear {
    fn number(self) -> Option<i64> {
        (self.plus.is_none() && self.minus.is_none()).then_some(self.constant)
    }

    fn add(self, other: Linear) -> Option<Linear> {
        let one = |a: Option<Base>, b: Option<Base>| {
            a.is_none().then_some(b).or(b.is_none().then_some(a))
        };
        let plus = one(self.plus, other.plus)?;
        let minus = one(self.minus, other.minus)?;
        let (plus, minus) = if plus == minus {
            (None, None)
        } else {
            (plus, minus)
        };
        Some(Linear {
            plus,
            minus,
            constant: self.constant.wrapping_add(other.constant),
        })
    }
}

fn number(constant: i64) -> Linear {
    Linear {
        constant,
        ..Linear::default()
    }
}

impl Compiler<'_> {
    /// A scalar constant of at most 64 bits, if a linker can compute it.
    pub fn linear(&self, value: Value) -> Option<Linear> {
        let base = |base| {
            Some(Linear {
                plus: Some(base),
                ..Linear::default()
            })
        };
        if let Some((_, small)) = value.as_small_int() {
            return Some(number(small));
        }
        if let Some(id) = value.as_global() {
            return base(Base::Global(id));
        }
        let constant = self.module.cx.interned(value)?;
        if !constant.ty.is_scalar() || constant.ty.scalar_bits().is_some_and(|bits| bits > 64) {
            return None;
        }
        match &constant.kind {
            Const::Int(bits) | Const::Float(bits) => bits.to_i64().map(number),
            Const::Zero | Const::Undef | Const::Poison => Some(number(0)),
            &Const::BlockAddress { function, label } => base(Base::Block(function, label)),
            &Const::Pending(Pending::Function { name, .. }) => base(Base::Named(name)),
            &Const::DsoLocalEquivalent(inner) | &Const::NoCfi(inner) => self.linear(inner),
            Const::Expr(expr) => self.linear_expression(expr, constant.ty),
            _ => None,
        }
    }

    fn linear_expression(&self, expr: &ConstExpr, ty: Type) -> Option<Linear> {
        let first = self.linear(expr.operands[0])?;
        match expr.op {
            ExprOp::Gep { source, .. } => {
                first.add(number(self.layout.gep_offset(source, &expr.operands[1..])?))
            }
            ExprOp::Binary(op) => {
                let second = self.linear(expr.operands[1])?;
                match op {
                    BinaryOp::Add => first.add(second),
                    BinaryOp::Sub => first.add(Linear {
                        plus: second.minus,
                        minus: second.plus,
                        constant: second.constant.wrapping_neg(),
                    }),
                    BinaryOp::Xor => Some(number(first.number()? ^ second.number()?)),
                    _ => None,
                }
            }
            ExprOp::Cast(op) => {
                let from = self
                    .layout
                    .bits_of(self.module.constant_type(expr.operands[0]));
                match op {
                    _ if from >= self.layout.bits_of(ty) => Some(first),
                    CastOp::IntToPtr | CastOp::PtrToInt => {
                        Some(number(first.number()? & ((1 << from) - 1)))
                    }
                    _ => None,
                }
            }
            _ => None,
        }
    }

    pub fn target(&self, base: Base, unit: &mut Unit) -> Target {
        match base {
            Base::Global(id) => Target::Symbol(id.index() as u32),
            Base::Named(name) => unit.name(self.module.cx.text(name).into_owned()),
            Base::Block(function, label) => unit.name(block_symbol(self.module, function, label)),
        }
    }

    /// The symbol that a constant points into, if any.
    pub fn symbol_of(&self, value: Value, unit: &mut Unit) -> Option<Target> {
        Some(self.target(self.linear(value)?.plus?, unit))
    }

    /// Whether the program counter reaches a symbol. If not, its address is in the global offset
    /// table.
    #[inline]
    pub fn is_direct(&self, base: Base) -> bool {
        match base {
            Base::Global(id) => self.symbols.reach(id) == Reach::Direct,
            Base::Named(_) => false,
            Base::Block(..) => true,
        }
    }

    /// Whether a constant is made of numbers alone.
    pub fn is_plain(&self, value: Value) -> bool {
        match self.module.cx.const_kind(value) {
            None => value.as_small_int().is_some(),
            Some(
                Const::Int(_)
                | Const::Float(_)
                | Const::Zero
                | Const::Undef
                | Const::Poison
                | Const::Bytes(_),
            ) => true,
            Some(kind @ (Const::Aggregate(_) | Const::Splat(_))) => {
                kind.operands().iter().all(|&member| self.is_plain(member))
            }
            Some(_) => false,
        }
    }
}

/// Writes constants into a buffer, which grows only as far as the last byte that is not zero.
pub struct DataWriter<'w> {
    pub compiler: &'w Compiler<'w>,
    pub bytes: &'w mut Vec<u8>,
    pub relocs: &'w mut Vec<Reloc>,
    pub differences: Vec<Difference>,
    pub unit: &'w mut Unit,
    /// The global that is being written, and where its symbol is in the buffer.
    pub owner: Option<(GlobalId, u64)>,
    /// Where a block is in its function, once that is known.
    pub block_offset: &'w dyn Fn(GlobalId, Symbol) -> Option<u64>,
}

type Written = Result<(), &'static str>;

impl<'w> DataWriter<'w> {
    /// A writer for what belongs to no variable.
    pub fn new(
        compiler: &'w Compiler<'w>,
        bytes: &'w mut Vec<u8>,
        relocs: &'w mut Vec<Reloc>,
        unit: &'w mut Unit,
    ) -> Self {
        DataWriter {
            compiler,
            bytes,
            relocs,
            differences: Vec::new(),
            unit,
            owner: None,
            block_offset: &|_, _| None,
        }
    }

    fn field(&mut self, at: u64, bytes: u64) -> Result<&mut [u8], &'static str> {
        let end = at
            .checked_add(bytes)
            .filter(|&end| end <= LARGEST_DATA)
            .ok_or("more than 1 GiB of initialized data")? as usize;
        if self.bytes.len() < end {
            self.bytes.resize(end, 0);
        }
        Ok(&mut self.bytes[at as usize..end])
    }

    /// An error names what cannot be written.
    pub fn write(&mut self, at: u64, value: Value) -> Written {
        let cx = &*self.compiler.module.cx;
        let layout = &self.compiler.layout;
        let ty = self.compiler.module.constant_type(value);
        if let Some((_, small)) = value.as_small_int() {
            return self.integer(at, ty, small);
        }
        match cx.const_kind(value) {
            Some(Const::Zero | Const::Undef | Const::Poison) => {}
            Some(Const::Int(bits) | Const::Float(bits)) => {
                bits.write_le_bytes(self.field(at, layout.store_size(ty))?)
            }
            Some(Const::Bytes(bytes)) => self.field(at, bytes.len() as u64)?.copy_from_slice(bytes),
            Some(Const::Aggregate(elements)) if ty.is_array() => {
                let stride = layout.member_offset(ty, 1);
                for (index, &element) in (0..).zip(elements) {
                    self.write(at.saturating_add(stride.wrapping_mul(index)), element)?;
                }
            }
            Some(kind @ (Const::Aggregate(_) | Const::Splat(_))) => {
                let members = kind.operands();
                let lane_bits = layout.bits_of(cx.scalar_of(ty));
                if ty.is_vector() {
                    self.field(at, layout.store_size(ty))?;
                }
                for index in 0..cx.member_count(ty) {
                    let member = members[if members.len() == 1 {
                        0
                    } else {
                        index as usize
                    }];
                    if ty.is_vector() && !lane_bits.is_multiple_of(8) {
                        self.packed_lane(
                            at * 8 + index * lane_bits,
                            &cx.as_int(member).unwrap_or(ApInt::zero(1)),
                        );
                    } else {
                        self.write(at.saturating_add(layout.member_offset(ty, index)), member)?;
                    }
                }
            }
            Some(Const::Expr(expr)) if expr.op == ExprOp::Cast(CastOp::Bitcast) => {
                self.write(at, expr.operands[0])?
            }
            _ => self.address(
                at,
                ty,
                self.compiler
                    .linear(value)
                    .ok_or("an expression that a linker cannot compute")?,
            )?,
        }
        Ok(())
    }

    fn integer(&mut self, at: u64, ty: Type, value: i64) -> Written {
        let bits = self.compiler.layout.bits_of(ty);
        let field = self.field(at, bits.div_ceil(8))?;
        field.copy_from_slice(&(value as u64 & low_bits(bits as u32)).to_le_bytes()[..field.len()]);
        Ok(())
    }

    fn packed_lane(&mut self, first_bit: u64, lane: &ApInt) {
        for bit in (0..lane.bits())
            .filter(|&bit| lane.bit(bit))
            .map(|bit| first_bit + u64::from(bit))
        {
            self.bytes[bit as usize / 8] |= 1 << (bit % 8);
        }
    }

    fn address(
        &mut self,
        at: u64,
        ty: Type,
        Linear {
            plus,
            minus,
            constant,
        }: Linear,
    ) -> Written {
        let width = self.compiler.layout.store_size(ty);
        let (base, kind, addend) = match (plus, minus, self.owner) {
            (None, None, _) => return self.integer(at, ty, constant),
            (Some(to @ Base::Block(function, end)), Some(from @ Base::Block(same, start)), _)
                if function == same && width.is_power_of_two() =>
            {
                let offset = |label| {
                    (self.block_offset)(function, label).ok_or("a difference of block addresses")
                };
                let distance = offset(end)?.wrapping_sub(offset(start)?) as i64;
                let [to, from] = [to, from].map(|base| self.compiler.target(base, self.unit));
                self.differences.push(Difference {
                    offset: at as u32,
                    width: width as u8,
                    to,
                    from,
                    addend: constant,
                });
                return self.integer(at, ty, constant.wrapping_add(distance));
            }
            (Some(base), None, _) => (base, RelocKind::absolute(width), constant),
            (Some(base), Some(Base::Global(from)), Some((owner, start))) if from == owner => {
                let is_function =
                    matches!(base, Base::Global(id) if self.compiler.module[id].ty.is_function());
                let is_foreign_function = is_function && !self.compiler.is_direct(base);
                let kind = match width {
                    4 if is_foreign_function => Some(RelocKind::Plt32),
                    4 => Some(RelocKind::Pc32),
                    8 => Some(RelocKind::Pc64),
                    _ => None,
                };
                (base, kind, constant.wrapping_add(at as i64 - start as i64))
            }
            _ => return Err("a difference from a symbol other than the variable itself"),
        };
        self.field(at, width)?;
        let kind = kind.ok_or("an address of this width")?;
        let target = self.compiler.target(base, self.unit);
        self.relocs.push(Reloc {
            offset: at as u32,
            kind,
            target,
            addend,
        });
        Ok(())
    }
}
