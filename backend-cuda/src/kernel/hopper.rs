//! The geometry of the neighbour filter that runs on Hopper's tensor cores.

use ndkeel_core::backend::job::Sketch;

/// The constants of `filter_hopper.cu`.
pub struct HopperFilter;

impl HopperFilter {
    pub const ARCHITECTURE: u32 = 90;
    /// Two for each query, and a warp that fetches.
    pub const THREADS: usize = 2 * Self::QUERIES + 32;
    /// The queries in a piece.
    pub const QUERIES: usize = 256;
    /// The rows in a piece.
    pub const TILE: usize = 128;
    /// The pieces side by side that take turns on the same rows.
    pub const BAND: usize = 16;
    /// The chunks of a piece that shared memory holds at once.
    pub const STAGES: usize = 4;
    pub const SHARED_BYTES: usize =
        Self::STAGES * ((Self::QUERIES + Self::TILE) * Sketch::CHUNK + 2 * Self::TILE) * size_of::<u32>();
}
