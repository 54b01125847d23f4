//! Linear systems: the public solvers, and the loop that holds their methods to the true residual.

use super::arnoldi::finite_norm;
use super::cg::conjugate_gradients;
use super::cycle::{Cycle, Method};
use super::gmres::minimal_residual;
use super::operator::{LinearOperator, Operator, Space};
use super::options::{Options, RESTART_ALLOWANCE};
use crate::array::{Array, ArrayLike, DynArray, DynArrayLike, Float};
use crate::base::{Result, Scalar, fail};
use crate::graph::Term;
use crate::runtime::{Tensor, operation};

const DEFAULT_RTOL: f64 = 1e-5;

/// A name, a method, and its allowance of iterations.
type Solver = (&'static str, Method, usize);
const CG: Solver = ("cg", conjugate_gradients, 1);
const GMRES: Solver = ("gmres", minimal_residual, RESTART_ALLOWANCE);

/// The result of [`cg`] or [`gmres`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Solution<T: Float> {
    /// The solution.
    pub x: Array<T>,
    /// The iterations that it took.
    pub iterations: usize,
    /// `‖b - a x‖`, computed from `x` itself.
    pub residual: f64,
}

impl<T: Float> Solution<T> {
    fn typed((x, iterations, residual): Untyped) -> Self {
        Self { x: Array::typed(x), iterations, residual }
    }
}

type Untyped = (DynArray, usize, f64);

/// Solves `a x = b` by conjugate gradients, for an `a` that is Hermitian and definite, until `‖b - a x‖ ≤ 10⁻⁵ ‖b‖`.
///
/// # Errors
///
/// Those of [the solvers](super#failures-of-the-solvers).
pub fn cg<T: Float>(a: &impl LinearOperator<T>, b: impl ArrayLike<T>) -> Result<Solution<T>> {
    cg_with(a, b, &Options::default())
}

/// [`cg`], with options.
pub fn cg_with<T: Float>(a: &impl LinearOperator<T>, b: impl ArrayLike<T>, options: &Options) -> Result<Solution<T>> {
    solve(CG, a, &*b.evaluated()?, options).map(Solution::typed)
}

/// Solves `a x = b` by restarted GMRES, for any square `a`, until `‖b - a x‖ ≤ 10⁻⁵ ‖b‖`.
///
/// # Errors
///
/// Those of [the solvers](super#failures-of-the-solvers).
pub fn gmres<T: Float>(a: &impl LinearOperator<T>, b: impl ArrayLike<T>) -> Result<Solution<T>> {
    gmres_with(a, b, &Options::default())
}

/// [`gmres`], with options.
pub fn gmres_with<T: Float>(
    a: &impl LinearOperator<T>,
    b: impl ArrayLike<T>,
    options: &Options,
) -> Result<Solution<T>> {
    solve(GMRES, a, &*b.evaluated()?, options).map(Solution::typed)
}

pub mod dynamic {
    use super::*;

    /// The `x`, `iterations` and `residual` of [`cg`](super::cg).
    pub fn cg(a: &impl LinearOperator<Scalar>, b: impl DynArrayLike) -> Result<Untyped> {
        cg_with(a, b, &Options::default())
    }

    /// [`cg`], with options.
    pub fn cg_with(a: &impl LinearOperator<Scalar>, b: impl DynArrayLike, options: &Options) -> Result<Untyped> {
        solve(CG, a, &*b.evaluated()?, options)
    }

    /// The `x`, `iterations` and `residual` of [`gmres`](super::gmres).
    pub fn gmres(a: &impl LinearOperator<Scalar>, b: impl DynArrayLike) -> Result<Untyped> {
        gmres_with(a, b, &Options::default())
    }

    /// [`gmres`], with options.
    pub fn gmres_with(a: &impl LinearOperator<Scalar>, b: impl DynArrayLike, options: &Options) -> Result<Untyped> {
        solve(GMRES, a, &*b.evaluated()?, options)
    }
}

/// A method's own residual drifts from the true one, so it runs again on what is left for as long as that shrinks.
fn solve((name, method, allowance): Solver, a: &dyn Operator, b: &DynArray, options: &Options) -> Result<Untyped> {
    operation(name, &[&a.form().2, b.shape()], || {
        let space = &Space::of(a, Some(b.dtype()))?;
        let (b, limit) = (space.admit(b, "b")?, options.checked_limit(space.size, allowance)?);
        let start = options.start.as_ref().map(|start| space.admit(start, "the start")).transpose()?;
        let residual_of = |x: &Tensor| -> Result<(Tensor, f64)> {
            let r = space.product(a, x)?.map(|product| b.term() - product).eval()?;
            finite_norm(&r).map(|norm| (r, norm))
        };
        let b_norm = finite_norm(&b)?;
        let target = options.atol.max(options.rtol.unwrap_or(DEFAULT_RTOL) * b_norm);
        let ((mut r, mut norm), mut x) = match start.filter(|_| b_norm > 0.0) {
            Some(start) => (residual_of(&start)?, start),
            None => ((b.clone(), b_norm), Tensor::filled(&space.device, space.dtype, &[space.size], 0.0)?),
        };
        let (mut iterations, mut previous) = (0, f64::INFINITY);
        while norm > target && norm < previous && iterations < limit {
            let scale = Term::parameter(space.dtype.real(), norm);
            let rhs = { r }.map(|r| r.map_parts(|part| part / &scale)).eval()?;
            // No cycle gains more than the precision, and one that aims at next to no gain might make none.
            let target = (target / norm).clamp(space.epsilon(), 0.5);
            let (change, count) = method(&Cycle { space, a, options, rhs, target, most: limit - iterations })?;
            x = x.map(|x| x + change.term().map_parts(|part| part * &scale)).eval()?;
            (iterations, previous) = (iterations + count, norm);
            (r, norm) = residual_of(&x)?;
        }
        if norm > target && !options.accepts_unconverged {
            let advice = match iterations < limit {
                true => "it has stopped falling, so raise `rtol` or the precision, or check that the method suits `a`",
                false => "raise `max_iterations`, or add a preconditioner",
            };
            let [reached, wanted] = [norm, target].map(|norm| norm / b_norm);
            fail!(
                NoConvergence,
                "after {iterations} iterations the relative residual is {reached:.1e}, not {wanted:.1e}; {advice}"
            );
        }
        Ok((DynArray::wrap(x), iterations, norm))
    })
}
