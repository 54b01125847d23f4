//! LU, Cholesky and solves. Large matrices are halved recursively, so that most of the work is matrix products.

use std::ops::Range;

use ndkeel_core::backend::Offer;
use ndkeel_core::backend::job::{Cholesky, Lu, Solve, Triangle, TriangularSolve};
use ndkeel_core::{DType, Result};

use super::JobPlanner;
use super::matmul::Update;
use super::staging::StagingOptions;
use crate::kernel::KernelCall;
use crate::view::DeviceView;

/// The most unknowns that one kernel eliminates or substitutes.
const LEAF: usize = 32;
/// The workgroup size of kernels whose threads each own a system.
const SYSTEM_THREADS: usize = 64;

/// Matrices that are being factored in place.
struct InPlaceFactors {
    dtype: DType,
    given: DeviceView,
    matrices: DeviceView,
    status: DeviceView,
    /// The permutation of the rows for LU, and none for Cholesky.
    rows: Option<DeviceView>,
}

fn halves_of(range: &Range<usize>, leaf: usize) -> [Range<usize>; 2] {
    let middle = range.start + (range.len() / 2).next_multiple_of(leaf);
    [range.start..middle, middle..range.end]
}

impl JobPlanner<'_> {
    pub fn lu(&self, job: &Lu) -> Result<()> {
        let operands = DeviceView::all([&job.a, &job.factors, &job.rows, &job.status])?;
        self.in_batches(&operands, 0, |[a, matrices, rows, status]| {
            self.factor(&InPlaceFactors { dtype: job.a.dtype(), given: a, matrices, status, rows: Some(rows) })
        })
    }

    pub fn cholesky(&self, job: &Cholesky) -> Result<()> {
        let operands = DeviceView::all([&job.a, &job.lower, &job.status])?;
        self.in_batches(&operands, 0, |[a, matrices, status]| {
            self.factor(&InPlaceFactors { dtype: job.a.dtype(), given: a, matrices, status, rows: None })
        })
    }

    fn factor(&self, factors: &InPlaceFactors) -> Result<()> {
        let (InPlaceFactors { dtype, given, matrices, status, rows }, n) = (factors, factors.given.shape()[1]);
        let how = StagingOptions { is_hermitian: rows.is_none(), scales: false };
        if self.stage(*dtype, how, [given, matrices, status])?.has_work {
            self.factor_columns(factors, 0..n)?;
        } else if rows.is_some() {
            // The first panel writes the permutation, which even a failed matrix must have.
            self.factor_panel(factors, 0..0)?;
        }
        self.fill_failed_with_nan(*dtype, status, &[matrices])
    }

    /// InPlaceFactors some columns, from the diagonal down, once the columns before them have been subtracted.
    fn factor_columns(&self, factors: &InPlaceFactors, columns: Range<usize>) -> Result<()> {
        let (InPlaceFactors { dtype, matrices, .. }, n) = (factors, factors.matrices.shape()[1]);
        // One workgroup takes a whole panel, so a tall one should be narrow.
        let leaf = if n > 256 { LEAF / 4 } else { LEAF };
        if columns.len() <= leaf {
            return self.factor_panel(factors, columns);
        }
        let [left, right] = halves_of(&columns, leaf);
        self.factor_columns(factors, left.clone())?;
        let (below, rest) =
            (matrices.block(right.start..n, left.clone()), matrices.block(right.start..n, right.clone()));
        if factors.rows.is_some() {
            let upper = matrices.block(left.clone(), right.clone());
            self.substitute(*dtype, &matrices.block(left.clone(), left), Triangle::UnitLower, &upper)?;
            self.multiply(*dtype, &below, &upper, &rest, Update::Subtract)?;
        } else {
            let mirrored = matrices.block(right.clone(), left).transposed();
            self.multiply(*dtype, &below, &mirrored, &rest, Update::SubtractConjugated)?;
        }
        self.factor_columns(factors, right)
    }

    fn factor_panel(&self, factors: &InPlaceFactors, columns: Range<usize>) -> Result<()> {
        let [count, n] = factors.matrices.dims();
        let panel = |entry| KernelCall::new(&["linalg/panel", "team"], entry, factors.dtype);
        let kernel = match &factors.rows {
            Some(rows) => panel("lu_panel").write("rows", rows),
            None => panel("cholesky_panel").read("a", &factors.given),
        };
        let kernel = kernel
            .write("factors", &factors.matrices)
            .write("status", &factors.status)
            .argument("n", n)
            .argument("first", columns.start)
            .argument("end", columns.end);
        let team = match n {
            ..=8 => 1,
            9..=128 => 32,
            _ => 256,
        };
        self.for_teams(kernel, count, team)
    }

    pub fn triangular_solve(&self, job: &TriangularSolve) -> Result<()> {
        let (a, x) = (DeviceView::numbers(&job.a)?, DeviceView::numbers(&job.x)?);
        self.substitute(job.a.dtype(), &a, job.triangle, &x)
    }

    fn substitute(&self, dtype: DType, a: &DeviceView, triangle: Triangle, x: &DeviceView) -> Result<()> {
        let [batch, n, sides] = x.dims();
        let is_upper = triangle.is_upper();
        if n > LEAF {
            let [top, bottom] = halves_of(&(0..n), LEAF);
            let [first, second] = if is_upper { [bottom, top] } else { [top, bottom] };
            let (known, unknown) = (x.narrowed(1, first.clone()), x.narrowed(1, second.clone()));
            self.substitute(dtype, &a.block(first.clone(), first.clone()), triangle, &known)?;
            self.multiply(dtype, &a.block(second.clone(), first), &known, &unknown, Update::Subtract)?;
            return self.substitute(dtype, &a.block(second.clone(), second), triangle, &unknown);
        }
        self.gpu.limits.tiling(&[batch], &[a, x], usize::MAX)?.tiles().try_for_each(|tile| {
            let kernel = (KernelCall::new(&["linalg/triangular"], "substitute", dtype))
                .read("a", &tile.of(a))
                .write("x", &tile.of(x))
                .argument("n", n)
                .argument("sides", sides)
                .argument("is_upper", is_upper)
                .argument("is_unit", triangle.is_unit());
            self.for_items_in_groups(kernel, tile.0[0].len() * sides, SYSTEM_THREADS)
        })
    }

    /// One kernel for small systems with few right-hand sides.
    pub fn solve(&self, job: &Solve) -> Result<Offer> {
        let (dtype, [_, n, sides]) = (job.a.dtype(), job.x.dims());
        let fits_registers = n <= if dtype.is_complex() { 4 } else { 8 };
        if n > LEAF || sides > if fits_registers { LEAF } else { 4 } {
            return Ok(Offer::Declined);
        }
        let operands = DeviceView::all([&job.a, &job.b, &job.x, &job.status])?;
        self.in_batches(&operands, 0, |[a, b, x, status]| {
            let count = a.shape()[0];
            let solver = |files: &[&'static str], entry| {
                let files = [files, &["linalg/panel", "team"]].concat();
                let kernel = KernelCall::new(&files, entry, dtype).read("a", &a).read("b", &b);
                kernel.write("x", &x).write("status", &status).argument("sides", sides).argument("n", n)
            };
            if !fits_registers {
                return self.for_teams(solver(&["linalg/solve_in_workgroup"], "solve_in_workgroup"), count, LEAF);
            }
            let kernel = if dtype != dtype.double() && self.gpu.adapter.has_f64 {
                solver(&["linalg/redo_in_double", "linalg/solve_in_registers"], "solve_in_registers").with_f64()
            } else {
                solver(&["linalg/solve_in_registers"], "solve_in_registers")
            };
            self.for_items_in_groups(kernel.constant("N", n), count, SYSTEM_THREADS)
        })
        .map(|()| Offer::Taken)
    }
}
