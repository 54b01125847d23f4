//! The tiled calls' edges: odd shapes, budgets at the limit, and sources and sinks of a user's own.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use ndkeel::ndarray::{Array1, Array2, ArrayD, arr0, s};
use ndkeel::neighbors::Metric;
use ndkeel::tiled::{self, Progress, Runner, Sink, Source};
use ndkeel::{Array, Complex64, Device, Error, ErrorKind, Order, Result, fft, npy, random};
use rayon::prelude::*;

use crate::cpu;

fn small(bytes: u64) -> Device {
    let dev = cpu();
    dev.set_memory_budget(bytes).unwrap();
    dev
}

fn normal(shape: &[usize]) -> ArrayD<f64> {
    random::normal(&cpu(), shape, 1).unwrap().to_ndarray().unwrap()
}

fn sorted(values: &ArrayD<f64>) -> Vec<f64> {
    let mut values: Vec<_> = values.iter().copied().collect();
    values.sort_by(f64::total_cmp);
    values
}

/// A sink for results that a test does not look at.
fn any<T>() -> Vec<T> {
    Vec::new()
}

/// A runner, and the reports that it has had.
fn watched(dev: &Device) -> (Runner, Arc<Mutex<Vec<Progress>>>) {
    let reports = Arc::new(Mutex::new(Vec::new()));
    let log = reports.clone();
    let record = move |progress: &Progress| {
        log.lock().unwrap().push(*progress);
        ControlFlow::Continue(())
    };
    (Runner::new(dev).on_progress(record), reports)
}

type Call = fn(&Device, &ArrayD<f64>) -> Result<()>;

/// Each takes a matrix with at least two rows and columns.
const CALLS: [(&str, Call); 14] = [
    ("fftn", |dev, x| tiled::fftn(dev, x, &mut any(), ..)),
    ("rfft", |dev, x| tiled::rfft(dev, x, &mut any(), 0)),
    ("irfft", |dev, x| tiled::irfft(dev, x, &mut any(), 31, 0)),
    ("sort", |dev, x| tiled::sort(dev, x, &mut any(), 0)),
    ("top_k", |dev, x| tiled::top_k(dev, x, 2, 0, Order::Descending, &mut any(), &mut any())),
    ("unique_values", |dev, x| tiled::unique_values(dev, x, &mut any())),
    ("knn", |dev, x| tiled::knn(dev, x, x, 2, Metric::Cosine, &mut any(), &mut any())),
    ("matmul", |dev, x| tiled::matmul(dev, &x.t(), x, &mut any())),
    ("qr", |dev, x| tiled::qr(dev, x, &mut any(), &mut any())),
    ("svd", |dev, x| tiled::svd(dev, x, &mut any(), &mut any(), &mut any())),
    ("svd_truncated", |dev, x| tiled::svd_truncated(dev, x, 2, &mut any(), &mut any(), &mut any())),
    ("lstsq", |dev, x| tiled::lstsq(dev, x, x, &mut any(), &mut any(), &mut any())),
    ("map_rows", |dev, x| tiled::map_rows(dev, x, &mut any(), |_, x| x.exp().eval())),
    ("fold_rows", |dev, x| tiled::fold_rows(dev, x, 0.0, |sum, _, x| Ok(sum + x.sum(..)?.item()?)).map(drop)),
];

