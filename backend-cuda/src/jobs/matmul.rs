//! Matrix products.

use ndkeel_core::Result;
use ndkeel_core::backend::job::Matmul;
use ndkeel_core::backend::{Memory, Offer};

use crate::kernel::signatures::{self, Tiling};
use crate::kernel::{DeepProduct, Divisor, Kernel, ProductKernel, SmallKernel, SmallRoutine, THREADS, TallProduct};
use crate::operand::{Matrices, MatrixLayout, TempBuffer};
use crate::vendor::VendorBug;
use crate::{CudaBackend, limits};

/// A product of sums this short, and of at most [`TINY_WORK`] terms in all, takes little more than its launch.
const SHORT_SUM: usize = 16;
const TINY_WORK: usize = 1 << 20;
/// From this many matrices on, a kernel for their very size is worth compiling.
const SPECIALISED_FROM: usize = 32;
/// The longest row of a small matrix that a thread handles alone.
const SHORT_ROW_BYTES: usize = 32;
/// The longest column of a right factor that a thread keeps in registers.
const SHALLOW_BYTES: usize = 64;
/// From this many rows and columns on, a product of integers fills enough of a tile.
const TILED_FROM: usize = 16;
/// From this many rows in a batch of tall matrices, a kernel for their width is worth compiling.
const TALL_FROM: usize = 8192;
/// A warp for each product fills the device from this many on. With fewer, the sums must be at most [`SHALLOW`] long.
const DEEP_FROM: usize = 768;
const SHALLOW: usize = 512;
/// A product with a vector is left to a reduction if its sums have at least so many terms, and its matrices at least
/// [`LARGE_MATRIX`] elements.
const LONG_ROW: usize = 64;
const LARGE_MATRIX: usize = 1 << 20;
/// The most memory that the copies of a broadcast operand take.
const MAX_COPY_BYTES: usize = 16 << 20;

/// The kernel that is compiled for this product's size, if the matrices are small and many enough for one.
fn specialised(job: &Matmul) -> Option<SmallKernel> {
    let ([count, m, n], k) = (job.out.dims(), job.a.shape()[2]);
    SmallKernel::new(SmallRoutine::Matmul, job.a.dtype(), [m, n, k]).filter(|_| count >= SPECIALISED_FROM)
}

/// Whether a thread can take a row of each of these small products, straight from memory.
fn have_short_rows(all @ [a, ..]: [Matrices; 3]) -> bool {
    let suits = |it: &Matrices| {
        let is_short = it.columns <= 8 && it.columns * it.dtype.size() <= SHORT_ROW_BYTES;
        is_short && it.transposed().is_dense() && it.ptr().is_aligned_to(SHORT_ROW_BYTES)
    };
    // With fewer rows, too few threads would share each right factor.
    all.iter().all(suits) && a.columns <= 2 * a.rows
}

/// The kernel for `a b`, if its sums are short, its results are many, and they fill over half of a tile's sides.
fn shallow(a: &Matrices, b: &Matrices) -> Option<ProductKernel> {
    let ([rows, columns], terms) = (ProductKernel::shallow_tile(a.dtype), a.columns.next_multiple_of(4));
    let is_large = 2 * a.rows > rows && 2 * b.columns > columns && a.count * a.rows * b.columns >= LARGE_MATRIX;
    (is_large && terms * a.dtype.size() <= SHALLOW_BYTES).then_some(ProductKernel::Shallow { terms })
}

/// The kernel for `a b`, if `a` is tall and `b` is small.
fn tall(a: &Matrices, b: &Matrices, out: &Matrices, transposed: bool) -> Option<TallProduct> {
    let tall = TallProduct { dtype: a.dtype, k: a.columns, n: b.columns, column_major: a.strides[2] != 1, transposed };
    let is_aligned = out.ptr().address().is_multiple_of((tall.width() * a.dtype.size()) as u64);
    let is_tall = a.rows > SmallKernel::LIMIT && a.count * a.rows >= TALL_FROM;
    Some(tall).filter(|tall| is_tall && is_aligned && tall.fits())
}

/// The kernel for `aᵀ b`, if the results are small and many.
fn deep(a: &Matrices, b: &Matrices) -> Option<DeepProduct> {
    let column_major = [a, b].map(|factor| factor.strides[2] != 1);
    let are_many = a.count >= if a.rows <= SHALLOW { SPECIALISED_FROM } else { DEEP_FROM };
    Some(DeepProduct { dtype: a.dtype, m: a.columns, n: b.columns, column_major }).filter(|it| are_many && it.fits())
}

