//! Eigenvalues and eigenvectors of Hermitian matrices.

use faer::diag::DiagMut;
use faer::linalg::evd::{ComputeEigenvectors, self_adjoint_evd, self_adjoint_evd_scratch};
use faer::{MatMut, MatRef};
use ndkeel_core::Result;
use ndkeel_core::backend::{Status, job};

use super::batch::{self, BatchOutputs, BatchWork, Workspace};
use super::field::{Field, all_finite, dither, normalise};
use crate::dispatch::with_type;
use crate::raw::{DenseOutput, Input, ScratchSlice};

pub fn eigh(
    job: &job::Eigh,
    a: Input,
    values: DenseOutput,
    vectors: Option<DenseOutput>,
    status: DenseOutput,
) -> Result<()> {
    let outputs = BatchOutputs::new(status, [values, vectors.unwrap_or_default()]);
    with_type!(job.a.dtype(), T in floats => eigh_as::<T>(job, a, outputs))
}

fn eigh_as<T: Field>(job: &job::Eigh, a: Input, outputs: BatchOutputs<2>) -> Result<()> {
    let [count, n, _] = job.a.dims();
    let wanted = if job.vectors.is_some() { ComputeEigenvectors::Yes } else { ComputeEigenvectors::No };
    // For small matrices, the iterations outweigh the cubic part.
    BatchWork::new(count, [n, n, n + 256]).run(outputs, &|indices, outputs, par| {
        let mut room = ScratchSlice::<T>::new(job.memory, n * n + n)?;
        let (matrix, spectrum) = room.split_at_mut(n * n);
        let requirement = self_adjoint_evd_scratch::<T>(n, wanted, par, Default::default());
        let mut workspace = Workspace::new(job.memory, requirement)?;
        let mut attempt = |index, is_dithered, values: &mut [T::Part], mut vectors: Option<&mut [T]>| {
            a.load_matrix(index, matrix)?;
            batch::keep_hermitian_lower(matrix, n);
            let size = normalise(matrix);
            if is_dithered {
                dither(matrix);
            }
            self_adjoint_evd(
                MatRef::from_column_major_slice(matrix, n, n),
                DiagMut::from_slice_mut(spectrum),
                vectors.as_mut().map(|vectors| MatMut::from_column_major_slice_mut(vectors, n, n)),
                par,
                workspace.stack(),
                Default::default(),
            )
            .map_err(|_| Status::NoConvergence)?;
            if !all_finite(spectrum) || vectors.as_ref().is_some_and(|vectors| !all_finite(vectors)) {
                return Err(Status::NoConvergence);
            }
            if let Some(vectors) = vectors {
                batch::transpose(vectors, n);
            }
            values.iter_mut().zip(&*spectrum).for_each(|(value, scaled)| *value = scaled.real_part() * size);
            Ok(())
        };
        outputs.fill(indices, |index, [values, vectors]| {
            let (values, mut vectors) = (values.into_elements(), vectors.into_wanted());
            // faer's iteration can stall on a tridiagonal matrix whose elements rise over most of the range.
            attempt(index, false, values, vectors.as_deref_mut()).or_else(|_| attempt(index, true, values, vectors))
        })
    })
}
