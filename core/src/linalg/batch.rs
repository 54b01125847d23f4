//! What all factorizations share: the batch of matrices, and a status for each.

use crate::array::Array;
use crate::backend::job::Fold;
use crate::backend::{Status, View};
use crate::base::{DType, Dims, Error, ErrorKind, Result, broadcast_shapes, fail, join};
use crate::graph::Term;
use crate::runtime::{Call, Device, Remedy, Tensor, check_same_device, operation};

/// A result in which matrices succeed or fail one by one.
///
/// ```
/// # use ndkeel_core::{Array, Device, linalg};
/// # let device = Device::new(ndkeel_cpu::CpuBackend::new());
/// let inverses = linalg::inv_each(&Array::<f64>::from_slice(&device, &[4.0, 0.0], &[2, 1, 1])?)?;
/// assert_eq!(inverses.ok.to_vec()?, [true, false]);
/// assert_eq!(inverses.value.to_vec()?[0], 0.25);
/// # Ok::<(), ndkeel_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Each<V> {
    /// The results. Those of a failed matrix are NaN.
    pub value: V,
    /// Which matrices succeeded, in the shape of the leading axes.
    pub ok: Array<bool>,
}

/// The leading axes of a call. Jobs see them as one.
#[derive(Clone)]
pub(crate) struct Batch {
    pub device: Device,
    pub shape: Dims,
}

impl Tensor {
    pub(super) fn square_size(&self) -> Result<usize> {
        let (_, rows, columns) = self.as_matrices()?;
        if rows != columns {
            fail!(Shape, "the matrix must be square, but it is {rows} by {columns}");
        }
        Ok(rows)
    }
}

impl Batch {
    pub fn of(a: &Tensor) -> Result<Self> {
        Ok(Self { device: a.device().clone(), shape: a.as_matrices()?.0.into() })
    }

    pub fn of_both(a: &Tensor, b: &Tensor) -> Result<Self> {
        check_same_device(a.device(), b.device())?;
        Ok(Self { device: a.device().clone(), shape: broadcast_shapes(a.as_matrices()?.0, b.as_matrices()?.0)? })
    }

    /// The number of matrices. Ask only once an output has been allocated, which proves that it does not overflow.
    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    /// An output that holds `member` for each matrix.
    pub fn output(&self, dtype: DType, member: &[usize]) -> Result<Tensor> {
        Tensor::uninit(&self.device, dtype, &join(&self.shape, member))
    }

    /// An operand, repeated for each matrix of the batch.
    pub fn spread(&self, matrices: &Tensor) -> Result<Tensor> {
        let (_, rows, columns) = matrices.as_matrices()?;
        matrices.broadcast_to(&join(&self.shape, &[rows, columns]))
    }

    /// An operand with one leading axis. Copies if strides cannot express that.
    pub fn flatten(&self, matrices: &Tensor) -> Result<Tensor> {
        let (_, rows, columns) = matrices.as_matrices()?;
        self.spread(matrices)?.reshape(&[self.count(), rows, columns])
    }

    /// Gives a result that has one leading axis those of the batch.
    pub fn unflatten(&self, flat: &Tensor) -> Result<Tensor> {
        flat.reshape(&join(&self.shape, &flat.shape()[1..]))
    }

    /// Whether [`Self::flatten`] does without a copy.
    pub fn is_flat(&self, matrices: &Tensor) -> Result<bool> {
        let (_, rows, columns) = matrices.as_matrices()?;
        Ok(self.spread(matrices)?.layout().reshape(&[self.count(), rows, columns]).is_some())
    }

    /// One of this batch's outputs, with one leading axis.
    pub fn view<'a>(&self, output: &'a Tensor) -> Result<View<'a>> {
        output.view_shaped(&join(&[self.count()], &output.shape()[self.shape.len()..]))
    }

    pub fn status(&self) -> Result<Tensor> {
        self.output(DType::U32, &[])
    }

    /// The outcome when no matrix can have failed.
    pub fn trivially<V>(&self, value: V) -> Result<Outcome<V>> {
        Ok(Outcome { value, status: Tensor::filled(&self.device, DType::U32, &self.shape, 0.0)? })
    }

    /// The outcome when the host has seen that no matrix failed.
    pub fn sound<V>(&self, value: V) -> Reviewed<V> {
        Reviewed::Sound(value, self.clone())
    }
}

/// Results for which the host may have waited already.
pub(crate) enum Reviewed<V> {
    /// No matrix of the batch has failed.
    Sound(V, Batch),
    Unchecked(Outcome<V>),
}

impl<V> From<Outcome<V>> for Reviewed<V> {
    fn from(outcome: Outcome<V>) -> Self {
        Self::Unchecked(outcome)
    }
}

impl<V> Reviewed<V> {
    pub fn map<W>(self, convert: impl FnOnce(V) -> W) -> Reviewed<W> {
        match self {
            Self::Sound(value, batch) => Reviewed::Sound(convert(value), batch),
            Self::Unchecked(outcome) => outcome.map(convert).into(),
        }
    }

    /// As [`Outcome::checked`], without a second wait.
    pub fn checked(self) -> Result<V> {
        match self {
            Self::Sound(value, _) => Ok(value),
            Self::Unchecked(outcome) => outcome.checked(),
        }
    }
}

/// Results, with a [`Status`] for each matrix that nobody has looked at yet.
pub(crate) struct Outcome<V> {
    pub value: V,
    pub status: Tensor,
}

impl<V> Outcome<V> {
    pub fn map<W>(self, convert: impl FnOnce(V) -> W) -> Outcome<W> {
        Outcome { value: convert(self.value), status: self.status }
    }

