//! Runs passes on a module, and watches them.

use crate::pipeline::{self, ATOMIC_EXPAND};
use crate::{Error, Input, Level, Result, Session, Stage, known_layout, reports, some_layout};
use irmill_codegen::Phase;
use irmill_ir::verify::{self, BodyVerifier};
use irmill_ir::{Attr, AttrKind, Diagnostic, Module};
use irmill_opt::{Observer, Remarks, Step, Unit, pass};
use irmill_target::{Target, Triple};
use irmill_text::Printer;
use std::sync::atomic::{AtomicI64, Ordering};

impl Session<'_> {
    /// Gives the module the chosen triple, if there is one.
    pub fn retarget(&self, module: &mut Module) {
        if let Some(triple) = &self.options.triple {
            module.triple = Some(module.cx.symbol(triple));
        }
    }

    pub(crate) fn target_of(&self, module: &Module) -> Target {
        Target {
            triple: Triple::of(module),
            cpu: self.options.code.cpu.clone(),
        }
    }

    /// Runs the pipeline of the chosen level. `input` is what the module was read from.
    pub fn optimize(&self, input: &Input, module: &mut Module) -> Result<()> {
        match self.options.level {
            None => return Ok(()),
            Some(Level::Zero) if !has_forced_calls(module) => return Ok(()),
            Some(Level::Zero) => {
                return self.run_steps(input, module, &[Step::new(&pass::ALWAYS_INLINE)]);
            }
            Some(Level::Speed) => {}
            Some(Level::Size) => mark_functions(module, &[AttrKind::OptSize]),
            Some(Level::MinSize) => mark_functions(module, &[AttrKind::OptSize, AttrKind::MinSize]),
        }
        self.run_steps(input, module, &Step::default_pipeline())
    }

    pub fn run_stage(&self, input: &Input, module: &mut Module, stage: &Stage) -> Result<()> {
        match stage {
            Stage::Optimize(steps) => self.run_steps(input, module, steps),
            Stage::ExpandAtomics { word_only } => self.stopwatch.time(ATOMIC_EXPAND, || {
                self.expand_atomics(input, module, *word_only)
            }),
            Stage::StripDebugInfo => {
                irmill_dialect::strip_debug_info(module);
                Ok(())
            }
            Stage::NameValues => {
                crate::inspect::name_values(module);
                Ok(())
            }
            Stage::DotGraphs => {
                for (_, graph) in crate::dot_graphs(module) {
                    (self.log)(graph.as_bytes());
                }
                Ok(())
            }
            Stage::PrintEvolution => {
                (self.log)(reports::scalar_evolution(module, &some_layout(module)).as_bytes());
                Ok(())
            }
        }
    }

    /// Runs a stage on one function. Fails if it has a pass over the whole module.
    pub fn run_on_function(
        &self,
        module: &mut Module,
        id: irmill_ir::GlobalId,
        stage: &Stage,
    ) -> Result<()> {
        let Stage::Optimize(steps) = stage else {
            return Err(Error::general("this pass runs only on a whole module"));
        };
        if let Some(step) = steps
            .iter()
            .find(|step| !matches!(step.pass.action, pass::Action::Function(_)))
        {
            return Err(Error::general(format_args!(
                "'{}' runs only on a whole module",
                step.pass.name
            )));
        }
        if let Some(layout) = known_layout(module)
            && module[id].body().is_some()
        {
            irmill_opt::optimize_function(module, &layout, id, steps);
        }
        Ok(())
    }

    /// The passes after which functions are printed.
    pub(crate) fn printed_passes(&self) -> Result<Vec<&'static str>> {
        let names = self
            .options
            .watch
            .print_after
            .iter()
            .filter(|name| Phase::named(name).is_none());
        names
            .map(|name| Ok(pipeline::step(name).map_err(Error::General)?.pass.name))
            .collect()
    }

    fn run_steps(&self, input: &Input, module: &mut Module, steps: &[Step]) -> Result<()> {
        let watcher = Watcher {
            session: self,
            printed: self.printed_passes()?,
            count: AtomicI64::new(0),
            remarks: Remarks::default(),
        };
        if steps.is_empty() {
            return Ok(());
        }
        let Some(layout) = known_layout(module) else {
            let message = "not optimizing: this target needs a `target datalayout`";
            self.tell(
                input,
                "warning",
                &[Diagnostic::new(module.triple_source, message)],
            );
            return Ok(());
        };
        let before = self.options.watch.remarks.then(|| module.clone());
        irmill_opt::optimize(module, &layout, &self.target_of(module), steps, &watcher);
        if let Some(before) = before {
            let remarks = watcher.remarks;
            let fallback = irmill_opt::unmentioned_checks(&before, &layout, steps);
            (self.log)(
                reports::remarks(input, &before, remarks.into_sorted(), fallback).as_bytes(),
            );
        }
        Ok(())
    }
}

