//! From formulas to jobs: terms, their lowering to primitives, the planning of axes, and the launch.
//!
//! | type | is |
//! |---|---|
//! | [`Term`] | the formula for one element, with no shape |
//! | [`Lazy`] | a term over a shape on a device, ready to evaluate, fold or scan |
//! | [`Fused`] | a user's expression: a term that is checked as it grows, and cut before it outgrows a kernel |

mod by_index;
mod compile;
mod complex;
mod complex_inverse;
mod compute;
mod filter;
mod fuse;
mod intervals;
mod launch;
mod lazy;
mod load;
mod lower;
mod pending;
mod range;
mod readback;
mod rewrite;
mod short_folds;
mod storage_only;
mod term;

pub(crate) use compile::{Compiled, Fusion};
pub(crate) use fuse::Fused;
pub(crate) use lazy::Lazy;
pub(crate) use load::Table;
pub(crate) use term::Term;
