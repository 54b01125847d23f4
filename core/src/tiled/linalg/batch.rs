//! Batches of matrices: many at a time where they fit the device, and otherwise one by one.

use std::ops::Range;

use super::need::Need;
use crate::base::{Dims, ErrorKind, Result, broadcast_shapes, fail, join};
use crate::linalg::{Elimination, PseudoInverse};
use crate::runtime::Tensor;
use crate::tiled::Runner;
use crate::tiled::engine::{AnySink, Fetch, Host, Output, Region, Run, bytes, footprint, least_room_for};

/// Bounds the host's list of regions for a tile of an operand that broadcasts.
const MAX_MEMBERS: usize = 1 << 22;

/// What a call does with matrices that fit: operands to results, all with at most one leading axis.
pub(super) struct Resident<'a> {
    /// Its temporaries, as a multiple of its operands.
    pub copies: f64,
    /// The most that it holds beside the operands of one member.
    pub most: &'a dyn Fn(&Need) -> f64,
    pub run: &'a ResidentRun<'a>,
}

/// The factors of a first operand that all members share.
#[derive(Default)]
pub(super) struct Kept {
    pub elimination: Option<Elimination>,
    pub pseudo_inverse: Option<PseudoInverse>,
}

/// It may keep the factors of the first operand, and finds them again if that is the same for the next tile.
type ResidentRun<'a> = dyn Fn(&[Tensor], &mut Kept) -> Result<Vec<Tensor>> + 'a;

/// What a call does with one member of the batch that does not fit: operands and outputs, with no leading axes.
pub(super) struct Large<'a> {
    pub least_room: f64,
    /// The most that it holds, when it plans for no more room than that.
    pub most: &'a dyn Fn(&Need) -> f64,
    /// Whether rows of the first operand are independent, so that members which share the second count as one.
    pub stacks_rows: bool,
    pub run: &'a LargeRun<'a>,
}

pub(super) type LargeRun<'a> = dyn Fn(&Run, &[Host], &[Host]) -> Result<()> + 'a;

/// The operands of a call, whose leading axes broadcast.
pub(super) struct Batch<'a> {
    operands: Vec<Host<'a>>,
    shape: Dims,
}

/// The rows and columns.
pub(super) fn matrix_size(host: &Host) -> Result<[usize; 2]> {
    match *host.shape {
        [.., rows, columns] => Ok([rows, columns]),
        _ => fail!(Shape, "a matrix needs two axes, but shape {:?} has {}", host.shape, host.shape.len()),
    }
}

fn split<'h>(matrices: &'h Host) -> (&'h [usize], &'h [usize]) {
    matrices.shape.split_at(matrices.shape.len() - 2)
}

