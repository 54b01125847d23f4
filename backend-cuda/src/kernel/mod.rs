//! Our own kernels: templates in `kernels/`, instantiated and compiled when first needed.

mod cache;
mod disk;
mod printer;
mod small;
#[cfg(test)]
mod tests;

pub use cache::Kernels;
pub use printer::scalar_words;
pub use small::{Routine, Small};

use std::fmt::Write;

use ndkeel_core::DType;
use ndkeel_core::backend::Program;
use ndkeel_core::backend::job::Fold;
use smallvec::SmallVec;

/// Threads in a block, unless a kernel says otherwise.
pub const THREADS: usize = 256;
/// The elements that a thread moves in a gather or a scatter.
pub const INDEXING_DEPTH: usize = 4;
/// The longest row that is sorted within one block.
pub const BLOCK_SORT_CAPACITY: usize = 2048;
/// The keys that a thread holds in a radix pass.
pub const RADIX_DEPTH: usize = 16;
/// The side of the squares in which matrices are staged.
pub const STAGING_TILE: usize = 32;
/// The threads of a block that owns a whole matrix in global memory.
pub const MEDIUM_THREADS: usize = 512;

/// One instance of a template. It holds no sizes and no scalars, except the dimensions of small matrices.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Kernel {
    Map(Reading),
    MapTiled {
        reading: Reading,
        tile: usize,
    },
    Reduce {
        reading: Reading,
        fold: Fold,
        kept: usize,
    },
    Scan {
        reading: Reading,
        fold: Fold,
        by_rows: bool,
    },
    Indexing {
        dtype: DType,
        rank: usize,
    },
    BlockSort(DType),
    /// `index` is the type of positions between passes, if they are wanted.
    RadixSort {
        dtype: DType,
        index: Option<DType>,
    },
    TopK(DType),
    Matmul(DType),
    Staging(DType),
    Small(Small),
    /// For matrices of up to `capacity` rows, a power of two.
    MediumEliminate {
        dtype: DType,
        capacity: usize,
    },
    MediumQr(DType),
    MediumSvd(DType),
}

/// How a kernel reads an expression. See `expression.cuh`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reading {
    pub program: Program,
    pub rank: usize,
    pub pack_axis: usize,
    /// The elements in a pack.
    pub width: usize,
    /// The packs that a thread has in flight.
    pub depth: usize,
    pub access: SmallVec<[Access; 8]>,
}

/// See `layout.cuh`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    Packed,
    Broadcast,
    Strided,
    Tiled,
}

macro_rules! file {
    ($name:literal) => {
        ($name, include_str!(concat!("../../kernels/", $name)))
    };
}

const HEADERS: [(&str, &str); 13] = [
    file!("prelude.cuh"),
    file!("layout.cuh"),
    file!("ops.cuh"),
    file!("expression.cuh"),
    file!("fold.cuh"),
    file!("order.cuh"),
    file!("field.cuh"),
    file!("team.cuh"),
    file!("rotation.cuh"),
    file!("one_sided.cuh"),
    file!("small/load.cuh"),
    file!("small/block.cuh"),
    file!("small/jacobi.cuh"),
];

/// All that NVRTC needs for a kernel.
struct Source {
    template: (&'static str, &'static str),
    /// The header that the template includes as `instance.cuh`.
    instance: String,
    options: [&'static str; 2],
}

impl Source {
    fn files(&self) -> Vec<(&str, &str)> {
        [self.template, ("instance.cuh", &self.instance)].into_iter().chain(HEADERS).collect()
    }
}

impl Kernel {
    fn threads(&self) -> usize {
        match self {
            Self::TopK(_) => 1024,
            Self::Small(small) => small.threads(),
            Self::MediumQr(_) | Self::MediumSvd(_) => MEDIUM_THREADS,
            Self::MediumEliminate { capacity, .. } => *capacity,
            _ => THREADS,
        }
    }

