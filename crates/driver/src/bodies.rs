//! Hands out a module's bodies one at a time, as their code is generated. Text and bitcode stay
//! unread until then. A body that was in memory is freed afterwards, which makes room for its code.

use crate::Input;
use irmill_ir::{Body, BodyState, Diagnostic, GlobalId, LocalNames, Module, StoredBody};
use std::sync::{Arc, Mutex, PoisonError};

pub enum Reader<'i> {
    Text(Box<irmill_text::Reader<'i>>),
    Bitcode(Box<irmill_bitcode::Reader<'i>>),
    Memory(Vec<HeldBody>),
}

/// A verified body, which can be read once.
pub struct HeldBody {
    function: GlobalId,
    size: usize,
    body: Mutex<Option<Arc<StoredBody>>>,
}

/// A function whose body is still in the input.
pub struct UnreadBody {
    pub function: GlobalId,
    /// A measure of work.
    pub size: usize,
    index: usize,
}

/// Buffers that one thread reuses from body to body.
#[derive(Default)]
pub struct Scratch<'i> {
    text: irmill_text::BodyScratch<'i>,
    bitcode: irmill_bitcode::BodyScratch,
}

/// Whether a function or a call may be `alwaysinline`.
pub fn may_force_inlining(input: &Input) -> bool {
    if input.is_bitcode() {
        return irmill_bitcode::may_force_inlining(input.bytes());
    }
    memchr::memmem::find(input.bytes(), b"alwaysinline").is_some()
}

impl<'i> Reader<'i> {
    /// Reads all but the bodies.
    pub fn new(input: &'i Input) -> Result<(Module, Self), Diagnostic> {
        if input.is_bitcode() {
            let (module, reader) = irmill_bitcode::Reader::new(input.bytes())?;
            return Ok((module, Self::Bitcode(Box::new(reader))));
        }
        let (module, reader) = irmill_text::Reader::new(input.bytes())?;
        Ok((module, Self::Text(Box::new(reader))))
    }

    /// Takes the bodies of a verified module.
    pub fn take_from(module: &mut Module) -> Self {
        let mut bodies = Vec::new();
        for (id, global) in module.globals_mut() {
            if let Some(function) = global.as_function_mut()
                && let BodyState::Present(body) = &function.body
            {
                bodies.push(HeldBody {
                    function: id,
                    size: body.get().inst_capacity(),
                    body: Mutex::new(Some(body.clone())),
                });
                function.body = BodyState::Elsewhere;
            }
        }
        Self::Memory(bodies)
    }

    pub fn is_verified(&self) -> bool {
        matches!(self, Self::Memory(_))
    }

    /// In the order of the file.
    pub fn bodies(&self) -> Vec<UnreadBody> {
        let unread = |(index, (function, size))| UnreadBody {
            function,
            size,
            index,
        };
        match self {
            Self::Text(reader) => {
                let bodies = reader
                    .bodies()
                    .iter()
                    .map(|body| (body.function, body.size()));
                bodies.enumerate().map(unread).collect()
            }
            Self::Bitcode(reader) => {
                let bodies = reader
                    .bodies()
                    .iter()
                    .map(|body| (body.function, body.size()));
                bodies.enumerate().map(unread).collect()
            }
            Self::Memory(bodies) => {
                let bodies = bodies.iter().map(|body| (body.function, body.size));
                bodies.enumerate().map(unread).collect()
            }
        }
    }

    /// Replaces the contents of `body`. The names of its values and blocks are not read.
    pub fn read_body(
        &self,
        module: &Module,
        unread: &UnreadBody,
        scratch: &mut Scratch<'i>,
        body: &mut Body,
    ) -> Result<(), Diagnostic> {
        let index = unread.index;
        match self {
            Self::Text(reader) => {
                scratch.text.names = LocalNames::Drop;
                reader.read_body(module, &reader.bodies()[index], &mut scratch.text, body)
            }
            Self::Bitcode(reader) => {
                reader.read_body(module, &reader.bodies()[index], &mut scratch.bitcode, body)
            }
            Self::Memory(bodies) => {
                let mut slot = bodies[index]
                    .body
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner);
                let stored = slot.take().expect("a module's code is generated once");
                *body = Arc::unwrap_or_clone(stored).into_body();
                Ok(())
            }
        }
    }

    /// What to tell the user, once all bodies are read.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        match self {
            Self::Text(reader) => reader.warnings(),
            Self::Bitcode(reader) => reader.warnings(),
            Self::Memory(_) => Vec::new(),
        }
    }
}
