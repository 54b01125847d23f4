//! Distinct values, and membership.
//!
//! Distinct values are the runs of equal ones in a sort. Where a long array has few, they are found in a sample
//! instead, and each element is looked up in a hash table of them.

use duplicate::duplicate_item;

use super::groups::Groups;
use super::hash_table::{HashTable, scrambled};
use super::search::Side;
use crate::array::{Array, ArrayLike, Domain, DynArray, DynArrayLike, Handle};
use crate::backend::in_span;
use crate::backend::job::Fold;
use crate::base::{DType, Element, Result};
use crate::graph::{Lazy, Term};
use crate::runtime::{IntegerRange, Remedy, Tensor, check_same_device, operation};

const LOOKUP: &str = "hash table lookup";
/// A shorter array is sorted in less time than the launches and waits of a sample and its tables take.
const FEWEST_SAMPLED: usize = 1 << 22;
/// A sample has at most one in this many elements.
const SAMPLE_STEP: usize = 32;
/// A hash table pays if it serves at least this many lookups in all.
const FEWEST_LOOKUPS: usize = 1 << 20;
/// It must also serve this many for each of its keys.
const LOOKUPS_PER_KEY: usize = 16;
/// Fewer members than this are searched as quickly as they are looked up.
const FEWEST_HASHED_MEMBERS: usize = 256;

/// The result of [`Array::unique_counts`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct UniqueCounts<T: Element> {
    /// The distinct values, ascending.
    pub values: Array<T>,
    /// How often each occurs.
    pub counts: Array<i64>,
}

/// The result of [`Array::unique_inverse`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct UniqueInverse<T: Element> {
    /// The distinct values, ascending.
    pub values: Array<T>,
    /// In the array's shape, each element's position in `values`.
    pub inverse_indices: Array<i64>,
}

/// The result of [`Array::unique_all`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct UniqueAll<T: Element> {
    /// The distinct values, ascending.
    pub values: Array<T>,
    /// The row-major position at which each first occurs.
    pub indices: Array<i64>,
    /// In the array's shape, each element's position in `values`.
    pub inverse_indices: Array<i64>,
    /// How often each occurs.
    pub counts: Array<i64>,
}

/// Distinct values of the whole array. They ascend, complex ones by their real and then their imaginary part. All NaNs
/// count as one value, the last. Each of these waits for the device.
#[duplicate_item(Generics Owner; [T: Element] [Array<T>]; [] [DynArray])]
impl<Generics> Owner {
    /// The distinct values.
    pub fn unique_values(&self) -> Result<Self> {
        self.derive(("unique_values", Remedy::Tiled), Tensor::unique_values)
    }
}

impl<T: Element> Array<T> {
    /// The distinct values, and how often each occurs.
    ///
    /// ```
    /// # use ndkeel_core::{Array, Device};
    /// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
    /// let unique = Array::from_slice(&dev, &[7, 2, 7], &[3])?.unique_counts()?;
    /// assert_eq!((unique.values.to_vec()?, unique.counts.to_vec()?), (vec![2, 7], vec![1, 2]));
    /// # Ok::<(), ndkeel_core::Error>(())
    /// ```
    pub fn unique_counts(&self) -> Result<UniqueCounts<T>> {
        let (values, counts) = self.as_dyn().unique_counts()?;
        Ok(UniqueCounts { values: Self::typed(values), counts: Array::typed(counts) })
    }

    /// The distinct values, and the indices with which [`take`](Self::take) makes the array from them.
    pub fn unique_inverse(&self) -> Result<UniqueInverse<T>> {
        let (values, inverse_indices) = self.as_dyn().unique_inverse()?;
        Ok(UniqueInverse { values: Self::typed(values), inverse_indices: Array::typed(inverse_indices) })
    }

    /// The distinct values, with where and how often each occurs.
    pub fn unique_all(&self) -> Result<UniqueAll<T>> {
        let (values, indices, inverse_indices, counts) = self.as_dyn().unique_all()?;
        let [indices, inverse_indices, counts] = [indices, inverse_indices, counts].map(Array::typed);
        Ok(UniqueAll { values: Self::typed(values), indices, inverse_indices, counts })
    }
}

impl DynArray {
    /// The fields of [`UniqueCounts`], in order.
    pub fn unique_counts(&self) -> Result<(Self, Self)> {
        operation("unique_counts", &[self.shape()], || {
            let sorted = self.tensor().sorted_elements()?;
            let runs = EqualRuns::of(&sorted)?;
            Ok((Self::wrap(runs.firsts(&sorted)?), Self::wrap(runs.lengths()?)))
        })
    }

