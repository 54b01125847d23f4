//! Factorizations and transforms at the limits of vendor libraries, each also at a size that a CPU can run.
//!
//! Factors are probed on the device, by a few random vectors in `f64`.

mod ill_conditioned;
mod precision;

use std::f64::consts::TAU;

use ndkeel::{Array, Complex32, Complex64, DType, Device, Result, fft, linalg, neighbors, random, s};

use super::{Scenario, expect_all, expect_below, expect_equal};
use crate::model::Tier::{self, Full, Huge, Quick};
use crate::model::{Context, Verdict};

const EPSILON: f64 = f32::EPSILON as f64;
const PROBES: usize = 2;
/// The elements of a matrix that are widened to `f64` at once.
const PART: usize = 1 << 22;

type LargeCase = fn(&Device, [usize; 2]) -> Verdict;
type Shapes = &'static [(Tier, [usize; 2])];

pub fn all() -> Vec<Scenario> {
    let cases: [(&str, LargeCase, Shapes); 10] = [
        // Past 2²¹ rows, core factors in blocks.
        ("qr", qr, &[(Quick, [200, 37]), (Full, [(1 << 21) + 5, 3]), (Huge, [60_000_000, 37])]),
        (
            "svd",
            svd,
            &[
                (Full, [100_000, 100]),
                (Full, [10, 50_000]),
                (Full, [600, 500]),
                (Huge, [4096, 4096]),
                (Huge, [19_000; 2]),
            ],
        ),
        ("eigh", eigh, &[(Full, [600, 600]), (Huge, [8192, 8192]), (Huge, [27_000; 2])]),
        ("solve", solve, &[(Full, [600, 600]), (Huge, [46_400, 46_400])]),
        ("cholesky", cholesky, &[(Full, [600, 600]), (Huge, [46_400, 46_400])]),
        (
            "eigh_batch",
            eigh_batch,
            &[(Quick, [100, 4]), (Huge, [2_100_000, 4]), (Huge, [70_000, 33]), (Huge, [33_000, 65])],
        ),
        ("times_vector", times_vector, &[(Quick, [3000, 2]), (Huge, [(1 << 31) + 70, 2])]),
        ("far_rows", far_rows, &[(Quick, [3, 1000]), (Huge, [3, (1 << 29) + 8])]),
        (
            "knn_by_last_features",
            knn_by_last_features,
            &[(Full, [1100, 1104]), (Full, [1100, 8208]), (Huge, [4096, 16_336])],
        ),
        ("prime_fft", prime_fft, &[(Quick, [1, 1009]), (Full, [1, 1_000_003]), (Huge, [1, 100_000_007])]),
    ];
    let scenario = |tier, name: &str, body: LargeCase, shape @ [m, n]: [usize; 2]| {
        let run = move |context: &Context| {
            // The device under test may be holding most of the memory in its cache.
            if tier == Huge {
                context.device.trim();
            }
            context.with_own_device(|device| body(device, shape))
        };
        Scenario::new(tier, format!("large/{name}/{m}x{n}"), run).needs(&[DType::F64])
    };
    let sized =
        cases.iter().flat_map(|&(name, body, sizes)| sizes.iter().map(move |&(tier, shape)| (tier, name, body, shape)));
    sized
        .map(|(tier, name, body, shape)| scenario(tier, name, body, shape))
        .chain(precision::all())
        .chain(ill_conditioned::all())
        .collect()
}

/// `matrix x`, in parts along the matrix's longer side.
fn apply(matrix: &Array<f32>, x: &Array<f64>) -> Result<Array<f64>> {
    let (m, n) = (matrix.shape()[0], matrix.shape()[1]);
    let mut out = Array::<f64>::zeros(x.device(), &[m, x.shape()[1]])?;
    let step = (PART / m.min(n)).max(1);
    for part in (0..m.max(n)).step_by(step).map(|start| start..start + step) {
        let (rows, columns) = if m >= n { (part, 0..n) } else { (0..m, part) };
        let block = matrix.slice(s![rows.clone(), columns.clone()])?.cast::<f64>().eval()?;
        let sum = (block.matmul(&x.slice(s![columns])?)? + out.slice(s![rows.clone()])?).eval()?;
        out.assign_slice(s![rows], sum)?;
    }
    Ok(out)
}

