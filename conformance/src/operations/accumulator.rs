//! The interface that the models of sums and products share.

use ndkeel::DType;

use crate::data::Value;
use crate::model::Wanted;

/// A fold that can report after each element.
pub(super) trait Accumulator: Default + 'static {
    fn push(&mut self, value: Value);
    fn wanted(&self, dtype: DType) -> Wanted;

    fn of(values: &[Value]) -> Self {
        let mut accumulator = Self::default();
        values.iter().for_each(|&value| accumulator.push(value));
        accumulator
    }
}
