//! QR and the SVD by products, on matrices whose Gram matrices have lost their small values.

use std::sync::Arc;

use ndkeel::{Array, Complex32, Complex64, Device, Float, Result, linalg, random, s};

use super::precision::{Exact, exact, expect_close, expect_product, scale_columns};
use crate::data::epsilon;
use crate::model::BuiltIn::{Cuda, Wgpu};
use crate::model::Tier::{self, Full, Quick};
use crate::model::wrappers::{Overwrites, PrefersProducts, WrappedBackend};
use crate::model::{Context, Verdict, algorithms_of, ensure};
use crate::scenarios::{Scenario, expect_all};

const LEVEL: &str = "eigh of the Gram matrix";
const SHIFT: &str = "shifted CholeskyQR";
const REFLECTIONS: &str = "Householder QR";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Values {
    Random,
    /// Falling evenly, by so many times the digits of the dtype.
    Falling(f64),
    /// Two multiple values, far apart.
    Steps,
    /// One value is a thousand times the others.
    Dominant,
    RankThree,
    /// Columns of zeros, and two equal ones.
    Holes,
}

use Values::{Dominant, Falling, Holes, Random, RankThree, Steps};

const ALL: &[Values] = &[Random, Falling(0.4), Falling(1.2), Steps, Dominant, RankThree, Holes];

pub fn all() -> Vec<Scenario> {
    vec![
        case::<f64>(Quick, &[4096, 16], &[Falling(1.2), Dominant], true),
        case::<f64>(Full, &[2, 2048, 32], ALL, true),
        case::<Complex64>(Full, &[4096, 16], &[Falling(0.4), Dominant], true),
        case::<Complex32>(Full, &[1700, 40], ALL, true),
        case::<f32>(Full, &[3, 50, 40], ALL, true),
        // These are large enough for CUDA to choose the products itself.
        case::<f64>(Full, &[800, 384], &[Falling(0.4), Falling(1.2)], false),
        case::<f32>(Full, &[800, 384], &[RankThree, Holes], false),
        case::<Complex64>(Full, &[4, 120, 100], ALL, false),
        Scenario::new(Full, "ill_conditioned/svd_outlives_eigh", svd_outlives_eigh),
        Scenario::new(Full, "ill_conditioned/extremes", extremes),
    ]
}

fn case<T: Float>(tier: Tier, shape: &'static [usize], kinds: &'static [Values], is_forced: bool) -> Scenario {
    let run = move |context: &Context| {
        let on = |device: &Device, by_products| {
            kinds.iter().try_for_each(|&kind| {
                let a = matrices::<T>(&context.reference, shape, kind)?.to_device(device)?;
                check(context, &a, kind, by_products).map_err(|it| it.within(format!("{kind:?}")))
            })
        };
        // wgpu never chooses this route, and would take long to compile it.
        if !is_forced || context.built_in == Some(Wgpu) {
            // On most cards, only single precision has products that are cheap enough for QR.
            let is_cuda = context.built_in == Some(Cuda);
            return on(&context.device, [is_cuda && T::DTYPE != T::DTYPE.double(), is_cuda]);
        }
        context.with_backend(|backend| on(&WrappedBackend::device(backend, Arc::new(PrefersProducts)), [true; 2]))
    };
    let sides = shape.iter().map(usize::to_string).collect::<Vec<_>>().join("x");
    Scenario::new(tier, format!("ill_conditioned/{}/{sides}", T::DTYPE), run).needs(&[T::DTYPE])
}

fn matrices<T: Float>(cpu: &Device, shape: &[usize], kind: Values) -> Result<Array<T>> {
    let (mut a, n, epsilon) = (random::normal::<T>(cpu, shape, 1)?, shape[shape.len() - 1], epsilon(T::DTYPE));
    let size = |j: usize| match kind {
        Falling(digits) => epsilon.powf(digits * j as f64 / n as f64),
        Steps => epsilon.powf(0.3 * f64::from(j > 2)),
        Dominant => 1e-3f64.powi((j > 0).into()),
        RankThree => f64::from(j < 3),
        Holes => f64::from(j % 7 != 2),
        Random => 1.0,
    };
    let sizes: Vec<_> = (0..n).map(|j| T::from_f64(size(j))).collect();
    if kind == Steps {
        a = linalg::qr(&a)?.q;
    }
    let scaled = (a * Array::from_slice(cpu, &sizes, &[n])?).eval()?;
    if kind != Holes {
        return scaled.matmul(&linalg::qr(&random::normal::<T>(cpu, &[n, n], 2)?)?.q);
    }
    let mut columns = scaled.moveaxis(-1, 0)?;
    columns.assign_slice(s![3], columns.slice(s![1])?)?;
    columns.moveaxis(0, -1)
}

