//! Workloads that memory bandwidth or the cost of a launch limits.

use ndkeel::ndarray::Array1;
use ndkeel::{Array, s};

use super::harness::Bench;
use super::verify::{any_order_error, blocks, ensure, epsilon, norm, pairwise_error, sample, to_host, within};
use crate::Fallible;
use crate::record::Milliseconds;

/// The elements read at a time where the host looks at all of them.
const BLOCK: usize = 1 << 24;

pub fn logistic_gradient(bench: &Bench, rows: usize, features: usize) -> Fallible<Milliseconds> {
    let x = bench.normal::<f32>(&[rows, features])?;
    let (w, y) = (bench.normal::<f32>(&[features])?, bench.normal::<f32>(&[rows])?);
    let (time, (gradient, residual)) = bench.time(|| {
        let residual = (1.0 / (1.0 + (-x.matmul(&w)?).exp()) - &y).eval()?;
        Ok((residual.matmul(&x)?, residual))
    })?;
    let (w, y, residual, gradient) = (to_host(&w)?, to_host(&y)?, to_host(&residual)?, to_host(&gradient)?);
    for row in sample(rows, 64) {
        let terms = to_host(&x.slice(s![row])?)? * &w;
        let expected = 1.0 / (1.0 + (-terms.sum()).exp()) - y[row];
        within("a residual", residual[row] - expected, any_order_error::<f32>(features) * norm(&terms))?;
    }
    for column in sample(features, 16) {
        let terms = to_host(&x.slice(s![.., column])?)? * &residual;
        within("the gradient", gradient[column] - terms.sum(), any_order_error::<f32>(rows) * norm(&terms))?;
    }
    Ok(time)
}

/// The rounding allowed to a pairwise sum of `count` standard-normal terms.
fn sum_error(count: usize) -> f64 {
    pairwise_error::<f32>(count) * (count as f64).sqrt()
}

pub fn sum(bench: &Bench, len: usize) -> Fallible<Milliseconds> {
    let x = bench.normal::<f32>(&[len])?;
    let (time, total) = bench.time(|| x.sum(..))?;
    let mut expected = 0.0;
    for block in blocks(len, BLOCK) {
        expected += x.slice(s![block])?.to_vec()?.into_iter().map(f64::from).sum::<f64>();
    }
    within("the sum", f64::from(total.item()?) - expected, sum_error(len))?;
    Ok(time)
}

pub fn sum_columns(bench: &Bench, rows: usize, columns: usize) -> Fallible<Milliseconds> {
    let x = bench.normal::<f32>(&[rows, columns])?;
    let (time, totals) = bench.time(|| x.sum(0))?;
    let totals = to_host(&totals)?;
    for column in sample(columns, 16) {
        within("a column's sum", totals[column] - to_host(&x.slice(s![.., column])?)?.sum(), sum_error(rows))?;
    }
    Ok(time)
}

pub fn sum_rows(bench: &Bench, rows: usize, columns: usize) -> Fallible<Milliseconds> {
    let x = bench.normal::<f32>(&[rows, columns])?;
    let (time, totals) = bench.time(|| x.sum(1))?;
    ensure(totals.shape() == [rows], "each row has a sum")?;
    let mut errors = windows(&totals)?;
    for column in 0..columns {
        errors -= &windows(&x.slice(s![.., column])?)?;
    }
    errors.into_iter().try_for_each(|error| within("a row's sum", error, sum_error(columns)))?;
    Ok(time)
}

pub fn cumulative_sum_columns(bench: &Bench, n: usize) -> Fallible<Milliseconds> {
    let x = bench.normal::<f32>(&[n, n])?;
    let (time, totals) = bench.time(|| x.cumulative_sum(0))?;
    ensure(totals.shape() == [n, n], "the shape is the input's")?;
    for column in sample(n, 32) {
        let mut expected = 0.0;
        for (term, total) in to_host(&x.slice(s![.., column])?)?.iter().zip(to_host(&totals.slice(s![.., column])?)?) {
            expected += term;
            within("a running sum", total - expected, sum_error(n))?;
        }
    }
    Ok(time)
}

