//! Finds, loads and calls NVIDIA's libraries, all of one major version of CUDA.

mod card;
pub mod ffi;
mod search;
mod version;

use std::ffi::c_void;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Once, OnceLock};

use ndkeel_core::backend::exit;
use ndkeel_core::{Error, ErrorKind, Result};

pub use card::Card;
pub(crate) use ffi::call;
pub use ffi::{card_memory, is_vendor_out_of_memory};
use version::usable_majors;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Library {
    Driver,
    Nvrtc,
    Blas,
    Solver,
    Fft,
}

/// A library in this process. It is never unloaded.
struct LoadedLibrary {
    handle: libloading::Library,
    /// A bare name, if the system found it.
    path: PathBuf,
}

/// The major version of CUDA to use: the first usable one whose libraries are all present, or else the first with
/// NVRTC. A version in the folders that the user names comes before the others.
static MAJOR: LazyLock<u32> = LazyLock::new(|| {
    let (mut majors, [named, _]) = (usable_majors().to_vec(), search::folders());
    let is_named = |library: &Library, major| named.iter().flatten().any(|it| it.join(library.file(major)).is_file());
    majors.sort_by_key(|&major| !Library::ALL[1..].iter().any(|library| is_named(library, major)));
    let has = |library: Library, major| library.loaded_from(major).is_ok();
    let preferred = majors[0];
    majors.retain(|&major| has(Library::Nvrtc, major));
    // cuSOLVER comes last, since it brings in a cuSPARSE whose file has the same name in both versions.
    let is_whole = |&&major: &&u32| [Library::Blas, Library::Fft, Library::Solver].into_iter().all(|it| has(it, major));
    match majors[..] {
        [] => preferred,
        [only] => only,
        [first, ..] => *majors.iter().find(is_whole).unwrap_or(&first),
    }
});

impl Library {
    pub const ALL: [Self; 5] = [Self::Driver, Self::Nvrtc, Self::Blas, Self::Solver, Self::Fft];

