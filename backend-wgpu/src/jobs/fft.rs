//! Fourier transforms of any length. The device makes its tables anew for each, so there are no plans to cache.

use ndkeel_core::backend::job::{Fft, FftKind};
use ndkeel_core::{DType, Result};

use super::{JobPlanner, THREADS};
use crate::element::ElementType;
use crate::kernel::KernelCall;
use crate::view::DeviceView;

/// Each radix, with the function of its butterfly.
const RADICES: [(usize, &str); 6] =
    [(16, "dft16"), (4, "dft4"), (2, "dft2"), (3, "dft_odd"), (5, "dft_odd"), (7, "dft_odd")];
/// The points of each thread, in the kernel that keeps rows in workgroup memory.
const POINTS_PER_THREAD: usize = 16;

/// The radix of each stage for a length, as far as its prime factors are among [`RADICES`].
fn stages(mut n: usize) -> Vec<(usize, &'static str)> {
    let mut stages = Vec::new();
    for stage in RADICES {
        while n.is_multiple_of(stage.0) {
            n /= stage.0;
            stages.push(stage);
        }
    }
    stages
}

/// The length of the transforms that run for one of length `n`: that itself, or else the length of Bluestein's.
fn padded_length(n: usize) -> usize {
    let is_smooth = stages(n).iter().map(|stage| stage.0).product::<usize>() == n;
    if is_smooth { n } else { (2 * n - 1).next_power_of_two() }
}

/// Plans complex transforms of one dtype in one direction.
#[derive(Clone, Copy)]
struct ComplexFft<'a> {
    planner: &'a JobPlanner<'a>,
    dtype: DType,
    is_inverse: bool,
}

impl JobPlanner<'_> {
    pub fn fft(&self, job: &Fft) -> Result<()> {
        let (is_real, is_inverse) = match job.kind {
            FftKind::Forward => (false, false),
            FftKind::Inverse => (false, true),
            FftKind::RealForward => (true, false),
            FftKind::RealInverse => (true, true),
        };
        let transform = ComplexFft { planner: self, dtype: job.out.dtype().complex(), is_inverse };
        let (mut input, out) = (DeviceView::numbers(&job.input)?, DeviceView::numbers(&job.out)?);
        let mut axes = 1..out.shape().len();
        if is_real {
            let last = axes.next_back().unwrap_or(0);
            let rows =
                |view: &DeviceView| view.reshaped(&[view.layout.size() / view.shape()[last], view.shape()[last]]);
            let n = job.lengths[job.lengths.len() - 1];
            let scratch_bytes = if n.is_multiple_of(2) { n / 2 } else { n } * transform.dtype.size();
            self.in_batches(&[rows(&input), rows(&out)], scratch_bytes, |[input, out]| {
                if is_inverse { transform.to_real_rows(&input, &out) } else { transform.of_real_rows(&input, &out) }
            })?;
            input = out.clone();
        }
        for axis in axes.rev() {
            let (outer, rest) = out.shape().split_at(axis);
            let shape = [outer.iter().product(), rest[0], rest[1..].iter().product()];
            transform.along_middle_axis(&input.reshaped(&shape), &out.reshaped(&shape))?;
            input = out.clone();
        }
        Ok(())
    }
}

