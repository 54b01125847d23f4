//! A user's own computation, a block of rows at a time.

use std::ops::Range;

use super::engine::{AnySink, Fetch, Host, Output, Run, bytes, footprint};
use super::{Runner, Sink, Source};
use crate::array::Array;
use crate::base::{Dims, Result, fail, join};
use crate::runtime::{Tensor, check_same_device, operation};

/// `&source`, or a tuple of up to four that have equally many rows and are read in step.
pub trait Sources: sealed::Sources<Self::Blocks> {
    /// The same rows of each: an [`Array`], or a tuple of them.
    type Blocks;
}

/// `&mut sink`, or a tuple of up to four that are written in step.
pub trait Sinks: sealed::Sinks<Self::Blocks> {
    /// The same rows for each: an [`Array`], or a tuple of them.
    type Blocks;
}

mod sealed {
    use super::{AnySink, Host, Result, Tensor};

    pub struct Tensors(pub(super) Vec<Tensor>);
    pub struct Hosts<'a>(pub(super) Vec<Host<'a>>);
    pub struct Erased<'a>(pub(super) Vec<&'a mut dyn AnySink>);

    pub trait Sources<Blocks> {
        fn hosts(&self) -> Result<Hosts<'_>>;
        fn typed(tensors: Tensors) -> Blocks;
    }

    pub trait Sinks<Blocks> {
        fn erased(&mut self) -> Erased<'_>;
        fn untyped(blocks: Blocks) -> Tensors;
    }
}
use sealed::{Erased, Hosts, Tensors};

/// Implements both traits for a list of references, which in parentheses is a tuple unless it has just one.
macro_rules! in_step {
    ($($member:ident $value:ident $place:literal),+) => {
        #[allow(unused_parens, reason = "a list of one")]
        const _: () = {
            impl<$($member: Source + ?Sized),+> Sources for ($(&$member),+) {
                type Blocks = ($(Array<$member::Element>),+);
            }
            impl<$($member: Source + ?Sized),+> sealed::Sources<($(Array<$member::Element>),+)> for ($(&$member),+) {
                fn hosts(&self) -> Result<Hosts<'_>> {
                    let ($($value),+) = *self;
                    Ok(Hosts(vec![$(Host::of($value)?),+]))
                }
                fn typed(tensors: Tensors) -> ($(Array<$member::Element>),+) {
                    ($(Array::wrap(tensors.0[$place].clone())),+)
                }
            }
            impl<$($member: Sink + ?Sized),+> Sinks for ($(&mut $member),+) {
                type Blocks = ($(Array<$member::Element>),+);
            }
            impl<$($member: Sink + ?Sized),+> sealed::Sinks<($(Array<$member::Element>),+)> for ($(&mut $member),+) {
                fn erased(&mut self) -> Erased<'_> {
                    let ($($value),+) = self;
                    Erased(vec![$($value),+])
                }
                fn untyped(($($value),+): ($(Array<$member::Element>),+)) -> Tensors {
                    Tensors(vec![$($value.into_tensor()),+])
                }
            }
        };
    };
}
in_step!(A a 0);
in_step!(A a 0, B b 1);
in_step!(A a 0, B b 1, C c 2);
in_step!(A a 0, B b 1, C c 2, D d 3);

/// Writes what `map` makes of each block of rows to the same rows of the sinks. Rows are positions of the first axis.
///
/// `map` gets the numbers of the rows and their values on the device, and returns as many rows for each sink. It may
/// see a row more than once: the first by itself, to find the shapes of the results, and any again in a smaller block
/// after it returns `OutOfMemory`.
///
/// # Errors
///
/// `Shape` if the sources differ in their number of rows, or a result does not have the rows of its block and the
/// other axes of the first result.
pub fn map_rows<I: Sources, O: Sinks>(
    device: impl Into<Runner>,
    sources: I,
    mut sinks: O,
    mut map: impl FnMut(Range<usize>, I::Blocks) -> Result<O::Blocks>,
) -> Result<()> {
    with_rows("tiled::map_rows", &sources, |rows| {
        let mut map = |span, blocks| Ok(O::untyped(map(span, I::typed(Tensors(blocks)))?).0);
        rows.map(&device.into(), sinks.erased().0, &mut map)
    })
}

