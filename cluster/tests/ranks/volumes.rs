//! The table of communication in docs/cluster.md, against the bytes that the ranks count.

use ndkeel::linalg::Sketch;
use ndkeel::neighbors::Metric;
use ndkeel::tiled::Sink;
use ndkeel::{Array, Complex64};
use ndkeel_cluster as cluster;

use crate::world::{MESSAGE_LIMIT, Shares, World};

pub fn check(world: &World) {
    let (on, ranks) = (&world.cluster, world.cluster.size() as u64);
    let sent_by = |call: &dyn Fn() -> cluster::Result<()>| {
        let before = on.bytes_sent();
        call().unwrap();
        world.total(on.bytes_sent() - before)
    };
    let split = |shape: &[usize]| world.split(&world.normal::<f64>(shape), Shares::Even);
    let (a, b, queries) = (split(&[60, 6]), split(&[60, 2]), split(&[11, 6]));
    let (m, n, c, count, e, others) = (60, 6, 2, 11, 8, ranks - 1);

    assert_eq!(sent_by(&|| cluster::sum(on, &a, 0).map(drop)), others * 2 * n * e);
    assert_eq!(sent_by(&|| cluster::var(on, &a, 0).map(drop)), others * 4 * n * e);
    assert_eq!(sent_by(&|| cluster::qr(on, &a, &mut vec![], &mut vec![])), others * 3 * n * n * e);
    let svd = || cluster::svd(on, &a, &mut vec![], &mut vec![], &mut vec![]);
    assert_eq!(sent_by(&svd), others * (3 * n * n + n) * e);
    assert_eq!(sent_by(&|| cluster::svdvals(on, &a, &mut vec![])), others * (n * n + n) * e);
    let lstsq = || cluster::lstsq(on, &a, &b, &mut vec![], &mut vec![], &mut vec![]);
    assert_eq!(sent_by(&lstsq), others * ((n * n + 2 * n * c + n) * e + 8));

    let (k, w, q, sketch) = (3, 4, 2, Sketch::default().oversampling(1).iterations(2));
    let truncated = || cluster::svd_truncated_with(on, &a, 3, sketch, &mut vec![], &mut vec![], &mut vec![]);
    assert_eq!(sent_by(&truncated), others * ((q + 1) * w * w + (2 * q + 1) * w * n + k * (w + n + 1)) * e);
    let knn = || cluster::knn(on, &a, &queries, 3, Metric::Euclidean, &mut vec![], &mut vec![]);
    assert_eq!(sent_by(&knn), others * count * (n * e + 16 * k));

    assert_eq!(sent_by(&|| cluster::fftn(on, &a, &mut vec![], ..)), m * n * (e + 2 * e) * others / ranks);
    assert_eq!(sent_by(&|| cluster::rfftn(on, &a, &mut vec![], ..)), 2 * m * (n / 2 + 1) * 2 * e * others / ranks);
    assert_eq!(sent_by(&|| cluster::fftn(on, &a, &mut vec![], 1)), 0);
    assert_eq!(sent_by(&|| cluster::sort(on, &a, &mut vec![], 0)), 2 * m * n * e * others / ranks);

    // Each share of these keys is spread evenly over the result.
    let cyclic = world.split(&(Array::arange(&world.single, 0, 360, 1i64).unwrap() % 6).eval().unwrap(), Shares::Even);
    assert_eq!(sent_by(&|| cluster::sort(on, &cyclic, &mut vec![], 0)), 360 * e * others / ranks);
    let constant = world.split(&Array::<f64>::ones(&world.single, &[360]).unwrap(), Shares::Even);
    assert_eq!(sent_by(&|| cluster::sort(on, &constant, &mut vec![], 0)), 0);

    // Without the limit on messages, each row that arrives would make one write of 3200 bytes or more.
    let mut longest = LongestWrite(0);
    cluster::fftn(on, &split(&[3, 600]), &mut longest, 0).unwrap();
    assert!(ranks == 1 || longest.0 == MESSAGE_LIMIT / 16 * 16, "a write of {} bytes", longest.0);
}

/// A sink that records the bytes of its longest write.
struct LongestWrite(usize);

impl Sink for LongestWrite {
    type Element = Complex64;

    fn begin(&mut self, _: &[usize]) -> ndkeel::Result<()> {
        Ok(())
    }

    fn write_at(&mut self, _: usize, values: &[Complex64]) -> ndkeel::Result<()> {
        self.0 = self.0.max(size_of_val(values));
        Ok(())
    }
}
