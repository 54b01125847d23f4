//! Budgets that are too small, cancellation, and faults in the middle of a call.

use std::ops::ControlFlow;
use std::sync::Arc;

use ndkeel::ndarray::ArrayD;
use ndkeel::tiled::Runner;
use ndkeel::{Error, ErrorKind, Result, npy, random, tiled};

use super::{HostLayout, KIB, Scenario, TightDevice, case, expect_close};
use crate::model::Tier::{Full, Quick};
use crate::model::wrappers::{FaultInjector, Injected, WrappedBackend};
use crate::model::{Context, Verdict, ensure, expect_error};

/// A call from a 48 × 5 matrix to another, whose answer does not depend on the tiles.
type FaultedCall = fn(&Runner, &ArrayD<f32>, &mut ArrayD<f32>) -> Result<()>;

pub fn all() -> Vec<Scenario> {
    let calls: [(_, FaultedCall); 3] = [
        ("irfftn", |runner, x, out| tiled::irfftn(runner, x, out, 5, [0, 1])),
        ("sort", |runner, x, out| tiled::sort(runner, x, out, 0)),
        ("matmul", |runner, x, out| tiled::matmul(runner, x, &ArrayD::ones(&[5, 5][..]), out)),
    ];
    let faulted =
        calls.map(|(name, call)| Scenario::new(Full, format!("tiled/faults/{name}"), move |it| faults(it, call)));
    [case::<f32>(Quick, "OutOfMemory", 1, too_small), case::<f32>(Quick, "Cancelled", 16, cancelled)]
        .into_iter()
        .chain(faulted)
        .collect()
}

fn too_small(it: &TightDevice) -> Verdict {
    let (x, device) = (it.normal::<f32>(&[600], 1)?, it.device);
    let resident = it.resident(&x)?;
    device.set_memory_budget(device.memory().in_use + it.bytes)?;
    let error = expect_error(resident.sort(0), ErrorKind::OutOfMemory)?;
    ensure!(error.to_string().contains("`tiled::sort`"), "the counterpart is not named: {error}");

    let sort = || tiled::sort(device, &x, &mut Vec::new(), 0);
    let least = expect_error(sort(), ErrorKind::OutOfMemory)?.bytes_needed().unwrap_or(0);
    ensure!(least > device.memory().budget, "a budget of {least} bytes is named as the least");
    device.set_memory_budget(least - 1)?;
    let again = expect_error(sort(), ErrorKind::OutOfMemory)?.bytes_needed();
    ensure!(again == Some(least), "the least budget was {least} bytes, and is now {again:?}");
    device.set_memory_budget(least)?;
    Ok(sort()?)
}

/// Cancels at each progress report of a call in turn, down to the very last.
fn cancelled(it: &TightDevice) -> Verdict {
    let (x, folder) = (it.normal::<f32>(&[3, 200], 1)?, tempfile::tempdir().map_err(Error::from)?);
    let path = folder.path().join("kept.npy");
    std::fs::write(&path, "kept").map_err(Error::from)?;
    for stop in 0..=3 {
        let stops = move |done| if done >= stop { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
        let runner = Runner::new(it.device).tile_memory(it.bytes).on_progress(move |progress| stops(progress.done));
        expect_error(tiled::sort(&runner, &x, &mut npy::Writer::new(&path), 1), ErrorKind::Cancelled)?;
        let (content, files) =
            (std::fs::read(&path).map_err(Error::from)?, folder.path().read_dir().map_err(Error::from)?);
        ensure!(content == b"kept" && files.count() == 1, "cancelling after {stop} rows changed the folder");
        ensure!(it.device.memory().in_use == 0, "cancelling after {stop} rows leaked");
    }
    Ok(())
}

/// A call survives running out of memory once, at any step, and passes on what it cannot survive.
fn faults(context: &Context, call: FaultedCall) -> Verdict {
    let x = random::normal::<f32>(&context.reference, &[48, 5], 1)?.to_ndarray()?;
    context.with_backend(|backend| {
        let attempt = |fault: Option<(Injected, usize)>| -> Verdict<_> {
            let faults = Arc::new(FaultInjector::default());
            let device = WrappedBackend::device(backend, faults.clone());
            fault.into_iter().for_each(|(fault, step)| faults.arm(fault, step));
            let mut out = HostLayout::Dense.blank(x.shape());
            let outcome = call(&Runner::new(&device).tile_memory(5 * KIB / 2), &x, &mut out);
            ensure!(device.memory().in_use == 0, "{fault:?} leaked {} bytes", device.memory().in_use);
            Ok((outcome.map(|()| out), faults.disarm()))
        };
        // The first run may take steps of its own, to open a library.
        let (wanted, steps) = (attempt(None)?.0?, attempt(None)?.1);
        // The steps of one tile recur in the next. An odd stride falls on different ones.
        (0..steps).step_by((steps / 64) | 1).try_for_each(|step| {
            expect_close("the result", &attempt(Some((Injected::Transient, step)))?.0?, &wanted, 32.0)?;
            expect_error(attempt(Some((Injected::Persistent, step)))?.0, ErrorKind::OutOfMemory)?;
            expect_error(attempt(Some((Injected::Fatal, step)))?.0, ErrorKind::DeviceLost).map(drop)
        })
    })
}
