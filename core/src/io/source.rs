//! Host arrays that are read a block at a time.

use crate::backend::host;
use crate::base::{Element, Result, fail};

/// An array that a tiled call reads. Positions count its elements in row-major order.
pub trait Source: Sync {
    /// The type of the elements.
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

    /// Direct access to a Fortran-order file. Only this crate can name the type, and so override the method.
    #[doc(hidden)]
    fn column_major(&self) -> Option<&dyn ColumnMajor<Self::Element>> {
        None
    }
}

/// A source that is stored in column-major order. At least two of its axes are longer than 1.
pub trait ColumnMajor<T>: Sync {
    /// Fills `out` in the order of storage, from the stored element `first` on.
    fn read_stored(&self, first: usize, out: &mut [T]) -> Result<()>;
}

/// Checks that `len` positions from `first` on lie within an array of `size` elements.
///
/// # Errors
///
/// `Index` if they do not.
pub fn check_run(first: usize, len: usize, size: usize) -> Result<()> {
    if first.checked_add(len).is_none_or(|end| end > size) {
        fail!(Index, "{len} elements from position {first} on do not lie within {size}");
    }
    Ok(())
}

/// Lets `fill` write the bytes of `out`. Not every byte is a `bool`, so those go through a buffer and are checked.
pub(crate) fn fill_as_bytes<T: Element>(out: &mut [T], fill: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<()> {
    if let Some(bytes) = T::as_bytes_mut(out) {
        return fill(bytes);
    }
    let mut bytes = host::zeros(size_of_val(out))?;
    fill(&mut bytes)?;
    let Some(values) = T::from_bytes(&bytes) else { fail!(Io, "the bytes that were read are not {}", T::DTYPE) };
    out.copy_from_slice(values);
    Ok(())
}
