//! The kernels in `product/`, and their geometry.

use ndkeel_core::DType;

use super::THREADS;
use super::signatures::{self, Template};
use crate::operand::Matrices;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ProductKernel {
    /// For the left factor, and the transpose of the right one.
    Split([Storage; 2]),
    /// Leaves the tensor cores so many times in each step.
    Halves {
        rounds: usize,
    },
    /// For tiles of so many real `columns`: 8, 16 or 32.
    Doubles {
        left: Storage,
        columns: usize,
        transposed: bool,
    },
    AddParts,
    Integers,
    /// For sums of at most so many `terms`, a multiple of 4.
    Shallow {
        terms: usize,
    },
    /// For `[m, k, n]`.
    Rows([usize; 3]),
}

/// How a factor lies in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Storage {
    pub column_major: bool,
    /// Whether it consists of whole, aligned packs of 16 bytes.
    pub is_packed: bool,
}

impl Storage {
    pub fn of(factor: &Matrices) -> Self {
        let ([batch_stride, row_stride, column_stride], width) = (factor.strides, 16 / factor.dtype.size());
        let column_major = column_stride != 1;
        let (run, stride) = if column_major { (factor.rows, column_stride) } else { (factor.columns, row_stride) };
        let are_whole = [run, stride.unsigned_abs(), batch_stride.unsigned_abs()].iter().all(|len| len % width == 0);
        Self { column_major, is_packed: are_whole && factor.ptr().is_aligned_to(16) }
    }
}

impl ProductKernel {
    /// The rows of a tile on tensor cores, and for `Halves` its real columns too.
    pub const PANEL: usize = 128;
    /// The bytes of each row that a step along the inner axis covers.
    pub const STEP_BYTES: usize = 128;
    /// The widest tile of `Doubles`.
    pub const MAX_COLUMNS: usize = 32;
    /// The side of a tile of `Integers`.
    pub const SIDE: usize = 64;
    /// The steps that shared memory holds at once.
    const HALVES_STAGES: usize = 6;
    const DOUBLES_STAGES: usize = 2;

    /// The blocks of `Doubles` that share a multiprocessor.
    pub fn doubles_at_once(columns: usize) -> usize {
        if columns < Self::MAX_COLUMNS { 4 } else { 3 }
    }

    /// The rows and columns of a tile of `Shallow`.
    pub fn shallow_tile(dtype: DType) -> [usize; 2] {
        [Self::PANEL, 32 * 16 / dtype.size()]
    }

    pub fn threads(self) -> usize {
        match self {
            Self::Split(_) => 512,
            Self::Halves { .. } => 384,
            Self::Doubles { .. } => Self::PANEL,
            Self::AddParts | Self::Integers | Self::Shallow { .. } | Self::Rows(_) => THREADS,
        }
    }

    /// Each kernel asserts that this is enough.
    pub(super) fn shared_bytes(self) -> usize {
        let step = Self::PANEL * Self::STEP_BYTES;
        match self {
            Self::Halves { .. } => Self::HALVES_STAGES * (2 * step + 18 * Self::PANEL),
            Self::Doubles { columns, .. } => Self::DOUBLES_STAGES * (step + 16 * Self::PANEL) + 512 * columns,
            Self::Split(_) | Self::AddParts | Self::Integers | Self::Shallow { .. } | Self::Rows(_) => 0,
        }
    }

    pub(super) fn is_for_hopper(self) -> bool {
        matches!(self, Self::Split(_) | Self::Halves { .. } | Self::Doubles { .. })
    }

    pub(super) fn template(self) -> &'static Template {
        match self {
            Self::Split(_) => signatures::SPLIT_FACTORS,
            Self::Halves { .. } => signatures::MULTIPLY_HALVES,
            Self::Doubles { .. } => signatures::MULTIPLY_DOUBLES,
            Self::AddParts => signatures::ADD_PARTS,
            Self::Integers => signatures::MULTIPLY_INTEGERS,
            Self::Shallow { .. } => signatures::MULTIPLY_SHALLOW,
            Self::Rows(_) => signatures::MULTIPLY_ROWS,
        }
    }

    pub(super) fn constants(self) -> Vec<(&'static str, usize)> {
        let shared = ("SHARED_BYTES", self.shared_bytes());
        match self {
            Self::Split([a, b]) => vec![
                ("A_COLUMN_MAJOR", a.column_major.into()),
                ("A_IS_PACKED", a.is_packed.into()),
                ("B_COLUMN_MAJOR", b.column_major.into()),
                ("B_IS_PACKED", b.is_packed.into()),
            ],
            Self::Doubles { left, columns, transposed } => vec![
                ("COLUMN_MAJOR", left.column_major.into()),
                ("IS_PACKED", left.is_packed.into()),
                ("COLUMNS", columns),
                ("TRANSPOSED", transposed.into()),
                ("STAGES", Self::DOUBLES_STAGES),
                ("MIN_BLOCKS", Self::doubles_at_once(columns)),
                shared,
            ],
            Self::Halves { rounds } => vec![("ROUNDS", rounds), ("STAGES", Self::HALVES_STAGES), shared],
            Self::Shallow { terms } => vec![("K", terms), ("ROWS", Self::PANEL)],
            Self::Integers => vec![("SIDE", Self::SIDE)],
            Self::Rows([m, k, n]) => vec![("M", m), ("K", k), ("N", n)],
            Self::AddParts => Vec::new(),
        }
    }
}

/// The real numbers in an element.
pub fn reals_in(dtype: DType) -> usize {
    if dtype.is_complex() { 2 } else { 1 }
}
