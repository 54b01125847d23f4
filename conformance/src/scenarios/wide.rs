//! Arrays past 2³¹ and 2³² elements.
//!
//! They are built and checked on the device, a part at a time. The parts are far below any limit, where the operations'
//! samples have judged the kernels already. Each case also runs with the limit at 2¹⁶, to prove its logic.

use std::ops::Range;

use ndkeel::neighbors::Metric;
use ndkeel::{Array, DType, Device, Expr, Order, Padding, Result, Side, fft, s};

use super::{Scenario, expect_all, expect_below, expect_equal};
use crate::data::TestElement;
use crate::model::Tier::{Huge, Quick};
use crate::model::{Verdict, ensure};

const PARTS: usize = 33;
const MULTIPLIERS: [u64; 2] = [0x9e37_79b9_7f4a_7c15, 0xbf58_476d_1ce4_e5b9];

type WideCase = fn(&Device, usize) -> Verdict;

pub fn all() -> Vec<Scenario> {
    let at_each_length: [(_, WideCase); 6] = [
        ("map", map),
        ("cast", cast),
        ("copy", copy),
        ("gather", gather),
        ("reduce", reduce),
        ("many_axes", many_axes),
    ];
    let past_32_bits: [(_, WideCase); 11] = [
        ("cumulative_sum", cumulative_sum),
        ("scatter", scatter),
        ("masks", masks),
        ("arrange", arrange),
        ("bins", bins),
        ("sort_u8", sort::<u8>),
        ("rows", rows),
        ("select", select),
        ("knn", knn),
        ("matmul", matmul),
        ("rfft", rfft),
    ];
    let mut scenarios = Vec::new();
    for (tier, bits) in [(Quick, 16), (Huge, 32)] {
        let (half, whole) = (bits - 1, bits);
        let mut add = |(name, body): (&str, WideCase), power: u32, offset: isize| {
            let len = (1usize << power).wrapping_add_signed(offset);
            let name = format!("wide/{name}/2^{power}{offset:+}");
            scenarios.push(Scenario::new(tier, name, move |it| body(&it.device, len)).needs(&[DType::U64]));
        };
        for case in at_each_length {
            [(half, -1), (half, 1), (whole, 1)].into_iter().for_each(|(power, offset)| add(case, power, offset));
        }
        past_32_bits.into_iter().for_each(|case| add(case, whole, 1));
        add(("sort_u32", sort::<u32>), half, 1);
    }
    for (tier, rows, columns) in [(Quick, 100, 1000), (Huge, 5_600_000, 1_000_000)] {
        let name = format!("wide/row_sums/{rows}");
        scenarios.push(Scenario::new(tier, name, move |it| row_sums(&it.device, rows)));
        let name = format!("wide/column_means/{columns}");
        scenarios.push(Scenario::new(tier, name, move |it| column_means(&it.device, columns)));
    }
    scenarios
}

fn parts(len: usize) -> impl Iterator<Item = Range<usize>> {
    let size = len.div_ceil(PARTS);
    (0..len).step_by(size).map(move |start| start..len.min(start + size))
}

fn positions(device: &Device, range: &Range<usize>) -> Result<Array<u64>> {
    Array::arange(device, range.start as u64, range.end as u64, 1)
}

/// The top bits of each position's hash, as many as `T` holds but at most 24, which leaves ties among 2³¹ keys.
fn key<T: TestElement>(positions: impl Into<Expr<u64>>) -> Expr<T> {
    let mixed = positions.into() * MULTIPLIERS[0];
    (((&mixed ^ (&mixed >> 29)) * MULTIPLIERS[1]) >> (64 - (8 * size_of::<T>() as u64).min(24))).cast()
}

fn byte_on_host(position: usize) -> u8 {
    let mixed = (position as u64).wrapping_mul(MULTIPLIERS[0]);
    (mixed ^ (mixed >> 29)).wrapping_mul(MULTIPLIERS[1]).to_be_bytes()[0]
}

fn keys<T: TestElement>(device: &Device, len: usize) -> Result<Array<T>> {
    let mut keys = Array::zeros(device, &[len])?;
    parts(len).try_for_each(|part| keys.assign_slice(s![part.clone()], key::<T>(positions(device, &part)?)))?;
    Ok(keys)
}

/// Compares a vector with a function of its positions.
fn expect_formula<T: TestElement>(got: &Array<T>, wanted: impl Fn(Array<u64>) -> Expr<T>) -> Verdict {
    parts(got.size()).try_for_each(|part| {
        expect_equal(&got.slice(s![part.clone()])?, &wanted(positions(got.device(), &part)?).eval()?, part.start)
    })
}

