//! Searches that one method must settle by itself, in little work, with the results of brute force.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ndkeel::neighbors::{self, Index, Metric, Neighbors, knn};
use ndkeel::{Array, DType, Device, DynArray, Result, random, s};

use super::{Scenario, expect_below, expect_equal};
use crate::model::Tier::{Full, Quick};
use crate::model::wrappers::{AnyJob, Inner, Interceptor, WrappedBackend};
use crate::model::{BuiltIn, Context, Verdict, ensure};

const K: usize = 10;
const QUERIES: usize = 40;

/// Turns standard normal points into some kind of data.
type Shaping = fn(Array<f32>) -> Result<Array<f32>>;

pub fn all() -> Vec<Scenario> {
    let kinds: [(&str, Shaping); 7] = [
        ("normal", Ok),
        ("clusters", |x| ((&x * 2.0).round() + &x * 1e-3 + 100.0).eval()),
        ("heavy_tails", |x| (&x * 8.0).exp().eval()),
        ("thin_sheet", |x| (&x * Array::from_slice(x.device(), &[1.0f32, 1.0, 1e-6], &[3])?).eval()),
        ("diagonal", |x| x.slice(s![.., ..1])?.broadcast_to(x.shape())?.copy()),
        ("copies", |x| x.round().eval()),
        ("one_point", |x| x.ones_like()),
    ];
    let large =
        |(name, kind)| Scenario::new(Full, format!("neighbors/tree/{name}"), move |it| tree(it, [200_000, 3], kind));
    let mut scenarios = Vec::from(kinds.map(large));
    scenarios.push(Scenario::new(Quick, "neighbors/tree/small", |it| tree(it, [4000, 2], Ok)));
    scenarios.push(Scenario::new(Full, "neighbors/tight_clusters", tight_clusters));
    scenarios.push(Scenario::new(Full, "neighbors/many_queries", |it| many_queries(&it.device)));
    for (dtype, metric, features) in [(DType::F16, Metric::Cosine, 64), (DType::BF16, Metric::Euclidean, 400)] {
        let name = format!("neighbors/halves/{dtype}");
        scenarios.push(Scenario::new(Full, name, move |it| halves(&it.device, dtype, metric, features)));
    }
    scenarios
}

#[derive(Default)]
struct Counts {
    products: AtomicUsize,
    shortlists: AtomicUsize,
    /// The elements that maps wrote, and that sorts read.
    elements: AtomicUsize,
    /// Those of them that sorts read.
    sorted: AtomicUsize,
}

impl Interceptor for Counts {
    fn after(&self, _: Inner, job: AnyJob) -> Result<()> {
        match job {
            AnyJob::Matmul(_) => self.products.fetch_add(1, Relaxed),
            AnyJob::Shortlist(_) => self.shortlists.fetch_add(1, Relaxed),
            AnyJob::Map(map) => self.elements.fetch_add(map.outs[0].size(), Relaxed),
            AnyJob::Sort(sort) => {
                self.sorted.fetch_add(sort.keys.size(), Relaxed);
                self.elements.fetch_add(sort.keys.size(), Relaxed)
            }
            _ => 0,
        };
        Ok(())
    }
}

fn counting(context: &Context, body: impl Fn(&Device, &Counts) -> Verdict) -> Verdict {
    let counts = Arc::new(Counts::default());
    context.with_backend(|backend| body(&WrappedBackend::device(backend, counts.clone()), &counts))
}

fn tree(context: &Context, shape @ [rows, features]: [usize; 2], kind: Shaping) -> Verdict {
    counting(context, |device, counts| {
        let data = kind(random::normal(device, &shape, 1)?)?;
        let queries = kind(random::normal(device, &[QUERIES, features], 2)?)?;
        counts.elements.store(0, Relaxed);
        let index = Index::new(&data, Metric::Euclidean)?;
        let building = counts.elements.swap(0, Relaxed) as f64 / rows as f64;
        expect_below("the work of building, for each row", building, 2.0 * (rows as f64).log2())?;
        counts.sorted.store(0, Relaxed);
        let found = index.search(&queries, K)?;
        // Selections are not counted, and without that fast path they are sorts.
        let has_selection = matches!(context.built_in, Some(BuiltIn::Cpu | BuiltIn::Cuda));
        let work = counts.elements.load(Relaxed) - if has_selection { 0 } else { counts.sorted.load(Relaxed) };
        expect_below("the work for each query", work as f64 / QUERIES as f64, 10_000.0)?;
        ensure!(counts.products.load(Relaxed) + counts.shortlists.load(Relaxed) == 0, "the search used products");
        expect_brute_force(&data, &queries, &found)
    })
}

/// Clusters of many sizes, most of them far larger than a first attempt's candidates.
fn tight_clusters(context: &Context) -> Verdict {
    counting(context, |device, counts| {
        let points = |count: usize| {
            let labels = (random::normal::<f32>(device, &[count, 1], 1)? * 20.0).round().eval()?;
            let centres = (labels * Array::<f32>::arange(device, 1.0, 25.0, 1.0)?).sin();
            (centres + random::normal::<f32>(device, &[count, 24], count as u64)? * 1e-3).eval()
        };
        let (data, queries) = (points(60_000)?, points(QUERIES)?);
        let found = knn(&data, &queries, K, Metric::Euclidean)?;
        let used = [&counts.products, &counts.shortlists].map(|count| count.load(Relaxed));
        ensure!(context.built_in != Some(BuiltIn::Cuda) || used == [0, 2], "products and shortlists: {used:?}");
        expect_brute_force(&data, &queries, &found)
    })
}

/// Halves have the neighbours that their values have in `f32`.
fn halves(device: &Device, dtype: DType, metric: Metric, features: usize) -> Verdict {
    let points = |count| random::normal::<f32>(device, &[count, features], count as u64)?.as_dyn().cast(dtype).eval();
    let (data, queries) = (points(4000)?, points(9)?);
    let (distances, indices) = neighbors::dynamic::knn(&data, &queries, K, metric)?;
    ensure!(distances.dtype() == dtype, "the distances are {}", distances.dtype());
    let widened = |halves: &DynArray| halves.cast(DType::F32).eval()?.into_typed::<f32>();
    let wanted = knn(&widened(&data)?, &widened(&queries)?, K, metric)?;
    let error = (widened(&distances)? / &wanted.distances - 1.0).abs().max(..)?.item()?;
    expect_below("a distance's error", error.into(), if dtype == DType::F16 { 1.0 / 2040.0 } else { 1.0 / 255.0 })?;
    expect_equal(&indices.into_typed::<i64>()?, &wanted.indices, 0)
}

/// Hopper takes queries in bands of 4096. Long rows keep them from the product for few rows.
fn many_queries(device: &Device) -> Verdict {
    let data = random::normal::<f32>(device, &[2200, 400], 1)?;
    let own = (Array::<i64>::arange(device, 0, 4300, 1)? % 2200).eval()?;
    expect_equal(&knn(&data, &data.take(&own, 0)?, 1, Metric::Euclidean)?.indices.flatten()?, &own, 0)
}

/// Three queries are too few for any filter.
fn expect_brute_force(data: &Array<f32>, queries: &Array<f32>, found: &Neighbors<f32>) -> Verdict {
    [0, QUERIES - 3].into_iter().try_for_each(|first| {
        let wanted = knn(data, &queries.slice(s![first..first + 3])?, K, Metric::Euclidean)?;
        expect_equal(&found.indices.slice(s![first..first + 3])?, &wanted.indices, 0)?;
        expect_equal(&found.distances.slice(s![first..first + 3])?, &wanted.distances, 0)
    })
}
