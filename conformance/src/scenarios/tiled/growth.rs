//! At ten times the input, the jobs and the bytes that they move grow as each algorithm says they should.

use std::sync::Arc;

use ndkeel::ndarray::ArrayD;
use ndkeel::neighbors::Metric;
use ndkeel::tiled::{self, Runner};
use ndkeel::{Result, random};
use parking_lot::Mutex;

use super::{KIB, Scenario};
use crate::model::Tier::Full;
use crate::model::wrappers::{AnyJob, Inner, Interceptor, WrappedBackend};
use crate::model::{Context, Verdict, ensure};

/// Tiles come in whole numbers, and blocks in halves, so at some sizes they are only half full.
const SLACK: f64 = 2.0;

type MeteredCall = fn(&Runner, &ArrayD<f32>) -> Result<()>;

const FFT: MeteredCall = |runner, x| tiled::fftn(runner, x, &mut Vec::new(), ..);
const SORT: MeteredCall = |runner, x| tiled::sort(runner, x, &mut Vec::new(), 0);
const QR: MeteredCall = |runner, a| tiled::qr(runner, a, &mut Vec::new(), &mut Vec::new());
const GRAM: MeteredCall = |runner, a| tiled::matmul(runner, &a.t(), a, &mut Vec::new());
const KNN_OF_FEW: MeteredCall = |runner, x| knn(runner, x, &ArrayD::ones(&[20, 8][..]));
const KNN_AMONG_FEW: MeteredCall = |runner, x| knn(runner, &ArrayD::ones(&[20, 8][..]), x);

fn knn(runner: &Runner, data: &ArrayD<f32>, queries: &ArrayD<f32>) -> Result<()> {
    tiled::knn(runner, data, queries, 2, Metric::Euclidean, &mut Vec::new(), &mut Vec::new())
}

pub fn all() -> Vec<Scenario> {
    // The shapes before and after, and by how much the work may grow.
    let cases: [(_, MeteredCall, [&'static [usize]; 2], f64); 9] = [
        ("fft/two_axes", FFT, [&[36, 36], &[108, 120]], 10.0),
        // Two factors become three, each with its pass.
        ("fft/long", FFT, [&[6400], &[64_000]], 15.0),
        // A second level of merging makes three passes of two.
        ("sort", SORT, [&[8000], &[80_000]], 15.0),
        ("qr", QR, [&[1600, 8], &[16_000, 8]], 10.0),
        ("knn/data", KNN_OF_FEW, [&[2000, 8], &[20_000, 8]], 10.0),
        ("knn/queries", KNN_AMONG_FEW, [&[400, 8], &[4000, 8]], 10.0),
        ("matmul/terms", GRAM, [&[256, 64], &[2560, 64]], 10.0),
        // All three lengths grow by √10, and the blocks are cubes.
        ("matmul/cubes", GRAM, [&[100, 100], &[316, 316]], 31.6),
        (
            "matmul/rows",
            |runner, a| tiled::matmul(runner, a, &ArrayD::ones(&[8, 8][..]), &mut Vec::new()),
            [&[1600, 8], &[16_000, 8]],
            10.0,
        ),
    ];
    let scenario = |(name, call, shapes, growth)| {
        Scenario::new(Full, format!("tiled/growth/{name}"), move |context| check(context, call, shapes, growth))
    };
    cases.map(scenario).into()
}

/// Counts jobs, and the bytes that transfers move.
#[derive(Default)]
struct Meter(Mutex<[usize; 2]>);

impl Interceptor for Meter {
    fn before(&self, _: Inner, job: AnyJob) -> Result<()> {
        let moved = match job {
            AnyJob::Upload(upload) => upload.source().len(),
            AnyJob::Download { bytes } => bytes,
            _ => 0,
        };
        let mut counts = self.0.lock();
        *counts = [counts[0] + 1, counts[1] + moved];
        Ok(())
    }
}

fn check(context: &Context, call: MeteredCall, [small, large]: [&[usize]; 2], growth: f64) -> Verdict {
    context.with_backend(|backend| {
        let work = |shape| -> Result<_> {
            let (x, meter) = (random::normal(&context.reference, shape, 1)?.to_ndarray()?, Arc::new(Meter::default()));
            call(&Runner::new(&WrappedBackend::device(backend, meter.clone())).tile_memory(24 * KIB), &x)?;
            Ok(*meter.0.lock())
        };
        for ((what, before), after) in ["jobs", "bytes moved"].into_iter().zip(work(small)?).zip(work(large)?) {
            // Far less growth would mean that the smaller input is all overhead, and so hides the algorithm.
            let is_expected = (growth / SLACK..=growth * SLACK).contains(&(after as f64 / before as f64));
            ensure!(is_expected, "the {what} went from {before} to {after}, and should grow {growth} times");
        }
        Ok(())
    })
}
