//! Provokes the kinds of error that no operation's sample can. The rest are in `memory` and among the injected faults.

use std::sync::Arc;

use ndkeel::{Array, DType, Device, ErrorKind, Order, linalg, neighbors, npy, random, s};

use super::{Scenario, expect_all, expect_equal};
use crate::model::Tier::Quick;
use crate::model::wrappers::{AnyJob, FailsJobs, FaultInjector, Injected, Overwrites, WrappedBackend};
use crate::model::{BuiltIn, Context, Verdict, ensure, expect_error};

pub fn all() -> Vec<Scenario> {
    vec![
        Scenario::new(Quick, "errors/DeviceMismatch", device_mismatch),
        Scenario::new(Quick, "errors/Unavailable", |_| {
            expect_error(ndkeel::open("cuda:4096"), ErrorKind::Unavailable).map(drop)
        }),
        Scenario::new(Quick, "errors/Unsupported", |it| backend_error(it, ErrorKind::Unsupported)),
        Scenario::new(Quick, "errors/SizeLimit", size_limit),
        Scenario::new(Quick, "errors/Internal", internal),
        Scenario::new(Quick, "errors/failed_fast_paths_are_reported", failed_fast_paths),
        Scenario::new(Quick, "errors/NoConvergence", no_convergence),
        Scenario::new(Quick, "errors/DeviceLost", device_lost),
        Scenario::new(Quick, "errors/Io,Format,DType", |it| files(&it.device)),
        Scenario::new(Quick, "errors/failed_writes_change_nothing", failed_writes),
        Scenario::new(Quick, "errors/values_that_do_not_fit", |it| values_that_do_not_fit(&it.device)),
        Scenario::new(Quick, "errors/ranges_that_run_backwards", |it| backwards(&it.device)),
    ]
}

fn device_mismatch(context: &Context) -> Verdict {
    let (here, there) = (Array::<f32>::eye(&context.device, 2)?, Array::<f32>::eye(&context.reference, 2)?);
    let indices = Array::zeros(&context.reference, &[1])?;
    let outcomes = [
        (&here + &there).eval().map(drop),
        here.matmul(&there).map(drop),
        here.take(&indices, 0).map(drop),
        here.clone().put(&indices, 0, 1.0).map(drop),
        here.clone().assign_slice(s![..], &there),
        Array::concat(&[&here, &there], 0).map(drop),
        linalg::solve(&here, &there).map(drop),
        linalg::lstsq(&here, &there).map(drop),
        neighbors::knn(&here, &there, 1, neighbors::Metric::Euclidean).map(drop),
    ];
    outcomes.into_iter().try_for_each(|outcome| expect_error(outcome, ErrorKind::DeviceMismatch).map(drop))
}

/// A backend's error keeps its kind and names the call. Nothing falls back to another device, and this one still works.
fn backend_error(context: &Context, kind: ErrorKind) -> Verdict {
    context.with_backend(|backend| {
        let device = WrappedBackend::device(backend, Arc::new(FailsJobs(kind, |job| matches!(job, AnyJob::Sort(_)))));
        let keys = Array::<i32>::ones(&device, &[5])?;
        let error = expect_error(keys.unique_values(), kind)?;
        ensure!(error.to_string().starts_with("unique_values([5])"), "the message does not name the call: {error}");
        expect_all(&keys.sum(..)?, 5)
    })
}

fn size_limit(context: &Context) -> Verdict {
    backend_error(context, ErrorKind::SizeLimit)?;
    if context.built_in == Some(BuiltIn::Cuda) {
        // One row past the documented limit. As a broadcast, the matrix takes no memory.
        let a = Array::<f32>::ones(&context.device, &[])?.broadcast_to(&[32_769; 2])?;
        expect_error(linalg::eigvalsh(&a), ErrorKind::SizeLimit)?;
    }
    Ok(())
}

/// A backend that breaks a job's contract is blamed, and not the caller's arguments.
fn internal(context: &Context) -> Verdict {
    backend_error(context, ErrorKind::Internal)?;
    context.with_backend(|backend| {
        let mask = Array::<bool>::ones(&WrappedBackend::device(backend, Arc::new(Overwrites::Counts)), &[5])?;
        expect_error(mask.take_masked(&mask), ErrorKind::Internal).map(drop)
    })
}

/// The general methods would succeed here, but must not be tried, whatever the kind of the error.
fn failed_fast_paths(context: &Context) -> Verdict {
    [ErrorKind::Unsupported, ErrorKind::SizeLimit, ErrorKind::Internal].into_iter().try_for_each(|kind| {
        context.with_backend(|backend| {
            let device = WrappedBackend::device(backend, Arc::new(FailsJobs(kind, |job| job.is_fast_path())));
            let (a, points) = (Array::<f32>::eye(&device, 5)?, random::normal::<f32>(&device, &[2500, 400], 1)?);
            let mut outcomes = vec![
                ("solve", linalg::solve(&a, &a).map(drop)),
                ("pivots", linalg::det(&a).map(drop)),
                ("top_k", a.top_k(2, 1, Order::Descending).map(drop)),
                ("compress", a.unique_values().map(drop)),
            ];
            // Core offers a sketch only to a device with `f64`, and searches without one that has no room.
            if !device.info().unsupported_dtypes.contains(&DType::F64) && kind != ErrorKind::SizeLimit {
                outcomes.push(("sketch", neighbors::Index::new(&points, neighbors::Metric::Euclidean).map(drop)));
            }
            (outcomes.into_iter())
                .try_for_each(|(path, outcome)| expect_error(outcome, kind).map(drop).map_err(|it| it.within(path)))
        })
    })
}

