//! Where a tiled call's arrays come from, and where its results go.

use super::{ColumnMajor, Undo};
use crate::backend::host;
use crate::base::{Element, Result, check_shape, fail};

/// An array that a tiled call reads. Positions count its elements in row-major order.
pub trait Source: Sync {
    /// Its element type.
    type Element: Element;

    /// The length of each axis.
    fn shape(&self) -> &[usize];

    /// Fills `out` with the elements from position `first` on.
    ///
    /// Several threads call this at once, in any order, and may ask for the same elements again.
    fn read_at(&self, first: usize, out: &mut [Self::Element]) -> Result<()>;

    /// All the elements, if they lie in memory in row-major order. They are then uploaded from where they are.
    fn lend(&self) -> Option<&[Self::Element]> {
        None
    }

    /// For Fortran-order files. Its type cannot be named outside this crate.
    #[doc(hidden)]
    fn column_major(&self) -> Option<&dyn ColumnMajor<Self::Element>> {
        None
    }
}

/// An array that a tiled call writes. Positions count its elements in row-major order.
///
/// A call that succeeds goes through [`begin`](Self::begin), writes to every position, [`prepare`](Self::prepare)
/// and one of the two ways to [`commit`](Self::commit). One that fails stops where it is.
pub trait Sink: Send {
    /// Its element type.
    type Element: Element;

    /// Makes room for a result of this shape, or refuses it.
    fn begin(&mut self, shape: &[usize]) -> Result<()>;

    /// Stores `values` from position `first` on. Writes come in any order, and the last one to a position counts.
    fn write_at(&mut self, first: usize, values: &[Self::Element]) -> Result<()>;

    /// All the elements, if they lie in memory in row-major order. Results are then downloaded straight into them,
    /// and they serve as scratch between passes.
    fn lend_mut(&mut self) -> Option<&mut [Self::Element]> {
        None
    }

    /// Does all that can still fail, such as flushing to disk. No sink of a call is committed before all are prepared.
    fn prepare(&mut self) -> Result<()> {
        Ok(())
    }

    /// Makes the result visible.
    fn commit(&mut self) -> Result<()> {
        Ok(())
    }

    /// Takes the place of [`commit`](Self::commit) while another sink of the call may still fail. By default, there is
    /// nothing to undo then.
    fn commit_revocably(&mut self) -> Result<Undo> {
        self.commit().map(|()| Undo::default())
    }
}

/// Takes a result of any shape, in row-major order, in the place of what it held.
impl<T: Element> Sink for Vec<T> {
    type Element = T;

    fn begin(&mut self, shape: &[usize]) -> Result<()> {
        check_shape(shape, T::DTYPE)?;
        let size = shape.iter().product();
        if self.len() != size {
            *self = T::from_raw(host::zeros(size)?);
        }
        Ok(())
    }

    fn write_at(&mut self, first: usize, values: &[T]) -> Result<()> {
        check_run(first, values.len(), self.len())?;
        self[first..][..values.len()].copy_from_slice(values);
        Ok(())
    }

    fn lend_mut(&mut self) -> Option<&mut [T]> {
        Some(self)
    }
}

/// Accepts `len` positions from `first` on, if an array of `size` elements has them.
///
/// # Errors
///
/// `Index` if it has not.
pub fn check_run(first: usize, len: usize, size: usize) -> Result<()> {
    if first.checked_add(len).is_none_or(|end| end > size) {
        fail!(Index, "{len} elements from position {first} on do not lie within {size}");
    }
    Ok(())
}
