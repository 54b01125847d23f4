//! A few extreme eigenpairs, by Lanczos' method with thick restarts (Wu and Simon) and full reorthogonalization.
//!
//! The Krylov space of one vector holds only one eigenvector of each eigenvalue. So once the wanted pairs have
//! converged, they are kept and the search starts afresh from a random vector, until it finds no better value.

use super::arnoldi::{Arnoldi, finite_values};
use super::operator::{LinearOperator, Operator, Space};
use super::options::{Options, RESTART_ALLOWANCE};
use crate::array::{Array, DynArray, Float};
use crate::backend::job::Fold;
use crate::base::{Result, Scalar, fail};
use crate::graph::{Lazy, Term};
use crate::linalg::{self, Eigh};
use crate::ops::random::normal_tensor;
use crate::runtime::{Tensor, operation};

/// Residuals below this many ε of the operator's norm are rounding errors.
const NOISE: f64 = 16.0;
/// A Ritz value whose residual is this share of its gap to the wanted ones is not on its way to them.
const SETTLED: f64 = 0.01;
/// An operator is refused once mirrored elements of its projection differ by this share of its norm.
const MAX_SKEW: f64 = 0.01;

/// The end of the spectrum that [`eigsh`] looks at.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Which {
    /// The farthest from zero: SciPy's `"LM"`.
    #[default]
    LargestMagnitude,
    /// The most positive: `"LA"`.
    Largest,
    /// The most negative: `"SA"`.
    Smallest,
}

impl Which {
    fn merit(self, value: f64) -> f64 {
        match self {
            Self::LargestMagnitude => value.abs(),
            Self::Largest => value,
            Self::Smallest => -value,
        }
    }
}

/// `k` extreme eigenvalues of a Hermitian operator, ascending, and their vectors. A repeated eigenvalue counts as often
/// as it occurs.
///
/// # Errors
///
/// Those of [the solvers](super#failures-of-the-solvers), and `InvalidArgument` unless `k` is from 1 to the operator's
/// size. An operator that is far from Hermitian is `InvalidArgument` too, and one that is a little off `NoConvergence`.
pub fn eigsh<T: Float>(a: &impl LinearOperator<T>, k: usize, which: Which) -> Result<Eigh<T>> {
    eigsh_with(a, k, which, &Options::default())
}

/// [`eigsh`], with options.
pub fn eigsh_with<T: Float>(a: &impl LinearOperator<T>, k: usize, which: Which, options: &Options) -> Result<Eigh<T>> {
    let (values, vectors) = extreme_pairs(a, k, which, options)?;
    Ok(Eigh { values: Array::typed(values), vectors: Array::typed(vectors) })
}

pub mod dynamic {
    use super::*;

    /// The `values` and `vectors` of [`eigsh`](super::eigsh).
    pub fn eigsh(a: &impl LinearOperator<Scalar>, k: usize, which: Which) -> Result<(DynArray, DynArray)> {
        eigsh_with(a, k, which, &Options::default())
    }

    /// [`eigsh`], with options.
    pub fn eigsh_with(
        a: &impl LinearOperator<Scalar>,
        k: usize,
        which: Which,
        options: &Options,
    ) -> Result<(DynArray, DynArray)> {
        extreme_pairs(a, k, which, options)
    }
}

fn extreme_pairs(a: &dyn Operator, k: usize, which: Which, options: &Options) -> Result<(DynArray, DynArray)> {
    operation("eigsh", &[&a.form().2], || {
        let space = &Space::of(a, None)?;
        if !(1..=space.size).contains(&k) {
            fail!(InvalidArgument, "k is {k}, but must be from 1 to the operator's size");
        }
        if options.preconditioner.is_some() || options.accepts_unconverged {
            fail!(InvalidArgument, "`preconditioner` and `accept_unconverged` are for linear systems");
        }
        let most = options.checked_limit(space.size, RESTART_ALLOWANCE)?;
        let spare = options.basis_size.map_or(k.max(32), |size| size.saturating_sub(k).max(3));
        let capacity = k + spare.min(space.size - k);
        let arnoldi = Arnoldi::new(space, capacity)?;
        let mut lanczos = Lanczos { space, a, arnoldi, capacity, norm: 0.0, iterations: 0 };
        match &options.start {
            Some(start)
                if finite_values(&lanczos.arnoldi.start_at(0, &space.admit(start, "the start")?)?)?[0].re > 0.0 => {}
            _ => lanczos.start_afresh(0)?,
        }
        let [values, vectors] = lanczos.run(k, which, options, most)?;
        Ok((DynArray::wrap(values), DynArray::wrap(vectors.transposed())))
    })
}

