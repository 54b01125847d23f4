//! The whole spectrum of real data from half of it, which halves most of the traffic.
//!
//! Once real data is transformed along its first axis, row `n − k` is the conjugate of row `k`. So the first pass
//! keeps half of the rows, and the second, which transforms the other axes, makes two rows from each.

use super::steps::{Kind, Transform, cost, longest_lane};
use crate::base::{AxisSet, Result};
use crate::fft::{Options, real_to_complex};
use crate::graph::Term;
use crate::runtime::Tensor;
use crate::tiled::engine::{Host, Lanes, Run};

fn first_axis(transform: &Transform) -> usize {
    transform.axes.iter().copied().min().unwrap_or(0)
}

pub(super) fn suits(run: &Run, transform: &Transform, x: &Host) -> bool {
    let lanes = Lanes::along(x, first_axis(transform)..first_axis(transform) + 1);
    !x.dtype.is_complex()
        && matches!(transform.kind, Kind::Forward | Kind::Inverse)
        && transform.shape_after(&x.shape) == x.shape
        && lanes.len.max(lanes.inner.saturating_mul(2)) <= longest_lane(run, x.dtype)
}

pub(super) fn transform(run: &Run, transform: &Transform, x: &Host, out: &Host) -> Result<()> {
    let axis = first_axis(transform);
    let (columns, whole) = (Lanes::along(x, axis..axis + 1), Lanes::along(out, axis..axis + 1));
    let Lanes { outer, len: n, inner, .. } = columns;
    let (known, inverse) = (n / 2 + 1, transform.kind.is_inverse());
    let half = match out.can_hold_scratch() {
        true => whole.shortened(known),
        false => Lanes::along(&run.scratch(out.dtype, &[outer, known, inner])?, 1..2),
    };
    let scale = Term::parameter(x.dtype, transform.options.scale(&[n], inverse));
    run.map_lanes("fft of columns", cost(x.dtype, n as f64), &columns, std::slice::from_ref(&half), |_, lanes| {
        let bins = real_to_complex(&lanes, &AxisSet::of(1), &Options::default())?;
        // The inverse transform of real data is the conjugate of the forward one. Transposed, it is as it will be sent.
        let bins = bins.transposed().map(|z| if inverse { z.conj() } else { z }.map_parts(|part| part * &scale));
        Ok(vec![bins.eval()?.transposed()])
    })?;

    let rest = transform.only(|other| other != axis);
    let (plans, each) = cost(x.dtype, inner as f64);
    let lanes_of = |row: usize| row / known * inner..(row / known + 1) * inner;
    let plan = |rows: std::ops::Range<usize>| {
        let (first, count) = (rows.start % known, rows.len().min(known - rows.start % known));
        (count, vec![half.host.fetch(half.region(&lanes_of(rows.start), &(first..first + count)), &[count, inner])])
    };
    run.pass("fft of rows", outer * known, run.tile_len(plans, 2.0 * each), &plan, &mut |rows, tiles| {
        let send = |values: &Tensor, positions| {
            let spectrum = rest.resident(values, &x.shape, axis + 1..x.shape.len())?;
            out.parcel(whole.region(&lanes_of(rows.start), &positions), &spectrum)
        };
        let own = rows.start % known..rows.start % known + rows.len();
        let mut parcels = vec![send(&tiles[0], own.clone())?];
        // Rows 0 and n / 2 are their own twins.
        let twinned = own.start.max(1)..own.end.min(n.div_ceil(2));
        if !twinned.is_empty() {
            let twins =
                tiles[0].narrow(0, twinned.start - own.start, twinned.len()).flip(0).map(|z| z.conj()).eval()?;
            parcels.push(send(&twins, n + 1 - twinned.end..n + 1 - twinned.start)?);
        }
        Ok(parcels)
    })
}