/// Compares the result of a call that treats rows independently with its results for a few rows at a time.
fn expect_same_by_parts<T: TestElement, U: TestElement>(
    rows: &Array<T>,
    call: impl Fn(&Array<T>) -> Result<Array<U>>,
) -> Verdict {
    let whole = call(rows)?;
    parts(rows.shape()[0]).try_for_each(|part| {
        let (got, wanted) = (whole.slice(s![part.clone()])?, call(&rows.slice(s![part.clone()])?.copy()?)?);
        expect_equal(&got, &wanted, part.start * (whole.size() / rows.shape()[0]))
    })
}

/// At least `len` bytes, as rows of this width.
fn byte_rows(device: &Device, len: usize, width: usize) -> Result<Array<u8>> {
    keys(device, len.next_multiple_of(width))?.reshape(&[len.div_ceil(width), width])
}

fn map(device: &Device, len: usize) -> Verdict {
    let got = (keys::<u8>(device, len)? ^ 0x5a).eval()?;
    expect_formula(&got, |at| key::<u8>(at) ^ 0x5a)?;
    let (last, wanted) = (got.slice(s![-1])?.item()?, byte_on_host(len - 1) ^ 0x5a);
    ensure!(last == wanted, "the last element is {last}, but the host makes it {wanted}");
    Ok(())
}

fn cast(device: &Device, len: usize) -> Verdict {
    expect_formula(&keys::<u8>(device, len)?.cast::<f32>().eval()?, |at| key::<u8>(at).cast())
}

fn copy(device: &Device, len: usize) -> Verdict {
    let bytes = keys::<u8>(device, len)?;
    expect_formula(&bytes.copy()?, key)?;
    expect_formula(&bytes.flip(0)?.copy()?, |at| key((len as u64 - 1) - at))?;
    expect_formula(&bytes.slice(s![..;2])?.copy()?, |at| key(at * 2))
}

/// Gathers from far positions, and then into them.
fn gather(device: &Device, len: usize) -> Verdict {
    let bytes = keys::<u8>(device, len)?;
    let spread = Array::arange(device, len as i64 - 1, -1, -1009)?;
    expect_equal(&bytes.take(&spread, 0)?, &key(spread.cast::<u64>()).eval()?, 0)?;
    let complements = Array::<i32>::arange(device, 255, -1, -1)?.cast::<u8>().eval()?;
    expect_formula(&complements.take(&bytes.cast().eval()?, 0)?, |at| !key::<u8>(at))
}

fn scatter(device: &Device, len: usize) -> Verdict {
    let mut bytes = keys::<u8>(device, len)?;
    let spread = Array::arange(device, len as i64 - 1, -1, -1009)?;
    bytes.put(&spread, 0, !key::<u8>(spread.cast::<u64>()))?;
    expect_formula(&bytes, |at| (((len as u64 - 1) - &at) % 1009).equal(0).select(!key::<u8>(&at), key::<u8>(&at)))
}

fn masks(device: &Device, len: usize) -> Verdict {
    let (mut bytes, mut mask) = (keys::<u8>(device, len)?, Array::<bool>::zeros(device, &[len])?);
    let spread = Array::arange(device, len as i64 - 1, -1, -1009)?.flip(0)?;
    let chosen = key::<u8>(spread.cast::<u64>());
    mask.put(&spread, 0, true)?;
    expect_equal(&mask.nonzero()?[0], &spread, 0)?;
    bytes.put_masked(&mask, !&chosen)?;
    bytes.scatter_add(&Array::concat(&[&spread, &spread], 0)?, 0, 3)?;
    expect_equal(&bytes.take_masked(&mask)?, &(!chosen + 6).eval()?, 0)
}

fn arrange(device: &Device, len: usize) -> Verdict {
    let (bytes, end) = (keys::<u8>(device, len)?, len as u64);
    expect_formula(&bytes.roll(-5, 0)?, |at| key((at + 5) % end))?;
    expect_formula(&bytes.pad(&[(3, 9)], Padding::Wrap)?, |at| key((at + (end - 3)) % end))?;
    expect_formula(&bytes.repeat(2, 0)?, |at| key(at / 2))?;
    expect_formula(&bytes.diff(1, 0)?, |at| key::<u8>(&at + 1) - key::<u8>(at))
}

