//! Exact nearest neighbours.
//!
//! Neighbours are ranked in `f64` from differences, so points far from the origin are ranked rightly, and a point's
//! distance from itself is 0. Ties go to the lower index, and rows whose distance is NaN rank last. A device
//! without `f64` ranks in pairs of `f32`, which hold about 46 bits.
//!
//! Queries run in tiles, so the matrix of all distances is never whole. A matrix product with a proven error bound, on
//! tensor cores where there are any, picks a few candidates for each. A query for which the bound cannot rule out all
//! other rows gets a more precise product, and at last a comparison with every row.

pub mod dynamic;
mod filter;
mod float_pair;
mod index;
mod options;
mod ordinal;
mod points;
mod product;
mod ranking;
mod search;
mod sketch;
pub(crate) mod units;

pub use index::{Index, Neighbors, knn, knn_with};
pub use options::{Metric, Options};
pub(crate) use ordinal::{from_ordinal, to_ordinal};
pub(crate) use points::key_dtype;
pub(crate) use ranking::Ranking;
pub(crate) use search::Searcher;
