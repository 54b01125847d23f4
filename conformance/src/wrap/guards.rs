//! Guard bands around every allocation, and poison inside it.

use ndkeel::backend::Buffer;
use ndkeel::{Backend, Result};
use parking_lot::Mutex;

use super::{Layer, raw};
use crate::verdict::{Verdict, ensure};

/// A multiple of any alignment that a vendor library asks for.
const BAND: usize = 512;
/// NaN as a float, so that reading what was never written spoils the result.
const POISON: u8 = 0xff;

/// Keeps every allocation until it is dropped, so that bands can be inspected after their arrays are gone.
#[derive(Default)]
pub struct Guards {
    allocations: Mutex<Vec<Buffer>>,
}

impl Layer for Guards {
    fn alloc(&self, inner: &dyn Backend, bytes: usize) -> Result<Buffer> {
        let whole = inner.alloc(bytes + 2 * BAND)?;
        raw::write(inner, &whole, 0, &vec![POISON; whole.size()])?;
        let (usable, whole) = raw::carve(whole, BAND, bytes)?;
        self.allocations.lock().push(whole);
        Ok(usable)
    }
}

impl Guards {
    pub fn expect_untouched(&self, inner: &dyn Backend) -> Verdict {
        for (number, whole) in self.allocations.lock().iter().enumerate() {
            for (side, start) in [("before", 0), ("after", whole.size() - BAND)] {
                let band = raw::read(inner, whole, start, BAND)?;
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
