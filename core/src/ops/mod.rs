//! The methods of arrays and expressions, a subject to a file.
//!
//! Each file holds the public methods with their checks, and then the algorithm, which is written against `Tensor`
//! and so compiles once. Where a method reads the same on `Array<T>` and on `DynArray`, `duplicate_item` defines both.

mod arrange;
mod average;
mod bits;
mod close;
mod create;
mod defer;
mod elementwise;
mod filter;
mod fixed_point;
mod gradient;
mod groups;
mod hash_table;
mod histogram;
mod index;
mod indices;
mod interp;
mod join;
mod lexsort;
mod lookup;
mod mask;
mod nan;
mod of_expressions;
mod pad;
mod put;
mod quantile;
mod quantile_method;
pub mod random;
mod ravel;
mod reduce;
mod repeat;
mod scan;
mod search;
mod selection;
mod sets;
mod shape;
mod slice_mut;
mod sort;
mod state;
mod take;
mod transfer;
mod write;

pub use create::Indexing;
pub(crate) use filter::Filter;
pub use histogram::{Bins, DynBins, Histogram};
pub(crate) use lookup::Lookup;
pub use pad::Padding;
pub use quantile_method::QuantileMethod;
pub use search::Side;
pub use selection::IndexItem;
pub use sets::{UniqueAll, UniqueCounts, UniqueInverse};
pub use shape::broadcast_shapes;
pub use slice_mut::SliceMut;
pub use sort::{Order, TopK};
pub use state::LoopState;
