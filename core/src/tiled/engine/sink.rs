//! Sinks of any dtype, and the commit of all the sinks of a call.

use parking_lot::Mutex;

use super::host_array::{Backing, HostArray};
use super::range_lock::RangeLock;
use crate::base::{Element, Result, Stored, check_shape, fail};
use crate::io::{Sink, Undo};

/// A sink, and the shape of the result that it is to take.
pub type ShapedSink<'a> = (&'a mut dyn AnySink, &'a [usize]);

/// A [`Sink`] with its dtype erased.
pub trait AnySink {
    fn begin(&mut self, shape: &[usize]) -> Result<()>;
    fn as_array(&mut self, shape: &[usize]) -> Result<HostArray<'_>>;
    fn prepare(&mut self) -> Result<()>;
    fn commit(&mut self) -> Result<()>;
    fn commit_revocably(&mut self) -> Result<Undo>;
}

impl<S: Sink> AnySink for S {
    fn begin(&mut self, shape: &[usize]) -> Result<()> {
        check_shape(shape, S::Element::DTYPE)?;
        Sink::begin(self, shape)
    }

    fn as_array(&mut self, shape: &[usize]) -> Result<HostArray<'_>> {
        fn lent<S: Sink>(sink: &mut S, size: usize) -> Option<&mut [u8]> {
            sink.lend_mut().filter(|all| all.len() == size).and_then(Stored::as_bytes_mut)
        }
        let (dtype, size) = (S::Element::DTYPE, shape.iter().product());
        if lent(self, size).is_some() {
            // The borrow checker needs a second call, since the first borrow would last through the other branch.
            let Some(bytes) = lent(self, size).map(RangeLock::borrowing) else {
                fail!(InvalidArgument, "a sink's `lend_mut` gave its elements once, and then did not");
            };
            return Ok(HostArray::new(dtype, shape, Backing::Memory { bytes, _lease: None }));
        }
        let sink = Mutex::new(self);
        let write = move |first: usize, bytes: &[u8]| match Stored::from_bytes(bytes) {
            Some(values) => sink.lock().write_at(first / dtype.size(), values),
            None => fail!(Internal, "the device gave bytes that are not {dtype}"),
        };
        Ok(HostArray::new(dtype, shape, Backing::Sink(Box::new(write))))
    }

    fn prepare(&mut self) -> Result<()> {
        Sink::prepare(self)
    }

    fn commit(&mut self) -> Result<()> {
        Sink::commit(self)
    }

    fn commit_revocably(&mut self) -> Result<Undo> {
        Sink::commit_revocably(self)
    }
}

/// Makes all the results visible, or none.
pub(super) fn commit_all(outputs: &mut [ShapedSink]) -> Result<()> {
    outputs.iter_mut().try_for_each(|(sink, _)| sink.prepare())?;
    let Some(((last, _), earlier)) = outputs.split_last_mut() else { return Ok(()) };
    let mut undo = Undo::default();
    let outcome = earlier.iter_mut().try_for_each(|(sink, _)| sink.commit_revocably().map(|it| undo.push(it)));
    if let Err(error) = outcome.and_then(|()| last.commit()) {
        return Err(undo.because_of(error));
    }
    undo.keep();
    Ok(())
}
