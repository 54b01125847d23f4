//! Transforms along one axis that is too long for the device.
//!
//! A length `n₁ n₂` takes a pass of transforms of length `n₁` and then, recursively, one of length `n₂`. The first
//! stores its result transposed (as in Stockham's algorithm), so the last leaves the bins in order. A length with no
//! factor that fits becomes a convolution whose length is a power of two (Bluestein's algorithm).
//!
//! Each function here may be given the same array as input and output.

use std::f64::consts::PI;
use std::ops::Range;

use super::transform::{TiledFft, TransformKind, longest_lane, pass_memory};
use crate::base::{AxisSet, DType, Result};
use crate::fft::{Norm, Options, complex_to_complex};
use crate::graph::{Lazy, Term};
use crate::runtime::Tensor;
use crate::tiled::engine::{Attempt, HostArray, Lanes, bytes, footprint};

/// Runs a step along one axis, from the lanes of `x` to those of `out`.
pub(super) fn transform(attempt: &Attempt, step: &TiledFft, x: &Lanes, out: &Lanes) -> Result<()> {
    let (n, inverse) = (step.lengths[0], step.kind.is_inverse());
    let axis = LongAxis { attempt, dtype: x.array.dtype.complex(), inverse };
    let scale = step.options.scale(&[n], inverse);
    let resized;
    let x = if let TransformKind::ToReal(_) = step.kind {
        // Twice the real part of the transform of half the bins. Bins 0 and n / 2 count once, and only as real.
        resized = axis.scratch(x, n)?;
        axis.pointwise(&x.shortened(n / 2 + 1), None, &resized, |z, k| {
            ((k * 2.0 % Term::count(n)).equal(0.0)).select(z.real().with_imag(0.0), z.map_parts(|part| part * 2.0))
        })?;
        &resized
    } else if x.len != n {
        resized = axis.scratch(x, n)?;
        axis.pointwise(x, None, &resized, |z, _| z)?;
        &resized
    } else {
        x
    };
    if matches!(step.kind, TransformKind::Forward | TransformKind::Inverse) {
        return axis.transform(x, out, scale);
    }
    let spectrum = axis.scratch(x, n)?;
    axis.transform(x, &spectrum, scale)?;
    axis.pointwise(&spectrum, None, out, |z, _| z)
}

#[derive(Clone, Copy)]
struct LongAxis<'a> {
    attempt: &'a Attempt<'a>,
    dtype: DType,
    inverse: bool,
}

