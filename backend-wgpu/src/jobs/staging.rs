//! The steps that all factorizations share, by `linalg/staging.wgsl`.

use ndkeel_core::{DType, Result};

use super::JobPlanner;
use crate::element::ElementType;
use crate::kernel::KernelCall;
use crate::view::DeviceView;

/// From this many elements in a matrix, it pays to wait and see whether it is finite before queueing its steps.
const WORTH_A_WAIT: usize = 1 << 20;

/// How a factorization takes its input.
#[derive(Clone, Copy)]
pub struct StagingOptions {
    pub is_hermitian: bool,
    /// Whether the matrix is scaled by a power of two, to a peak near 1.
    pub scales: bool,
}

/// Matrices that have been copied to where they are factored.
pub struct StagedMatrices {
    /// `[count]`: each matrix's largest exponent, as `linalg/staging.wgsl` encodes it.
    pub levels: DeviceView,
    /// False if the host knows that no matrix is finite.
    pub has_work: bool,
}

/// The threads that share a column of this length.
pub fn team_for(len: usize) -> usize {
    match len {
        ..=32 => 1,
        33..=1024 => 32,
        _ => 256,
    }
}

pub fn staging_kernel(entry: &'static str, dtype: DType) -> KernelCall {
    KernelCall::new(&["linalg/staging"], entry, dtype)
}

impl JobPlanner<'_> {
    /// Runs a staging kernel with a thread for each element of `matrices`.
    pub(super) fn for_elements(&self, kernel: KernelCall, matrices: &DeviceView) -> Result<()> {
        let [_, rows, columns] = matrices.dims();
        self.for_items(kernel.argument("rows", rows).argument("columns", columns), matrices.layout.size())
    }

    pub(super) fn zeroed_words(&self, count: usize) -> Result<DeviceView> {
        let words = self.scratch(ElementType::WORD, &[count])?;
        self.for_items(staging_kernel("clear", DType::U32).write("words", &words), count)?;
        Ok(words)
    }

    /// Copies `a` to `work`, and writes `status`.
    pub(super) fn stage(
        &self,
        dtype: DType,
        how: StagingOptions,
        [a, work, status]: [&DeviceView; 3],
    ) -> Result<StagedMatrices> {
        let [count, rows, columns] = a.dims();
        let levels = self.zeroed_words(count)?;
        let reading = |entry| staging_kernel(entry, dtype).read("a", a).argument("is_hermitian", how.is_hermitian);
        self.for_elements(reading("find_levels").counters("levels", &levels), a)?;
        let kernel = reading("stage").read("levels", &levels).write("work", work).write("status", status);
        self.for_elements(kernel.argument("scales", how.scales), a)?;
        let has_work = rows * columns < WORTH_A_WAIT || self.words_on_host(status)?.contains(&0);
        Ok(StagedMatrices { levels, has_work })
    }

    /// Downloads dense words, and so waits for the device.
    pub(super) fn words_on_host(&self, words: &DeviceView) -> Result<Vec<u32>> {
        let mut host = vec![0; words.layout.size()];
        let offset = words.layout.offset * size_of::<u32>();
        self.gpu.download(&words.storage, offset, bytemuck::cast_slice_mut(&mut host))?;
        Ok(host)
    }

    /// Fills the outputs of failed matrices with NaN.
    pub(super) fn fill_failed_with_nan(
        &self,
        dtype: DType,
        status: &DeviceView,
        outputs: &[&DeviceView],
    ) -> Result<()> {
        let kernel = staging_kernel("fill_failed_with_nan", dtype).read("status", status);
        outputs.iter().try_for_each(|out| self.for_elements(kernel.clone().write("out", out), out))
    }
}
