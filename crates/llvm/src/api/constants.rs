//! Numbers, strings, aggregates and inline assembly.

use crate::context::{Cx, Ty};
use crate::ffi::*;
use crate::graph::{Bb, Kind, Val};
use crate::sys::LLVMInlineAsmDialect::{self, *};
use irmill_ir::*;
use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single, X87DoubleExtended};
use rustc_apfloat::ppc::DoubleDouble;
use rustc_apfloat::{Float, FloatConvert};

impl Ty {
    fn constant(self, make: impl FnOnce(&Context, Type) -> Value) -> Val {
        self.cx.constant(make(self.cx.ir(), self.ir), None)
    }

    fn int_bits(self) -> u32 {
        self.cx
            .ir()
            .scalar_of(self.ir)
            .int_bits()
            .unwrap_or_else(|| self.mismatch("an integer type"))
    }

    fn float_kind(self) -> FloatKind {
        self.cx
            .ir()
            .scalar_of(self.ir)
            .float_kind()
            .unwrap_or_else(|| self.mismatch("a floating-point type"))
    }

    fn integer(self, value: ApInt) -> Val {
        self.constant(|ir, ty| ir.splat_like(ty, ir.ap_int(value)))
    }
}

/// Evaluates an expression with a name for the `rustc_apfloat` type of a kind.
macro_rules! in_format {
    ($kind:expr, $format:ident => $result:expr) => {
        match $kind {
            FloatKind::Half => {
                type $format = Half;
                $result
            }
            FloatKind::BFloat => {
                type $format = BFloat;
                $result
            }
            FloatKind::Float => {
                type $format = Single;
                $result
            }
            FloatKind::Double => {
                type $format = Double;
                $result
            }
            FloatKind::X86Fp80 => {
                type $format = X87DoubleExtended;
                $result
            }
            FloatKind::Fp128 => {
                type $format = Quad;
                $result
            }
            FloatKind::PpcFp128 => unreachable!("a pair of doubles is not converted this way"),
        }
    };
}

pub fn from_words(bits: u32, words: &[u64]) -> ApInt {
    let mut bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    bytes.resize(bits.div_ceil(8) as usize, 0);
    ApInt::from_le_bytes(bits, &bytes)
}

fn parse_int(ty: Ty, text: &[u8], radix: u8) -> Val {
    let parsed = (2..=36)
        .contains(&radix)
        .then(|| num_bigint::BigInt::parse_bytes(text, radix.into()))
        .flatten();
    let value = parsed.unwrap_or_else(|| {
        stop(format_args!(
            "'{}' is no integer in base {radix}",
            text.escape_ascii()
        ))
    });
    ty.integer(ApInt::from_signed(ty.int_bits(), &value))
}

fn parse_float(ty: Ty, text: &[u8]) -> Val {
    let text = String::from_utf8_lossy(text);
    let bits = match ty.float_kind() {
        FloatKind::PpcFp128 => text.parse().map(DoubleDouble::to_bits),
        kind => in_format!(kind, Format => text.parse().map(Format::to_bits)),
    };
    let bits = bits.unwrap_or_else(|_| stop(format_args!("'{text}' is no number")));
    ty.constant(|ir, ty| ir.float(ty, bits))
}

fn as_int(value: Val) -> ApInt {
    value
        .cx
        .ir()
        .as_int(value.constant())
        .unwrap_or_else(|| value.mismatch("an integer constant"))
}

fn string(cx: Cx, text: &[u8], is_bare: bool) -> Val {
    cx.constant(
        cx.ir()
            .byte_array(&[text, if is_bare { b"" } else { b"\0" }].concat()),
        None,
    )
}

/// Members of the wrong type are left for the verifier to find, as in LLVM.
fn aggregate(cx: Cx, ty: Type, members: &[Val]) -> Val {
    cx.combine(members, |values| Some(cx.ir().aggregate(ty, values)))
        .expect("an aggregate is a constant")
}

fn structure(cx: Cx, fields: &[Val], packed: bool) -> Val {
    aggregate(
        cx,
        cx.ir().struct_type(
            &fields.iter().map(|field| field.ty).collect::<Vec<_>>(),
            packed,
        ),
        fields,
    )
}

fn array(element: Ty, members: &[Val]) -> Val {
    aggregate(
        element.cx,
        element.cx.ir().array_type(element.ir, members.len() as u64),
        members,
    )
}

