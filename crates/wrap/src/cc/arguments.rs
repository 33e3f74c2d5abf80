//! Reads clang's command line, as far as the division of work needs.
//!
//! Most flags reach the back end inside the module, so they are only passed on. The tables here
//! list the others: those that we act on, and those that need LLVM.

use crate::worker::Settings;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

/// Flags whose value may be the next word.
const WITH_VALUE: &str = "-A -B -D -F -G -I -L -MF -MJ -MQ -MT -T -U -Xanalyzer -Xassembler -Xclang -Xlinker \
    -Xpreprocessor -Xopenmp-target -arch -cxx-isystem -dependency-dot -dependency-file -dumpdir -e -fdebug-compilation-dir \
    -framework -gen-cdb-fragment-path -idirafter -iframework -imacros -imultilib -include -include-pch -iprefix -iquote -isysroot \
    -isystem -isystem-after -ivfsoverlay -iwithprefix -iwithprefixbefore -iwithsysroot -l -meabi -mllvm -mthread-model -o \
    -resource-dir -rpath -serialize-diagnostics -stdlib++-isystem -target -u -working-directory -x -z --config --define-macro \
    --for-linker --imacros --include --include-directory --language --library-directory --output --param --prefix \
    --serialize-diagnostics --std --stdlib --sysroot --undefine-macro";

/// With one of these, no machine code is made. A `*` stands for the rest of the word.
const NO_CODE: &str = "-E -M -MM -### -fsyntax-only -emit-llvm -emit-ast -emit-interface-stubs -extract-api -cc1* --analyze \
    --precompile --preprocess --dependencies --user-dependencies --version -help --help* -dumpversion -dumpfullversion -dumpmachine \
    -dumpspecs -print-* --print-* -ccc-print-* -rewrite-* -fdriver-only -module-file-info";

/// These need LLVM's passes, act on its back end without a trace in the module, or name files after
/// the output.
const NEED_LLVM: &str = "-fsanitize=* -fsanitize-coverage=* --coverage -coverage -ftest-coverage -fprofile-* -fcs-profile-* \
    -fauto-profile* -fmemory-profile* -fcoverage-mapping -fxray-instrument -fpseudo-probe-for-profiling -fpass-plugin=* \
    -fthinlto-index=* -fthin-link-bitcode=* -fwhole-program-vtables -fvirtual-function-elimination -fembed-bitcode* \
    -ffat-lto-objects -mllvm* -Rpass* -fsave-optimization-record* -foptimization-record-* -save-temps* --save-temps* -save-stats* \
    -ftime-trace* -fstack-usage -fstack-size-section -fbasic-block-* -fsplit-machine-functions -fno-unique-section-names \
    -fno-zero-initialized-in-bss -fno-use-init-array -femulated-tls -fsjlj-exceptions -fno-integrated-as -no-integrated-as \
    -fbinutils-version=* -gsplit-dwarf* -gdwarf64 -gembed-source -fdebug-macro -fmodule-output* -fmodule-header* -MJ* \
    -working-directory* --config* -Xassembler -Wa,* -mbranches-within-32B-boundaries -malign-branch* -mtls-dialect=gnu2 \
    -mtls-dialect=trad -mtls-size=* -fexperimental-sanitize-metadata=* -fopenmp-targets=* --offload-*";

/// Exceptions to [`NEED_LLVM`]: what they ask is so in our objects anyway.
const HARMLESS: &str = "-Wa,--noexecstack -fprofile-update=* -fprofile-correction";

/// Values of `-x` that we compile, and the extensions that stand for them.
const LANGUAGES: &str = "c c++ cpp-output c++-cpp-output objective-c objective-c++ ir";
const EXTENSIONS: &str = "c i C cc CC cp cpp CPP cxx CXX c++ C++ ii m mi mm M mii ll bc";

/// Response files may name others, and so themselves.
const MAX_RESPONSE_FILES: usize = 1000;

