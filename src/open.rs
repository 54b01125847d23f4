//! Opening a device by name.

use std::sync::OnceLock;

use enum_dispatch::enum_dispatch;
use ndkeel_core::{Device, Error, ErrorKind, Result};

/// Opens `"cpu"`, `"cuda"`, `"cuda:N"`, `"wgpu"`, `"wgpu:N"`, or `"auto"` for the best device present (see [`choose`]).
///
/// Each call gives a device with its own budget and, except on wgpu, its own queue of work. Clone one to share it.
///
/// # Errors
///
/// `Unavailable`, naming what is missing and how to get it, and `InvalidArgument` for any other name.
pub fn open(name: &str) -> Result<Device> {
    if name == "auto" { Ok(choose().device) } else { DeviceKind::parse(name)?.open() }
}

static DEFAULT: OnceLock<Device> = OnceLock::new();

/// The one device that the whole process shares: the one that was [set](set_default_device), or else [`choose`]'s.
///
/// ```
/// let a = ndkeel::Array::<f32>::ones(ndkeel::default_device(), &[3])?;
/// assert_eq!(a.device(), ndkeel::default_device());
/// # Ok::<(), ndkeel::Error>(())
/// ```
pub fn default_device() -> &'static Device {
    DEFAULT.get_or_init(|| choose().device)
}

/// Makes `device` the [default](default_device).
///
/// # Errors
///
/// `InvalidArgument` if another device is the default already, since arrays on the two would not mix.
pub fn set_default_device(device: &Device) -> Result<()> {
    if DEFAULT.get_or_init(|| device.clone()) != device {
        let message = "another device is the default already; call `set_default_device` once, before `default_device`";
        return Err(Error::new(ErrorKind::InvalidArgument, message));
    }
    Ok(())
}

/// The result of [`choose`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Choice {
    /// The best device present.
    pub device: Device,
    /// Why each better kind of device could not be used.
    pub passed_over: Vec<Error>,
}

/// Opens the first CUDA device if it and all its libraries are there, or else the first wgpu adapter if that is a GPU,
/// or else the CPU.
pub fn choose() -> Choice {
    let mut passed_over = Vec::new();
    for kind in [DeviceKind::cuda(0), DeviceKind::wgpu(0)] {
        match kind.open_if_worthwhile() {
            Ok(device) => return Choice { device, passed_over },
            Err(reason) => passed_over.push(reason),
        }
    }
    Choice { device: Cpu::device(), passed_over }
}

#[enum_dispatch]
trait Opener {
    /// Opens the device. Libraries that only some operations need are looked for later.
    fn open(&self) -> Result<Device>;

    /// Opens the device only if it is a better choice than the CPU.
    fn open_if_worthwhile(&self) -> Result<Device> {
        self.open()
    }
}

#[enum_dispatch(Opener)]
enum DeviceKind {
    Cpu,
    #[cfg(feature = "cuda")]
    Cuda,
    #[cfg(feature = "wgpu")]
    Wgpu,
    Absent,
}

impl DeviceKind {
    fn parse(name: &str) -> Result<Self> {
        let (kind, number) = name.split_once(':').unwrap_or((name, "0"));
        match (kind, number.parse::<usize>()) {
            ("cpu", Ok(0)) => Ok(Cpu.into()),
            ("cuda", Ok(ordinal)) => Ok(Self::cuda(ordinal)),
            ("wgpu", Ok(ordinal)) => Ok(Self::wgpu(ordinal)),
            _ => Err(Error::new(
                ErrorKind::InvalidArgument,
                format!(
                    "{name:?} names no device; use \"cpu\", \"cuda\", \"cuda:N\", \"wgpu\", \"wgpu:N\" or \"auto\""
                ),
            )),
        }
    }

    #[cfg(feature = "cuda")]
    fn cuda(ordinal: usize) -> Self {
        Cuda { ordinal }.into()
    }

    #[cfg(not(feature = "cuda"))]
    fn cuda(_: usize) -> Self {
        Absent("CUDA is not built in; turn on ndkeel's `cuda` feature (`cargo run --features cuda`)").into()
    }

    #[cfg(feature = "wgpu")]
    fn wgpu(ordinal: usize) -> Self {
        Wgpu { ordinal }.into()
    }

    #[cfg(not(feature = "wgpu"))]
    fn wgpu(_: usize) -> Self {
        Absent("wgpu is not built in; turn on ndkeel's `wgpu` feature (`cargo run --features wgpu`)").into()
    }
}

struct Cpu;

impl Cpu {
    fn device() -> Device {
        Device::new(ndkeel_cpu::CpuBackend::new())
    }
}

impl Opener for Cpu {
    fn open(&self) -> Result<Device> {
        Ok(Self::device())
    }
}

#[cfg(feature = "cuda")]
struct Cuda {
    ordinal: usize,
}

#[cfg(feature = "cuda")]
impl Opener for Cuda {
    fn open(&self) -> Result<Device> {
        ndkeel_cuda::CudaBackend::new(self.ordinal).map(Device::new)
    }

    fn open_if_worthwhile(&self) -> Result<Device> {
        let backend = ndkeel_cuda::CudaBackend::new(self.ordinal)?;
        backend.load_libraries()?;
        Ok(Device::new(backend))
    }
}

#[cfg(feature = "wgpu")]
struct Wgpu {
    ordinal: usize,
}

#[cfg(feature = "wgpu")]
impl Opener for Wgpu {
    fn open(&self) -> Result<Device> {
        ndkeel_wgpu::WgpuBackend::new(self.ordinal).map(Device::new)
    }

    fn open_if_worthwhile(&self) -> Result<Device> {
        let backend = ndkeel_wgpu::WgpuBackend::new(self.ordinal)?;
        if !backend.is_hardware() {
            let message = "the only wgpu adapter is a software one, which is slower than the CPU backend";
            return Err(Error::new(ErrorKind::Unavailable, message));
        }
        Ok(Device::new(backend))
    }
}

/// A kind of device that this build cannot open, with the reason.
struct Absent(&'static str);

impl Opener for Absent {
    fn open(&self) -> Result<Device> {
        Err(Error::new(ErrorKind::Unavailable, self.0))
    }
}