    /// The fields of [`UniqueInverse`], in order.
    pub fn unique_inverse(&self) -> Result<(Self, Self)> {
        operation("unique_inverse", &[self.shape()], || {
            let (values, inverse) = match self.tensor().number_by_lookup()? {
                // Equal floats may differ in their bits, and those of the first stand for all.
                Some((values, inverse)) if values.dtype().is_float() => {
                    (self.tensor().flatten()?.take(&first_positions(&inverse, values.size())?, 0)?, inverse)
                }
                Some(found) => found,
                None => {
                    let (sorted, origins) = self.tensor().sorted_with_origins()?;
                    let runs = EqualRuns::of(&sorted)?;
                    (runs.firsts(&sorted)?, runs.numbers(&origins, self.shape())?)
                }
            };
            Ok((Self::wrap(values), Self::wrap(inverse)))
        })
    }

    /// The fields of [`UniqueAll`], in order.
    pub fn unique_all(&self) -> Result<(Self, Self, Self, Self)> {
        operation("unique_all", &[self.shape()], || {
            if let Some((values, inverse)) = self.tensor().number_by_lookup()? {
                let firsts = first_positions(&inverse, values.size())?;
                let counts = Groups::new(&inverse.lazy(), values.size()).counts()?;
                return Ok([self.tensor().flatten()?.take(&firsts, 0)?, firsts, inverse, counts]
                    .map(Self::wrap)
                    .into());
            }
            let (sorted, origins) = self.tensor().sorted_with_origins()?;
            let runs = EqualRuns::of(&sorted)?;
            let fields =
                [runs.firsts(&sorted)?, runs.firsts(&origins)?, runs.numbers(&origins, self.shape())?, runs.lengths()?];
            Ok(fields.map(Self::wrap).into())
        })
    }
}

#[duplicate_item(
    Generics      Owner       Mask           Members;
    [T: Element]  [Array<T>]  [Array<bool>]  [impl ArrayLike<T>];
    []            [DynArray]  [DynArray]     [impl DynArrayLike];
)]
impl<Generics> Owner {
    /// Whether each element equals one of `members`, which may have any shape. NaN equals nothing.
    ///
    /// # Errors
    ///
    /// `DeviceMismatch` if they are on another device.
    pub fn isin(&self, members: &Members) -> Result<Mask> {
        let members = members.evaluated()?;
        operation("isin", &[self.shape(), members.shape()], || {
            check_same_device(self.device(), members.device())?;
            self.tensor().is_in_promoted(&members.tensor()).map(Handle::from_tensor)
        })
    }
}

impl Tensor {
    /// [`Self::is_in`], for members of any type. Integers are compared exactly, even where no integer type holds both.
    fn is_in_promoted(&self, members: &Self) -> Result<Self> {
        let dtypes = [self.dtype(), members.dtype()];
        if dtypes.iter().all(|dtype| dtype.is_integer()) && Domain::INTEGER.dtype_for(&dtypes).is_err() {
            // A signed and an unsigned integer are equal if their bits are, and the sign bit is clear.
            let bits = self.cast(DType::I64)?;
            return bits.is_in(&members.cast(DType::I64)?)?.map(|is_in| is_in & bits.term().greater_equal(0.0)).eval();
        }
        let [values, members] = Domain::ANY.promote([self, members])?;
        values.is_in(&members)
    }

    /// Whether each element equals one of `members`.
    fn is_in(&self, members: &Self) -> Result<Self> {
        if members.size() == 0 {
            return Self::filled(self.device(), DType::Bool, self.shape(), 0.0);
        }
        if members.size() >= FEWEST_HASHED_MEMBERS
            && let Some(table) = self.table_of(members)?
        {
            return in_span(LOOKUP, || self.map(|x| table.position(&x).greater_equal(0.0) & !x.is_nan()).eval());
        }
        let members = members.sorted_elements()?;
        // Without the last member, every count is the position of one.
        let nearest = members.take(&members.narrow(0, 0, members.size() - 1).searchsorted(self, Side::Left)?, 0)?;
        self.map(|x| x.equal(nearest.term())).eval()
    }

    /// A hash table of `keys`, if it pays to look these elements up in one. Waits for the device.
    fn table_of(&self, keys: &Self) -> Result<Option<HashTable>> {
        let most_keys = (self.size() / LOOKUPS_PER_KEY).min(HashTable::MOST_KEYS);
        if self.dtype().is_complex() || self.size() < FEWEST_LOOKUPS || keys.size() > most_keys {
            return Ok(None);
        }
        HashTable::of(&keys.flatten()?)
    }

