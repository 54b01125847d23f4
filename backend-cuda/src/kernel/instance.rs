//! The instances of our templates: all that is fixed when a kernel is compiled.

use ndkeel_core::DType;
use ndkeel_core::backend::job::{Fold, StatisticKind};
use ndkeel_core::backend::{Instruction, Program};
use smallvec::SmallVec;

use super::THREADS;
use super::argument::Extents;
use super::filter::FilterTile;
use super::hopper::HopperFilter;
use super::product::ProductKernel;
use super::radix::RadixPass;
use super::small::SmallKernel;
use super::thin::{DeepProduct, TallProduct};

/// The elements that a thread moves in a gather, a scatter, a join or a search.
pub const INDEXING_DEPTH: usize = 4;
/// The elements that a thread looks at in a compression.
pub const COMPRESS_DEPTH: usize = 64;
/// The rows that a thread filters for a shortlist.
pub const FILTER_WIDTH: usize = 8;
/// The queries that a block filters for a shortlist.
pub const FILTER_QUERIES: usize = 64;
/// The pairs of coordinates that a thread holds for a sketch.
pub const SKETCH_PAIRS: usize = 6;
/// The most keys of a sorted vector that a block holds for a search.
pub const SEARCH_SAMPLES: usize = 4096;
/// The side of the tiles in which matrices are staged.
pub const STAGING_TILE: usize = 32;
/// The unknowns that a warp finds in a substitution.
pub const SUBSTITUTION_TILE: usize = 32;
/// The threads that share one cache of bins in a tally.
pub const TALLY_THREADS: usize = 512;
/// The threads of a block that owns a whole matrix in global memory.
pub const MEDIUM_THREADS: usize = 512;

/// The columns of a panel of `medium/eliminate.cu` that fit its shared memory: a multiple of 4, which may be none.
pub fn panel_width(dtype: DType, capacity: usize) -> usize {
    ((40 << 10) / (capacity * dtype.size())).min(16) / 4 * 4
}

/// One instance of a template. It holds no sizes and no scalars, except the dimensions of small matrices.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Kernel {
    Map(LoadPlan),
    /// The array holds the rows and columns of a tile.
    MapTiled(LoadPlan, [usize; 2]),
    MapRows {
        plan: LoadPlan,
        /// The threads that share a row.
        lanes: usize,
        out_is_packed: bool,
    },
    Reduce {
        plan: LoadPlan,
        fold: Fold,
        statistic: Option<StatisticKind>,
        kept: usize,
        /// Whether one pack is all of the last kept axis.
        pack_spans_axis: bool,
        /// A bit for each input that does not change along the folded axes.
        fixed_inputs: usize,
    },
    ScanColumns(LoadPlan, Fold),
    ScanLongRows(LoadPlan, Fold),
    ScanShortRows(LoadPlan, Fold),
    Compress(LoadPlan, DType),
    Correlate(LoadPlan, FilterTile),
    Tally {
        plan: LoadPlan,
        fold: Fold,
        dtype: DType,
    },
    Indexing {
        dtype: DType,
        rank: usize,
        is_narrow: bool,
    },
    /// For up to `capacity` parts, a power of two.
    Concat {
        dtype: DType,
        capacity: usize,
    },
    /// `depth` is the keys that a thread holds.
    WarpSort {
        dtype: DType,
        depth: usize,
    },
    BlockSort {
        dtype: DType,
        depth: usize,
    },
    RadixSort(RadixPass),
    TopK(DType),
    Search(DType),
    Sketch(DType),
    Shortlist,
    HopperFilter,
    Matmul(DType),
    TallMatmul(TallProduct),
    DeepMatmul(DeepProduct),
    /// `lanes` threads share an entry, each for `width` columns.
    SparseMatmul {
        dtype: DType,
        is_narrow: bool,
        lanes: usize,
        width: usize,
    },
    Product(ProductKernel, DType),
    Staging(DType),
    Substitute(DType),
    Panels(DType),
    Precision,
    Small(SmallKernel),
    /// For matrices of up to `capacity` rows, a multiple of 32.
    MediumEliminate {
        dtype: DType,
        capacity: usize,
    },
    /// For matrices of up to `capacity` rows, a multiple of 8.
    MediumEigh {
        dtype: DType,
        capacity: usize,
    },
    /// For matrices of the dtype `given`, worked on in `dtype`, of up to `capacity` rows, a multiple of 8.
    MediumSolve {
        given: DType,
        dtype: DType,
        capacity: usize,
    },
    MediumQr(DType),
    MediumSvd(DType),
}