impl LongAxis<'_> {
    /// The unnormalised transform, times `scale`.
    fn transform(&self, x: &Lanes, out: &Lanes, scale: f64) -> Result<()> {
        let (n, longest) = (x.len, longest_lane(self.attempt, self.dtype));
        if n <= longest {
            let factor = Term::parameter(self.dtype.real(), scale);
            return self.pass(x, out, |z, _| Ok(z.map_parts(|part| part * &factor)));
        }
        // Factors near the root leave the most lanes in a tile, and so the longest runs to copy.
        let Some(n1) = (2..=longest.min(n.isqrt())).rfind(|factor| n.is_multiple_of(*factor)) else {
            return self.convolve(x, out, scale);
        };
        let Lanes { outer, inner, .. } = *x;
        let (n2, between) = (n / n1, self.scratch(x, n)?.array);
        let columns = Lanes::new(&x.array, [outer, n1, n2 * inner]);
        self.pass(&columns, &Lanes::new(&between, [outer * n2, n1, inner]), |z, lanes| {
            let lanes = Tensor::positions(self.attempt.device(), lanes.len(), lanes.start)?.insert_axis(1);
            let (j2, k1) = (lanes.term() / Term::count(inner) % Term::count(n2), Term::position() % Term::count(n1));
            Ok(z * self.rotation(j2 * k1 * 2.0, n))
        })?;
        let rows = |array| Lanes::new(array, [outer, n2, n1 * inner]);
        self.transform(&rows(&between), &rows(&out.array), scale)
    }

    /// Since `2jk = j² + k² − (k − j)²`, the transform is a convolution with a chirp, between two products with it.
    fn convolve(&self, x: &Lanes, out: &Lanes, scale: f64) -> Result<()> {
        let (n, m) = (x.len, (2 * x.len - 1).next_power_of_two());
        let (forward, backward) = (Self { inverse: false, ..*self }, Self { inverse: true, ..*self });
        let filter = Lanes::along(&self.attempt.scratch(self.dtype, &[m])?, 0..1);
        self.pointwise(&filter.shortened(0), None, &filter, |zero, j| {
            let lag = j.minimum(Term::count(m) - j);
            lag.less(Term::count(n)).select(self.chirp(&lag, n).conj(), zero)
        })?;
        forward.transform(&filter, &filter, (m as f64).recip())?;

        let work = self.scratch(x, m)?;
        self.pointwise(x, None, &work, |z, j| z * self.chirp(j, n))?;
        forward.transform(&work, &work, 1.0)?;
        self.pointwise(&work, Some(&filter.array), &work, |z, _| z)?;
        backward.transform(&work, &work, scale)?;
        self.pointwise(&work, None, out, |z, k| z * self.chirp(k, n))
    }

    /// Transforms lanes that fit the device, and then applies `finish`, which also gets the lanes' numbers.
    fn pass(&self, x: &Lanes, out: &Lanes, finish: impl Fn(Term, &Range<usize>) -> Result<Term>) -> Result<()> {
        let unscaled = Options::default().norm(if self.inverse { Norm::Forward } else { Norm::Backward });
        self.attempt.map_lanes(
            "fft",
            pass_memory(self.dtype, x.len as f64),
            x,
            std::slice::from_ref(out),
            |numbers, lanes| {
                let spectrum = complex_to_complex(&lanes, &AxisSet::of(1), &unscaled, self.inverse)?;
                Ok(vec![Lazy::new(self.attempt.device(), spectrum.shape(), finish(spectrum.term(), numbers)?).eval()?])
            },
        )
    }

    /// `out[j] = formula(x[j] weights[j], j)` along each lane, with `x` cut or padded with zeros to match.
    fn pointwise(
        &self,
        x: &Lanes,
        weights: Option<&HostArray>,
        out: &Lanes,
        formula: impl Fn(Term, &Term) -> Term,
    ) -> Result<()> {
        let Lanes { outer, len, inner, .. } = *out;
        // Whole rows of `inner` elements under one outer index, or a part of one row.
        let locate = |elements: &Range<usize>| {
            let (row, skipped) = (elements.start / inner, elements.start % inner);
            let width = elements.len().min(inner - skipped);
            let rows = if width == inner { (elements.len() / inner).min(len - row % len) } else { 1 };
            let first_lane = row / len * inner + skipped;
            (first_lane..first_lane + width, row % len..row % len + rows)
        };
        let plan = |most: Range<usize>| {
            let (lanes, positions) = locate(&most);
            let present = positions.start.min(x.len)..positions.end.min(x.len);
            let values = x.array.fetch(x.range_of(&lanes, &present), &[present.len(), lanes.len()]);
            let fetches = std::iter::once(values).chain(weights.map(|weights| weights.fetch_rows(&positions)));
            (lanes.len() * positions.len(), fetches.collect())
        };
        let size = bytes(self.dtype, &[]);
        let longest = self.attempt.tile_len(0.0, footprint(2.0 * size, size, size));
        self.attempt.pass("fft weights", outer * len * inner, longest, &plan, &mut |elements, tiles| {
            let (lanes, positions) = locate(&elements);
            let values = Tensor::filled(self.attempt.device(), self.dtype, &[positions.len(), lanes.len()], 0.0)?;
            values.narrow(0, 0, tiles[0].shape()[0]).write(tiles[0].term().cast(self.dtype))?;
            let weigh = |z: Term| tiles[1..].iter().fold(z, |z, weights| z * weights.insert_axis(1).term());
            let j = Term::position() / Term::count(lanes.len()) + Term::count(positions.start);
            let result = values.map(|z| formula(weigh(z), &j).cast(out.array.dtype)).eval()?;
            Ok(vec![out.array.writeback(out.range_of(&lanes, &positions), &result)?])
        })
    }

    /// Scratch for as many lanes as `like` has, each of `len` complex numbers.
    fn scratch(&self, like: &Lanes, len: usize) -> Result<Lanes<'static>> {
        Ok(Lanes::along(&self.attempt.scratch(self.dtype, &[like.outer, len, like.inner])?, 1..2))
    }

    /// The dtype of twiddle angles: the best precision that the device has.
    fn angle_dtype(&self) -> DType {
        if self.attempt.device().supports(DType::F64) { DType::F64 } else { DType::F32 }
    }

    /// `exp(∓iπ steps / n)`, for `steps` in `0..2n`.
    fn rotation(&self, steps: Term, n: usize) -> Term {
        let centred = steps.greater(Term::count(n)).select(&steps - Term::count(2 * n), &steps);
        let step = Term::parameter(self.angle_dtype(), if self.inverse { PI } else { -PI } / n as f64);
        let angle = centred.cast(self.angle_dtype()) * step;
        angle.cos().with_imag(angle.sin()).cast(self.dtype)
    }

    /// `exp(∓iπ j² / n)`
    fn chirp(&self, j: &Term, n: usize) -> Term {
        // `j²` may wrap around, but its distance from a nearby multiple of the period comes out exact all the same.
        let (period, roughly) = (Term::count(2 * n), j.cast(self.angle_dtype()));
        let periods = (roughly.square() / period.cast(self.angle_dtype())).cast(DType::I64);
        self.rotation((j * j - periods * &period) % period, n)
    }
}
