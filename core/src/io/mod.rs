//! Arrays outside ndkeel: files, text, raw pointers and other libraries.
//!
//! [`Source`] and [`Sink`] are host arrays that are read and written a block at a time. Users meet them in `tiled`.

mod display;
pub mod dlpack;
mod forwarding;
mod nalgebra;
mod ndarray;
pub mod npy;
mod raw;
mod replace;
mod sink;
mod source;
mod undo;

pub use self::nalgebra::NalgebraMatrix;
pub use self::ndarray::NdarrayArray;
pub use replace::{link_target, replace_revocably};
pub use sink::Sink;
pub(crate) use source::{ColumnMajor, fill_as_bytes};
pub use source::{Source, check_run};
pub use undo::Undo;