fn bins(device: &Device, len: usize) -> Verdict {
    let bytes = keys::<u8>(device, len)?;
    let ends = bytes.bincount(0)?.cumulative_sum(0)?;
    let bounds = Array::from_slice(device, &[0, 200, 255], &[3])?;
    let wanted = bytes.less_equal(bounds.expand_dims(1)?).count_nonzero(1)?;
    expect_equal(&ends.take(&bounds.cast().eval()?, 0)?, &wanted, 0)?;
    expect_equal(&bytes.sort(0)?.searchsorted(&bounds, Side::Right)?, &wanted, 0)
}

fn reduce(device: &Device, len: usize) -> Verdict {
    let mut bytes = keys::<u8>(device, len)?;
    let total = parts(len).map(|part| key::<u8>(positions(device, &part)?).sum(..)?.item()).sum::<Result<u64>>()?;
    expect_all(&bytes.sum(..)?, total)?;
    bytes.update(|x| x >> 1)?;
    bytes.assign_slice(s![-1], 200)?;
    expect_all(&bytes.max(..)?, 200)?;
    expect_all(&bytes.argmax(0)?, len as i64 - 1)
}

/// The shape stays on the same side of the limit as `len`, which is one less or one more than a power of two.
fn many_axes(device: &Device, len: usize) -> Verdict {
    const INNER: [usize; 2] = [7, 61];
    let width = INNER[0] * INNER[1];
    let rows = len / width + usize::from((len - 1).is_power_of_two());
    let bytes = keys::<u8>(device, rows * width)?.reshape(&[rows, INNER[0], INNER[1]])?;
    let per_column = keys::<u8>(device, INNER[1])?;
    let picks = Array::from_slice(device, &[6, 0, 3, 3, 1, 5, 2], &[7])?;
    expect_same_by_parts(&bytes, |x| (x.flip(1)? ^ &per_column).eval())?;
    expect_same_by_parts(&bytes, |x| x.matrix_transpose()?.cast::<i32>().eval())?;
    expect_same_by_parts(&bytes, |x| x.permute_dims(&[2, 1, 0])?.copy()?.permute_dims(&[2, 1, 0]))?;
    expect_same_by_parts(&bytes, |x| x.take(&picks, 1))?;
    expect_same_by_parts(&bytes, |x| x.sum([1, 2]))?;
    expect_same_by_parts(&bytes, |x| x.argmax(1))?;
    let mut totals = Array::<u64>::zeros(device, &INNER)?;
    for part in parts(rows) {
        let more = bytes.slice(s![part])?.sum(0)?;
        totals.update(|totals| totals + more)?;
    }
    expect_equal(&bytes.sum(0)?, &totals, 0)
}

fn cumulative_sum(device: &Device, len: usize) -> Verdict {
    expect_formula(&Array::<u8>::ones(device, &[len])?.cumulative_sum(0)?, |at| at + 1)?;
    let sums = keys::<u8>(device, len)?.cumulative_sum(0)?;
    let mut carried = 0;
    for part in parts(len) {
        let wanted = (key::<u8>(positions(device, &part)?).cumulative_sum(0)? + carried).eval()?;
        expect_equal(&sums.slice(s![part.clone()])?, &wanted, part.start)?;
        carried = wanted.slice(s![-1])?.item()?;
    }
    Ok(())
}

/// Indices in range whose (key, index) pairs strictly increase are the stable permutation.
fn sort<T: TestElement + ndkeel::Ordered>(device: &Device, len: usize) -> Verdict {
    let keys = keys::<T>(device, len)?;
    let order = keys.argsort(0)?;
    let sorted = keys.sort(0)?;
    parts(len).try_for_each(|part| {
        let origins = order.slice(s![part.start.saturating_sub(1)..part.end])?.cast::<u64>().eval()?;
        ensure!(origins.max(..)?.item()? < len as u64, "an index among {part:?} is out of range");
        let values = key::<T>(&origins).eval()?;
        let ([before, after], [earlier, later]) = (neighbours(&values)?, neighbours(&origins)?);
        let in_order = before.less(&after) | (before.equal(&after) & earlier.less(&later));
        expect_all(&in_order.eval()?, true).map_err(|it| it.within(format_args!("the order of pairs in {part:?}")))?;
        expect_equal(&sorted.slice(s![part.start.saturating_sub(1)..part.end])?, &values, part.start)
    })
}

fn neighbours<T: TestElement>(vector: &Array<T>) -> Result<[Array<T>; 2]> {
    Ok([vector.slice(s![..-1])?, vector.slice(s![1..])?])
}

