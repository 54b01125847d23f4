//! The iterative solvers, judged by residuals that the host computes, and by spectra that are known in closed form.

use std::cell::Cell;
use std::f64::consts::PI;
use std::sync::Arc;

use ndkeel::sparse::dynamic::{DynCsr, cg_with, eigsh, eigsh_with, gmres_with};
use ndkeel::sparse::{FnOperator, Options, Which};
use ndkeel::{Complex64, DType, DynArray, ErrorKind, Result};

use super::{Bench, Entry, Scenario, case, product};
use crate::data::{Seed, by_precision, epsilon};
use crate::model::Tier::{Full, Quick};
use crate::model::wrappers::WrappedBackend;
use crate::model::{Verdict, ensure, expect_error};
use crate::scenarios::expect_below;
use crate::scenarios::waits::Waits;

type Solver = fn(&DynCsr, &DynArray, &Options) -> Result<(DynArray, usize, f64)>;
const CG: Solver = |a, b, options| cg_with(a, b, options);
const GMRES: Solver = |a, b, options| gmres_with(a, b, options);

pub fn all() -> Vec<Scenario> {
    let mut cases = vec![
        case(Quick, "cg/waits", DType::F32, waits),
        case(Full, "solvers/failures", DType::F32, failures),
        case(Full, "eigsh/degenerate", DType::F32, degenerate),
        case(Full, "solvers/many_restarts", DType::Complex64, many_restarts),
    ];
    for dtype in [DType::F32, DType::Complex64] {
        cases.push(case(Full, "cg", dtype, |it| systems(it, CG, 0.0)));
        cases.push(case(Full, "gmres", dtype, |it| systems(it, GMRES, 0.4)));
        cases.push(case(Full, "eigsh", dtype, modes));
    }
    cases
}

/// The five-point Laplacian on a square, with a `drift` that makes it unsymmetric. Complex entries get phases, which
/// change no eigenvalue.
fn grid(bench: &Bench, side: usize, drift: f64) -> Vec<Entry> {
    let phase = |at: usize| Complex64::cis(if bench.dtype.is_complex() { at as f64 } else { 0.0 });
    let mut entries = Vec::new();
    for i in 0..side * side {
        entries.push((i, i, 4.0.into()));
        for j in [(i % side > 0).then(|| i - 1), i.checked_sub(side)].into_iter().flatten() {
            let link = phase(i) / phase(j);
            entries.extend([(i, j, link * (drift - 1.0)), (j, i, link.conj() * (-drift - 1.0))]);
        }
    }
    entries
}

fn diagonal(values: impl IntoIterator<Item = f64>) -> Vec<Entry> {
    values.into_iter().enumerate().map(|(i, value)| (i, i, value.into())).collect()
}

fn distance(a: &[Complex64], b: &[Complex64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).norm_sqr()).sum::<f64>().sqrt()
}

fn systems(bench: &Bench, solver: Solver, drift: f64) -> Verdict {
    let (n, rtol) = (144, by_precision(bench.dtype, 1e-4, 1e-12));
    let options = Options::default().rtol(rtol);
    let solve = |entries: &[Entry], scale: f64, options: &Options| -> Verdict<(DynArray, usize)> {
        let b: Vec<_> = (0..n).map(|at| bench.whole(Seed(1).at(at)) * scale).collect();
        let (x, iterations, residual) = solver(&bench.matrix(entries, [n, n])?, &bench.array(&b, &[n])?, options)?;
        let (found, limit) =
            (distance(&product(entries, n, &bench.values(&x)?, 1), &b), rtol * distance(&b, &vec![0.0.into(); n]));
        expect_below("the residual", found, 1.1 * limit)?;
        expect_below("the error of the reported residual", (residual - found).abs(), 0.1 * limit)?;
        Ok((x, iterations))
    };
    let entries = grid(bench, 12, drift);
    let (x, iterations) = solve(&entries, 1.0, &options)?;
    expect_below("the number of iterations", iterations as f64, by_precision(bench.dtype, 60.0, 160.0))?;
    ensure!(solve(&entries, 1.0, &options.clone().start(x))?.1 == 0, "a start at the solution was not used");
    // The squares of the first two are out of range in single precision.
    for scale in [1e-25, 1e25, 0.0] {
        solve(&entries, scale, &options)?;
    }
    let negated: Vec<_> = entries.iter().map(|&(i, j, value)| (i, j, -value)).collect();
    solve(&negated, 1.0, &options.clone().basis_size(200))?;
    let three_values = solve(&diagonal((0..n).map(|i| (1 + i % 3) as f64)), 1.0, &options)?.1;
    ensure!(three_values == 3, "three distinct eigenvalues took {three_values} iterations");

    let spread = |sign: f64| diagonal((0..n).map(|i| 1.1f64.powf(sign * i as f64)));
    let inverse = bench.matrix(&spread(-1.0), [n, n])?;
    let preconditioned = solve(&spread(1.0), 1.0, &options.preconditioner(&inverse))?.1;
    ensure!(preconditioned == 1, "an exact preconditioner left {preconditioned} iterations");
    Ok(())
}

