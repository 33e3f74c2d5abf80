//! The directives for sections, data, symbols and unwind information.

use crate::Result;
use crate::expression::split_name;
use crate::output::{Output, Usage};
use crate::source::arguments;
use irmill_object::*;

const LARGEST_ALIGNMENT: i64 = 1 << 20;

fn unescaped(quoted: &str) -> Result<Vec<u8>> {
    let inner = quoted
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'))
        .ok_or("expected a string")?;
    let mut bytes = Vec::new();
    let mut rest = inner.as_bytes();
    while let [first, after @ ..] = rest {
        let digits = |text: &[u8], radix: u32, most: usize| {
            let values = text
                .iter()
                .take(most)
                .map_while(|&digit| (digit as char).to_digit(radix));
            values.fold((0u8, 0), |(value, count), digit| {
                (
                    value.wrapping_mul(radix as u8).wrapping_add(digit as u8),
                    count + 1,
                )
            })
        };
        let (byte, length) = match (first, after) {
            (b'\\', [b'0'..=b'7', ..]) => digits(after, 8, 3),
            (b'\\', [b'x', hex @ ..]) => (
                digits(hex, 16, usize::MAX).0,
                1 + digits(hex, 16, usize::MAX).1,
            ),
            (b'\\', [letter, ..]) => (
                b"ntrbf"
                    .iter()
                    .position(|known| known == letter)
                    .map_or(*letter, |at| b"\n\t\r\x08\x0c"[at]),
                1,
            ),
            _ => (*first, 0),
        };
        bytes.push(byte);
        rest = &after[length..];
    }
    Ok(bytes)
}

impl Output {
    pub fn directive(&mut self, word: &str, operands: &str) -> Result<()> {
        let list = arguments(operands);
        match (word, &list[..]) {
            _ if self.set.directive(self, word, operands)? => {}
            (
                ".file" | ".loc" | ".line" | ".ident" | ".cfi_sections" | ".addrsig"
                | ".addrsig_sym",
                _,
            ) => {}
            (".error", _) => return Err("the assembly reports an error".into()),

            (".text" | ".data" | ".bss" | ".rodata", []) => self.enter_section(&[word])?,
            (".section", _) => self.enter_section(&list)?,
            (".pushsection", _) => {
                self.section_stack.push((self.current, self.previous));
                self.enter_section(&list)?;
            }
            (".popsection", []) => {
                (self.current, self.previous) =
                    self.section_stack.pop().ok_or("no section was pushed")?
            }
            (".previous", []) => std::mem::swap(&mut self.current, &mut self.previous),

            (".byte", _) => self.integers(1, &list)?,
            (".short" | ".word" | ".value" | ".2byte" | ".hword", _) => self.integers(2, &list)?,
            (".long" | ".int" | ".4byte", _) => self.integers(4, &list)?,
            (".quad" | ".8byte", _) => self.integers(8, &list)?,
            (
                ".ascii" | ".asciz" | ".string" | ".float" | ".single" | ".double" | ".uleb128"
                | ".sleb128",
                _,
            ) => list.iter().try_for_each(|item| self.encoded(word, item))?,
            (".zero" | ".skip" | ".space", [count, rest @ ..]) => {
                let count = self.constant(count)?.max(0) as usize;
                let byte = self.optional(rest, 0)?;
                self.data(&[byte.unwrap_or(0) as u8], count)?;
            }
            (".nops", [count, ..]) => {
                let nop = self.set.nop();
                let count = self.constant(count)?.max(0) as usize;
                self.data(nop, count / nop.len())?;
            }
            (".fill", [count, rest @ ..]) => {
                let count = self.constant(count)?;
                let size = self.optional(rest, 0)?;
                let value = self.optional(rest, 1)?;
                self.data(
                    &value.unwrap_or(0).to_le_bytes()[..size.unwrap_or(1).clamp(0, 8) as usize],
                    count.max(0) as usize,
                )?;
            }
            (".align" | ".balign" | ".p2align", [amount, rest @ ..]) => {
                let amount = self.constant(amount)?;
                self.align(
                    if word == ".p2align" {
                        1 << amount.clamp(0, 62)
                    } else {
                        amount.max(1)
                    },
                    rest,
                )?;
            }
            _ if word.starts_with(".cfi_") => {
                self.unwind_directive(&word[".cfi_".len()..], &list)?
            }
            _ => self.symbol_directive(word, &list)?,
        }
        Ok(())
    }

