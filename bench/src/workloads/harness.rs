//! The inputs of a workload, and its clock.

use std::cell::{Cell, RefCell};
use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use ndkeel::{Array, Device, Float, RealFloat, Result, linalg, random};

use crate::record::Milliseconds;

const MAX_RUNS: usize = 50;
/// With fewer, one call that stalls would be the median.
const MIN_RUNS: usize = 3;
const TIME_LIMIT: Duration = Duration::from_millis(500);

/// The device of one workload, and the maker of its inputs. These do not depend on which workloads ran before it.
pub struct Bench<'a> {
    pub device: &'a Device,
    shrink: NonZeroUsize,
    last_seed: Cell<u64>,
    shapes: RefCell<Vec<Vec<usize>>>,
}

impl<'a> Bench<'a> {
    pub fn new(device: &'a Device, shrink: NonZeroUsize) -> Self {
        Self { device, shrink, last_seed: Cell::new(0), shapes: RefCell::default() }
    }

    /// The shapes of the inputs that were made, which a peer's must equal.
    pub fn into_shapes(self) -> Vec<Vec<usize>> {
        self.shapes.into_inner()
    }

    /// The length of an axis that `--shrink` divides.
    pub fn long(&self, len: usize) -> usize {
        len.div_ceil(self.shrink.get())
    }

    /// An input of standard-normal data.
    pub fn normal<T: Float>(&self, shape: &[usize]) -> Result<Array<T>> {
        self.shapes.borrow_mut().push(shape.into());
        self.draw(shape)
    }

    /// Standard-normal data, independent of all before it.
    fn draw<T: Float>(&self, shape: &[usize]) -> Result<Array<T>> {
        self.last_seed.update(|seed| seed + 1);
        random::normal(self.device, shape, self.last_seed.get())
    }

    /// `count` matrices `x xᵀ + I` of order `n`.
    pub fn positive_definite<T: RealFloat>(&self, count: &[usize], n: usize) -> Result<Array<T>> {
        let x = self.normal::<T>(&[count, &[n, n]].concat())?;
        (x.matmul(&x.matrix_transpose()?)? + Array::<T>::eye(self.device, n)?).eval()
    }

    /// A tall matrix whose singular values fall about geometrically, by a factor of `condition` in all. The rotation
    /// keeps a scaling of the columns from undoing that.
    pub fn graded(&self, rows: usize, n: usize, condition: f64) -> Result<Array<f64>> {
        let grades: Vec<_> = (0..n).map(|i| condition.powf(-(i as f64) / (n - 1).max(1) as f64)).collect();
        let scaled = (self.normal::<f64>(&[rows, n])? * Array::from_slice(self.device, &grades, &[n])?).eval()?;
        scaled.matmul(&linalg::qr(&self.draw::<f64>(&[n, n])?)?.q)
    }

    /// Points in a few hundred clusters, whose centres are the same for every input. In each coordinate the clusters
    /// are 0.01 wide, about 1 apart and 100 from the origin.
    pub fn clustered(&self, rows: usize, features: usize) -> Result<Array<f32>> {
        let frequencies: Vec<_> = (1..=features).map(|j| j as f32).collect();
        let labels = (self.draw::<f32>(&[rows, 1])? * 64.0).round().eval()?;
        let centres = (labels * Array::from_slice(self.device, &frequencies, &[features])?).sin() + 100.0;
        (centres + self.normal::<f32>(&[rows, features])? * 0.01).eval()
    }

    pub fn constant(&self, len: usize) -> Result<Array<f32>> {
        self.shapes.borrow_mut().push(vec![len]);
        Array::ones(self.device, &[len])
    }

    /// About a dozen distinct values, of which the smallest three make up 87%.
    pub fn skewed(&self, len: usize) -> Result<Array<f32>> {
        (self.normal::<f32>(&[len])?.abs() * 2.0).floor().eval()
    }

    /// The median wall clock of a synchronised call after a warm-up, and the last call's result.
    pub fn time<R>(&self, call: impl Fn() -> Result<R>) -> Result<(Milliseconds, R)> {
        let mut result = call()?;
        self.device.sync()?;
        let mut times = Vec::new();
        while times.len() < MIN_RUNS || (times.len() < MAX_RUNS && times.iter().sum::<Duration>() < TIME_LIMIT) {
            let start = Instant::now();
            // On the clock, since the peers' times include freeing a result too.
            drop(result);
            result = call()?;
            self.device.sync()?;
            times.push(start.elapsed());
        }
        Ok((Milliseconds::median(&mut times), result))
    }
}
