//! A module, and all that can be done with a whole one.

use super::{Builder, Error, Program, Result, Signature, Type, on_pool};
use irmill_driver::{
    self as driver, CodeOptions, Cpu, Input, Object, Options, Relocation, Session,
};
use irmill_ir::{self as ir, Diagnostic, Global, GlobalId, GlobalKind};
use std::collections::HashMap;
use std::sync::Arc;

/// Which back end makes the machine code. Neither changes the IR: that is [`Module::optimize`]'s
/// job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Level {
    /// Compiles fastest.
    Baseline,
    /// Makes the fastest code.
    Optimized,
}

/// Functions and variables, which are known by their names. A module is always valid IR, and is
/// cheap to clone.
///
/// Its [`Display`](std::fmt::Display) form is LLVM 22's text. Work on a whole module runs on a pool
/// of threads of its own, and gives the same result on any number of them.
#[derive(Clone)]
pub struct Module {
    pub(super) ir: ir::Module,
    /// What it was parsed from, for messages.
    input: Arc<Input>,
    cpu: Cpu,
    /// The named structures, each with its [`Type::nesting`].
    pub(super) structs: HashMap<String, (ir::Type, u32)>,
}

impl Default for Module {
    fn default() -> Self {
        Self::new()
    }
}

impl Module {
    /// An empty module for AArch64 Linux if this machine is that, and otherwise for x86-64 Linux.
    pub fn new() -> Self {
        Self {
            ir: driver::new_module(),
            input: Arc::new(Input::absent()),
            cpu: Cpu::default(),
            structs: HashMap::new(),
        }
    }

    /// An empty module for a target triple, with that target's data layout. It can be built,
    /// optimized and printed; compiling it is an error unless the target is x86-64 or AArch64 Linux.
    ///
    /// ```
    /// use irmill::{Module, Type};
    /// assert_eq!(Module::for_target("i686-unknown-linux-gnu")?.size_of(&Type::Ptr)?, 4);
    /// assert!(Module::for_target("z80").is_err());
    /// # Ok::<(), irmill::Error>(())
    /// ```
    pub fn for_target(triple: &str) -> Result<Self> {
        let ir = driver::new_module_for(triple).map_err(Error::new)?;
        Ok(Self { ir, ..Self::new() })
    }

    /// Reads and verifies the text of LLVM 3.0 to 23, or the bitcode of LLVM 15 to 23. Messages
    /// call it `name`.
    ///
    /// ```
    /// let error = irmill::Module::parse("f.ll", "define i8 @f() {\n  ret i32 0\n}").unwrap_err();
    /// assert!(error.to_string().starts_with("f.ll:2:"));
    /// ```
    pub fn parse(name: &str, contents: impl Into<Vec<u8>>) -> Result<Self> {
        let input = Input::new(name.into(), Box::new(contents.into())).map_err(Error::new)?;
        let ir = on_pool(|| input.parse())?.module;
        let named = |ty| Some((ir.cx.text(ir.cx.struct_of(ty)?.name?).into(), (ty, 0)));
        Ok(Self {
            structs: ir.cx.identified_structs(0).filter_map(named).collect(),
            ir,
            input: Arc::new(input),
            cpu: Cpu::default(),
        })
    }

    /// Chooses the CPU of the functions that name none, as `-mcpu` does: `x86-64-v3`, `neoverse-n1`, or
    /// `native` for this machine's. It must be one of the module's target. `features` is a list such as
    /// `+avx2,-bmi`, and may be empty.
    ///
    /// ```
    /// let mut module = irmill::Module::for_target("x86_64-linux-gnu")?;
    /// module.set_cpu("x86-64-v3", "-fma")?;
    /// assert!(module.set_cpu("neoverse-n1", "").is_err());
    /// # Ok::<(), irmill::Error>(())
    /// ```
    pub fn set_cpu(&mut self, name: &str, features: &str) -> Result<()> {
        let mut options = Options::default();
        options.code.cpu = Cpu {
            name: name.into(),
            features: features.into(),
        };
        options.check_cpu_for(&self.ir).map_err(Error::new)?;
        self.cpu = options.code.cpu;
        Ok(())
    }

