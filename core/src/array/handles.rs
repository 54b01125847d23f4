//! Arrays: [`DynArray`], and [`Array`] as its typed view.

use std::borrow::Cow;
use std::marker::PhantomData;

use duplicate::duplicate_item;

use super::lost_write::LostWriteWatch;
use crate::base::{DType, Dims, Element, Result, fail};
use crate::runtime::{Call, Device, Snapshot, Tensor, operation};

/// An n-dimensional array on a [`Device`].
///
/// Clones and views are snapshots that share storage. Writing takes `&mut self`, and no write is ever seen through
/// another array, on any thread. If another can see the elements that are written, the smaller of the two is copied.
///
/// Calls queue work and may return before it has run; reading a result on the host waits for it. Any call that
/// makes an array can return `OutOfMemory` or `SizeOverflow`, and any call at all `DeviceLost`.
///
/// The compiler checks the element type, and nothing is promoted. For a type that only the data can tell, there is
/// [`DynArray`].
///
/// ```
/// # use ndkeel_core::{Array, Device, s};
/// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
/// let mut a = Array::from_slice(&dev, &[1.0, 2.0, 3.0, 4.0], &[2, 2])?;
/// let first_row = a.slice(s![0])?;
/// a.update(|a| a * 10.0)?;
/// assert_eq!(a.sum(0)?.to_vec()?, [40.0, 60.0]);
/// assert_eq!(first_row.to_vec()?, [1.0, 2.0]);
/// # Ok::<(), ndkeel_core::Error>(())
/// ```
#[derive(Clone)]
pub struct Array<T> {
    inner: DynArray,
    element: PhantomData<T>,
}

/// An [`Array`] whose element type is known only at run time. Conversions between the two are free.
///
/// Its methods are those of `Array`, except that host data comes in through one. They take and give NumPy 2's types:
///
/// - Arrays of different types are [promoted](DType::promote) to one.
/// - A Rust scalar stands for a Python number, so only its kind counts: times `0.5`, an `f32` array stays `f32`, and
///   an integer array becomes `f64`. An integer that the array's type cannot hold is a `DType` error.
/// - A function of floats takes integers in the first float type that holds them. Division, means, quantiles, linear
///   algebra and transforms take them in `f64`. So `/` is true division, unlike that of `Array`.
/// - Indices may have any integer type, and masks are `bool`.
/// - A write may narrow its values, but not to an earlier [kind](crate::DTypeKind), such as from floats to integers.
///
/// A call that would not compile for an `Array`, such as sorting complex numbers, is a `DType` error.
///
/// ```
/// # use ndkeel_core::{Array, DType, Device};
/// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
/// let pixels = Array::<u8>::from_slice(&dev, &[0, 51, 255], &[3])?.into_dyn();
/// assert_eq!((&pixels + 1).dtype()?, DType::U8);
/// let shades = (&pixels / 255).eval()?;
/// assert_eq!(shades.into_typed::<f64>()?.to_vec()?, [0.0, 0.2, 1.0]);
/// # Ok::<(), ndkeel_core::Error>(())
/// ```
#[derive(Clone)]
pub struct DynArray {
    elements: Snapshot,
    watch: LostWriteWatch,
}

/// Either kind of array, as the result of a method.
pub(crate) trait Handle {
    fn from_tensor(tensor: Tensor) -> Self;
}

#[duplicate_item(Generics Owner; [T: Element] [Array<T>]; [] [DynArray])]
impl<Generics> Handle for Owner {
    fn from_tensor(tensor: Tensor) -> Self {
        Self::wrap(tensor)
    }
}

impl DynArray {
    pub(crate) fn wrap(tensor: Tensor) -> Self {
        Self { elements: Snapshot::new(tensor), watch: LostWriteWatch::default() }
    }

    pub(crate) fn watched_for_lost_writes(self) -> Self {
        Self { watch: LostWriteWatch::of_slice(), ..self }
    }

    /// Runs a public method that changes this array.
    pub(crate) fn write(&mut self, name: &'static str, body: impl FnOnce(&mut Tensor) -> Result<()>) -> Result<()> {
        let shape = Dims::from(self.shape());
        operation(name, &[&shape], || self.elements.change(body)).map(|()| self.watch.note_write())
    }

