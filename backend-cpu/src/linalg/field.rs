//! The element types of factorizations, and arithmetic on them that is safe over their whole range.

use std::ops::Neg;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use faer::traits::{ComplexField, RealField};
use ndkeel_core::DType;
use num_complex::Complex;
use num_traits::{AsPrimitive, Float, NumAssign, NumCast, Zero};

/// A real or complex float.
pub trait Field: ComplexField<Real = Self::Part> + NumAssign + Neg<Output = Self> + Pod + Send + Sync {
    /// The type of the real and imaginary parts.
    type Part: RealField + Float + Pod + Send + Sync;
    /// The type of the same kind in double precision.
    type Double: Field;
    const DTYPE: DType;

    fn to_double(self) -> Self::Double;
    fn from_double(wide: Self::Double) -> Self;

    fn parts(&self) -> &[Self::Part] {
        cast_slice(std::slice::from_ref(self))
    }

    fn real_part(self) -> Self::Part {
        self.parts()[0]
    }

    /// The larger of the parts' magnitudes: within √2 of the modulus, and it cannot overflow.
    #[inline(always)]
    fn magnitude(self) -> Self::Part {
        largest(&[self])
    }

    /// Divides each of `values` by `self`. A value equal to `self` gives exactly 1.
    fn divide(self, values: &mut [Self]);
}

macro_rules! fields {
    ($($real:ty, $real_dtype:ident, $complex_dtype:ident;)+) => {$(
        impl Field for $real {
            type Part = $real;
            type Double = f64;
            const DTYPE: DType = DType::$real_dtype;

            fn to_double(self) -> f64 {
                self.into()
            }

            fn from_double(wide: f64) -> Self {
                wide.as_()
            }

            #[inline(always)]
            fn divide(self, values: &mut [Self]) {
                values.iter_mut().for_each(|value| *value /= self);
            }
        }

        impl Field for Complex<$real> {
            type Part = $real;
            type Double = Complex<f64>;
            const DTYPE: DType = DType::$complex_dtype;

            fn to_double(self) -> Complex<f64> {
                Complex::new(self.re.into(), self.im.into())
            }

            fn from_double(wide: Complex<f64>) -> Self {
                Self::new(wide.re.as_(), wide.im.as_())
            }

            /// The textbook formula, scaled so that the divisor's square stays in range.
            #[inline(always)]
            fn divide(self, values: &mut [Self]) {
                let factor = normaliser(self.magnitude());
                let divisor = self.scale(factor);
                values.iter_mut().for_each(|value| *value = value.scale(factor) / divisor);
            }
        }
    )+};
}
fields! {
    f32, F32, Complex32;
    f64, F64, Complex64;
}

/// The largest [`Field::magnitude`].
#[inline(always)]
pub fn largest<T: Field>(values: &[T]) -> T::Part {
    let magnitudes = cast_slice::<_, T::Part>(values).iter().map(|&part| Float::abs(part));
    magnitudes.fold(Zero::zero(), |largest, part| if part > largest { part } else { largest })
}

pub fn all_finite<T: Field>(values: &[T]) -> bool {
    cast_slice::<_, T::Part>(values).iter().fold(true, |all, &part| all & Float::is_finite(part))
}

/// The index of the first value of the largest magnitude, unless all are zero.
#[inline(always)]
pub fn find_pivot<T: Field>(column: &[T]) -> Option<usize> {
    let (mut pivot, mut best) = (0, column[0].magnitude());
    for (index, value) in column.iter().enumerate() {
        if value.magnitude() > best {
            (pivot, best) = (index, value.magnitude());
        }
    }
    (!column[pivot].is_zero()).then_some(pivot)
}

pub fn scale<T: Field>(values: &mut [T], factor: T::Part) {
    cast_slice_mut::<_, T::Part>(values).iter_mut().for_each(|part| *part *= factor);
}

/// Scales `values` by a power of two so that the largest is near 1. Returns the factor that undoes it.
pub fn normalise<T: Field>(values: &mut [T]) -> T::Part {
    let factor = normaliser(largest(values));
    scale(values, factor);
    Float::recip(factor)
}

/// Moves the real part of each of the normalised `values` by about its last bit, and by `ε²` at least. That is within
/// an iteration's own error, and leaves neither exact structure nor elements so small that it would stall on them.
pub fn dither<T: Field>(values: &mut [T]) {
    let epsilon = <T::Part as Float>::epsilon();
    for (place, value) in values.iter_mut().enumerate() {
        let noise: T::Part = NumCast::from((place as f64).powi(2).sin()).unwrap_or(epsilon);
        *value += T::from_real_impl(&(Float::max(value.magnitude(), epsilon) * epsilon * noise));
    }
}

/// A power of two near `1 / magnitude`. It and its reciprocal are normal numbers.
fn normaliser<R: Float>(magnitude: R) -> R {
    const EXPONENT_BITS: u64 = 0x7FF << 52;
    let tiny = R::min_positive_value();
    let clamped = magnitude.max(tiny).min(tiny.recip()).to_f64();
    let power = clamped.and_then(|clamped| NumCast::from(f64::from_bits(clamped.to_bits() & EXPONENT_BITS)));
    power.map_or(R::one(), R::recip)
}
