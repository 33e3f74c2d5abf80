//! The intrinsics of AVX-512 that no pair of AVX2 instructions can stand for, as inline assembly.
//!
//! Our values stay in registers of 256 bits, and masks in general ones. The assembly joins the
//! halves of a wider operand in `zmm16` and up, moves a mask to `k1`, runs the one instruction, and
//! takes its result apart again. No other code of ours uses those registers, and no convention
//! preserves them, so nothing is saved.

use irmill_ir::{Builder, Const, InlineAsm, Type, Value};

/// Each row has operations, their instruction, and the role of each argument.
///
/// An operation is a name without `mask.` and its width. `?` stands for `s` or `d`, and `*` for the
/// rest. In the instruction, `@` is the operation without its dots and `.round`, and `#` the letter
/// that `?` stood for.
///
/// | Role | The argument is |
/// |---|---|
/// | `s`, `g`, `k` | a source in a vector, general or mask register |
/// | `d` | a source that the result replaces, or what the lanes keep that the mask leaves out |
/// | `m` | the mask |
/// | `i` | an immediate |
/// | `r`, `e` | the rounding mode, or only whether exceptions are off. Narrow forms lack it |
/// | `a` | the address that is stored to |
/// | `b`, `x`, `c` | the base, the indices and the scale of scattered addresses |
#[rustfmt::skip]
const ROWS: &[(&str, &str, &str)] = &[
    ("add.p? sub.p? mul.p? div.p?", "v@", "ssr"),
    ("max.p? min.p?", "v@", "sse"),
    ("sqrt.p?", "v@", "sr"),
    ("add.s?.round sub.s?.round mul.s?.round div.s?.round sqrt.s? scalef.p? scalef.s? cvtsd2ss.round", "v@", "ssdmr"),
    ("max.s?.round min.s?.round getexp.s? cvtss2sd.round", "v@", "ssdme"),
    ("vfmadd.p?", "vfmadd213p#", "dssr"),
    ("vfmaddsub.p?", "vfmaddsub213p#", "dssr"),
    ("vfmadd.f32", "vfmadd213ss", "dssr"),
    ("vfmadd.f64", "vfmadd213sd", "dssr"),
    ("rcp14.p? rsqrt14.p? cvtqq2ps cvtuqq2ps", "v@", "sdm"),
    ("rcp14.s? rsqrt14.s?", "v@", "ssdm"),
    ("getexp.p? cvtps2pd cvttp?2dq cvttp?2udq cvttp?2qq cvttp?2uqq", "v@", "sdme"),
    ("cvtpd2ps cvtp?2dq cvtp?2udq cvtp?2qq cvtp?2uqq", "v@", "sdmr"),
    ("getmant.p? reduce.p? rndscale.p?", "v@", "sidme"),
    ("getmant.s? range.p?", "v@", "ssidme"),
    ("range.s? reduce.s? rndscale.s?", "v@", "ssdmie"),
    ("fixupimm.p? fixupimm.s?", "v@", "dssime"),
    ("cmp.p? cmp.s?", "v@", "ssime"),
    ("vcomi.s?", "vcmps#", "ssie"),
    ("fpclass.p?", "v@", "si"),
    ("fpclass.s?", "v@", "sim"),
    ("vcvtph2ps", "@", "sdme"),
    ("vcvtps2ph", "@", "sidm"),
    ("cvtsi2s?32 cvtsi2s?64", "vcvtsi2s#", "sgr"),
    ("cvtusi2s? cvtusi642s?", "vcvtusi2s#", "sgr"),
    ("cvtts?2si cvtts?2si64", "vcvtts#2si", "se"),
    ("cvtts?2usi cvtts?2usi64", "vcvtts#2usi", "se"),
    ("vcvts?2si32 vcvts?2si64", "vcvts#2si", "sr"),
    ("vcvts?2usi32 vcvts?2usi64", "vcvts#2usi", "sr"),
    ("sitofp.round.*", "vcvt<>", "sr"),
    ("uitofp.round.*", "vcvtu<>", "sr"),
    ("broadcastmb", "vpbroadcastmb2q", "k"),
    ("broadcastmw", "vpbroadcastmw2d", "k"),
    ("conflict.*", "vp@", "s"),
    ("dbpsadbw", "v@", "ssi"),
    ("vpshufbitqmb", "@", "ss"),
    ("permvar.*", "vperm<>", "ss"),
    ("vpermi2var.*", "vpermt2<>", "dss"),
    ("compress.*", "vpcompress<>", "sdm"),
    ("expand.*", "vpexpand<>", "sdm"),
    ("pmov*.mem", "v@", "asm"),
    ("pmov*", "v@", "sdm"),
    ("gather*", "vpgather<>", "dbxmc"),
    ("scatter*", "vpscatter<>", "bmxsc"),
    ("cvtne2ps2bf16", "v@", "ss"),
    ("cvtneps2bf16", "v@", "sdm"),
    ("dpbf16ps", "v@", "dss"),
];

