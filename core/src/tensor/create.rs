//! Tensors whose elements follow from their positions.

use super::Tensor;
use crate::expr::{Lazy, Term};
use crate::scalar::Scalar;
use crate::{DType, Device, Result};

impl Tensor {
    /// Ones where the column is `offset` more than the row, and zeros elsewhere.
    pub fn eye(device: &Device, dtype: DType, [rows, columns]: [usize; 2], offset: isize) -> Result<Self> {
        let out = Self::filled(device, dtype, &[rows, columns], 0.0)?;
        out.offset_diagonal(offset)?.write(Term::parameter(dtype, 1.0))?;
        Ok(out)
    }

    /// The first `len` of the points that cut the way from `start` to `stop`, both finite, into `steps`. Real ones are
    /// rounded as NumPy's are.
    pub fn linspace(device: &Device, [start, stop]: [Scalar; 2], len: usize, steps: usize) -> Result<Self> {
        let (start, stop, real) = (Term::scalar(start), Term::scalar(stop), start.dtype().real());
        let (position, divisor) = (Term::position().cast(real), Term::parameter(real, steps.max(1) as f64));
        let is_last = Term::position().equal(Term::count(steps.max(1)));
        let part = |start: Term, stop: Term| {
            // Halved, a span that is wider than the largest float fits.
            let scale = (&stop - &start).is_inf().select(start.like(0.5), 1.0);
            let span = &stop * &scale - &start * &scale;
            let step = &span / &divisor;
            let distance = step.equal(0.0).select(&position / &divisor * span, &position * &step);
            is_last.select(stop, (distance + start * &scale) / scale)
        };
        let values = part(start.real(), stop.real());
        let values =
            if start.dtype().is_complex() { values.with_imag(part(start.imag(), stop.imag())) } else { values };
        Lazy::new(device, &[len], values).eval()
    }

    /// A copy of these matrices with zeros off the diagonals from `first` to `last`. The main one is 0, and those
    /// above it are positive.
    pub fn band(&self, first: isize, last: isize) -> Result<Self> {
        if self.size() == 0 {
            return Ok(self.clone());
        }
        let [rows, columns] = [2, 1].map(|back| Self::positions(self.device(), self.shape()[self.rank() - back], 0));
        let diagonal = columns?.term() - rows?.insert_axis(1).term();
        let [first, last] = [first, last].map(|bound| Term::scalar(Scalar::new(bound as i64)));
        self.map(|x| (first.less_equal(&diagonal) & diagonal.less_equal(last)).select(x, 0.0)).eval()
    }
}
