//! glibc keeps freed memory, which the system goes on counting. Unless that is allowed for, a process that once
//! reached its limit is refused for good.

/// Gives freed pages back to the system, and returns the free bytes whose addresses the heap still holds.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "calls into the C library")]
pub fn trim() -> u64 {
    // SAFETY: neither takes a pointer, and both lock the heap. `mallinfo2` would not link before glibc 2.33.
    let free = unsafe {
        libc::malloc_trim(0);
        libc::mallinfo().fordblks
    };
    // Past 4 GiB the count wraps around, and so only understates.
    free.cast_unsigned().into()
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn trim() -> u64 {
    0
}
