//! Writes out the alignments that the input left to the data layout.

use irmill_ir::*;

/// Gives every access and stack slot an alignment, as `llvm-as` does. A module without a data layout
/// gets those of LLVM's default one, whatever its triple.
pub fn fill_in_alignments(module: &mut Module) {
    let layout = module.layout_or("");
    let functions = Vec::from_iter(module.bodies().map(|(id, _)| id));
    for id in functions {
        let Some(mut body) = module.function_mut(id).take_body() else {
            continue;
        };
        for inst in Vec::from_iter(body.all_insts()) {
            let type_of = |value| body.type_of(module, value);
            let mut op = body[inst].op;
            match &mut op {
                Op::Alloca {
                    allocated, align, ..
                } => *align = Some(align.unwrap_or_else(|| layout.preferred_align(*allocated))),
                Op::Load { access, .. } => {
                    access.align = Some(layout.access_align(access.align, body[inst].ty));
                }
                Op::Store { value, access, .. } => {
                    access.align = Some(layout.access_align(access.align, type_of(*value)));
                }
                Op::AtomicRmw { value, access, .. } => {
                    access.align = Some(layout.atomic_align(access.align, type_of(*value)));
                }
                Op::CmpXchg { new, align, .. } => {
                    *align = Some(layout.atomic_align(*align, type_of(*new)));
                }
                _ => continue,
            }
            body[inst].op = op;
        }
        module.function_mut(id).set_body(body);
    }
}