    fn optional(&mut self, list: &[&str], index: usize) -> Result<Option<i64>> {
        list.get(index)
            .filter(|text| !text.is_empty())
            .map(|text| self.constant(text))
            .transpose()
    }

    fn integers(&mut self, width: usize, list: &[&str]) -> Result<()> {
        for item in list {
            let value = self.evaluate(item)?;
            self.fix_up(self.offset(), width, Usage::Data, value);
            self.data(&[0], width)?;
        }
        Ok(())
    }

    fn encoded(&mut self, word: &str, item: &str) -> Result<()> {
        let mut bytes = Vec::new();
        let not_a_number = |_| format!("'{item}' is not a number");
        match word {
            ".float" | ".single" => {
                bytes.extend(item.parse::<f32>().map_err(not_a_number)?.to_le_bytes())
            }
            ".double" => bytes.extend(item.parse::<f64>().map_err(not_a_number)?.to_le_bytes()),
            ".uleb128" => push_uleb(&mut bytes, self.constant(item)? as u64),
            ".sleb128" => push_sleb(&mut bytes, self.constant(item)?),
            _ => bytes.extend(
                unescaped(item)?
                    .into_iter()
                    .chain((word != ".ascii").then_some(0)),
            ),
        }
        self.data(&bytes, 1)
    }

    pub fn align(&mut self, bytes: i64, fill_and_limit: &[&str]) -> Result<()> {
        if bytes.count_ones() != 1 || bytes > LARGEST_ALIGNMENT {
            return Err(format!("cannot align to {bytes} bytes"));
        }
        let fill = self.optional(fill_and_limit, 0)?;
        let limit = self.optional(fill_and_limit, 1)?;
        let padding = -i64::from(self.offset()) & (bytes - 1);
        self.check_room(padding as usize)?;
        let set = self.set;
        let pads_with_nops = fill.is_none_or(|byte| set.nop() == [byte as u8]);
        let fragment = self.fragment();
        fragment.align = fragment.align.max(bytes as u64);
        match fill {
            _ if limit.is_some_and(|limit| padding > limit) => {}
            _ if pads_with_nops && fragment.section.has(Section::EXECUTE) => {
                set.push_nops(&mut fragment.bytes, padding as usize)
            }
            _ => self.data(&[fill.unwrap_or(0) as u8], padding as usize)?,
        }
        Ok(())
    }

    fn enter_section(&mut self, list: &[&str]) -> Result<()> {
        let name = list
            .first()
            .ok_or("expected the name of a section")?
            .trim_matches('"');
        let mut section = Section::named(name.to_owned());
        let letters = list.get(1).map_or("", |letters| letters.trim_matches('"'));
        for letter in letters.chars() {
            section.flags |= match letter {
                'a' => Section::ALLOC,
                'w' => Section::WRITE,
                'x' => Section::EXECUTE,
                'T' => Section::THREAD_LOCAL,
                'R' => Section::RETAIN,
                'e' => Section::EXCLUDE,
                'l' => Section::LARGE,
                // Merging only saves room, and groups are handled below.
                'M' | 'S' | 'G' | '?' => 0,
                _ => return Err(format!("the section flag '{letter}' is not supported")),
            };
        }
        section.kind = match list.get(2).map(|kind| kind.trim_matches(['@', '%', '"'])) {
            Some("nobits") => SectionKind::Zeros,
            Some("note") => SectionKind::Note,
            Some("init_array") => SectionKind::Constructors,
            Some("fini_array") => SectionKind::Destructors,
            Some("preinit_array") => SectionKind::EarlyConstructors,
            Some("progbits") if section.kind == SectionKind::Note => SectionKind::Bytes,
            None | Some("progbits" | "unwind") => section.kind,
            Some(kind) => return Err(format!("the section type '{kind}' is not supported")),
        };
        // Inline assembly continues fragment 0, in whichever section its function is.
        let fragments = &mut self.unit.fragments;
        let index = *self.sections.entry(name.to_owned()).or_insert_with(|| {
            if name == ".text" {
                return 0;
            }
            fragments.push(Fragment::new(section, 1, Vec::new(), Vec::new()));
            fragments.len() - 1
        });
        if letters.contains('G') {
            self.comdats.insert(index);
        }
        self.previous = std::mem::replace(&mut self.current, index);
        Ok(())
    }

