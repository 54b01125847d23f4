//! Inputs whose answers are in range although a step on the way to them is not.

use ndkeel::neighbors::{Metric, knn};
use ndkeel::{Array, DType, Device, ErrorKind, linalg, s};

use super::{Scenario, expect_all, expect_below, expect_equal};
use crate::model::Tier::Quick;
use crate::model::{Verdict, ensure, expect_error};

pub fn all() -> Vec<Scenario> {
    vec![
        Scenario::new(Quick, "hard/product_from_zero", |it| product_from_zero(&it.device)),
        Scenario::new(Quick, "hard/overflow_in_elimination", |it| overflow_in_elimination(&it.device)),
        Scenario::new(Quick, "hard/overflow_in_substitution", |it| overflow_in_substitution(&it.device)),
        Scenario::new(Quick, "hard/knn_at_extreme_scales", |it| knn_at_extreme_scales(&it.device)).needs(&[DType::F64]),
    ]
}

fn product_from_zero(device: &Device) -> Verdict {
    let factors = Array::<f32>::arange(device, 0.0, 100_000.0, 1.0)?;
    expect_all(&factors.prod(0)?, 0.0)?;
    expect_all(&factors.cumulative_prod(0)?, 0.0)
}

/// In single precision the second pivot is infinite. Dividing by it gives `[1, 0, ..]`, which looks like an answer.
fn overflow_in_elimination(device: &Device) -> Verdict {
    let corner = Array::from_slice(device, &[3e38f32, 3e38, -3e38, 3e38], &[2, 2])?;
    for (count, n) in [(1, 2), (1, 17), (1, 33), (4, 33)] {
        let mut a = Array::<f32>::eye(device, n)?.broadcast_to(&[count, n, n])?;
        a.assign_slice(s![.., ..2, ..2], &corner)?;
        let mut b = Array::<f32>::zeros(device, &[n])?;
        b.assign_slice(s![0], 3e38f32)?;
        let x = linalg::solve(&a, &b)?;
        expect_all(&x.slice(s![.., ..2])?, 0.5)?;
        expect_all(&x.slice(s![.., 2..])?, 0.0)?;
        expect_all(&linalg::det(&a)?, f32::INFINITY)?;
        let error = (linalg::slogdet(&a)?.logabsdet - 177.886_84).abs().max(..)?.item()?;
        expect_below("the error of log(1.8e77)", error.into(), 1e-4)?;
    }
    Ok(())
}

/// The last unknown is past the range. Times the zeros above it, it would turn the others into NaN.
fn overflow_in_substitution(device: &Device) -> Verdict {
    for (count, n) in [(2, 2), (2, 17), (2, 33)] {
        let mut a = Array::<f32>::eye(device, n)?.broadcast_to(&[count, n, n])?;
        a.assign_slice(s![1, -1, -1], 1e-30f32)?;
        let mut b = Array::<f32>::ones(device, &[n, 2])?;
        b.assign_slice(s![-1, -1], 1e30f32)?;
        let error = expect_error(linalg::solve(&a, &b), ErrorKind::NonFinite)?;
        ensure!(error.batch_index() == Some(1), "of order {n}, the wrong matrix is named: {error}");
        let each = linalg::solve_each(&a, &b)?;
        expect_equal(&each.value.slice(s![0])?, &b, 0)?;
        expect_all(&each.value.slice(s![1])?.isnan().eval()?, true)?;
    }
    Ok(())
}

fn knn_at_extreme_scales(device: &Device) -> Verdict {
    for scale in [1e160, 1e300, 1e-170, 1e-300] {
        let data = Array::from_slice(device, &[3.0 * scale, 2.0 * scale, scale], &[3, 1])?;
        let nearest = knn(&data, &Array::<f64>::zeros(device, &[1, 1])?, 3, Metric::Euclidean)?;
        let indices = nearest.indices.to_vec()?;
        ensure!(indices == [2, 1, 0], "at scale {scale:e} the order is {indices:?}");
        for (distance, multiple) in nearest.distances.to_vec()?.into_iter().zip([1.0, 2.0, 3.0]) {
            expect_below("a distance's error", (distance / scale / multiple - 1.0).abs(), 4.0 * f64::EPSILON)?;
        }
    }
    Ok(())
}
