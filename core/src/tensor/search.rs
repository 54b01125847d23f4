//! Looking values up in a sorted tensor.

use super::Tensor;
use crate::expr::Term;
use crate::{DType, Result};

impl Tensor {
    /// For one sorted axis: how many of its elements come before each of `values`, with or without the equal ones.
    ///
    /// All searches halve their range together, so each round is one gather and one map.
    pub fn count_before(&self, values: &Self, with_equal: bool) -> Result<Self> {
        let counts = Self::filled(self.device(), DType::I64, values.shape(), 0.0)?;
        // Each answer lies between its count and `open` more.
        let mut open = self.size();
        while open > 0 {
            let step = open.div_ceil(2);
            let probe = self.narrow(0, step - 1, self.size() - (step - 1)).take(&counts, 0)?.term();
            let passes =
                if with_equal { !values.term().sorts_before(&probe) } else { probe.sorts_before(&values.term()) };
            counts.modify(|count| passes.select(&count + Term::count(step), &count))?;
            open -= step;
        }
        Ok(counts)
    }

    /// Whether each element equals one of `members`.
    pub fn is_in(&self, members: &Self) -> Result<Self> {
        if members.size() == 0 {
            return Self::filled(self.device(), DType::Bool, self.shape(), 0.0);
        }
        let members = members.sorted_elements()?;
        // Without the last member, every count is the position of one.
        let nearest = members.take(&members.narrow(0, 0, members.size() - 1).count_before(self, false)?, 0)?;
        self.map(|x| x.equal(nearest.term())).eval()
    }
}
