//! Reading and writing where a mask is true.

use super::{Tensor, check_same_device};
use crate::error::fail;
use crate::expr::{Piece, Term};
use crate::layout::{Dims, join};
use crate::{DType, Result};

/// The positions of a whole mask take eight times its memory, so a long one is searched in parts.
const SHORTEST_PART: usize = 1 << 24;
const MOST_PARTS: usize = 16;

impl Tensor {
    /// The row-major positions at which these `bool`s are true. Waits for the device.
    pub fn true_positions(&self) -> Result<Self> {
        let (flat, part_len) = (self.flatten()?, self.size().div_ceil(MOST_PARTS).max(SHORTEST_PART));
        let of_part = |first: usize| {
            let len = part_len.min(flat.size() - first);
            Self::positions(self.device(), len, first)?.compressed(&flat.narrow(0, first, len))
        };
        if flat.size() <= part_len {
            return of_part(0);
        }
        Self::concat(&(0..flat.size()).step_by(part_len).map(of_part).collect::<Result<Vec<_>>>()?, 0)
    }

    /// The elements at which a mask of the same size is true, in row-major order. Waits for the device.
    fn compressed(&self, mask: &Self) -> Result<Self> {
        let keep = mask.flatten()?.lazy();
        let out = Self::uninit(self.device(), self.dtype, &[keep.count_true()?])?;
        keep.compress(&self.flatten()?, &out)?;
        Ok(out)
    }

    /// For each axis, the coordinates of the elements that are not zero. Waits for the device.
    pub fn nonzero(&self) -> Result<Vec<Self>> {
        if self.rank() == 0 {
            fail!(Shape, "a 0-d array has no coordinates; `flatten` it first");
        }
        let positions = self.map(|x| x.is_nonzero()).materialize()?.true_positions()?;
        if self.rank() == 1 {
            return Ok(vec![positions]);
        }
        let coordinates = |axis: usize| {
            let stride = self.shape()[axis + 1..].iter().product();
            positions.map(|position| position / Term::count(stride) % Term::count(self.shape()[axis])).eval()
        };
        (0..self.rank()).map(coordinates).collect()
    }

    /// The shape of what each element of `mask` stands for.
    fn shape_under(&self, mask: &Self) -> Result<Dims> {
        debug_assert_eq!(mask.dtype, DType::Bool);
        check_same_device(self.device(), mask.device())?;
        match self.shape().strip_prefix(mask.shape()) {
            Some(rest) => Ok(rest.into()),
            None => fail!(Shape, "a mask must have the shape of the leading axes, but has {:?}", mask.shape()),
        }
    }

    /// NumPy's `self[mask]`. Waits for the device.
    pub fn take_masked(&self, mask: &Self) -> Result<Self> {
        let rest = self.shape_under(mask)?;
        if rest.is_empty() {
            return self.compressed(mask);
        }
        self.reshape(&join(&[mask.size()], &rest))?.take(&mask.true_positions()?, 0)
    }

    /// NumPy's `self[mask] = values`.
    pub fn put_masked(&mut self, mask: &Self, values: Piece) -> Result<()> {
        let rest = self.shape_under(mask)?;
        if values.shape.len() <= rest.len() {
            // Every chosen slice gets the same values, so nothing has to be counted.
            let shape = values.shape.clone();
            let values = values.into_values_for(self.device(), &rest)?.cast(self.dtype).eval(self.device(), &shape)?;
            let mask = rest.iter().fold(mask.clone(), |mask, _| mask.insert_axis(mask.rank()));
            self.make_writable()?;
            return self.modify(|old| mask.term().select(values.term(), old));
        }
        let positions = mask.true_positions()?;
        let (shape, rows) = (join(positions.shape(), &rest), join(&[mask.size()], &rest));
        let values = values.into_values_for(self.device(), &shape)?.cast(self.dtype).eval(self.device(), &shape)?;
        if self.layout.reshape(&rows).is_none() {
            *self = self.contiguous()?;
        }
        self.make_writable()?;
        self.reshape(&rows)?.scatter_slices(&positions, 0, &values)
    }
}
