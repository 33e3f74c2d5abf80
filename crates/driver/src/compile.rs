//! From an input to an object, in two steps, since an object borrows its module's names.
//!
//! Where no pass needs the whole module, bodies stay unread until code is generated. Each thread
//! then takes the next one, and reads, verifies and compiles it while it is in cache. At `-O0`, the
//! `alwaysinline` functions are read first, and inlined on the way. Bitcode, and text with such
//! functions, that cannot be compiled so, for whatever reason, is read whole and compiled again.

use crate::streaming::{self, Reader, Scratch, UnreadBody};
use crate::{Input, Level, Object, Options, Result, Session};
use irmill_a64::A64;
use irmill_codegen::{Backend, Compiler, Phase, Reports, Worker};
use irmill_ir::verify::{BodyVerifier, verify_globals};
use irmill_ir::{
    Body, DataLayout, Diagnostic, Function, Global, GlobalId, Layout, Module, StoredBody, parallel,
};
use irmill_object::Unit;
use irmill_opt::ForcedInliner;
use irmill_target::{Platform, Target, Triple};
use irmill_x64::X64;

type Generated<T> = std::result::Result<T, Diagnostic>;

/// A module that is ready to have its code generated, once.
pub struct Prepared<'i> {
    input: &'i Input,
    module: Module,
    /// Has the module's bodies.
    reader: Reader<'i>,
    inliner: Option<ForcedInliner>,
    /// The module again, with its bodies, if the reader has given up.
    whole: std::sync::OnceLock<Module>,
}

