//! Huge pages for host memory that has not been touched yet.

/// Asks the system for huge pages under `bytes`, where it has them. Faulting fresh memory in 4 KiB at a time takes
/// longer than most work on it. ndkeel does this for the target of every download.
pub fn ask_for_huge_pages(bytes: *const [u8]) {
    const HUGE_PAGE: usize = 2 << 20;
    if bytes.len() >= 2 * HUGE_PAGE {
        let start = bytes.cast::<u8>().map_addr(|address| address.wrapping_add(HUGE_PAGE - 1) & !(HUGE_PAGE - 1));
        advise(start, (bytes.len() - start.addr().wrapping_sub(bytes.addr())) / HUGE_PAGE * HUGE_PAGE);
    }
}

#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "a system call")]
fn advise(start: *const u8, len: usize) {
    // SAFETY: the advice changes no contents, whatever the range. Refusal is harmless.
    unsafe { libc::madvise(start.cast_mut().cast(), len, libc::MADV_HUGEPAGE) };
}

#[cfg(not(target_os = "linux"))]
fn advise(_start: *const u8, _len: usize) {}
