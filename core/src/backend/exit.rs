//! Lets a process exit while other threads are using a GPU's driver and libraries.
//!
//! `exit` runs the libraries' destructors while those threads go on, and a call that is under way then crashes. So
//! every call holds a [`Pass`], and an exiting thread first refuses new passes and waits for the open ones. If a call
//! hangs, the process ends without running the destructors.
//!
//! The wait must come before every destructor of the libraries, which register theirs lazily. The exiting thread's
//! thread-local destructors run first of all, and serve where that thread has made a call itself. For other cases
//! there is an `atexit` handler. Those run last to first, so a backend calls [`go_first`] after anything that may
//! have registered one.
#![expect(unsafe_code, reason = "an exit handler")]

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[path = "exit/glibc.rs"]
mod system;
/// Windows stops the other threads before it unloads a library, and macOS does not unload Metal.
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
mod system {
    pub fn is_inside_exit() -> bool {
        false
    }

    pub fn skip_remaining_handlers() {}
}
#[cfg(all(test, target_os = "linux", target_env = "gnu"))]
mod tests;

use std::cell::Cell;
use std::ffi::c_int;
use std::marker::PhantomData;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::time::{Duration, Instant};

use crate::base::{Error, ErrorKind, Result};

/// A hung card must not keep a process from ending.
const PATIENCE: Duration = Duration::from_secs(if cfg!(test) { 3 } else { 60 });

static OPEN_PASSES: AtomicUsize = AtomicUsize::new(0);
static IS_EXITING: AtomicBool = AtomicBool::new(false);
/// A forked child inherits the count of passes, but not the threads that hold them.
static PROCESS: AtomicU32 = AtomicU32::new(0);

thread_local! {
    static OWN_PASSES: Cell<usize> = const { Cell::new(0) };
    /// This thread's own exit handlers may still want the device.
    static IS_EXITING_THREAD: Cell<bool> = const { Cell::new(false) };
    static WATCH: Watch = const { Watch };
}

/// Keeps the process from tearing the libraries down.
#[derive(Debug)]
pub struct Pass(PhantomData<*const ()>); // It is counted on its thread, so it stays there.

impl Pass {
    /// # Errors
    ///
    /// `DeviceLost` once another thread has begun to exit.
    pub fn new() -> Result<Self> {
        let _ = WATCH.try_with(|_| ());
        OWN_PASSES.set(OWN_PASSES.get() + 1);
        OPEN_PASSES.fetch_add(1, SeqCst);
        let pass = Self(PhantomData);
        if IS_EXITING.load(SeqCst) && !IS_EXITING_THREAD.get() {
            return Err(Error::new(ErrorKind::DeviceLost, "the process is exiting"));
        }
        Ok(pass)
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        OPEN_PASSES.fetch_sub(1, SeqCst);
        OWN_PASSES.set(OWN_PASSES.get() - 1);
    }
}

/// Puts the wait ahead of all the destructors that are registered so far.
pub fn go_first() {
    unsafe extern "C" {
        fn atexit(handler: extern "C" fn()) -> c_int;
    }
    let _ = PROCESS.compare_exchange(0, std::process::id(), Relaxed, Relaxed);
    // SAFETY: the handler takes no arguments and does not unwind.
    unsafe { atexit(wait_for_passes) };
}

extern "C" fn wait_for_passes() {
    // It is registered many times.
    if IS_EXITING_THREAD.replace(true) {
        return;
    }
    IS_EXITING.store(true, SeqCst);
    let (is_own_count, begun) = (PROCESS.load(Relaxed) == std::process::id(), Instant::now());
    while is_own_count && OPEN_PASSES.load(SeqCst) > OWN_PASSES.get() {
        if begun.elapsed() > PATIENCE {
            return system::skip_remaining_handlers();
        }
        std::thread::sleep(Duration::from_micros(100));
    }
}

struct Watch;

impl Drop for Watch {
    fn drop(&mut self) {
        if system::is_inside_exit() {
            wait_for_passes();
        }
    }
}
