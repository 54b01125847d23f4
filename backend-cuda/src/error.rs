//! Errors that can only come from a bug.

use ndkeel_core::{Error, ErrorKind, Result};

pub fn internal(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Internal, message)
}

/// Checks, in release builds too, a `requirement` on which the safety of a launch or a library call depends.
pub fn ensure(holds: bool, requirement: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(internal(format!("the CUDA backend broke its own rule that {requirement}"))) }
}