impl ComplexFft<'_> {
    fn kernel(self, file: &'static str, entry: &'static str) -> KernelCall {
        KernelCall::new(&[file, "fft/butterflies"], entry, self.dtype)
    }

    fn scratch(self, shape: &[usize]) -> Result<DeviceView> {
        self.planner.scratch(ElementType::number(self.dtype), shape)
    }

    /// Runs a kernel of `fft/pointwise.wgsl`.
    fn pointwise(self, kernel: KernelCall, n: usize, out: &DeviceView) -> Result<()> {
        let [_, len, inner] = out.dims();
        let kernel = kernel.write("out", out).argument("n", n).argument("len", len).argument("inner", inner);
        self.planner.for_items(kernel, out.layout.size())
    }

    fn convert(self, entry: &'static str, n: usize, source: &DeviceView, out: &DeviceView) -> Result<()> {
        self.pointwise(self.kernel("fft/pointwise", entry).read("source", source), n, out)
    }

    fn table(self, entry: &'static str, n: usize, len: usize) -> Result<DeviceView> {
        let table = self.scratch(&[1, len, 1])?;
        self.pointwise(self.kernel("fft/pointwise", entry), n, &table).map(|()| table)
    }

    fn of_real_rows(self, signal: &DeviceView, out: &DeviceView) -> Result<()> {
        let [rows, n] = signal.dims();
        if let Some(packed) = signal.paired(out.element) {
            let spectrum = self.scratch(packed.shape())?;
            self.along_middle_axis(&packed.repeated(2, 1), &spectrum.repeated(2, 1))?;
            return self.convert("unpack_real_spectrum", n, &spectrum, out);
        }
        let full = self.scratch(&[rows, n, 1])?;
        self.convert("widen", n, signal, &full)?;
        self.along_middle_axis(&full, &full)?;
        self.planner.copy(self.dtype, &full.reshaped(&[rows, n]).narrowed(1, 0..n / 2 + 1), out)
    }

    fn to_real_rows(self, spectrum: &DeviceView, out: &DeviceView) -> Result<()> {
        let [rows, n] = out.dims();
        if let Some(packed) = out.paired(spectrum.element).map(|packed| packed.repeated(2, 1)) {
            self.convert("pack_real_spectrum", n, spectrum, &packed)?;
            return self.along_middle_axis(&packed, &packed);
        }
        let full = self.scratch(&[rows, n, 1])?;
        self.convert("mirror_spectrum", n, spectrum, &full)?;
        self.along_middle_axis(&full, &full)?;
        self.planner.copy(self.dtype, &full.reshaped(&[rows, n]).leading_parts(out.element), out)
    }

    /// Transforms the middle axis of dense `[outer, n, inner]`. `source` may be `out`.
    fn along_middle_axis(self, source: &DeviceView, out: &DeviceView) -> Result<()> {
        let [_, n, inner] = out.dims();
        let len = padded_length(n);
        let (operands, scratch_bytes) = ([source.clone(), out.clone()], len * inner * self.dtype.size());
        if len == n {
            return self.planner.in_batches(&operands, scratch_bytes, |[source, out]| self.stockham(&source, &out));
        }
        // Bluestein: jk = (j² + k² − (k − j)²) / 2 makes the transform a convolution with a chirp.
        let (forward, inverse) = (Self { is_inverse: false, ..self }, Self { is_inverse: true, ..self });
        let (chirp, response) = (self.table("fill_chirp", n, len)?, self.scratch(&[1, len, 1])?);
        forward.stockham(&chirp, &response)?;
        self.planner.in_batches(&operands, scratch_bytes, |[source, out]| {
            let padded = self.scratch(&[out.shape()[0], len, inner])?;
            let modulate = |source, factors, [swaps_source, swaps_out]: [bool; 2], is_response: bool| {
                (self.kernel("fft/pointwise", "modulate").read("source", source).read("factors", factors))
                    .argument("swaps_source", swaps_source)
                    .argument("swaps_out", swaps_out)
                    .argument("conjugates", is_response)
                    .argument("halvings", if is_response { len.ilog2() } else { 0 })
            };
            self.pointwise(modulate(&source, &chirp, [self.is_inverse, false], false), n, &padded)?;
            forward.stockham(&padded, &padded)?;
            // The chirp is symmetric, so the transform of its conjugate is the conjugate of its transform.
            self.pointwise(modulate(&padded, &response, [false; 2], true), len, &padded)?;
            inverse.stockham(&padded, &padded)?;
            self.pointwise(modulate(&padded, &chirp, [false, self.is_inverse], false), n, &out)
        })
    }

    /// Transforms the middle axis, whose length must be the product of its [`stages`].
    fn stockham(self, source: &DeviceView, out: &DeviceView) -> Result<()> {
        let ([_, n, inner], total) = (out.dims(), out.layout.size());
        let stockham_kernel = |entry, roots: &DeviceView, source: &DeviceView, out: &DeviceView| {
            let kernel = self.kernel("fft/stockham", entry).read("roots", roots).read("source", source);
            kernel.write("out", out).argument("n", n).argument("is_inverse", self.is_inverse)
        };
        let room = self.planner.gpu.adapter.limits.max_compute_workgroup_storage_size as usize / self.dtype.size();
        let points = (1 << room.ilog2()).min(POINTS_PER_THREAD * THREADS);
        if inner == 1 && n.is_power_of_two() && (4..=points).contains(&n) {
            let kernel = stockham_kernel("transform_rows", &self.table("fill_twiddles", n, 2 * n)?, source, out);
            let kernel = kernel.argument("total", total).constant("THREADS", points / POINTS_PER_THREAD);
            return self.planner.gpu.launch(kernel, total.div_ceil(points));
        }

        // Stages alternate between `out` and scratch, and end in `out`. Only a lone stage can work in place.
        let (stages, roots) = (stages(n), self.table("fill_roots", n, n)?);
        let spare = if stages.len() > 1 { self.scratch(out.shape())? } else { out.clone() };
        let (mut from, mut span) = (source.clone(), 1);
        if stages.is_empty() || (stages.len() % 2 == 1 && stages.len() > 1 && source.is_same_as(out)) {
            self.planner.copy(self.dtype, &source.reshaped(&[total]), &spare.reshaped(&[total]))?;
            from = spare.clone();
        }
        for (done, &(radix, butterfly)) in stages.iter().enumerate() {
            let to = if (stages.len() - done) % 2 == 1 { out } else { &spare };
            let kernel = (stockham_kernel("merge_stage", &roots, &from, to)
                .constant("RADIX", radix)
                .alias("butterfly", butterfly))
            .argument("inner", inner)
            .argument("span", span);
            self.planner.for_items(kernel, total / radix)?;
            (from, span) = (to.clone(), span * radix);
        }
        Ok(())
    }
}
