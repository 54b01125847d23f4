//! The budget that `OutOfMemory` names is enough at the first try, and not wildly more than is needed.

use ndkeel::ndarray::{Array2, ArrayD};
use ndkeel::neighbors::Metric;
use ndkeel::{Complex32, Device, ErrorKind, Float, Order, Result, tiled};

use super::{Scenario, TightDevice, case};
use crate::model::Tier::{self, Full, Quick};
use crate::model::{Verdict, ensure, expect_error};

/// The call must fail under the named budget divided by this. A bound allows for methods that the input may not take.
const MAX_EXCESS: u64 = 5;

type NamedCall<T> = (&'static str, fn(&Device, &ArrayD<T>) -> Result<()>);

pub fn all() -> Vec<Scenario> {
    let streams: [NamedCall<f32>; 11] = [
        ("fftn", |dev, x| tiled::fftn(dev, x, &mut Vec::new(), ..)),
        ("rfft", |dev, x| tiled::rfft(dev, x, &mut Vec::new(), 0)),
        ("irfft", |dev, x| tiled::irfft(dev, x, &mut Vec::new(), 31, 0)),
        ("sort", |dev, x| tiled::sort(dev, x, &mut Vec::new(), 0)),
        ("argsort", |dev, x| tiled::argsort(dev, x, &mut Vec::new(), 0)),
        ("top_k", |dev, x| tiled::top_k(dev, x, 2, 0, Order::Descending, &mut Vec::new(), &mut Vec::new())),
        ("unique_values", |dev, x| tiled::unique_values(dev, x, &mut Vec::new())),
        ("knn", |dev, x| tiled::knn(dev, x, x, 2, Metric::Euclidean, &mut Vec::new(), &mut Vec::new())),
        ("matmul", |dev, x| tiled::matmul(dev, &x.t(), x, &mut Vec::new())),
        ("map_rows", |dev, x| tiled::map_rows(dev, x, &mut Vec::new(), |_, x| x.copy())),
        ("fold_rows", |dev, x| tiled::fold_rows(dev, x, (), |(), _, x| x.sum(..).map(drop))),
    ];
    let streams = streams.map(|call| budget_case(Full, call, "stream", |it| Ok(vec![it.normal(&[40, 3], 1)?])));
    let quick = budget_case(Quick, general::<f32>()[0], "square", |it| full_and_low_rank(it, &[40, 40]));
    let types = [of_type::<f32>(), of_type::<f64>(), of_type::<Complex32>()];
    streams.into_iter().chain([quick]).chain(types.into_iter().flatten()).collect()
}

fn general<T: Float>() -> [NamedCall<T>; 5] {
    [
        ("qr", |dev, a| tiled::qr(dev, a, &mut Vec::new(), &mut Vec::new())),
        ("svd", |dev, a| tiled::svd(dev, a, &mut Vec::new(), &mut Vec::new(), &mut Vec::new())),
        ("svdvals", |dev, a| tiled::svdvals(dev, a, &mut Vec::new())),
        ("svd_truncated", |dev, a| tiled::svd_truncated(dev, a, 20, &mut Vec::new(), &mut Vec::new(), &mut Vec::new())),
        ("lstsq", |dev, a| tiled::lstsq(dev, a, a, &mut Vec::new(), &mut Vec::new(), &mut Vec::new())),
    ]
}

/// Every side is past 32, and for square systems past 64, from where calls take workspaces.
fn of_type<T: Float>() -> Vec<Scenario> {
    let square: [NamedCall<T>; 5] = [
        ("det", |dev, a| tiled::det(dev, a, &mut Vec::new())),
        ("inv", |dev, a| tiled::inv(dev, a, &mut Vec::new())),
        ("cholesky", |dev, a| tiled::cholesky(dev, a, &mut Vec::new())),
        ("eigh", |dev, a| tiled::eigh(dev, a, &mut Vec::new(), &mut Vec::new())),
        ("solve", |dev, a| tiled::solve(dev, a, a, &mut Vec::new())),
    ];
    let ones_plus = |n, diagonal: f64| {
        Array2::from_shape_fn((n, n), |(i, j)| T::from_f64(1.0 + diagonal * f64::from(i == j))).into_dyn()
    };
    // The smallest diagonal has the matrix redone in double precision, and none has it inverted there too.
    let square = square.map(|call| {
        let diagonals = [100.0, 0.5f64.powi(20)].into_iter().chain((call.0 == "det").then_some(0.0));
        budget_case(Full, call, "whole", move |_| {
            Ok(diagonals.clone().flat_map(|diagonal| [66, 130].map(|n| ones_plus(n, diagonal))).collect())
        })
    });
    let shapes: [(_, &[_]); 3] = [("batch", &[2, 70, 48]), ("wide", &[40, 90]), ("tall", &[640, 40])];
    let general = shapes.into_iter().flat_map(|(name, shape)| {
        general::<T>().map(|call| budget_case(Full, call, name, move |it| full_and_low_rank(it, shape)))
    });
    square.into_iter().chain(general).collect()
}

/// Matrices of low rank lead to other methods.
fn full_and_low_rank<T: Float>(it: &TightDevice, shape: &[usize]) -> Result<Vec<ArrayD<T>>> {
    Ok(vec![it.normal(shape, 1)?, ArrayD::from_elem(shape, T::from_f64(1.0))])
}

fn budget_case<T: Float>(
    tier: Tier,
    (name, call): NamedCall<T>,
    variant: &str,
    inputs: impl Fn(&TightDevice) -> Result<Vec<ArrayD<T>>> + Send + Sync + 'static,
) -> Scenario {
    case::<T>(tier, format!("named_budget/{name}/{variant}"), 0, move |it| {
        inputs(it)?.iter().try_for_each(|x| check(it.device, &|| call(it.device, x)))
    })
}

fn check(device: &Device, call: &dyn Fn() -> Result<()>) -> Verdict {
    let under = |budget| device.set_memory_budget(budget).and_then(|()| call());
    let named = expect_error(under(0), ErrorKind::OutOfMemory)?.bytes_needed().unwrap_or(0);
    let outcome = under(named);
    ensure!(outcome.is_ok(), "the named budget of {named} bytes is not enough: {outcome:?}");
    let (far_less, outcome) = (named / MAX_EXCESS, under(named / MAX_EXCESS));
    let is_refused_alike = outcome.as_ref().is_err_and(|error| error.bytes_needed() == Some(named));
    ensure!(is_refused_alike, "a budget of {named} bytes was named, but {far_less} give {outcome:?}");
    Ok(())
}
