//! Sources and sinks that answer differently each time. Safe code can write them, so no check may rely on two answers.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ndkeel::ndarray::Array2;
use ndkeel::neighbors::{Metric, Options};
use ndkeel::tiled::parts::{self, Found, Search};
use ndkeel::tiled::{self, Sink, Sinks, Source, Sources};
use ndkeel::{Array, ErrorKind, Result};

use super::any;
use crate::cpu;

/// Has shape `[4, 3]` when it is first asked, and another shape after so many answers.
struct Reshaping {
    answers: AtomicUsize,
    changes_after: usize,
    later: &'static [usize],
}

impl Source for Reshaping {
    type Element = f64;

    fn shape(&self) -> &[usize] {
        if self.answers.fetch_add(1, Relaxed) < self.changes_after { &[4, 3] } else { self.later }
    }

    fn read_at(&self, first: usize, out: &mut [f64]) -> Result<()> {
        out.iter_mut().zip(first..).for_each(|(value, position)| *value = (position as f64).sin().abs());
        Ok(())
    }
}

#[test]
fn a_source_that_changes_its_shape_acts_as_one_that_has_either() -> Result<()> {
    let (dev, fixed, rows) = (cpu(), Array2::<f64>::ones((4, 3)), Array2::<i64>::zeros((4, 3)));
    let (v, metric) = (Array::<f64>::eye(&dev, 3)?, Metric::Euclidean);
    let search = Search::new(&[4, 3], &[4, 3], 2, metric, Options::default())?;
    type CallUnderTest<'a> = &'a dyn Fn(&Reshaping, &mut Vec<f64>) -> Result<()>;
    let calls: [(&str, CallUnderTest); 12] = [
        ("sort", &|x, out| tiled::sort(&dev, x, out, 1)),
        ("irfft", &|x, out| tiled::irfft(&dev, x, out, 4, 1)),
        ("matmul", &|x, out| tiled::matmul(&dev, &fixed.t(), x, out)),
        ("svdvals", &|x, out| tiled::svdvals(&dev, x, out)),
        ("map_rows", &|x, out| tiled::map_rows(&dev, (x, &fixed), out, |_, (x, _)| Ok(x))),
        ("knn of data", &|x, out| tiled::knn(&dev, x, &fixed, 2, metric, out, &mut any())),
        ("knn of queries", &|x, out| tiled::knn(&dev, &fixed, x, 2, metric, out, &mut any())),
        ("rank", &|x, out| search.rank(&dev, x, &fixed, out, &mut any())),
        ("merge", &|x, out| search.merge(&dev, &[Found::new(0, x, &rows)], 0, out, &mut any())),
        ("qr_of_product", &|x, out| parts::qr_of_product(&dev, x, &v, None, out, &mut any())),
        ("weigh_rows", &|x, out| parts::weigh_rows(&dev, x, &v).map(|weights| *out = weights)),
        ("lstsq_reduced", &|x, out| parts::lstsq_reduced(&dev, x, &fixed, 4, out, &mut any(), &mut any())),
    ];
    for (name, call) in calls {
        for later in [&[][..], &[12], &[4, 1], &[4, 7], &[1, 3], &[9, 3]] {
            let outcome = |changes_after| {
                let mut out = Vec::new();
                let outcome = call(&Reshaping { answers: 0.into(), changes_after, later }, &mut out);
                outcome.map(|()| out).map_err(|error| error.kind())
            };
            let steady = [outcome(0), outcome(usize::MAX)];
            assert!(steady[1].is_ok(), "{name}: {steady:?}");
            for changes_after in 1..8 {
                assert!(steady.contains(&outcome(changes_after)), "{name}: {later:?} after {changes_after} answers");
            }
        }
    }
    Ok(())
}

/// Lends its elements only when it is first asked.
struct LendsOnce(Vec<f64>, bool);

impl Sink for LendsOnce {
    type Element = f64;

    fn begin(&mut self, shape: &[usize]) -> Result<()> {
        self.0.begin(shape)
    }

    fn write_at(&mut self, first: usize, values: &[f64]) -> Result<()> {
        self.0.write_at(first, values)
    }

    fn lend_mut(&mut self) -> Option<&mut [f64]> {
        (!std::mem::replace(&mut self.1, true)).then_some(&mut self.0)
    }
}

#[test]
fn a_sink_that_stops_lending_is_refused() {
    let error = tiled::sort(&cpu(), &Array2::ones((4, 3)), &mut LendsOnce(Vec::new(), false), 0).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidArgument);
}

/// A bound brings the methods of its sealed supertrait into scope.
#[test]
fn generic_code_cannot_give_an_array_another_type() -> Result<()> {
    fn retype<I: Sources, O: Sinks>(blocks: O::Blocks) -> Result<I::Blocks> {
        I::typed(O::untyped(blocks))
    }
    let outcome = retype::<&Array2<f64>, &mut Vec<u8>>(Array::zeros(&cpu(), &[8])?);
    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::DType);
    Ok(())
}
