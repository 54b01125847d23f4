//! Sampling, training and factorizing.

use ndkeel::special::log_softmax;
use ndkeel::{Array, Device, Expr, Result, eval_together, s};

use super::calls::Calls;
use super::support::{Timed, from_fn, uniform};

/// Metropolis chains for a logistic regression. The random numbers are input, so that every library walks alike.
pub fn mcmc(device: &Device, full: bool, calls: Calls) -> Result<Timed> {
    let (chains, cases, d, steps) = if full { (4096, 1000, 8, 200) } else { (128, 200, 8, 20) };
    let x = from_fn(device, &[cases, d], |i| uniform(i, 45) - 0.5)?;
    let y = from_fn(device, &[cases], |i| f64::from(uniform(i * d, 45) - 0.5 + uniform(i, 46) > 0.5))?;
    let jumps = from_fn(device, &[steps, chains, d], |i| 0.5 * (uniform(i, 47) - 0.5))?;
    let chances = from_fn(device, &[steps, chains], |i| uniform(i, 48))?;
    Ok(Box::new(move || {
        let log_posterior = |beta: &Array<f64>| {
            let logits = beta.matmul(&x.matrix_transpose()?)?;
            ((&y * &logits - logits.logaddexp(0.0)).sum(1)? - 0.5 * beta.square().sum(1)?).eval()
        };
        let beta = Array::<f64>::zeros(x.device(), &[chains, d])?;
        let (_, beta) = calls.repeat(x.device(), steps, (log_posterior(&beta)?, beta), |t, (density, beta)| {
            let proposal = (&beta + t.of(&jumps)?).eval()?;
            let proposed = log_posterior(&proposal)?;
            let accept = t.of(&chances)?.log().less(&proposed - &density).eval()?;
            Ok((accept.select(proposed, density).eval()?, accept.expand_dims(1)?.select(proposal, beta).eval()?))
        })?;
        beta.square().mean(..)?.item()
    }))
}

/// A classifier with one hidden layer and a softmax, trained by Adam.
pub fn adam(device: &Device, full: bool, calls: Calls) -> Result<Timed> {
    let (batches, batch, inputs, hidden, epochs) = if full { (16, 1024, 784, 256, 6) } else { (4, 128, 64, 32, 3) };
    let is_class = |case: usize, class: usize| (10.0 * uniform(case, 49)).floor() == class as f64;
    let data = from_fn(device, &[batches, batch, inputs], |i| {
        (uniform(i, 50) - 0.5 + 0.1 * f64::from(is_class(i / inputs, i % inputs % 10))) as f32
    })?;
    let classes = from_fn(device, &[batches, batch, 10], |i| f32::from(is_class(i / 10, i % 10)))?;
    let random = |shape: &[usize], seed| from_fn(device, shape, |i| (0.1 * (uniform(i, seed) - 0.5)) as f32);
    let zeros = |len| Array::<f32>::zeros(device, &[len]);
    let start = [random(&[inputs, hidden], 51)?, zeros(hidden)?, random(&[hidden, 10], 52)?, zeros(10)?];
    let rates = from_fn(device, &[epochs * batches], |t| {
        let unbiased = |decay: f64| 1.0 - decay.powf((t + 1) as f64);
        (1e-3 * unbiased(0.999).sqrt() / unbiased(0.9)) as f32
    })?;
    Ok(Box::new(move || {
        let rest = [start[0].zeros_like()?, start[1].zeros_like()?, start[2].zeros_like()?, start[3].zeros_like()?];
        let state = [start.clone(), rest.clone(), rest];
        let [weights, ..] = calls.repeat(data.device(), epochs * batches, state, |t, state| {
            let [mut weights, mut means, mut squares] = state;
            let (batch, rate) = (t.modulo(batches)?, t.of(&rates)?);
            let gradients = gradients(&weights, &batch.of(&data)?, &batch.of(&classes)?)?;
            for (i, g) in gradients.iter().enumerate() {
                let (mean, square) = (0.9 * &means[i] + 0.1 * g, 0.999 * &squares[i] + 0.001 * g * g);
                let moved = |mean: Expr<f32>, square: Expr<f32>| &weights[i] - &rate * mean / (square.sqrt() + 1e-8);
                [weights[i], means[i], squares[i]] = match calls {
                    Calls::Plain => {
                        let (mean, square) = (mean.eval()?, square.eval()?);
                        [moved((&mean).into(), (&square).into()).eval()?, mean, square]
                    }
                    Calls::New => eval_together([moved(mean.clone(), square.clone()), mean, square])?,
                };
            }
            Ok([weights, means, squares])
        })?;
        let (_, log_p) = forward(&weights, &data.slice(s![0])?)?;
        Ok(-f64::from((log_p * classes.slice(s![0])?).sum(..)?.item()?) / batch as f64)
    }))
}

/// The hidden layer, and the logarithms of the classes' probabilities.
fn forward([w1, b1, w2, b2]: &[Array<f32>; 4], x: &Array<f32>) -> Result<(Array<f32>, Array<f32>)> {
    let h = (x.matmul(w1)? + b1).tanh().eval()?;
    let log_p = log_softmax(h.matmul(w2)? + b2, 1)?;
    Ok((h, log_p))
}

fn gradients(weights: &[Array<f32>; 4], x: &Array<f32>, wanted: &Array<f32>) -> Result<[Array<f32>; 4]> {
    let (h, log_p) = forward(weights, x)?;
    let d2 = ((log_p.exp() - wanted) / x.shape()[0] as f32).eval()?;
    let d1 = (d2.matmul(&weights[2].matrix_transpose()?)? * (1.0 - h.square())).eval()?;
    Ok([x.matrix_transpose()?.matmul(&d1)?, d1.sum(0)?, h.matrix_transpose()?.matmul(&d2)?, d2.sum(0)?])
}

/// A factorization into matrices that are not negative, by Lee and Seung's multiplicative updates.
pub fn nmf(device: &Device, full: bool) -> Result<Timed> {
    let (m, n, rank, steps) = if full { (16_000, 2000, 16, 50) } else { (600, 200, 16, 10) };
    let v = from_fn(device, &[m, n], |i| (4.0 * uniform(i / n, 53) * uniform(i % n, 54) + uniform(i, 55)) as f32)?;
    let random = |shape: &[usize], seed| from_fn(device, shape, |i| uniform(i, seed) as f32);
    let start = (random(&[m, rank], 56)?, random(&[rank, n], 57)?);
    Ok(Box::new(move || {
        let (mut w, mut h) = start.clone();
        for _ in 0..steps {
            let wt = w.matrix_transpose()?;
            h = (&h * wt.matmul(&v)? / (wt.matmul(&w)?.matmul(&h)? + 1e-9)).eval()?;
            let ht = h.matrix_transpose()?;
            w = (&w * v.matmul(&ht)? / (w.matmul(&h.matmul(&ht)?)? + 1e-9)).eval()?;
        }
        Ok((&v - w.matmul(&h)?).square().mean(..)?.item()?.into())
    }))
}
