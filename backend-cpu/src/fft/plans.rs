//! The cache of FFT plans.

use std::any::{Any, TypeId};
use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use ndkeel_core::Result;
use ndkeel_core::backend::host::Claim;
use ndkeel_core::backend::{Charge, Memory};
use num_complex::Complex;
use parking_lot::Mutex;
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};
use rustfft::{Fft, FftDirection, FftNum, FftPlanner};

const MAX_PLANS: usize = 32;
/// The most that the cached plans hold together. The newest stays even if it is larger.
const MAX_BYTES: usize = 256 << 20;

/// A transform, which counts against the budget until both the cache and its users have let go of it.
pub struct CachedFft<F: ?Sized> {
    pub transform: Arc<F>,
    _charge: Charge,
}

/// The plans used most recently. The planners themselves are not kept, since they never forget a length.
#[derive(Default)]
pub struct FftPlanCache {
    /// The most recent first.
    entries: Mutex<VecDeque<Entry>>,
}

struct Entry {
    key: (TypeId, usize, FftDirection),
    bytes: usize,
    plan: Arc<dyn Any + Send + Sync>,
}

impl FftPlanCache {
    pub fn complex<T: FftNum>(
        &self,
        memory: &Memory,
        n: usize,
        way: FftDirection,
    ) -> Result<Arc<CachedFft<dyn Fft<T>>>> {
        self.get(memory, n, way, footprint::<T>(n), || FftPlanner::new().plan_fft(n, way))
    }

    pub fn real_forward<T: FftNum>(&self, memory: &Memory, n: usize) -> Result<Arc<CachedFft<dyn RealToComplex<T>>>> {
        self.get(memory, n, FftDirection::Forward, real_footprint::<T>(n), || RealFftPlanner::new().plan_fft_forward(n))
    }

    pub fn real_inverse<T: FftNum>(&self, memory: &Memory, n: usize) -> Result<Arc<CachedFft<dyn ComplexToReal<T>>>> {
        self.get(memory, n, FftDirection::Inverse, real_footprint::<T>(n), || RealFftPlanner::new().plan_fft_inverse(n))
    }

    pub fn clear(&self) {
        self.entries.lock().clear();
    }

    fn get<F: ?Sized + Send + Sync + 'static>(
        &self,
        memory: &Memory,
        length: usize,
        direction: FftDirection,
        bytes: usize,
        build: impl FnOnce() -> Arc<F>,
    ) -> Result<Arc<CachedFft<F>>> {
        let key = (TypeId::of::<F>(), length, direction);
        let cached = self.entries.lock().iter().find(|entry| entry.key == key).map(|entry| entry.plan.clone());
        // Not under the lock: reserving may call `clear`, and planning is slow.
        let plan = match cached.and_then(|plan| plan.downcast().ok()) {
            Some(plan) => plan,
            None => {
                let charge = memory.reserve_cached(bytes)?;
                // rustfft aborts if it cannot allocate, and transforms a convolution's kernel in copies of its own.
                let _claim = memory.with_room(|| Claim::memory(bytes.saturating_mul(2)))?;
                Arc::new(CachedFft { _charge: charge, transform: build() })
            }
        };

        let mut entries = self.entries.lock();
        entries.retain(|entry| entry.key != key);
        entries.truncate(MAX_PLANS - 1);
        while !entries.is_empty() && bytes + entries.iter().map(|entry| entry.bytes).sum::<usize>() > MAX_BYTES {
            entries.pop_back();
        }
        entries.push_front(Entry { key, bytes, plan: plan.clone() });
        Ok(plan)
    }
}

impl fmt::Debug for FftPlanCache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} plans", self.entries.lock().len())
    }
}

/// An estimate from above of the bytes in a complex plan, which rustfft does not tell.
///
/// Small factors need about a twiddle for each element. The product of the others goes through a convolution of up to
/// three times its size, with a kernel and twiddles of its own.
fn footprint<T>(length: usize) -> usize {
    let mut rough = length;
    for factor in [2, 3, 5, 7, 11] {
        while rough.is_multiple_of(factor) {
            rough /= factor;
        }
    }
    (length + length / 4)
        .saturating_add(rough.saturating_mul(7))
        .saturating_add(64)
        .saturating_mul(size_of::<Complex<T>>())
}

/// An even real transform is a complex one of half the length, with a twiddle for every fourth element.
fn real_footprint<T>(length: usize) -> usize {
    if length.is_multiple_of(2) {
        footprint::<T>(length / 2).saturating_add(length / 4 * size_of::<Complex<T>>())
    } else {
        footprint::<T>(length)
    }
}
