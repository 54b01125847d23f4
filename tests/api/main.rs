//! The public API as a user meets it: through `ndkeel` alone, on the CPU.

mod arrays;
mod composed;
mod devices;
mod dlpack;
mod dynamic;
mod empty;
mod expressions;
mod extremes;
mod formulas;
mod generic;
mod mathematics;
mod postponed;
mod spans;
mod tiled;
mod writing;

use ndkeel::{Array, Device, Element, Float, RealFloat};

fn cpu() -> Device {
    ndkeel::open("cpu").unwrap()
}

fn vector<T: Element>(dev: &Device, values: &[T]) -> Array<T> {
    Array::from_slice(dev, values, &[values.len()]).unwrap()
}

fn matrix<T: Element, const N: usize>(dev: &Device, rows: &[[T; N]]) -> Array<T> {
    Array::from_slice(dev, rows.as_flattened(), &[rows.len(), N]).unwrap()
}

/// Equal to a few roundings of the largest expected element.
#[track_caller]
fn assert_close<T: Float>(found: &Array<T>, expected: &[T]) {
    let found = found.to_vec().unwrap();
    let largest = expected.iter().map(|value| value.abs().to_f64()).fold(0.0, f64::max);
    let is_close = |(&a, &b): (&T, &T)| (a - b).abs().to_f64() <= 32.0 * T::epsilon().to_f64() * largest;
    assert!(found.len() == expected.len() && found.iter().zip(expected).all(is_close), "{found:?} is not {expected:?}");
}
