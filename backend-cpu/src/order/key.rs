//! Maps elements to unsigned integer keys that sort in the same order.

use bytemuck::{Pod, Zeroable};
use ndkeel_core::{bf16, f16};

use super::radix::RadixItem;

/// The unsigned integer by which an element sorts.
pub trait SortKey: RadixItem + Ord {
    /// A sort that beats the radix sort, if this processor has the vectors for one.
    fn vector_sort() -> Option<fn(&mut [Self])> {
        None
    }
}

impl SortKey for u8 {}

impl SortKey for u16 {}

impl SortKey for u32 {
    #[cfg(target_arch = "x86_64")]
    fn vector_sort() -> Option<fn(&mut [Self])> {
        super::quick::for_u32()
    }
}

impl SortKey for u64 {
    #[cfg(target_arch = "x86_64")]
    fn vector_sort() -> Option<fn(&mut [Self])> {
        super::quick::for_u64()
    }
}

/// An element that can be sorted.
pub trait Sortable: Pod + Send + Sync {
    /// An unsigned integer of the same size.
    type Key: SortKey;

    /// The values that share their key with other bit patterns.
    const AMBIGUOUS: &[Self] = &[];

    /// The key is smaller for elements that come first, and equal for those that tie.
    fn key(self, descending: bool) -> Self::Key;

    /// The element with this key, or for an ambiguous key one of them.
    fn from_key(key: Self::Key, descending: bool) -> Self;
}

macro_rules! sortable_integer {
    ($($type:ty: $key:ty),+) => {$(
        impl Sortable for $type {
            type Key = $key;

            #[inline(always)]
            fn key(self, descending: bool) -> $key {
                bytemuck::cast(self ^ if descending { Self::MAX } else { Self::MIN })
            }

            #[inline(always)]
            fn from_key(key: $key, descending: bool) -> Self {
                bytemuck::cast::<_, Self>(key) ^ if descending { Self::MAX } else { Self::MIN }
            }
        }
    )+};
}
sortable_integer!(i8: u8, u8: u8, i16: u16, u16: u16, i32: u32, u32: u32, i64: u64, u64: u64);

macro_rules! sortable_float {
    ($($type:ty: $key:ty),+) => {$(
        impl Sortable for $type {
            type Key = $key;

            const AMBIGUOUS: &[Self] = &[0.0, Self::NAN];

            #[inline(always)]
            fn key(self, descending: bool) -> $key {
                const SIGN: $key = 1 << (<$key>::BITS - 1);
                // Adding +0 turns −0 into it.
                let bits = (if descending { -self } else { self } + 0.0).to_bits();
                let key = if bits & SIGN == 0 { bits | SIGN } else { !bits };
                if self.is_nan() { <$key>::MAX } else { key }
            }

            #[inline(always)]
            fn from_key(key: $key, descending: bool) -> Self {
                const SIGN: $key = 1 << (<$key>::BITS - 1);
                let value = Self::from_bits(if key & SIGN == 0 { !key } else { key ^ SIGN });
                if descending { -value } else { value }
            }
        }
    )+};
}
sortable_float!(f32: u32, f64: u64);

/// The bits of a float of 16 bits, in whose format infinity has the bits `INFINITY`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct HalfBits<const INFINITY: u16>(u16);

pub type F16Bits = HalfBits<{ f16::INFINITY.to_bits() }>;
pub type Bf16Bits = HalfBits<{ bf16::INFINITY.to_bits() }>;

// SAFETY: it is a `u16`.
#[expect(unsafe_code, reason = "deriving it would take a procedural macro")]
unsafe impl<const INFINITY: u16> Zeroable for HalfBits<INFINITY> {}
// SAFETY: it is a `u16`.
#[expect(unsafe_code, reason = "deriving it would take a procedural macro")]
unsafe impl<const INFINITY: u16> Pod for HalfBits<INFINITY> {}

const HALF_SIGN: u16 = 1 << 15;

impl<const INFINITY: u16> Sortable for HalfBits<INFINITY> {
    type Key = u16;

    const AMBIGUOUS: &[Self] = &[Self(0), Self(!HALF_SIGN)];

    #[inline(always)]
    fn key(self, descending: bool) -> u16 {
        let size = self.0 & !HALF_SIGN;
        let key = if (self.0 >= HALF_SIGN) == descending { HALF_SIGN + size } else { HALF_SIGN - size };
        if size > INFINITY { u16::MAX } else { key }
    }

    #[inline(always)]
    fn from_key(key: u16, descending: bool) -> Self {
        Self(key.abs_diff(HALF_SIGN) | if (key >= HALF_SIGN) == descending { HALF_SIGN } else { 0 })
    }
}
