//! A run of the elements of a source or a sink, as one of its own.

use ndkeel::tiled::parts::check_run;
use ndkeel::tiled::{Sink, Source};

use crate::call::LocalResult;
use crate::error::fail;

/// The elements of `whole` from `first` on, in a shape of their own.
pub struct ArrayWindow<W> {
    whole: W,
    first: usize,
    shape: Vec<usize>,
    size: usize,
}

impl<W> ArrayWindow<W> {
    pub fn new(whole: W, first: usize, shape: &[usize]) -> Self {
        Self { whole, first, shape: shape.into(), size: shape.iter().product() }
    }

    /// The position in the whole, of a run that must lie in the window.
    fn locate(&self, first: usize, len: usize) -> LocalResult<usize> {
        check_run(first, len, self.size).map(|()| self.first + first)
    }
}

impl<W: Source> Source for ArrayWindow<W> {
    type Element = W::Element;

    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn read_at(&self, first: usize, out: &mut [W::Element]) -> LocalResult {
        self.whole.read_at(self.locate(first, out.len())?, out)
    }

    fn lend(&self) -> Option<&[W::Element]> {
        self.whole.lend()?.get(self.first..)?.get(..self.size)
    }
}

/// The owner of the whole sink begins it and commits it.
impl<W: Sink> Sink for ArrayWindow<W> {
    type Element = W::Element;

    fn begin(&mut self, shape: &[usize]) -> LocalResult {
        if shape.iter().product::<usize>() != self.size {
            fail!(Internal, "a result of shape {shape:?} does not fill {:?}", self.shape);
        }
        Ok(())
    }

    fn write_at(&mut self, first: usize, values: &[W::Element]) -> LocalResult {
        self.whole.write_at(self.locate(first, values.len())?, values)
    }

    fn lend_mut(&mut self) -> Option<&mut [W::Element]> {
        self.whole.lend_mut()?.get_mut(self.first..)?.get_mut(..self.size)
    }
}
