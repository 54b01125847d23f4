//! From an instance of a template to the C++ that NVRTC compiles.

use std::fmt::Write;

use ndkeel_core::DType;
use ndkeel_core::backend::job::{Cholesky, Fold, Sketch, Solve, SparseMatmul, StatisticKind};

use super::hopper::HopperFilter;
use super::instance::{
    COMPRESS_DEPTH, FILTER_QUERIES, FILTER_WIDTH, INDEXING_DEPTH, Kernel, SEARCH_SAMPLES, SKETCH_PAIRS, STAGING_TILE,
    panel_width,
};
use super::printer;
use super::radix::RadixPass;
use super::signatures::*;
use super::small::{SmallKernel, SmallRoutine};

macro_rules! headers {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../kernels/", $name)))),*]
    };
}

#[rustfmt::skip]
pub(super) const HEADERS: &[(&str, &str)] = headers![
    "prelude.cuh", "signature.cuh", "layout.cuh", "ops.cuh", "expression.cuh",
    "extended.cuh", "fold.cuh", "running.cuh", "chain.cuh", "scan_rows.cuh", "barrier.cuh", "wgmma.cuh",
    "order.cuh", "radix.cuh", "select.cuh", "lists.cuh",
    "field.cuh", "team.cuh", "rotation.cuh", "one_sided.cuh", "thin/tile.cuh",
    "product/slab.cuh", "product/halves.cuh",
    "small/load.cuh", "small/block.cuh", "small/amplification.cuh", "small/redo.cuh", "small/jacobi.cuh",
    "small/balance.cuh", "small/schur.cuh",
];

/// All that NVRTC needs for a kernel.
pub(super) struct KernelSource {
    pub template: &'static Template,
    /// The template's text with just one kernel function, followed by the check of that one's signature.
    pub main: String,
    /// The header that the template includes as `instance.cuh`.
    pub instance: String,
    pub options: [&'static str; 2],
}

impl KernelSource {
    /// The main file and only the headers that it includes, so that a change to another header leaves this kernel's
    /// entry on disk valid.
    pub(super) fn files(&self) -> Vec<(&str, &str)> {
        let mut files = vec![(self.template.file, self.main.as_str()), ("instance.cuh", &self.instance)];
        let mut next = 0;
        while let Some(&(_, text)) = files.get(next) {
            for name in text.lines().filter_map(|line| line.strip_prefix("#include \"")?.strip_suffix('"')) {
                let header = HEADERS.iter().copied().find(|header| header.0 == name && !files.contains(header));
                files.extend(header);
            }
            next += 1;
        }
        files
    }
}

impl Kernel {
    pub(super) fn template(&self) -> &'static Template {
        self.instantiate().0
    }

    /// The source of the template's function with this number. Functions are compiled apart, so that those which a job
    /// needs compile at once, and the others never.
    pub(super) fn source(&self, function: usize) -> KernelSource {
        let (template, instance) = self.instantiate();
        let check = template.functions[function].as_function(self.extents()).1;
        let main = format!("{}#include \"signature.cuh\"\n{check}", single_out(template.text, function));
        // An expression rounds every step, as it does on the CPU. Compensated sums rely on that too.
        let contraction = if self.load_plan().is_some() { "--fmad=false" } else { "--fmad=true" };
        KernelSource { template, main, instance, options: ["--std=c++17", contraction] }
    }

