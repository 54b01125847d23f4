//! Conversions that `load_as` does on the host, and the values that it refuses.

use std::fmt::Debug;

use bytemuck::Pod;
use num_traits::AsPrimitive;

use crate::base::DType;

/// A value that the wanted type cannot hold.
pub(super) struct Misfit {
    /// Among the elements that were searched.
    pub position: usize,
    pub value: String,
}

/// The first element that is out of the range of `wanted`. Rounding is no reason: floats round to the nearest float,
/// and towards zero to integers, as in NumPy's `astype`.
pub(super) fn first_misfit(elements: &[u8], stored: DType, wanted: DType) -> Option<Misfit> {
    let (least, most): (i128, i128) = match wanted {
        _ if wanted == stored => return None,
        DType::U8 => (0, u8::MAX.into()),
        DType::I32 => (i32::MIN.into(), i32::MAX.into()),
        DType::U32 => (0, u32::MAX.into()),
        DType::I64 => (i64::MIN.into(), i64::MAX.into()),
        DType::U64 => (0, u64::MAX.into()),
        DType::F32 | DType::Complex32 if stored.real() == DType::F64 => {
            let misfit = first_refused(elements, |part: f64| !part.is_finite() || f32::is_finite(part.as_()))?;
            return Some(Misfit { position: misfit.position * size_of::<f64>() / stored.size(), ..misfit });
        }
        DType::Bool | DType::F32 | DType::F64 | DType::Complex32 | DType::Complex64 => return None,
    };
    let fits = |value: i128| (least..=most).contains(&value);
    // Both bounds are 0 or powers of two, and so exact. NaN fails both comparisons.
    let (floor, ceiling) = (least as f64, (most + 1) as f64);
    let truncates_to_fit = |value: f64| value - floor > -1.0 && value < ceiling;
    match stored {
        DType::Bool | DType::U8 => None,
        DType::I32 => first_refused(elements, |value: i32| fits(value.into())),
        DType::U32 => first_refused(elements, |value: u32| fits(value.into())),
        DType::I64 => first_refused(elements, |value: i64| fits(value.into())),
        DType::U64 => first_refused(elements, |value: u64| fits(value.into())),
        DType::F32 => first_refused(elements, |value: f32| truncates_to_fit(value.into())),
        DType::F64 => first_refused(elements, truncates_to_fit),
        // These are refused by their type.
        DType::Complex32 | DType::Complex64 => None,
    }
}

fn first_refused<T: Pod + Debug>(elements: &[u8], fits: impl Fn(T) -> bool) -> Option<Misfit> {
    let values = elements.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned);
    let (position, value) = values.enumerate().find(|&(_, value)| !fits(value))?;
    Some(Misfit { position, value: format!("{value:?}") })
}

/// Casts in place, as a device does, and returns the bytes that the results take. For `Complex32`, the doubles are
/// the parts.
pub(super) fn narrow(doubles: &mut [u8], dtype: DType) -> &mut [u8] {
    fn each<T: Pod>(bytes: &mut [u8], cast: impl Fn(f64) -> T) -> &mut [u8] {
        let count = bytes.len() / size_of::<f64>();
        for index in 0..count {
            let value = cast(f64::from_le_bytes(bytes.as_chunks().0[index]));
            bytes[index * size_of::<T>()..][..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
        }
        &mut bytes[..count * size_of::<T>()]
    }
    match dtype {
        DType::Bool => each(doubles, |value| u8::from(value != 0.0)),
        DType::U8 => each::<u8>(doubles, f64::as_),
        DType::I32 => each::<i32>(doubles, f64::as_),
        DType::U32 => each::<u32>(doubles, f64::as_),
        DType::I64 => each::<i64>(doubles, f64::as_),
        DType::U64 => each::<u64>(doubles, f64::as_),
        DType::F32 | DType::Complex32 => each::<f32>(doubles, f64::as_),
        DType::F64 | DType::Complex64 => doubles,
    }
}