/// These write a mask register.
const COMPARISONS: [&str; 3] = ["vcmp", "vfpclass", "vpshufbit"];

/// The bits of a rounding argument.
pub const CURRENT_ROUNDING: u64 = 4;
const NO_EXCEPTIONS: u64 = 8;

/// One intrinsic's row.
pub struct Row {
    /// `<>` stands for what the types decide.
    mnemonic: String,
    roles: &'static str,
    /// Whether the lanes that the mask leaves out become zero.
    zeroes: bool,
}

/// The letter that `?` stands for, or nothing, if the operation matches.
fn matching(pattern: &str, operation: &str) -> Option<&'static str> {
    if let Some((start, end)) = pattern.split_once('*') {
        return (operation.starts_with(start) && operation.ends_with(end)).then_some("");
    }
    ["s", "d"]
        .into_iter()
        .find(|letter| pattern.replace('?', letter) == operation)
}

pub fn find(name: &[u8]) -> Option<Row> {
    let name = std::str::from_utf8(name)
        .ok()?
        .strip_prefix("llvm.x86.avx512")?;
    let name = name.strip_prefix('.').or(name.strip_prefix("bf16."))?;
    let is_noise = |word: &&str| matches!(*word, "mask" | "maskz" | "128" | "256" | "512");
    let words: Vec<&str> = name.split('.').filter(|word| !is_noise(word)).collect();
    let operation = words.join(".");
    ROWS.iter().find_map(|&(patterns, mnemonic, roles)| {
        let letter = patterns
            .split(' ')
            .find_map(|pattern| matching(pattern, &operation))?;
        let joined = operation
            .replace(".round", "")
            .replace(".mem", "")
            .replace('.', "");
        Some(Row {
            mnemonic: mnemonic.replace('@', &joined).replace('#', letter),
            roles,
            zeroes: name.starts_with("maskz."),
        })
    })
}

/// The text and the operands of one piece of assembly, as they grow.
struct Assembly<'b, 'a> {
    builder: &'b mut Builder<'a>,
    statements: Vec<String>,
    /// Those of the outputs come first.
    constraints: Vec<String>,
    inputs: Vec<Value>,
    next_wide: u8,
}

/// The register that receives a result of 512 bits.
const WIDE_RESULT: &str = "%zmm16";

