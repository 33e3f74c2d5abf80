//! `globalopt`: uses what only this module can do with its local globals. A variable that is never
//! written becomes a constant, one that is never read loses its stores, and a parameter that always
//! gets one constant becomes it.

use irmill_analysis::Env;
use irmill_ir::*;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Default)]
struct Usage {
    is_read: bool,
    is_written: bool,
    escapes: bool,
}

struct Census {
    usages: Vec<Usage>,
    /// For each function that is called, the constant that each argument always is.
    arguments: FxHashMap<GlobalId, Vec<Option<Value>>>,
}

impl Census {
    fn of(module: &Module, layout: &Layout) -> Self {
        let empty = || Self {
            usages: vec![Usage::default(); module.global_capacity()],
            arguments: FxHashMap::default(),
        };
        let bodies: Vec<(GlobalId, &Body)> = module.bodies().collect();
        let count = |share: &[(GlobalId, &Body)]| {
            let mut census = empty();
            for &(id, body) in share {
                let env = Env::new(module, layout, id);
                let named = || {
                    module
                        .addresses_in(id)
                        .iter()
                        .filter_map(|address| Some(&module[address.as_global()?]))
                };
                let is_open_variable = |global: &Global| {
                    global
                        .as_variable()
                        .is_some_and(|variable| !variable.is_constant)
                };
                if named().any(|global| global.linkage.is_local() && is_open_variable(global)) {
                    for inst in body.insts_by_number() {
                        census.count(&env, body, inst);
                    }
                } else if named()
                    .any(|global| global.linkage.is_local() && global.as_function().is_some())
                {
                    for inst in body.insts_by_number() {
                        census.count_calls(module, body, inst);
                    }
                }
            }
            census
        };
        let share = bodies
            .len()
            .div_ceil(4 * rayon::current_num_threads())
            .max(1);
        let mut census = bodies
            .par_chunks(share)
            .map(count)
            .reduce_with(Self::join)
            .unwrap_or_else(empty);
        for value in module.globals().flat_map(|(_, global)| global.constants()) {
            census.escape(module, value);
        }
        census
    }

    /// Gives the same in any order.
    fn join(mut self, other: Self) -> Self {
        for (own, other) in self.usages.iter_mut().zip(other.usages) {
            own.is_read |= other.is_read;
            own.is_written |= other.is_written;
            own.escapes |= other.escapes;
        }
        for (id, arguments) in other.arguments {
            self.note_arguments(id, arguments.into_iter());
        }
        self
    }

    fn note_arguments(
        &mut self,
        id: GlobalId,
        constants: impl Iterator<Item = Option<Value>> + Clone,
    ) {
        let known = self
            .arguments
            .entry(id)
            .or_insert_with(|| constants.clone().collect());
        for (known, constant) in known.iter_mut().zip(constants) {
            *known = known.filter(|&old| Some(old) == constant);
        }
    }

    fn escape(&mut self, module: &Module, value: Value) {
        module
            .cx
            .for_each_global_in(value, &mut |id| self.usages[id.index()].escapes = true);
    }

    /// Enough for a body that names no variable whose use is in question.
    fn count_calls(&mut self, module: &Module, body: &Body, inst: InstId) {
        let mut call = match body[inst].op {
            Op::Call(call) | Op::Invoke { call, .. } => Some(call),
            _ => None,
        };
        body.for_each_operand(inst, |operand| match (call.take(), operand.as_global()) {
            (Some(call), Some(id)) if body[call].ty == module[id].ty => {
                self.note_call(module, body, call, id)
            }
            _ if operand.may_hold_address() => self.escape(module, operand),
            _ => {}
        });
    }

    fn note_call(&mut self, module: &Module, body: &Body, call: CallId, callee: GlobalId) {
        self.usages[callee.index()].is_read = true;
        if module[callee].linkage.is_local() {
            let call = &body[call];
            let args = body[call.args].iter().enumerate();
            self.note_arguments(
                callee,
                args.map(|(index, &arg)| {
                    (arg.is_constant() && may_replace_parameter(module, call, index, arg))
                        .then_some(arg)
                }),
            );
        }
    }

    fn count(&mut self, env: &Env, body: &Body, inst: InstId) {
        let module = env.module;
        let op = body[inst].op;
        let is_plain = body[inst].is_plain_access();
        let is_bulk = || env.bulk_access(body, inst).is_some();
        let mut position = 0usize;
        body.for_each_operand(inst, |operand| {
            let index = position;
            position += 1;
            let may_be_global = match body.def(operand) {
                Some(def) => {
                    def.ty.is_ptr()
                        && matches!(def.op, Op::Gep { .. } | Op::Phi(_) | Op::Select { .. })
                }
                None => operand.may_hold_address(),
            };
            if !may_be_global {
                return;
            }
            let Some(id) = env.object(body, operand).as_global() else {
                return self.escape(module, operand);
            };
            let usage = &mut self.usages[id.index()];
            let is_variable = module[id].as_variable().is_some();
            match (op, index) {
                (Op::Load { .. }, _) if is_plain => usage.is_read = true,
                (Op::Store { .. }, 1) if is_plain => usage.is_written = true,
                (Op::Call(_), 1) if is_bulk() => usage.is_written = true,
                (Op::Call(_), 2) if is_bulk() => usage.is_read = true,
                (Op::Gep { .. } | Op::Phi(_) | Op::Select { .. }, _)
                    if is_variable && env.object(body, inst.into()) == id.into() => {}
                (Op::Call(call) | Op::Invoke { call, .. }, 0)
                    if operand == id.into() && body[call].ty == module[id].ty =>
                {
                    self.note_call(module, body, call, id)
                }
                _ => usage.escapes = true,
            }
            // An index of a constant address may mention other globals.
            module.cx.for_each_global_in(operand, &mut |other| {
                self.usages[other.index()].escapes |= other != id
            });
        });
    }
}

