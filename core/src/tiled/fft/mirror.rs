//! The whole spectrum of real data from half of it, which halves most of the traffic.
//!
//! Once real data is transformed along its first axis, row `n − k` is the conjugate of row `k`. So the first pass
//! keeps half of the rows, and the second, which transforms the other axes, makes two rows from each.

use super::transform::{TiledFft, TransformKind, longest_lane, pass_memory};
use crate::base::{AxisSet, Result};
use crate::fft::{Options, real_to_complex};
use crate::graph::Term;
use crate::runtime::Tensor;
use crate::tiled::engine::{Attempt, HostArray, Lanes};

fn first_axis(transform: &TiledFft) -> usize {
    transform.axes.iter().copied().min().unwrap_or(0)
}

/// Whether this method applies: the data is real and not resized, and both passes have lanes that fit.
pub(super) fn suits(attempt: &Attempt, transform: &TiledFft, x: &HostArray) -> bool {
    let lanes = Lanes::along(x, first_axis(transform)..first_axis(transform) + 1);
    !x.dtype.is_complex()
        && matches!(transform.kind, TransformKind::Forward | TransformKind::Inverse)
        && transform.shape_after(&x.shape) == x.shape
        && lanes.len.max(lanes.inner.saturating_mul(2)) <= longest_lane(attempt, x.dtype)
}

pub(super) fn transform(attempt: &Attempt, transform: &TiledFft, x: &HostArray, out: &HostArray) -> Result<()> {
    let axis = first_axis(transform);
    let (columns, whole) = (Lanes::along(x, axis..axis + 1), Lanes::along(out, axis..axis + 1));
    let Lanes { outer, len: n, inner, .. } = columns;
    let (half_len, inverse) = (n / 2 + 1, transform.kind.is_inverse());
    let half = match out.can_hold_scratch() {
        true => whole.shortened(half_len),
        false => Lanes::along(&attempt.scratch(out.dtype, &[outer, half_len, inner])?, 1..2),
    };
    let memory = pass_memory(x.dtype, n as f64);
    let scale = Term::parameter(x.dtype, transform.options.scale(&[n], inverse));
    attempt.map_lanes("fft of columns", memory, &columns, std::slice::from_ref(&half), |_, lanes| {
        let bins = real_to_complex(&lanes, &AxisSet::of(1), &Options::default())?;
        // The inverse transform of real data is the conjugate of the forward one. It is evaluated in the transposed
        // layout of its download.
        let bins = bins.transposed().map(|z| if inverse { z.conj() } else { z }.map_parts(|part| part * &scale));
        Ok(vec![bins.eval()?.transposed()])
    })?;

    let rest = transform.only(|other| other != axis);
    let (plans, each) = pass_memory(x.dtype, inner as f64);
    let lanes_of = |row: usize| row / half_len * inner..(row / half_len + 1) * inner;
    let plan = |rows: std::ops::Range<usize>| {
        let (first, count) = (rows.start % half_len, rows.len().min(half_len - rows.start % half_len));
        (count, vec![half.array.fetch(half.range_of(&lanes_of(rows.start), &(first..first + count)), &[count, inner])])
    };
    attempt.pass("fft of rows", outer * half_len, attempt.tile_len(plans, 2.0 * each), &plan, &mut |rows, tiles| {
        let send = |values: &Tensor, positions| {
            let spectrum = rest.resident(values, &x.shape, axis + 1..x.shape.len())?;
            out.writeback(whole.range_of(&lanes_of(rows.start), &positions), &spectrum)
        };
        let own = rows.start % half_len..rows.start % half_len + rows.len();
        let mut writebacks = vec![send(&tiles[0], own.clone())?];
        // Rows 0 and n / 2 are their own mirror images.
        let mirrored = own.start.max(1)..own.end.min(n.div_ceil(2));
        if !mirrored.is_empty() {
            let conjugates =
                tiles[0].narrow(0, mirrored.start - own.start, mirrored.len()).flip(0).map(|z| z.conj()).eval()?;
            writebacks.push(send(&conjugates, n + 1 - mirrored.end..n + 1 - mirrored.start)?);
        }
        Ok(writebacks)
    })
}
