//! Whatever goes wrong on one rank, all return the same error, which names it. The cluster then goes on working.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};
use std::{fs, panic};

use ndkeel::linalg::Sketch;
use ndkeel::ndarray::{Array0, Array2, ArrayD};
use ndkeel::neighbors::Metric;
use ndkeel::tiled::{Sink, Source};
use ndkeel::{Array, Element, ErrorKind, s};
use ndkeel_cluster::{self as cluster, Cause, Cluster, SharedWriter, Split};

use crate::files::assert_no_drafts;
use crate::world::{BUDGET, Shares, World};

/// How many of a call's events are made to fail, from its first to its last.
const POINTS: usize = 8;

pub fn check(world: &mut World) {
    eprintln!("failures");
    at_many_points(world);
    of_the_data(world);
    of_closures(world);
    of_arguments(world);
    if world.cluster.size() > 1 {
        disagreements(world);
    }
}

/// Counts the calls into sources, sinks and the progress callback, and fails one of them.
#[derive(Clone, Default)]
struct FaultInjector(Arc<Mutex<FaultState>>);

#[derive(Clone, Copy, Default)]
struct FaultState {
    events: usize,
    fails_at: Option<usize>,
    panics: bool,
    injected: Option<Cause>,
    commits: usize,
}

impl FaultInjector {
    /// Starts afresh, and returns what has happened.
    fn reset(&self, fails_at: Option<usize>, panics: bool) -> FaultState {
        std::mem::replace(&mut self.0.lock().unwrap(), FaultState { fails_at, panics, ..FaultState::default() })
    }

    fn event(&self, kind: ErrorKind) -> ndkeel::Result<()> {
        let mut state = self.0.lock().unwrap();
        state.events += 1;
        if state.fails_at != Some(state.events - 1) {
            return Ok(());
        }
        state.injected = Some(if state.panics { Cause::Panicked } else { Cause::Failed(kind) });
        if state.panics {
            drop(state);
            // Unlike `panic!`, this prints nothing.
            panic::resume_unwind(Box::new("injected"));
        }
        Err(ndkeel::Error::new(kind, "injected"))
    }

    fn sink<T>(&self) -> Faulty<Vec<T>> {
        Faulty(Vec::new(), self.clone())
    }
}

struct Faulty<A>(A, FaultInjector);

impl Source for Faulty<ArrayD<f64>> {
    type Element = f64;

    fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    fn read_at(&self, first: usize, out: &mut [f64]) -> ndkeel::Result<()> {
        self.1.event(ErrorKind::Format).and_then(|()| self.0.read_at(first, out))
    }
}

impl<T: Element> Sink for Faulty<Vec<T>> {
    type Element = T;

    fn begin(&mut self, shape: &[usize]) -> ndkeel::Result<()> {
        self.1.event(ErrorKind::Shape).and_then(|()| self.0.begin(shape))
    }

    fn write_at(&mut self, first: usize, values: &[T]) -> ndkeel::Result<()> {
        self.1.event(ErrorKind::Io).and_then(|()| self.0.write_at(first, values))
    }

    fn prepare(&mut self) -> ndkeel::Result<()> {
        self.1.event(ErrorKind::Io)
    }

    fn commit(&mut self) -> ndkeel::Result<()> {
        self.1.0.lock().unwrap().commits += 1;
        Ok(())
    }
}

