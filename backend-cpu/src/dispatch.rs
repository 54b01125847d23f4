//! From run-time facts, the element type and the processor, to code compiled for them.

use std::fmt::Debug;

use ndkeel_core::{Error, ErrorKind};

/// Runs `body` compiled for the widest vectors that this processor has.
///
/// Only what is inlined into `body` benefits, so mark it and its callees `#[inline(always)]`. Rust never fuses or
/// reorders float operations, so the result is the same on every processor.
#[inline(always)]
pub fn vectorised<R>(body: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(body)
}

/// The error for an element type or operation that the contract rules out, or that is newer than this backend.
pub fn unsupported(what: impl Debug) -> Error {
    Error::new(ErrorKind::Unsupported, format!("the CPU backend does not support {what:?} here"))
}

/// Evaluates `$body` with `$T` naming the Rust type of `$dtype`, or returns [`unsupported`] if that is not in the set.
///
/// `bool` is `u8` throughout this crate, so that no stale byte can be an invalid value.
macro_rules! with_type {
    ($dtype:expr, $T:ident in reals => $body:expr) => {
        with_type!($dtype, $T in [F32: f32, F64: f64] => $body)
    };
    ($dtype:expr, $T:ident in floats => $body:expr) => {
        with_type!($dtype, $T in [
            F32: f32, F64: f64, Complex32: num_complex::Complex32, Complex64: num_complex::Complex64
        ] => $body)
    };
    ($dtype:expr, $T:ident in integers => $body:expr) => {
        with_type!($dtype, $T in [Bool | U8: u8, I32: i32, U32: u32, I64: i64, U64: u64] => $body)
    };
    ($dtype:expr, $T:ident in ordered => $body:expr) => {
        with_type!($dtype, $T in [Bool | U8: u8, I32: i32, U32: u32, I64: i64, U64: u64, F32: f32, F64: f64] => $body)
    };
    // For code that only moves elements, any type of the right size will do.
    ($dtype:expr, $T:ident in bits => $body:expr) => {
        with_type!($dtype, $T in [
            Bool | U8: u8, I32 | U32 | F32: u32, I64 | U64 | F64 | Complex32: u64, Complex64: [u64; 2]
        ] => $body)
    };
    ($dtype:expr, $T:ident in [$($($variant:ident)|+: $type:ty),+] => $body:expr) => {
        match $dtype {
            $($(ndkeel_core::DType::$variant)|+ => {
                type $T = $type;
                $body
            })+
            other => return Err($crate::dispatch::unsupported(other)),
        }
    };
}
pub(crate) use with_type;
