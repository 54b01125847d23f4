//! One cycle of restarted GMRES. It is preconditioned on the right, and so minimises the true residual.
//!
//! The device grows the basis, and the host solves the small least-squares problem by Givens rotations.

use super::arnoldi::Arnoldi;
use super::cycle::Cycle;
use crate::base::{Complex64, Result, Scalar};
use crate::runtime::Tensor;

const DEFAULT_BASIS_SIZE: usize = 20;

pub(super) fn minimal_residual(cycle: &Cycle) -> Result<(Tensor, usize)> {
    let space = cycle.space;
    let capacity = cycle.options.basis_size.unwrap_or(DEFAULT_BASIS_SIZE).min(space.size).min(cycle.most);
    let arnoldi = Arnoldi::new(space, capacity)?;
    arnoldi.basis.at(0, 0).write(cycle.rhs.term())?;
    let mut fit = Fit { rotations: Vec::new(), triangle: Vec::new(), rhs: vec![Complex64::ONE] };
    let mut is_open = true;
    while is_open && fit.triangle.len() < capacity {
        let steps = fit.triangle.len()..cycle.next_wait(fit.triangle.len()).min(capacity);
        for j in steps.clone() {
            arnoldi.extend(j, 0, &|vector| space.product(cycle.a, &cycle.precondition(vector)?))?;
        }
        let mut columns = arnoldi.download(steps)?.into_iter();
        is_open = columns.all(|column| fit.push(column, space.epsilon()) && fit.residual() > cycle.target);
    }
    let (found, mut bytes) = (fit.solution(), Vec::new());
    for &weight in &found {
        let weight = if space.dtype.is_complex() { Scalar::from(weight) } else { Scalar::from(weight.re) };
        bytes.extend_from_slice(weight.convert(space.dtype)?.bytes());
    }
    let weights = Tensor::uninit(&space.device, space.dtype, &[found.len()])?;
    weights.upload(0, &bytes)?;
    Ok((cycle.precondition(&arnoldi.combination(0, &weights)?)?, found.len()))
}

/// The least-squares fit of a Hessenberg matrix's columns to the first unit vector, as a QR factorization.
struct Fit {
    rotations: Vec<[Complex64; 2]>,
    /// The columns of R, whose diagonal is real.
    triangle: Vec<Vec<Complex64>>,
    rhs: Vec<Complex64>,
}

impl Fit {
    /// Takes a column, unless it depends on the earlier ones. Says whether it brought a new direction.
    fn push(&mut self, mut column: Vec<Complex64>, epsilon: f64) -> bool {
        let rotated = |[c, s]: [Complex64; 2], a: Complex64, b: Complex64| [c.conj() * a + s.conj() * b, c * b - s * a];
        let noise = epsilon * column.iter().fold(0.0, |norm: f64, z| norm.hypot(z.norm()));
        for (i, &rotation) in self.rotations.iter().enumerate() {
            [column[i], column[i + 1]] = rotated(rotation, column[i], column[i + 1]);
        }
        let j = self.triangle.len();
        let (pivot, is_new) = (column[j].norm().hypot(column[j + 1].norm()), column[j + 1].norm() > noise);
        if pivot <= noise {
            return false;
        }
        let rotation = [column[j] / pivot, column[j + 1] / pivot];
        let last = self.rhs.remove(j);
        self.rhs.extend(rotated(rotation, last, Complex64::ZERO));
        column[j] = pivot.into();
        self.rotations.push(rotation);
        self.triangle.push(column);
        is_new
    }

    fn residual(&self) -> f64 {
        self.rhs[self.triangle.len()].norm()
    }

    fn solution(&self) -> Vec<Complex64> {
        let mut weights = self.rhs[..self.triangle.len()].to_vec();
        for (j, column) in self.triangle.iter().enumerate().rev() {
            let weight = weights[j] / column[j].re;
            weights[..j].iter_mut().zip(column).for_each(|(earlier, factor)| *earlier -= factor * weight);
            weights[j] = weight;
        }
        weights
    }
}
