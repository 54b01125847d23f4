//! Everyday calls that take one pass or one launch, on the inputs that such methods find hardest.

use ndkeel::{Array, Complex64, DType, Device, Side, linalg, random, s};

use super::{Scenario, expect_all, expect_below, expect_equal};
use crate::data::TestElement;
use crate::model::Tier::{Full, Quick};
use crate::model::{Verdict, ensure};

/// From this many elements, a variance is measured about the mean of a sample.
const SAMPLED: usize = 1 << 20;

pub fn all() -> Vec<Scenario> {
    let of = |tier, name: &str, check: fn(&Device) -> Verdict| {
        Scenario::new(tier, format!("single_passes/{name}"), move |context| check(&context.device))
    };
    vec![
        of(Quick, "variance/unrepresentative_sample", variance_of_steps),
        of(Full, "variance/special_values", variance_of_special_values),
        of(Quick, "norm/every_magnitude", norms),
        of(Full, "join/u8", joins::<u8>),
        of(Full, "join/f32", joins::<f32>),
        of(Full, "join/Complex64", joins::<Complex64>).needs(&[DType::Complex64]),
        of(Full, "search/between_samples", searches),
        of(Quick, "put/repeated_rows", put_rows),
    ]
}

/// The first eighth of each lane lies apart from the rest, and both lie far from zero.
fn variance_of_steps(device: &Device) -> Verdict {
    for [len, lanes] in [[SAMPLED + 3, 1], [SAMPLED / 4, 5]] {
        let value = |row: usize, lane: usize| (1000 * (lane + 1) + 9 * usize::from(row < len / 8)) as f32 + 0.1;
        let values: Vec<_> = (0..len * lanes).map(|i| value(i / lanes, i % lanes)).collect();
        let found = Array::from_slice(device, &values, &[len, lanes])?.var_with(0, 1.0)?.to_vec()?;
        for (lane, found) in found.into_iter().enumerate() {
            let (step, apart) = (f64::from(value(0, lane)) - f64::from(value(len, lane)), len / 8);
            let wanted = step * step * (apart * (len - apart)) as f64 / (len * (len - 1)) as f64;
            expect_below("the relative error", (f64::from(found) / wanted - 1.0).abs(), 2e-6)?;
        }
    }
    Ok(())
}

fn variance_of_special_values(device: &Device) -> Verdict {
    let mut values = Array::<f32>::full(device, &[SAMPLED], 3.0)?;
    expect_all(&values.var(..)?, 0.0)?;
    values.assign_slice(s![-1], 1e30)?;
    expect_all(&values.var(..)?, f32::INFINITY)?;
    for special in [f32::INFINITY, f32::NAN] {
        values.assign_slice(s![-1], special)?;
        ensure!(values.var(..)?.item()?.is_nan(), "the variance beside {special} is a number");
    }
    Ok(())
}

/// A row for each binade whose elements and norm are normal numbers.
fn norms(device: &Device) -> Verdict {
    const LEN: usize = 37;
    let row = |exponent: i32| (0..LEN).map(move |i| 2f32.powi(exponent) * (1.0 + i as f32 / 64.0));
    let values: Vec<_> = (-125..124).flat_map(row).collect();
    let rows = Array::from_slice(device, &values, &[values.len() / LEN, LEN])?;
    for found in [linalg::vector_norm(&rows, 1)?, linalg::vector_norm(&rows.matrix_transpose()?.copy()?, 0)?] {
        for (found, row) in found.to_vec()?.into_iter().zip(values.chunks(LEN)) {
            let wanted = row.iter().map(|&x| f64::from(x).powi(2)).sum::<f64>().sqrt();
            expect_below("the relative error", (f64::from(found) / wanted - 1.0).abs(), 4e-7)?;
        }
    }
    Ok(())
}

/// Cuts a matrix into parts of every alignment, some empty and some not dense, and joins them again.
fn joins<T: TestElement>(device: &Device) -> Verdict
where
    f32: ndkeel::CastTo<T>,
{
    let whole = (random::uniform::<f32>(device, &[7, 2400], 1)? * 255.0).cast::<T>().eval()?;
    for (whole, axis) in [(whole.flatten()?, 0), (whole.flip(0)?, 1), (whole, 1)] {
        for widths in [&[16, 32][..], &[2, 6], &[4, 8], &[1, 0, 3, 18], &[999]] {
            let (mut parts, mut start) = (vec![], 0);
            while start < whole.shape()[axis] {
                let end = start + widths[parts.len() % widths.len()];
                let part = whole.slice(s![..., start..end])?;
                parts.push(if parts.len() == 150 { part.flip(axis)?.copy()?.flip(axis)? } else { part });
                start = end;
            }
            expect_equal(&Array::concat(&parts, axis)?, &whole, 0)?;
        }
    }
    Ok(())
}

/// Each number stands three times in the vector, so runs straddle the keys that a kernel samples.
fn searches(device: &Device) -> Verdict {
    for (len, count) in [(1, 5), (257, 300), (70_001, 30_000), (4097, 1 << 21)] {
        let sorted = (Array::<i32>::arange(device, 0, len, 1)? / 3).eval()?;
        let values = (Array::<i32>::arange(device, 0, count, 1)? % (len / 3 + 3) - 1).eval()?;
        for (side, equal) in [(Side::Left, 0), (Side::Right, 3)] {
            let wanted = (&values * 3 + equal).clip(0, len).cast::<i64>().eval()?;
            expect_equal(&sorted.searchsorted(&values, side)?, &wanted, 0)?;
        }
    }
    Ok(())
}

/// The last of equal indices wins, in a short target and a long one, and the values may be a view of the target.
fn put_rows(device: &Device) -> Verdict {
    for rows in [6, 5000] {
        let before: Vec<_> = (0..rows * 9).map(|i| i as f32).collect();
        let (mut target, mut wanted) = (Array::from_slice(device, &before, &[rows, 9])?, before.clone());
        let values = target.slice(s![..5])?;
        target.put(&Array::from_slice(device, &[1, -1, 1, 0, -1], &[5])?, 0, values)?;
        for (to, from) in [(1, 2), (0, 3), (rows - 1, 4)] {
            wanted[9 * to..][..9].copy_from_slice(&before[9 * from..][..9]);
        }
        expect_equal(&target, &Array::from_slice(device, &wanted, &[rows, 9])?, 0)?;
    }
    Ok(())
}