    fn symbol_directive(&mut self, word: &str, list: &[&str]) -> Result<()> {
        let (name, after_name) = split_name(list.first().unwrap_or(&""));
        let mut each = |change: &dyn Fn(&mut Declaration)| {
            list.iter()
                .for_each(|name| change(self.declaration(split_name(name).0)))
        };
        match (word, list) {
            (".globl" | ".global", _) => {
                each(&|symbol| symbol.binding = symbol.binding.max(Some(Binding::Global)))
            }
            (".weak", _) => each(&|symbol| symbol.binding = Some(Binding::Weak)),
            (".local", _) => each(&|symbol| symbol.binding = Some(Binding::Local)),
            (".hidden" | ".internal", _) => {
                each(&|symbol| symbol.visibility = Some(Visibility::Hidden))
            }
            (".protected", _) => each(&|symbol| symbol.visibility = Some(Visibility::Protected)),
            (".extern", _) => {}
            (".type", _) => {
                self.declaration(name).kind = Some(
                    match list
                        .get(1)
                        .unwrap_or(&after_name)
                        .trim_matches([' ', '@', '%', '"'])
                    {
                        "function" | "STT_FUNC" => SymbolKind::Function,
                        "object" | "STT_OBJECT" | "gnu_unique_object" => SymbolKind::Data,
                        "tls_object" | "STT_TLS" => SymbolKind::ThreadLocal,
                        "gnu_indirect_function" | "STT_GNU_IFUNC" => SymbolKind::Indirect,
                        "notype" | "STT_NOTYPE" => SymbolKind::Unknown,
                        kind => return Err(format!("'{kind}' is not a type of symbol")),
                    },
                )
            }
            (".size", [_, size]) => self.declaration(name).size = Some(self.constant(size)? as u64),
            (".set" | ".equ" | ".equiv", [_, value]) => {
                let value = self.evaluate(value)?;
                if value.plus.is_some() && value.minus.is_none() {
                    self.declaration(name);
                }
                self.equate(name, value);
            }
            (".symver", [_, versioned]) => {
                let symbol = self.declaration(&versioned.replace("@@@", "@@"));
                (symbol.binding, symbol.value) = (
                    Some(Binding::Global),
                    Some(DeclaredValue::SameAs(name.into(), 0)),
                );
            }
            (".comm" | ".lcomm", [_, size, rest @ ..]) => {
                let size = self.constant(size)?.max(0);
                let align = self.optional(rest, 0)?.unwrap_or(16).max(1);
                let sections = (self.current, self.previous);
                self.enter_section(&[".bss"])?;
                self.align(align, &[])?;
                let symbol = self.declaration(name);
                (symbol.size, symbol.kind) = (Some(size as u64), Some(SymbolKind::Data));
                if word == ".comm" && symbol.binding != Some(Binding::Local) {
                    symbol.value = Some(DeclaredValue::Common {
                        align: align as u64,
                    });
                } else {
                    self.define_label(name)?;
                    self.data(&[0], size as usize)?;
                }
                (self.current, self.previous) = sections;
            }
            _ => {
                return Err(format!(
                    "the directive {word} is not supported with these operands"
                ));
            }
        }
        Ok(())
    }

