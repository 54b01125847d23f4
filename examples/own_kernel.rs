//! Runs a kernel of your own, through cudarc, between two of ndkeel's calls: no copy and no wait.
#![allow(unsafe_code, reason = "launching a kernel is unsafe")]

use std::error::Error;
use std::ffi::CString;

use cudarc::driver::{CudaContext, result};
use ndkeel::{Array, random};

const SOURCE: &str = r#"
extern "C" __global__ void error_function(float* out, const float* in, long long stride, long long count) {
    const long long i = blockIdx.x * (long long)blockDim.x + threadIdx.x;
    if (i < count) out[i] = erff(in[i * stride]);
}"#;
const THREADS: u32 = 256;

fn main() -> Result<(), Box<dyn Error>> {
    let dev = ndkeel::open("cuda:0")?;
    // Both libraries use the card's primary context.
    let _context = CudaContext::new(0)?;
    let ptx = CString::new(cudarc::nvrtc::compile_ptx(SOURCE)?.to_src())?;
    // SAFETY: the text is a whole module, which has this kernel.
    let kernel = unsafe {
        result::module::get_function(result::module::load_data(ptx.as_ptr().cast())?, c"error_function".into())?
    };

    // A column is a view, so the kernel takes its stride.
    let x = random::normal::<f32>(&dev, &[1 << 22, 3], 1)?.slice(ndkeel::s![.., 1])?;
    let mut y = Array::<f32>::zeros(&dev, x.shape())?;
    let (mut out, mut input, mut stride, mut count) = (y.as_mut_ptr()?, x.as_ptr()?, x.strides()[0], x.size());
    let arguments =
        &mut [(&raw mut out).cast(), (&raw mut input).cast(), (&raw mut stride).cast(), (&raw mut count).cast()];
    let (blocks, stream) = (u32::try_from(count)?.div_ceil(THREADS), dev.stream().ok_or("not a CUDA device")?);
    // SAFETY: the arguments match the kernel's, and it stays inside both arrays. On the device's own stream it runs
    // after the work that fills them, and before any that reads or reuses them.
    unsafe { result::launch_kernel(kernel, (blocks, 1, 1), (THREADS, 1, 1), 0, stream.as_raw().cast(), arguments)? };

    // For a standard normal x, the mean of x erf(x) is 2 / √(3π).
    let (mean, expected) = ((&x * &y).mean(..)?.item()?, 2.0 / (3.0 * std::f32::consts::PI).sqrt());
    println!("the mean of x erf(x) is {mean:.4}; in the limit it is {expected:.4}");
    if (mean - expected).abs() < 2e-3 { Ok(()) } else { Err("that is too far off".into()) }
}
