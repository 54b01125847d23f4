//! The digits of floats: the fewest that identify a value, in one notation for all the values of an array.

use std::fmt::{Display, LowerExp};
use std::str::FromStr;

use half::{bf16, f16};

/// A real dtype, with NumPy's thresholds for scientific notation. They are compared in the type itself.
pub trait PrintableFloat: num_traits::Float + Into<f64> + Display + LowerExp + FromStr {
    /// A smaller magnitude calls for scientific notation.
    const SCIENTIFIC_BELOW: Self;
    /// In an array, a magnitude this large calls for scientific notation.
    const SCIENTIFIC_FROM: Self;
    /// In an array without axes, a magnitude this large calls for scientific notation.
    const SCALAR_SCIENTIFIC_FROM: Self;
    /// A wider ratio between two magnitudes of an array calls for scientific notation.
    const MAX_RATIO: Self;

    /// A value that Rust prints with the fewest digits that identify this one.
    fn shortest(self) -> impl Display + LowerExp {
        self
    }
}

#[duplicate::duplicate_item(Half LARGE; [f16] [1e3]; [bf16] [1e2])]
impl PrintableFloat for Half {
    const SCIENTIFIC_BELOW: Self = Self::from_f32_const(1e-4);
    const SCIENTIFIC_FROM: Self = Self::from_f32_const(LARGE);
    const SCALAR_SCIENTIFIC_FROM: Self = Self::SCIENTIFIC_FROM;
    const MAX_RATIO: Self = Self::from_f32_const(1e3);

    /// Halves print as `f32` does, with too many digits.
    fn shortest(self) -> impl Display + LowerExp {
        let exact = self.to_f64();
        // At a power of two the gap above is the wider, so digits from there may do where the nearest do not.
        let above = exact * (1.0 + Self::EPSILON.to_f64() / 8.0);
        let texts = (0..5).flat_map(|places: usize| [exact, above].map(|value| format!("{value:.places$e}")));
        let mut matching = texts.filter(|text| text.parse().is_ok_and(|read: Self| read == self));
        matching.find_map(|text| text.parse().ok()).unwrap_or(exact)
    }
}

impl PrintableFloat for f32 {
    const SCIENTIFIC_BELOW: Self = 1e-4;
    const SCIENTIFIC_FROM: Self = 1e6;
    const SCALAR_SCIENTIFIC_FROM: Self = 1e6;
    const MAX_RATIO: Self = 1e3;
}

impl PrintableFloat for f64 {
    const SCIENTIFIC_BELOW: Self = 1e-4;
    const SCIENTIFIC_FROM: Self = 1e8;
    const SCALAR_SCIENTIFIC_FROM: Self = 1e16;
    const MAX_RATIO: Self = 1e3;
}

/// A finite number as text.
struct Digits {
    /// The digits before the point, with the sign.
    whole: String,
    fraction: String,
    exponent: i32,
}

