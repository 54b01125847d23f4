//! Products on rows of every spread of lengths: by the backend's own method, and composed.

use std::sync::Arc;

use ndkeel::backend::job::SparseMatmul;
use ndkeel::sparse::Csr;
use ndkeel::sparse::dynamic::DynCsr;
use ndkeel::{Array, Complex64, DType, Device, DeviceInfo, Result, s};

use super::{Bench, Entry, Scenario, case, product};
use crate::data::{Seed, epsilon};
use crate::model::Tier::{Full, Huge, Quick};
use crate::model::wrappers::{DeclinesFastPaths, Guards, Interceptor, WrappedBackend};
use crate::model::{BuiltIn, Verdict, algorithms_of, ensure};
use crate::scenarios::{expect_below, expect_equal};

const TILE: usize = SparseMatmul::TILE;

pub fn all() -> Vec<Scenario> {
    let mut cases = vec![
        // One row crosses enough tiles for a warp to add their carries.
        case(Quick, "matmul/vector", DType::F32, |it| guarded(it, |it| check(it, &[3, 0, 7 * TILE, 2, 3], 1))),
        case(Quick, "matmul/matrix", DType::F32, |it| guarded(it, |it| check(it, &[3, 0, TILE, 2, 3], 12))),
        case(Full, "matmul/composed", DType::F32, |it| wrapped(it, Arc::new(DeclinesFastPaths))),
        case(Full, "matmul/small_tables", DType::F32, |it| wrapped(it, Arc::new(SmallTables))),
        case(Full, "matmul/long_row", DType::F32, long_row),
        case(Full, "matmul/views_and_nan", DType::F32, views_and_nan),
    ];
    let widths: [(DType, &[usize]); 6] = [
        (DType::F32, &[1, 2, 3, 8, 70]),
        (DType::F64, &[1, 6]),
        (DType::Complex32, &[1]),
        (DType::Complex64, &[17]),
        (DType::F16, &[1]),
        (DType::I32, &[1, 3]),
    ];
    for (dtype, n) in widths.into_iter().flat_map(|(dtype, widths)| widths.iter().map(move |&n| (dtype, n))) {
        let all_spreads = move |it: &Bench| spreads().iter().try_for_each(|lengths| check(it, lengths, n));
        cases.push(case(Full, &format!("matmul/spreads/{n}"), dtype, move |it| guarded(it, all_spreads)));
    }
    for (tier, bits) in [(Full, 16), (Huge, 31)] {
        cases.push(case(tier, &format!("entries/2^{bits}"), DType::F32, move |it| many_entries(it.device, 1 << bits)));
        cases.push(case(tier, &format!("columns/2^{bits}"), DType::F32, move |it| many_columns(it.device, 1 << bits)));
    }
    cases
}

/// The lengths of the rows of some matrices.
fn spreads() -> Vec<Vec<usize>> {
    let rows = |count: usize, length: fn(Seed) -> usize| (0..count).map(|row| length(Seed(1).at(row))).collect();
    vec![
        rows(1500, |seed| 3 + seed.below(7)),
        rows(3000, |seed| 4000 / (1 + seed.below(5000))),
        rows(9000, |seed| usize::from(seed.below(3000) == 0)),
        rows(40, |_| 224),
        rows(900, |seed| if seed.below(30) == 0 { 400 } else { 9 }),
        // Rows that end just before, at and just after the end of a tile.
        vec![TILE - 1, TILE, TILE - 2, 0, 1, 2 * TILE - 3, 0, 0],
        vec![1],
        vec![0, 0],
        vec![],
    ]
}

fn guarded(bench: &Bench, body: impl Fn(&Bench) -> Verdict) -> Verdict {
    bench.context.with_backend(|backend| {
        let guards = Arc::new(Guards::default());
        let device = &WrappedBackend::device(backend, guards.clone());
        let (verdict, used) = algorithms_of(|| body(&Bench { device, ..*bench }));
        guards.expect_untouched(&**backend).and(verdict)?;
        let is_fast = bench.dtype.is_float()
            && !bench.dtype.is_half()
            && matches!(bench.context.built_in, Some(BuiltIn::Cpu | BuiltIn::Cuda));
        ensure!(!is_fast || !used.iter().any(|name| name == "buckets of rows"), "the fast path was not taken");
        Ok(())
    })
}

/// A device whose programs cannot load from a matrix's arrays.
struct SmallTables;

impl Interceptor for SmallTables {
    fn amend_info(&self, info: &mut DeviceInfo) {
        info.program_limits.table_bytes = 1000;
    }

    fn declines_fast_paths(&self) -> bool {
        true
    }
}

fn wrapped(bench: &Bench, interceptor: Arc<dyn Interceptor>) -> Verdict {
    bench.context.with_backend(|backend| {
        let bench = &Bench { device: &WrappedBackend::device(backend, interceptor), ..*bench };
        let (verdict, used) =
            algorithms_of(|| spreads().iter().try_for_each(|it| check(bench, it, 1).and(check(bench, it, 3))));
        ensure!(used.iter().any(|name| name == "buckets of rows"), "the products used {used:?}");
        verdict
    })
}