/// `by_products` says whether the QR, if it is large enough, and the SVD must take that route.
fn check<T: Float>(context: &Context, a: &Array<T>, kind: Values, by_products: [bool; 2]) -> Verdict {
    let (wanted, n) = (exact(context, a)?, a.shape()[a.shape().len() - 1]);
    let limit = 10.0 * (8.0 + (n as f64).sqrt());
    let identity =
        Exact::eye(&context.reference, n)?.broadcast_to(&[&a.shape()[..a.shape().len() - 2], &[n, n]].concat())?;
    let orthonormal = |what, x: &Exact| expect_product::<T>(what, &[&x.adjoint()?, x], &identity, limit);
    let count = |used: &[String], name: &str| used.iter().filter(|it| *it == name).count();

    let (qr, used) = algorithms_of(|| linalg::qr(a));
    let qr = qr?;
    let (q, r) = (exact(context, &qr.q)?, exact(context, &qr.r)?);
    orthonormal("Qᴴ Q", &q)?;
    expect_product::<T>("Q R", &[&q, &r.triu(0)?], &wanted, limit)?;
    if by_products[0] && a.size() >= 1 << 16 {
        let is_shifted = count(&used, SHIFT) > 0 || !matches!(kind, Falling(1.0..) | RankThree | Holes);
        ensure!(is_shifted && count(&used, REFLECTIONS) == 0, "the QR used {used:?}");
    }

    let (svd, used) = algorithms_of(|| linalg::svd(a));
    let svd = svd?;
    let (u, s, vh) = (exact(context, &svd.u)?, exact(context, &svd.s)?, exact(context, &svd.vh)?);
    orthonormal("Uᴴ U", &u)?;
    orthonormal("V Vᴴ", &vh)?;
    expect_product::<T>("U Σ Vᴴ", &[&scale_columns(&u, &s)?, &vh], &wanted, limit)?;
    let values = exact(context, &linalg::svdvals(&wanted)?)?;
    expect_close::<T>("the values", &s, &values, limit)?;
    expect_close::<T>("the values alone", &exact(context, &linalg::svdvals(a)?)?, &values, limit)?;
    // In double precision, small rotations finish what one `eigh` leaves of a mild spread.
    let most = if matches!(kind, Random | Dominant) && T::DTYPE == T::DTYPE.double() { 1 } else { 5 };
    ensure!(!by_products[1] || (1..=most).contains(&count(&used, LEVEL)), "the SVD used {used:?}");
    Ok(())
}

/// Multiples of one matrix: by NaN, by zero, and by factors whose squares are out of range.
fn extremes(context: &Context) -> Verdict {
    context.with_backend(|backend| {
        let device = WrappedBackend::device(backend, Arc::new(PrefersProducts));
        let plain = matrices::<f32>(&context.reference, &[60, 50], Falling(0.6))?;
        let factors = [1.0, f32::NAN, 0.0, 2f32.powi(120), 2f32.powi(-100)];
        let batch = (Array::from_slice(&context.reference, &factors, &[5, 1, 1])? * &plain).eval()?;
        let found = linalg::svd_each(&batch.to_device(&device)?)?;
        let ok = found.ok.to_vec()?;
        ensure!(ok == [true, false, true, true, true], "the matrices that succeeded are {ok:?}");
        let linalg::Svd { u, s, vh, .. } = found.value;
        for (index, factor) in factors.into_iter().enumerate() {
            let [u, s, vh] = [&u, &s, &vh].map(|x| exact(context, &x.slice(s![index])?));
            let (u, s, vh) = (u?, s?, vh?);
            if factor.is_nan() {
                let is_nan = |x: &Exact| x.to_vec().is_ok_and(|x| x.iter().all(|x| x.is_nan()));
                ensure!([&u, &s, &vh].into_iter().all(is_nan), "a failed matrix has results");
                continue;
            }
            expect_product::<f32>("Uᴴ U", &[&u.adjoint()?, &u], &Exact::eye(&context.reference, 50)?, 150.0)?;
            if factor == 0.0 {
                expect_all(&s, Complex64::ZERO)?;
            } else {
                let wanted = exact(context, &batch.slice(s![index])?)?;
                expect_product::<f32>("U Σ Vᴴ", &[&scale_columns(&u, &s)?, &vh], &wanted, 150.0)?;
            }
        }
        Ok(())
    })
}

fn svd_outlives_eigh(context: &Context) -> Verdict {
    context.with_backend(|backend| {
        let device = WrappedBackend::device(backend, Arc::new(Overwrites::EighStatus));
        check(context, &random::normal::<f32>(&device, &[2, 60, 50], 1)?, Random, [true; 2])
    })
}
