//! Shows that the suite can fail: each backend here has one classic fault, and must be caught.

use std::sync::Arc;

use ndkeel::backend::{Buffer, Operation, View};
use ndkeel::backends::CpuBackend;
use ndkeel::{Backend, DType, DeviceInfo, Error, ErrorKind, Result};
use parking_lot::Mutex;

use super::{Job, Layer, Refuses, Wrapped, raw};
use crate::{Options, Report, check};

fn check_with<L: Layer>(layer: impl Fn() -> L + Send + Sync + 'static, filter: &str) -> Report {
    let open = move || Ok(Wrapped { inner: Arc::new(CpuBackend::new()), layer: Arc::new(layer()) });
    check(open, &Options { filters: vec![filter.into()], ..Options::default() }).expect("the CPU opens")
}

#[track_caller]
fn assert_caught(report: &Report, complaint: &str) {
    assert!(!report.is_success());
    assert!(report.failures.values().any(|what| what.contains(complaint)), "{:#?}", report.failures);
}

struct Tamper(fn(&dyn Backend, Job) -> Result<()>);

impl Layer for Tamper {
    fn run(&self, inner: &dyn Backend, job: Job) -> Result<ndkeel::backend::Offer> {
        if Refuses::FAST_PATHS.0(&job) {
            return job.run(inner);
        }
        self.0(inner, job).map(|()| ndkeel::backend::Offer::Taken)
    }
}

fn bytes_of(backend: &dyn Backend, view: &View) -> Result<Vec<u8>> {
    raw::read(backend, view.buffer(), view.byte_offset() - view.buffer().start(), view.size() * view.dtype().size())
}

fn edit(backend: &dyn Backend, view: &View, change: impl FnOnce(&mut [u8])) -> Result<()> {
    let mut bytes = bytes_of(backend, view)?;
    change(&mut bytes);
    raw::overwrite(backend, view, &bytes)
}

/// At 2¹⁶, where the scaled-down twins of the huge cases put the limit of 2³².
#[test]
fn a_wrapped_index() {
    let wraps = || {
        Tamper(|inner, job| match job {
            Job::Map(map) if map.out.is_contiguous() && map.out.size() > 1 << 16 => {
                inner.map(map)?;
                let period = map.out.dtype().size() << 16;
                edit(inner, &map.out, |out| (period..out.len()).for_each(|at| out[at] = out[at % period]))
            }
            _ => job.run(inner).map(drop),
        })
    };
    let report = check_with(wraps, "wide/map/");
    assert_caught(&report, "element 65536");
    assert_eq!(report.counts.failed, 1, "only the length past the limit fails");
}

#[test]
fn an_unstable_sort() {
    let swaps_a_tie = || {
        Tamper(|inner, job| {
            let Job::Sort(sort) = job else { return job.run(inner).map(drop) };
            inner.sort(sort)?;
            let Some(indices) = &sort.indices else { return Ok(()) };
            let (keys, size) = (bytes_of(inner, &sort.keys)?, sort.keys.dtype().size());
            edit(inner, indices, |indices| {
                let first_row = &mut indices.as_chunks_mut::<8>().0[..sort.keys.shape()[1]];
                let key = |index: [u8; 8]| &keys[usize::from_le_bytes(index) * size..][..size];
                let tie = first_row.windows(2).position(|pair| key(pair[0]) == key(pair[1]));
                tie.into_iter().for_each(|at| first_row.swap(at, at + 1));
            })
        })
    };
    assert_caught(&check_with(swaps_a_tie, "argsort/f32"), "2 of");
}

#[test]
fn an_ignored_status() {
    let always_ok = || {
        Tamper(|inner, job| {
            let Job::Cholesky(cholesky) = job else { return job.run(inner).map(drop) };
            inner.cholesky(cholesky)?;
            edit(inner, &cholesky.status, |status| status.fill(0))
        })
    };
    assert_caught(&check_with(always_ok, "cholesky/"), "should fail with NotPositiveDefinite");
}

#[test]
fn a_product_in_reduced_precision() {
    let keeps_ten_bits = || {
        Tamper(|inner, job| match job {
            Job::Matmul(matmul) if matmul.out.dtype() == DType::F32 => {
                inner.matmul(matmul)?;
                let round = |word: &mut [u8; 4]| *word = (u32::from_le_bytes(*word) & !0x1fff).to_le_bytes();
                edit(inner, &matmul.out, |out| out.as_chunks_mut().0.iter_mut().for_each(round))
            }
            _ => job.run(inner).map(drop),
        })
    };
    assert_caught(&check_with(keeps_ten_bits, "matmul/f32"), "are wrong");
}

/// Writes a byte past each map's output, if that is the latest allocation and has room behind it.
#[derive(Default)]
struct Overrun {
    latest: Mutex<Option<Buffer>>,
}

