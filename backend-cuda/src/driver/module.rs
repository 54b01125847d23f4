//! Loaded kernels, and launching them.

use std::ffi::{CString, c_void};
use std::ptr::{null_mut, without_provenance_mut};
use std::sync::{Arc, OnceLock};

use cudarc::driver::sys;
use ndkeel_core::backend::in_span;
use ndkeel_core::{Error, ErrorKind, Result};

use super::context::Context;
use super::exclusion;
use crate::error::internal;
use crate::library::call;
use crate::limits;

/// A kernel function that a module defines.
#[derive(Clone, Copy)]
pub struct KernelFunction {
    pub name: &'static str,
    /// The size of all its parameters together.
    pub parameter_bytes: usize,
}

/// Compiled code on a device.
pub struct Module {
    template: &'static str,
    module: sys::CUmodule,
    /// Each handle is fetched at its first launch, since fetching makes the driver load that function's code.
    functions: Vec<(KernelFunction, OnceLock<sys::CUfunction>)>,
    threads: u32,
    shared_bytes: u32,
    context: Arc<Context>,
}

// SAFETY: the driver's handles may be used from any thread, and by several at once.
unsafe impl Send for Module {}
// SAFETY: as above.
unsafe impl Sync for Module {}

impl Module {
    /// Loads an instance of `template`. Its `functions` all run in blocks of `threads`, with `shared_bytes` of dynamic
    /// shared memory.
    ///
    /// # Safety
    ///
    /// `image` must be a whole output of NVRTC: the driver is given no length, and trusts the content.
    pub unsafe fn load(
        context: &Arc<Context>,
        template: &'static str,
        image: &[u8],
        functions: &[KernelFunction],
        threads: usize,
        shared_bytes: usize,
    ) -> Result<Self> {
        let (mut module, threads) = (null_mut(), limits::narrow(threads, "threads in a block")?);
        let shared_bytes = limits::narrow(shared_bytes, "bytes of shared memory")?;
        // SAFETY: the caller vouches for the image.
        exclusion::shared(|| unsafe { call!(Driver, cuModuleLoadData(&raw mut module, image.as_ptr().cast())) })?;
        let functions = functions.iter().map(|&function| (function, OnceLock::new())).collect();
        Ok(Self { template, module, functions, threads, shared_bytes, context: context.clone() })
    }

    /// The handle of the function `name`, if this module has one whose parameters take `argument_bytes`.
    fn function(&self, name: &str, argument_bytes: usize) -> Result<sys::CUfunction> {
        let Some((function, known)) = self.functions.iter().find(|(function, _)| function.name == name) else {
            return Err(internal(format!("{} has no kernel {name}", self.template)));
        };
        if function.parameter_bytes != argument_bytes {
            let expected = function.parameter_bytes;
            return Err(internal(format!("the kernel {name} takes {expected} bytes, but was given {argument_bytes}")));
        }
        if let Some(&handle) = known.get() {
            return Ok(handle);
        }
        let (mut handle, name) = (null_mut(), CString::new(name).map_err(|error| internal(error.to_string()))?);
        exclusion::shared(|| {
            // SAFETY: the module is loaded, and the call only writes `handle`.
            unsafe { call!(Driver, cuModuleGetFunction(&raw mut handle, self.module, name.as_ptr()))? };
            if self.shared_bytes == 0 {
                return Ok(());
            }
            let attribute = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            // SAFETY: the function is loaded.
            unsafe { call!(Driver, cuFuncSetAttribute(handle, attribute, self.shared_bytes.cast_signed())) }
        })?;
        Ok(*known.get_or_init(|| handle))
    }

    /// Queues the function `name` on a grid of `[x, y]` blocks.
    ///
    /// # Safety
    ///
    /// `arguments` must have the layout of the function's parameters. With those arguments and on that grid, the
    /// function must touch only memory that is allocated, and write only memory that the caller may write.
    pub unsafe fn launch(&self, name: &str, [x, y]: [usize; 2], arguments: &[u64]) -> Result<()> {
        const BUFFER_POINTER: usize = 1;
        const BUFFER_SIZE: usize = 2;
        if x > limits::GRID[0] || y > limits::GRID[1] {
            let [most_x, most_y] = limits::GRID;
            let message = format!("{name} would need {x} by {y} blocks, past CUDA's limit of {most_x} by {most_y}");
            return Err(Error::new(ErrorKind::SizeLimit, message));
        }
        let (x, y, mut bytes) = (limits::narrow(x, "blocks")?, limits::narrow(y, "blocks")?, size_of_val(arguments));
        let (function, stream) = (self.function(name, bytes)?, self.context.stream());
        let Self { threads, shared_bytes, .. } = *self;
        let mut extra: [*mut c_void; 5] = [
            without_provenance_mut(BUFFER_POINTER),
            arguments.as_ptr().cast_mut().cast(),
            without_provenance_mut(BUFFER_SIZE),
            (&raw mut bytes).cast(),
            null_mut(),
        ];
        // SAFETY: the driver copies the arguments before it returns, and the caller vouches for what they point to.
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
