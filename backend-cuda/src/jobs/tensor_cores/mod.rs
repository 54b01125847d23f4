//! Products of floats in our own kernels for Hopper's tensor cores. See `product/doubles.cu` and `product/halves.cu`.

mod halves;
mod plan;

use ndkeel_core::backend::{Memory, Offer};
use ndkeel_core::{ErrorKind, Result};

use self::plan::{Method, Plan};
use crate::CudaBackend;
use crate::kernel::signatures::{self, InnerCut};
use crate::kernel::{Divisor, Kernel, ProductKernel, Storage, THREADS, reals_in};
use crate::operand::{Matrices, MatrixLayout, TempBuffer};

/// Scratch that a product can do without, since cuBLAS needs none.
fn if_room(memory: &Memory, bytes: usize) -> Result<Option<TempBuffer>> {
    match (bytes <= spare_bytes(memory)).then(|| TempBuffer::new(memory, bytes)).transpose() {
        Err(error) if error.kind() == ErrorKind::OutOfMemory => Ok(None),
        outcome => outcome,
    }
}

/// Half of the room is left to other threads, and to the rest of a loop's step.
fn spare_bytes(memory: &Memory) -> usize {
    memory.stats().room() / 2
}

fn steps_along(a: &MatrixLayout) -> usize {
    (a.columns * a.dtype.size()).div_ceil(ProductKernel::STEP_BYTES)
}

fn cut_of(a: &Matrices, b: &Matrices, parts: usize) -> InnerCut {
    InnerCut { rows: a.rows, columns: b.columns, inner: a.columns, steps: steps_along(a), parts: Divisor(parts) }
}

impl CudaBackend {
    /// Declines where cuBLAS is faster, or where there is no room for scratch.
    pub(super) fn multiply_on_tensor_cores(
        &self,
        memory: &Memory,
        factors @ [a, b]: [Matrices; 2],
        out: &Matrices,
    ) -> Result<Offer> {
        let suits_card = self.kernels.native_architecture() == Some(90) && self.has_fast_doubles;
        let plan = suits_card.then(|| Plan::fastest(&a, &b, self.multiprocessors)).flatten();
        let Some(Plan { method, parts }) = plan else { return Ok(Offer::Declined) };
        let multiply = |pieces: &Matrices| match method {
            Method::Halves => self.multiply_in_halves(memory, factors, pieces),
            Method::Doubles { columns, transposed } => {
                self.multiply_in_doubles(memory, factors, pieces, columns, transposed).map(|()| Offer::Taken)
            }
        };
        if parts == 1 {
            return multiply(out);
        }
        let strides = [out.rows * out.columns, out.columns, 1].map(usize::cast_signed);
        let layout = MatrixLayout { count: out.count * parts, strides, ..**out };
        let Some(buffer) = if_room(memory, layout.span_bytes())? else { return Ok(Offer::Declined) };
        let pieces = buffer.as_matrices(layout);
        let offer = multiply(&pieces)?;
        if offer == Offer::Taken {
            self.add_parts(memory, &pieces, out)?;
        }
        Ok(offer)
    }

    /// `out` has a row-major matrix for each part of each product.
    fn multiply_in_doubles(
        &self,
        memory: &Memory,
        [a, b]: [Matrices; 2],
        out: &Matrices,
        columns: usize,
        transposed: bool,
    ) -> Result<()> {
        let [a, b, out] = if transposed { [b, a, *out].map(|it| it.transposed()) } else { [a, b, *out] };
        let kernel = Kernel::Product(ProductKernel::Doubles { left: Storage::of(&a), columns, transposed }, a.dtype);
        let (down, across) = (a.rows.div_ceil(ProductKernel::PANEL), (b.columns * reals_in(a.dtype)).div_ceil(columns));
        let (cut, blocks) = (cut_of(&a, &b, out.count / a.count), out.count * down * across);
        let arguments = signatures::multiply_doubles { a, b, out, cut, down: Divisor(down), across: Divisor(across) };
        // SAFETY: the kernel is compiled for the layouts of `a` and `out`, and the sizes are those of the matrices.
        unsafe { self.kernels.get(&kernel, memory)?.launch([blocks, 1], arguments) }
    }

    fn add_parts(&self, memory: &Memory, pieces: &Matrices, out: &Matrices) -> Result<()> {
        let (parts, size) = (pieces.count / out.count, out.rows * out.columns * reals_in(out.dtype));
        let (total, log_lanes) = (out.count * size, (parts / 4).clamp(1, 32).ilog2());
        let (pieces, size, blocks) = (pieces.ptr(), Divisor(size), (total << log_lanes).div_ceil(THREADS));
        let arguments =
            signatures::add_parts { pieces, parts, size, total, log_lanes: log_lanes.into(), out: out.ptr() };
        let kernel = self.kernels.get(&Kernel::Product(ProductKernel::AddParts, out.dtype.real()), memory)?;
        // SAFETY: both are dense, and the sizes are theirs.
        unsafe { kernel.launch([blocks, 1], arguments) }
    }
}
