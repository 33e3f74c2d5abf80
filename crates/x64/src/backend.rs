//! x86-64 as the shared code generator sees it.

use crate::settings::Settings;
use crate::{Compiler, Mem, RelocKind, Result, X64, baseline, optimizing, policy};
use irmill_codegen::optimizing::Declined;
use irmill_codegen::pool::{POOL, PoolAddress};
use irmill_codegen::{Backend, Description};
use irmill_ir::{AttrSet, Body, GlobalId};
use irmill_object::Unit;
use irmill_target::Platform;

#[derive(Default)]
pub struct Buffers {
    baseline: baseline::Buffers,
    optimizing: optimizing::Buffers,
}

impl Backend for X64 {
    type Settings = Settings;
    type Buffers = Buffers;

    const DESCRIPTION: &'static Description = &Description {
        architecture: &X64,
        assembler: &X64,
        data_layout: Platform::X86_64.data_layout(),
        refusals: policy::REFUSALS,
        has_coherent_caches: true,
        has_large_sections: true,
        protection_flags: ["cf-protection-branch", "cf-protection-return"],
    };

    fn settings(compiler: &Compiler, shared: irmill_codegen::Settings, attrs: AttrSet) -> Settings {
        Settings::new(compiler, shared, attrs)
    }

    fn baseline(
        compiler: &Compiler,
        settings: &Settings,
        buffers: &mut Buffers,
        id: GlobalId,
        body: &Body,
    ) -> Result<Unit> {
        baseline::compile(compiler, settings, &mut buffers.baseline, id, body)
    }

    fn optimize(
        compiler: &Compiler,
        settings: &Settings,
        buffers: &mut Buffers,
        id: GlobalId,
        body: &Body,
    ) -> std::result::Result<Unit, Declined> {
        optimizing::compile(compiler, settings, &mut buffers.optimizing, id, body)
    }
}

impl PoolAddress for Mem {
    fn in_pool(offset: i32) -> Mem {
        Mem::symbol(RelocKind::Pc32, POOL).offset(offset)
    }

    #[inline]
    fn plus(self, bytes: i32) -> Mem {
        self.offset(bytes)
    }
}
