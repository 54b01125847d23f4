//! The filter for nearest neighbours.

use crate::backend::{Memory, View};

/// Prepares points for [`Shortlist`]. Vector `i` is `points[p] / divisors[p] − centre`, computed in `f64`, where
/// `p = i * step % count`. All views are dense and row-major, and `count` is below 2³¹.
///
/// The outputs have `padded` rows: `count` rounded up to a multiple of [`Sketch::PLACES`]. The extra norms are NaN.
#[derive(Debug)]
#[non_exhaustive]
pub struct Sketch<'a> {
    /// `[count, features]`, real floats.
    pub points: View<'a>,
    /// `[count]`, `f64`, if there are any.
    pub divisors: Option<View<'a>>,
    /// `[features]`, `f64`.
    pub centre: View<'a>,
    /// The stride at which the points are visited. At most `count`.
    pub step: usize,
    /// `[padded, words]`, `u32`, with the [words for](Sketch::words_for) these features: each vector's direction, in a
    /// format of the backend's choice. Any direction will do if the squared norm is not finite, or is below 10⁻²⁹⁰.
    pub directions: View<'a>,
    /// `[padded]`, `f64`.
    pub squared_norms: View<'a>,
    /// Where scratch comes from.
    pub memory: &'a Memory,
}

impl Sketch<'_> {
    /// The rows of the outputs are padded to a multiple of this.
    pub const PLACES: usize = 256;
    /// The words of a direction are padded to a multiple of this.
    pub const CHUNK: usize = 32;

    /// The 32-bit words of a direction, each for two features.
    pub fn words_for(features: usize) -> usize {
        features.div_ceil(2).next_multiple_of(Self::CHUNK)
    }
}

/// Picks rows that score low for each query, and bounds the scores of all others.
///
/// The score of a pair is `offset − row_length × query_length × cosine`, with the true cosine between the vectors that
/// were [sketched](Sketch). The bound must allow for the backend's own approximations. It need not allow for rounding
/// in `f32`, within `2⁻²¹ (|offset| + row_length × query_length) + 2⁻¹²⁰`. Rows come in an order in which the first
/// are a fair sample of all. All views are dense and row-major.
#[derive(Debug)]
#[non_exhaustive]
pub struct Shortlist<'a> {
    /// `[rows, words]`: the directions of a whole sketch.
    pub rows: View<'a>,
    /// `[rows]`, `f32`. A row whose offset is NaN is never picked, and needs no bound.
    pub offsets: View<'a>,
    /// `[rows]`, `f32`.
    pub row_lengths: View<'a>,
    /// The directions of a sketch of the queries.
    pub queries: View<'a>,
    /// `[queries]`, `f32`.
    pub query_lengths: View<'a>,
    /// `[queries]`, `f32`, if there are any: only rows that score below these are picked. Where more than `count` do,
    /// the backend may pick none, and give a floor of −∞.
    pub ceilings: Option<View<'a>>,
    /// `[queries, count]`, `i32`: rows in any order, and then −1 in the places that are left.
    pub indices: View<'a>,
    /// `[queries]`, `f32`: at most the score of any row that is not picked.
    pub floors: View<'a>,
    /// Where scratch comes from.
    pub memory: &'a Memory,
}
