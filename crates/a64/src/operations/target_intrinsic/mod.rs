//! The `llvm.aarch64.*` intrinsics.
//!
//! The name finds a row of [`table`]. The instruction is then spelled from the types of the call, with
//! zero for each register, and assembled. So the assembler rejects the types and constants that the
//! instruction lacks. Nothing is emitted until the whole call has been checked.
//!
//! Exclusive loads and stores are refused. A spill between the two could make the store fail for ever.

mod lists;
mod plain;
mod reductions;
mod system;
mod table;

pub use table::intrinsic_names;

use super::*;
use irmill_ir::Call;
use irmill_target::aarch64::Features;
use table::{Entry, Usage};

/// A type that fills a register of 64 or 128 bits, or a scalar.
#[derive(Clone, Copy, PartialEq)]
struct Lanes {
    element: Type,
    size: Size,
    count: u32,
}

fn letter(size: Size) -> char {
    ['b', 'h', 's', 'd', 'q'][size.bytes().trailing_zeros() as usize]
}

impl Lanes {
    fn arrangement(self) -> String {
        format!("{}{}", self.count, letter(self.size))
    }

    fn as_vector(self) -> String {
        format!("v0.{}", self.arrangement())
    }

    fn as_scalar(self) -> String {
        format!("{}0", letter(self.size))
    }

    fn bits(self) -> u32 {
        self.count * self.size.bits()
    }

    /// The size of a variable that holds it.
    fn register(self) -> Size {
        Size::holding(self.bits() / 8).max(Size::S32)
    }

    fn is_ieee(self) -> bool {
        matches!(self.element, Type::HALF | Type::FLOAT | Type::DOUBLE)
    }
}

fn assemble(mnemonic: &str, operands: &str) -> Option<Form> {
    crate::assemble_one(&format!("{mnemonic} {operands}")).ok()
}

impl<'a, T: Operands<'a>> Ops<'_, T> {
    /// An error names what is not supported.
    pub fn target_intrinsic(&mut self, inst: InstId, call: &Call) -> Result<Outcome, String> {
        let (scope, body) = (self.0.scope(), self.0.body());
        let name = String::from_utf8_lossy(scope.compiler.module.callee_name(call.callee));
        let refusal = |reason: &str| format!("the intrinsic '{name}'{reason}");
        let entry = table::find(&name).ok_or_else(|| refusal(why_absent(&name)))?;
        let (ty, args) = (body[inst].ty, &body[call.args]);

        let is_half = |ty| self.cx().scalar_of(ty) == Type::HALF;
        let has_halves = is_half(ty) || args.iter().any(|&arg| is_half(self.type_of(arg)));
        let mut needed = entry.feature;
        if has_halves && !matches!(entry.usage, Usage::Structures) {
            needed = needed | Features::FULLFP16;
        }
        if let Some(feature) = scope.settings.features.missing(needed) {
            return Err(refusal(&format!(", without the feature '{feature}',")));
        }
        self.table_intrinsic(entry, ty, args)
            .ok_or_else(|| refusal(", with these types and constants,"))
    }

    fn table_intrinsic(&mut self, entry: &Entry, ty: Type, args: &[Value]) -> Option<Outcome> {
        let mnemonic = entry.mnemonic;
        let var = match entry.usage {
            // LLVM once had one name for the pairwise sums of integers and of floats.
            Usage::Plain(_) if mnemonic == "addp" && self.lanes_of(ty)?.is_ieee() => {
                self.plain("faddp", "fff", None, ty, args)
            }
            Usage::Plain(signature) => self.plain(mnemonic, signature, None, ty, args),
            Usage::Rotated(signature, degrees) => {
                self.plain(mnemonic, signature, Some(degrees), ty, args)
            }
            Usage::ByLane => self.by_lane(mnemonic, ty, args),
            Usage::Across => self.across_integers(mnemonic, false, ty, args),
            Usage::AcrossLong => self.across_integers(mnemonic, true, ty, args),
            Usage::AcrossFloats => self.across_floats(mnemonic, ty, args),
            Usage::Lookup => self.table_lookup(entry, ty, args),
            Usage::Structures => return self.structures(entry, ty, args),
            Usage::Effect => return self.system_effect(mnemonic, ty, args),
            Usage::Read if args.is_empty() => self.read_system_register(mnemonic.as_bytes(), ty),
            Usage::Write if args.len() == 1 && ty == Type::VOID => {
                return self.write_system_register(mnemonic.as_bytes(), args[0]);
            }
            Usage::Read | Usage::Write => None,
            Usage::Prefetch => return self.prefetch_to_level(ty, args),
        };
        var.map(Outcome::Var)
    }

    fn lanes_of(&self, ty: Type) -> Option<Lanes> {
        let element = self.cx().scalar_of(ty);
        let size = match element {
            Type::I8 => Size::S8,
            Type::I16 | Type::HALF | Type::BFLOAT => Size::S16,
            Type::I32 | Type::FLOAT => Size::S32,
            Type::I64 | Type::DOUBLE | Type::PTR => Size::S64,
            _ => return None,
        };
        if !ty.is_vector() {
            return Some(Lanes {
                element,
                size,
                count: 1,
            });
        }
        if ty.is_scalable_vector() {
            return None;
        }
        let repr = self.types().repr(ty);
        let fills_register = repr.class == Class::Vector && matches!(repr.bits, 64 | 128);
        fills_register.then(|| Lanes {
            element,
            size,
            count: repr.bits / size.bits(),
        })
    }

    fn vector_lanes_of(&self, ty: Type) -> Option<Lanes> {
        self.lanes_of(ty).filter(|_| ty.is_vector())
    }

    /// A constant, or what all the defined lanes of one are.
    fn immediate(&self, value: Value) -> Option<u64> {
        let (cx, ty) = (self.cx(), self.type_of(value));
        if !ty.is_vector() || !value.is_constant() {
            return cx.as_u64(value);
        }
        let mut found = None;
        for index in 0..self.lanes_of(ty)?.count {
            let lane = cx.member(value, index.into())?;
            if !cx.is_undef_or_poison(lane) && *found.get_or_insert(lane) != lane {
                return None;
            }
        }
        cx.as_u64(found?)
    }

    fn lane_number(&self, value: Value, lanes: Lanes) -> Option<u32> {
        let lane = self.cx().as_u64(value)?;
        (lane < lanes.count.into()).then_some(lane as u32)
    }
}

fn why_absent(name: &str) -> &'static str {
    let family = name
        .strip_prefix("llvm.aarch64.")
        .and_then(|rest| rest.split('.').next());
    match family {
        Some("sve") => ", which needs SVE,",
        Some("sme") => ", which needs SME,",
        Some("ldxr" | "ldaxr" | "ldxp" | "ldaxp" | "stxr" | "stlxr" | "stxp" | "stlxp") => {
            ", an exclusive access outside an atomic operation,"
        }
        _ => "",
    }
}
