//! Transposes, scaling and sums.

use duplicate::duplicate_item;

use super::convert::to_dense;
use super::csr::{Csr, DynCsr};
use super::matrix::Matrix;
use super::triplets::{Triplets, sums_by};
use crate::array::{Array, ArrayLike, Domain, DynArray, DynArrayLike, DynOperand, Handle, Operand};
use crate::base::{Axes, AxisSet, CastTo, DType, Element, Layout, Result, fail};
use crate::graph::Fused;
use crate::runtime::{Tensor, check_same_device, operation};

#[duplicate_item(
    Generics      Owner     Factor                       Values      Sums;
    [T: Element]  [Csr<T>]  [impl Operand<Element = T>]  [Array<T>]  [Array<T::Sum>];
    []            [DynCsr]  [impl DynOperand]            [DynArray]  [DynArray];
)]
impl<Generics> Owner {
    /// The transpose, in compressed rows of its own. That takes a sort, so keep it if it is needed again.
    pub fn transpose(&self) -> Result<Self> {
        self.call("Csr::transpose", transpose).map(Self::wrap)
    }

    /// Multiplies each entry by a scalar, or by its element of an array that broadcasts to the matrix. So a vector
    /// scales the columns, and an array of shape `[rows, 1]` the rows.
    ///
    /// # Errors
    ///
    /// `Shape` if the array does not broadcast to the matrix.
    pub fn multiply(&self, factor: Factor) -> Result<Self> {
        self.call("Csr::multiply", |matrix| multiply(matrix, factor.into_fused()?)).map(Self::wrap)
    }

    /// The sum of two matrices, without the entries that come to zero. Waits for the device.
    ///
    /// # Errors
    ///
    /// `Shape` if their shapes differ.
    pub fn add(&self, other: &Self) -> Result<Self> {
        operation("Csr::add", &[&self.shape(), &other.shape()], || add(self.matrix(), other.matrix())).map(Self::wrap)
    }

    /// The matrix without its stored zeros. Waits for the device.
    pub fn eliminate_zeros(&self) -> Result<Self> {
        self.call("Csr::eliminate_zeros", |matrix| without_zeros(&Triplets::of(matrix)?)).map(Self::wrap)
    }

    /// The dense sums over `axes`, as [`Array::sum`] takes and gives them.
    pub fn sum(&self, axes: impl Axes) -> Result<Sums> {
        self.call("Csr::sum", |matrix| sum(matrix, &AxisSet::of(axes))).map(Handle::from_tensor)
    }

    /// The main diagonal, as a dense vector.
    pub fn diagonal(&self) -> Result<Values> {
        self.call("Csr::diagonal", diagonal).map(Handle::from_tensor)
    }
}

impl<T: Element> Csr<T> {
    /// The matrix with other values in the same places, such as `a.with_data(a.data().abs())`. The two share their
    /// indices.
    ///
    /// # Errors
    ///
    /// `Shape` unless there is one value for each entry.
    pub fn with_data<U: Element>(&self, data: impl ArrayLike<U>) -> Result<Csr<U>> {
        self.as_dyn().with_data(data)?.into_typed()
    }

    /// The matrix with its values converted, as by [`Array::cast`].
    pub fn cast<U: Element>(&self) -> Result<Csr<U>>
    where
        T: CastTo<U>,
    {
        self.as_dyn().cast(U::DTYPE)?.into_typed()
    }
}

impl DynCsr {
    /// [`Csr::with_data`]
    pub fn with_data(&self, data: impl DynArrayLike) -> Result<Self> {
        let data = data.evaluated()?;
        self.call("Csr::with_data", |matrix| {
            check_same_device(matrix.device(), data.device())?;
            if data.shape() != matrix.values.shape() {
                fail!(Shape, "the matrix has {} entries, but the data has shape {:?}", self.nnz(), data.shape());
            }
            matrix.with_values(&data.tensor()).map(Self::wrap)
        })
    }

    /// [`Csr::cast`]
    pub fn cast(&self, dtype: DType) -> Result<Self> {
        self.with_data(self.data().cast(dtype))
    }
}

pub(super) fn transpose(matrix: &Matrix) -> Result<Matrix> {
    Triplets::of(matrix)?.transposed().sorted_by_rows()?.compressed()
}

fn multiply(matrix: &Matrix, factor: Fused) -> Result<Matrix> {
    let values = DynArray::wrap(matrix.values.clone());
    let products = match factor.as_scalar() {
        Some(scalar) => values * scalar,
        None => values * DynArray::wrap(at_entries(matrix, factor.into_lazy()?.materialize()?)?),
    };
    matrix.with_values(&products.eval()?.tensor())
}

/// The element of `dense` in the place of each entry, or one for all.
fn at_entries(matrix: &Matrix, dense: Tensor) -> Result<Tensor> {
    check_same_device(matrix.device(), dense.device())?;
    if dense.rank() == 0 {
        return Ok(dense);
    }
    let strides = Layout::contiguous(dense.shape()).broadcast_to(&matrix.pattern.shape)?.strides;
    dense.flatten()?.take(&Triplets::of(matrix)?.offsets([0, 1].map(|axis| strides[axis].unsigned_abs()))?, 0)
}

fn add(a: &Matrix, b: &Matrix) -> Result<Matrix> {
    check_same_device(a.device(), b.device())?;
    if a.pattern.shape != b.pattern.shape {
        fail!(Shape, "the matrices must have the same shape");
    }
    let values = Domain::ANY.promote([&a.values, &b.values])?.map(|values| values.into_owned());
    let rows = Tensor::concat(&[a.entry_rows()?, b.entry_rows()?], 0)?;
    let columns = Tensor::concat(&[a, b].map(|matrix| matrix.pattern.indices.clone()), 0)?;
    without_zeros(&Triplets { values: Tensor::concat(&values, 0)?, rows, columns, shape: a.pattern.shape }.merged()?)
}

fn without_zeros(sorted: &Triplets) -> Result<Matrix> {
    sorted.filtered(&sorted.values.map(|value| value.is_nonzero()))?.compressed()
}

fn sum(matrix: &Matrix, axes: &AxisSet) -> Result<Tensor> {
    let (summed, mut shape) = (axes.resolve(2)?, matrix.pattern.shape);
    let values = matrix.values.cast(matrix.values.dtype().sum())?;
    let sums = match summed[..] {
        [] => to_dense(&matrix.with_values(&values)?)?,
        [0] => sums_by(matrix.pattern.indices.clone(), shape[1], values)?,
        [_] => sums_by(matrix.entry_rows()?, shape[0], values)?,
        [_, _, ..] => DynArray::wrap(values).sum(0)?.into_tensor(),
    };
    summed.iter().for_each(|&axis| shape[axis] = 1);
    if axes.keep_dims { sums.reshape(&shape) } else { Ok(sums) }
}

fn diagonal(matrix: &Matrix) -> Result<Tensor> {
    let Triplets { values, rows, columns, shape } = Triplets::of(matrix)?;
    let diagonal = Tensor::filled(matrix.device(), values.dtype(), &[shape[0].min(shape[1])], 0.0)?;
    let places = rows.map(|row| row.equal(columns.term().cast(DType::I64)).select(row, -1.0)).eval()?;
    diagonal.scatter_along(&places, 0, &values).map(|()| diagonal)
}
