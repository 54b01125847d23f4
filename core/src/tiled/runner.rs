//! A device, with the settings that all tiled calls share.

use std::fmt;
use std::ops::{ControlFlow, Deref};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use crate::runtime::Device;

type Callback = dyn Fn(&Progress) -> ControlFlow<()> + Send + Sync;

/// A device with settings for tiled calls, each of which takes `&runner` in the place of `&device`.
#[derive(Clone)]
pub struct Runner {
    pub(super) device: Device,
    pub(super) on_progress: Option<Arc<Callback>>,
    pub(super) tile_memory: Option<u64>,
    pub(super) scratch_memory: u64,
    pub(super) scratch_folder: Option<PathBuf>,
    /// The host memory that the [`Scratch`](super::Scratch) arrays of this runner and its clones hold.
    pub(super) scratch_array_bytes: Arc<AtomicU64>,
}

impl Runner {
    /// The default settings.
    pub fn new(device: &Device) -> Self {
        Self {
            device: device.clone(),
            on_progress: None,
            tile_memory: None,
            scratch_memory: 2 << 30,
            scratch_folder: None,
            scratch_array_bytes: Arc::default(),
        }
    }

    /// The device that computes.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The same settings on the device that [redoes](crate::linalg#accuracy) this one's work in double precision.
    #[must_use]
    pub fn for_double_precision(&self) -> Self {
        Self { device: self.device.for_double_precision().clone(), ..self.clone() }
    }

    /// Calls `callback`, on the thread of the tiled call, as each pass over the data starts, advances and ends.
    /// If it returns `Break`, the call stops with `Cancelled`.
    #[must_use]
    pub fn on_progress(self, callback: impl Fn(&Progress) -> ControlFlow<()> + Send + Sync + 'static) -> Self {
        Self { on_progress: Some(Arc::new(callback)), ..self }
    }

    /// Sizes tiles for at most this much device memory, or for the least that a call needs if that is more. By default
    /// they are sized for all the room in the budget, but on the CPU for at most 256 MiB. Calls that share a GPU run
    /// better if each is given a part of that room.
    #[must_use]
    pub fn tile_memory(self, bytes: u64) -> Self {
        Self { tile_memory: Some(bytes), ..self }
    }

    /// How much host memory a call's scratch may take, before the rest goes to files. The default is 2 GiB.
    /// Under a memory limit on the process, files also take whatever would crowd it.
    #[must_use]
    pub fn scratch_memory(self, bytes: u64) -> Self {
        Self { scratch_memory: bytes, ..self }
    }

    /// The folder for scratch files, which have no names and vanish with the call. The default is
    /// [`std::env::temp_dir`].
    #[must_use]
    pub fn scratch_folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { scratch_folder: Some(folder.into()), ..self }
    }
}

impl From<&Device> for Runner {
    fn from(device: &Device) -> Self {
        Self::new(device)
    }
}

impl From<&Runner> for Runner {
    fn from(runner: &Runner) -> Self {
        runner.clone()
    }
}

/// For `&dev`, where `dev` is itself a reference, an `Arc` or the like, to a device or a runner.
impl<P: Deref<Target: sealed::ToRunner>> From<&P> for Runner {
    fn from(pointer: &P) -> Self {
        sealed::ToRunner::to_runner(&**pointer)
    }
}

mod sealed {
    use super::{Device, Runner};

    pub trait ToRunner {
        fn to_runner(&self) -> Runner;
    }

    impl ToRunner for Device {
        fn to_runner(&self) -> Runner {
            self.into()
        }
    }

    impl ToRunner for Runner {
        fn to_runner(&self) -> Runner {
            self.into()
        }
    }
}

impl fmt::Debug for Runner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runner").field("device", &self.device).finish_non_exhaustive()
    }
}

/// How far a tiled call has come.
///
/// Each pass reports `done == 0` first and, if it is finished, `done == total` last, once each. A pass that fails
/// just stops reporting. If it ran out of memory, the call may start over with smaller tiles, in further passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// How many passes this call has made before this one.
    pub pass: usize,
    /// The name of this pass, in a word or two for people to read.
    pub stage: &'static str,
    /// The part of this pass that is done, in rows, tiles or another unit of its own.
    pub done: usize,
    /// The whole of this pass in that unit, which is never 0.
    pub total: usize,
    /// The bytes of the tiles that this pass has computed on.
    pub bytes_read: u64,
}
