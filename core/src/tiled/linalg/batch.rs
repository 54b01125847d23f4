//! Batches of matrices: many at a time where they fit the device, and otherwise one by one.

use std::ops::Range;

use crate::Result;
use crate::error::fail;
use crate::layout::{Dims, broadcast_shapes, join};
use crate::tensor::Tensor;
use crate::tiled::Runner;
use crate::tiled::engine::{AnySink, Fetch, Host, Output, Region, Run, bytes, footprint};

/// Bounds the host's list of regions for a tile of an operand that broadcasts.
const MAX_MEMBERS: usize = 1 << 22;

/// What a call does with matrices that fit: operands to results, all with at most one leading axis.
pub(super) struct Resident<'a> {
    /// Its temporaries, as a multiple of its operands.
    pub copies: f64,
    pub run: &'a dyn Fn(&[Tensor]) -> Result<Vec<Tensor>>,
}

/// What a call does with one member of the batch that does not fit: operands and outputs, with no leading axes.
pub(super) struct Large<'a> {
    pub least_room: f64,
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
        let given: f64 = self.operands.iter().map(|operand| bytes(dtype, split(operand).1)).sum();
        let made: f64 = members.iter().map(|member| bytes(dtype, member)).sum();
        let each = footprint(given, resident.copies * given, made);
        let is_empty = self.shape.contains(&0) || given + made == 0.0;
        let least = if is_empty { 0.0 } else { large.as_ref().map_or(each, |large| large.least_room.min(each)) };
        runner.run(least, &mut outputs, |run, outputs| match &large {
            _ if is_empty => Ok(()),
            Some(large) if each > run.room => self.one_by_one(run, outputs, large),
            _ => self.in_tiles(run, each, outputs, &resident),
        })
    }

    fn in_tiles(&self, run: &Run, each: f64, outputs: &[Host], resident: &Resident) -> Result<()> {
        let plan = |members: Range<usize>| {
            (members.len(), self.operands.iter().map(|operand| self.fetch(operand, &members)).collect())
        };
        run.pass("matrices", self.count(), run.tile_len(0.0, each).min(MAX_MEMBERS), &plan, &mut |members, operands| {
            let results = (resident.run)(&operands).map_err(|error| error.in_batch_from(members.start))?;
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
        (0..self.count()).try_for_each(|number| {
            let operands = self.operands.iter().map(|it| member(it, self.own_number(it, number), split(it).1));
            let outputs = outputs.iter().map(|it| member(it, number, &it.shape[self.shape.len()..]));
            (large.run)(run, &operands.collect::<Vec<_>>(), &outputs.collect::<Vec<_>>())
                .map_err(|error| error.in_batch_from(number))
        })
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
