//! Discrete cosine transforms, each as one Fourier transform between two maps.
//!
//! Types II to IV follow Makhoul (1980): the even samples, and then the odd ones backwards, have a spectrum that
//! differs from the cosine transform by a turn of each bin. Type I is the spectrum of the mirrored signal.

use std::f64::consts::{PI, SQRT_2};

use super::options::{Norm, Options};
use super::transforms::{FLOATS, complex_to_complex, complex_to_real, real_to_complex, resized, transforms};
use crate::array::{Array, ArrayLike, DynArray, DynArrayLike, Float};
use crate::base::{Axes, Axis, AxisSet, Result, fail, join};
use crate::graph::Term;
use crate::runtime::Tensor;

/// The type of a cosine transform of `n` points, as SciPy defines it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DctType {
    /// `y[k] = 2 Σ x[j] cos(π j k / (n − 1))`, in which the first and the last term count half.
    I,
    /// `y[k] = 2 Σ x[j] cos(π (j + ½) k / n)`
    #[default]
    II,
    /// `y[k] = 2 Σ x[j] cos(π j (k + ½) / n)`, in which the first term counts half.
    III,
    /// `y[k] = 2 Σ x[j] cos(π (j + ½) (k + ½) / n)`
    IV,
}

transforms! {
    /// The cosine transform of [type II](DctType::II) along one axis.
    ///
    /// ```
    /// # use ndkeel_core::{Array, Device, fft};
    /// # let device = Device::new(ndkeel_cpu::CpuBackend::new());
    /// let x = Array::<f64>::from_slice(&device, &[4.0, 2.0, 4.0], &[3])?;
    /// assert_eq!(fft::dct(&x, -1)?.round().eval()?.to_vec()?, [20.0, 0.0, 4.0]);
    /// # Ok::<(), ndkeel_core::Error>(())
    /// ```
    fn dct<T: Float>(x, axis: impl Axis) -> T {
        dctn(x, axis)
    }

    /// The inverse of [`dct`].
    fn idct<T: Float>(x, axis: impl Axis) -> T {
        idctn(x, axis)
    }

    /// [`dct`] along several axes.
    fn dctn<T: Float>(x, axes: impl Axes) -> T {
        dctn_with(x, axes, DctType::II, &Options::default())
    }

    /// The inverse of [`dctn`].
    fn idctn<T: Float>(x, axes: impl Axes) -> T {
        idctn_with(x, axes, DctType::II, &Options::default())
    }

    /// A cosine transform of any type, with options. It is scaled as a Fourier transform of `2 n` points, or for type
    /// I, which needs two, of `2 (n − 1)`. [`Norm::Ortho`] makes its matrix orthogonal.
    fn dctn_with<T: Float>(x, axes: impl Axes, kind: DctType, options: &Options) -> T {
        FLOATS.derive("dctn", [x], |[x]| transform(x, &AxisSet::of(axes), kind, options, false))
    }

    /// The inverse of [`dctn_with`] of this type.
    fn idctn_with<T: Float>(x, axes: impl Axes, kind: DctType, options: &Options) -> T {
        FLOATS.derive("idctn", [x], |[x]| transform(x, &AxisSet::of(axes), kind, options, true))
    }
}

fn transform(x: &Tensor, axes: &AxisSet, kind: DctType, options: &Options, inverse: bool) -> Result<Tensor> {
    if x.dtype().is_complex() {
        let part = |part: fn(&Term) -> Term| transform(&x.lazy().map(part).eval()?, axes, kind, options, inverse);
        let (real, imag) = (part(Term::real)?, part(Term::imag)?);
        return real.map(|real| real.with_imag(imag.term())).eval();
    }
    let mut axes = axes.resolve(x.rank())?;
    let lengths = options.checked_lengths(x.shape(), &axes, None)?;
    if kind == DctType::I && lengths.contains(&1) {
        fail!(InvalidArgument, "a cosine transform of type I needs two points along each axis, but has {lengths:?}");
    }
    let mut x = resized(x, &axes, &lengths)?;
    let end_weight = if options.norm == Norm::Ortho { SQRT_2 } else { 1.0 };
    // The axis that lies densest goes first, since it needs no transpose.
    axes.sort_unstable_by_key(|&axis| x.layout().strides[axis].unsigned_abs());
    for axis in axes {
        let n = x.shape()[axis];
        let scale = options.scale(&[2 * (n - usize::from(kind == DctType::I))], inverse);
        let rows = Rows { x: x.move_to_end(&[axis]), last: x.rank() - 1, n, scale, end_weight };
        let out = match (kind, inverse) {
            _ if x.size() == 0 => Ok(rows.x),
            (DctType::I, _) => rows.first_type(),
            (DctType::II, false) | (DctType::III, true) => rows.second_type(),
            (DctType::III, false) | (DctType::II, true) => rows.third_type(),
            (DctType::IV, _) => rows.fourth_type(),
        };
        x = out?.move_from_end(&[axis]);
    }
    Ok(x)
}

/// Real rows of `n` points, to be transformed along their axis, the `last`.
struct Rows {
    x: Tensor,
    last: usize,
    n: usize,
    scale: f64,
    /// The factor of a term that counts half, and the divisor of the result at its place.
    end_weight: f64,
}

