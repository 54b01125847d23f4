//! From a run-time `DType` to a Rust type.

/// The Rust type of each dtype, under the name of its variant.
pub mod rust_type {
    pub use ndkeel::{Complex32, Complex64, bf16 as BF16, f16 as F16};
    pub type Bool = bool;
    pub type I8 = i8;
    pub type U8 = u8;
    pub type I16 = i16;
    pub type U16 = u16;
    pub type I32 = i32;
    pub type U32 = u32;
    pub type I64 = i64;
    pub type U64 = u64;
    pub type F32 = f32;
    pub type F64 = f64;
}

/// Lists a class of dtypes, or matches on it. Each class names the dtypes inside it and then those outside, so a new
/// dtype does not compile until every class has placed it.
///
/// Only `STORED` has the dtypes that are only stored. Their calls are untyped, so that they add nothing to compile.
macro_rules! class {
    (STORED, match $dtype:expr, $body:expr) => { $crate::data::class!(@ arms $dtype, $body;
        [Bool I8 U8 I16 U16 I32 U32 I64 U64 F16 BF16 F32 F64 Complex32 Complex64] []) };
    (ALL, $($then:tt)*) => { $crate::data::class!(@ $($then)*;
        [Bool U8 I32 U32 I64 U64 F32 F64 Complex32 Complex64] []) };
    (NUMBERS, $($then:tt)*) => { $crate::data::class!(@ $($then)*;
        [U8 I32 U32 I64 U64 F32 F64 Complex32 Complex64] [Bool]) };
    (ORDERED, $($then:tt)*) => { $crate::data::class!(@ $($then)*;
        [Bool U8 I32 U32 I64 U64 F32 F64] [Complex32 Complex64]) };
    (REAL_NUMBERS, $($then:tt)*) => { $crate::data::class!(@ $($then)*;
        [U8 I32 U32 I64 U64 F32 F64] [Bool Complex32 Complex64]) };
    (BITS, $($then:tt)*) => { $crate::data::class!(@ $($then)*;
        [Bool U8 I32 U32 I64 U64] [F32 F64 Complex32 Complex64]) };
    (INTEGERS, $($then:tt)*) => { $crate::data::class!(@ $($then)*;
        [U8 I32 U32 I64 U64] [Bool F32 F64 Complex32 Complex64]) };
    (FLOATS, $($then:tt)*) => { $crate::data::class!(@ $($then)*;
        [F32 F64 Complex32 Complex64] [Bool U8 I32 U32 I64 U64]) };
    (REAL_FLOATS, $($then:tt)*) => { $crate::data::class!(@ $($then)*;
        [F32 F64] [Bool U8 I32 U32 I64 U64 Complex32 Complex64]) };
    (COMPLEX, $($then:tt)*) => { $crate::data::class!(@ $($then)*;
        [Complex32 Complex64] [Bool U8 I32 U32 I64 U64 F32 F64]) };

    (@ list; [$($inside:ident)*] $outside:tt) => { &[$(ndkeel::DType::$inside),*] };
    (@ match $dtype:expr, $body:expr; $inside:tt [$($outside:ident)*]) => {
        $crate::data::class!(@ arms $dtype, $body; $inside [$($outside)* I8 I16 U16 F16 BF16])
    };
    (@ arms $dtype:expr, $body:expr; [$($inside:ident)*] [$($outside:ident)*]) => {
        match $dtype {
            $(ndkeel::DType::$inside => {
                #[allow(dead_code)]
                type T = $crate::data::rust_type::$inside;
                $body
            })*
            $(ndkeel::DType::$outside => unreachable!("the dtype is outside the class"),)*
        }
    };
}

/// Evaluates `$body` with `T` standing for the type of `$dtype`, which must be in `$class`.
macro_rules! with_element {
    ($class:ident, $dtype:expr, $body:expr) => {
        $crate::data::class!($class, match $dtype, $body)
    };
}

pub(crate) use {class, with_element};
