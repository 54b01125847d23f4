//! Conversions, transposes, scaling and sums, against a map of entries on the host; and malformed structures.

use std::collections::BTreeMap;

use ndkeel::sparse::Csr;
use ndkeel::sparse::dynamic::DynCsr;
use ndkeel::{Array, Complex64, DType, ErrorKind, KeepDims};

use super::{Bench, Entry, Scenario, case};
use crate::data::Seed;
use crate::model::Tier::{Full, Quick};
use crate::model::{Verdict, ensure, expect_error};

pub fn all() -> Vec<Scenario> {
    let mut cases = vec![
        case(Quick, "malformed", DType::F32, malformed),
        case(Full, "wide", DType::F32, |it| conversions(it, [5, 1 << 40], 60)),
        case(Full, "graph", DType::Bool, graph),
    ];
    for dtype in [DType::F32, DType::Complex64, DType::I16] {
        let shapes = [([40, 30], 700), ([300, 500], 4000), ([1, 1], 3), ([3, 4], 0), ([0, 2], 0), ([2, 0], 0)];
        cases.push(case(Full, "structure", dtype, move |it| {
            shapes
                .into_iter()
                .try_for_each(|(shape, count)| conversions(it, shape, count).and(arithmetic(it, shape, count)))
        }));
    }
    cases
}

/// Entries in no order, of which some share a place and some are zeros.
fn scattered(bench: &Bench, [rows, columns]: [usize; 2], count: usize, seed: u64) -> Vec<Entry> {
    let place = |k: usize| Seed(seed).at(k % (count - count / 8));
    (0..count).map(|k| (place(k).below(rows), place(k).at(0).below(columns), bench.whole(Seed(!seed).at(k)))).collect()
}

fn merged(entries: impl IntoIterator<Item = Entry>) -> Vec<Entry> {
    let mut sums = BTreeMap::<_, Complex64>::new();
    entries.into_iter().for_each(|(row, column, value)| *sums.entry((row, column)).or_default() += value);
    sums.into_iter().map(|((row, column), value)| (row, column, value)).collect()
}

fn nonzero(entries: Vec<Entry>) -> Vec<Entry> {
    entries.into_iter().filter(|entry| entry.2 != Complex64::ZERO).collect()
}

fn expect_entries(bench: &Bench, what: &str, got: &DynCsr, wanted: &[Entry], shape: [usize; 2]) -> Verdict {
    ensure!((got.shape(), got.dtype()) == (shape, bench.dtype), "{what} is {got:?}, wanted shape {shape:?}");
    let (data, rows, columns) = got.to_triplets()?;
    let part = |of: fn(&Entry) -> Complex64| wanted.iter().map(of).collect::<Vec<_>>();
    bench.expect(&format!("the rows of {what}"), &rows, &part(|it| (it.0 as f64).into()), &[wanted.len()])?;
    bench.expect(&format!("the columns of {what}"), &columns, &part(|it| (it.1 as f64).into()), &[wanted.len()])?;
    bench.expect(&format!("the data of {what}"), &data, &part(|it| it.2), &[wanted.len()])
}

fn conversions(bench: &Bench, shape: [usize; 2], count: usize) -> Verdict {
    let mut entries = scattered(bench, shape, count, 1);
    let (a, wanted) = (bench.matrix(&entries, shape)?, merged(entries.clone()));
    expect_entries(bench, "from_triplets", &a, &wanted, shape)?;
    expect_entries(
        bench,
        "from_parts",
        &DynCsr::from_parts(a.data(), a.indices()?, a.indptr(), shape)?,
        &wanted,
        shape,
    )?;
    expect_entries(bench, "to_device", &a.to_device(&bench.context.reference)?, &wanted, shape)?;
    expect_entries(bench, "eliminate_zeros", &a.eliminate_zeros()?, &nonzero(wanted.clone()), shape)?;

    entries.sort_by_key(|entry| entry.0);
    let data = bench.array(&Vec::from_iter(entries.iter().map(|it| it.2)), &[count])?;
    let offsets = bench.indices((0..=shape[0]).map(|row| entries.partition_point(|it| it.0 < row)))?;
    let unsorted = DynCsr::from_parts(data, bench.indices(entries.iter().map(|it| it.1))?, offsets, shape)?;
    expect_entries(bench, "from_parts of unsorted rows", &unsorted, &wanted, shape)
}

