//! General eigenproblems that are too large for our own kernel, by cuSOLVER.
//!
//! Matrices are balanced on the host, where cuSOLVER does part of its own work too. They are solved in double
//! precision, as NumPy does: a value can lose every digit in single precision, and nothing cheap shows that.

use ndkeel_core::backend::balance::{Balance, Checksum, Elements, times_power_of_two};
use ndkeel_core::backend::job::Eig;
use ndkeel_core::backend::{Status, host};
use ndkeel_core::{Complex32, Complex64, DType, Result};

use super::staging::{InputForm, OutputForm};
use crate::operand::{Matrices, TempMatrices};
use crate::vendor::Precision;
use crate::{CudaBackend, limits};

impl CudaBackend {
    pub(super) fn large_eig(&self, job: &Eig) -> Result<()> {
        let ([count, n, _], dtype, complex) = (job.a.dims(), job.a.dtype(), job.values.dtype());
        limits::at_most(n, limits::EIG_SIZE, "rows")?;
        let temp = |dtype, shape| TempMatrices::new(job.memory, dtype, shape);
        let if_wanted = |dtype, shape| job.vectors.is_some().then(|| temp(dtype, shape)).transpose();
        let (values, vectors) = (temp(complex, [count, n, 1])?, if_wanted(dtype, [count, n, n])?);
        let staged = self.stage(&job.a, InputForm::default(), &job.status, job.memory)?;
        // Room for one problem at a time, in double precision.
        let (work, work_values) = (temp(dtype.double(), [1, n, n])?, temp(complex.double(), [1, n, 1])?);
        let work_vectors = if_wanted(dtype.double(), [1, n, n])?;
        let [values, work, work_values] = [&values, &work, &work_values].map(TempMatrices::view);
        let [vectors, work_vectors] = [&vectors, &work_vectors].map(|temp| temp.as_ref().map(TempMatrices::view));
        for index in 0..count {
            let (balance, checksum) = self.balance(&staged.work().slice(index, 1), &work)?;
            let info = staged.infos().slice(index, 1);
            self.solver(job.memory)?.eig(job.memory, &work, &work_values, work_vectors.as_ref(), &info)?;
            let spectrum = self.fetch(&work_values)?;
            if !checksum.admits((0..n).map(|i| spectrum.get(i, 0))) {
                self.upload_dense(&info, bytemuck::bytes_of(&1i32))?;
            }
            let value = |i, _| times_power_of_two(spectrum.get(i, 0), balance.exponent());
            self.fill(&values.slice(index, 1), &value)?;
            if let Some((found, vectors)) = work_vectors.zip(vectors) {
                let packed = restored(&balance, &spectrum, self.fetch(&found)?);
                self.fill(&vectors.slice(index, 1), &|i, j| packed.get(i, j))?;
            }
        }
        staged.write_status(Status::NoConvergence)?;
        staged.write(&values, OutputForm::ALL, &job.values)?;
        vectors.iter().zip(&job.vectors).try_for_each(|(vectors, out)| staged.write(vectors, OutputForm::ALL, out))
    }

    /// Writes a balanced copy of one matrix. Returns how to undo that, and the checksum for the copy's eigenvalues.
    fn balance(&self, given: &Matrices, balanced: &Matrices) -> Result<(Balance, Checksum)> {
        let (given, n) = (self.fetch(given)?, given.rows);
        let a = &|i, j| given.get(i, j);
        let balance = Balance::new(a, n, true);
        let written = self.fill(balanced, &|i, j| balance.element(a, i, j))?;
        Ok((balance, Checksum::of(&|i, j| written.get(i, j), n, given.dtype.limits().epsilon)))
    }

    fn fetch(&self, matrix: &Matrices) -> Result<HostCopy> {
        let mut host = HostCopy::like(matrix)?;
        self.download_dense(&mut host.bytes, matrix)?;
        Ok(host)
    }

    /// Writes one matrix on the device, and returns a copy of what it wrote.
    fn fill(&self, matrix: &Matrices, elements: Elements) -> Result<HostCopy> {
        let mut host = HostCopy::like(matrix)?;
        (0..matrix.columns).for_each(|j| (0..matrix.rows).for_each(|i| host.set(i, j, elements(i, j))));
        self.upload_dense(matrix, &host.bytes)?;
        Ok(host)
    }
}

/// Undoes the `balance` in vectors that are packed as in LAPACK.
fn restored(balance: &Balance, spectrum: &HostCopy, mut packed: HostCopy) -> HostCopy {
    let (n, mut j) = (packed.rows, 0);
    let mut vector = vec![Complex64::ZERO; n];
    while j < n {
        // The two columns of a conjugate pair must keep their proportion.
        let is_pair = !packed.dtype.is_complex() && spectrum.get(j, 0).im > 0.0 && j + 1 < n;
        let imag = |i| Complex64::new(0.0, if is_pair { packed.get(i, j + 1).re } else { 0.0 });
        balance.restore(&|i| packed.get(i, j) + imag(i), &mut vector);
        for (i, &element) in vector.iter().enumerate() {
            packed.set(i, j, element);
            if is_pair {
                packed.set(i, j + 1, element.im.into());
            }
        }
        j += 1 + usize::from(is_pair);
    }
    packed
}

/// A dense, column-major matrix of any float dtype, in host memory.
struct HostCopy {
    bytes: Vec<u8>,
    dtype: DType,
    precision: Precision,
    rows: usize,
}

impl HostCopy {
    fn like(matrix: &Matrices) -> Result<Self> {
        let (dtype, rows) = (matrix.dtype, matrix.rows);
        Ok(Self { bytes: host::zeros(matrix.span_bytes())?, dtype, precision: Precision::of(dtype)?, rows })
    }

    fn get(&self, i: usize, j: usize) -> Complex64 {
        let (size, mut parts) = (self.dtype.size(), [0; 16]);
        parts[..size].copy_from_slice(&self.bytes[(j * self.rows + i) * size..][..size]);
        let [narrow, _]: [Complex32; 2] = bytemuck::cast(parts);
        match self.precision {
            Precision::Single => Complex64::new(narrow.re.into(), narrow.im.into()),
            Precision::Double => bytemuck::cast(parts),
        }
    }

    /// A real matrix takes the real part.
    #[expect(clippy::cast_possible_truncation, reason = "results are rounded to the matrix's own precision")]
    fn set(&mut self, i: usize, j: usize, value: Complex64) {
        let (size, narrow) = (self.dtype.size(), Complex32::new(value.re as f32, value.im as f32));
        let parts = match self.precision {
            Precision::Single => bytemuck::bytes_of(&narrow),
            Precision::Double => bytemuck::bytes_of(&value),
        };
        self.bytes[(j * self.rows + i) * size..][..size].copy_from_slice(&parts[..size]);
    }
}
