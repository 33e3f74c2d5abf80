//! Runs a list of passes over a module.
//!
//! Function passes that follow each other run together on each function, on all threads, against a
//! module that does not change meanwhile; results are put in afterwards, in order. So the output is
//! the same on any number of threads.

use crate::pass::{self, Action, PassContext};
use crate::{Remarks, Step, records};
use irmill_analysis::{Env, Scratch};
use irmill_ir::*;
use irmill_target::Target;

/// Functions are replaced in batches, so that the old and new bodies of a whole module never exist
/// at once.
const BATCH: usize = 512;

/// What a pass has run on: a function with its latest body, or else the module.
#[derive(Clone, Copy)]
pub struct Unit<'a> {
    pub pass: &'static str,
    pub module: &'a Module,
    pub function: Option<(GlobalId, &'a Body)>,
}

/// Watches passes, for timing, printing, checking and bisecting.
pub trait Observer: Sync {
    /// Whether passes must run one at a time, in a fixed order.
    fn is_serial(&self) -> bool {
        false
    }

    /// Runs the pass by calling `pass`, or skips it. Returns whether anything changed.
    fn around(
        &self,
        _name: &'static str,
        _subject: &dyn Fn() -> String,
        pass: &mut dyn FnMut() -> bool,
    ) -> bool {
        pass()
    }

    fn after(&self, _unit: Unit, _changed: bool) {}

    /// Where passes put their remarks, if anyone wants them.
    fn remarks(&self) -> Option<&Remarks> {
        None
    }
}

impl Observer for () {}

/// What one thread works in. Its buffers stay in the thread's cache.
#[derive(Default)]
pub(crate) struct Workspace {
    pub body: Body,
    pub scratch: Scratch,
}

pub(crate) struct Driver<'a> {
    pub layout: &'a Layout,
    pub target: &'a Target,
    pub observer: &'a dyn Observer,
}

/// The module must have passed the verifier, and has nothing pending afterwards.
pub fn optimize(
    module: &mut Module,
    layout: &Layout,
    target: &Target,
    steps: &[Step],
    observer: &dyn Observer,
) {
    let driver = Driver {
        layout,
        target,
        observer,
    };
    let mut workspaces = if observer.is_serial() {
        vec![Workspace::default()]
    } else {
        parallel::buffers()
    };
    if !steps.is_empty() {
        lower_assignments(module);
    }
    let is_local = |step: &Step| matches!(step.pass.action, Action::Function(_));
    for group in steps.chunk_by(|a, b| is_local(a) && is_local(b)) {
        let name = group[0].pass.name;
        match group[0].pass.action {
            Action::Function(_) => driver.simplify_all(&mut workspaces, module, group),
            Action::Module(run) => {
                let changed =
                    observer.around(name, &|| "the module".into(), &mut || run(module, layout));
                observer.after(
                    Unit {
                        pass: name,
                        module,
                        function: None,
                    },
                    changed,
                );
            }
            Action::BottomUp(inlining, then) => {
                let steps = group[0].inner_steps();
                crate::bottom_up::run(
                    &driver,
                    &mut workspaces,
                    module,
                    inlining,
                    &steps,
                    then != pass::Then::Nothing,
                );
            }
        }
    }
    module.declare_pending();
}

/// No pass keeps a store and its `#dbg_assign` in step.
pub(crate) fn lower_assignments(module: &mut Module) {
    let cx = module.cx.clone();
    let tracked = module.bodies().filter(|(_, body)| body.has_assignments());
    for id in tracked.map(|(id, _)| id).collect::<Vec<_>>() {
        if let Some(body) = module.function_mut(id).body_mut() {
            body.lower_assignments(&cx);
        }
    }
}

/// Runs function passes on one function of a verified module.
pub fn optimize_function(module: &mut Module, layout: &Layout, id: GlobalId, steps: &[Step]) {
    let driver = Driver {
        layout,
        target: &Target::default(),
        observer: &(),
    };
    if let Some(body) = driver.simplified(&mut Workspace::default(), module, id, steps) {
        module.function_mut(id).set_body(body);
        module.declare_pending();
    }
}

/// A measure of the work that a function will take.
pub(crate) fn size_of(module: &Module, id: GlobalId) -> usize {
    module
        .get(id)
        .and_then(Global::body)
        .map_or(0, Body::inst_capacity)
}

impl Driver<'_> {
    pub fn context<'a>(
        &'a self,
        module: &'a Module,
        id: GlobalId,
        scratch: &'a Scratch,
    ) -> PassContext<'a> {
        PassContext {
            env: Env {
                scratch: Some(scratch),
                ..Env::new(module, self.layout, id)
            },
            target: self.target,
            remarks: self.observer.remarks(),
        }
    }

    fn simplify_all(&self, workspaces: &mut [Workspace], module: &mut Module, steps: &[Step]) {
        let mut functions: Vec<GlobalId> = module.bodies().map(|(id, _)| id).collect();
        // A batch of functions of like size keeps all threads busy to its end.
        if !self.observer.is_serial() {
            functions.sort_by_key(|&id| std::cmp::Reverse(size_of(module, id)));
        }
        for batch in functions.chunks(BATCH) {
            let bodies = parallel::map(
                workspaces,
                batch,
                |&id| size_of(module, id),
                |workspace, &id| self.simplified(workspace, module, id, steps),
            );
            for (&id, body) in batch.iter().zip(bodies) {
                if let Some(body) = body {
                    module.function_mut(id).set_body(body);
                }
            }
        }
    }

    /// A function's body after some function passes, unless it is to be left alone.
    fn simplified(
        &self,
        Workspace { body, scratch }: &mut Workspace,
        module: &Module,
        id: GlobalId,
        steps: &[Step],
    ) -> Option<StoredBody> {
        if steps.is_empty() {
            return None;
        }
        let cx = self.context(module, id, scratch);
        body.copy_from(module[id].body()?);
        pass::is_optimizable(&cx, body)
            .then(|| StoredBody::surveyed(&module.cx, self.simplify(&cx, body, steps)))
    }

    /// Runs the passes in place, and returns a compact copy.
    pub fn simplify(&self, cx: &PassContext, body: &mut Body, steps: &[Step]) -> Body {
        let module = cx.module;
        let id = cx.function;
        let mut deepest = 1;
        if let Some(scratch) = cx.scratch {
            scratch.settled.set(body.inst_capacity());
        }
        records::salvage(cx, body);
        for step in steps {
            let Action::Function(run) = step.pass.action else {
                continue;
            };
            if step.depth > deepest {
                continue;
            }
            let changed =
                self.observer
                    .around(step.pass.name, &|| module.describe(id), &mut || {
                        run(cx, body)
                    });
            if changed {
                records::salvage(cx, body);
            }
            self.observer.after(
                Unit {
                    pass: step.pass.name,
                    module,
                    function: Some((id, body)),
                },
                changed,
            );
            deepest = step.depth + usize::from(changed);
        }
        records::prune(&module.cx, body);
        body.compacted(&module.cx)
    }
}
