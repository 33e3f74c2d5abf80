//! Reads and lists pipelines, in LLVM's notation.

use irmill_opt::{PASSES, Step, pass};

/// LLVM's names for passes whose work one of ours includes.
const SYNONYMS: [(&str, &str); 7] = [
    ("dce", "adce"),
    ("bdce", "adce"),
    ("early-cse", "gvn"),
    ("newgvn", "gvn"),
    ("instsimplify", "instcombine"),
    ("correlated-propagation", "instcombine"),
    ("loop-unroll-full", "loop-unroll"),
];

pub(crate) const ATOMIC_EXPAND: &str = "atomic-expand";
const PRINT_EVOLUTION: &str = "print<scalar-evolution>";
const WORD_ONLY: &str = "atomic-expand<word-only>";

const STRIP_DEBUG: &str = "strip-debug";
const INSTNAMER: &str = "instnamer";
const DOT_CFG: &str = "dot-cfg";

/// A part of a pipeline.
#[derive(Clone)]
pub enum Stage {
    Optimize(Vec<Step>),
    ExpandAtomics {
        word_only: bool,
    },
    PrintEvolution,
    StripDebugInfo,
    NameValues,
    /// The command writes files; the library logs the graphs.
    DotGraphs,
}

pub(crate) fn step(name: &str) -> Result<Step, String> {
    let synonym = SYNONYMS.iter().find(|(theirs, _)| *theirs == name);
    Step::named(synonym.map_or(name, |(_, ours)| ours)).ok_or_else(|| {
        let names = PASSES
            .iter()
            .map(|pass| pass.name)
            .chain(SYNONYMS.map(|(theirs, _)| theirs))
            .chain([ATOMIC_EXPAND, STRIP_DEBUG, INSTNAMER, DOT_CFG]);
        let distance = |known: &&str| strsim::damerau_levenshtein(name, known);
        match names.min_by_key(distance) {
            Some(nearest) if distance(&nearest) <= 1 + name.len() / 3 => {
                format!("unknown pass '{name}'; did you mean '{nearest}'?")
            }
            _ => format!("unknown pass '{name}'; `irmill opt --list-passes` lists them"),
        }
    })
}

/// Whether a pipeline may name this pass.
pub fn is_pass(name: &str) -> bool {
    step(name).is_ok() || [ATOMIC_EXPAND, STRIP_DEBUG, INSTNAMER].contains(&name)
}

/// LLVM's nesting only says what kind of pass follows, and options in `<>` only tune LLVM's passes.
/// Each `?` before a name is one level of [`Step::depth`].
pub fn parse_pipeline(text: &str) -> Result<Vec<Stage>, String> {
    let mut stages = Vec::new();
    let mut steps = Vec::new();
    for item in text
        .split_inclusive([',', '(', ')'])
        .filter(|item| !item.ends_with('('))
    {
        let item = item.trim_end_matches([',', ')']).trim();
        match item.split('<').next().unwrap_or(item) {
            "" | "verify" | "require" => {}
            ATOMIC_EXPAND if ![ATOMIC_EXPAND, WORD_ONLY].contains(&item) => {
                return Err(format!(
                    "unknown pass '{item}'; did you mean '{WORD_ONLY}'?"
                ));
            }
            ATOMIC_EXPAND => {
                stages.push(Stage::Optimize(std::mem::take(&mut steps)));
                stages.push(Stage::ExpandAtomics {
                    word_only: item == WORD_ONLY,
                });
            }
            "print" if item == PRINT_EVOLUTION => {
                stages.push(Stage::Optimize(std::mem::take(&mut steps)));
                stages.push(Stage::PrintEvolution);
            }
            name @ (STRIP_DEBUG | INSTNAMER | DOT_CFG) => {
                stages.push(Stage::Optimize(std::mem::take(&mut steps)));
                stages.push(match name {
                    STRIP_DEBUG => Stage::StripDebugInfo,
                    INSTNAMER => Stage::NameValues,
                    _ => Stage::DotGraphs,
                });
            }
            "default" if item == "default<O0>" => steps.push(Step::new(&pass::ALWAYS_INLINE)),
            "default" => steps.extend(Step::default_pipeline()),
            marked => {
                let name = marked.trim_start_matches('?');
                steps.push(Step {
                    depth: marked.len() - name.len(),
                    ..step(name)?
                });
            }
        }
    }
    stages.push(Stage::Optimize(steps));
    Ok(stages)
}

/// One line for each pass, with what it does.
pub fn list_passes() -> String {
    let others = [
        (ATOMIC_EXPAND, "rewrite the atomics that the target lacks"),
        (PRINT_EVOLUTION, "print recurrences, ranges and trip counts"),
        (STRIP_DEBUG, "remove debug info"),
        (
            INSTNAMER,
            "name the values and blocks that have only numbers",
        ),
        (
            DOT_CFG,
            "write each function's blocks to `.NAME.dot`, for Graphviz",
        ),
    ];
    let rows = PASSES
        .iter()
        .map(|pass| (pass.name, pass.summary))
        .chain(others);
    let aliases = SYNONYMS
        .map(|(theirs, ours)| format!("{theirs:27} an alias of `{ours}`, which does more\n"));
    rows.map(|(name, summary)| format!("{name:27} {summary}\n"))
        .chain(aliases)
        .collect()
}

/// One line for each step of `-O2`, with why it stands there.
pub fn describe_default_pipeline() -> String {
    let line = |indent: &str, step: &Step| {
        let name = format!("{indent}{}{}", "?".repeat(step.depth), step.pass.name);
        format!("{name:27} {}\n", step.reason)
    };
    let mut text = String::new();
    for step in Step::default_pipeline() {
        text += &line("", &step);
        text.extend(step.inner_steps().iter().map(|inner| line("  ", inner)));
    }
    text
}
