//! What all tiled algorithms run on. A call is a sequence of passes, and a pass is a sequence of tiles, each of which
//! is fetched from host arrays, computed on, and sent back as parcels.
//!
//! Algorithms size their tiles by estimates of the device memory that they need. Those are in `f64`, which cannot
//! overflow. The ledger enforces the budget, so a low estimate costs only a retry with smaller tiles.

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
use transfer::Staging;
pub use transfer::{Fetch, Parcel};

use super::Runner;
use crate::tensor::Tensor;
use crate::{DType, Device, Error, ErrorKind, Result};

/// Left out of every plan, for statuses, small plans and the like.
const RESERVE: f64 = 4096.0;
/// The share of the rest that is planned for. The ledger rounds blocks up.
const USABLE: f64 = 0.875;
/// Tiles that need more than this stream no faster, and delay the start of a pass.
const MAX_TILE_MEMORY: f64 = (4u64 << 30) as f64;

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

/// How many things of `each` bytes fit in `room`, but at least one.
pub fn how_many(room: f64, each: f64) -> usize {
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
        mut body: impl FnMut(&Run, &[Host]) -> Result<R>,
    ) -> Result<R> {
        outputs.iter_mut().try_for_each(|(sink, shape)| sink.begin(shape))?;
        let hosts: Vec<_> = outputs.iter_mut().map(|(sink, shape)| sink.host(shape)).collect();
        let (passes, scratch_held, uploads, downloads) = Default::default();
        let mut run = Run { runner: self, room: self.room(least)?, passes, scratch_held, uploads, downloads };
        let result = loop {
            match body(&run, &hosts) {
                Err(error) if error.kind() == ErrorKind::OutOfMemory && run.room > least.max(1.0) => {
                    run.room = least.max(run.room / 2.0);
                }
                outcome => break outcome.map_err(|error| self.with_least_budget(error, least))?,
            }
        };
        drop(hosts);
        outputs.iter_mut().try_for_each(|(sink, _)| sink.prepare())?;
        outputs.iter_mut().try_for_each(|(sink, _)| sink.commit())?;
        Ok(result)
    }

    fn room(&self, least: f64) -> Result<f64> {
        let memory = self.device.memory();
        let needed = budget_for(memory.in_use, least);
        if needed > memory.budget {
            return Err(Error::budget_too_small(needed, memory.budget));
        }
        // A few small arrays do not change the tiles, and so not the bits of the result.
        let free = if memory.in_use <= memory.budget / 16 { memory.budget } else { memory.budget - memory.in_use };
        Ok(((free as f64 - RESERVE) * USABLE).min(self.tile_memory as f64).max(least))
    }

    /// The smallest tiles can still meet the budget's limit, over a need that only the backend or a user's closure
    /// knows of. That need then comes on top of the estimate.
    fn with_least_budget(&self, error: Error, least: f64) -> Error {
        let budget = self.device.memory().budget;
        match error.budget_shortfall() {
            Some(missing) => Error::budget_too_small(budget_for(budget.saturating_add(missing), least), budget),
            None => error,
        }
    }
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

    /// Uploads outside any pass.
    pub fn load(&self, fetch: &Fetch) -> Result<Tensor> {
        self.uploads.lock().upload(self.device(), fetch)
    }

    /// Downloads a whole array outside any pass.
    pub fn store(&self, to: &Host, values: &Tensor) -> Result<()> {
        self.downloads.lock().download(to.parcel(Region::run(0, to.size()), values)?)
    }

    /// Fills `to` with the first elements of `from`, on the host.
    pub fn copy(&self, from: &Host, to: &Host) -> Result<()> {
        let fill = |first, bytes: &mut [u8]| from.read(Region::run(first, bytes.len() / from.dtype.size()), bytes);
        self.downloads.lock().deliver(to, Region::run(0, to.size()), fill)
    }
}
