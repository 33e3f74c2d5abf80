//! Targets and target machines, and writing objects and assembly.
//!
//! Every target whose data layout is known can be named, so that a front end can build, optimize and
//! write IR for it. Emitting code for one without a back end is an error.

use super::files::{Buffer, write_file};
use super::target_data::{Data, TargetData};
use crate::ffi::*;
use crate::module::Mod;
use crate::sys::{self, LLVMCodeGenFileType, LLVMCodeGenOptLevel, LLVMCodeModel, LLVMRelocMode};
use irmill_driver::{Cpu, Error, Input, Options, Relocation, Result, Session, on_own_pool};
use irmill_ir::CodeModel;
use irmill_target::x86::Features;
use irmill_target::{Arch, Platform, Triple, aarch64};
use std::ffi::CStr;
use std::ptr::NonNull;
use std::sync::{Mutex, PoisonError};

struct TargetInfo {
    arch: Arch,
    name: &'static CStr,
    description: &'static CStr,
}

/// Clients compare these names and descriptions with LLVM's.
static TARGETS: [TargetInfo; 3] = [
    TargetInfo {
        arch: Arch::X86_64,
        name: c"x86-64",
        description: c"64-bit X86: EM64T and AMD64",
    },
    TargetInfo {
        arch: Arch::X86,
        name: c"x86",
        description: c"32-bit x86, without code generation",
    },
    TargetInfo {
        arch: Arch::Aarch64,
        name: c"aarch64",
        description: c"AArch64 (little endian)",
    },
];

