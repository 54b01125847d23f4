//! The exact sort keys between points, computed in `f64`. A smaller key is nearer.
//!
//! Copies of a row must tie, whichever method ranks them. So a key's terms are added in an order that only the number
//! of features decides: a few slices of the point onto each other, and then along the row that remains. A device
//! without `f64` computes keys [in pairs of `f32`](ordinal).

use super::options::Metric;
use super::ordinal;
use super::points::Points;
use crate::backend::job::Fold;
use crate::base::{DType, Result};
use crate::graph::{Lazy, Term};
use crate::runtime::{Device, Tensor};

/// The bytes for the key between a query and a row, and for sorting it with its index.
pub(super) const BYTES_PER_PAIR: usize = 40;

/// The dtype of keys: `f64`, or on a device without it the `i64` that holds such a key's ordinal.
pub(crate) fn key_dtype(device: &Device) -> DType {
    if device.supports(DType::F64) { DType::F64 } else { DType::I64 }
}

/// The memory that ranking by [`to_rows`] needs for each row.
pub(super) fn bytes_per_candidate(data: &Points) -> usize {
    let copied = if is_read_in_place(data) { 0 } else { data.features() * data.coordinates.dtype().size() + 64 };
    2 * BYTES_PER_PAIR + copied
}

/// `[queries, rows]`: the keys to all rows of the data.
pub(super) fn to_all(queries: &Points, data: &Points) -> Result<Lazy> {
    between(queries, data, data.count())
}

/// The keys to the data's `rows`, which are `[queries, count]`. They are NaN for rows past the last.
pub(super) fn to_rows(queries: &Points, data: &Points, rows: &Tensor) -> Result<Lazy> {
    let (count, end) = (rows.shape()[1], Term::count(data.count()));
    let Some(width) = slice_width(data).filter(|_| is_read_in_place(data)) else {
        // A gather gives zeros for rows past the last.
        let gathered = data.take(&rows.cast(DType::I64)?)?;
        let exists = rows.term().cast(DType::I64).less(end);
        return Ok(between(queries, &gathered, count)?.map(|key| exists.select(key, ordinal::nan_like(key))));
    };
    let (row, table) = (rows.insert_axis(2).term().cast(DType::I64), data.coordinates.flatten()?);
    let start = &row * Term::count(data.features()) + Term::index_along(0, &[width]);
    let length = data.lengths.as_ref().map(Tensor::flatten).transpose()?.map(|all| Term::load(all, row.clone()));
    summed(queries, count, width, |first| {
        let x = Term::load(table.clone(), &start + Term::count(first)).cast(DType::F64);
        let x = length.iter().fold(x, |x, length| x / length);
        if first == 0 { row.less(&end).select(x, f64::NAN) } else { x }
    })
}

/// Whether a program can load chosen rows from the data itself, so that they need no copy.
fn is_read_in_place(data: &Points) -> bool {
    let bytes_per_row = (data.features() * data.coordinates.dtype().size()).max(size_of::<f64>());
    slice_width(data).is_some() && data.count() <= data.device().info().program_limits.table_bytes / bytes_per_row
}

/// The features in each slice of a point, if one program can compute its keys.
fn slice_width(points: &Points) -> Option<usize> {
    /// Up to so many features, each is a slice.
    const UNROLLED: usize = 8;
    /// Narrower slices would scatter the loads of a GPU's threads.
    const NARROWEST: usize = 16;
    let features = points.features();
    let slices =
        [4, 3, 2].into_iter().find(|&slices| features.is_multiple_of(slices) && features / slices >= NARROWEST);
    let width = if features <= UNROLLED { 1 } else { features / slices.unwrap_or(1) };
    let fits = width == 1 || width <= points.device().info().program_limits.row_length;
    (fits && features > 0 && points.float_dtype() == DType::F64).then_some(width)
}

/// The keys to `others`, which are `[count, features]` for all queries, or `[queries, count, features]`.
fn between(queries: &Points, others: &Points, count: usize) -> Result<Lazy> {
    if let Some(width) = slice_width(queries) {
        return summed(queries, count, width, |first| others.columns(first, width).exact().term);
    }
    let (device, shape) = (queries.device(), [queries.count(), count, queries.features()]);
    let queries = queries.rearranged(|rows| Ok(rows.insert_axis(1)))?;
    let (query, other) = (queries.exact().term, others.exact().term);
    let keys = match queries.metric {
        _ if queries.float_dtype() == DType::F64 => {
            Lazy::new(device, &shape, term_of_key(queries.metric, query, other)).fold(Fold::Sum, &[2])
        }
        _ if shape[2] == 0 => Tensor::filled(device, DType::I64, &shape[..2], 0.0),
        Metric::InnerProduct => ordinal::negated_products(device, &shape, &query, &other),
        Metric::Euclidean | Metric::Cosine => {
            ordinal::squared_distances(device, &shape, &queries.paired(), &others.paired())
        }
    };
    Ok(keys?.lazy())
}

/// The keys to `count` points for each query. `slice_from` gives those points' `width` features from any one on.
fn summed(queries: &Points, count: usize, width: usize, slice_from: impl Fn(usize) -> Term) -> Result<Lazy> {
    let (device, shape) = (queries.device(), [queries.count(), count, 1]);
    let queries = queries.rearranged(|rows| Ok(rows.insert_axis(1)))?;
    let total = (0..queries.features()).step_by(width).fold(Term::constant(DType::F64, 0.0), |total, first| {
        total + term_of_key(queries.metric, queries.columns(first, width).exact().term, slice_from(first))
    });
    match width {
        1 => Ok(Lazy::new(device, &shape[..2], total.viewed(&shape, &|layout| layout.remove_axis(2)))),
        _ => Ok(total.fold_along_row(Fold::Sum, width).eval(device, &shape)?.at(2, 0).lazy()),
    }
}

fn term_of_key(metric: Metric, query: Term, other: Term) -> Term {
    match metric {
        Metric::InnerProduct => -(query * other),
        Metric::Euclidean | Metric::Cosine => (query - other).square(),
    }
}
