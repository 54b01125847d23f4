//! The arrays that can be saved.

use std::ops::Deref;

use crate::array::{Array, DynArray};
use crate::base::{Element, Scalar};

/// An [`Array<T>`] or a [`DynArray`], whose `T` is [`Scalar`], or a pointer to either, such as an `Arc`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is neither an `Array` nor a `DynArray`",
    note = "to save an expression, `.eval()?` it first"
)]
pub trait Savable<T>: sealed::Untyped {}

mod sealed {
    pub trait Untyped {
        fn untyped(&self) -> &super::DynArray;
    }
}

impl<T: Element> Savable<T> for Array<T> {}
impl<T: Element> sealed::Untyped for Array<T> {
    fn untyped(&self) -> &DynArray {
        self.as_dyn()
    }
}

impl Savable<Scalar> for DynArray {}
impl sealed::Untyped for DynArray {
    fn untyped(&self) -> &DynArray {
        self
    }
}

impl<T, P: Deref<Target: Savable<T>>> Savable<T> for P {}
impl<P: Deref<Target: sealed::Untyped>> sealed::Untyped for P {
    fn untyped(&self) -> &DynArray {
        (**self).untyped()
    }
}
