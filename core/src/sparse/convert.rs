//! Sparse matrices from arrays and back, and the checks of a structure that comes from outside.

use duplicate::duplicate_item;

use super::csr::{Csr, DynCsr};
use super::matrix::Matrix;
use super::triplets::Triplets;
use crate::array::{Array, ArrayLike, Domain, DynArray, DynArrayLike, Handle};
use crate::base::{DType, Element, Integer, Result, check_shape, fail};
use crate::graph::Term;
use crate::runtime::{Tensor, check_same_device, operation};

/// Conversions. Those that make a sparse matrix wait for the device.
#[duplicate_item(
    Generics      Owner     AnyInteger    ValuesLike           IndicesLike          Values      Indices;
    [T: Element]  [Csr<T>]  [I: Integer]  [impl ArrayLike<T>]  [impl ArrayLike<I>]  [Array<T>]  [Array<i64>];
    []            [DynCsr]  []            [impl DynArrayLike]  [impl DynArrayLike]  [DynArray]  [DynArray];
)]
impl<Generics> Owner {
    /// The matrix with `data[k]` at `[rows[k], columns[k]]`, in any order. Values in one place are added.
    ///
    /// # Errors
    ///
    /// `Shape` unless the three are vectors of one length, and `Index` for an index that is negative or past `shape`.
    pub fn from_triplets<AnyInteger>(
        data: ValuesLike,
        rows: IndicesLike,
        columns: IndicesLike,
        shape: [usize; 2],
    ) -> Result<Self> {
        let (data, rows, columns) = (data.evaluated()?, rows.evaluated()?, columns.evaluated()?);
        operation("Csr::from_triplets", &[data.shape(), rows.shape(), columns.shape()], || {
            from_triplets(&data.tensor(), &rows.tensor(), &columns.tensor(), shape).map(Self::wrap)
        })
    }

    /// The matrix whose row `i` has the `data` and the column `indices` from `indptr[i]` up to `indptr[i + 1]`. A row's
    /// columns may be in any order, and the values of repeated ones are added.
    ///
    /// # Errors
    ///
    /// `Shape` if the lengths do not agree, `Index` for a column that is negative or past `shape`, and
    /// `InvalidArgument` unless `indptr` goes from 0 to the number of entries and never falls.
    pub fn from_parts<AnyInteger>(
        data: ValuesLike,
        indices: IndicesLike,
        indptr: IndicesLike,
        shape: [usize; 2],
    ) -> Result<Self> {
        let (data, indices, indptr) = (data.evaluated()?, indices.evaluated()?, indptr.evaluated()?);
        operation("Csr::from_parts", &[data.shape(), indices.shape(), indptr.shape()], || {
            from_parts(&data.tensor(), &indices.tensor(), &indptr.tensor(), shape).map(Self::wrap)
        })
    }

    /// The elements that are not zero.
    ///
    /// # Errors
    ///
    /// `Shape` unless there are two axes.
    pub fn from_dense(dense: ValuesLike) -> Result<Self> {
        let dense = dense.evaluated()?;
        operation("Csr::from_dense", &[dense.shape()], || from_dense(&dense.tensor()).map(Self::wrap))
    }

    /// The same matrix as an array.
    pub fn to_dense(&self) -> Result<Values> {
        self.call("Csr::to_dense", to_dense).map(Handle::from_tensor)
    }

    /// The value, the row and the column of each entry, row after row.
    pub fn to_triplets(&self) -> Result<(Values, Indices, Indices)> {
        Ok((self.data(), Handle::from_tensor(self.call("Csr::to_triplets", Matrix::entry_rows)?), self.indices()?))
    }
}

pub(super) fn from_triplets(values: &Tensor, rows: &Tensor, columns: &Tensor, shape: [usize; 2]) -> Result<Matrix> {
    let rows = checked_indices(rows, values, shape[0], "row")?;
    let columns = checked_indices(columns, values, shape[1], "column")?;
    Triplets { values: values.clone(), rows, columns, shape }.merged()?.compressed()
}

pub(super) fn from_parts(values: &Tensor, indices: &Tensor, offsets: &Tensor, shape: [usize; 2]) -> Result<Matrix> {
    let indices = checked_indices(indices, values, shape[1], "column")?;
    let matrix = Matrix::new(values, &indices, &checked_offsets(offsets, values, shape[0])?, shape)?;
    if has_ascending_columns(&matrix)? { Ok(matrix) } else { Triplets::of(&matrix)?.merged()?.compressed() }
}

