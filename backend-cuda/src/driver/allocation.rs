//! Blocks of device memory.

use std::sync::Arc;

use cudarc::driver::sys;
use ndkeel_core::{Error, ErrorKind, Result};

use super::ffi::call;
use super::{Address, Context, NULL};

/// Plain device memory. Managed memory is never used: oversubscribing it can hang a card.
pub struct Allocation {
    address: Address,
    context: Arc<Context>,
    /// What keeps the memory alive, if it is another library's.
    lender: Option<Box<dyn Send + Sync>>,
}

impl Allocation {
    pub fn new(context: &Arc<Context>, bytes: usize) -> Result<Self> {
        let mut address = NULL;
        // SAFETY: the call only writes `address`.
        match unsafe { call!(Driver, cuMemAlloc_v2(&raw mut address, bytes)) } {
            Ok(()) => Ok(Self { address, context: context.clone(), lender: None }),
            Err(error) if error.kind() == ErrorKind::OutOfMemory => {
                Err(Error::out_of_memory("the card", bytes as u64, context.memory()?.0))
            }
            Err(error) => Err(error),
        }
    }

    pub(super) fn borrowed(context: &Arc<Context>, address: Address, lender: Box<dyn Send + Sync>) -> Self {
        Self { address, context: context.clone(), lender: Some(lender) }
    }

    pub fn address(&self) -> Address {
        self.address
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let was_idle = self.context.destroy_when_idle(|| match self.lender {
            // SAFETY: the memory is ours, and the work that used it is done.
            None => unsafe { call!(Driver, cuMemFree_v2(self.address)) },
            Some(_) => Ok(()),
        });
        if !was_idle {
            std::mem::forget(self.lender.take());
        }
    }
}
