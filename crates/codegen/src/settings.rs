//! What a function's attributes ask of its code. A target adds what only it reads.

use crate::{Compiler, Result, policy};
use irmill_ir::{AttrKind, AttrSet, Source};

const MOST_NOPS: u32 = 1 << 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Protector {
    None,
    /// For frames with a buffer of some size.
    Buffers,
    /// For frames with any array, or a variable whose address is taken.
    Strong,
    Always,
}

/// Which functions must keep a frame pointer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FramePointer {
    #[default]
    Optional,
    InCallers,
    Always,
}

impl FramePointer {
    /// Reads a value of `"frame-pointer"`.
    pub fn parse(text: &str) -> FramePointer {
        match text {
            "none" => FramePointer::Optional,
            "non-leaf" | "non-leaf-no-reserve" => FramePointer::InCallers,
            _ => FramePointer::Always,
        }
    }
}

/// How a frame makes sure that it touches every page, and so never skips the guard page.
#[derive(PartialEq)]
pub enum Probe {
    None,
    Inline,
    /// The name of a routine, with a convention of the target's own.
    Function(String),
}

pub struct Settings {
    pub optimizes: bool,
    pub frame_pointer: FramePointer,
    pub tail_calls: bool,

    pub naked: bool,
    pub red_zone: bool,
    pub jump_tables: bool,
    /// The caller may have left the stack misaligned.
    pub realigns: bool,
    pub stack_align: u32,
    pub marks_branch_targets: bool,
    pub saves_all_registers: bool,
    pub protector: Protector,
    pub buffer_size: u64,
    pub probe: Probe,
    pub probe_interval: u32,
    /// No-ops before and after the function's symbol, for a tracer to overwrite.
    pub nops_before: u32,
    pub nops_after: u32,
    pub align: u64,
}

impl Settings {
    pub(crate) fn read(compiler: &Compiler, set: AttrSet, source: Source) -> Result<Settings> {
        let cx = &*compiler.module.cx;
        policy::check_attributes(cx, set, source)?;
        compiler
            .description
            .refusals
            .check_attributes(cx, set, source)?;
        let has = |kind| cx.has_attr(set, kind);
        let text = |key| cx.string_attr(set, key).map(String::from_utf8_lossy);
        let number = |key| text(key).and_then(|digits| digits.parse::<u32>().ok());
        let nops = |key| number(key).unwrap_or(0).min(MOST_NOPS);
        compiler
            .description
            .refusals
            .check_features(&compiler.options.cpu.features_for(cx, set), source)?;
        let asked_align = cx.int_attr(set, AttrKind::AlignStack);
        let protectors = [
            (AttrKind::SspReq, Protector::Always),
            (AttrKind::SspStrong, Protector::Strong),
            (AttrKind::Ssp, Protector::Buffers),
        ];
        Ok(Settings {
            optimizes: compiler.options.optimize && !has(AttrKind::OptNone),
            frame_pointer: text("frame-pointer").map_or(compiler.options.frame_pointer, |text| {
                FramePointer::parse(&text)
            }),
            tail_calls: text("disable-tail-calls").is_none_or(|value| value != "true"),

            naked: has(AttrKind::Naked),
            red_zone: !has(AttrKind::NoRedZone),
            jump_tables: text("no-jump-tables").is_none_or(|value| value != "true"),
            realigns: text("stackrealign").is_some()
                || asked_align.is_some()
                || compiler.flags.stack_align < 16,
            stack_align: (asked_align.unwrap_or(16).min(4096) as u32)
                .max(compiler.flags.stack_align)
                .max(16),
            marks_branch_targets: compiler.flags.protects_branches && !has(AttrKind::NoCfCheck),
            saves_all_registers: text("no_caller_saved_registers").is_some(),
            protector: protectors
                .iter()
                .find(|&&(kind, _)| has(kind))
                .map_or(Protector::None, |&(_, protector)| protector),
            buffer_size: number("stack-protector-buffer-size").unwrap_or(8).into(),
            probe: match text("probe-stack") {
                None => Probe::None,
                // The two front ends' own routines only touch each page, and live in runtimes that
                // nobody else has.
                Some(name)
                    if matches!(
                        &*name,
                        "inline-asm" | "__rust_probestack" | "__zig_probe_stack"
                    ) =>
                {
                    Probe::Inline
                }
                Some(name) => Probe::Function(name.into_owned()),
            },
            probe_interval: number("stack-probe-size")
                .unwrap_or(4096)
                .clamp(16, 1 << 20)
                & !15,
            nops_before: nops("patchable-function-prefix"),
            nops_after: nops("patchable-function-entry"),
            align: if has(AttrKind::OptSize) || has(AttrKind::MinSize) {
                2
            } else {
                16
            },
        })
    }
}
