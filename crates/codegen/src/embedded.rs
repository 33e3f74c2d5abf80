//! Assembles each piece of inline assembly on its own, and embeds it in a function's code.

use crate::CodeBuffer;
use crate::Compiler;
use irmill_object::{Label, Target};

use crate::data::{Base, Linear};
use crate::symbols::block_symbol;
use irmill_asm::{Assembly, Dialect};
use irmill_ir::{Body, GlobalId, InlineAsm, MetaArg, Type, Value, ValueKind};
use irmill_object::{Cfi, Declaration, DeclaredValue, Fragment, Unit};
use std::ops::Range;

/// Starts the names by which the text jumps to the blocks of a `callbr`.
pub const LABEL_PREFIX: &str = ".Lasm.goto.";

/// A constant operand: a number, or a distance from a symbol.
pub struct SpelledConstant {
    pub symbol: Option<String>,
    pub number: i64,
}

/// The code and the pool come before the fragments of assembly.
const FIRST_FRAGMENT: u32 = 2;

/// What the function's pieces of assembly add to it besides code. Places in the code are labels
/// until it is finished.
#[derive(Default)]
pub struct Embedded {
    pub align: u64,
    pub steps: Vec<(Label, Cfi)>,
    count: u32,
    raw: Vec<(Label, Range<u32>)>,
    fragments: Vec<Fragment>,
    frames: Vec<irmill_object::Frame>,
    declarations: Vec<(Label, Declaration)>,
}

impl Embedded {
    /// Fills the operands in and assembles the text, unless it is empty. `spell` takes an operand's
    /// number and modifier.
    pub fn assemble(
        &mut self,
        compiler: &Compiler,
        function: GlobalId,
        asm: &InlineAsm,
        spell: &dyn Fn(usize, &str, Dialect) -> Option<String>,
    ) -> Result<Option<Assembly>, String> {
        let set = compiler.description.assembler;
        let dialect = Dialect(asm.intel_dialect.into());
        self.count += 1;
        let unique = format!("{}{:05}", function.index(), self.count);
        let text = irmill_asm::expand(
            set,
            &compiler.module.cx.text(asm.text),
            dialect,
            spell,
            &unique,
        )?;
        if text.trim().is_empty() {
            return Ok(None);
        }
        let assembly = irmill_asm::assemble(set, &text, dialect)?;
        if assembly.unit.frames.iter().any(|frame| frame.fragment == 0) {
            return Err("a function cannot start inside another".into());
        }
        Ok(Some(assembly))
    }

    pub fn embed(
        &mut self,
        Assembly {
            mut unit,
            loose_steps,
        }: Assembly,
        labels: &[Label],
        asm: &mut impl CodeBuffer,
        function: &mut Unit,
    ) {
        let code = unit.fragments.remove(0);
        if code.align > 1 {
            asm.align(code.align as u32);
            self.align = self.align.max(code.align);
        }
        let start = asm.here();
        let first = FIRST_FRAGMENT + self.fragments.len() as u32;
        let renumber = |fragment: u32| {
            if fragment == 0 {
                0
            } else {
                first + fragment - 1
            }
        };
        let names = std::mem::take(&mut unit.names).into_iter().map(|name| {
            let label = name
                .strip_prefix(LABEL_PREFIX)
                .and_then(|digits| labels.get(digits.parse::<usize>().ok()?));
            label.map_or_else(|| function.name(name), |&label| Target::Label(label))
        });
        let names: Vec<Target> = names.collect();
        let retarget = |target| match target {
            Target::Name(index) => names[index as usize],
            Target::Fragment(0) => Target::Label(start),
            Target::Fragment(fragment) => Target::Fragment(renumber(fragment)),
            other => other,
        };
        for reloc in &code.relocs {
            asm.relocate(
                reloc.offset as usize,
                reloc.kind,
                retarget(reloc.target),
                reloc.addend,
            );
        }
        let mut emitted = 0;
        for (offset, step) in loose_steps {
            asm.bytes(&code.bytes[emitted..offset as usize]);
            self.steps.push((asm.here(), step));
            emitted = offset as usize;
        }
        asm.bytes(&code.bytes[emitted..]);
        self.raw
            .extend(code.raw_ranges.into_iter().map(|range| (start, range)));
        for mut fragment in unit.fragments {
            for reloc in fragment.relocs.iter_mut() {
                reloc.target = retarget(reloc.target);
            }
            self.fragments.push(fragment);
        }
        self.frames
            .extend(unit.frames.into_iter().map(|frame| irmill_object::Frame {
                fragment: renumber(frame.fragment),
                ..frame
            }));
        for mut declaration in unit.declarations {
            if let Some(DeclaredValue::At { fragment, .. }) = &mut declaration.value {
                *fragment = renumber(*fragment);
            }
            self.declarations.push((start, declaration));
        }
    }

    pub fn raw_ranges<'e>(
        &'e self,
        asm: &'e impl CodeBuffer,
    ) -> impl Iterator<Item = Range<u32>> + 'e {
        self.raw.iter().map(|(start, range)| {
            asm.offset_of(*start) + range.start..asm.offset_of(*start) + range.end
        })
    }

    pub fn has_fragments(&self) -> bool {
        !self.fragments.is_empty()
    }

    pub fn finish(self, asm: &impl CodeBuffer, unit: &mut Unit) {
        for mut fragment in self.fragments {
            for reloc in fragment.relocs.iter_mut() {
                asm.resolve(reloc);
            }
            unit.fragments.push(fragment);
        }
        unit.frames.extend(self.frames);
        for (start, mut declaration) in self.declarations {
            if let Some(DeclaredValue::At {
                fragment: 0,
                offset,
            }) = &mut declaration.value
            {
                *offset += u64::from(asm.offset_of(start));
            }
            unit.declarations.push(declaration);
        }
    }
}

impl<'m> Compiler<'m> {
    /// The register that an argument of `llvm.read_register` names.
    pub fn register_name(&self, body: &Body, name: Value) -> Option<&'m [u8]> {
        let ValueKind::Meta(arg) = name.kind() else {
            return None;
        };
        let MetaArg::Node(node) = body[arg] else {
            return None;
        };
        self.module
            .cx
            .md_bytes(*self.module.cx.node(node).operands.first()?)
    }

    pub fn spell_constant(&self, value: Value) -> Option<SpelledConstant> {
        let Linear {
            plus,
            minus: None,
            constant,
        } = self.linear(value)?
        else {
            return None;
        };
        let name = match plus {
            None => {
                let is_truth = self.module.constant_type(value) == Type::I1;
                return Some(SpelledConstant {
                    symbol: None,
                    number: if is_truth { constant & 1 } else { constant },
                });
            }
            Some(Base::Global(id)) => self.assembly_name(id),
            Some(Base::Named(name)) => self.module.cx.text(name).into_owned(),
            Some(Base::Block(function, label)) => block_symbol(self.module, function, label),
        };
        Some(SpelledConstant {
            symbol: Some(name),
            number: constant,
        })
    }
}
