//! Compiles a module's functions as they are read.
//!
//! Each thread takes the next body, and reads, verifies and compiles it while it is in cache. At
//! `-O0`, the `alwaysinline` functions are read first, and inlined on the way.

use crate::bodies::{Reader, Scratch, UnreadBody};
use crate::compile::Generated;
use crate::{Input, Prepared, Session};
use irmill_codegen::{Backend, Compiler, Worker};
use irmill_ir::verify::{BodyVerifier, verify_globals};
use irmill_ir::{
    Body, DataLayout, Function, Global, GlobalId, Layout, Module, StoredBody, parallel,
};
use irmill_object::Unit;
use irmill_opt::ForcedInliner;
use irmill_target::{Target, Triple};

/// The buffers in which one thread reads bodies.
#[derive(Default)]
struct Reading<'i> {
    scratch: Scratch<'i>,
    body: Body,
    verifier: BodyVerifier,
}

impl Session<'_> {
    pub(crate) fn read_headers<'i>(
        &self,
        input: &'i Input,
        inlines: bool,
    ) -> Generated<Prepared<'i>> {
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

    pub(crate) fn stream_functions<B: Backend>(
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
}
