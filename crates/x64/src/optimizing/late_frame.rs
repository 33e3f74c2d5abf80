//! What shrink-wrapping needs to know of x86 frames.

use super::machine::{Function, Inst, Kind, MachineInst};
use crate::RegSet;
use crate::frame::Frame;
use crate::registers::*;
use crate::settings::Settings;
use irmill_codegen::optimizing::late_frame::LateFrame;

fn needs_frame(function: &Function, frame: &Frame, inst: &Inst) -> bool {
    let pointers = RegSet::of(if frame.has_frame_pointer {
        &[RSP, RBP]
    } else {
        &[RSP]
    });
    let kept = frame.pushed.union(pointers);
    let names_kept = inst
        .vars()
        .iter()
        .any(|var| var.physical().is_some_and(|reg| kept.contains(reg)));
    names_kept
        || inst.right.is_in_frame()
        || !inst.reads.union(inst.writes).intersection(kept).is_empty()
        || match inst.kind {
            Kind::Call
            | Kind::TlsCall
            | Kind::Invoke
            | Kind::Assembly
            | Kind::JumpIndirect
            | Kind::Unreachable => true,
            Kind::Constant => function.constants[inst.imm as usize].is_in_frame(),
            _ => false,
        }
}

pub fn find(
    function: &Function,
    frame: &Frame,
    settings: &Settings,
    order: &[u32],
) -> Option<LateFrame> {
    // A probe takes registers that may be in use by then.
    let is_plain = frame.realignment.is_none() && frame.size < settings.probe_interval;
    if frame.pushed_bytes() + frame.size == 8 || !is_plain {
        return None;
    }
    LateFrame::find(function, order, |inst| needs_frame(function, frame, inst))
}
