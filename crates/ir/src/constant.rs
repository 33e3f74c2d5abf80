//! Constants, interned in one canonical form each.
//!
//! An aggregate or vector whose members are all zero, all `undef` or all `poison` is `Zero`,
//! `Undef` or `Poison`. Any other vector of equal lanes is a `Splat`, and any other array of plain
//! `i8` is `Bytes`. An integer or float zero is an `Int` or a `Float`, never `Zero`.

use crate::{
    Align, ApInt, BinaryOp, CastOp, Context, Flags, FloatPredicate, GlobalId, IntPredicate,
    POISON_LANE, Symbol, Type, Value,
};
use std::borrow::Cow;

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct Constant {
    pub ty: Type,
    pub kind: Const,
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum Const {
    Int(ApInt),
    /// The bits of the value, as `bitcast` to an integer gives them.
    Float(ApInt),
    /// `null`, `none` or `zeroinitializer`.
    Zero,
    Undef,
    Poison,
    Aggregate(Box<[Value]>),
    Bytes(Box<[u8]>),
    Splat(Value),
    Expr(Box<ConstExpr>),
    /// `label` is a key into [`crate::Body::address_taken`] of the function, and means nothing
    /// else.
    BlockAddress {
        function: GlobalId,
        label: Symbol,
    },
    DsoLocalEquivalent(Value),
    NoCfi(Value),
    /// Pointer, key, discriminator, address discriminator and deactivation symbol, less those left
    /// out at the end.
    PtrAuth(Box<[Value]>),
    InlineAsm(Box<InlineAsm>),
    /// The address of a global that the module may not have yet: see
    /// [`crate::Module::declare_pending`].
    Pending(Pending),
}

/// A global that a pass wants while the module is shared between threads.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Pending {
    /// A library function or an intrinsic. If the module has a global of this name, it is that one.
    Function { name: Symbol, ty: Type },
    /// A private constant whose address means nothing.
    Data { init: Value, align: Align },
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct InlineAsm {
    pub text: Symbol,
    pub constraints: Symbol,
    pub side_effects: bool,
    pub align_stack: bool,
    pub intel_dialect: bool,
    pub can_unwind: bool,
}

/// Operands stand in the order of the instruction's text; a shuffle's third is its mask.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct ConstExpr {
    pub op: ExprOp,
    pub flags: Flags,
    pub operands: Box<[Value]>,
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum ExprOp {
    Binary(BinaryOp),
    Cast(CastOp),
    Gep {
        source: Type,
        in_range: Option<(i64, i64)>,
    },
    ExtractElement,
    InsertElement,
    ShuffleVector,
    FNeg,
    ICmp(IntPredicate),
    FCmp(FloatPredicate),
    Select,
    ExtractValue(Box<[u32]>),
    InsertValue(Box<[u32]>),
}

impl ExprOp {
    /// Whether LLVM 22 has this expression. The others exist only while a reader turns them into
    /// instructions.
    pub fn is_current(&self) -> bool {
        use CastOp::*;
        match self {
            Self::Binary(op) => matches!(op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::Xor),
            Self::Cast(op) => matches!(
                op,
                Trunc | PtrToInt | PtrToAddr | IntToPtr | Bitcast | AddrSpaceCast
            ),
            Self::Gep { .. } | Self::ExtractElement | Self::InsertElement | Self::ShuffleVector => {
                true
            }
            _ => false,
        }
    }
}

impl Const {
    /// The constants that this one is made of.
    pub fn operands(&self) -> &[Value] {
        match self {
            Self::Aggregate(values) | Self::PtrAuth(values) => values,
            Self::Expr(expr) => &expr.operands,
            Self::Splat(value) | Self::DsoLocalEquivalent(value) | Self::NoCfi(value) => {
                std::slice::from_ref(value)
            }
            Self::Pending(Pending::Data { init, .. }) => std::slice::from_ref(init),
            _ => &[],
        }
    }
}

impl Context {
    /// What a constant other than a global is. Panics on any other value.
    #[inline]
    pub fn constant(&self, value: Value) -> Cow<'_, Constant> {
        if let Some(constant) = self.interned(value) {
            return Cow::Borrowed(constant);
        }
        let (ty, small) = value.as_small_int().expect("the value is a constant");
        Cow::Owned(Constant {
            ty,
            kind: Const::Int(ApInt::from_i128(ty.payload(), small.into())),
        })
    }

    /// The constant, unless it is a global or an integer held in the handle.
    #[inline]
    pub fn interned(&self, value: Value) -> Option<&Constant> {
        Some(&self.constants.items[value.as_interned()?])
    }

    /// Like [`Self::interned`], for matching.
    #[inline]
    pub fn const_kind(&self, value: Value) -> Option<&Const> {
        Some(&self.interned(value)?.kind)
    }

    /// Interns any constant, in its canonical form.
    pub fn intern(&self, ty: Type, kind: Const) -> Value {
        match kind {
            Const::Int(value) => self.ap_int(value),
            Const::Zero => self.zero(ty),
            Const::Aggregate(members) => self.aggregate(ty, &members),
            Const::Bytes(bytes) => self.byte_array(&bytes),
            Const::Splat(lane) => self.splat(ty, lane),
            kind => self.canonical(ty, kind),
        }
    }

    fn canonical(&self, ty: Type, kind: Const) -> Value {
        Value::interned(self.constants.intern(Constant { ty, kind }))
    }

    /// `value`, truncated or sign-extended to an integer type, or to each lane of a vector of them.
    #[inline]
    pub fn int(&self, ty: Type, value: i64) -> Value {
        Value::small_int(ty, value).unwrap_or_else(|| self.large_int(ty, value))
    }

    fn large_int(&self, ty: Type, value: i64) -> Value {
        if ty == Type::I32 || ty == Type::I64 {
            let bits = if ty == Type::I32 { 32 } else { 64 };
            return self.canonical(ty, Const::Int(ApInt::from_i128(bits, value.into())));
        }
        let bits = self
            .scalar_of(ty)
            .int_bits()
            .expect("the type is an integer");
        self.splat_like(ty, self.ap_int(ApInt::from_i128(bits, value.into())))
    }

    pub fn ap_int(&self, value: ApInt) -> Value {
        let ty = Type::int(value.bits());
        let small = value.to_i64().and_then(|small| Value::small_int(ty, small));
        small.unwrap_or_else(|| self.canonical(ty, Const::Int(value)))
    }

    /// The float, or vector of floats, with these bits.
    pub fn float(&self, ty: Type, bits: u128) -> Value {
        let scalar = self.scalar_of(ty);
        let width = scalar.float_kind().expect("the type is a float").bits();
        self.splat_like(
            ty,
            self.canonical(scalar, Const::Float(ApInt::new(width, bits))),
        )
    }

    pub fn zero(&self, ty: Type) -> Value {
        match ty {
            _ if ty.is_int() => self.int(ty, 0),
            _ if ty.is_float() => self.float(ty, 0),
            _ => self.canonical(ty, Const::Zero),
        }
    }

    pub fn undef(&self, ty: Type) -> Value {
        self.canonical(ty, Const::Undef)
    }

    pub fn poison(&self, ty: Type) -> Value {
        self.canonical(ty, Const::Poison)
    }

    /// `Zero`, `Undef` or `Poison` of `ty`, if `member` is that.
    fn uniform(&self, ty: Type, member: Value) -> Option<Value> {
        match self.const_kind(member) {
            Some(Const::Undef) => Some(self.undef(ty)),
            Some(Const::Poison) => Some(self.poison(ty)),
            _ => self.is_zero(member).then(|| self.zero(ty)),
        }
    }

    pub fn splat(&self, vector: Type, lane: Value) -> Value {
        self.uniform(vector, lane)
            .unwrap_or_else(|| self.canonical(vector, Const::Splat(lane)))
    }

    /// `scalar` itself, or its splat if `ty` is a vector.
    pub fn splat_like(&self, ty: Type, scalar: Value) -> Value {
        if ty.is_vector() {
            self.splat(ty, scalar)
        } else {
            scalar
        }
    }

    /// A struct, array or vector of constants that have its members' types.
    pub fn aggregate(&self, ty: Type, members: &[Value]) -> Value {
        let Some(&first) = members.first() else {
            return self.zero(ty);
        };
        if let Some(uniform) = self.uniform(ty, first)
            && members
                .iter()
                .all(|&member| member == first || self.uniform(ty, member) == Some(uniform))
        {
            return uniform;
        }
        if ty.is_vector() && members.iter().all(|&member| member == first) {
            return self.splat(ty, first);
        }
        let byte = |member: &Value| {
            member
                .as_small_int()
                .filter(|&(ty, _)| ty == Type::I8)
                .map(|(_, byte)| byte as u8)
        };
        let bytes = if ty.is_array() {
            members.iter().map(byte).collect()
        } else {
            None
        };
        self.canonical(
            ty,
            bytes.map_or_else(|| Const::Aggregate(members.into()), Const::Bytes),
        )
    }

    pub fn byte_array(&self, bytes: &[u8]) -> Value {
        let ty = self.array_type(Type::I8, bytes.len() as u64);
        if bytes.iter().all(|&byte| byte == 0) {
            self.zero(ty)
        } else {
            self.canonical(ty, Const::Bytes(bytes.into()))
        }
    }

    pub fn expr(&self, ty: Type, op: ExprOp, flags: Flags, operands: &[Value]) -> Value {
        self.canonical(
            ty,
            Const::Expr(Box::new(ConstExpr {
                op,
                flags,
                operands: operands.into(),
            })),
        )
    }

    /// The address of a library function or intrinsic of the function type `ty`, declared or not.
    pub fn pending_function(&self, name: impl AsRef<[u8]>, ty: Type) -> Value {
        self.canonical(
            Type::PTR,
            Const::Pending(Pending::Function {
                name: self.symbol(name),
                ty,
            }),
        )
    }

    /// The address of read-only data.
    pub fn pending_data(&self, init: Value, align: Align) -> Value {
        self.canonical(Type::PTR, Const::Pending(Pending::Data { init, align }))
    }

    /// The value of a scalar integer constant.
    #[inline]
    pub fn as_int(&self, value: Value) -> Option<ApInt> {
        if let Some((ty, small)) = value.as_small_int() {
            return Some(ApInt::from_i128(ty.payload(), small.into()));
        }
        if let Const::Int(int) = self.const_kind(value)? {
            Some(int.clone())
        } else {
            None
        }
    }

    /// A scalar integer constant, sign-extended, if it fits.
    #[inline]
    pub fn as_i64(&self, value: Value) -> Option<i64> {
        value
            .as_small_int()
            .map(|(_, small)| small)
            .or_else(|| self.as_int(value)?.to_i64())
    }

    /// A scalar integer constant, zero-extended, if it fits.
    #[inline]
    pub fn as_u64(&self, value: Value) -> Option<u64> {
        match value.as_small_int() {
            Some((_, small @ 0..)) => Some(small as u64),
            _ => self.as_int(value)?.to_u64(),
        }
    }

    /// The bits of a scalar float constant.
    pub fn as_float(&self, value: Value) -> Option<u128> {
        if let Const::Float(bits) = self.const_kind(value)? {
            Some(bits.low_u128())
        } else {
            None
        }
    }

    /// The lane of a constant vector whose lanes are equal, or else the value itself.
    #[inline]
    pub fn splat_lane(&self, value: Value) -> Value {
        match self.interned(value) {
            Some(constant)
                if constant.ty.is_vector() && !matches!(constant.kind, Const::Aggregate(_)) =>
            {
                self.member(value, 0).unwrap_or(value)
            }
            _ => value,
        }
    }

    /// Whether the value is a constant with no bit set.
    #[inline]
    pub fn is_zero(&self, value: Value) -> bool {
        match self.const_kind(value) {
            Some(Const::Int(bits) | Const::Float(bits)) => bits.is_zero(),
            Some(kind) => *kind == Const::Zero,
            None => matches!(value.as_small_int(), Some((_, 0))),
        }
    }

    #[inline]
    pub fn is_undef_or_poison(&self, value: Value) -> bool {
        matches!(self.const_kind(value), Some(Const::Undef | Const::Poison))
    }

    #[inline]
    pub fn is_poison(&self, value: Value) -> bool {
        matches!(self.const_kind(value), Some(Const::Poison))
    }

    /// A field, element or lane of a constant, unless the constant is an expression or the index is
    /// out of range.
    pub fn member(&self, value: Value, index: u64) -> Option<Value> {
        let constant = self.interned(value)?;
        let ty = self.member_type(constant.ty, index)?;
        if index >= self.member_count(constant.ty) {
            return None;
        }
        match &constant.kind {
            Const::Zero => Some(self.zero(ty)),
            Const::Undef => Some(self.undef(ty)),
            Const::Poison => Some(self.poison(ty)),
            Const::Splat(lane) => Some(*lane),
            Const::Aggregate(members) => Some(members[index as usize]),
            Const::Bytes(bytes) => Some(self.int(Type::I8, bytes[index as usize].into())),
            _ => None,
        }
    }

    /// The lane numbers in the mask of a `shufflevector`, unless it is no such mask, or too wide to
    /// spell out.
    pub fn mask_lanes(&self, mask: Value) -> Option<Vec<u32>> {
        const MAX_LANES: u32 = 1 << 20;
        let (element, lanes) = self.vector_of(self.interned(mask)?.ty)?;
        let lane = |index| match self.member(mask, index)? {
            lane if self.is_undef_or_poison(lane) => Some(POISON_LANE),
            lane => Some(self.as_u64(lane)? as u32).filter(|&lane| lane != POISON_LANE),
        };
        (element == Type::I32 && lanes <= MAX_LANES)
            .then(|| (0..lanes.into()).map(lane).collect())?
    }

    /// Rebuilds a constant with `replace` applied throughout it. Where that gives `None`, the walk
    /// goes on inward.
    pub fn map_constant(
        &self,
        value: Value,
        replace: &mut impl FnMut(Value) -> Option<Value>,
    ) -> Value {
        if let Some(replacement) = replace(value) {
            return replacement;
        }
        let Some(constant) = self
            .interned(value)
            .filter(|constant| !constant.kind.operands().is_empty())
        else {
            return value;
        };
        let old = constant.kind.operands();
        let new: Box<[Value]> = old
            .iter()
            .map(|&operand| self.map_constant(operand, replace))
            .collect();
        if *new == *old {
            return value;
        }
        let kind = match &constant.kind {
            Const::Expr(expr) => Const::Expr(Box::new(ConstExpr {
                op: expr.op.clone(),
                flags: expr.flags,
                operands: new,
            })),
            Const::Splat(_) => Const::Splat(new[0]),
            Const::DsoLocalEquivalent(_) => Const::DsoLocalEquivalent(new[0]),
            Const::NoCfi(_) => Const::NoCfi(new[0]),
            Const::PtrAuth(_) => Const::PtrAuth(new),
            &Const::Pending(Pending::Data { align, .. }) => Const::Pending(Pending::Data {
                init: new[0],
                align,
            }),
            _ => Const::Aggregate(new),
        };
        self.intern(constant.ty, kind)
    }

    /// Calls `visit` for each global that a value mentions, repeats included.
    pub fn for_each_global_in(&self, value: Value, visit: &mut impl FnMut(GlobalId)) {
        match (value.as_global(), self.const_kind(value)) {
            (Some(global), _)
            | (
                _,
                Some(&Const::BlockAddress {
                    function: global, ..
                }),
            ) => visit(global),
            (_, Some(kind)) => kind
                .operands()
                .iter()
                .for_each(|&operand| self.for_each_global_in(operand, visit)),
            _ => {}
        }
    }
}
