//! Joins modules into one, for whole-program optimization.

use crate::{Error, Input, LinkMode, Linker, Result, Session};
use irmill_ir::{Global, Module};
use rayon::prelude::*;

impl Session<'_> {
    /// Reads and links modules as a native linker would link their objects, in time linear in their
    /// size. The result has no places in any input: compile it with [`Input::absent`].
    pub fn join(&self, inputs: &[Input]) -> Result<Module> {
        let mode = LinkMode {
            keeps_unused: true,
            ..LinkMode::default()
        };
        self.join_with(&inputs.iter().map(|input| (input, mode)).collect::<Vec<_>>())
    }

    /// A few modules are read at a time, so that only those are in memory twice.
    pub fn join_with(&self, inputs: &[(&Input, LinkMode)]) -> Result<Module> {
        let mut module = Module::default();
        let cx = module.cx.clone();
        let mut source_filename = None;
        let mut linker = Linker::new(&mut module);
        for batch in inputs.chunks(2 * rayon::current_num_threads()) {
            let parsed: Vec<_> = self.stopwatch.time("read and verify", || {
                batch.par_iter().map(|(input, _)| input.parse()).collect()
            });
            for (&(input, mode), parsed) in batch.iter().zip(parsed) {
                let parsed = parsed?;
                self.tell(input, "warning", &parsed.warnings);
                let source = parsed.module;
                source_filename = source_filename
                    .or_else(|| Some(cx.symbol(source.cx.bytes(source.source_filename?))));
                let linked = self.stopwatch.time("join", || linker.link(source, mode));
                for warning in linker.warnings.drain(..) {
                    (self.log)(format!("{}: warning: {warning}\n", input.name).as_bytes());
                }
                linked.map_err(|message| {
                    Error::Placed(format!("{}: error: {message}", input.name))
                })?;
            }
        }
        linker.finish();
        module.source_filename = source_filename;
        // Each module was valid, but one may declare what another defines as something else.
        self.stopwatch
            .time("verify", || crate::verify(&module))
            .map_err(|fault| {
                Error::general(format_args!("the modules do not fit together: {fault}"))
            })?;
        Ok(module)
    }
}

/// Hides the functions of a whole program, but for those that the system's libraries may call.
/// Variables stay, since the C library reads many by name.
pub fn internalize_program(module: &mut Module) {
    const CALLED_BY_NAME: &str = "main malloc free calloc realloc reallocarray aligned_alloc memalign posix_memalign valloc pvalloc malloc_usable_size memcpy memmove memset memcmp bcmp";
    irmill_join::internalize(module, |name, global: &Global| {
        let is_mangled = name.starts_with(b"_R") || name.starts_with(b"_Z");
        // The operators `new` and `delete`, and the names that the implementation reserves.
        let is_reserved = name.starts_with(b"_Zn")
            || name.starts_with(b"_Zd")
            || name.starts_with(b"_") && !is_mangled;
        !global.ty.is_function()
            || global.section.is_some()
            || is_reserved
            || CALLED_BY_NAME
                .split(' ')
                .any(|known| known.as_bytes() == name)
    });
}
