//! Which elements of an array are printed.

use crate::base::{Dims, Layout, Strides};
use crate::runtime::Tensor;

/// Arrays with more elements are abbreviated,
const THRESHOLD: usize = 1000;
/// to so many from each end of an axis.
pub const EDGE: usize = 3;
/// Many short axes defeat that, and their text could outgrow the host's memory.
const MAX_SHOWN: usize = 1_000_000;

#[derive(Clone, Copy)]
pub struct ShownAxis {
    pub len: usize,
    /// Whether positions are left out after the first [`EDGE`].
    pub has_gap: bool,
}

pub struct Shown {
    pub axes: Vec<ShownAxis>,
    /// A view of just those elements, in row-major order.
    pub elements: Tensor,
}

impl Shown {
    /// `None` if there would be too many.
    pub fn of(tensor: &Tensor) -> Option<Self> {
        let Layout { shape: lengths, strides: steps, offset } = tensor.layout();
        let (mut axes, mut shape, mut strides) = (Vec::new(), Dims::new(), Strides::new());
        for (&len, &stride) in lengths.iter().zip(steps) {
            let has_gap = tensor.size() > THRESHOLD && len > 2 * EDGE;
            if has_gap {
                // One axis picks the end, and another the position within it.
                shape.extend([2, EDGE]);
                strides.extend([stride * (len - EDGE).cast_signed(), stride]);
            } else if len != 1 {
                shape.push(len);
                strides.push(stride);
            }
            axes.push(ShownAxis { len: if has_gap { 2 * EDGE } else { len }, has_gap });
        }
        // With no axis of length 1, few elements also mean few axes.
        let layout = Layout { shape, strides, offset: *offset };
        (layout.size() <= MAX_SHOWN).then(|| Self { axes, elements: tensor.with_layout(layout) })
    }
}