impl Row {
    /// `None` if the call has other arguments than the intrinsic.
    pub fn expand(&self, builder: &mut Builder, ty: Type, args: &[Value]) -> Option<Value> {
        let roles = match self.roles.split_at_checked(args.len())? {
            (roles, "" | "r" | "e") | (roles @ "s", "dm") => roles,
            _ => return None,
        };
        let with_role = |wanted: char| roles.find(wanted).map(|index| args[index]);
        let mnemonic = self.mnemonic.replace(
            "<>",
            &self.type_letters(builder, ty, args).unwrap_or_default(),
        );
        let writes_mask = COMPARISONS.iter().any(|start| mnemonic.starts_with(start));
        let result_bits = size_of(builder, ty);
        let (outputs, destination): (&[&str], _) = match result_bits {
            _ if writes_mask => (&["=r"], "%k2"),
            _ if ty == Type::VOID => (&[], ""),
            _ if ty.is_int() => (&["=r"], "$0"),
            Some(512) => (&["=x", "=x"], WIDE_RESULT),
            _ => (&["=&x"], "$0"),
        };
        let constraints = outputs
            .iter()
            .map(|&constraint| constraint.into())
            .collect();
        let mut text = Assembly {
            builder,
            statements: Vec::new(),
            constraints,
            inputs: Vec::new(),
            next_wide: 17,
        };

        // In Intel's order.
        let mut operands = vec![destination.to_owned()];
        let mut rounding = None;
        let mut immediate = None;
        for (role, &arg) in roles.chars().zip(args) {
            match role {
                's' => operands.push(text.vector(arg)?),
                'g' => operands.push(text.input("r", arg)),
                'k' => operands.push(text.mask(arg)?.into()),
                'd' if text.builder.type_of(arg) != ty => return None,
                'd' if result_bits == Some(512) => text.join(arg, WIDE_RESULT),
                'd' => _ = text.input("0", arg),
                'a' => operands[0] = format!("({})", text.input("r", arg)),
                'i' => immediate = Some(format!("$${}", text.builder.cx.as_u64(arg)? & 0xff)),
                'r' | 'e' => rounding = spell_rounding(text.builder.cx.as_u64(arg)?, role == 'r')?,
                _ => {}
            }
        }
        if let (Some(base), Some(indices), Some(scale)) =
            (with_role('b'), with_role('x'), with_role('c'))
        {
            let place = format!(
                "({},{},{})",
                text.input("r", base),
                text.vector(indices)?,
                text.builder.cx.as_u64(scale)?
            );
            if ty == Type::VOID {
                operands[0] = place;
            } else {
                operands.push(place);
            }
        }
        if let Some(mask) = with_role('m') {
            operands[0] += &format!(
                "{{{}}}{}",
                text.mask(mask)?,
                if self.zeroes { "{z}" } else { "" }
            );
        }
        // The intrinsic has the table first, and the instruction the indices.
        if mnemonic.starts_with("vperm") && roles == "ss" {
            operands.swap(1, 2);
        }
        operands.extend(rounding.map(String::from).into_iter().chain(immediate));
        operands.reverse();
        text.statements
            .push(format!("{mnemonic} {}", operands.join(", ")));
        Some(if writes_mask {
            text.mask_result(ty)?
        } else {
            text.result(ty)
        })
    }

    /// The end of a mnemonic that the types decide.
    fn type_letters(&self, builder: &Builder, ty: Type, args: &[Value]) -> Option<String> {
        let bits = |ty: Type| builder.cx.scalar_of(ty).scalar_bits();
        let letter = |ty: Type| {
            ["b", "w", "d", "q"]
                .get(bits(ty)?.ilog2().checked_sub(3)? as usize)
                .copied()
        };
        let arg = |index: usize| Some(builder.type_of(*args.get(index)?));
        Some(match self.roles {
            "dbxmc" => [letter(arg(2)?)?, letter(ty)?].concat(),
            "bmxsc" => [letter(arg(2)?)?, letter(arg(3)?)?].concat(),
            "sr" => format!(
                "{}q2p{}",
                letter(arg(0)?)?,
                if bits(ty)? == 32 { 's' } else { 'd' }
            ),
            _ => letter(ty)?.into(),
        })
    }
}

fn size_of(builder: &Builder, ty: Type) -> Option<u32> {
    let (element, lanes) = builder.cx.vector_of(ty).unwrap_or((ty, 1));
    element.scalar_bits()?.checked_mul(lanes)
}

/// The outer `None` is for a mode that the instruction lacks.
fn spell_rounding(mode: u64, rounds: bool) -> Option<Option<&'static str>> {
    match mode {
        CURRENT_ROUNDING => Some(None),
        _ if rounds => ["{rn-sae}", "{rd-sae}", "{ru-sae}", "{rz-sae}"]
            .get(mode.checked_sub(NO_EXCEPTIONS)? as usize)
            .map(|&text| Some(text)),
        _ => (mode & !CURRENT_ROUNDING == NO_EXCEPTIONS).then_some(Some("{sae}")),
    }
}

