//! From an input file to an object.
//!
//! Each thread takes the next body, and reads, verifies and compiles it while it is in cache, in buffers that it keeps.
//! Results are put back in the order of the file, so neither the object nor the first error depends on the threads.

use crate::failure::Failure;
use crate::input::Input;
use crate::optimize::PassFlags;
use crate::stopwatch::Stopwatch;
use irmill_codegen::{Compiler, Options, Worker};
use irmill_ir::verify::{BodyVerifier, verify_globals};
use irmill_ir::{Body, Diagnostic, GlobalId, Module};
use irmill_link::{Object, Unit};
use irmill_opt::Step;
use irmill_target::Triple;
use irmill_text::{BodyScratch, Reader};
use rayon::prelude::*;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

/// The module is never freed: the object borrows its names, and the process ends as soon as that is used.
pub fn compile(input: &Input, options: &Options, stopwatch: &Stopwatch) -> Result<Object<'static>, Failure> {
    if input.is_bitcode() {
        let module = Box::leak(Box::new(stopwatch.time("read and verify bitcode", || input.module())?));
        return compile_module(module, options, stopwatch).map_err(|error| input.failure(&error));
    }
    // Whatever stopped us, input that is not valid IR is reported as such first.
    stream(input, options, stopwatch).map_err(|error| input.module().err().unwrap_or_else(|| input.failure(&error)))
}

/// Like [`compile`], after the optimizing pipeline.
pub fn compile_optimized(
    input: &Input,
    options: &Options,
    passes: &PassFlags,
    stopwatch: &Stopwatch,
) -> Result<Object<'static>, Failure> {
    let module = Box::leak(Box::new(stopwatch.time("read and verify", || input.module())?));
    if options.retarget {
        module.data_layout = Some(module.cx.symbol(Triple::NATIVE_DATA_LAYOUT));
    }
    passes.run(input, module, &Step::default_pipeline(), stopwatch)?;
    compile_module(module, options, stopwatch).map_err(|error| input.failure(&error))
}

/// Compiles a verified module that has all its bodies.
fn compile_module(
    module: &'static Module,
    options: &Options,
    stopwatch: &Stopwatch,
) -> Result<Object<'static>, Diagnostic> {
    let compiler = stopwatch.time("make data and symbols", || Compiler::new(module, options.clone()))?;
    let generate = |worker: &mut Worker, &(id, body): &(GlobalId, &Body)| {
        Ok((id, stopwatch.time("generate code", || compiler.function(worker, id, body))?))
    };
    let units: Vec<_> = module.bodies().collect::<Vec<_>>().par_iter().map_init(Worker::default, generate).collect();
    let functions = units.into_iter().collect::<Result<_, Diagnostic>>()?;
    stopwatch.time("make data and symbols", || compiler.finish(functions))
}

fn stream(input: &Input, options: &Options, stopwatch: &Stopwatch) -> Result<Object<'static>, Diagnostic> {
    let (module, reader) = stopwatch.time("read globals and metadata", || Reader::new(input.bytes()))?;
    let module: &'static Module = Box::leak(Box::new(module));
    stopwatch.time("verify globals", || verify_globals(module))?;
    let compiler = stopwatch.time("make data and symbols", || Compiler::new(module, options.clone()))?;
    let functions = compile_bodies(module, &reader, &compiler, stopwatch)?;
    input.warn(&reader.warnings());
    std::mem::forget(reader);
    stopwatch.time("make data and symbols", || compiler.finish(functions))
}

fn compile_bodies(
    module: &Module,
    reader: &Reader,
    compiler: &Compiler,
    stopwatch: &Stopwatch,
) -> Result<Vec<(GlobalId, Unit)>, Diagnostic> {
    let bodies = reader.bodies();
    let results: Vec<OnceLock<Result<Unit, Diagnostic>>> = bodies.iter().map(|_| OnceLock::new()).collect();
    let next = AtomicUsize::new(0);
    let work = || {
        let (mut scratch, mut body) = (BodyScratch::default(), Body::default());
        let (mut verifier, mut worker) = (BodyVerifier::default(), Worker::default());
        while let index = next.fetch_add(1, Ordering::Relaxed)
            && let Some(unread) = bodies.get(index)
        {
            let id = unread.function;
            let result = (stopwatch.time("read bodies", || reader.read_body(module, unread, &mut scratch, &mut body)))
                .and_then(|()| stopwatch.time("verify bodies", || verifier.verify(module, id, &body)))
                .and_then(|()| stopwatch.time("generate code", || compiler.function(&mut worker, id, &body)));
            // Every earlier body has been taken, and will be finished.
            if results[index].get_or_init(|| result).is_err() {
                next.store(bodies.len(), Ordering::Relaxed);
            }
        }
    };
    rayon::in_place_scope(|scope| {
        (1..rayon::current_num_threads().min(bodies.len())).for_each(|_| scope.spawn(|_| work()));
        work();
    });
    let finished =
        bodies.iter().zip(results).map_while(|(unread, result)| Some((unread.function, result.into_inner()?)));
    finished.map(|(id, unit)| Ok((id, unit?))).collect()
}
