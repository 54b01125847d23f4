//! Loaded kernels, and launching them.

use std::ffi::{CStr, c_void};
use std::ptr::{null_mut, without_provenance_mut};
use std::sync::Arc;

use cudarc::driver::sys;
use ndkeel_core::backend::{Memory, in_span};
use ndkeel_core::{Error, ErrorKind, Result};
use parking_lot::Mutex;

use super::Context;
use super::ffi::call;
use crate::limits;

/// Compiled code on a device.
pub struct Module {
    template: &'static str,
    module: sys::CUmodule,
    functions: Mutex<Vec<(&'static CStr, sys::CUfunction)>>,
    threads: u32,
    shared_bytes: u32,
    context: Arc<Context>,
}

// SAFETY: the driver's handles may be used from any thread, and by several at once.
unsafe impl Send for Module {}
// SAFETY: as above.
unsafe impl Sync for Module {}

impl Module {
    /// `image` is what NVRTC made of `template`, whose kernels all have blocks of `threads`, with so many bytes of
    /// shared memory besides what they declare.
    pub fn load(
        context: &Arc<Context>,
        template: &'static str,
        image: &[u8],
        threads: usize,
        shared_bytes: usize,
    ) -> Result<Self> {
        let (mut module, threads) = (null_mut(), limits::narrow(threads, "threads in a block")?);
        let shared_bytes = limits::narrow(shared_bytes, "bytes of shared memory")?;
        // SAFETY: the image is whole, so the driver reads no further than its end.
        unsafe { call!(Driver, cuModuleLoadData(&raw mut module, image.as_ptr().cast()))? };
        Ok(Self { template, module, functions: Mutex::default(), threads, shared_bytes, context: context.clone() })
    }

    /// In a block.
    pub fn threads(&self) -> usize {
        self.threads as usize
    }

    fn function(&self, name: &'static CStr) -> Result<sys::CUfunction> {
        let mut functions = self.functions.lock();
        if let Some(&(_, function)) = functions.iter().find(|(known, _)| *known == name) {
            return Ok(function);
        }
        let mut function = null_mut();
        // SAFETY: the module is loaded, and the call only writes `function`.
        unsafe { call!(Driver, cuModuleGetFunction(&raw mut function, self.module, name.as_ptr()))? };
        if self.shared_bytes > 0 {
            let attribute = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            // SAFETY: the function is loaded.
            unsafe { call!(Driver, cuFuncSetAttribute(function, attribute, self.shared_bytes.cast_signed()))? };
        }
        functions.push((name, function));
        Ok(function)
    }

    fn launch(&self, name: &'static CStr, [x, y]: [usize; 2], words: &[u64]) -> Result<()> {
        const PARAMETERS: usize = 1;
        const PARAMETER_BYTES: usize = 2;
        if x > limits::GRID[0] || y > limits::GRID[1] {
            return Err(Error::new(ErrorKind::Unsupported, format!("{name:?} would need a grid of {x} by {y} blocks")));
        }
        let (x, y) = (limits::narrow(x, "blocks")?, limits::narrow(y, "blocks")?);
        let (function, stream, mut bytes) = (self.function(name)?, self.context.stream(), size_of_val(words));
        let Self { threads, shared_bytes, .. } = *self;
        let mut extra: [*mut c_void; 5] = [
            without_provenance_mut(PARAMETERS),
            words.as_ptr().cast_mut().cast(),
            without_provenance_mut(PARAMETER_BYTES),
            (&raw mut bytes).cast(),
            null_mut(),
        ];
        // SAFETY: the driver copies `bytes` of parameters before it returns.
        in_span(self.template, || unsafe {
            call!(
                Driver,
                cuLaunchKernel(function, x, y, 1, threads, 1, 1, shared_bytes, stream, null_mut(), extra.as_mut_ptr())
            )
        })
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: none of its kernels is running, and none can be launched any more.
        let _ = self.context.exclusively(|| unsafe { call!(Driver, cuModuleUnload(self.module)) });
    }
}

/// A module, with the memory that gives way if a launch needs room: for the kernel's code, or for its threads' stacks.
pub struct Launcher<'a> {
    module: Arc<Module>,
    memory: &'a Memory,
}

impl<'a> Launcher<'a> {
    pub fn new(module: Arc<Module>, memory: &'a Memory) -> Self {
        Self { module, memory }
    }

    /// Queues a kernel on a `grid` of `[x, y]` blocks. All its parameters are made of 8-byte `words`.
    pub fn launch(&self, name: &'static CStr, grid: [usize; 2], words: &[u64]) -> Result<()> {
        self.memory.with_room(|| self.module.launch(name, grid, words))
    }
}
