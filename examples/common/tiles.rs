//! Tiled calls with a progress bar, and a record of how fast each pass streamed.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use indicatif::{ProgressBar, ProgressStyle};
use ndkeel::Device;
use ndkeel::tiled::{Progress, Runner};

use super::{AnyResult, Report, comma_separated};

/// A progress bar appears once a pass has taken this long.
const LONG_PASS: Duration = Duration::from_millis(250);

/// A pass that has ended.
struct FinishedPass {
    stage: &'static str,
    bytes: u64,
    seconds: f64,
}

/// The runner for a scenario's tiled calls, with the record of their passes.
pub struct TiledRun {
    /// Reports its progress to the bar and to the record.
    pub runner: Runner,
    recorder: Arc<Mutex<PassRecorder>>,
}

struct PassRecorder {
    started: Instant,
    bar: Option<ProgressBar>,
    passes: Vec<FinishedPass>,
}

impl TiledRun {
    /// Sets the device's budget, and makes a runner for it.
    pub fn new(device: &Device, budget: ByteSize) -> AnyResult<Self> {
        device.set_memory_budget(budget.as_u64())?;
        let recorder = Arc::new(Mutex::new(PassRecorder { started: Instant::now(), bar: None, passes: Vec::new() }));
        let shared = recorder.clone();
        let runner = Runner::new(device).on_progress(move |progress| {
            shared.lock().unwrap_or_else(PoisonError::into_inner).observe(progress);
            ControlFlow::Continue(())
        });
        Ok(Self { runner, recorder })
    }

    /// The device that computes.
    pub fn device(&self) -> &Device {
        self.runner.device()
    }

    /// Shows the speed of each pass since the last such call, leaving out the passes that read less than `bytes`.
    pub fn show_passes(&self, bytes: usize, report: &mut Report) {
        let passes = std::mem::take(&mut self.recorder.lock().unwrap_or_else(PoisonError::into_inner).passes);
        let describe = |pass: &FinishedPass| format!("{} {:.1}", pass.stage, pass.bytes as f64 / pass.seconds / 1e9);
        report.note(
            "GB/s read in each pass",
            comma_separated(passes.iter().filter(|pass| pass.bytes >= bytes as u64).map(describe)),
        );
    }

    /// Checks the device's peak memory against the budget, and shows the driver's count beside ndkeel's.
    pub fn check_memory(&self, free_before: Option<u64>, report: &mut Report) -> AnyResult {
        let memory = self.device().memory();
        report.note("peak device memory", format!("{} of {}", ByteSize(memory.peak), ByteSize(memory.budget)));
        if let Some((before, now)) = free_before.zip(self.device().free_memory()) {
            let (taken, held) = (ByteSize(before.saturating_sub(now)), ByteSize(memory.in_use + memory.cached));
            report.note("held now: by the driver's count, by the ledger's", format!("{taken}, {held}"));
        }
        report.ensure("the peak is within the budget", memory.peak <= memory.budget)
    }
}

impl PassRecorder {
    fn observe(&mut self, progress: &Progress) {
        let &Progress { stage, done, total, bytes_read, .. } = progress;
        if done == 0 {
            (self.started, self.bar) = (Instant::now(), None);
        } else if done == total {
            self.bar = None;
            self.passes.push(FinishedPass { stage, bytes: bytes_read, seconds: self.started.elapsed().as_secs_f64() });
        } else if self.started.elapsed() > LONG_PASS {
            // The bar draws only on a terminal, and clears itself when dropped.
            let style = ProgressStyle::with_template("  {msg:<20}{bar:40} {percent:>3}%  {eta} left");
            let style = style.unwrap_or_else(|_| ProgressStyle::default_bar());
            let new_bar = || ProgressBar::new(total as u64).with_style(style).with_message(stage);
            self.bar.get_or_insert_with(new_bar).set_position(done as u64);
        }
    }
}
