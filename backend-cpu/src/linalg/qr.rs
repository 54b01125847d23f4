//! QR factorization.

use ndkeel_core::Result;
use ndkeel_core::backend::job;

use super::batch::{self, Batch, Report, Workspace};
use super::field::{Field, normalise, scale};
use super::householder::Householder;
use crate::dispatch::with_type;
use crate::raw::Scratch;

pub fn qr(job: &job::Qr) -> Result<()> {
    with_type!(job.a.dtype(), T in floats => qr_as::<T>(job))
}

fn qr_as<T: Field>(job: &job::Qr) -> Result<()> {
    let ([count, m, n], [_, _, c]) = (job.a.dims(), job.q.dims());
    let (a, q, r) = (Batch::new(&job.a)?, Batch::new(&job.q)?, Batch::new(&job.r)?);
    let report = Report::new(&job.status, [q, r])?;
    batch::share(count, [m, n, 2 * c], &|indices, par| {
        let mut work = Householder::<T>::new(job.memory, m, n)?;
        let mut workspace = Workspace::new(job.memory, work.requirement(c))?;
        let mut sizes = Scratch::<T::Part>::new(job.memory, n)?;
        report.each(indices, |index| {
            a.load(index, &mut work.elements)?;
            // Scaling a column scales that column of R and nothing else, so each can have its own factor.
            for (column, size) in work.elements.chunks_exact_mut(m).zip(sizes.iter_mut()) {
                *size = normalise(column);
            }
            work.factor(par, workspace.stack());
            work.expand(q.matrix_mut(index), par, workspace.stack());

            for (index, (column, &size)) in work.elements.chunks_exact_mut(m).zip(sizes.iter()).enumerate() {
                let (upper, reflector) = column[..c].split_at_mut(c.min(index + 1));
                scale(upper, size);
                reflector.fill(T::zero());
            }
            r.matrix_mut::<T>(index).copy_from(work.matrix().get(..c, ..));
            Ok(())
        })
    })
}
