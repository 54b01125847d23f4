//! Lets a process exit while other threads are using a GPU's driver and libraries.
//!
//! `exit` runs the libraries' destructors while those threads go on, and a call that is under way then crashes. So
//! every call holds a [`Pass`], and an exiting thread first refuses new passes and waits for the open ones. If a call
//! hangs, the process ends without running the destructors.
//!
//! The wait must come before every destructor of the libraries, which register theirs lazily. The exiting thread's
//! thread-local destructors run first of all, and serve where that thread has made a call itself. For other cases
//! there is an `atexit` handler. Such handlers run last to first, so a backend calls [`register_atexit`] after anything
//! that may have registered one.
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
const WAIT_LIMIT: Duration = Duration::from_secs(if cfg!(test) { 3 } else { 60 });

static OPEN_PASSES: AtomicUsize = AtomicUsize::new(0);
static IS_EXITING: AtomicBool = AtomicBool::new(false);
/// A forked child inherits the count of passes, but not the threads that hold them.
static OWNER_PID: AtomicU32 = AtomicU32::new(0);

thread_local! {
    static OWN_PASSES: Cell<usize> = const { Cell::new(0) };
    /// The exiting thread is still given passes, since its own exit handlers may use the device.
    static IS_EXITING_THREAD: Cell<bool> = const { Cell::new(false) };
    static EXIT_HOOK: ExitHook = const { ExitHook };
}

/// Held during a call into a driver or library. While it lives, `exit` does not run their destructors.
#[derive(Debug)]
pub struct Pass(PhantomData<*const ()>); // Not `Send`, since each thread counts its own passes.

impl Pass {
    /// Opens a pass for the calling thread.
    ///
    /// # Errors
    ///
    /// `DeviceLost` once another thread has begun to exit.
    pub fn new() -> Result<Self> {
        let _ = EXIT_HOOK.try_with(|_| ());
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

/// Registers the wait for open passes with `atexit`, so that it runs before every destructor registered so far.
pub fn register_atexit() {
    unsafe extern "C" {
        fn atexit(handler: extern "C" fn()) -> c_int;
    }
    let _ = OWNER_PID.compare_exchange(0, std::process::id(), Relaxed, Relaxed);
    // SAFETY: the handler takes no arguments and does not unwind.
    unsafe { atexit(wait_for_passes) };
}

extern "C" fn wait_for_passes() {
    // This handler is registered many times, and waits only once.
    if IS_EXITING_THREAD.replace(true) {
        return;
    }
    IS_EXITING.store(true, SeqCst);
    let (is_own_count, begun) = (OWNER_PID.load(Relaxed) == std::process::id(), Instant::now());
    while is_own_count && OPEN_PASSES.load(SeqCst) > OWN_PASSES.get() {
        if begun.elapsed() > WAIT_LIMIT {
            return system::skip_remaining_handlers();
        }
        std::thread::sleep(Duration::from_micros(100));
    }
}

/// A thread-local whose destructor waits for the open passes, if its thread is the one that called `exit`.
struct ExitHook;

impl Drop for ExitHook {
    fn drop(&mut self) {
        if system::is_inside_exit() {
            wait_for_passes();
        }
    }
}
