//! Notices `a.slice(..)?.update(..)`, which changes only a temporary. Rust cannot tell that call from a write to a
//! slice that has a name, so the mistake shows only when the slice is dropped.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

#[derive(Default)]
pub(super) struct LostWriteWatch {
    is_fresh_slice: bool,
    has_unread_write: AtomicBool,
}

impl LostWriteWatch {
    pub fn of_slice() -> Self {
        Self { is_fresh_slice: true, has_unread_write: false.into() }
    }

    pub fn note_write(&mut self) {
        *self.has_unread_write.get_mut() = std::mem::take(&mut self.is_fresh_slice);
    }

    pub fn note_read(&self) {
        if self.has_unread_write.load(Relaxed) {
            self.has_unread_write.store(false, Relaxed);
        }
    }
}

impl Clone for LostWriteWatch {
    fn clone(&self) -> Self {
        self.note_read();
        Self::default()
    }
}

impl Drop for LostWriteWatch {
    fn drop(&mut self) {
        static WARNING: Once = Once::new();
        if *self.has_unread_write.get_mut() && !std::thread::panicking() {
            WARNING.call_once(|| {
                eprintln!(
                    "ndkeel: a write to `a.slice(..)` was never read, and it does not change `a`. \
                     To change a part of `a`, write `a.slice_mut(..)`."
                );
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_write_to_a_slice_counts_until_it_is_read() {
        let (mut slice, mut whole) = (LostWriteWatch::of_slice(), LostWriteWatch::default());
        slice.note_write();
        whole.note_write();
        assert!(*slice.has_unread_write.get_mut() && !*whole.has_unread_write.get_mut());
        slice.note_read();
        assert!(!*slice.has_unread_write.get_mut());
        slice.note_write();
        assert!(!*slice.has_unread_write.get_mut());
    }
}
