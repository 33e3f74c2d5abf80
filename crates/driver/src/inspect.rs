//! Passes that make IR easier to read: names for values, and pictures of the control flow.

use irmill_ir::*;
use irmill_text::Printer;

fn for_each_body(module: &mut Module, mut change: impl FnMut(&Context, &mut Body)) {
    let cx = module.cx.clone();
    for body in module
        .globals_mut()
        .filter_map(|(_, global)| global.as_function_mut()?.body_mut())
    {
        change(&cx, body);
    }
}

/// Names what has only a number, as LLVM's `instnamer` does. The printer makes the names unique.
pub(crate) fn name_values(module: &mut Module) {
    for_each_body(module, |_, body| {
        let params = (0..body.params.len() as u32).map(|index| (Value::param(index), "arg"));
        let blocks = body.blocks().map(|block| (block.into(), "bb"));
        let results = body
            .all_insts()
            .filter(|&inst| body[inst].ty != Type::VOID)
            .map(|inst| (inst.into(), "i"));
        for (value, name) in Vec::from_iter(params.chain(blocks).chain(results)) {
            if body.name(value).is_empty() {
                body.set_name(value, name);
            }
        }
    });
}

/// A function's blocks and edges in Graphviz's language.
pub fn dot_graphs(module: &Module) -> Vec<(GlobalId, String)> {
    let printer = Printer::new(module);
    let escaped = |text: &str| {
        text.replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('\n', "\\l")
    };
    let graph = |(id, body): (GlobalId, &Body)| {
        let text = printer.body(body);
        let mut graph = format!(
            "digraph \"{}\" {{\n  node [shape=box, fontname=monospace];\n",
            escaped(&module.describe(id))
        );
        for block in body.blocks() {
            let number = block.index();
            let mut label = format!("{}:\n", text.operand(block));
            label.extend(
                body.insts(block)
                    .map(|inst| format!("  {}\n", text.inst(inst))),
            );
            graph += &format!("  b{number} [label=\"{}\"];\n", escaped(&label));
            let is_conditional = matches!(body[body.terminator(block)].op, Op::CondBr { .. });
            for (index, successor) in body.successors(block).enumerate() {
                let side = if is_conditional {
                    [" [label=T]", " [label=F]"][index]
                } else {
                    ""
                };
                graph += &format!("  b{number} -> b{}{side};\n", successor.index());
            }
        }
        (id, graph + "}\n")
    };
    module.bodies().map(graph).collect()
}
