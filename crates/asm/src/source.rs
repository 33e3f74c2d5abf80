//! Splits text into statements, and expands conditions, repetitions and macros.

use crate::Result;
use crate::output::Output;
use rustc_hash::FxHashMap;

const MOST_STATEMENTS: usize = 1 << 22;
const DEEPEST_NESTING: usize = 100;

/// The statements of some text, without comments.
pub fn statements(text: &str, comment: &str) -> Vec<String> {
    let mut all = Vec::new();
    let mut current = String::new();
    let mut rest = text;
    while let Some(next) = rest.chars().next() {
        let length = match next {
            '"' => string_length(rest),
            '\'' if rest.as_bytes().get(2) == Some(&b'\'') => 3,
            _ => next.len_utf8(),
        };
        let is_line_comment = next == '#' && current.trim_start().is_empty();
        if is_line_comment || rest.starts_with(comment) || rest.starts_with("//") {
            rest = &rest[rest.find('\n').unwrap_or(rest.len())..];
        } else if rest.starts_with("/*") {
            rest = rest.split_once("*/").map_or("", |(_, after)| after);
        } else {
            match next {
                '\n' | ';' => all.push(std::mem::take(&mut current)),
                _ => current += &rest[..length],
            }
            rest = &rest[length..];
        }
    }
    all.push(current);
    all.iter()
        .map(|statement| statement.trim().to_owned())
        .filter(|statement| !statement.is_empty())
        .collect()
}

/// The length of the quoted string that starts the text, quotes included.
pub fn string_length(text: &str) -> usize {
    let mut escaped = false;
    let closes = |&(_, next): &(usize, char)| {
        let was_escaped = std::mem::replace(&mut escaped, false);
        escaped = next == '\\' && !was_escaped;
        next == '"' && !was_escaped
    };
    text.char_indices()
        .skip(1)
        .find(closes)
        .map_or(text.len(), |(at, _)| at + 1)
}

/// Splits at the commas that are outside brackets and strings.
pub fn arguments(text: &str) -> Vec<&str> {
    let mut all = Vec::new();
    let mut start = 0;
    let mut at = 0;
    let mut depth = 0;
    while let Some(&byte) = text.as_bytes().get(at) {
        match byte {
            b'"' => at += string_length(&text[at..]) - 1,
            b'(' | b'[' => depth += 1,
            b')' | b']' => depth -= 1,
            b',' if depth == 0 => all.push(text[std::mem::replace(&mut start, at + 1)..at].trim()),
            _ => {}
        }
        at += 1;
    }
    all.extend(Some(text[start..].trim()).filter(|last| start > 0 || !last.is_empty()));
    all
}

/// The first word and the rest.
pub fn split_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_at(
        text.find(|next: char| next.is_whitespace() || "$%*(\"".contains(next))
            .unwrap_or(text.len()),
    );
    (word, rest.trim())
}

#[derive(Clone)]
struct Macro {
    /// Each with its default.
    parameters: Vec<(String, String)>,
    body: Vec<String>,
}

#[derive(Default)]
pub struct Expander {
    macros: FxHashMap<String, Macro>,
    work: usize,
    depth: usize,
}

fn substituted(body: &[String], bindings: &[(&str, &str)]) -> Vec<String> {
    let mut bindings = bindings.to_vec();
    bindings.sort_by_key(|binding| std::cmp::Reverse(binding.0.len()));
    let bind = |line: &String| {
        bindings.iter().fold(line.clone(), |line, (name, value)| {
            line.replace(&format!("\\{name}"), value)
        })
    };
    body.iter()
        .map(|line| bind(line).replace("\\()", ""))
        .collect()
}

/// Splits off the statements up to the one that closes a block. The first statement of the rest is
/// that one.
fn block<'s>(
    lines: &'s [String],
    opens: &[&str],
    closes: &[&str],
) -> Result<(&'s [String], &'s [String])> {
    let mut depth = 0;
    for (index, line) in lines.iter().enumerate() {
        let word = split_word(line).0;
        if depth == 0 && closes.contains(&word) {
            return Ok(lines.split_at(index));
        }
        depth += i32::from(opens.iter().any(|open| word.starts_with(open)))
            - i32::from(word == closes[0]);
    }
    Err(format!("{} is missing", closes[0]))
}

