//! Solves Poisson's equation ∇²u = f on a periodic cube by FFT, and shows the error falling as the grid is refined.
//!
//! `cargo run --release --features cuda,wgpu --example poisson -- [device]`

use std::f64::consts::TAU;

use ndkeel::{Array, Device, Expr, Indexing, RealFloat, Result, fft};

fn main() -> Result<()> {
    let dev = ndkeel::open(std::env::args().nth(1).as_deref().unwrap_or("auto"))?;
    println!("on {dev}\n{:>6} {:>9}", "grid", "error");
    let mut error = f64::NAN;
    for points in [4, 6, 8, 12, 16, 32, 128] {
        error = error_on_grid::<f32>(&dev, points)?;
        println!("{points:>5}³ {error:>9.1e}");
    }
    assert!(error < 100.0 * f64::from(f32::EPSILON), "the finest grid should leave only rounding error");
    Ok(())
}

/// The `u` of mean zero whose Laplacian is `f`, less its mean, on a periodic cube of this side.
fn solve<T: RealFloat>(f: &Array<T>, side: f64) -> Result<Array<T>> {
    let (dev, points) = (f.device(), f.shape()[0]);
    // Spacing in units of 2π turns frequencies into wavenumbers.
    let spacing = side / points as f64 / TAU;
    let (whole, half) = (fft::fftfreq::<T>(dev, points, spacing)?, fft::rfftfreq::<T>(dev, points, spacing)?);
    // The grids are broadcast views, and `k_squared` is lazy, so neither takes memory.
    let k = Array::meshgrid(&[&whole, &whole, &half], Indexing::Ij)?;
    let k_squared = k[0].square() + k[1].square() + k[2].square();
    let zero = T::from_f64(0.0);
    let inverse_laplacian = k_squared.greater(zero).select(-k_squared.reciprocal(), zero);

    let mut spectrum = fft::rfftn(f, ..)?;
    spectrum.update(|spectrum| spectrum * inverse_laplacian.cast::<T::Complex>())?;
    fft::irfftn(&spectrum, points, ..)
}

/// The largest error, relative to the largest value, for u = exp(sin x + sin y + sin z).
fn error_on_grid<T: RealFloat>(dev: &Device, points: usize) -> Result<f64> {
    let axis = Array::<T>::linspace_without_endpoint(dev, T::from_f64(0.0), T::from_f64(TAU), points)?;
    let x = Array::meshgrid(&[&axis; 3], Indexing::Ij)?;
    let over_axes = |term: fn(&Array<T>) -> Expr<T>| term(&x[0]) + term(&x[1]) + term(&x[2]);
    let exact = over_axes(Array::sin).exp();
    let f = &exact * over_axes(|x| x.cos().square() - x.sin());

    let found = solve(&f.eval()?, TAU)?;
    let worst = (found + exact.mean(..)? - &exact).abs().max(..)?.item()?;
    Ok((worst / exact.max(..)?.item()?).to_f64())
}

#[test]
fn the_error_falls_faster_than_any_power_and_ends_at_rounding() -> Result<()> {
    let dev = ndkeel::open("cpu")?;
    let [coarse, middle, fine] = [8, 16, 32].map(|points| error_on_grid::<f64>(&dev, points));
    let (coarse, middle, fine) = (coarse?, middle?, fine?);
    assert!(middle < 1e-4 * coarse && fine < 1e-14, "{coarse:e}, {middle:e}, {fine:e}");
    // An odd length has no bin at the Nyquist frequency.
    assert!(error_on_grid::<f32>(&dev, 27)? < 1e-5);
    Ok(())
}
