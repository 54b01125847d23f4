//! The description of an operand, and its upload in a chosen layout.

use std::fmt;
use std::ops::Range;

use ndkeel::ndarray::{ArrayD, Axis, Slice};
use ndkeel::{DType, Device, DynArray, Result, SliceItem, s};

use super::{Fill, Seed, TestArray, Value};

/// How an operand's elements lie in its storage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TestLayout {
    Dense,
    /// Dense, but one element into its storage, and so misaligned for vector loads.
    Offset,
    /// The last two axes are swapped.
    Transposed,
    /// All axes are in the opposite order.
    ColumnMajor,
    /// Every axis runs backwards.
    Reversed,
    /// Every other element of the last axis.
    Stepped,
    /// The rows have gaps between them.
    Padded,
    /// The first axis has stride 0.
    Broadcast,
    /// The last axis has stride 0.
    Repeated,
}

impl TestLayout {
    /// The layouts without a stride of 0, which can hold any values.
    pub const STRIDED: [Self; 6] =
        [Self::Offset, Self::Transposed, Self::ColumnMajor, Self::Reversed, Self::Stepped, Self::Padded];
    /// Every layout but `Dense`.
    pub const VIEWS: [Self; 8] = {
        use TestLayout::*;
        [Offset, Transposed, ColumnMajor, Reversed, Stepped, Padded, Broadcast, Repeated]
    };
}

/// An operand's shape, values and layout. The values are made only when a case runs.
#[derive(Clone, Debug)]
pub struct OperandSpec {
    pub shape: Vec<usize>,
    pub fill: Fill,
    pub layout: TestLayout,
    /// `None` for the sample's dtype.
    dtype: Option<DType>,
    planted: Vec<(Range<usize>, f64)>,
}

/// A dense operand of hashed values.
pub fn input(shape: &[usize]) -> OperandSpec {
    OperandSpec { shape: shape.into(), fill: Fill::Hashed, layout: TestLayout::Dense, dtype: None, planted: Vec::new() }
}

impl OperandSpec {
    pub fn fill(self, fill: Fill) -> Self {
        Self { fill, ..self }
    }

    pub fn layout(self, layout: TestLayout) -> Self {
        Self { layout, ..self }
    }

    pub fn dtype(self, dtype: DType) -> Self {
        Self { dtype: Some(dtype), ..self }
    }

    /// Overwrites the element at a row-major position.
    pub fn plant(self, position: usize, value: f64) -> Self {
        self.plant_run(position..position + 1, value)
    }

    pub fn plant_run(mut self, positions: Range<usize>, value: f64) -> Self {
        self.planted.push((positions, value));
        self
    }

    pub fn generate(&self, sample_dtype: DType, seed: Seed) -> TestArray {
        let dtype = self.dtype.unwrap_or(sample_dtype);
        let mut host = self.fill.generate(dtype, &self.shape, seed);
        for (positions, value) in &self.planted {
            host.values.as_slice_mut().expect("row-major")[positions.clone()].fill(Value::Real(*value).cast(dtype));
        }
        if let Some(axis) = self.repeated_axis() {
            let first = host.values.slice_axis(axis, Slice::from(..1)).to_owned();
            host.values.assign(&first);
        }
        host
    }

    /// Uploads `values`, as made by [`Self::generate`], and views them in this layout. This runs no kernel.
    pub fn upload_in_layout(&self, values: &TestArray, device: &Device) -> Result<DeviceOperand> {
        let (shape, rank) = (&self.shape[..], self.shape.len());
        let mut view = values.values.view();
        let uploader = Uploader { dtype: values.dtype, device };
        match self.layout {
            TestLayout::Offset => {
                let flat = view.into_shape_with_order(vec![values.flat().len()]).expect("row-major");
                uploader.with_gaps(flat, 1, |array| array.reshape(shape))
            }
            TestLayout::Stepped if rank > 0 => uploader.with_gaps(view, 2, Ok),
            TestLayout::Padded if rank > 0 => uploader.with_gaps(view, 1, Ok),
            TestLayout::Transposed | TestLayout::ColumnMajor if rank > 1 => {
                let mut order: Vec<_> = (0..rank).collect();
                order[if self.layout == TestLayout::Transposed { rank - 2 } else { 0 }..].reverse();
                uploader.upload(view.permuted_axes(order.clone()), |array| array.permute_dims(&order))
            }
            TestLayout::Reversed => {
                (0..rank).for_each(|axis| view.invert_axis(Axis(axis)));
                uploader.upload(view, |array| array.slice(&vec![SliceItem::stepped(.., -1); rank]))
            }
            _ => {
                self.repeated_axis().into_iter().for_each(|axis| view.slice_axis_inplace(axis, Slice::from(..1)));
                uploader.upload(view, |array| array.broadcast_to(shape))
            }
        }
    }

    fn repeated_axis(&self) -> Option<Axis> {
        let last = self.shape.len().checked_sub(1).filter(|_| !self.shape.contains(&0))?;
        match self.layout {
            TestLayout::Broadcast => Some(Axis(0)),
            TestLayout::Repeated => Some(Axis(last)),
            _ => None,
        }
    }
}

/// An operand on a device.
pub struct DeviceOperand {
    pub view: DynArray,
    /// The whole storage behind the view, and what was uploaded to it.
    pub storage: (DynArray, TestArray),
}

struct Uploader<'a> {
    dtype: DType,
    device: &'a Device,
}

type HostView<'a> = ndkeel::ndarray::ArrayViewD<'a, Value>;

impl Uploader<'_> {
    fn upload(&self, stored: HostView, view: impl FnOnce(&DynArray) -> Result<DynArray>) -> Result<DeviceOperand> {
        let host = TestArray { dtype: self.dtype, values: stored.as_standard_layout().into_owned() };
        let storage = host.upload(self.device)?;
        Ok(DeviceOperand { view: view(&storage)?, storage: (storage, host) })
    }

    /// Spreads the last axis out, among values that spoil any result that reads them.
    fn with_gaps(
        &self,
        values: HostView,
        step: usize,
        finish: impl FnOnce(DynArray) -> Result<DynArray>,
    ) -> Result<DeviceOperand> {
        let (mut shape, last) = (values.shape().to_vec(), values.ndim() - 1);
        let used = 1..1 + shape[last] * step;
        shape[last] = used.end + 2;
        let poison = if self.dtype.is_float() { Value::Real(f64::NAN) } else { Value::Int(0x5a5a_5a5a_5a5a_5a5a) };
        let mut stored = ArrayD::from_elem(shape, poison.cast(self.dtype));
        stored.slice_axis_mut(Axis(last), Slice::from(used.clone()).step_by(step.cast_signed())).assign(&values);
        self.upload(stored.view(), |array| finish(array.slice(s![..., used;step])?))
    }
}

/// The operand's part of a case name, like `[3,4]:Transposed:Whole(0,9)`.
impl fmt::Display for OperandSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.dtype.iter().try_for_each(|dtype| write!(f, "{dtype}"))?;
        write!(f, "{:?}", self.shape)?;
        if self.layout != TestLayout::Dense {
            write!(f, ":{:?}", self.layout)?;
        }
        if self.fill != Fill::Hashed {
            write!(f, ":{:?}", self.fill)?;
        }
        self.planted.iter().try_for_each(|(positions, value)| write!(f, ":{value}@{positions:?}"))
    }
}
