//! Fourier transforms by cuFFT, with plans and work areas inside the memory budget.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ndkeel_core::backend::job::{Fft, FftKind};
use ndkeel_core::backend::{Charge, Memory, View, even_run, in_shrinking_runs};
use ndkeel_core::{Error, ErrorKind, Result};
use parking_lot::Mutex;

use crate::driver::DevicePtr;
use crate::error::ensure;
use crate::operand::{TempBuffer, ptr_of};
use crate::vendor::{FftPlan, FftPlanKey};
use crate::{CudaBackend, limits};

/// The most plans kept. This bounds the memory that they hold beyond their tables, which cuFFT does not report.
const MAX_PLANS: usize = 32;
/// Older plans are dropped once all plans take more than the budget divided by this.
const BUDGET_SHARE: u64 = 16;

/// The recently used plans, the latest first.
#[derive(Default)]
pub struct FftPlans(Mutex<VecDeque<Arc<ChargedPlan>>>);

/// A plan whose tables count against the memory budget.
struct ChargedPlan {
    plan: FftPlan,
    key: FftPlanKey,
    bytes: usize,
    /// Whether the plan has run forwards, and backwards. cuFFT loads each direction's kernels at its first run.
    has_run: [AtomicBool; 2],
    _charge: Charge,
}

impl FftPlans {
    pub fn clear(&self) {
        let plans = std::mem::take(&mut *self.0.lock());
        // Destroying a plan waits for the device, so it happens outside the lock.
        drop(plans);
    }

    fn find(&self, key: &FftPlanKey) -> Option<Arc<ChargedPlan>> {
        let mut plans = self.0.lock();
        let place = plans.iter().position(|plan| plan.key == *key)?;
        let found = plans.remove(place)?;
        plans.push_front(found.clone());
        Some(found)
    }

    fn insert(&self, plan: Arc<ChargedPlan>, memory: &Memory) {
        let allowance = memory.stats().budget / BUDGET_SHARE;
        let mut plans = self.0.lock();
        let mut held = plan.bytes as u64;
        let fits = |older: &&Arc<ChargedPlan>| {
            held += older.bytes as u64;
            held <= allowance
        };
        let kept = plans.iter().take(MAX_PLANS - 1).take_while(fits).count();
        let evicted = plans.split_off(kept);
        plans.push_front(plan);
        drop(plans);
        drop(evicted);
    }
}

/// An estimate of the tables that a plan keeps on the device.
fn table_bytes(job: &Fft) -> usize {
    let (lengths, dtype, is_real) = (job.lengths, job.input.dtype(), job.input.dtype() != job.out.dtype());
    let is_smooth = |length: usize| {
        (2..=127).fold(length, |mut rest, factor| {
            while rest.is_multiple_of(factor) {
                rest /= factor;
            }
            rest
        }) == 1
    };
    // Any other length is a convolution (Bluestein). Its tables were measured at 4 to 5 elements for each point, and
    // at twice that for real data of odd length.
    let elements = |&length: &usize| match is_smooth(length) {
        true => length.min(1 << 16),
        false if is_real && !length.is_multiple_of(2) => 10 * length,
        false => 6 * length,
    };
    lengths.iter().map(elements).sum::<usize>() * dtype.complex().size()
}

/// The start and the bytes of `count` transforms of a view, from number `first` on.
fn transforms_in<'a>(view: &View<'a>, first: usize, count: usize) -> Result<(DevicePtr<'a>, usize)> {
    let batch = view.shape()[0];
    ensure(first + count <= batch, "a run of transforms lies inside its batch")?;
    let transform_bytes = view.size() / batch * view.dtype().size();
    Ok((ptr_of(view)?.byte_add(first * transform_bytes), count * transform_bytes))
}

impl CudaBackend {
    pub(crate) fn run_fft(&self, job: &Fft) -> Result<()> {
        let batch = job.input.shape()[0];
        let points: usize = job.lengths.iter().product();
        // Equal runs, so that one or two plans serve them all.
        let run = even_run(batch, limits::FFT_ELEMENTS / points);
        // Fewer transforms need a smaller work area. But a run that has begun may have changed its input, so a failure
        // of its own is final.
        let mut outcome = Ok(());
        in_shrinking_runs(batch, run, |first, count| {
            if outcome.is_ok() {
                outcome = self.prepare(job, first, count)?();
            }
            Ok(())
        })?;
        outcome
    }

    /// Gets the plan and the memory for `count` transforms. No data changes until the returned closure is called.
    fn prepare<'a>(
        &'a self,
        job: &Fft<'a>,
        first: usize,
        count: usize,
    ) -> Result<impl FnOnce() -> Result<()> + use<'a>> {
        let (plan, inverse) = (self.plan(job, count)?, job.kind == FftKind::Inverse);
        let work = TempBuffer::new(job.memory, plan.plan.work_bytes())?;
        let (from, from_bytes) = transforms_in(&job.input, first, count)?;
        let (to, to_bytes) = transforms_in(&job.out, first, count)?;
        // cuFFT wants even real data aligned for complex numbers, so misaligned data goes through a copy.
        let aligned_copy = |ptr: DevicePtr, bytes| {
            (!ptr.is_aligned_to(job.input.dtype().complex().size()))
                .then(|| TempBuffer::new(job.memory, bytes))
                .transpose()
        };
        let (aligned_from, aligned_to) = (aligned_copy(from, from_bytes)?, aligned_copy(to, to_bytes)?);
        if !plan.has_run[usize::from(inverse)].load(Ordering::Relaxed) {
            self.context.make_headroom(job.memory, 0)?;
        }
        // SAFETY: the plan is for these transforms, each copy has the size of its original, and all data is aligned.
        Ok(move || unsafe {
            aligned_from.iter().try_for_each(|copy| self.context.copy(copy.ptr(), from, from_bytes))?;
            let input = aligned_from.as_ref().map_or(from, TempBuffer::ptr);
            plan.plan.run(inverse, input, aligned_to.as_ref().map_or(to, TempBuffer::ptr), work.ptr())?;
            plan.has_run[usize::from(inverse)].store(true, Ordering::Relaxed);
            aligned_to.iter().try_for_each(|copy| self.context.copy(to, copy.ptr(), to_bytes))
        })
    }

    fn plan(&self, job: &Fft, count: usize) -> Result<Arc<ChargedPlan>> {
        let key = FftPlanKey::new(job.kind, job.input.dtype(), job.lengths, count)?;
        if let Some(plan) = self.fft_plans.find(&key) {
            return Ok(plan);
        }
        let bytes = table_bytes(job);
        let charge = job.memory.reserve_cached(bytes)?;
        self.context.make_headroom(job.memory, bytes)?;
        let plan = job.memory.with_room(|| FftPlan::new(&self.context, &key)).map_err(|error| match error.kind() {
            // Only at such sizes is a refusal to plan foreseen.
            ErrorKind::Internal if job.lengths.iter().product::<usize>() > limits::FFT_ELEMENTS => {
                let message = format!("lengths {:?} are past cuFFT's limits; pad them to powers of two", job.lengths);
                Error::new(ErrorKind::SizeLimit, format!("{message} ({error})"))
            }
            _ => error,
        })?;
        let plan = Arc::new(ChargedPlan { plan, key, bytes, has_run: Default::default(), _charge: charge });
        self.fft_plans.insert(plan.clone(), job.memory);
        Ok(plan)
    }
}