fn member(value: Val, index: u32) -> Option<Val> {
    Some(value.cx.constant(
        value.cx.ir().member(value.constant(), index.into())?,
        value.home(),
    ))
}

/// The bytes of an array or vector of numbers.
fn raw_data(value: Val, len: Out<usize>) -> Chars {
    let ir = value.cx.ir();
    let mut bytes = Vec::new();
    for member in
        (0..ir.member_count(value.ty)).filter_map(|index| ir.member(value.constant(), index))
    {
        let (Const::Int(bits) | Const::Float(bits)) = &ir.constant(member).kind else {
            value.mismatch("an array of numbers")
        };
        bytes.extend(&bits.low_u128().to_le_bytes()[..(bits.bits() as usize / 8).min(16)]);
    }
    value.cx.chars(value.cx.symbol(&bytes), len)
}

fn inline_asm(ty: Ty, asm: InlineAsm) -> Val {
    let mut cx = ty.cx;
    let value = cx.constant(
        cx.ir().intern(Type::PTR, Const::InlineAsm(Box::new(asm))),
        None,
    );
    cx.asm_types.insert(value, ty);
    value
}

fn asm_of(value: Val) -> &'static InlineAsm {
    let Some(Const::InlineAsm(asm)) = value.const_kind() else {
        value.mismatch("inline assembly")
    };
    asm
}

undeclared_api!(
    fn LLVMGetRawDataValues(value: Val, len: Out<usize>) -> Chars {
        raw_data(value, len)
    }
);

