//! Times a program's first result, from the moment that the CUDA context exists.
//!
//! Pass `map`, `sort`, `matmul`, `fft` or `qr`, and run it twice: the first run fills the kernel cache.

use std::error::Error;
use std::time::Instant;

use ndkeel_core::{Array, Device, fft, linalg};
use ndkeel_cuda::CudaBackend;

fn main() -> Result<(), Box<dyn Error>> {
    let operation = std::env::args().nth(1).unwrap_or_else(|| "map".into());
    let begun = Instant::now();
    // The backend shares this primary context.
    let _context = cudarc::driver::CudaContext::new(0)?;
    let (context_time, opened) = (begun.elapsed(), Instant::now());

    let device = Device::new(CudaBackend::new(0)?);
    let values: Vec<_> = (0..10_000u16).map(|i| f32::from(i).sin()).collect();
    let a = Array::from_slice(&device, &values, &[100, 100])?;
    let result = match operation.as_str() {
        "map" => (&a * &a + 1.0).eval()?,
        "sort" => a.sort(-1)?,
        "matmul" => a.matmul(&a)?,
        "fft" => fft::rfft(&a, -1)?.abs().eval()?,
        "qr" => linalg::qr(&a)?.r,
        other => return Err(format!("there is no operation {other:?}").into()),
    };
    result.to_vec()?;
    println!("{operation}: context {context_time:.0?}, first result {:.0?} later", opened.elapsed());
    Ok(())
}
