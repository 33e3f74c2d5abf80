//! The passes that look at the whole module.

mod attributes;
mod dead_globals;
mod parameters;
mod variables;

pub use attributes::{describe_library, infer_attributes};
pub use dead_globals::{drop_available_bodies, remove_dead_globals};
use irmill_ir::*;
pub use parameters::remove_unused_parameters;
pub use variables::optimize_globals;

/// Calls `visit` for each mention of a global in another's body or constants.
pub fn for_each_mention(module: &Module, id: GlobalId, mut visit: impl FnMut(GlobalId)) {
    module[id].constants().for_each(|value| module.cx.for_each_global_in(value, &mut visit));
    if let Some(body) = module[id].body() {
        for_each_mention_in(module, body, visit);
    }
}

/// The globals that a body mentions, with repeats.
pub fn mentions(module: &Module, body: &Body) -> Vec<GlobalId> {
    let mut all = Vec::with_capacity(body.inst_capacity() / 8);
    for_each_mention_in(module, body, |id| all.push(id));
    all
}

fn for_each_mention_in(module: &Module, body: &Body, mut visit: impl FnMut(GlobalId)) {
    for inst in body.all_insts() {
        body.for_each_operand(inst, |value| match module.cx.const_kind(value) {
            None => value.as_global().into_iter().for_each(&mut visit),
            Some(&Const::Pending(Pending::Function { name, .. })) => {
                module.find_symbol(name).into_iter().for_each(&mut visit)
            }
            _ => module.cx.for_each_global_in(value, &mut visit),
        });
    }
}