    /// The results, or the error of the first matrix that failed. Waits for the device.
    pub fn checked(self) -> Result<V> {
        check(&self.status).map(|()| self.value)
    }
}

impl<const N: usize> Outcome<[Tensor; N]> {
    /// Gives a `failure` to the matrices that are `spoilt` and had none, and makes the results of all failed ones NaN.
    pub(super) fn fail_where(&self, spoilt: &Tensor, failure: Status) -> Result<()> {
        let code = Term::parameter(DType::U32, f64::from(failure as u32));
        self.status.modify(|status| (spoilt.term() & status.equal(0.0)).select(code, status))?;
        self.value.iter().try_for_each(|result| blank_failed(result, &self.status))
    }
}

impl Outcome<Tensor> {
    /// Fails each matrix whose result is not finite, although nothing else was wrong with it.
    pub(super) fn fail_overflowed(self) -> Result<Self> {
        let axis = self.status.rank();
        let overflowed = self.value.map(|x| !x.is_finite()).any(&[axis, axis + 1])?;
        let outcome = self.map(|value| [value]);
        outcome.fail_where(&overflowed, Status::NonFinite)?;
        Ok(outcome.map(|[value]| value))
    }
}

fn blank_failed(result: &Tensor, status: &Tensor) -> Result<()> {
    let per_element = (status.rank()..result.rank()).fold(status.clone(), |status, axis| status.insert_axis(axis));
    result.modify(|x| per_element.term().equal(0.0).select(&x, Term::nan(x.dtype())))
}

/// Runs a public call that fails if any matrix does.
pub(super) fn all<V, O: Into<Reviewed<V>>>(
    call: impl Into<Call>,
    shapes: &[&[usize]],
    body: impl FnOnce() -> Result<O>,
) -> Result<V> {
    operation(call, shapes, || body()?.into().checked())
}

/// Runs a public call in which matrices fail one by one.
pub(super) fn each<V, O: Into<Reviewed<V>>>(
    name: &'static str,
    shapes: &[&[usize]],
    body: impl FnOnce() -> Result<O>,
) -> Result<Each<V>> {
    operation((name, Remedy::MapBatch), shapes, || {
        let (value, ok) = match body()?.into() {
            Reviewed::Sound(value, batch) => (value, Tensor::filled(&batch.device, DType::Bool, &batch.shape, 1.0)?),
            Reviewed::Unchecked(Outcome { value, status }) => (value, status.map(|it| it.equal(0.0)).eval()?),
        };
        Ok(Each { value, ok: Array::wrap(ok) })
    })
}

/// Adds the right-hand sides `b` to the `status` of `a`, and makes the solutions `x` of failed systems NaN.
pub(super) fn judge_solutions(x: Tensor, status: &Tensor, b: &Tensor) -> Result<Outcome<Tensor>> {
    let spoilt = b.map(|b| !b.is_finite()).any(&[b.rank() - 2, b.rank() - 1])?;
    let non_finite = Term::constant(DType::U32, f64::from(Status::NonFinite as u32));
    let verdict = Batch::of(&x)?.status()?;
    verdict.write(spoilt.term().select(non_finite, status.term()))?;
    blank_failed(&x, &verdict)?;
    Ok(Outcome { value: x, status: verdict })
}

/// Up to here, downloading all statuses costs less than a reduction before the download.
const FEW: usize = 8192;

fn has_failures(status: &Tensor) -> Result<bool> {
    Ok(status.lazy().fold_all(Fold::Max)?.item::<u32>()? != Status::Ok as u32)
}

/// The row-major places of the statuses that are not `Ok`. Waits for the device.
pub(super) fn failures(status: &Tensor) -> Result<Vec<i64>> {
    if status.size() <= FEW {
        let codes = (0..).zip(status.to_vec::<u32>()?);
        Ok(codes.filter(|&(_, code)| code != Status::Ok as u32).map(|(place, _)| place).collect())
    } else if has_failures(status)? {
        status.map(|status| status.not_equal(0.0)).eval()?.true_positions()?.to_vec()
    } else {
        Ok(Vec::new())
    }
}

/// The error of the first matrix that failed. Waits for the device.
pub(super) fn check(status: &Tensor) -> Result<()> {
    let failure = if status.size() <= FEW {
        status.to_vec::<u32>()?.into_iter().enumerate().find(|&(_, code)| code != Status::Ok as u32)
    } else if has_failures(status)? {
        let first = status.map(|status| status.not_equal(0.0)).first_maximum()?;
        Some((first, status.element(first).item()?))
    } else {
        None
    };
    let Some((index, code)) = failure else { return Ok(()) };
    let (kind, complaint) = match code {
        _ if code == Status::Singular as u32 => (
            ErrorKind::Singular,
            "is singular to double precision; use `lstsq`, or for inverse iteration `NearlySingular::Accept`",
        ),
        _ if code == Status::NotPositiveDefinite as u32 => {
            (ErrorKind::NotPositiveDefinite, "is not positive definite; `eigh` shows its eigenvalues")
        }
        _ if code == Status::NonFinite as u32 => (
            ErrorKind::NonFinite,
            "holds NaN or infinity (`isfinite` shows where), or its norm or its result overflows",
        ),
        _ => (ErrorKind::NoConvergence, "did not converge; try a higher precision"),
    };
    let batch_index = (status.rank() > 0).then_some(index);
    let advice = if batch_index.is_some() { ". A call that ends in `_each` keeps the others" } else { "" };
    Err(Error::new(kind, format!("{complaint}{advice}")).of_matrix(batch_index))
}