struct Lanczos<'a> {
    space: &'a Space,
    a: &'a dyn Operator,
    arnoldi: Arnoldi,
    capacity: usize,
    /// The best lower bound on the operator's norm so far.
    norm: f64,
    iterations: usize,
}

/// An eigenpair of the operator's projection on the basis.
struct RitzPair {
    /// Its place among all.
    place: i64,
    value: f64,
    merit: f64,
    residual: f64,
}

impl Lanczos<'_> {
    /// The eigenvalues, and a vector in each row.
    fn run(&mut self, k: usize, which: Which, options: &Options, most: usize) -> Result<[Tensor; 2]> {
        let (capacity, epsilon) = (self.capacity, self.space.epsilon());
        // The merits of the wanted pairs at the last restart, if none has grown since the search started afresh.
        let (mut kept, mut unbeaten) = (0, None::<Vec<f64>>);
        loop {
            let coupling = self.fill_from(kept)?;
            let small = self.projected_pairs()?;
            let mut pairs = self.ranked(&small, coupling, which)?;

            let limit = options.atol.max(options.rtol.unwrap_or(0.0).max(NOISE * epsilon) * self.norm);
            let worst = pairs[..k].iter().fold(0.0, |worst, pair| pair.residual.max(worst));
            let drift = (2.0 * limit).max(capacity as f64 * epsilon * self.norm);
            let is_unbeaten =
                unbeaten.is_some_and(|old| old.iter().zip(&pairs).all(|(old, new)| new.merit <= old + drift));
            let is_next_settled = || pairs[k].residual <= limit.max(SETTLED * (pairs[k - 1].merit - pairs[k].merit));
            if capacity == self.space.size || (worst <= limit && is_unbeaten && is_next_settled()) {
                pairs[..k].sort_by(|a, b| a.value.total_cmp(&b.value));
                return self.verified(self.lift(&small, &pairs[..k])?, limit);
            }
            if self.iterations >= most {
                let (done, reached) = (self.iterations, worst / self.norm);
                fail!(
                    NoConvergence,
                    "after {done} iterations the eigenvalues are not certain, and the largest relative residual is \
                     {reached:.1e}; raise `max_iterations`, `basis_size` or `rtol`"
                );
            }

            let starts_afresh = worst <= limit && !is_unbeaten;
            unbeaten = (starts_afresh || is_unbeaten).then(|| pairs[..k].iter().map(|pair| pair.merit).collect());
            kept = if starts_afresh { k } else { k.midpoint(capacity) };
            let ([values, vectors], Arnoldi { basis, images }) = (self.lift(&small, &pairs[..kept])?, &self.arnoldi);
            basis.narrow(0, 0, kept).write(vectors.term())?;
            images.write(Term::parameter(images.dtype(), 0.0))?;
            images.narrow(0, 0, kept).diagonal().write(values.term().cast(images.dtype()))?;
            if starts_afresh {
                self.start_afresh(kept)
            } else {
                basis.at(0, kept).write(basis.at(0, capacity).term())
            }?;
        }
    }

    /// Makes vector `j` a random one.
    fn start_afresh(&self, j: usize) -> Result<()> {
        let Space { device, size, dtype } = self.space;
        // The seeds are far from those of a user's random matrices.
        self.arnoldi.start_at(j, &normal_tensor(device, *dtype, &[*size], !(self.iterations as u64))?).map(drop)
    }

    /// Fills the basis after vector `first`, and gives the norm of the last product's part outside it.
    ///
    /// Where the basis spans an invariant subspace, it goes on with a random vector. The host learns of that late, and
    /// drops the later steps. It is then likely to recur, so from there on the host waits for each step.
    fn fill_from(&mut self, first: usize) -> Result<f64> {
        let (mut next, mut at_once, mut coupling) = (first, self.capacity, 0.0);
        while next < self.capacity {
            let steps = next..self.capacity.min(next + at_once);
            for j in steps.clone() {
                let coupled_from = if j == first { 0 } else { j - 1 };
                self.arnoldi.extend(j, coupled_from, &|vector| self.space.product(self.a, vector))?;
            }
            for image in self.arnoldi.download(steps)? {
                (next, self.iterations) = (next + 1, self.iterations + 1);
                self.norm = image.iter().fold(self.norm, |norm, coordinate| norm.max(coordinate.norm()));
                if next > first + 1 && (image[next - 2] - coupling).norm() > MAX_SKEW * self.norm {
                    fail!(InvalidArgument, "the operator is not Hermitian");
                }
                coupling = image[next].re;
                if coupling <= NOISE * self.space.epsilon() * self.norm && next < self.space.size {
                    (at_once, coupling) = (1, 0.0);
                    self.start_afresh(next)?;
                    break;
                }
            }
        }
        Ok(coupling)
    }

    /// The eigenvalues and eigenvectors of the operator's projection on the basis. Waits for the device.
    ///
    /// The values are Rayleigh quotients, since `eigh`'s own are off by several ε, and restarts add those errors up.
    fn projected_pairs(&self) -> Result<[Tensor; 2]> {
        let lower = self.arnoldi.images.narrow(1, 0, self.capacity).map(|it| it.conj()).eval()?;
        let weights = linalg::dynamic::eigh(&DynArray::wrap(lower.clone()))?.1.into_tensor();
        let (rows, shape) = (weights.transposed(), [self.capacity; 3]);
        let term = (rows.insert_axis(2).term().conj() * lower.term() * rows.insert_axis(1).term()).real();
        let [i, j] = [1, 2].map(|axis| Term::index_along(axis, &shape));
        let mirrored = j.less(&i).select(&term * 2.0, j.equal(&i).select(&term, 0.0));
        let values = Lazy::new(lower.device(), &shape, mirrored).fold(Fold::Sum, &[1, 2])?;
        let squares = rows.map(|weight| weight.abs_squared()).fold(Fold::Sum, &[1])?;
        values.modify(|value| value / squares.term()).map(|()| [values, weights])
    }

    /// The projection's eigenpairs, the most wanted first. Waits for the device.
    fn ranked(&mut self, [values, weights]: &[Tensor; 2], coupling: f64, which: Which) -> Result<Vec<RitzPair>> {
        let both = Tensor::concat(&[values.cast(weights.dtype())?, weights.at(0, self.capacity - 1)], 0)?;
        let both = finite_values(&both)?;
        let (values, last_weights) = both.split_at(self.capacity);
        self.norm = values.iter().fold(self.norm, |norm, value| norm.max(value.norm()));
        let mut pairs = Vec::new();
        for ((place, value), weight) in (0..).zip(values).zip(last_weights) {
            pairs.push(RitzPair {
                place,
                value: value.re,
                merit: which.merit(value.re),
                residual: coupling * weight.norm(),
            });
        }
        pairs.sort_by(|a, b| b.merit.total_cmp(&a.merit));
        Ok(pairs)
    }

    /// The values of some `pairs`, and their vectors in the whole space as rows.
    fn lift(&self, [values, weights]: &[Tensor; 2], pairs: &[RitzPair]) -> Result<[Tensor; 2]> {
        let places = values.vector_beside(pairs.iter().map(|pair| pair.place))?;
        let basis = self.arnoldi.basis.narrow(0, 0, self.capacity);
        Ok([values.take(&places, 0)?, weights.transposed().take(&places, 0)?.matmul(&basis)?])
    }

    /// The residuals so far are estimates, which hold only for an operator that is Hermitian.
    fn verified(&self, [values, vectors]: [Tensor; 2], limit: f64) -> Result<[Tensor; 2]> {
        let residuals = Tensor::uninit(values.device(), values.dtype(), values.shape())?;
        for i in 0..values.size() {
            let vector = vectors.at(0, i);
            let scaled = vector.term().map_parts(|part| part * values.at(0, i).term());
            residuals.at(0, i).write(self.space.product(self.a, &vector)?.map(|it| it - scaled).norm(&[0])?.term())?;
        }
        let worst = finite_values(&residuals)?.iter().fold(0.0, |worst, residual| residual.re.max(worst));
        if worst > (4.0 * limit).max(self.space.epsilon().sqrt() * self.norm) {
            let reached = worst / self.norm;
            fail!(
                NoConvergence,
                "a pair's relative residual is {reached:.1e}; the operator must be Hermitian to `rtol`"
            );
        }
        Ok([values, vectors])
    }
}