impl Rows {
    fn first_type(&self) -> Result<Tensor> {
        let (x, last, n) = (&self.x, self.last, self.n);
        let place = Term::index_along(last, x.shape());
        let weight = (place.equal(0.0) | place.equal(Term::count(n - 1))).select(self.number(self.end_weight), 1.0);
        let mirrored = self.fresh(2 * (n - 1), false)?;
        mirrored.narrow(last, 0, n).write(x.term() * &weight)?;
        mirrored.narrow(last, n, n - 2).write(x.narrow(last, 1, n - 2).flip(last).term())?;
        let bins = real_to_complex(&mirrored, &AxisSet::of(last), &Options::default())?;
        bins.map(|bin| bin.real() * (self.number(self.scale) / weight)).eval()
    }

    fn second_type(&self) -> Result<Tensor> {
        let (last, n, half) = (self.last, self.n, self.n / 2 + 1);
        let out = self.fresh(n, false)?;
        self.halves(&out).iter().zip(self.alternate(&self.x)).try_for_each(|(to, from)| to.write(from.term()))?;
        let bins = real_to_complex(&out, &AxisSet::of(last), &Options::default())?;
        let turns = self.turns(half, [0.0, -0.5], 2.0 * self.scale, self.end_weight.recip())?;
        out.narrow(last, 0, half).write((bins.term() * turns.term()).real())?;
        let turned = bins.narrow(last, 1, n - half).term() * turns.narrow(0, 1, n - half).term();
        out.narrow(last, half, n - half).flip(last).write(-turned.imag())?;
        Ok(out)
    }

    fn third_type(&self) -> Result<Tensor> {
        let (x, last, n, rest) = (&self.x, self.last, self.n, self.n / 2);
        let shuffled = {
            let (bins, turns) = (self.fresh(rest + 1, true)?, self.turns(rest + 1, [0.0, 0.5], self.scale, 1.0)?);
            let first = x.narrow(last, 0, 1).term() * self.number(self.scale * self.end_weight);
            bins.narrow(last, 0, 1).write(first.with_imag(0.0))?;
            let pairs = x.narrow(last, 1, rest).term().with_imag(-x.narrow(last, n - rest, rest).flip(last).term());
            bins.narrow(last, 1, rest).write(pairs * turns.narrow(0, 1, rest).term())?;
            complex_to_real(&bins, &AxisSet::of(last), Some(n), &Options::default().norm(Norm::Forward))?
        };
        let out = self.fresh(n, false)?;
        self.alternate(&out).iter().zip(self.halves(&shuffled)).try_for_each(|(to, from)| to.write(from.term()))?;
        Ok(out)
    }

    fn fourth_type(&self) -> Result<Tensor> {
        let (shuffled, turns) = (self.fresh(self.n, true)?, self.turns(self.n, [0.0, -1.0], 1.0, 1.0)?);
        let ([evens, odds], targets) = (self.alternate(&self.x), self.halves(&shuffled));
        for ((to, turns), from) in targets.iter().zip(self.halves(&turns)).zip([evens.term(), -odds.term()]) {
            to.write(turns.term().map_parts(|part| part * &from))?;
        }
        let bins = complex_to_complex(&shuffled, &AxisSet::of(self.last), &Options::default(), false)?;
        let turns = self.turns(self.n, [-0.25, -0.5], 2.0 * self.scale, 1.0)?;
        bins.map(|bin| (bin * turns.term()).real()).eval()
    }

    fn number(&self, value: f64) -> Term {
        Term::parameter(self.x.dtype(), value)
    }

    /// As many rows of another length, not yet written.
    fn fresh(&self, len: usize, is_complex: bool) -> Result<Tensor> {
        let dtype = if is_complex { self.x.dtype().complex() } else { self.x.dtype() };
        Tensor::uninit(self.x.device(), dtype, &join(&self.x.shape()[..self.last], &[len]))
    }

    /// The even points of rows, and the odd ones.
    fn alternate(&self, rows: &Tensor) -> [Tensor; 2] {
        [0, 1].map(|start| rows.with_layout(rows.layout().every_other(self.last, start, (self.n + 1 - start) / 2)))
    }

    /// The places of those in shuffled rows.
    fn halves(&self, rows: &Tensor) -> [Tensor; 2] {
        let (last, evens) = (rows.rank() - 1, self.n.div_ceil(2));
        [rows.narrow(last, 0, evens), rows.narrow(last, evens, self.n / 2).flip(last)]
    }

    /// `size * exp(iπ (start + step * k) / n)` for each `k` below `len`, with the first times `first_factor`.
    fn turns(&self, len: usize, [start, step]: [f64; 2], size: f64, first_factor: f64) -> Result<Tensor> {
        let (k, unit) = (Term::position(), PI / self.n as f64);
        let angle = k.cast(self.x.dtype()) * self.number(step * unit) + self.number(start * unit);
        let size = k.equal(0.0).select(self.number(size * first_factor), self.number(size));
        (angle.cos() * &size).with_imag(angle.sin() * size).eval(self.x.device(), &[len])
    }
}
