//! A user's own computation, a block of rows at a time.

use std::ops::Range;

use super::engine::{AnySink, Attempt, Fetch, HostArray, ShapedSink, bytes, footprint};
use super::{Runner, Sink, Source};
use crate::array::{Array, DynArray};
use crate::base::{Dims, Result, fail, join};
use crate::runtime::{Tensor, check_same_device, operation};

/// `&source`, or a tuple of up to four that have equally many rows and are read in step.
pub trait Sources: sealed::Sources<Self::Blocks> {
    /// The same rows of each source: an [`Array`], or a tuple of them.
    type Blocks;
}

/// `&mut sink`, or a tuple of up to four that are written in step.
pub trait Sinks: sealed::Sinks<Self::Blocks> {
    /// The same rows for each sink: an [`Array`], or a tuple of them.
    type Blocks;
}

mod sealed {
    use super::{AnySink, HostArray, Result, Tensor};

    pub struct BlockTensors(pub(super) Vec<Tensor>);
    pub struct HostArrays<'a>(pub(super) Vec<HostArray<'a>>);
    pub struct AnySinks<'a>(pub(super) Vec<&'a mut dyn AnySink>);

    pub trait Sources<Blocks> {
        fn arrays(&self) -> Result<HostArrays<'_>>;
        /// Checks the dtypes, since generic code outside this crate can call it with any tensors.
        fn typed(tensors: BlockTensors) -> Result<Blocks>;
    }

    pub trait Sinks<Blocks> {
        fn erased(&mut self) -> AnySinks<'_>;
        fn untyped(blocks: Blocks) -> BlockTensors;
    }
}
use sealed::{AnySinks, BlockTensors, HostArrays};

/// Implements both traits for a list of references, which in parentheses is a tuple unless it has just one.
macro_rules! in_step {
    ($($array:ident $value:ident $place:literal),+) => {
        #[allow(unused_parens, clippy::needless_question_mark, reason = "a list of one")]
        const _: () = {
            impl<$($array: Source + ?Sized),+> Sources for ($(&$array),+) {
                type Blocks = ($(Array<$array::Element>),+);
            }
            impl<$($array: Source + ?Sized),+> sealed::Sources<($(Array<$array::Element>),+)> for ($(&$array),+) {
                fn arrays(&self) -> Result<HostArrays<'_>> {
                    let ($($value),+) = *self;
                    Ok(HostArrays(vec![$(HostArray::of($value)?),+]))
                }
                fn typed(tensors: BlockTensors) -> Result<($(Array<$array::Element>),+)> {
                    Ok(($(DynArray::wrap(tensors.0[$place].clone()).into_typed()?),+))
                }
            }
            impl<$($array: Sink + ?Sized),+> Sinks for ($(&mut $array),+) {
                type Blocks = ($(Array<$array::Element>),+);
            }
            impl<$($array: Sink + ?Sized),+> sealed::Sinks<($(Array<$array::Element>),+)> for ($(&mut $array),+) {
                fn erased(&mut self) -> AnySinks<'_> {
                    let ($($value),+) = self;
                    AnySinks(vec![$($value),+])
                }
                fn untyped(($($value),+): ($(Array<$array::Element>),+)) -> BlockTensors {
                    BlockTensors(vec![$($value.into_tensor()),+])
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
/// after it returns `OutOfMemory` or `SizeLimit`.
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
        let mut map = |span, blocks| Ok(O::untyped(map(span, I::typed(BlockTensors(blocks))?)?).0);
        rows.map(&device.into(), sinks.erased().0, &mut map)
    })
}

/// Starts from `initial`, and replaces it by what `step` makes of it and each block of rows in turn.
///
/// `step` gets the state, the numbers of the rows and their values on the device. If it returns `OutOfMemory` or
/// `SizeLimit`, it is called again with smaller blocks, perhaps from the start. That is why it only borrows the state.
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
        device.into().run(each, &mut [], |attempt, _| {
            let mut state = None;
            attempt.pass(
                "fold",
                rows.count,
                attempt.tile_len(0.0, each),
                &|span| rows.plan(span),
                &mut |span, blocks| {
                    state = Some(step(state.as_ref().unwrap_or(&initial), span, I::typed(BlockTensors(blocks))?)?);
                    Ok(Vec::new())
                },
            )?;
            Ok(state)
        })
    })?;
    Ok(last.unwrap_or(initial))
}

