//! Detects an exit that is under way, and cuts it short, under glibc.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

unsafe extern "C" {
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    fn fcloseall() -> c_int;
    fn _Unwind_FindEnclosingFunction(return_address: *mut c_void) -> *mut c_void;
}

/// Whether this thread's destructors run because it has called `exit`, and not because it alone is ending.
pub fn is_inside_exit() -> bool {
    const DEPTH: u8 = 32;
    let mut frames = [null_mut(); DEPTH as usize];
    // SAFETY: the first call writes at most `DEPTH` addresses, and the second only looks one up.
    unsafe {
        let count = libc::backtrace(frames.as_mut_ptr(), DEPTH.into()).unsigned_abs() as usize;
        frames[..count].iter().any(|&frame| _Unwind_FindEnclosingFunction(frame) == libc::exit as *mut c_void)
    }
}

/// Ends the exit that is under way before its next handler, with its status and with C's streams flushed. Rust has
/// flushed its own by now.
pub fn skip_remaining_handlers() {
    extern "C" fn finish(status: c_int, _: *mut c_void) {
        // SAFETY: these are the last steps of `exit` itself. `fflush` would wait for a thread that is reading a stream.
        unsafe {
            fcloseall();
            libc::_exit(status);
        }
    }
    // SAFETY: the handler does not unwind. One that is registered during an exit runs next.
    unsafe { on_exit(finish, null_mut()) };
}
