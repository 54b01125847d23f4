//! Calls and handles that may reach the driver, which an exiting process must wait for.

#![expect(unsafe_code, reason = "a destructor that may not run")]

use std::mem::ManuallyDrop;
use std::ops::Deref;

use ndkeel_core::Result;
use ndkeel_core::backend::exit::Pass;

/// Runs `calls` while the process cannot exit, or returns `DeviceLost` if it has begun to.
pub fn with_exit_pass<T>(calls: impl FnOnce() -> Result<T>) -> Result<T> {
    let _pass = Pass::new()?;
    calls()
}

/// A handle that is dropped while the process cannot exit, and leaked once it has begun to.
#[derive(Clone, PartialEq, Eq)]
pub struct ExitGuarded<T>(ManuallyDrop<T>);

impl<T> ExitGuarded<T> {
    pub fn new(handle: T) -> Self {
        Self(ManuallyDrop::new(handle))
    }
}

impl<T> Deref for ExitGuarded<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> Drop for ExitGuarded<T> {
    fn drop(&mut self) {
        let _ = with_exit_pass(|| {
            // SAFETY: nothing uses the handle after this.
            unsafe { ManuallyDrop::drop(&mut self.0) };
            Ok(())
        });
    }
}
