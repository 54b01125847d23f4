//! Products in single precision, on data that is hard for a method that scales and splits numbers for tensor cores.
//!
//! Each is compared with a plain sum of fused multiply-adds. Where that is exact, the product must be too.

use ndkeel::{Array, Complex32, Complex64, DType, Device, Float, Result, random};

use super::{Scenario, expect_below};
use crate::model::Tier::{Full, Quick};
use crate::model::{BuiltIn, Context, Verdict, algorithms_of, ensure};

const HALVES: &str = "product/halves.cu";
/// `[batch, m, k, n]`
const USUAL: [usize; 4] = [1, 1280, 512, 1280];

/// An element, from its row of the left factor or column of the right one, its place in that, and a normal number.
type Rule = fn(usize, usize, f32) -> f32;

const NORMAL: Rule = |_, _, x| x;
const POSITIVE: Rule = |_, _, x| x.abs();
const HEAVY_TAILED: Rule = |_, _, x| (2.0 * x).exp();
const SCALED_LINES: Rule = |line, _, x| x * power(line * 7 % 101, 50);
const PERMUTATION: Rule = |line, term, _| f32::from(line * 37 % 128 == term);
const ALTERNATING: Rule = |_, term, x| if term % 2 == 0 { x + 1000.0 } else { x - 1000.0 };
const GIANT_AT_THE_END: Rule = |_, term, x| x * if term == 511 { 1e4 } else { 1.0 };
const TRIANGULAR: Rule = |line, term, x| if term <= line { x } else { 0.0 };

fn power(exponent: usize, less: u8) -> f32 {
    (exponent as f32 - f32::from(less)).exp2()
}

const DATA: [(&str, [Rule; 2]); 17] = [
    ("positive", [POSITIVE; 2]),
    ("heavy_tailed", [HEAVY_TAILED; 2]),
    ("constant", [|line, _, _| 0.1 + line as f32, |line, _, _| 0.7 + line as f32]),
    ("scaled_lines", [SCALED_LINES; 2]),
    ("huge_by_subnormal", [|_, _, x| x * power(124, 0), |_, _, x| x * power(0, 132)]),
    ("subnormal_results", [|_, _, x| x * power(0, 68); 2]),
    ("scaled_terms", [|_, term, x| x * power(term % 81, 40), |_, term, x| x / power(term % 81, 40)]),
    ("giant_meets_zero", [|_, term, x| x * if term == 3 { 1e8 } else { 1.0 }, |_, term, x| x * f32::from(term != 3)]),
    ("one_tiny_term", [|_, term, x| x * if term == 3 { 1e-12 } else { 1.0 }, NORMAL]),
    ("cancelling", [|_, term, x| if term < 256 { x + 1000.0 } else { x - 1000.0 }, |_, _, x| 1000.0 + x]),
    ("giant_in_the_middle", [|_, term, x| x * if term == 256 { 1e4 } else { 1.0 }, NORMAL]),
    ("permuted_rows", [PERMUTATION, HEAVY_TAILED]),
    ("permuted_columns", [SCALED_LINES, PERMUTATION]),
    ("diagonal", [NORMAL, |line, term, x| if line % 128 == term { x } else { 0.0 }]),
    ("triangular", [TRIANGULAR; 2]),
    ("integers", [|_, _, x| (3000.0 * x).round(), |_, _, x| x.round()]),
    (
        "not_finite",
        [
            |line, term, x| if [line, term] == [7, 9] { f32::NAN } else { x * f32::from(line != 14) },
            |line, term, x| if line % 200 == 10 && term == 2 { f32::INFINITY } else { x },
        ],
    ),
];

#[derive(Clone, Copy)]
struct Product {
    sizes: [usize; 4],
    rules: [Rule; 2],
    /// Whether the terms of each factor's lines are adjacent in memory.
    along_terms: [bool; 2],
    /// Whether the whole batch has one left factor.
    is_shared: bool,
    /// The error that is allowed, in units of 2⁻²⁴, where the plain sum happens to do better.
    allowed: f64,
}

