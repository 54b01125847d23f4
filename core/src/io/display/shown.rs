//! Which elements of an array are printed.

use crate::base::{Dims, Layout, Strides};
use crate::runtime::Tensor;

/// Arrays with more elements are abbreviated.
const THRESHOLD: usize = 1000;
/// An abbreviated array shows this many positions from each end of an axis.
pub const EDGE_ITEMS: usize = 3;
/// Abbreviating does not help with many short axes, whose text could outgrow the host's memory.
const MAX_SHOWN: usize = 1_000_000;

#[derive(Clone, Copy)]
pub struct ShownAxis {
    pub len: usize,
    /// Whether positions are left out after the first [`EDGE_ITEMS`].
    pub has_gap: bool,
}

pub struct ShownElements {
    pub axes: Vec<ShownAxis>,
    /// A view of the elements that are printed, in row-major order.
    pub elements: Tensor,
}

impl ShownElements {
    /// Returns `None` if more than [`MAX_SHOWN`] elements would be printed.
    pub fn of(tensor: &Tensor) -> Option<Self> {
        let Layout { shape: lengths, strides: steps, offset } = tensor.layout();
        let (mut axes, mut shape, mut strides) = (Vec::new(), Dims::new(), Strides::new());
        for (&len, &stride) in lengths.iter().zip(steps) {
            let has_gap = tensor.size() > THRESHOLD && len > 2 * EDGE_ITEMS;
            if has_gap {
                // One axis picks the end, and another the position within it.
                shape.extend([2, EDGE_ITEMS]);
                strides.extend([stride * (len - EDGE_ITEMS).cast_signed(), stride]);
            } else if len != 1 {
                shape.push(len);
                strides.push(stride);
            }
            axes.push(ShownAxis { len: if has_gap { 2 * EDGE_ITEMS } else { len }, has_gap });
        }
        // With no axis of length 1, few elements also mean few axes.
        let layout = Layout { shape, strides, offset: *offset };
        (layout.size() <= MAX_SHOWN).then(|| Self { axes, elements: tensor.with_layout(layout) })
    }
}