fn has_forced_calls(module: &Module) -> bool {
    let is_forced = |attrs| {
        module
            .cx
            .has_attr(module.cx.attrs(attrs).function, AttrKind::AlwaysInline)
    };
    module
        .bodies()
        .any(|(id, _)| is_forced(module.function(id).attrs))
        || module
            .bodies()
            .any(|(_, body)| body.calls().any(|call| is_forced(call.attrs)))
}

fn mark_functions(module: &mut Module, kinds: &[AttrKind]) {
    let cx = module.cx.clone();
    let marks: Vec<Attr> = kinds.iter().copied().map(Attr::Flag).collect();
    let excluding = AttrKind::mask(&[AttrKind::OptNone, AttrKind::OptDebug]);
    for id in module.bodies().map(|(id, _)| id).collect::<Vec<_>>() {
        let attrs = cx.attrs(module.function(id).attrs);
        if cx.attr_mask(attrs.function) & excluding == 0 {
            module.function_mut(id).attrs = cx.attr_list(
                cx.with_attrs(attrs.function, &marks),
                attrs.ret,
                &attrs.params,
            );
        }
    }
}

struct Watcher<'a> {
    session: &'a Session<'a>,
    printed: Vec<&'static str>,
    count: AtomicI64,
    remarks: Remarks,
}

impl Observer for Watcher<'_> {
    fn is_serial(&self) -> bool {
        let watch = &self.session.options.watch;
        watch.print_changed
            || watch.print_after_all
            || !self.printed.is_empty()
            || watch.bisect_limit.is_some()
    }

    fn remarks(&self) -> Option<&Remarks> {
        self.session.options.watch.remarks.then_some(&self.remarks)
    }

    fn around(
        &self,
        name: &'static str,
        subject: &dyn Fn() -> String,
        pass: &mut dyn FnMut() -> bool,
    ) -> bool {
        if let Some(limit) = self.session.options.watch.bisect_limit {
            let number = self.count.fetch_add(1, Ordering::Relaxed) + 1;
            let skips = (0..number).contains(&limit);
            let verb = if skips { "NOT running" } else { "running" };
            (self.session.log)(
                format!("BISECT: {verb} pass ({number}) {name} on {}\n", subject()).as_bytes(),
            );
            if skips {
                return false;
            }
        }
        self.session.stopwatch.time(name, pass)
    }

    fn after(
        &self,
        Unit {
            pass,
            module,
            function,
        }: Unit,
        changed: bool,
    ) {
        let Session { options, log, .. } = self.session;
        let subject =
            || function.map_or_else(|| "the module".into(), |(id, _)| module.describe(id));
        if options.watch.print_after_all
            || self.printed.contains(&pass)
            || changed && options.watch.print_changed
        {
            let mut snapshot = module.clone();
            if let Some((id, body)) = function {
                snapshot.function_mut(id).set_body(body.clone());
            }
            snapshot.declare_pending();
            let printer = Printer::new(&snapshot);
            log(format!("; *** IR Dump After {pass} on {} ***\n", subject()).as_bytes());
            log(&function.map_or_else(|| printer.module(), |(id, _)| printer.global(id)));
        }
        if options.watch.verify_each {
            let verdict = match function {
                Some((id, body)) => BodyVerifier::default().verify(module, id, body),
                None => verify::verify(module),
            };
            if let Err(fault) = verdict {
                panic!("`{pass}` left invalid IR in {}: {fault}", subject());
            }
        }
    }
}
