//! Evaluates expressions a tile at a time.
//!
//! Each step of a program is one vectorised loop over a tile, from registers to a register. A tile is small enough
//! for the registers to stay in the first-level cache, and large enough to hide the cost of interpreting. Inputs are
//! read in place where they are dense.

mod direct;
mod elementary;
mod input;
mod kernels;
mod machine;
pub mod math;
mod plan;

pub use direct::evaluate_directly;
pub use machine::Interpreter;
pub use plan::TileProgram;

/// The most elements in a tile.
pub const TILE: usize = 1024;
