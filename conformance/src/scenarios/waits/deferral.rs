//! A scope of deferred checks waits once, and gives the results and the errors of plain calls.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use ndkeel::{Array, Device, ErrorKind, Result, linalg, s};

use super::{Case, Waits, expect_values, unproved, vector};
use crate::model::{Verdict, ensure, expect_error};

pub const CASES: [(&str, Case); 6] = [
    ("deferral/one_wait", one_wait),
    ("deferral/old_indices_are_measured_once", old_indices),
    ("deferral/same_errors", same_errors),
    ("deferral/same_results_if_redone", redone),
    ("deferral/reads_see_no_failed_result", reads),
    ("deferral/ends_with_its_thread_or_a_panic", ends),
];

fn scaled_identity(device: &Device, n: usize, scale: f32) -> Result<Array<f32>> {
    (Array::<f32>::eye(device, n)? * scale).eval()
}

fn one_wait(device: &Device, waits: &Waits) -> Verdict {
    let (a, large) = (scaled_identity(device, 3, -1.0)?, scaled_identity(device, 65, 4.0)?);
    let many = a.broadcast_to(&[9000, 3, 3])?;
    let body = || {
        let mut x = vector(device, &[1.0, 2.0, 3.0])?;
        for _ in 0..201 {
            x = linalg::solve(&a, &x)?;
        }
        let lower = device.defer_checks(|| linalg::cholesky(&linalg::inv(&large)?))?;
        let picked = x.take(&unproved(device, &[-1, 0])?, 0)?;
        (picked * lower.slice(s![0, 0])? * linalg::inv(&many)?.slice(s![-1, 0, 0])?).eval()
    };
    expect_values(&waits.expect(1, "the scope", || device.defer_checks(body))?, &[1.5, 0.5])?;
    waits.expect(0, "a scope with no checks", || device.defer_checks(|| a.sum(..))).map(drop)
}

fn old_indices(device: &Device, waits: &Waits) -> Verdict {
    let (start, turn) = (vector(device, &[5, 6, 7])?, unproved(device, &[1, 2, 0])?);
    let body = || (0..10).try_fold(start.clone(), |x, _| x.take(&turn, 0));
    expect_values(&waits.expect(1, "the scope", || device.defer_checks(body))?, &[6, 7, 5])
}

/// The first failure, at any place among many checks, gives the very error of a plain call.
fn same_errors(device: &Device, _: &Waits) -> Verdict {
    type Call<'a> = &'a dyn Fn() -> Result<Array<f32>>;
    let (good, zero) = (scaled_identity(device, 3, 1.0)?, scaled_identity(device, 3, 0.0)?);
    let mut many = good.broadcast_to(&[9000, 3, 3])?;
    many.assign_slice(s![8999], 0.0)?;
    let failures: [(Call, _); 7] = [
        (&|| linalg::solve(&zero, &good), ErrorKind::Singular),
        (&|| linalg::inv(&many)?.slice(s![-1]), ErrorKind::Singular),
        (&|| linalg::cholesky(&zero), ErrorKind::NotPositiveDefinite),
        (&|| Ok(linalg::qr(&scaled_identity(device, 3, f32::NAN)?)?.q), ErrorKind::NonFinite),
        (&|| good.take(&unproved(device, &[0, i16::MIN, 3])?, 0), ErrorKind::Index),
        (&|| good.slice(s![..0])?.take(&unproved(device, &[0])?, 0), ErrorKind::Index),
        (
            &|| {
                let mut sums = good.clone();
                sums.scatter_add(&(unproved(device, &[1, 7])? << 40).eval()?, 0, 1.0).map(|()| sums)
            },
            ErrorKind::Index,
        ),
    ];
    for (number, (failure, kind)) in failures.into_iter().enumerate() {
        let body = || {
            (0..2 * number).try_for_each(|_| linalg::inv(&good).map(drop))?;
            let failed = failure()?;
            (0..8).try_for_each(|_| linalg::inv(&failed).map(drop))?;
            // An error that needs no check must not take its place.
            failed.reshape(&[2])
        };
        let (plain, deferred) = (expect_error(body(), kind)?, expect_error(device.defer_checks(body), kind)?);
        ensure!(plain.to_string() == deferred.to_string(), "the error is \"{deferred}\", wanted \"{plain}\"");
    }
    let recovered = device.defer_checks(|| linalg::inv(&zero).or_else(|_| good.copy()))?;
    expect_values(&recovered, &good.to_vec()?)
}

/// Past the order up to which CUDA's kernel redoes such a system itself.
fn redone(device: &Device, _: &Waits) -> Verdict {
    let mut a = scaled_identity(device, 65, 1.0)?;
    a.assign_slice(s![..2, ..2], Array::from_slice(device, &[3.0f32, 1.0, 1.0, 1.0 / 3.0], &[2, 2])?)?;
    let runs = Cell::new(0);
    let body = || {
        runs.set(runs.get() + 1);
        linalg::solve(&a, &Array::ones(device, &[65])?)
    };
    let deferred = device.defer_checks(body)?;
    ensure!(runs.get() == 2, "the scope ran {} times, though its matrix needs double precision", runs.get());
    expect_values(&deferred, &body()?.to_vec()?)
}

fn reads(device: &Device, _: &Waits) -> Verdict {
    let (two, zero) = (scaled_identity(device, 1, 2.0)?, scaled_identity(device, 1, 0.0)?);
    let reads = Cell::new(0);
    let read = |a: &Array<f32>| linalg::inv(a)?.item().inspect(|_| reads.set(reads.get() + 1));
    ensure!(device.defer_checks(|| Ok(read(&two)? + read(&two)?))? == 1.0, "the values read are wrong");
    expect_error(device.defer_checks(|| read(&zero)), ErrorKind::Singular)?;
    ensure!(reads.get() == 2, "{} reads succeeded, wanted 2", reads.get());
    // The size of this result would come from an index that is out of range.
    let counts = vector(device, &[1i64 << 60, 1])?;
    let body = || counts.take(&unproved(device, &[2])?, 0)?.bincount(0);
    expect_error(device.defer_checks(body), ErrorKind::Index).map(drop)
}

fn ends(device: &Device, _: &Waits) -> Verdict {
    let (one, zero) = (scaled_identity(device, 1, 1.0)?, scaled_identity(device, 1, 0.0)?);
    let elsewhere = || std::thread::scope(|scope| scope.spawn(|| linalg::inv(&zero)).join().expect("no panic"));
    expect_error(device.defer_checks(|| Ok(elsewhere()))?, ErrorKind::Singular)?;
    // A worker of a pool may run any other task within the scope, so its checks must be ordinary ones.
    let was_deferred = rayon::scope(|_| {
        let passed = Cell::new(false);
        device.defer_checks(|| Ok(linalg::inv(&zero).map(|_| passed.set(true)))).map(|_| passed.get())
    })?;
    ensure!(!was_deferred, "a worker of a pool deferred a check");
    let panics = || linalg::inv(&one).map(|_| -> Array<f32> { resume_unwind(Box::new(())) });
    ensure!(catch_unwind(AssertUnwindSafe(|| device.defer_checks(panics))).is_err(), "the panic was lost");
    expect_error(linalg::inv(&zero), ErrorKind::Singular).map(drop)
}
