//! Each kernel is compiled once, and loaded once for each device.

use std::sync::Arc;

use ndkeel_core::Result;
use ndkeel_core::backend::Memory;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::Kernel;
use super::disk::DiskCache;
use crate::driver::{Context, Module};
use crate::vendor::nvrtc::Target;

/// A slot has a lock of its own, so that threads compile different kernels at once, and the same one only once.
type Slot = Arc<Mutex<Option<Arc<Module>>>>;

pub struct Kernels {
    context: Arc<Context>,
    target: Target,
    disk: DiskCache,
    slots: Mutex<FxHashMap<Kernel, Slot>>,
}

impl Kernels {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let target = Target::new(context.architecture()?)?;
        Ok(Self { context: context.clone(), target, disk: DiskCache::for_user(), slots: Mutex::default() })
    }

    pub fn architecture(&self) -> u32 {
        self.target.native_architecture()
    }

    pub fn get(&self, kernel: &Kernel, memory: &Memory) -> Result<Arc<Module>> {
        let known = self.slots.lock().get(kernel).cloned();
        let slot = known.unwrap_or_else(|| self.slots.lock().entry(kernel.clone()).or_default().clone());
        let mut slot = slot.lock();
        if let Some(module) = &*slot {
            return Ok(module.clone());
        }
        let (source, target) = (kernel.source(), self.target.specific(kernel.is_for_hopper()));
        let files = source.files();
        let recipe = format!("{} {:?} {files:?}", target.fingerprint(), source.options);
        let image = self.disk.get_or_make(&recipe, || target.compile(&files, &source.options))?;
        let module = memory.with_room(|| {
            Module::load(&self.context, source.template.0, &image, kernel.threads(), kernel.shared_bytes())
        })?;
        Ok(slot.insert(Arc::new(module)).clone())
    }
}