impl Digits {
    /// Splits Rust's own text of a float.
    fn parse(text: &str, plus: &str) -> Self {
        let (mantissa, exponent) = text.split_once('e').unwrap_or((text, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        Self { whole: signed(whole, plus), fraction: fraction.into(), exponent: exponent.parse().unwrap_or(0) }
    }

    fn shortest<T: PrintableFloat>(value: T, scientific: bool, plus: &str) -> Self {
        let shortest = value.shortest();
        let digits = Self::parse(&if scientific { format!("{shortest:e}") } else { format!("{shortest}") }, plus);
        // Of two that are equally near, Rust's shortest form takes the larger, and NumPy's the even one.
        let even = Self::rounded(value, scientific, digits.fraction.len(), plus);
        let Self { whole, fraction, exponent } = &even;
        if format!("{whole}.{fraction}e{exponent}").parse().is_ok_and(|read: T| read == value) { even } else { digits }
    }

    fn rounded(value: impl PrintableFloat, scientific: bool, places: usize, plus: &str) -> Self {
        let value: f64 = value.into();
        Self::parse(&if scientific { format!("{value:.places$e}") } else { format!("{value:.places$}") }, plus)
    }

    /// The shortest digits, rounded to at most `places` after the point, with no zeros at the end.
    fn within(value: impl PrintableFloat, scientific: bool, places: usize, plus: &str) -> Self {
        let shortest = Self::shortest(value, scientific, plus);
        if shortest.fraction.len() <= places {
            return shortest;
        }
        let rounded = Self::rounded(value, scientific, places, plus);
        Self { fraction: rounded.fraction.trim_end_matches('0').into(), ..rounded }
    }
}

/// The form that the values of an array share, so that their points line up.
pub struct FloatFormat {
    /// The sign of values that are not negative.
    plus: &'static str,
    precision: usize,
    /// The widths before and after the point.
    whole: usize,
    places: usize,
    /// The width of the exponent with its sign, or `None` for positional notation.
    exponent: Option<usize>,
}

impl FloatFormat {
    pub fn fitting<T: PrintableFloat>(values: &[T], precision: usize, plus: &'static str) -> Self {
        let finite = || values.iter().copied().filter(|value| value.is_finite());
        let magnitudes = finite().map(T::abs).filter(|magnitude| !magnitude.is_zero());
        let (least, most) = magnitudes.fold((T::infinity(), T::zero()), |(least, most), x| (least.min(x), most.max(x)));
        let scientific = most >= T::SCIENTIFIC_FROM || least < T::SCIENTIFIC_BELOW || most / least > T::MAX_RATIO;
        let mut format = Self { plus, precision, whole: 0, places: 0, exponent: scientific.then_some("+00".len()) };
        for digits in finite().map(|value| Digits::within(value, scientific, precision, plus)) {
            format.whole = format.whole.max(digits.whole.len());
            format.places = format.places.max(digits.fraction.len());
            format.exponent = format.exponent.map(|width| width.max(format!("{:+}", digits.exponent).len()));
        }
        let longest_non_finite =
            values.iter().filter_map(|&value| non_finite_text(value, plus)).map(|text| text.len()).max();
        format.whole += longest_non_finite.unwrap_or(0).saturating_sub(format.width());
        format
    }

    pub fn cell(&self, value: impl PrintableFloat) -> String {
        let Self { plus, precision, whole: whole_width, places, .. } = *self;
        if let Some(text) = non_finite_text(value, plus) {
            return format!("{text:>0$}", self.width());
        }
        let Some(exponent_width) = self.exponent else {
            let Digits { whole, fraction, .. } = Digits::within(value, false, precision, plus);
            return format!("{whole:>whole_width$}.{fraction:<places$}");
        };
        // In scientific notation, a short value is padded with its own further digits, and not with blanks.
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
pub fn scalar<T: PrintableFloat>(value: T, no_fraction: &str) -> String {
    non_finite_text(value, "").unwrap_or_else(|| {
        // Unlike in an array, the `f32` nearest to the lower limit counts as below it.
        let is_small = !value.is_zero() && value.abs().to_f64() < Some(f64::SCIENTIFIC_BELOW);
        let scientific = is_small || value.abs() >= T::SCALAR_SCIENTIFIC_FROM;
        let Digits { whole, fraction, exponent } = Digits::shortest(value, scientific, "");
        match (scientific, fraction.is_empty()) {
            (true, true) => format!("{whole}e{exponent:+03}"),
            (true, false) => format!("{whole}.{fraction}e{exponent:+03}"),
            (false, true) => format!("{whole}{no_fraction}"),
            (false, false) => format!("{whole}.{fraction}"),
        }
    })
}

/// The text of a NaN or an infinity, and `None` for a finite value.
fn non_finite_text(value: impl PrintableFloat, plus: &str) -> Option<String> {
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
