//! Splits a batched call into its matrices, and measures them.

use ndkeel::{Complex64, DType};

use super::family::{Family, LinalgForm};
use crate::data::{Fill, Matrix, Spectrum, Structure, TestArray, Value, epsilon, frobenius_norm};
use crate::model::{Failure, Trial, Verdict, ensure, expect_form};
use crate::operations::formulas::truth;
use crate::operations::shapes::{array, broadcast, broadcast_values};

pub type MatrixJudge = fn(&MatrixTrial) -> Verdict;

/// A trial narrowed to one matrix of the batch, with its right-hand sides if there are any.
pub struct MatrixTrial<'a> {
    pub trial: &'a Trial<'a>,
    pub a: Matrix,
    pub b: Matrix,
    batch: &'a [usize],
    index: usize,
}

impl LinalgForm {
    pub fn judge(self, trial: &Trial, judge: MatrixJudge) -> Verdict {
        let (a_batch, &[m, n]) = trial.inputs[0].shape().split_last_chunk().expect("matrices have two axes");
        let b_shape = trial.inputs.get(1).map_or(&[0, 0][..], TestArray::shape);
        let (b_batch, b_matrix) = b_shape.split_at(b_shape.len().saturating_sub(2));
        let (batch, sides) = (broadcast([a_batch, b_batch]), b_matrix.get(1).copied().unwrap_or(1));
        let a = broadcast_values(&trial.inputs[0], &[&batch[..], &[m, n]].concat());
        let b = trial.inputs.get(1).map_or(Vec::new(), |b| broadcast_values(b, &[&batch[..], b_matrix].concat()));
        for (got, reference) in trial.outputs.iter().zip(trial.reference) {
            expect_form(got, reference.dtype, reference.shape())?;
        }

        let (mut ok_flags, mut failures) = (Vec::new(), Vec::new());
        for index in 0..batch.iter().product() {
            let (a, b) = (&a[index * m * n..][..m * n], &b[index * m * sides..][..m * sides]);
            let breaks_down = self.family.breakdown().is_some() && n > 0 && a.iter().all(|x| x.is_zero());
            let is_read = |place: usize| self.family != Family::Triangular || place % n <= place / n;
            let read = a.iter().enumerate().filter(|&(place, _)| is_read(place)).map(|(_, x)| x);
            let is_finite = read.chain(b).all(|x| x.is_finite());
            ok_flags.push(!breaks_down && is_finite && !self.overflows(trial));
            let one = MatrixTrial {
                trial,
                a: self.as_defined(matrix(a, m, n)),
                b: matrix(b, m, sides),
                batch: &batch,
                index,
            };
            let verdict = if ok_flags[index] { judge(&one) } else { one.expect_nan(self.family) };
            failures.extend(verdict.err().map(|failure| (index, failure)));
        }
        if self.has_ok_flags {
            trial.expect(trial.outputs.len() - 1, DType::Bool, &array(&batch, ok_flags.iter().map(|&ok| truth(ok))))?;
        }
        let Some((first, failure)) = failures.first() else { return Ok(()) };
        let (wrong, last) = (failures.len(), failures[failures.len() - 1].0);
        Err(Failure::Wrong(format!(
            "{wrong} of {} matrices are wrong, #{first} to #{last}; the first: {failure}",
            ok_flags.len()
        )))
    }

    /// Whether this is the sample of `plan_overflow`.
    fn overflows(self, trial: &Trial) -> bool {
        trial.sample.operands.get(1).is_some_and(|b| matches!(b.fill, Fill::Matrices(_, Spectrum::Huge)))
    }

    /// The whole of a matrix that its lower triangle defines.
    fn as_defined(self, a: Matrix) -> Matrix {
        if self.family == Family::Triangular {
            return a.lower_triangle();
        }
        if self.family.structure() == Structure::General {
            return a;
        }
        Matrix::from_fn(a.nrows(), a.ncols(), |i, j| match i.cmp(&j) {
            std::cmp::Ordering::Less => a[(j, i)].conj(),
            std::cmp::Ordering::Equal => a[(i, i)].re.into(),
            std::cmp::Ordering::Greater => a[(i, j)],
        })
    }
}

fn matrix(values: &[Value], rows: usize, columns: usize) -> Matrix {
    Matrix::from_fn(rows, columns, |i, j| values[i * columns + j].complex())
}

