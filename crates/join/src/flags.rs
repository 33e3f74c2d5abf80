//! Merges module flags, each by the behaviour that it names.

use crate::Result;
use irmill_ir::*;

pub const LIST: &str = "llvm.module.flags";

const ERROR: u64 = 1;
const WARNING: u64 = 2;
const REQUIRE: u64 = 3;
const OVERRIDE: u64 = 4;
const APPEND: u64 = 5;
const APPEND_UNIQUE: u64 = 6;
const MAX: u64 = 7;
const MIN: u64 = 8;

struct Flag {
    behaviour: u64,
    key: Symbol,
    value: Md,
    /// The whole list, once another was appended to `value`.
    appended: Option<Vec<Md>>,
}

pub struct Flags(Vec<Flag>);

fn parse(cx: &Context, nodes: &[NodeId]) -> Vec<Flag> {
    let flag = |&node: &NodeId| match *cx.node(node).operands {
        [behaviour, Md::String(key), value] => Some(Flag {
            behaviour: cx.md_u64(behaviour)?,
            key,
            value,
            appended: None,
        }),
        _ => None,
    };
    nodes.iter().filter_map(flag).collect()
}

fn items(cx: &Context, list: Md) -> &[Md] {
    list.as_node().map_or(&[], |node| &cx.node(node).operands)
}

impl Flags {
    pub fn of(module: &Module) -> Self {
        Self(parse(&module.cx, module.named(LIST)))
    }

    pub fn merge(
        &mut self,
        cx: &Context,
        nodes: &[NodeId],
        warnings: &mut Vec<String>,
    ) -> Result<()> {
        let mut others = parse(cx, nodes);
        if self.0.is_empty() || others.is_empty() {
            self.0.append(&mut others);
            return Ok(());
        }
        zero_lone_minimums(cx, &mut self.0, &others);
        zero_lone_minimums(cx, &mut others, &self.0);
        for other in others {
            let is_same = |own: &&mut Flag| match (own.behaviour, other.behaviour) {
                (REQUIRE, REQUIRE) => own.value == other.value,
                (REQUIRE, _) | (_, REQUIRE) => false,
                _ => own.key == other.key,
            };
            match self.0.iter_mut().find(is_same) {
                Some(own) => own.merge(cx, other, warnings)?,
                None => self.0.push(other),
            }
        }
        for requirement in self.0.iter().filter(|flag| flag.behaviour == REQUIRE) {
            if let [Md::String(key), value] = *items(cx, requirement.value)
                && !self
                    .0
                    .iter()
                    .any(|flag| flag.key == key && flag.value == value)
            {
                return Err(format!(
                    "the module flag '{}' lacks the value that '{}' requires",
                    cx.text(key),
                    cx.text(requirement.key)
                ));
            }
        }
        Ok(())
    }

    pub fn into_nodes(self, cx: &Context) -> Vec<NodeId> {
        let node = |flag: Flag| {
            let value = flag
                .appended
                .map_or(flag.value, |list| Md::Node(cx.tuple(&list)));
            cx.tuple(&[
                Md::Value(cx.int(Type::I32, flag.behaviour as i64)),
                Md::String(flag.key),
                value,
            ])
        };
        self.0.into_iter().map(node).collect()
    }
}

/// A module that lacks a flag whose minimum counts has it as zero.
fn zero_lone_minimums(cx: &Context, flags: &mut [Flag], others: &[Flag]) {
    for flag in flags {
        if flag.behaviour == MIN
            && others.iter().all(|other| other.key != flag.key)
            && let Md::Value(value) = flag.value
        {
            flag.value = Md::Value(cx.zero(cx.constant(value).ty));
        }
    }
}

impl Flag {
    fn merge(&mut self, cx: &Context, other: Flag, warnings: &mut Vec<String>) -> Result<()> {
        let key = cx.text(self.key);
        let conflict = || format!("the module flag '{key}' has different values");
        let differs = self.value != other.value;
        match (self.behaviour, other.behaviour) {
            (OVERRIDE, OVERRIDE) | (ERROR, ERROR) if differs => return Err(conflict()),
            (OVERRIDE, _) | (ERROR, ERROR) | (REQUIRE, REQUIRE) => {}
            (_, OVERRIDE) => *self = other,
            (WARNING | MAX, WARNING | MAX) | (WARNING | MIN, WARNING | MIN) => {
                if differs && [self.behaviour, other.behaviour].contains(&WARNING) {
                    warnings.push(conflict());
                }
                self.behaviour = self.behaviour.max(other.behaviour);
                let (own, new) = (cx.md_u64(self.value), cx.md_u64(other.value));
                if self.behaviour == MAX && new > own || self.behaviour == MIN && new < own {
                    self.value = other.value;
                }
            }
            (APPEND, APPEND) | (APPEND_UNIQUE, APPEND_UNIQUE) => {
                let list = self
                    .appended
                    .get_or_insert_with(|| items(cx, self.value).to_vec());
                for &item in items(cx, other.value) {
                    if self.behaviour == APPEND || !list.contains(&item) {
                        list.push(item);
                    }
                }
            }
            _ => return Err(format!("the module flag '{key}' has different behaviours")),
        }
        Ok(())
    }
}
