//! From a file to a device.

use std::fs::File;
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
    let header = Header::read(&mut file)?;
    check_length(&file, &header)?;
    check_type(header.encoding, dtype, conversion)?;

    // Fortran order is C order with the axes reversed.
    let mut axes: Dims = (0..header.shape.len()).collect();
    if header.fortran_order {
        axes.reverse();
    }
    let stored_shape: Dims = axes.iter().map(|&axis| header.shape[axis]).collect();
    let tensor = Tensor::uninit(device, dtype, &stored_shape)?;
    read_elements(&mut file, header.encoding, &tensor.reshape(&[tensor.size()])?)?;
    Ok(tensor.permute(&axes))
}

pub(super) fn check_length(file: &File, header: &Header) -> Result<()> {
    let Header { encoding, shape, data_offset, .. } = header;
    let metadata = file.metadata()?;
    let needed = shape.iter().fold(encoding.size() as u64, |bytes, &len| bytes.saturating_mul(len as u64));
    let present = metadata.len().saturating_sub(*data_offset);
    // A pipe has no length to go by.
    if metadata.is_file() && needed > present {
        fail!(
            Format,
            "it is truncated: {present} bytes of data are too few for shape {shape:?} of {}",
            encoding.name()
        );
    }
    Ok(())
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
        fail!(DType, "it holds {stored}, not {wanted}; `npy::load_as::<{wanted}>` converts");
    }
    Ok(())
}

/// Fills `out`, which is dense and has one axis.
fn read_elements(file: &mut File, encoding: Encoding, out: &Tensor) -> Result<()> {
    let decoded = encoding.decoded();
    let chunk_len = (CHUNK_BYTES / decoded.size()).min(out.size()).max(1);
    let (mut chunk, mut widened) = (vec![0; chunk_len * encoding.size()], Vec::new());
    for first in (0..out.size()).step_by(chunk_len) {
        let len = chunk_len.min(out.size() - first);
        let bytes = &mut chunk[..len * encoding.size()];
        fill(file, bytes, "data")?;
        let bytes = encoding.decode(bytes, &mut widened);
        if decoded == out.dtype() {
            out.upload(first, bytes)?;
        } else {
            let staged = Tensor::uninit(out.device(), decoded, &[len])?;
            staged.upload(0, bytes)?;
            out.narrow(0, first, len).write(staged.term().cast(out.dtype()))?;
        }
    }
    Ok(())
}
