//! Room for the buffer in which faer's matrix product packs its operands.
//!
//! Each thread allocates one at its first product and keeps it, and the process aborts if that fails. It spans twice
//! the last-level caches of the whole machine, so it can take gigabytes of addresses, though little of it is touched.

use std::cell::Cell;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use faer::{Accum, MatMut, MatRef, Par};
use ndkeel_core::Result;
use ndkeel_core::backend::host::{Claim, address_room};

use crate::host;

/// A product of up to this many multiplications packs nothing.
pub const UNPACKED: usize = 16 * 16 * 16;

fn buffer_bytes() -> usize {
    static BYTES: LazyLock<usize> = LazyLock::new(|| 2 * host::cache_bytes() + (4 << 20));
    *BYTES
}

/// Makes faer allocate this thread's buffer now, while that is known to fit.
pub fn allocate_on_this_thread() -> Result<()> {
    const N: usize = 17;
    thread_local! {
        static IS_ALLOCATED: Cell<bool> = const { Cell::new(false) };
    }
    if !IS_ALLOCATED.get() {
        let _claim = Claim::addresses(buffer_bytes())?;
        let (zeros, mut product) = ([0.0f32; N * N], [0.0; N * N]);
        let zeros = MatRef::from_column_major_slice(&zeros, N, N);
        let product = MatMut::from_column_major_slice_mut(&mut product, N, N);
        faer::linalg::matmul::matmul(product, Accum::Replace, zeros, zeros, 1.0, Par::Seq);
        IS_ALLOCATED.set(true);
    }
    Ok(())
}

/// Room for the buffers that these `threads` may still lack, if that leaves as much again for the work itself.
pub fn claim_for(threads: usize) -> Option<Claim> {
    /// The workers of rayon's global pool that are known to have their buffers.
    static EQUIPPED: AtomicUsize = AtomicUsize::new(0);
    let is_global = rayon::current_thread_index().is_none();
    let bytes = threads.saturating_sub(if is_global { EQUIPPED.load(Relaxed) } else { 0 }) * buffer_bytes();
    let claim = Claim::addresses(bytes).ok().filter(|_| address_room() >= bytes as u64)?;
    if is_global && bytes > 0 {
        // A broadcast visits each worker once, so it counts none twice.
        let counted = AtomicUsize::new(0);
        rayon::spawn_broadcast(move |_| {
            if allocate_on_this_thread().is_ok() {
                EQUIPPED.fetch_max(counted.fetch_add(1, Relaxed) + 1, Relaxed);
            }
        });
    }
    Some(claim)
}
