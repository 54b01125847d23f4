//! Owning memory and viewing it as elements: all of this crate's `unsafe`.

#![allow(unsafe_code, reason = "buffers are shared by reference, yet jobs write to them")]

mod allocation;
mod region;
mod sharing;

pub use allocation::{Allocation, CACHE_LINE};
pub use region::{Patch, Region, Scratch};
