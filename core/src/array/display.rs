//! Arrays as text.

use std::fmt;

use crate::{Array, Element};

/// The type, shape and device, but not the elements: that would wait for the device.
impl<T: Element> fmt::Debug for Array<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Array<{}>{:?} on {}", T::DTYPE, self.shape(), self.device().info().name)
    }
}
