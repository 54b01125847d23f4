//! SciPy's `.npz` files: an archive with the name of a format, the shape, and that format's arrays.

use std::path::Path;

use super::arithmetic::transpose;
use super::convert::{checked_indices, checked_offsets, from_parts, from_triplets};
use super::csr::{Csr, DynCsr};
use super::matrix::{Matrix, counts_up_to};
use super::triplets::Triplets;
use crate::array::{Array, DynArray};
use crate::base::{DType, Element, ErrorKind, Result, fail};
use crate::graph::Term;
use crate::io::npy::{Archive, ArchiveBuilder, on_file};
use crate::runtime::{Device, Tensor};

/// Reads a matrix that `scipy.sparse.save_npz` wrote, in any of its formats: `csr`, `csc`, `coo`, `bsr` or `dia`.
/// Values are converted as by [`npy::load_as`](crate::npy::load_as), and those in one place are added.
///
/// # Errors
///
/// Those of [`Archive::load_as`]. `Format` if the file holds no sparse matrix or a malformed one, and `Unsupported` for
/// a sparse array with more or fewer axes than two.
pub fn load_npz<T: Element>(device: &Device, path: impl AsRef<Path>) -> Result<Csr<T>> {
    load(device, path.as_ref(), &|archive| archive.load_as::<T>(device, "data").map(Array::into_dyn)).map(Csr::wrap)
}

/// Writes a file that `scipy.sparse.load_npz` reads as a `csr_array`. It is not compressed, and appears whole or not
/// at all.
///
/// # Errors
///
/// `Io` if the file cannot be written.
pub fn save_npz<T: Element>(path: impl AsRef<Path>, matrix: &Csr<T>) -> Result<()> {
    dynamic::save_npz(path, matrix.as_dyn())
}

pub mod dynamic {
    use super::*;

    /// [`load_npz`](super::load_npz), in the dtype that [`npy::load_any`](crate::npy::load_any) gives.
    pub fn load_npz(device: &Device, path: impl AsRef<Path>) -> Result<DynCsr> {
        load(device, path.as_ref(), &|archive| archive.load_any(device, "data")).map(DynCsr::wrap)
    }

    /// The untyped [`save_npz`](super::save_npz).
    pub fn save_npz(path: impl AsRef<Path>, matrix: &DynCsr) -> Result<()> {
        on_file("sparse::save_npz", path.as_ref(), |path| {
            let (device, indices) = (matrix.device(), DynArray::wrap(matrix.matrix().pattern.indices.clone()));
            ArchiveBuilder::new()
                .array("indices", &indices)
                .array("indptr", &matrix.indptr())
                .word("format", "csr")
                .array("shape", &Array::from_slice(device, &matrix.shape().map(|len| len as i64), &[2])?)
                .array("data", &matrix.data())
                .array("_is_array", &Array::from_slice(device, &[true], &[])?)
                .save(path)
        })
    }
}

fn load(device: &Device, path: &Path, load_data: &dyn Fn(&Archive) -> Result<DynArray>) -> Result<Matrix> {
    on_file("sparse::load_npz", path, |path| {
        let archive = Archive::open(path)?;
        if !archive.names().any(|name| name == "format") {
            fail!(Format, "it names no sparse format, so `save_npz` did not write it; `npy::Archive` reads its arrays");
        }
        read(device, &archive, load_data).map_err(|error| match error.kind() {
            ErrorKind::Shape | ErrorKind::Index | ErrorKind::InvalidArgument => error.with_kind(ErrorKind::Format),
            _ => error,
        })
    })
}

