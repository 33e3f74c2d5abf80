//! AArch64 as the shared code generator sees it.

use crate::settings::{Scope, Settings};
use crate::{A64, baseline, optimizing, policy};
use irmill_codegen::optimizing::Declined;
use irmill_codegen::{Backend, Compiler, Description, Result, unsupported};
use irmill_ir::{AttrSet, Body, GlobalId};
use irmill_object::Unit;

/// How far `b` reaches.
const LARGEST_FUNCTION: u64 = 1 << 27;

#[derive(Default)]
pub struct Buffers {
    baseline: baseline::Buffers,
    optimizing: optimizing::Buffers,
}

impl Backend for A64 {
    type Settings = Settings;
    type Buffers = Buffers;

    const DESCRIPTION: &'static Description = &Description {
        architecture: &A64,
        assembler: &A64,
        data_layout: irmill_target::Platform::Aarch64.data_layout(),
        refusals: policy::REFUSALS,
        has_coherent_caches: false,
        has_large_sections: false,
        protection_flags: ["branch-target-enforcement", "sign-return-address"],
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
        let source = compiler.module[id].source;
        if settings.wants_second_key {
            return Err(unsupported(
                source,
                "signing a return address with the B key",
            ));
        }
        let unit = baseline::compile(
            Scope::new(compiler, settings),
            &mut buffers.baseline,
            id,
            body,
        )?;
        if unit.fragments[0].size >= LARGEST_FUNCTION {
            return Err(unsupported(source, "a function of more than 128 MiB"));
        }
        Ok(unit)
    }

    fn optimize(
        compiler: &Compiler,
        settings: &Settings,
        buffers: &mut Buffers,
        id: GlobalId,
        body: &Body,
    ) -> std::result::Result<Unit, Declined> {
        if settings.wants_second_key {
            return Err(Declined("it is refused"));
        }
        let unit = optimizing::compile(
            Scope::new(compiler, settings),
            &mut buffers.optimizing,
            id,
            body,
        )?;
        if unit.fragments[0].size >= LARGEST_FUNCTION {
            return Err(Declined("it is too large"));
        }
        Ok(unit)
    }
}