#[test]
fn the_budget_that_an_error_names_is_the_least_that_does() {
    for (x, (name, call)) in
        [[67, 3], [90, 40], [5, 30]].iter().flat_map(|shape| CALLS.map(|call| (normal(shape), call)))
    {
        let error = call(&small(0), &x).unwrap_err();
        assert!(error.kind() == ErrorKind::OutOfMemory && error.to_string().starts_with(&format!("tiled::{name}(")));
        let least = error.bytes_needed().unwrap();
        assert_eq!(call(&small(least - 1), &x).unwrap_err().bytes_needed(), Some(least), "{name}");
        call(&small(least), &x).unwrap_or_else(|error| panic!("under {least} bytes: {error}"));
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
fn empty_and_enormous_arguments_are_answered_at_once() {
    let dev = small(1 << 20);
    for shape in [&[][..], &[0], &[0, 3], &[3, 0], &[0, 0], &[1, 1], &[0, 1 << 40, 2], &[1; 32], &[1; 33]] {
        for (name, call) in CALLS {
            let kind = call(&dev, &ArrayD::ones(shape)).err().map(|error| error.kind());
            use ErrorKind::{Axis, InvalidArgument, OutOfMemory, Shape};
            assert!(
                matches!(kind, None | Some(Axis | InvalidArgument | OutOfMemory | Shape)),
                "{name} {shape:?}: {kind:?}"
            );
        }
    }
    let one = arr0(1.0);
    let vast = one.broadcast([1 << 31, 1 << 31]).unwrap();
    assert_eq!(tiled::sort(&dev, &vast, &mut any(), 0).unwrap_err().kind(), ErrorKind::SizeOverflow);
}

#[test]
fn empty_arguments_give_what_the_resident_calls_give() -> Result<()> {
    let (dev, mut out) = (small(1 << 14), vec![1.0]);
    tiled::matmul(&dev, &Array2::zeros((50, 0)), &Array2::zeros((0, 60)), &mut out)?;
    assert_eq!(out, [0.0; 3000]);
    tiled::unique_values(&dev, &Array1::zeros(0), &mut out)?;
    assert_eq!(out, []);
    tiled::map_rows(&dev, &Array2::<f64>::zeros((0, 3)), &mut Array1::zeros(0), |_, x| x.sum(1))?;
    assert_eq!(tiled::fold_rows(&dev, &Array1::<f64>::zeros(0), 7, |_, _, _| Ok(0))?, 7);

    let mut bins = Vec::new();
    tiled::fftn_with(&dev, &Array1::<f64>::zeros(0), &mut bins, 0, &fft::Options::default().lengths(&[100]))?;
    assert_eq!(bins, [Complex64::ZERO; 100]);
    tiled::fftn(&dev, &arr0(2.0), &mut bins, ..)?;
    assert_eq!(bins, [Complex64::from(2.0)]);
    Ok(())
}

#[test]
fn unsuitable_shapes_are_errors() {
    let (dev, x) = (cpu(), normal(&[6, 4]));
    let outcomes = [
        tiled::sort(&dev, &x, &mut Array2::zeros((4, 6)), 0),
        tiled::matmul(&dev, &x, &x, &mut any()),
        tiled::inv(&dev, &x, &mut any()),
        tiled::map_rows(&dev, (&x, &x.t()), &mut any(), |_, (x, _)| Ok(x)),
        tiled::map_rows(&dev, &x, &mut any(), |_, x| x.sum(0)),
        tiled::map_rows(&dev, &x, &mut any(), |_, x| x.matmul(&x.matrix_transpose()?)),
    ];
    assert_eq!(outcomes.map(|outcome| outcome.unwrap_err().kind()), [ErrorKind::Shape; 6]);
    let elsewhere = tiled::map_rows(&dev, &x, &mut any(), |_, x| x.to_device(&cpu()));
    assert_eq!(elsewhere.unwrap_err().kind(), ErrorKind::DeviceMismatch);
}

#[test]
fn large_strided_views_are_copied_on_several_threads() -> Result<()> {
    let (dev, x) = (small(16 << 20), normal(&[300, 700, 2]));
    let (from, mut out) = (x.slice(s![..;-1, .., 1]), Array2::zeros((700, 300)));
    tiled::map_rows(&dev, &from, &mut out.view_mut().reversed_axes(), |_, x| Ok(x))?;
    assert_eq!(out.t(), from);

    let mut out = ArrayD::zeros(x.shape());
    tiled::sort(&dev, &x, &mut out, 0)?;
    assert_eq!(out, Array::from_ndarray(&cpu(), &x)?.sort(0)?.to_ndarray()?);
    Ok(())
}

#[test]
fn every_worker_of_the_pool_may_make_a_call_at_once() {
    let (x, dev) = (normal(&[200_000]), cpu());
    (0..2 * rayon::current_num_threads()).into_par_iter().for_each(|_| {
        let mut out = Vec::new();
        tiled::sort(Runner::new(&dev).tile_memory(8 << 20), &x, &mut out, 0).unwrap();
        assert_eq!(out, sorted(&x));
    });
}

#[test]
fn ten_times_the_input_adds_at_most_one_pass_to_a_sort() -> Result<()> {
    let passes = [2_000, 20_000].map(|len| {
        let (runner, reports) = watched(&small(32 << 10));
        tiled::sort(&runner, &normal(&[len]), &mut any(), 0).unwrap();
        let reports = reports.lock().unwrap();
        for pass in reports.chunk_by(|a, b| a.pass == b.pass) {
            let (first, last) = (pass[0], pass[pass.len() - 1]);
            assert!(first.done == 0 && last.done == last.total && pass.is_sorted_by(|a, b| a.done < b.done));
            assert_eq!(last.bytes_read, 8 * len as u64);
            // Tiles stay at least half full.
            assert!(last.total <= 2 * reports[0].total);
        }
        reports[reports.len() - 1].pass + 1
    });
    assert_eq!(passes, [2, 3]);
    Ok(())
}

/// `0, 1, 2, ..`, which cannot be read from `broken` on.
struct Counting {
    shape: [usize; 1],
    broken: usize,
}

impl Source for Counting {
    type Element = u64;

    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn read_at(&self, first: usize, out: &mut [u64]) -> Result<()> {
        out.iter_mut().zip(first as u64..).for_each(|(value, position)| *value = position);
        if first + out.len() > self.broken { Err(Error::new(ErrorKind::Io, "unreadable")) } else { Ok(()) }
    }
}

/// Fills up after so many elements, or at the latest when it is flushed.
struct FullDisk(usize);

impl Sink for FullDisk {
    type Element = i64;

    fn begin(&mut self, _: &[usize]) -> Result<()> {
        Ok(())
    }

    fn write_at(&mut self, first: usize, values: &[i64]) -> Result<()> {
        if first + values.len() > self.0 { self.prepare() } else { Ok(()) }
    }

    fn prepare(&mut self) -> Result<()> {
        Err(std::io::Error::from(std::io::ErrorKind::StorageFull).into())
    }
}

#[test]
fn a_failing_source_or_sink_leaves_an_existing_file_untouched() -> Result<()> {
    let (dev, folder) = (small(32 << 10), tempfile::tempdir()?);
    let path = folder.path().join("values.npy");
    std::fs::write(&path, "kept")?;
    for (broken, room, reason) in [(900, 1000, "unreadable"), (1000, 500, "storage"), (1000, 1000, "storage")] {
        let x = Counting { shape: [1000], broken };
        let (mut values, mut indices) = (npy::Writer::new(&path), FullDisk(room));
        let error = tiled::top_k(&dev, &x, 1000, 0, Order::Descending, &mut values, &mut indices).unwrap_err();
        assert!(error.kind() == ErrorKind::Io && error.to_string().contains(reason), "{error}");
        drop(values);
        assert_eq!((std::fs::read(&path)?, folder.path().read_dir()?.count()), (b"kept".to_vec(), 1));
    }
    let x = Counting { shape: [1000], broken: 1000 };
    tiled::sort_with(&dev, &x, &mut npy::Writer::new(&path), 0, Order::Descending)?;
    assert!(npy::load::<u64>(&cpu(), &path)?.to_vec()?.into_iter().eq((0..1000).rev()));
    Ok(())
}

#[test]
fn scratch_goes_to_the_folder_only_beyond_its_memory() {
    let (x, folder) = (normal(&[2000]), tempfile::tempdir().unwrap());
    let runner = Runner::new(&small(32 << 10)).scratch_folder(folder.path().join("missing"));
    tiled::sort(runner.clone().scratch_memory(16_000), &x, &mut any(), 0).unwrap();
    let error = tiled::sort(runner.scratch_memory(15_999), &x, &mut any(), 0).unwrap_err();
    assert!(error.kind() == ErrorKind::Io && error.to_string().contains("missing"), "{error}");
}
