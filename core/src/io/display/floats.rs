//! The digits of floats: the fewest that identify a value, in one notation for all the values of an array.

use std::fmt::{Display, LowerExp};
use std::str::FromStr;

/// `f32` or `f64`. Limits are compared in the type itself.
pub trait Real: num_traits::Float + Display + LowerExp + FromStr {
    /// Smaller magnitudes call for scientific notation.
    const SMALL: Self;
    /// So do these in an array,
    const LARGE: Self;
    /// and these in a scalar,
    const LARGE_SCALAR: Self;
    /// and a wider ratio between two magnitudes.
    const SPREAD: Self;
}

impl Real for f32 {
    const SMALL: Self = 1e-4;
    const LARGE: Self = 1e6;
    const LARGE_SCALAR: Self = 1e6;
    const SPREAD: Self = 1e3;
}

impl Real for f64 {
    const SMALL: Self = 1e-4;
    const LARGE: Self = 1e8;
    const LARGE_SCALAR: Self = 1e16;
    const SPREAD: Self = 1e3;
}

/// A finite number as text.
struct Digits {
    /// With its sign.
    whole: String,
    fraction: String,
    exponent: i32,
}

impl Digits {
    /// Splits what Rust prints.
    fn parse(text: &str, plus: &str) -> Self {
        let (mantissa, exponent) = text.split_once('e').unwrap_or((text, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        Self { whole: signed(whole, plus), fraction: fraction.into(), exponent: exponent.parse().unwrap_or(0) }
    }

    fn shortest<T: Real>(value: T, scientific: bool, plus: &str) -> Self {
        let digits = Self::parse(&if scientific { format!("{value:e}") } else { format!("{value}") }, plus);
        // Of two that are equally near, Rust's shortest form takes the larger, and NumPy's the even one.
        let even = Self::rounded(value, scientific, digits.fraction.len(), plus);
        let Self { whole, fraction, exponent } = &even;
        if format!("{whole}.{fraction}e{exponent}").parse().is_ok_and(|read: T| read == value) { even } else { digits }
    }

    fn rounded(value: impl Real, scientific: bool, places: usize, plus: &str) -> Self {
        Self::parse(&if scientific { format!("{value:.places$e}") } else { format!("{value:.places$}") }, plus)
    }

    /// With no more than so many `places`, and no zeros at the end.
    fn within(value: impl Real, scientific: bool, places: usize, plus: &str) -> Self {
        let shortest = Self::shortest(value, scientific, plus);
        if shortest.fraction.len() <= places {
            return shortest;
        }
        let rounded = Self::rounded(value, scientific, places, plus);
        Self { fraction: rounded.fraction.trim_end_matches('0').into(), ..rounded }
    }
}

/// The form that the values of an array share, so that their points line up.
pub struct Column {
    /// The sign of what is not negative.
    plus: &'static str,
    precision: usize,
    /// The widths before and after the point.
    whole: usize,
    places: usize,
    /// In scientific notation, that of the exponent with its sign.
    exponent: Option<usize>,
}

impl Column {
    pub fn fitting<T: Real>(values: &[T], precision: usize, plus: &'static str) -> Self {
        let finite = || values.iter().copied().filter(|value| value.is_finite());
        let magnitudes = finite().map(T::abs).filter(|magnitude| !magnitude.is_zero());
        let (least, most) = magnitudes.fold((T::infinity(), T::zero()), |(least, most), x| (least.min(x), most.max(x)));
        let scientific = most >= T::LARGE || least < T::SMALL || most / least > T::SPREAD;
        let mut column = Self { plus, precision, whole: 0, places: 0, exponent: scientific.then_some("+00".len()) };
        for digits in finite().map(|value| Digits::within(value, scientific, precision, plus)) {
            column.whole = column.whole.max(digits.whole.len());
            column.places = column.places.max(digits.fraction.len());
            column.exponent = column.exponent.map(|width| width.max(format!("{:+}", digits.exponent).len()));
        }
        let longest_word = values.iter().filter_map(|&value| word(value, plus)).map(|word| word.len()).max();
        column.whole += longest_word.unwrap_or(0).saturating_sub(column.width());
        column
    }

    pub fn cell(&self, value: impl Real) -> String {
        let Self { plus, precision, whole: whole_width, places, .. } = *self;
        if let Some(word) = word(value, plus) {
            return format!("{word:>0$}", self.width());
        }
        let Some(exponent_width) = self.exponent else {
            let Digits { whole, fraction, .. } = Digits::within(value, false, precision, plus);
            return format!("{whole:>whole_width$}.{fraction:<places$}");
        };
        // Here a short value is filled up with its own further digits, and not with blanks.
        let shortest = Some(Digits::shortest(value, true, plus)).filter(|digits| digits.fraction.len() == places);
        let Digits { whole, fraction, exponent } =
            shortest.unwrap_or_else(|| Digits::rounded(value, true, places, plus));
        format!("{whole:>whole_width$}.{fraction}e{exponent:+0exponent_width$}")
    }

    fn width(&self) -> usize {
        self.whole + ".".len() + self.places + self.exponent.map_or(0, |width| "e".len() + width)
    }
}

/// A value by itself, as Python prints it. `no_fraction` follows a whole number.
pub fn scalar<T: Real>(value: T, no_fraction: &str) -> String {
    word(value, "").unwrap_or_else(|| {
        // Unlike in an array, the `f32` nearest to the lower limit counts as below it.
        let is_small = !value.is_zero() && value.abs().to_f64() < Some(f64::SMALL);
        let scientific = is_small || value.abs() >= T::LARGE_SCALAR;
        let Digits { whole, fraction, exponent } = Digits::shortest(value, scientific, "");
        match (scientific, fraction.is_empty()) {
            (true, true) => format!("{whole}e{exponent:+03}"),
            (true, false) => format!("{whole}.{fraction}e{exponent:+03}"),
            (false, true) => format!("{whole}{no_fraction}"),
            (false, false) => format!("{whole}.{fraction}"),
        }
    })
}

/// What stands for a value that is not finite.
fn word(value: impl Real, plus: &str) -> Option<String> {
    let name = if value.is_nan() {
        "nan"
    } else if value.is_sign_negative() {
        "-inf"
    } else {
        "inf"
    };
    (!value.is_finite()).then(|| signed(name, plus))
}

fn signed(text: &str, plus: &str) -> String {
    format!("{}{text}", if text.starts_with('-') { "" } else { plus })
}
