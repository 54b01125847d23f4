//! Nearest neighbours. Their model is brute force in `f64`.

use ndkeel::neighbors::{self, Metric, Options};
use ndkeel::{DType, ErrorKind, Order};

use super::order::ranked;
use super::shapes::array;
use crate::data::{Fill, OperandSpec, TestArray, TestLayout, Value, epsilon, input, smallest_normal};
use crate::model::Coverage::{Full, FullOne, Quick, QuickOne, Spread};
use crate::model::Wanted::{Bits, Near};
use crate::model::{OpSpec, SamplePlan, Trial, Verdict, typed};

pub fn specs() -> Vec<OpSpec> {
    let knn = typed!(REAL_FLOATS, |call, data, queries| {
        let options = call.sample.first_own_row.map(|first| Options::default().exclude_self_from(first));
        neighbors::knn_with(data, queries, call.sample.k, call.sample.metric, options.unwrap_or_default())
    });
    // The index has served another search before.
    let index = typed!(REAL_FLOATS, |call, data, queries| {
        let options = call.sample.first_own_row.map(|first| Options::default().exclude_self_from(first));
        neighbors::Index::new(data, call.sample.metric).and_then(|index| {
            index.search(&queries.flip(0)?, call.sample.k / 2)?;
            index.search_with(queries, call.sample.k, options.unwrap_or_default())
        })
    });
    vec![
        OpSpec::new("knn", knn, plan, judge).with_fast_path().with_many_jobs(),
        OpSpec::new("knn_index", index, plan_index, judge).with_many_jobs(),
    ]
}

const METRICS: [Metric; 3] = [Metric::Euclidean, Metric::Cosine, Metric::InnerProduct];

fn points([rows, queries, features]: [usize; 3], fill: &Fill) -> [OperandSpec; 2] {
    [rows, queries].map(|count| input(&[count, features]).fill(fill.clone()))
}

fn plan_index(plan: &mut SamplePlan) {
    for metric in METRICS {
        plan.add(Spread, points([1500, 1, 9], &Fill::Hashed)).k(4).metric(metric);
        plan.add(Full, points([400, 12, 8], &Fill::Clusters(5))).k(6).metric(metric);
    }
    plan.add(FullOne, points([10_000, 2, 9], &Fill::Hashed)).k(4);
    // Trees: with ties, copies, scales at which their bounds fail, rows that have no distance, and most rows wanted.
    for metric in [Metric::Euclidean, Metric::Cosine] {
        for fill in [Fill::Hashed, Fill::Clusters(9), Fill::Duplicates(50), Fill::Spiked(40)] {
            plan.add(Full, points([4001, 30, 2], &fill)).k(7).metric(metric);
        }
    }
    for fill in
        [Fill::Whole(0, 2), Fill::Whole(0, 40), Fill::Wide, Fill::Between(-3e38, 3e38), Fill::Between(0.0, 1e-42)]
    {
        plan.add(Full, points([4001, 30, 2], &fill)).k(7);
    }
    for (size, k) in
        [([4001, 9, 1], 1), ([4001, 9, 2], 300), ([4001, 9, 2], 3000), ([30_000, 9, 3], 100), ([500_000, 4, 8], 2)]
    {
        plan.add(FullOne, points(size, &Fill::Hashed)).k(k);
    }
    plan.add(Full, points([150, 40, 3], &Fill::Duplicates(30))).k(4).first_own_row(100);
    plan.add(Full, [input(&[200, 3]), input(&[5, 3]).fill(Fill::Between(1e30, 2e30))]).k(200);
    plan.add(QuickOne, points([0, 2, 3], &Fill::Hashed)).k(0);
    plan.add(QuickOne, points([5, 2, 3], &Fill::Hashed)).k(6).fails(ErrorKind::InvalidArgument);
    plan.add(QuickOne, [input(&[5]), input(&[5])]).k(1).fails(ErrorKind::Shape);
}