fn at_many_points(world: &mut World) {
    let (injector, plain) = (FaultInjector::default(), world.cluster.runner().clone());
    let watched = injector.clone();
    world.cluster.set_runner(plain.clone().on_progress(move |_| match watched.event(ErrorKind::Cancelled) {
        Ok(()) => ControlFlow::Continue(()),
        Err(_) => ControlFlow::Break(()),
    }));
    let on = &world.cluster;
    let faulty = |shape: &[usize]| -> Split<f64> {
        let own = world.own(&world.normal(shape), Shares::Even).to_ndarray().unwrap();
        on.split(Faulty(own, injector.clone())).unwrap()
    };
    let (a, b, few, path) = (faulty(&[600, 4]), faulty(&[600]), faulty(&[9, 4]), world.folder.join("u.npy"));
    let sketch = Sketch::default().iterations(1);
    let calls: [(&str, &dyn Fn() -> cluster::Result<()>); 8] = [
        ("var", &|| cluster::var(on, &a, 0).map(drop)),
        ("qr", &|| cluster::qr(on, &a, &mut injector.sink(), &mut injector.sink())),
        ("svd", &|| cluster::svd(on, &a, &mut SharedWriter::new(&path), &mut injector.sink(), &mut injector.sink())),
        ("svd_truncated", &|| {
            cluster::svd_truncated_with(
                on,
                &a,
                2,
                sketch,
                &mut injector.sink(),
                &mut injector.sink(),
                &mut injector.sink(),
            )
        }),
        ("lstsq", &|| cluster::lstsq(on, &a, &b, &mut injector.sink(), &mut injector.sink(), &mut injector.sink())),
        ("knn", &|| cluster::knn(on, &a, &few, 3, Metric::Euclidean, &mut injector.sink(), &mut injector.sink())),
        ("rfftn", &|| cluster::rfftn(on, &few, &mut injector.sink(), ..)),
        ("sort", &|| cluster::sort(on, &b, &mut injector.sink(), 0)),
    ];
    for (number, (name, call)) in calls.into_iter().enumerate() {
        injector.reset(None, false);
        call().unwrap();
        let events = injector.reset(None, false).events;
        world.once(|| fs::write(&path, "as it was"));
        let in_use = on.device().memory().in_use;
        for point in 0..POINTS {
            let victim = (number + point) % on.size();
            injector
                .reset((on.rank() == victim).then_some(point * (events - 1) / (POINTS - 1)), point % 3 == number % 3);
            let error = call().unwrap_err();
            let state = injector.reset(None, false);
            assert_eq!((error.rank(), state.commits), (victim, 0), "{error}");
            assert!(error.to_string().starts_with(&format!("on rank {victim}: {name}: ")), "{error}");
            assert_eq!(state.injected, (on.rank() == victim).then_some(error.cause()), "{error}");
            assert_eq!(on.device().memory().in_use, in_use);
            world.assert_unanimous(&error);
        }
        assert_eq!(fs::read(&path).unwrap(), b"as it was");
        assert_no_drafts(world);
    }
    world.cluster.set_runner(plain);
}

#[track_caller]
fn assert_last_fails<R>(world: &World, outcome: cluster::Result<R>, cause: Cause) -> cluster::Error {
    let error = outcome.err().expect("the call succeeded");
    assert_eq!((error.rank(), error.cause()), (world.cluster.size() - 1, cause), "{error}");
    world.assert_unanimous((&error, error.bytes_needed()));
    error
}

fn of_the_data(world: &mut World) {
    let mut a = world.normal::<f64>(&[90, 4]);
    let (on, finite) = (&world.cluster, world.split(&a, Shares::Even));
    a.assign_slice(s![-1, 0], f64::NAN).unwrap();
    let outcome = cluster::svdvals(on, &world.split(&a, Shares::Even), &mut vec![]);
    assert_last_fails(world, outcome, Cause::Failed(ErrorKind::NonFinite));

    let mut r = Array2::zeros((4, 4 + usize::from(world.is_last())));
    assert_last_fails(world, cluster::qr(on, &finite, &mut vec![], &mut r), Cause::Failed(ErrorKind::Shape));

    let set_budget = |bytes| on.device().set_memory_budget(if world.is_last() { bytes } else { BUDGET }).unwrap();
    set_budget(5000);
    let outcome = cluster::svdvals(on, &finite, &mut vec![]);
    let error = assert_last_fails(world, outcome, Cause::Failed(ErrorKind::OutOfMemory));
    assert!(error.bytes_needed() > Some(5000));
    set_budget(BUDGET);

    let plain = on.runner().clone();
    if world.is_last() {
        world.cluster.set_runner(plain.clone().scratch_memory(0).scratch_folder(world.folder.join("missing")));
    }
    let outcome = cluster::svdvals(&world.cluster, &finite, &mut vec![]);
    world.cluster.set_runner(plain);
    assert_last_fails(world, outcome, Cause::Failed(ErrorKind::Io));
}

fn of_closures(world: &World) {
    let on = &world.cluster;
    let outcome = on.each(|| if world.is_last() { panic!("expected, on rank {}", on.rank()) } else { Ok(()) });
    assert!(assert_last_fails(world, outcome, Cause::Panicked).to_string().contains("expected, on rank"));

    for &kind in ErrorKind::ALL {
        let outcome = on.each(|| if world.is_last() { Err(ndkeel::Error::new(kind, "injected")) } else { Ok(()) });
        assert_eq!(ndkeel::Error::from(assert_last_fails(world, outcome, Cause::Failed(kind))).kind(), kind);
    }

    let nested = on.each(|| if world.is_last() { Ok(on.each(|| Ok(()))?) } else { Ok(()) });
    assert_last_fails(world, nested, Cause::Failed(ErrorKind::InvalidArgument));

    // Appending digits is associative, but shows the order.
    let digit = Array::full(on.device(), &[], 1 + on.rank() as i64).unwrap();
    let digits = on.combine(&digit, |a, b| (a * 10 + b).eval()).unwrap().item().unwrap();
    assert_eq!(digits, [1, 12, 123][on.size() - 1]);
    if on.size() > 1 {
        assert_eq!(on.combine(&digit, |a, b| Array::stack(&[a, b], 0)).unwrap_err().kind(), ErrorKind::Shape);
    }
}

