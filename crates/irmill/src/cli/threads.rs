//! The `-j` flag that the commands share.

use std::num::NonZeroUsize;

/// Room for the deepest nesting that the readers let through.
const STACK_BYTES: usize = 8 << 20;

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
        grow_heap_in_large_steps();
        let pool =
            rayon::ThreadPoolBuilder::new().num_threads(self.count()).stack_size(STACK_BYTES).use_current_thread();
        // If threads cannot be had, the pool that starts on first use makes do with what there is.
        _ = pool.build_global();
    }
}

/// By default glibc asks the kernel for every 128 KiB, and gives back each large buffer that is freed.
#[allow(unsafe_code)]
fn grow_heap_in_large_steps() {
    #[cfg(target_env = "gnu")]
    for (setting, bytes) in [(libc::M_TOP_PAD, 16 << 20), (libc::M_MMAP_THRESHOLD, 32 << 20)] {
        // SAFETY: no other thread runs yet, and both values are within the limits that glibc documents.
        unsafe { libc::mallopt(setting, bytes) };
    }
}