/// A reduction reads a large matrix at the speed of memory, and cuBLAS's product with a vector does not.
pub fn prefers_reduction(job: &Matmul) -> bool {
    let k = job.a.shape()[2];
    specialised(job).is_none() && k >= LONG_ROW && job.out.size().saturating_mul(k) >= LARGE_MATRIX
}

impl CudaBackend {
    pub(crate) fn run_matmul(&self, job: &Matmul) -> Result<()> {
        let (a, b, product) = (Matrices::of(&job.a)?, Matrices::of(&job.b)?, Matrices::of(&job.out)?);
        if !a.dtype.is_half() && self.multiply_in_own_kernel(job, [a, b], &product)? == Offer::Taken {
            return Ok(());
        }
        let is_broadcast = product.count > 1 && (a.strides[0] == 0 || b.strides[0] == 0);
        if is_broadcast && VendorBug::BroadcastOperand.is_present(self.context.architecture())? {
            return self.multiply_copies(job.memory, [a, b], &product);
        }
        self.blas(job.memory)?.matmul(&a, &b, &product)
    }

    /// Declines the products of floats at which cuBLAS is faster.
    fn multiply_in_own_kernel(&self, job: &Matmul, factors @ [a, b]: [Matrices; 2], out: &Matrices) -> Result<Offer> {
        let (memory, is_real) = (job.memory, a.dtype.is_float() && !a.dtype.is_complex());
        if a.columns <= SHORT_SUM && job.out.size().saturating_mul(a.columns) <= TINY_WORK {
            self.multiply_by_element(memory, factors, out)?;
        } else if let Some(small) = specialised(job) {
            self.multiply_small(memory, small, factors, out)?;
        } else if a.dtype.is_integer() && a.rows.min(b.columns) < TILED_FROM {
            self.multiply_by_element(memory, factors, out)?;
        } else if a.dtype.is_integer() {
            self.multiply_in_tiles(memory, ProductKernel::Integers, [ProductKernel::SIDE; 2], factors, out)?;
        } else if is_real && self.multiply_thin(memory, factors, out)? == Offer::Taken {
        } else if let Some(shallow) = shallow(&a, &b).filter(|_| is_real) {
            self.multiply_in_tiles(memory, shallow, ProductKernel::shallow_tile(a.dtype), factors, out)?;
        } else {
            return self.multiply_on_tensor_cores(memory, factors, out);
        }
        Ok(Offer::Taken)
    }

    fn multiply_small(&self, memory: &Memory, small: SmallKernel, [a, b]: [Matrices; 2], out: &Matrices) -> Result<()> {
        let (batch, rows, sizes) = (out.count, out.count * out.rows, [a.rows, a.columns, b.columns]);
        if have_short_rows([a, b, *out]) {
            let kernel = self.kernels.get(&Kernel::Product(ProductKernel::Rows(sizes), a.dtype), memory)?;
            let arguments = signatures::multiply_rows { a: a.ptr(), b: b.ptr(), out: out.ptr(), rows };
            // SAFETY: the kernel is compiled for these sizes, and the batches are dense and aligned.
            return unsafe { kernel.launch([rows.div_ceil(THREADS), 1], arguments) };
        }
        let (kernel, blocks) = (self.kernels.get(&Kernel::Small(small), memory)?, batch.div_ceil(small.per_block()));
        // SAFETY: the kernel is compiled for these sizes.
        unsafe { kernel.launch([blocks, 1], signatures::small_matmul { batch, a, b, out: out.ptr() }) }
    }

    /// Launches a kernel that has a block for each `tile` of the result.
    fn multiply_in_tiles(
        &self,
        memory: &Memory,
        kernel: ProductKernel,
        tile: [usize; 2],
        [a, b]: [Matrices; 2],
        out: &Matrices,
    ) -> Result<()> {
        let (rows, columns, inner) = (a.rows, b.columns, a.columns);
        let [down, across] = [rows.div_ceil(tile[0]), columns.div_ceil(tile[1])].map(Divisor);
        let (grid, launcher) =
            ([out.count * down.0 * across.0, 1], self.kernels.get(&Kernel::Product(kernel, a.dtype), memory)?);
        let (b, out, tiling) = (b.transposed(), out.ptr(), Tiling { down, across, rows, columns });
        // SAFETY: the sizes are those of the matrices, and the tiles are the kernel's.
        unsafe {
            if kernel == ProductKernel::Integers {
                launcher.launch(grid, signatures::multiply_integers { a, b, out, tiling, inner })
            } else {
                launcher.launch(grid, signatures::multiply_shallow { a, b, out, tiling, inner })
            }
        }
    }