api!(
    fn LLVMConstNull(ty: Ty) -> Val {
        ty.constant(Context::zero)
    }

    fn LLVMConstPointerNull(ty: Ty) -> Val {
        ty.constant(Context::zero)
    }

    fn LLVMGetUndef(ty: Ty) -> Val {
        ty.constant(Context::undef)
    }

    fn LLVMGetPoison(ty: Ty) -> Val {
        ty.constant(Context::poison)
    }

    fn LLVMConstAllOnes(ty: Ty) -> Val {
        match ty.cx.ir().scalar_of(ty.ir).float_kind() {
            Some(kind) => ty.constant(|ir, ty| ir.float(ty, u128::MAX >> (128 - kind.bits()))),
            None => ty.integer(ApInt::all_ones(ty.int_bits())),
        }
    }

    fn LLVMConstInt(ty: Ty, value: u64, is_signed: bool) -> Val {
        match ty.int_bits() {
            bits if bits > 64 && !is_signed => ty.integer(ApInt::new(bits, value.into())),
            _ => ty.constant(|ir, ty| ir.int(ty, value as i64)),
        }
    }

    fn LLVMConstIntOfArbitraryPrecision(ty: Ty, count: u32, words: Raw<*const u64>) -> Val {
        ty.integer(from_words(ty.int_bits(), slice(words.0, count)))
    }

    fn LLVMConstIntOfString(ty: Ty, text: Chars, radix: u8) -> Val {
        parse_int(ty, text.bytes(), radix)
    }

    fn LLVMConstIntOfStringAndSize(ty: Ty, text: Chars, len: u32, radix: u8) -> Val {
        parse_int(ty, text.of(len), radix)
    }

    fn LLVMConstReal(ty: Ty, value: f64) -> Val {
        let double = Double::from_bits(value.to_bits().into());
        let bits = match ty.float_kind() {
            FloatKind::Double | FloatKind::PpcFp128 => double.to_bits(),
            kind => {
                in_format!(kind, Format => FloatConvert::<Format>::convert(double, &mut false).value.to_bits())
            }
        };
        ty.constant(|ir, ty| ir.float(ty, bits))
    }

    fn LLVMConstRealOfString(ty: Ty, text: Chars) -> Val {
        parse_float(ty, text.bytes())
    }

    fn LLVMConstRealOfStringAndSize(ty: Ty, text: Chars, len: u32) -> Val {
        parse_float(ty, text.of(len))
    }

    fn LLVMConstFPFromBits(ty: Ty, words: Raw<*const u64>) -> Val {
        let bits = ty.float_kind().bits();
        ty.constant(|ir, ty| {
            ir.float(
                ty,
                from_words(bits, slice(words.0, bits.div_ceil(64))).low_u128(),
            )
        })
    }

    fn LLVMConstIntGetZExtValue(value: Val) -> u64 {
        as_int(value).word(0)
    }

    fn LLVMConstIntGetSExtValue(value: Val) -> i64 {
        as_int(value).sext_or_trunc(64).word(0) as i64
    }

    fn LLVMConstRealGetDouble(value: Val, is_rounded: Out<bool>) -> f64 {
        let bits = value
            .cx
            .ir()
            .as_float(value.constant())
            .unwrap_or_else(|| value.mismatch("a floating-point constant"));
        let mut rounded = false;
        let double = match value.type_handle().float_kind() {
            FloatKind::Double | FloatKind::PpcFp128 => {
                rounded = bits >> 64 != 0;
                bits
            }
            kind => {
                in_format!(kind, Format => FloatConvert::<Double>::convert(Format::from_bits(bits), &mut rounded).value.to_bits())
            }
        };
        is_rounded.set(rounded);
        f64::from_bits(double as u64)
    }

    fn LLVMConstStringInContext(cx: Cx, text: Chars, len: u32, is_bare: bool) -> Val {
        string(cx, text.of(len), is_bare)
    }

    fn LLVMConstStringInContext2(cx: Cx, text: Chars, len: usize, is_bare: bool) -> Val {
        string(cx, text.of(len), is_bare)
    }

    fn LLVMConstString(text: Chars, len: u32, is_bare: bool) -> Val {
        string(Cx::global(), text.of(len), is_bare)
    }

    fn LLVMIsConstantString(value: Val) -> bool {
        matches!(value.const_kind(), Some(Const::Bytes(_)))
    }

    fn LLVMGetAsString(value: Val, len: Out<usize>) -> Chars {
        raw_data(value, len)
    }

    fn LLVMConstStructInContext(cx: Cx, fields: Array<Val>, count: u32, packed: bool) -> Val {
        structure(cx, &fields.of(count), packed)
    }

    fn LLVMConstStruct(fields: Array<Val>, count: u32, packed: bool) -> Val {
        structure(Cx::global(), &fields.of(count), packed)
    }

    fn LLVMConstNamedStruct(ty: Ty, fields: Array<Val>, count: u32) -> Val {
        aggregate(ty.cx, ty.ir, &fields.of(count))
    }

    fn LLVMConstArray(element: Ty, members: Array<Val>, len: u32) -> Val {
        array(element, &members.of(len))
    }

    fn LLVMConstArray2(element: Ty, members: Array<Val>, len: u64) -> Val {
        array(element, &members.of(len))
    }

    fn LLVMConstDataArray(element: Ty, data: Chars, len: usize) -> Val {
        let Some(bits @ (8 | 16 | 32 | 64)) = element.ir.scalar_bits() else {
            element.mismatch("a number of 8, 16, 32 or 64 bits")
        };
        element.constant(|ir, ty| {
            let number = |bytes| {
                let number = ApInt::from_le_bytes(bits, bytes);
                if ty.is_float() {
                    ir.float(ty, number.low_u128())
                } else {
                    ir.ap_int(number)
                }
            };
            let members: Vec<Value> = data
                .of(len)
                .chunks_exact(bits as usize / 8)
                .map(number)
                .collect();
            ir.aggregate(ir.array_type(ty, members.len() as u64), &members)
        })
    }

    fn LLVMConstVector(lanes: Array<Val>, count: u32) -> Val {
        let lanes = lanes.of(count);
        let first = pick(&lanes, 0);
        aggregate(first.cx, first.cx.ir().vector_type(first.ty, count), &lanes)
    }

    fn LLVMGetAggregateElement(value: Val, index: u32) -> Option<Val> {
        member(value, index)
    }

    fn LLVMGetElementAsConstant(value: Val, index: u32) -> Option<Val> {
        member(value, index)
    }

    fn LLVMConstantPtrAuth(
        pointer: Val,
        key: Val,
        discriminator: Val,
        address: Val,
    ) -> Option<Val> {
        let cx = pointer.cx;
        cx.combine(&[pointer, key, discriminator, address], |values| {
            Some(cx.ir().intern(pointer.ty, Const::PtrAuth(values.into())))
        })
    }

    fn LLVMGetConstantPtrAuthPointer(value: Val) -> Option<Val> {
        value.operand(0)
    }

    fn LLVMGetConstantPtrAuthKey(value: Val) -> Option<Val> {
        value.operand(1)
    }

    fn LLVMGetConstantPtrAuthDiscriminator(value: Val) -> Val {
        value
            .operands()
            .nth(2)
            .flatten()
            .unwrap_or_else(|| value.cx.constant(value.cx.ir().zero(Type::I64), None))
    }

    fn LLVMGetConstantPtrAuthAddrDiscriminator(value: Val) -> Val {
        value
            .operands()
            .nth(3)
            .flatten()
            .unwrap_or_else(|| value.cx.constant(Value::NULL, None))
    }

    fn LLVMBlockAddress(function: Val, block: Bb) -> Val {
        let (mut cx, mut block) = (function.cx, block.live());
        let label = match block.kind {
            Kind::Block(Some(label)) => label,
            _ => {
                cx.label_count += 1;
                // No label from a file has a zero in it.
                let label = cx.ir().symbol(format!("\0{}", cx.label_count));
                block.kind = Kind::Block(Some(label));
                block.touch();
                label
            }
        };
        cx.constant(
            cx.ir().intern(
                function.ty,
                Const::BlockAddress {
                    function: function.global().id,
                    label,
                },
            ),
            function.home(),
        )
    }

    fn LLVMGetBlockAddressFunction(address: Val) -> Option<Val> {
        address.operand(0)
    }

    fn LLVMGetBlockAddressBasicBlock(address: Val) -> Option<Bb> {
        let Some(&Const::BlockAddress { label, .. }) = address.const_kind() else {
            address.mismatch("the address of a block")
        };
        let function = address.operand(0)?;
        function.open();
        function
            .children()
            .find(|block| matches!(block.kind, Kind::Block(Some(own)) if own == label))
            .map(Bb)
    }

    fn LLVMGetInlineAsm(
        ty: Ty,
        text: Chars,
        text_len: usize,
        constraints: Chars,
        constraints_len: usize,
        side_effects: bool,
        align_stack: bool,
        dialect: Raw<LLVMInlineAsmDialect>,
        can_unwind: bool,
    ) -> Val {
        let ir = ty.cx.ir();
        let intel_dialect = matches!(dialect.0, LLVMInlineAsmDialectIntel);
        inline_asm(
            ty,
            InlineAsm {
                text: ir.symbol(text.of(text_len)),
                constraints: ir.symbol(constraints.of(constraints_len)),
                side_effects,
                align_stack,
                intel_dialect,
                can_unwind,
            },
        )
    }

    fn LLVMConstInlineAsm(
        ty: Ty,
        text: Chars,
        constraints: Chars,
        side_effects: bool,
        align_stack: bool,
    ) -> Val {
        let ir = ty.cx.ir();
        inline_asm(
            ty,
            InlineAsm {
                text: ir.symbol(text.bytes()),
                constraints: ir.symbol(constraints.bytes()),
                side_effects,
                align_stack,
                intel_dialect: false,
                can_unwind: false,
            },
        )
    }

    fn LLVMGetInlineAsmAsmString(value: Val, len: Out<usize>) -> Chars {
        value.cx.chars(Some(asm_of(value).text), len)
    }

    fn LLVMGetInlineAsmConstraintString(value: Val, len: Out<usize>) -> Chars {
        value.cx.chars(Some(asm_of(value).constraints), len)
    }

    fn LLVMGetInlineAsmDialect(value: Val) -> Raw<LLVMInlineAsmDialect> {
        Raw(if asm_of(value).intel_dialect {
            LLVMInlineAsmDialectIntel
        } else {
            LLVMInlineAsmDialectATT
        })
    }

    fn LLVMGetInlineAsmFunctionType(value: Val) -> Ty {
        value
            .cx
            .asm_types
            .get(&value)
            .copied()
            .unwrap_or_else(|| value.mismatch("inline assembly"))
    }

    fn LLVMGetInlineAsmHasSideEffects(value: Val) -> bool {
        asm_of(value).side_effects
    }

    fn LLVMGetInlineAsmNeedsAlignedStack(value: Val) -> bool {
        asm_of(value).align_stack
    }

    fn LLVMGetInlineAsmCanUnwind(value: Val) -> bool {
        asm_of(value).can_unwind
    }
);
