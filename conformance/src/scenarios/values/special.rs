//! Complex powers that must be exact, special functions of any type, and expressions that are too heavy for one kernel.

use ndkeel::random::Generator;
use ndkeel::{Array, Complex32, DType, Device, ErrorKind, Expr, f16, fft, signal, special};

use crate::model::Tier::{Full, Quick};
use crate::model::{Verdict, algorithms_of, ensure, expect_error};
use crate::scenarios::{Scenario, expect_below};

pub fn all() -> Vec<Scenario> {
    vec![
        Scenario::new(Quick, "hard/whole_complex_powers", |it| whole_powers(&it.device)),
        Scenario::new(Full, "hard/special_of_other_types", |it| other_types(&it.device)).needs(&[DType::F64]),
        Scenario::new(Full, "hard/special_of_long_rows", |it| long_rows(&it.device)),
        Scenario::new(Quick, "hard/special_of_a_huge_view", |it| huge_view(&it.device)),
        Scenario::new(Full, "hard/heavy_chain/pow", |it| heavy_chain(&it.device, |x| x.pow(0.99), |x| x.powf(0.99))),
        Scenario::new(Full, "hard/heavy_chain/sin", |it| heavy_chain(&it.device, |x| x.sin(), f64::sin)),
    ]
}

/// Every product on the way is exact, so the power is too, however the exponent is given.
fn whole_powers(device: &Device) -> Verdict {
    let c = Complex32::new;
    let powers = [
        (c(0.0, 1000.0), 2.0, c(-1e6, 0.0)),
        (c(2.0, 3.0), 3.0, c(-46.0, 9.0)),
        (c(1.0, 1.0), -2.0, c(0.0, -0.5)),
        (c(1.0, 1.0), 99.0, c(-1.0, 1.0) * (1u64 << 49) as f32),
        (c(0.0, 1.0), -99.0, c(0.0, 1.0)),
    ];
    for (base, n, wanted) in powers {
        let (z, real) = (Array::from_slice(device, &[base], &[1])?, Array::from_slice(device, &[n], &[1])?);
        let complex = Array::from_slice(device, &[c(n, 0.0)], &[1])?;
        for (form, power) in [z.pow(n), z.pow(c(n, 0.0)), z.pow(&real), z.pow(&complex)].iter().enumerate() {
            let got = power.eval()?.item()?;
            ensure!(got == wanted, "in form {form}, ({base})^{n} is {got}, but should be {wanted}");
        }
    }
    Ok(())
}

/// Halves are rounded once, and integers are taken as `f64`.
fn other_types(device: &Device) -> Verdict {
    let halves = Array::from_slice(device, &[-3.0, 0.25, 9.0].map(f16::from_f32), &[3])?;
    let singles = halves.cast::<f32>();
    let (got, wanted) = (special::ndtr(&halves).eval()?, special::ndtr(&singles).cast::<f16>().eval()?);
    ensure!(got.to_vec()? == wanted.to_vec()?, "ndtr is {got}, but should be {wanted}");
    let (got, wanted) = (special::softmax(&halves, 0)?, special::softmax(&singles, 0)?.cast::<f16>().eval()?);
    ensure!(got.to_vec()? == wanted.to_vec()?, "softmax is {got}, but should be {wanted}");
    let factorials = special::dynamic::gamma(Array::<u8>::arange(device, 1, 18, 1)?).into_typed::<f64>().eval()?;
    let wanted = (0..17).map(|n| (1..=n).map(f64::from).product::<f64>());
    ensure!(factorials.to_vec()?.into_iter().eq(wanted), "the factorials are {factorials}");
    expect_error(special::dynamic::erf(singles.with_imag(0.0)).eval(), ErrorKind::DType).map(drop)
}

fn long_rows(device: &Device) -> Verdict {
    let (sum, used) = algorithms_of(|| special::logsumexp(Array::<f32>::zeros(device, &[1 << 23])?, 0)?.item());
    let can_cut = device.info().program_limits.row_length >= 2048;
    ensure!(used.iter().any(|name| name == "pieces of rows") == can_cut, "the call used {used:?}");
    expect_below("the error", (f64::from(sum?) - 23.0 * 2f64.ln()).abs(), 64.0 * f64::from(f32::EPSILON))
}

/// Reading it would take days.
fn huge_view(device: &Device) -> Verdict {
    let view = Array::<f32>::ones(device, &[])?.broadcast_to(&[1 << 50])?;
    let indices = Array::<f32>::ones(device, &[])?.cast::<i32>().eval()?.broadcast_to(view.shape())?;
    for outcome in [
        special::softmax(&view, 0).map(drop),
        Generator::new(device, 0).exponential(&view, view.shape()).map(drop),
        view.reshape((2, -1))?.cov().map(drop),
        view.nanmedian(0).map(drop),
        view.nancumsum(0).map(drop),
        view.gradient(1.0, 0).map(drop),
        fft::dct(&view, 0).map(drop),
        signal::gaussian_filter(&view, &[1.0], signal::Boundary::default()).map(drop),
        indices.unravel_index(&[2, 2]).map(drop),
        Array::<i32>::ravel_multi_index(&[&indices], &[2]).map(drop),
    ] {
        let kind = outcome.map_err(|error| error.kind());
        ensure!(matches!(kind, Err(ErrorKind::OutOfMemory | ErrorKind::SizeLimit)), "got {kind:?}");
    }
    Ok(())
}

/// A hundred contractions, on enough elements that backends would unroll a lighter program.
fn heavy_chain(device: &Device, function: fn(Expr<f32>) -> Expr<f32>, model: fn(f64) -> f64) -> Verdict {
    let chain = (0..100).fold(Expr::from(Array::<f32>::full(device, &[1 << 16], 0.5)?), |x, _| function(x));
    let wanted = (0..100).fold(0.5, |x, _| model(x));
    let error = f64::from(chain.mean(..)?.item()?) / wanted - 1.0;
    expect_below("the relative error", error.abs(), 400.0 * f64::from(f32::EPSILON))
}
