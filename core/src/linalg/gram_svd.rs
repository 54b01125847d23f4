//! The SVD by `eigh` and matrix products, with the residual of a direct method.
//!
//! With the eigenvectors `v` of `aᴴa`, the QR factorization `a v = u t` gives `a = u t vᴴ`, to working precision
//! whatever the condition of `a`. Squaring only limits how nearly diagonal `t` is: beside its diagonal, row `i` holds
//! about `ε σ₁² / σᵢ`. The leading rows, in which that is rounding error, are settled. The same is then done to the
//! corner that remains, whose own `σ₁` is smaller. The reach of a level, in digits, about doubles each time.

use super::batch::Batch;
use super::status::{Unchecked, nan_where_failed};
use super::{eigh, qr, svd, tall};
use crate::backend::job::{Factorization, Fold};
use crate::backend::{Status, in_span};
use crate::base::Result;
use crate::graph::Term;
use crate::runtime::Tensor;

/// One matrix needs at most five levels. A batch may need more, since a level settles only what all its matrices allow.
pub(crate) const MAX_LEVELS: usize = 6;

/// `[u, s, vh]` for matrices with no more columns than rows, or `None` if `eigh` has failed. Waits for the device.
pub(super) fn decompose(a: &Tensor) -> Result<Option<Unchecked<[Tensor; 3]>>> {
    let batch = Batch::of(a)?;
    let a = batch.flatten(a)?;
    let peaks = a.map(|x| x.real().abs().maximum(x.imag().abs())).fold_keeping_axes(Fold::Max, &[1, 2])?;
    let scales = peaks.map(|peak| peak.power_of_two_below()).eval()?;
    let scaled = { a }.map(|x| x.map_parts(|part| part / scales.term())).eval()?;
    let Unchecked { value: [u, s, v], status } = in_levels(scaled, None, MAX_LEVELS)?;
    if status.map(|status| status.equal(f64::from(Status::NoConvergence as u32))).any(&[0])?.item()? {
        return Ok(None);
    }
    let (s, order) = s.sort_with_indices(1, true)?;
    s.modify(|s| s * scales.at(2, 0).term())?;
    let (u, vh) = (u.take_along(&order.insert_axis(1), 2)?, v.adjoint()?.take_along(&order.insert_axis(2), 1)?);
    let value = [batch.unflatten(&u)?, batch.unflatten(&s)?, batch.unflatten(&vh)?];
    Ok(Some(Unchecked { value, status: batch.unflatten(&status)? }))
}

/// `[u, s, v]` for `[count, m, n]`, in no order. For a corner, `mean_square` is that of the whole matrix's values.
fn in_levels(a: Tensor, mean_square: Option<&Tensor>, levels: usize) -> Result<Unchecked<[Tensor; 3]>> {
    let (count, n) = (a.shape()[0], a.shape()[2]);
    let Unchecked { value: [_, v], status } =
        in_span("eigh of the Gram matrix", || eigh::with_vectors(&tall::gram(&a)?))?;
    let or_else = |later: &Tensor| status.modify(|status| status.equal(0.0).select(later.term(), status));
    let v = { v }.flip(2).contiguous()?;
    let rotated = { a }.matmul(&v)?;
    let Unchecked { value: [u, t], status: of_qr } = qr::factor_nearly_orthogonal(&{ rotated })?;
    or_else(&of_qr)?;

    let s = t.diagonal().map(|x| x.abs()).eval()?;
    let mean_square = match mean_square {
        Some(known) => known.clone(),
        None => {
            let share = Term::parameter(s.dtype(), 1.0 / n as f64);
            t.map(|x| x.abs_squared() * share).fold(Fold::Sum, &[1, 2])?.insert_axis(1)
        }
    };
    let settled = settled_rows(&t, &s, &mean_square)?;
    let pivots = t.diagonal().narrow(1, 0, settled).insert_axis(1);
    v.narrow(2, 0, settled).modify(|v| pivots.term().equal(0.0).select(&v, &v * pivots.term().sign().conj()))?;
    drop(pivots);
    if settled == n {
        return Ok(Unchecked { value: [u, s, v], status });
    }

    let rest = n - settled;
    let corner = { t }.narrow(1, settled, rest).narrow(2, settled, rest).lazy().eval()?;
    let inner = if levels > 1 && u.device().prefers_products(Factorization::Svd, u.dtype(), [count, rest, rest]) {
        in_levels(corner, Some(&mean_square), levels - 1)?
    } else {
        let Unchecked { value: [u, s, vh], status } = svd::by_backend(&corner)?;
        Unchecked { value: [u, s, vh.adjoint()?], status }
    };
    let [inner_u, inner_s, inner_v] = &inner.value;
    s.narrow(1, settled, rest).write(inner_s.term())?;
    for (vectors, rotation) in [(&u, inner_u), (&v, inner_v)] {
        let columns = vectors.narrow(2, settled, rest);
        columns.write(columns.matmul(rotation)?.term())?;
    }
    or_else(&inner.status)?;
    let value = [u, s, v];
    value.iter().try_for_each(|result| nan_where_failed(result, &status))?;
    Ok(Unchecked { value, status })
}

/// How many leading rows of every `t` hold only rounding error beside their diagonal, whose magnitudes are `s`. That is
/// at least one. NaN counts as settled.
fn settled_rows(t: &Tensor, s: &Tensor, mean_square: &Tensor) -> Result<usize> {
    let n = s.shape()[1];
    // About the error of `eigh` itself. Taken of these sizes, it bounds the residual both row by row and in all.
    let tolerance = Term::parameter(s.dtype(), (8.0 + (n as f64).sqrt()) * s.dtype().limits().epsilon);
    let allowed = s.term().square().maximum(mean_square.term()) * tolerance.square();
    let [row, column] = [1, 2].map(|axis| Term::index_along(axis, t.shape()));
    let beside = t.map(|x| row.less(column).select(x.abs_squared(), 0.0)).fold(Fold::Sum, &[2])?;
    // Near the largest value, another level could do no better.
    let is_unsettled = beside.term().greater(allowed) & (s.term() * 2.0).less(s.narrow(1, 0, 1).term());
    let positions = s.map(|_| is_unsettled.select(Term::index_along(1, s.shape()), Term::count(n)));
    Ok(positions.fold_all(Fold::Min)?.to_count()?.clamp(1, n))
}
