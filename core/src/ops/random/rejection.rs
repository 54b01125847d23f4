//! Rejection sampling, for programs that have no loops.
//!
//! An element is its first accepted attempt, and each attempt has bits of its own. So the rounds may group the attempts
//! as they like. A large array makes one attempt at each element; the few that remain are gathered, and make several at
//! once; the last few, or all of a small array, make all that are left. Each round after the first takes one wait.

use super::draw::{Draw, Parameter};
use super::stream::{Bits, Stream};
use crate::backend::job::Fold;
use crate::base::Result;
use crate::graph::Term;
use crate::runtime::Tensor;

/// This many attempts take about as long as a wait.
const SMALLEST_ROUND: usize = 1 << 13;
/// What an attempt gives if it is rejected. All others give at least 0.
pub const REJECTED: f64 = -1.0;

pub struct Sampler<'a> {
    pub stream: Stream,
    pub parameters: &'a [Parameter],
    pub attempt: &'a dyn Fn(&[Term], &Bits) -> Term,
    /// So many that all are rejected with a probability below 2⁻⁶⁴.
    pub attempts: usize,
}

impl Sampler<'_> {
    pub fn fill(&self, draw: &Draw) -> Result<Tensor> {
        let flatten = |parameter: &Parameter| match parameter {
            Parameter::Array(values) => values.broadcast_to(draw.shape)?.flatten().map(Parameter::Array),
            Parameter::Scalar(_) => Ok(parameter.clone()),
        };
        let parameters = self.parameters.iter().map(flatten).collect::<Result<Vec<_>>>()?;
        let (work, mut made) = ((draw.size() / 3).max(SMALLEST_ROUND), 0);
        // The first accepted attempts at the `open` positions, or at all, and whether any attempts are left.
        let mut round = |open: Option<&Tensor>| -> Result<(Tensor, bool)> {
            let count = open.map_or(draw.size(), Tensor::size);
            let shape = [count, (work / count.max(1)).clamp(1, self.attempts - made)];
            let column = |values: &Tensor| values.insert_axis(1).term();
            let of_open = |parameter: &Parameter| match (parameter, open) {
                (Parameter::Array(values), Some(open)) => values.take(open, 0).map(|it| column(&it)),
                (Parameter::Array(values), None) => Ok(column(values)),
                (Parameter::Scalar(_), _) => Ok(parameter.term()),
            };
            let terms = parameters.iter().map(of_open).collect::<Result<Vec<_>>>()?;
            let bits = self.stream.bits_at(&open.map_or_else(|| Term::index_along(0, &shape), column));
            let bits = bits.attempt(&(Term::index_along(1, &shape) + Term::count(made)));
            made += shape[1];
            Ok((first_accepted(&(self.attempt)(&terms, &bits).eval(draw.device, &shape)?)?, made < self.attempts))
        };

        let (out, mut can_go_on) = round(None)?;
        let (mut latest, mut open) = (out.clone(), None::<Tensor>);
        while can_go_on {
            let rejected = latest.map(|x| x.less(0.0)).eval()?.true_positions()?;
            if rejected.size() == 0 {
                break;
            }
            let positions = open.map_or_else(|| Ok(rejected.clone()), |open| open.take(&rejected, 0))?;
            (latest, can_go_on) = round(Some(&positions))?;
            out.scatter_slices(&positions, 0, &latest)?;
            open = Some(positions);
        }
        out.reshape(draw.shape)
    }
}

/// Of each row, or its first attempt if none is.
fn first_accepted(attempts: &Tensor) -> Result<Tensor> {
    if attempts.shape()[1] == 1 {
        return attempts.flatten();
    }
    let first = attempts.map(|x| x.greater_equal(0.0)).fold_keeping_axes(Fold::ArgMax, &[1])?;
    attempts.take_along(&first, 1)?.flatten()
}