/// Whether all that a call and its callee promise stays true when the callee uses a constant in
/// place of a parameter.
fn may_replace_parameter(module: &Module, call: &Call, index: usize, constant: Value) -> bool {
    use AttrKind::*;
    const TIED: u128 = AttrKind::mask(&[
        ByVal,
        InAlloca,
        Preallocated,
        SwiftError,
        NoAlias,
        Initializes,
    ]);
    let cx = &module.cx;
    let mut is_per_thread = false;
    cx.for_each_global_in(constant, &mut |id| {
        is_per_thread |= module[id].thread_local.is_some()
    });
    let is_pointer = cx.scalar_of(module.constant_type(constant)).is_ptr();
    let keeps_promises = |attrs: &AttrsData| {
        // What was the arguments' memory becomes other memory.
        let memory = cx.memory_attr(attrs.function);
        let elsewhere = memory.at(MemoryLocation::Other) & memory.at(MemoryLocation::Errno);
        let is_covered = elsewhere.has(memory.at(MemoryLocation::Args));
        let is_inaccessible = constant == Value::NULL
            && !cx.has_attr(module.callee_attrs(call).function, NullPointerIsValid);
        cx.attr_mask(attrs.param(index)) & TIED == 0
            && (!is_pointer || is_covered || is_inaccessible)
    };
    !is_per_thread
        && keeps_promises(cx.attrs(call.attrs))
        && keeps_promises(module.callee_attrs(call))
}

pub fn optimize_globals(module: &mut Module, layout: &Layout) -> bool {
    let census = Census::of(module, layout);
    let mut is_unread = vec![false; module.global_capacity()];
    let cx = module.cx.clone();
    let mut changed = false;
    for (id, global) in module.globals_mut() {
        let usage = census.usages[id.index()];
        if !global.linkage.is_local() || usage.escapes || global.section.is_some() {
            continue;
        }
        if let Some(variable) = global
            .as_variable_mut()
            .filter(|variable| !variable.externally_initialized)
        {
            changed |= !usage.is_written && !std::mem::replace(&mut variable.is_constant, true);
            is_unread[id.index()] = usage.is_written && !usage.is_read;
        }
        if is_unread[id.index()] {
            // It may outlive some of its stores, and a debugger would show an old value.
            let attachments = &mut global.attachments;
            attachments.retain(|attachment| attachment.kind != MdKind::DBG);
        }
        let Some((function, arguments)) = global.as_function_mut().zip(census.arguments.get(&id))
        else {
            continue;
        };
        let attrs = cx.attrs(function.attrs);

        let is_frozen = cx.attr_mask(attrs.function)
            & AttrKind::mask(&[AttrKind::OptNone, AttrKind::Naked])
            != 0;
        if is_frozen
            || function
                .body()
                .is_none_or(|body| arguments[..body.params.len()].iter().all(Option::is_none))
        {
            continue;
        }
        let Some(body) = function.body_mut() else {
            continue;
        };
        body.map_values(|value| {
            let constant = value.as_param().and_then(|index| arguments[index as usize]);
            changed |= constant.is_some();
            constant.unwrap_or(value)
        });
    }
    if is_unread.contains(&true) {
        changed |= remove_stores(module, layout, &is_unread);
    }
    changed
}

fn remove_stores(module: &mut Module, layout: &Layout, is_unread: &[bool]) -> bool {
    let dead_in = |(id, body): (GlobalId, &Body)| {
        let env = Env::new(module, layout, id);
        let is_dead = |&inst: &InstId| match body[inst].op {
            // A pointer that is kept in a global tells a leak checker that its object is in use.
            Op::Store { ptr, value, .. } => {
                (value.is_constant() || !body.type_of(module, value).is_ptr())
                    && env
                        .object(body, ptr)
                        .as_global()
                        .is_some_and(|id| is_unread[id.index()])
            }
            _ => false,
        };
        Some((id, body.all_insts().filter(is_dead).collect::<Vec<_>>()))
            .filter(|(_, stores)| !stores.is_empty() && !env.has(AttrKind::OptNone))
    };
    let dead: Vec<_> = module.bodies().filter_map(dead_in).collect();
    for (id, stores) in &dead {
        if let Some(body) = module.function_mut(*id).body_mut() {
            for &store in stores.iter() {
                body.remove(store);
            }
        }
    }
    !dead.is_empty()
}
