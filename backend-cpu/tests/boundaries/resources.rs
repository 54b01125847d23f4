use ndkeel_core::{Array, Complex64, ErrorKind, Result, fft, linalg};
use rayon::prelude::*;

use crate::{cpu, filled, noise};

#[test]
fn what_the_host_cannot_give_is_an_error() -> Result<()> {
    let device = cpu();
    let refusal = || Array::<u8>::zeros(&device, &[1 << 60]).err().map(|error| error.kind());
    assert_eq!(refusal(), Some(ErrorKind::OutOfMemory));
    let backend = ndkeel_cpu::CpuBackend::new();
    for bytes in [1 << 60, usize::MAX] {
        let refusal = ndkeel_core::Backend::alloc(&backend, bytes).err().map(|error| error.kind());
        assert_eq!(refusal, Some(ErrorKind::OutOfMemory));
    }
    Ok(())
}

#[test]
fn scratch_counts_against_the_budget() -> Result<()> {
    let device = cpu();
    let (a, _) = filled(&device, &[1 << 16], noise)?;
    // Room for the input and the output, but not for the pairs of key and position.
    device.set_memory_budget(5 << 18)?;
    assert_eq!(a.argsort(0).err().map(|error| error.kind()), Some(ErrorKind::OutOfMemory));
    assert_eq!(device.memory().in_use, 1 << 19);
    Ok(())
}

#[test]
fn plans_are_counted_bounded_and_trimmed() -> Result<()> {
    let device = cpu();
    device.set_block_caching(false);
    let cached_after = |lengths: std::ops::Range<usize>| {
        for length in lengths {
            fft::fft(&Array::<Complex64>::zeros(&device, &[length])?, 0)?;
        }
        Result::<u64>::Ok(device.memory().cached)
    };
    let full = cached_after(200..232)?;
    assert!(full > 0);
    cached_after(100..200)?;
    assert_eq!(cached_after(200..232)?, full);
    device.trim();
    assert_eq!(device.memory().cached, 0);
    Ok(())
}

#[test]
fn bits_do_not_depend_on_the_callers_pool() -> Result<()> {
    let (a, _) = filled(&cpu(), &[2500, 240], noise)?;
    let work = || -> Result<_> {
        let results =
            [a.sum(..)?, a.sum(0)?, a.cumulative_sum(0)?, a.matrix_transpose()?.matmul(&a)?, linalg::qr(&a)?.r];
        results.iter().map(Array::to_vec).collect::<Result<Vec<_>>>()
    };
    let expected = work()?;
    for threads in [1, 3, 8] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let results = pool.install(|| (0..threads).into_par_iter().map(|_| work()).collect::<Result<Vec<_>>>())?;
        assert!(results.iter().all(|result| *result == expected), "{threads} threads");
    }
    Ok(())
}
