//! Comparing results with what is wanted, and describing the differences.

use std::fmt::Write;

use ndkeel::DType;

use super::{Failure, Verdict, ensure};
use crate::data::{TestArray, Value, epsilon, smallest_normal};

/// How many mismatches are spelt out, besides the last.
const SHOWN: usize = 6;

/// The requirement on one element of a result.
#[derive(Clone, Copy, Debug)]
pub enum Wanted {
    /// Exactly these bits, a NaN's sign and payload included.
    Bits(Value),
    /// This value once rounded to the dtype, with its sign if zero. Any NaN stands for any other.
    Exactly(Value),
    /// Each part within this distance. NaNs and infinities must match. A distance that is not finite allows nothing.
    Near(Value, f64),
}

impl Wanted {
    /// Within `count` × ε of the larger part, or as many subnormal steps.
    pub fn within_epsilons(value: Value, count: f64, dtype: DType) -> Self {
        let z = value.complex();
        let size =
            [z.re, z.im].into_iter().filter(|part| part.is_finite()).fold(0.0, |size, part| part.abs().max(size));
        Self::Near(value, count * epsilon(dtype) * size.max(smallest_normal(dtype)))
    }

    /// The same requirement, around the CPU's result. The distance doubles, as they may err in opposite ways.
    pub fn around(self, reference: Value) -> Self {
        match self {
            Self::Bits(_) => Self::Bits(reference),
            Self::Exactly(_) => Self::Exactly(reference),
            Self::Near(_, slack) => Self::Near(reference, 2.0 * slack),
        }
    }

    pub fn admits(self, got: Value, dtype: DType) -> bool {
        let parts = |value: Value| [value.complex().re, value.complex().im];
        match self {
            Self::Bits(value) => got.has_bits_of(value),
            Self::Exactly(value) | Self::Near(value, _) if !dtype.is_float() => got == value.cast(dtype),
            Self::Exactly(value) => (parts(got).into_iter().zip(parts(value.cast(dtype))))
                .all(|(got, wanted)| got.to_bits() == wanted.to_bits() || (got.is_nan() && wanted.is_nan())),
            Self::Near(value, slack) => (0..2).all(|part| {
                let (got, wanted, rounded) = (parts(got)[part], parts(value)[part], parts(value.cast(dtype))[part]);
                let distance = (got - wanted).abs();
                (slack.is_finite() && distance <= slack) || got == rounded || (got.is_nan() && wanted.is_nan())
            }),
        }
    }

    fn describe(self, dtype: DType) -> String {
        match self {
            Self::Bits(value) => value.to_string(),
            Self::Exactly(value) => value.cast(dtype).to_string(),
            Self::Near(value, slack) => format!("{value} ± {slack:.1e}"),
        }
    }
}

pub fn expect_form(got: &TestArray, dtype: DType, shape: &[usize]) -> Verdict {
    ensure!(got.dtype == dtype && got.shape() == shape, "got {}{:?}, wanted {dtype}{shape:?}", got.dtype, got.shape());
    Ok(())
}

/// Checks every element against `wanted(position)`. `context(position)` ends the line of a mismatch.
pub fn expect_elements(
    got: &TestArray,
    wanted: &dyn Fn(usize) -> Wanted,
    context: &dyn Fn(usize) -> String,
) -> Verdict {
    let (values, dtype) = (got.flat(), got.dtype);
    let wrong: Vec<_> =
        (0..values.len()).filter(|&position| !wanted(position).admits(values[position], dtype)).collect();
    let Some(last) = wrong.last() else { return Ok(()) };
    let mut text = format!("{} of {} elements of {dtype}{:?} are wrong", wrong.len(), values.len(), got.shape());
    for &position in wrong.iter().take(SHOWN).chain((wrong.len() > SHOWN).then_some(last)) {
        let (index, wanted) = (unravel(position, got.shape()), wanted(position).describe(dtype));
        let _ =
            write!(text, "\n  {index:?} (#{position}): got {}, wanted {wanted}{}", values[position], context(position));
    }
    Err(Failure::Wrong(text))
}

pub fn expect_same_bits(got: &TestArray, wanted: &TestArray) -> Verdict {
    expect_form(got, wanted.dtype, wanted.shape())?;
    let wanted = wanted.flat();
    expect_elements(got, &|position| Wanted::Bits(wanted[position]), &|_| String::new())
}

/// The index at a row-major position.
pub fn unravel(mut position: usize, shape: &[usize]) -> Vec<usize> {
    let mut index = vec![0; shape.len()];
    for (coordinate, &len) in index.iter_mut().zip(shape).rev() {
        (position, *coordinate) = (position / len, position % len);
    }
    index
}
