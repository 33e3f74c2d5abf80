//! Reads files that are written here, record by record, from the description of the format.

use irmill_ir::Module;
use irmill_ir::verify::verify;

/// A bitstream whose entries all have 3-bit ids.
#[derive(Default)]
struct Bits(Vec<bool>);

impl Bits {
    fn fixed(&mut self, value: u64, width: u32) {
        self.0.extend((0..width).map(|bit| value >> bit & 1 == 1));
    }

    fn variable(&mut self, mut value: u64, width: u32) {
        let more = 1 << (width - 1);
        while value >= more {
            self.fixed(value | more, width);
            value >>= width - 1;
        }
        self.fixed(value, width);
    }

    fn align(&mut self) {
        self.0.resize(self.0.len().next_multiple_of(32), false);
    }

    fn record(&mut self, code: u64, operands: &[u64]) {
        self.fixed(3, 3);
        self.variable(code, 6);
        self.variable(operands.len() as u64, 6);
        for &operand in operands {
            self.variable(operand, 6);
        }
    }

    /// Defines the block's first abbreviation as a blob, and uses it.
    fn blob(&mut self, code: u64, bytes: &[u8]) {
        self.fixed(2, 3);
        self.variable(2, 5);
        self.fixed(1, 1);
        self.variable(code, 8);
        self.fixed(0, 1);
        self.fixed(5, 3);

        self.fixed(4, 3);
        self.variable(bytes.len() as u64, 6);
        self.align();
        for &byte in bytes {
            self.fixed(byte.into(), 8);
        }
        self.align();
    }

    fn block(&mut self, id_width: u32, id: u64, fill: impl FnOnce(&mut Bits)) {
        let mut inner = Bits::default();
        fill(&mut inner);
        inner.fixed(0, 3);
        inner.align();

        self.fixed(1, id_width);
        self.variable(id, 8);
        self.variable(3, 4);
        self.align();
        self.fixed(inner.0.len() as u64 / 32, 32);
        self.0.extend(inner.0);
    }
}

const ADD: u64 = 0;
const NO_SIGNED_WRAP: u64 = 2;

/// `i32 @f(i32)`, which returns an operation on its parameter and -7.
fn file(producer: &str, operation: &[u64]) -> Vec<u8> {
    let mut top = Bits::default();
    top.fixed(u32::from_le_bytes(*b"BC\xc0\xde").into(), 32);
    top.block(2, 13, |identification| {
        identification.record(1, &producer.bytes().map(u64::from).collect::<Vec<_>>());
    });
    top.block(2, 8, |module| {
        module.record(1, &[2]); // version
        module.block(3, 17, |types| {
            types.record(7, &[32]); // i32
            types.record(21, &[0, 0, 0]); // i32 (i32)
        });
        // The name's place and length, the type, and then defaults.
        module.record(8, &[0, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0]);
        module.block(3, 12, |function| {
            function.record(1, &[1]); // one block
            function.block(3, 11, |constants| {
                constants.record(1, &[0]); // of type i32
                constants.record(4, &[7 << 1 | 1]); // -7
            });
            function.record(2, operation);
            function.record(10, &[1]); // ret
        });
    });
    top.block(2, 23, |names| names.blob(1, b"f"));
    let byte = |bits: &[bool]| {
        bits.iter()
            .rev()
            .fold(0, |byte, &bit| byte << 1 | u8::from(bit))
    };
    top.0.chunks(8).map(byte).collect()
}

fn sound_file() -> Vec<u8> {
    file("LLVM22.1.0", &[2, 1, ADD, NO_SIGNED_WRAP])
}

fn read(bytes: &[u8]) -> Result<Module, String> {
    match irmill_bitcode::read(bytes) {
        Ok(parsed) => Ok(parsed.module),
        Err(error) => Err(error.message().to_string()),
    }
}

fn error(bytes: &[u8]) -> String {
    read(bytes).err().expect("the file is refused")
}

fn text(bytes: &[u8]) -> String {
    let module = read(bytes).unwrap();
    verify(&module).unwrap();
    String::from_utf8(irmill_text::print_module(&module)).unwrap()
}

#[test]
fn operands_count_back_from_the_instruction() {
    let text = text(&sound_file());
    assert!(text.contains("define i32 @f(i32 %0)"), "{text}");
    assert!(
        text.contains("%2 = add nsw i32 %0, -7\n  ret i32 %2"),
        "{text}"
    );
}

#[test]
fn a_wrapper_and_padding_change_nothing() {
    let plain = sound_file();
    let header = [0x0b17_c0de, 0, 20, plain.len() as u32, 0].map(u32::to_le_bytes);
    let wrapped = [header.as_flattened(), &plain, &[0; 12]].concat();
    assert_eq!(text(&wrapped), text(&plain));
}

#[test]
fn a_second_module_is_refused() {
    assert!(error(&sound_file().repeat(2)).contains("several modules"));
}

#[test]
fn an_old_producer_is_named() {
    assert!(error(&file("LLVM7.0.1", &[2, 1, ADD])).contains("LLVM 7.0.1"));
}

#[test]
fn faults_in_a_record_are_errors() {
    for operation in [&[2, 1][..], &[2, 1, 99], &[2, 9, ADD], &[]] {
        assert!(
            error(&file("LLVM22.1.0", operation)).contains("damaged"),
            "{operation:?}"
        );
    }
}

#[test]
fn every_truncation_is_an_error() {
    let whole = sound_file();
    for length in 0..whole.len() {
        assert!(read(&whole[..length]).is_err(), "{length} bytes");
    }
}

#[test]
fn a_flipped_bit_gives_an_error_or_a_module_that_the_verifier_can_judge() {
    let whole = sound_file();
    let mut refused = 0;
    for bit in 0..whole.len() * 8 {
        let mut bytes = whole.clone();
        bytes[bit / 8] ^= 1 << (bit % 8);
        if !read(&bytes).is_ok_and(|module| verify(&module).is_ok()) {
            refused += 1;
        }
    }
    assert!(refused > whole.len() * 8 / 4, "{refused}");
}

#[test]
fn a_body_that_is_read_alone_is_that_of_the_whole_module() {
    let alone = |bytes: &[u8]| {
        let (mut module, reader) = irmill_bitcode::Reader::new(bytes).ok()?;
        for unread in reader.bodies() {
            let mut body = Default::default();
            reader
                .read_body(&module, unread, &mut Default::default(), &mut body)
                .ok()?;
            module.function_mut(unread.function).set_body(body);
        }
        verify(&module).ok()?;
        String::from_utf8(irmill_text::print_module(&module)).ok()
    };
    let whole = sound_file();
    assert!(alone(&whole).is_some());
    for bit in 0..whole.len() * 8 {
        let mut bytes = whole.clone();
        bytes[bit / 8] ^= 1 << (bit % 8);
        if let Some(streamed) = alone(&bytes) {
            assert_eq!(streamed, text(&bytes), "bit {bit}");
        }
    }
}
