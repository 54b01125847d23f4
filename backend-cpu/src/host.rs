//! What the machine has to offer.

use std::num::NonZero;
use std::sync::LazyLock;

use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

/// How many threads the machine runs at once. Unlike the size of the current pool, it is the same for every caller.
pub fn threads() -> usize {
    static THREADS: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZero::get));
    *THREADS
}

/// Such as "AMD EPYC, 16 threads".
pub fn description() -> &'static str {
    static DESCRIPTION: LazyLock<String> = LazyLock::new(|| {
        let system = System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
        let brand = system.cpus().first().map(|cpu| cpu.brand().trim()).filter(|brand| !brand.is_empty());
        let plural = if threads() == 1 { "" } else { "s" };
        format!("{}, {} thread{plural}", brand.unwrap_or(std::env::consts::ARCH), threads())
    });
    &DESCRIPTION
}

/// Physical memory, capped by the container's limit: beyond either, the system kills instead of refusing.
pub fn total_memory() -> u64 {
    let system = memory();
    if system.total_memory() == 0 {
        // The platform does not tell, so only the allocator can refuse.
        return isize::MAX as u64;
    }
    system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory).min(system.total_memory())
}

/// The memory that the system could hand out now.
pub fn free_memory() -> u64 {
    memory().available_memory()
}

fn memory() -> System {
    System::new_with_specifics(RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram()))
}
