//! The tiled calls against the same calls on resident arrays, in tiles of a few kilobytes.

mod budgets;
mod failures;
mod fft;
mod growth;
mod linalg;
mod neighbors;
mod order;
mod reduce;
mod rows;

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ndkeel::ndarray::{ArrayD, Axis};
use ndkeel::tiled::Runner;
use ndkeel::{Array, Device, Element, ErrorKind, Float, RealFloat, Result, random};

use super::{Scenario, expect_below};
use crate::data::TestElement;
use crate::model::{BuiltIn, Context, Tier, Verdict, ensure};

const KIB: u64 = 1 << 10;

pub fn all() -> Vec<Scenario> {
    let groups = [
        fft::all,
        order::all,
        neighbors::all,
        linalg::all,
        reduce::all,
        rows::all,
        failures::all,
        budgets::all,
        growth::all,
    ];
    groups.into_iter().flat_map(|group| group()).collect()
}

/// A case that gets a device of its own, on which tiles are sized for so many KiB.
fn case<T: Element>(
    tier: Tier,
    name: impl std::fmt::Display,
    kib: u64,
    body: impl Fn(&TightDevice) -> Verdict + Send + Sync + 'static,
) -> Scenario {
    let run = move |context: &Context| {
        let (reference, has_libraries) = (&context.reference, context.built_in != Some(BuiltIn::Cpu));
        context.with_own_device(|device| {
            body(&TightDevice { device, reference, has_libraries, bytes: kib * KIB, workspace: 0 })
        })
    };
    Scenario::new(tier, format!("tiled/{name}/{}/{kib}KiB", T::DTYPE), run).needs(&[T::DTYPE])
}

/// A device with little memory.
struct TightDevice<'a> {
    device: &'a Device,
    /// The CPU, which makes inputs and judges results.
    reference: &'a Device,
    /// The CPU has no library with needs of its own, so it is held to the very budget.
    has_libraries: bool,
    /// The memory that tiles are sized for.
    bytes: u64,
    /// The bytes that the budget has beyond that, for a library.
    workspace: u64,
}

impl TightDevice<'_> {
    /// Adds room for a vendor's solver. Without it, the blocks of a tall factorization would shrink until they suit
    /// the kernels for small matrices, one of which is compiled for each height, and the solver would never be reached.
    fn with_solver(&self) -> Self {
        Self { workspace: if self.has_libraries { 64 << 20 } else { 0 }, ..*self }
    }

    fn run<R>(&self, call: impl FnMut(&Runner) -> Result<R>) -> Verdict<R> {
        Ok(self.outcome(call)??)
    }

    /// Runs a call under the budget. Where a backend's libraries need more than that for themselves, the budget goes
    /// up once, to what the error names, but the tiles stay as small.
    fn outcome<R>(&self, mut call: impl FnMut(&Runner) -> Result<R>) -> Verdict<Result<R>> {
        let max_raises = usize::from(self.has_libraries);
        let was_split = Arc::new(AtomicBool::new(false));
        let witness = was_split.clone();
        let runner = Runner::new(self.device).tile_memory(self.bytes).on_progress(move |progress| {
            witness.fetch_or(progress.pass > 0 || (1..progress.total).contains(&progress.done), Ordering::Relaxed);
            ControlFlow::Continue(())
        });
        let (whole, in_use) = (self.device.memory().budget, self.device.memory().in_use);
        let (mut budget, mut raises) = (in_use + self.bytes + self.workspace, 0);
        let result = loop {
            self.device.set_memory_budget(budget)?;
            self.device.reset_peak_memory();
            match call(&runner) {
                Err(error) if error.kind() == ErrorKind::OutOfMemory && raises < max_raises => {
                    ensure!(error.bytes_needed() > Some(budget), "no larger budget than {budget} is named: {error}");
                    (budget, raises) = (error.bytes_needed().unwrap_or(budget), raises + 1);
                }
                outcome => break outcome,
            }
        };
        let memory = self.device.memory();
        self.device.set_memory_budget(whole)?;
        expect_below("the peak", memory.peak as f64, budget as f64)?;
        ensure!(memory.in_use == in_use, "the memory in use went from {in_use} to {} bytes", memory.in_use);
        ensure!(
            result.is_err() || was_split.load(Ordering::Relaxed),
            "the data fitted in one tile, so the case shows nothing"
        );
        Ok(result)
    }

    fn normal<T: Float>(&self, shape: &[usize], seed: u64) -> Result<ArrayD<T>> {
        random::normal(self.reference, shape, seed)?.to_ndarray()
    }

    /// Uploads to the device under test, for the resident call.
    fn resident<T: Element>(&self, host: &ArrayD<T>) -> Result<Array<T>> {
        Array::from_ndarray(self.device, host)
    }

    /// Uploads to the reference device, for judging.
    fn on_reference<T: Element>(&self, host: &ArrayD<T>) -> Result<Array<T>> {
        Array::from_ndarray(self.reference, host)
    }
}

/// How an array lies in host memory. Only a dense one is lent to a call, or serves as its scratch.
#[derive(Clone, Copy, Debug)]
enum HostLayout {
    Dense,
    /// Column-major, with the first axis backwards.
    Strided,
}

impl HostLayout {
    const BOTH: [Self; 2] = [Self::Dense, Self::Strided];

    fn blank<T: Element>(self, shape: &[usize]) -> ArrayD<T> {
        let Self::Strided = self else { return ArrayD::default(shape) };
        let mut array = ArrayD::default(shape.iter().rev().copied().collect::<Vec<_>>()).reversed_axes();
        if !shape.is_empty() {
            array.invert_axis(Axis(0));
        }
        array
    }

    fn copy<T: Element>(self, values: &ArrayD<T>) -> ArrayD<T> {
        let mut array = self.blank(values.shape());
        array.assign(values);
        array
    }
}

/// Requires the same shape and the same bits.
fn expect_same<T: TestElement>(got: &ArrayD<T>, wanted: &ArrayD<T>) -> Verdict {
    ensure!(got.shape() == wanted.shape(), "the shape is {:?}, wanted {:?}", got.shape(), wanted.shape());
    for (position, (got, wanted)) in got.iter().zip(wanted).enumerate() {
        ensure!(got.to_value().has_bits_of(wanted.to_value()), "element {position} is {got}, wanted {wanted}");
    }
    Ok(())
}

/// Requires each error to be within `epsilons` × ε of the largest element wanted.
fn expect_close<T: Float>(what: &str, got: &ArrayD<T>, wanted: &ArrayD<T>, epsilons: f64) -> Verdict {
    ensure!(got.shape() == wanted.shape(), "{what} has shape {:?}, wanted {:?}", got.shape(), wanted.shape());
    let largest = wanted.iter().map(|value| value.abs().to_f64()).fold(0.0, f64::max);
    got.iter().zip(wanted).enumerate().try_for_each(|(position, (&got, &wanted))| {
        let (error, limit) = ((got - wanted).abs().to_f64(), epsilons * T::epsilon().to_f64() * largest);
        expect_below("the error", error, limit).map_err(|it| it.within(format_args!("element {position} of {what}")))
    })
}