/// On an operator that is a function.
fn waits(bench: &Bench) -> Verdict {
    bench.context.with_backend(|backend| {
        let (waits, products, n) = (Arc::new(Waits::default()), Cell::new(0), 30);
        let bench = &Bench { device: &WrappedBackend::device(backend, waits.clone()), ..*bench };
        let squares: Vec<_> = (1..=n).map(|i| Complex64::from((i * i) as f64)).collect();
        let weights = bench.array(&squares, &[n])?;
        let a = FnOperator::untyped(bench.device, n, bench.dtype, |x| {
            products.set(products.get() + 1);
            (x * &weights).eval()
        });
        let (x, iterations, _) = cg_with(&a, &weights, &Options::default().rtol(1e-6))?;
        expect_below("the number of waits", waits.count() as f64, 4.0 + iterations as f64 / 10.0)?;
        expect_below("the number of products", f64::from(products.get()), iterations as f64 + 11.0)?;
        expect_below("the error", distance(&bench.values(&x)?, &vec![Complex64::ONE; n]), 3e-3)
    })
}

fn failures(bench: &Bench) -> Verdict {
    use ErrorKind::{InvalidArgument, NoConvergence, NonFinite, Shape};
    let (n, plain) = (144, Options::default);
    let (a, b) = (bench.matrix(&grid(bench, 12, 0.0), [n, n])?, bench.array(&vec![Complex64::ONE; n], &[n])?);
    let with_first = |first: f64| bench.matrix(&diagonal((0..n).map(|i| if i == 0 { first } else { 1.0 })), [n, n]);
    for solver in [CG, GMRES] {
        expect_error(solver(&a, &b, &plain().max_iterations(3)), NoConvergence)?;
        let (_, iterations, residual) = solver(&a, &b, &plain().max_iterations(3).accept_unconverged())?;
        ensure!(iterations == 3 && residual > 1.0, "{iterations} iterations left a residual of {residual}");
        let error = expect_error(solver(&a, &b, &plain().rtol(1e-12)), NoConvergence)?;
        ensure!(error.to_string().contains("stopped falling"), "a residual below rounding gives: {error}");
        expect_error(solver(&bench.matrix(&[], [n, n])?, &b, &plain()), NoConvergence)?;
        expect_error(solver(&with_first(0.0)?, &b, &plain()), NoConvergence)?;
        expect_error(solver(&with_first(f64::NAN)?, &b, &plain()), NonFinite)?;
        expect_error(solver(&a, &(&b / 0.0).eval()?, &plain()), NonFinite)?;
        expect_error(solver(&a, &b, &plain().rtol(f64::NAN)), InvalidArgument)?;
        expect_error(solver(&a, &b.expand_dims(1)?, &plain()), Shape)?;
        expect_error(solver(&bench.matrix(&[], [n, n + 1])?, &b, &plain()), Shape)?;
    }
    let shortens = FnOperator::untyped(bench.device, n, bench.dtype, |x| x.sum(0));
    expect_error(cg_with(&shortens, &b, &plain()), Shape)?;
    expect_error(eigsh(&a, 0, Which::Largest), InvalidArgument)?;
    expect_error(eigsh(&a, n + 1, Which::Largest), InvalidArgument)?;
    expect_error(eigsh(&with_first(f64::NAN)?, 1, Which::Largest), NonFinite)?;
    expect_error(eigsh_with(&a, 2, Which::Smallest, &plain().basis_size(6).max_iterations(10)), NoConvergence)?;
    expect_error(eigsh(&bench.matrix(&grid(bench, 12, 0.4), [n, n])?, 2, Which::Largest), InvalidArgument).map(drop)
}

