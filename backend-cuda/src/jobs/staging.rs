//! Prepares matrices for a factorization by cuSOLVER or a medium kernel, and writes its results back. See `staging.cu`.

use ndkeel_core::backend::job::{Eigh, Svd};
use ndkeel_core::backend::{Memory, Status, View};
use ndkeel_core::{DType, Result};

use crate::CudaBackend;
use crate::driver::DevicePtr;
use crate::error::ensure;
use crate::kernel::signatures::{self, Tiling};
use crate::kernel::{Divisor, Kernel, Launcher, STAGING_TILE, THREADS};
use crate::operand::{Matrices, TempBuffer, TempMatrices, ptr_of};

/// The form in which a routine wants its input.
#[derive(Clone, Copy, Default)]
pub struct InputForm {
    /// Only the lower triangle counts.
    pub hermitian: bool,
    /// Scaled so that the largest element is near 1.
    pub scaled: bool,
    /// Each element is perturbed by about its last bit.
    pub dithered: bool,
    /// Columns of zeros to the right, for a result that is wider than the input.
    pub extra_columns: usize,
}

impl InputForm {
    pub const SCALED: Self = Self { hermitian: false, scaled: true, dithered: false, extra_columns: 0 };
}

/// The changes that are made to a result as it is written out.
#[derive(Clone, Copy)]
pub struct OutputForm<'a> {
    /// The lowest and the highest diagonal that are kept. The rest becomes zero.
    diagonals: [isize; 2],
    /// Whether the input's scale is restored.
    scaled: bool,
    conjugated: bool,
    /// A permutation for each matrix, as a row of `i32`: the place to which each column goes.
    places: Option<&'a TempMatrices>,
}

impl OutputForm<'_> {
    pub const ALL: Self = Self { diagonals: [isize::MIN, isize::MAX], scaled: false, conjugated: false, places: None };
    pub const LOWER: Self = Self { diagonals: [isize::MIN, 0], ..Self::ALL };
    pub const SCALED_UPPER: Self = Self { diagonals: [0, isize::MAX], scaled: true, ..Self::ALL };
}

/// A batch of matrices on its way through a routine.
pub struct StagedBatch<'a> {
    /// The copies, with their extra columns.
    padded: TempMatrices,
    columns: usize,
    infos: TempMatrices,
    /// An `f64` for each matrix: its largest element, or infinity if one is not finite.
    maxima: TempBuffer,
    status: DevicePtr<'a>,
    backend: &'a CudaBackend,
    memory: &'a Memory,
}

/// The grid with a block for each tile of these matrices, and the kernel argument that describes it.
fn tiles_of(matrices: &Matrices) -> ([usize; 2], Tiling) {
    let (rows, columns) = (matrices.rows, matrices.columns);
    let [down, across] = [rows, columns].map(|len| len.div_ceil(STAGING_TILE));
    ([matrices.count * down * across, 1], Tiling { down: Divisor(down), across: Divisor(across), rows, columns })
}

/// The grid with at least so many threads.
fn threads(count: usize) -> [usize; 2] {
    [count.div_ceil(THREADS), 1]
}

impl CudaBackend {
    pub(super) fn stage<'a>(
        &'a self,
        a: &View,
        form: InputForm,
        status: &View<'a>,
        memory: &'a Memory,
    ) -> Result<StagedBatch<'a>> {
        let (a, InputForm { hermitian, scaled, dithered, extra_columns }) = (Matrices::of(a)?, form);
        ensure(
            status.dtype() == DType::U32 && status.size() == a.count && status.is_contiguous(),
            "each matrix has a status",
        )?;
        let staged = StagedBatch {
            padded: TempMatrices::new(memory, a.dtype, [a.count, a.rows, a.columns + extra_columns])?,
            columns: a.columns,
            infos: TempMatrices::new(memory, DType::I32, [a.count, 1, 1])?,
            maxima: TempBuffer::new(memory, a.count * size_of::<f64>())?,
            status: ptr_of(status)?,
            backend: self,
            memory,
        };
        staged.maxima.zero(&self.context)?;
        staged.infos.buffer.zero(&self.context)?;
        if extra_columns > 0 {
            staged.padded.buffer.zero(&self.context)?;
        }
        let (kernel, (grid, tiling)) = (staged.kernel(a.dtype)?, tiles_of(&a));
        let (work, maxima) = (staged.work(), staged.maxima.ptr());
        // SAFETY: the tiles cover `a`, `work` has its shape, and `maxima` has an entry for each matrix.
        unsafe {
            kernel.launch(grid, signatures::find_max_abs { tiling, a, hermitian, maxima })?;
            kernel.launch(grid, signatures::stage_input { tiling, a, work, hermitian, scaled, dithered, maxima })?;
        }
        Ok(staged)
    }

    pub(super) fn download_dense(&self, to: &mut [u8], from: &Matrices) -> Result<()> {
        ensure(from.is_dense() && from.span_bytes() == to.len(), "a download covers dense matrices")?;
        // SAFETY: the matrices fill exactly that range.
        unsafe { self.transfers.download(to, from.ptr()) }
    }

    pub(super) fn upload_dense(&self, to: &Matrices, from: &[u8]) -> Result<()> {
        ensure(to.is_dense() && to.span_bytes() == from.len(), "an upload covers dense matrices")?;
        // SAFETY: the matrices fill exactly that range.
        unsafe { self.transfers.upload(to.ptr(), from) }
    }

    /// The address of each matrix, as batched routines take them.
    pub(super) fn list_addresses(&self, matrices: &Matrices, memory: &Memory) -> Result<TempMatrices> {
        let (first, stride, batch) = (matrices.ptr(), matrices.strides[0], matrices.count);
        let list = TempMatrices::new(memory, DType::U64, [batch, 1, 1])?;
        let kernel = self.kernels.get(&Kernel::Staging(matrices.dtype), memory)?;
        let addresses = list.buffer.ptr();
        // SAFETY: the kernel writes only the list, which has an entry for each matrix.
        unsafe { kernel.launch(threads(batch), signatures::list_addresses { first, stride, batch, addresses })? };
        Ok(list)
    }
}

