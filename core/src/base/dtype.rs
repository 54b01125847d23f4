//! The one table of element types, and all that follows from it: kinds, limits, file codes and promotion.

use std::fmt;

/// Calls the macro `$then` with every row of the table.
///
/// The order matters: [`DType::promote`] gives the first row that holds both of its operands. A `Half` is of the kind
/// `Real`, but no primitive type of Rust's.
macro_rules! dtype_table {
    ($then:ident) => {
        $then! {
        //  variant    Rust type                kind      sums in    one part  .npy   DLPack code
            Bool       [bool]                   Bool      I64        Bool      "b1"   6;
            I8         [i8]                     Signed    I64        I8        "i1"   0;
            U8         [u8]                     Unsigned  U64        U8        "u1"   1;
            I16        [i16]                    Signed    I64        I16       "i2"   0;
            U16        [u16]                    Unsigned  U64        U16       "u2"   1;
            I32        [i32]                    Signed    I64        I32       "i4"   0;
            U32        [u32]                    Unsigned  U64        U32       "u4"   1;
            I64        [i64]                    Signed    I64        I64       "i8"   0;
            U64        [u64]                    Unsigned  U64        U64       "u8"   1;
            F16        [half::f16]              Half      F16        F16       "f2"   2;
            BF16       [half::bf16]             Half      BF16       BF16      ""     4;
            F32        [f32]                    Real      F32        F32       "f4"   2;
            F64        [f64]                    Real      F64        F64       "f8"   2;
            Complex32  [num_complex::Complex32] Complex   Complex32  F32       "c8"   5;
            Complex64  [num_complex::Complex64] Complex   Complex64  F64       "c16"  5;
        }
    };
}
pub(crate) use dtype_table;

/// The sort of value that a [`DType`] holds. The kinds are in NumPy's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum DTypeKind {
    /// True or false, stored as a byte that is 1 or 0.
    Bool,
    /// An unsigned integer.
    Unsigned,
    /// A signed integer, in two's complement.
    Signed,
    /// A real floating-point number.
    Real,
    /// Two floating-point numbers, the real part first.
    Complex,
}

/// The range and precision of a [`DType`], or of one part of a complex one: NumPy's `iinfo` and `finfo`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Limits {
    /// The least finite value.
    pub min: f64,
    /// The greatest finite value, rounded to the nearest `f64`.
    pub max: f64,
    /// The gap between 1 and the next value.
    pub epsilon: f64,
    /// The least positive value that is not subnormal.
    pub min_positive: f64,
    /// The binary digits of precision, without the sign.
    pub digits: u32,
}

struct Row {
    name: &'static str,
    kind: DTypeKind,
    size: usize,
    sum: DType,
    part: DType,
    npy_code: &'static str,
    dlpack_code: u8,
    limits: Limits,
}

macro_rules! kind {
    (Half) => {
        DTypeKind::Real
    };
    ($kind:ident) => {
        DTypeKind::$kind
    };
}

macro_rules! limits {
    (Bool $part:ty) => {
        Limits { min: 0.0, max: 1.0, epsilon: 1.0, min_positive: 1.0, digits: 1 }
    };
    (Unsigned $part:ty) => {
        limits!(Signed $part)
    };
    (Signed $part:ty) => {
        Limits {
            min: <$part>::MIN as f64,
            max: <$part>::MAX as f64,
            epsilon: 1.0,
            min_positive: 1.0,
            digits: <$part>::MAX.count_ones(),
        }
    };
    (Half $part:ty) => {
        Limits {
            min: <$part>::MIN.to_f64_const(),
            max: <$part>::MAX.to_f64_const(),
            epsilon: <$part>::EPSILON.to_f64_const(),
            min_positive: <$part>::MIN_POSITIVE.to_f64_const(),
            digits: <$part>::MANTISSA_DIGITS,
        }
    };
    (Real $part:ty) => {
        Limits {
            min: <$part>::MIN as f64,
            max: <$part>::MAX as f64,
            epsilon: <$part>::EPSILON as f64,
            min_positive: <$part>::MIN_POSITIVE as f64,
            digits: <$part>::MANTISSA_DIGITS,
        }
    };
    (Complex $part:ty) => {
        limits!(Real $part)
    };
}

