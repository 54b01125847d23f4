//! Fourier transforms of any length. The device makes its tables anew for each, so there are no plans to cache.

use ndkeel_core::backend::job::{Fft, FftKind};
use ndkeel_core::{DType, Error, ErrorKind, Result};

use super::{Planner, THREADS};
use crate::kernel::Kernel;
use crate::region::{Element, Region};

const RADICES: [(usize, &str); 6] =
    [(16, "dft16"), (4, "dft4"), (2, "dft2"), (3, "dft_odd"), (5, "dft_odd"), (7, "dft_odd")];
/// In the kernel that keeps rows in workgroup memory.
const POINTS_PER_THREAD: usize = 16;

/// The stages for a length, unless it has a larger prime factor.
fn stages(mut n: usize) -> Option<Vec<(usize, &'static str)>> {
    let mut stages = Vec::new();
    for stage in RADICES {
        while n.is_multiple_of(stage.0) {
            n /= stage.0;
            stages.push(stage);
        }
    }
    (n == 1).then_some(stages)
}

/// The length of the transforms that run for one of length `n`.
fn padded_length(n: usize) -> usize {
    if stages(n).is_some() { n } else { (2 * n - 1).next_power_of_two() }
}

/// One direction of complex transforms.
#[derive(Clone, Copy)]
struct Transform<'a> {
    planner: &'a Planner<'a>,
    dtype: DType,
    is_inverse: bool,
}

impl Planner<'_> {
    pub fn fft(&self, job: &Fft) -> Result<()> {
        let is_inverse = matches!(job.kind, FftKind::Inverse | FftKind::RealInverse);
        let transform = Transform { planner: self, dtype: job.out.dtype().complex(), is_inverse };
        let (mut input, out) = (Region::numbers(&job.input)?, Region::numbers(&job.out)?);
        let mut axes = 1..out.shape().len();
        if !matches!(job.kind, FftKind::Forward | FftKind::Inverse) {
            let last = axes.next_back().unwrap_or(0);
            let rows =
                |region: &Region| region.reshaped(&[region.layout.size() / region.shape()[last], region.shape()[last]]);
            let n = job.lengths[job.lengths.len() - 1];
            let scratch_bytes = if n.is_multiple_of(2) { n / 2 } else { n } * transform.dtype.size();
            self.in_batches(&[rows(&input), rows(&out)], scratch_bytes, |[input, out]| match job.kind {
                FftKind::RealForward => transform.of_real_rows(&input, &out),
                FftKind::RealInverse => transform.to_real_rows(&input, &out),
                other => Err(Error::new(ErrorKind::Unsupported, format!("the wgpu backend has no FFT {other:?}"))),
            })?;
            input = out.clone();
        }
        for axis in axes.rev() {
            let (outer, rest) = out.shape().split_at(axis);
            let shape = [outer.iter().product(), rest[0], rest[1..].iter().product()];
            transform.along_middle(&input.reshaped(&shape), &out.reshaped(&shape))?;
            input = out.clone();
        }
        Ok(())
    }
}

