//! Starts rayon's global pool with the threads that there is room for, and does without it if none can start.

use std::error::Error;
use std::num::NonZero;
use std::sync::LazyLock;
use std::{env, io, panic, thread};

use rayon::{ThreadBuilder, ThreadPoolBuilder};

use super::room::{Claim, address_room};

/// Rust's default size of a thread's stack.
const STACK_BYTES: usize = 2 << 20;
/// The addresses that glibc reserves for each thread's heap.
const ARENA_BYTES: usize = 64 << 20;

/// How many threads share the caller's work. After this call, rayon works on the calling thread.
///
/// It starts the global pool if need be, so call it only for work that is worth sharing: until then, the program may
/// still configure that pool. If its threads cannot start, the caller becomes a pool of one for good.
pub fn threads() -> usize {
    static HAS_GLOBAL_POOL: LazyLock<bool> = LazyLock::new(start_global_pool);
    if rayon::current_thread_index().is_none() && !*HAS_GLOBAL_POOL {
        std::mem::forget(ThreadPoolBuilder::new().num_threads(1).use_current_thread().build());
    }
    rayon::current_num_threads()
}

/// How many more threads would leave three quarters of the free addresses to the data.
pub fn affordable_threads() -> usize {
    usize::try_from(address_room() / 4).unwrap_or(usize::MAX) / (STACK_BYTES + ARENA_BYTES)
}

fn start_global_pool() -> bool {
    let asked_for = env::var("RAYON_NUM_THREADS").ok().and_then(|count| count.parse().ok());
    let wanted = asked_for.or_else(|| thread::available_parallelism().ok()).map_or(1, NonZero::get);
    let spawn = |worker: ThreadBuilder| {
        // A thread whose stack only just fits would abort on its first allocation.
        let _stack = Claim::addresses(STACK_BYTES).map_err(io::Error::other)?;
        thread::Builder::new().spawn(|| worker.run()).map(drop)
    };
    let pool = ThreadPoolBuilder::new().num_threads(wanted.min(affordable_threads()).max(1)).spawn_handler(spawn);
    match pool.build_global() {
        Ok(()) => true,
        Err(error) if error.source().is_some() => false,
        // The program has already tried to build the pool, and only a panic tells whether that failed.
        Err(_) => panic::catch_unwind(rayon::current_num_threads).is_ok(),
    }
}