impl<'a> StagedBatch<'a> {
    /// The copies of the input: finite and column-major, for the routine to overwrite.
    pub fn work(&self) -> Matrices<'_> {
        self.first_columns(self.columns)
    }

    /// The copies with another width, which may take in the extra columns.
    pub fn first_columns(&self, columns: usize) -> Matrices<'_> {
        self.padded.view().first_columns(columns)
    }

    /// An `i32` for each matrix, which starts as zero, for the routine's `info` code.
    pub fn infos(&self) -> Matrices<'_> {
        self.infos.view()
    }

    fn kernel(&self, dtype: DType) -> Result<Launcher<'a>> {
        self.backend.kernels.get(&Kernel::Staging(dtype), self.memory)
    }

    /// Writes the statuses, with `failure` for an `info` that is not zero. Must come before any result is written.
    pub fn write_status(&self, failure: Status) -> Result<()> {
        let (maxima, infos, failure, status) = (self.maxima.ptr(), self.infos().ptr(), failure as u64, self.status);
        let (kernel, batch) = (self.kernel(self.work().dtype)?, self.work().count);
        // SAFETY: each array has an entry for each matrix.
        unsafe { kernel.launch(threads(batch), signatures::write_status { maxima, infos, failure, batch, status }) }
    }

    /// Sets the `info` of each Cholesky factor of `a` that has a pivot too small to trust.
    pub fn check_pivots(&self, a: &View) -> Result<()> {
        let (a, lower, infos) = (Matrices::of(a)?, self.work(), self.infos().ptr());
        let shape = |matrices: &Matrices| (matrices.dtype, matrices.count, matrices.rows, matrices.columns);
        ensure(shape(&a) == shape(&lower) && a.rows == a.columns, "a Cholesky factor has the shape of its matrix")?;
        let (kernel, n, size) = (self.kernel(a.dtype)?, Divisor(a.rows), a.count * a.rows);
        // SAFETY: the kernel reads the diagonals of both batches, and `infos` has an entry for each matrix.
        unsafe { kernel.launch(threads(size), signatures::check_pivots { a, lower, n, size, infos }) }
    }

    /// Whether the routine succeeded for every matrix, and left orthonormal columns in [`work`](Self::work). Sets the
    /// `info` of each matrix for which it did not. Waits for the device.
    pub fn probe_orthonormal(&self) -> Result<bool> {
        let (v, flag) = (self.work(), TempBuffer::new(self.memory, size_of::<i32>())?);
        flag.zero(&self.backend.context)?;
        let (batch, rows, columns, tiles) = (v.count, v.rows, v.columns, v.rows.div_ceil(STAGING_TILE));
        let (product, kernel) = (TempMatrices::new(self.memory, v.dtype, [batch, rows, 1])?, self.kernel(v.dtype)?);
        let (y, infos, any_failed) = (product.buffer.ptr(), self.infos().ptr(), flag.ptr());
        let multiply = signatures::probe_product { v, rows, columns, tiles: Divisor(tiles), y };
        let check = signatures::probe_check { v, rows, columns: Divisor(columns), batch, y, infos, any_failed };
        // SAFETY: the sizes are those of `v`, `y` has a column for each matrix, and `infos` an entry.
        unsafe {
            kernel.launch([batch * tiles, 1], multiply)?;
            kernel.launch(threads(batch * columns * 32), check)?;
        }
        let mut any_failed = [0; size_of::<i32>()];
        // SAFETY: the flag has that size.
        unsafe { self.backend.transfers.download(&mut any_failed, flag.ptr())? };
        Ok(any_failed == [0; _])
    }

    /// Fills `out` from the top left of `result`, or with NaN for a matrix that failed.
    pub fn write(&self, result: &Matrices, form: OutputForm, out: &View) -> Result<()> {
        self.write_to(*result, form, Matrices::of(out)?)
    }

    fn write_to(&self, work: Matrices, form: OutputForm, out: Matrices) -> Result<()> {
        let OutputForm { diagonals: [lowest_diagonal, highest_diagonal], scaled, conjugated, places } = form;
        let places = places.map(TempMatrices::view);
        let fits = work.dtype == out.dtype && work.rows >= out.rows && work.columns >= out.columns;
        let counts_agree = [work.count, out.count] == [self.work().count; 2];
        let places_agree = places.is_none_or(|places| (places.count, places.columns) == (out.count, out.columns));
        ensure(fits && counts_agree && places_agree, "a result covers its output")?;
        let (maxima, status) = (if scaled { self.maxima.ptr() } else { DevicePtr::NULL }, self.status);
        let ((grid, tiling), places) = (tiles_of(&out), places.map_or(DevicePtr::NULL, |places| places.ptr()));
        let arguments = signatures::write_result {
            tiling,
            work,
            out,
            lowest_diagonal,
            highest_diagonal,
            conjugated,
            maxima,
            status,
            places,
        };
        // SAFETY: the tiles cover `out`, which `work` covers too, and `places` permutes the columns of `out`.
        unsafe { self.kernel(out.dtype)?.launch(grid, arguments) }
    }

    /// Writes the statuses, and each matrix's row of `values` in sorted order. Returns the place of each value.
    fn write_spectrum(&self, values: &Matrices, descending: bool, out: &View) -> Result<TempMatrices> {
        let dtype = self.work().dtype;
        ensure(values.dtype == dtype.real() && values.rows == 1 && values.is_dense(), "values lie in dense rows")?;
        self.write_status(Status::NoConvergence)?;
        let order = TempMatrices::new(self.memory, DType::I32, [values.count, 1, values.columns])?;
        let (n, size, places) = (Divisor(values.columns), values.count * values.columns, order.buffer.ptr());
        let arguments = signatures::rank_values { values: values.ptr(), n, size, descending, places };
        // SAFETY: both arrays are dense, with `size` elements.
        unsafe { self.kernel(dtype)?.launch(threads(size), arguments)? };
        let form = OutputForm { scaled: true, places: Some(&order), ..OutputForm::ALL };
        self.write_to(*values, form, Matrices::of(out)?.transposed())?;
        Ok(order)
    }

    /// Writes all outputs of an `eigh` whose eigenvectors are in [`work`](Self::work).
    pub fn write_eigh(&self, job: &Eigh, values: &Matrices) -> Result<()> {
        let order = self.write_spectrum(values, false, &job.values)?;
        let sorted = OutputForm { places: Some(&order), ..OutputForm::ALL };
        job.vectors.iter().try_for_each(|vectors| self.write(&self.work(), sorted, vectors))
    }

    /// Writes all outputs of an SVD. `v` has the right vectors in its columns, which are to be `conjugated` or not.
    pub fn write_svd(&self, job: &Svd, [u, values, v]: [&Matrices; 3], conjugated: bool) -> Result<()> {
        let order = self.write_spectrum(values, true, &job.values)?;
        let Some([u_out, vh_out]) = &job.vectors else { return Ok(()) };
        let sorted = OutputForm { places: Some(&order), ..OutputForm::ALL };
        self.write(u, sorted, u_out)?;
        self.write_to(*v, OutputForm { conjugated, ..sorted }, Matrices::of(vh_out)?.transposed())
    }

    /// Turns the row exchanges of an LU factorization into the order of the rows.
    pub fn write_rows(&self, pivots: &TempMatrices, out: &View) -> Result<()> {
        let (pivots, size) = (pivots.view(), out.size());
        let fits = [pivots.dtype, out.dtype()] == [DType::I64; 2] && pivots.count * pivots.rows == size;
        ensure(fits && out.is_contiguous(), "each row has a pivot")?;
        let arguments =
            signatures::pivots_to_rows { pivots: pivots.ptr(), n: Divisor(pivots.rows), size, rows: ptr_of(out)? };
        // SAFETY: both arrays are dense, with `size` elements.
        unsafe { self.kernel(self.work().dtype)?.launch(threads(size), arguments) }
    }
}
