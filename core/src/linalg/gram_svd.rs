//! The SVD by `eigh` and matrix products, with the residual of a direct method.
//!
//! With the eigenvectors `v` of `aᴴa`, the QR factorization `a v = u t` gives `a = u t vᴴ`, to working precision
//! whatever the condition of `a`. Squaring only limits how nearly diagonal `t` is: beside its diagonal, row `i` holds
//! about `ε σ₁² / σᵢ`. The leading rows, in which that is rounding error, are settled. The same is then done to the
//! corner that remains, whose own `σ₁` is smaller. The reach of a level, in digits, about doubles each time. A corner
//! that is nearly diagonal already needs no `eigh`: small rotations give its eigenvectors.

use super::batch::Batch;
use super::status::{Unchecked, nan_where_failed};
use super::{eigh, qr, svd, tall};
use crate::backend::job::{Factorization, Fold};
use crate::backend::{Status, in_span};
use crate::base::Result;
use crate::graph::Term;
use crate::runtime::Tensor;

/// One matrix needs about five levels at worst. A batch may need more, since a level settles what all of it allows.
pub(crate) const MAX_LEVELS: usize = 8;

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
    let gram = tall::gram(&a)?;
    let nearby = if mean_square.is_some() { small_rotations(&gram)? } else { None };
    let is_by_eigh = nearby.is_none();
    let Unchecked { value: v, status } = match nearby {
        Some(v) => Batch::of(&a)?.all_ok(v)?,
        None => in_span("eigh of the Gram matrix", || eigh::with_vectors(&gram))?.map(|[_, v]| v.flip(2)),
    };
    drop(gram);
    let or_else = |later: &Tensor| status.modify(|status| status.equal(0.0).select(later.term(), status));
    let v = { v }.contiguous()?;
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
    let settled = settled_rows(&t, &s, &mean_square, is_by_eigh)?;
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

/// The eigenvectors of `gram` by perturbation, if they are near enough to the identity. Waits for the device.
fn small_rotations(gram: &Tensor) -> Result<Option<Tensor>> {
    let [row, column] = [1, 2].map(|axis| Term::index_along(axis, gram.shape()));
    let [down, across] = [2, 1].map(|axis| gram.diagonal().insert_axis(axis).term().real());
    let (is_diagonal, gaps) = (row.equal(column), (across - down) * 2.0);
    let couplings = gram.map(|x| is_diagonal.select(x.like(0.0), x + gram.transposed().term().conj()));
    let angles = couplings.map(|x| x.equal(0.0).select(x, x.map_parts(|part| part / &gaps))).eval()?;
    // With the term of second order, the vectors are orthonormal up to the fourth power of the angles.
    if !tall::largest_norm(&angles.lazy())?.le(&gram.dtype().limits().epsilon.powf(0.25)) {
        return Ok(None);
    }
    let vectors = angles.matmul(&angles)?;
    vectors.modify(|square| square.map_parts(|part| part * 0.5) + angles.term() + is_diagonal.cast(gram.dtype()))?;
    Ok(Some(vectors))
}

/// How many leading rows of every `t` hold only rounding error beside their diagonal, whose magnitudes are `s`. NaN
/// counts as settled.
fn settled_rows(t: &Tensor, s: &Tensor, mean_square: &Tensor, is_by_eigh: bool) -> Result<usize> {
    let n = s.shape()[1];
    // About the error of `eigh` itself. Taken of these sizes, it bounds the residual both row by row and in all.
    let tolerance = Term::parameter(s.dtype(), (8.0 + (n as f64).sqrt()) * s.dtype().limits().epsilon);
    let allowed = s.term().square().maximum(mean_square.term()) * tolerance.square();
    let [row, column] = [1, 2].map(|axis| Term::index_along(axis, t.shape()));
    let beside = t.map(|x| row.less(column).select(x.abs_squared(), 0.0)).fold(Fold::Sum, &[2])?;
    // Near the largest value, another `eigh` could do no better.
    let improvable =
        s.narrow(1, 0, 1).term() * Term::parameter(s.dtype(), if is_by_eigh { 0.5 } else { f64::INFINITY });
    let is_unsettled = beside.term().greater(allowed) & !s.term().greater_equal(improvable);
    let positions = s.map(|_| is_unsettled.select(Term::index_along(1, s.shape()), Term::count(n)));
    Ok(positions.fold_all(Fold::Min)?.to_count()?.min(n))
}
