//! The element types, and the traits that generic code is written against. All are sealed.

use std::fmt::{Debug, Display};

use super::dtype::{DType, dtype_table, rust_type};
use half::slice::{HalfBitsSliceExt, HalfFloatSliceExt};
use num_complex::{Complex32, Complex64};

/// A type that arrays can hold: `bool`, an integer of 8 to 64 bits, [`f16`](half::f16), [`bf16`](half::bf16), `f32`,
/// `f64`, [`Complex32`] or [`Complex64`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an element type",
    note = "for a `usize`, write `n as i64` or `n as f32`; for a `Result`, add `?`; for a reference to a scalar, `*x`"
)]
pub trait Element:
    sealed::Stored
    + Combine<Self, Common = Self>
    + CastTo<Self>
    + Copy
    + Default
    + PartialEq
    + Debug
    + Display
    + Send
    + Sync
    + 'static
{
    /// This type as a run-time value.
    const DTYPE: DType;
    /// The type of sums and products: 64 bits wide for `bool` and integers, and itself for floats.
    type Sum: Number;
}

/// Every element type but `bool`.
#[diagnostic::on_unimplemented(
    message = "there is no arithmetic on `{Self}`",
    note = "count a mask with `.count_nonzero(..)`, combine masks with `&` and `|`, or `.cast::<f32>()` first"
)]
pub trait Number: Element {
    /// The type of absolute values: the real type for complex numbers, and otherwise itself.
    type Magnitude: Number + Ordered;
}

/// Every element type that is not complex.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no order",
    note = "compare the `.abs()` or the `.real()` of complex values"
)]
pub trait Ordered: Element + PartialOrd + sealed::NotComplex {}

/// `bool` and the integers.
pub trait Bits: Ordered {}

/// The integers.
#[diagnostic::on_unimplemented(message = "`{Self}` is not an integer type", note = "`.cast::<i64>()` first")]
pub trait Integer: Bits + Number<Magnitude = Self> {}

/// Says that arithmetic may mix `Self` with `U`. Nothing is promoted implicitly, so `U` is the same type, except that
/// a complex type mixes with its own real type.
#[diagnostic::on_unimplemented(
    message = "`{Self}` and `{U}` do not mix in an expression",
    note = "nothing is promoted implicitly: convert one side with `.cast::<T>()`"
)]
pub trait Combine<U>: sealed::Pair<U> {
    /// The type of the result.
    type Common: Element;
}

/// Says that `cast` may convert `Self` to `U`: anything but complex to real.
///
/// ```
/// # use ndkeel_core::{Array, Complex64, Expr};
/// fn narrow(z: &Array<Complex64>) -> Expr<f32> {
///     z.real().cast::<f32>()
/// }
/// ```
///
/// ```compile_fail,E0277
/// # use ndkeel_core::{Array, Complex64, Expr};
/// fn narrow(z: &Array<Complex64>) -> Expr<f32> {
///     z.cast::<f32>()
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be cast to `{U}`",
    note = "to make a complex array real, choose `.real()`, `.imag()` or `.abs()`"
)]
pub trait CastTo<U>: sealed::Pair<U> {}

pub(crate) mod sealed {
    pub trait Pair<U> {}
    impl<T: Stored, U: Stored> Pair<U> for T {}

    pub trait Stored: Sized {
        /// A type of the same size for which all bit patterns are valid.
        type Raw: bytemuck::Pod;
        fn as_bytes(values: &[Self]) -> &[u8];
        /// `None` for `bool`, which not every byte is.
        fn as_bytes_mut(values: &mut [Self]) -> Option<&mut [u8]>;
        /// `None` unless the bytes are aligned and valid.
        fn from_bytes(bytes: &[u8]) -> Option<&[Self]>;
        /// Aligned bytes as elements that are about to be overwritten.
        fn to_overwrite(bytes: &mut [u8]) -> Option<&mut [Self]>;
        fn from_raw(raw: Vec<Self::Raw>) -> Vec<Self>;
    }

    pub trait NotComplex {}
}