/// Judges the factors of one matrix.
struct Probe<'a> {
    a: &'a Array<f32>,
    tolerance: f64,
}

impl<'a> Probe<'a> {
    /// Call this straight after factoring, while the peak is still the factorization's.
    fn new(a: &'a Array<f32>) -> Verdict<Self> {
        let modest = 12.0 * (a.size() * size_of::<f32>()) as f64 + f64::from(256 << 20);
        expect_below("the peak of memory", a.device().memory().peak as f64, modest)?;
        let (m, n) = (a.shape()[0] as f64, a.shape()[1] as f64);
        Ok(Self { a, tolerance: 20.0 * (m.min(n).sqrt() + m.max(n).log2()) * EPSILON })
    }

    fn vectors(&self, len: usize) -> Result<Array<f64>> {
        random::normal(self.a.device(), &[len, PROBES], 99)
    }

    fn expect_close(&self, what: &str, got: &Array<f64>, wanted: &Array<f64>) -> Verdict {
        let error =
            linalg::vector_norm(&(got - wanted).eval()?, ..)?.item()? / linalg::vector_norm(wanted, ..)?.item()?;
        expect_below(what, error, self.tolerance)
    }

    fn expect_orthonormal(&self, columns: &Array<f32>) -> Verdict {
        let x = self.vectors(columns.shape()[1])?;
        self.expect_close("the loss of orthogonality", &apply(&columns.matrix_transpose()?, &apply(columns, &x)?)?, &x)
    }

    fn expect_product(&self, left: &Array<f32>, values: Option<&Array<f32>>, right: &Array<f32>) -> Verdict {
        let x = self.vectors(self.a.shape()[1])?;
        let mut inner = apply(right, &x)?;
        if let Some(values) = values {
            inner = (inner * values.expand_dims(1)?.cast::<f64>()).eval()?;
        }
        self.expect_close("the relative residual", &apply(left, &inner)?, &apply(self.a, &x)?)
    }
}

fn symmetric(device: &Device, shape: &[usize]) -> Result<Array<f32>> {
    let entries = random::normal::<f32>(device, shape, 1)?;
    (entries.matrix_transpose()? + entries).eval()
}

/// The spectrum of [`symmetric`] lies within ±√(8n), so this is positive definite and well conditioned.
fn definite(device: &Device, n: usize) -> Result<Array<f32>> {
    (symmetric(device, &[n, n])? + Array::<f32>::eye(device, n)? * (6.0 * (n as f32).sqrt())).eval()
}

fn qr(device: &Device, shape: [usize; 2]) -> Verdict {
    let a = random::normal(device, &shape, 1)?;
    let factors = linalg::qr(&a)?;
    let probe = Probe::new(&a)?;
    probe.expect_orthonormal(&factors.q)?;
    probe.expect_product(&factors.q, None, &factors.r)?;
    let numbers = Array::arange(device, 0, shape[1] as i64, 1)?;
    expect_all(&numbers.expand_dims(1)?.greater(&numbers).select(&factors.r, 0.0).eval()?, 0.0)
}

fn svd(device: &Device, shape: [usize; 2]) -> Verdict {
    let a = random::normal(device, &shape, 1)?;
    let factors = linalg::svd(&a)?;
    let probe = Probe::new(&a)?;
    probe.expect_orthonormal(&factors.u)?;
    probe.expect_orthonormal(&factors.vh.matrix_transpose()?)?;
    probe.expect_product(&factors.u, Some(&factors.s), &factors.vh)?;
    expect_all(&factors.s.slice(s![..-1])?.greater_equal(factors.s.slice(s![1..])?).eval()?, true)
}

fn eigh(device: &Device, shape: [usize; 2]) -> Verdict {
    let a = symmetric(device, &shape)?;
    let factors = linalg::eigh(&a)?;
    let probe = Probe::new(&a)?;
    probe.expect_orthonormal(&factors.vectors)?;
    probe.expect_product(&factors.vectors, Some(&factors.values), &factors.vectors.matrix_transpose()?)
}

/// The matrix has its rows reversed, so that elimination must pivot.
fn solve(device: &Device, [n, _]: [usize; 2]) -> Verdict {
    let (a, b) = (definite(device, n)?.flip(0)?, random::normal::<f32>(device, &[n, PROBES], 2)?);
    let x = linalg::solve(&a, &b)?;
    Probe::new(&a)?.expect_close("the relative residual", &apply(&a, &x.cast().eval()?)?, &b.cast().eval()?)
}

