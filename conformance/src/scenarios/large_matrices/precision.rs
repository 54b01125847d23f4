//! Work that a vendor's library does on matrices large enough for tensor cores, judged on the CPU in double precision.
//!
//! TF32 errs by thousands of ε. Run these with `NVIDIA_TF32_OVERRIDE=1`, and with cuBLAS's variables for emulation.

use ndkeel::backend::Operation;
use ndkeel::{Array, Complex64, DType, Float, Result, linalg, random, s};

use crate::data::{class, epsilon, with_element};
use crate::model::Tier::Full;
use crate::model::{Context, Verdict};
use crate::scenarios::{Scenario, expect_below};

const N: usize = 512;
/// Tolerances in ε: for a product or a well-conditioned solve, and for a factorization that pivots or iterates.
const TIGHT: f64 = 64.0;
const LOOSE: f64 = 600.0;

pub(super) type Exact = Array<Complex64>;

pub fn all() -> impl Iterator<Item = Scenario> {
    macro_rules! cases {
        ($dtype:expr, $($case:ident),*) => {
            with_element!(FLOATS, $dtype, [$((stringify!($case), $case::<T> as fn(&Context) -> Verdict)),*])
        };
    }
    let dtypes: &[DType] = class!(FLOATS, list);
    dtypes.iter().flat_map(|&dtype| {
        let scenario = |(name, case)| Scenario::new(Full, format!("precision/{name}/{dtype}"), case).needs(&[dtype]);
        let cases = cases!(dtype, matmul, cholesky_and_triangles, lu, qr, eigh, svd, graded_svdvals).map(scenario);
        cases.into_iter().chain(cases!(dtype, eig).map(|eig| scenario(eig).needs_operation(Operation::Eig)))
    })
}

pub(super) fn exact<T: Float>(context: &Context, array: &Array<T>) -> Result<Exact> {
    array.to_device(&context.reference)?.cast().eval()
}

pub(super) fn expect_close<T: Float>(what: &str, got: &Exact, wanted: &Exact, limit: f64) -> Verdict {
    let error = linalg::vector_norm(&(got - wanted).eval()?, ..)?.item()? / linalg::vector_norm(wanted, ..)?.item()?;
    expect_below(&format!("the error of {what}, in ε,"), error / epsilon(T::DTYPE), limit)
}

/// Judges the product of the `factors` by a few vectors.
pub(super) fn expect_product<T: Float>(what: &str, factors: &[&Exact], wanted: &Exact, limit: f64) -> Verdict {
    let x = random::normal::<Complex64>(wanted.device(), &[wanted.shape()[wanted.shape().len() - 1], 4], 9)?;
    let got = factors.iter().rev().try_fold(x.clone(), |x, factor| factor.matmul(&x))?;
    expect_close::<T>(what, &got, &wanted.matmul(&x)?, limit)
}

pub(super) fn scale_columns(columns: &Exact, factors: &Exact) -> Result<Exact> {
    (columns * factors.expand_dims(-2)?).eval()
}

/// Positive definite matrices with eigenvalues between 1 and 5.
fn definite<T: Float>(context: &Context, shape: &[usize]) -> Result<Array<T>> {
    let (a, n) = (random::normal::<T>(&context.device, shape, 1)?, shape[shape.len() - 1]);
    let gram = a.matmul(&a.adjoint()?)?;
    ((&gram + gram.adjoint()?) * T::from_f64(0.5 / n as f64) + Array::<T>::eye(&context.device, n)?).eval()
}

fn matmul<T: Float>(context: &Context) -> Verdict {
    let shapes: [[&[usize]; 2]; 4] =
        [[&[N, N], &[N, N]], [&[16, 128, 128], &[16, 128, 128]], [&[128, 128], &[16, 128, 128]], [&[N, N], &[N, 1]]];
    shapes.into_iter().try_for_each(|[left, right]| {
        let (a, b) = (random::normal::<T>(&context.device, left, 1)?, random::normal::<T>(&context.device, right, 2)?);
        let (factors, product) = ([&exact(context, &a)?, &exact(context, &b)?], exact(context, &a.matmul(&b)?)?);
        expect_product::<T>(&format!("{left:?} by {right:?}"), &factors, &product, TIGHT)
    })
}

