//! The CUDA driver's objects: contexts, streams, allocations, modules and copies.

mod allocation;
mod context;
pub mod exclusion;
mod module;
mod order;
mod pointer;
mod ring;
mod transfer;

pub use allocation::DeviceAllocation;
pub use context::Context;
pub use module::{KernelFunction, Module};
pub use order::order_streams;
pub use pointer::DevicePtr;
pub use transfer::Transfers;
