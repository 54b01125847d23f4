//! What all tiled algorithms run on. A call is a sequence of passes, and a pass is a sequence of tiles, each of which
//! is fetched from host arrays, computed on, and sent back as parcels.
//!
//! Algorithms size their tiles by estimates of the device memory that they need. Those are in `f64`, which cannot
//! overflow. The ledger enforces the budget, so a low estimate costs only a retry with smaller tiles.

mod columns;
mod host;
mod lanes;
mod pass;
mod region;
mod scratch;
mod shared;
mod transfer;
mod transpose;

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use num_traits::ToPrimitive;
use parking_lot::Mutex;

pub use host::{AnySink, Host};
pub use lanes::Lanes;
pub use region::Region;
pub use scratch::Space;
use transfer::Staging;
pub use transfer::{Fetch, Parcel};

use super::{Runner, Undo};
use crate::backend::MemoryStats;
use crate::base::{DType, Error, ErrorKind, Result};
use crate::runtime::{Device, Tensor};

/// Left out of every plan, for statuses, small plans and the like.
const RESERVE: f64 = 4096.0;
/// The share of the rest that is planned for. The ledger rounds blocks up.
const USABLE: f64 = 0.875;
/// Tiles that need more than this stream no faster, and delay the start of a pass.
const MAX_TILE_MEMORY: f64 = (4u64 << 30) as f64;
/// A device's own bound on tiles leaves room for this many of the smallest, which do little work for their traffic.
const FEWEST_UNITS: f64 = 4.0;
/// Calls to a file for fewer elements than this cost more than transposing the array does.
const SHORTEST_RUN: usize = 64;

/// The size of an array.
pub fn bytes(dtype: DType, shape: &[usize]) -> f64 {
    shape.iter().fold(dtype.size() as f64, |bytes, &len| bytes * len as f64)
}

/// What a pass holds at most: the inputs of two tiles, the temporaries of one, and the outputs of three.
pub fn footprint(inputs: f64, temporaries: f64, outputs: f64) -> f64 {
    2.0 * inputs + temporaries + 3.0 * outputs
}

/// The room to ask for where `bytes` are certain to be needed, so that no budget which holds them is refused. Below a
/// few KiB, small blocks weigh more than the arrays do.
pub fn least_room_for(bytes: f64) -> f64 {
    ((bytes - RESERVE) * USABLE).floor().max(RESERVE)
}

/// How many things of `each` bytes fit in `room`, but at least one. Any number of empty ones do.
pub fn how_many(room: f64, each: f64) -> usize {
    if each == 0.0 {
        return usize::MAX;
    }
    (room / each.max(1.0)).max(1.0).to_usize().unwrap_or(usize::MAX)
}

/// A sink, and the shape of the result that it is to take.
pub type Output<'a> = (&'a mut dyn AnySink, &'a [usize]);

/// One attempt at a call.
pub struct Run<'a> {
    runner: &'a Runner,
    /// The device memory to plan for.
    pub room: f64,
    passes: Cell<usize>,
    scratch_held: Arc<AtomicU64>,
    uploads: Mutex<Staging>,
    downloads: Mutex<Staging>,
}

impl Runner {
    /// Runs a call whose smallest tiles need `least` bytes. `body` gets an array for each output, and starts afresh
    /// with half the room if it runs out of memory.
    pub(super) fn run<R>(
        &self,
        least: f64,
        outputs: &mut [Output],
        body: impl FnMut(&Run, &[Host]) -> Result<R>,
    ) -> Result<R> {
        self.run_between(least, &|| least, outputs, body)
    }

