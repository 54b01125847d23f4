//! Calls that must take a fast path. A path that is lost gives the same values, so no other case would notice.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ndkeel::backends::CpuBackend;
use ndkeel::neighbors::{self, Metric};
use ndkeel::{Array, Backend, Device, Order, Result, Side, linalg, random, s, signal};

use super::{Scenario, expect_below};
use crate::model::BuiltIn::{self, Cpu, Cuda, Wgpu};
use crate::model::Tier::Quick;
use crate::model::wrappers::{AnyJob, DeclinesFastPaths, Inner, Interceptor, WrappedBackend};
use crate::model::{Verdict, algorithms_of, ensure};

// The names of core's `algorithm` spans. Some case requires each, so that a new name cannot make a count of 0 pass.
const CHOLESKY_QR: &str = "CholeskyQR2";
const HOUSEHOLDER_QR: &str = "Householder QR";
const ROW_BLOCKS: &str = "QR of row blocks";
const FILTER: &str = "filter and exact re-rank";
const BRUTE_FORCE: &str = "brute force";
const RESCUE: &str = "rescaled LU in double precision";
const ALGORITHMS: [&str; 6] = [CHOLESKY_QR, HOUSEHOLDER_QR, ROW_BLOCKS, FILTER, BRUTE_FORCE, RESCUE];

/// Makes its inputs, and gives a result that does not depend on the method.
type PathCall = fn(&Device) -> Result<Array<f32>>;
type JobFilter = fn(AnyJob) -> bool;

pub fn all() -> Vec<Scenario> {
    let solved: JobFilter = |job| matches!(job, AnyJob::Solve(_));
    let pivoted: JobFilter = |job| matches!(job, AnyJob::Pivots(_));
    let selected: JobFilter = |job| matches!(job, AnyJob::TopK(_));
    let compressed: JobFilter = |job| matches!(job, AnyJob::Compress(_));
    let joined: JobFilter = |job| matches!(job, AnyJob::Concat(_));
    let finished: JobFilter = |job| matches!(job, AnyJob::Statistic(_));
    let searched: JobFilter = |job| matches!(job, AnyJob::Search(_));
    let correlated: JobFilter = |job| matches!(job, AnyJob::Correlate(_));
    let reduced: JobFilter = |job| matches!(job, AnyJob::Reduce(_));
    // Core asks for a shortlist only once the backend has taken the sketches of the data and of the queries.
    let shortlisted: JobFilter = |job| matches!(job, AnyJob::Shortlist(_));
    vec![
        of_backend("solve/5x5", |it| solve(it, 5, 1), solved, &[Cpu, Cuda, Wgpu], &[]),
        of_backend("solve/32x32", |it| solve(it, 32, 3), solved, &[Cpu, Cuda, Wgpu], &[]),
        of_backend("solve/64x64", |it| solve(it, 64, 3), solved, &[Cuda], &[]),
        of_backend("solve/inv", |it| linalg::inv(&near_identity(it, 5)?), solved, &[Cpu, Cuda, Wgpu], &[]),
        of_backend("pivots/5x5", |it| linalg::det(&near_identity(it, 5)?), pivoted, &[Cpu, Cuda], &[]),
        of_backend("pivots/32x32", |it| linalg::det(&near_identity(it, 32)?), pivoted, &[Cpu, Cuda], &[]),
        of_backend("top_k/rows", |it| top_k(it, [3, 5000]), selected, &[Cpu, Cuda], &[]),
        of_backend("top_k/one_long_row", |it| top_k(it, [1, 100_000]), selected, &[Cpu, Cuda], &[]),
        of_backend("compress/take_masked", take_positive, compressed, &[Cuda], &[]),
        of_backend("compress/unique_values", |it| normal(it, &[5000])?.unique_values(), compressed, &[Cuda], &[]),
        of_backend(
            "compress/nonzero",
            |it| normal(it, &[50, 99])?.nonzero()?[1].cast().eval(),
            compressed,
            &[Cuda],
            &[],
        ),
        of_backend("concat", |it| Array::stack(&normal(it, &[300, 5, 3])?.unstack(0)?, 1), joined, &[Cuda], &[]),
        of_backend("statistic/norm", |it| linalg::vector_norm(&normal(it, &[50, 99])?, 0), finished, &[Cuda], &[]),
        of_backend("statistic/std", |it| normal(it, &[50, 99])?.std(0), finished, &[Cuda], &[]),
        of_backend("search", search, searched, &[Cuda], &[]),
        of_backend("correlate/blur", blur, correlated, &[Cuda], &[]),
        of_backend("correlate/hundreds_of_taps", |it| convolve(it, 300), correlated, &[Cuda], &[]),
        of_backend("correlate/thousands_of_taps", |it| convolve(it, 9000), correlated, &[], &[]),
        of_backend("shortlist", |it| knn(it, 8), shortlisted, &[Cuda], &[FILTER]),
        of_backend("prefers_reduction/column", |it| product(it, &[1024, 1024], &[1024]), reduced, &[Cuda, Wgpu], &[]),
        of_backend("prefers_reduction/row", |it| product(it, &[1024], &[1024, 1024]), reduced, &[Cuda, Wgpu], &[]),
        of_core("tall_qr", |it| qr(it, [16_384, 4]), &[CHOLESKY_QR]),
        of_core("tall_svd", |it| Ok(linalg::svd(&normal(it, &[16_384, 4])?)?.s), &[CHOLESKY_QR]),
        of_core("row_blocks", |it| qr(it, [(1 << 21) + 5, 2]), &[ROW_BLOCKS, CHOLESKY_QR, CHOLESKY_QR, HOUSEHOLDER_QR]),
        of_core("knn_of_few_queries", |it| knn(it, 3), &[BRUTE_FORCE]),
        of_core("nearly_singular_solve", solve_nearly_singular, &[RESCUE]),
    ]
}

