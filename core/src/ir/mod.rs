//! Programs: the form in which an expression reaches a backend.

mod primitive;
mod program;
mod threefry;

pub use primitive::{BinaryOp, UnaryOp};
pub use program::{Instruction, Program, Step};
pub use threefry::threefry;