    /// The template, and the text of its `instance.cuh`.
    fn instantiate(&self) -> (&'static Template, String) {
        let (template, mut instance, constants): (_, _, &[(&str, usize)]) = match *self {
            Self::Map(_) => (MAP, String::new(), &[]),
            Self::MapTiled(_, [rows, columns]) => (MAP_TILED, String::new(), &[("ROWS", rows), ("COLUMNS", columns)]),
            Self::MapRows { lanes, out_is_packed, .. } => {
                (MAP_ROWS, String::new(), &[("LANES", lanes), ("OUT_IS_PACKED", out_is_packed.into())])
            }
            Self::Reduce { ref plan, fold, statistic, kept, pack_spans_axis, fixed_inputs } => {
                // A product needs all the registers that it can get. Left alone, the compiler gives a thread that folds
                // a whole axis so many that too few warps remain to hide its latencies.
                let blocks = match fold {
                    Fold::Product => 1,
                    _ if statistic == Some(StatisticKind::Norm) => plan.min_blocks().min(2),
                    _ if pack_spans_axis && plan.is_modest() => 3,
                    _ => plan.min_blocks(),
                };
                (
                    REDUCE,
                    statistic.map_or_else(|| define_fold(fold), |kind| format!("#define FOLD {kind:?}\n")),
                    &[
                        ("KEPT", kept),
                        ("MIN_BLOCKS", blocks),
                        ("FIXED_INPUTS", fixed_inputs),
                        ("PACK_SPANS_AXIS", pack_spans_axis.into()),
                    ],
                )
            }
            Self::ScanColumns(_, fold) => (SCAN_COLUMNS, define_fold(fold), &[]),
            Self::ScanLongRows(_, fold) => (SCAN_LONG_ROWS, define_fold(fold), &[]),
            Self::ScanShortRows(_, fold) => (SCAN_SHORT_ROWS, define_fold(fold), &[]),
            Self::Compress(_, dtype) => (COMPRESS, define_dtype(dtype), &[("PER_THREAD", COMPRESS_DEPTH)]),
            Self::Correlate(_, tile) => (CORRELATE, String::new(), &tile.constants()),
            Self::Tally { fold, dtype, .. } => (TALLY, define_dtype(dtype), &[("IS_MAX", (fold == Fold::Max).into())]),
            Self::Indexing { dtype, rank, is_narrow } => (
                INDEXING,
                define_dtype(dtype) + printer::define_index(is_narrow),
                &[("RANK", rank), ("DEPTH", INDEXING_DEPTH)],
            ),
            Self::Concat { dtype, capacity } => {
                (CONCAT, define_dtype(dtype), &[("PARTS", capacity), ("DEPTH", INDEXING_DEPTH)])
            }
            Self::WarpSort { dtype, depth } => (SORT_WARP, define_dtype(dtype), &[("DEPTH", depth)]),
            Self::BlockSort { dtype, depth } => (SORT_BLOCK, define_dtype(dtype), &[("DEPTH", depth)]),
            Self::RadixSort(pass @ RadixPass { dtype, position, with_indices }) => (
                SORT_RADIX,
                format!("{}using Position = {};\n", define_dtype(dtype), position.name()),
                &[("DEPTH", pass.depth()), ("WITH_INDICES", with_indices.into()), ("MIN_BLOCKS", pass.min_blocks())],
            ),
            Self::Search(dtype) => {
                (SEARCH, define_dtype(dtype), &[("MOST_SAMPLES", SEARCH_SAMPLES), ("DEPTH", INDEXING_DEPTH)])
            }
            Self::TopK(dtype) => (TOP_K, define_dtype(dtype), &[]),
            Self::Sketch(dtype) => (SKETCH, define_dtype(dtype), &[("PAIRS", SKETCH_PAIRS), ("CHUNK", Sketch::CHUNK)]),
            Self::HopperFilter => (
                FILTER_HOPPER,
                String::new(),
                &[
                    ("QUERIES", HopperFilter::QUERIES),
                    ("TILE", HopperFilter::TILE),
                    ("BAND", HopperFilter::BAND),
                    ("CHUNK", Sketch::CHUNK),
                    ("STAGES", HopperFilter::STAGES),
                ],
            ),
            Self::Shortlist => {
                (SHORTLIST, define_dtype(DType::F32), &[("WIDTH", FILTER_WIDTH), ("QUERIES", FILTER_QUERIES)])
            }
            Self::Product(product, dtype) => (product.template(), define_dtype(dtype), &product.constants()[..]),
            Self::Matmul(dtype) => (MATMUL, define_dtype(dtype), &[]),
            Self::TallMatmul(tall) => (
                TALL_MATMUL,
                define_dtype(tall.dtype),
                &[
                    ("K", tall.k),
                    ("N", tall.n),
                    ("WIDTH", tall.width()),
                    ("ROWS", tall.rows()),
                    ("DOWN", tall.rows_by_thread()[1]),
                    ("COLUMN_MAJOR", tall.column_major.into()),
                    ("TRANSPOSED", tall.transposed.into()),
                ],
            ),
            Self::DeepMatmul(deep) => (
                DEEP_MATMUL,
                define_dtype(deep.dtype),
                &[
                    ("M", deep.m),
                    ("N", deep.n),
                    ("STAGE", deep.stage()),
                    ("A_COLUMN_MAJOR", deep.column_major[0].into()),
                    ("B_COLUMN_MAJOR", deep.column_major[1].into()),
                ],
            ),
            Self::Substitute(dtype) => (SUBSTITUTE, define_warp_teams(dtype), &[]),
            Self::SparseMatmul { dtype, is_narrow, lanes, width } => (
                SPARSE,
                define_dtype(dtype) + printer::define_index(is_narrow),
                &[("TILE", SparseMatmul::TILE), ("LANES", lanes), ("WIDTH", width)],
            ),
            Self::Panels(dtype) => (PANELS, define_dtype(dtype), &[]),
            Self::Precision => (PRECISION, String::new(), &[]),
            Self::Staging(dtype) => (STAGING, define_warp_teams(dtype), &[("TILE", STAGING_TILE)]),
            Self::MediumEliminate { dtype, capacity } => {
                (MEDIUM_ELIMINATE, define_warp_teams(dtype), &[("PANEL", panel_width(dtype, capacity))])
            }
            Self::MediumSolve { given, dtype, .. } => {
                (MEDIUM_SOLVE, define_warp_teams(dtype) + &define_given(given) + &define_amplification(dtype), &[])
            }
            Self::MediumEigh { dtype, capacity } => (MEDIUM_EIGH, define_warp_teams(dtype), &[("CAPACITY", capacity)]),
            Self::MediumQr(dtype) => (MEDIUM_QR, define_warp_teams(dtype), &[]),
            Self::MediumSvd(dtype) => (MEDIUM_SVD, define_warp_teams(dtype), &[]),
            Self::Small(small @ SmallKernel { routine, dtype, m, n, k }) => {
                let teams = || define_teams(dtype, small.team(), false);
                let (template, definitions) = match routine {
                    SmallRoutine::Matmul => (SMALL_MATMUL, define_dtype(dtype)),
                    SmallRoutine::Lu | SmallRoutine::Pivots => (SMALL_LU, teams() + &define_amplification(dtype)),
                    SmallRoutine::Cholesky => (SMALL_CHOLESKY, teams()),
                    SmallRoutine::Qr => (SMALL_QR, teams()),
                    SmallRoutine::Eigh => (SMALL_EIGH, teams()),
                    SmallRoutine::Eig => {
                        (SMALL_EIG, define_teams(dtype.double(), small.team(), false) + &define_given(dtype))
                    }
                    SmallRoutine::Svd => (SMALL_SVD, teams()),
                };
                let only_pivots = ("ONLY_PIVOTS", usize::from(routine == SmallRoutine::Pivots));
                (template, definitions, &[("M", m), ("N", n), ("K", k), ("MATRICES", small.per_block()), only_pivots])
            }
        };
        instance.extend(self.load_plan().map(printer::print));
        for (name, value) in [("THREADS", self.threads())].iter().chain(constants) {
            let _ = writeln!(instance, "constexpr int {name} = {value};");
        }
        (template, instance)
    }
}

