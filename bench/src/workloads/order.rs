//! Sorting, selection and nearest neighbours.

use ndkeel::neighbors::{self, Metric};
use ndkeel::{Array, Order, RealFloat, s};
use rayon::prelude::*;

use super::harness::Bench;
use super::verify::{any_order_error, blocks, ensure, epsilon, sample, to_host, within};
use crate::Fallible;
use crate::record::Milliseconds;

pub fn sort<T: RealFloat>(bench: &Bench, x: &Array<T>) -> Fallible<Milliseconds> {
    let len = x.size();
    let (time, sorted) = bench.time(|| x.sort(-1))?;
    let ascends = sorted.slice(s![..-1])?.less_equal(sorted.slice(s![1..])?);
    ensure(sorted.shape() == [len] && ascends.all(..)?.item()?, "the values ascend")?;
    for position in sample(len, 16) {
        let value = sorted.slice(s![position])?;
        let ranks = x.less(&value).sum(..)?.item()?..x.less_equal(&value).sum(..)?.item()?;
        ensure(ranks.contains(&i64::try_from(position)?), "each value stands at its rank in the input")?;
    }
    Ok(time)
}

pub fn argsort(bench: &Bench, shape: &[usize]) -> Fallible<Milliseconds> {
    let x = bench.normal::<f32>(shape)?;
    let (time, indices) = bench.time(|| x.argsort(-1))?;
    // If the pairs of value and index ascend strictly, no index repeats: this is the one stable order.
    let sorted = x.take_along_axis(&indices, -1)?;
    let (value, next) = (sorted.slice(s![..., ..-1])?, sorted.slice(s![..., 1..])?);
    let index_ascends = indices.slice(s![..., ..-1])?.less(indices.slice(s![..., 1..])?);
    let ascends = value.less(&next) | (value.equal(&next) & index_ascends);
    ensure(indices.shape() == shape && indices.min(..)?.item()? == 0, "each element has an index")?;
    ensure(ascends.all(..)?.item()?, "the indices sort the values stably")?;
    Ok(time)
}

pub fn top_k(bench: &Bench, shape: [usize; 2], k: usize) -> Fallible<Milliseconds> {
    let x = bench.normal::<f32>(&shape)?;
    let (time, top) = bench.time(|| x.top_k(k, -1, Order::Ascending))?;
    for row in sample(shape[0], 32) {
        let (values, indices) = smallest(&x.slice(s![row])?.to_vec()?, k);
        ensure(top.indices.slice(s![row])?.to_vec()? == indices, "the indices are the host's")?;
        ensure(to_host(&top.values.slice(s![row])?)?.to_vec() == values, "the values are the host's")?;
    }
    Ok(time)
}

pub fn unique(bench: &Bench, len: usize) -> Fallible<Milliseconds> {
    let x = bench.normal::<f32>(&[len])?;
    let (time, distinct) = bench.time(|| x.unique_values())?;
    let mut expected = x.to_vec()?;
    expected.par_sort_unstable_by(f32::total_cmp);
    expected.dedup();
    ensure(distinct.to_vec()? == expected, "the values are the host's")?;
    Ok(time)
}

/// Searches `rows` points for the `k` neighbours of `count` queries. `points` makes both.
pub fn knn<T: RealFloat>(
    bench: &Bench,
    metric: Metric,
    [rows, count, k]: [usize; 3],
    points: impl Fn(usize) -> ndkeel::Result<Array<T>>,
) -> Fallible<Milliseconds> {
    let (data, queries) = (points(rows.max(k))?, points(count)?);
    let (time, found) = bench.time(|| neighbors::knn(&data, &queries, k, metric))?;
    // A distance is summed in `f64`, and then rounded once.
    let tolerance = epsilon::<T>().max(any_order_error::<f64>(data.shape()[1]));
    let chosen = sample(count, 8);
    let points = chosen.iter().map(|&query| queries.slice(s![query])?.to_vec()).collect::<Result<Vec<_>, _>>()?;
    for (query, distances) in chosen.into_iter().zip(distances_on_host(&data, &points, metric)?) {
        let (distances, indices) = smallest(&distances, k);
        ensure(found.indices.slice(s![query])?.to_vec()? == indices, "the neighbours are those of brute force")?;
        for (found, expected) in to_host(&found.distances.slice(s![query])?)?.into_iter().zip(distances) {
            within("a distance", found / expected - 1.0, tolerance)?;
        }
    }
    Ok(time)
}

/// The distance from each point to every row of `data`, which is read once.
fn distances_on_host<T: RealFloat>(data: &Array<T>, points: &[Vec<T>], metric: Metric) -> Fallible<Vec<Vec<f64>>> {
    let distance: fn(&[T], &[T]) -> f64 = match metric {
        Metric::Euclidean => |a, b| sum_over(a, b, |a, b| (a - b).powi(2)).sqrt(),
        Metric::Cosine => |a, b| 1.0 - dot(a, b) / (dot(a, a) * dot(b, b)).sqrt(),
        other => return Err(format!("{other:?} has no reference").into()),
    };
    let mut distances = vec![Vec::new(); points.len()];
    for rows in blocks(data.shape()[0], 1 << 16) {
        let block = data.slice(s![rows])?.to_vec()?;
        for (point, distances) in points.iter().zip(&mut distances) {
            distances.par_extend(block.par_chunks(point.len()).map(|row| distance(row, point)));
        }
    }
    Ok(distances)
}

fn dot<T: RealFloat>(a: &[T], b: &[T]) -> f64 {
    sum_over(a, b, |a, b| a * b)
}

fn sum_over<T: RealFloat>(a: &[T], b: &[T], term: impl Fn(f64, f64) -> f64) -> f64 {
    a.iter().zip(b).map(|(&a, &b)| term(a.to_f64(), b.to_f64())).sum()
}

/// The `k` smallest values and their positions, with ties to the lower one.
fn smallest<T: RealFloat>(values: &[T], k: usize) -> (Vec<f64>, Vec<i64>) {
    const BLOCK: usize = 1 << 16;
    let order = |a: &(f64, i64), b: &(f64, i64)| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1));
    let best_of_block = |(index, block): (usize, &[T])| {
        let mut pairs: Vec<_> = block.iter().map(|&value| value.to_f64()).zip((index * BLOCK) as i64..).collect();
        pairs.select_nth_unstable_by(k.min(block.len() - 1), order);
        pairs.into_iter().take(k)
    };
    let mut pairs: Vec<_> = values.par_chunks(BLOCK).enumerate().flat_map_iter(best_of_block).collect();
    pairs.sort_unstable_by(order);
    pairs.into_iter().take(k).unzip()
}