    /// Likewise, where the need of the smallest tiles is only known to lie between two bounds. The call is tried
    /// wherever `least` fits, and if it fails, it names a budget with room for `enough`.
    pub(super) fn run_between<R>(
        &self,
        least: f64,
        enough: &dyn Fn() -> f64,
        outputs: &mut [Output],
        mut body: impl FnMut(&Run, &[Host]) -> Result<R>,
    ) -> Result<R> {
        outputs.iter_mut().try_for_each(|(sink, shape)| self.device().allocator().with_room(|| sink.begin(shape)))?;
        let hosts: Vec<_> = outputs.iter_mut().map(|(sink, shape)| sink.host(shape)).collect();
        let (passes, scratch_held, uploads, downloads) = Default::default();
        let room = self.room(least).ok_or_else(|| self.refusal(least.max(enough()), 0))?;
        let mut run = Run { runner: self, room, passes, scratch_held, uploads, downloads };
        let result = loop {
            match body(&run, &hosts) {
                Ok(result) => break result,
                Err(error) if error.kind() == ErrorKind::OutOfMemory && run.room > least.max(1.0) => {
                    run.room = least.max(run.room / 2.0);
                }
                Err(error) => {
                    let shortfall = error.budget_shortfall();
                    return Err(shortfall.map_or(error, |missing| self.refusal(least.max(enough()), missing)));
                }
            }
        };
        drop(hosts);
        commit_all(outputs).map(|()| result)
    }

    /// The memory to plan for, if the budget leaves as much as `least`.
    fn room(&self, least: f64) -> Option<f64> {
        let memory = self.device.memory();
        // A few small arrays do not change the tiles, and so not the bits of the result.
        let free = if memory.in_use <= memory.budget / 16 { memory.budget } else { memory.budget - memory.in_use };
        let by_default = (self.device.info().tile_memory as f64).max(FEWEST_UNITS * least);
        let most = self.tile_memory.map_or(by_default, |bytes| bytes as f64);
        let room = ((free as f64 - RESERVE) * USABLE).min(most).max(least);
        (budget_for(memory.in_use, least) <= memory.budget).then_some(room)
    }

    /// Names the budget with room for `enough`. If there is that much already, the bytes that were `missing` went to
    /// a user's closure or to another thread, and come on top.
    fn refusal(&self, enough: f64, missing: u64) -> Error {
        let MemoryStats { in_use, budget, .. } = self.device.memory();
        let needed = Some(budget_for(in_use, enough)).filter(|&needed| needed > budget);
        Error::budget_too_small(needed.unwrap_or_else(|| budget_for(budget.saturating_add(missing), enough)), budget)
    }
}

/// Makes all the results visible, or none.
fn commit_all(outputs: &mut [Output]) -> Result<()> {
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

/// The budget that leaves `room` to plan for, beside what is `held`.
fn budget_for(held: u64, room: f64) -> u64 {
    held.saturating_add((room / USABLE + RESERVE).ceil().to_u64().unwrap_or(u64::MAX))
}

impl Run<'_> {
    pub fn device(&self) -> &Device {
        &self.runner.device
    }

    /// How many units that need `each` bytes make a tile, beside `fixed` bytes that do not depend on their number.
    pub fn tile_len(&self, fixed: f64, each: f64) -> usize {
        how_many((self.room - fixed).min(MAX_TILE_MEMORY), each)
    }

    /// Makes further passes of this attempt, on the device that computes in double precision for this one.
    pub fn in_double_precision<R>(&self, passes: impl FnOnce(&Run) -> R) -> R {
        let (runner, (uploads, downloads)) = (&self.runner.for_double_precision(), Default::default());
        let scratch_held = self.scratch_held.clone();
        let run = Run { runner, room: self.room, passes: self.passes.clone(), scratch_held, uploads, downloads };
        let result = passes(&run);
        self.passes.set(run.passes.get());
        result
    }

    /// Uploads outside any pass.
    pub fn load(&self, fetch: &Fetch) -> Result<Tensor> {
        self.prepare_for(fetch)?;
        self.uploads.lock().upload(self.device(), fetch)
    }

    /// Downloads a whole array outside any pass.
    pub fn store(&self, to: &Host, values: &Tensor) -> Result<()> {
        self.downloads.lock().download(to.parcel(Region::run(0, to.size()), values)?)
    }

    /// Fills `to` with the first elements of `from`, on the host.
    pub fn copy(&self, from: &Host, to: &Host) -> Result<()> {
        let fill = |first, bytes: &mut [u8]| from.read(Region::run(first, bytes.len() / from.dtype.size()), bytes);
        self.downloads.lock().deliver(self.device(), to, Region::run(0, to.size()), fill)
    }
}
