//! Conversions that `load_as` does on the host, and the values that it refuses.

use bytemuck::Pod;
use num_traits::AsPrimitive;

use crate::base::{DType, DTypeKind, Scalar, dtype_table, rust_type};

/// A value that the wanted dtype cannot hold.
pub(super) struct OutOfRange {
    /// The value's position among the elements that were searched.
    pub position: usize,
    pub value: String,
}

/// The first element that is outside the range of `wanted` once it is rounded as by NumPy's `astype`: to the nearest
/// float, or towards zero to an integer.
pub(super) fn first_out_of_range(elements: &[u8], stored: DType, wanted: DType) -> Option<OutOfRange> {
    let (from, to) = (stored.limits(), wanted.limits());
    // No integer holds a NaN, however wide it is.
    if to.min <= from.min && from.max <= to.max && (wanted.is_float() || !stored.is_float()) {
        return None;
    }
    match wanted.kind() {
        DTypeKind::Bool => None,
        DTypeKind::Unsigned | DTypeKind::Signed => {
            let range: std::ops::Range<i128> = to.min.as_()..1 << to.digits;
            // Both bounds are 0 or powers of two, and so exact. NaN fails both comparisons.
            let (floor, ceiling) = (to.min, range.end as f64);
            search(elements, stored, |value| range.contains(&value), |value| value - floor > -1.0 && value < ceiling)
        }
        DTypeKind::Real | DTypeKind::Complex => {
            // Values round to infinity from half a unit in the last place above the greatest float.
            let overflow = to.max + to.max / (2.0 - to.epsilon) * to.epsilon / 2.0;
            let fits = |value: f64| !value.is_finite() || value.abs() < overflow;
            search(elements, stored, |value| fits(value as f64), fits)
        }
    }
}

/// The first element that fails the test for its kind. Both parts of a complex element are tested.
fn search(
    elements: &[u8],
    stored: DType,
    integer_fits: impl Fn(i128) -> bool,
    float_fits: impl Fn(f64) -> bool,
) -> Option<OutOfRange> {
    fn each<T: Pod>(
        elements: &[u8],
        stored: DType,
        fits: impl Fn(T) -> bool,
        text: fn(T) -> String,
    ) -> Option<OutOfRange> {
        let parts = elements.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned);
        let (position, value) = parts.enumerate().find(|&(_, value)| !fits(value))?;
        Some(OutOfRange { position: position * size_of::<T>() / stored.size(), value: text(value) })
    }
    macro_rules! search {
        (Bool $part:ty) => {
            search!(Unsigned u8)
        };
        (Unsigned $part:ty) => {
            search!(Signed $part)
        };
        (Signed $part:ty) => {
            each::<$part>(elements, stored, |value| integer_fits(value.as_()), |value| value.to_string())
        };
        (Half $part:ty) => {{
            let text = |bits| format!("{:?}", <$part>::from_bits(bits));
            each::<u16>(elements, stored, |bits| float_fits(<$part>::from_bits(bits).into()), text)
        }};
        (Real $part:ty) => {
            each::<$part>(elements, stored, |value| float_fits(value.as_()), |value| format!("{value:?}"))
        };
        (Complex $part:ty) => {
            search!(Real $part)
        };
        ($($variant:ident $element:tt $kind:ident $sum:tt $part:ident $npy:tt $dlpack:tt;)*) => {
            match stored {
                $(DType::$variant => search!($kind rust_type::$part),)*
            }
        };
    }
    dtype_table!(search)
}

/// Casts `f64` values to the [real](DType::real) type of `dtype` as a device would, in place. Returns the results.
pub(super) fn narrow(doubles: &mut [u8], dtype: DType) -> &mut [u8] {
    fn each<T: Pod>(bytes: &mut [u8], cast: impl Fn(f64) -> T) -> &mut [u8] {
        let count = bytes.len() / size_of::<f64>();
        for index in 0..count {
            let value = cast(f64::from_le_bytes(bytes.as_chunks().0[index]));
            bytes[index * size_of::<T>()..][..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
        }
        &mut bytes[..count * size_of::<T>()]
    }
    macro_rules! cast {
        (Bool $part:ty) => {
            each(doubles, |value| u8::from(value != 0.0))
        };
        (Half $part:ty) => {
            each::<u16>(doubles, |value| bytemuck::pod_read_unaligned(Scalar::from_f64(dtype, value).bytes()))
        };
        ($number:ident $part:ty) => {
            each::<$part>(doubles, f64::as_)
        };
        ($($variant:ident $element:tt $kind:ident $sum:tt $part:ident $npy:tt $dlpack:tt;)*) => {
            match dtype {
                $(DType::$variant => cast!($kind rust_type::$part),)*
            }
        };
    }
    dtype_table!(cast)
}