impl<'a> Batch<'a> {
    pub fn new(operands: &[&Host<'a>]) -> Result<Self> {
        let mut shape = Dims::new();
        for operand in operands {
            matrix_size(operand)?;
            shape = broadcast_shapes(&shape, split(operand).0)?;
        }
        Ok(Self { operands: operands.iter().copied().cloned().collect(), shape })
    }

    /// Runs a call. Each of `results` comes with the shape that it has for one member of the batch.
    pub fn call(&self, runner: &Runner, results: Vec<Output>, resident: Resident, large: Option<Large>) -> Result<()> {
        let (sinks, members): (Vec<&mut dyn AnySink>, Vec<&[usize]>) = results.into_iter().unzip();
        let shapes: Vec<_> = members.iter().map(|member| join(&self.shape, member)).collect();
        let mut outputs: Vec<_> =
            sinks.into_iter().zip(&shapes).map(|(sink, shape)| -> Output { (sink, shape) }).collect();

        let dtype = self.operands[0].dtype;
        let size = |shared: bool| -> f64 {
            let operands = self.operands.iter().filter(|operand| self.is_shared(operand) == shared);
            operands.map(|operand| bytes(dtype, split(operand).1)).sum()
        };
        let (shared, own) = (size(true), size(false));
        let made: f64 = members.iter().map(|member| bytes(dtype, member)).sum();
        let (fixed, each) = ((1.0 + resident.copies) * shared, footprint(own, resident.copies * own, made));
        let is_empty = self.shape.contains(&0) || own + made == 0.0;
        // Temporaries are only estimated, so it is for the ledger to say whether a single member fits.
        let whole = least_room_for(shared + own + made).min(fixed + each);
        let least = if is_empty { 0.0 } else { large.as_ref().map_or(whole, |large| large.least_room.min(whole)) };
        let need = Need { device: runner.device(), dtype };
        // A result may be copied on its way out.
        let as_whole = || shared + own + (resident.most)(&need).max(2.0 * made);
        let enough = || match &large {
            _ if is_empty => 0.0,
            Some(large) if large.least_room <= whole => (large.most)(&need),
            Some(large) => (large.most)(&need).min(as_whole()),
            None => as_whole(),
        };
        runner.run_between(least, &enough, &mut outputs, |run, outputs| {
            let in_tiles = || self.in_tiles(run, run.tile_len(fixed, each).min(MAX_MEMBERS), outputs, &resident);
            match &large {
                _ if is_empty => Ok(()),
                Some(large) if (large.least_room..fixed + each).contains(&run.room) => {
                    self.one_by_one(run, outputs, large)
                }
                // The last attempt tries both ways, so that the lesser of their bounds is enough.
                Some(large) if run.room <= least => in_tiles().or_else(|error| match error.kind() {
                    ErrorKind::OutOfMemory => self.one_by_one(run, outputs, large),
                    _ => Err(error),
                }),
                _ => in_tiles(),
            }
        })
    }

    fn in_tiles(&self, run: &Run, longest: usize, outputs: &[Host], resident: &Resident) -> Result<()> {
        let load = |operand| self.is_shared(operand).then(|| run.load(&self.fetch(operand, &(0..1)))).transpose();
        let shared = self.operands.iter().map(load).collect::<Result<Vec<_>>>()?;
        let plan = |members: Range<usize>| {
            let own = self.operands.iter().filter(|operand| !self.is_shared(operand));
            (members.len(), own.map(|operand| self.fetch(operand, &members)).collect())
        };
        let mut kept = shared[0].as_ref().map(|_| Kept::default());
        run.pass("matrices", self.count(), longest, &plan, &mut |members, own| {
            let mut own = own.into_iter();
            let operands: Vec<_> = shared.iter().filter_map(|shared| shared.clone().or_else(|| own.next())).collect();
            let results = (resident.run)(&operands, kept.as_mut().unwrap_or(&mut Kept::default()))
                .map_err(|error| error.in_batch_from(members.start))?;
            let parcels = results.iter().zip(outputs).map(|(result, out)| {
                let len = out.size() / self.count();
                // A result that depends only on an operand that all members share is there once.
                let copies = if result.size() == len { 1 } else { members.len() };
                let spread = result.reshape(&[copies, len])?.broadcast_to(&[members.len(), len])?;
                out.parcel(Region::run(members.start * len, members.len() * len), &spread)
            });
            parcels.collect()
        })
    }

    fn one_by_one(&self, run: &Run, outputs: &[Host], large: &Large) -> Result<()> {
        fn member<'h>(all: &Host<'h>, number: usize, shape: &[usize]) -> Host<'h> {
            all.window(number * shape.iter().product::<usize>(), shape)
        }
        if let [a, b] = &self.operands[..]
            && large.stacks_rows
            && self.is_shared(b)
        {
            let [rows, columns] = matrix_size(a)?;
            return (large.run)(
                run,
                &[a.window(0, &[self.count() * rows, columns]), member(b, 0, split(b).1)],
                outputs,
            );
        }
        (0..self.count()).try_for_each(|number| {
            let operands = self.operands.iter().map(|it| member(it, self.own_number(it, number), split(it).1));
            let outputs = outputs.iter().map(|it| member(it, number, &it.shape[self.shape.len()..]));
            (large.run)(run, &operands.collect::<Vec<_>>(), &outputs.collect::<Vec<_>>())
                .map_err(|error| error.in_batch_from(number))
        })
    }

    /// Whether there are several members, and this operand has one matrix for them all.
    fn is_shared(&self, operand: &Host) -> bool {
        self.shape.iter().any(|&len| len > 1) && split(operand).0.iter().all(|&len| len == 1)
    }

    /// Ask only once an output has begun, which proves that it does not overflow.
    fn count(&self) -> usize {
        self.shape.iter().product()
    }

    /// Which of its own matrices an operand gives to a member of the batch.
    fn own_number(&self, operand: &Host, member: usize) -> usize {
        let (mut rest, mut number, mut stride) = (member, 0, 1);
        for (&own, &len) in split(operand).0.iter().rev().zip(self.shape.iter().rev()) {
            (rest, number, stride) = (rest / len, number + rest % len % own * stride, stride * own);
        }
        number
    }

    fn fetch(&self, operand: &Host<'a>, members: &Range<usize>) -> Fetch<'a> {
        let (leading, matrix) = split(operand);
        let (own_count, len) = (leading.iter().product::<usize>(), matrix[0] * matrix[1]);
        let regions = match own_count {
            1 => return operand.fetch(Region::run(0, len), &join(&[1][..self.shape.len().min(1)], matrix)),
            _ if own_count == self.count() => vec![Region::run(members.start * len, members.len() * len)],
            _ => members.clone().map(|member| Region::run(self.own_number(operand, member) * len, len)).collect(),
        };
        Fetch { from: operand.clone(), regions, shape: join(&[members.len()], matrix) }
    }
}
