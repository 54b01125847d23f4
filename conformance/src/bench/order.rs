//! Sorting, selection and nearest neighbours.

use ndkeel::neighbors::{self, Metric};
use ndkeel::{Array, Order, s};
use rayon::prelude::*;

use super::harness::{Bench, Milliseconds};
use super::verify::{Outcome, blocks, ensure, epsilon, sample, to_host, within};

pub fn sort(bench: &Bench, len: usize) -> Outcome<Milliseconds> {
    let x = bench.normal::<f32>(&[len])?;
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

pub fn argsort(bench: &Bench, shape: &[usize]) -> Outcome<Milliseconds> {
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

pub fn top_k(bench: &Bench, shape: [usize; 2], k: usize) -> Outcome<Milliseconds> {
    let x = bench.normal::<f32>(&shape)?;
    let (time, top) = bench.time(|| x.top_k(k, -1, Order::Ascending))?;
    for row in sample(shape[0], 32) {
        let (values, indices) = smallest(to_host(&x.slice(s![row])?)?, k);
        ensure(top.indices.slice(s![row])?.to_vec()? == indices, "the indices are the host's")?;
        ensure(to_host(&top.values.slice(s![row])?)?.to_vec() == values, "the values are the host's")?;
    }
    Ok(time)
}

pub fn unique(bench: &Bench, len: usize) -> Outcome<Milliseconds> {
    let x = bench.normal::<f32>(&[len])?;
    let (time, distinct) = bench.time(|| x.unique_values())?;
    let mut expected = x.to_vec()?;
    expected.par_sort_unstable_by(f32::total_cmp);
    expected.dedup();
    ensure(distinct.to_vec()? == expected, "the values are the host's")?;
    Ok(time)
}

pub fn knn(bench: &Bench, [rows, features]: [usize; 2], count: usize, k: usize) -> Outcome<Milliseconds> {
    let (data, queries) = (bench.normal::<f32>(&[rows.max(k), features])?, bench.normal::<f32>(&[count, features])?);
    let (time, found) = bench.time(|| neighbors::knn(&data, &queries, k, Metric::Euclidean))?;
    let chosen = sample(count, 8);
    let points = chosen.iter().map(|&query| queries.slice(s![query])?.to_vec()).collect::<Result<Vec<_>, _>>()?;
    for (query, distances) in chosen.into_iter().zip(distances_on_host(&data, &points)?) {
        let (distances, indices) = smallest(distances, k);
        ensure(found.indices.slice(s![query])?.to_vec()? == indices, "the neighbours are those of brute force")?;
        for (found, expected) in to_host(&found.distances.slice(s![query])?)?.into_iter().zip(distances) {
            within("a distance", found / expected - 1.0, epsilon::<f32>())?;
        }
    }
    Ok(time)
}

/// From each point to every row of `data`, which is read once.
fn distances_on_host(data: &Array<f32>, points: &[Vec<f32>]) -> Outcome<Vec<Vec<f64>>> {
    let mut distances = vec![Vec::new(); points.len()];
    for rows in blocks(data.shape()[0], 1 << 16) {
        let block = data.slice(s![rows])?.to_vec()?;
        for (point, distances) in points.iter().zip(&mut distances) {
            distances.par_extend(block.par_chunks(point.len()).map(|row| {
                row.iter().zip(point).map(|(&a, &b)| (f64::from(a) - f64::from(b)).powi(2)).sum::<f64>().sqrt()
            }));
        }
    }
    Ok(distances)
}

/// The `k` smallest values and their positions, with ties to the lower one.
fn smallest(values: impl IntoIterator<Item = f64>, k: usize) -> (Vec<f64>, Vec<i64>) {
    let mut pairs: Vec<_> = values.into_iter().zip(0..).collect();
    pairs.par_sort_by(|a, b| a.0.total_cmp(&b.0));
    pairs.into_iter().take(k).unzip()
}
