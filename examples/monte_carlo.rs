//! Prices a call option by Monte Carlo, in batches of any size, and compares that with Black and Scholes's formula.
//!
//! `cargo run --release --features cuda,wgpu --example monte_carlo -- [device]`

use ndkeel::random::Generator;
use ndkeel::{Array, Device, Result, special};

/// In units of today's price, and over the whole term.
const STRIKE: f32 = 1.1;
const INTEREST: f32 = 0.03;
const VOLATILITY: f32 = 0.25;

fn main() -> Result<()> {
    let dev = ndkeel::open(std::env::args().nth(1).as_deref().unwrap_or("auto"))?;
    let (exact, (price, error)) = (black_scholes(&dev)?, estimate(&dev, 16, 1 << 22)?);
    println!("on {dev}\nestimate {price:.6} ± {error:.6}\nformula  {exact:.6}");
    assert!((price - exact).abs() < 4.0 * error, "the estimate should be within four standard errors");
    Ok(())
}

/// The mean discounted payoff, and its standard error.
fn estimate(dev: &Device, batches: usize, paths: usize) -> Result<(f32, f32)> {
    let (mut rng, mut mean, mut variance) = (Generator::new(dev, 1), 0.0, 0.0);
    for _ in 0..batches {
        let growth = rng.normal(INTEREST - VOLATILITY * VOLATILITY / 2.0, VOLATILITY, &[paths])?;
        let payoff = (growth.exp() - STRIKE).maximum(0.0) * (-INTEREST).exp();
        mean += payoff.mean(..)?.item()? / batches as f32;
        variance += payoff.var(..)?.item()? / batches as f32;
    }
    Ok((mean, (variance / (batches * paths) as f32).sqrt()))
}

fn black_scholes(dev: &Device) -> Result<f32> {
    let d = Array::full(dev, &[], (INTEREST - STRIKE.ln()) / VOLATILITY + VOLATILITY / 2.0)?;
    (special::ndtr(&d) - special::ndtr(&d - VOLATILITY) * (STRIKE * (-INTEREST).exp())).eval()?.item()
}

#[test]
fn the_estimate_is_near_the_formula_and_does_not_depend_on_the_batches() -> Result<()> {
    let dev = ndkeel::open("cpu")?;
    let (exact, (whole, error), (parts, _)) =
        (black_scholes(&dev)?, estimate(&dev, 1, 70_007)?, estimate(&dev, 7, 10_001)?);
    assert!((whole - exact).abs() < 4.0 * error && error < 0.01 * exact, "{whole} ± {error}, but {exact}");
    assert!((whole - parts).abs() < 1e-5 * whole, "{whole} and {parts}");
    Ok(())
}