    pub fn name(self) -> &'static str {
        self.names().0
    }

    /// The library's name, the stem of its file, and its packages on PyPI and conda-forge.
    fn names(self) -> (&'static str, &'static str, [&'static str; 2]) {
        match self {
            Self::Driver => ("the NVIDIA driver", "cuda", [""; 2]),
            Self::Nvrtc => ("NVRTC", "nvrtc", ["nvidia-cuda-nvrtc", "cuda-nvrtc"]),
            Self::Blas => ("cuBLAS", "cublas", ["nvidia-cublas", "libcublas"]),
            Self::Solver => ("cuSOLVER", "cusolver", ["nvidia-cusolver", "libcusolver"]),
            Self::Fft => ("cuFFT", "cufft", ["nvidia-cufft", "libcufft"]),
        }
    }

    /// The library's file name in this major version of CUDA.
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

    /// An `Unavailable` error with advice. `problem` continues a sentence that starts with the library's name.
    pub fn unavailable(self, problem: &str) -> Error {
        let (name, stem, [pip, conda]) = self.names();
        let remedy = match self {
            Self::Driver => {
                "CUDA needs an NVIDIA GPU and its driver, from your distribution or nvidia.com/drivers".into()
            }
            _ if *MAJOR == 12 => format!(
                "this card, its driver or the other libraries call for CUDA 12, from 12.2 on, so install that toolkit, \
                 or run `pip install --upgrade {pip}-cu12` in the active environment, or name its folder in {}",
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

    /// Loads the library, once, and returns its path.
    pub fn load(self) -> Result<&'static Path> {
        Ok(&self.loaded()?.path)
    }

    /// Starts loading the large libraries on a thread, which takes about as long as creating a context. Any failure is
    /// kept, and reported when that library is first needed.
    pub fn start_loading() {
        static ONCE: Once = Once::new();
        let load = || [Self::Nvrtc, Self::Blas, Self::Solver].into_iter().for_each(|library| drop(library.load()));
        ONCE.call_once(|| drop(std::thread::Builder::new().name("ndkeel-loader".into()).spawn(load)));
    }

    /// Whether the library is recent enough to have this function.
    pub fn has_function(self, name: &str) -> Result<bool> {
        self.loaded().map(|_| self.symbol(name).is_ok())
    }

    fn symbol(self, name: &str) -> Result<*const c_void> {
        // SAFETY: the symbol is only taken as an address.
        let symbol = unsafe { self.loaded()?.handle.get::<*const c_void>(name) };
        symbol.map(|symbol| *symbol).map_err(|_| self.unavailable(&format!("is too old to have {name}")))
    }

    fn loaded(self) -> Result<&'static LoadedLibrary> {
        let _pass = exit::Pass::new()?;
        self.loaded_from(if self == Self::Driver { 13 } else { *MAJOR }).map_err(|problem| self.unavailable(problem))
    }

    /// The error continues a sentence that starts with the library's name.
    fn loaded_from(self, cuda: u32) -> Result<&'static LoadedLibrary, &'static String> {
        type Slots = [OnceLock<Result<LoadedLibrary, String>>; Library::ALL.len()];
        static LOADED: [Slots; 2] = [const { [const { OnceLock::new() }; _] }; _];
        LOADED[usize::from(cuda == 13)][self as usize].get_or_init(|| self.find(cuda)).as_ref()
    }

    fn find(self, cuda: u32) -> Result<LoadedLibrary, String> {
        let (folders, file) =
            (if self == Self::Driver { vec![None] } else { search::folders().concat() }, self.file(cuda));
        let (mut problem, mut system_reason) = (None, String::new());
        for folder in folders {
            let path = folder.as_ref().map_or_else(|| PathBuf::from(&file), |folder| folder.join(&file));
            if folder.is_some() && !path.is_file() {
                continue;
            }
            folder.iter().for_each(|folder| self.load_companions(folder));
            let found = match open(&path) {
                Ok(handle) if self.is_too_old(&handle) => {
                    std::mem::forget(handle);
                    format!("at {} is older than CUDA 12.2", path.display())
                }
                Ok(handle) => return Ok(LoadedLibrary { handle, path }),
                Err(reason) if folder.is_none() => {
                    system_reason = reason;
                    continue;
                }
                Err(reason) => format!("cannot load: {reason}"),
            };
            problem.get_or_insert(found);
        }
        Err(problem.unwrap_or_else(|| format!("was not found or cannot load ({system_reason})")))
    }

    /// cuSOLVER's file has the same name in CUDA 11 as in 12, so a function that came in 12.2 tells them apart.
    fn is_too_old(self, handle: &libloading::Library) -> bool {
        // SAFETY: the symbol is only taken as an address.
        self == Self::Solver && unsafe { handle.get::<*const c_void>("cusolverDnSetDeterministicMode") }.is_err()
    }

    /// Loads the libraries that this one depends on. It asks for them by their bare names, which finds them only if
    /// they are loaded already. They lie beside it, or for pip's CUDA 12 in a package each.
    fn load_companions(self, folder: &Path) {
        let (lt, linker) = (("cublasLt", "cublas"), ("nvJitLink", "nvjitlink"));
        let companions: &[(&str, &str)] = match self {
            Self::Driver => &[],
            Self::Nvrtc => &[("nvrtc-builtins", "cuda_nvrtc")],
            Self::Blas => &[lt],
            Self::Solver => &[linker, ("cusparse", "cusparse"), lt, ("cublas", "cublas")],
            Self::Fft => &[linker],
        };
        for (stem, package) in companions {
            let start = if cfg!(windows) { stem.to_string() } else { format!("lib{stem}.so.") };
            search::companions(folder, package, &start).iter().for_each(|path| std::mem::forget(open(path)));
        }
    }
}

fn open(path: &Path) -> Result<libloading::Library, String> {
    // SAFETY: loading NVIDIA's libraries runs their initialisers, which have no preconditions.
    let library = unsafe { libloading::Library::new(path) };
    exit::register_atexit();
    library.map_err(|error| std::error::Error::source(&error).unwrap_or(&error).to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs all of CUDA 12 or 13 but the driver; .ci/cuda installs them and runs this"]
    fn whole_toolkit_loads_in_one_major_version() {
        let wanted: u32 = std::env::var("EXPECTED_CUDA").unwrap().parse().unwrap();
        let majors = Library::ALL[1..].iter().map(|library| library.version().unwrap()[0]);
        assert_eq!(majors.collect::<Vec<_>>(), [wanted, wanted, wanted - 1, wanted - 1]);
        // The CUDA 12 that CI has is 12.2, which does not know Blackwell.
        for library in &Library::ALL[1..] {
            assert_eq!([61, 90, 120].map(|card| library.check_card(card).is_ok()), [false, true, wanted == 13]);
        }
    }
}
