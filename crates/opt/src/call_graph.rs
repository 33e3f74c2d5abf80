//! Walks of the call graph: an order with callees first, and which functions may call themselves.
//! Both are linear.

use irmill_ir::{GlobalId, Module};

const UNSEEN: usize = usize::MAX;

/// The functions with bodies, each in the wave after the last of those that it mentions. A
/// depth-first search finds them, and leaves out the edges that close cycles.
pub fn waves(module: &Module, mentioned: &[Vec<GlobalId>]) -> Vec<Vec<GlobalId>> {
    let mut levels = vec![None::<usize>; mentioned.len()];
    let mut entered = vec![false; mentioned.len()];
    let mut waves = Vec::<Vec<GlobalId>>::new();
    let mut stack = Vec::new();
    for (root, _) in module.bodies() {
        stack.push((root, false));
        while let Some((id, is_leaving)) = stack.pop() {
            let callees = mentioned[id.index()]
                .iter()
                .filter(|&&callee| module[callee].body().is_some());
            if is_leaving {
                let level = callees
                    .filter_map(|callee| levels[callee.index()])
                    .max()
                    .map_or(0, |deepest| deepest + 1);
                levels[id.index()] = Some(level);
                waves.resize(waves.len().max(level + 1), Vec::new());
                waves[level].push(id);
            } else if !std::mem::replace(&mut entered[id.index()], true) {
                stack.push((id, true));
                stack.extend(
                    callees
                        .filter(|callee| !entered[callee.index()])
                        .map(|&callee| (callee, false)),
                );
            }
        }
    }
    waves
}

/// For each global, whether it lies on a cycle of `edges`, from Tarjan's strongly connected
/// components.
pub fn on_cycles(edges: &[Vec<GlobalId>]) -> Vec<bool> {
    let mut is_cyclic = vec![false; edges.len()];
    // A node's position on `open`, and the lowest position that it reaches.
    let mut position = vec![UNSEEN; edges.len()];
    let mut lowest = vec![UNSEEN; edges.len()];
    let mut open = Vec::new();
    let mut path = Vec::new();
    for root in 0..edges.len() {
        if position[root] == UNSEEN {
            path.push((root, 0));
        }
        while let Some((node, visited)) = path.pop() {
            if position[node] == UNSEEN {
                position[node] = open.len();
                lowest[node] = open.len();
                open.push(node);
            }
            if let Some(next) = edges[node].get(visited).map(|id| id.index()) {
                if position[next] == UNSEEN {
                    path.extend([(node, visited), (next, 0)]);
                } else {
                    is_cyclic[node] |= next == node;
                    lowest[node] = lowest[node].min(lowest[next]);
                    path.push((node, visited + 1));
                }
            } else if lowest[node] == position[node] {
                let has_others = open.len() - position[node] > 1;
                for member in open.drain(position[node]..) {
                    is_cyclic[member] |= has_others;
                    lowest[member] = UNSEEN;
                }
            }
        }
    }
    is_cyclic
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_members_of_cycles_are_found() {
        let graph: [&[usize]; 7] = [&[1, 4], &[2], &[3, 1], &[], &[2, 5], &[5], &[0]];
        let edges = graph.map(|next| next.iter().copied().map(GlobalId::from_index).collect());
        assert_eq!(
            on_cycles(&edges),
            [false, true, true, false, false, true, false]
        );
    }
}
