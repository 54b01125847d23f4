//! Calls and handles that may reach the driver, which an exiting process must wait for.

#![expect(unsafe_code, reason = "a destructor that may not run")]

use std::mem::ManuallyDrop;
use std::ops::Deref;

use ndkeel_core::Result;
use ndkeel_core::backend::exit::Pass;

pub fn with_pass<T>(calls: impl FnOnce() -> Result<T>) -> Result<T> {
    let _pass = Pass::new()?;
    calls()
}

/// A handle that is dropped under a pass, or else leaked.
#[derive(Clone, PartialEq, Eq)]
pub struct Guarded<T>(ManuallyDrop<T>);

impl<T> Guarded<T> {
    pub fn new(handle: T) -> Self {
        Self(ManuallyDrop::new(handle))
    }
}

impl<T> Deref for Guarded<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> Drop for Guarded<T> {
    fn drop(&mut self) {
        let _ = with_pass(|| {
            // SAFETY: nothing uses the handle after this.
            unsafe { ManuallyDrop::drop(&mut self.0) };
            Ok(())
        });
    }
}