#[derive(Clone, Copy)]
pub struct Target(&'static TargetInfo);

impl Handle for Target {
    type Opaque = sys::LLVMTarget;
    const WHAT: &str = "the target";

    fn from_pointer(pointer: NonNull<sys::LLVMTarget>) -> Self {
        Self(&slice(pointer.as_ptr().cast(), 1u32)[0])
    }

    fn pointer(self) -> *mut sys::LLVMTarget {
        std::ptr::from_ref(self.0).cast_mut().cast()
    }
}

impl Target {
    fn of_triple(triple: &str) -> Option<Self> {
        let arch = Triple::parse(triple).arch;
        TARGETS.iter().find(|target| target.arch == arch).map(Self)
    }

    fn has_back_end(self) -> bool {
        matches!(self.0.arch, Arch::X86_64 | Arch::Aarch64)
    }
}

#[derive(Clone)]
pub struct Machine {
    pub triple: String,
    pub cpu: Cpu,
    pub optimizes: bool,
    pub keeps_frame_pointers: bool,
    pub relocation: Relocation,
    pub code_model: Option<CodeModel>,
}

/// The options of a machine that has no triple yet.
struct MachineOptions(Machine);

objects! {
    Machine = LLVMOpaqueTargetMachine, "the target machine";
    MachineOptions = LLVMOpaqueTargetMachineOptions, "the options";
}

/// Collects what a session logs on the compiler's threads.
#[derive(Default)]
pub struct Log(Mutex<Vec<u8>>);

impl Log {
    pub fn with_session<T>(&self, options: Options, work: impl FnOnce(&Session) -> T) -> T {
        work(&Session::new(options, &|text| {
            self.0
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .extend(text)
        }))
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.0.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Machine {
    pub fn new() -> Self {
        Self {
            triple: Platform::DEFAULT.triple().into(),
            cpu: Cpu::default(),
            optimizes: true,
            keeps_frame_pointers: false,
            relocation: Relocation::Pic,
            code_model: None,
        }
    }

    pub fn host() -> Self {
        Self {
            cpu: Cpu {
                name: "native".into(),
                features: String::new(),
            },
            ..Self::new()
        }
    }

    pub fn data_layout(&self) -> &'static str {
        Triple::parse(&self.triple)
            .default_data_layout()
            .unwrap_or("")
    }

    fn platform(&self) -> Platform {
        Triple::parse(&self.triple)
            .platform()
            .unwrap_or(Platform::DEFAULT)
    }

    /// A CPU that is unknown gets the features that were asked for, over the oldest one's.
    pub fn options(&self) -> Options {
        let mut options = Options {
            triple: Some(self.triple.clone()),
            ..Options::default()
        };
        options.code.cpu = self.cpu.clone();
        if !self.platform().has_cpu(&self.cpu.name) {
            options.code.cpu.name.clear();
        }
        options.code.optimize = self.optimizes;
        options.code.relocation = self.relocation;
        options.code.code_model = self.code_model;
        if self.keeps_frame_pointers {
            options.code.frame_pointer = irmill_driver::FramePointer::Always;
        }
        options
    }

    /// Gives the module this machine's layout, unless it has one.
    pub fn adopt(&self, module: Mod) {
        if module.ir().data_layout.is_none() {
            super::modules::set_data_layout(module, self.data_layout().as_bytes());
        }
    }

    fn emit(&self, module: Mod, kind: LLVMCodeGenFileType) -> Result<Vec<u8>> {
        let options = self.options();
        options.check_target()?;
        if let Some(model @ (CodeModel::Tiny | CodeModel::Kernel)) = self.code_model {
            return Err(Error::general(format_args!(
                "the code model '{model}' is not supported"
            )));
        }
        if options.code.cpu.name != self.cpu.name {
            module.cx.warn(format_args!(
                "the CPU '{}' is unknown, and is taken to be '{}'",
                self.cpu.name,
                self.platform().cpu_names()[0]
            ));
        }
        self.adopt(module);
        module.prepare()?;
        let (ir, log) = (module.ir(), Log::default());
        let bytes = on_own_pool(|| {
            log.with_session(options, |session| {
                let object = session.generate_module(&Input::absent(), ir)?;
                let mut bytes = Vec::new();
                match kind {
                    LLVMCodeGenFileType::LLVMObjectFile => {
                        irmill_driver::write_object(object, &mut bytes)
                    }
                    LLVMCodeGenFileType::LLVMAssemblyFile => {
                        irmill_driver::write_listing(object, &mut bytes)
                    }
                }
                .map_err(Error::general)?;
                Ok(bytes)
            })
        });
        module.cx.warn_all(&log.into_bytes());
        bytes
    }
}

/// Position-independent code also links at a fixed address, so it is the default.
fn relocation(mode: LLVMRelocMode) -> Relocation {
    match mode {
        LLVMRelocMode::LLVMRelocStatic => Relocation::Static,
        _ => Relocation::Pic,
    }
}

fn code_model(model: LLVMCodeModel) -> Option<CodeModel> {
    use LLVMCodeModel::*;
    match model {
        LLVMCodeModelDefault | LLVMCodeModelJITDefault => None,
        LLVMCodeModelTiny => Some(CodeModel::Tiny),
        LLVMCodeModelSmall => Some(CodeModel::Small),
        LLVMCodeModelKernel => Some(CodeModel::Kernel),
        LLVMCodeModelMedium => Some(CodeModel::Medium),
        LLVMCodeModelLarge => Some(CodeModel::Large),
    }
}

/// Fills in the vendor, and whatever else is left out between the parts.
fn normalize(triple: &str) -> String {
    let mut parts: Vec<&str> = triple
        .split('-')
        .map(|part| if part.is_empty() { "unknown" } else { part })
        .collect();
    let is_system = |part: &&str| {
        *part == "none"
            || part.starts_with("wasi")
            || Triple::parse(&format!("-{part}")).os != irmill_target::Os::Unspecified
    };
    if parts.get(1).is_some_and(is_system) {
        parts.insert(1, "unknown");
    }
    parts.join("-")
}

/// The newest level of x86-64 that this machine has. AArch64 has no levels, and only its features say more.
fn host_cpu() -> &'static str {
    if Platform::DEFAULT == Platform::Aarch64 {
        return "generic";
    }
    let has_all_of = |name: &&str| {
        Features::of_cpu("native")
            .zip(Features::of_cpu(name))
            .is_some_and(|(host, level)| host.has(level))
    };
    ["x86-64-v4", "x86-64-v3", "x86-64-v2"]
        .into_iter()
        .find(has_all_of)
        .unwrap_or("x86-64")
}

fn host_features() -> String {
    const NAMES: &str = "sse3 ssse3 sse4.1 sse4.2 popcnt cx16 avx avx2 bmi bmi2 f16c fma lzcnt movbe aes pclmul sha adx rdrnd rdseed avx512f avx512bw avx512cd avx512dq avx512vl";
    let names: Vec<&str> = match Platform::DEFAULT {
        Platform::X86_64 => {
            let host = Features::of_cpu("native").unwrap_or(Features::BASELINE);
            NAMES
                .split(' ')
                .filter(|name| host.has_named(name.as_bytes()))
                .collect()
        }
        Platform::Aarch64 => aarch64::Features::of_cpu("native")
            .unwrap_or_default()
            .names()
            .collect(),
    };
    format!("+{}", names.join(",+"))
        .trim_end_matches('+')
        .into()
}

api!(
    fn LLVMGetFirstTarget() -> Target {
        Target(&TARGETS[0])
    }

    fn LLVMGetNextTarget(target: Target) -> Option<Target> {
        TARGETS
            .iter()
            .skip_while(|other| other.arch != target.0.arch)
            .nth(1)
            .map(Target)
    }

    fn LLVMGetTargetFromName(name: Chars) -> Option<Target> {
        TARGETS
            .iter()
            .find(|target| target.name.to_bytes() == name.bytes())
            .map(Target)
    }

    fn LLVMGetTargetFromTriple(
        triple: Chars,
        out: Out<Option<Target>>,
        message: Out<Message>,
    ) -> bool {
        let target = Target::of_triple(&triple.text());
        out.set(target);
        // Clients match this message.
        message.report(target.map(drop).ok_or_else(|| {
            format!(
                "No available targets are compatible with triple \"{}\"",
                triple.text()
            )
        }))
    }

    fn LLVMGetTargetName(target: Target) -> Chars {
        Chars(target.0.name.as_ptr())
    }

    fn LLVMGetTargetDescription(target: Target) -> Chars {
        Chars(target.0.description.as_ptr())
    }

    fn LLVMTargetHasJIT(target: Target) -> bool {
        target.has_back_end()
    }

    fn LLVMTargetHasTargetMachine(_target: Target) -> bool {
        true
    }

    fn LLVMTargetHasAsmBackend(target: Target) -> bool {
        target.has_back_end()
    }

    fn LLVMCreateTargetMachineOptions() -> Ref<MachineOptions> {
        Ref::new(MachineOptions(Machine::new()))
    }

    fn LLVMDisposeTargetMachineOptions(options: Ref<MachineOptions>) {
        options.free()
    }

    fn LLVMTargetMachineOptionsSetCPU(options: Ref<MachineOptions>, name: Chars) {
        options.0.cpu.name = name.text();
    }

    fn LLVMTargetMachineOptionsSetFeatures(options: Ref<MachineOptions>, features: Chars) {
        options.0.cpu.features = features.text();
    }

    fn LLVMTargetMachineOptionsSetCodeGenOptLevel(
        options: Ref<MachineOptions>,
        level: Raw<LLVMCodeGenOptLevel>,
    ) {
        options.0.optimizes = level.0 as u32 > 0;
    }

    fn LLVMTargetMachineOptionsSetRelocMode(
        options: Ref<MachineOptions>,
        mode: Raw<LLVMRelocMode>,
    ) {
        options.0.relocation = relocation(mode.0);
    }

    fn LLVMTargetMachineOptionsSetCodeModel(
        options: Ref<MachineOptions>,
        model: Raw<LLVMCodeModel>,
    ) {
        options.0.code_model = code_model(model.0);
    }

    fn LLVMCreateTargetMachineWithOptions(
        _target: Target,
        triple: Chars,
        options: Ref<MachineOptions>,
    ) -> Ref<Machine> {
        Ref::new(Machine {
            triple: triple.text(),
            ..options.0.clone()
        })
    }

    fn LLVMCreateTargetMachine(
        _target: Target,
        triple: Chars,
        cpu: Chars,
        features: Chars,
        level: Raw<LLVMCodeGenOptLevel>,
        mode: Raw<LLVMRelocMode>,
        model: Raw<LLVMCodeModel>,
    ) -> Ref<Machine> {
        let cpu = Cpu {
            name: cpu.text(),
            features: features.text(),
        };
        Ref::new(Machine {
            triple: triple.text(),
            cpu,
            optimizes: level.0 as u32 > 0,
            keeps_frame_pointers: false,
            relocation: relocation(mode.0),
            code_model: code_model(model.0),
        })
    }

    fn LLVMDisposeTargetMachine(machine: Option<Ref<Machine>>) {
        machine.map(Ref::take);
    }

    fn LLVMGetTargetMachineTarget(machine: Ref<Machine>) -> Target {
        let target =
            Target::of_triple(&machine.triple).or(Target::of_triple(Platform::DEFAULT.triple()));
        target.unwrap_or(Target(&TARGETS[0]))
    }

    fn LLVMGetTargetMachineTriple(machine: Ref<Machine>) -> Message {
        Message::new(&machine.triple)
    }

    fn LLVMGetTargetMachineCPU(machine: Ref<Machine>) -> Message {
        Message::new(&machine.cpu.name)
    }

    fn LLVMGetTargetMachineFeatureString(machine: Ref<Machine>) -> Message {
        Message::new(&machine.cpu.features)
    }

    fn LLVMCreateTargetDataLayout(machine: Ref<Machine>) -> Data {
        if machine.data_layout().is_empty() {
            stop(format_args!(
                "the data layout of '{}' is unknown",
                machine.triple
            ));
        }
        Ref::new(TargetData::parse(machine.data_layout().as_bytes()))
    }

    fn LLVMTargetMachineEmitToFile(
        machine: Ref<Machine>,
        module: Mod,
        path: Chars,
        kind: Raw<LLVMCodeGenFileType>,
        message: Out<Message>,
    ) -> bool {
        message.report(
            machine
                .emit(module, kind.0)
                .and_then(|bytes| write_file(path, &bytes).map_err(Error::General)),
        )
    }

    fn LLVMTargetMachineEmitToMemoryBuffer(
        machine: Ref<Machine>,
        module: Mod,
        kind: Raw<LLVMCodeGenFileType>,
        message: Out<Message>,
        out: Out<Buffer>,
    ) -> bool {
        message.report(
            machine
                .emit(module, kind.0)
                .map(|bytes| out.set(Buffer::owning(String::new(), bytes))),
        )
    }

    fn LLVMGetDefaultTargetTriple() -> Message {
        Message::new(Platform::DEFAULT.triple())
    }

    fn LLVMNormalizeTargetTriple(triple: Chars) -> Message {
        Message::new(normalize(&triple.text()))
    }

    fn LLVMGetHostCPUName() -> Message {
        Message::new(host_cpu())
    }

    fn LLVMGetHostCPUFeatures() -> Message {
        Message::new(host_features())
    }
);