pub fn all() -> Vec<Scenario> {
    let usual =
        Product { sizes: USUAL, rules: [NORMAL; 2], along_terms: [true, false], is_shared: false, allowed: 0.0 };
    // Some tiles of each are trusted to half precision, and some are not.
    let mixed =
        |sizes, along_terms, is_shared| Product { sizes, rules: [TRIANGULAR; 2], along_terms, is_shared, ..usual };
    let shapes = [
        ("odd", mixed([2, 1001, 515, 999], [true, false], false)),
        ("shared", mixed([12, 400, 260, 520], [false, true], true)),
        ("in_parts", Product { sizes: [2, 260, 9000, 380], is_shared: true, ..usual }),
        ("short_sums", Product { sizes: [1, 2048, 128, 2048], ..usual }),
        // These suit the plain sum's order: its partial sums stay small until the end.
        ("alternating", Product { rules: [ALTERNATING, |_, _, x| 1000.0 + x], allowed: 1.0, ..usual }),
        ("giant_at_the_end", Product { rules: [GIANT_AT_THE_END, NORMAL], allowed: 16.0, ..usual }),
    ];
    let real = |tier, name, product: Product| {
        Scenario::new(tier, format!("hard_products/{name}/f32"), move |context| product.check(context, |z| z.re))
    };
    let complex = |(name, product): (_, Product)| {
        Scenario::new(Full, format!("hard_products/{name}/Complex32"), move |context| product.check(context, |z| z))
    };
    let mut all = vec![real(Quick, "normal", usual)];
    all.extend(DATA.map(|(name, rules)| real(Full, name, Product { rules, ..usual })));
    all.extend(shapes.map(|(name, product)| real(Full, name, product)));
    all.extend([("normal", usual), shapes[0], shapes[1], shapes[2]].map(complex));
    all.push(Scenario::new(Full, "hard_products/any_budget", |it| it.with_own_device(|device| any_budget(it, device))));
    all
}

/// The sizes are those from which CUDA uses tensor cores. Other backends have no such threshold, and take less.
fn sized_for(context: &Context, [batch, m, k, n]: [usize; 4]) -> [usize; 4] {
    if context.built_in == Some(BuiltIn::Cuda) { [batch, m, k, n] } else { [batch.min(2), m / 16, k, n / 16] }
}

/// Whether the device is one whose products must run on tensor cores.
pub(super) fn is_hopper(context: &Context) -> bool {
    let description = &context.device.info().description;
    context.built_in == Some(BuiltIn::Cuda) && ["H100", "H200"].iter().any(|name| description.contains(name))
}

impl Product {
    fn check<T: Float>(self, context: &Context, element: fn(Complex32) -> T) -> Verdict {
        let [batch, m, k, n] = sized_for(context, self.sizes);
        let distinct = if self.is_shared { 1 } else { batch };
        let (a, left) = self.factor(context, 0, [distinct, m, k], element)?;
        let (b, right) = self.factor(context, 1, [batch, n, k], element)?;
        let (product, used) = algorithms_of(|| a.matmul(&b.matrix_transpose()?));
        let (got, is_split) = (product?.cast::<Complex32>().eval()?.to_vec()?, used.iter().any(|it| it == HALVES));
        ensure!(is_split || !is_hopper(context), "the product used {used:?}");

        // The sums of squares and the largest of the errors, relative to the sum of the terms' sizes.
        let (mut squares, mut largest) = ([0.0; 2], [0f64; 2]);
        let sample = |len: usize, step| (0..len).step_by(step).chain([len - 1]);
        for (row, column) in sample(batch * m, 7).flat_map(|row| sample(n, 5).map(move |column| (row, column))) {
            let terms = left[row % (distinct * m) * k..][..k].iter().zip(&right[(row / m * n + column) * k..]);
            let (mut exact, mut plain, mut size) = (Complex64::ZERO, Complex32::ZERO, f64::from(f32::MIN_POSITIVE));
            for (&x, &y) in terms {
                plain.re = (-x.im).mul_add(y.im, x.re.mul_add(y.re, plain.re));
                plain.im = x.im.mul_add(y.re, x.re.mul_add(y.im, plain.im));
                (exact, size) = (exact + widen(x) * widen(y), size + (widen(x) * widen(y)).l1_norm());
            }
            let got = got[row * n + column];
            if !exact.re.is_finite() {
                let agree = got.re == plain.re || (got.re.is_nan() && plain.re.is_nan());
                ensure!(agree, "element [{row}, {column}] is {got}, wanted {plain}");
                continue;
            }
            for (which, value) in [got, plain].into_iter().enumerate() {
                let error = (widen(value) - exact).norm() / size;
                ensure!(error.is_finite(), "element [{row}, {column}] is {value}, wanted {exact}");
                (squares[which], largest[which]) = (squares[which] + error * error, largest[which].max(error));
            }
        }
        if largest[0] <= self.allowed * f64::from(f32::EPSILON) / 2.0 {
            return Ok(());
        }
        // Another order of plain sums, or products that are not fused, may do somewhat worse.
        let slack = if is_split { 1.0 } else { 4.0 };
        expect_below("the typical error", squares[0].sqrt(), slack * squares[1].sqrt())?;
        expect_below("the largest error", largest[0], slack * largest[1])
    }