fn cholesky_and_triangles<T: Float>(context: &Context) -> Verdict {
    [&[N, N][..], &[12, 288, 288]].into_iter().try_for_each(|shape| {
        let (a, b) = (definite::<T>(context, shape)?, random::normal::<T>(&context.device, shape, 2)?);
        let lower = linalg::cholesky(&a)?;
        let x = exact(context, &linalg::solve_triangular(&lower, &b, linalg::Triangle::Lower)?)?;
        let lower = exact(context, &lower)?;
        expect_product::<T>("L Lᴴ", &[&lower, &lower.adjoint()?], &exact(context, &a)?, TIGHT)?;
        expect_product::<T>("L x", &[&lower, &x], &exact(context, &b)?, TIGHT)
    })
}

fn lu<T: Float>(context: &Context) -> Verdict {
    let a = random::normal::<T>(&context.device, &[N, N], 1)?;
    let found = linalg::lu(&a)?;
    let factors = [&exact(context, &found.lower()?)?, &exact(context, &found.upper()?)?];
    expect_product::<T>("L U", &factors, &exact(context, &a.take(found.rows(), 0)?)?, LOOSE)
}

fn qr<T: Float>(context: &Context) -> Verdict {
    [[N, N], [8 * N, 128]].into_iter().try_for_each(|shape| {
        let a = random::normal::<T>(&context.device, &shape, 1)?;
        let found = linalg::qr(&a)?;
        let (q, r) = (exact(context, &found.q)?, exact(context, &found.r)?);
        expect_product::<T>("Qᴴ Q", &[&q.adjoint()?, &q], &Exact::eye(q.device(), shape[1])?, LOOSE)?;
        expect_product::<T>("Q R", &[&q, &r], &exact(context, &a)?, LOOSE)
    })
}

fn eigh<T: Float>(context: &Context) -> Verdict {
    [&[N, N][..], &[16, 96, 96]].into_iter().try_for_each(|shape| {
        let a = definite::<T>(context, shape)?;
        let found = linalg::eigh(&a)?;
        let (values, vectors) = (exact(context, &found.values)?, exact(context, &found.vectors)?);
        let factors = [&scale_columns(&vectors, &values)?, &vectors.adjoint()?];
        expect_product::<T>("V Λ Vᴴ", &factors, &exact(context, &a)?, LOOSE)?;
        expect_close::<T>("the values alone", &exact(context, &linalg::eigvalsh(&a)?)?, &values, LOOSE)
    })
}

fn eig<T: Float>(context: &Context) -> Verdict {
    let a = random::normal::<T>(&context.device, &[N / 2, N / 2], 1)?;
    let found = linalg::eig(&a)?;
    let (values, vectors) = (exact(context, &found.values)?, exact(context, &found.vectors)?);
    expect_product::<T>("A V", &[&exact(context, &a)?, &vectors], &scale_columns(&vectors, &values)?, LOOSE)
}

fn svd<T: Float>(context: &Context) -> Verdict {
    let a = random::normal::<T>(&context.device, &[N, N - 64], 1)?;
    let found = linalg::svd(&a)?;
    let left = scale_columns(&exact(context, &found.u)?, &exact(context, &found.s)?)?;
    expect_product::<T>("U Σ Vᴴ", &[&left, &exact(context, &found.vh)?], &exact(context, &a)?, LOOSE)
}

/// The values fall to 10 ε, and then in the second matrix half are 0.
fn graded_svdvals<T: Float>(context: &Context) -> Verdict {
    const SIZE: usize = 200;
    let unitary = |seed| linalg::qr(&random::normal::<T>(&context.device, &[SIZE, SIZE], seed)?).map(|it| it.q);
    let falling: Vec<_> =
        (0..SIZE).map(|at| T::from_f64((10.0 * epsilon(T::DTYPE)).powf(at as f64 / SIZE as f64))).collect();
    [SIZE, SIZE / 2].into_iter().try_for_each(|rank| {
        let mut values = Array::from_slice(&context.device, &falling, &[SIZE])?;
        values.assign_slice(s![rank..], T::from_f64(0.0))?;
        let a = (unitary(1)? * &values).eval()?.matmul(&unitary(2)?)?;
        expect_close::<T>("the values", &exact(context, &linalg::svdvals(&a)?)?, &exact(context, &values)?, LOOSE)
    })
}