impl Layer for Overrun {
    fn alloc(&self, inner: &dyn Backend, bytes: usize) -> Result<Buffer> {
        let (usable, whole) = raw::carve(inner.alloc(bytes)?, 0, bytes)?;
        *self.latest.lock() = Some(whole);
        Ok(usable)
    }

    fn run(&self, inner: &dyn Backend, job: Job) -> Result<ndkeel::backend::Offer> {
        let Job::Map(map) = job else { return job.run(inner) };
        inner.map(map)?;
        let (start, size) = (map.out.buffer().start(), map.out.buffer().size());
        match &*self.latest.lock() {
            Some(whole) if start > 0 && whole.size() == size + 2 * start => {
                raw::write(inner, whole, start + size, &[0])
            }
            _ => Ok(()),
        }
        .map(|()| ndkeel::backend::Offer::Taken)
    }
}

#[test]
fn an_overrun_by_one() {
    assert_caught(&check_with(Overrun::default, "guarded/add/"), "bytes 0 to 0 of the 512 after");
}

#[test]
fn an_output_that_is_never_written() {
    let skips_maps = || Tamper(|inner, job| if let Job::Map(_) = job { Ok(()) } else { job.run(inner).map(drop) });
    assert_caught(&check_with(skips_maps, "guarded/zeros/"), "are wrong");
}

#[test]
fn leaked_scratch() {
    let leaks = || {
        Tamper(|inner, job| {
            let Job::Sort(sort) = job else { return job.run(inner).map(drop) };
            std::mem::forget(sort.memory.alloc(64)?);
            inner.sort(sort)
        })
    };
    assert_caught(&check_with(leaks, "faults/sort/"), "leaked");
}

#[test]
fn a_panic() {
    let panics = || {
        Tamper(|inner, job| if let Job::Scan(_) = job { panic!("no scans today") } else { job.run(inner).map(drop) })
    };
    assert_caught(&check_with(panics, "cumulative_prod/u8"), "panicked: no scans today");
}

#[test]
fn a_lost_device_is_one_failure() {
    let dies = || {
        Tamper(|inner, job| match job {
            Job::Reduce(_) => Err(Error::new(ErrorKind::DeviceLost, "illegal address")),
            _ => job.run(inner).map(drop),
        })
    };
    let report = check_with(dies, "argmax/");
    assert_caught(&report, "illegal address");
    assert!(report.counts.failed == 1 && report.not_run > 0);
    assert!(report.failures.keys().all(|name| report.in_flight.contains(name)));
}

const REFUSES_F64_SORTS: Refuses = Refuses(|job| matches!(job, Job::Sort(sort) if sort.keys.dtype() == DType::F64));

struct DeclaresNoF64;

impl Layer for DeclaresNoF64 {
    fn info(&self, inner: &dyn Backend) -> DeviceInfo {
        let mut info = inner.info();
        info.unsupported_dtypes.push(DType::F64);
        info
    }

    fn run(&self, inner: &dyn Backend, job: Job) -> Result<ndkeel::backend::Offer> {
        REFUSES_F64_SORTS.run(inner, job)
    }
}

#[test]
fn a_gap_must_be_declared_and_is_then_no_pass() {
    let undeclared = check_with(|| REFUSES_F64_SORTS, "argsort/f");
    assert_caught(&undeclared, "Unsupported");
    let declared = check_with(|| DeclaresNoF64, "argsort/f");
    assert!(declared.is_success());
    assert_eq!(
        (declared.counts.unsupported, declared.counts.passed),
        (undeclared.counts.failed, undeclared.counts.passed)
    );
}

const REFUSES_EIGENPROBLEMS: Refuses = Refuses(|job| matches!(job, Job::Eig(_) | Job::Eigh(_)));

struct DeclaresNoEig;

impl Layer for DeclaresNoEig {
    fn info(&self, inner: &dyn Backend) -> DeviceInfo {
        let mut info = inner.info();
        info.unsupported_operations.push(Operation::Eig);
        info
    }

    fn run(&self, inner: &dyn Backend, job: Job) -> Result<ndkeel::backend::Offer> {
        REFUSES_EIGENPROBLEMS.run(inner, job)
    }
}

#[test]
fn a_declared_operation_excuses_no_other() {
    assert_caught(&check_with(|| REFUSES_EIGENPROBLEMS, "eigvals/f32"), "Unsupported");
    let declared = check_with(|| DeclaresNoEig, "eigvals/f32");
    assert!(declared.is_success() && declared.counts.unsupported > 0);
    assert_caught(&check_with(|| DeclaresNoEig, "eigvalsh/f32"), "Unsupported");
}

#[test]
fn a_failure_replays_by_its_name_alone() {
    let report = check_with(|| REFUSES_F64_SORTS, "unique_values/f64");
    let name = report.failures.keys().next().expect("some case fails");
    assert!(report.replay(name).ends_with(&format!("--filter '{name}'")));
    let replayed = check_with(|| REFUSES_F64_SORTS, name);
    assert_eq!((replayed.counts.failed, replayed.counts.passed), (1, 0));
}
