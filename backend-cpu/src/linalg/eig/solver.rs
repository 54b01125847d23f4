//! One eigenproblem at a time: balance, iterate, and check.

use bytemuck::cast_slice_mut;
use faer::diag::DiagMut;
use faer::linalg::evd::{ComputeEigenvectors, EvdParams, evd_cplx, evd_real, evd_scratch};
use faer::linalg::matmul::matmul;
use faer::traits::ComplexField;
use faer::{Accum, MatMut, MatRef, Par, Spec};
use ndkeel_core::Result;
use ndkeel_core::backend::balance::{Balance, Checksum, exponent_of, times_power_of_two};
use ndkeel_core::backend::{Memory, Status};
use num_complex::Complex64;

use super::repair::{Hessenberg, length, make_unit};
use crate::linalg::batch::{MatrixOutcome, Workspace};
use crate::linalg::field::{dither, largest, scale};
use crate::raw::ScratchSlice;

/// Complex matrices are scaled up by this power of two. Where a product underflows, faer's complex rotation puts 1
/// in the place of an element.
const COMPLEX_EXPONENT: i32 = 400;

/// The ways to iterate that are tried in turn, until one succeeds.
#[derive(Clone, Copy, PartialEq, Eq)]
enum EigAttempt {
    Balanced,
    /// This and the later attempts take one shift or pair at a time. faer's iteration with many can lose five digits.
    Unblocked,
    /// The elements are moved by their last bits.
    Dithered,
    /// Balancing only permutes. Now and then, its scaling costs the vectors more accuracy than it gains the values.
    Unscaled,
}

impl EigAttempt {
    fn parameters<T: ComplexField>(self) -> Spec<EvdParams, T> {
        let mut parameters = Spec::<EvdParams, T>::default();
        if self != Self::Balanced {
            parameters.schur.blocking_threshold = usize::MAX;
        }
        parameters
    }
}

/// The working space for eigenproblems of one size. Its matrices are dense and column-major.
pub struct EigSolver {
    /// The input, over `2^matrix_exponent`. Once it has been balanced, its largest element is brought near 1.
    pub matrix: ScratchSlice<Complex64>,
    matrix_exponent: i32,
    /// The eigenvalues, over `2^values_exponent`. They may be far smaller than the elements.
    values: ScratchSlice<Complex64>,
    values_exponent: i32,
    /// With `is_real`, only the first vector of a conjugate pair is kept.
    vectors: Option<ScratchSlice<Complex64>>,
    work: ScratchSlice<Complex64>,
    line: ScratchSlice<Complex64>,
    residuals: ScratchSlice<f64>,
    workspace: Workspace,
    is_real: bool,
    par: Par,
}

impl EigSolver {
    pub fn new(memory: &Memory, n: usize, is_real: bool, with_vectors: bool, par: Par) -> Result<Self> {
        let (no, wanted) = (ComputeEigenvectors::No, with_vectors.then_some(ComputeEigenvectors::Yes));
        let iteration = match is_real {
            true => evd_scratch::<f64>(n, no, wanted.unwrap_or(no), par, Default::default()),
            false => evd_scratch::<Complex64>(n, no, wanted.unwrap_or(no), par, Default::default()),
        };
        let requirement = if with_vectors { iteration.or(Hessenberg::requirement(n, par)) } else { iteration };
        Ok(Self {
            matrix: ScratchSlice::new(memory, n * n)?,
            matrix_exponent: 0,
            values: ScratchSlice::new(memory, n)?,
            values_exponent: 0,
            vectors: with_vectors.then(|| ScratchSlice::new(memory, n * n)).transpose()?,
            work: ScratchSlice::new(memory, n * n)?,
            line: ScratchSlice::new(memory, n)?,
            residuals: ScratchSlice::new(memory, n)?,
            workspace: Workspace::new(memory, requirement)?,
            is_real,
            par,
        })
    }

    pub fn solve(&mut self) -> MatrixOutcome {
        self.matrix_exponent = 0;
        let others = [EigAttempt::Unblocked, EigAttempt::Dithered, EigAttempt::Unscaled];
        others
            .into_iter()
            .fold(self.attempt(EigAttempt::Balanced), |outcome, next| outcome.or_else(|_| self.attempt(next)))
    }

    pub fn value(&self, place: usize) -> Complex64 {
        times_power_of_two(self.values[place], self.values_exponent)
    }

    /// An element of the vectors, in the form that the job asks for.
    pub fn packed_vector(&self, row: usize, column: usize) -> Complex64 {
        let vectors = self.vectors.as_deref().unwrap_or_default();
        let at = |column: usize| vectors[column * self.values.len() + row];
        if self.is_second_of_pair(column) { at(column - 1).im.into() } else { at(column) }
    }

    fn is_second_of_pair(&self, column: usize) -> bool {
        self.is_real && self.values[column].im < 0.0
    }

