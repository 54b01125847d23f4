//! Chooses the code that was compiled for a dtype, and for this processor.

use ndkeel_core::{DType, Error, ErrorKind};

/// Runs `body` compiled for the widest vectors that this processor has.
///
/// Only what is inlined into `body` benefits, so mark it and its callees `#[inline(always)]`. Rust never fuses or
/// reorders float operations, so the result is the same on every processor.
#[inline(always)]
pub fn vectorised<R>(body: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(body)
}

/// The error for a dtype that a job's contract rules out.
pub fn wrong_dtype(dtype: DType) -> Error {
    Error::new(ErrorKind::Internal, format!("the CPU backend was given {dtype} in a job that does not take it"))
}

/// Evaluates `$body` with `$T` naming the Rust type of `$dtype`, or returns [`wrong_dtype`] if that is not in the set.
///
/// Each set names the dtypes that it leaves out, so a new dtype does not compile until every set has placed it.
/// `bool` is `u8` throughout this crate, so that no stale byte can be an invalid value.
macro_rules! with_type {
    ($dtype:expr, $T:ident in reals => $body:expr) => {
        with_type!($dtype, $T in computed [
            F32: f32, F64: f64
        ] not [Bool U8 I32 U32 I64 U64 Complex32 Complex64] => $body)
    };
    ($dtype:expr, $T:ident in floats => $body:expr) => {
        with_type!($dtype, $T in computed [
            F32: f32, F64: f64, Complex32: num_complex::Complex32, Complex64: num_complex::Complex64
        ] not [Bool U8 I32 U32 I64 U64] => $body)
    };
    ($dtype:expr, $T:ident in integers => $body:expr) => {
        with_type!($dtype, $T in computed [
            Bool | U8: u8, I32: i32, U32: u32, I64: i64, U64: u64
        ] not [F32 F64 Complex32 Complex64] => $body)
    };
    // Wrapping sums and products have the same bits with a sign as without.
    ($dtype:expr, $T:ident in signless_integers => $body:expr) => {
        with_type!($dtype, $T in computed [
            U8: u8, I32 | U32: u32, I64 | U64: u64
        ] not [Bool F32 F64 Complex32 Complex64] => $body)
    };
    ($dtype:expr, $T:ident in ordered => $body:expr) => {
        with_type!($dtype, $T in computed [
            Bool | U8: u8, I32: i32, U32: u32, I64: i64, U64: u64, F32: f32, F64: f64
        ] not [Complex32 Complex64] => $body)
    };
    ($dtype:expr, $T:ident in sortable => $body:expr) => {
        with_type!($dtype, $T in [
            Bool | U8: u8, I8: i8, I16: i16, U16: u16, I32: i32, U32: u32, I64: i64, U64: u64,
            F16: $crate::order::F16Bits, BF16: $crate::order::Bf16Bits, F32: f32, F64: f64
        ] not [Complex32 Complex64] => $body)
    };
    // The dtypes in which `core` asks for sums and products.
    ($dtype:expr, $T:ident in sums => $body:expr) => {
        with_type!($dtype, $T in computed [
            I64 | U64: u64, F32: f32, F64: f64, Complex32: num_complex::Complex32, Complex64: num_complex::Complex64
        ] not [Bool U8 I32 U32] => $body)
    };
    // For code that only moves elements, any type of the right size will do.
    ($dtype:expr, $T:ident in bits => $body:expr) => {
        with_type!($dtype, $T in [
            Bool | I8 | U8: u8, I16 | U16 | F16 | BF16: u16, I32 | U32 | F32: u32, I64 | U64 | F64 | Complex32: u64,
            Complex64: [u64; 2]
        ] => $body)
    };
    // `core` asks for no arithmetic on the dtypes that are only stored.
    ($dtype:expr, $T:ident in computed $included:tt not [$($excluded:ident)+] => $body:expr) => {
        with_type!($dtype, $T in $included not [$($excluded)+ I8 I16 U16 F16 BF16] => $body)
    };
    ($dtype:expr, $T:ident in [$($($variant:ident)|+: $type:ty),+] $(not [$($excluded:ident)+])? => $body:expr) => {
        match $dtype {
            $($(ndkeel_core::DType::$variant)|+ => {
                type $T = $type;
                $body
            })+
            $(dtype @ ($(ndkeel_core::DType::$excluded)|+) => return Err($crate::dispatch::wrong_dtype(dtype)),)?
        }
    };
}
pub(crate) use with_type;
