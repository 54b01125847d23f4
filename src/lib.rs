#![doc = include_str!("../README.md")]

mod open;

#[cfg(doctest)]
#[doc = include_str!("../docs/files.md")]
struct Files;

#[cfg(doctest)]
#[doc = include_str!("../docs/guide.md")]
struct Guide;

#[cfg(doctest)]
#[doc = include_str!("../docs/loops.md")]
struct Loops;

#[cfg(doctest)]
#[doc = include_str!("../docs/numpy.md")]
struct Numpy;

#[cfg(doctest)]
#[doc = include_str!("../docs/sparse.md")]
struct Sparse;

#[cfg(doctest)]
#[doc = include_str!("../docs/tiled.md")]
struct Tiled;

pub use ndkeel_core::*;
pub use open::{Choice, choose, default_device, open, set_default_device};

/// The backends that are built in, for wrapping or for [`Device::new`].
pub mod backends {
    pub use ndkeel_cpu::CpuBackend;
    #[cfg(feature = "cuda")]
    pub use ndkeel_cuda::CudaBackend;
    #[cfg(feature = "wgpu")]
    pub use ndkeel_wgpu::WgpuBackend;
}
