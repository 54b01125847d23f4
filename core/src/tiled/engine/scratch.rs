//! Arrays that last from one pass to the next.

use parking_lot::RwLock;

use super::Attempt;
use super::host_array::{Backing, HostArray};
use super::range_lock::RangeLock;
use super::storage::ScratchStorage;
use crate::base::{DType, Result, check_shape};

impl Attempt<'_> {
    /// A new array. The caller writes each element before it reads it.
    pub fn scratch(&self, dtype: DType, shape: &[usize]) -> Result<HostArray<'static>> {
        check_shape(shape, dtype)?;
        let bytes = shape.iter().product::<usize>() * dtype.size();
        let backing = match self.runner.scratch_storage(bytes, &self.scratch_bytes)? {
            ScratchStorage::Memory(pages, lease) => {
                Backing::Memory { bytes: RangeLock::owning(pages), _lease: Some(lease) }
            }
            ScratchStorage::File(file) => Backing::File(RwLock::new(file)),
        };
        Ok(HostArray::new(dtype, shape, backing))
    }

    /// An array for a step on the way to `output`: `output` itself if it is suitable, and otherwise new scratch.
    pub fn scratch_in<'a>(&self, output: &HostArray<'a>, dtype: DType, shape: &[usize]) -> Result<HostArray<'a>> {
        let is_suitable = output.can_hold_scratch() && output.dtype == dtype && *output.shape == *shape;
        if is_suitable { Ok(output.clone()) } else { self.scratch(dtype, shape) }
    }
}
