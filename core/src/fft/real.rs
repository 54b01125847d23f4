//! Transforms with real input or real output, which take half the work.

use super::complex::{JOB_AXES, axes_with_work, run, scaled, transform};
use crate::backend::job::FftKind;
use crate::base::{Dims, Result, join};
use crate::graph::Term;
use crate::runtime::Tensor;

/// Below this many elements, the extra launches of [`mirrored`] cost more than it saves.
const MIRROR_FROM: usize = 1 << 14;
/// From this many elements, awkward lengths are transformed quicker with the halved axis in a job of its own.
const APART_FROM: usize = 1 << 20;
/// Its divisors are the lengths, up to any that is likely, with no prime factor above 7.
const SMOOTH: u128 = 2_u128.pow(40) * 3_u128.pow(20) * 5_u128.pow(12) * 7_u128.pow(8);

/// Transforms real `x` along the axis `halved`, of which it keeps `n / 2 + 1` bins, and along the `others`.
pub(super) fn forward(x: &Tensor, halved: usize, others: &[usize], scale: f64) -> Result<Tensor> {
    if x.shape()[halved] == 1 {
        return transform(x.clone(), others, false, scale);
    }
    let others = axes_with_work(x, others);
    let is_plain = x.shape()[halved].is_multiple_of(2)
        && others.iter().chain([&halved]).all(|&axis| SMOOTH.is_multiple_of(x.shape()[axis] as u128));
    let most_alongside = if is_plain || x.size() < APART_FROM { JOB_AXES - 1 } else { 0 };
    let (later, alongside) = others.split_at(others.len().saturating_sub(most_alongside));
    let group = join(alongside, &[halved]);
    let half = {
        let input = x.move_to_end(&group).contiguous()?;
        let mut shape = Dims::from(input.shape());
        shape[x.rank() - 1] = x.shape()[halved] / 2 + 1;
        let half = Tensor::uninit(x.device(), x.dtype().complex(), &shape)?;
        run(FftKind::RealForward, group.len(), &input, &half)?;
        half.move_from_end(&group)
    };
    transform(half, later, false, scale)
}

/// The reverse of [`forward`], to `n` values along `halved`.
pub(super) fn inverse(spectrum: Tensor, n: usize, halved: usize, others: &[usize], scale: f64) -> Result<Tensor> {
    let last = spectrum.rank() - 1;
    let half = transform(spectrum, others, true, 1.0)?.move_to_end(&[halved]);
    if n == 1 {
        return Ok(half.map(|z| scaled(&z.real(), scale)).eval()?.move_from_end(&[halved]));
    }
    // The job may overwrite its input, so it gets a copy. That drops the imaginary parts of the bins that are real.
    let bin = Term::index_along(last, half.shape());
    let is_real = bin.equal(0.0) | (&bin + &bin).equal(Term::count(n));
    let bins = { half }.map(|z| scaled(&z.real().with_imag((!is_real).select(z.imag(), 0.0)), scale)).eval()?;
    let out = Tensor::uninit(bins.device(), bins.dtype().real(), &join(&bins.shape()[..last], &[n]))?;
    run(FftKind::RealInverse, 1, &bins, &out)?;
    Ok(out.move_from_end(&[halved]))
}

pub(super) fn is_worth_mirroring(x: &Tensor, axes: &[usize]) -> bool {
    !x.dtype().is_complex() && x.size() >= MIRROR_FROM && (1..=JOB_AXES).contains(&axes_with_work(x, axes).len())
}

/// The whole transform of real data, from half of it: bin `−k` is the conjugate of bin `k`.
pub(super) fn mirrored(x: &Tensor, axes: &[usize], inverse: bool, scale: f64) -> Result<Tensor> {
    let axes = axes_with_work(x, axes);
    let (halved, others) = (axes[axes.len() - 1], &axes[..axes.len() - 1]);
    let half = forward(x, halved, others, 1.0)?;
    // Laid out like `half`, so that the copies below transpose nothing.
    let out = Tensor::uninit(x.device(), half.dtype(), x.move_to_end(&axes).shape())?.move_from_end(&axes);
    // The inverse transform of real data is the conjugate of the forward one.
    let values = |bins: &Tensor, conjugate: bool| -> Term {
        scaled(&if conjugate == inverse { bins.term() } else { bins.term().conj() }, scale)
    };
    let (n, known) = (x.shape()[halved], half.shape()[halved]);
    out.narrow(halved, 0, known).write(values(&half, false))?;

    // Along each other axis, position 0 mirrors to itself and the rest run backwards.
    let mut regions = vec![(out.narrow(halved, known, n - known), half.narrow(halved, 1, n - known).flip(halved))];
    for &axis in others {
        let rest = x.shape()[axis] - 1;
        let split = |(to, from): &(Tensor, Tensor)| {
            let first = (to.narrow(axis, 0, 1), from.narrow(axis, 0, 1));
            [first, (to.narrow(axis, 1, rest), from.narrow(axis, 1, rest).flip(axis))]
        };
        regions = regions.iter().flat_map(split).collect();
    }
    regions.iter().try_for_each(|(to, from)| to.write(values(from, true)))?;
    Ok(out)
}
