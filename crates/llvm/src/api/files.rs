//! Memory buffers, and reading and writing modules.

use crate::context::Cx;
use crate::ffi::*;
use crate::module::Mod;
use irmill_driver::{Error, Input, Result, on_own_pool};
use std::io::{Read, Write};
use std::os::fd::FromRawFd;

pub struct BufferData {
    name: String,
    pub bytes: &'static [u8],
    /// What `bytes` point into, with a zero after them, unless the client keeps them.
    _owned: Vec<u8>,
}

pub type Buffer = Ref<BufferData>;

objects! { BufferData = LLVMMemoryBuffer, "the memory buffer"; }

impl Buffer {
    pub fn owning(name: String, mut owned: Vec<u8>) -> Self {
        owned.reserve_exact(1);
        owned.push(0);
        Self::new(BufferData {
            name,
            bytes: slice(owned.as_ptr(), owned.len() - 1),
            _owned: owned,
        })
    }

    pub fn borrowing(name: String, bytes: &'static [u8]) -> Self {
        Self::new(BufferData {
            name,
            bytes,
            _owned: Vec::new(),
        })
    }
}

/// The system's words for an error, without Rust's number for it.
fn describe(error: std::io::Error) -> String {
    let text = error.to_string();
    text.split(" (os error").next().unwrap_or(&text).to_owned()
}

/// `-` is standard output.
pub fn write_file(path: Chars, bytes: &[u8]) -> std::result::Result<(), String> {
    let written = match path.bytes() {
        b"-" => std::io::stdout()
            .write_all(bytes)
            .and_then(|()| std::io::stdout().flush()),
        _ => std::fs::write(path.path(), bytes),
    };
    written.map_err(describe)
}

fn read_buffer(
    name: String,
    stream: std::io::Result<impl Read>,
    size: usize,
    out: Out<Buffer>,
) -> std::result::Result<(), String> {
    let mut bytes = Vec::with_capacity(size + 1);
    stream
        .and_then(|mut stream| stream.read_to_end(&mut bytes))
        .map_err(describe)?;
    out.set(Buffer::owning(name, bytes));
    Ok(())
}

fn parse(cx: Cx, buffer: Buffer, out: Out<Option<Mod>>) -> Result<()> {
    out.set(None);
    // Some clients count the zero at the end of a text.
    let bytes = if irmill_bitcode::is_bitcode(buffer.bytes) {
        buffer.bytes
    } else {
        buffer.bytes.strip_suffix(b"\0").unwrap_or(buffer.bytes)
    };
    let name = if buffer.name.is_empty() {
        "<buffer>"
    } else {
        &buffer.name
    };
    let input = Input::new(name.into(), Box::new(bytes))?;
    let (shared, types_before) = (cx.shared.clone(), cx.ir().type_count());
    let parsed = on_own_pool(|| input.parse_in(shared));
    cx.adopt_structs(types_before);
    let mut parsed = parsed?;
    for warning in &parsed.warnings {
        cx.warn(format_args!("{}: {warning}", input.place(warning.source())));
    }
    parsed.module.source_filename = parsed
        .module
        .source_filename
        .or(cx.symbol(buffer.name.as_bytes()));
    let module = Mod::create(cx, parsed.module, buffer.name.as_bytes());
    module.mark_valid();
    out.set(Some(module));
    Ok(())
}

fn parse_bitcode(cx: Cx, buffer: Buffer, out: Out<Option<Mod>>) -> Result<()> {
    out.set(None);
    if !irmill_bitcode::is_bitcode(buffer.bytes) {
        return Err(Error::general("this is not bitcode"));
    }
    parse(cx, buffer, out)
}

/// For the functions that take the buffer over if they succeed. The module does not need it.
fn adopt_bitcode(cx: Cx, buffer: Buffer, out: Out<Option<Mod>>) -> Result<()> {
    parse_bitcode(cx, buffer, out).map(|()| buffer.free())
}

/// Whether the result is a failure, which goes to the context's handler.
fn diagnose(cx: Cx, result: Result<()>) -> bool {
    result.map_err(|error| cx.error(error)).is_err()
}

/// The writer takes only valid modules, so an invalid one is an error here.
fn bitcode(module: Mod) -> Option<Vec<u8>> {
    let written = module.prepare().and_then(|()| {
        let ir = module.ir();
        on_own_pool(|| Ok(irmill_bitcode::write(ir)))
    });
    written
        .map_err(|error| {
            module
                .cx
                .error(format_args!("cannot write bitcode: {error}"))
        })
        .ok()
}

fn status(is_done: bool) -> i32 {
    if is_done { 0 } else { -1 }
}