fn of_arguments(world: &mut World) {
    for limit in [0, 15, 1 << 31] {
        assert_eq!(world.cluster.set_message_limit(limit).unwrap_err().kind(), ErrorKind::InvalidArgument);
    }
    let on = &world.cluster;
    let split = |shape: &[usize]| world.split(&world.normal::<f64>(shape), Shares::Even);
    let (a, batch, short) = (split(&[9, 4]), split(&[3, 2, 2]), split(&[8]));
    let vast = ndkeel::ndarray::aview0(&0f64);
    let outcomes = [
        (Cluster::join("cpu").map(drop), ErrorKind::InvalidArgument),
        (on.split(Array0::<f32>::zeros(())).map(drop), ErrorKind::Shape),
        (on.split(vast.broadcast(1 << 62).unwrap()).map(drop), ErrorKind::SizeOverflow),
        (cluster::sum(on, &a, 1).map(drop), ErrorKind::Axis),
        (cluster::sort(on, &a, &mut vec![], 2), ErrorKind::Axis),
        (cluster::rfftn(on, &a, &mut vec![], [0usize; 0]), ErrorKind::Axis),
        (cluster::irfftn(on, &a, &mut vec![], 0, ..), ErrorKind::InvalidArgument),
        (cluster::irfftn(on, &a, &mut vec![], usize::MAX, ..), ErrorKind::SizeOverflow),
        (cluster::svdvals(on, &batch, &mut vec![]), ErrorKind::Shape),
        (cluster::svd_truncated(on, &a, 5, &mut vec![], &mut vec![], &mut vec![]), ErrorKind::InvalidArgument),
        (cluster::lstsq(on, &a, &short, &mut vec![], &mut vec![], &mut vec![]), ErrorKind::Shape),
        (cluster::knn(on, &a, &a, 10, Metric::Cosine, &mut vec![], &mut vec![]), ErrorKind::InvalidArgument),
        (cluster::knn(on, &a, &short, 1, Metric::Cosine, &mut vec![], &mut vec![]), ErrorKind::Shape),
    ];
    for (outcome, kind) in outcomes {
        let error = outcome.unwrap_err();
        assert_eq!(error.kind(), kind, "{error}");
    }
}

fn disagreements(world: &mut World) {
    let (is_odd, odd) = (world.is_last(), usize::from(world.is_last()));
    let outcome = world.cluster.set_message_limit(1000 + odd);
    assert_last_fails(world, outcome, Cause::Disagreed);

    let (on, x) = (&world.cluster, world.normal::<f64>(&[9, 4]));
    let (a, other) = (world.split(&x, Shares::Even), world.split(&x, Shares::Uneven));
    let file = |number| SharedWriter::new(world.folder.join(format!("{number}.npy")));
    let outcomes = [
        on.split(Array2::<f32>::zeros((2, 3 + odd))).map(drop),
        if is_odd { on.split(Array2::<i32>::zeros((2, 3))).map(drop) } else { on.split(a.share()).map(drop) },
        if is_odd { on.each(|| Ok(())) } else { cluster::sort(on, &a, &mut vec![], 0) },
        if is_odd { cluster::ifftn(on, &a, &mut vec![], 0) } else { cluster::fftn(on, &a, &mut vec![], 0) },
        if is_odd { cluster::copy(on, &a, &mut vec![]) } else { cluster::copy(on, &a, &mut file(0)) },
        cluster::copy(on, &a, &mut file(odd)),
        cluster::svdvals(on, if is_odd { &other } else { &a }, &mut vec![]),
        cluster::sort(on, &a, &mut vec![], odd),
    ];
    for outcome in outcomes {
        assert_last_fails(world, outcome, Cause::Disagreed);
    }
    let outcome = cluster::knn(on, &a, &a, 1 + odd, Metric::Euclidean, &mut vec![], &mut vec![]);
    let message = assert_last_fails(world, outcome, Cause::Disagreed).to_string();
    assert!(message.contains("k = 2") && message.contains("k = 1"), "{message}");
}

/// The last rank returns from its program while the others go on.
pub fn leave_early(world: World) {
    if !world.is_last() {
        for _ in 0..2 {
            let error = world.cluster.each(|| Ok(())).unwrap_err();
            assert_eq!((error.rank(), error.cause()), (world.cluster.size() - 1, Cause::Left));
        }
    }
    drop(world);
    assert_eq!(Cluster::join("cpu").unwrap_err().kind(), ErrorKind::Unavailable);
}
