//! Finding and loading NVIDIA's libraries.

use std::ffi::c_void;
use std::path::{Path, PathBuf};
use std::sync::{Once, OnceLock};

use cudarc::driver::sys;
use ndkeel_core::backend::exit;
use ndkeel_core::{Error, ErrorKind, Result};

use super::ffi::call;
use super::search;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Library {
    Driver,
    Nvrtc,
    Blas,
    Solver,
    Fft,
}

/// Never unloaded.
struct Loaded {
    handle: libloading::Library,
    /// A bare name, if the system found it.
    path: PathBuf,
}

impl Library {
    pub const ALL: [Self; 5] = [Self::Driver, Self::Nvrtc, Self::Blas, Self::Solver, Self::Fft];

    pub fn name(self) -> &'static str {
        self.names().0
    }

    /// Its name, the stem of its file, and its packages on PyPI and conda-forge.
    fn names(self) -> (&'static str, &'static str, [&'static str; 2]) {
        match self {
            Self::Driver => ("the NVIDIA driver", "cuda", [""; 2]),
            Self::Nvrtc => ("NVRTC", "nvrtc", ["nvidia-cuda-nvrtc", "cuda-nvrtc"]),
            Self::Blas => ("cuBLAS", "cublas", ["nvidia-cublas", "libcublas"]),
            Self::Solver => ("cuSOLVER", "cusolver", ["nvidia-cusolver", "libcusolver"]),
            Self::Fft => ("cuFFT", "cufft", ["nvidia-cufft", "libcufft"]),
        }
    }

    /// Its file in this major version of CUDA.
    fn file(self, cuda: u32) -> String {
        let (stem, major) = (self.names().1, if matches!(self, Self::Solver | Self::Fft) { cuda - 1 } else { cuda });
        match (self, cfg!(windows)) {
            (Self::Driver, false) => "libcuda.so.1".into(),
            (Self::Driver, true) => "nvcuda.dll".into(),
            (_, false) => format!("lib{stem}.so.{major}"),
            (Self::Nvrtc, true) => format!("nvrtc64_{major}0_0.dll"),
            (_, true) => format!("{stem}64_{major}.dll"),
        }
    }

    /// `problem` continues a sentence that starts with the library's name.
    pub fn unavailable(self, problem: &str) -> Error {
        let (name, stem, [pip, conda]) = self.names();
        let remedy = match self {
            Self::Driver => {
                "CUDA needs an NVIDIA GPU and its driver, from your distribution or nvidia.com/drivers".into()
            }
            _ if usable_versions(driver_version().ok()) == [12] => format!(
                "this driver is too old for CUDA 13, so update it; or run `pip install {pip}-cu12`, or name a folder \
                 of CUDA 12 in {}",
                search::NAMED_FOLDERS
            ),
            _ => format!(
                "install the CUDA 13 toolkit, or run `pip install {pip}` or `conda install -c conda-forge {conda}` in \
                 the active environment, or name its folder in {}",
                search::NAMED_FOLDERS
            ),
        };
        Error::new(ErrorKind::Unavailable, format!("{name} (lib{stem}) {problem}; {remedy}"))
    }

    /// Loads it, once, and tells from where.
    pub fn load(self) -> Result<&'static Path> {
        Ok(&self.loaded()?.path)
    }

    /// Loading the large libraries takes about as long as creating a context, and the two do not hinder each other.
    /// Whatever goes wrong here is reported when a library is first needed.
    pub(super) fn start_loading() {
        static ONCE: Once = Once::new();
        let load = || [Self::Nvrtc, Self::Blas, Self::Solver].into_iter().for_each(|library| drop(library.load()));
        ONCE.call_once(|| drop(std::thread::Builder::new().name("ndkeel-loader".into()).spawn(load)));
    }

    pub(super) fn symbol(self, name: &str) -> Result<*const c_void> {
        // SAFETY: the symbol is only taken as an address.
        let symbol = unsafe { self.loaded()?.handle.get::<*const c_void>(name) };
        symbol.map(|symbol| *symbol).map_err(|_| self.unavailable(&format!("is too old to have {name}")))
    }

    fn loaded(self) -> Result<&'static Loaded> {
        static LOADED: [OnceLock<Result<Loaded>>; Library::ALL.len()] = [const { OnceLock::new() }; _];
        let _pass = exit::Pass::new()?;
        LOADED[self as usize].get_or_init(|| self.find()).as_ref().map_err(Error::clone)
    }

    fn find(self) -> Result<Loaded> {
        let (groups, versions) = match self {
            Self::Driver => ([vec![], vec![None]], &[13][..]),
            _ => (search::folders(), usable_versions(driver_version().ok())),
        };
        let mut problem = None;
        for (folders, &cuda) in groups.iter().flat_map(|folders| versions.iter().map(move |cuda| (folders, cuda))) {
            let file = self.file(cuda);
            for folder in folders {
                let path = folder.as_ref().map_or_else(|| PathBuf::from(&file), |folder| folder.join(&file));
                if folder.is_some() && !path.is_file() {
                    continue;
                }
                folder.iter().for_each(|folder| self.load_companions(folder));
                match open(&path) {
                    Ok(handle) => return Ok(Loaded { handle, path }),
                    Err(reason) if folder.is_none() && is_absence(&reason, &file) => {}
                    Err(reason) => drop(problem.get_or_insert(format!("cannot load: {reason}"))),
                }
            }
        }
        Err(self.unavailable(problem.as_deref().unwrap_or("was not found")))
    }

    /// A library asks for others by their bare names, which finds those beside it only if they are loaded already.
    fn load_companions(self, folder: &Path) {
        let stems: &[&str] = match self {
            Self::Driver => &[],
            Self::Nvrtc => &["nvrtc-builtins"],
            Self::Blas => &["cublasLt"],
            Self::Solver => &["nvJitLink", "cusparse", "cublasLt", "cublas"],
            Self::Fft => &["nvJitLink"],
        };
        let files = search::children(folder);
        for stem in stems {
            let start = if cfg!(windows) { stem.to_string() } else { format!("lib{stem}.so.") };
            let is_it = |path: &&PathBuf| path.file_name().is_some_and(|it| it.to_string_lossy().starts_with(&start));
            files.iter().filter(is_it).for_each(|path| std::mem::forget(open(path)));
        }
    }

    /// Such as `13.0`. For the driver, it is the latest CUDA that it runs.
    pub fn version(self) -> Result<String> {
        macro_rules! properties {
            ($library:ident, $module:ident, $function:ident) => {{
                use cudarc::$module::sys::{self, libraryPropertyType::*};
                let mut parts = [0; 3];
                for (property, part) in [MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL].into_iter().zip(&mut parts) {
                    // SAFETY: the call only writes `part`.
                    unsafe { call!($library, $function(property, &raw mut *part))? };
                }
                Ok(parts.map(|part| part.to_string()).join("."))
            }};
        }
        match self {
            Self::Driver => driver_version().map(|version| format!("{}.{}", version / 1000, version % 1000 / 10)),
            Self::Nvrtc => crate::vendor::nvrtc::version().map(|(major, minor)| format!("{major}.{minor}")),
            Self::Blas => properties!(Blas, cublas, cublasGetProperty),
            Self::Solver => properties!(Solver, cusolver, cusolverGetProperty),
            Self::Fft => properties!(Fft, cufft, cufftGetProperty),
        }
    }
}