fn rows(device: &Device, len: usize) -> Verdict {
    for width in [61, 701, 4099] {
        let bytes = byte_rows(device, len, width)?;
        expect_same_by_parts(&bytes, |x| x.sort(1))?;
        expect_same_by_parts(&bytes, |x| x.cumulative_sum(1))?;
    }
    expect_same_by_parts(&byte_rows(device, len, 4099)?, |x| Ok(x.top_k(5, 1, Order::Descending)?.indices))
}

/// The only values above 127 are the last two.
fn select(device: &Device, len: usize) -> Verdict {
    let mut bytes = (keys::<u8>(device, len)? >> 1).eval()?;
    bytes.assign_slice(s![-2..], Array::from_slice(device, &[200u8, 201], &[2])?)?;
    let first_127 = bytes.equal(127).argmax(0)?.item()?;
    let wanted = Array::from_slice(device, &[len as i64 - 1, len as i64 - 2, first_127], &[3])?;
    expect_equal(&bytes.top_k(3, 0, Order::Descending)?.indices, &wanted, 0)?;
    let distinct: Vec<u8> = (0..128).chain([200, 201]).collect();
    expect_equal(&bytes.unique_values()?, &Array::from_slice(device, &distinct, &[130])?, 0)
}

/// Rows from all over the data, the last too, are their own nearest.
fn knn(device: &Device, len: usize) -> Verdict {
    let data = byte_rows(device, len, 96)?.cast::<f32>().eval()?;
    let rows = data.shape()[0] as i64;
    let own = Array::arange(device, rows - 1, -1, -rows / 50)?;
    let found = ndkeel::neighbors::knn(&data, &data.take(&own, 0)?, 2, Metric::Euclidean)?;
    expect_equal(&found.indices.slice(s![.., 0])?, &own, 0)?;
    expect_all(&found.distances.slice(s![.., 0])?, 0.0)
}

/// Small whole numbers, so that every order of summation gives the same bits.
fn matmul(device: &Device, len: usize) -> Verdict {
    let small = |bytes: Array<u8>| (bytes >> 6).cast::<f32>().eval();
    let (tall, narrow) = (small(byte_rows(device, len, 600)?)?, small(byte_rows(device, 600 * 20, 20)?)?);
    expect_same_by_parts(&tall, |x| x.matmul(&narrow))?;
    expect_same_by_parts(&tall, |x| narrow.matrix_transpose()?.matmul(&x.matrix_transpose()?)?.matrix_transpose())?;
    // Here it is the result that is large.
    expect_same_by_parts(&tall.matmul(&narrow)?, |x| {
        x.slice(s![.., ..3])?.matmul(&narrow.matrix_transpose()?.slice(s![..3])?)
    })?;
    for inner in [5, 20] {
        let batch = tall.reshape(&[tall.size() / (5 * inner), 5, inner])?;
        expect_same_by_parts(&batch, |x| x.matmul(&x.slice(s![.., ..2])?.matrix_transpose()?))?;
    }
    Ok(())
}

fn rfft(device: &Device, len: usize) -> Verdict {
    const WIDTH: usize = 1000;
    let bytes = byte_rows(device, len, WIDTH)?;
    let signal = |rows: &Array<u8>| rows.cast::<f32>() * (1.0 / 128.0) - 1.0;
    let spectra = fft::rfft(&signal(&bytes).eval()?, 1)?;
    let restored = fft::irfft(&spectra, WIDTH, 1)?;
    let limit = 40.0 * f64::from(f32::EPSILON);
    parts(bytes.shape()[0]).try_for_each(|part| {
        let rows = signal(&bytes.slice(s![part.clone()])?).eval()?;
        let error = (spectra.slice(s![part.clone()])? - fft::rfft(&rows, 1)?).abs().max(..)?.item()?;
        expect_below(&format!("the error of rows {part:?}"), error.into(), limit * (WIDTH as f64).sqrt())?;
        let error = (restored.slice(s![part.clone()])? - rows).abs().max(..)?.item()?;
        expect_below(&format!("the round trip's error in rows {part:?}"), error.into(), limit)
    })
}

fn row_sums(device: &Device, rows: usize) -> Verdict {
    expect_all(&Array::<f32>::ones(device, &[rows, 384])?.sum(1)?, 384.0)
}

fn column_means(device: &Device, len: usize) -> Verdict {
    let numbers = Array::<f32>::arange(device, 0.0, 2200.0, 1.0)?;
    let columns = numbers.expand_dims(1)?.broadcast_to(&[2200, len])?.copy()?.matrix_transpose()?;
    let error = ((columns.mean(0)? - &numbers).abs() / numbers.maximum(1.0)).max(..)?.item()?;
    expect_below("the relative error of the means", error.into(), 4.0 * f64::from(f32::EPSILON))
}
