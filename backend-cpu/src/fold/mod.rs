//! Reductions and running totals.

mod extended;
mod reduce;
mod reducers;
mod scan;
mod wide;

pub use reduce::reduce;
pub use scan::scan;