impl Transform<'_> {
    fn kernel(self, file: &'static str, entry: &'static str) -> Kernel {
        Kernel::new(&[file, "fft/butterflies"], entry, self.dtype)
    }

    fn scratch(self, shape: &[usize]) -> Result<Region> {
        self.planner.scratch(Element::number(self.dtype), shape)
    }

    /// Runs a kernel of `fft/pointwise.wgsl`.
    fn pointwise(self, kernel: Kernel, n: usize, out: &Region) -> Result<()> {
        let [_, len, inner] = out.dims();
        let kernel = kernel.write("out", out).argument("n", n).argument("len", len).argument("inner", inner);
        self.planner.for_items(kernel, out.layout.size())
    }

    fn convert(self, entry: &'static str, n: usize, source: &Region, out: &Region) -> Result<()> {
        self.pointwise(self.kernel("fft/pointwise", entry).read("source", source), n, out)
    }

    fn table(self, entry: &'static str, n: usize, len: usize) -> Result<Region> {
        let table = self.scratch(&[1, len, 1])?;
        self.pointwise(self.kernel("fft/pointwise", entry), n, &table).map(|()| table)
    }

    fn of_real_rows(self, signal: &Region, out: &Region) -> Result<()> {
        let [rows, n] = signal.dims();
        if let Some(packed) = signal.paired(out.element) {
            let spectrum = self.scratch(packed.shape())?;
            self.along_middle(&packed.repeated(2, 1), &spectrum.repeated(2, 1))?;
            return self.convert("untangle", n, &spectrum, out);
        }
        let full = self.scratch(&[rows, n, 1])?;
        self.convert("widen", n, signal, &full)?;
        self.along_middle(&full, &full)?;
        self.planner.copy(self.dtype, &full.reshaped(&[rows, n]).narrowed(1, 0..n / 2 + 1), out)
    }

    fn to_real_rows(self, spectrum: &Region, out: &Region) -> Result<()> {
        let [rows, n] = out.dims();
        if let Some(packed) = out.paired(spectrum.element).map(|packed| packed.repeated(2, 1)) {
            self.convert("tangle", n, spectrum, &packed)?;
            return self.along_middle(&packed, &packed);
        }
        let full = self.scratch(&[rows, n, 1])?;
        self.convert("mirror_spectrum", n, spectrum, &full)?;
        self.along_middle(&full, &full)?;
        self.planner.copy(self.dtype, &full.reshaped(&[rows, n]).leading_parts(out.element), out)
    }

    /// Transforms the middle axis of dense `[outer, n, inner]`. `source` may be `out`.
    fn along_middle(self, source: &Region, out: &Region) -> Result<()> {
        let [_, n, inner] = out.dims();
        let len = padded_length(n);
        let (operands, scratch_bytes) = ([source.clone(), out.clone()], len * inner * self.dtype.size());
        if len == n {
            return self.planner.in_batches(&operands, scratch_bytes, |[source, out]| self.smooth(&source, &out));
        }
        // Bluestein: jk = (j² + k² − (k − j)²) / 2 makes the transform a convolution with a chirp.
        let (forward, inverse) = (Self { is_inverse: false, ..self }, Self { is_inverse: true, ..self });
        let (chirp, response) = (self.table("fill_chirp", n, len)?, self.scratch(&[1, len, 1])?);
        forward.smooth(&chirp, &response)?;
        self.planner.in_batches(&operands, scratch_bytes, |[source, out]| {
            let padded = self.scratch(&[out.shape()[0], len, inner])?;
            let modulate = |source, factors, [turns_source, turns_out]: [bool; 2], is_response: bool| {
                (self.kernel("fft/pointwise", "modulate").read("source", source).read("factors", factors))
                    .argument("turns_source", turns_source)
                    .argument("turns_out", turns_out)
                    .argument("conjugates", is_response)
                    .argument("halvings", if is_response { len.ilog2() } else { 0 })
            };
            self.pointwise(modulate(&source, &chirp, [self.is_inverse, false], false), n, &padded)?;
            forward.smooth(&padded, &padded)?;
            // The chirp is symmetric, so the transform of its conjugate is the conjugate of its transform.
            self.pointwise(modulate(&padded, &response, [false; 2], true), len, &padded)?;
            inverse.smooth(&padded, &padded)?;
            self.pointwise(modulate(&padded, &chirp, [false, self.is_inverse], false), n, &out)
        })
    }

    /// For a length that has [`stages`].
    fn smooth(self, source: &Region, out: &Region) -> Result<()> {
        let ([_, n, inner], total) = (out.dims(), out.layout.size());
        let stockham = |entry, roots: &Region, source: &Region, out: &Region| {
            let kernel = self.kernel("fft/stockham", entry).read("roots", roots).read("source", source);
            kernel.write("out", out).argument("n", n).argument("is_inverse", self.is_inverse)
        };
        let room = self.planner.gpu.adapter.limits.max_compute_workgroup_storage_size as usize / self.dtype.size();
        let points = (1 << room.ilog2()).min(POINTS_PER_THREAD * THREADS);
        if inner == 1 && n.is_power_of_two() && (4..=points).contains(&n) {
            let kernel = stockham("transform_rows", &self.table("fill_twiddles", n, 2 * n)?, source, out);
            let kernel = kernel.argument("total", total).constant("THREADS", points / POINTS_PER_THREAD);
            return self.planner.gpu.launch(kernel, total.div_ceil(points));
        }

        // Stages alternate between `out` and scratch, and end in `out`. Only a lone stage can work in place.
        let (stages, roots) = (stages(n).unwrap_or_default(), self.table("fill_roots", n, n)?);
        let spare = if stages.len() > 1 { self.scratch(out.shape())? } else { out.clone() };
        let (mut from, mut span) = (source.clone(), 1);
        if stages.is_empty() || (stages.len() % 2 == 1 && stages.len() > 1 && source.is_same_as(out)) {
            self.planner.copy(self.dtype, &source.reshaped(&[total]), &spare.reshaped(&[total]))?;
            from = spare.clone();
        }
        for (done, &(radix, butterfly)) in stages.iter().enumerate() {
            let to = if (stages.len() - done) % 2 == 1 { out } else { &spare };
            let kernel =
                (stockham("merge_stage", &roots, &from, to).constant("RADIX", radix).alias("butterfly", butterfly))
                    .argument("inner", inner)
                    .argument("span", span);
            self.planner.for_items(kernel, total / radix)?;
            (from, span) = (to.clone(), span * radix);
        }
        Ok(())
    }
}
