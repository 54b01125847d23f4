//! The CUDA driver, behind safe types.
//!
//! Device addresses are plain integers here: a wrong one can fault the device, but cannot touch the host.
#![allow(unsafe_code)]

mod context;
mod exit;
pub mod ffi;
mod library;
mod module;
mod order;
mod search;
mod sharing;
mod transfer;

pub use context::{Address, Allocation, Context, NULL};
pub use library::Library;
pub use module::Module;
pub use transfer::Transfers;
