//! The CUDA driver, behind safe types.
//!
//! Device addresses are plain integers here: a wrong one can fault the device, but cannot touch the host.
#![allow(unsafe_code)]

mod allocation;
mod context;
pub mod ffi;
mod library;
mod module;
mod order;
mod search;
mod sharing;
mod transfer;

pub use allocation::Allocation;
pub use context::{Address, Context, NULL};
pub use library::Library;
pub use module::Module;
pub use transfer::Transfers;
