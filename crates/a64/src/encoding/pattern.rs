//! One variant of one row, ready to read or write the text of an instruction.
//!
//! A template is text, `<placeholders>` and `{optional groups}`. A group that is left out has zero
//! in all its fields.

use super::Form;
use super::coding::Slot;
use super::fields::Field;
use super::syntax::Reader;
use super::variants::Variant;

enum Piece {
    Text(String),
    Field(Field),
    Optional(Vec<Piece>),
}

pub struct Pattern {
    pub mnemonic: String,
    /// With every operand zero.
    pub form: Form,
    /// The bits that operands fill.
    pub operand_bits: u32,
    pieces: Vec<Piece>,
}

#[derive(Clone, Copy)]
pub struct Assembled<'t> {
    pub form: Form,
    /// An operand that is not a constant, and whose slot is still zero.
    pub reference: Option<(Slot, &'t str)>,
}

/// Expands a template up to its end, or to the end of the group that it starts in.
fn expand(template: &mut &str, variant: &Variant) -> Vec<Piece> {
    let mut pieces = Vec::new();
    let mut text = String::new();
    while let Some(next) = template.chars().next() {
        *template = &template[1..];
        let piece = match next {
            '}' => break,
            '{' => Piece::Optional(expand(template, variant)),
            '<' => {
                let (name, rest) = template.split_once('>').expect("a placeholder is closed");
                *template = rest;
                if let Some(own) = variant.text(name) {
                    text += &own;
                    continue;
                }
                Piece::Field(Field::named(name, variant).expect("every placeholder has a meaning"))
            }
            _ => {
                text.push(next);
                continue;
            }
        };
        if !text.is_empty() {
            pieces.push(Piece::Text(std::mem::take(&mut text)));
        }
        pieces.push(piece);
    }
    if !text.is_empty() {
        pieces.push(Piece::Text(text));
    }
    pieces
}

fn mask(pieces: &[Piece]) -> u32 {
    let own = |piece: &Piece| match piece {
        Piece::Text(_) => 0,
        Piece::Field(field) => field.coding.mask(),
        Piece::Optional(group) => mask(group),
    };
    pieces.iter().fold(0, |all, piece| all | own(piece))
}

fn symbolic_field(pieces: &[Piece]) -> Option<&Field> {
    pieces.iter().find_map(|piece| match piece {
        Piece::Text(_) => None,
        Piece::Field(field) => field.slot.map(|_| field),
        Piece::Optional(group) => symbolic_field(group),
    })
}

fn read<'t>(
    pieces: &[Piece],
    reader: &mut Reader<'t, '_>,
    mut so_far: Assembled<'t>,
) -> Option<Assembled<'t>> {
    for piece in pieces {
        match piece {
            Piece::Text(text) => reader.literal(text)?,
            Piece::Field(Field {
                slot: Some(slot),
                coding,
                ..
            }) => {
                let operand = reader.expression();
                let is_label =
                    slot.is_relative() && !operand.is_empty() && !operand.starts_with('[');
                match reader.constant(operand) {
                    Some(value) => so_far.form = coding.encode(value, so_far.form)?,
                    None if is_label || operand.starts_with(':') => {
                        so_far.reference = Some((*slot, operand))
                    }
                    None => return None,
                }
            }
            Piece::Field(field) => {
                so_far.form = field
                    .coding
                    .encode(field.syntax.read(reader)?, so_far.form)?
            }
            Piece::Optional(group) => {
                let start = reader.rest;
                match read(group, reader, so_far) {
                    Some(longer) => so_far = longer,
                    None => reader.rest = start,
                }
            }
        }
    }
    Some(so_far)
}

/// Writes the operands of `word`, and adds each to `form` again. `symbol` replaces the one in a slot.
fn write(
    pieces: &[Piece],
    word: u32,
    symbol: Option<&str>,
    mut form: Form,
    out: &mut String,
) -> Option<Form> {
    for piece in pieces {
        match piece {
            Piece::Text(text) => *out += text,
            Piece::Field(field) => {
                let value = field.coding.decode(word)?;
                form = field.coding.encode(value, form)?;
                match (field.slot, symbol) {
                    (Some(slot), Some(symbol)) => {
                        if slot.is_relative() && out.ends_with('#') {
                            out.pop();
                        }
                        *out += symbol;
                    }
                    _ => field.syntax.write(out, value, word)?,
                }
            }
            Piece::Optional(group) => {
                if word & mask(group) != 0 || symbol.is_some() && symbolic_field(group).is_some() {
                    form = write(group, word, symbol, form, out)?;
                }
            }
        }
    }
    Some(form)
}

impl Pattern {
    pub(super) fn new(template: &str, variant: &Variant) -> Pattern {
        let (mut mnemonic, mut operands) = template.split_once(' ').unwrap_or((template, ""));
        let Some(Piece::Text(mnemonic)) = expand(&mut mnemonic, variant).pop() else {
            unreachable!("a mnemonic has no operands");
        };
        let pieces = expand(&mut operands, variant);
        Pattern {
            mnemonic,
            form: variant.form,
            operand_bits: mask(&pieces),
            pieces,
        }
    }

    /// Whether a word has this pattern's fixed bits.
    pub fn covers(&self, word: u32) -> bool {
        word & !self.operand_bits == self.form.0
    }

    /// The operand that a symbol can stand for, and its value in a word.
    pub(super) fn slot(&self, word: u32) -> Option<(Slot, i64)> {
        let field = symbolic_field(&self.pieces)?;
        Some((field.slot?, field.coding.decode(word)?))
    }

    pub(super) fn read<'t>(&self, reader: &mut Reader<'t, '_>) -> Option<Assembled<'t>> {
        let assembled = read(
            &self.pieces,
            reader,
            Assembled {
                form: self.form,
                reference: None,
            },
        )?;
        reader.rest.trim_ascii().is_empty().then_some(assembled)
    }

    /// The text of a word, if this pattern has it. `symbol` replaces the operand in its slot.
    pub fn spell(&self, word: u32, symbol: Option<&str>) -> Option<String> {
        let mut text = String::with_capacity(40);
        text += &self.mnemonic;
        if !self.pieces.is_empty() {
            text.push(' ');
        }
        let form = write(&self.pieces, word, symbol, self.form, &mut text)?;
        (form.0 == word && !form.is_unpredictable()).then_some(text)
    }
}
