//! Sums, moments and extremes, over the rows and beside them.

use ndkeel::ndarray::ArrayD;
use ndkeel::{ErrorKind, KeepDims, f16, tiled};

use super::{HostLayout, Scenario, TightDevice, case, expect_close, expect_same};
use crate::model::Tier::{Full, Quick};
use crate::model::{Verdict, ensure, expect_error};

pub fn all() -> Vec<Scenario> {
    vec![
        case::<f32>(Quick, "var", 16, |it| moments(it, &[0])),
        case::<f16>(Full, "reductions", 16, halves),
        case::<f32>(Full, "reductions", 16, |it| {
            let axes: [&[usize]; 4] = [&[0], &[2, 0], &[0, 1, 2], &[1]];
            axes.into_iter().try_for_each(|axes| moments(it, axes).and(extremes(it, axes))).and(edges(it))
        }),
    ]
}

/// The mean is large enough to spoil a variance from one pass.
fn moments(it: &TightDevice, axes: &[usize]) -> Verdict {
    let x = HostLayout::Strided.copy(&(it.normal::<f32>(&[120, 30, 2], 1)? + 100.0));
    let resident = it.on_reference(&x)?;
    let sum = it.run(|runner| tiled::sum(runner, &x, KeepDims(axes))?.to_ndarray())?;
    expect_close("the sum", &sum, &resident.sum(KeepDims(axes))?.to_ndarray()?, 8.0)?;
    let var = it.run(|runner| tiled::var(runner, &x, axes)?.to_ndarray())?;
    expect_close("the variance", &var, &resident.var(axes)?.to_ndarray()?, 16.0)
}

/// The sum of any block would overflow as a half.
fn halves(it: &TightDevice) -> Verdict {
    let x = ArrayD::from_shape_fn(&[20_000][..], |at| f16::from_f32(if at[0] < 9999 { 1000.0 } else { -1000.0 }));
    let found = it.run(|runner| {
        Ok([
            tiled::sum(runner, &x, 0)?.item()?,
            tiled::mean(runner, &x, 0)?.item()?,
            tiled::std(runner, &x, 0)?.item()?,
        ])
    })?;
    ensure!(found == [-2000.0, -0.1, 1000.0].map(f16::from_f32), "the sum, the mean and the deviation are {found:?}");
    Ok(())
}

/// With many ties, and NaNs in two blocks.
fn extremes(it: &TightDevice, axes: &[usize]) -> Verdict {
    let mut x = it.normal::<f32>(&[120, 30, 2], 2)?.mapv(|value| value.round() + 9.0);
    (x[[70, 1, 1]], x[[110, 1, 1]]) = (f32::NAN, f32::NAN);
    let resident = it.resident(&x)?;
    expect_same(&it.run(|runner| tiled::max(runner, &x, axes)?.to_ndarray())?, &resident.max(axes)?.to_ndarray()?)?;
    let positions = it.run(|runner| tiled::argmin(runner, &x, axes)?.to_ndarray())?;
    expect_same(&positions, &resident.argmin(axes)?.to_ndarray()?)
}

fn edges(it: &TightDevice) -> Verdict {
    let empty = ArrayD::<f32>::zeros(&[0, 3][..]);
    ensure!(tiled::sum(it.device, &empty, 0)?.to_vec()? == [0.0; 3], "the sum of no rows is not 0");
    ensure!(tiled::mean(it.device, &empty, ..)?.item()?.is_nan(), "the mean of nothing is not NaN");
    ensure!(tiled::std(it.device, &empty, 1)?.shape() == [0], "no rows give some results");
    expect_error(tiled::min(it.device, &empty, 0), ErrorKind::Shape)?;
    expect_error(tiled::argmax(it.device, &empty, 2), ErrorKind::Axis).map(drop)
}
