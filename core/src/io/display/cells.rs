//! The text of each element.

use num_complex::Complex;

use super::floats::{self, Column, Real};
use crate::base::{DType, Element, Result};
use crate::runtime::Tensor;

/// In row-major order, and all equally wide.
pub fn aligned(elements: &Tensor, precision: usize) -> Result<Vec<String>> {
    let truth = |value| if value { " True" } else { "False" };
    Ok(match elements.dtype() {
        DType::Bool => elements.to_vec()?.into_iter().map(|value| truth(value).into()).collect(),
        DType::U8 => integers::<u8>(&elements.to_vec()?),
        DType::I32 => integers::<i32>(&elements.to_vec()?),
        DType::U32 => integers::<u32>(&elements.to_vec()?),
        DType::I64 => integers::<i64>(&elements.to_vec()?),
        DType::U64 => integers::<u64>(&elements.to_vec()?),
        DType::F32 => reals::<f32>(&elements.to_vec()?, precision, ""),
        DType::F64 => reals::<f64>(&elements.to_vec()?, precision, ""),
        DType::Complex32 => complexes::<f32>(&elements.to_vec()?, precision),
        DType::Complex64 => complexes::<f64>(&elements.to_vec()?, precision),
    })
}

/// The element of an array without axes, with all its digits.
pub fn scalar(element: &Tensor) -> Result<String> {
    Ok(match element.dtype() {
        DType::F32 => floats::scalar::<f32>(element.item()?, ".0"),
        DType::F64 => floats::scalar::<f64>(element.item()?, ".0"),
        DType::Complex32 => complex_scalar::<f32>(element.item()?),
        DType::Complex64 => complex_scalar::<f64>(element.item()?),
        _ => aligned(element, 0)?.concat().trim_start().into(),
    })
}

fn integers<T: Element>(values: &[T]) -> Vec<String> {
    let width = values.iter().map(|value| value.to_string().len()).max().unwrap_or(0);
    values.iter().map(|value| format!("{value:>width$}")).collect()
}

fn reals<T: Real>(values: &[T], precision: usize, plus: &'static str) -> Vec<String> {
    let column = Column::fitting(values, precision, plus);
    values.iter().map(|&value| column.cell(value)).collect()
}

fn complexes<T: Real>(values: &[Complex<T>], precision: usize) -> Vec<String> {
    let (re, im): (Vec<_>, Vec<_>) = values.iter().map(|value| (value.re, value.im)).unzip();
    let join = |(re, mut im): (String, String)| {
        im.insert(im.trim_end().len(), 'j');
        re + &im
    };
    reals(&re, precision, "").into_iter().zip(reals(&im, precision, "+")).map(join).collect()
}

fn complex_scalar<T: Real>(Complex { re, im }: Complex<T>) -> String {
    let imaginary = floats::scalar(im, "");
    if re.is_zero() && re.is_sign_positive() {
        return format!("{imaginary}j");
    }
    format!("({}{}{imaginary}j)", floats::scalar(re, ""), if imaginary.starts_with('-') { "" } else { "+" })
}
