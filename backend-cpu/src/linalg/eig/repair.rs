//! Eigenvectors for known eigenvalues, by inverse iteration on the Hessenberg form.

use faer::dyn_stack::{DynArray, MemStack, StackReq};
use faer::linalg::evd::hessenberg::{hessenberg_in_place, hessenberg_in_place_scratch};
use faer::linalg::householder::{
    apply_block_householder_sequence_on_the_left_in_place_scratch as reflection_scratch,
    apply_block_householder_sequence_on_the_left_in_place_with_conj as reflect,
};
use faer::{Conj, MatMut, MatRef, Par};
use num_complex::Complex64;

use crate::linalg::field::{Field, normalise, scale};

/// A solution is scaled down whenever an element passes this.
const LARGE: f64 = 1e100;

/// `a = Q H Qᴴ`, where `H` is zero below its first subdiagonal. Matrices are column-major.
pub struct Hessenberg<'a> {
    n: usize,
    /// `H`, and below it the reflectors of `Q`.
    packed: &'a [Complex64],
    factors: DynArray<'a, Complex64>,
    /// The `R` of `H − value I`, row-major.
    triangle: DynArray<'a, Complex64>,
    /// Pivots are raised to this, which is within the error of the eigenvalues.
    least_pivot: f64,
    stack: &'a mut MemStack,
}

impl<'a> Hessenberg<'a> {
    pub fn requirement(n: usize, par: Par) -> StackReq {
        let reduction = hessenberg_in_place_scratch::<Complex64>(n, 1, par, Default::default());
        let [factors, triangle] = [n - 1, n * n].map(StackReq::new::<Complex64>);
        factors.and(triangle).and(reduction.or(reflection_scratch::<Complex64>(n - 1, 1, 1)))
    }

    /// Reduces `a` in place.
    pub fn of(a: &'a mut [Complex64], n: usize, par: Par, stack: &'a mut MemStack) -> Self {
        let least_pivot = f64::EPSILON * length(a);
        let (mut factors, stack) = stack.make_with(n - 1, |_| Complex64::ZERO);
        let (triangle, stack) = stack.make_with(n * n, |_| Complex64::ZERO);
        let row = MatMut::from_column_major_slice_mut(&mut factors, 1, n - 1);
        hessenberg_in_place(MatMut::from_column_major_slice_mut(a, n, n), row, par, stack, Default::default());
        Self { n, packed: a, factors, triangle, least_pivot, stack }
    }

    /// The `vector` that `a − value I` shrinks most. Different `seed`s give independent ones, where there are several.
    pub fn find_vector(&mut self, value: Complex64, seed: usize, vector: &mut [Complex64]) {
        self.triangulate(value);
        let (n, r) = (self.n, &*self.triangle);
        for (i, element) in vector.iter_mut().enumerate() {
            *element = (((i + 1) * (seed + 1)) as f64).powi(2).sin().into();
        }
        // With `H − value I = G R`, a step on `Rᴴ R` converges at once, even for a defective eigenvalue.
        substitute(vector, 0..n, |i| 0..i, |i, j| r[j * n + i].conj());
        substitute(vector, (0..n).rev(), |i| i + 1..n, |i, j| r[i * n + j]);
        reflect(
            MatRef::from_column_major_slice(self.packed, n, n).submatrix(1, 0, n - 1, n - 1),
            MatRef::from_column_major_slice(&self.factors, 1, n - 1),
            Conj::No,
            MatMut::from_column_major_slice_mut(&mut vector[1..], n - 1, 1),
            Par::Seq,
            self.stack,
        );
    }

    /// Makes the `R` of `H − value I`, by Givens rotations.
    fn triangulate(&mut self, value: Complex64) {
        let (n, r) = (self.n, &mut *self.triangle);
        for (i, row) in r.chunks_exact_mut(n).enumerate() {
            (i.saturating_sub(1)..n).for_each(|j| row[j] = self.packed[j * n + i]);
            row[i] -= value;
        }
        for i in 0..n {
            let (upper, lower) = r[i * n + i..].split_at_mut(n - i);
            if let Some(lower) = lower.get_mut(i..n).filter(|lower| lower[0] != Complex64::ZERO) {
                let mut direction = [upper[0], lower[0]];
                make_unit(&mut direction);
                let [c, s] = direction;
                for (x, y) in upper.iter_mut().zip(lower) {
                    (*x, *y) = (c.conj() * *x + s.conj() * *y, c * *y - s * *x);
                }
            }
            if upper[0].norm() < self.least_pivot {
                upper[0] = self.least_pivot.into();
            }
        }
    }
}

/// Replaces `x` by a multiple of the solution of a triangular system, whose row `i` needs the unknowns `known(i)`.
fn substitute(
    x: &mut [Complex64],
    rows: impl Iterator<Item = usize>,
    known: impl Fn(usize) -> std::ops::Range<usize>,
    element: impl Fn(usize, usize) -> Complex64,
) {
    for i in rows {
        x[i] = (x[i] - known(i).map(|j| element(i, j) * x[j]).sum::<Complex64>()) / element(i, i);
        if x[i].magnitude() > LARGE {
            normalise(x);
        }
    }
}

/// The Euclidean norm of elements that are not far from 1.
pub fn length(values: &[Complex64]) -> f64 {
    values.iter().map(Complex64::norm_sqr).sum::<f64>().sqrt()
}

/// Scales `vector` to length 1. A zero vector becomes NaN.
pub fn make_unit(vector: &mut [Complex64]) {
    normalise(vector);
    scale(vector, length(vector).recip());
}
