//! Calls that must not wait for the device: indices of known range, deferred checks, and replayed loops.

mod deferral;
mod loops;
mod ranges;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ndkeel::random::Generator;
use ndkeel::{Array, Device, Element, Result};

use super::Scenario;
use crate::model::Tier::Quick;
use crate::model::wrappers::{AnyJob, Inner, Interceptor, WrappedBackend};
use crate::model::{Verdict, ensure};

type Case = fn(&Device, &Waits) -> Verdict;

pub fn all() -> Vec<Scenario> {
    let watched = |(name, case): (&str, Case)| {
        Scenario::new(Quick, format!("waits/{name}"), move |context| {
            context.with_backend(|backend| {
                let waits = Arc::new(Waits::default());
                let device = WrappedBackend::device(backend, waits.clone());
                case(&device, &waits)?;
                ensure!(device.memory().in_use == 0, "{} bytes have leaked", device.memory().in_use);
                Ok(())
            })
        })
    };
    ranges::CASES
        .into_iter()
        .chain(deferral::CASES)
        .chain([("generator", generator as Case)])
        .map(watched)
        .chain(loops::all())
        .collect()
}

/// Counts downloads and syncs.
#[derive(Default)]
pub(super) struct Waits(AtomicUsize);

impl Interceptor for Waits {
    fn before(&self, _: Inner, job: AnyJob) -> Result<()> {
        self.0.fetch_add(matches!(job, AnyJob::Sync | AnyJob::Download { .. }).into(), Relaxed);
        Ok(())
    }
}

impl Waits {
    pub fn count(&self) -> usize {
        self.0.load(Relaxed)
    }

    fn expect<T>(&self, wanted: usize, what: &str, call: impl FnOnce() -> Result<T>) -> Verdict<T> {
        let before = self.0.load(Relaxed);
        let result = call()?;
        let count = self.0.load(Relaxed) - before;
        ensure!(count == wanted, "{what} waited {count} times, wanted {wanted}");
        Ok(result)
    }
}

/// A generator waits only to check an array of parameters, or to gather the rejected elements of a large array.
fn generator(device: &Device, waits: &Waits) -> Verdict {
    let (mut rng, values) = (Generator::new(device, 0), vector(device, &[1.0_f32, 2.0, 3.0])?);
    waits.expect(0, "a shuffle", || values.take(&rng.permutation(3)?, 0))?;
    waits.expect(0, "a choice", || values.take(&rng.choice(3, &[9])?, 0))?;
    waits.expect(1, "a choice by weight", || values.take(&rng.choice_weighted(&values, &[9])?, 0))?;
    waits.expect(0, "a small gamma array", || rng.gamma(1_f32, 1.0, &[200]))?;
    waits.expect(2, "a large gamma array", || rng.gamma(1_f32, 1.0, &[20_000])).map(drop)
}

fn vector<T: Element>(device: &Device, values: &[T]) -> Result<Array<T>> {
    Array::from_slice(device, values, &[values.len()])
}

/// Indices whose range nothing has proved.
fn unproved(device: &Device, values: &[i16]) -> Result<Array<i64>> {
    vector(device, &Vec::from_iter(values.iter().map(|&value| f32::from(value))))?.cast().eval()
}

fn expect_values<T: Element + PartialEq>(got: &Array<T>, wanted: &[T]) -> Verdict {
    ensure!(got.to_vec()? == wanted, "got {got}, wanted {wanted:?}");
    Ok(())
}
