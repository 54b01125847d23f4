//! Provokes a real illegal address. That ruins CUDA for the rest of a process, so it happens in a child process.
#![allow(unsafe_code)]

use std::process::Command;

use cudarc::driver::CudaContext;
use cudarc::driver::{LaunchConfig, PushKernelArg};
use ndkeel_core::{Array, Device, ErrorKind, fft, linalg, random};
use ndkeel_cuda::CudaBackend;

const IN_CHILD: &str = "NDKEEL_TEST_FAULT_CHILD";
const SURVIVED: &str = "dropped everything";

#[test]
#[ignore = "needs a GPU"]
fn a_fault_gives_one_clear_error() {
    if std::env::var_os(IN_CHILD).is_some() {
        return live_through_a_fault();
    }
    let mut child = Command::new(std::env::current_exe().unwrap());
    let output = child.args(["--ignored", "--nocapture"]).env(IN_CHILD, "1").output().unwrap();
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    println!("{stdout}");
    assert!(output.status.success() && stdout.contains(SURVIVED) && stderr.is_empty(), "{}\n{stderr}", output.status);
}

fn live_through_a_fault() {
    let device = Device::new(CudaBackend::new(0).unwrap());
    // Opens every library and the staging buffers, so that each has something to drop.
    let a = random::normal::<f64>(&device, &[1500, 1500], 1).unwrap();
    let spectrum = fft::fft(&linalg::inv(&a).unwrap().matmul(&a).unwrap(), -1).unwrap();
    spectrum.to_vec().unwrap();
    let sorted = a.sort(-1).unwrap();

    write_to_address_zero();

    let first = device.sync().unwrap_err();
    println!("{first}");
    assert_eq!(first.kind(), ErrorKind::DeviceLost);
    let description = first.to_string().split_once(": ").unwrap().1.to_owned();
    assert!(
        description.contains("illegal memory access") && description.contains("sort") && !description.contains("inv"),
        "{description}"
    );
    let later = [
        sorted.to_vec().unwrap_err(),
        a.matmul(&a).unwrap_err(),
        Array::<u8>::zeros(&device, &[1]).unwrap_err(),
        std::thread::scope(|scope| scope.spawn(|| linalg::svd(&a).unwrap_err()).join().unwrap()),
    ];
    for error in later {
        assert!(error.kind() == ErrorKind::DeviceLost && error.to_string().ends_with(&description), "{error:?}");
    }
    drop((device, a, sorted, spectrum));
    assert_eq!(CudaBackend::new(0).err().map(|error| error.kind()), Some(ErrorKind::Unavailable));
    println!("{SURVIVED}");
}

/// Faults as another library in the same process might, and never releases the context.
fn write_to_address_zero() {
    let context = CudaContext::new(0).unwrap();
    let ptx = cudarc::nvrtc::compile_ptx(r#"extern "C" __global__ void fault(int* at) { *at = 1; }"#).unwrap();
    let (kernel, stream) =
        (context.load_module(ptx).unwrap().load_function("fault").unwrap(), context.default_stream());
    // SAFETY: the kernel takes one pointer, and touches no host memory.
    unsafe { stream.launch_builder(&kernel).arg(&0u64).launch(LaunchConfig::for_num_elems(1)) }.unwrap();
    stream.synchronize().unwrap_err();
    std::mem::forget((kernel, stream, context));
}
