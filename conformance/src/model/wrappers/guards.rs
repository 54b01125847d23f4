//! Guard bands around every allocation, and poison inside it.
#![expect(unsafe_code, reason = "the bands lie outside the buffers that jobs get")]

use ndkeel::backend::Buffer;
use ndkeel::{Backend, Result};
use parking_lot::Mutex;

use super::{Inner, Interceptor, raw};
use crate::model::{Verdict, ensure};

/// The bytes of a band: a multiple of any alignment that a vendor library asks for.
const BAND: usize = 512;
/// These bytes are NaN as a float, so that reading what was never written spoils the result.
const POISON: u8 = 0xff;

/// Keeps every allocation until it is dropped, so that bands can be inspected after their arrays are gone.
#[derive(Default)]
pub struct Guards {
    allocations: Mutex<Vec<Buffer>>,
}

impl Interceptor for Guards {
    fn alloc(&self, inner: Inner, bytes: usize) -> Result<Buffer> {
        let whole = raw::alloc_filled(inner, bytes + 2 * BAND, POISON)?;
        // SAFETY: this is the only window that is handed out. Of the whole, only the bands are ever read.
        let usable = unsafe { whole.window(BAND, bytes) }?;
        self.allocations.lock().push(whole);
        Ok(usable)
    }
}

impl Guards {
    pub fn expect_untouched(&self, inner: &dyn Backend) -> Verdict {
        for (number, whole) in self.allocations.lock().iter().enumerate() {
            for (side, start) in [("before", 0), ("after", whole.size() - BAND)] {
                // SAFETY: `alloc` filled the band, and no array lies in it.
                let band = unsafe { raw::read(Inner::new(inner), whole, start, BAND) }?;
                let touched: Vec<_> = (0..BAND).filter(|&offset| band[offset] != POISON).collect();
                ensure!(
                    touched.is_empty(),
                    "bytes {} to {} of the {BAND} {side} allocation #{number}, of {} bytes, were overwritten",
                    touched[0],
                    touched[touched.len() - 1],
                    whole.size() - 2 * BAND
                );
            }
        }
        Ok(())
    }
}
