//! Records, for either tier, which line each stretch of code belongs to and where variables are.
//! Nothing here changes the code.
//!
//! Two questions are answered apart, and `locations` joins the answers:
//!
//! - Which value of the IR does a variable have? `bindings` and `flow` say that, from the records.
//! - Where is that value? Each tier says that, as [`Stay`]s.
//!
//! Both count in *steps*. The tier numbers its instructions, and instruction `i` starts at step
//! `2i`. Step `2i + 1` is one byte into it: what the instruction destroys is gone from there on,
//! since that is where a debugger looks while a call is under way.

mod bindings;
mod flow;
mod locations;

pub use bindings::{Holder, Point, ValuePart, ValueParts};
pub use irmill_debug::{Base, Detail, Operand};

use crate::{CodeBuffer, Compiler};
use bindings::Bindings;
use irmill_debug::{Function, FunctionBuilder};
use irmill_ir::{Body, GlobalId, Groups, MdKind, NodeId, Value};
use irmill_object::Label;
use std::ops::Range;

/// A step after all others.
pub const FOREVER: u32 = u32::MAX;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Place {
    /// By its DWARF number.
    Register(u16),
    VectorRegister(u16),
    /// So many bytes at an offset from the canonical frame address.
    Frame {
        offset: i32,
        bytes: u32,
    },
    Slot {
        slot: u32,
        bytes: u32,
    },
}

/// A value is in a place from one step up to another.
#[derive(Clone, Copy)]
pub struct Stay {
    pub from: u32,
    pub to: u32,
    pub place: Place,
}

/// A call, with what is known of the values in its argument registers.
pub struct Call {
    pub position: u32,
    pub callee: Option<GlobalId>,
    pub is_tail_call: bool,
    pub arguments: Vec<(u16, Holder)>,
}

#[derive(Default)]
pub struct Recorder {
    /// Each `DILocation` holds until the next. Code without one belongs to the mark before it.
    marks: Vec<(Label, NodeId)>,
    /// `None` unless the function has variables to describe.
    pub variables: Option<Box<Variables>>,
}

#[derive(Default)]
pub struct Variables {
    /// Where the tier has come to each block and each record, in its own order.
    pub points: Vec<(Point, u32)>,
    bindings: Bindings,
    /// For each value that the tier tracks, in order.
    pub stays: Groups<Stay>,
    /// The tracked values that arrive in registers, if a debugger can recover those. In order.
    pub on_entry: Vec<(u32, u16)>,
    pub slots: Vec<(Base, i64)>,
    /// In order. `None` unless the function's calls are described.
    pub calls: Option<Vec<Call>>,
    /// Instructions as they are emitted, by their numbers, and the return addresses of the calls.
    pub emitted: Vec<(u32, Label)>,
    pub returns: Vec<(u32, Label)>,
    /// The prologue leaves everything where it is at step 0.
    pub is_optimized: bool,
}

impl Compiler<'_> {
    pub fn debug_detail(&self, id: GlobalId) -> Detail {
        let subprogram = self.module[id].attachment(MdKind::DBG);
        subprogram.map_or(Detail::Nothing, |subprogram| {
            Detail::of_function(self.module, subprogram)
        })
    }
}

impl Variables {
    /// Works out what each variable is at the points, the last of which holds until `end`. `parts`
    /// says how the tier holds an instruction or a parameter, if it does.
    pub fn bind(
        &mut self,
        compiler: &Compiler,
        body: &Body,
        end: u32,
        parts: impl Fn(Value) -> ValueParts,
    ) {
        self.bindings = Bindings::new(compiler, body, &self.points, end, self.is_optimized, &parts);
    }

    /// Follows the points and calls to other numbers.
    pub fn map_positions(&mut self, map: impl Fn(u32) -> u32) {
        let calls = self
            .calls
            .iter_mut()
            .flatten()
            .map(|call| &mut call.position);
        for position in self.bindings.positions().chain(calls) {
            if *position != FOREVER {
                *position = map(*position);
            }
        }
    }

    /// The values whose stays are needed, with repeats.
    pub fn tracked(&self) -> impl Iterator<Item = u32> {
        let operands = self
            .bindings
            .recipes
            .iter()
            .flat_map(|recipe| &recipe.operands);
        let arguments = self.calls.iter().flatten().flat_map(|call| &call.arguments);
        let holders = operands
            .map(|(holder, _)| holder)
            .chain(arguments.map(|(_, holder)| holder));
        holders.filter_map(|holder| match *holder {
            Holder::Tracked(number) => Some(number),
            _ => None,
        })
    }
}

impl Recorder {
    /// The code from here on belongs to a `DILocation`.
    #[inline]
    pub fn mark(&mut self, asm: &mut impl CodeBuffer, location: Option<NodeId>) {
        if let Some(location) = location
            && self.marks.last().is_none_or(|last| last.1 != location)
        {
            self.marks.push((asm.here(), location));
        }
    }

    /// `None` for a function without debug info. The assembler has finished, and `code` is the
    /// function's extent.
    pub(crate) fn finish(
        self,
        compiler: &Compiler,
        id: GlobalId,
        asm: &impl CodeBuffer,
        code: Range<u32>,
    ) -> Option<Function> {
        let subprogram = compiler.module[id].attachment(MdKind::DBG)?;
        if compiler.debug_detail(id) == Detail::Nothing {
            return None;
        }
        let marks: Vec<_> = self
            .marks
            .iter()
            .map(|&(label, location)| (asm.offset_of(label), location))
            .collect();
        let mut builder =
            FunctionBuilder::new(&compiler.module.cx, subprogram, code.clone(), &marks);
        if let Some(variables) = self.variables {
            locations::describe(compiler, &variables, asm, code, &mut builder);
        }
        Some(builder.finish())
    }
}
