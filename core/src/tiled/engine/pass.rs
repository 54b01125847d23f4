//! One pass over the data, as a pipeline: while the calling thread computes on a tile, one helper uploads the next
//! and another downloads the last.

use std::ops::Range;
use std::panic::resume_unwind;
use std::sync::mpsc::sync_channel;
use std::thread;

use super::{Fetch, Parcel, Run};
use crate::backend::even_run;
use crate::backend::host::affordable_threads;
use crate::base::{ErrorKind, Result, fail};
use crate::runtime::Tensor;
use crate::tiled::Progress;

/// Given the most that a tile may cover, says how many of those units it does cover, and what it needs.
pub type Plan<'p, 'a> = &'p (dyn Fn(Range<usize>) -> (usize, Vec<Fetch<'a>>) + Sync);
/// Turns what was fetched for some units into parcels. If it runs out of memory, it must have changed nothing.
pub type Compute<'c, 'a> = &'c mut dyn FnMut(Range<usize>, Vec<Tensor>) -> Result<Vec<Parcel<'a>>>;

/// Some units, and what came of uploading for them.
type Loaded = (Range<usize>, Result<Vec<Tensor>>);

impl Run<'_> {
    /// Covers `total` units in tiles of at most `longest`. Each time that a tile runs out of memory, that bound is
    /// halved; at last, single units go through one at a time, with no neighbours on the device.
    pub fn pass(&self, stage: &'static str, total: usize, longest: usize, plan: Plan, compute: Compute) -> Result<()> {
        self.cover(stage, total, Some(longest), plan, compute)
    }

    /// Without a `longest`, units are tiles, and none is computed twice.
    fn cover(
        &self,
        stage: &'static str,
        total: usize,
        longest: Option<usize>,
        plan: Plan,
        compute: Compute,
    ) -> Result<()> {
        if total == 0 {
            return Ok(());
        }
        let may_retry = longest.is_some();
        // Equal tiles share blocks and plans.
        let longest = even_run(total, longest.unwrap_or(1));
        plan(0..longest).1.iter().try_for_each(|fetch| self.prepare_for(fetch))?;
        let progress =
            Progress { pass: self.passes.replace(self.passes.get() + 1), stage, done: 0, total, bytes_read: 0 };
        // A worker of a pool must not wait for helpers, which may in turn be waiting for that pool.
        let overlaps = total > 1 && rayon::current_thread_index().is_none();
        let mut pass = Pass { run: self, progress, longest, may_retry, overlaps, compute };
        pass.report()?;
        while pass.progress.done < total {
            pass.stream(plan)?;
        }
        pass.report()
    }

    /// A pass over `count` tiles whose bounds are fixed.
    pub fn pass_fixed<'a, 'b>(
        &self,
        stage: &'static str,
        count: usize,
        fetch: impl Fn(usize) -> Vec<Fetch<'a>> + Sync,
        mut compute: impl FnMut(usize, Vec<Tensor>) -> Result<Vec<Parcel<'b>>>,
    ) -> Result<()> {
        self.cover(stage, count, None, &|tile| (1, fetch(tile.start)), &mut |tile, inputs| compute(tile.start, inputs))
    }
}

struct Pass<'r, 'c, 'a> {
    run: &'r Run<'r>,
    progress: Progress,
    longest: usize,
    may_retry: bool,
    /// Whether helpers move the neighbours of the tile that is computed on.
    overlaps: bool,
    compute: Compute<'c, 'a>,
}

impl<'a> Pass<'_, '_, 'a> {
    /// Goes on until the end, or until tiles have to shrink or helpers cannot start. What was computed has been stored
    /// when this returns.
    fn stream(&mut self, plan: Plan) -> Result<()> {
        let Run { runner, uploads, downloads, .. } = self.run;
        let (mut next, total, longest) = (self.progress.done, self.progress.total, self.longest);
        let is_one_tile = total - next <= longest;
        let mut tiles = std::iter::from_fn(move || {
            let (len, fetches) = (next < total).then(|| plan(next..next + longest.min(total - next)))?;
            let tensors = fetches.iter().map(|fetch| uploads.lock().upload(&runner.device, fetch)).collect();
            next += len;
            Some((next - len..next, tensors))
        });
        let store = |parcels: Vec<Parcel>| parcels.into_iter().try_for_each(|it| downloads.lock().download(it));
        if is_one_tile || !self.overlaps || affordable_threads() < 2 {
            return self.compute_each(tiles, store);
        }
        thread::scope(|scope| {
            let ((to_compute, loaded), (to_store, computed)) = (sync_channel(0), sync_channel(1));
            let helper = |name: &str| thread::Builder::new().name(format!("ndkeel {name}"));
            // Each thread stops when its neighbour hangs up.
            let load = move || tiles.try_for_each(|tile| to_compute.send(tile).ok());
            let storer = helper("download").spawn_scoped(scope, move || computed.into_iter().try_for_each(store));
            let helpers = storer.and_then(|storer| Ok((helper("upload").spawn_scoped(scope, load)?, storer)));
            let Ok((loader, storer)) = helpers else {
                // Nothing has been loaded, and the caller goes on by itself.
                self.overlaps = false;
                return Ok(());
            };
            let send = move |parcels| to_store.send(parcels).or_else(|_| fail!(Cancelled, "a download failed"));
            let outcome = self.compute_each(loaded.into_iter(), send);
            // A panic in a user's source or sink goes on in the user's thread.
            loader.join().unwrap_or_else(|panic| resume_unwind(panic));
            storer.join().unwrap_or_else(|panic| resume_unwind(panic)).and(outcome)
        })
    }

    fn compute_each(
        &mut self,
        tiles: impl Iterator<Item = Loaded>,
        store: impl Fn(Vec<Parcel<'a>>) -> Result<()>,
    ) -> Result<()> {
        for (units, inputs) in tiles {
            let bytes: usize = inputs.iter().flatten().map(|input| input.size() * input.dtype().size()).sum();
            match inputs.and_then(|inputs| (self.compute)(units.clone(), inputs)) {
                Err(error) if error.kind() == ErrorKind::OutOfMemory && self.shrink() => break,
                parcels => store(parcels?)?,
            }
            self.progress.done = units.end;
            self.progress.bytes_read += bytes as u64;
            if self.progress.done < self.progress.total {
                self.report()?;
            }
        }
        Ok(())
    }

    /// Makes the rest of the pass need less memory, if it can. The tile that failed may have been a short tail, so
    /// its length says nothing of those to come.
    fn shrink(&mut self) -> bool {
        if self.longest > 1 {
            self.longest /= 2;
            return true;
        }
        self.may_retry && std::mem::take(&mut self.overlaps)
    }

    fn report(&self) -> Result<()> {
        if self.run.runner.on_progress.as_ref().is_some_and(|callback| callback(&self.progress).is_break()) {
            fail!(Cancelled, "the progress callback cancelled it");
        }
        Ok(())
    }
}
