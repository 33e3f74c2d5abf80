//! The headers of the C API. cbindgen writes them from the declarations of `llvm-sys`, which the
//! library is checked against, and without their comments. All are in one file, and each of LLVM's
//! names for a header includes that.

use irmill_oracle::{Run, cargo, repository};
use std::fs;
use std::io::Result;
use std::path::{Path, PathBuf};

const NAMES: &str = "Analysis BitReader BitWriter Comdat Core DataTypes DebugInfo Disassembler \
    DisassemblerTypes Error ErrorHandling ExecutionEngine IRReader LLJIT LLJITUtils Linker Object Orc \
    OrcEE Remarks Support Target TargetMachine Transforms/PassBuilder Types";

/// Declarations with one of these words are of other libraries than libLLVM, or of `llvm-sys` alone.
const FOREIGN_WORDS: [&str; 5] = ["lto_", "LTO", "blake3", "BLAKE3", "LLVM_Initialize"];

/// Types that no function mentions, which cbindgen would leave out.
const UNUSED_TYPES: &str = "LLVMCallConv LLVMJITSymbolGenericFlags LLVMJITSymbolTargetFlags \
    LLVMLinkerMode LLVMOrcObjectLinkingLayerRef";

/// `llvm-sys` calls these `LLVMModule` and so on, where C has `struct LLVMOpaqueModule`.
const OPAQUE_TYPES: &str = "BasicBlock Builder Context DiagnosticInfo MemoryBuffer Module \
    ModuleProvider PassManager Type Use Value";

/// The names of constants in `llvm-sys`, and in C.
const RESPELLED: [(&str, &str); 6] = [
    ("LLVMDIFlagBigendian", "LLVMDIFlagBigEndian"),
    ("LLVMDWARFEmissionKindFull", "LLVMDWARFEmissionFull"),
    (
        "LLVMDWARFEmissionKindLineTablesOnly",
        "LLVMDWARFEmissionLineTablesOnly",
    ),
    ("LLVMDWARFEmissionKindNone", "LLVMDWARFEmissionNone"),
    (
        "LLVMNoDuplicatesComdatSelectionKind",
        "LLVMNoDeduplicateComdatSelectionKind",
    ),
    ("LLVMPoisonValueKind", "LLVMPoisonValueValueKind"),
];

/// Functions that `llvm-sys` lacks, or declares otherwise than the library takes them.
const CORRECTED: [(&str, &str, &str); 6] = [
    (
        "LLVMMetadataRef",
        "LLVMDIBuilderCreateDynamicArrayType",
        "LLVMDIBuilderRef, LLVMMetadataRef scope, const char *name, size_t length, unsigned line, \
        LLVMMetadataRef file, uint64_t size, uint32_t align, LLVMMetadataRef element, \
        LLVMMetadataRef *ranges, unsigned count, LLVMMetadataRef data, LLVMMetadataRef associated, \
        LLVMMetadataRef allocated, LLVMMetadataRef rank, LLVMMetadataRef stride",
    ),
    (
        "LLVMMetadataRef",
        "LLVMDIBuilderCreateLabel",
        "LLVMDIBuilderRef, LLVMMetadataRef scope, const char *name, size_t length, \
        LLVMMetadataRef file, unsigned line, LLVMBool is_preserved",
    ),
    (
        "LLVMDbgRecordRef",
        "LLVMDIBuilderInsertLabelAtEnd",
        "LLVMDIBuilderRef, LLVMMetadataRef label, LLVMMetadataRef location, LLVMBasicBlockRef",
    ),
    (
        "void",
        "LLVMDISubprogramReplaceType",
        "LLVMMetadataRef subprogram, LLVMMetadataRef type",
    ),
    (
        "const char *",
        "LLVMGetRawDataValues",
        "LLVMValueRef, size_t *length",
    ),
    (
        "char *",
        "LLVMIntrinsicCopyOverloadedName",
        "unsigned id, LLVMTypeRef *types, size_t count, size_t *length",
    ),
];

