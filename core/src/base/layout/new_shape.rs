//! Shapes in which one length may be left for the array to decide.

use super::Dims;
use super::axes::Axis;
use crate::base::error::{Result, fail};

/// A shape for `reshape`: `&[6, 4]`, or `(n, -1)`, `-1` or a `Vec<isize>`, where one `-1` stands for the length
/// that is left. The lengths of a tuple may mix `usize`, `isize` and `i32`.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a shape", note = "write `&[6, 4]`, or with a -1, `(n, -1)`")]
pub trait NewShape {
    /// The lengths, for an array of `size` elements.
    #[doc(hidden)]
    fn holding(self, size: usize) -> Result<Dims>;
}

impl<S: AsRef<[usize]> + ?Sized> NewShape for &S {
    fn holding(self, _: usize) -> Result<Dims> {
        Ok(self.as_ref().into())
    }
}

impl NewShape for Vec<isize> {
    fn holding(self, size: usize) -> Result<Dims> {
        complete(&self.into_iter().map(|len| len as i128).collect::<Vec<_>>(), size)
    }
}

#[duplicate::duplicate_item(Length; [i32]; [isize]; [usize])]
impl NewShape for Length {
    fn holding(self, size: usize) -> Result<Dims> {
        complete(&[self as i128], size)
    }
}

macro_rules! tuples {
    ($last:ident) => {};
    ($first:ident $($rest:ident)+) => {
        impl<$first: Axis, $($rest: Axis),+> NewShape for ($first, $($rest),+) {
            #[expect(non_snake_case, reason = "each field is named after its type")]
            fn holding(self, size: usize) -> Result<Dims> {
                let ($first, $($rest),+) = self;
                complete(&[$first.signed(), $($rest.signed()),+], size)
            }
        }
        tuples!($($rest)+);
    };
}
tuples!(A B C D E F G H);

fn complete(lengths: &[i128], size: usize) -> Result<Dims> {
    let given = || lengths.iter().filter_map(|&len| usize::try_from(len).ok());
    let (known, open) = (given().fold(1, usize::saturating_mul), lengths.len() - given().count());
    if open > 1 || lengths.iter().any(|&len| len < -1) {
        fail!(Shape, "shape {lengths:?} may have one length of -1, and no other that is negative");
    }
    if open == 1 && (known == 0 || !size.is_multiple_of(known)) {
        fail!(Shape, "no single length in place of the -1 gives shape {lengths:?} the array's {size} elements");
    }
    Ok(lengths.iter().map(|&len| usize::try_from(len).unwrap_or_else(|_| size / known)).collect())
}
