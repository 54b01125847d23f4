//! The text of each element.

use num_complex::Complex;

use super::floats::{self, FloatFormat, PrintableFloat};
use crate::base::{DType, Element, Result, dtype_table, rust_type};
use crate::runtime::Tensor;

/// The text of each element in row-major order, padded to one width.
pub fn aligned(elements: &Tensor, precision: usize) -> Result<Vec<String>> {
    macro_rules! cells {
        (Bool $part:ty) => {
            elements.to_vec()?.into_iter().map(|value| if value { " True" } else { "False" }.into()).collect()
        };
        (Unsigned $part:ty) => {
            integers::<$part>(&elements.to_vec()?)
        };
        (Signed $part:ty) => {
            integers::<$part>(&elements.to_vec()?)
        };
        (Half $part:ty) => {
            cells!(Real $part)
        };
        (Real $part:ty) => {
            reals::<$part>(&elements.to_vec()?, precision, "")
        };
        (Complex $part:ty) => {
            complexes::<$part>(&elements.to_vec()?, precision)
        };
        ($($variant:ident $element:tt $kind:ident $sum:tt $part:ident $npy:tt $dlpack:tt;)*) => {
            match elements.dtype() {
                $(DType::$variant => cells!($kind rust_type::$part),)*
            }
        };
    }
    Ok(dtype_table!(cells))
}

/// The text of an array without axes, with all its digits.
pub fn scalar(element: &Tensor) -> Result<String> {
    macro_rules! text {
        (Half $part:ty) => {
            text!(Real $part)
        };
        (Real $part:ty) => {
            floats::scalar::<$part>(element.item()?, ".0")
        };
        (Complex $part:ty) => {
            complex_scalar::<$part>(element.item()?)
        };
        ($bool_or_integer:ident $part:ty) => {
            aligned(element, 0)?.concat().trim_start().into()
        };
        ($($variant:ident $element:tt $kind:ident $sum:tt $part:ident $npy:tt $dlpack:tt;)*) => {
            match element.dtype() {
                $(DType::$variant => text!($kind rust_type::$part),)*
            }
        };
    }
    Ok(dtype_table!(text))
}

fn integers<T: Element>(values: &[T]) -> Vec<String> {
    let width = values.iter().map(|value| value.to_string().len()).max().unwrap_or(0);
    values.iter().map(|value| format!("{value:>width$}")).collect()
}

fn reals<T: PrintableFloat>(values: &[T], precision: usize, plus: &'static str) -> Vec<String> {
    let format = FloatFormat::fitting(values, precision, plus);
    values.iter().map(|&value| format.cell(value)).collect()
}

fn complexes<T: PrintableFloat>(values: &[Complex<T>], precision: usize) -> Vec<String> {
    let (re, im): (Vec<_>, Vec<_>) = values.iter().map(|value| (value.re, value.im)).unzip();
    let join = |(re, mut im): (String, String)| {
        im.insert(im.trim_end().len(), 'j');
        re + &im
    };
    reals(&re, precision, "").into_iter().zip(reals(&im, precision, "+")).map(join).collect()
}

fn complex_scalar<T: PrintableFloat>(Complex { re, im }: Complex<T>) -> String {
    let imaginary = floats::scalar(im, "");
    if re.is_zero() && re.is_sign_positive() {
        return format!("{imaginary}j");
    }
    format!("({}{}{imaginary}j)", floats::scalar(re, ""), if imaginary.starts_with('-') { "" } else { "+" })
}
