//! Covariance and correlation, as the product of centred data with its adjoint.

use duplicate::duplicate_item;

use crate::array::{Array, Domain, DynArray, DynExpr, Expr, Float, Handle};
use crate::backend::job::Fold;
use crate::base::{Result, fail};
use crate::graph::{Lazy, Term};
use crate::runtime::{Tensor, operation};

/// Statistics of pairs of variables. Each row of the last two axes holds the observations of one variable, and leading
/// axes are a batch. For variables in columns, [`matrix_transpose`](Array::matrix_transpose) first, which costs nothing.
/// A vector is one variable, and gives a 0-d array. A 0-d array is a `Shape` error.
#[duplicate_item(
    Generics    Owner       Values;
    [T: Float]  [Array<T>]  [Array<T>];
    [T: Float]  [Expr<T>]   [Array<T>];
    []          [DynArray]  [DynArray];
    []          [DynExpr]   [DynArray];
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
        of_variables("cov", &Lazy::of("cov", self)?, &|rows| covariance(rows, correction)).map(Handle::from_tensor)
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

fn covariance(rows: &Tensor, correction: f64) -> Result<Tensor> {
    if !correction.is_finite() {
        fail!(InvalidArgument, "the correction must be finite, but is {correction}");
    }
    let (count, last) = (rows.as_matrices()?.2 as f64, rows.rank() - 1);
    let divided = |sum: Term, by: f64| sum.map_parts(|part| part / Term::parameter(rows.dtype().real(), by));
    let means = rows.lazy().fold_keeping_axes(Fold::Sum, &[last])?;
    means.modify(|sum| divided(sum, count))?;
    // Laid out like the data, so that nothing is transposed.
    let is_transposed = rows.layout().strides[last].unsigned_abs() > rows.layout().strides[last - 1].unsigned_abs();
    let oriented = |x: &Tensor| if is_transposed { x.transposed() } else { x.clone() };
    let centred = oriented(&oriented(rows).map(|x| x - oriented(&means).term()).eval()?);
    centred.matmul(&centred.adjoint()?)?.map(|sum| divided(sum, (count - correction).max(0.0))).eval()
}

fn correlation(rows: &Tensor) -> Result<Tensor> {
    let covariance = covariance(rows, 1.0)?;
    let deviations = covariance.diagonal().map(|variance| variance.real().sqrt()).eval()?;
    let [down, across] = [0, 1].map(|later| deviations.insert_axis(deviations.rank() - later).term());
    covariance.map(|it| it.map_parts(|part| (part / &down / &across).maximum(-1.0).minimum(1.0))).eval()
}
