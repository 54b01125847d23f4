//! What `tiled::parts` and `Scratch` do with arguments that the cluster never gives them. No MPI is needed.

use ndkeel::ndarray::{Array2, array};
use ndkeel::neighbors::{Metric, Options};
use ndkeel::tiled::parts::{self, Found, Origin, Search};
use ndkeel::tiled::{Runner, Scratch, Sink, Source};
use ndkeel::{Array, ErrorKind};

#[test]
fn steps_refuse_what_does_not_fit_together() {
    let (device, other) = (ndkeel::open("cpu").unwrap(), ndkeel::open("cpu").unwrap());
    let [a, short] = [[4, 2], [3, 2]].map(Array2::<f64>::ones);
    let project =
        |on, shape| parts::qr_of_product(&device, &a, &Array::ones(on, shape)?, None, &mut vec![], &mut vec![]);

    let search = Search::new(&[4, 2], &[3, 2], 2, Metric::Euclidean, Options::default().exclude_self()).unwrap();
    let (rows, few) = (Array2::<i64>::zeros([3, 2]), Array2::<i64>::zeros([3, 1]));
    let at = |first_row| Found::new(first_row, &short, &rows);
    let merge = |found: &[Found], first| search.merge::<f64>(&device, found, first, &mut vec![], &mut vec![]);
    merge(&[at(0), at(2)], 0).unwrap();
    let mut origin = Origin::new(9);
    origin.weights = Some(&[1.0; 3]);
    let weighed =
        parts::lstsq_reduced_with::<f64, f64>(&device, (&a, &a), origin, &mut vec![], &mut vec![], &mut vec![]);

    for (outcome, kind) in [
        (weighed.map(drop), ErrorKind::Shape),
        (parts::qr_beside(&device, &a, &short, None, &mut vec![], &mut vec![]), ErrorKind::Shape),
        (parts::qr_beside(&device, &a, &array![1.0], None, &mut vec![], &mut vec![]), ErrorKind::Shape),
        (parts::lstsq_reduced(&device, &a, &short, 9, &mut vec![], &mut vec![], &mut vec![]), ErrorKind::Shape),
        (project(&device, &[3, 1]), ErrorKind::Shape),
        (project(&other, &[2, 1]), ErrorKind::DeviceMismatch),
        (parts::resolve(.., usize::MAX).map(drop), ErrorKind::Shape),
        (search.peak(&device, &array![1.0]).map(drop), ErrorKind::Shape),
        (search.rank(&device, &a, &a.t(), &mut vec![], &mut vec![]), ErrorKind::Shape),
        (merge(&[at(0), Found::new(2, &short, &few)], 0), ErrorKind::Shape),
        (merge(&[at(0), at(2)], usize::MAX), ErrorKind::Shape),
        (merge(&[at(2), at(0)], 0), ErrorKind::InvalidArgument),
        (merge(&[at(0), at(usize::MAX)], 0), ErrorKind::InvalidArgument),
        (merge(&[at(0)], 0), ErrorKind::InvalidArgument),
        (merge(&[], 0), ErrorKind::InvalidArgument),
    ] {
        let error = outcome.unwrap_err();
        assert_eq!(error.kind(), kind, "{error}");
    }
}

#[test]
fn scratch_arrays_share_their_runners_memory() {
    let runner = Runner::new(&ndkeel::open("cpu").unwrap()).scratch_memory(100);
    let begun = || {
        let mut scratch = Scratch::<i64>::new(&runner);
        scratch.begin(&[2, 4]).map(|()| scratch).unwrap()
    };
    let mut both = [begun(), begun()];
    assert_eq!(both.each_ref().map(|scratch| scratch.lend().is_some()), [true, false]);
    for scratch in &mut both {
        let mut values = [-1; 4];
        scratch.write_at(5, &[7, 8]).and_then(|()| scratch.read_at(4, &mut values)).unwrap();
        assert_eq!(values, [0, 7, 8, 0]);
        assert_eq!(scratch.write_at(7, &[0; 2]).unwrap_err().kind(), ErrorKind::Index);
        assert_eq!(scratch.read_at(usize::MAX, &mut values).unwrap_err().kind(), ErrorKind::Index);
    }
    drop(both);
    assert!(begun().lend().is_some());
}