macro_rules! rust_name {
    ($name:ident) => {
        stringify!($name)
    };
    ($module:ident::$name:ident) => {
        stringify!($name)
    };
}

macro_rules! define_dtypes {
    ($($variant:ident [$($rust:tt)*] $kind:ident $sum:ident $part:ident $npy:literal $dlpack:literal;)*) => {
        /// The element type of an array, as a run-time value.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum DType {
            $(#[doc = concat!("`", rust_name!($($rust)*), "`")] $variant,)*
        }

        impl DType {
            /// Every element type.
            pub const ALL: &[Self] = &[$(Self::$variant),*];
        }

        /// The Rust type of each variant, under the variant's name.
        pub(crate) mod rust_type {
            $(pub type $variant = $($rust)*;)*
        }

        const ROWS: &[Row] = &[$(Row {
            name: rust_name!($($rust)*),
            kind: kind!($kind),
            size: size_of::<rust_type::$variant>(),
            sum: DType::$sum,
            part: DType::$part,
            npy_code: $npy,
            dlpack_code: $dlpack,
            limits: limits!($kind rust_type::$part),
        }),*];
    };
}
dtype_table!(define_dtypes);

impl DType {
    const fn row(self) -> &'static Row {
        &ROWS[self as usize]
    }

    /// The Rust type's name, such as `f32` or `Complex64`.
    pub const fn name(self) -> &'static str {
        self.row().name
    }

    /// The sort of value that this type holds.
    pub const fn kind(self) -> DTypeKind {
        self.row().kind
    }

    /// Bytes per element.
    pub const fn size(self) -> usize {
        self.row().size
    }

    /// The range and precision.
    pub const fn limits(self) -> Limits {
        self.row().limits
    }

    /// Whether this is an integer type. `Bool` is not.
    pub const fn is_integer(self) -> bool {
        matches!(self.kind(), DTypeKind::Unsigned | DTypeKind::Signed)
    }

    /// Whether this is a floating-point type, real or complex.
    pub const fn is_float(self) -> bool {
        matches!(self.kind(), DTypeKind::Real | DTypeKind::Complex)
    }

    /// Whether this is a complex type.
    pub const fn is_complex(self) -> bool {
        matches!(self.kind(), DTypeKind::Complex)
    }

    /// Whether this is `F16` or `BF16`.
    pub const fn is_half(self) -> bool {
        self.is_float() && self.is_storage_only()
    }

    /// The type in which arithmetic on this one is done, before each result is converted back: 32 bits wide for `I8`,
    /// `I16`, `U16` and the halves. Other types are their own.
    pub const fn computed(self) -> Self {
        match (self.kind(), self.size()) {
            (DTypeKind::Signed, 1 | 2) => Self::I32,
            (DTypeKind::Unsigned, 2) => Self::U32,
            (DTypeKind::Real, 2) => Self::F32,
            _ => self,
        }
    }

    /// Whether this type is [computed](Self::computed) in a wider one. A backend only moves, converts and sorts such
    /// elements.
    pub const fn is_storage_only(self) -> bool {
        self.computed().size() != self.size()
    }

    /// The type of sums and products: 64 bits wide for `Bool` and integers, and this type for floats.
    pub const fn sum(self) -> Self {
        self.row().sum
    }

    /// The type of a complex number's parts. Other types are their own.
    pub const fn real(self) -> Self {
        self.row().part
    }

    /// The least complex type that holds this float; `Complex64` for types that are not floats.
    pub const fn complex(self) -> Self {
        if self.is_float() && self.can_cast(Self::Complex32) { Self::Complex32 } else { Self::Complex64 }
    }

    /// The type of the same kind in double precision. Types that are not floats are their own.
    pub const fn double(self) -> Self {
        if self.is_float() { self.promote(Self::F64) } else { self }
    }

    /// Whether NumPy calls a cast to `target` safe. Such a cast keeps every value, except that it rounds 64-bit
    /// integers to double precision.
    pub const fn can_cast(self, target: Self) -> bool {
        let (from, to) = (self.limits(), target.limits());
        let has_digits = from.digits <= to.digits || self.is_integer() && matches!(target.real(), Self::F64);
        let has_kind = (target.is_float() || !self.is_float()) && (target.is_complex() || !self.is_complex());
        has_kind && has_digits && to.min <= from.min && from.max <= to.max
    }

    /// The type in which NumPy 2 combines arrays of these two types: the smallest to which both
    /// [can be cast](Self::can_cast).
    ///
    /// ```
    /// # use ndkeel_core::DType;
    /// assert_eq!(DType::U32.promote(DType::I32), DType::I64);
    /// assert_eq!(DType::I32.promote(DType::F32), DType::F64);
    /// ```
    pub const fn promote(self, other: Self) -> Self {
        let mut place = 0;
        while !(self.can_cast(Self::ALL[place]) && other.can_cast(Self::ALL[place])) {
            place += 1;
        }
        Self::ALL[place]
    }

    /// The type's code in a `.npy` header, without the byte order, if NumPy has the type.
    pub(crate) fn npy_code(self) -> Option<&'static str> {
        Some(self.row().npy_code).filter(|code| !code.is_empty())
    }

    /// DLPack's `DLDataTypeCode`.
    pub(crate) const fn dlpack_code(self) -> u8 {
        self.row().dlpack_code
    }

    /// The unsigned integer type of the same size as one [real](Self::real) part.
    pub(crate) const fn bits(self) -> Self {
        let mut place = 0;
        while !(matches!(Self::ALL[place].kind(), DTypeKind::Unsigned) && Self::ALL[place].size() == self.real().size())
        {
            place += 1;
        }
        Self::ALL[place]
    }

    /// Whether this is a float of less than double precision.
    pub(crate) const fn is_single(self) -> bool {
        self.is_float() && self.limits().digits < f64::MANTISSA_DIGITS
    }
}

