//! An open device, the scope of a public call, and [`Tensor`]: storage and a layout, with no arithmetic.

mod call;
mod device;
mod health;
mod tensor;
mod transfer;
mod views;

pub(crate) use call::{Call, Remedy, operation};
pub use device::Device;
pub(crate) use tensor::{Tensor, check_same_device};
