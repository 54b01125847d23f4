//! Sparse matrices and iterative solvers. The host holds values of every dtype as `Complex64`.

mod files;
mod products;
mod solvers;
mod structure;

use ndkeel::sparse::dynamic::DynCsr;
use ndkeel::{Array, Complex64, DType, Device, DynArray, Result};

use super::Scenario;
use crate::data::Seed;
use crate::model::{Context, Tier, Verdict, ensure};

pub fn all() -> Vec<Scenario> {
    [structure::all, products::all, files::all, solvers::all].into_iter().flat_map(|group| group()).collect()
}

fn case(tier: Tier, name: &str, dtype: DType, body: impl Fn(&Bench) -> Verdict + Send + Sync + 'static) -> Scenario {
    let run = move |context: &Context| body(&Bench { context, device: &context.device, dtype });
    Scenario::new(tier, format!("sparse/{name}/{dtype}"), run).needs(&[dtype])
}

/// A row, a column and a value.
type Entry = (usize, usize, Complex64);

/// The device and the dtype under test.
#[derive(Clone, Copy)]
struct Bench<'a> {
    context: &'a Context,
    device: &'a Device,
    dtype: DType,
}

impl Bench<'_> {
    /// Small whole numbers, whose sums are exact in any order.
    fn whole(&self, seed: Seed) -> Complex64 {
        let part = |seed: Seed| seed.below(7) as f64 - 3.0;
        Complex64::new(part(seed), if self.dtype.is_complex() { part(seed.at(1)) } else { 0.0 })
    }

    fn array(&self, values: &[Complex64], shape: &[usize]) -> Result<DynArray> {
        let wide = Array::from_slice(&self.context.reference, values, shape)?.into_dyn();
        if self.dtype.is_complex() { wide.cast(self.dtype) } else { wide.real().cast(self.dtype) }
            .eval()?
            .to_device(self.device)
    }

    fn indices(&self, values: impl IntoIterator<Item = usize>) -> Result<DynArray> {
        let values: Vec<_> = values.into_iter().map(|value| value as i64).collect();
        Array::from_slice(self.device, &values, &[values.len()]).map(Array::into_dyn)
    }

    fn matrix(&self, entries: &[Entry], shape: [usize; 2]) -> Result<DynCsr> {
        let data = self.array(&Vec::from_iter(entries.iter().map(|it| it.2)), &[entries.len()])?;
        let (rows, columns) =
            (self.indices(entries.iter().map(|it| it.0))?, self.indices(entries.iter().map(|it| it.1))?);
        DynCsr::from_triplets(data, rows, columns, shape)
    }

    fn values(&self, array: &DynArray) -> Result<Vec<Complex64>> {
        array.to_device(&self.context.reference)?.cast(DType::Complex64).eval()?.to_vec()
    }

    fn expect(&self, what: &str, got: &DynArray, wanted: &[Complex64], shape: &[usize]) -> Verdict {
        ensure!(got.shape() == shape, "{what} has shape {:?}, wanted {shape:?}", got.shape());
        for (at, (got, wanted)) in self.values(got)?.into_iter().zip(wanted).enumerate() {
            ensure!(
                got == *wanted || got.is_nan() && wanted.is_nan(),
                "element {at} of {what} is {got}, wanted {wanted}"
            );
        }
        Ok(())
    }
}

/// The product of the matrix of `entries` with a row-major one of `n` columns.
fn product(entries: &[Entry], rows: usize, dense: &[Complex64], n: usize) -> Vec<Complex64> {
    let mut sums = vec![Complex64::ZERO; rows * n];
    for &(row, column, value) in entries {
        (0..n).for_each(|at| sums[row * n + at] += value * dense[column * n + at]);
    }
    sums
}
