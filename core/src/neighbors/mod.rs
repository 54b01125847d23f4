//! Exact nearest neighbours.
//!
//! Neighbours are ranked in `f64` from differences, so points far from the origin are ranked rightly, and a point's
//! distance from itself is 0. Ties go to the lower index, and rows whose distance is NaN rank last. A device
//! without `f64` ranks in pairs of `f32`, which hold about 46 bits. Points may be `f16` or `bf16`, which are read as
//! they are stored.
//!
//! Queries run in tiles, so the matrix of all distances is never whole. A filter with a proven error bound picks a few
//! candidates for each: a k-d tree for up to 8 features, and otherwise a matrix product, on tensor cores where there
//! are any. A query for which the bound cannot rule out all other rows gets more candidates, then a more precise
//! product, and at last a comparison with every row.

pub mod dynamic;
mod filter;
mod float_pair;
mod index;
mod keys;
mod options;
mod ordinal;
mod points;
mod product;
mod ranking;
mod search;
mod sketch;
mod tree;
pub(crate) mod units;

pub use index::{Index, Neighbors, knn, knn_with};
pub(crate) use keys::key_dtype;
pub use options::{Metric, Options};
pub(crate) use ordinal::{from_ordinal, to_ordinal};
pub(crate) use ranking::Ranking;
pub(crate) use search::Searcher;