    fn multiply_by_element(&self, memory: &Memory, [a, b]: [Matrices; 2], out: &Matrices) -> Result<()> {
        let (rows, columns, size) = (Divisor(out.rows), Divisor(out.columns), out.count * out.rows * out.columns);
        let kernel = self.kernels.get(&Kernel::Matmul(a.dtype), memory)?;
        let arguments = signatures::matmul { a, b, out: out.ptr(), rows, columns, inner: a.columns, size };
        // SAFETY: the sizes are those of the matrices.
        unsafe { kernel.launch([size.div_ceil(THREADS), 1], arguments) }
    }

    /// Takes the real products that have two short sides, which leave cuBLAS's tiles mostly padding.
    fn multiply_thin(&self, memory: &Memory, [a, b]: [Matrices; 2], product: &Matrices) -> Result<Offer> {
        let (batch, out) = (product.count, product.ptr());
        for (a, b, transposed) in [(a, b, false), (b.transposed(), a.transposed(), true)] {
            if let Some(tall) = tall(&a, &b, product, transposed) {
                let (kernel, tiles) =
                    (self.kernels.get(&Kernel::TallMatmul(tall), memory)?, a.rows.div_ceil(tall.rows()));
                let arguments = signatures::tall_matmul { a, b, out, rows: a.rows, tiles: Divisor(tiles) };
                // SAFETY: the kernel is compiled for these factors' short sides and layout, and `out` is aligned.
                return unsafe { kernel.launch([batch * tiles, 1], arguments) }.map(|()| Offer::Taken);
            }
        }
        let a = a.transposed();
        let Some(deep) = deep(&a, &b) else { return Ok(Offer::Declined) };
        let kernel = self.kernels.get(&Kernel::DeepMatmul(deep), memory)?;
        let arguments = signatures::deep_matmul { batch, a, b, out, rows: a.rows };
        // SAFETY: the kernel is compiled for these factors' short sides and layouts.
        unsafe { kernel.launch([batch.div_ceil(DeepProduct::PER_BLOCK), 1], arguments) }.map(|()| Offer::Taken)
    }

    /// Multiplies in runs, in which each product has its own copy of a broadcast operand. No stride is negative.
    fn multiply_copies(&self, memory: &Memory, operands: [Matrices; 2], out: &Matrices) -> Result<()> {
        let step_of = |operand: &Matrices| operand.slice(0, 1).span_bytes().next_multiple_of(256);
        let bytes: usize = operands.iter().filter(|operand| operand.strides[0] == 0).map(step_of).sum();
        let run = (MAX_COPY_BYTES.min(memory.stats().room() / 2) / bytes).clamp(1, out.count);
        let copies_of = |operand: &Matrices| -> Result<_> {
            if operand.strides[0] != 0 || run == 1 {
                return Ok(None);
            }
            let (step, buffer) = (step_of(operand), TempBuffer::new(memory, run * step_of(operand))?);
            let mut layout = MatrixLayout { count: run, ..**operand };
            layout.strides[0] = (step / operand.dtype.size()).cast_signed();
            let copies = buffer.as_matrices(layout);
            // SAFETY: the buffer has `run` steps, each of which holds the operand's span.
            unsafe {
                self.context.copy(copies.ptr(), operand.ptr(), operand.span_bytes())?;
                for made in std::iter::successors(Some(1), |made| Some(2 * made)).take_while(|&made| made < run) {
                    self.context.copy(copies.ptr_at(made), copies.ptr(), made.min(run - made) * step)?;
                }
            }
            Ok(Some((buffer, layout)))
        };
        let copies = [copies_of(&operands[0])?, copies_of(&operands[1])?];
        let mut blas = self.blas(memory)?;
        limits::runs(out.count, run).try_for_each(|(first, count)| {
            let [a, b] = [0, 1].map(|side| match &copies[side] {
                Some((buffer, layout)) => buffer.as_matrices(*layout).slice(0, count),
                None => operands[side].slice(first, count),
            });
            blas.matmul(&a, &b, &out.slice(first, count))
        })
    }
}
