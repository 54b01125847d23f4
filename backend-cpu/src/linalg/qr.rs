//! QR factorization.

use faer::MatMut;
use ndkeel_core::Result;
use ndkeel_core::backend::job;

use super::batch::{BatchOutputs, BatchWork, Workspace};
use super::field::{Field, normalise, scale};
use super::householder::Householder;
use crate::dispatch::with_type;
use crate::raw::{DenseOutput, Input, ScratchSlice};

pub fn qr(job: &job::Qr, a: Input, q: DenseOutput, r: DenseOutput, status: DenseOutput) -> Result<()> {
    with_type!(job.a.dtype(), T in floats => qr_as::<T>(job, a, BatchOutputs::new(status, [q, r])))
}

fn qr_as<T: Field>(job: &job::Qr, a: Input, outputs: BatchOutputs<2>) -> Result<()> {
    let ([count, m, n], [_, _, c]) = (job.a.dims(), job.q.dims());
    BatchWork::new(count, [m, n, 2 * c]).run(outputs, &|indices, outputs, par| {
        let mut work = Householder::<T>::new(job.memory, m, n)?;
        let mut workspace = Workspace::new(job.memory, work.requirement(c))?;
        let mut sizes = ScratchSlice::<T::Part>::new(job.memory, n)?;
        outputs.fill(indices, |index, [q, r]| {
            a.load_matrix(index, &mut work.elements)?;
            // Scaling a column scales that column of R and nothing else, so each can have its own factor.
            for (column, size) in work.elements.chunks_exact_mut(m).zip(sizes.iter_mut()) {
                *size = normalise(column);
            }
            work.factor(par, workspace.stack());
            work.expand(MatMut::from_row_major_slice_mut(q.into_elements(), m, c), par, workspace.stack());

            for (index, (column, &size)) in work.elements.chunks_exact_mut(m).zip(sizes.iter()).enumerate() {
                let (upper, reflector) = column[..c].split_at_mut(c.min(index + 1));
                scale(upper, size);
                reflector.fill(T::zero());
            }
            MatMut::from_row_major_slice_mut(r.into_elements::<T>(), c, n).copy_from(work.matrix().get(..c, ..));
            Ok(())
        })
    })
}