/// The instruction that moves a mask of so many lanes, and the modifier for its general register.
fn mask_move(lanes: u32) -> (&'static str, char) {
    match lanes {
        ..=16 => ("kmovw", 'k'),
        17..=32 => ("kmovd", 'k'),
        _ => ("kmovq", 'q'),
    }
}

impl Assembly<'_, '_> {
    /// Returns its number.
    fn add(&mut self, constraint: &str, value: Value) -> usize {
        self.constraints.push(constraint.into());
        self.inputs.push(value);
        self.constraints.len() - 1
    }

    fn input(&mut self, constraint: &str, value: Value) -> String {
        format!("${}", self.add(constraint, value))
    }

    fn half_type(&self) -> Type {
        self.builder.cx.vector_type(Type::I64, 4)
    }

    fn vector(&mut self, value: Value) -> Option<String> {
        if size_of(self.builder, self.builder.type_of(value))? != 512 {
            return Some(self.input("x", value));
        }
        let register = format!("%zmm{}", self.next_wide);
        self.next_wide += 1;
        self.join(value, &register);
        Some(register)
    }

    fn join(&mut self, value: Value, register: &str) {
        let words = self
            .builder
            .bitcast(value, self.builder.cx.vector_type(Type::I64, 8));
        let [low, high] = [[0, 1, 2, 3], [4, 5, 6, 7]].map(|lanes| {
            let half = self.builder.shuffle(words, words, &lanes);
            self.add("x", half)
        });
        self.statements.push(format!(
            "vinserti64x4 $$1, ${high}, ${{{low}:g}}, {register}"
        ));
    }

    fn mask(&mut self, value: Value) -> Option<&'static str> {
        let lanes =
            size_of(self.builder, self.builder.type_of(value)).filter(|&lanes| lanes <= 64)?;
        let bits = self.builder.bitcast(value, Type::int(lanes));
        let word = self.builder.resize(bits, Type::I64, false);
        let (number, (mnemonic, modifier)) = (self.add("r", word), mask_move(lanes));
        self.statements
            .push(format!("{mnemonic} ${{{number}:{modifier}}}, %k1"));
        Some("%k1")
    }

    fn call(&mut self, result: Type) -> Value {
        let cx = self.builder.cx;
        let asm = InlineAsm {
            text: cx.symbol(self.statements.join("\n")),
            constraints: cx.symbol(self.constraints.join(",")),
            side_effects: true,
            align_stack: false,
            intel_dialect: false,
            can_unwind: false,
        };
        let params: Vec<Type> = self
            .inputs
            .iter()
            .map(|&input| self.builder.type_of(input))
            .collect();
        let callee = cx.intern(Type::PTR, Const::InlineAsm(Box::new(asm)));
        self.builder
            .call(
                callee,
                cx.function_type(result, &params, false),
                &self.inputs,
            )
            .into()
    }

    fn mask_result(mut self, ty: Type) -> Option<Value> {
        let lanes = size_of(self.builder, ty).filter(|&lanes| lanes <= 64)?;
        // A scalar comparison has one lane, whatever integer it is returned in.
        let (mnemonic, modifier) = mask_move(if ty.is_vector() { lanes } else { 1 });
        self.statements
            .push(format!("{mnemonic} %k2, ${{0:{modifier}}}"));
        let word = self.call(Type::I64);
        let bits = self.builder.resize(word, Type::int(lanes), false);
        Some(self.builder.bitcast(bits, ty))
    }

    fn result(mut self, ty: Type) -> Value {
        if size_of(self.builder, ty) != Some(512) {
            return self.call(ty);
        }
        for half in 0..2 {
            self.statements
                .push(format!("vextracti64x4 $${half}, {WIDE_RESULT}, ${half}"));
        }
        let halves = self.call(self.builder.cx.struct_type(&[self.half_type(); 2], false));
        let [low, high] = [0, 1].map(|half| self.builder.extract_value(halves, &[half]));
        let words = self.builder.shuffle(low, high, &[0, 1, 2, 3, 4, 5, 6, 7]);
        self.builder.bitcast(words, ty)
    }
}
