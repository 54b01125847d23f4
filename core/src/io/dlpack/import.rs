//! Borrowing another library's array.

use std::ptr::NonNull;

use super::abi::DLTensor;
use crate::array::{Array, DynArray};
use crate::backend::Stream;
use crate::base::{DType, Dims, Element, Layout, MAX_RANK, Result, check_shape, fail};
use crate::io::dlpack;
use crate::runtime::{Device, Tensor, operation};

impl<T: Element> Array<T> {
    /// An array over the memory of a [DLPack](dlpack) tensor, with any strides. That memory is outside the device's
    /// budget, and is never written: a write to the array copies it first. The tensor is deleted when the last view of
    /// it is dropped, which waits for the work queued so far.
    ///
    /// Later calls wait for what is queued so far on `producer`, or with `None` on any stream of the card. If the
    /// producer was given this [device's stream](Device::stream), as Python's protocol has it, pass that.
    ///
    /// # Errors
    ///
    /// `DType` unless the elements are of type `T`. `DeviceMismatch` if they are not in this device's memory; managed
    /// memory is not. `InvalidArgument` if they are not aligned to their size, or the description is malformed.
    /// `Unsupported` on wgpu.
    pub fn from_dlpack(device: &Device, tensor: dlpack::Tensor, producer: Option<&Stream>) -> Result<Self> {
        operation("from_dlpack", &[], || DynArray::from_dlpack(device, tensor, producer)?.into_typed())
    }
}

impl DynArray {
    /// [`Array::from_dlpack`], for a tensor of any dtype that ndkeel has.
    ///
    /// # Errors
    ///
    /// As for `Array::from_dlpack`, except that `DType` means a dtype that ndkeel lacks, such as `int16`.
    pub fn from_dlpack(device: &Device, tensor: dlpack::Tensor, producer: Option<&Stream>) -> Result<Self> {
        operation("from_dlpack", &[], || borrow(device, tensor, producer).map(Self::wrap))
    }
}

/// DLPack's codes for the CPU, and for host memory that CUDA has pinned.
const CPU: i32 = 1;
const CUDA_HOST: i32 = 3;

fn borrow(device: &Device, tensor: dlpack::Tensor, producer: Option<&Stream>) -> Result<Tensor> {
    let (sharing, description) = (device.sharing()?, *tensor.description()?);
    let Some(dtype) = tensor.dtype() else {
        fail!(DType, "ndkeel has no type for DLPack's {:?}; convert it at its source", description.dtype);
    };
    let place = match (description.device_type, description.device_id) {
        (CPU | CUDA_HOST, _) => (CPU, 0),
        place => place,
    };
    if place != sharing.place() {
        let (name, own) = (&device.info().name, sharing.place());
        fail!(DeviceMismatch, "the tensor's DLPack device is {place:?}, but that of {name} is {own:?}; open that one");
    }
    let shape = shape_of(&description, dtype)?;
    if shape.contains(&0) {
        return Tensor::uninit(device, dtype, &shape);
    }
    let (layout, bytes) = layout_of(&description, &shape, dtype)?;
    let start = lowest_element(&description, layout.offset * dtype.size(), bytes)?;
    if !start.addr().get().is_multiple_of(dtype.size()) {
        fail!(InvalidArgument, "the elements are not aligned to {} bytes; copy them at their source", dtype.size());
    }
    let buffer = device.guarded(|| {
        sharing.follow(producer)?;
        // SAFETY: these are the bytes that the tensor spans, in this device's memory. Its maker vouched for them.
        unsafe { sharing.adopt(start, bytes, Box::new(tensor)) }
    })?;
    Ok(Tensor::borrowed(device, dtype, buffer, layout))
}

/// Reads the description's shape or strides, which may be null only if there are no axes.
fn read_per_axis(description: &DLTensor, values: *const i64) -> Result<&[i64]> {
    match usize::try_from(description.rank) {
        Ok(0) => Ok(&[]),
        // SAFETY: a valid tensor has one value for each axis.
        Ok(rank @ ..=MAX_RANK) if !values.is_null() => Ok(unsafe { std::slice::from_raw_parts(values, rank) }),
        Ok(rank) if rank > MAX_RANK => fail!(Shape, "{rank} axes are more than the limit of {MAX_RANK}; merge some"),
        _ => fail!(InvalidArgument, "the tensor has {} axes, but no shape", description.rank),
    }
}

fn shape_of(description: &DLTensor, dtype: DType) -> Result<Dims> {
    let lengths = read_per_axis(description, description.shape)?;
    let Ok(shape) = lengths.iter().map(|&len| usize::try_from(len)).collect::<Result<Dims, _>>() else {
        fail!(InvalidArgument, "the tensor's shape {lengths:?} has a negative length");
    };
    check_shape(&shape, dtype)?;
    Ok(shape)
}

/// The layout, counted from the lowest element, and the bytes that it spans.
fn layout_of(description: &DLTensor, shape: &[usize], dtype: DType) -> Result<(Layout, usize)> {
    let mut layout = Layout::contiguous(shape);
    if description.strides.is_null() {
        let bytes = layout.size() * dtype.size();
        return Ok((layout, bytes));
    }
    let (strides, mut span) = (read_per_axis(description, description.strides)?, 1usize);
    // The stride of an axis of length 1 may be anything, so the dense one stays.
    for (axis, &len) in shape.iter().enumerate().filter(|&(_, &len)| len > 1) {
        layout.strides[axis] = isize::try_from(strides[axis]).unwrap_or(isize::MAX);
        let reach = layout.strides[axis].unsigned_abs().saturating_mul(len - 1);
        span = span.saturating_add(reach);
        layout.offset = layout.offset.saturating_add(if strides[axis] < 0 { reach } else { 0 });
    }
    // Views step one stride past an axis's end, so there must be room for twice the span.
    if isize::try_from(span.saturating_mul(2 * dtype.size())).is_err() {
        fail!(SizeOverflow, "shape {shape:?} with strides {strides:?} spans more memory than there can be");
    }
    Ok((layout, span * dtype.size()))
}

/// The lowest address of a tensor that spans `bytes`, of which `below` lie before element `[0, 0, ..]`.
fn lowest_element(description: &DLTensor, below: usize, bytes: usize) -> Result<NonNull<u8>> {
    let data = description.data.cast::<u8>();
    let first = usize::try_from(description.byte_offset).ok().and_then(|offset| data.addr().checked_add(offset));
    let start = first.and_then(|first| first.checked_sub(below)).filter(|start| start.checked_add(bytes).is_some());
    match start.filter(|_| !data.is_null()).and_then(|start| NonNull::new(data.with_addr(start))) {
        Some(start) => Ok(start),
        None => fail!(InvalidArgument, "the tensor's elements, around {data:?}, are outside the address space"),
    }
}
