//! The `-j` flag that the commands share.

use std::num::NonZeroUsize;

use irmill_driver::STACK_BYTES;

#[derive(clap::Args)]
pub struct Threads {
    /// Use N threads [default: all cores]
    #[arg(short = 'j', long = "jobs", value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

impl Threads {
    pub fn count(&self) -> usize {
        self.jobs
            .or_else(|| std::thread::available_parallelism().ok())
            .map_or(1, NonZeroUsize::get)
    }

    /// A pool with this thread as one of its workers.
    fn pool(&self) -> rayon::ThreadPoolBuilder {
        // The allocator turns huge pages off for the whole process, which the programs that we run
        // should not inherit.
        #[cfg(target_os = "linux")]
        let _ = rustix::thread::disable_transparent_huge_pages(false);
        rayon::ThreadPoolBuilder::new()
            .num_threads(self.count())
            .stack_size(STACK_BYTES)
            .use_current_thread()
    }

    /// Starts the threads for the rest of the process.
    pub fn start(&self) {
        // If threads cannot be had, the pool that starts on first use makes do with what there is.
        _ = self.pool().build_global();
    }

    /// Does work on threads that are gone afterwards. Under a program that runs in this process,
    /// they would take its signals, and keep it alive after its own last thread.
    pub fn only_during<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        let mut threads = Vec::new();
        let spawn = |worker: rayon::ThreadBuilder| {
            threads.push(
                std::thread::Builder::new()
                    .stack_size(STACK_BYTES)
                    .spawn(|| worker.run())?,
            );
            Ok(())
        };
        let result = match self.pool().spawn_handler(spawn).build() {
            Ok(pool) => pool.install(work),
            Err(_) => work(),
        };
        for thread in threads {
            _ = thread.join();
        }
        // Rayon's queues keep a record for this thread, whose destructor allocates. If the program
        // ends by `pthread_exit`, that runs after the allocator's own, and crashes it. A record that is
        // still in use is never destroyed.
        std::mem::forget(crossbeam_epoch::pin());
        result
    }
}
