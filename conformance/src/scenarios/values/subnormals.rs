//! Products and transforms of subnormal numbers, which a GPU's own arithmetic may flush to zero.

use ndkeel::{Array, Complex32, Complex64, Device, Float, Result, fft};

use crate::data::{Seed, TestElement, Value, epsilon, smallest_normal};
use crate::model::Tier::{Full, Quick};
use crate::model::Verdict;
use crate::scenarios::{Scenario, expect_below};

pub fn all() -> Vec<Scenario> {
    let product = |tier, [m, k, n]: [usize; 3], dtype, run: fn(&Device, [usize; 3]) -> Verdict| {
        let name = format!("hard/subnormals/matmul/{dtype}/{m}x{k}x{n}");
        Scenario::new(tier, name, move |it| run(&it.device, [m, k, n])).needs(&[dtype])
    };
    let mut cases = Vec::new();
    for size in [[3, 4, 2], [2, 130, 3], [33, 20, 65]] {
        cases.push(product(Quick, size, ndkeel::DType::F32, matmul::<f32>));
        cases.push(product(Full, size, ndkeel::DType::Complex32, matmul::<Complex32>));
        cases.push(product(Full, size, ndkeel::DType::F64, matmul::<f64>));
        cases.push(product(Full, size, ndkeel::DType::Complex64, matmul::<Complex64>));
    }
    for (tier, n) in [(Quick, 256), (Full, 96), (Full, 15), (Full, 22)] {
        cases.push(Scenario::new(tier, format!("hard/subnormals/fft/{n}"), move |it| transforms(&it.device, n)));
    }
    cases
}

/// Whole numbers below 8 in each part, times `unit`.
fn multiples<T: TestElement>(device: &Device, shape: &[usize], seed: u64, unit: f64) -> Result<Array<T>> {
    let part = |place: usize| Seed(seed).at(place).below(8) as f64 * unit;
    let element = |at: usize| T::from_value(Value::from(Complex64::new(part(2 * at), part(2 * at + 1))).cast(T::DTYPE));
    Array::from_slice(device, &(0..shape.iter().product()).map(element).collect::<Vec<_>>(), shape)
}

/// The largest distance of `got` from `whole × unit`, in units, or NaN: with its sign cleared, NaN sorts last.
fn error_in_units<T: TestElement>(got: &Array<T>, whole: &Array<T>, unit: f64) -> Result<f64> {
    let error = |(got, whole): (T, T)| (got.to_value().complex().unscale(unit) - whole.to_value().complex()).norm();
    Ok(got.to_vec()?.into_iter().zip(whole.to_vec()?).map(error).map(f64::abs).max_by(f64::total_cmp).unwrap_or(0.0))
}

/// Scaling the operands by powers of two must scale the product exactly.
fn matmul<T: TestElement + Float>(device: &Device, [m, k, n]: [usize; 3]) -> Verdict {
    let product = |[left, right]: [f64; 2]| {
        multiples::<T>(device, &[m, k], 1, left)?.matmul(&multiples(device, &[k, n], 2, right)?)
    };
    let (tiny, whole) = (smallest_normal(T::DTYPE), product([1.0; 2])?);
    let (step, huge) = (tiny * epsilon(T::DTYPE), 1.0 / tiny / 8.0);
    for units in [[step, 1.0], [step, huge], [huge, step], [tiny.sqrt(), tiny.sqrt() * epsilon(T::DTYPE)]] {
        let error = error_in_units(&product(units)?, &whole, units[0] * units[1])?;
        expect_below(&format!("the error in units of {units:?}"), error, 0.01)?;
    }
    Ok(())
}

/// Each stage may round to a subnormal, and a unit is 2¹⁶ of those steps.
fn transforms(device: &Device, n: usize) -> Verdict {
    let unit = f64::from(f32::MIN_POSITIVE) / 128.0;
    let [faint, whole] = [unit, 1.0].map(|unit| multiples::<f32>(device, &[2, n], 1, unit));
    let (faint, whole) = (faint?, whole?);
    let spectrum = fft::rfft(&faint, 1)?;
    expect_below("the spectrum's error", error_in_units(&spectrum, &fft::rfft(&whole, 1)?, unit)?, 0.01)?;
    expect_below("the signal's error", error_in_units(&fft::irfft(&spectrum, n, 1)?, &whole, unit)?, 0.01)
}