    pub(crate) fn snapshot(&self) -> &Snapshot {
        self.watch.note_read();
        &self.elements
    }

    pub(crate) fn into_snapshot(self) -> Snapshot {
        self.watch.note_read();
        self.elements
    }

    pub(crate) fn snapshot_mut(&mut self) -> &mut Snapshot {
        self.watch.note_read();
        &mut self.elements
    }

    pub(crate) fn into_tensor(self) -> Tensor {
        self.into_snapshot().into_tensor()
    }

    /// This array under its own element type, which costs nothing. To change the type, [`cast`](Self::cast) first.
    ///
    /// # Errors
    ///
    /// `DType` unless the elements are of type `T`.
    pub fn into_typed<T: Element>(self) -> Result<Array<T>> {
        operation("into_typed", &[self.shape()], || self.expect_dtype(T::DTYPE))?;
        Ok(Array::typed(self))
    }

    pub(crate) fn expect_dtype(&self, dtype: DType) -> Result<()> {
        if self.dtype() != dtype {
            fail!(DType, "the array holds {}, not {dtype}; `cast` it first", self.dtype());
        }
        Ok(())
    }
}

impl<T: Element> Array<T> {
    pub(crate) fn wrap(tensor: Tensor) -> Self {
        Self::typed(DynArray::wrap(tensor))
    }

    /// Types the result of a method of `DynArray`, whose operands were typed.
    pub(crate) fn typed(inner: DynArray) -> Self {
        debug_assert_eq!(inner.dtype(), T::DTYPE);
        Self { inner, element: PhantomData }
    }

    pub(crate) fn snapshot(&self) -> &Snapshot {
        self.inner.snapshot()
    }

    pub(crate) fn watched_for_lost_writes(self) -> Self {
        Self::typed(self.inner.watched_for_lost_writes())
    }

    /// Not public, since assigning through it could change the element type.
    pub(crate) fn as_dyn_mut(&mut self) -> &mut DynArray {
        &mut self.inner
    }

    pub(crate) fn into_tensor(self) -> Tensor {
        self.inner.into_tensor()
    }

    /// This array, seen without its element type.
    pub fn as_dyn(&self) -> &DynArray {
        &self.inner
    }

    /// This array, without its element type.
    pub fn into_dyn(self) -> DynArray {
        self.inner
    }
}

impl<T: Element> From<Array<T>> for DynArray {
    fn from(array: Array<T>) -> Self {
        array.inner
    }
}

impl<T: Element> TryFrom<DynArray> for Array<T> {
    type Error = crate::base::Error;

    fn try_from(array: DynArray) -> Result<Self> {
        array.into_typed()
    }
}

#[duplicate_item(Generics Owner; [T: Element] [Array<T>]; [] [DynArray])]
impl<Generics> Owner {
    pub(crate) fn tensor(&self) -> Cow<'_, Tensor> {
        self.snapshot().tensor()
    }

    /// Runs a public function that makes an array of this `shape` from no other.
    pub(crate) fn create(
        call: impl Into<Call>,
        shape: &[usize],
        body: impl FnOnce() -> Result<Tensor>,
    ) -> Result<Self> {
        operation(call, &[shape], || body().map(Self::wrap))
    }

    /// Runs a public method that makes another array from this one.
    pub(crate) fn derive<R: Handle>(
        &self,
        call: impl Into<Call>,
        body: impl FnOnce(&Tensor) -> Result<Tensor>,
    ) -> Result<R> {
        operation(call, &[self.shape()], || body(&self.tensor()).map(R::from_tensor))
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.snapshot().shape()
    }

    /// The number of axes.
    pub fn ndim(&self) -> usize {
        self.shape().len()
    }

    /// The number of elements.
    pub fn size(&self) -> usize {
        self.shape().iter().product()
    }

    /// The element type, as a run-time value.
    pub fn dtype(&self) -> DType {
        self.snapshot().dtype()
    }

    /// Where the elements live.
    pub fn device(&self) -> &Device {
        self.snapshot().device()
    }
}
