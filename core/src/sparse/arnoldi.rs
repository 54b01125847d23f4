//! An orthonormal basis of a Krylov space, grown by classical Gram–Schmidt in two passes. No step waits for the device.

use std::ops::Range;

use super::operator::Space;
use crate::backend::job::Fold;
use crate::base::{Complex64, Result, Scalar, fail};
use crate::runtime::Tensor;

pub(super) struct Arnoldi {
    /// `[capacity + 1, size]`, a vector in each row.
    pub basis: Tensor,
    /// `[capacity, capacity + 1]`. Row `j` has the coordinates of the operator's product with vector `j`.
    pub images: Tensor,
}

impl Arnoldi {
    pub fn new(space: &Space, capacity: usize) -> Result<Self> {
        let basis = Tensor::uninit(&space.device, space.dtype, &[capacity.saturating_add(1), space.size])?;
        Ok(Self { basis, images: Tensor::filled(&space.device, space.dtype, &[capacity, capacity + 1], 0.0)? })
    }

    /// Makes vector `j + 1` from the `product` with vector `j`. The first pass leaves out the vectors before `first`,
    /// to which the product must be orthogonal but for rounding.
    pub fn extend(&self, j: usize, first: usize, product: &dyn Fn(&Tensor) -> Result<Tensor>) -> Result<()> {
        let (rough, rest) = self.split(&product(&self.basis.at(0, j).lazy().eval()?)?, first..j + 1)?;
        let (fine, rest) = self.split(&rest, 0..j + 1)?;
        let image = self.images.at(0, j);
        image.narrow(0, 0, j + 1).write(fine.term())?;
        image.narrow(0, first, j + 1 - first).modify(|fine| fine + rough.term())?;
        image.at(0, j + 1).write(self.normalize_into(j + 1, &rest)?.term().cast(image.dtype()))
    }

    /// Makes vector `j` from the part of `vector` that is orthogonal to the earlier ones. Gives that part's norm.
    pub fn start_at(&self, j: usize, vector: &Tensor) -> Result<Tensor> {
        let passes = if j == 0 { 0 } else { 2 };
        self.normalize_into(j, &(0..passes).try_fold(vector.clone(), |rest, _| self.split(&rest, 0..j).map(|it| it.1))?)
    }

    /// The coordinates of `vector` along some of the basis, and the rest of it.
    fn split(&self, vector: &Tensor, along: Range<usize>) -> Result<(Tensor, Tensor)> {
        let rows = self.basis.narrow(0, along.start, along.len());
        let coordinates = rows.map(|row| row.conj() * vector.term()).fold(Fold::Sum, &[1])?;
        let rest = self.combination(along.start, &coordinates)?;
        rest.modify(|part| vector.term() - part).map(|()| (coordinates, rest))
    }

    /// The vectors from `first` on, each times its weight, added up.
    pub fn combination(&self, first: usize, weights: &Tensor) -> Result<Tensor> {
        self.basis.narrow(0, first, weights.size()).map(|row| row * weights.along(0, 2).term()).fold(Fold::Sum, &[0])
    }

    /// A vector of zeros stays so. Gives the norm.
    fn normalize_into(&self, j: usize, vector: &Tensor) -> Result<Tensor> {
        let norm = vector.lazy().norm(&[0])?;
        let divisor = norm.term().equal(0.0).select(norm.term().like(1.0), norm.term());
        self.basis.at(0, j).write(vector.term().map_parts(|part| part / &divisor)).map(|()| norm)
    }

    /// Some rows of the images, each as far as its last coordinate. Waits for the device.
    pub fn download(&self, rows: Range<usize>) -> Result<Vec<Vec<Complex64>>> {
        let all = finite_values(&self.images.narrow(0, rows.start, rows.len()))?;
        Ok(rows.zip(all.chunks(self.images.shape()[1])).map(|(j, row)| row[..j + 2].to_vec()).collect())
    }
}

/// A few floats of any dtype, which must be finite. Waits for the device.
pub(super) fn finite_values(tensor: &Tensor) -> Result<Vec<Complex64>> {
    let (dtype, mut values) = (tensor.dtype(), tensor.host_zeros::<Complex64>(tensor.size())?);
    tensor.download_chunks(|first, bytes| {
        let parts = bytes.chunks(dtype.size()).map(|bytes| Scalar::from_bytes(dtype, bytes).parts());
        values[first..].iter_mut().zip(parts).for_each(|(value, [re, im])| *value = Complex64::new(re, im));
        Ok(())
    })?;
    if !values.iter().all(|value| value.is_finite()) {
        fail!(NonFinite, "an operand or a product holds NaN or infinity, or its norm overflows");
    }
    Ok(values)
}

/// The norm of a vector, which must be finite. Waits for the device.
pub(super) fn finite_norm(vector: &Tensor) -> Result<f64> {
    Ok(finite_values(&vector.lazy().norm(&[0])?)?[0].re)
}
