//! Every size limit of the hardware and of NVIDIA's routines, and the only way to narrow a size.

use ndkeel_core::{Error, ErrorKind, Result};

/// The most blocks along x and y, on every architecture since Kepler.
pub const GRID: [usize; 2] = [(1 << 31) - 1, 65_535];

/// The shared memory that a kernel for all cards may ask for. Turing has 64 KiB, and kernels declare a little besides.
pub const SHARED_BYTES: usize = 60 << 10;

/// The most matrices in one call of a batched routine. Several put the batch on the grid's y or z.
pub const BATCH: usize = 32_768;

/// The most elements in one call of a routine that has only a 32-bit form.
pub const ELEMENTS_32: usize = (1 << 31) - 1;

/// The most results of one product with a vector. Before CUDA 13.4, a transposed one faults past 2³¹ (NVIDIA bug
/// 6207926).
pub const GEMV_RESULTS: usize = if cfg!(test) { 1000 } else { 1 << 30 };

/// The most elements in the whole columns that one LU call covers. This crate's own tests reach it with small matrices.
pub const LU_PANEL_ELEMENTS: usize = if cfg!(test) { 1 << 16 } else { ELEMENTS_32 };

/// The most elements in one cuFFT call, unless a single transform has more. Past 2³² it refuses many lengths, and its
/// scratch grows with the call.
pub const FFT_ELEMENTS: usize = 1 << 30;

/// The most elements of an SVD by QR iteration. cuSOLVER is reported to be silently wrong at 19,000², and right at
/// 18,900².
pub const SVD_ELEMENTS: usize = 18_900 * 18_900;

/// The largest eigenproblem. cuSOLVER is reported to refuse larger ones, although its signature is 64-bit.
pub const EIGH_SIZE: usize = 32_768;

/// The largest general eigenproblem: the last whose elements can be counted in 32 bits. cuSOLVER states no limit, but
/// those of its other 64-bit routines are below what their signatures allow.
pub const EIG_SIZE: usize = ELEMENTS_32.isqrt();

/// A size as a narrower type, or an error that says `what` it counts.
pub fn narrow<N: TryFrom<usize>>(size: usize, what: &str) -> Result<N> {
    let too_many = |_| format!("{size} {what} do not fit the {} bits that CUDA has for them", 8 * size_of::<N>());
    N::try_from(size).map_err(|error| Error::new(ErrorKind::SizeLimit, too_many(error)))
}

/// A size for a 64-bit routine. Every size in a job fits an `isize`.
pub fn to_i64(size: usize) -> i64 {
    size.cast_signed() as i64
}

/// Refuses a size past one of cuSOLVER's limits. `what` names what the size counts.
pub fn at_most(size: usize, limit: usize, what: &str) -> Result<()> {
    if size > limit {
        let message = format!("{size} {what} are past cuSOLVER's limit of {limit}; use a smaller problem, or the CPU");
        return Err(Error::new(ErrorKind::SizeLimit, message));
    }
    Ok(())
}

/// `0..count` in runs of at most `most`, as `(first, length)`.
pub fn runs(count: usize, most: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..count).step_by(most).map(move |first| (first, most.min(count - first)))
}

/// How many matrices of so many `elements` may go into one call of a batched 32-bit routine.
pub fn max_batch(elements: usize) -> usize {
    (ELEMENTS_32 / elements).clamp(1, BATCH)
}

/// How many `n` × `n` eigenproblems may go into one batched call. Its workspace, which is many times the input, is
/// counted in 32 bits too.
pub fn max_eigh_batch(n: usize) -> usize {
    max_batch(16 * n * n)
}
