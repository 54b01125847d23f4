//! Reading and writing where a mask is true.

use duplicate::duplicate_item;

use crate::array::{Array, Domain, DynArray, DynOperand, Handle, Operand, assignable};
use crate::backend::job::Fold;
use crate::base::{Combine, DType, Dims, Element, Result, fail, join};
use crate::graph::{Fused, Lazy, Term};
use crate::runtime::{IntegerRange, Tensor, check_same_device, operation};

/// The positions of a whole mask take eight times its memory, so a long one is searched in parts.
const SHORTEST_PART: usize = 1 << 24;
const MOST_PARTS: usize = 16;

#[duplicate_item(
    Generics      Owner       Mask                            Indices;
    [T: Element]  [Array<T>]  [impl Operand<Element = bool>]  [Array<i64>];
    []            [DynArray]  [impl DynOperand]               [DynArray];
)]
impl<Generics> Owner {
    /// The elements or slices at which `mask` is true, in row-major order: NumPy's `a[mask]`. One axis takes the place
    /// of the leading ones that the mask covers. Waits for the device.
    ///
    /// ```
    /// # use ndkeel_core::{Array, Device};
    /// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
    /// let a = Array::from_slice(&dev, &[1, -2, -3, 4], &[2, 2])?;
    /// assert_eq!(a.take_masked(a.greater(0))?.to_vec()?, [1, 4]);
    /// # Ok::<(), ndkeel_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// `Shape` unless the array's shape starts with the mask's.
    pub fn take_masked(&self, mask: Mask) -> Result<Self> {
        self.derive("take_masked", |tensor| tensor.take_masked(&evaluated(mask)?))
    }

    /// For each axis, the coordinates of the elements that are not zero, in row-major order. Waits for the device.
    ///
    /// # Errors
    ///
    /// `Shape` for a 0-d array.
    pub fn nonzero(&self) -> Result<Vec<Indices>> {
        operation("nonzero", &[self.shape()], || {
            Ok(self.tensor().nonzero()?.into_iter().map(Handle::from_tensor).collect())
        })
    }
}

impl<T: Element> Array<T> {
    /// The reverse of [`take_masked`](Self::take_masked): NumPy's `a[mask] = values`. It waits for the device only if
    /// the values have an axis for the chosen elements.
    ///
    /// ```
    /// # use ndkeel_core::{Array, Device};
    /// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
    /// let mut a = Array::from_slice(&dev, &[1.0, f64::NAN, 3.0], &[3])?;
    /// a.put_masked(a.isnan(), 0.0)?;
    /// assert_eq!(a.to_vec()?, [1.0, 0.0, 3.0]);
    /// # Ok::<(), ndkeel_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// `Shape` unless the array's shape starts with the mask's.
    pub fn put_masked<V: Operand>(&mut self, mask: impl Operand<Element = bool>, values: V) -> Result<()>
    where
        T: Combine<V::Element, Common = T>,
    {
        self.as_dyn_mut().put_masked(mask, values)
    }
}

impl DynArray {
    /// The reverse of [`take_masked`](Self::take_masked), as [`Array::put_masked`] is.
    pub fn put_masked(&mut self, mask: impl DynOperand, values: impl DynOperand) -> Result<()> {
        // Evaluated, the mask no longer shares the storage that it was computed from.
        self.write("put_masked", |tensor| tensor.put_masked(&evaluated(mask)?, assignable(values, tensor.dtype())?))
    }
}

fn evaluated(mask: impl DynOperand) -> Result<Tensor> {
    Domain::MASK.promote_lazy(&mask.into_fused()?.into_lazy()?)?.materialize()
}

impl Lazy {
    /// Fills the dense `out` with the `values` at which these `bool`s are true. All have one axis.
    pub fn compress(&self, values: &Tensor, out: &Tensor) -> Result<()> {
        if out.size() == 0 || self.offer_compress(Some(values), out)? {
            return Ok(());
        }
        let places = self.map(|flag| flag.cast(DType::I64)).scan(Fold::Sum, 0)?;
        places.modify(|count| self.term.select(count - 1.0, -1.0))?;
        out.scatter_along(&places, 0, values)
    }
}