    fn source(&self) -> Source {
        let threads = ("THREADS", self.threads());
        let of_type = |dtype: &DType| format!("using T = {dtype};\n");
        let in_warps =
            |dtype| format!("{}#define ALONE false\nconstexpr int TEAM = 32, IS_LONG = 1;\n", of_type(dtype));
        let folding = |reading, fold| format!("#define FOLD {fold:?}\n{}", printer::print(reading));
        let (template, mut instance, constants): (_, _, &[(&str, usize)]) = match self {
            Self::Map(reading) => (file!("map.cu"), printer::print(reading), &[threads]),
            Self::MapTiled { reading, tile } => {
                (file!("map_tiled.cu"), printer::print(reading), &[threads, ("TILE", *tile)])
            }
            Self::Reduce { reading, fold, kept } => {
                (file!("reduce.cu"), folding(reading, fold), &[threads, ("KEPT", *kept)])
            }
            Self::Scan { reading, fold, by_rows } => {
                (file!("scan.cu"), folding(reading, fold), &[threads, ("BY_ROWS", usize::from(*by_rows))])
            }
            Self::Indexing { dtype, rank } => {
                (file!("indexing.cu"), of_type(dtype), &[threads, ("RANK", *rank), ("DEPTH", INDEXING_DEPTH)])
            }
            Self::BlockSort(dtype) => {
                (file!("sort_block.cu"), of_type(dtype), &[threads, ("CAPACITY", BLOCK_SORT_CAPACITY)])
            }
            Self::RadixSort { dtype, index } => {
                let index = index.map_or("void".into(), |index| index.to_string());
                let types = format!("{}using Index = {index};\n", of_type(dtype));
                (file!("sort_radix.cu"), types, &[threads, ("DEPTH", RADIX_DEPTH)])
            }
            Self::TopK(dtype) => (file!("top_k.cu"), of_type(dtype), &[threads, ("DEPTH", 4)]),
            Self::Matmul(dtype) => (file!("matmul.cu"), of_type(dtype), &[threads]),
            Self::Staging(dtype) => (file!("staging.cu"), in_warps(dtype), &[threads, ("TILE", STAGING_TILE)]),
            Self::MediumEliminate { dtype, capacity } => {
                let panel = ((32 << 10) / (capacity * dtype.size())).min(16);
                (file!("medium/eliminate.cu"), in_warps(dtype), &[threads, ("PANEL", panel)])
            }
            Self::MediumQr(dtype) => (file!("medium/qr.cu"), in_warps(dtype), &[threads]),
            Self::MediumSvd(dtype) => (file!("medium/svd.cu"), in_warps(dtype), &[threads]),
            Self::Small(small @ Small { routine, dtype, m, n, k }) => {
                let template = match routine {
                    Routine::Matmul => file!("small/matmul.cu"),
                    Routine::Lu => file!("small/lu.cu"),
                    Routine::Cholesky => file!("small/cholesky.cu"),
                    Routine::Qr => file!("small/qr.cu"),
                    Routine::Eigh => file!("small/eigh.cu"),
                    Routine::Svd => file!("small/svd.cu"),
                };
                let types = format!("{}#define ALONE {}\n", of_type(dtype), small.team() == 1);
                let (team, members) = (("TEAM", small.team()), ("MEMBERS", small.members()));
                (template, types, &[threads, ("M", *m), ("N", *n), ("K", *k), team, members, ("IS_LONG", 0)])
            }
        };
        for (name, value) in constants {
            let _ = writeln!(instance, "constexpr int {name} = {value};");
        }
        // An expression rounds every step, as it does on the CPU. Compensated sums rely on that too.
        let is_expression =
            matches!(self, Self::Map(_) | Self::MapTiled { .. } | Self::Reduce { .. } | Self::Scan { .. });
        Source {
            template,
            instance,
            options: ["--std=c++17", if is_expression { "--fmad=false" } else { "--fmad=true" }],
        }
    }
}
