//! Matrix exponentials that are known in closed form.

use ndkeel::{Array, Complex64, DType, DynArray, ErrorKind, linalg};

use super::{Scenario, expect_below};
use crate::data::{Seed, epsilon};
use crate::model::Tier::{Full, Quick};
use crate::model::{Context, Verdict, ensure, expect_error};

pub fn all() -> Vec<Scenario> {
    let case = |tier, name: &str, dtype, body: fn(&Context, DType) -> Verdict| {
        Scenario::new(tier, format!("expm/{name}/{dtype}"), move |context| body(context, dtype)).needs(&[dtype])
    };
    vec![
        case(Quick, "pairs", DType::F32, pairs),
        case(Full, "pairs", DType::F64, pairs),
        case(Full, "similar", DType::F32, similar),
        case(Full, "similar", DType::Complex64, similar),
        case(Full, "edges", DType::F32, edges),
    ]
}

fn exponential(context: &Context, a: DynArray, dtype: DType) -> ndkeel::Result<DynArray> {
    linalg::dynamic::expm(a.cast(dtype).eval()?.to_device(&context.device)?)?.to_device(&context.reference)
}

/// One batch, whose matrices need from no squarings to dozens. Each has its exponential, and the error allowed in ε.
fn pairs(context: &Context, dtype: DType) -> Verdict {
    let (exp, big) = (f64::exp, 2f64.powi(26));
    let turn = |t: f64| ([0.0, -t, t, 0.0], [t.cos(), -t.sin(), t.sin(), t.cos()], 4.0 + 4.0 * t);
    let (slow, fast) = (exp(-1.0), exp(-17.0));
    let known = [
        ([0.0; 4], [1.0, 0.0, 0.0, 1.0], 0.0),
        ([-big, 0.0, 1.0, -1.0], [0.0, 0.0, slow / (big - 1.0), slow], 8.0),
        turn(0.875),
        turn(100.0),
        ([0.0, big, 0.0, 0.0], [1.0, big, 0.0, 1.0], 0.0),
        // Scaling by the norm would lose the diagonal.
        ([1.0, big, 0.0, -1.0], [exp(1.0), big * 1f64.sinh(), 0.0, slow], 64.0),
        // Moler and Van Loan's example, at which the plain series fails.
        (
            [-49.0, 24.0, -64.0, 31.0],
            [3.0 * fast - 2.0 * slow, 1.5 * (slow - fast), 4.0 * (fast - slow), 3.0 * slow - 2.0 * fast],
            600.0,
        ),
        ([-30.0, 1.0, 0.0, -30.0], [exp(-30.0), exp(-30.0), 0.0, exp(-30.0)], 200.0),
        ([-1e30, 0.0, 0.0, -1e20], [0.0; 4], 0.0),
    ];
    let a = Array::from_slice(&context.reference, &known.map(|it| it.0).concat(), &[3, 3, 2, 2])?;
    let got = exponential(context, a.into_dyn(), dtype)?;
    ensure!((got.shape(), got.dtype()) == (&[3, 3, 2, 2], dtype), "the result is {got:?}");
    for (got, (a, wanted, allowed)) in got.cast(DType::F64).eval()?.to_vec::<f64>()?.chunks(4).zip(known) {
        let largest = wanted.iter().fold(0.0, |largest, it| it.abs().max(largest));
        for (got, wanted) in got.iter().zip(wanted) {
            expect_below(&format!("the error for {a:?}"), (got - wanted).abs(), allowed * epsilon(dtype) * largest)?;
        }
    }
    Ok(())
}

/// A diagonal matrix, seen in a mirror. A complex one has imaginary eigenvalues.
fn similar(context: &Context, dtype: DType) -> Verdict {
    let (cpu, n) = (&context.reference, 70);
    let random = |seed| Array::from_slice(cpu, &Vec::from_iter((0..n).map(|at| Seed(seed).at(at).centred())), &[n]);
    let normal = random(1)?;
    let mirror = Array::<f64>::eye(cpu, n)? - linalg::outer(&normal, &normal)? * 2.0 / normal.matmul(&normal)?;
    let (mirror, values) = (mirror.eval()?.into_dyn(), random(2)?.into_dyn() * 10.0);
    let values = if dtype.is_complex() { values * Complex64::I } else { values };
    let mirrored = |values| (&mirror * values).eval()?.matmul(&mirror);
    let wanted = mirrored(values.exp())?;
    let error = (exponential(context, mirrored(values)?, dtype)? - &wanted).abs().max(..)? / wanted.abs().max(..)?;
    expect_below("the relative error", error.eval()?.item()?.to()?, 64.0 * epsilon(dtype))
}

fn edges(context: &Context, _: DType) -> Verdict {
    let device = &context.device;
    for bad in [f32::NAN, f32::NEG_INFINITY, 100.0] {
        let error =
            expect_error(linalg::expm(Array::from_slice(device, &[1.0, bad], &[2, 1, 1])?), ErrorKind::NonFinite)?;
        ensure!(error.batch_index() == Some(1), "for {bad}, the error is: {error}");
    }
    expect_error(linalg::expm(Array::<f32>::zeros(device, &[2, 3])?), ErrorKind::Shape)?;
    for shape in [[0, 2, 2], [2, 0, 0]] {
        ensure!(linalg::expm(Array::<f32>::zeros(device, &shape)?)?.shape() == shape, "{shape:?} is not kept");
    }
    Ok(())
}
