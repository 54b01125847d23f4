//! The tiled calls' edges: odd shapes, budgets at the limit, and sources and sinks of a user's own.

mod budgets;
mod failures;
mod fickle;
mod traffic;

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use ndkeel::ndarray::{Array1, Array2, ArrayD, ArrayRef1, arr0, s};
use ndkeel::neighbors::Metric;
use ndkeel::tiled::{self, Progress, Runner, Sink, Source};
use ndkeel::{Array, Complex64, Device, ErrorKind, Order, Result, fft, linalg, random};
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

type CallUnderTest = fn(&Device, &ArrayD<f64>) -> Result<()>;

/// Each call takes a matrix with at least two rows and columns.
const CALLS: [(&str, CallUnderTest); 16] = [
    ("fftn", |dev, x| tiled::fftn(dev, x, &mut any(), ..)),
    ("rfft", |dev, x| tiled::rfft(dev, x, &mut any(), 0)),
    ("irfft", |dev, x| tiled::irfft(dev, x, &mut any(), 31, 0)),
    ("sort", |dev, x| tiled::sort(dev, x, &mut any(), 0)),
    ("argsort", |dev, x| tiled::argsort(dev, x, &mut any(), 0)),
    ("top_k", |dev, x| tiled::top_k(dev, x, 2, 0, Order::Descending, &mut any(), &mut any())),
    ("unique_values", |dev, x| tiled::unique_values(dev, x, &mut any())),
    ("knn", |dev, x| tiled::knn(dev, x, x, 2, Metric::Cosine, &mut any(), &mut any())),
    ("matmul", |dev, x| tiled::matmul(dev, &x.t(), x, &mut any())),
    ("qr", |dev, x| tiled::qr(dev, x, &mut any(), &mut any())),
    ("svd", |dev, x| tiled::svd(dev, x, &mut any(), &mut any(), &mut any())),
    ("svdvals", |dev, x| tiled::svdvals(dev, x, &mut any())),
    ("svd_truncated", |dev, x| tiled::svd_truncated(dev, x, 2, &mut any(), &mut any(), &mut any())),
    ("lstsq", |dev, x| tiled::lstsq(dev, x, x, &mut any(), &mut any(), &mut any())),
    ("map_rows", |dev, x| tiled::map_rows(dev, x, &mut any(), |_, x| x.exp().eval())),
    ("fold_rows", |dev, x| tiled::fold_rows(dev, x, 0.0, |sum, _, x| Ok(sum + x.sum(..)?.item()?)).map(drop)),
];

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

/// An array that is not lent, and counts how it is read or written.
struct Metered {
    array: ArrayD<f64>,
    calls: AtomicUsize,
    elements: AtomicUsize,
}

impl Metered {
    fn new(array: ArrayD<f64>) -> Self {
        Self { array, calls: 0.into(), elements: 0.into() }
    }

    fn count(&self, elements: usize) {
        self.calls.fetch_add(1, Relaxed);
        self.elements.fetch_add(elements, Relaxed);
    }
}

impl Source for Metered {
    type Element = f64;

    fn shape(&self) -> &[usize] {
        self.array.shape()
    }

    fn read_at(&self, first: usize, out: &mut [f64]) -> Result<()> {
        self.count(out.len());
        self.array.read_at(first, out)
    }
}

impl Sink for Metered {
    type Element = f64;

    fn begin(&mut self, shape: &[usize]) -> Result<()> {
        self.array.begin(shape)
    }

    fn write_at(&mut self, first: usize, values: &[f64]) -> Result<()> {
        self.count(values.len());
        self.array.write_at(first, values)
    }
}

#[test]
fn devices_sources_and_sinks_may_be_behind_pointers() -> Result<()> {
    let (dev, x) = (cpu(), Array1::from(vec![2.0, 1.0]));
    let (borrowed, counted, runner) = (&dev, Arc::new(dev.clone()), &Runner::new(&dev));
    let (erased, reference): (&dyn Source<Element = f64>, &ArrayRef1<f64>) = (&x, &x);
    let mut outs = [(); 4].map(|()| Array1::zeros(2));
    let [first, second, third, fourth] = &mut outs;
    tiled::sort(&counted, erased, first, 0)?;
    #[expect(clippy::needless_borrows_for_generic_args, reason = "the form under test")]
    tiled::sort(&borrowed, reference, &mut **second, 0)?;
    #[expect(clippy::needless_borrows_for_generic_args, reason = "the form under test")]
    tiled::sort(&runner, &Arc::new(x.clone()), third as &mut dyn Sink<Element = f64>, 0)?;
    tiled::map_rows(&dev, (erased, reference), fourth, |_, (a, b)| (a + b).eval())?;
    assert_eq!(outs.map(|out| out.to_vec()), [[1.0, 2.0], [1.0, 2.0], [1.0, 2.0], [4.0, 2.0]]);
    Ok(())
}

#[test]
fn least_squares_in_blocks_overflows_and_fails_as_the_resident_call_does() -> Result<()> {
    let (dev, a) = (cpu(), normal(&[2000, 1]) * 1e-200);
    let resident = |b: &ArrayD<f64>| linalg::lstsq(&Array::from_ndarray(&dev, &a)?, &Array::from_ndarray(&dev, b)?);
    let in_blocks = |b: &ArrayD<f64>| {
        let mut x = Vec::new();
        tiled::lstsq(&small(32 << 10), &a, b, &mut x, &mut any(), &mut any()).map(|()| x)
    };
    let mut b = normal(&[2000, 1]) * 1e200;
    assert_eq!([in_blocks(&b).unwrap_err().kind(), resident(&b).unwrap_err().kind()], [ErrorKind::NonFinite; 2]);
    b[[1234, 0]] = f64::NAN;
    assert_eq!([in_blocks(&b).unwrap_err().kind(), resident(&b).unwrap_err().kind()], [ErrorKind::NonFinite; 2]);
    assert_eq!(in_blocks(&normal(&[2000, 0]))?, []);
    Ok(())
}

#[test]
fn the_cpu_streams_without_being_told_to() -> Result<()> {
    let (dev, one) = (cpu(), arr0(1.0_f64));
    let x = one.broadcast([75_000, 1000]).unwrap();
    assert_eq!(tiled::fold_rows(&dev, &x, 0.0, |sum, _, x| Ok(x.sum(..)?.item()? + *sum))?, 75e6);
    assert!(dev.memory().peak <= 256 << 20, "{:?} for 600 MB", dev.memory());
    Ok(())
}