fn is_listed(table: &str, word: &str) -> bool {
    table
        .split_ascii_whitespace()
        .any(|entry| match entry.strip_suffix('*') {
            Some(prefix) => word.starts_with(prefix),
            None => word == entry,
        })
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Goal {
    /// Preprocessing, checking, or a question about the compiler.
    NoCode,
    Assembly,
    Object,
    Linked,
}

#[derive(Debug)]
pub struct Input {
    pub path: PathBuf,
    /// The `-x` that stood before it.
    pub language: Option<OsString>,
}

impl Input {
    /// Whether clang would turn it into IR.
    pub fn is_source(&self) -> bool {
        match &self.language {
            Some(language) => is_listed(LANGUAGES, &language.to_string_lossy()),
            None => is_listed(
                EXTENSIONS,
                &self.path.extension().unwrap_or_default().to_string_lossy(),
            ),
        }
    }

    pub fn words(&self) -> Vec<OsString> {
        let path = self.path.clone().into();
        match &self.language {
            Some(language) => vec!["-x".into(), language.clone(), path],
            None => vec!["-x".into(), "none".into(), path],
        }
    }

    /// Its name in the current folder, with another extension.
    pub fn renamed(&self, extension: &str) -> PathBuf {
        Path::new(self.path.file_name().unwrap_or_default()).with_extension(extension)
    }
}

/// The order of inputs and flags matters to the linker.
#[derive(Debug)]
pub enum Word {
    Flag(OsString),
    Input(Input),
}

#[derive(Debug)]
pub struct Arguments {
    /// All but the goal, the output, languages and link-time optimization.
    pub words: Vec<Word>,
    pub goal: Goal,
    pub output: Option<PathBuf>,
    pub settings: Settings,
    /// The first flag that needs LLVM.
    pub llvm_flag: Option<String>,
    /// The flags that ask for link-time optimization.
    pub lto: Vec<OsString>,
    writes_dependencies: bool,
    names_dependency_file: bool,
    names_dependency_target: bool,
}

impl Arguments {
    pub fn parse(given: &[OsString]) -> Self {
        let mut this = Self {
            words: Vec::new(),
            goal: Goal::Linked,
            output: None,
            settings: Settings::default(),
            llvm_flag: None,
            lto: Vec::new(),
            writes_dependencies: false,
            names_dependency_file: false,
            names_dependency_target: false,
        };
        let mut language = None;
        let mut has_only_inputs = false;
        let mut words = expand_response_files(given).into_iter();
        while let Some(word) = words.next() {
            let text = word.to_string_lossy().into_owned();
            if has_only_inputs || text == "-" || !text.starts_with('-') {
                this.words.push(Word::Input(Input {
                    path: word.into(),
                    language: language.clone(),
                }));
                continue;
            }
            let mut value = None;
            if is_listed(WITH_VALUE, &text) || text.starts_with("-Xarch_") {
                value = words.next();
                if value.is_none() {
                    // clang has the words for this mistake.
                    this.goal = Goal::NoCode;
                }
            }
            let value_of = |short: &str, long: &str| match &value {
                Some(value) => (text == short || text == long).then(|| value.clone()),
                None => {
                    let bytes = word.as_bytes();
                    let attached = bytes
                        .strip_prefix(format!("{long}=").as_bytes())
                        .or(bytes.strip_prefix(short.as_bytes()));
                    attached.map(|attached| OsStr::from_bytes(attached).to_owned())
                }
            };
            if text == "--" {
                has_only_inputs = true;
            } else if let Some(output) = value_of("-o", "--output")
                && !text.starts_with("-obj")
            {
                this.output = Some(output.into());
            } else if let Some(name) = value_of("-x", "--language") {
                language = (name != "none").then_some(name);
            } else if is_listed("-flto -flto=* -fno-lto", &text) {
                this.lto.push(word);
            } else if is_listed("-c --compile", &text) {
                this.stop_at(Goal::Object);
            } else if is_listed("-S --assemble", &text) {
                this.stop_at(Goal::Assembly);
            } else {
                this.note(&text, value.as_deref());
                this.words
                    .extend([word].into_iter().chain(value).map(Word::Flag));
            }
        }
        this.settings.listing = this.goal == Goal::Assembly;
        this
    }

    fn stop_at(&mut self, goal: Goal) {
        if goal < self.goal {
            self.goal = goal;
        }
    }

    fn note(&mut self, flag: &str, value: Option<&OsStr>) {
        match flag {
            "-ffunction-sections" | "-fno-function-sections" => {
                self.settings.function_sections = !flag.starts_with("-fno-")
            }
            "-fdata-sections" | "-fno-data-sections" => {
                self.settings.data_sections = !flag.starts_with("-fno-")
            }
            "-MD" | "-MMD" | "--write-dependencies" | "--write-user-dependencies" => {
                self.writes_dependencies = true
            }
            _ if is_listed("-Wp,-MD,* -Wp,-MMD,*", flag) => {
                self.writes_dependencies = true;
                self.names_dependency_file = true;
            }
            _ if flag.starts_with("-MF") => self.names_dependency_file = true,
            _ if is_listed("-MT* -MQ*", flag) => self.names_dependency_target = true,
            _ if is_listed("-O* --optimize*", flag) && !flag.starts_with("-Obj") => {
                self.settings.optimize = !is_listed("-O0 --optimize=0", flag)
            }
            _ if is_listed(NO_CODE, flag) => self.stop_at(Goal::NoCode),
            // It takes the place of what clang would make, as for a precompiled header.
            "-Xclang"
                if value.is_some_and(|value| {
                    is_listed(
                        "-emit-* -ast-* -fsyntax-only -E -analyze",
                        &value.to_string_lossy(),
                    )
                }) =>
            {
                self.stop_at(Goal::NoCode);
            }
            _ if is_listed(NEED_LLVM, flag) && !is_listed(HARMLESS, flag) => {
                _ = self.llvm_flag.get_or_insert(flag.into())
            }
            _ => {}
        }
    }

    pub fn inputs(&self) -> impl Iterator<Item = &Input> {
        self.words.iter().filter_map(|word| match word {
            Word::Input(input) => Some(input),
            Word::Flag(_) => None,
        })
    }

    /// The flags that compile one input to wherever, with its dependency file as it would be.
    pub fn flags_for(&self, input: &Input) -> Vec<OsString> {
        let mut flags = Vec::new();
        for word in &self.words {
            if let Word::Flag(flag) = word {
                flags.push(flag.clone());
            }
        }
        if self.goal == Goal::Linked || self.inputs().count() > 1 {
            flags.push("-Qunused-arguments".into());
        }
        if self.writes_dependencies {
            let target = self.output.clone().unwrap_or_else(|| input.renamed("o"));
            if !self.names_dependency_file {
                flags.extend(["-MF".into(), target.with_extension("d").into()]);
            }
            if !self.names_dependency_target {
                flags.extend(["-MQ".into(), target.into()]);
            }
        }
        flags.extend(input.words());
        flags
    }
}

/// Puts the words of each `@file` in its place. One that cannot be read stays, as for clang.
pub fn expand_response_files(given: &[OsString]) -> Vec<OsString> {
    let mut pending: Vec<OsString> = given.iter().rev().cloned().collect();
    let mut expanded = Vec::new();
    let mut budget = MAX_RESPONSE_FILES;
    while let Some(word) = pending.pop() {
        if let Some(path) = word.as_bytes().strip_prefix(b"@")
            && budget > 0
            && let Ok(bytes) = std::fs::read(OsStr::from_bytes(path))
        {
            budget -= 1;
            let text = irmill_driver::Encoding::of(&bytes)
                .decode(&bytes)
                .unwrap_or(bytes);
            pending.extend(split_response(&text).into_iter().rev());
        } else {
            expanded.push(word);
        }
    }
    expanded
}

/// The rules are those of GNU tools and not a shell's: a backslash also works within single quotes,
/// and there are no comments.
fn split_response(text: &[u8]) -> Vec<OsString> {
    let mut words = Vec::new();
    let mut word = Vec::new();
    let mut quote = None;
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        match (byte, quote) {
            (b'\\', _) => word.extend(bytes.next()),
            (b'"' | b'\'', None) => quote = Some(byte),
            _ if quote == Some(byte) => quote = None,
            (_, None) if byte.is_ascii_whitespace() => words.push(std::mem::take(&mut word)),
            _ => word.push(byte),
        }
    }
    words.push(word);
    words
        .into_iter()
        .filter(|word| !word.is_empty())
        .map(OsString::from_vec)
        .collect()
}

