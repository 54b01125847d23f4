//! Batches of matrices: many at a time where they fit the device, and otherwise one by one.

use std::ops::Range;

use super::memory_bound::MemoryBound;
use crate::base::{Dims, Result, broadcast_shapes, fail, join};
use crate::linalg::{Elimination, PseudoInverse};
use crate::runtime::Tensor;
use crate::tiled::Runner;
use crate::tiled::engine::{
    AnySink, Attempt, Fetch, HostArray, ShapedSink, StridedRange, bytes, footprint, least_room_for,
};

/// Bounds the host's list of ranges for a tile of an operand that broadcasts.
const MAX_TILE_MATRICES: usize = 1 << 22;

/// How a call handles matrices that fit the device: from operands to results, all with at most one leading axis.
pub(super) struct ResidentPath<'a> {
    /// The usual temporaries, as a multiple of the operands.
    pub temporaries: f64,
    /// The most memory that is held beside the operands of one batch element.
    pub peak: &'a dyn Fn(&MemoryBound) -> f64,
    pub compute: &'a ComputeResident<'a>,
}

/// The factors of a first operand that the whole batch shares.
#[derive(Default)]
pub(super) struct CachedFactors {
    pub elimination: Option<Elimination>,
    pub pseudo_inverse: Option<PseudoInverse>,
}

/// Computes a tile. It may cache the factors of the first operand, and gets them back if the next tile shares that
/// operand.
type ComputeResident<'a> = dyn Fn(&[Tensor], &mut CachedFactors) -> Result<Vec<Tensor>> + 'a;

/// How a call handles one batch element that does not fit the device: from operands to outputs, with no leading axes.
pub(super) struct BlockedPath<'a> {
    pub least_room: f64,
    /// The most memory that is held, when the attempt plans for no more than `least_room`.
    pub peak: &'a dyn Fn(&MemoryBound) -> f64,
    /// Whether the rows of the first operand are independent, so that a batch which shares the second counts as one
    /// matrix.
    pub stacks_rows: bool,
    pub compute: &'a ComputeBlocked<'a>,
}

pub(super) type ComputeBlocked<'a> = dyn Fn(&Attempt, &[HostArray], &[HostArray]) -> Result<()> + 'a;

/// The operands of a call, whose leading axes broadcast.
pub(super) struct TiledBatch<'a> {
    operands: Vec<HostArray<'a>>,
    shape: Dims,
}

/// The rows and columns of each matrix.
pub(super) fn matrix_size(array: &HostArray) -> Result<[usize; 2]> {
    match *array.shape {
        [.., rows, columns] => Ok([rows, columns]),
        _ => fail!(Shape, "a matrix needs two axes, but shape {:?} has {}", array.shape, array.shape.len()),
    }
}

/// The leading axes, and the last two.
fn split<'h>(matrices: &'h HostArray) -> (&'h [usize], &'h [usize]) {
    matrices.shape.split_at(matrices.shape.len() - 2)
}

