//! Test matrices with a chosen spectrum, after LAPACK's `xLATMS`.

use ndkeel::nalgebra::DMatrix;
use ndkeel::{Complex64, DType};

use super::{Seed, TestArray, Value, by_precision, epsilon};

/// A matrix of any float type, on the host.
pub type Matrix = DMatrix<Complex64>;

/// The Frobenius norm, without overflow or underflow. NaN if any element is.
pub fn frobenius_norm(matrix: &Matrix) -> f64 {
    let largest = matrix.iter().map(|z| z.l1_norm()).fold(f64::MIN_POSITIVE, f64::max);
    largest * matrix.iter().map(|z| z.unscale(largest).norm_sqr()).sum::<f64>().sqrt()
}

/// The symmetry of a test matrix. Hermitian ones are defined by their lower triangle, and the rest is noise that
/// must not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Structure {
    General,
    Hermitian,
    PositiveDefinite,
}

/// The singular values or eigenvalues of a test matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spectrum {
    /// Whatever independent entries give.
    Random,
    /// Falling geometrically from 1 to √ε.
    Graded,
    /// Falling geometrically by this factor in all.
    Conditioned(u16),
    /// Each value is 1 or ½.
    Clustered,
    /// Half of the values, rounded down, are zero.
    Deficient,
    Zero,
    /// Of rank one, with equal entries.
    Ones,
    /// Diagonal, and backwards if general, so that elimination must pivot.
    Diagonal,
    /// Random, with entries whose squares overflow.
    Huge,
    /// Random, with entries whose squares underflow.
    Tiny,
}

pub fn generate(dtype: DType, shape: &[usize], structure: Structure, spectrum: Spectrum, seed: Seed) -> TestArray {
    let (batch, &[m, n]) = shape.split_last_chunk().expect("matrices have two axes");
    let count = if m * n == 0 { 0 } else { batch.iter().product() };
    let extreme = by_precision(dtype, 1e25, 1e200);
    let scale = match spectrum {
        Spectrum::Huge => extreme,
        Spectrum::Tiny => 1.0 / extreme,
        _ => 1.0,
    };
    let mut values = Vec::with_capacity(count * m * n);
    for index in 0..count {
        let recipe = MatrixRecipe { dtype, structure, spectrum, seed: seed.at(index) };
        let matrix = recipe.matrix(m, n);
        values.extend((0..m * n).map(|k| {
            let (i, j) = (k / n, k % n);
            let noise = match structure {
                Structure::General => Complex64::ZERO,
                _ if i < j => Complex64::new(7.0, -3.0),
                _ => Complex64::new(0.0, f64::from(i == j)),
            };
            Value::from((matrix[(i, j)] + noise) * scale).cast(dtype)
        }));
    }
    TestArray::new(dtype, shape, values)
}

struct MatrixRecipe {
    dtype: DType,
    structure: Structure,
    spectrum: Spectrum,
    seed: Seed,
}

impl MatrixRecipe {
    fn matrix(&self, m: usize, n: usize) -> Matrix {
        let is_general = self.structure == Structure::General;
        match self.spectrum {
            Spectrum::Zero => Matrix::zeros(m, n),
            Spectrum::Ones => Matrix::from_element(m, n, Complex64::ONE),
            Spectrum::Diagonal => Matrix::from_fn(m, n, |i, j| {
                let on_diagonal = if is_general { i + j + 1 == m.min(n) } else { i == j };
                (f64::from(on_diagonal) * self.value(i, m.min(n))).into()
            }),
            Spectrum::Random | Spectrum::Huge | Spectrum::Tiny => {
                let entries = self.random(m, n, 0);
                match self.structure {
                    Structure::PositiveDefinite => &entries * entries.adjoint() + Matrix::identity(n, n),
                    _ => entries,
                }
            }
            Spectrum::Graded | Spectrum::Conditioned(_) | Spectrum::Clustered | Spectrum::Deficient => {
                let rank = m.min(n);
                let mut left = self.random(m, rank, 0).qr().q();
                let right = if is_general { self.random(n, rank, 1).qr().q() } else { left.clone() };
                for (index, mut column) in left.column_iter_mut().enumerate() {
                    column.scale_mut(self.value(index, rank));
                }
                left * right.adjoint()
            }
        }
    }

    fn value(&self, index: usize, count: usize) -> f64 {
        let fraction = index as f64 / (count - 1).max(1) as f64;
        let magnitude = match self.spectrum {
            Spectrum::Graded => epsilon(self.dtype).powf(fraction / 2.0),
            Spectrum::Conditioned(ratio) => f64::from(ratio).powf(-fraction),
            Spectrum::Deficient if index >= count.div_ceil(2) => 0.0,
            Spectrum::Deficient => 1.0 - fraction,
            _ => [1.0, 0.5][index % 2],
        };
        if self.structure == Structure::Hermitian && index % 3 == 1 { -magnitude } else { magnitude }
    }

    fn random(&self, m: usize, n: usize, stream: usize) -> Matrix {
        Matrix::from_fn(m, n, |i, j| {
            let hash = self.seed.at(stream).at(i * n + j);
            Complex64::new(hash.centred(), if self.dtype.is_complex() { hash.at(0).centred() } else { 0.0 })
        })
    }
}
