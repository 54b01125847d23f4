//! Products with short sides, each of which has a method of its own. Small whole numbers make every sum exact.

use ndkeel::{Array, DType, Device, RealFloat, Result, s};

use super::Scenario;
use super::hard_products::is_hopper;
use crate::model::Tier::{self, Full, Quick};
use crate::model::{BuiltIn, Context, Verdict, algorithms_of, ensure};

const IN_PARTS: &str = "product in parts";
const BY_ELEMENT: &str = "matmul.cu";
const SMALL: &str = "small/matmul.cu";
const TALL: &str = "thin/tall.cu";
const DEEP: &str = "thin/deep.cu";
const BY_ROW: &str = "product/rows.cu";
const SHALLOW: &str = "product/shallow.cu";
/// Only on Hopper.
const DOUBLES: &str = "product/doubles.cu";

/// How a factor lies in memory.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Stored {
    Rows,
    Columns,
    /// By rows, with a gap after each.
    Spaced,
    /// By rows, once for the whole batch.
    Shared,
}
use Stored::{Columns, Rows, Shared, Spaced};

#[derive(Clone, Copy)]
struct Product {
    /// `[batch, m, k, n]`
    sizes: [usize; 4],
    factors: [Stored; 2],
    is_cut: bool,
    /// CUDA's kernel in single precision, if it has one of its own.
    kernel: Option<&'static str>,
}

pub fn all() -> Vec<Scenario> {
    let whole = |sizes, factors, kernel| Product { sizes, factors, is_cut: false, kernel: Some(kernel) };
    let cut = |sizes, factors, kernel| Product { sizes, factors, is_cut: true, kernel };
    let products: [(Tier, Product); _] = [
        (Quick, whole([500, 6, 6, 1], [Shared, Rows], BY_ELEMENT)),
        (Quick, whole([300, 16, 16, 16], [Rows, Columns], SMALL)),
        (Full, whole([25_000, 5, 9, 1], [Spaced, Rows], SMALL)),
        (Quick, whole([3, 3001, 16, 8], [Rows, Columns], TALL)),
        (Full, whole([2, 8200, 5, 13], [Columns, Shared], TALL)),
        (Full, whole([8200, 6, 31, 1], [Rows, Shared], TALL)),
        (Full, whole([8200, 7, 30, 1], [Shared, Rows], TALL)),
        (Full, whole([1, 3, 3, 120_001], [Rows, Spaced], TALL)),
        (Full, whole([2, 12, 20, 4100], [Spaced, Columns], TALL)),
        (Quick, whole([33, 5, 301, 3], [Columns, Spaced], DEEP)),
        (Full, whole([770, 2, 515, 2], [Rows, Columns], DEEP)),
        (Quick, whole([17_000, 4, 4, 4], [Rows, Rows], BY_ROW)),
        (Full, whole([25_001, 3, 5, 3], [Rows, Rows], BY_ROW)),
        (Quick, whole([1, 1030, 5, 1025], [Rows, Columns], SHALLOW)),
        (Full, whole([7, 500, 13, 383], [Columns, Shared], SHALLOW)),
        (Quick, whole([1, 516, 512, 5], [Rows, Rows], DOUBLES)),
        (Full, whole([1, 16, 2000, 260], [Columns, Rows], DOUBLES)),
        (Full, whole([3, 1001, 101, 19], [Columns, Shared], DOUBLES)),
        (Full, whole([2, 31, 333, 515], [Shared, Columns], DOUBLES)),
        (Full, whole([1, 2, 30_001, 130], [Rows, Spaced], DOUBLES)),
        (Full, whole([1, 70_000, 36, 12], [Spaced, Columns], DOUBLES)),
        // The parts of the whole batch are one job; are a job for each matrix; and leave a rest.
        (Quick, cut([3, 5, 7200, 3], [Columns, Rows], Some(DEEP))),
        (Full, cut([2, 8, 8192, 16], [Rows, Rows], Some(DEEP))),
        (Full, cut([1, 16, 9001, 16], [Columns, Rows], Some(DEEP))),
        (Quick, cut([3, 5, 4099, 3], [Columns, Rows], None)),
        // The parts are fewer than the matrices.
        (Full, cut([8, 33, 4101, 33], [Columns, Rows], None)),
    ];
    let scenarios = |(tier, product): (Tier, Product)| {
        let name = |dtype| format!("thin_products/{:?}/{:?}/{dtype}", product.sizes, product.factors).replace(' ', "");
        [
            Scenario::new(tier, name(DType::F32), move |context| product.check::<f32>(context)),
            Scenario::new(Full, name(DType::F64), move |context| product.check::<f64>(context)).needs(&[DType::F64]),
        ]
    };
    products.into_iter().flat_map(scenarios).collect()
}

impl Product {
    fn check<T: RealFloat + PartialEq>(self, context: &Context) -> Verdict {
        let ([batch, m, k, n], [left, right]) = (self.sizes, self.factors);
        let ((a, a_values), (b, b_values)) =
            (factor::<T>(&context.device, [batch, m, k], left)?, factor::<T>(&context.device, [batch, k, n], right)?);
        let (product, used) = algorithms_of(|| a.matmul(&b));
        let (product, uses) = (product?, |name: &str| used.iter().any(|it| it == name));
        ensure!(product.shape() == [batch, m, n], "the shape is {:?}", product.shape());
        for (at, got) in product.to_vec()?.into_iter().enumerate() {
            let (row, column) = (at / n * k, at / (m * n) * k * n + at % n);
            let wanted: f64 = (0..k).map(|inner| a_values[row + inner] * b_values[column + inner * n]).sum();
            ensure!(got == T::from_f64(wanted), "element {at} is {got:?}, wanted {wanted}");
        }
        ensure!(uses(IN_PARTS) == self.is_cut, "the product used {used:?}");
        let kernel = self.kernel.filter(|_| context.built_in == Some(BuiltIn::Cuda) && T::DTYPE == DType::F32);
        let kernel = kernel.filter(|&kernel| kernel != DOUBLES || is_hopper(context));
        ensure!(kernel.is_none_or(uses), "the product used {used:?}, wanted {kernel:?}");
        Ok(())
    }
}

/// The matrices, and their elements in row-major order.
fn factor<T: RealFloat>(device: &Device, shape: [usize; 3], stored: Stored) -> Result<(Array<T>, Vec<f64>)> {
    let [count, rows, columns] = shape;
    let distinct = if stored == Shared { 1 } else { count };
    let value = |at: u64| ((at + rows as u64).pow(2) % 1009 % 7) as f64 - 3.0;
    let values: Vec<f64> = (0..(distinct * rows * columns) as u64).map(value).collect();
    let elements: Vec<T> = values.iter().copied().map(T::from_f64).collect();
    let dense = Array::from_slice(device, &elements, &[distinct, rows, columns])?;
    let array = match stored {
        Rows | Shared => dense,
        Columns => dense.matrix_transpose()?.flatten()?.reshape(&[count, columns, rows])?.matrix_transpose()?,
        Spaced => Array::concat(&[&dense, &dense.slice(s![.., .., ..1])?], 2)?.slice(s![.., .., ..columns])?,
    };
    Ok((array, values.repeat(count / distinct)))
}
