//! Neighbours, which must equal the resident ones bit for bit, however the data and the queries are cut.

use ndkeel::RealFloat;
use ndkeel::ndarray::{ArrayD, Axis};
use ndkeel::neighbors::{self, Metric, Options};
use ndkeel::tiled::parts::{Found, Search};
use ndkeel::tiled::{self, Scratch};

use super::{HostLayout, Scenario, TightDevice, case, expect_same};
use crate::data::TestElement;
use crate::model::Tier::{self, Full, Quick};
use crate::model::Verdict;

pub fn all() -> Vec<Scenario> {
    let mut cases = vec![random::<f32>(Quick, Metric::Euclidean, [500, 12], 24)];
    for metric in [Metric::Euclidean, Metric::Cosine, Metric::InnerProduct] {
        cases.extend([random::<f64>(Full, metric, [900, 40], 40), random::<f32>(Full, metric, [400, 300], 96)]);
        cases.push(case::<f32>(Full, format!("knn/{metric:?}/in_parts"), 24, move |it| in_parts(it, metric)));
    }
    cases.push(case::<f64>(Full, "knn/ties_and_nan", 24, ties_and_nan));
    cases.push(case::<f64>(Full, "knn/huge_in_one_part", 24, huge_in_one_part));
    cases.push(case::<f64>(Full, "knn/more_neighbours_than_a_part", 64, more_neighbours_than_a_part));
    cases
}

fn random<T: TestElement + RealFloat>(tier: Tier, metric: Metric, [rows, queries]: [usize; 2], kib: u64) -> Scenario {
    let body = move |it: &TightDevice| {
        expect_same_as_resident(
            it,
            &it.normal::<T>(&[rows, 6], 1)?,
            &it.normal(&[queries, 6], 2)?,
            5,
            metric,
            Options::default(),
        )
    };
    case::<T>(tier, format!("knn/{metric:?}/{rows}_rows"), kib, body)
}

/// Points on a small grid, each of which is there many times.
fn ties_and_nan(it: &TightDevice) -> Verdict {
    let mut data = it.normal::<f64>(&[600, 2], 1)?.mapv(f64::round);
    [3, 310, 599].into_iter().for_each(|row| data[[row, 1]] = f64::NAN);
    let queries = data.slice_axis(Axis(0), (290..320).into()).to_owned();
    expect_same_as_resident(it, &data, &queries, 4, Metric::Euclidean, Options::default().exclude_self_from(290))
}

/// The last part's squares overflow, so all parts need the unit that only the last one shows.
fn huge_in_one_part(it: &TightDevice) -> Verdict {
    let mut data = it.normal::<f64>(&[600, 2], 1)?;
    data.slice_axis_mut(Axis(0), (590..).into()).mapv_inplace(|x| x * 1e200);
    let queries = data.slice_axis(Axis(0), (585..).into()).to_owned();
    expect_same_as_resident(it, &data, &queries, 4, Metric::Euclidean, Options::default())
}

fn more_neighbours_than_a_part(it: &TightDevice) -> Verdict {
    expect_same_as_resident(
        it,
        &it.normal::<f64>(&[70, 100], 1)?,
        &it.normal(&[5, 100], 2)?,
        60,
        Metric::Euclidean,
        Options::default(),
    )
}

/// Each part of the data is ranked by itself, as on the ranks of a cluster.
fn in_parts(it: &TightDevice, metric: Metric) -> Verdict {
    let (data, queries) = (it.normal::<f32>(&[500, 6], 1)?, it.normal::<f32>(&[12, 6], 2)?);
    let wanted = neighbors::knn(&it.resident(&data)?, &it.resident(&queries)?, 5, metric)?;
    let search = Search::new(data.shape(), queries.shape(), 5, metric, Options::default())?;
    let (near, far) = data.view().split_at(Axis(0), 497);
    let (mut distances, mut indices) = (HostLayout::Dense.blank(&[12, 5]), HostLayout::Dense.blank(&[12, 5]));
    it.run(|runner| {
        let [mut a, mut b] = [(); 2].map(|()| (Scratch::new(runner), Scratch::new(runner)));
        search.rank(runner, &near, &queries, &mut a.0, &mut a.1)?;
        search.rank(runner, &far, &queries, &mut b.0, &mut b.1)?;
        search.merge(runner, &[Found::new(0, &a.0, &a.1), Found::new(497, &b.0, &b.1)], 0, &mut distances, &mut indices)
    })?;
    expect_same(&indices, &wanted.indices.to_ndarray()?)?;
    expect_same(&distances, &wanted.distances.to_ndarray()?)
}

fn expect_same_as_resident<T: TestElement + RealFloat>(
    it: &TightDevice,
    data: &ArrayD<T>,
    queries: &ArrayD<T>,
    k: usize,
    metric: Metric,
    options: Options,
) -> Verdict {
    let wanted = neighbors::knn_with(&it.resident(data)?, &it.resident(queries)?, k, metric, options)?;
    let shape = wanted.indices.shape();
    let (queries, mut distances, mut indices) =
        (HostLayout::Strided.copy(queries), HostLayout::Strided.blank(shape), HostLayout::Dense.blank(shape));
    it.run(|runner| tiled::knn_with(runner, data, &queries, k, metric, options, &mut distances, &mut indices))?;
    expect_same(&indices, &wanted.indices.to_ndarray()?)?;
    expect_same(&distances, &wanted.distances.to_ndarray()?)
}
