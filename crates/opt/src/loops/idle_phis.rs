//! Removes the phis in loops that only hand one value on, as load forwarding and rotation leave
//! them. They would make an invariant look variant, and hide a counter's step.

use super::Nest;
use irmill_ir::edit::Forwarding;
use irmill_ir::*;
use smallvec::SmallVec;

const MAX_WEB: usize = 16;

pub fn remove_idle_phis(body: &mut Body, nest: &Nest) {
    let mut forwarding = Forwarding::default();
    let blocks = nest.cfg.reverse_postorder().iter();
    for &block in blocks.filter(|&&block| nest.loops.innermost(block).is_some()) {
        body.for_each_phi(block, |body, phi, edges| {
            let first = forwarding.resolve(body[edges][0].value);
            let is_copy = body[edges]
                .iter()
                .all(|edge| forwarding.resolve(edge.value) == first);
            if is_copy && body.def(first).is_none_or(|def| !def.op.is_terminator()) {
                forwarding.replace(body, phi, first);
            }
        });
    }
    for id in nest.loops.inner_first().rev() {
        for (phi, _) in body
            .phis(nest.loops[id].header)
            .collect::<SmallVec<[_; 8]>>()
        {
            let mut web = SmallVec::<[InstId; MAX_WEB]>::from_slice(&[phi]);
            let mut source = None;
            let mut next = 0;
            let is_idle = loop {
                let Some(Op::Phi(edges)) = web.get(next).map(|&member| body[member].op) else {
                    break next == web.len();
                };
                next += 1;
                let mut agrees = |edge: &Edge| {
                    let value = forwarding.resolve(edge.value);
                    match value
                        .as_inst()
                        .filter(|_| !nest.loops.is_invariant(body, id, value))
                    {
                        Some(inside) if web.contains(&inside) => true,
                        Some(inside) => {
                            web.push(inside);
                            web.len() < MAX_WEB && body[inside].op.is_phi()
                        }
                        None => *source.get_or_insert(value) == value,
                    }
                };
                if body[edges].len() > 4 * MAX_WEB || !body[edges].iter().all(&mut agrees) {
                    break false;
                }
            };
            // The result of an `invoke` exists only on its edge.
            let is_available =
                |source: &Value| body.def(*source).is_none_or(|def| !def.op.is_terminator());
            if let Some(source) = source.filter(|source| is_idle && is_available(source)) {
                forwarding.replace(body, phi, source);
            }
        }
    }
    forwarding.apply(body);
}