/// The buffers in which one thread reads bodies.
#[derive(Default)]
struct Reading<'i> {
    scratch: Scratch<'i>,
    body: Body,
    verifier: BodyVerifier,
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
        let inlines = *level == Some(Level::Zero) && streaming::may_force_inlining(input);
        let needs_whole_module = level.is_some_and(|level| level != Level::Zero)
            // Optimized code describes its calls, and a callee's subprogram comes with its body.
            || input.is_bitcode() && code.optimize
            || inlines && (watch.shows_values() || watch.bisect_limit.is_some());
        if !needs_whole_module {
            match self.read_headers(input, inlines) {
                Ok(prepared) => return Ok(prepared),
                Err(_) if input.is_bitcode() || inlines => {}
                Err(fault) => return Err(first_error(input, &fault)),
            }
        }
        self.prepare_module(input, self.read_to_compile(input)?)
    }

    fn read_headers<'i>(&self, input: &'i Input, inlines: bool) -> Generated<Prepared<'i>> {
        let (mut module, reader) = self
            .stopwatch
            .time("read globals and metadata", || Reader::new(input))?;
        self.stopwatch
            .time("verify globals", || verify_globals(&module))?;
        let inliner = inlines
            .then(|| self.read_forced_bodies(&mut module, &reader))
            .transpose()?;
        Ok(Prepared {
            input,
            module,
            reader,
            inliner,
            whole: Default::default(),
        })
    }

    /// Puts the bodies of the `alwaysinline` functions into the module.
    fn read_forced_bodies(&self, module: &mut Module, reader: &Reader) -> Generated<ForcedInliner> {
        let platform = self.options.platform_for(module)?;
        let mut forced = reader.bodies();
        forced.retain(|unread| ForcedInliner::needs_body(module, unread.function));
        let read = |reading: &mut _, unread: &UnreadBody| {
            self.read_body(module, reader, unread, reading)?;
            Generated::Ok(StoredBody::surveyed(&module.cx, reading.body.snapshot()))
        };
        let bodies = parallel::try_map(
            &mut parallel::buffers(),
            &forced,
            |unread| unread.size,
            read,
        )?;
        for (unread, body) in forced.iter().zip(bodies) {
            module.function_mut(unread.function).set_body(body);
        }
        let spec = DataLayout::parse(platform.data_layout().as_bytes())
            .expect("a target's own layout parses");
        let layout = Layout::new(&module.cx, spec);
        let target = Target {
            triple: Triple::parse(platform.triple()),
            cpu: self.options.code.cpu.clone(),
        };
        Ok(self
            .stopwatch
            .time("inline", || ForcedInliner::new(module, layout, target))?)
    }

    /// Leaves a verified body in `reading`.
    fn read_body<'i>(
        &self,
        module: &Module,
        reader: &Reader<'i>,
        unread: &UnreadBody,
        reading: &mut Reading<'i>,
    ) -> Generated<()> {
        let Reading {
            scratch,
            body,
            verifier,
        } = reading;
        if reader.is_verified() {
            return reader.read_body(module, unread, scratch, body);
        }
        self.stopwatch.time("read bodies", || {
            reader.read_body(module, unread, scratch, body)
        })?;
        self.stopwatch.time("verify bodies", || {
            verifier.verify(module, unread.function, body)
        })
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
        let fault = match self.generate_for_target(input, &prepared.module, Some(prepared)) {
            Ok(object) => return Ok(object),
            Err(fault) => fault,
        };
        match prepared.reader {
            Reader::Memory(_) => Err(input.error(&fault)),
            Reader::Text(_) if prepared.inliner.is_none() => Err(first_error(input, &fault)),
            _ => {
                let mut module = self.read_to_compile(input)?;
                self.optimize_to_compile(input, &mut module)?;
                self.generate_module(input, prepared.whole.get_or_init(|| module))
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
        streamed: Option<&Prepared>,
    ) -> Generated<Object<'m>> {
        let platform = self.options.platform_for(module)?;
        self.tell(input, "warning", &self.options.foreign_features(platform));
        match platform {
            Platform::X86_64 => self.generate_with::<X64>(input, module, streamed),
            Platform::Aarch64 => self.generate_with::<A64>(input, module, streamed),
        }
    }

    fn generate_with<'m, B: Backend>(
        &self,
        input: &Input,
        module: &'m Module,
        streamed: Option<&Prepared>,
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
                self.tell(input, "warning", &prepared.reader.warnings());
                units
            }
            None => self.compile_functions::<B>(&compiler, module.bodies().collect())?,
        };
        (self.log)(compiler.dumps().as_bytes());
        self.tell(input, "remark", &compiler.remarks());
        self.stopwatch
            .time("make data and symbols", || compiler.finish(units))
    }

    fn compile_functions<B: Backend>(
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

    fn stream_functions<B: Backend>(
        &self,
        compiler: &Compiler,
        Prepared {
            reader, inliner, ..
        }: &Prepared,
    ) -> Generated<Vec<(GlobalId, Unit)>> {
        let module = compiler.module;
        let compile = |(reading, worker): &mut (_, Worker<B>), unread: &UnreadBody| {
            let id = unread.function;
            self.read_body(module, reader, unread, reading)?;
            if let Some(inliner) = inliner {
                let inline = || inliner.inline_into(module, id, &mut reading.body);
                let personality = self.stopwatch.time("inline", inline)?;
                if let Some(inherited) = personality
                    && module.function(id).personality.is_none()
                {
                    compiler.inherit_personality(id, inherited);
                }
            }
            self.compile_function(compiler, worker, id, &reading.body)
        };
        let mut unread = reader.bodies();
        unread.retain(|unread| {
            let function = module.get(unread.function).and_then(Global::as_function);
            function.is_some_and(Function::is_elsewhere)
        });
        let mut units = parallel::try_map(
            &mut parallel::buffers(),
            &unread,
            |unread| unread.size,
            compile,
        )?;
        if let Some(inliner) = inliner {
            let remaining = inliner.remaining(module).into_iter();
            let bodies = remaining.filter_map(|id| Some((id, module[id].body()?)));
            units.extend(self.compile_functions::<B>(compiler, bodies.collect())?);
            units.sort_by_key(|&(id, _)| id);
        }
        Ok(units)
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
