//! Arrays outside ndkeel: files, text, raw pointers and other libraries.

mod display;
pub mod dlpack;
mod interop;
pub mod npy;
mod raw;

pub use interop::{NalgebraMatrix, NdarrayArray};