fn no_convergence(context: &Context) -> Verdict {
    context.with_backend(|backend| {
        let a = Array::<f32>::ones(&WrappedBackend::device(backend, Arc::new(Overwrites::EighStatus)), &[2, 3, 3])?;
        let index = expect_error(linalg::eigh(&a), ErrorKind::NoConvergence)?.batch_index();
        let ok = linalg::eigh_each(&a)?.ok.to_vec()?;
        ensure!(index == Some(0) && ok == [false, true], "the first matrix failed, but got {index:?} and {ok:?}");
        Ok(())
    })
}

/// A fault that shows only at the next sync must be blamed on what was queued since the last one.
fn device_lost(context: &Context) -> Verdict {
    context.with_backend(|backend| {
        let faults = Arc::new(FaultInjector::default());
        let device = WrappedBackend::device(backend, faults.clone());
        let a = Array::<f32>::eye(&device, 3)?;
        device.sync()?;
        let product = a.matmul(&a)?;
        faults.arm(Injected::Fatal, 0);
        let message = expect_error(product.to_vec(), ErrorKind::DeviceLost)?.to_string();
        let syncs_every_job = std::env::var_os("NDKEEL_SYNC").is_some_and(|value| value == "1");
        ensure!(message.contains("matmul") != syncs_every_job && !message.contains("eye"), "wrong suspects: {message}");
        Ok(())
    })
}

fn files(device: &Device) -> Verdict {
    let folder = tempfile::tempdir().map_err(ndkeel::Error::from)?;
    let path = folder.path().join("array.npy");
    expect_error(npy::load::<i32>(device, &path), ErrorKind::Io)?;
    npy::save(&path, &Array::arange(device, 0, 100, 1)?)?;
    expect_error(npy::load::<f32>(device, &path), ErrorKind::DType)?;
    expect_equal(&npy::load_as(device, &path)?, &Array::<f32>::arange(device, 0.0, 100.0, 1.0)?, 0)?;
    let whole = std::fs::read(&path).map_err(ndkeel::Error::from)?;
    std::fs::write(&path, &whole[..whole.len() - 1]).map_err(ndkeel::Error::from)?;
    expect_error(npy::load::<i32>(device, &path), ErrorKind::Format).map(drop)
}

fn values_that_do_not_fit(device: &Device) -> Verdict {
    let folder = tempfile::tempdir().map_err(ndkeel::Error::from)?;
    let path = folder.path().join("times.npz");
    let times = Array::<i64>::from_slice(device, &[-7, i32::MAX.into(), 1_700_000_000_000], &[3])?;
    npy::ArchiveBuilder::new().array("all", &times).array("early", &times.slice(s![..2])?).save(&path)?;
    let archive = npy::Archive::open(&path)?;
    let message = expect_error(archive.load_as::<i32>(device, "all"), ErrorKind::DType)?.to_string();
    ensure!(message.contains("1700000000000 at index [2]"), "the value is not named: {message}");
    expect_error(archive.load_as::<u64>(device, "early"), ErrorKind::DType)?;
    expect_equal(&archive.load_as(device, "early")?, &Array::from_slice(device, &[-7, i32::MAX], &[2])?, 0)
}

/// NumPy's spelling of a negative step is refused wherever NumPy would take anything, and nowhere else.
fn backwards(device: &Device) -> Verdict {
    let a = Array::arange(device, 0, 10, 1)?;
    let typed = [s![7..2;-1], s![-1..0;-2], s![20..-4;-3], s![4..-20;-1], s![7..=2;-1], s![0..-11;-1]];
    for (items, right) in typed.into_iter().zip(["3..8;-1", "1..10;-2", "7..10;-3", "0..5;-1", "2..8;-1", "0..1;-1"]) {
        for outcome in [a.slice(items).map(drop), a.clone().assign_slice(items, 0)] {
            let message = expect_error(outcome, ErrorKind::InvalidArgument)?.to_string();
            ensure!(message.contains(&format!("s![{right}]")), "it does not show {right}: {message}");
        }
    }
    for items in [s![7..2], s![3..3;-1], s![..0;-1], s![10..;-1], s![20..15;-1], s![..-20;-1]] {
        ensure!(a.slice(items)?.size() == 0, "{items:?} is not empty");
    }
    ensure!(a.slice(s![..1])?.slice(s![1..-1;-1])?.size() == 0, "one element has an inside");
    expect_equal(&a.slice(s![3..8;-1])?, &Array::arange(device, 7, 2, -1)?, 0)
}

/// The operations' samples write to shared arrays, which are copied first. These writes are in place.
fn failed_writes(context: &Context) -> Verdict {
    type InPlaceWrite = fn(&mut Array<i64>, &Array<i64>) -> ndkeel::Result<()>;
    let writes: [InPlaceWrite; 3] = [
        |target, other| target.assign_slice(s![..;2], other),
        |target, _| target.update(|x| x + 1),
        |target, other| target.put(other, 0, other * 100),
    ];
    context.with_backend(|backend| {
        let faults = Arc::new(FaultInjector::default());
        let device = WrappedBackend::device(backend, faults.clone());
        let (original, other) = (Array::arange(&device, 0, 6, 1)?, Array::from_slice(&device, &[-1, 2, 2], &[3])?);
        for write in writes {
            let mut target = original.copy()?;
            for step in 0.. {
                faults.arm(Injected::Persistent, step);
                let outcome = write(&mut target, &other);
                if faults.disarm() <= step {
                    outcome?;
                    break;
                }
                expect_error(outcome, ErrorKind::OutOfMemory)?;
                expect_equal(&target, &original, 0).map_err(|it| it.within(format_args!("after failing at {step}")))?;
            }
            ensure!(target.to_vec()? != original.to_vec()?, "the write that succeeded changed nothing");
        }
        Ok(())
    })
}
