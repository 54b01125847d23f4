//! A pointer to a source or a sink is one too. So is an ndarray array, which dereferences to `ArrayRef`.

use std::sync::Arc;

use ndarray::{ArrayBase, Data, DataMut, Dimension};

use super::sink::Sink;
use super::source::{ColumnMajor, Source};
use super::undo::Undo;
use crate::base::{Element, Result};

macro_rules! sources {
    ($([$($generics:tt)+] $pointer:ty => $element:ty;)+) => {$(
        impl<$($generics)+> Source for $pointer {
            type Element = $element;

            fn shape(&self) -> &[usize] {
                Source::shape(&**self)
            }

            fn read_at(&self, first: usize, out: &mut [$element]) -> Result<()> {
                Source::read_at(&**self, first, out)
            }

            fn lend(&self) -> Option<&[$element]> {
                Source::lend(&**self)
            }

            fn column_major(&self) -> Option<&dyn ColumnMajor<$element>> {
                Source::column_major(&**self)
            }
        }
    )+};
}

macro_rules! sinks {
    ($([$($generics:tt)+] $pointer:ty => $element:ty;)+) => {$(
        impl<$($generics)+> Sink for $pointer {
            type Element = $element;

            fn begin(&mut self, shape: &[usize]) -> Result<()> {
                Sink::begin(&mut **self, shape)
            }

            fn write_at(&mut self, first: usize, values: &[$element]) -> Result<()> {
                Sink::write_at(&mut **self, first, values)
            }

            fn lend_mut(&mut self) -> Option<&mut [$element]> {
                Sink::lend_mut(&mut **self)
            }

            fn prepare(&mut self) -> Result<()> {
                Sink::prepare(&mut **self)
            }

            fn commit(&mut self) -> Result<()> {
                Sink::commit(&mut **self)
            }

            fn commit_revocably(&mut self) -> Result<Undo> {
                Sink::commit_revocably(&mut **self)
            }
        }
    )+};
}

sources! {
    [S: Source + ?Sized] &S => S::Element;
    [S: Source + ?Sized] Box<S> => S::Element;
    [S: Source + Send + ?Sized] Arc<S> => S::Element;
    [T: Element, S: Data<Elem = T> + Sync, D: Dimension] ArrayBase<S, D> => T;
}

sinks! {
    [S: Sink + ?Sized] &mut S => S::Element;
    [S: Sink + ?Sized] Box<S> => S::Element;
    [T: Element, S: DataMut<Elem = T> + Send, D: Dimension] ArrayBase<S, D> => T;
}
