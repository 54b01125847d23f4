//! Preconditioned conjugate gradients.
//!
//! The scalars stay on the device. Once the residual is small enough the step length is zero, so the iterations that
//! the host has queued beyond that change nothing.

use super::cycle::Cycle;
use crate::backend::job::Fold;
use crate::base::{DType, Result};
use crate::graph::Term;
use crate::runtime::Tensor;

pub(super) fn conjugate_gradients(cycle: &Cycle) -> Result<(Tensor, usize)> {
    let (space, device) = (cycle.space, &cycle.space.device);
    let dot = |a: &Tensor, b: &Tensor| a.map(|a| (a.conj() * b.term()).real()).fold_all(Fold::Sum);
    // The preconditioned residual z, r·z and r·r.
    let measure = |r: &Tensor| -> Result<[Tensor; 3]> {
        let (z, rr) = (cycle.precondition(r)?, dot(r, r)?);
        let rz = if z.is_same_view(r) { rr.clone() } else { dot(r, &z)? };
        Ok([z, rz, rr])
    };
    let times = |vector: &Tensor, factor: &Tensor| vector.term().map_parts(|part| part * factor.term());
    let small_enough = Term::parameter(space.dtype.real(), cycle.target.powi(2));
    // For a definite operator, r·r grows by at most its condition number.
    let diverged = space.epsilon().powi(-2);

    let (mut x, mut r) = (Tensor::filled(device, space.dtype, &[space.size], 0.0)?, cycle.rhs.clone());
    let [mut p, mut rz, mut rr] = measure(&r)?;
    let (mut moves, mut queued) = (Tensor::filled(device, DType::I64, &[], 0.0)?, 0);
    loop {
        let until = cycle.next_wait(queued);
        for _ in queued..until {
            let ap = space.product(cycle.a, &p)?;
            let pap = dot(&p, &ap)?.term();
            let goes_on = rr.term().greater(&small_enough) & rr.term().less(diverged) & pap.not_equal(0.0);
            let step = goes_on.select(rz.term() / pap, 0.0);
            let counted = moves.term() + step.not_equal(0.0).cast(DType::I64);
            let alpha;
            [alpha, moves] = eval_both([&step, &counted], &moves)?;
            r = r.map(|r| r - times(&ap, &alpha)).eval()?;
            drop(ap);
            let [z, next_rz, next_rr] = measure(&r)?;
            let beta = alpha.map(|alpha| alpha.not_equal(0.0).select(next_rz.term() / rz.term(), 0.0)).eval()?;
            [x, p] = eval_both([&(x.term() + times(&p, &alpha)), &(z.term() + times(&p, &beta))], &x)?;
            (rz, rr) = (next_rz, next_rr);
        }
        queued = until;
        let iterations = moves.to_count()?;
        if iterations < queued || queued == cycle.most {
            return Ok((x, iterations));
        }
    }
}

/// Two terms in one pass, in the shape of `like`.
fn eval_both(terms: [&Term; 2], like: &Tensor) -> Result<[Tensor; 2]> {
    let both = Term::eval_together(&terms, like.device(), like.shape())?;
    Ok([0, 1].map(|place| both[place].clone()))
}
