//! The libraries' versions, and which of them suit a card.

use ndkeel_core::{Error, ErrorKind, Result};

use super::Library;
use super::card::Card;
use super::ffi::call;

/// The oldest architecture that our kernels compile for.
const VOLTA: u32 = 70;
/// The oldest architecture that CUDA 13 supports.
const TURING: u32 = 75;
/// The first architecture that needs CUDA 12.8.
const BLACKWELL: u32 = 100;

impl Library {
    /// The version, such as `[13, 0, 2]`. For the driver, it is the latest CUDA that the driver runs.
    pub fn version(self) -> Result<Vec<u32>> {
        let mut parts = [0i32; 3];
        macro_rules! properties {
            ($library:ident, $module:ident, $function:ident) => {{
                use cudarc::$module::sys::{self, libraryPropertyType::*};
                for (property, part) in [MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL].into_iter().zip(&mut parts) {
                    // SAFETY: the call only writes `part`.
                    unsafe { call!($library, $function(property, &raw mut *part))? };
                }
                &parts[..]
            }};
        }
        let parts = match self {
            Self::Driver => {
                use cudarc::driver::sys;
                // SAFETY: the call only writes the number.
                unsafe { call!(Driver, cuDriverGetVersion(&raw mut parts[0]))? };
                &[parts[0] / 1000, parts[0] % 1000 / 10][..]
            }
            Self::Nvrtc => {
                use cudarc::nvrtc::sys;
                // SAFETY: the call only writes the two numbers.
                unsafe { call!(Nvrtc, nvrtcVersion(&raw mut parts[0], &raw mut parts[1]))? };
                &parts[..2]
            }
            Self::Blas => properties!(Blas, cublas, cublasGetProperty),
            Self::Solver => properties!(Solver, cusolver, cusolverGetProperty),
            Self::Fft => properties!(Fft, cufft, cufftGetProperty),
        };
        Ok(parts.iter().map(|part| part.unsigned_abs()).collect())
    }

    /// The name with the version, such as `cuBLAS 13.0.2`.
    pub fn name_and_version(self) -> Result<String> {
        let parts: Vec<_> = self.version()?.iter().map(u32::to_string).collect();
        Ok(format!("{} {}", self.name(), parts.join(".")))
    }

    /// Loads the library, and refuses a card on which its routines could only fail.
    pub fn check_card(self, architecture: u32) -> Result<()> {
        let of_cuda_12_8: &[u32] = match self {
            Self::Driver | Self::Nvrtc | Self::Blas => &[12, 8],
            Self::Solver => &[11, 7, 2],
            Self::Fft => &[11, 3, 3],
        };
        let version = self.version()?;
        let problem = match architecture {
            ..VOLTA => format!("is too old: the oldest that works is sm_{VOLTA}"),
            BLACKWELL.. if *version < *of_cuda_12_8 => {
                format!("is too new for {}; install CUDA 12.8 or later", self.name_and_version()?)
            }
            _ => return Ok(()),
        };
        Err(Error::new(ErrorKind::Unavailable, format!("this card (sm_{architecture}) {problem}")))
    }
}

/// The major versions of CUDA that can run on this machine, the best first. Without a working driver both are allowed,
/// since NVRTC runs without one, and opening a device reports the driver's own error.
pub(super) fn usable_majors() -> &'static [u32] {
    let architectures = Card::all().and_then(|cards| cards.into_iter().map(Card::architecture).collect());
    majors_for(Library::Driver.version().ok().map(|version| version[0]), &architectures.unwrap_or_else(|_| vec![]))
}

/// A driver runs no library of a later major version than its own.
fn majors_for(driver: Option<u32>, architectures: &[u32]) -> &'static [u32] {
    let before_turing = architectures.iter().filter(|&&architecture| architecture < TURING).count();
    match before_turing {
        _ if driver.is_some_and(|major| major < 13) => &[12],
        0 => &[13, 12],
        _ if before_turing < architectures.len() => &[12, 13],
        _ => &[12],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_driver_and_the_cards_choose_the_major_version() {
        assert_eq!(majors_for(Some(12), &[90]), [12]);
        assert_eq!(majors_for(Some(13), &[90, 75]), [13, 12]);
        assert_eq!(majors_for(Some(13), &[70]), [12]);
        assert_eq!(majors_for(Some(13), &[90, 70]), [12, 13]);
        assert_eq!(majors_for(None, &[]), [13, 12]);
    }
}
