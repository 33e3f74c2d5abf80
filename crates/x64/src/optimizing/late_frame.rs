//! Shrink-wrapping: finds the blocks at the start of an allocated function that need no frame, so
//! that an early return pays for none.
//!
//! A block that needs the frame, and all that follow it, run with the frame. The others must enter
//! those at one block, before which the prologue goes. A plain return that both kinds reach is
//! emitted twice.

use super::machine::{Anchor, Constant, Function, Inst, Kind, MachineInst, Operand, traits};
use crate::RegSet;
use crate::frame::Frame;
use crate::registers::*;
use crate::settings::Settings;

const MOST_BLOCKS: usize = 12;

pub struct LateFrame {
    /// The blocks that run without the frame and go on, the entry first.
    pub tests: Vec<u32>,
    /// Those that leave without it, each with whether it is reached with the frame too.
    pub exits: Vec<(u32, bool)>,
    pub start: u32,
}

fn needs_frame(function: &Function, frame: &Frame, inst: &Inst) -> bool {
    let is_in_frame = |operand: Operand| {
        matches!(
            operand.anchor,
            Anchor::Slot(_) | Anchor::Incoming | Anchor::AboveOutgoing
        )
    };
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
        || is_in_frame(inst.right)
        || !inst.reads.union(inst.writes).intersection(kept).is_empty()
        || match inst.kind {
            Kind::Call
            | Kind::TlsCall
            | Kind::Invoke
            | Kind::Assembly
            | Kind::JumpIndirect
            | Kind::Unreachable => true,
            Kind::Constant => matches!(function.constants[inst.imm as usize],
                Constant::Address(place) | Constant::Load(place) if is_in_frame(place)),
            _ => false,
        }
}

impl LateFrame {
    pub fn find(
        function: &Function,
        frame: &Frame,
        settings: &Settings,
        order: &[u32],
    ) -> Option<Self> {
        // A probe takes registers that may be in use by then.
        let is_plain = frame.realignment.is_none() && frame.size < settings.probe_interval;
        if frame.pushed_bytes() + frame.size == 8 || !is_plain || !function.address_taken.is_empty()
        {
            return None;
        }
        let is_light = |block: u32| {
            !function
                .code(block)
                .iter()
                .any(|inst| needs_frame(function, frame, inst))
        };
        let successors = |block: u32| function.successors(block).iter().map(|edge| edge.to);
        if !is_light(0) {
            return None;
        }
        let mut has_frame = vec![false; function.blocks.len()];
        let mut open: Vec<u32> = order
            .iter()
            .copied()
            .filter(|&block| !is_light(block))
            .collect();
        while let Some(block) = open.pop() {
            if !std::mem::replace(&mut has_frame[block as usize], true) {
                open.extend(successors(block));
            }
        }
        let early = order
            .iter()
            .copied()
            .filter(|&block| !has_frame[block as usize]);
        let tests: Vec<u32> = early.filter(|&block| successors(block).len() > 0).collect();
        if tests.first() != Some(&0) || tests.len() > MOST_BLOCKS {
            return None;
        }
        let mut exits = Vec::new();
        let mut start = None;
        for to in tests
            .iter()
            .flat_map(|&block| successors(block))
            .filter(|to| !tests.contains(to))
        {
            if successors(to).len() == 0 && is_light(to) {
                let exit = (to, has_frame[to as usize]);
                exits.extend((!exits.contains(&exit)).then_some(exit));
            } else if *start.get_or_insert(to) != to {
                return None;
            }
        }
        // The prologue changes the flags.
        let first = function.code(start?)[0];
        let is_free = !first.has(traits::KEEPS_FLAGS) && !first.reads_flags();
        (is_free && !exits.is_empty()).then_some(Self {
            tests,
            exits,
            start: start?,
        })
    }

    pub fn has_frame(&self, block: u32) -> bool {
        !self.tests.contains(&block) && !self.exits.contains(&(block, false))
    }
}
