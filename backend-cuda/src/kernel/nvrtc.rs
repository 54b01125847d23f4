//! NVRTC, which compiles kernels without a toolkit and without a GPU.

use std::ffi::{CString, c_char};
use std::ptr::null_mut;

use cudarc::nvrtc::sys;
use ndkeel_core::{Error, ErrorKind, Result};

use crate::error::internal;
use crate::library::{Library, call};
use crate::limits::narrow;

/// The architecture to compile for, and the compiler's version.
#[derive(Clone, Copy, Debug)]
pub struct CompileTarget {
    /// NVRTC's major and minor version.
    version: (u32, u32),
    architecture: u32,
    /// Whether NVRTC knows the card. For a newer card it emits PTX, which the driver compiles.
    is_native: bool,
    /// Whether the code may use instructions that later architectures lack, as `sm_90a` does.
    is_specific: bool,
}

impl CompileTarget {
    /// `architecture` is 90 for compute capability 9.0.
    pub fn new(architecture: u32) -> Result<Self> {
        let (version, mut count) = (Library::Nvrtc.version()?, 0i32);
        let (major, minor) = (version[0], version[1]);
        // SAFETY: each call writes only what it is given, and the list has the length that NVRTC asked for.
        let supported = unsafe {
            call!(Nvrtc, nvrtcGetNumSupportedArchs(&raw mut count))?;
            let mut supported = vec![0; count.unsigned_abs() as usize];
            call!(Nvrtc, nvrtcGetSupportedArchs(supported.as_mut_ptr()))?;
            supported
        };
        match supported.into_iter().map(i32::unsigned_abs).filter(|&known| known <= architecture).max() {
            Some(best) => Ok(Self {
                version: (major, minor),
                architecture: best,
                is_native: best == architecture,
                is_specific: false,
            }),
            None => Err(Error::new(
                ErrorKind::Unavailable,
                format!("NVRTC {major}.{minor} cannot compile for this card (sm_{architecture}); it needs CUDA 12"),
            )),
        }
    }

    /// The card's architecture, if NVRTC knows it.
    pub fn native_architecture(&self) -> Option<u32> {
        self.is_native.then_some(self.architecture)
    }

    pub fn specific(self, is_specific: bool) -> Self {
        Self { is_specific, ..self }
    }

    /// Tells apart the results of different compilers and targets.
    pub fn fingerprint(&self) -> String {
        format!("{}.{} {}", self.version.0, self.version.1, self.option())
    }

    fn option(&self) -> String {
        let (kind, suffix) = (if self.is_native { "sm" } else { "compute" }, if self.is_specific { "a" } else { "" });
        format!("--gpu-architecture={kind}_{}{suffix}", self.architecture)
    }

    /// Compiles the first of `files`, which may include the others by their names, into an image for the driver.
    pub fn compile(&self, files: &[(&str, &str)], options: &[&str]) -> Result<Vec<u8>> {
        let names = CStrings::new(files.iter().map(|file| file.0))?;
        let texts = CStrings::new(files.iter().map(|file| file.1))?;
        // `--minimal` leaves out declarations that no kernel uses. Threads take turns to parse those, so the time adds
        // up.
        let minimal = (self.version >= (12, 4)).then_some("--minimal");
        let options = CStrings::new(options.iter().copied().chain([self.option().as_str()]).chain(minimal))?;
        let (headers, option_count) = (narrow(files.len() - 1, "headers")?, narrow(options.pointers.len(), "options")?);
        let mut program = NvrtcProgram(null_mut());
        // SAFETY: the strings outlive the calls, and each buffer has the size that NVRTC gave for it.
        unsafe {
            let (text, name) = (texts.pointers[0], names.pointers[0]);
            let (texts, names) = (texts.pointers[1..].as_ptr(), names.pointers[1..].as_ptr());
            call!(Nvrtc, nvrtcCreateProgram(&raw mut program.0, text, name, headers, texts, names))?;
            macro_rules! read {
                ($size:ident, $content:ident) => {{
                    let mut size = 0;
                    call!(Nvrtc, $size(program.0, &raw mut size))?;
                    let mut bytes = vec![0u8; size];
                    call!(Nvrtc, $content(program.0, bytes.as_mut_ptr().cast()))?;
                    bytes
                }};
            }
            if let Err(error) = call!(Nvrtc, nvrtcCompileProgram(program.0, option_count, options.pointers.as_ptr())) {
                let log = read!(nvrtcGetProgramLogSize, nvrtcGetProgramLog);
                let log = String::from_utf8_lossy(&log);
                return Err(Error::new(error.kind(), format!("{error}\n{}", log.trim_end_matches('\0'))));
            }
            Ok(if self.is_native {
                read!(nvrtcGetCUBINSize, nvrtcGetCUBIN)
            } else {
                read!(nvrtcGetPTXSize, nvrtcGetPTX)
            })
        }
    }
}

struct NvrtcProgram(sys::nvrtcProgram);

impl Drop for NvrtcProgram {
    fn drop(&mut self) {
        if !self.0.is_null() {
            // SAFETY: the program is ours.
            let _ = unsafe { call!(Nvrtc, nvrtcDestroyProgram(&raw mut self.0)) };
        }
    }
}

/// A C array of C strings.
struct CStrings {
    pointers: Vec<*const c_char>,
    _owned: Vec<CString>,
}

impl CStrings {
    fn new<'a>(strings: impl Iterator<Item = &'a str>) -> Result<Self> {
        let owned: Vec<_> =
            strings.map(CString::new).collect::<Result<_, _>>().map_err(|error| internal(error.to_string()))?;
        Ok(Self { pointers: owned.iter().map(|string| string.as_ptr()).collect(), _owned: owned })
    }
}
