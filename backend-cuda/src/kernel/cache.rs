//! Compiles each kernel once, keeps the recently used ones loaded on the device, and launches them.

use std::sync::Arc;

use ndkeel_core::Result;
use ndkeel_core::backend::Memory;
use parking_lot::Mutex;

use super::argument::{ArgumentBuffer, ArgumentStruct};
use super::disk::DiskCache;
use super::instance::Kernel;
use super::lru::LruMap;
use super::nvrtc::CompileTarget;
use crate::driver::{Context, Module};

/// A module is unloaded only when nothing holds it and its queued launches are done, so any may be evicted.
const MAX_LOADED: usize = 1024;

/// A slot has a lock of its own, so that threads compile different kernels at once, and the same one only once.
type ModuleSlot = Arc<Mutex<Option<Arc<Module>>>>;

pub struct KernelCache {
    context: Arc<Context>,
    target: CompileTarget,
    disk: DiskCache,
    slots: Mutex<LruMap<Kernel, ModuleSlot>>,
}

impl KernelCache {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let (target, slots) = (CompileTarget::new(context.architecture())?, LruMap::new(MAX_LOADED).into());
        Ok(Self { context: context.clone(), target, disk: DiskCache::for_user(), slots })
    }

    /// The card's architecture, if NVRTC knows it.
    pub fn native_architecture(&self) -> Option<u32> {
        self.target.native_architecture()
    }

    pub fn get<'a>(&self, kernel: &Kernel, memory: &'a Memory) -> Result<Launcher<'a>> {
        self.module(kernel, memory).map(|module| Launcher { module, memory })
    }

    pub fn module(&self, kernel: &Kernel, memory: &Memory) -> Result<Arc<Module>> {
        let (slot, evicted) = self.slots.lock().get(kernel);
        // Unloading waits for the device, so it happens outside the lock.
        drop(evicted);
        let mut slot = slot.lock();
        if let Some(module) = &*slot {
            return Ok(module.clone());
        }
        let (source, target) = (kernel.source(), self.target.specific(kernel.is_for_hopper()));
        let (files, fingerprint) = (source.files(), target.fingerprint());
        let texts = files.iter().flat_map(|&(name, text)| [name, text]);
        let key: Vec<_> = [fingerprint.as_str()].into_iter().chain(source.options).chain(texts).collect();
        let image = self.disk.get_or_make(&key.join("\0"), || target.compile(&files, &source.options))?;
        let (template, threads, shared_bytes) = (source.template.file, kernel.threads(), kernel.shared_bytes());
        // SAFETY: the image comes from NVRTC, directly or through an entry on disk whose checksum is right.
        let load =
            || unsafe { Module::load(&self.context, template, &image, &source.functions, threads, shared_bytes) };
        Ok(slot.insert(Arc::new(memory.with_room(load)?)).clone())
    }
}

/// A loaded kernel, with the memory whose caches give way if a launch needs room for code or for the threads' stacks.
pub struct Launcher<'a> {
    pub module: Arc<Module>,
    pub memory: &'a Memory,
}

impl Launcher<'_> {
    /// Queues the function that `arguments` is named after, on a grid of `[x, y]` blocks. A function of another
    /// template, or an array of another length than this instance has, is an `Internal` error.
    ///
    /// # Safety
    ///
    /// The pointers must have the dtypes of this instance. With these arguments and on this grid, the function must
    /// stay inside the arrays that they point into, and write only a job's outputs or temporaries.
    pub unsafe fn launch<A: ArgumentStruct>(&self, grid: [usize; 2], arguments: A) -> Result<()> {
        let mut buffer = ArgumentBuffer::new();
        arguments.push_to(&mut buffer);
        // SAFETY: NVRTC has checked the layout of `A` against the function, and the caller vouches for the values.
        self.memory.with_room(|| unsafe { self.module.launch(A::FIELDS.name, grid, &buffer) })
    }
}