const VERSION: &str = "#define LLVM_VERSION_MAJOR 22
#define LLVM_VERSION_MINOR 1
#define LLVM_VERSION_PATCH 0
#define LLVM_VERSION_STRING \"22.1.0\"
#ifdef __aarch64__
#define LLVM_DEFAULT_TARGET_TRIPLE \"aarch64-unknown-linux-gnu\"
#else
#define LLVM_DEFAULT_TARGET_TRIPLE \"x86_64-unknown-linux-gnu\"
#endif
";

fn declarations() -> PathBuf {
    let metadata = cargo()
        .args(["metadata", "--format-version=1"])
        .current_dir(repository())
        .succeed();
    let manifest = metadata
        .split('"')
        .find(|word| word.contains("/llvm-sys-221.") && word.ends_with("/Cargo.toml"))
        .expect("the library depends on llvm-sys");
    Path::new(manifest).with_file_name("src/lib.rs")
}

/// LLVM's headers define these inline, and our library exports them.
fn initializers() -> String {
    let all = "TargetInfos Targets TargetMCs AsmPrinters AsmParsers Disassemblers".split(' ');
    let native = "Target AsmParser AsmPrinter Disassembler".split(' ');
    all.map(|part| format!("void LLVMInitializeAll{part}(void);\n"))
        .chain(native.map(|part| format!("LLVMBool LLVMInitializeNative{part}(void);\n")))
        .collect()
}

/// What cbindgen makes of `llvm-sys`: declarations with an empty line between them.
fn translated() -> String {
    let mut config = cbindgen::Config {
        language: cbindgen::Language::C,
        documentation: false,
        usize_is_size_t: true,
        ..Default::default()
    };
    config.export.include = UNUSED_TYPES.split_whitespace().map(String::from).collect();
    config.export.exclude = CORRECTED.iter().map(|row| row.1.into()).collect();
    config.export.rename = OPAQUE_TYPES
        .split_whitespace()
        .map(|name| (format!("LLVM{name}"), format!("LLVMOpaque{name}")))
        .collect();
    let bindings = cbindgen::Builder::new()
        .with_config(config)
        .with_src(declarations())
        .generate()
        .expect("cbindgen reads llvm-sys");
    let mut text = Vec::new();
    bindings.write(&mut text);
    String::from_utf8_lossy(&text).into_owned()
}

fn header() -> String {
    let mut text = translated();
    for (in_rust, in_c) in RESPELLED {
        text = text.replace(in_rust, in_c);
    }
    let (includes, items) = text.split_once("\n\n").expect("the includes come first");
    let mut body = String::new();
    for item in items.trim_end().split("\n\n") {
        if !FOREIGN_WORDS.iter().any(|word| item.contains(word)) {
            body += &format!("{item}\n\n");
        }
    }
    for (result, name, parameters) in CORRECTED {
        body += &format!("{result} {name}({parameters});\n\n");
    }
    body += &initializers();
    format!(
        "/* LLVM 22's C API, as irmill has it. Generated by `cargo xtask headers`. */
#ifndef IRMILL_LLVM_H
#define IRMILL_LLVM_H

{includes}
#include <llvm/Config/llvm-config.h>

#ifdef __cplusplus
extern \"C\" {{
#endif

#define LLVMDIFlagFixedEnum LLVMDIFlagEnumClass

{body}
#ifdef __cplusplus
}}
#endif
#endif
"
    )
}

pub fn write(include: &Path) -> Result<()> {
    let [api, config] = ["llvm-c", "llvm/Config"].map(|folder| include.join(folder));
    fs::create_dir_all(api.join("Transforms"))?;
    fs::create_dir_all(&config)?;
    fs::write(config.join("llvm-config.h"), VERSION)?;
    fs::write(api.join("irmill.h"), header())?;
    for name in NAMES.split_whitespace() {
        let path = api.join(name).with_extension("h");
        fs::write(path, "#include <llvm-c/irmill.h>\n")?;
    }
    Ok(())
}
