//! From a file to a device.

use std::fs::File;
use std::io::Read;
use std::path::Path;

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
    let halves = decoded.real() == DType::F64 && out.dtype().real() == DType::F32;
    let uploaded = match halves {
        true if decoded.is_complex() => DType::Complex32,
        true => DType::F32,
        false => decoded,
    };
    let chunk_len = (CHUNK_BYTES / decoded.size()).min(out.size()).max(1);
    let (mut chunk, mut widened, mut halved) = (vec![0; chunk_len * encoding.size()], Vec::new(), Vec::new());
    for first in (0..out.size()).step_by(chunk_len) {
        let len = chunk_len.min(out.size() - first);
        let bytes = &mut chunk[..len * encoding.size()];
        fill(file, bytes, "data")?;
        let bytes = encoding.decode(bytes, &mut widened);
        let bytes = if halves { to_single_precision(bytes, &mut halved) } else { bytes };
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

#[expect(clippy::cast_possible_truncation, reason = "that is the conversion")]
fn to_single_precision<'a>(doubles: &[u8], singles: &'a mut Vec<f32>) -> &'a [u8] {
    singles.clear();
    singles.extend(doubles.as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes) as f32));
    bytemuck::cast_slice(singles)
}
