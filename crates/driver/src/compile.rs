//! From an input to an object, in two steps, since an object borrows its module's names.
//!
//! Where no pass needs the whole module, its functions are compiled as they are read. Bitcode, and
//! text with `alwaysinline` functions, that cannot be compiled so, for whatever reason, is read
//! whole and compiled again.

use crate::bodies::{self, Reader};
use crate::{Input, Level, Object, Options, Result, Session};
use irmill_a64::A64;
use irmill_codegen::{Backend, Compiler, Phase, Reports, Worker};
use irmill_ir::{Body, Diagnostic, GlobalId, Module, parallel};
use irmill_object::Unit;
use irmill_opt::ForcedInliner;
use irmill_target::Platform;
use irmill_x64::X64;

pub(crate) type Generated<T> = std::result::Result<T, Diagnostic>;

/// A module that is ready to have its code generated, once.
pub struct Prepared<'i> {
    pub(crate) input: &'i Input,
    pub(crate) module: Module,
    /// Has the module's bodies.
    pub(crate) reader: Reader<'i>,
    pub(crate) inliner: Option<ForcedInliner>,
    /// The module again, with its bodies, if the reader has given up.
    pub(crate) whole: std::sync::OnceLock<Module>,
}

impl Prepared<'_> {
    /// The value of a module flag.
    pub fn flag(&self, key: &str) -> Option<irmill_ir::Md> {
        self.module.flag(key)
    }
}

