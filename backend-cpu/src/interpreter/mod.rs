//! Evaluates expressions a tile at a time.
//!
//! Each step of a program is one vectorised loop over a tile, from registers to a register. A tile is small enough
//! for the registers to stay in the first-level cache, and large enough to hide the cost of interpreting. Inputs are
//! read in place where they are dense.

mod direct;
mod elementary;
mod kernels;
mod machine;
pub mod math;
mod operand;
mod plan;

pub use direct::evaluate_directly;
pub use machine::Machine;
pub use operand::Operand;
pub use plan::Plan;

/// The most elements in a tile.
pub const TILE: usize = 1024;