impl<'a> TiledBatch<'a> {
    pub fn new(operands: &[&HostArray<'a>]) -> Result<Self> {
        let mut shape = Dims::new();
        for operand in operands {
            matrix_size(operand)?;
            shape = broadcast_shapes(&shape, split(operand).0)?;
        }
        Ok(Self { operands: operands.iter().copied().cloned().collect(), shape })
    }

    /// Runs a call. Each of `results` comes with the shape that it has for one batch element.
    pub fn call(
        &self,
        runner: &Runner,
        results: Vec<ShapedSink>,
        resident: ResidentPath,
        blocked: Option<BlockedPath>,
    ) -> Result<()> {
        let (sinks, matrix_shapes): (Vec<&mut dyn AnySink>, Vec<&[usize]>) = results.into_iter().unzip();
        let shapes: Vec<_> = matrix_shapes.iter().map(|shape| join(&self.shape, shape)).collect();
        let mut outputs: Vec<_> =
            sinks.into_iter().zip(&shapes).map(|(sink, shape)| -> ShapedSink { (sink, shape) }).collect();

        let dtype = self.operands[0].dtype;
        let size = |shared: bool| -> f64 {
            let operands = self.operands.iter().filter(|operand| self.is_shared(operand) == shared);
            operands.map(|operand| bytes(dtype, split(operand).1)).sum()
        };
        let (shared, own) = (size(true), size(false));
        let result_bytes: f64 = matrix_shapes.iter().map(|shape| bytes(dtype, shape)).sum();
        let (fixed, each) =
            ((1.0 + resident.temporaries) * shared, footprint(own, resident.temporaries * own, result_bytes));
        let is_empty = self.shape.contains(&0) || own + result_bytes == 0.0;
        // Temporaries are only estimated, so the ledger decides whether a single batch element fits.
        let whole = least_room_for(shared + own + result_bytes).min(fixed + each);
        let least =
            if is_empty { 0.0 } else { blocked.as_ref().map_or(whole, |blocked| blocked.least_room.min(whole)) };
        let bound = MemoryBound { device: runner.device(), dtype };
        // A result may be copied on its way out.
        let as_whole = || shared + own + (resident.peak)(&bound).max(2.0 * result_bytes);
        let enough = || match &blocked {
            _ if is_empty => 0.0,
            Some(blocked) if blocked.least_room <= whole => (blocked.peak)(&bound),
            Some(blocked) => (blocked.peak)(&bound).min(as_whole()),
            None => as_whole(),
        };
        runner.run_between(least, &enough, &mut outputs, |attempt, outputs| {
            let in_tiles =
                || self.in_tiles(attempt, attempt.tile_len(fixed, each).min(MAX_TILE_MATRICES), outputs, &resident);
            match &blocked {
                _ if is_empty => Ok(()),
                Some(blocked) if (blocked.least_room..fixed + each).contains(&attempt.room) => {
                    self.one_by_one(attempt, outputs, blocked)
                }
                // The last attempt tries both ways, so that the lesser of their bounds is enough.
                Some(blocked) if attempt.room <= least => in_tiles().or_else(|error| {
                    if error.is_too_large() { self.one_by_one(attempt, outputs, blocked) } else { Err(error) }
                }),
                _ => in_tiles(),
            }
        })
    }

    fn in_tiles(
        &self,
        attempt: &Attempt,
        longest: usize,
        outputs: &[HostArray],
        resident: &ResidentPath,
    ) -> Result<()> {
        let load = |operand| self.is_shared(operand).then(|| attempt.load(&self.fetch(operand, &(0..1)))).transpose();
        let shared = self.operands.iter().map(load).collect::<Result<Vec<_>>>()?;
        let plan = |batch_range: Range<usize>| {
            let own = self.operands.iter().filter(|operand| !self.is_shared(operand));
            (batch_range.len(), own.map(|operand| self.fetch(operand, &batch_range)).collect())
        };
        let mut cached = shared[0].as_ref().map(|_| CachedFactors::default());
        attempt.pass("matrices", self.count(), longest, &plan, &mut |batch_range, own| {
            let mut own = own.into_iter();
            let operands: Vec<_> = shared.iter().filter_map(|shared| shared.clone().or_else(|| own.next())).collect();
            let results = (resident.compute)(&operands, cached.as_mut().unwrap_or(&mut CachedFactors::default()))
                .map_err(|error| error.in_batch_from(batch_range.start))?;
            let writebacks = results.iter().zip(outputs).map(|(result, out)| {
                let len = out.size() / self.count();
                // A result that depends only on a shared operand is computed once, and broadcast.
                let distinct = if result.size() == len { 1 } else { batch_range.len() };
                let spread = result.reshape(&[distinct, len])?.broadcast_to(&[batch_range.len(), len])?;
                out.writeback(StridedRange::contiguous(batch_range.start * len, batch_range.len() * len), &spread)
            });
            writebacks.collect()
        })
    }

    fn one_by_one(&self, attempt: &Attempt, outputs: &[HostArray], blocked: &BlockedPath) -> Result<()> {
        fn matrix_at<'h>(all: &HostArray<'h>, number: usize, shape: &[usize]) -> HostArray<'h> {
            all.window(number * shape.iter().product::<usize>(), shape)
        }
        if let [a, b] = &self.operands[..]
            && blocked.stacks_rows
            && self.is_shared(b)
        {
            let [rows, columns] = matrix_size(a)?;
            return (blocked.compute)(
                attempt,
                &[a.window(0, &[self.count() * rows, columns]), matrix_at(b, 0, split(b).1)],
                outputs,
            );
        }
        (0..self.count()).try_for_each(|number| {
            let operands = self.operands.iter().map(|it| matrix_at(it, self.operand_index(it, number), split(it).1));
            let outputs = outputs.iter().map(|it| matrix_at(it, number, &it.shape[self.shape.len()..]));
            (blocked.compute)(attempt, &operands.collect::<Vec<_>>(), &outputs.collect::<Vec<_>>())
                .map_err(|error| error.in_batch_from(number))
        })
    }

    /// Whether the batch has several elements, and this operand has one matrix for them all.
    fn is_shared(&self, operand: &HostArray) -> bool {
        self.shape.iter().any(|&len| len > 1) && split(operand).0.iter().all(|&len| len == 1)
    }

    /// The number of batch elements. Call it only once an output has begun, which proves that it does not overflow.
    fn count(&self) -> usize {
        self.shape.iter().product()
    }

    /// The index, among an operand's own matrices, of the one that broadcasts to `batch_index`.
    fn operand_index(&self, operand: &HostArray, batch_index: usize) -> usize {
        let (mut rest, mut number, mut stride) = (batch_index, 0, 1);
        for (&own, &len) in split(operand).0.iter().rev().zip(self.shape.iter().rev()) {
            (rest, number, stride) = (rest / len, number + rest % len % own * stride, stride * own);
        }
        number
    }

    fn fetch(&self, operand: &HostArray<'a>, batch_range: &Range<usize>) -> Fetch<'a> {
        let (leading, matrix) = split(operand);
        let (own_count, len) = (leading.iter().product::<usize>(), matrix[0] * matrix[1]);
        let ranges = match own_count {
            1 => {
                return operand.fetch(StridedRange::contiguous(0, len), &join(&[1][..self.shape.len().min(1)], matrix));
            }
            _ if own_count == self.count() => {
                vec![StridedRange::contiguous(batch_range.start * len, batch_range.len() * len)]
            }
            _ => batch_range
                .clone()
                .map(|batch_index| StridedRange::contiguous(self.operand_index(operand, batch_index) * len, len))
                .collect(),
        };
        Fetch { from: operand.clone(), ranges, shape: join(&[batch_range.len()], matrix) }
    }
}