/// Exactly the built-in backends in `takers` must run a job that `picks` accepts. Any other backend is free to.
fn of_backend(
    name: &str,
    call: PathCall,
    picks: JobFilter,
    takers: &'static [BuiltIn],
    algorithms: &'static [&str],
) -> Scenario {
    Scenario::new(Quick, format!("fast_paths/{name}"), move |context| {
        context.with_backend(|backend| {
            let watch = Arc::new(JobWatch { picks, has_run: false.into() });
            check(&WrappedBackend::device(backend, watch.clone()), call, algorithms)?;
            let Some(built_in) = context.built_in else { return Ok(()) };
            let was_taken = watch.has_run.load(Ordering::Relaxed);
            ensure!(was_taken || !takers.contains(&built_in), "the fast path was not taken");
            ensure!(!was_taken || takers.contains(&built_in), "the fast path was taken, so list {built_in:?} for it");
            Ok(())
        })
    })
}

fn of_core(name: &str, call: PathCall, algorithms: &'static [&str]) -> Scenario {
    Scenario::new(Quick, format!("fast_paths/{name}"), move |context| check(&context.device, call, algorithms))
}

/// Of [`ALGORITHMS`], the call must use exactly those `wanted`. Its result must be that of the CPU's general methods.
fn check(device: &Device, call: PathCall, wanted: &[&str]) -> Verdict {
    let (got, mut used) = algorithms_of(|| call(device));
    used.retain(|name| ALGORITHMS.contains(&name.as_str()));
    let got = got?;
    ensure!(used == wanted, "the call used {used:?}, wanted {wanted:?}");

    let cpu: Arc<dyn Backend> = Arc::new(CpuBackend::new());
    let reference = call(&WrappedBackend::device(&cpu, Arc::new(DeclinesFastPaths)))?;
    ensure!(got.shape() == reference.shape(), "the shape is {:?}, wanted {:?}", got.shape(), reference.shape());
    let error = (got.to_device(reference.device())? - &reference).abs().max(..)? / reference.abs().max(..)?;
    expect_below("the relative distance from the general method", error.eval()?.item()?.into(), 1e-4)
}

struct JobWatch {
    picks: JobFilter,
    has_run: AtomicBool,
}

impl Interceptor for JobWatch {
    fn after(&self, _: Inner, job: AnyJob) -> Result<()> {
        self.has_run.fetch_or((self.picks)(job), Ordering::Relaxed);
        Ok(())
    }
}

fn normal(device: &Device, shape: &[usize]) -> Result<Array<f32>> {
    random::normal(device, shape, shape.iter().sum::<usize>() as u64)
}

/// A batch of well-conditioned matrices of order `n`.
fn near_identity(device: &Device, n: usize) -> Result<Array<f32>> {
    (normal(device, &[70, n, n])? / (4 * n) as f32 + Array::<f32>::eye(device, n)?).eval()
}

fn solve(device: &Device, n: usize, sides: usize) -> Result<Array<f32>> {
    linalg::solve(&near_identity(device, n)?, &normal(device, &[70, n, sides])?)
}

/// Past the order up to which CUDA's kernel redoes such a system itself.
fn solve_nearly_singular(device: &Device) -> Result<Array<f32>> {
    let mut a = Array::<f32>::eye(device, 65)?;
    a.assign_slice(s![..2, ..2], Array::from_slice(device, &[3.0f32, 1.0, 1.0, 1.0 / 3.0], &[2, 2])?)?;
    linalg::solve(&a, &Array::ones(device, &[65])?)
}

fn top_k(device: &Device, shape: [usize; 2]) -> Result<Array<f32>> {
    Ok(normal(device, &shape)?.top_k(10, 1, Order::Descending)?.values)
}

fn search(device: &Device) -> Result<Array<f32>> {
    normal(device, &[3000])?.sort(0)?.searchsorted(&normal(device, &[50, 99])?, Side::Right)?.cast().eval()
}

fn take_positive(device: &Device) -> Result<Array<f32>> {
    let values = normal(device, &[5000])?;
    values.take_masked(&values.greater(0.0).eval()?)
}

/// The kernel reads an expression, and its batch does not merge.
fn blur(device: &Device) -> Result<Array<f32>> {
    let pixels = (random::uniform::<f32>(device, &[3, 1, 70, 90], 1)? * 256.0).cast::<u8>().eval()?;
    signal::gaussian_filter(
        pixels.cast::<f32>() * normal(device, &[2, 1, 1])?,
        &[0.0, 0.0, 0.5, 0.5],
        Default::default(),
    )
}

fn convolve(device: &Device, taps: usize) -> Result<Array<f32>> {
    signal::convolve(normal(device, &[20_000])?, normal(device, &[taps])?, signal::ConvolveMode::Same)
}

fn knn(device: &Device, queries: usize) -> Result<Array<f32>> {
    Ok(neighbors::knn(&normal(device, &[1500, 9])?, &normal(device, &[queries, 9])?, 4, Metric::Euclidean)?.distances)
}

fn product(device: &Device, left: &[usize], right: &[usize]) -> Result<Array<f32>> {
    normal(device, left)?.matmul(&normal(device, right)?)
}

/// `|r|`, since the signs of its rows are free.
fn qr(device: &Device, shape: [usize; 2]) -> Result<Array<f32>> {
    linalg::qr(&normal(device, &shape)?)?.r.abs().eval()
}