fn plan(plan: &mut SamplePlan) {
    for metric in METRICS {
        // From 4 queries a product filters the candidates; on CUDA in half precision, from 4 (k + k / 4 + 16) rows.
        for (coverage, size, k) in [
            (Spread, [300, 9, 7], 5),
            (Spread, [300, 3, 7], 5),
            (Full, [87, 4, 3], 5),
            (Full, [88, 4, 3], 5),
            (Full, [20, 5, 2], 20),
            (FullOne, [5000, 70, 33], 100),
            (FullOne, [3000, 40, 384], 1),
            (FullOne, [100_000, 5, 4], 10),
            // On CUDA: lists of 1024 that are pruned as the rows seen grow fourfold, and blocks of 64 queries.
            (QuickOne, [4099, 65, 17], 3),
            (Full, [1024, 5, 1], 3),
            (Full, [1025, 64, 16], 3),
            // Hopper multiplies 256 queries at a time, in chunks of 64 features.
            (QuickOne, [1100, 5, 385], 3),
            (FullOne, [9000, 257, 380], 3),
            (FullOne, [9000, 70, 401], 3),
            (FullOne, [20_001, 9, 130], 2000),
            // Many queries for the nearest of a few rows, with a product and without.
            (FullOne, [64, 600, 32], 1),
            (FullOne, [16, 600, 3], 1),
            (FullOne, [300, 5, 16_385], 3),
        ] {
            plan.add(coverage, points(size, &Fill::Hashed)).k(k).metric(metric);
        }
        let coverage = if metric == Metric::Euclidean { Quick } else { Full };
        for fill in [Fill::Clusters(5), Fill::Duplicates(7), Fill::Between(1000.0, 1001.0)] {
            plan.add(coverage, points([400, 12, 8], &fill)).k(6).metric(metric);
        }
        // Rows so alike, seen from afar, that their keys round to one `f32`.
        let alike =
            [input(&[200, 5]).fill(Fill::Between(1.0, 1.000_01)), input(&[5, 5]).fill(Fill::Between(-900.0, 900.0))];
        plan.add(Quick, alike).k(40).metric(metric);
        // Squares, products and differences outside the range of `f32`.
        for size in [3e38, 1e-42] {
            plan.add(Full, points([200, 5, 6], &Fill::Between(-size, size))).k(20).metric(metric);
        }
        // Clusters and copies that a second attempt's candidates cover, and those that they do not.
        for fill in [Fill::Clusters(40), Fill::Clusters(2), Fill::Duplicates(40), Fill::Duplicates(2)] {
            plan.add(Full, points([4000, 9, 6], &fill)).k(6).metric(metric);
        }
        // Rows that differ by about the rounding of half precision, seen from afar.
        for width in [1e-4, 1e-3, 1e-2] {
            let near = input(&[3000, 20]).fill(Fill::Between(1.0, 1.0 + width)).plant_run(0..20_000, -2.0);
            plan.add(Full, [near, input(&[9, 20]).fill(Fill::Between(0.5, 3.0))]).k(5).metric(metric);
        }
        // One row, or all queries, far outside the range of half precision; and rows that mostly have no distance.
        let [data, queries] = points([2000, 7, 5], &Fill::Hashed);
        for outlier in [1e6, 1e30, f64::INFINITY] {
            plan.add(Full, [data.clone().plant(7777, outlier), queries.clone()]).k(5).metric(metric);
        }
        for far in [1e5, 1e-20] {
            plan.add(Full, [data.clone(), queries.clone().fill(Fill::Between(-far, far))]).k(5).metric(metric);
        }
        plan.add(Full, [data.plant_run(15..10_000, f64::NAN), queries]).k(5).metric(metric);
        let [data, queries] = points([200, 6, 4], &Fill::Hashed);
        let spoilt = [data.plant(1, f64::NAN).plant_run(40..44, 0.0), queries.plant(9, f64::NAN)];
        for k in [3, 200] {
            plan.add(Full, spoilt.clone()).k(k).metric(metric);
        }
        // Queries that no filter can settle, among others that need a second attempt.
        let [data, queries] = points([4000, 9, 6], &Fill::Duplicates(40));
        plan.add(Full, [data, queries.plant(7, f64::NAN).plant_run(18..24, 0.0)]).k(6).metric(metric);
    }
    plan.add(FullOne, points([1100, 130, 768], &Fill::Hashed)).k(3);
    plan.add(FullOne, points([64, 600, 32], &Fill::Duplicates(60))).k(1);
    plan.add(FullOne, points([16, 600, 3], &Fill::Spiked(9))).k(1);
    for fill in [Fill::Whole(0, 3), Fill::Between(1e25, 2e25), Fill::Between(1e-25, 2e-25)] {
        plan.add(Full, points([400, 12, 3], &fill)).k(6);
    }
    for layout in TestLayout::VIEWS {
        plan.add(QuickOne, points([100, 5, 6], &Fill::Hashed).map(|operand| operand.layout(layout))).k(2);
    }
    plan.add(Spread, points([150, 40, 3], &Fill::Duplicates(30))).k(4).first_own_row(100);
    for (size, k) in [([5, 0, 3], 2), ([5, 2, 3], 0), ([5, 2, 0], 2), ([0, 2, 3], 0)] {
        plan.add(QuickOne, points(size, &Fill::Hashed)).k(k);
    }
    plan.add(QuickOne, points([5, 2, 3], &Fill::Hashed)).k(6).fails(ErrorKind::InvalidArgument);
    plan.add(QuickOne, points([5, 5, 3], &Fill::Hashed)).k(5).first_own_row(0).fails(ErrorKind::InvalidArgument);
    plan.add(QuickOne, [input(&[5, 3]), input(&[2, 4])]).k(1).fails(ErrorKind::Shape);
    plan.add(QuickOne, [input(&[5]), input(&[5])]).k(1).fails(ErrorKind::Shape);
}

