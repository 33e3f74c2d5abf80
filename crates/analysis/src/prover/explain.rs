//! The outcome of the last question, in words.

use super::*;

const MAX_LISTED: usize = 5;

/// The source variable that each value is the whole of. The first wins, but the function's own go
/// before those of inlined calls.
fn variables(cx: &Context, body: &Body) -> FxHashMap<Value, NodeId> {
    let mut records: Vec<&DebugRecord> = body
        .all_insts()
        .flat_map(|inst| body.records(inst))
        .collect();
    records.sort_by_key(|record| record.variable(cx).inlined_at.is_some());
    let mut variables = FxHashMap::default();
    for record in records {
        if let Some((MetaArg::Value(value), expression)) = record.value
            && record.kind == RecordKind::Value
            && !value.is_constant()
            && cx.node(expression).operands.is_empty()
        {
            variables.entry(value).or_insert(record.subject);
        }
    }
    // The phi that rotation makes for a counter has no record, but its next value has.
    for inst in body.all_insts() {
        let Op::Phi(edges) = body[inst].op else {
            continue;
        };
        let phi = Value::from(inst);
        let is_step = |value: &Value| match value.kind() {
            ValueKind::Inst(step) => body.operands(step).contains(&phi),
            _ => false,
        };
        let mut steps = body[edges].iter().map(|edge| edge.value).filter(is_step);
        if let Some(variable) = steps.find_map(|step| variables.get(&step).copied()) {
            variables.entry(phi).or_insert(variable);
        }
    }
    variables
}

impl Prover<'_> {
    /// What the last proof rests on. The prover must have been made to explain.
    pub fn grounds(&self) -> String {
        let mut listed = Vec::<String>::new();
        for (reason, sum) in self.used.iter().flatten() {
            let why = match reason {
                Reason::Branch => "branch",
                Reason::Check => "earlier check",
                Reason::Assumption => "assumption",
                Reason::Definition => "definition",
                Reason::Invariant => "loop invariant",
            };
            let text = format!("{} ({why})", self.inequality(sum));
            if !listed.contains(&text) {
                listed.push(text);
            }
        }
        match listed.len() {
            0 => "the ranges of its operands".into(),
            1..=MAX_LISTED => listed.join(", "),
            all => format!(
                "{} and {} more",
                listed[..MAX_LISTED].join(", "),
                all - MAX_LISTED
            ),
        }
    }

    /// What the last question needed and could not show, if it could be put as an inequality at
    /// all.
    pub fn missing_fact(&self) -> Option<String> {
        self.missing.as_ref().map(|goal| self.inequality(goal))
    }

    fn inequality(&self, sum: &Linear) -> String {
        let is_strict = sum.constant == -1 && sum.terms.len() > 1;
        let side =
            |sign: i64| {
                let terms = sum.terms.iter().filter(|term| term.1.signum() == sign).map(
                    |&(atom, factor)| {
                        let names: Vec<String> = self
                            .values_of(atom)
                            .iter()
                            .map(|&(value, _)| self.name(value, 2))
                            .collect();
                        if factor == sign {
                            names.join(" * ")
                        } else {
                            format!("{} * {}", factor.abs(), names.join(" * "))
                        }
                    },
                );
                let constant = Some(sum.constant * i128::from(sign))
                    .filter(|&constant| constant > 0 && !is_strict);
                let parts: Vec<String> = terms
                    .chain(constant.map(|constant| constant.to_string()))
                    .collect();
                if parts.is_empty() {
                    "0".into()
                } else {
                    parts.join(" + ")
                }
            };
        format!(
            "{} {} {}",
            side(-1),
            if is_strict { "<" } else { "<=" },
            side(1)
        )
    }

    fn variable_name(&self, value: Value) -> Option<&[u8]> {
        let cx = self.view.env.cx;
        let variables = self.variables.get_or_init(|| variables(cx, self.view.body));
        cx.md_bytes(cx.node(*variables.get(&value)?).get(Field::Name))
    }

    /// Values without a name have no stable number while passes run, so they are described.
    fn name(&self, value: Value, depth: u32) -> String {
        let view = self.view;
        let name = self.variable_name(value).unwrap_or(view.body.name(value));
        let name = String::from_utf8_lossy(name);
        match value.kind() {
            _ if !name.is_empty() => format!("%{name}"),
            ValueKind::Param(index) => format!("argument{index}"),
            ValueKind::Global(id) => view.env.module.describe(id),
            ValueKind::Inst(inst) => match view.arithmetic(value, Point::before(inst)) {
                Some(Arithmetic { op, lhs, rhs, .. }) if depth > 0 => {
                    format!(
                        "{op}({}, {})",
                        self.name(lhs, depth - 1),
                        self.name(rhs, depth - 1)
                    )
                }
                _ => {
                    let is_alike = |data: &&AtomData| matches!(data.meaning, Meaning::Value { value, .. } if view.body.def(value).is_some_and(|def| def.op.name() == view.body[inst].op.name()));
                    let rank = self
                        .atoms
                        .iter()
                        .filter(is_alike)
                        .position(|data| matches!(data.meaning, Meaning::Value { value: own, .. } if own == value));
                    format!(
                        "{}{}",
                        view.body[inst].op.name(),
                        rank.map_or(String::new(), |rank| (rank + 1).to_string())
                    )
                }
            },
            _ => view
                .env
                .cx
                .as_int(value)
                .map_or("constant".into(), |int| int.signed().to_string()),
        }
    }
}