pub fn cumulative_sum(bench: &Bench, len: usize) -> Fallible<Milliseconds> {
    let x = bench.normal::<f32>(&[len])?;
    let (time, totals) = bench.time(|| x.cumulative_sum(0))?;
    ensure(totals.shape() == [len], "the shape is the input's")?;
    let mut expected = 0.0;
    for block in blocks(len, BLOCK) {
        let (limit, terms) = (sum_error(block.end), x.slice(s![block.clone()])?.to_vec()?);
        for (term, total) in terms.into_iter().zip(totals.slice(s![block])?.to_vec()?) {
            expected += f64::from(term);
            within("a running sum", f64::from(total) - expected, limit)?;
        }
    }
    Ok(time)
}

/// A sample of runs of elements, the first and last among them. Their positions depend only on the length.
fn windows(x: &Array<f32>) -> Fallible<Array1<f64>> {
    let mut values = Vec::new();
    for middle in sample(x.size(), 32) {
        values.extend(to_host(&x.slice(s![middle.saturating_sub(4096)..middle + 4096])?)?);
    }
    Ok(values.into())
}

pub fn chain(bench: &Bench, len: usize) -> Fallible<Milliseconds> {
    let (a, b, c) = (bench.normal::<f32>(&[len])?, bench.normal::<f32>(&[len])?, bench.normal::<f32>(&[len])?);
    let (time, found) = bench.time(|| ((&a * &a + &b * &b).sqrt() * (-&c).exp() + 1.0).eval())?;
    let expected = (windows(&a)?.pow2() + windows(&b)?.pow2()).sqrt() * (-windows(&c)?).exp() + 1.0;
    for ratio in windows(&found)? / expected {
        within("an element", ratio - 1.0, 8.0 * epsilon::<f32>())?;
    }
    Ok(time)
}

pub fn copy(bench: &Bench, len: usize) -> Fallible<Milliseconds> {
    let x = bench.normal::<f32>(&[len])?;
    let (time, copy) = bench.time(|| x.copy())?;
    ensure(windows(&copy)? == windows(&x)? && copy.equal(&x).all(..)?.item()?, "the copy equals the input")?;
    Ok(time)
}

pub fn transpose(bench: &Bench, n: usize) -> Fallible<Milliseconds> {
    let x = bench.normal::<f32>(&[n, n])?;
    let (time, transposed) = bench.time(|| x.matrix_transpose()?.copy())?;
    for i in sample(n, 32) {
        let (row, column) = (transposed.slice(s![i])?.to_vec()?, x.slice(s![.., i])?.to_vec()?);
        ensure(row == column, "each row is a column of the input")?;
    }
    Ok(time)
}

pub fn eager_adds(bench: &Bench, len: usize, count: i32) -> Fallible<Milliseconds> {
    let x = bench.normal::<f32>(&[len])?;
    let (time, doubled) = bench.time(|| (0..count).try_fold(x.clone(), |a, _| (&a + &a).eval()))?;
    ensure(to_host(&doubled)? == to_host(&x)? * 2f64.powi(count), "each addition doubled every element")?;
    Ok(time)
}

pub fn upload(bench: &Bench, len: usize) -> Fallible<Milliseconds> {
    let original = bench.normal::<f32>(&[len])?;
    let host = original.to_vec()?;
    let (time, uploaded) = bench.time(|| Array::from_slice(bench.device, &host, &[len]))?;
    ensure(uploaded.equal(&original).all(..)?.item()?, "the round trip keeps every element")?;
    Ok(time)
}

pub fn download(bench: &Bench, len: usize) -> Fallible<Milliseconds> {
    let original = bench.normal::<f32>(&[len])?;
    let (time, host) = bench.time(|| original.to_vec())?;
    let returned = Array::from_slice(bench.device, &host, &[len])?;
    ensure(returned.equal(&original).all(..)?.item()?, "the round trip keeps every element")?;
    Ok(time)
}
