//! From a file to a device.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use bytemuck::Pod;
use num_traits::AsPrimitive;

use super::encoding::Encoding;
use super::header::{Header, fill};
use crate::error::fail;
use crate::layout::Dims;
use crate::tensor::Tensor;
use crate::{DType, Device, Result};

/// Bounds the host memory, and the device memory for a conversion, that loading needs besides the array.
const CHUNK_BYTES: usize = 16 << 20;

/// What to do with a file of another type than the one asked for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Conversion {
    Refuse,
    Cast,
}

pub(super) fn read(device: &Device, path: &Path, dtype: DType, conversion: Conversion) -> Result<Tensor> {
    let mut file = File::open(path)?;
    let header = Header::of_file(&mut file)?;
    read_array(&mut file, &header, device, dtype, conversion)
}

/// Reads the elements that follow `header`.
pub(super) fn read_array(
    file: &mut impl Read,
    header: &Header,
    device: &Device,
    dtype: DType,
    conversion: Conversion,
) -> Result<Tensor> {
    check_type(header.encoding, dtype, conversion)?;

    // Fortran order is C order with the axes reversed.
    let mut axes: Dims = (0..header.shape.len()).collect();
    if header.fortran_order {
        axes.reverse();
    }
    let stored_shape: Dims = axes.iter().map(|&axis| header.shape[axis]).collect();
    let tensor = Tensor::uninit(device, dtype, &stored_shape)?;
    read_elements(file, header.encoding, &tensor.reshape(&[tensor.size()])?)?;
    Ok(tensor.permute(&axes))
}

fn check_type(encoding: Encoding, wanted: DType, conversion: Conversion) -> Result<()> {
    let stored = encoding.name();
    if encoding.decoded().is_complex() && !wanted.is_complex() {
        fail!(
            DType,
            "it holds {stored}, which not even `load_as` converts to {wanted}; \
             load it as complex, then take `.real()` or `.abs()`"
        );
    }
    if conversion == Conversion::Refuse && !encoding.is(wanted) {
        fail!(DType, "it holds {stored}, not {wanted}; `load_as::<{wanted}>` converts");
    }
    Ok(())
}

/// Fills `out`, which is dense and has one axis.
fn read_elements(file: &mut impl Read, encoding: Encoding, out: &Tensor) -> Result<()> {
    let decoded = encoding.decoded();
    // NumPy saves `float64` unless told otherwise, and some devices cannot compute with it.
    let is_narrowed = decoded.real() == DType::F64 && out.dtype().real() != DType::F64;
    let uploaded = match out.dtype() {
        _ if !is_narrowed => decoded,
        DType::Complex32 if !decoded.is_complex() => DType::F32,
        wanted => wanted,
    };
    let chunk_len = (CHUNK_BYTES / decoded.size()).min(out.size()).max(1);
    let (mut chunk, mut widened, mut narrowed) = (vec![0; chunk_len * encoding.size()], Vec::new(), Vec::new());
    for first in (0..out.size()).step_by(chunk_len) {
        let len = chunk_len.min(out.size() - first);
        let bytes = &mut chunk[..len * encoding.size()];
        fill(file, bytes, "data")?;
        let bytes = encoding.decode(bytes, &mut widened);
        let bytes = if is_narrowed { narrow(bytes, uploaded, &mut narrowed) } else { bytes };
        if uploaded == out.dtype() {
            out.upload(first, bytes)?;
        } else {
            let staged = Tensor::uninit(out.device(), uploaded, &[len])?;
            staged.upload(0, bytes)?;
            out.narrow(0, first, len).write(staged.term().cast(out.dtype()))?;
        }
    }
    Ok(())
}

/// Casts as a device does. For `Complex32`, the doubles are the parts.
fn narrow<'a>(doubles: &[u8], dtype: DType, out: &'a mut Vec<u8>) -> &'a [u8] {
    fn extend<T: Pod>(out: &mut Vec<u8>, values: impl Iterator<Item = T>) {
        values.for_each(|value| out.extend_from_slice(bytemuck::bytes_of(&value)));
    }
    let values = doubles.as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes));
    out.clear();
    match dtype {
        DType::Bool => extend(out, values.map(|value| u8::from(value != 0.0))),
        DType::U8 => extend::<u8>(out, values.map(f64::as_)),
        DType::I32 => extend::<i32>(out, values.map(f64::as_)),
        DType::U32 => extend::<u32>(out, values.map(f64::as_)),
        DType::I64 => extend::<i64>(out, values.map(f64::as_)),
        DType::U64 => extend::<u64>(out, values.map(f64::as_)),
        DType::F32 | DType::Complex32 => extend::<f32>(out, values.map(f64::as_)),
        DType::F64 | DType::Complex64 => extend(out, values),
    }
    out
}