    fn session(&self, code: CodeOptions) -> Session<'static> {
        Session::quiet(Options {
            level: Some(driver::Level::Speed),
            code: CodeOptions {
                cpu: self.cpu.clone(),
                ..code
            },
            ..Options::default()
        })
    }

    /// Checks the whole module again. Parsing and [`Builder::finish`] already check what they add.
    pub fn verify(&self) -> Result<()> {
        on_pool(|| driver::verify(&self.ir).map_err(|fault| self.input.error(&fault)))
    }

    pub(super) fn error(&self, fault: &Diagnostic) -> Error {
        match fault.source().offset() {
            Some(_) => Error::new(self.input.error(fault)),
            None => Error::new(fault),
        }
    }

    pub(super) fn find(&self, name: &str) -> Result<GlobalId> {
        self.ir
            .find(name)
            .ok_or_else(|| Error::new(format_args!("@{name} is not declared")))
    }

    pub(super) fn add(&mut self, name: &str, ty: ir::Type, kind: GlobalKind) -> Result<()> {
        if name.is_empty() || name.contains('\0') {
            return Err(Error::new(format_args!("{name:?} is no name for a symbol")));
        }
        if self.ir.find(name).is_some() {
            return Err(Error::new(format_args!(
                "@{name} is already declared as something else"
            )));
        }
        let is_intrinsic = |intrinsic: ir::Intrinsic| {
            intrinsic
                .mangled_name(&self.ir.cx, ty)
                .is_some_and(|own| own[..] == *name.as_bytes())
        };
        let is_function = matches!(kind, GlobalKind::Function(_));
        if name.starts_with("llvm.")
            && !(is_function && ir::Intrinsic::lookup(name.as_bytes()).is_none_or(is_intrinsic))
        {
            return Err(Error::new(format_args!(
                "@{name} is no intrinsic of this type"
            )));
        }
        self.ir
            .add(Global::new(Some(self.ir.cx.symbol(name)), ty, kind));
        Ok(())
    }

    /// Declares a function: one that [`Self::define`] will fill, one from a library or the host, or
    /// an intrinsic such as `llvm.sqrt.f64`. Declaring it again with the same signature does
    /// nothing.
    pub fn declare(&mut self, name: &str, signature: &Signature) -> Result<()> {
        let ty = signature.in_module(self)?;
        let attrs = if name.starts_with("llvm.") {
            ir::Attrs::NONE
        } else {
            signature.attribute_list(self)?
        };
        let has_attributes =
            |function: &ir::Function| signature.attributes.is_empty() || function.attrs == attrs;
        match self.ir.find(name) {
            Some(id)
                if self.ir[id].ty == ty
                    && self.ir[id].as_function().is_some_and(has_attributes) =>
            {
                Ok(())
            }
            _ => self.add(
                name,
                ty,
                GlobalKind::Function(ir::Function {
                    attrs,
                    ..Default::default()
                }),
            ),
        }
    }

    /// Starts the body of a declared function. The module gets it when [`Builder::finish`]
    /// succeeds.
    pub fn define(&mut self, name: &str) -> Result<Builder<'_>> {
        let id = self.find(name)?;
        match self.ir[id].as_function() {
            Some(_) if !self.ir[id].is_declaration() => {
                Err(Error::new(format_args!("@{name} is already defined")))
            }
            Some(_)
                if !name.starts_with("llvm.") && self.ir[id].linkage == ir::Linkage::External =>
            {
                Ok(Builder::new(self, id))
            }
            _ => Err(Error::new(format_args!("@{name} cannot have a body"))),
        }
    }

    /// Defines a variable that starts as zero, or as [`Self::set_initializer`] says.
    pub fn add_variable(&mut self, name: &str, ty: &Type) -> Result<()> {
        let ty = ty.sized(self)?;
        self.add(
            name,
            ty,
            GlobalKind::Variable(ir::Variable {
                init: Some(self.ir.cx.zero(ty)),
                ..Default::default()
            }),
        )
    }

    /// Defines constant bytes. A C string needs its zero among them.
    pub fn add_constant(&mut self, name: &str, bytes: &[u8]) -> Result<()> {
        let init = self.ir.cx.byte_array(bytes);
        let variable = ir::Variable {
            init: Some(init),
            is_constant: true,
            ..Default::default()
        };
        self.add(
            name,
            self.ir.constant_type(init),
            GlobalKind::Variable(variable),
        )
    }

    /// Hides a definition from everything outside the module, which lets [`Self::optimize`] change
    /// or remove it.
    pub fn make_internal(&mut self, name: &str) -> Result<()> {
        let id = self.find(name)?;
        let global = &mut self.ir[id];
        if global.is_declaration() || name.starts_with("llvm.") {
            return Err(Error::new(format_args!("@{name} is not a definition")));
        }
        (global.linkage, global.visibility) = (ir::Linkage::Internal, ir::Visibility::Default);
        (global.dll_storage, global.dso_local) = (None, true);
        Ok(())
    }

    /// Takes in another module's functions and variables, as a linker would. After an error, such
    /// as a name that both define, this module is as it was. Later messages show no source lines.
    pub fn link(&mut self, other: &Self) -> Result<()> {
        if driver::some_layout(&self.ir).spec != driver::some_layout(&other.ir).spec {
            return Err(Error::new("the modules have different data layouts"));
        }
        let mut joined = self.ir.clone();
        on_pool(|| {
            let mode = driver::LinkMode {
                keeps_unused: true,
                ..Default::default()
            };
            let mut linker = driver::Linker::new(&mut joined);
            linker
                .link(other.ir.clone(), mode)
                .map_err(driver::Error::General)?;
            linker.finish();
            driver::verify(&joined).map_err(|fault| {
                driver::Error::general(format_args!("the modules do not fit together: {fault}"))
            })
        })?;
        self.ir = joined;
        self.input = Arc::new(Input::absent());
        Ok(())
    }

    /// Runs the pipeline of `irmill opt -O2`. Declarations and internal definitions that nothing
    /// uses are removed.
    pub fn optimize(&mut self) -> Result<()> {
        if driver::known_layout(&self.ir).is_none() {
            return Err(Error::new("this target needs a `target datalayout`"));
        }
        // Working on a copy keeps the module valid after an internal error.
        let mut copy = self.ir.clone();
        on_pool(|| {
            self.session(CodeOptions::default())
                .optimize(&self.input, &mut copy)
        })?;
        self.ir = copy;
        Ok(())
    }

    fn compile(&self, level: Level, relocation: Relocation) -> Result<Object<'_>> {
        let session = self.session(CodeOptions {
            relocation,
            optimize: level == Level::Optimized,
            ..CodeOptions::default()
        });
        on_pool(|| session.generate_module(&self.input, &self.ir))
    }

    /// Compiles the module to a position-independent ELF object, which `cc` can link.
    pub fn emit_object(&self, level: Level) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let object = self.compile(level, Relocation::Pic)?;
        on_pool(|| driver::write_object(object, &mut bytes).map_err(driver::Error::general))?;
        Ok(bytes)
    }

    /// Compiles the module into this process, and runs its constructors. A name that it only
    /// declares is looked up in `host`, and then in the libraries that the process has loaded.
    ///
    /// # Safety
    /// The module's constructors run now, and its destructors when it is unloaded or the process
    /// exits. Each address in `host` must be of a C function or variable with the type that the module declares, and
    /// must stay valid while the code can run.
    #[allow(unsafe_code)]
    pub unsafe fn load(&self, level: Level, host: &[(&str, *const ())]) -> Result<Program> {
        let provided: Vec<_> = host
            .iter()
            .map(|&(name, address)| (name, address.expose_provenance()))
            .collect();
        let object = self.compile(level, Relocation::Jit)?;
        let mut linked = on_pool(|| {
            driver::jit::Program::link(vec![object], &provided).map_err(driver::Error::general)
        })?;
        // SAFETY: the caller vouches for the constructors.
        unsafe { linked.initialize(Vec::new()) };
        Ok(Program(linked))
    }
}

impl std::fmt::Display for Module {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let text =
            on_pool(|| Ok(irmill_text::print_module(&self.ir))).map_err(|_| std::fmt::Error)?;
        out.write_str(&String::from_utf8_lossy(&text))
    }
}

impl std::fmt::Debug for Module {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_struct("Module")
            .field("globals", &self.ir.globals().count())
            .finish_non_exhaustive()
    }
}