impl Tensor {
    /// The row-major positions at which these `bool`s are true. Waits for the device.
    pub fn true_positions(&self) -> Result<Self> {
        let (flat, part_len) = (self.flatten()?, self.size().div_ceil(MOST_PARTS).max(SHORTEST_PART));
        let out = Self::uninit(self.device(), DType::I64, &[flat.lazy().count_true()?])?;
        if out.size() == 0 || flat.lazy().offer_compress(None, &out)? {
            return Ok(out);
        }
        let mut found = 0;
        for first in (0..flat.size()).step_by(part_len) {
            let len = part_len.min(flat.size() - first);
            let keep = flat.narrow(0, first, len).lazy();
            let count = if first + len == flat.size() { out.size() - found } else { keep.count_true()? };
            if count > out.size() - found {
                fail!(Internal, "the parts of a mask have more true elements than the whole");
            }
            keep.compress(&Self::positions(self.device(), len, first)?, &out.narrow(0, found, count))?;
            found += count;
        }
        Ok(out)
    }

    /// The elements at which a mask of the same size is true, in row-major order. Waits for the device.
    fn compressed(&self, mask: &Self) -> Result<Self> {
        let keep = mask.flatten()?.lazy();
        let out = Self::uninit(self.device(), self.dtype(), &[keep.count_true()?])?;
        keep.compress(&self.flatten()?, &out)?;
        Ok(out)
    }

    /// For each axis, the coordinates of the elements that are not zero. Waits for the device.
    fn nonzero(&self) -> Result<Vec<Self>> {
        if self.rank() == 0 {
            fail!(Shape, "a 0-d array has no coordinates; `flatten` it first");
        }
        let positions = self.map(|x| x.is_nonzero()).materialize()?.true_positions()?;
        if self.rank() == 1 {
            return Ok(vec![positions.within(IntegerRange::below(self.size()))]);
        }
        let (mut rest, mut coordinates) = (positions.term().cast(DType::U64), vec![]);
        for &len in self.shape()[1..].iter().rev() {
            let len = Term::count(len).cast(DType::U64);
            let quotient = &rest / &len;
            coordinates.push((rest - &quotient * len).cast(DType::I64));
            rest = quotient;
        }
        coordinates.push(rest.cast(DType::I64));
        let terms: Vec<_> = coordinates.iter().rev().collect();
        let coordinates = Term::eval_together(&terms, self.device(), positions.shape())?.into_iter().zip(self.shape());
        Ok(coordinates.map(|(along, &len)| along.within(IntegerRange::below(len))).collect())
    }

    /// The shape of the slice that each element of `mask` chooses.
    fn shape_under(&self, mask: &Self) -> Result<Dims> {
        debug_assert_eq!(mask.dtype(), DType::Bool);
        check_same_device(self.device(), mask.device())?;
        match self.shape().strip_prefix(mask.shape()) {
            Some(rest) => Ok(rest.into()),
            None => fail!(Shape, "a mask must have the shape of the leading axes, but has {:?}", mask.shape()),
        }
    }

    /// NumPy's `self[mask]`. Waits for the device.
    pub fn take_masked(&self, mask: &Self) -> Result<Self> {
        let rest = self.shape_under(mask)?;
        if rest.is_empty() {
            return self.compressed(mask);
        }
        self.reshape(&join(&[mask.size()], &rest))?.take(&mask.true_positions()?, 0)
    }

    /// NumPy's `self[mask] = values`.
    fn put_masked(&mut self, mask: &Self, values: Fused) -> Result<()> {
        let rest = self.shape_under(mask)?;
        if values.shape.len() <= rest.len() {
            // Every chosen slice gets the same values, so nothing has to be counted.
            let (shape, is_scalar) = (values.shape.clone(), values.as_scalar().is_some());
            let values = values.into_values_for(self.device(), &rest)?.cast(self.dtype());
            let values = if is_scalar { values } else { { values }.eval(self.device(), &shape)?.term() };
            let mask = rest.iter().fold(mask.clone(), |mask, _| mask.insert_axis(mask.rank()));
            self.make_writable()?;
            return self.modify(|old| mask.term().select(values, old));
        }
        let positions = mask.true_positions()?;
        let (shape, rows) = (join(positions.shape(), &rest), join(&[mask.size()], &rest));
        let values = values.into_values_for(self.device(), &shape)?.cast(self.dtype()).eval(self.device(), &shape)?;
        if self.layout().reshape(&rows).is_none() {
            *self = self.contiguous()?;
        }
        self.make_writable()?;
        self.reshape(&rows)?.scatter_slices(&positions, 0, &values)
    }
}
