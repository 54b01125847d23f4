//! Fitting, filtering and grouping.

use std::f64::consts::TAU;

use ndkeel::special::{logsumexp, ndtr};
use ndkeel::{Array, Bins, Device, Result, eval_together, linalg, s};

use super::calls::Calls;
use super::support::{Timed, from_fn, uniform};

/// Expectation maximisation for a mixture of Gaussians.
pub fn gmm(device: &Device, full: bool, calls: Calls) -> Result<Timed> {
    let (n, k, d, steps) = if full { (300_000, 8, 16, 10) } else { (10_000, 8, 16, 10) };
    let x = from_fn(device, &[n, d], |i| uniform(i % (k * d), 6) + uniform(i, 7))?;
    Ok(Box::new(move || {
        let eye = Array::<f64>::eye(x.device(), d)?;
        let (mu, cov) = (x.slice(s![..k])?, eye.broadcast_to(&[k, d, d])?);
        let (pi, score) =
            (Array::<f64>::full(x.device(), &[k], 1.0 / k as f64)?, Array::<f64>::zeros(x.device(), &[])?);
        let [.., score] = calls.repeat(x.device(), steps, [mu, cov, pi, score], |_, [mu, cov, pi, _]| {
            let l = linalg::cholesky(&cov)?;
            let z = (&x - mu.expand_dims(1)?).eval()?.matmul(&linalg::inv(&l)?.matrix_transpose()?)?;
            let offset = (pi.log() - linalg::diagonal(&l, 0)?.log().sum(1)?).eval()?;
            let lp = offset.expand_dims(1)? - 0.5 * z.square().sum(-1)?;
            let lse = logsumexp(&lp, 0)?;
            let r = (lp - &lse).exp().eval()?;
            let nk = r.sum(1)?;
            let mu = (r.matmul(&x)? / nk.expand_dims(1)?).eval()?;
            let diff = &x - mu.expand_dims(1)?;
            let (weighted, diff) = match calls {
                Calls::Plain => {
                    let diff = diff.eval()?;
                    ((&diff * r.expand_dims(2)?).eval()?, diff)
                }
                Calls::New => eval_together((&diff * r.expand_dims(2)?, diff))?,
            };
            let scatter = weighted.matrix_transpose()?.matmul(&diff)?;
            let cov = (scatter / nk.expand_dims([1, 2])? + 1e-6 * &eye).eval()?;
            Ok([mu, cov, (nk / n as f64).eval()?, lse.mean(..)?])
        })?;
        score.item()
    }))
}

/// Black-Scholes prices, and the volatilities that they imply, by Newton's method.
pub fn implied_vol(device: &Device, full: bool) -> Result<Timed> {
    let n = if full { 1 << 24 } else { 1 << 18 };
    let spot = from_fn(device, &[n], |i| 80.0 + 40.0 * uniform(i, 20))?;
    let (t, vol) = (
        from_fn(device, &[n], |i| 0.5 + 1.5 * uniform(i, 21))?,
        from_fn(device, &[n], |i| 0.15 + 0.3 * uniform(i, 22))?,
    );
    Ok(Box::new(move || {
        let call = |sigma: &Array<f64>| {
            let spread = sigma * t.sqrt();
            let d1 = ((&spot / 100.0).log() + 0.02 * &t) / &spread + 0.5 * &spread;
            let price = &spot * ndtr(&d1) - 100.0 * (-0.02 * &t).exp() * ndtr(&d1 - spread);
            (price, &spot * t.sqrt() * (-0.5 * d1.square()).exp() / TAU.sqrt())
        };
        let quote = call(&vol).0.eval()?;
        let mut sigma = vol.full_like(0.3)?;
        for _ in 0..8 {
            let (price, vega) = call(&sigma);
            sigma = (&sigma - (price - &quote) / vega).clip(0.05, 1.0).eval()?;
        }
        (0.01 * quote + sigma).mean(..)?.item()
    }))
}

/// A batch of Kalman filters, so small that launches take most of the time.
pub fn kalman(device: &Device, full: bool, calls: Calls) -> Result<Timed> {
    let (b, steps) = if full { (4096, 200) } else { (256, 200) };
    let z = from_fn(device, &[steps, b, 3, 1], |i| uniform(i, 25) + 0.05 * (i / (3 * b)) as f64)?;
    let (eye, h) = (Array::<f64>::eye(device, 6)?, Array::<f64>::eye_with(device, 3, 6, 0)?);
    let (f, q) = ((&eye + 0.1 * Array::<f64>::eye_with(device, 6, 6, 3)?).eval()?, (0.01 * &eye).eval()?);
    let r = (from_fn(device, &[b, 1, 1], |i| 0.1 + uniform(i, 26))? * Array::<f64>::eye(device, 3)?).eval()?;
    Ok(Box::new(move || {
        let start = (Array::<f64>::zeros(z.device(), &[b, 6, 1])?, eye.broadcast_to(&[b, 6, 6])?);
        let (x, p) = calls.repeat(z.device(), steps, start, |t, (mut x, mut p)| {
            x = f.matmul(&x)?;
            p = (f.matmul(&p)?.matmul(&f.matrix_transpose()?)? + &q).eval()?;
            let hp = h.matmul(&p)?;
            let gain = linalg::solve(&(hp.matmul(&h.matrix_transpose()?)? + &r).eval()?, &hp)?.matrix_transpose()?;
            x = (&x + gain.matmul(&(t.of(&z)? - h.matmul(&x)?).eval()?)?).eval()?;
            p = (&p - gain.matmul(&hp)?).eval()?;
            p = (0.5 * (&p + p.matrix_transpose()?)).eval()?;
            Ok((x, p))
        })?;
        (x.mean(..)? + p.mean(..)?).eval()?.item()
    }))
}

/// Means, deviations and maxima by key, skipping NaN, and a histogram of the z-scores.
pub fn groupby(device: &Device, full: bool, calls: Calls) -> Result<Timed> {
    let (n, groups) = if full { (1 << 25, 100_000) } else { (1 << 20, 5000) };
    let keys = from_fn(device, &[n], |i| (uniform(i, 34) * uniform(i, 34) * groups as f64) as i64 * 1_000_003 + 17)?;
    let values = from_fn(device, &[n], |i| if i % 97 == 0 { f64::NAN } else { uniform(i, 35) + uniform(i, 36) })?;
    Ok(Box::new(move || {
        let group = keys.unique_inverse()?.inverse_indices;
        let ok = !values.isnan();
        let count = group.bincount_weighted(&ok.cast::<f64>().eval()?, 0)?;
        let mean = (group.bincount_weighted(&ok.select(&values, 0.0).eval()?, 0)? / &count).eval()?;
        let centred = ok.select(&values - mean.take(&group, 0)?, 0.0).eval()?;
        let std = (group.bincount_weighted(&centred.square().eval()?, 0)? / &count).sqrt().eval()?;
        let mut top = mean.zeros_like()?;
        match calls {
            Calls::Plain => {
                // With the rows sorted by value, the last write to a group is its maximum.
                let order = centred.argsort(0)?;
                top.put(&group.take(&order, 0)?, 0, centred.take(&order, 0)?)?;
            }
            Calls::New => top.scatter_max(&group, 0, &centred)?,
        }
        let z = (centred / std.take(&group, 0)?).eval()?;
        let counts = z.histogram(Bins::Between { count: 64, low: -3.9, high: 4.1 })?.counts;
        (top.mean(..)? + counts.cast::<f64>().square().sum(..)? / (n as f64).powi(2)).eval()?.item()
    }))
}
