//! The `-j` flag that the commands share.

use std::num::NonZeroUsize;

/// Room for the deepest nesting that the readers let through.
pub const STACK_BYTES: usize = 8 << 20;

#[derive(clap::Args)]
pub struct Threads {
    /// Use N threads [default: all cores]
    #[arg(short = 'j', long = "jobs", value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

impl Threads {
    pub fn count(&self) -> usize {
        self.jobs.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get)
    }

    /// Starts the pool, with this thread as one of its workers.
    pub fn start(&self) {
        // The allocator turns huge pages off for the whole process, which the programs that we run should not inherit.
        _ = rustix::thread::disable_transparent_huge_pages(false);
        let pool =
            rayon::ThreadPoolBuilder::new().num_threads(self.count()).stack_size(STACK_BYTES).use_current_thread();
        // If threads cannot be had, the pool that starts on first use makes do with what there is.
        _ = pool.build_global();
    }
}
