//! Where results go. No sink is committed before those of all ranks are prepared, and no commit is final before
//! all have succeeded.

use std::path::Path;

use ndkeel::Element;
use ndkeel::tiled::parts::check_shape;
use ndkeel::tiled::{Scratch, Sink, Undo};

use crate::call::{Collective, LocalResult};
use crate::exchange::Selection;
use crate::file::SharedFile;
use crate::partition::{Partition, with_rows};
use crate::window::ArrayWindow;
use crate::{Cluster, Result, SharedWriter, Split};

/// Takes a result that is split by rows: any [`Sink`], which gets this rank's rows, or a [`SharedWriter`], for one
/// file with those of all.
///
/// A result is split like the operand whose rows it has. If a transform changes their number, it is split
/// [evenly](Cluster::even_rows).
pub trait SplitSink<T: Element>: sealed::SplitSink<T> {}

mod sealed {
    use super::{Element, Path, Sink};

    pub enum SinkTarget<'a, T: Element> {
        Own(Box<dyn Sink<Element = T> + 'a>),
        File(&'a Path),
    }

    pub trait SplitSink<T: Element> {
        fn target(&mut self) -> SinkTarget<'_, T>;
    }
}
use sealed::SinkTarget;

impl<S: Sink + ?Sized> SplitSink<S::Element> for S {}
impl<S: Sink + ?Sized> sealed::SplitSink<S::Element> for S {
    fn target(&mut self) -> SinkTarget<'_, S::Element> {
        SinkTarget::Own(Box::new(self))
    }
}

impl<T: Element> SplitSink<T> for SharedWriter {}
impl<T: Element> sealed::SplitSink<T> for SharedWriter {
    fn target(&mut self) -> SinkTarget<'_, T> {
        SinkTarget::File(&self.path)
    }
}

/// Writes an array as it is: to save the shares in one file, or to load a file's rows into memory.
///
/// # Errors
///
/// Those of the source and the sink.
pub fn copy<T: Element>(cluster: &Cluster, x: &Split<T>, out: &mut (impl SplitSink<T> + ?Sized)) -> Result<()> {
    cluster.call("copy", |call| {
        call.agree(format_args!("{x:?}"))?;
        let mut out = ResultSink::split(call, out, x.shape(), &x.partition)?;
        call.copy(x.share(), Selection::all(x.share().shape()), &mut out.all())?;
        call.finish(&mut [&mut out])
    })
}

/// A sink that has been begun.
pub struct ResultSink<'a, T: Element> {
    sink: Box<dyn Sink<Element = T> + 'a>,
    /// The shape of the part that this rank writes.
    shape: Vec<usize>,
}

impl<'a, T: Element> ResultSink<'a, T> {
    /// Begins a sink for this rank's rows of a result that has `shape` in all.
    pub fn split(
        call: &Collective,
        sink: &'a mut (impl SplitSink<T> + ?Sized),
        shape: &[usize],
        partition: &Partition,
    ) -> LocalResult<Self> {
        check_shape(shape, T::DTYPE)?;
        let rows = partition.of(call.rank);
        let sink = match sink.target() {
            SinkTarget::Own(sink) => sink,
            SinkTarget::File(path) => Box::new(SharedFile::create(call, path, shape, rows.start)?),
        };
        Self::begin(sink, &with_rows(shape, rows.len()))
    }

    /// Begins a sink for a result that each rank gets whole.
    pub fn whole(sink: &'a mut (impl Sink<Element = T> + ?Sized), shape: &[usize]) -> LocalResult<Self> {
        check_shape(shape, T::DTYPE)?;
        Self::begin(Box::new(sink), shape)
    }

    fn begin(mut sink: Box<dyn Sink<Element = T> + 'a>, shape: &[usize]) -> LocalResult<Self> {
        sink.begin(shape)?;
        Ok(Self { sink, shape: shape.into() })
    }

    pub fn all(&mut self) -> impl Sink<Element = T> {
        ArrayWindow::new(&mut self.sink, 0, &self.shape)
    }

    /// Fills a whole result with the first elements of what rank 0 holds.
    pub fn fill_from_root(&mut self, call: &Collective, held: &Scratch<T>) -> LocalResult {
        let (values, all) = (call.broadcast(held, &self.shape)?, Selection::all(&self.shape));
        call.copy(&values, all, &mut self.all())
    }
}

/// A [`ResultSink`] with its dtype erased.
pub trait AnyResultSink {
    fn prepare(&mut self) -> LocalResult;
    fn commit(&mut self) -> LocalResult<Undo>;
}

impl<T: Element> AnyResultSink for ResultSink<'_, T> {
    fn prepare(&mut self) -> LocalResult {
        self.sink.prepare()
    }

    fn commit(&mut self) -> LocalResult<Undo> {
        self.sink.commit_revocably()
    }
}

impl Collective<'_> {
    /// Commits the outputs on all ranks, or on none.
    pub fn finish(&self, outputs: &mut [&mut dyn AnyResultSink]) -> LocalResult {
        outputs.iter_mut().try_for_each(|output| output.prepare())?;
        self.agree("committing")?;
        let mut undo = Undo::default();
        let outcome = outputs.iter_mut().try_for_each(|output| output.commit().map(|it| undo.push(it)));
        // A failure goes to the vote only after this, so that no rank returns before all have restored their files.
        let all_succeeded = self.gather(&[u8::from(outcome.is_ok())]).map(|all| !all.contains(&0));
        match outcome.and(all_succeeded) {
            Ok(true) => undo.keep(),
            Ok(false) => drop(undo),
            Err(error) => return Err(undo.because_of(error)),
        }
        Ok(())
    }
}
