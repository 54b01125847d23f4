//! From a run-time `DType` to a Rust type.

/// Calls a macro with the `DType` variants and Rust types of a class of elements.
macro_rules! class {
    (ALL, $($then:tt)*) => { $crate::dispatch::class!(@ [Bool bool, U8 u8, I32 i32, U32 u32, I64 i64, U64 u64,
        F32 f32, F64 f64, Complex32 ndkeel::Complex32, Complex64 ndkeel::Complex64] $($then)*) };
    (NUMBERS, $($then:tt)*) => { $crate::dispatch::class!(@ [U8 u8, I32 i32, U32 u32, I64 i64, U64 u64,
        F32 f32, F64 f64, Complex32 ndkeel::Complex32, Complex64 ndkeel::Complex64] $($then)*) };
    (ORDERED, $($then:tt)*) => { $crate::dispatch::class!(@ [Bool bool, U8 u8, I32 i32, U32 u32, I64 i64, U64 u64,
        F32 f32, F64 f64] $($then)*) };
    (REAL_NUMBERS, $($then:tt)*) => { $crate::dispatch::class!(@ [U8 u8, I32 i32, U32 u32, I64 i64, U64 u64,
        F32 f32, F64 f64] $($then)*) };
    (BITS, $($then:tt)*) => { $crate::dispatch::class!(@ [Bool bool, U8 u8, I32 i32, U32 u32, I64 i64, U64 u64]
        $($then)*) };
    (INTEGERS, $($then:tt)*) => { $crate::dispatch::class!(@ [U8 u8, I32 i32, U32 u32, I64 i64, U64 u64] $($then)*) };
    (FLOATS, $($then:tt)*) => { $crate::dispatch::class!(@ [F32 f32, F64 f64, Complex32 ndkeel::Complex32,
        Complex64 ndkeel::Complex64] $($then)*) };
    (REAL_FLOATS, $($then:tt)*) => { $crate::dispatch::class!(@ [F32 f32, F64 f64] $($then)*) };
    (COMPLEX, $($then:tt)*) => { $crate::dispatch::class!(@ [Complex32 ndkeel::Complex32,
        Complex64 ndkeel::Complex64] $($then)*) };

    (@ [$($variant:ident $element:ty),*] list) => { &[$(ndkeel::DType::$variant),*] };
    (@ [$($variant:ident $element:ty),*] match $dtype:expr, $body:expr) => {
        match $dtype {
            $(ndkeel::DType::$variant => {
                #[allow(dead_code)]
                type T = $element;
                $body
            })*
            other => unreachable!("{other} is outside the class"),
        }
    };
}

/// Evaluates `$body` with `T` standing for the type of `$dtype`, which must be in `$class`.
macro_rules! with_element {
    ($class:ident, $dtype:expr, $body:expr) => {
        $crate::dispatch::class!($class, match $dtype, $body)
    };
}

/// A public call for each type `T` of a class: `typed!(FLOATS, |call, a, b| a.matmul(b))`. The names after the first
/// are the leading operands, as `&Array<T>`.
macro_rules! typed {
    ($class:ident, |$call:ident $(, $operand:ident)*| $body:expr) => {
        $crate::operations::Typed {
            dtypes: $crate::dispatch::class!($class, list),
            invoke: |$call| $crate::with_element!($class, $call.sample.dtype, {
                let mut _operands = $call.operands.iter();
                $(let $operand = _operands.next().expect("the sample has this operand").typed::<T>();)*
                ndkeel::Result::map($body, $crate::data::Outputs::erase)
            }),
        }
    };
}

pub(crate) use {class, typed, with_element};
