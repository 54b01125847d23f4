//! Stencils, a sparse solver and a particle simulation.

use ndkeel::sparse::Csr;
use ndkeel::{Array, Device, Result, s};

use super::calls::Calls;
use super::support::{Timed, from_fn, uniform};

/// The heat equation on a cube, by a seven-point stencil.
pub fn heat3d(device: &Device, full: bool) -> Result<Timed> {
    let (n, steps) = if full { (320, 40) } else { (96, 20) };
    let u = from_fn(device, &[n, n, n], |i| uniform(i, 1))?;
    Ok(Box::new(move || {
        let (mut a, mut b) = (u.copy()?, u.copy()?);
        for _ in 0..steps {
            let c = a.slice(s![1..-1, 1..-1, 1..-1])?;
            let around = a.slice(s![2.., 1..-1, 1..-1])?
                + a.slice(s![..-2, 1..-1, 1..-1])?
                + a.slice(s![1..-1, 2.., 1..-1])?
                + a.slice(s![1..-1, ..-2, 1..-1])?
                + a.slice(s![1..-1, 1..-1, 2..])?
                + a.slice(s![1..-1, 1..-1, ..-2])?;
            b.assign_slice(s![1..-1, 1..-1, 1..-1], &c + 0.125 * (around - 6.0 * &c))?;
            std::mem::swap(&mut a, &mut b);
        }
        (a - 0.5).square().mean(..)?.item()
    }))
}

/// Flow in a lid-driven cavity, on a grid so small that launches take most of the time.
pub fn cavity(device: &Device, full: bool, calls: Calls) -> Result<Timed> {
    let (n, steps, sweeps) = if full { (129, 25, 50) } else { (65, 25, 50) };
    let (h, dt, nu) = (2.0 / (n - 1) as f64, 2e-4, 0.1);
    let zero = Array::<f64>::zeros(device, &[n, n])?;
    fn star(a: &Array<f64>) -> Result<[Array<f64>; 5]> {
        Ok([
            a.slice(s![1..-1, 1..-1])?,
            a.slice(s![1..-1, 2..])?,
            a.slice(s![1..-1, ..-2])?,
            a.slice(s![2.., 1..-1])?,
            a.slice(s![..-2, 1..-1])?,
        ])
    }
    Ok(Box::new(move || {
        let (mut u, v, p) = (zero.copy()?, zero.copy()?, zero.copy()?);
        u.assign_slice(s![-1], 1.0)?;
        let [u, v, p] = calls.repeat(zero.device(), steps, [u, v, p], |_, [mut u, mut v, mut p]| {
            let ([uc, ue, uw, un, us], [vc, ve, vw, vn, vs]) = (star(&u)?, star(&v)?);
            let (ux, uy) = ((&ue - &uw) / (2.0 * h), (&un - &us) / (2.0 * h));
            let (vx, vy) = ((&ve - &vw) / (2.0 * h), (&vn - &vs) / (2.0 * h));
            let b = (((&ux + &vy) / dt - &ux * &ux - 2.0 * &uy * &vx - &vy * &vy) * (h * h)).eval()?;
            p = calls.repeat(zero.device(), sweeps, p, |_, mut p| {
                let [_, pe, pw, pn, ps] = star(&p)?;
                p.assign_slice(s![1..-1, 1..-1], 0.25 * (pe + pw + pn + ps - &b))?;
                p.assign_slice(s![.., -1], p.slice(s![.., -2])?)?;
                p.assign_slice(s![0], p.slice(s![1])?)?;
                p.assign_slice(s![.., 0], p.slice(s![.., 1])?)?;
                p.assign_slice(s![-1], 0.0)?;
                Ok(p)
            })?;
            let [_, pe, pw, pn, ps] = star(&p)?;
            let du = nu / (h * h) * (ue + uw + un + us - 4.0 * &uc) - &uc * ux - &vc * uy - (pe - pw) / (2.0 * h);
            let dv = nu / (h * h) * (ve + vw + vn + vs - 4.0 * &vc) - &uc * vx - &vc * vy - (pn - ps) / (2.0 * h);
            u.assign_slice(s![1..-1, 1..-1], uc + dt * du)?;
            v.assign_slice(s![1..-1, 1..-1], vc + dt * dv)?;
            Ok([u, v, p])
        })?;
        (u.square() + v.square() + p.square()).mean(..)?.item()
    }))
}

/// Conjugate gradients on the Laplacian of a banded graph, for a fixed number of steps.
pub fn cg_sparse(device: &Device, full: bool) -> Result<Timed> {
    let (n, steps) = if full { (2_000_000, 150) } else { (60_000, 50) };
    let nodes = Array::arange(device, 0, n as i64, 1)?;
    let mut w = Csr::from_triplets(Array::<f64>::zeros(device, &[n])?, &nodes, &nodes, [n, n])?;
    for (seed, off) in (10..).zip([1, 37, 1009, 50021]) {
        let band = from_fn(device, &[n - off], |i| uniform(i, seed))?;
        let (rows, columns) = (nodes.slice(s![..n - off])?, nodes.slice(s![off..])?);
        w = w.add(&Csr::from_triplets(band.greater(0.3).select(&band, 0.0), rows, columns, [n, n])?)?;
    }
    let w = w.add(&w.transpose()?)?;
    let a = Csr::from_triplets(w.sum(1)? + 0.01, &nodes, &nodes, [n, n])?.add(&w.multiply(-1.0)?)?;
    let b = from_fn(device, &[n], |i| uniform(i, 2) - 0.5)?;
    Ok(Box::new(move || {
        let (mut x, mut r, mut p, mut rr) = (b.zeros_like()?, b.clone(), b.clone(), b.matmul(&b)?);
        for _ in 0..steps {
            let ap = a.matmul(&p)?;
            let alpha = &rr / p.matmul(&ap)?;
            x.update(|x| x + &alpha * &p)?;
            r.update(|r| r - &alpha * &ap)?;
            let next = r.matmul(&r)?;
            p.update(|p| &r + &next / &rr * p)?;
            rr = next;
        }
        Ok(x.matmul(&b)?.item()? / n as f64)
    }))
}

/// Gravity between all pairs of bodies.
pub fn nbody(device: &Device, full: bool, calls: Calls) -> Result<Timed> {
    let (n, steps, dt) = if full { (4096, 10, 0.01) } else { (700, 10, 0.01) };
    let (start, mass) =
        (from_fn(device, &[n, 3], |i| uniform(i, 8))?, from_fn(device, &[n], |i| (0.5 + uniform(i, 9)) / n as f64)?);
    Ok(Box::new(move || {
        let (mut x, mut v) = (start.clone(), start.zeros_like()?);
        for _ in 0..steps {
            let d = x.expand_dims(0)? - x.expand_dims(1)?;
            let r2 = d.square().sum(-1)? + 0.01;
            let w = &mass / (&r2 * r2.sqrt());
            let a = match calls {
                Calls::Plain => (d * w.eval()?.expand_dims(2)?).sum(1)?,
                Calls::New => (d * w.expand_dims(2)).sum(1)?,
            };
            v.update(|v| v + dt * a)?;
            x.update(|x| x + dt * &v)?;
        }
        (v.square().sum(1)? * &mass).sum(..)?.item()
    }))
}