impl Expander {
    pub fn run(&mut self, mut lines: &[String], out: &mut Output) -> Result<()> {
        self.depth += 1;
        self.work += 1 + lines.iter().map(|line| 1 + line.len() / 64).sum::<usize>();
        if self.work > MOST_STATEMENTS || self.depth > DEEPEST_NESTING {
            return Err("the assembly expands to too much".into());
        }
        while let Some((line, rest)) = lines.split_first() {
            let quote = |message: String| {
                if message.ends_with('`') {
                    message
                } else {
                    format!("{message} in `{line}`")
                }
            };
            lines = self.statement(line, rest, out).map_err(quote)?;
        }
        self.depth -= 1;
        Ok(())
    }

    /// Returns the statements that are left.
    fn statement<'s>(
        &mut self,
        line: &str,
        rest: &'s [String],
        out: &mut Output,
    ) -> Result<&'s [String]> {
        let line = out.take_labels(line)?;
        let (word, operands) = split_word(line);
        match word {
            "" if line.is_empty() => {}
            ".rept" | ".irp" => {
                let (body, rest) = block(rest, &[".rept", ".irp"], &[".endr"])?;
                match (word, &arguments(operands)[..]) {
                    (".irp", [name, values @ ..]) => values.iter().try_for_each(|value| {
                        self.run(&substituted(body, &[(name, value)]), out)
                    })?,
                    _ => (0..out.constant(operands)?).try_for_each(|_| self.run(body, out))?,
                }
                return Ok(&rest[1..]);
            }
            ".macro" => {
                let (body, rest) = block(rest, &[".macro"], &[".endm"])?;
                let mut words = operands
                    .split([',', ' ', '\t'])
                    .filter(|word| !word.is_empty());
                let name = words.next().ok_or("a macro needs a name")?;
                let parameters = words.map(|word| {
                    word.split_once('=')
                        .unwrap_or((word.trim_end_matches(":req"), ""))
                });
                let parameters = parameters
                    .map(|(name, default)| (name.into(), default.into()))
                    .collect();
                self.macros.insert(
                    name.into(),
                    Macro {
                        parameters,
                        body: body.to_vec(),
                    },
                );
                return Ok(&rest[1..]);
            }
            ".purgem" => drop(self.macros.remove(operands)),
            _ if word.starts_with(".if") => return self.conditional(line, rest, out),
            _ if self.macros.contains_key(word) => {
                let Macro { parameters, body } = self.macros[word].clone();
                let given = arguments(operands);
                let count = self.work.to_string();
                let values = parameters
                    .iter()
                    .enumerate()
                    .map(|(index, (name, default))| {
                        (
                            name.as_str(),
                            given
                                .get(index)
                                .copied()
                                .filter(|value| !value.is_empty())
                                .unwrap_or(default),
                        )
                    });
                self.run(
                    &substituted(&body, &values.chain([("@", &*count)]).collect::<Vec<_>>()),
                    out,
                )?;
            }
            _ => out.statement(line)?,
        }
        Ok(rest)
    }

    fn conditional<'s>(
        &mut self,
        line: &str,
        mut rest: &'s [String],
        out: &mut Output,
    ) -> Result<&'s [String]> {
        let mut header = line;
        let mut taken = false;
        while header != ".endif" {
            let (body, after) = block(rest, &[".if"], &[".endif", ".else", ".elseif"])?;
            let (word, operand) = split_word(header);
            let same = || arguments(operand).windows(2).all(|pair| pair[0] == pair[1]);
            let holds = match word {
                _ if taken => false,
                ".else" => true,
                ".if" | ".ifne" | ".elseif" => out.constant(operand)? != 0,
                ".ifeq" => out.constant(operand)? == 0,
                ".ifdef" | ".ifndef" => out.is_defined(operand) == (word == ".ifdef"),
                ".ifb" | ".ifnb" => operand.is_empty() == (word == ".ifb"),
                ".ifc" | ".ifnc" => same() == (word == ".ifc"),
                _ => return Err(format!("the directive {word} is not supported")),
            };
            if holds {
                taken = true;
                self.run(body, out)?;
            }
            (header, rest) = (&after[0], &after[1..]);
        }
        Ok(rest)
    }
}