/// Starts from `initial`, and replaces it by what `step` makes of it and each block of rows in turn.
///
/// `step` gets the state, the numbers of the rows and their values on the device. If it returns `OutOfMemory`, it is
/// called again with smaller blocks, perhaps from the start. That is why it only borrows the state.
///
/// # Errors
///
/// `Shape` if the sources differ in their number of rows.
pub fn fold_rows<I: Sources, S>(
    device: impl Into<Runner>,
    sources: I,
    initial: S,
    mut step: impl FnMut(&S, Range<usize>, I::Blocks) -> Result<S>,
) -> Result<S> {
    let last = with_rows("tiled::fold_rows", &sources, |rows| {
        let each = rows.cost(0.0);
        device.into().run(each, &mut [], |run, _| {
            let mut state = None;
            run.pass("fold", rows.count, run.tile_len(0.0, each), &|span| rows.plan(span), &mut |span, blocks| {
                state = Some(step(state.as_ref().unwrap_or(&initial), span, I::typed(Tensors(blocks)))?);
                Ok(Vec::new())
            })?;
            Ok(state)
        })
    })?;
    Ok(last.unwrap_or(initial))
}

fn with_rows<R>(name: &'static str, sources: &impl Sources, body: impl FnOnce(&Rows) -> Result<R>) -> Result<R> {
    let Hosts(hosts) = operation(name, &[], || sources.hosts())?;
    let shapes: Vec<_> = hosts.iter().map(|host| &host.shape[..]).collect();
    operation(name, &shapes, || match shapes[0].first() {
        Some(&count) if shapes.iter().all(|shape| shape.first() == Some(&count)) => {
            body(&Rows { hosts: &hosts, count })
        }
        _ => fail!(Shape, "the sources must all have a first axis, of the same length"),
    })
}

struct Rows<'a> {
    hosts: &'a [Host<'a>],
    count: usize,
}

type Map<'a> = &'a mut dyn FnMut(Range<usize>, Vec<Tensor>) -> Result<Vec<Tensor>>;

impl<'a> Rows<'a> {
    fn row_bytes(&self) -> f64 {
        self.hosts.iter().map(|host| bytes(host.dtype, &host.shape[1..])).sum()
    }

    /// The memory for each row. A closure is guessed to need three copies of its data; it shows if it needs more.
    fn cost(&self, outputs: f64) -> f64 {
        footprint(self.row_bytes(), 3.0 * self.row_bytes().max(outputs), outputs)
    }

    fn plan(&self, rows: Range<usize>) -> (usize, Vec<Fetch<'a>>) {
        (rows.len(), self.hosts.iter().map(|host| host.fetch_rows(&rows)).collect())
    }

    fn map(&self, runner: &Runner, sinks: Vec<&mut dyn AnySink>, map: Map) -> Result<()> {
        // Until the results are known, they are taken to be as large as the sources.
        let (shapes, row_bytes) = runner.run(self.cost(self.row_bytes()), &mut [], |run, _| self.probe(run, map))?;
        let each = self.cost(row_bytes);
        let mut outputs: Vec<_> =
            sinks.into_iter().zip(&shapes).map(|(sink, shape)| -> Output { (sink, shape) }).collect();
        runner.run(each, &mut outputs, |run, outputs| {
            run.pass("map", self.count, run.tile_len(0.0, each), &|rows| self.plan(rows), &mut |rows, blocks| {
                let results = map(rows.clone(), blocks)?;
                let parcels = results.iter().zip(outputs).map(|(result, out)| {
                    check_same_device(run.device(), result.device())?;
                    let (found, wanted) = (result.shape(), join(&[rows.len()], &out.shape[1..]));
                    if *found != *wanted {
                        fail!(Shape, "the result for rows {rows:?} must have shape {wanted:?}, but has {found:?}");
                    }
                    out.parcel_rows(rows.start, result)
                });
                parcels.collect()
            })
        })
    }

    /// The shapes of the whole results, and the bytes in a row of all of them, going by the first row.
    fn probe(&self, run: &Run, map: Map) -> Result<(Vec<Dims>, f64)> {
        let first = 0..self.count.min(1);
        let blocks = self.hosts.iter().map(|host| run.load(&host.fetch_rows(&first))).collect::<Result<_>>()?;
        let results = map(first.clone(), blocks)?;
        if let Some(odd) = results.iter().find(|result| result.shape().first() != Some(&first.len())) {
            fail!(Shape, "the result for rows {first:?} must have as many rows, but has shape {:?}", odd.shape());
        }
        let shapes = results.iter().map(|result| join(&[self.count], &result.shape()[1..])).collect();
        Ok((shapes, results.iter().map(|result| bytes(result.dtype(), &result.shape()[1..])).sum()))
    }
}