fn arithmetic(bench: &Bench, shape @ [rows, columns]: [usize; 2], count: usize) -> Verdict {
    let [entries, others] = [1, 2].map(|seed| merged(scattered(bench, shape, count, seed)));
    let (a, b) = (bench.matrix(&entries, shape)?, bench.matrix(&others, shape)?);
    let changed = |change: &dyn Fn(Entry) -> Entry| merged(entries.iter().copied().map(change));
    expect_entries(bench, "transpose", &a.transpose()?, &changed(&|(i, j, x)| (j, i, x)), [columns, rows])?;
    expect_entries(bench, "add", &a.add(&b)?, &nonzero(merged([&entries[..], &others].concat())), shape)?;
    expect_entries(bench, "a - a", &a.add(&a.multiply(-1)?)?, &[], shape)?;
    expect_entries(bench, "with_data", &a.with_data(a.data() + 1)?, &changed(&|(i, j, x)| (i, j, x + 1.0)), shape)?;
    let factors: Vec<_> = (0..rows.max(columns)).map(|at| bench.whole(Seed(5).at(at))).collect();
    let by_rows = a.multiply(bench.array(&factors[..rows], &[rows, 1])?)?;
    expect_entries(bench, "scaled rows", &by_rows, &changed(&|(i, j, x)| (i, j, x * factors[i])), shape)?;
    let by_columns = a.multiply(bench.array(&factors[..columns], &[columns])?)?;
    expect_entries(bench, "scaled columns", &by_columns, &changed(&|(i, j, x)| (i, j, x * factors[j])), shape)?;

    let expect_sums = |what, got, shape: &[usize], bin: &dyn Fn(&Entry) -> Option<usize>| {
        let mut sums = vec![Complex64::ZERO; shape.iter().product()];
        entries.iter().for_each(|entry| bin(entry).into_iter().for_each(|bin| sums[bin] += entry.2));
        bench.expect(what, &got, &sums, shape)
    };
    expect_sums("sum(0)", a.sum(0)?, &[columns], &|it| Some(it.1))?;
    expect_sums("sum(KeepDims(-1))", a.sum(KeepDims(-1))?, &[rows, 1], &|it| Some(it.0))?;
    expect_sums("sum(..)", a.sum(..)?, &[], &|_| Some(0))?;
    expect_sums("diagonal", a.diagonal()?, &[rows.min(columns)], &|it| (it.0 == it.1).then_some(it.0))?;
    expect_sums("to_dense", a.to_dense()?, &shape, &|it| Some(it.0 * columns + it.1))?;
    let from_view = DynCsr::from_dense(a.transpose()?.to_dense()?.matrix_transpose()?)?;
    expect_entries(bench, "from_dense", &from_view, &nonzero(entries.clone()), shape)
}

/// Repeated edges count once, and products promote.
fn graph(bench: &Bench) -> Verdict {
    let [zero, one, two] = [0.0, 1.0, 2.0].map(Complex64::from);
    let edges = bench.matrix(&[(0, 1, one), (2, 0, one), (0, 1, one), (0, 2, one)], [3, 3])?;
    bench.expect("the degrees", &edges.sum(1)?, &[two, zero, one], &[3])?;
    bench.expect(
        "the reached nodes",
        &edges.matmul(bench.array(&[zero, one, one], &[3])?)?,
        &[one, zero, zero],
        &[3],
    )?;
    let weights = Array::<f32>::ones(bench.device, &[3])?.into_dyn();
    bench.expect("the weighted sums", &edges.matmul(weights)?, &[two, zero, one], &[3])
}

fn malformed(bench: &Bench) -> Verdict {
    use ErrorKind::{Index, InvalidArgument, Shape, SizeOverflow};
    let (device, data) = (bench.device, Array::<f32>::from_slice(bench.device, &[1.0; 3], &[3])?);
    let vector = |values: &[i64]| Array::from_slice(device, values, &[values.len()]);
    let parts: [(&[i64], &[i64], ErrorKind, &str); 8] = [
        (&[0, 1, 3], &[0, 2, 3], Index, "column index 3"),
        (&[0, -1, 2], &[0, 2, 3], Index, "column index -1"),
        (&[0, 1 << 32, 2], &[0, 2, 3], Index, "column index 4294967296"),
        (&[0, 1], &[0, 2, 3], Shape, "one length"),
        (&[0, 1, 2], &[0, 3], Shape, "indptr"),
        (&[0, 1, 2], &[1, 2, 3], InvalidArgument, "from 1 to 3"),
        (&[0, 1, 2], &[0, 2, 4], InvalidArgument, "from 0 to 4"),
        (&[0, 1, 2], &[0, i64::MAX, 3], InvalidArgument, "after position 1"),
    ];
    for (indices, offsets, kind, cause) in parts {
        let error = expect_error(Csr::from_parts(&data, vector(indices)?, vector(offsets)?, [2, 3]), kind)?;
        ensure!(error.to_string().contains(cause), "the error does not say {cause:?}: {error}");
    }
    let indices = vector(&[0, 1, 2])?;
    expect_error(Csr::from_triplets(&data, &indices, &indices, [2, 3]), Index)?;
    expect_error(Csr::from_triplets(&data, &indices, &indices, [usize::MAX, 3]), SizeOverflow)?;
    expect_error(Csr::from_dense(&data), Shape)?;
    expect_error(DynCsr::from_triplets(data.as_dyn(), data.as_dyn(), indices.as_dyn(), [3, 3]), ErrorKind::DType)?;

    let a = Csr::from_parts(&data, &indices, vector(&[0, 2, 3])?, [2, 3])?;
    let (short, elsewhere) =
        (Array::<f32>::from_slice(device, &[1.0; 2], &[2])?, data.to_device(&bench.context.reference)?);
    expect_error(a.matmul(&short), Shape)?;
    expect_error(a.multiply(&short), Shape)?;
    expect_error(a.with_data(&short), Shape)?;
    expect_error(a.add(&Csr::from_parts(&data, &indices, vector(&[0, 3])?, [1, 3])?), Shape)?;
    expect_error(a.sum(2), ErrorKind::Axis)?;
    expect_error(a.matmul(&elsewhere), ErrorKind::DeviceMismatch).map(drop)
}
