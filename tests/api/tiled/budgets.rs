//! Budgets at the limit, and what `OutOfMemory` says of them.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ndkeel::ndarray::{Array2, ArrayD};
use ndkeel::tiled::{self, Source};
use ndkeel::{Array, Device, Error, ErrorKind, Result, linalg};

use super::{CALLS, CallUnderTest, any, normal, small, watched};
use crate::cpu;

/// Each call takes a batch of positive definite matrices.
const SQUARE_CALLS: [(&str, CallUnderTest); 5] = [
    ("det", |dev, a| tiled::det(dev, a, &mut any())),
    ("inv", |dev, a| tiled::inv(dev, a, &mut any())),
    ("cholesky", |dev, a| tiled::cholesky(dev, a, &mut any())),
    ("eigh", |dev, a| tiled::eigh(dev, a, &mut any(), &mut any())),
    ("solve", |dev, a| tiled::solve(dev, a, a, &mut any())),
];

/// The budget that a call names when it has none is enough. A smaller one is refused with the same figure. A
/// factorization, whose needs depend on the values, may succeed with less, but not with a quarter.
fn check_named_budget((name, call): (&str, CallUnderTest), x: &ArrayD<f64>, factors: bool) {
    let case = format!("{name} of {:?}", x.shape());
    let error = call(&small(0), x).unwrap_err();
    assert!(error.kind() == ErrorKind::OutOfMemory && error.to_string().starts_with(&format!("tiled::{name}(")));
    let named = error.bytes_needed().unwrap();
    call(&small(named), x).unwrap_or_else(|error| panic!("{case}, under {named} bytes: {error}"));
    for budget in [named / 4, named / 2, named - 1] {
        match call(&small(budget), x) {
            Ok(()) => assert!(factors && budget > named / 4, "{case} names {named} bytes, but {budget} do"),
            Err(error) => assert_eq!(error.bytes_needed(), Some(named), "{case}, under {budget} bytes"),
        }
    }
}

#[test]
fn the_budget_that_an_error_names_is_enough_at_the_first_try() {
    for x in [[67, 3], [90, 40], [5, 30], [2, 2]].map(|shape| normal(&shape)) {
        for call @ (name, _) in CALLS {
            check_named_budget(call, &x, name.starts_with("svd") || ["qr", "lstsq"].contains(&name));
        }
    }
}

#[test]
fn the_named_budget_is_enough_for_whichever_method_the_values_lead_to() {
    // A batch, a tree of wide blocks, a square that is divided and conquered, and a matrix that suits CholeskyQR2.
    for shape in [&[3, 50, 50][..], &[700, 40], &[130, 130], &[1024, 64]] {
        for x in [normal(shape), ArrayD::ones(shape)] {
            let calls = CALLS.into_iter().filter(|(name, _)| ["qr", "svd", "lstsq"].contains(name));
            calls.for_each(|call| check_named_budget(call, &x, true));
        }
    }
}

#[test]
fn the_named_budget_is_enough_for_a_batch_of_squares() {
    for n in [1, 7, 33, 64, 150] {
        let a = (Array2::<f64>::eye(n) + 0.01).broadcast(&[2, n, n][..]).unwrap().to_owned();
        SQUARE_CALLS.into_iter().for_each(|call| check_named_budget(call, &a, true));
    }
}

#[test]
fn a_closure_that_needs_more_than_was_planned_is_told_a_budget_that_does() -> Result<()> {
    let x = normal(&[40, 3]);
    let call = |dev: &Device| tiled::fold_rows(dev, &x, 0, |_, _, _| Ok(Array::<u8>::ones(dev, &[100_000])?.size()));
    let named = call(&small(50_000)).unwrap_err().bytes_needed().unwrap();
    assert!((100_000..110_000).contains(&named), "{named}");
    assert_eq!(call(&small(named))?, 100_000);
    Ok(())
}

#[test]
fn a_budget_that_suits_the_resident_call_on_one_matrix_suits_a_batch() {
    type ResidentCall = fn(&Array<f64>) -> Result<()>;
    let calls: [(&str, ResidentCall, CallUnderTest); 7] = [
        ("det", |a| linalg::det(a).map(drop), |dev, a| tiled::det(dev, a, &mut any())),
        ("inv", |a| linalg::inv(a).map(drop), |dev, a| tiled::inv(dev, a, &mut any())),
        ("cholesky", |a| linalg::cholesky(a).map(drop), |dev, a| tiled::cholesky(dev, a, &mut any())),
        ("eigh", |a| linalg::eigh(a).map(drop), |dev, a| tiled::eigh(dev, a, &mut any(), &mut any())),
        ("solve", |a| linalg::solve(a, &a.copy()?).map(drop), |dev, a| tiled::solve(dev, a, a, &mut any())),
        ("qr", |a| linalg::qr(a).map(drop), |dev, a| tiled::qr(dev, a, &mut any(), &mut any())),
        ("svd", |a| linalg::svd(a).map(drop), |dev, a| tiled::svd(dev, a, &mut any(), &mut any(), &mut any())),
    ];
    let one = (Array2::<f64>::eye(64) + 0.01).into_dyn();
    let batch = one.broadcast(&[5, 64, 64][..]).unwrap().to_owned();
    for (name, resident, call) in calls {
        let dev = cpu();
        dev.set_block_caching(false);
        resident(&Array::from_ndarray(&dev, &one).unwrap()).unwrap();
        dev.set_memory_budget(dev.memory().peak).unwrap();
        [&one, &batch].into_iter().for_each(|a| call(&dev, a).unwrap_or_else(|error| panic!("{name}: {error}")));
    }
}

#[test]
fn advice_says_which_data_the_tiled_call_helps_with() -> Result<()> {
    let a = Array::<f64>::eye(&small(40_000), 64)?;
    let [inv, svd] = [linalg::inv(&a).unwrap_err(), linalg::svd(&a).unwrap_err()].map(|error| error.to_string());
    assert!(inv.ends_with("For a batch whose matrices fit one at a time, use `tiled::inv`"), "{inv}");
    assert!(svd.ends_with("far more rows than columns, use `tiled::svd`"), "{svd}");
    let scan = a.cumulative_sum(0).unwrap_err().to_string();
    assert!(scan.ends_with("For lanes that fit, taken as rows, use `tiled::map_rows`"), "{scan}");
    Ok(())
}

/// Zeros, whose first read of a short run finds no memory.
struct ShortOfMemoryOnce(AtomicBool);

impl Source for ShortOfMemoryOnce {
    type Element = f64;

    fn shape(&self) -> &[usize] {
        &[50, 4, 102]
    }

    fn read_at(&self, _: usize, out: &mut [f64]) -> Result<()> {
        out.fill(0.0);
        if out.len() == 2 && !self.0.swap(true, Relaxed) {
            Err(Error::out_of_memory("the host", 16, 0))
        } else {
            Ok(())
        }
    }
}

#[test]
fn a_short_tail_that_runs_out_of_memory_only_halves_the_tiles() -> Result<()> {
    let (x, (runner, reports)) = (ShortOfMemoryOnce(false.into()), watched(&cpu()));
    // Room for 100 lanes, which leaves a tail of 2. Then each 102 go as 50, 50 and 2.
    tiled::sort(runner.tile_memory(35_200), &x, &mut any(), 1)?;
    assert!(x.0.into_inner());
    assert_eq!(reports.lock().unwrap().len(), 1 + 2 + 49 * 3);
    Ok(())
}
