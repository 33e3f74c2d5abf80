//! Decides whether a frame gets a stack protector.

use crate::Compiler;
use crate::settings::{Protector, Settings};
use irmill_ir::{Body, InstId, Op, Type, TypeKind, Value};

const DEEPEST_SEARCH: u32 = 4;

/// Whether some variable is allocated as the function runs, and so lies below the fixed frame.
pub fn has_dynamic_alloca(body: &Body) -> bool {
    body.blocks().any(|block| {
        body.insts(block).any(|inst| {
            matches!(body[inst].op, Op::Alloca { count, .. } if block != body.entry() || !count.is_constant())
        })
    })
}

pub fn needs_guard(compiler: &Compiler, settings: &Settings, body: &Body) -> bool {
    let strong = settings.protector == Protector::Strong;
    let is_alloca = |value: Value| {
        body.def(value)
            .is_some_and(|def| matches!(def.op, Op::Alloca { .. }))
    };
    let is_at_risk = |inst: InstId| match body[inst].op {
        Op::Alloca {
            allocated, count, ..
        } => {
            compiler.module.cx.as_u64(count) != Some(1)
                || has_array(
                    compiler,
                    allocated,
                    if strong { 0 } else { settings.buffer_size },
                    0,
                )
        }
        Op::Load { .. } => false,
        Op::Store { value, .. } => strong && is_alloca(value),
        _ => {
            strong
                && !compiler.does_nothing_at(body, &body[inst])
                && body.operands(inst).into_iter().any(is_alloca)
        }
    };
    match settings.protector {
        Protector::None => false,
        Protector::Always => true,
        Protector::Buffers | Protector::Strong => body.all_insts().any(is_at_risk),
    }
}

/// Whether a type has an array of at least so many bytes. One too deep to search is taken to have
/// it.
fn has_array(compiler: &Compiler, ty: Type, bytes: u64, depth: u32) -> bool {
    match compiler.module.cx.ty(ty) {
        TypeKind::Array { .. } => compiler.layout.size_of(ty) >= bytes,
        TypeKind::Struct(data) => {
            depth >= DEEPEST_SEARCH
                || data
                    .fields()
                    .iter()
                    .any(|&field| has_array(compiler, field, bytes, depth + 1))
        }
        _ => false,
    }
}
