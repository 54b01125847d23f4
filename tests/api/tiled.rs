//! The tiled calls' edges: odd shapes, budgets at the limit, and sources and sinks of a user's own.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use ndkeel::ndarray::{Array1, Array2, ArrayD, ArrayRef1, arr0, s};
use ndkeel::neighbors::Metric;
use ndkeel::tiled::{self, Progress, Runner, Sink, Source};
use ndkeel::{Array, Complex64, Device, Error, ErrorKind, Order, Result, fft, linalg, npy, random};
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
        // A matrix that is not tall is factored whole, and only the ledger knows its temporaries.
        let is_whole = ["qr", "svd", "svd_truncated", "lstsq"].contains(&name) && x.shape() != [67, 3];
        let mut budget = least;
        for raises in 0.. {
            let Err(error) = call(&small(budget), &x) else { break };
            assert!(is_whole && raises < 4 && error.bytes_needed() > Some(budget), "under {budget} bytes: {error}");
            budget = error.bytes_needed().unwrap();
        }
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

#[test]
fn a_budget_that_suits_the_resident_call_on_one_matrix_suits_a_batch() {
    type Twin = fn(&Array<f64>) -> Result<()>;
    let calls: [(&str, Twin, Call); 7] = [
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
    for (name, twin, call) in calls {
        let dev = cpu();
        dev.set_block_caching(false);
        twin(&Array::from_ndarray(&dev, &one).unwrap()).unwrap();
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
    Ok(())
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
fn an_operand_that_a_batch_shares_is_read_once() -> Result<()> {
    let (square, columns) = (Array2::<f64>::eye(64).into_dyn() * 20.0 + normal(&[64, 64]), normal(&[1000, 64, 1]));
    let (dev, mut out) = (small(1 << 20), ArrayD::zeros(columns.shape()));
    let (a, b) = (Array::from_ndarray(&cpu(), &square)?, &columns);
    let b_resident = Array::from_ndarray(a.device(), b)?;
    let (shared, (runner, reports)) = (Metered::new(square), watched(&dev));
    let check = |out: &ArrayD<f64>, wanted: Array<f64>| {
        crate::assert_close(&wanted, out.as_slice().unwrap());
        assert_eq!(shared.elements.swap(0, Relaxed), 64 * 64);
        // Charged to each member, it would leave room for a handful in a tile.
        assert!((3..20).contains(&std::mem::take(&mut *reports.lock().unwrap()).len()));
    };
    tiled::matmul(&runner, &shared, b, &mut out)?;
    check(&out, a.matmul(&b_resident)?);
    tiled::solve(&runner, &shared, b, &mut out)?;
    check(&out, linalg::solve(&a, &b_resident)?);
    tiled::lstsq(&runner, &shared, b, &mut out, &mut any(), &mut any())?;
    check(&out, linalg::lstsq(&a, &b_resident)?.x);

    let (rows, mut out) = (normal(&[1000, 1, 64]), ArrayD::zeros(&[1000, 1, 64][..]));
    let wanted = Array::from_ndarray(a.device(), &rows)?.matmul(&a)?;
    tiled::matmul(&runner, &rows, &shared, &mut out)?;
    check(&out, wanted.clone());
    // Where it does not fit, it is read for each block of rows, and not for each member.
    tiled::matmul(&small(48 << 10), &rows, &shared, &mut out)?;
    crate::assert_close(&wanted, out.as_slice().unwrap());
    assert!(shared.elements.load(Relaxed) <= 64 * 64 * 64);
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

#[test]
fn columns_outside_memory_are_sorted_in_long_runs() -> Result<()> {
    // Lanes that are longer than a tile, lanes that fit one at a time, and many lanes.
    for shape in [[1, 20_000, 2], [3, 2000, 3], [2, 500, 150]] {
        let (x, mut out) = (Metered::new(normal(&shape)), Metered::new(ArrayD::zeros(&shape[..])));
        tiled::sort(&small(256 << 10), &x, &mut out, 1)?;
        assert_eq!(out.array, Array::from_ndarray(&cpu(), &x.array)?.sort(1)?.to_ndarray()?);
        for side in [x, out] {
            assert_eq!(side.elements.into_inner(), side.array.len());
            assert!(side.calls.into_inner() <= side.array.len() / 32, "{shape:?}");
        }
    }
    Ok(())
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
fn a_path_with_no_file_name_is_refused_before_any_file_is_replaced() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("q.npy");
    std::fs::write(&path, "kept")?;
    for name in ["r/", "r/.", "r/.."] {
        let (x, mut r) = (Metered::new(normal(&[6, 4])), npy::Writer::new(folder.path().join(name)));
        assert_eq!(tiled::qr(&cpu(), &x, &mut npy::Writer::new(&path), &mut r).unwrap_err().kind(), ErrorKind::Io);
        assert_eq!((std::fs::read(&path)?, x.calls.into_inner()), (b"kept".to_vec(), 0));
    }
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
    assert_eq!([in_blocks(&b)?, resident(&b)?.x.to_vec()?], [[f64::INFINITY]; 2]);
    b[[1234, 0]] = f64::NAN;
    assert_eq!([in_blocks(&b).unwrap_err().kind(), resident(&b).unwrap_err().kind()], [ErrorKind::NonFinite; 2]);
    assert_eq!(in_blocks(&normal(&[2000, 0]))?, []);
    Ok(())
}
