//! Host arrays that are written a block at a time.

use super::source::check_run;
use super::undo::Undo;
use crate::backend::host;
use crate::base::{Element, Result, check_shape};

/// An array that a tiled call writes. Positions count its elements in row-major order.
///
/// A call that succeeds goes through [`begin`](Self::begin), writes to every position, [`prepare`](Self::prepare)
/// and one of the two ways to [`commit`](Self::commit). One that fails stops where it is.
pub trait Sink: Send {
    /// The type of the elements.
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

    /// Does the last work that can fail, such as flushing to disk. No sink of a call is committed before all are
    /// prepared.
    fn prepare(&mut self) -> Result<()> {
        Ok(())
    }

    /// Makes the result visible.
    fn commit(&mut self) -> Result<()> {
        Ok(())
    }

    /// Commits in a way that can be undone. It is called instead of [`commit`](Self::commit) while another sink of the
    /// call may still fail. The default commits, and undoes nothing.
    fn commit_revocably(&mut self) -> Result<Undo> {
        self.commit().map(|()| Undo::default())
    }
}

/// A `Vec` takes a result of any shape, in row-major order, and loses its earlier contents.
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
