//! From a file to a device.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::convert::{Misfit, first_misfit, narrow};
use super::encoding::Encoding;
use super::header::{Header, fill};
use crate::base::{DType, Dims, Result, fail};
use crate::runtime::{Device, Tensor};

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
    read_elements(file, header, &tensor.reshape(&[tensor.size()])?)?;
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
fn read_elements(file: &mut impl Read, header: &Header, out: &Tensor) -> Result<()> {
    let (encoding, decoded) = (header.encoding, header.encoding.decoded());
    // NumPy saves `float64` unless told otherwise, and some devices cannot compute with it.
    let is_narrowed = decoded.real() == DType::F64 && out.dtype().real() != DType::F64;
    let uploaded = match out.dtype() {
        _ if !is_narrowed => decoded,
        DType::Complex32 if !decoded.is_complex() => DType::F32,
        wanted => wanted,
    };
    let chunk_len = (CHUNK_BYTES / decoded.size()).min(out.size()).max(1);
    let mut chunk = out.host_zeros(chunk_len * decoded.size())?;
    for first in (0..out.size()).step_by(chunk_len) {
        let len = chunk_len.min(out.size() - first);
        let bytes = &mut chunk[..len * decoded.size()];
        fill(file, &mut bytes[..len * encoding.size()], "data")?;
        encoding.decode(bytes);
        if let Some(Misfit { position, value }) = first_misfit(bytes, decoded, out.dtype()) {
            let (index, wanted) = (header.index_of(first + position), out.dtype());
            fail!(
                DType,
                "the value {value} at index {index:?} does not fit {wanted}; \
                 load it as {decoded}, and then `clip` or `cast` it"
            );
        }
        let bytes = if is_narrowed { narrow(bytes, uploaded) } else { bytes };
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
