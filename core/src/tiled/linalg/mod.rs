//! Linear algebra on the last two axes. Leading axes are a batch, and broadcast.

mod batch;
mod lstsq;
mod matmul;
mod memory_bound;
pub mod parts;
mod qr_tree;
mod square;
mod tall;

pub use lstsq::{lstsq, lstsq_with};
pub use matmul::matmul;
pub use square::{cholesky, det, eigh, inv, solve};
pub use tall::{qr, svd, svd_truncated, svd_truncated_with, svdvals};

use super::engine::HostArray;
use crate::array::Array;
use crate::base::{Dims, Element, Result, join};
use crate::linalg::check_rows;
use crate::runtime::Tensor;

fn typed<T: Element>(tensor: &Tensor) -> Array<T> {
    Array::wrap(tensor.clone())
}

/// The right-hand sides `b` as matrices that suit `a`, and the shape of one solution in the form that `b` has.
fn as_columns<'a>(a: &HostArray, b: &HostArray<'a>) -> Result<(HostArray<'a>, Dims)> {
    let is_vector = b.shape.len() == 1;
    let columns = if is_vector { b.window(0, &[b.size(), 1]) } else { b.clone() };
    let ([rows, unknowns], [given, count]) = (batch::matrix_size(a)?, batch::matrix_size(&columns)?);
    check_rows(rows, given)?;
    Ok((columns, join(&[unknowns], (!is_vector).then_some(count).as_slice())))
}
