//! The one table of how kernels hold each dtype.

use ndkeel_core::DType;

/// The unsigned integers that hold a value's bits. No driver flushes or canonicalises those.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WgslBits {
    Word,
    /// The low and the high word of a 64-bit integer, or the parts of a complex number.
    WordPair,
    /// Only for `f64`, since adapters with that have 64-bit integers too.
    Long,
    LongPair,
}

impl WgslBits {
    pub const fn name(self) -> &'static str {
        match self {
            Self::Word => "u32",
            Self::WordPair => "vec2<u32>",
            Self::Long => "u64",
            Self::LongPair => "vec2<u64>",
        }
    }
}

/// A row of the table.
pub struct WgslDType {
    pub bits: WgslBits,
    /// The type in which matrix and FFT kernels compute.
    pub number: &'static str,
    /// The suffix of its functions in `kernels/math/`.
    pub suffix: &'static str,
    /// The suffix of functions in which the sign of an integer makes no difference.
    pub signless_suffix: &'static str,
    /// The mask that wraps a result, for an integer that is computed in a wider word.
    pub mask: Option<u32>,
    /// The cost of a multiply-add, in those on `f32`.
    pub cost: u64,
}

impl WgslDType {
    pub const fn of(dtype: DType) -> Self {
        use WgslBits::*;
        #[rustfmt::skip]
        let (bits, number, suffix, signless_suffix, mask, cost) = match dtype {
            DType::Bool      => (Word,     "u32",       "u32",  "u32",  None,         1),
            DType::I8        => (Word,     "u32",       "i8",   "u32",  Some(0xff),   1),
            DType::U8        => (Word,     "u32",       "u32",  "u32",  Some(0xff),   1),
            DType::I16       => (Word,     "u32",       "i16",  "u32",  Some(0xffff), 1),
            DType::U16       => (Word,     "u32",       "u32",  "u32",  Some(0xffff), 1),
            DType::I32       => (Word,     "u32",       "i32",  "u32",  None,         1),
            DType::U32       => (Word,     "u32",       "u32",  "u32",  None,         1),
            DType::I64       => (WordPair, "vec2<u32>", "i64",  "u64",  None,         8),
            DType::U64       => (WordPair, "vec2<u32>", "u64",  "u64",  None,         8),
            DType::F16       => (Word,     "u32",       "f16",  "f16",  None,         1),
            DType::BF16      => (Word,     "u32",       "bf16", "bf16", None,         1),
            DType::F32       => (Word,     "f32",       "f32",  "f32",  None,         1),
            DType::F64       => (Long,     "f64",       "f64",  "f64",  None,         8),
            DType::Complex32 => (WordPair, "vec2<f32>", "c32",  "c32",  None,         4),
            DType::Complex64 => (LongPair, "vec2<f64>", "c64",  "c64",  None,         32),
        };
        Self { bits, number, suffix, signless_suffix, mask, cost }
    }
}

/// The elements of a bound array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ElementType {
    /// In bytes of memory.
    pub size: usize,
    /// The WGSL type that is loaded and stored. The bits of a narrower element are padded with zeros to a `u32`.
    pub name: &'static str,
}

impl ElementType {
    pub const WORD: Self = Self::bits(DType::U32);

    /// Elements of `dtype` as [`WgslBits`].
    pub const fn bits(dtype: DType) -> Self {
        Self { size: dtype.size(), name: WgslDType::of(dtype).bits.name() }
    }

    /// Elements of `dtype`, with floats as the hardware's own.
    pub const fn number(dtype: DType) -> Self {
        Self { size: dtype.size(), name: WgslDType::of(dtype).number }
    }
}