fn write_to_descriptor(module: Mod, descriptor: i32, closes: bool) -> i32 {
    if descriptor < 0 {
        return status(false);
    }
    // SAFETY: the client passes an open descriptor, and says whether it stays open.
    let mut file = unsafe { std::fs::File::from_raw_fd(descriptor) };
    let is_done = bitcode(module).is_some_and(|bytes| file.write_all(&bytes).is_ok());
    if !closes {
        std::mem::forget(file);
    }
    status(is_done)
}

api!(
    fn LLVMCreateMemoryBufferWithContentsOfFile(
        path: Chars,
        out: Out<Buffer>,
        message: Out<Message>,
    ) -> bool {
        let size = std::fs::metadata(path.path()).map_or(0, |metadata| metadata.len() as usize);
        message.report(read_buffer(
            path.text(),
            std::fs::File::open(path.path()),
            size,
            out,
        ))
    }

    fn LLVMCreateMemoryBufferWithSTDIN(out: Out<Buffer>, message: Out<Message>) -> bool {
        message.report(read_buffer("<stdin>".into(), Ok(std::io::stdin()), 0, out))
    }

    fn LLVMCreateMemoryBufferWithMemoryRange(
        data: Chars,
        len: usize,
        name: Chars,
        _is_terminated: bool,
    ) -> Buffer {
        Buffer::borrowing(name.text(), data.of(len))
    }

    fn LLVMCreateMemoryBufferWithMemoryRangeCopy(data: Chars, len: usize, name: Chars) -> Buffer {
        Buffer::owning(name.text(), data.of(len).to_vec())
    }

    fn LLVMGetBufferStart(buffer: Buffer) -> Chars {
        buffer.bytes.into()
    }

    fn LLVMGetBufferSize(buffer: Buffer) -> usize {
        buffer.bytes.len()
    }

    fn LLVMDisposeMemoryBuffer(buffer: Option<Buffer>) {
        buffer.map(Ref::take);
    }

    fn LLVMParseIRInContext(
        cx: Cx,
        buffer: Buffer,
        out: Out<Option<Mod>>,
        message: Out<Message>,
    ) -> bool {
        let parsed = parse(cx, buffer, out);
        buffer.free();
        message.report(parsed)
    }

    fn LLVMParseIRInContext2(
        cx: Cx,
        buffer: Buffer,
        out: Out<Option<Mod>>,
        message: Out<Message>,
    ) -> bool {
        message.report(parse(cx, buffer, out))
    }

    fn LLVMParseBitcode(buffer: Buffer, out: Out<Option<Mod>>, message: Out<Message>) -> bool {
        message.report(parse_bitcode(Cx::global(), buffer, out))
    }

    fn LLVMParseBitcode2(buffer: Buffer, out: Out<Option<Mod>>) -> bool {
        diagnose(Cx::global(), parse_bitcode(Cx::global(), buffer, out))
    }

    fn LLVMParseBitcodeInContext(
        cx: Cx,
        buffer: Buffer,
        out: Out<Option<Mod>>,
        message: Out<Message>,
    ) -> bool {
        message.report(parse_bitcode(cx, buffer, out))
    }

    fn LLVMParseBitcodeInContext2(cx: Cx, buffer: Buffer, out: Out<Option<Mod>>) -> bool {
        diagnose(cx, parse_bitcode(cx, buffer, out))
    }

    fn LLVMGetBitcodeModule(buffer: Buffer, out: Out<Option<Mod>>, message: Out<Message>) -> bool {
        message.report(adopt_bitcode(Cx::global(), buffer, out))
    }

    fn LLVMGetBitcodeModule2(buffer: Buffer, out: Out<Option<Mod>>) -> bool {
        diagnose(Cx::global(), adopt_bitcode(Cx::global(), buffer, out))
    }

    fn LLVMGetBitcodeModuleInContext(
        cx: Cx,
        buffer: Buffer,
        out: Out<Option<Mod>>,
        message: Out<Message>,
    ) -> bool {
        message.report(adopt_bitcode(cx, buffer, out))
    }

    fn LLVMGetBitcodeModuleInContext2(cx: Cx, buffer: Buffer, out: Out<Option<Mod>>) -> bool {
        diagnose(cx, adopt_bitcode(cx, buffer, out))
    }

    fn LLVMWriteBitcodeToFile(module: Mod, path: Chars) -> i32 {
        status(bitcode(module).is_some_and(|bytes| write_file(path, &bytes).is_ok()))
    }

    fn LLVMWriteBitcodeToFD(
        module: Mod,
        descriptor: i32,
        closes: bool,
        _is_unbuffered: bool,
    ) -> i32 {
        write_to_descriptor(module, descriptor, closes)
    }

    fn LLVMWriteBitcodeToFileHandle(module: Mod, descriptor: i32) -> i32 {
        write_to_descriptor(module, descriptor, true)
    }

    fn LLVMWriteBitcodeToMemoryBuffer(module: Mod) -> Buffer {
        Buffer::owning(String::new(), bitcode(module).unwrap_or_default())
    }
);
