//! Sorting and selection, on integer keys that are ordered as the elements are.

mod key;
#[cfg(target_arch = "x86_64")]
mod quick;
mod radix;
mod sort;
mod top_k;

pub use key::{Bf16Bits, F16Bits};
pub use sort::sort;
pub use top_k::top_k;