    fn dwarf_register(&mut self, text: &str) -> Result<u8> {
        let named = self.set.dwarf_register(text);
        named.map_or_else(|| self.constant(text).map(|number| number as u8 & 0x7f), Ok)
    }

    fn unwind_directive(&mut self, word: &str, list: &[&str]) -> Result<()> {
        let fragment = self.current as u32;
        let at = self.offset();

        let steps: Vec<Cfi> = match (word, list) {
            ("startproc", []) if self.open_frame.is_none() => {
                self.open_frame = Some(Frame {
                    fragment,
                    code: at..at,
                    ..Frame::default()
                });
                self.frame_offset = match self.set.unwinding().on_entry {
                    [Cfi::Cfa { offset, .. }, ..] => *offset as i32,
                    _ => 0,
                };
                self.remembered_offsets.clear();
                vec![]
            }
            ("endproc", []) => {
                let frame = self
                    .open_frame
                    .take()
                    .filter(|frame| frame.fragment == fragment)
                    .ok_or("no frame is open")?;
                self.unit.frames.push(Frame {
                    code: frame.code.start..at,
                    ..frame
                });
                vec![]
            }
            ("def_cfa", [register, offset]) => {
                self.frame_offset = self.constant(offset)? as i32;
                vec![Cfi::Cfa {
                    register: self.dwarf_register(register)?,
                    offset: self.frame_offset as u32,
                }]
            }
            // A function with inline assembly has a frame pointer, which pushes do not move.
            ("adjust_cfa_offset", [_]) if self.open_frame.is_none() => vec![],
            ("def_cfa_offset" | "adjust_cfa_offset", [offset]) => {
                let base = if word == "def_cfa_offset" {
                    0
                } else {
                    self.frame_offset
                };
                self.frame_offset = base.wrapping_add(self.constant(offset)? as i32);
                vec![Cfi::CfaOffset(self.frame_offset as u32)]
            }
            ("def_cfa_register", [register]) => {
                vec![Cfi::CfaRegister(self.dwarf_register(register)?)]
            }
            ("offset" | "rel_offset", [register, offset]) => {
                let base = if word == "offset" {
                    0
                } else {
                    self.frame_offset
                };
                let offset = (self.constant(offset)? as i32).wrapping_sub(base);
                vec![Cfi::Saved {
                    register: self.dwarf_register(register)?,
                    offset,
                }]
            }
            ("signal_frame", []) => vec![Cfi::SignalFrame],
            ("remember_state", []) => {
                self.remembered_offsets.push(self.frame_offset);
                vec![Cfi::RememberState]
            }
            ("restore_state", []) => {
                self.frame_offset = self.remembered_offsets.pop().unwrap_or(self.frame_offset);
                vec![Cfi::RestoreState]
            }
            ("restore", [register]) => vec![Cfi::Restore(self.dwarf_register(register)?)],
            ("undefined", [register]) => vec![Cfi::Undefined(self.dwarf_register(register)?)],
            ("same_value", [register]) => vec![Cfi::SameValue(self.dwarf_register(register)?)],
            ("register", [register, holder]) => vec![Cfi::InRegister {
                register: self.dwarf_register(register)?,
                holder: self.dwarf_register(holder)?,
            }],
            ("escape", _) => list
                .iter()
                .map(|byte| Ok(Cfi::Escape(self.constant(byte)? as u8)))
                .collect::<Result<_>>()?,
            _ => return Err(format!("the directive .cfi_{word} is not supported here")),
        };
        match &mut self.open_frame {
            Some(frame) if frame.fragment == fragment => {
                frame.steps.extend(steps.into_iter().map(|step| (at, step)))
            }
            None if fragment == 0 || steps.is_empty() => self
                .loose_steps
                .extend(steps.into_iter().map(|step| (at, step))),
            _ => return Err("unwind information belongs in the section of its function".into()),
        }
        Ok(())
    }
}
