//! Gets matrices ready for NVIDIA's routines, and their results back. See `staging.cu`.

use std::ffi::CStr;

use ndkeel_core::backend::job::Svd;
use ndkeel_core::backend::{Memory, Status, View};
use ndkeel_core::{DType, Result};

use crate::CudaBackend;
use crate::driver::{Address, NULL};
use crate::kernel::{Kernel, STAGING_TILE, THREADS};
use crate::operand::{Divisor, Matrices, Scratch, Words, address_of, parameters};

/// How a routine wants its input.
#[derive(Clone, Copy, Default)]
pub struct Form {
    /// Only the lower triangle counts.
    pub hermitian: bool,
    /// Scaled so that the largest element is near 1.
    pub scaled: bool,
    /// Columns of zeros to the right, for a result that is wider than the input.
    pub extra_columns: usize,
}

impl Form {
    pub const SCALED: Self = Self { hermitian: false, scaled: true, extra_columns: 0 };
}

/// The part of a result that is kept. The rest becomes zero.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    All,
    /// All of it, conjugated.
    Conjugate,
    Lower,
    Upper,
}

/// Whether a result carries the input's scale.
#[derive(Clone, Copy, PartialEq)]
pub enum Scale {
    OfInput,
    None,
}

/// A batch on its way through a routine.
pub struct Staged<'a> {
    /// Finite and column-major, for the routine to overwrite.
    pub work: Matrices,
    /// An `i32` for each matrix, for the routine's code.
    pub codes: Matrices,
    peaks: Address,
    status: Address,
    backend: &'a CudaBackend,
    memory: &'a Memory,
    _held: [Scratch; 3],
}

impl CudaBackend {
    pub(super) fn stage<'a>(&'a self, a: &View, form: Form, status: &View, memory: &'a Memory) -> Result<Staged<'a>> {
        let a = Matrices::of(a)?;
        let (wide, held_work) = Matrices::scratch(memory, a.dtype, [a.count, a.rows, a.columns + form.extra_columns])?;
        let (codes, held_codes) = Matrices::scratch(memory, DType::I32, [a.count, 1, 1])?;
        let held_peaks = Scratch::new(memory, a.count * 8)?;
        let (work, peaks) = (Matrices { columns: a.columns, ..wide }, held_peaks.address);
        self.context.zero(peaks, a.count * 8)?;
        self.context.zero(codes.address, a.count * 4)?;
        if form.extra_columns > 0 {
            self.context.zero(wide.address, a.count * wide.rows * wide.columns * a.dtype.size())?;
        }
        self.in_squares(c"measure", &a, memory, &parameters![a, form.hermitian, peaks])?;
        self.in_squares(c"stage", &a, memory, &parameters![a, work, form.hermitian, form.scaled, peaks])?;
        let (status, held) = (address_of(status)?, [held_work, held_codes, held_peaks]);
        Ok(Staged { work, codes, peaks, status, backend: self, memory, _held: held })
    }

    /// Launches a block for each square of `shape`.
    fn in_squares(&self, entry: &'static CStr, shape: &Matrices, memory: &Memory, rest: &Words) -> Result<()> {
        let [down, across] = [shape.rows, shape.columns].map(|len| len.div_ceil(STAGING_TILE));
        let words = parameters![Divisor(down), Divisor(across), shape.rows, shape.columns, *rest];
        self.kernels.get(&Kernel::Staging(shape.dtype), memory)?.launch(entry, [shape.count * down * across, 1], &words)
    }

    /// Launches a thread for each of `count` things.
    fn in_threads(
        &self,
        entry: &'static CStr,
        dtype: DType,
        count: usize,
        memory: &Memory,
        words: &Words,
    ) -> Result<()> {
        self.kernels.get(&Kernel::Staging(dtype), memory)?.launch(entry, [count.div_ceil(THREADS), 1], words)
    }

    /// The address of each member, as batched routines take them.
    pub(super) fn list_members(&self, matrices: &Matrices, memory: &Memory) -> Result<(Matrices, Scratch)> {
        let (list, held) = Matrices::scratch(memory, DType::U64, [matrices.count, 1, 1])?;
        let words = parameters![matrices.address, matrices.strides[0], matrices.count, list.address];
        self.in_threads(c"list_members", matrices.dtype, matrices.count, memory, &words)?;
        Ok((list, held))
    }
}

impl Staged<'_> {
    /// Writes the statuses, with `failure` for a code that is not zero. Comes before `publish`.
    pub fn judge(&self, failure: Status) -> Result<()> {
        let words = parameters![self.peaks, self.codes.address, failure as usize, self.work.count, self.status];
        self.backend.in_threads(c"judge", self.work.dtype, self.work.count, self.memory, &words)
    }

    /// Fills `out` from the top left of `result`, which may be `out` itself.
    pub fn publish(&self, result: &Matrices, part: Part, scale: Scale, out: &View) -> Result<()> {
        let out = Matrices::of(out)?;
        let diagonals = match part {
            Part::All | Part::Conjugate => [isize::MIN, isize::MAX],
            Part::Lower => [isize::MIN, 0],
            Part::Upper => [0, isize::MAX],
        };
        let peaks = if scale == Scale::OfInput { self.peaks } else { NULL };
        self.backend.in_squares(
            c"publish",
            &out,
            self.memory,
            &parameters![*result, out, diagonals[..], part == Part::Conjugate, peaks, self.status],
        )
    }

    /// Judges and publishes an SVD whose values are in their place already. `vh` is taken as `vh_part` says.
    pub fn publish_svd(&self, job: &Svd, [u, vh]: [Matrices; 2], vh_part: Part) -> Result<()> {
        self.judge(Status::NoConvergence)?;
        self.publish(&Matrices::of(&job.values)?, Part::All, Scale::OfInput, &job.values)?;
        let Some([u_out, vh_out]) = &job.vectors else { return Ok(()) };
        self.publish(&u, Part::All, Scale::None, u_out)?;
        self.publish(&vh, vh_part, Scale::None, vh_out)
    }

    /// From the row exchanges of an LU factorization, `i32` or `i64`, to the order of the rows.
    pub fn publish_rows(&self, exchanges: &Matrices, rows: &View) -> Result<()> {
        let is_wide = exchanges.dtype == DType::I64;
        let words = parameters![exchanges.address, is_wide, Divisor(exchanges.rows), rows.size(), address_of(rows)?];
        self.backend.in_threads(c"trace_rows", self.work.dtype, rows.size(), self.memory, &words)
    }
}