fn from_dense(dense: &Tensor) -> Result<Matrix> {
    let &[height, width] = dense.shape() else { fail!(Shape, "a sparse matrix has two axes, not {}", dense.rank()) };
    let flat = dense.flatten()?;
    let places = flat.map(|x| x.is_nonzero()).materialize()?.true_positions()?;
    let rows = places.map(|place| place / Term::count(width)).eval()?;
    let columns = places.map(|place| place - rows.term() * Term::count(width)).eval()?;
    Triplets { values: flat.take(&places, 0)?, rows, columns, shape: [height, width] }.compressed()
}

pub(super) fn to_dense(matrix: &Matrix) -> Result<Tensor> {
    let (shape, values) = (matrix.pattern.shape, &matrix.values);
    let dense = Tensor::filled(matrix.device(), values.dtype(), &shape, 0.0)?;
    dense.flatten()?.scatter_along(&Triplets::of(matrix)?.offsets([shape[1], 1])?, 0, values)?;
    Ok(dense)
}

/// An index into an `axis` of this `len` for each of `values`.
pub(super) fn checked_indices(indices: &Tensor, values: &Tensor, len: usize, axis: &str) -> Result<Tensor> {
    check_same_device(values.device(), indices.device())?;
    Domain::INDEX.dtype_for(&[indices.dtype()])?;
    check_shape(&[len], DType::I64)?;
    if values.rank() != 1 || indices.shape() != values.shape() {
        let (values, indices) = (values.shape(), indices.shape());
        fail!(Shape, "the data and the {axis} indices must be vectors of one length, not {values:?} and {indices:?}");
    }
    let indices = indices.contiguous()?;
    let range = (indices.size() > 0).then(|| indices.integer_range()).transpose()?;
    match range.into_iter().flat_map(|it| [it.high, it.low]).find(|index| !(0..len as i128).contains(index)) {
        Some(index) => fail!(Index, "{axis} index {index} is out of range for {len} {axis}s"),
        None => Ok(indices),
    }
}

/// The offsets of so many `rows` among `values`, as `i64`.
pub(super) fn checked_offsets(offsets: &Tensor, values: &Tensor, rows: usize) -> Result<Tensor> {
    check_same_device(values.device(), offsets.device())?;
    check_shape(&[rows], DType::I64)?;
    if offsets.shape() != [rows + 1] {
        fail!(Shape, "indptr must have shape [{}], but has {:?}", rows + 1, offsets.shape());
    }
    let (offsets, entries) = (offsets.as_indices()?.contiguous()?, values.size());
    let (first, last) = (offsets.at(0, 0).item::<i64>()?, offsets.at(0, rows).item::<i64>()?);
    if first != 0 || usize::try_from(last) != Ok(entries) {
        fail!(InvalidArgument, "indptr must go from 0 to the {entries} entries, but goes from {first} to {last}");
    }
    let falls = offsets.narrow(0, 1, rows).map(|end| end.less(offsets.narrow(0, 0, rows).term()));
    if falls.count_true()? > 0 {
        fail!(InvalidArgument, "indptr must never fall, but does after position {}", falls.first_maximum()?);
    }
    Ok(offsets)
}

/// Takes only a byte for each entry, so that a matrix which needs no sorting may fill most of the device.
fn has_ascending_columns(Matrix { values, pattern }: &Matrix) -> Result<bool> {
    let Some(pairs) = values.size().checked_sub(1) else { return Ok(true) };
    let flags = |len: usize, value: f64| Tensor::filled(values.device(), DType::Bool, &[len], value);
    let (rows, is_first) = (pattern.shape[0], flags(values.size(), 0.0)?);
    let end = pattern.offsets.narrow(0, 1, rows).term();
    let firsts = pattern.offsets.narrow(0, 0, rows).map(|start| start.less(end).select(start, -1.0)).eval()?;
    is_first.scatter_along(&firsts, 0, &flags(rows, 1.0)?)?;
    let [before, here] = [0, 1].map(|first| pattern.indices.narrow(0, first, pairs).term());
    Ok(is_first.narrow(0, 1, pairs).map(|is_first| !is_first & here.less_equal(before)).count_true()? == 0)
}
