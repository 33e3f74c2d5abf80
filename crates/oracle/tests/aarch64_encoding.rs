//! Checks every variant of every AArch64 form against LLVM's assembler and disassembler, and the
//! listed spelling against GNU `as` too.

use irmill_a64::encoding::{Slot, patterns, relative_operand};
use irmill_a64::{A64, assemble_one, spell};
use irmill_object::{Architecture, Syntax};
use irmill_oracle::{Random, Run, Scratch, llvm, seeds};
use std::process::Command;

const SAMPLES: usize = 12;
const FEATURES: &str = "-mattr=+v8.6a,+aes,+sha3,+sm4,+fp16fml,+rand,+ssbs";

/// Words of every pattern, each with that pattern's own text.
fn samples() -> Vec<(u32, String)> {
    let mut random = Random(seeds(1).start);
    let mut all = Vec::new();
    for pattern in patterns() {
        let operands = [0, u32::MAX]
            .into_iter()
            .chain(std::iter::repeat_with(|| random.bits() as u32));
        let words = operands
            .take(20_000)
            .map(|bits| pattern.form.0 | bits & pattern.operand_bits);
        let before = all.len();
        let count = if pattern.operand_bits == 0 {
            1
        } else {
            SAMPLES
        };
        all.extend(
            words
                .filter_map(|word| Some((word, pattern.spell(word, None)?)))
                .take(count),
        );
        assert!(
            all.len() > before,
            "no word is a {} of {:08x}",
            pattern.mnemonic,
            pattern.form.0
        );
    }
    all
}

fn llvm_mc() -> Command {
    let mut command = llvm("llvm-mc");
    command.args(["-triple=aarch64-linux-gnu", "-filetype=obj"]);
    command
}

fn assembled(mut assembler: Command, lines: &[String]) -> Vec<u32> {
    let scratch = Scratch::default();
    let text = format!("{}{}\n", A64.listing_header(Syntax::Gnu), lines.join("\n"));
    let object = assembler
        .arg(scratch.write("code.s", text))
        .make(scratch.path("code.o"));
    let code = scratch.path("code.bin");
    llvm("llvm-objcopy")
        .args(["-O", "binary", "-j", ".text"])
        .args([&object, &code])
        .succeed();
    let bytes = std::fs::read(code).unwrap();
    let words: Vec<_> = bytes
        .as_chunks()
        .0
        .iter()
        .map(|&word| u32::from_le_bytes(word))
        .collect();
    assert_eq!(words.len(), lines.len());
    words
}

fn assert_none(wrong: Vec<String>) {
    assert!(
        wrong.is_empty(),
        "{} are wrong:\n{:.4000}",
        wrong.len(),
        wrong.join("\n")
    );
}

#[test]
fn llvm_assembles_every_form_to_the_same_word() {
    let lines: Vec<_> = samples().into_iter().map(|(_, text)| text).collect();
    let mut wrong = Vec::new();
    for (line, word) in lines.iter().zip(assembled(llvm_mc(), &lines)) {
        let ours = assemble_one(line).map(|form| form.0);
        if ours != Ok(word) {
            wrong.push(format!("{line}: {ours:08x?}, not {word:08x}"));
        }
    }
    assert_none(wrong);
}

#[test]
fn both_assemblers_turn_the_listed_text_into_the_same_word() {
    let mut words: Vec<_> = samples().into_iter().map(|(word, _)| word).collect();
    // A listing never has a number for a page.
    words.retain(|&word| !matches!(relative_operand(word), Some((Slot::Page, _))));
    let lines: Vec<_> = words.iter().map(|&word| spell(word).unwrap()).collect();
    for assembler in [llvm_mc(), Command::new("aarch64-linux-gnu-as")] {
        let mut wrong = Vec::new();
        for ((line, ours), theirs) in lines.iter().zip(&words).zip(assembled(assembler, &lines)) {
            if *ours != theirs {
                wrong.push(format!("{line}: {ours:08x}, not {theirs:08x}"));
            }
        }
        assert_none(wrong);
    }
}

#[test]
fn what_llvm_disassembles_is_assembled_to_the_same_word() {
    let mut words: Vec<_> = samples().into_iter().map(|(word, _)| word).collect();
    // LLVM has names for system registers, operations and hints that the table has only as numbers.
    let is_numbered = |text: String| {
        ["sys", "hint", "dsb #", "prfm #", "prfum #"]
            .iter()
            .any(|start| text.starts_with(start))
            || text.contains("_c")
    };
    words.retain(|&word| !is_numbered(spell(word).unwrap()));
    let bytes = words.iter().flat_map(|word| word.to_le_bytes());
    let scratch = Scratch::default();
    let input = scratch.write(
        "code.txt",
        bytes.map(|byte| format!("{byte} ")).collect::<String>(),
    );
    let text = llvm("llvm-mc")
        .args(["-triple=aarch64", "--disassemble", FEATURES])
        .arg(input)
        .succeed();
    let lines = text
        .lines()
        .map(|line| line.split("//").next().unwrap().trim());
    let lines: Vec<_> = lines
        .filter(|line| !line.is_empty() && !line.starts_with('.'))
        .collect();
    assert_eq!(lines.len(), words.len());
    let mut wrong = Vec::new();
    for (line, word) in lines.into_iter().zip(words) {
        let ours = assemble_one(line).map(|form| form.0);
        if ours != Ok(word) {
            wrong.push(format!("{line}: {ours:08x?}, not {word:08x}"));
        }
    }
    assert_none(wrong);
}

/// Has every relocation, and what else the assembler adds to the table.
const PROGRAM: &str = include_str!("../../a64/tests/program.s");

#[test]
fn objects_and_listings_have_the_code_and_relocations_of_llvm() {
    let scratch = Scratch::default();
    let object = || {
        let mut object = irmill_object::Object::new(&A64);
        let assembly = irmill_asm::assemble(&A64, PROGRAM, irmill_asm::Dialect::FIRST).unwrap();
        object.units.push(assembly.unit);
        object
    };
    let (mut bytes, mut listing) = (Vec::new(), Vec::new());
    irmill_link::write_object(object(), &mut bytes).unwrap();
    irmill_link::write_listing(object(), &mut listing).unwrap();
    let listing = scratch.write("listing.s", listing);
    let dump = |object: std::path::PathBuf| {
        let text = llvm("llvm-objdump")
            .args(["-dr", "-j", ".text"])
            .arg(object)
            .succeed();
        text.split_once("Disassembly").unwrap().1.to_owned()
    };
    let expected = dump(
        llvm_mc()
            .arg(scratch.write("source.s", PROGRAM))
            .make(scratch.path("source.o")),
    );
    let objects = [
        scratch.write("ours.o", bytes),
        llvm_mc().arg(&listing).make(scratch.path("llvm.o")),
        Command::new("aarch64-linux-gnu-as")
            .arg(&listing)
            .make(scratch.path("gnu.o")),
    ];
    for object in objects {
        let text = dump(object.clone());
        for (ours, theirs) in text.lines().zip(expected.lines()) {
            assert_eq!(ours, theirs, "in {}", object.display());
        }
        assert_eq!(text.len(), expected.len());
    }
}
