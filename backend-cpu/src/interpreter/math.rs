//! Operations on single elements whose rules differ from Rust's.

use num_traits::{PrimInt, WrappingMul, WrappingNeg};

/// Whether `value` is NaN, for any ordered type.
#[inline(always)]
pub fn is_nan<T: PartialOrd>(value: T) -> bool {
    value.partial_cmp(&value).is_none()
}

/// NaN wins, and then the first of equals.
#[inline(always)]
pub fn maximum<T: PartialOrd + Copy>(a: T, b: T) -> T {
    if (a >= b) | is_nan(a) { a } else { b }
}

/// NaN wins, and then the first of equals.
#[inline(always)]
pub fn minimum<T: PartialOrd + Copy>(a: T, b: T) -> T {
    if (a <= b) | is_nan(a) { a } else { b }
}

/// Integer operations that are defined for all arguments.
pub trait Integer: PrimInt + WrappingMul + WrappingNeg {
    #[inline(always)]
    fn magnitude(self) -> Self {
        if self < Self::zero() { self.wrapping_neg() } else { self }
    }

    /// The quotient rounded down, and the remainder that goes with it. Both are 0 where `divisor` is.
    #[inline(always)]
    fn divide_down(self, divisor: Self) -> (Self, Self) {
        let zero = Self::zero();
        let Some(quotient) = self.checked_div(&divisor) else {
            // Either that, or the minimum over −1, which wraps to itself.
            return (if divisor == zero { zero } else { self }, zero);
        };
        let remainder = self - quotient * divisor;
        if remainder != zero && (remainder < zero) != (divisor < zero) {
            (quotient - Self::one(), remainder + divisor)
        } else {
            (quotient, remainder)
        }
    }

    fn power(self, exponent: Self) -> Self {
        let (zero, one) = (Self::zero(), Self::one());
        if exponent < zero && self.magnitude() != one {
            return zero;
        }
        // For ±1 only the exponent's lowest bit matters, so a negative one may be read as unsigned.
        let (mut result, mut square, mut bits) = (one, self, exponent);
        while bits != zero {
            if bits & one == one {
                result = result.wrapping_mul(&square);
            }
            square = square.wrapping_mul(&square);
            bits = bits.unsigned_shr(1);
        }
        result
    }

    #[inline(always)]
    fn shift_left(self, count: Self) -> Self {
        count.as_shift().map_or(Self::zero(), |count| self << count)
    }

    #[inline(always)]
    fn shift_right(self, count: Self) -> Self {
        let sign = if self < Self::zero() { !Self::zero() } else { Self::zero() };
        count.as_shift().map_or(sign, |count| self >> count)
    }

    /// This count, unless it shifts everything out.
    #[inline(always)]
    fn as_shift(self) -> Option<usize> {
        self.to_usize().filter(|&count| count < 8 * size_of::<Self>())
    }
}

impl<T: PrimInt + WrappingMul + WrappingNeg> Integer for T {}

/// Threefry-2×32-20, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3".
#[inline(always)]
pub fn threefry(key: u64, counter: u64) -> u64 {
    const PARITY: u32 = 0x1BD1_1BDA;
    const ROTATIONS: [[u32; 4]; 2] = [[13, 15, 26, 6], [17, 29, 16, 24]];
    #[expect(clippy::cast_possible_truncation, reason = "splits a word into its halves")]
    let halves = |word: u64| (word as u32, (word >> 32) as u32);

    let ((k0, k1), (x0, x1)) = (halves(key), halves(counter));
    let keys = [k0, k1, k0 ^ k1 ^ PARITY];
    let (mut x0, mut x1) = (x0.wrapping_add(k0), x1.wrapping_add(k1));
    for group in 1..6u32 {
        let index = group as usize;
        for rotation in ROTATIONS[(index - 1) % 2] {
            x0 = x0.wrapping_add(x1);
            x1 = x1.rotate_left(rotation) ^ x0;
        }
        x0 = x0.wrapping_add(keys[index % 3]);
        x1 = x1.wrapping_add(keys[(index + 1) % 3]).wrapping_add(group);
    }
    u64::from(x0) | u64::from(x1) << 32
}