fn open(path: &Path) -> Result<libloading::Library, String> {
    // SAFETY: loading NVIDIA's libraries runs their initialisers, which have no preconditions.
    let library = unsafe { libloading::Library::new(path) };
    exit::go_first();
    library.map_err(|error| std::error::Error::source(&error).unwrap_or(&error).to_string())
}

/// 13,000 for CUDA 13.0.
fn driver_version() -> Result<i32> {
    let mut version = 0;
    // SAFETY: the call only writes `version`.
    unsafe { call!(Driver, cuDriverGetVersion(&raw mut version))? };
    Ok(version)
}

/// The major versions of CUDA to try, in order. A driver runs no library of a later one than its own.
fn usable_versions(driver_version: Option<i32>) -> &'static [u32] {
    if driver_version.is_some_and(|it| it < 13_000) { &[12] } else { &[13, 12] }
}

/// Whether the system's search failed to find `file` itself, and not something that it needs. Only Linux is known to
/// tell those apart.
fn is_absence(reason: &str, file: &str) -> bool {
    !cfg!(target_os = "linux") || reason.starts_with(&format!("{file}: cannot open"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_old_driver_gets_no_library_that_it_cannot_run() {
        assert_eq!([Some(12_040), Some(13_000), None].map(usable_versions), [&[12][..], &[13, 12], &[13, 12]]);
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_missing_dependency_is_not_taken_for_a_missing_library() {
        let reason = open(Path::new("libndkeel-absent.so.1")).unwrap_err();
        assert!(is_absence(&reason, "libndkeel-absent.so.1"), "{reason}");
        assert!(!is_absence(&reason, "libcusolver.so.12"), "{reason}");
    }
}
