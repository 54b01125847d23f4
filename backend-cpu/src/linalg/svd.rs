//! Singular value decomposition.

use faer::diag::DiagMut;
use faer::linalg::svd::{ComputeSvdVectors, SvdParams, svd_scratch};
use faer::reborrow::ReborrowMut;
use faer::{Auto, MatMut, MatRef};
use ndkeel_core::Result;
use ndkeel_core::backend::{Status, job};

use super::batch::{self, Batch, Report, Workspace};
use super::field::{Field, all_finite, normalise};
use super::householder::Householder;
use crate::dispatch::with_type;
use crate::raw::Scratch;

pub fn svd(job: &job::Svd) -> Result<()> {
    with_type!(job.a.dtype(), T in floats => svd_as::<T>(job))
}

fn svd_as<T: Field>(job: &job::Svd) -> Result<()> {
    let [count, m, n] = job.a.dims();
    let (a, values) = (Batch::new(&job.a)?, Batch::new(&job.values)?);
    let vectors = match &job.vectors {
        Some([u, vh]) => Some([Batch::new(u)?, Batch::new(vh)?]),
        None => None,
    };
    let report = Report::new(&job.status, vectors.into_iter().flatten().chain([values]))?;
    let wanted = if vectors.is_some() { ComputeSvdVectors::Thin } else { ComputeSvdVectors::No };
    let params = SvdParams { qr_ratio_threshold: f64::INFINITY, ..<SvdParams as Auto<T>>::auto() };
    // A tall matrix is cheaper to decompose by way of its R.
    let is_tall = m >= 2 * n;
    let rows = if is_tall { n } else { m };

    // For small matrices, the iterations outweigh the cubic part.
    batch::share(count, [2 * n, n, m + 256], &|indices, par| {
        let mut work = Householder::<T>::new(job.memory, m, n)?;
        let mut room = Scratch::<T>::new(job.memory, n + if is_tall { n * n } else { 0 })?;
        let (spectrum, r) = room.split_at_mut(n);
        let requirement = svd_scratch::<T>(rows, n, wanted, wanted, par, params.into()).or(work.requirement(n));
        let mut workspace = Workspace::new(job.memory, requirement)?;
        report.each(indices, |index| {
            a.load(index, &mut work.elements)?;
            let size = normalise(&mut work.elements);
            if is_tall {
                work.factor(par, workspace.stack());
                r.fill(T::zero());
                MatMut::from_column_major_slice_mut(r, n, n).copy_from_triangular_upper(work.matrix().get(..n, ..));
            }

            let (mut u, mut vh) = vectors.map(|[u, vh]| (u.matrix_mut::<T>(index), vh.member::<T>(index))).unzip();
            faer::linalg::svd::svd(
                if is_tall { MatRef::from_column_major_slice(r, n, n) } else { work.matrix() },
                DiagMut::from_slice_mut(spectrum),
                u.as_mut().map(|u| u.rb_mut().get_mut(..rows, ..)),
                // By columns V is, but for conjugation, Vᴴ by rows.
                vh.as_mut().map(|vh| MatMut::from_column_major_slice_mut(vh, n, n)),
                par,
                workspace.stack(),
                params.into(),
            )
            .map_err(|_| Status::NoConvergence)?;
            if !all_finite(spectrum) || vh.as_ref().is_some_and(|vh| !all_finite(vh)) {
                return Err(Status::NoConvergence);
            }

            if let Some(mut u) = u.filter(|_| is_tall) {
                u.rb_mut().get_mut(n.., ..).fill(T::zero());
                work.multiply(u, par, workspace.stack());
            }
            vh.into_iter().flatten().for_each(|value| *value = T::conj_impl(value));
            values
                .member(index)
                .iter_mut()
                .zip(&*spectrum)
                .for_each(|(value, scaled)| *value = scaled.real_part() * size);
            Ok(())
        })
    })
}