/// The Rust type's name.
impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::DType;

    /// `np.promote_types`, by `.npy` code, with rows and columns in the order of [`DType::ALL`].
    const NUMPY: &str = "
        b1  i1  u1  i2  u2  i4  u4  i8  u8  f2  f4  f8  c8  c16
        i1  i1  i2  i2  i4  i4  i8  i8  f8  f2  f4  f8  c8  c16
        u1  i2  u1  i2  u2  i4  u4  i8  u8  f2  f4  f8  c8  c16
        i2  i2  i2  i2  i4  i4  i8  i8  f8  f4  f4  f8  c8  c16
        u2  i4  u2  i4  u2  i4  u4  i8  u8  f4  f4  f8  c8  c16
        i4  i4  i4  i4  i4  i4  i8  i8  f8  f8  f8  f8  c16 c16
        u4  i8  u4  i8  u4  i8  u4  i8  u8  f8  f8  f8  c16 c16
        i8  i8  i8  i8  i8  i8  i8  i8  f8  f8  f8  f8  c16 c16
        u8  f8  u8  f8  u8  f8  u8  f8  u8  f8  f8  f8  c16 c16
        f2  f2  f2  f4  f4  f8  f8  f8  f8  f2  f4  f8  c8  c16
        f4  f4  f4  f4  f4  f8  f8  f8  f8  f4  f4  f8  c8  c16
        f8  f8  f8  f8  f8  f8  f8  f8  f8  f8  f8  f8  c16 c16
        c8  c8  c8  c8  c8  c16 c16 c16 c16 c8  c8  c16 c8  c16
        c16 c16 c16 c16 c16 c16 c16 c16 c16 c16 c16 c16 c16 c16";

    #[test]
    fn promotion_is_numpys() {
        let numpys = || DType::ALL.iter().filter(|dtype| dtype.npy_code().is_some());
        let ours = numpys().flat_map(|a| numpys().flat_map(|&b| a.promote(b).npy_code()));
        assert_eq!(ours.collect::<Vec<_>>(), NUMPY.split_whitespace().collect::<Vec<_>>());
    }

    #[test]
    fn bf16_promotes_to_the_least_float_that_holds_both() {
        use DType::*;
        let found = [Bool, I8, U8, I16, I32, F16, BF16, F32, Complex32].map(|other| BF16.promote(other));
        assert_eq!(found, [BF16, BF16, BF16, F32, F64, F32, BF16, F32, Complex32]);
    }
}
