//! Times a program's first result.
//!
//! Pass `map`, `sort`, `matmul`, `fft` or `qr`, and run it twice: the first run fills the kernel cache. `context` only
//! creates a CUDA context, without ndkeel; the time that the others take beyond that is ndkeel's.

use std::error::Error;
use std::time::Instant;

use ndkeel_core::{Array, Device, fft, linalg};
use ndkeel_cuda::CudaBackend;

fn main() -> Result<(), Box<dyn Error>> {
    let operation = std::env::args().nth(1).unwrap_or_else(|| "map".into());
    let begun = Instant::now();
    if operation == "context" {
        let _context = cudarc::driver::CudaContext::new(0)?;
        println!("context: {:.0?}", begun.elapsed());
        return Ok(());
    }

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
    println!("{operation}: {:.0?}", begun.elapsed());
    Ok(())
}
