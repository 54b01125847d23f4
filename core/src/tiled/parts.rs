//! The steps of tiled algorithms, for data whose rows are in parts on several devices or machines.
//!
//! Each part is reduced where it is, and the small results are combined. `ndkeel-cluster` does that over MPI, and any
//! other transport can too. The steps fail as the [other tiled calls](super#failures) do.
//!
//! | algorithm | on each part | on their results, in the order of the parts |
//! |---|---|---|
//! | QR, SVD | [`qr_beside`] | the same, on the stacked triangles |
//! | least squares | [`qr_beside`] | the same, then [`lstsq_reduced_with`], which may ask for a [`Refit`] |
//! | truncated SVD | [`qr_of_product`], from [`start_subspace`] on | [`qr_beside`] |
//! | neighbours | [`Search::rank`] | [`Search::merge`] |
//! | sums, moments, extremes | a [`Reduction`] | its [`Peers`] |
//! | sort | [`sort`](super::sort), then cuts by [`sort_key`] | [`sort`](super::sort) of the pieces, end to end |

pub use super::knn::{Found, Search};
pub use super::linalg::parts::{
    Origin, lstsq_reduced, lstsq_reduced_with, qr_beside, qr_beside_widened, qr_of_product, start_subspace, weigh_rows,
};
pub use super::order::sort_key;
pub use super::reduce::{Merge, Peers, Reduction};
pub use crate::base::check_shape;
use crate::base::{Axes, AxisSet, MAX_RANK, Result, fail};
pub use crate::io::{check_run, link_target, replace_revocably};
pub use crate::linalg::triangle_fit::Refit;

/// The result of [`resolve`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Resolved {
    /// The axes, counted from 0, in the order given.
    pub axes: Vec<usize>,
    /// Whether the axes came in [`KeepDims`](crate::KeepDims).
    pub keep_dims: bool,
}

/// Which of `ndim` axes a caller has named, and so whether a call crosses the parts.
///
/// # Errors
///
/// `Axis` for an axis that is out of range or repeated, and `Shape` for more than [`MAX_RANK`] axes.
pub fn resolve(axes: impl Axes, ndim: usize) -> Result<Resolved> {
    if ndim > MAX_RANK {
        fail!(Shape, "{ndim} axes are more than the limit of {MAX_RANK}; merge some");
    }
    let named = AxisSet::of(axes);
    Ok(Resolved { axes: named.resolve(ndim)?.to_vec(), keep_dims: named.keep_dims })
}