fn with_rows<R>(name: &'static str, sources: &impl Sources, body: impl FnOnce(&RowSources) -> Result<R>) -> Result<R> {
    let HostArrays(arrays) = operation(name, &[], || sources.arrays())?;
    let shapes: Vec<_> = arrays.iter().map(|array| &array.shape[..]).collect();
    operation(name, &shapes, || match shapes[0].first() {
        Some(&count) if shapes.iter().all(|shape| shape.first() == Some(&count)) => {
            body(&RowSources { arrays: &arrays, count })
        }
        _ => fail!(Shape, "the sources must all have a first axis, of the same length"),
    })
}

/// Sources that all have `count` rows.
struct RowSources<'a> {
    arrays: &'a [HostArray<'a>],
    count: usize,
}

type MapBlocks<'a> = &'a mut dyn FnMut(Range<usize>, Vec<Tensor>) -> Result<Vec<Tensor>>;

impl<'a> RowSources<'a> {
    fn row_bytes(&self) -> f64 {
        self.arrays.iter().map(|array| bytes(array.dtype, &array.shape[1..])).sum()
    }

    /// The device memory for each row. A closure is assumed to need three copies of its data, until it runs out.
    fn cost(&self, outputs: f64) -> f64 {
        footprint(self.row_bytes(), 3.0 * self.row_bytes().max(outputs), outputs)
    }

    fn plan(&self, rows: Range<usize>) -> (usize, Vec<Fetch<'a>>) {
        (rows.len(), self.arrays.iter().map(|array| array.fetch_rows(&rows)).collect())
    }

    fn map(&self, runner: &Runner, sinks: Vec<&mut dyn AnySink>, map: MapBlocks) -> Result<()> {
        // Until the results are known, they are taken to be as large as the sources.
        let (shapes, row_bytes) =
            runner.run(self.cost(self.row_bytes()), &mut [], |attempt, _| self.probe(attempt, map))?;
        let each = self.cost(row_bytes);
        let mut outputs: Vec<_> =
            sinks.into_iter().zip(&shapes).map(|(sink, shape)| -> ShapedSink { (sink, shape) }).collect();
        runner.run(each, &mut outputs, |attempt, outputs| {
            attempt.pass(
                "map",
                self.count,
                attempt.tile_len(0.0, each),
                &|rows| self.plan(rows),
                &mut |rows, blocks| {
                    let results = map(rows.clone(), blocks)?;
                    let writebacks = results.iter().zip(outputs).map(|(result, out)| {
                        check_same_device(attempt.device(), result.device())?;
                        let (found, wanted) = (result.shape(), join(&[rows.len()], &out.shape[1..]));
                        if *found != *wanted {
                            fail!(Shape, "the result for rows {rows:?} must have shape {wanted:?}, but has {found:?}");
                        }
                        out.writeback_rows(rows.start, result)
                    });
                    writebacks.collect()
                },
            )
        })
    }

    /// The shapes of the whole results, and the bytes in a row of all of them, going by the first row.
    fn probe(&self, attempt: &Attempt, map: MapBlocks) -> Result<(Vec<Dims>, f64)> {
        let first = 0..self.count.min(1);
        let blocks = self.arrays.iter().map(|array| attempt.load(&array.fetch_rows(&first))).collect::<Result<_>>()?;
        let results = map(first.clone(), blocks)?;
        if let Some(odd) = results.iter().find(|result| result.shape().first() != Some(&first.len())) {
            fail!(Shape, "the result for rows {first:?} must have as many rows, but has shape {:?}", odd.shape());
        }
        let shapes = results.iter().map(|result| join(&[self.count], &result.shape()[1..])).collect();
        Ok((shapes, results.iter().map(|result| bytes(result.dtype(), &result.shape()[1..])).sum()))
    }
}
