//! A cluster with little memory, and one device with plenty to compare it with.

use std::ops::Range;
use std::path::PathBuf;

use ndkeel::tiled::Runner;
use ndkeel::{Array, Device, Element, Float, RealFloat, random, s};
use ndkeel_cluster::{Cluster, Split};

pub const BUDGET: u64 = 48 << 10;
pub const MESSAGE_LIMIT: usize = 1000;

/// Ways to share out rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shares {
    Even,
    /// The first rank has two rows, and the second the most.
    Uneven,
    FirstEmpty,
    FirstHasAll,
}

pub struct World {
    pub cluster: Cluster,
    pub single: Device,
    pub folder: PathBuf,
}

impl World {
    pub fn join(folder: PathBuf) -> Self {
        let (mut cluster, single) = (Cluster::join("cpu").unwrap(), ndkeel::open("cpu").unwrap());
        assert_eq!(cluster.device().memory().budget, single.memory().budget / cluster.size() as u64);
        // Ranks differ in their tiles, and the odd ones keep all scratch in files.
        cluster.device().set_memory_budget(BUDGET + (cluster.rank() as u64) * (8 << 10)).unwrap();
        let in_memory = if cluster.rank() % 2 == 1 { 0 } else { 32 << 10 };
        cluster.set_runner(Runner::new(cluster.device()).scratch_memory(in_memory));
        cluster.set_message_limit(MESSAGE_LIMIT).unwrap();
        Self { cluster, single, folder }
    }

    pub fn is_last(&self) -> bool {
        self.cluster.rank() + 1 == self.cluster.size()
    }

    /// The ways of sharing that differ at this number of ranks.
    pub fn all_shares(&self) -> &'static [Shares] {
        use Shares::*;
        if self.cluster.size() == 1 { &[Even] } else { &[Even, Uneven, FirstEmpty, FirstHasAll] }
    }

    pub fn rows(&self, shares: Shares, total: usize) -> Range<usize> {
        let starts = match shares {
            Shares::Even => return self.cluster.even_rows(total),
            Shares::Uneven => [0, total.min(2), total.min(2 + total * 3 / 4), total],
            Shares::FirstEmpty => [0, 0, total / 3, total],
            Shares::FirstHasAll => [0, total, total, total],
        };
        let rank = self.cluster.rank();
        starts[rank]..if self.is_last() { total } else { starts[rank + 1] }
    }

    /// Normal deviates, which are the same on all ranks.
    pub fn normal<T: Float>(&self, shape: &[usize]) -> Array<T> {
        random::normal(&self.single, shape, shape.iter().sum::<usize>() as u64).unwrap()
    }

    pub fn array<T: Element>(&self, values: &[T], shape: &[usize]) -> Array<T> {
        Array::from_slice(&self.single, values, shape).unwrap()
    }

    pub fn own<T: Element>(&self, whole: &Array<T>, shares: Shares) -> Array<T> {
        whole.slice(s![self.rows(shares, whole.shape()[0])]).unwrap()
    }

    pub fn split<T: Element>(&self, whole: &Array<T>, shares: Shares) -> Split<'static, T> {
        let split = self.cluster.split(self.own(whole, shares).to_ndarray().unwrap()).unwrap();
        assert_eq!((split.shape(), split.rows()), (whole.shape(), self.rows(shares, whole.shape()[0])));
        split
    }

    /// Has rank 0 change the folder, while the others wait.
    pub fn once(&self, change: impl FnOnce() -> std::io::Result<()>) {
        self.cluster.each(|| Ok((self.cluster.rank() == 0).then(change).transpose()?)).unwrap();
    }

    /// The sum of one number from each rank.
    pub fn total(&self, own: u64) -> u64 {
        let own = Array::full(self.cluster.device(), &[], own).unwrap();
        self.cluster.combine(&own, |a, b| (a + b).eval()).unwrap().item().unwrap()
    }

    /// Checks that all ranks have the same text.
    #[track_caller]
    pub fn assert_unanimous(&self, own: impl std::fmt::Debug) {
        let own = format!("{own:?}");
        let digest = own.bytes().fold(0u32, |digest, byte| digest.wrapping_mul(31).wrapping_add(byte.into()));
        assert_eq!(self.total(digest.into()), u64::from(digest) * self.cluster.size() as u64, "here it is {own}");
    }
}

/// Checks that no element is further off than `roundings` of the largest.
#[track_caller]
pub fn assert_close<T: Float>(found: &[T], expected: &Array<T>, roundings: f64) {
    let expected = expected.to_vec().unwrap();
    assert_eq!(found.len(), expected.len());
    let largest = expected.iter().fold(1f64, |largest, value| largest.max(value.abs().to_f64()));
    for (at, (&found, &expected)) in found.iter().zip(&expected).enumerate() {
        let limit = roundings * T::epsilon().to_f64() * largest;
        assert!((found - expected).abs().to_f64() <= limit, "element {at} is {found}, not {expected}");
    }
}

/// Tells −0 from +0, and takes NaN for equal to itself.
#[track_caller]
pub fn assert_same<T: Element>(found: &[T], expected: &Array<T>) {
    assert_eq!(format!("{found:?}"), format!("{:?}", expected.to_vec().unwrap()));
}
