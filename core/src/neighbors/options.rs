//! The metric and the options of a search, and the checks of its shapes.

use crate::base::{Result, fail};

/// The measure by which neighbours are ranked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Metric {
    /// The length of the difference, not squared.
    #[default]
    Euclidean,
    /// One minus the cosine of the angle. It is NaN for a row of zeros.
    Cosine,
    /// The inner product, with the largest nearest.
    InnerProduct,
}

/// The settings of [`knn_with`](super::knn_with).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// The row of the data that is the first query itself, if each query's own row is left out.
    pub(super) first_own_row: Option<usize>,
}

impl Options {
    /// Leaves row `i` of the data out of the neighbours of query `i`, for when the queries are the data.
    #[must_use]
    pub fn exclude_self(self) -> Self {
        self.exclude_self_from(0)
    }

    /// Leaves row `first + i` out for query `i`, for when the queries are the data's rows from `first` on.
    #[must_use]
    pub fn exclude_self_from(self, first: usize) -> Self {
        Self { first_own_row: Some(first) }
    }

    /// Checks a search of these shapes, and says how many rows to rank for each query.
    pub(crate) fn rows_to_rank(self, data: &[usize], queries: &[usize], k: usize) -> Result<usize> {
        let (&[rows, features], &[count, query_features]) = (data, queries) else {
            fail!(Shape, "the data and the queries must both have two axes, with a point in each row");
        };
        if features != query_features {
            fail!(Shape, "the data has {features} columns, but the queries have {query_features}");
        }
        let left_out = usize::from(self.first_own_row.is_some());
        if k.saturating_add(left_out) > rows {
            let choice = rows.saturating_sub(left_out);
            fail!(InvalidArgument, "k is {k}, but a query has only {choice} rows to choose from");
        }
        if let Some(first) = self.first_own_row.filter(|first| first.saturating_add(count) > rows) {
            fail!(InvalidArgument, "{count} queries from row {first} on cannot be rows of data that has {rows}");
        }
        Ok(k + left_out)
    }
}
