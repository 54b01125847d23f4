//! The shape of the kernel that uses instructions of Hopper alone.

/// One instance of `sift_hopper.cu`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct HopperSift {
    /// Groups of 16 coordinates.
    pub steps: usize,
}

impl HopperSift {
    pub const ARCHITECTURE: u32 = 90;
    pub const THREADS: usize = 384;
    pub const QUERIES: usize = Self::THREADS / 2;
    /// The rows in a tile.
    pub const TILE: usize = 64;
    pub const STAGES: usize = 4;
    /// More would not fit a thread's registers.
    pub const MAX_STEPS: usize = 24;

    /// For directions of so many words, if this card has the instructions and they fit.
    pub fn new(architecture: u32, words: usize) -> Option<Self> {
        (architecture == Self::ARCHITECTURE && words / 8 <= Self::MAX_STEPS).then_some(Self { steps: words / 8 })
    }

    pub fn shared_bytes(&self) -> usize {
        Self::STAGES * Self::TILE * (32 * self.steps + 8)
    }
}
