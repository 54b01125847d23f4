//! Matrices on which a plain factorization loses every digit: singular, ill-conditioned or badly scaled.

mod eigenvalues;
mod least_squares;
mod systems;

use ndkeel::{Array, Complex32, Complex64, Device, Float};

use super::{Scenario, expect_below};
use crate::data::{Matrix, Seed, TestElement, Value, epsilon};
use crate::model::{Tier, Verdict, ensure};

pub fn all() -> Vec<Scenario> {
    [systems::all(), least_squares::all(), eigenvalues::all()].into_iter().flatten().collect()
}

trait TestFloat: Float<Real: TestElement, Complex: TestElement> + TestElement {}

impl TestFloat for f32 {}
impl TestFloat for f64 {}
impl TestFloat for Complex32 {}
impl TestFloat for Complex64 {}

fn case<T: TestFloat>(tier: Tier, name: &str, n: usize, body: fn(&Device, usize) -> Verdict) -> Scenario {
    Scenario::new(tier, format!("{name}/{}/{n}", T::DTYPE), move |it| body(&it.device, n)).needs(&[T::DTYPE])
}

fn real(rows: usize, columns: usize, element: impl Fn(usize, usize) -> f64) -> Matrix {
    Matrix::from_fn(rows, columns, |i, j| element(i, j).into())
}

/// Whole numbers from −9 to 9, whose sums and products are exact.
fn digits<T: TestFloat>(rows: usize, columns: usize, seed: usize) -> Matrix {
    let digit = |part, at| Seed(0).at(seed).at(part).at(at).below(19) as f64 - 9.0;
    let imag = |at| if T::DTYPE.is_complex() { digit(1, at) } else { 0.0 };
    Matrix::from_fn(rows, columns, |i, j| Complex64::new(digit(0, i * columns + j), imag(i * columns + j)))
}

/// The matrix, rounded as `T` holds it.
fn rounded<T: TestFloat>(matrix: &Matrix) -> Matrix {
    matrix.map(|z| Value::from(z).cast(T::DTYPE).complex())
}

fn upload<T: TestFloat>(device: &Device, matrix: &Matrix) -> Verdict<Array<T>> {
    let values: Vec<_> = matrix.transpose().iter().map(|&z| T::from_value(z.into())).collect();
    Ok(Array::from_slice(device, &values, &[matrix.nrows(), matrix.ncols()])?)
}

fn download<T: TestElement>(array: &Array<T>) -> Verdict<Vec<Complex64>> {
    Ok(array.to_vec()?.into_iter().map(|x| x.to_value().complex()).collect())
}

/// Each element must be within `tolerance` of its own size.
fn expect_near<T: TestElement>(what: &str, got: &Array<T>, wanted: &Matrix, tolerance: f64) -> Verdict {
    ensure!(got.size() == wanted.len(), "{what} has shape {:?}, wanted {:?}", got.shape(), wanted.shape());
    let tolerance = tolerance.max(8.0 * epsilon(T::DTYPE));
    for (position, (got, wanted)) in download(got)?.into_iter().zip(&wanted.transpose()).enumerate() {
        let place = format!("element {position} of {what} is {got:e}, wanted {wanted:e}; its error");
        expect_below(&place, (got - wanted).norm(), tolerance * wanted.norm())?;
    }
    Ok(())
}

fn one(value: impl Into<Complex64>) -> Matrix {
    Matrix::from_element(1, 1, value.into())
}