/// The points in `f64`, scaled to length 1 for the cosine metric.
fn rows(points: &TestArray, metric: Metric) -> Vec<Vec<f64>> {
    let normalised = |row: Vec<f64>| {
        let length = if metric == Metric::Cosine { row.iter().map(|x| x * x).sum::<f64>().sqrt() } else { 1.0 };
        row.into_iter().map(|x| x / length).collect()
    };
    points.values.outer_iter().map(|row| normalised(row.iter().map(|x| x.real()).collect())).collect()
}

/// The exact distance of a row from a query, and how far off it may be if it was computed with errors of `rounding`.
fn distance(query: &[f64], row: &[f64], metric: Metric, rounding: f64) -> (f64, f64) {
    let key = key(query, row, metric);
    match metric {
        Metric::Euclidean => (key.sqrt(), rounding * key.sqrt()),
        Metric::Cosine => (key / 2.0, rounding * (key.sqrt() + rounding)),
        _ => (-key, rounding * query.iter().zip(row).map(|(q, x)| (q * x).abs()).sum::<f64>()),
    }
}

fn key(query: &[f64], row: &[f64], metric: Metric) -> f64 {
    let term = |(q, x): (&f64, &f64)| if metric == Metric::InnerProduct { -q * x } else { (q - x) * (q - x) };
    query.iter().zip(row).map(term).sum()
}

fn judge(trial: &Trial) -> Verdict {
    let (k, metric, dtype) = (trial.sample.k, trial.sample.metric, trial.dtype());
    let [data, queries] = [0, 1].map(|place| rows(&trial.inputs[place], metric));
    let own = |number: usize| trial.sample.first_own_row.map(|first| first + number);
    let mut nearest = Vec::new();
    for (number, query) in queries.iter().enumerate() {
        let keys: Vec<Value> = data.iter().map(|row| key(query, row, metric).into()).collect();
        let others = ranked(&keys, Order::Ascending).into_iter().filter(|&(row, _)| Some(row) != own(number));
        nearest.extend(others.take(k).map(|(row, _)| (number, row)));
    }
    let nearest = array(&[queries.len(), k], nearest);
    let features = trial.inputs[0].shape()[1] as f64;
    let rounding = (features + 4.0) * f64::EPSILON;
    let measured = |(number, row): (usize, usize)| {
        let (distance, slack) = distance(&queries[number], &data[row], metric, rounding);
        Near(distance.into(), slack + epsilon(dtype) * distance.abs().max(smallest_normal(dtype)))
    };
    trial.expect(0, dtype, &nearest.mapv(measured))?;
    trial.expect(1, DType::I64, &nearest.mapv(|(_, row)| Bits(row.into())))
}
