//! One pass over the data, as a pipeline: while the calling thread computes on a tile, one helper uploads the next
//! and another downloads the last.

use std::ops::Range;
use std::panic::resume_unwind;
use std::sync::mpsc::sync_channel;
use std::thread;

use super::{Attempt, Fetch, Writeback};
use crate::backend::even_run;
use crate::backend::host::affordable_threads;
use crate::base::{Result, fail};
use crate::runtime::Tensor;
use crate::tiled::Progress;

/// Given the most units that a tile may cover, returns how many of them it does cover, and what to fetch for it.
pub type PlanTile<'p, 'a> = &'p (dyn Fn(Range<usize>) -> (usize, Vec<Fetch<'a>>) + Sync);
/// Turns the tensors that were fetched for some units into results. If it runs out of memory, it must have changed
/// nothing.
pub type ComputeTile<'c, 'a> = &'c mut dyn FnMut(Range<usize>, Vec<Tensor>) -> Result<Vec<Writeback<'a>>>;

/// The units of a tile, and the outcome of its uploads.
type UploadedTile = (Range<usize>, Result<Vec<Tensor>>);

impl Attempt<'_> {
    /// Covers `total` units (rows, lanes or matrices) in tiles of at most `longest`. That bound is halved each time
    /// that a tile runs out of memory. The last resort is one unit at a time, with no other tile on the device.
    pub fn pass(
        &self,
        stage: &'static str,
        total: usize,
        longest: usize,
        plan: PlanTile,
        compute: ComputeTile,
    ) -> Result<()> {
        self.run_pass(stage, total, Some(longest), plan, compute)
    }

    /// Without a `longest`, each unit is a tile, and no tile is computed twice.
    fn run_pass(
        &self,
        stage: &'static str,
        total: usize,
        longest: Option<usize>,
        plan: PlanTile,
        compute: ComputeTile,
    ) -> Result<()> {
        if total == 0 {
            return Ok(());
        }
        let may_retry = longest.is_some();
        // Equal tiles share blocks and plans.
        let longest = even_run(total, longest.unwrap_or(1));
        plan(0..longest).1.iter().try_for_each(|fetch| self.transpose_if_scattered(fetch))?;
        let progress =
            Progress { pass: self.passes.replace(self.passes.get() + 1), stage, done: 0, total, bytes_read: 0 };
        // A worker of a pool must not wait for helpers, which may in turn be waiting for that pool.
        let overlaps = total > 1 && rayon::current_thread_index().is_none();
        let mut pass = PassState { attempt: self, progress, longest, may_retry, overlaps, compute };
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
        mut compute: impl FnMut(usize, Vec<Tensor>) -> Result<Vec<Writeback<'b>>>,
    ) -> Result<()> {
        self.run_pass(stage, count, None, &|tile| (1, fetch(tile.start)), &mut |tile, inputs| {
            compute(tile.start, inputs)
        })
    }
}

struct PassState<'r, 'c, 'a> {
    attempt: &'r Attempt<'r>,
    progress: Progress,
    longest: usize,
    may_retry: bool,
    /// Whether helper threads upload the next tile and download the last while one is computed.
    overlaps: bool,
    compute: ComputeTile<'c, 'a>,
}

impl<'a> PassState<'_, '_, 'a> {
    /// Runs tiles until the pass ends, tiles have to shrink or the helper threads cannot start. All computed tiles have
    /// been stored when this returns.
    fn stream(&mut self, plan: PlanTile) -> Result<()> {
        let Attempt { runner, uploads, downloads, .. } = self.attempt;
        let (mut next, total, longest) = (self.progress.done, self.progress.total, self.longest);
        let is_one_tile = total - next <= longest;
        let mut tiles = std::iter::from_fn(move || {
            let (len, fetches) = (next < total).then(|| plan(next..next + longest.min(total - next)))?;
            let tensors = fetches.iter().map(|fetch| uploads.lock().upload(&runner.device, fetch)).collect();
            next += len;
            Some((next - len..next, tensors))
        });
        let store =
            |writebacks: Vec<Writeback>| writebacks.into_iter().try_for_each(|it| downloads.lock().download(it));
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
            // The download thread hangs up only if it has failed, and its own error then takes the place of this one.
            let send =
                move |writebacks| to_store.send(writebacks).or_else(|_| fail!(Internal, "the downloads have stopped"));
            let outcome = self.compute_each(loaded.into_iter(), send);
            // A panic in a user's source or sink goes on in the user's thread.
            loader.join().unwrap_or_else(|panic| resume_unwind(panic));
            storer.join().unwrap_or_else(|panic| resume_unwind(panic)).and(outcome)
        })
    }

    fn compute_each(
        &mut self,
        tiles: impl Iterator<Item = UploadedTile>,
        store: impl Fn(Vec<Writeback<'a>>) -> Result<()>,
    ) -> Result<()> {
        for (units, inputs) in tiles {
            let bytes: usize = inputs.iter().flatten().map(|input| input.size() * input.dtype().size()).sum();
            match inputs.and_then(|inputs| (self.compute)(units.clone(), inputs)) {
                Err(error) if error.is_too_large() && self.shrink() => break,
                writebacks => store(writebacks?)?,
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
        if self.attempt.runner.on_progress.as_ref().is_some_and(|callback| callback(&self.progress).is_break()) {
            fail!(Cancelled, "the progress callback cancelled it");
        }
        Ok(())
    }
}