impl sealed::Stored for bool {
    type Raw = u8;
    fn as_bytes(values: &[Self]) -> &[u8] {
        bytemuck::cast_slice(values)
    }
    fn as_bytes_mut(_: &mut [Self]) -> Option<&mut [u8]> {
        None
    }
    fn from_bytes(bytes: &[u8]) -> Option<&[Self]> {
        bytemuck::checked::try_cast_slice(bytes).ok()
    }
    fn to_overwrite(bytes: &mut [u8]) -> Option<&mut [Self]> {
        bytes.fill(0);
        bytemuck::checked::try_cast_slice_mut(bytes).ok()
    }
    fn from_raw(raw: Vec<u8>) -> Vec<Self> {
        raw.into_iter().map(|byte| byte != 0).collect()
    }
}

/// Implements, for each row of the table, the traits of its kind.
macro_rules! elements {
    (@Bool $element:ty, $part:ty) => {
        elements!(@ordered $element);
        impl Bits for $element {}
    };
    (@Unsigned $element:ty, $part:ty) => {
        elements!(@Signed $element, $part);
    };
    (@Signed $element:ty, $part:ty) => {
        elements!(@Real $element, $part);
        impl Bits for $element {}
        impl Integer for $element {}
    };
    (@Half $element:ty, $part:ty) => {
        elements!(@ordered $element);
        impl Number for $element {
            type Magnitude = Self;
        }
        impl sealed::Stored for $element {
            type Raw = u16;
            fn as_bytes(values: &[Self]) -> &[u8] {
                u16::as_bytes(HalfFloatSliceExt::reinterpret_cast(values))
            }
            fn as_bytes_mut(values: &mut [Self]) -> Option<&mut [u8]> {
                u16::as_bytes_mut(HalfFloatSliceExt::reinterpret_cast_mut(values))
            }
            fn from_bytes(bytes: &[u8]) -> Option<&[Self]> {
                u16::from_bytes(bytes).map(HalfBitsSliceExt::reinterpret_cast)
            }
            fn to_overwrite(bytes: &mut [u8]) -> Option<&mut [Self]> {
                u16::to_overwrite(bytes).map(HalfBitsSliceExt::reinterpret_cast_mut)
            }
            fn from_raw(raw: Vec<u16>) -> Vec<Self> {
                raw.into_iter().map(Self::from_bits).collect()
            }
        }
    };
    (@Real $element:ty, $part:ty) => {
        elements!(@ordered $element);
        elements!(@number $element, $part);
    };
    (@Complex $element:ty, $part:ty) => {
        elements!(@number $element, $part);
        impl CastTo<Complex32> for $element {}
        impl CastTo<Complex64> for $element {}
        impl Combine<$part> for $element {
            type Common = Self;
        }
        impl Combine<$element> for $part {
            type Common = $element;
        }
    };
    (@ordered $element:ty) => {
        impl Ordered for $element {}
        impl sealed::NotComplex for $element {}
    };
    (@number $element:ty, $part:ty) => {
        impl Number for $element {
            type Magnitude = $part;
        }
        impl sealed::Stored for $element {
            type Raw = Self;
            fn as_bytes(values: &[Self]) -> &[u8] {
                bytemuck::cast_slice(values)
            }
            fn as_bytes_mut(values: &mut [Self]) -> Option<&mut [u8]> {
                Some(bytemuck::cast_slice_mut(values))
            }
            fn from_bytes(bytes: &[u8]) -> Option<&[Self]> {
                bytemuck::try_cast_slice(bytes).ok()
            }
            fn to_overwrite(bytes: &mut [u8]) -> Option<&mut [Self]> {
                bytemuck::try_cast_slice_mut(bytes).ok()
            }
            fn from_raw(raw: Vec<Self>) -> Vec<Self> {
                raw
            }
        }
    };
    ($($variant:ident [$element:ty] $kind:ident $sum:ident $part:ident $npy:tt $dlpack:tt;)*) => {$(
        impl Element for $element {
            const DTYPE: DType = DType::$variant;
            type Sum = rust_type::$sum;
        }
        impl Combine<$element> for $element {
            type Common = Self;
        }
        elements!(@$kind $element, rust_type::$part);
    )*};
}
dtype_table!(elements);

impl<T: sealed::NotComplex + sealed::Stored, U: sealed::Stored> CastTo<U> for T {}
