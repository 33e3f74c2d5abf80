//! From an input to an object, in two steps, since an object borrows its module's names.
//!
//! Where no pass needs the whole module, bodies stay unread until code is generated. Each thread
//! then takes the next one, and reads, verifies and compiles it while it is in cache. Bitcode that
//! cannot be compiled so, for whatever reason, is read whole and compiled again.

use crate::streaming::{self, Reader, UnreadBody};
use crate::{Input, Level, Object, Result, Session};
use irmill_a64::A64;
use irmill_codegen::{Backend, Compiler, Phase, Reports, Worker};
use irmill_ir::verify::{BodyVerifier, verify_globals};
use irmill_ir::{Body, Diagnostic, GlobalId, Module, parallel};
use irmill_object::Unit;
use irmill_target::Platform;
use irmill_x64::X64;

type Generated<T> = std::result::Result<T, Diagnostic>;

/// A module that is ready to have its code generated, once.
pub struct Prepared<'i> {
    input: &'i Input,
    module: Module,
    /// Has the module's bodies.
    reader: Reader<'i>,
    /// The module again, with its bodies, if the reader has given up.
    whole: std::sync::OnceLock<Module>,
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
        let needs_whole_module = match self.options.level {
            // Optimized code describes its calls, and a callee's subprogram comes with its body.
            _ if input.is_bitcode() && self.options.code.optimize => true,
            None => false,
            Some(Level::Zero) => streaming::may_force_inlining(input),
            Some(_) => true,
        };
        if needs_whole_module {
            return self.prepare_module(input, self.read_to_compile(input)?);
        }
        let read_headers = || {
            let (module, reader) = self
                .stopwatch
                .time("read globals and metadata", || Reader::new(input))?;
            self.stopwatch
                .time("verify globals", || verify_globals(&module))?;
            Ok(Prepared {
                input,
                module,
                reader,
                whole: Default::default(),
            })
        };
        read_headers().or_else(|fault| match input.is_bitcode() {
            true => self.prepare_module(input, self.read_to_compile(input)?),
            false => Err(first_error(input, &fault)),
        })
    }

    /// Optimizes a whole, verified module to the chosen level.
    pub fn prepare_module<'i>(&self, input: &'i Input, mut module: Module) -> Result<Prepared<'i>> {
        if let Some(platform) = self.options.chosen_platform()? {
            crate::platform::move_to(&mut module, platform);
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
        self.optimize(input, &mut module)?;
        Ok(Prepared {
            input,
            reader: Reader::take_from(&mut module),
            module,
            whole: Default::default(),
        })
    }

    pub fn generate<'m>(&self, prepared: &'m Prepared) -> Result<Object<'m>> {
        let Prepared {
            input,
            module,
            reader,
            whole,
        } = prepared;
        match (
            self.generate_for_target(input, module, Some(reader)),
            reader,
        ) {
            (Ok(object), _) => Ok(object),
            (Err(fault), Reader::Memory(_)) => Err(input.error(&fault)),
            (Err(fault), Reader::Text(_)) => Err(first_error(input, &fault)),
            (Err(_), Reader::Bitcode(_)) => {
                let module = self.read_to_compile(input)?;
                self.generate_module(input, whole.get_or_init(|| module))
            }
        }
    }

    /// Compiles a verified module that has all its bodies, as it is.
    pub fn generate_module<'m>(&self, input: &Input, module: &'m Module) -> Result<Object<'m>> {
        self.generate_for_target(input, module, None)
            .map_err(|fault| input.error(&fault))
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

    /// The one place that chooses a back end.
    fn generate_for_target<'m>(
        &self,
        input: &Input,
        module: &'m Module,
        reader: Option<&Reader>,
    ) -> Generated<Object<'m>> {
        let platform = self.options.platform_for(module)?;
        self.tell(input, "warning", &self.options.foreign_features(platform));
        match platform {
            Platform::X86_64 => self.generate_with::<X64>(input, module, reader),
            Platform::Aarch64 => self.generate_with::<A64>(input, module, reader),
        }
    }

    fn generate_with<'m, B: Backend>(
        &self,
        input: &Input,
        module: &'m Module,
        reader: Option<&Reader>,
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
        let units = match reader {
            Some(reader) => {
                let units = self.stream_functions::<B>(&compiler, reader)?;
                self.tell(input, "warning", &reader.warnings());
                units
            }
            None => self.compile_functions::<B>(&compiler)?,
        };
        (self.log)(compiler.dumps().as_bytes());
        self.tell(input, "remark", &compiler.remarks());
        self.stopwatch
            .time("make data and symbols", || compiler.finish(units))
    }

    fn compile_functions<B: Backend>(
        &self,
        compiler: &Compiler,
    ) -> Generated<Vec<(GlobalId, Unit)>> {
        let bodies: Vec<(GlobalId, &Body)> = compiler.module.bodies().collect();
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

    fn stream_functions<B: Backend>(
        &self,
        compiler: &Compiler,
        reader: &Reader,
    ) -> Generated<Vec<(GlobalId, Unit)>> {
        let module = compiler.module;
        let compile =
            |(scratch, body, verifier, worker): &mut (_, Body, BodyVerifier, Worker<B>),
             unread: &UnreadBody| {
                let id = unread.function;
                if reader.is_verified() {
                    reader.read_body(module, unread, scratch, body)?;
                } else {
                    self.stopwatch.time("read bodies", || {
                        reader.read_body(module, unread, scratch, body)
                    })?;
                    self.stopwatch
                        .time("verify bodies", || verifier.verify(module, id, body))?;
                }
                self.compile_function(compiler, worker, id, body)
            };
        parallel::try_map(
            &mut parallel::buffers(),
            &reader.bodies(),
            |unread| unread.size,
            compile,
        )
    }

    /// An error names the function, since bitcode has no lines.
    fn compile_function<B: Backend>(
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
