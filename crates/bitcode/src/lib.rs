//! A reader for the bitcode of LLVM 11 to 23, and in [`write`] a writer for that of 22.
//!
//! One pass reads the module's tables and notes where each function's block starts; the bodies are
//! then read in parallel, or one at a time through a [`Reader`]. Nothing in the file is trusted:
//! every index is checked, and no count is believed beyond the bits that are left to back it.
//! Whether what was read makes sense is the verifier's to say.

mod attributes;
mod bits;
mod bodies;
mod codes;
mod constants;
mod debug_info;
mod function;
mod instructions;
mod metadata;
mod module;
mod pointees;
mod stream;
mod types;
mod write;

pub use bodies::{Reader, UnreadBody};
pub use function::BodyScratch;
pub use write::write;

use codes::blocks;
use irmill_dialect::{MAX_NESTING, Parsed, Version};
use irmill_ir::{Context, Diagnostic, LocalNames, Module, Source};
use std::sync::Arc;
use stream::{Entry, Record, Result, Stream, Unopened, damaged};

const MAGIC: &[u8] = b"BC\xc0\xde";
/// Apple's targets put a header before the stream.
const WRAPPER_MAGIC: &[u8] = b"\xde\xc0\x17\x0b";

/// How many parts a type or constant may have when it is spelled out, which sharing can make
/// exponential.
const MAX_SPELLED_PARTS: u64 = 1 << 27;

pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || bytes.starts_with(WRAPPER_MAGIC)
}

/// Reads a whole module, without verifying it.
pub fn read(bytes: &[u8]) -> Result<Parsed> {
    read_in(Default::default(), bytes, LocalNames::Keep)
}

/// Like [`read`], in a context that other modules share.
pub fn read_in(cx: Arc<Context>, bytes: &[u8], names: LocalNames) -> Result<Parsed> {
    let file = File::open(bytes)?;
    let parsed = file
        .headers(cx)
        .and_then(|(module, bodies)| bodies.read_all(module, names));
    parsed.map_err(|error| file.blame_version(error))
}

/// Whether a function or a call may be `alwaysinline`. This reads little more than the attributes.
pub fn may_force_inlining(bytes: &[u8]) -> bool {
    let search = || {
        let mut module = File::open(bytes)?.module.open();
        let mut info = Default::default();
        loop {
            match module.next(&mut Record::default())? {
                Entry::Block(block) if block.id == blocks::INFO => {
                    info = block.open().block_info()?
                }
                Entry::Block(block) if block.id == blocks::ATTRIBUTE_GROUPS => {
                    return attributes::may_have_always_inline(block.open_with(&info));
                }
                Entry::End => return Ok(false),
                _ => {}
            }
        }
    };
    search().unwrap_or(true)
}

/// The blocks at the top of a file.
struct File<'a> {
    module: Unopened<'a>,
    names: &'a [u8],
    producer: String,
}

impl<'a> File<'a> {
    fn open(bytes: &'a [u8]) -> Result<Self> {
        let mut top = Stream::new(
            unwrapped(bytes).ok_or_else(|| damaged("it does not start as bitcode does"))?,
        );
        let mut producer = None;
        let mut module = None;
        let mut names = None;
        let mut record = Record::default();
        while names.is_none() && top.has_room_for_block() {
            let Entry::Block(block) = top.next(&mut record)? else {
                return Err(damaged("a record is in no block"));
            };
            match block.id {
                blocks::IDENTIFICATION if producer.is_none() => {
                    block.open().next_record(&mut record)?;
                    producer = Some(
                        String::from_utf8_lossy(&record.bytes(0))
                            .escape_debug()
                            .to_string(),
                    );
                }
                blocks::MODULE => {
                    check_producer(producer.as_deref())?;
                    if module.replace(block).is_some() {
                        return Err(several_modules());
                    }
                }
                blocks::STRING_TABLE => {
                    names = block.open().next_record(&mut record)?.map(|_| record.blob)
                }
                _ => {}
            }
        }
        let (module, names) = module
            .zip(names)
            .ok_or_else(|| damaged("it ends too early"))?;
        if has_another_module(top) {
            return Err(several_modules());
        }
        Ok(Self {
            module,
            names,
            producer: producer.unwrap_or_default(),
        })
    }

    fn version(&self) -> Version {
        Version::new(major_version(&self.producer).unwrap_or(Version::CURRENT.major))
    }

    fn headers(&self, cx: Arc<Context>) -> Result<(Module, bodies::Bodies<'a>)> {
        module::read(cx, self.module.open(), self.names, self.version())
    }

    fn blame_version(&self, error: Diagnostic) -> Diagnostic {
        if self.version().major <= Version::NEWEST.major {
            return error;
        }
        let producer = &self.producer;
        Diagnostic::new(
            Source::UNKNOWN,
            format!("this bitcode is from {producer}, which is newer than we read: {error}"),
        )
    }
}

fn several_modules() -> Diagnostic {
    Diagnostic::new(
        Source::UNKNOWN,
        "this file holds several modules: split it with `llvm-modextract`",
    )
}

/// Looks at what follows a module's string table: its symbol table, padding, or a second file.
fn has_another_module(mut top: Stream) -> bool {
    let mut record = Record::default();
    while top.has_room_for_block() {
        let rest = top.bits.rest();
        let padding = rest.iter().take_while(|&&byte| byte == 0).count();
        if is_bitcode(&rest[padding..]) {
            return true;
        }
        match top.next(&mut record) {
            Ok(Entry::Block(block)) if block.id == blocks::MODULE => return true,
            Ok(Entry::Block(..)) => {}
            _ => break,
        }
    }
    false
}

/// The stream after its magic number.
fn unwrapped(mut bytes: &[u8]) -> Option<&[u8]> {
    if bytes.starts_with(WRAPPER_MAGIC) {
        let word = |index: usize| {
            Some(u32::from_le_bytes(*bytes.get(4 * index..)?.first_chunk()?) as usize)
        };
        bytes = bytes.get(word(2)?..)?.get(..word(3)?)?;
    }
    bytes.strip_prefix(MAGIC)
}

/// `None` for a vendor with numbers of its own.
fn major_version(producer: &str) -> Option<u8> {
    producer
        .strip_prefix("LLVM")?
        .split('.')
        .next()?
        .parse()
        .ok()
}

fn check_producer(producer: Option<&str>) -> Result<()> {
    let oldest = Version::OLDEST_BITCODE;
    let newest = Version::NEWEST;
    let name = match producer {
        Some(name) if major_version(name).is_none_or(|major| major >= oldest.major) => {
            return Ok(());
        }
        Some(name) => name.replacen("LLVM", "LLVM ", 1),
        None => "LLVM 3.7 or before, or is only a ThinLTO index".into(),
    };
    let advice = "turn it into text with `llvm-dis`, since text of any age is read";
    Err(Diagnostic::new(
        Source::UNKNOWN,
        format!(
            "this bitcode is from {name}, and irmill reads that of LLVM {oldest} to {newest}: {advice}"
        ),
    ))
}
