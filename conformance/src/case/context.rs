//! The devices that cases run on.

use std::sync::Arc;

use ndkeel::backends::CpuBackend;
use ndkeel::{Backend, Device, Result};
use parking_lot::Mutex;

use crate::verdict::Verdict;
use crate::wrap::Wrapped;

pub struct Context {
    /// The device under test, which all threads share.
    pub device: Device,
    /// A CPU device.
    pub reference: Device,
    open: Box<dyn Fn() -> Result<Arc<dyn Backend>> + Send + Sync>,
    /// Opening a GPU and its libraries takes far longer than a case.
    spares: Mutex<Vec<Arc<dyn Backend>>>,
}

impl Context {
    pub fn new<B: Backend>(open: impl Fn() -> Result<B> + Send + Sync + 'static) -> Result<Self> {
        Ok(Self {
            device: Device::new(open()?),
            reference: Device::new(CpuBackend::new()),
            open: Box::new(move || Ok(Arc::new(open()?))),
            spares: Mutex::default(),
        })
    }

    /// Opens the device under test anew.
    pub fn open_device(&self) -> Result<Device> {
        Ok(Wrapped::device(&(self.open)()?, Arc::new(())))
    }

    /// Lends a backend that nothing else uses meanwhile, and that has nothing cached.
    pub fn with_backend(&self, case: impl FnOnce(&Arc<dyn Backend>) -> Verdict) -> Verdict {
        let spare = self.spares.lock().pop();
        let backend = spare.map_or_else(&self.open, Ok)?;
        let verdict = case(&backend);
        backend.trim();
        self.spares.lock().push(backend);
        verdict
    }

    /// Lends a device with a budget of its own, and without block caching.
    pub fn with_own_device(&self, case: impl FnOnce(&Device) -> Verdict) -> Verdict {
        self.with_backend(|backend| case(&Wrapped::device(backend, Arc::new(()))))
    }
}
