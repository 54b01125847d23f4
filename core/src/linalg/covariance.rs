//! Covariance and correlation, as the product of centred data with its adjoint.

use duplicate::duplicate_item;

use crate::array::{Array, ArrayLike, Domain, DynArray, DynArrayLike, DynExpr, Expr, Float, Handle};
use crate::backend::job::Fold;
use crate::base::{Result, fail};
use crate::graph::{Lazy, Term};
use crate::runtime::{Tensor, check_same_device, operation};

/// Statistics of pairs of variables. Each row of the last two axes holds the observations of one variable, and leading
/// axes are a batch. For variables in columns, [`matrix_transpose`](Array::matrix_transpose) first, which is free.
/// A vector is one variable, and gives a 0-d array. A 0-d array is a `Shape` error.
#[duplicate_item(
    Generics    Owner       Weights               Values;
    [T: Float]  [Array<T>]  [ArrayLike<T::Real>]  [Array<T>];
    [T: Float]  [Expr<T>]   [ArrayLike<T::Real>]  [Array<T>];
    []          [DynArray]  [DynArrayLike]        [DynArray];
    []          [DynExpr]   [DynArrayLike]        [DynArray];
)]
impl<Generics> Owner {
    /// The unbiased estimate of the covariance matrix.
    ///
    /// ```
    /// # use ndkeel_core::{Array, Device};
    /// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
    /// let x = Array::from_slice(&dev, &[0.0, 1.0, 2.0, 4.0, 2.0, 0.0], &[2, 3])?;
    /// assert_eq!(x.cov()?.to_vec()?, [1.0, -2.0, -2.0, 4.0]);
    /// # Ok::<(), ndkeel_core::Error>(())
    /// ```
    pub fn cov(&self) -> Result<Values> {
        self.cov_with(1.0)
    }

    /// Like [`cov`](Self::cov), but divides by the number of observations less `correction`, or by 0 if that is
    /// negative.
    ///
    /// # Errors
    ///
    /// `InvalidArgument` if `correction` is not finite.
    pub fn cov_with(&self, correction: f64) -> Result<Values> {
        of_variables("cov", &Lazy::of("cov", self)?, &|rows| covariance(rows, None, correction))
            .map(Handle::from_tensor)
    }

    /// [`cov_with`](Self::cov_with), with a weight `w` for each observation: NumPy's `aweights`. It divides by
    /// `Σw − correction Σw² / Σw`. A negative weight gives NaN.
    ///
    /// # Errors
    ///
    /// Also `Shape` unless the weights are a vector of that length.
    pub fn cov_weighted(&self, weights: &impl Weights, correction: f64) -> Result<Values> {
        let weights = weights.evaluated()?;
        let statistic = |rows: &Tensor| covariance(rows, Some(&weights.tensor()), correction);
        of_variables("cov", &Lazy::of("cov", self)?, &statistic).map(Handle::from_tensor)
    }

    /// Pearson's correlation coefficients, from −1 to 1. Those of a constant variable are NaN.
    pub fn corrcoef(&self) -> Result<Values> {
        of_variables("corrcoef", &Lazy::of("corrcoef", self)?, &correlation).map(Handle::from_tensor)
    }
}

fn of_variables(name: &'static str, x: &Lazy, statistic: &dyn Fn(&Tensor) -> Result<Tensor>) -> Result<Tensor> {
    operation(name, &[&x.shape], || {
        let x = Domain::FLOAT.or_double().promote_lazy(x)?.materialize()?;
        if x.rank() == 1 { statistic(&x.insert_axis(0))?.reshape(&[]) } else { statistic(&x) }
    })
}

fn covariance(rows: &Tensor, weights: Option<&Tensor>, correction: f64) -> Result<Tensor> {
    if !correction.is_finite() {
        fail!(InvalidArgument, "the correction must be finite, but is {correction}");
    }
    let (count, last, real) = (rows.as_matrices()?.2, rows.rank() - 1, rows.dtype().real());
    // Laid out like the data, so that nothing is transposed. It comes first, so that a huge view is refused at once.
    let is_transposed = rows.layout().strides[last].unsigned_abs() > rows.layout().strides[last - 1].unsigned_abs();
    let oriented = |x: &Tensor| if is_transposed { x.transposed() } else { x.clone() };
    let centred = oriented(&Tensor::uninit(rows.device(), rows.dtype(), oriented(rows).shape())?);
    let (mut total, mut lost) = (Term::parameter(real, count as f64), Term::parameter(real, correction));
    if let Some(weights) = weights {
        check_same_device(rows.device(), weights.device())?;
        Domain::ORDERED.dtype_for(&[weights.dtype()])?;
        if *weights.shape() != [count] {
            fail!(Shape, "the weights have shape {:?}, but there are {count} observations", weights.shape());
        }
        let weights = weights.map(|weight| weight.cast(real));
        total = weights.fold_all(Fold::Sum)?.term();
        lost = lost * weights.map(Term::square).fold_all(Fold::Sum)?.term() / &total;
    }
    let weighted = |x: Term, power: fn(&Term) -> Term| match weights {
        Some(weights) => x.map_parts(|part| part * power(&weights.term().cast(real))),
        None => x,
    };
    let means = rows.map(|x| weighted(x, Term::clone)).fold_keeping_axes(Fold::Sum, &[last])?;
    means.modify(|sum| sum.map_parts(|part| part / &total))?;
    centred.write(weighted(rows.term() - means.term(), Term::sqrt))?;
    let divisor = (total - lost).maximum(0.0);
    centred.matmul(&centred.adjoint()?)?.map(|sum| sum.map_parts(|part| part / &divisor)).eval()
}

fn correlation(rows: &Tensor) -> Result<Tensor> {
    let covariance = covariance(rows, None, 1.0)?;
    let deviations = covariance.diagonal().map(|variance| variance.real().sqrt()).eval()?;
    let [down, across] = [0, 1].map(|later| deviations.insert_axis(deviations.rank() - later).term());
    covariance.map(|it| it.map_parts(|part| (part / &down / &across).maximum(-1.0).minimum(1.0))).eval()
}