    fn attempt(&mut self, attempt: EigAttempt) -> MatrixOutcome {
        let (n, matrix) = (self.values.len(), &*self.matrix);
        let a = &|i: usize, j: usize| matrix[j * n + i];
        let (balance, exponent) =
            (Balance::new(a, n, attempt != EigAttempt::Unscaled), if self.is_real { 0 } else { COMPLEX_EXPONENT });
        self.work.iter_mut().enumerate().for_each(|(place, it)| *it = balance.element(a, place % n, place / n));
        if attempt == EigAttempt::Dithered {
            dither(&mut self.work);
        }
        scale(&mut self.work, 2f64.powi(exponent));
        self.values_exponent = self.matrix_exponent + balance.exponent() - exponent;
        let checksum = Checksum::of(&|i, j| self.work[j * n + i], n, f64::EPSILON);

        let peak = exponent_of(largest(&self.matrix).into()).unwrap_or(0);
        self.matrix.iter_mut().for_each(|element| *element = times_power_of_two(*element, -peak));
        self.matrix_exponent += peak;

        if self.is_real { self.iterate_real(&balance, attempt) } else { self.iterate_complex(&balance, attempt) }?;
        if !checksum.admits(self.values.iter().copied()) {
            return Err(Status::NoConvergence);
        }
        let unit = f64::EPSILON * length(&self.matrix) * (4.0 + (self.values.len() as f64).sqrt());
        if !self.check_residuals(2.0 * unit) {
            self.repair(2.0 * unit);
            if !self.check_residuals(16.0 * unit) {
                return Err(Status::NoConvergence);
            }
        }
        Ok(())
    }

    fn iterate_complex(&mut self, balance: &Balance, attempt: EigAttempt) -> MatrixOutcome {
        let n = self.values.len();
        // An iteration that fails leaves values unwritten.
        self.values.fill(f64::NAN.into());
        evd_cplx(
            MatRef::from_column_major_slice(&self.work, n, n),
            DiagMut::from_slice_mut(&mut self.values),
            None,
            self.vectors.as_mut().map(|vectors| MatMut::from_column_major_slice_mut(vectors, n, n)),
            self.par,
            self.workspace.stack(),
            attempt.parameters(),
        )
        .map_err(|_| Status::NoConvergence)?;
        for vector in self.vectors.iter_mut().flat_map(|vectors| vectors.chunks_exact_mut(n)) {
            self.line.copy_from_slice(vector);
            balance.restore(&|i| self.line[i], vector);
        }
        Ok(())
    }

    fn iterate_real(&mut self, balance: &Balance, attempt: EigAttempt) -> MatrixOutcome {
        let (n, parts) = (self.values.len(), cast_slice_mut::<_, f64>(&mut self.work));
        (0..n * n).for_each(|place| parts[place] = parts[2 * place]);
        let (matrix, packed) = parts.split_at_mut(n * n);
        let (real, imag) = cast_slice_mut::<_, f64>(&mut self.line).split_at_mut(n);
        real.fill(f64::NAN);
        imag.fill(0.0);
        evd_real(
            MatRef::from_column_major_slice(matrix, n, n),
            DiagMut::from_slice_mut(real),
            DiagMut::from_slice_mut(imag),
            None,
            self.vectors.is_some().then(|| MatMut::from_column_major_slice_mut(packed, n, n)),
            self.par,
            self.workspace.stack(),
            attempt.parameters(),
        )
        .map_err(|_| Status::NoConvergence)?;
        for j in 0..n {
            let before = j.checked_sub(1).map(|before| self.values[before]).filter(|before| before.im > 0.0);
            self.values[j] = before.map_or(Complex64::new(real[j], imag[j].abs()), |before| before.conj());
            let starts_pair = self.values[j].im > 0.0;
            if starts_pair && j + 1 == n {
                return Err(Status::NoConvergence);
            }
            if let Some(vectors) = &mut self.vectors {
                let imag = |i: usize| if starts_pair { packed[(j + 1) * n + i] } else { 0.0 };
                balance.restore(&|i| Complex64::new(packed[j * n + i], imag(i)), &mut vectors[j * n..][..n]);
            }
        }
        Ok(())
    }

    /// Gives the vectors length 1, and says whether each `‖a v − λ v‖` is within `limit`.
    fn check_residuals(&mut self, limit: f64) -> bool {
        let (n, Some(vectors)) = (self.values.len(), &mut self.vectors) else { return true };
        vectors.chunks_exact_mut(n).for_each(make_unit);
        let [a, v] = [&self.matrix, &*vectors].map(|matrix| MatRef::from_column_major_slice(matrix, n, n));
        let products = MatMut::from_column_major_slice_mut(&mut self.work, n, n);
        matmul(products, Accum::Replace, a, v, Complex64::ONE, self.par);
        for (j, (product, vector)) in self.work.chunks_exact_mut(n).zip(vectors.chunks_exact(n)).enumerate() {
            let value = times_power_of_two(self.values[j], self.values_exponent - self.matrix_exponent);
            product.iter_mut().zip(vector).for_each(|(product, element)| *product -= value * element);
            self.residuals[j] = length(product);
        }
        (0..n).all(|j| self.is_second_of_pair(j) || self.residuals[j] <= limit)
    }

    /// Finds again, by inverse iteration, each vector whose residual is not within `limit`.
    fn repair(&mut self, limit: f64) {
        let (n, Some(vectors)) = (self.values.len(), &mut self.vectors) else { return };
        self.work.copy_from_slice(&self.matrix);
        let mut form = Hessenberg::of(&mut self.work, n, self.par, self.workspace.stack());
        for (j, vector) in vectors.chunks_exact_mut(n).enumerate() {
            if !self.residuals[j].le(&limit) {
                form.find_vector(
                    times_power_of_two(self.values[j], self.values_exponent - self.matrix_exponent),
                    j,
                    vector,
                );
            }
        }
    }
}
