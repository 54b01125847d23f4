//! Host allocations, and the types through which jobs borrow their bytes.
//!
//! Allocations are always initialised, and elements are `Pod`, so an output may be read before it is written. Bounds
//! and alignment are checked on every access. Exclusive access is the promise of whoever calls [`ReadOperand::read`] or
//! [`WriteOperand::write`], which only `backend.rs` does.

#![allow(unsafe_code, reason = "buffers are shared by reference, yet jobs write to them")]

mod allocation;
mod extent;
mod input;
mod output;
mod scratch;
mod strips;

pub use allocation::{CACHE_LINE, HostAllocation, bytes_in, prefetch};
pub use extent::{Patch, start_together};
pub use input::{BoundExpression, IndexedInput, Input, ReadOperand};
pub use output::{AtomicElement, DenseOutput, IndexedOutput, SharedOutput, WriteOperand};
pub use scratch::ScratchSlice;
pub use strips::{Strip, Strips};
