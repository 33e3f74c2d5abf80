//! Finds the patterns for a mnemonic or for a word, in the order of the table.
//!
//! Rows are indexed by their stem, the part of the mnemonic before any placeholder. Assembling expands
//! only the rows whose stem starts the mnemonic. Disassembling expands them all, and sorts them by the
//! top bits of the word as each value of those is met.

use super::forms::FAMILIES;
use super::pattern::{Assembled, Pattern};
use super::syntax::{Reader, is_scalable_register};
use super::variants::Variants;
use super::{Cond, Form, Slot};
use rustc_hash::FxHashMap;
use std::sync::{LazyLock, OnceLock};

pub(super) struct Row {
    pub form: Form,
    pub variants: Variants,
    /// The template is these two, with a space between.
    pub head: &'static str,
    pub tail: &'static str,
}

struct LazyRow {
    row: &'static Row,
    patterns: OnceLock<Vec<Pattern>>,
}

impl LazyRow {
    fn patterns(&self) -> &[Pattern] {
        self.patterns.get_or_init(|| {
            let template = format!("{} {}", self.row.head, self.row.tail);
            let variants = self.row.variants.of(self.row.form);
            variants
                .iter()
                .map(|variant| Pattern::new(template.trim_end(), variant))
                .collect()
        })
    }
}

static ROWS: LazyLock<Vec<LazyRow>> = LazyLock::new(|| {
    let rows = FAMILIES.iter().copied().flatten();
    rows.map(|row| LazyRow {
        row,
        patterns: OnceLock::new(),
    })
    .collect()
});

static BY_STEM: LazyLock<FxHashMap<&str, Vec<&LazyRow>>> = LazyLock::new(|| {
    let mut by_stem = FxHashMap::<_, Vec<_>>::default();
    for lazy in ROWS.iter() {
        let stem = lazy.row.head.split([' ', '<']).next().unwrap_or_default();
        by_stem.entry(stem).or_default().push(lazy);
    }
    by_stem
});

/// Every variant of every row.
pub fn patterns() -> impl Iterator<Item = &'static Pattern> {
    ROWS.iter().flat_map(LazyRow::patterns)
}

fn named(mnemonic: &str) -> impl Iterator<Item = &'static Pattern> {
    let stems = (1..=mnemonic.len())
        .rev()
        .filter_map(|length| mnemonic.get(..length));
    let rows = stems.filter_map(|stem| BY_STEM.get(stem)).flatten();
    rows.flat_map(|row| row.patterns())
        .filter(move |pattern| pattern.mnemonic == mnemonic)
}

fn covering(word: u32) -> impl Iterator<Item = &'static Pattern> {
    const LOW_BITS: u32 = 21;
    const GROUPS: usize = 1 << (32 - LOW_BITS);
    static BY_TOP_BITS: [OnceLock<Vec<&Pattern>>; GROUPS] = [const { OnceLock::new() }; GROUPS];
    let group = BY_TOP_BITS[(word >> LOW_BITS) as usize].get_or_init(|| {
        let agrees =
            |pattern: &&Pattern| (word & !pattern.operand_bits ^ pattern.form.0) >> LOW_BITS == 0;
        patterns().filter(agrees).collect()
    });
    group
        .iter()
        .copied()
        .filter(move |pattern| pattern.covers(word))
}

/// The text of an instruction, which assembles to the same word. A branch has its distance in bytes.
pub fn spell(word: u32) -> Option<String> {
    covering(word).find_map(|pattern| pattern.spell(word, None))
}

/// The text of an instruction with `symbol` for the operand in a slot.
pub fn spell_reference(word: u32, slot: Slot, symbol: &str) -> Option<String> {
    covering(word)
        .filter(|pattern| pattern.slot(word).is_some_and(|(own, _)| own == slot))
        .find_map(|pattern| pattern.spell(word, Some(symbol)))
}

/// The operand of an instruction that counts from its own address, and its distance in bytes.
pub fn relative_operand(word: u32) -> Option<(Slot, i64)> {
    covering(word)
        .next()?
        .slot(word)
        .filter(|(slot, _)| slot.is_relative())
}

/// Assembles a statement whose operands are registers, names and plain numbers.
pub fn assemble_one(statement: &str) -> Result<Form, String> {
    let assembled = assemble(statement, &mut |_| None)?;
    match assembled.reference {
        Some((_, operand)) => Err(format!("'{operand}' is not a constant")),
        None => Ok(assembled.form),
    }
}

/// `evaluate` gives the value of an expression, if it is a constant.
pub fn assemble<'t>(
    statement: &'t str,
    evaluate: &mut dyn FnMut(&str) -> Option<i64>,
) -> Result<Assembled<'t>, String> {
    let statement = statement.trim_ascii();
    let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || b"._".contains(byte);
    let (mnemonic, operands) = statement.split_at(statement.bytes().take_while(is_part).count());
    let mut mnemonic = mnemonic.to_ascii_lowercase();
    if let Some(rest) = mnemonic.strip_prefix('b')
        && let Some(cond) = Cond::parse(rest.strip_prefix('.').unwrap_or(rest))
    {
        mnemonic = format!("b.{}", cond.name());
    }
    let operands = operands.trim_ascii_start();
    let mut attempt = |mnemonic: &str| {
        named(mnemonic).find_map(|pattern| {
            pattern.read(&mut Reader {
                rest: operands,
                evaluate,
            })
        })
    };
    match attempt(&mnemonic).or_else(|| attempt(&unscaled_twin(&mnemonic)?)) {
        Some(assembled) if assembled.form.is_unpredictable() => {
            Err("it is unpredictable to use one register for two of these operands".into())
        }
        Some(assembled) => Ok(assembled),
        None => Err(complaint(&mnemonic, operands)),
    }
}

/// The instruction that takes the offsets which a load or a store cannot scale.
fn unscaled_twin(mnemonic: &str) -> Option<String> {
    match mnemonic.split_at_checked(2)? {
        ("pr", "fm") => Some("prfum".into()),
        (access @ ("ld" | "st"), rest) if rest.starts_with('r') => Some(format!("{access}u{rest}")),
        _ => None,
    }
}

fn complaint(mnemonic: &str, operands: &str) -> String {
    /// The instructions of SVE and SME that name none of their registers.
    const SCALABLE: &str =
        "smstart smstop rdvl rdsvl addvl addpl addsvl addspl setffr ctermeq ctermne";
    const COUNTING: &str = "cnt inc dec sqinc sqdec uqinc uqdec";
    let counted = mnemonic.strip_suffix(['b', 'h', 'w', 'd']);
    let is_scalable = SCALABLE.split(' ').any(|known| known == mnemonic)
        || COUNTING.split(' ').any(|known| Some(known) == counted)
        || operands
            .split(|next: char| !next.is_alphanumeric() && next != '_')
            .any(is_scalable_register);
    if is_scalable {
        "SVE and SME instructions are not supported".into()
    } else if named(mnemonic).next().is_none() {
        format!("unknown instruction '{mnemonic}'")
    } else {
        format!("no form of '{mnemonic}' takes these operands")
    }
}