    /// If this is a long array with few distinct values: those, and each element's position among them. Waits for the
    /// device.
    fn number_by_lookup(&self) -> Result<Option<(Self, Self)>> {
        if self.dtype().is_complex() || self.size() < FEWEST_SAMPLED {
            return Ok(None);
        }
        let (numbers, flat) = (Self::uninit(self.device(), DType::I64, &[self.size()])?, self.flatten()?);
        // One element of each stretch, at a scrambled place, so that periodic values do not fool the sample.
        let step = (self.size() / HashTable::MOST_KEYS).next_power_of_two().max(SAMPLE_STEP);
        let place = Term::position() * Term::count(step) + scrambled(&Term::position().cast(DType::U64), step);
        let sampled = self.size() / step;
        let mut values = flat.take(&place.eval(self.device(), &[sampled])?, 0)?.unique_values()?;
        // The share of elements whose values the sample lacks is about the share of it that is distinct, or less.
        if values.size() > sampled / 4 {
            return Ok(None);
        }
        // The second round has all values.
        for _ in 0..2 {
            let Some(table) = flat.table_of(&values)? else { return Ok(None) };
            in_span(LOOKUP, || numbers.write(table.position(&flat.term())))?;
            let is_missed = numbers.map(|number| number.less(0.0));
            let missed = match is_missed.count_true()? {
                0 => {
                    let numbers = numbers.reshape(self.shape())?.spanning(IntegerRange::below(values.size()));
                    return Ok(Some((values, numbers)));
                }
                count if count > self.size() / 4 => return Ok(None),
                count => Self::uninit(self.device(), self.dtype(), &[count])?,
            };
            is_missed.compress(&flat, &missed)?;
            values = Self::concat(&[values, missed], 0)?.unique_values()?;
        }
        Ok(None)
    }

    /// Whether each value of a sorted vector, but the first, differs from the one before. The vector is not empty.
    fn changes(&self) -> Lazy {
        let pairs = self.size() - 1;
        let before = self.narrow(0, 0, pairs).term();
        self.narrow(0, 1, pairs).map(|here| here.not_equal(&before) & !before.is_nan())
    }

    /// Whether each value of a sorted vector is the first of its run. NaNs count as equal.
    pub fn run_starts(&self) -> Result<Self> {
        let starts = Self::uninit(self.device(), DType::Bool, self.shape())?;
        if self.size() > 0 {
            starts.at(0, 0).write(Term::constant(DType::Bool, 1.0))?;
            starts.narrow(0, 1, self.size() - 1).write(self.changes().term)?;
        }
        Ok(starts)
    }

    /// The distinct values, ascending. Waits for the device, to learn how many there are.
    pub fn unique_values(&self) -> Result<Self> {
        let sorted = self.sorted_elements()?;
        if sorted.size() == 0 {
            return Ok(sorted);
        }
        let changes = sorted.changes();
        let count = changes.count_true()?;
        let out = Self::uninit(self.device(), self.dtype(), &[1 + count])?;
        changes.compress(&sorted.narrow(0, 1, sorted.size() - 1), &out.narrow(0, 1, count))?;
        out.at(0, 0).write(sorted.at(0, 0).term())?;
        Ok(out)
    }
}

/// The row-major position at which each of `0..len` first occurs among `numbers`.
fn first_positions(numbers: &Tensor, len: usize) -> Result<Tensor> {
    let ends = Groups::new(&numbers.flatten()?.flip(0).lazy(), len).ends()?;
    ends.map(|end| Term::count(numbers.size()) - end.cast(DType::I64)).eval()
}

/// The runs of equal values in a sorted vector.
struct EqualRuns {
    is_start: Tensor,
    starts: Tensor,
}

impl EqualRuns {
    /// Waits for the device.
    fn of(sorted: &Tensor) -> Result<Self> {
        let is_start = in_span("runs of a sort", || sorted.run_starts())?;
        Ok(Self { starts: is_start.true_positions()?, is_start })
    }

    /// The first element of each run, from anything that lines up with the sorted axis.
    fn firsts(&self, elements: &Tensor) -> Result<Tensor> {
        elements.take(&self.starts, 0)
    }

    fn lengths(&self) -> Result<Tensor> {
        let end = Tensor::positions(self.starts.device(), 1, self.is_start.size())?;
        Tensor::concat(&[self.starts.clone(), end], 0)?.differences(0)
    }

    /// The number of each element's run, put back at the element's origin in `shape`.
    fn numbers(&self, origins: &Tensor, shape: &[usize]) -> Result<Tensor> {
        let numbers = self.is_start.map(|flag| flag.cast(DType::I64)).scan(Fold::Sum, 0)?;
        numbers.modify(|count| count - 1.0)?;
        let out = Tensor::uninit(origins.device(), DType::I64, shape)?;
        out.flatten()?.scatter_along(origins, 0, &numbers)?;
        Ok(out.spanning(IntegerRange::below(self.starts.size())))
    }
}