    /// Matrices whose rows are the lines of one factor, and their elements in row-major order.
    fn factor<T: Float>(
        &self,
        context: &Context,
        side: usize,
        shape @ [count, lines, k]: [usize; 3],
        element: fn(Complex32) -> T,
    ) -> Result<(Array<T>, Vec<Complex32>)> {
        let noise = random::normal::<f32>(&context.reference, &[count * lines * k, 2], side as u64)?.to_vec()?;
        let value = |at: usize| {
            let part = |which: usize| self.rules[side](at / k % lines, at % k, noise[2 * at + which]);
            Complex32::new(part(0), if T::DTYPE == DType::F32 { 0.0 } else { part(1) })
        };
        let values: Vec<_> = (0..count * lines * k).map(value).collect();
        let elements: Vec<_> = values.iter().copied().map(element).collect();
        let mut array = Array::from_slice(&context.device, &elements, &shape)?;
        if !self.along_terms[side] {
            array = array.matrix_transpose()?.flatten()?.reshape(&[count, k, lines])?.matrix_transpose()?;
        }
        Ok((array, values))
    }
}

fn widen(z: Complex32) -> Complex64 {
    Complex64::new(z.re.into(), z.im.into())
}

/// On CUDA a product needs no memory but its result's, and one that is made in blocks keeps its bits. A product with
/// its own transpose is symmetric.
fn any_budget(context: &Context, device: &Device) -> Verdict {
    let [_, n, k, _] = sized_for(context, [1, 3000, 1024, 3000]);
    let a = random::normal::<f32>(device, &[n, k], 1)?;
    let product = || algorithms_of(|| a.matmul(&a.matrix_transpose()?)?.to_vec());
    let wanted = product().0?;
    ensure!(product().0? == wanted, "a second product differs from the first");
    if !is_hopper(context) {
        return Ok(());
    }
    ensure!((0..n * n).all(|at| wanted[at] == wanted[at % n * n + at / n]), "the product is not symmetric");
    for (spare, blocks) in [(44 << 20, 2..usize::MAX), (1 << 20, 0..1)] {
        device.set_memory_budget(device.memory().in_use + (4 * n * n + spare) as u64)?;
        let (got, used) = product();
        ensure!(blocks.contains(&used.iter().filter(|it| *it == HALVES).count()), "the product used {used:?}");
        let limit = if blocks.start > 0 { 0.0 } else { 1e-5 * k as f32 };
        let is_near = got?.iter().zip(&wanted).all(|(got, wanted)| (got - wanted).abs() <= limit);
        ensure!(is_near, "the product changed with {spare} bytes to spare");
    }
    Ok(())
}