fn read(device: &Device, archive: &Archive, load_data: &dyn Fn(&Archive) -> Result<DynArray>) -> Result<Matrix> {
    let integers = |name| archive.load_any(device, name).map(DynArray::into_tensor);
    let lengths = integers("shape")?.as_indices()?.to_vec::<i64>()?;
    let shape @ [height, width] = match lengths.iter().map(|&len| usize::try_from(len)).collect::<Vec<_>>()[..] {
        [Ok(height), Ok(width)] => [height, width],
        [_, _] => fail!(Format, "its shape {lengths:?} is negative"),
        _ => fail!(Unsupported, "it holds a sparse array of shape {lengths:?}; reshape it to two axes in SciPy"),
    };
    let (format, data) = (archive.read_word("format")?, load_data(archive)?.into_tensor());
    match format.as_str() {
        "csr" => from_parts(&data, &integers("indices")?, &integers("indptr")?, shape),
        "csc" => {
            let rows = checked_indices(&integers("indices")?, &data, height, "row")?;
            transpose(&from_parts(&data, &rows, &integers("indptr")?, [width, height])?)
        }
        "coo" if archive.names().any(|name| name == "coords") => match integers("coords")? {
            both if matches!(both.shape(), [2, _]) => from_triplets(&data, &both.at(0, 0), &both.at(0, 1), shape),
            other => fail!(Format, "its coords have shape {:?}, and not two rows", other.shape()),
        },
        "coo" => from_triplets(&data, &integers("row")?, &integers("col")?, shape),
        "bsr" => from_blocks(&data, &integers("indices")?, &integers("indptr")?, shape),
        "dia" => from_diagonals(&data, &integers("offsets")?, shape),
        _ => fail!(Format, "its format {format:?} is none of csr, csc, coo, bsr and dia"),
    }
}

/// Compressed rows whose entries are dense blocks.
fn from_blocks(blocks: &Tensor, indices: &Tensor, offsets: &Tensor, shape: [usize; 2]) -> Result<Matrix> {
    let (count, down, across) = match *blocks.shape() {
        [count, down @ (1..), across @ (1..)] if shape[0].is_multiple_of(down) && shape[1].is_multiple_of(across) => {
            (count, down, across)
        }
        _ => fail!(Format, "blocks of shape {:?} do not tile a matrix of shape {shape:?}", blocks.shape()),
    };
    let (corners, block_rows) = (blocks.at(2, 0).at(1, 0), shape[0] / down);
    let ends = checked_offsets(offsets, &corners, block_rows)?.narrow(0, 1, block_rows);
    let spread = |of_blocks: Tensor, side: usize, axis: usize| {
        let first = of_blocks.along(0, 3).term().cast(DType::I64) * Term::count(side);
        (first + Term::index_along(axis, blocks.shape())).eval(blocks.device(), blocks.shape())?.flatten()
    };
    let rows = spread(counts_up_to(&ends.lazy(), count)?, down, 1)?;
    let columns = spread(checked_indices(indices, &corners, shape[1] / across, "block column")?, across, 2)?;
    from_triplets(&blocks.flatten()?, &rows, &columns, shape)
}

/// `diagonals[k, j]` lies in column `j` and row `j - offsets[k]`. Zeros and places outside the matrix are padding.
fn from_diagonals(diagonals: &Tensor, offsets: &Tensor, shape: [usize; 2]) -> Result<Matrix> {
    if diagonals.rank() != 2 || offsets.shape() != &diagonals.shape()[..1] {
        fail!(Format, "diagonals of shape {:?} do not suit offsets of shape {:?}", diagonals.shape(), offsets.shape());
    }
    let diagonals = diagonals.narrow(1, 0, diagonals.shape()[1].min(shape[1]));
    let (column, offset) = (Term::index_along(1, diagonals.shape()), offsets.as_indices()?.along(0, 2).term());
    let flat = |term: Term| term.eval(diagonals.device(), diagonals.shape())?.flatten();
    let all = Triplets { values: diagonals.flatten()?, rows: flat(&column - offset)?, columns: flat(column)?, shape };
    let is_inside = |row: Term| row.greater_equal(0.0) & row.less(Term::count(shape[0]));
    let kept = all.filtered(&all.rows.map(|row| is_inside(row) & all.values.term().is_nonzero()))?;
    from_triplets(&kept.values, &kept.rows, &kept.columns, shape)
}
