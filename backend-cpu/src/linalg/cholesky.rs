//! Cholesky factorization.

use faer::MatMut;
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use ndkeel_core::Result;
use ndkeel_core::backend::{Status, job};
use num_traits::{Float, NumCast, Zero};

use super::batch::{self, BatchOutputs, BatchWork, Workspace};
use super::field::Field;
use crate::dispatch::with_type;
use crate::raw::{DenseOutput, Input};

pub fn cholesky(job: &job::Cholesky, a: Input, lower: DenseOutput, status: DenseOutput) -> Result<()> {
    with_type!(job.a.dtype(), T in floats => cholesky_as::<T>(job, a, BatchOutputs::new(status, [lower])))
}

fn cholesky_as<T: Field>(job: &job::Cholesky, a: Input, outputs: BatchOutputs<1>) -> Result<()> {
    let [count, n, _] = job.a.dims();
    let least_pivot = NumCast::from(job::Cholesky::least_pivot(T::DTYPE)).unwrap_or_else(T::Part::zero);
    BatchWork::new(count, [n, n, n.div_ceil(3)]).run(outputs, &|indices, outputs, par| {
        let mut workspace = Workspace::new(job.memory, cholesky_in_place_scratch::<T>(n, par, Default::default()))?;
        outputs.fill(indices, |index, [lower]| {
            let lower = lower.into_elements::<T>();
            a.load_matrix(index, lower)?;
            batch::keep_hermitian_lower(lower, n);
            let matrix = MatMut::from_column_major_slice_mut(lower, n, n);
            cholesky_in_place(matrix, Default::default(), par, workspace.stack(), Default::default())
                .map_err(|_| Status::NotPositiveDefinite)?;
            let given = a.matrix::<T>(index);
            let is_too_small =
                |k: usize| lower[k * (n + 1)].real_part().powi(2) < given[(k, k)].real_part() * least_pivot;
            if (0..n).any(is_too_small) {
                return Err(Status::NotPositiveDefinite);
            }
            // faer leaves rounding errors in the imaginary parts of the diagonal, and uses the upper triangle freely.
            batch::keep_hermitian_lower(lower, n);
            batch::transpose(lower, n);
            Ok(())
        })
    })
}
