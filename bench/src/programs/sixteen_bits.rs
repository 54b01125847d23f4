//! Programs whose inputs have sixteen-bit elements.

use ndkeel::signal::{self, Boundary};
use ndkeel::special::{ndtr, softmax};
use ndkeel::{Array, Device, KeepDims, Result, f16};

use super::support::{Timed, from_fn, hash, uniform};

/// A Gaussian blur of a stack of images, and then a rotation and zoom with bilinear sampling.
pub fn image_u16(device: &Device, full: bool) -> Result<Timed> {
    let (b, n) = if full { (32, 2048) } else { (4, 512) };
    let raw = from_fn(device, &[b, n, n], |i| (hash(i, 24) >> 16) as u16)?;
    let (mid, cos, sin) = ((n - 1) as f64 / 2.0, 0.7 * 0.3f64.cos(), 0.7 * 0.3f64.sin());
    let ys = from_fn(device, &[n, n], |i| (mid + cos * ((i / n) as f64 - mid) - sin * ((i % n) as f64 - mid)) as f32)?;
    let xs = from_fn(device, &[n, n], |i| (mid + sin * ((i / n) as f64 - mid) + cos * ((i % n) as f64 - mid)) as f32)?;
    Ok(Box::new(move || {
        let image = signal::gaussian_filter(raw.cast::<f32>(), &[0.0, 2.0, 2.0], Boundary::Mirror)?;
        let out = signal::map_coordinates(&image, [&ys, &xs], Boundary::Constant(0.0))?.round().cast::<u16>().eval()?;
        Ok(((out.cast::<f32>() - 32768.0) / 1000.0).square().mean(..)?.item()? as f64)
    }))
}

/// One transformer block with causal attention, in `f32`.
pub fn attention(device: &Device, full: bool) -> Result<Timed> {
    let (b, t, d, heads) = if full { (8, 2048, 1024, 16) } else { (2, 512, 256, 4) };
    // Of either sign, from 1/8 to 2.
    let embeddings = from_fn(device, &[b, t, d], |i| f16::from_bits((hash(i, 27) as u16 & 0x8FFF) + 0x3000))?;
    let weight =
        |r: usize, c, seed| from_fn(device, &[r, c], |i| ((uniform(i, seed) - 0.5) * 4.0 / (r as f64).sqrt()) as f32);
    let (wqkv, wo, w1, w2) = (weight(d, 3 * d, 28)?, weight(d, d, 29)?, weight(d, 4 * d, 30)?, weight(4 * d, d, 31)?);
    Ok(Box::new(move || {
        let norm = |x: &Array<f32>| ((x - x.mean(KeepDims(-1))?) / (x.var(KeepDims(-1))? + 1e-5).sqrt()).eval();
        let x = embeddings.cast::<f32>().eval()?;
        let qkv = norm(&x)?
            .matmul(&wqkv)?
            .reshape(&[b, t, 3, heads, d / heads])?
            .permute_dims(&[2, 0, 3, 1, 4])?
            .unstack(0)?;
        let position = Array::arange(x.device(), 0, t as i32, 1)?;
        let scores = qkv[0].matmul(&qkv[1].matrix_transpose()?)? / ((d / heads) as f32).sqrt();
        let scores = position.expand_dims(1)?.greater_equal(&position).select(scores, f32::NEG_INFINITY);
        let mixed = softmax(scores, -1)?.matmul(&qkv[2])?;
        let x = (x + mixed.permute_dims(&[0, 2, 1, 3])?.reshape(&[b, t, d])?.matmul(&wo)?).eval()?;
        let hidden = norm(&x)?.matmul(&w1)?;
        let x = x + (&hidden * ndtr(&hidden)).eval()?.matmul(&w2)?;
        Ok(x.square().mean(..)?.item()? as f64)
    }))
}
