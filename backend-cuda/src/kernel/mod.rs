//! Our own kernels: templates in `kernels/`, which are instantiated and compiled when first needed.

mod argument;
mod arms;
mod cache;
mod disk;
mod filter;
mod hopper;
mod instance;
mod lru;
mod nvrtc;
mod printer;
mod product;
mod radix;
pub mod signatures;
mod small;
mod source;
#[cfg(test)]
mod tests;
mod thin;

pub use argument::{Coordinate, Divisor, Operands, Part, PerAxis, ResultArrays, ScalarOperands, StridedArray, Table};
pub use cache::{Instance, KernelCache, Launcher};
pub use filter::FilterTile;
pub use hopper::HopperFilter;
pub use instance::{Access, Kernel, LoadPlan, panel_width};
pub use instance::{
    COMPRESS_DEPTH, FILTER_QUERIES, FILTER_WIDTH, INDEXING_DEPTH, MEDIUM_THREADS, SEARCH_SAMPLES, SKETCH_PAIRS,
    STAGING_TILE, SUBSTITUTION_TILE, TALLY_THREADS,
};
pub use product::{ProductKernel, Storage, reals_in};
pub use radix::RadixPass;
pub use small::{SmallKernel, SmallRoutine};
pub use thin::{DeepProduct, TallProduct};

/// The threads in a block, unless a kernel says otherwise.
pub const THREADS: usize = 256;
