//! The type table. Only identified structs can be named before they are defined, so those are made
//! first.

use crate::codes::types;
use crate::pointees::Pointees;
use crate::stream::{Fields, Record, Result, Stream, damaged, unknown};
use crate::{MAX_NESTING, MAX_SPELLED_PARTS};
use irmill_ir::*;
use rustc_hash::FxHashMap;

pub fn read(cx: &Context, mut block: Stream) -> Result<(Vec<Type>, Pointees)> {
    let mut record = Record::default();
    let mut name = None;
    let mut records = Vec::new();
    let mut types = Vec::new();
    let mut names = rustc_hash::FxHashSet::default();
    while let Some(code) = block.next_record(&mut record)? {
        match code {
            types::COUNT => {}
            types::NAME => name = (!record.operands.is_empty()).then(|| cx.symbol(record.bytes(0))),
            _ => {
                let is_struct = matches!(code, types::OPAQUE_STRUCT | types::NAMED_STRUCT);
                types.push(
                    is_struct
                        .then(|| cx.identified_struct(name.filter(|&name| names.insert(name)))),
                );
                records.push((code, name.take(), record.operands.clone()));
            }
        }
    }
    for (index, &(code, name, ref operands)) in records.iter().enumerate() {
        types[index] = Some(define(
            cx,
            &types,
            types[index],
            code,
            name,
            Fields(operands),
        )?);
    }
    let types: Vec<Type> = types.into_iter().flatten().collect();
    let mut measured = FxHashMap::default();
    let fits = types
        .iter()
        .all(|&ty| measure(cx, ty, MAX_NESTING, &mut measured).is_some());
    if !fits {
        return Err(damaged(
            "a type contains itself, or is too large or too deeply nested",
        ));
    }
    let pointees = Pointees::new(
        &types,
        records
            .iter()
            .map(|(code, _, operands)| (*code, &operands[..])),
    );
    Ok((types, pointees))
}

fn define(
    cx: &Context,
    types: &[Option<Type>],
    own: Option<Type>,
    code: u64,
    name: Option<Symbol>,
    mut fields: Fields,
) -> Result<Type> {
    let malformed = || damaged("a type is malformed");
    let ty = |index: u64| {
        types
            .get(index as usize)
            .copied()
            .flatten()
            .ok_or_else(|| unknown("a type"))
    };
    let checked = |index, fits: fn(Type) -> bool| {
        Some(ty(index)?)
            .filter(|&ty| fits(ty))
            .ok_or_else(malformed)
    };
    let list = |indices: &[u64], fits| {
        indices
            .iter()
            .map(|&index| checked(index, fits))
            .collect::<Result<Vec<_>>>()
    };
    let is_member =
        |ty: Type| ty.is_first_class() && ![Type::LABEL, Type::METADATA, Type::TOKEN].contains(&ty);
    let within = |value: u64, range: std::ops::RangeInclusive<u32>| {
        u32::try_from(value)
            .ok()
            .filter(|value| range.contains(value))
            .ok_or_else(malformed)
    };
    Ok(match code {
        types::VOID => Type::VOID,
        types::FLOAT => Type::FLOAT,
        types::DOUBLE => Type::DOUBLE,
        types::LABEL => Type::LABEL,
        types::INTEGER | types::BYTE => Type::int(within(fields.next()?, 1..=Type::MAX_INT_BITS)?),
        // A typed pointer has its pointee first.
        types::TYPED_POINTER | types::POINTER => Type::ptr(within(
            fields
                .0
                .get(usize::from(code == types::TYPED_POINTER))
                .copied()
                .unwrap_or(0),
            0..=Type::MAX_ADDRESS_SPACE,
        )?),
        types::HALF => Type::HALF,
        types::ARRAY => {
            let len = fields.next()?;
            cx.array_type(checked(fields.next()?, is_member)?, len)
        }
        types::VECTOR => {
            let lanes = within(fields.next()?, 1..=u32::MAX)?;
            let element = checked(fields.next()?, |ty| {
                ty.is_scalar() || ty.is_target_extension()
            })?;
            if fields.optional() != 0 {
                cx.scalable_vector_type(element, lanes)
            } else {
                cx.vector_type(element, lanes)
            }
        }
        types::X86_FP80 => Type::X86_FP80,
        types::FP128 => Type::FP128,
        types::PPC_FP128 => Type::PPC_FP128,
        types::METADATA => Type::METADATA,
        types::X86_MMX => cx.vector_type(Type::I64, 1),
        types::STRUCT | types::NAMED_STRUCT => {
            let packed = fields.next()? != 0;
            let members = list(fields.0, is_member)?;
            own.inspect(|&own| _ = cx.set_struct_body(own, &members, packed))
                .unwrap_or_else(|| cx.struct_type(&members, packed))
        }
        types::FUNCTION => {
            let varargs = fields.next()? != 0;
            let ret = checked(fields.next()?, |ty| {
                !ty.is_function() && ty != Type::LABEL && ty != Type::METADATA
            })?;
            cx.function_type(ret, &list(fields.0, Type::is_first_class)?, varargs)
        }
        types::TOKEN => Type::TOKEN,
        types::BFLOAT => Type::BFLOAT,
        types::X86_AMX => Type::X86_AMX,
        types::TARGET => {
            let count = fields.next()?;
            let types = list(fields.take(count)?, |_| true)?.into();
            let ints = fields.0.iter().map(|&int| int as u32).collect();
            cx.target_type(TargetType {
                name: name.unwrap_or_else(|| cx.symbol("")),
                types,
                ints,
            })
        }
        _ => own.ok_or_else(|| unknown("a kind of type"))?,
    })
}

/// The depth of a type and the number of parts in its spelling, if both are within their limits.
fn measure(
    cx: &Context,
    ty: Type,
    room: u32,
    known: &mut FxHashMap<Type, (u32, u64)>,
) -> Option<(u32, u64)> {
    if ty.is_scalar() {
        return Some((0, 1));
    }
    if let Some(&measures) = known.get(&ty) {
        return (measures.0 <= room).then_some(measures);
    }
    let mut depth = 1;
    let mut parts = 1;
    let room = room.checked_sub(1)?;
    for inner in cx.subtypes(ty) {
        let (inner_depth, inner_parts) = measure(cx, inner, room, known)?;
        (depth, parts) = (
            depth.max(inner_depth + 1),
            Some(parts + inner_parts).filter(|&parts| parts < MAX_SPELLED_PARTS >> 7)?,
        );
    }
    let parts = if cx.struct_of(ty).is_some_and(|data| data.identified) {
        1
    } else {
        parts
    };
    known.insert(ty, (depth, parts));
    Some((depth, parts))
}
