//! Loading a `.npy` file onto a device.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::convert::{OutOfRange, first_out_of_range, narrow};
use super::header::{Header, fill};
use crate::array::DynArray;
use crate::base::{DType, Dims, Result, fail};
use crate::runtime::{Device, Tensor};

/// Bounds the host memory, and the device memory for a conversion, that loading needs besides the array.
const CHUNK_BYTES: usize = 16 << 20;

/// The dtype that a load gives.
#[derive(Clone, Copy)]
pub(super) enum LoadAs {
    /// The file's own dtype.
    Any,
    /// This dtype, which must be the file's.
    Exactly(DType),
    /// This dtype, to which the file's elements are converted.
    Converted(DType),
}

pub(super) fn read(device: &Device, path: &Path, load_as: LoadAs) -> Result<DynArray> {
    let mut file = File::open(path)?;
    let header = Header::of_file(&mut file)?;
    read_array(&mut file, &header, device, load_as)
}

/// Reads the elements that follow `header`.
pub(super) fn read_array(file: &mut impl Read, header: &Header, device: &Device, load_as: LoadAs) -> Result<DynArray> {
    let dtype = result_dtype(header.dtype(), load_as)?;

    // Fortran order is C order with the axes reversed.
    let mut axes: Dims = (0..header.shape.len()).collect();
    if header.fortran_order {
        axes.reverse();
    }
    let stored_shape: Dims = axes.iter().map(|&axis| header.shape[axis]).collect();
    let tensor = Tensor::uninit(device, dtype, &stored_shape)?;
    read_elements(file, header, &tensor.reshape(&[tensor.size()])?)?;
    Ok(DynArray::wrap(tensor.permute(&axes)))
}

fn result_dtype(stored: DType, load_as: LoadAs) -> Result<DType> {
    match load_as {
        LoadAs::Any => Ok(stored),
        LoadAs::Exactly(wanted) | LoadAs::Converted(wanted) if stored.is_complex() && !wanted.is_complex() => {
            fail!(
                DType,
                "it holds {stored}, which not even `load_as` converts to {wanted}; \
                 load it as complex, then take `.real()` or `.abs()`"
            )
        }
        LoadAs::Exactly(wanted) if stored != wanted => {
            fail!(DType, "it holds {stored}, not {wanted}; `load_as::<{wanted}>` converts")
        }
        LoadAs::Exactly(wanted) | LoadAs::Converted(wanted) => Ok(wanted),
    }
}

/// Fills `out`, which is dense and has one axis.
fn read_elements(file: &mut impl Read, header: &Header, out: &Tensor) -> Result<()> {
    let stored = header.dtype();
    // Doubles are narrowed on the host, since NumPy saves them by default and some devices cannot compute with them.
    let is_narrowed = stored.real() == DType::F64 && out.dtype().real() != DType::F64;
    let narrowed = if stored.is_complex() { out.dtype() } else { out.dtype().real() };
    let uploaded = if is_narrowed { narrowed } else { stored };
    let chunk_len = (CHUNK_BYTES / stored.size()).min(out.size()).max(1);
    let mut chunk = out.host_zeros(chunk_len * stored.size())?;
    for first in (0..out.size()).step_by(chunk_len) {
        let len = chunk_len.min(out.size() - first);
        let bytes = &mut chunk[..len * stored.size()];
        fill(file, bytes, "data")?;
        header.encoding.decode(bytes);
        if let Some(OutOfRange { position, value }) = first_out_of_range(bytes, stored, out.dtype()) {
            let (index, wanted) = (header.index_of(first + position), out.dtype());
            fail!(
                DType,
                "the value {value} at index {index:?} does not fit {wanted}; \
                 load it as {stored}, and then `clip` or `cast` it"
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