/// An expression's program, and how a kernel loads its inputs. See `expression.cuh`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LoadPlan {
    pub program: Program,
    pub rank: usize,
    pub pack_axis: usize,
    /// The elements in a pack.
    pub width: usize,
    /// The packs that a thread has in flight.
    pub depth: usize,
    pub access: SmallVec<[Access; 8]>,
    /// For each input, the first that has the same strides.
    pub strides_like: SmallVec<[u8; 8]>,
    /// Whether all positions and offsets fit 32 bits.
    pub is_narrow: bool,
}

impl LoadPlan {
    pub(super) fn extents(&self) -> Extents {
        let mut extents = Extents { rank: self.rank, results: self.program.results().len(), ..Extents::default() };
        for step in self.program.steps() {
            let (count, index) = match step.instruction {
                Instruction::Input(index) => (&mut extents.inputs, index),
                Instruction::Coordinate(index) => (&mut extents.coordinates, index),
                Instruction::Load(index, _) => (&mut extents.tables, index),
                Instruction::Scalar(index) => (&mut extents.scalars, index),
                Instruction::Constant(_) | Instruction::Unary(..) | Instruction::Binary(..) => continue,
                Instruction::Select(..) | Instruction::Fma(..) | Instruction::Fold(..) => continue,
            };
            *count = (*count).max(index + 1);
        }
        extents
    }

    /// Whether 80 registers about hold the inputs and the steps.
    pub(super) fn is_modest(&self) -> bool {
        self.access.len() <= 10 && self.program.steps().len() <= 40 && !self.program.dtype().is_complex()
    }

    /// The blocks that should share a multiprocessor, so that enough loads are in flight. Only light work can spare the
    /// registers; for the rest, the compiler decides.
    pub(super) fn min_blocks(&self) -> usize {
        let is_light = self.program.steps().len() <= 12 && self.depth > 1 && !self.access.contains(&Access::Strided);
        match self.access.len() {
            1 if is_light => 4,
            2 if is_light => 3,
            _ => 1,
        }
    }
}

/// How an input's elements follow each other along the packed axis. Mirrors `Access` in `layout.cuh`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    Packed,
    Adjacent,
    Broadcast,
    Strided,
    Tiled,
}

impl Access {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Packed => "Packed",
            Self::Adjacent => "Adjacent",
            Self::Broadcast => "Broadcast",
            Self::Strided => "Strided",
            Self::Tiled => "Tiled",
        }
    }
}

impl Kernel {
    /// The expression that this kernel evaluates, if it has one.
    pub(super) fn load_plan(&self) -> Option<&LoadPlan> {
        match self {
            Self::Map(plan) | Self::MapTiled(plan, _) | Self::Reduce { plan, .. } | Self::Compress(plan, _) => {
                Some(plan)
            }
            Self::MapRows { plan, .. } | Self::Tally { plan, .. } | Self::Correlate(plan, _) => Some(plan),
            Self::ScanColumns(plan, _) | Self::ScanLongRows(plan, _) | Self::ScanShortRows(plan, _) => Some(plan),
            _ => None,
        }
    }

    pub(super) fn extents(&self) -> Extents {
        if let Self::Indexing { rank, .. } = *self {
            return Extents { rank, ..Extents::default() };
        }
        if let Self::Search(_) = *self {
            return Extents { rank: 2, ..Extents::default() };
        }
        if let Self::Concat { capacity, .. } = *self {
            return Extents { inputs: capacity, ..Extents::default() };
        }
        self.load_plan().map(LoadPlan::extents).unwrap_or_default()
    }

    pub(super) fn threads(&self) -> usize {
        match self {
            Self::HopperFilter => HopperFilter::THREADS,
            Self::Tally { .. } => TALLY_THREADS,
            Self::Correlate(_, tile) => tile.threads,
            Self::Small(small) => small.threads(),
            Self::Product(product, _) => product.threads(),
            Self::DeepMatmul(_) => 32 * DeepProduct::PER_BLOCK,
            Self::MediumQr(_) | Self::MediumSvd(_) => MEDIUM_THREADS,
            Self::MediumEliminate { capacity, .. } => *capacity,
            Self::MediumSolve { .. } => 128,
            Self::Substitute(_) => SUBSTITUTION_TILE,
            _ => THREADS,
        }
    }

    /// The dynamic shared memory of a block.
    pub fn shared_bytes(&self) -> usize {
        match self {
            Self::HopperFilter => HopperFilter::SHARED_BYTES,
            Self::Product(product, _) => product.shared_bytes(),
            Self::MediumEigh { dtype, capacity } => 2 * capacity * (capacity + 2) * dtype.size(),
            Self::MediumSolve { dtype, capacity, .. } => capacity * (capacity + 1) * dtype.size(),
            _ => 0,
        }
    }

    pub(super) fn is_for_hopper(&self) -> bool {
        if let Self::Product(product, _) = self {
            return product.is_for_hopper();
        }
        matches!(self, Self::HopperFilter)
    }
}