fn cholesky(device: &Device, [n, _]: [usize; 2]) -> Verdict {
    let a = definite(device, n)?;
    let lower = linalg::cholesky(&a)?;
    Probe::new(&a)?.expect_product(&lower, None, &lower.matrix_transpose()?)
}

fn eigh_batch(device: &Device, [count, n]: [usize; 2]) -> Verdict {
    let a = symmetric(device, &[count, n, n])?;
    let linalg::Eigh { values, vectors, .. } = linalg::eigh(&a)?;
    let limit = 10.0 * n as f64 * EPSILON;
    let residuals = (a.matmul(&vectors)? - &vectors * values.expand_dims(1)?).abs().max([1, 2])?;
    expect_below("the worst relative residual", (residuals / values.abs().max(1)?).max(..)?.item()?.into(), limit)?;
    let losses = vectors.matrix_transpose()?.matmul(&vectors)? - Array::<f32>::eye(device, n)?;
    expect_below("the worst loss of orthogonality", losses.abs().max(..)?.item()?.into(), limit)
}

fn times_vector(device: &Device, shape: [usize; 2]) -> Verdict {
    let mut a = Array::<f32>::ones(device, &shape)?;
    a.assign_slice(s![-1], 5.0)?;
    let product = a.matmul(&Array::from_slice(device, &[1.0, 2.0], &[2])?)?;
    expect_all(&product.slice(s![..-1])?, 3.0)?;
    expect_all(&product.slice(s![-1])?, 15.0)
}

/// A product of the first columns of a matrix whose rows lie far apart. Small whole numbers make it exact.
fn far_rows(device: &Device, shape @ [rows, _]: [usize; 2]) -> Verdict {
    let whole = |shape: &[usize], seed| (random::normal::<f32>(device, shape, seed)? * 8.0).round().eval();
    let (dense, b, mut wide) = (whole(&[rows, 64], 1)?, whole(&[64, 40], 2)?, Array::<f32>::ones(device, &shape)?);
    wide.assign_slice(s![.., ..64], &dense)?;
    expect_equal(&wide.slice(s![.., ..64])?.matmul(&b)?, &(dense.expand_dims(2)? * &b).sum(1)?, 0)
}

/// Few queries make a library split each sum, and one that drops a sum's last terms then tells no rows apart.
fn knn_by_last_features(device: &Device, shape @ [rows, _]: [usize; 2]) -> Verdict {
    let (last, mut data) = (random::normal::<f32>(device, &[rows, 16], 1)?, Array::<f32>::zeros(device, &shape)?);
    data.assign_slice(s![.., -16..], &last)?;
    let search = |data: &Array<f32>| neighbors::knn(data, &data.slice(s![..64])?, 5, neighbors::Metric::Euclidean);
    expect_equal(&search(&data)?.indices, &search(&last)?.indices, 0)
}

/// The transform of a few impulses has a closed form, and that of noise must invert.
fn prime_fft(device: &Device, [_, len]: [usize; 2]) -> Verdict {
    let limit = 6.0 * (len as f64).log2() * EPSILON;
    let impulses = [1, len / 3, len - 1];
    let mut signal = Array::<Complex32>::zeros(device, &[len])?;
    impulses.iter().try_for_each(|&at| signal.assign_slice(s![at], Complex32::ONE))?;
    let step = len / 1000;
    let bins = fft::fft(&signal, 0)?.slice(s![..;-step.cast_signed()])?.cast::<Complex64>().eval()?.to_vec()?;
    for (bin, got) in (0..len).rev().step_by(step).zip(bins) {
        let wanted: Complex64 =
            impulses.iter().map(|at| Complex64::cis(-TAU * (at * bin % len) as f64 / len as f64)).sum();
        expect_below(&format!("the error of bin {bin}"), (got - wanted).norm(), limit)?;
    }
    let noise = random::uniform::<Complex32>(device, &[len], 1)?;
    let noise = (noise - Complex32::new(0.5, 0.5)).eval()?;
    let error = (fft::ifft(&fft::fft(&noise, 0)?, 0)? - noise).abs().max(..)?.item()?;
    expect_below("the round trip's error", error.into(), limit)
}