/// The text of a response file with these words.
pub fn response_file(words: &[OsString]) -> Vec<u8> {
    let mut text = Vec::new();
    for word in words {
        for &byte in word.as_bytes() {
            if byte.is_ascii_whitespace() || b"\\\"'".contains(&byte) {
                text.push(b'\\');
            }
            text.push(byte);
        }
        text.push(b'\n');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Arguments {
        Arguments::parse(&line.split(' ').map(OsString::from).collect::<Vec<_>>())
    }

    fn flags_of_first(line: &str) -> OsString {
        let arguments = parse(line);
        arguments
            .flags_for(arguments.inputs().next().unwrap())
            .join(OsStr::new(" "))
    }

    #[test]
    fn values_are_no_inputs_and_the_last_flag_wins() {
        let arguments =
            parse("-include a.c -O2 -c b.c -x c++ c.txt -xnone d.s -oe.o -O0 -fdata-sections");
        let inputs: Vec<_> = arguments
            .inputs()
            .map(|input| (input.path.to_str().unwrap(), input.is_source()))
            .collect();
        assert_eq!(inputs, [("b.c", true), ("c.txt", true), ("d.s", false)]);
        assert_eq!(
            (arguments.goal, arguments.output),
            (Goal::Object, Some("e.o".into()))
        );
        assert_eq!(arguments.settings.words(), ["--data-sections"]);
    }

    #[test]
    fn the_earliest_goal_wins() {
        for (line, goal) in [
            ("a.c", Goal::Linked),
            ("-S -c a.c", Goal::Assembly),
            ("-c -MM a.c", Goal::NoCode),
            ("-c a.c -o", Goal::NoCode),
        ] {
            assert_eq!(parse(line).goal, goal, "{line}");
        }
    }

    #[test]
    fn dependency_files_keep_their_names_and_targets() {
        assert_eq!(
            flags_of_first("-MD -c s/a.c -o o/b.o"),
            "-MD -MF o/b.d -MQ o/b.o -x none s/a.c"
        );
        assert_eq!(
            flags_of_first("-MMD -c s/a.x.c"),
            "-MMD -MF a.x.d -MQ a.x.o -x none s/a.x.c"
        );
        assert_eq!(
            flags_of_first("-MD -MFd -MT t -c a.c"),
            "-MD -MFd -MT t -x none a.c"
        );
        assert_eq!(
            flags_of_first("-Wp,-MMD,d -c a.c"),
            "-Wp,-MMD,d -MQ a.o -x none a.c"
        );
    }

    #[test]
    fn flags_that_need_llvm_are_found() {
        assert_eq!(
            parse("-Wa,--noexecstack -fsanitize=address a.c")
                .llvm_flag
                .unwrap(),
            "-fsanitize=address"
        );
        assert_eq!(parse("-D --coverage a.c").llvm_flag, None);
    }

    #[test]
    fn response_files_round_trip() {
        let words = ["a b", "-D'x'=\"\\\"", "#"].map(OsString::from);
        assert_eq!(split_response(&response_file(&words)), words);
        assert_eq!(split_response(b"'a b'c\r\n\"d\\\"\" "), ["a bc", "d\""]);
    }
}