/// A string needs over ten iterations for each of its points. SciPy's default limits allow them too.
fn many_restarts(bench: &Bench) -> Verdict {
    let n = 100;
    let links = (1..n).flat_map(|i| [(i, i - 1, -Complex64::ONE), (i - 1, i, -Complex64::ONE)]);
    let entries: Vec<_> = diagonal(vec![2.0; n]).into_iter().chain(links).collect();
    let (a, b) = (bench.matrix(&entries, [n, n])?, vec![Complex64::ONE; n]);
    let (x, iterations, _) = GMRES(&a, &bench.array(&b, &[n])?, &Options::default())?;
    ensure!(iterations > 10 * n, "{iterations} iterations do not test the limit");
    expect_below("the residual", distance(&product(&entries, n, &bench.values(&x)?, 1), &b), 1.1e-4)
}

/// The pairs must have the `wanted` values, small residuals, and orthonormal vectors.
fn expect_pairs(bench: &Bench, entries: &[Entry], n: usize, which: Which, wanted: &[f64]) -> Verdict {
    let (k, norm) = (wanted.len(), 2.0 * entries.iter().fold(0.0, |norm, it| it.2.norm().max(norm)));
    let (values, vectors) = eigsh(&bench.matrix(entries, [n, n])?, k, which)?;
    let limit = 100.0 * epsilon(bench.dtype);
    let (values, rows) = (bench.values(&values)?, bench.values(&vectors.matrix_transpose()?)?);
    ensure!(values.len() == k && vectors.shape() == [n, k], "the vectors have shape {:?}", vectors.shape());
    for (i, vector) in rows.chunks(n).enumerate() {
        expect_below(
            &format!("the error of value {i} in {values:?}"),
            (values[i].re - wanted[i]).abs(),
            limit * norm / 8.0,
        )?;
        let scaled: Vec<_> = vector.iter().map(|it| it * values[i]).collect();
        expect_below("a residual", distance(&product(entries, n, vector, 1), &scaled), limit * norm)?;
        for (j, other) in rows.chunks(n).enumerate() {
            let overlap: Complex64 = vector.iter().zip(other).map(|(a, b)| a.conj() * b).sum();
            expect_below("the loss of orthogonality", (overlap - f64::from(i == j)).norm(), limit)?;
        }
    }
    Ok(())
}

/// Most eigenvalues of a square are double.
fn modes(bench: &Bench) -> Verdict {
    let (side, n) = (14, 14 * 14);
    let wave = |k: usize| 2.0 - 2.0 * (PI * (k + 1) as f64 / (side + 1) as f64).cos();
    let mut spectrum: Vec<_> = (0..n).map(|at| wave(at / side) + wave(at % side)).collect();
    spectrum.sort_by(f64::total_cmp);
    let entries = grid(bench, side, 0.0);
    expect_pairs(bench, &entries, n, Which::Smallest, &spectrum[..6])?;
    expect_pairs(bench, &entries, n, Which::Largest, &spectrum[n - 2..])?;
    let centred = [entries, diagonal(vec![-4.0; n])].concat();
    expect_pairs(bench, &centred, n, Which::LargestMagnitude, &[spectrum[0] - 4.0, spectrum[n - 1] - 4.0])
}

fn degenerate(bench: &Bench) -> Verdict {
    let check = |n: usize, value: fn(usize) -> f64, which, wanted: &[f64]| {
        expect_pairs(bench, &diagonal((0..n).map(value)), n, which, wanted)
            .map_err(|it| it.within(format_args!("{wanted:?}")))
    };
    check(100, |_| 0.0, Which::Largest, &[0.0; 2])?;
    check(100, |_| 1.0, Which::Smallest, &[1.0; 3])?;
    check(100, |i| [5.0, 3.0].get(i).copied().unwrap_or(0.0), Which::LargestMagnitude, &[0.0, 3.0, 5.0])?;
    check(300, |i| i.saturating_sub(3) as f64, Which::Smallest, &[0.0, 0.0, 0.0, 0.0, 1.0])?;
    check(100, |i| i as f64 * 1e-25, Which::Largest, &[99e-25])?;
    check(3, |i| i as f64, Which::Largest, &[0.0, 1.0, 2.0])?;
    check(1, |_| 7.0, Which::Smallest, &[7.0])
}
