//! Eigenvalues and eigenvectors of general matrices, always computed in 64 bits.
//!
//! faer does not balance, and does not report an iteration that fails. Its vectors overflow on long Jordan chains,
//! and are wrong for conjugate pairs that are close or small. So matrices are balanced here, every vector's residual is
//! measured, and those that fail are found again by inverse iteration.

mod repair;
mod solver;

use ndkeel_core::backend::{Status, job};
use ndkeel_core::{DType, Result};
use num_complex::Complex64;
use num_traits::{Float, NumCast, ToPrimitive};

use self::solver::EigSolver;
use super::batch::{BatchOutputs, BatchWork};
use super::field::{Field, all_finite};
use crate::dispatch::with_type;
use crate::raw::{DenseOutput, Input};

pub fn eig(
    job: &job::Eig,
    a: Input,
    values: DenseOutput,
    vectors: Option<DenseOutput>,
    status: DenseOutput,
) -> Result<()> {
    let ([count, n, _], dtype, has_vectors) = (job.a.dims(), job.a.dtype(), vectors.is_some());
    let outputs = BatchOutputs::new(status, [values, vectors.unwrap_or_default()]);
    let load: fn(Input, usize, &mut [Complex64]) = with_type!(dtype, T in floats => load_widened::<T>);
    let (store_values, store_vectors) = (store_as(dtype.complex())?, store_as(dtype)?);
    BatchWork::new(count, [n, n, 4 * n + 256]).run(outputs, &|indices, outputs, par| {
        let mut solver = EigSolver::new(job.memory, n, !dtype.is_complex(), has_vectors, par)?;
        outputs.fill(indices, |index, [values, vectors]| {
            load(a, index, &mut solver.matrix);
            if !all_finite(&solver.matrix) {
                return Err(Status::NonFinite);
            }
            solver.solve()?;
            store_values(values, &|place| solver.value(place));
            store_vectors(vectors, &|place| solver.packed_vector(place / n, place % n));
            Ok(())
        })
    })
}

/// Copies one matrix to `target` in column-major order.
fn load_widened<T: Field>(a: Input, index: usize, target: &mut [Complex64]) {
    let matrix = a.matrix::<T>(index);
    for (place, wide) in target.iter_mut().enumerate() {
        let parts = matrix[(place % matrix.nrows(), place / matrix.nrows())].parts();
        let part = |which: usize| parts.get(which).and_then(ToPrimitive::to_f64).unwrap_or(0.0);
        *wide = Complex64::new(part(0), part(1));
    }
}

/// Fills one matrix's output, if it is wanted, with the value for each place. A real output takes the real parts.
type Store = fn(DenseOutput, &dyn Fn(usize) -> Complex64);

fn store_as(dtype: DType) -> Result<Store> {
    fn store<T: Field>(out: DenseOutput, value: &dyn Fn(usize) -> Complex64) {
        for (place, element) in out.into_elements::<T>().chunks_exact_mut(1).enumerate() {
            let wide = value(place);
            for (part, &wide) in bytemuck::cast_slice_mut::<_, T::Part>(element).iter_mut().zip(wide.parts()) {
                *part = NumCast::from(wide).unwrap_or_else(Float::nan);
            }
        }
    }
    Ok(with_type!(dtype, T in floats => store::<T>))
}
