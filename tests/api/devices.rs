//! Opening devices, their memory, and sharing them between threads.

use ndkeel::backends::CpuBackend;
use ndkeel::{Array, Complex64, Device, Error, ErrorKind, Expr, Result, linalg, s};

use crate::{assert_close, cpu, matrix, vector};

#[test]
fn devices_open_by_name() -> Result<()> {
    assert_eq!(ndkeel::open("cpu")?.info().name, "cpu");
    let choice = ndkeel::choose();
    assert_eq!(ndkeel::open("auto")?.info().name, choice.device.info().name);
    // Each better kind that was passed over comes with a reason.
    assert_eq!(choice.device.info().name, ["cuda:0", "wgpu:0", "cpu"][choice.passed_over.len()]);
    assert!(!choice.device.info().description.contains("llvmpipe"), "software is slower than the CPU backend");
    Ok(())
}

#[test]
fn a_wrong_name_is_told_from_a_missing_device() {
    for name in ["", "gpu", "CPU", "cpu:1", "cuda:", "cuda:-1", "cuda:0:0", "wgpu:", "wgpu:x", "auto:0"] {
        let error = ndkeel::open(name).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidArgument, "{name}");
        assert!(error.to_string().contains("\"cuda:N\""), "{error}");
    }
    for name in ["cuda:9999", "wgpu:9999"] {
        assert_eq!(ndkeel::open(name).unwrap_err().kind(), ErrorKind::Unavailable, "{name}");
    }
}

#[cfg(not(feature = "cuda"))]
#[test]
fn without_the_feature_cuda_says_how_to_get_it() {
    assert!(ndkeel::open("cuda:0").unwrap_err().to_string().contains("--features cuda"));
}

#[cfg(not(feature = "wgpu"))]
#[test]
fn without_the_feature_wgpu_says_how_to_get_it() {
    assert!(ndkeel::open("wgpu").unwrap_err().to_string().contains("--features wgpu"));
}

#[test]
fn running_out_of_memory_is_an_error_to_recover_from() -> Result<()> {
    let dev: Device = ndkeel::open("cpu")?;
    dev.set_memory_budget(6 << 30)?;
    let error = Array::<f64>::zeros(&dev, &[1 << 30]).unwrap_err();
    assert!(error.kind() == ErrorKind::OutOfMemory);
    assert_eq!(Array::<f64>::zeros(&dev, &[1 << 40, 1 << 40]).unwrap_err().kind(), ErrorKind::SizeOverflow);

    let _small = Array::<f64>::zeros(&dev, &[1024])?;
    dev.sync()?;
    let memory = dev.memory();
    assert_eq!((memory.in_use, memory.cached, memory.peak, memory.budget), (8192, 0, 8192, 6 << 30));
    Ok(())
}

#[test]
fn arrays_cross_devices_only_when_told_to() -> Result<()> {
    let (a, mine) = (vector(&cpu(), &[1, 2, 3]), Device::new(CpuBackend::new()));
    let b = a.slice(s![..;-1])?.to_device(&mine)?;
    assert_eq!((b.device(), b.to_vec()?), (&mine, vec![3, 2, 1]));
    assert_eq!((&a + &b).eval().unwrap_err().kind(), ErrorKind::DeviceMismatch);
    Ok(())
}

const _: () = {
    const fn shareable<T: Clone + Send + Sync + 'static>() {}
    shareable::<Device>();
    shareable::<Array<f32>>();
    shareable::<Expr<Complex64>>();
    shareable::<Error>();
};

#[test]
fn threads_share_a_device_and_write_to_their_own_clones() -> Result<()> {
    let dev = cpu();
    let (a, b) = (matrix(&dev, &[[2.0, 1.0], [1.0, 3.0]]), vector(&dev, &[4.0, 7.0]));
    std::thread::scope(|scope| {
        for thread in 1..=8 {
            let (a, mut b) = (&a, b.clone());
            scope.spawn(move || {
                let scale = f64::from(thread);
                b.update(|b| b * scale).unwrap();
                (0..50).for_each(|_| assert_close(&linalg::solve(a, &b).unwrap(), &[scale, 2.0 * scale]));
            });
        }
    });
    assert_eq!(b.to_vec()?, [4.0, 7.0]);
    Ok(())
}
