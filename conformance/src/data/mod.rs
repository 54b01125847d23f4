//! Test data, with its element type erased early so that the suite compiles once and not ten times.

mod array;
mod fill;
mod matrices;
mod operand;
mod value;

pub use array::{AnyArray, Host, Outputs, Stored};
pub use fill::{Fill, Seed};
pub use matrices::{Matrix, Spectrum, Structure};
pub use operand::{Layout, Operand, input};
pub use value::{Value, epsilon, smallest_normal};
