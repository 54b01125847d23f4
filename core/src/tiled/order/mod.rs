//! Sorting, selection and distinct values: the resident call for lanes that fit the device, and a merge sort for
//! those that do not.

mod key;
mod merge;
mod splitter;

use super::engine::{AnySink, Attempt, HostArray, Lanes, ShapedSink};
use super::{Runner, Sink, Source};
use crate::base::{Axis, Ordered, Result, fail, resolve_axis};
use crate::ops::Order;
use crate::runtime::operation;
pub use key::sort_key;
use merge::{Keep, SortSpec};

/// [`Array::sort`](crate::Array::sort), in tiles.
pub fn sort<T: Ordered>(
    device: impl Into<Runner>,
    x: &(impl Source<Element = T> + ?Sized),
    out: &mut (impl Sink<Element = T> + ?Sized),
    axis: impl Axis,
) -> Result<()> {
    sort_with(device, x, out, axis, Order::Ascending)
}

/// [`sort`], in either order.
pub fn sort_with<T: Ordered>(
    device: impl Into<Runner>,
    x: &(impl Source<Element = T> + ?Sized),
    mut out: &mut (impl Sink<Element = T> + ?Sized),
    axis: impl Axis,
    order: Order,
) -> Result<()> {
    call("tiled::sort", &device.into(), x, axis, order, None, [Some(&mut out), None])
}

/// [`Array::argsort`](crate::Array::argsort), in tiles.
pub fn argsort<T: Ordered>(
    device: impl Into<Runner>,
    x: &(impl Source<Element = T> + ?Sized),
    out: &mut (impl Sink<Element = i64> + ?Sized),
    axis: impl Axis,
) -> Result<()> {
    argsort_with(device, x, out, axis, Order::Ascending)
}

/// [`argsort`], in either order.
pub fn argsort_with<T: Ordered>(
    device: impl Into<Runner>,
    x: &(impl Source<Element = T> + ?Sized),
    mut out: &mut (impl Sink<Element = i64> + ?Sized),
    axis: impl Axis,
    order: Order,
) -> Result<()> {
    call("tiled::argsort", &device.into(), x, axis, order, None, [None, Some(&mut out)])
}

/// [`Array::top_k`](crate::Array::top_k), in tiles. Not even `k` elements need to fit the device.
///
/// ```
/// # use ndkeel_core::{Device, Order, ndarray::array, tiled};
/// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
/// let (mut values, mut indices) = (Vec::new(), Vec::new());
/// tiled::top_k(&dev, &array![4, 9, 2, 7], 2, 0, Order::Descending, &mut values, &mut indices)?;
/// assert_eq!((values, indices), (vec![9, 7], vec![1, 3]));
/// # Ok::<(), ndkeel_core::Error>(())
/// ```
pub fn top_k<T: Ordered>(
    device: impl Into<Runner>,
    x: &(impl Source<Element = T> + ?Sized),
    k: usize,
    axis: impl Axis,
    order: Order,
    mut values: &mut (impl Sink<Element = T> + ?Sized),
    mut indices: &mut (impl Sink<Element = i64> + ?Sized),
) -> Result<()> {
    call("tiled::top_k", &device.into(), x, axis, order, Some(k), [Some(&mut values), Some(&mut indices)])
}

/// [`Array::unique_values`](crate::Array::unique_values), in tiles. The sink learns its length only at the end, which
/// suits a `Vec` or an [`npy::Writer`](crate::npy::Writer).
pub fn unique_values<T: Ordered>(
    device: impl Into<Runner>,
    x: &(impl Source<Element = T> + ?Sized),
    mut out: &mut (impl Sink<Element = T> + ?Sized),
) -> Result<()> {
    operation("tiled::unique_values", &[x.shape()], || find_distinct(&device.into(), &HostArray::of(x)?, &mut out))
}

fn find_distinct(runner: &Runner, x: &HostArray, out: &mut dyn AnySink) -> Result<()> {
    let spec = SortSpec { dtype: x.dtype, descending: false, keep: Keep::Distinct, with_indices: false };
    let all = Lanes::new(x, [1, x.size(), 1]);
    let found = runner.run(spec.least_room(), &mut [], |attempt, _| spec.distinct(attempt, &all))?;
    runner.run(0.0, &mut [(out, &found.shape)], |attempt, out| attempt.copy(&found, &out[0]))
}

/// Sorts along an axis, and keeps the first `k`. `sinks` are for the values and for their indices, where wanted.
fn call(
    name: &'static str,
    runner: &Runner,
    x: &(impl Source + ?Sized),
    axis: impl Axis,
    order: Order,
    k: Option<usize>,
    sinks: [Option<&mut dyn AnySink>; 2],
) -> Result<()> {
    operation(name, &[x.shape()], || {
        let x = HostArray::of(x)?;
        let axis = resolve_axis(axis, x.shape.len())?;
        let (len, mut shape) = (x.shape[axis], x.shape.clone());
        shape[axis] = k.unwrap_or(len);
        if shape[axis] > len {
            fail!(InvalidArgument, "k is {}, but the axis has only {len} elements", shape[axis]);
        }
        let (descending, keep) = (order == Order::Descending, Keep::First(shape[axis]));
        let spec = SortSpec { dtype: x.dtype, descending, keep, with_indices: sinks[1].is_some() };
        let mut outputs: Vec<_> = sinks.into_iter().flatten().map(|sink| -> ShapedSink { (sink, &shape) }).collect();
        runner.run(spec.least_room(), &mut outputs, |attempt, outputs| along(attempt, spec, &x, outputs, axis))
    })
}

fn along(attempt: &Attempt, spec: SortSpec, x: &HostArray, outputs: &[HostArray], axis: usize) -> Result<()> {
    if outputs[0].size() == 0 {
        return Ok(());
    }
    let x = Lanes::along(x, axis..axis + 1);
    let outputs: Vec<_> = outputs.iter().map(|out| Lanes::along(out, axis..axis + 1)).collect();
    let each = spec.cost(x.len);
    if each > attempt.room {
        return attempt.in_long_runs(1, &x, &outputs, |x, outputs| {
            (0..x.count()).try_for_each(|lane| spec.sort_lane(attempt, x, lane, outputs))
        });
    }
    attempt.map_lanes("sort", (0.0, each), &x, &outputs, |_, lanes| {
        let mut columns = spec.resident(&lanes)?;
        // Where only the indices are wanted, the values are dropped.
        Ok(columns.split_off(columns.len() - outputs.len()))
    })
}
