//! One run of a method for linear systems, between two looks at the true residual.

use super::operator::{Operator, Space};
use super::options::Options;
use crate::base::Result;
use crate::runtime::Tensor;

/// The task of finding an `x` for which `‖rhs - a x‖ ≤ target`, in at most `most` iterations. There is at least one.
pub(super) struct Cycle<'a> {
    pub space: &'a Space,
    pub a: &'a dyn Operator,
    pub options: &'a Options<'a>,
    /// Of norm 1, so that its squares stay in range.
    pub rhs: Tensor,
    pub target: f64,
    pub most: usize,
}

/// Gives the best `x` that it found, and the iterations that went into it.
pub(super) type Method = fn(&Cycle) -> Result<(Tensor, usize)>;

impl Cycle<'_> {
    pub fn precondition(&self, vector: &Tensor) -> Result<Tensor> {
        self.options.preconditioner.map_or_else(|| Ok(vector.clone()), |inverse| self.space.product(inverse, vector))
    }

    /// After how many iterations the host next waits for the device. The waits grow as the logarithm of the
    /// iterations, and a long run goes at most an eighth too far.
    pub fn next_wait(&self, done: usize) -> usize {
        self.most.min(done + (done / 8).max(10))
    }
}