impl Session<'_> {
    /// Reads an input as far as need be, and optimizes it to the chosen level.
    pub fn prepare<'i>(&self, input: &'i Input) -> Result<Prepared<'i>> {
        self.options.check_target()?;
        self.printed_passes()?;
        let Options {
            level, code, watch, ..
        } = &self.options;
        let inlines = *level == Some(Level::Zero) && bodies::may_force_inlining(input);
        let optimizes = level.is_some_and(|level| level != Level::Zero);
        // Optimized code describes its calls, and a callee's subprogram comes with its body.
        let needs_subprograms = input.is_bitcode() && code.optimize;
        let watches_inlining = inlines && (watch.shows_values() || watch.bisect_limit.is_some());
        if !(optimizes || needs_subprograms || watches_inlining) {
            match self.read_headers(input, inlines) {
                Ok(prepared) => return Ok(prepared),
                Err(_) if input.is_bitcode() || inlines => {}
                Err(fault) => return Err(first_error(input, &fault)),
            }
        }
        self.prepare_module(input, self.read_to_compile(input)?)
    }

    /// Optimizes a whole, verified module to the chosen level.
    pub fn prepare_module<'i>(&self, input: &'i Input, mut module: Module) -> Result<Prepared<'i>> {
        self.optimize_to_compile(input, &mut module)?;
        Ok(Prepared {
            input,
            reader: Reader::take_from(&mut module),
            module,
            inliner: None,
            whole: Default::default(),
        })
    }

    fn optimize_to_compile(&self, input: &Input, module: &mut Module) -> Result<()> {
        if let Some(platform) = self.options.chosen_platform()? {
            crate::platform::move_to(module, platform);
        } else if let Ok(platform) = self.options.platform_for(module) {
            // Passes must lay out types as the code will.
            module.data_layout = Some(module.cx.symbol(platform.data_layout()));
        }
        if self.options.level.is_some_and(|level| level != Level::Zero)
            && !self.options.watch.shows_values()
        {
            // Inlining would copy them many times.
            let named = module.bodies().filter(|(_, body)| body.has_names());
            for id in Vec::from_iter(named.map(|(id, _)| id)) {
                if let Some(body) = module.function_mut(id).body_mut() {
                    body.clear_names();
                }
            }
        }
        self.optimize(input, module)
    }

    pub fn generate<'m>(&self, prepared: &'m Prepared) -> Result<Object<'m>> {
        let input = prepared.input;
        let mut messages = String::new();
        let generated =
            self.generate_for_target(input, &prepared.module, Some(prepared), &mut messages);
        let may_need_whole =
            matches!(prepared.reader, Reader::Bitcode(_)) || prepared.inliner.is_some();
        if generated.is_err() && may_need_whole {
            let mut module = self.read_to_compile(input)?;
            self.optimize_to_compile(input, &mut module)?;
            return self.generate_module(input, prepared.whole.get_or_init(|| module));
        }
        (self.log)(messages.as_bytes());
        generated.map_err(|fault| match prepared.reader.is_verified() {
            true => input.error(&fault),
            false => first_error(input, &fault),
        })
    }

    /// Compiles a verified module that has all its bodies, as it is.
    pub fn generate_module<'m>(&self, input: &Input, module: &'m Module) -> Result<Object<'m>> {
        let mut messages = String::new();
        let generated = self.generate_for_target(input, module, None, &mut messages);
        (self.log)(messages.as_bytes());
        generated.map_err(|fault| input.error(&fault))
    }

    /// What a module is compiled for.
    pub fn platform_of(&self, prepared: &Prepared) -> Result<Platform> {
        self.check_module(prepared.input, &prepared.module)
    }

    /// Fails for a module of another target, which saves optimizing it in vain.
    pub fn check_module(&self, input: &Input, module: &Module) -> Result<Platform> {
        self.options
            .platform_for(module)
            .map_err(|fault| input.error(&fault))
    }

    /// The one place that chooses a back end. Warnings, remarks and dumps go to `messages`, since an
    /// attempt that is repeated must not tell them.
    fn generate_for_target<'m>(
        &self,
        input: &Input,
        module: &'m Module,
        streamed: Option<&Prepared>,
        messages: &mut String,
    ) -> Generated<Object<'m>> {
        let platform = self.options.platform_for(module)?;
        *messages += &input.render_all("warning", &self.options.foreign_features(platform));
        match platform {
            Platform::X86_64 => self.generate_with::<X64>(input, module, streamed, messages),
            Platform::Aarch64 => self.generate_with::<A64>(input, module, streamed, messages),
        }
    }

    fn generate_with<'m, B: Backend>(
        &self,
        input: &Input,
        module: &'m Module,
        streamed: Option<&Prepared>,
        messages: &mut String,
    ) -> Generated<Object<'m>> {
        let watch = &self.options.watch;
        let reports = Reports {
            remarks: watch.remarks,
            print_after: watch
                .print_after
                .iter()
                .filter_map(|name| Phase::named(name))
                .collect(),
        };
        let compiler = self.stopwatch.time("make data and symbols", || {
            Compiler::new(B::DESCRIPTION, module, self.options.code.clone(), reports)
        })?;
        let units = match streamed {
            Some(prepared) => {
                let units = self.stream_functions::<B>(&compiler, prepared)?;
                *messages += &input.render_all("warning", &prepared.reader.warnings());
                units
            }
            None => self.compile_functions::<B>(&compiler, module.bodies().collect())?,
        };
        *messages += &compiler.dumps();
        *messages += &input.render_all("remark", &compiler.remarks());
        self.stopwatch
            .time("make data and symbols", || compiler.finish(units))
    }

    pub(crate) fn compile_functions<B: Backend>(
        &self,
        compiler: &Compiler,
        bodies: Vec<(GlobalId, &Body)>,
    ) -> Generated<Vec<(GlobalId, Unit)>> {
        let compile = |worker: &mut Worker<B>, &(id, body): &(GlobalId, &Body)| {
            self.compile_function(compiler, worker, id, body)
        };
        parallel::try_map(
            &mut parallel::buffers(),
            &bodies,
            |(_, body)| body.inst_capacity(),
            compile,
        )
    }

    /// An error names the function, since bitcode has no lines.
    pub(crate) fn compile_function<B: Backend>(
        &self,
        compiler: &Compiler,
        worker: &mut Worker<B>,
        id: GlobalId,
        body: &Body,
    ) -> Generated<(GlobalId, Unit)> {
        let unit = self
            .stopwatch
            .time("generate code", || compiler.function(worker, id, body));
        unit.map(|unit| (id, unit)).map_err(|fault| {
            let name = String::from_utf8_lossy(compiler.module.name(id));
            let name = match crate::demangle(&name) {
                Some(path) => format!("'{path}'"),
                None => compiler.module.describe(id).to_string(),
            };
            Diagnostic::new(fault.source(), format!("{fault} (in {name})"))
        })
    }
}

/// Whatever stopped a module that was not read whole, invalid IR is reported as such first.
fn first_error(input: &Input, fault: &Diagnostic) -> crate::Error {
    input.parse().err().unwrap_or_else(|| input.error(fault))
}
