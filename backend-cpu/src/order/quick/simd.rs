//! The few vector operations that sorting needs, for each instruction set.

use std::arch::x86_64::{__m256i, __m512i};

use bytemuck::{Pod, cast};
use num_traits::PrimInt;
use pulp::x86::{V3, V4};

/// An unsigned integer that vector instructions can sort.
pub trait VectorKey: PrimInt + Pod + Send + Sync {}
impl VectorKey for u32 {}
impl VectorKey for u64 {}

/// Proof that the processor has vectors of `K`.
pub trait Simd<K>: Copy + Send + Sync {
    type Vector: Pod;
    const LEN: usize = size_of::<Self::Vector>() / size_of::<K>();

    fn detect() -> Option<Self>;
    /// Runs `body` compiled for these vectors. Only what is inlined into it benefits.
    fn run<R>(self, body: impl FnOnce() -> R) -> R;

    fn splat(self, key: K) -> Self::Vector;
    /// The minima and the maxima.
    fn order(self, a: Self::Vector, b: Self::Vector) -> [Self::Vector; 2];
    /// Lane `i` gets lane `i ^ bits`.
    fn swizzle(self, keys: Self::Vector, bits: u8) -> Self::Vector;
    /// Lane `i` comes from the second vector if `i & bit` is set.
    fn blend(self, vectors: [Self::Vector; 2], bit: u8) -> Self::Vector;
    /// Moves the keys below `pivot` to the first lanes and the rest to the last, and counts the former.
    fn split(self, keys: Self::Vector, pivot: Self::Vector) -> (Self::Vector, usize);
}

/// For each mask of eight lanes, the lanes that are in it and then those that are not, a byte each.
static SPLITS: [[u8; 8]; 256] = {
    let (mut splits, mut mask) = ([[0; 8]; 256], 0);
    while mask < splits.len() {
        let (mut front, mut back, mut lane) = (0, mask.count_ones() as usize, 0);
        while lane < 8 {
            let next = if mask >> lane & 1 == 1 { &mut front } else { &mut back };
            splits[mask][*next] = lane;
            *next += 1;
            lane += 1;
        }
        mask += 1;
    }
    splits
};

#[inline(always)]
fn split_order(mask: u8) -> std::arch::x86_64::__m128i {
    cast([cast::<_, u64>(SPLITS[usize::from(mask)]), 0])
}

macro_rules! entry_points {
    () => {
        fn detect() -> Option<Self> {
            Self::try_new()
        }

        #[inline(always)]
        fn run<R>(self, body: impl FnOnce() -> R) -> R {
            self.vectorize(body)
        }
    };
}

impl Simd<u32> for V4 {
    type Vector = __m512i;
    entry_points!();

    #[inline(always)]
    fn splat(self, key: u32) -> __m512i {
        cast([key; 16])
    }

    #[inline(always)]
    fn order(self, a: __m512i, b: __m512i) -> [__m512i; 2] {
        [self.avx512f._mm512_min_epu32(a, b), self.avx512f._mm512_max_epu32(a, b)]
    }

    #[inline(always)]
    fn swizzle(self, keys: __m512i, bits: u8) -> __m512i {
        let sources = self.avx512f._mm512_xor_si512(cast(SIXTEEN), cast([u32::from(bits); 16]));
        self.avx512f._mm512_permutexvar_epi32(sources, keys)
    }

    #[inline(always)]
    fn blend(self, [clear, set]: [__m512i; 2], bit: u8) -> __m512i {
        let mask = self.avx512f._mm512_test_epi32_mask(cast(SIXTEEN), cast([u32::from(bit); 16]));
        self.avx512f._mm512_mask_blend_epi32(mask, clear, set)
    }

    #[inline(always)]
    fn split(self, keys: __m512i, pivot: __m512i) -> (__m512i, usize) {
        let below = self.avx512f._mm512_cmplt_epu32_mask(keys, pivot);
        let rest = Simd::<u32>::swizzle(self, self.avx512f._mm512_mask_compress_epi32(keys, !below, keys), 15);
        (self.avx512f._mm512_mask_compress_epi32(rest, below, keys), below.count_ones() as usize)
    }
}

impl Simd<u64> for V4 {
    type Vector = __m512i;
    entry_points!();

    #[inline(always)]
    fn splat(self, key: u64) -> __m512i {
        cast([key; 8])
    }

    #[inline(always)]
    fn order(self, a: __m512i, b: __m512i) -> [__m512i; 2] {
        [self.avx512f._mm512_min_epu64(a, b), self.avx512f._mm512_max_epu64(a, b)]
    }

    /// A key is two lanes of half its size.
    #[inline(always)]
    fn swizzle(self, keys: __m512i, bits: u8) -> __m512i {
        Simd::<u32>::swizzle(self, keys, 2 * bits)
    }

    #[inline(always)]
    fn blend(self, [clear, set]: [__m512i; 2], bit: u8) -> __m512i {
        let lanes = self.avx512f._mm512_cvtepu32_epi64(cast(EIGHT));
        let mask = self.avx512f._mm512_test_epi64_mask(lanes, cast([u64::from(bit); 8]));
        self.avx512f._mm512_mask_blend_epi64(mask, clear, set)
    }

    #[inline(always)]
    fn split(self, keys: __m512i, pivot: __m512i) -> (__m512i, usize) {
        let below = self.avx512f._mm512_cmplt_epu64_mask(keys, pivot);
        let sources = self.avx512f._mm512_cvtepu8_epi64(split_order(below));
        (self.avx512f._mm512_permutexvar_epi64(sources, keys), below.count_ones() as usize)
    }
}

impl Simd<u32> for V3 {
    type Vector = __m256i;
    entry_points!();

    #[inline(always)]
    fn splat(self, key: u32) -> __m256i {
        cast([key; 8])
    }

    #[inline(always)]
    fn order(self, a: __m256i, b: __m256i) -> [__m256i; 2] {
        [self.avx2._mm256_min_epu32(a, b), self.avx2._mm256_max_epu32(a, b)]
    }

    #[inline(always)]
    fn swizzle(self, keys: __m256i, bits: u8) -> __m256i {
        self.avx2._mm256_permutevar8x32_epi32(keys, self.avx2._mm256_xor_si256(cast(EIGHT), self.splat(bits.into())))
    }

    #[inline(always)]
    fn blend(self, [clear, set]: [__m256i; 2], bit: u8) -> __m256i {
        let bit = self.splat(bit.into());
        let mask = self.avx2._mm256_cmpeq_epi32(self.avx2._mm256_and_si256(cast(EIGHT), bit), bit);
        self.avx2._mm256_blendv_epi8(clear, set, mask)
    }

    #[inline(always)]
    fn split(self, keys: __m256i, pivot: __m256i) -> (__m256i, usize) {
        // AVX2 compares only with signs, but a key that is its own maximum with the pivot is not below it.
        let rest = self.avx2._mm256_cmpeq_epi32(self.avx2._mm256_max_epu32(keys, pivot), keys);
        let below = !self.avx._mm256_movemask_ps(cast(rest)).to_le_bytes()[0];
        let sources = self.avx2._mm256_cvtepu8_epi32(split_order(below));
        (self.avx2._mm256_permutevar8x32_epi32(keys, sources), below.count_ones() as usize)
    }
}

const EIGHT: [u32; 8] = [0, 1, 2, 3, 4, 5, 6, 7];
const SIXTEEN: [u32; 16] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];