/// Makes all kernel functions but one into templates, which are never instantiated, and starts that one with
/// `follow_previous_kernel`.
fn single_out(text: &str, function: usize) -> String {
    const OPENING: &str = ", const u64 releases_next) { follow_previous_kernel(releases_next);";
    let mut parts = text.split("\nKERNEL");
    let head = parts.next().unwrap_or_default().to_owned();
    parts.enumerate().fold(head, |text, (number, part)| match number == function {
        true => text + "\nKERNEL" + &part.replacen(") {", OPENING, 1),
        false => text + "\ntemplate <int> __global__ void" + part.split_once(')').unwrap_or_default().1,
    })
}

fn define_dtype(dtype: DType) -> String {
    format!("using T = {};\n", dtype.name())
}

/// The dtype in memory, for a kernel that may work in a wider one.
fn define_given(dtype: DType) -> String {
    format!("using Given = {};\n", dtype.name())
}

fn define_fold(fold: Fold) -> String {
    format!("#define FOLD {}\n", printer::fold_name(fold))
}

/// The definitions that `field.cuh` and `team.cuh` need.
fn define_teams(dtype: DType, team: usize, long_columns: bool) -> String {
    format!(
        "{}constexpr RealOf<T> LEAST_PIVOT = {:e};\n\
         constexpr int TEAM = {team}, LONG_COLUMNS = {long_columns};\n\
         #define ONE_THREAD {}\n",
        define_dtype(dtype),
        Cholesky::least_pivot(dtype),
        team == 1,
    )
}

fn define_warp_teams(dtype: DType) -> String {
    define_teams(dtype, 32, true)
}

/// The definitions that `small/amplification.cuh` and `small/redo.cuh` need.
fn define_amplification(dtype: DType) -> String {
    format!(
        "constexpr RealOf<T> MAX_AMPLIFICATION = {:e};\n\
         constexpr f64 MAX_AMPLIFICATION_IN_DOUBLE = {:e};\n\
         #define REDO_IN_DOUBLE {}\n",
        Solve::max_amplification(dtype),
        Solve::max_amplification(dtype.double()),
        dtype != dtype.double(),
    )
}
