//! Keys that order on the host as a sort on the device does.

use crate::base::{DTypeKind, Ordered, Scalar};
use crate::ops::Order;

const SIGN: u64 = 1 << 63;

/// A number that ascends as a sort in this `order` proceeds. Equal numbers are ties, as those of −0 and +0 are.
pub fn sort_key<T: Ordered>(value: T, order: Order) -> u64 {
    key_of(value.into(), order == Order::Descending)
}

/// [`sort_key`] for a value of any [`Ordered`] dtype. NaNs come last in either order.
pub(super) fn key_of(value: Scalar, descending: bool) -> u64 {
    let ascending = match value.dtype().kind() {
        DTypeKind::Bool | DTypeKind::Unsigned => top_aligned(value),
        DTypeKind::Signed => top_aligned(value) ^ SIGN,
        DTypeKind::Real if value.parts()[0].is_nan() => return u64::MAX,
        DTypeKind::Real if value.parts()[0] < 0.0 => !top_aligned(value),
        DTypeKind::Real => top_aligned(value) | SIGN,
        DTypeKind::Complex => unreachable!("complex dtypes are not `Ordered`"),
    };
    if descending { !ascending } else { ascending }
}

/// The value's bits at the top of a `u64`, where every dtype has its sign in the same place.
fn top_aligned(value: Scalar) -> u64 {
    let mut bytes = [0; 8];
    bytes[8 - value.bytes().len()..].copy_from_slice(value.bytes());
    u64::from_le_bytes(bytes)
}

#[cfg(test)]
mod tests {
    use super::key_of;
    use crate::base::{DType, Scalar};

    #[test]
    fn the_keys_of_every_ordered_dtype_compare_as_its_values_do() {
        for &dtype in DType::ALL.iter().filter(|dtype| !dtype.is_complex()) {
            let (limits, infinity) = (dtype.limits(), f64::INFINITY);
            let values = [-infinity, limits.min, -1.0, -0.0, 0.0, limits.min_positive, 1.0, limits.max, infinity];
            let values = values.map(|value| Scalar::from_f64(dtype, value));
            for (a, b) in values.into_iter().flat_map(|a| values.map(|b| (a, b))) {
                let order = a.parts()[0].partial_cmp(&b.parts()[0]).unwrap();
                assert_eq!(key_of(a, false).cmp(&key_of(b, false)), order, "{a:?} and {b:?}");
                assert_eq!(key_of(b, true).cmp(&key_of(a, true)), order, "{a:?} and {b:?}, descending");
            }
            for nan in [f64::NAN, -f64::NAN].into_iter().filter(|_| dtype.is_float()) {
                assert_eq!([false, true].map(|it| key_of(Scalar::from_f64(dtype, nan), it)), [u64::MAX; 2]);
            }
        }
    }
}
