//! k-means of points drawn round known centres: k-means++ picks the start, and Lloyd's steps refine it.
//!
//! `cargo run --release --features cuda,wgpu --example kmeans -- [device]`

use ndkeel::neighbors::{Metric, knn};
use ndkeel::{Array, Device, Error, ErrorKind, Result, Side, random};

const CLUSTERS: usize = 8;
const FEATURES: usize = 16;
/// The standard deviation of a true centre's coordinates. Within a cluster, it is 1.
const SPREAD: f32 = 20.0;
const MAX_STEPS: usize = 100;

fn main() -> Result<()> {
    let dev = ndkeel::open(std::env::args().nth(1).as_deref().unwrap_or("auto"))?;
    cluster_and_check(&dev, 100_000)
}

fn cluster_and_check(dev: &Device, points_per_cluster: usize) -> Result<()> {
    let truth = SPREAD * random::normal::<f32>(dev, &[CLUSTERS, FEATURES], 1)?;
    let noise = random::normal::<f32>(dev, &[points_per_cluster, CLUSTERS, FEATURES], 2)?;
    let points = (noise + &truth).reshape((-1, FEATURES))?;

    let (centres, steps) = lloyd(&points, kmeans_plus_plus(&points, CLUSTERS, 3)?)?;

    let miss = knn(&centres, &truth, 1, Metric::Euclidean)?.distances.max(..)?.item()?;
    let sampling_error = (FEATURES as f32 / points_per_cluster as f32).sqrt();
    println!("{} points on {dev}: settled after {steps} steps", points.shape()[0]);
    println!("the worst centre is {miss:.4} from the truth; sampling alone gives about {sampling_error:.4}");
    assert!(miss < 2.0 * sampling_error, "a cluster was missed");
    Ok(())
}

/// k-means++: each centre is a point, drawn with the weight of its squared distance from the centres before it.
fn kmeans_plus_plus(points: &Array<f32>, count: usize, seed: u64) -> Result<Array<f32>> {
    let mut weights = Array::<f32>::ones(points.device(), &points.shape()[..1])?;
    let mut centres = Vec::new();
    for draw in random::uniform::<f32>(points.device(), &[count, 1], seed)?.unstack(0)? {
        let totals = weights.cumulative_sum(0)?;
        let chosen = totals.searchsorted(&(draw * totals.max(..)?), Side::Right)?;
        let centre = points.take(&chosen, 0)?;
        // One kernel: the differences are never stored.
        let squares = (points - &centre).square().sum(1)?;
        weights = if centres.is_empty() { squares } else { weights.minimum(squares).eval()? };
        centres.push(centre);
    }
    Array::concat(&centres, 0)
}

/// Moves each centre to the mean of its points until none moves. Returns the centres and the number of steps.
fn lloyd(points: &Array<f32>, mut centres: Array<f32>) -> Result<(Array<f32>, usize)> {
    for step in 1..=MAX_STEPS {
        let nearest = knn(&centres, points, 1, Metric::Euclidean)?.indices.flatten()?;
        let mut sums = centres.zeros_like()?;
        let mut counts = Array::<f32>::zeros(points.device(), &[centres.shape()[0], 1])?;
        sums.scatter_add(&nearest, 0, points)?;
        counts.scatter_add(&nearest, 0, 1.0)?;
        let means = counts.greater(0.0).select(sums / &counts, &centres).eval()?;
        // `scatter_add` gives the same bits for the same input, so equality is a sound test.
        if means.equal(&centres).all(..)?.item()? {
            return Ok((centres, step));
        }
        centres = means;
    }
    Err(Error::new(ErrorKind::NoConvergence, format!("the centres still move after {MAX_STEPS} steps")))
}

#[test]
fn the_true_centres_are_found() -> Result<()> {
    cluster_and_check(&ndkeel::open("cpu")?, 1000)
}
