//! The geometry of the neighbour filter that runs on Hopper's tensor cores.

/// One instance of `filter_hopper.cu`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct HopperFilter {
    /// The tensor-core instructions in one dot product, each of which covers 16 coordinates.
    pub mma_steps: usize,
}

impl HopperFilter {
    pub const ARCHITECTURE: u32 = 90;
    pub const THREADS: usize = 384;
    /// The queries in a block.
    pub const QUERIES: usize = Self::THREADS / 2;
    /// The rows in a tile.
    pub const TILE: usize = 64;
    /// The tiles that shared memory holds at once.
    pub const STAGES: usize = 4;
    /// Longer directions would not fit a thread's registers.
    pub const MAX_MMA_STEPS: usize = 24;

    /// The instance for directions of so many 32-bit `words`, if the card has the instructions and the directions fit.
    pub fn new(architecture: Option<u32>, words: usize) -> Option<Self> {
        (architecture == Some(Self::ARCHITECTURE) && words / 8 <= Self::MAX_MMA_STEPS)
            .then_some(Self { mma_steps: words / 8 })
    }

    pub fn shared_bytes(&self) -> usize {
        Self::STAGES * Self::TILE * (32 * self.mma_steps + 8)
    }
}
