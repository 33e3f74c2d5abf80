//! Chooses the platform of a compilation: that of `-march`, or else of `-mtriple`, or else of the
//! module's own triple. The CPU is checked against it as soon as it is known.

use crate::{Error, Options, Result};
use irmill_ir::{DataLayout, Diagnostic, Module, Source};
use irmill_target::{Arch, Os, Platform, Triple};

const SUPPORTED: &str = "irmill compiles for x86-64 and AArch64 Linux";

/// Gives a module the triple and the data layout of a platform.
pub(crate) fn move_to(module: &mut Module, platform: Platform) {
    module.triple = Some(module.cx.symbol(platform.triple()));
    module.data_layout = Some(module.cx.symbol(platform.data_layout()));
}

fn own_platform(module: &Module) -> std::result::Result<Platform, String> {
    let layout = module
        .data_layout
        .and_then(|text| DataLayout::parse(module.cx.bytes(text)).ok());
    let has_odd_layout =
        layout.is_some_and(|layout| layout.big_endian || layout.pointer(0).bits != 64);
    let triple = Triple::of(module);
    let refused = match (triple.platform(), module.triple) {
        (Some(platform), _) if !has_odd_layout => return Ok(platform),
        (None, Some(name)) => format!("the target '{}'", module.cx.text(name)),
        _ => "a data layout without little-endian 64-bit pointers".into(),
    };
    let nearest = if triple.arch == Arch::Aarch64 {
        Platform::Aarch64
    } else {
        Platform::DEFAULT
    };
    Err(format!(
        "{refused} is not supported: {SUPPORTED}; -mtriple={} retargets the module",
        nearest.gnu_triple()
    ))
}

impl Options {
    /// The platform that takes the place of each module's own. Fails if the choice names another.
    pub fn chosen_platform(&self) -> Result<Option<Platform>> {
        self.choice().map_err(Error::General)
    }

    fn choice(&self) -> std::result::Result<Option<Platform>, String> {
        let refuse = |name: &str| format!("the target '{name}' is not supported: {SUPPORTED}");
        let is_linux = |name: &str| matches!(Triple::parse(name).os, Os::Linux | Os::Unspecified);
        let platform = match (self.arch.as_deref(), self.triple.as_deref()) {
            (None, None) => return Ok(None),
            (None, Some(triple)) => Triple::parse(triple)
                .platform()
                .ok_or_else(|| refuse(triple))?,
            (Some(arch), triple) => match (Arch::parse(arch), triple) {
                (Arch::X86_64, _) => Platform::X86_64,
                (Arch::Aarch64, Some(triple)) if !is_linux(triple) => return Err(refuse(triple)),
                (Arch::Aarch64, _) => Platform::Aarch64,
                _ => return Err(refuse(arch)),
            },
        };
        Ok(Some(platform))
    }

    /// Fails unless we generate code for the chosen target and CPU. While no target is chosen, the
    /// CPU may be any platform's.
    pub fn check_target(&self) -> Result<()> {
        self.check_cpu(self.chosen_platform()?)
            .map_err(Error::General)
    }

    /// Fails unless the chosen CPU is one of the module's own target.
    pub fn check_cpu_for(&self, module: &Module) -> Result<()> {
        self.check_cpu(Triple::of(module).platform())
            .map_err(Error::General)
    }

    fn check_cpu(&self, platform: Option<Platform>) -> std::result::Result<(), String> {
        let cpu = &self.code.cpu.name;
        let owner = Platform::ALL
            .into_iter()
            .find(|other| !cpu.is_empty() && other.has_cpu(cpu));
        match (platform, owner) {
            _ if cpu.is_empty() => Ok(()),
            (None, Some(_)) => Ok(()),
            (Some(platform), Some(_)) if platform.has_cpu(cpu) => Ok(()),
            (Some(platform), Some(owner)) => Err(format!(
                "the CPU '{cpu}' is for {}, and the target is {}",
                owner.name(),
                platform.name()
            )),
            (_, None) => {
                let known = platform.unwrap_or(Platform::DEFAULT).cpu_names().join(", ");
                Err(format!("unknown CPU '{cpu}'; the known ones are {known}"))
            }
        }
    }

    pub(crate) fn platform_for(
        &self,
        module: &Module,
    ) -> std::result::Result<Platform, Diagnostic> {
        let find = || {
            let platform = match self.choice()? {
                Some(chosen) => chosen,
                None => own_platform(module)?,
            };
            self.check_cpu(Some(platform)).map(|()| platform)
        };
        find().map_err(|message: String| Diagnostic::new(module.triple_source, message))
    }

    /// A warning for each chosen feature that belongs to another platform. One that no platform of
    /// ours uses may still be real, and passes.
    pub(crate) fn foreign_features(&self, platform: Platform) -> Vec<Diagnostic> {
        let is_foreign = |item: &&str| {
            !platform.has_feature(item) && Platform::ALL.iter().any(|other| other.has_feature(item))
        };
        let warn = |item| {
            let message = format!(
                "'{item}' is no feature of {}, and is ignored",
                platform.name()
            );
            Diagnostic::new(Source::UNKNOWN, message)
        };
        self.code
            .cpu
            .features
            .split(',')
            .filter(is_foreign)
            .map(warn)
            .collect()
    }
}