/// A matrix with rows of these lengths, and its entries.
fn with_lengths(bench: &Bench, lengths: &[usize], value: impl Fn(Seed) -> Complex64) -> Result<(DynCsr, Vec<Entry>)> {
    let (columns, mut entries, mut offsets) = (lengths.iter().max().unwrap_or(&0) + 50, Vec::new(), vec![0]);
    for (row, &length) in lengths.iter().enumerate() {
        let (seed, step) = (Seed(2).at(row), columns / length.max(1));
        entries.extend((0..length).map(|k| (row, k * step + seed.at(k).below(step), value(seed.at(k).at(0)))));
        offsets.push(entries.len());
    }
    let data = bench.array(&Vec::from_iter(entries.iter().map(|it| it.2)), &[entries.len()])?;
    let (indices, offsets) = (bench.indices(entries.iter().map(|it| it.1))?, bench.indices(offsets)?);
    Ok((DynCsr::from_parts(data, indices, offsets, [lengths.len(), columns])?, entries))
}

fn check(bench: &Bench, lengths: &[usize], n: usize) -> Verdict {
    let (a, entries) = with_lengths(bench, lengths, |seed| bench.whole(seed))?;
    let ([rows, columns], rank) = (a.shape(), n.min(2));
    let dense: Vec<_> = (0..columns * n).map(|at| bench.whole(Seed(3).at(at))).collect();
    let got = a.matmul(bench.array(&dense, &[columns, n][..rank])?)?;
    bench.expect(&format!("the product of {a:?}"), &got, &product(&entries, rows, &dense, n), &[rows, n][..rank])
}

/// Equal terms, whose rounding errors all go one way if they are added in order.
fn long_row(bench: &Bench) -> Verdict {
    let (length, tenth) = (600 * TILE, f64::from(0.1f32));
    let (a, _) = with_lengths(bench, &[5, length, 5], |_| tenth.into())?;
    let ones = Array::<f32>::ones(bench.device, &a.shape()[1..])?.into_dyn();
    let got = bench.values(&a.matmul(&ones)?)?;
    ensure!(got == bench.values(&a.matmul(&ones)?)?, "the same product gave other bits");
    expect_below("the relative error", (got[1].re / tenth / length as f64 - 1.0).abs(), 16.0 * epsilon(bench.dtype))
}

/// The dense operand is transposed, or not aligned. Its NaNs must stay in the rows that have their columns.
fn views_and_nan(bench: &Bench) -> Verdict {
    let (a, entries) = with_lengths(bench, &spreads()[0], |seed| bench.whole(seed))?;
    let [rows, columns] = a.shape();
    let mut dense: Vec<_> = (0..1 + 4 * columns).map(|at| bench.whole(Seed(4).at(at))).collect();
    (dense[1], dense[4 * columns]) = (f64::NAN.into(), f64::NAN.into());
    let shifted = bench.array(&dense, &[dense.len()])?.slice(s![1..])?.reshape(&[columns, 4])?;
    let wanted = product(&entries, rows, &dense[1..], 4);
    bench.expect("the product", &a.matmul(&shifted)?, &wanted, &[rows, 4])?;
    let transposed = shifted.matrix_transpose()?.copy()?.matrix_transpose()?;
    bench.expect("the product with a view", &a.matmul(transposed)?, &wanted, &[rows, 4])?;
    let first: Vec<_> = wanted.into_iter().step_by(4).collect();
    bench.expect("the product with a column", &a.matmul(shifted.slice(s![.., 0])?)?, &first, &[rows])
}

/// Rows of one length, which can be checked as a dense array.
fn many_entries(device: &Device, entries: usize) -> Verdict {
    const LENGTH: i32 = 1000;
    let rows = entries / LENGTH as usize + 9;
    let row = Array::<i64>::arange(device, 0, rows as i64, 1)?.cast::<i32>().eval()?.expand_dims(1)?;
    let place = Array::<i32>::arange(device, 0, LENGTH, 1)?;
    let (values, columns) = (((&row + &place) % 11).cast::<f32>(), &place * 3 + &row % 3);
    let offsets = (Array::<i64>::arange(device, 0, rows as i64 + 1, 1)? * i64::from(LENGTH)).eval()?.into_dyn();
    let (data, indices) = (values.eval()?.flatten()?.into_dyn(), columns.eval()?.flatten()?.into_dyn());
    let a = DynCsr::from_parts(data, indices, offsets, [rows, 3 * LENGTH as usize])?.into_typed::<f32>()?;
    let got = a.matmul((Array::<i32>::arange(device, 0, 3 * LENGTH, 1)? % 7).cast::<f32>())?;
    expect_equal(&got, &(values * (columns % 7).cast::<f32>()).sum(1)?, 0)
}

fn many_columns(device: &Device, columns: usize) -> Verdict {
    let (vector, last) = (|values: [i64; 3]| Array::from_slice(device, &values, &[3]), columns as i64 + 4);
    let data = vector([1, 2, 3])?.cast::<f32>();
    let a = Csr::from_triplets(data, vector([0, 1, 1])?, vector([last, 4, last - 1])?, [2, columns + 5])?;
    let mut dense = Array::<f32>::ones(device, &[columns + 5])?;
    dense.assign_slice(s![-2..], Array::from_slice(device, &[10.0f32, 100.0], &[2])?)?;
    expect_equal(&a.matmul(&dense)?, &Array::from_slice(device, &[100.0, 32.0], &[2])?, 0)
}