impl MatrixTrial<'_> {
    /// This matrix's part of an output, which has `shape`. An output without `b`'s batch axes is broadcast along them.
    fn part<'a>(&self, host: &'a TestArray, shape: &[usize]) -> Verdict<&'a [Value]> {
        let leading = host.shape().strip_suffix(shape).filter(|leading| self.batch.len() >= leading.len());
        let Some(leading) = leading.filter(|leading| broadcast([leading, self.batch]) == self.batch) else {
            return Err(Failure::Wrong(format!(
                "got shape {:?}, wanted {:?} then {shape:?}",
                host.shape(),
                self.batch
            )));
        };
        let (mut rest, mut index, mut stride) = (self.index, 0, 1);
        for (&own, &len) in leading.iter().rev().zip(self.batch.iter().rev()) {
            (index, stride, rest) = (index + rest % len % own * stride, stride * own, rest / len);
        }
        let size: usize = shape.iter().product();
        Ok(&host.flat()[index * size..][..size])
    }

    pub fn matrix(&self, place: usize, rows: usize, columns: usize) -> Verdict<Matrix> {
        Ok(matrix(self.part(&self.trial.outputs[place], &[rows, columns])?, rows, columns))
    }

    /// The solutions, in columns even if `b` was a vector.
    pub fn solutions(&self) -> Verdict<Matrix> {
        let (rows, columns) = (self.a.ncols(), self.b.ncols());
        let rank = self.trial.inputs[1].shape().len().min(2);
        Ok(matrix(self.part(&self.trial.outputs[0], &[rows, columns][..rank])?, rows, columns))
    }

    pub fn scalar(&self, place: usize) -> Verdict<Value> {
        Ok(self.part(&self.trial.outputs[place], &[])?[0])
    }

    pub fn reals(&self, place: usize, shape: &[usize]) -> Verdict<Vec<f64>> {
        Ok(self.part(&self.trial.outputs[place], shape)?.iter().map(|value| value.real()).collect())
    }

    pub fn complexes(&self, place: usize, shape: &[usize]) -> Verdict<Vec<Complex64>> {
        Ok(self.part(&self.trial.outputs[place], shape)?.iter().map(|value| value.complex()).collect())
    }

    /// Eigenvalues or singular values, which must be those of the CPU, and in order.
    pub fn spectrum(&self, place: usize, len: usize, in_order: fn(&f64, &f64) -> bool) -> Verdict<Vec<f64>> {
        let values = self.reals(place, &[len])?;
        ensure!(values.is_sorted_by(in_order), "the values are out of order: {values:?}");
        let reference: Vec<_> = self.part(&self.trial.reference[place], &[len])?.iter().map(|it| it.real()).collect();
        self.expect_values("the CPU's", &values, &reference)?;
        Ok(values)
    }

    pub fn expect_values(&self, whose: &str, got: &[f64], wanted: &[f64]) -> Verdict {
        let slack = self.tolerance() * wanted.iter().fold(0.0, |largest, x| x.abs().max(largest));
        for (position, (got, wanted)) in got.iter().zip(wanted).enumerate() {
            ensure!(
                (got - wanted).abs() <= slack,
                "value {position} is {got:e}, but {whose} is {wanted:e} ± {slack:.1e}"
            );
        }
        Ok(())
    }

    /// The relative error that a backward-stable method stays within. LAPACK's own tests allow 15 ε max(m, n).
    pub fn tolerance(&self) -> f64 {
        let (m, n) = self.a.shape();
        10.0 * (m.min(n) as f64 + (m.max(n) as f64).sqrt()) * epsilon(self.trial.dtype())
    }

    /// Whether factors are as accurate as their residuals, so that they can be compared with another library's.
    pub fn is_well_conditioned(&self) -> bool {
        matches!(self.trial.sample.operands[0].fill, Fill::Matrices(_, Spectrum::Clustered))
    }

    /// `‖got − wanted‖` must be within the tolerance, relative to `scale`.
    pub fn expect_close(&self, what: &str, got: &Matrix, wanted: &Matrix, scale: f64) -> Verdict {
        let (difference, limit) = (got - wanted, self.tolerance() * scale);
        let error = frobenius_norm(&difference);
        if error <= limit && error.is_finite() {
            return Ok(());
        }
        let size = |at: &usize| difference[*at].l1_norm().abs();
        let worst = (0..difference.len()).rev().max_by(|a, b| size(a).total_cmp(&size(b))).unwrap_or(0);
        let (index, got, wanted) = ([worst % got.nrows(), worst / got.nrows()], got[worst], wanted[worst]);
        Err(Failure::Wrong(format!(
            "{what}: off by {error:.2e}, but the limit is {limit:.2e}; \
             worst at {index:?}: got {got:e}, wanted {wanted:e}"
        )))
    }

    pub fn expect_orthonormal(&self, what: &str, columns: &Matrix) -> Verdict {
        let identity = Matrix::identity(columns.ncols(), columns.ncols());
        self.expect_close(what, &columns.ad_mul(columns), &identity, (columns.ncols() as f64).sqrt())
    }

    pub fn expect_upper_triangular(&self, what: &str, matrix: &Matrix) -> Verdict {
        for (i, j) in (0..matrix.nrows()).flat_map(|i| (0..i.min(matrix.ncols())).map(move |j| (i, j))) {
            ensure!(matrix[(i, j)] == Complex64::ZERO, "{what} has {:e} at [{i}, {j}], wanted 0", matrix[(i, j)]);
        }
        Ok(())
    }

    /// A matrix that fails must have NaN in its float outputs. Only `lstsq` may keep its singular values.
    fn expect_nan(&self, family: Family) -> Verdict {
        let outputs = self.trial.outputs.iter().take(if family == Family::LeastSquares { 1 } else { usize::MAX });
        for (place, output) in outputs.enumerate().filter(|(_, output)| output.dtype.is_float()) {
            let values = self.part(output, &output.shape()[self.batch.len()..])?;
            let stray = values.iter().enumerate().find(|(_, value)| !value.is_nan());
            ensure!(stray.is_none(), "it must fail, but output {place} is not all NaN: {stray:?}");
        }
        Ok(())
    }
}
