//! Lets a process exit while other threads are using an adapter.
//!
//! `exit` runs the driver's destructors while those threads go on, and NVIDIA's then crashes. So whatever may reach the
//! driver holds a pass, and an exit handler refuses new passes and waits for the open ones.

#![expect(unsafe_code, reason = "an exit handler, and a destructor that may not run")]

use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use ndkeel_core::{Error, ErrorKind, Result};
use parking_lot::RwLock;

/// A hung GPU must not keep a process from ending.
const PATIENCE: Duration = Duration::from_secs(10);

static PASSES: RwLock<()> = RwLock::new(());
static IS_EXITING: AtomicBool = AtomicBool::new(false);

pub fn check() -> Result<()> {
    match IS_EXITING.load(Ordering::SeqCst) {
        true => Err(Error::new(ErrorKind::DeviceLost, "the process is exiting")),
        false => Ok(()),
    }
}

pub fn with_pass<T>(calls: impl FnOnce() -> Result<T>) -> Result<T> {
    let _pass = PASSES.read_recursive();
    check().and_then(|()| calls())
}

/// Handlers run last to first, so this is due after anything that may have made the driver register one.
pub fn go_first() {
    unsafe extern "C" {
        fn atexit(handler: extern "C" fn()) -> c_int;
    }
    extern "C" fn wait_for_passes() {
        if !IS_EXITING.swap(true, Ordering::SeqCst) {
            drop(PASSES.try_write_for(PATIENCE));
        }
    }
    // SAFETY: the handler takes no arguments and does not unwind.
    unsafe { atexit(wait_for_passes) };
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
