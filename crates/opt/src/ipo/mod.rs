//! The passes that look at the whole module.

mod attributes;
mod dead_globals;
mod identical;
mod parameters;
mod variables;

pub use attributes::{describe_library, infer_attributes};
pub use dead_globals::{drop_available_bodies, remove_dead_globals};
pub use identical::merge_functions;
use irmill_ir::*;
pub use parameters::remove_unused_parameters;
pub use variables::optimize_globals;

/// Calls `visit` for each mention of a global in another's body or constants.
pub fn for_each_mention(module: &Module, id: GlobalId, mut visit: impl FnMut(GlobalId)) {
    for value in module[id].constants() {
        module.cx.for_each_global_in(value, &mut visit);
    }
    mentions(module, module.addresses_in(id)).for_each(visit);
}

/// The globals of the module that stand behind the addresses in a body.
pub fn mentions(module: &Module, addresses: &[Value]) -> impl Iterator<Item = GlobalId> {
    addresses
        .iter()
        .filter_map(|&address| match module.cx.const_kind(address) {
            Some(&Const::Pending(Pending::Function { name, .. })) => module.find_symbol(name),
            _ => address.as_global(),
        })
}
