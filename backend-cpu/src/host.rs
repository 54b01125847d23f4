//! The host's processors, caches and memory.

use std::num::NonZero;
use std::sync::LazyLock;

use ndkeel_core::Error;
use ndkeel_core::backend::host::capacity;
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

/// How many threads the machine runs at once. Unlike the size of the current pool, it is the same for every caller.
pub fn threads() -> usize {
    static THREADS: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZero::get));
    *THREADS
}

/// The processor in words, such as "AMD EPYC, 16 threads".
pub fn description() -> &'static str {
    static DESCRIPTION: LazyLock<String> = LazyLock::new(|| {
        let system = System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
        let brand = system.cpus().first().map(|cpu| cpu.brand().trim()).filter(|brand| !brand.is_empty());
        let plural = if threads() == 1 { "" } else { "s" };
        format!("{}, {} thread{plural}", brand.unwrap_or(std::env::consts::ARCH), threads())
    });
    &DESCRIPTION
}

/// Physical memory, or less under a limit on the process or its control group.
pub fn total_memory() -> u64 {
    // Where the platform does not tell, only the allocator can refuse.
    Some(memory().total_memory()).filter(|&total| total > 0).unwrap_or(isize::MAX as u64).min(capacity())
}

/// The error for an allocation that the system has refused.
pub fn out_of_memory(bytes: usize) -> Error {
    Error::out_of_memory("the host", bytes as u64, memory().available_memory())
}

/// The last-level caches of all processors together, counted as faer counts them, or a generous guess.
pub fn cache_bytes() -> usize {
    const GUESS: usize = 256 << 20;
    let read = |index: usize, name: &str| {
        std::fs::read_to_string(format!("/sys/devices/system/cpu/cpu0/cache/index{index}/{name}")).ok()
    };
    let sharers = |index| {
        let mask = read(index, "shared_cpu_map")?;
        NonZero::new(mask.chars().filter_map(|digit| digit.to_digit(16)).map(|bits| bits.count_ones() as usize).sum())
    };
    let for_each_core = |index| {
        let kib: usize = read(index, "size")?.trim().strip_suffix('K')?.parse().ok()?;
        Some((kib << 10) / sharers(index)? * sharers(0)?.get())
    };
    let all_cores = for_each_core(3).unwrap_or(0) * System::physical_core_count().unwrap_or_else(threads);
    for_each_core(2).map_or(GUESS, |second_level| all_cores.max(4 * second_level))
}

fn memory() -> System {
    System::new_with_specifics(RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram()))
}
