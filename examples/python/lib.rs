//! A C function that sorts another library's array, which it takes by DLPack. `dlpack.py` calls it from NumPy, CuPy and
//! PyTorch.
#![allow(unsafe_code, reason = "it is a C interface")]

use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::LazyLock;

use ndkeel::{Array, Device, Result, Stream, dlpack};

static DEVICES: [LazyLock<Result<Device>>; 2] =
    [LazyLock::new(|| ndkeel::open("cpu")), LazyLock::new(|| ndkeel::open("cuda:0"))];

/// Takes over a `DLManagedTensorVersioned` of `f32`, and returns another with its last axis sorted, or null.
/// `stream` is the one on which the caller works, or null for the CPU. CUDA's default stream is 1, as in DLPack.
///
/// # Safety
///
/// As for [`dlpack::Tensor::from_raw`] and [`Stream::from_raw`].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sorted(tensor: NonNull<c_void>, stream: *mut c_void) -> Option<NonNull<c_void>> {
    // SAFETY: the caller vouches for both.
    let (tensor, stream) =
        unsafe { (dlpack::Tensor::from_raw(tensor), (!stream.is_null()).then(|| Stream::from_raw(stream))) };
    let sort = || {
        let device = DEVICES[usize::from(stream.is_some())].clone()?;
        Array::<f32>::from_dlpack(&device, tensor, stream.as_ref())?.sort(-1)?.into_dlpack(stream.as_ref())
    };
    sort().inspect_err(|error| eprintln!("{error}")).ok().map(dlpack::Tensor::into_raw)
}
