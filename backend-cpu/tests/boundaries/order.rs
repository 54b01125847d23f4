use std::cmp::Ordering;

use ndkeel_core::{Order, Ordered, Result};

use crate::{assert_same, cpu, filled, hash, noise, small_integer};

/// Around insertion, short rows, the largest networks, a full digit, threads across rows, threads within one, and
/// top-k's segments.
const SHAPES: [[usize; 2]; 14] = [
    [3, 1],
    [3, 24],
    [3, 25],
    [3, 64],
    [3, 65],
    [3, 128],
    [3, 129],
    [3, 256],
    [3, 257],
    [2, 5000],
    [2000, 10],
    [1, (1 << 17) - 1],
    [2, 1 << 17],
    [1, (1 << 18) + 2],
];

/// Compares `sort`, `argsort` and `top_k` with the standard library's stable sort.
fn check<T: Ordered + bytemuck::Pod>(value: fn(usize) -> T) -> Result<()> {
    let device = cpu();
    let is_nan = |x: &T| x.partial_cmp(x).is_none();
    for shape @ [_, length] in SHAPES {
        let (a, host) = filled(&device, &shape, value)?;
        let ranked = |direction: fn(Ordering) -> Ordering| -> Vec<Vec<(T, i64)>> {
            let mut rows: Vec<Vec<_>> = host.chunks(length).map(|row| row.iter().copied().zip(0..).collect()).collect();
            for row in &mut rows {
                row.sort_by(|(a, _), (b, _)| a.partial_cmp(b).map_or(is_nan(a).cmp(&is_nan(b)), direction));
            }
            rows
        };
        let (ascending, descending) = (ranked(|order| order), ranked(Ordering::reverse));
        assert_same(a.argsort(1)?.to_vec()?, ascending.iter().flatten().map(|pair| pair.1), shape);
        let expected: Vec<T> = ascending.iter().flatten().map(|pair| pair.0).collect();
        assert!(bits(&a.sort(1)?.to_vec()?) == bits(&expected), "{shape:?}");

        for k in [1, 7, 4096, 4097].into_iter().filter(|&k| k <= length) {
            for (order, rows) in [(Order::Ascending, &ascending), (Order::Descending, &descending)] {
                let expected = rows.iter().flat_map(|row| &row[..k]).map(|pair| pair.1);
                assert_same(a.top_k(k, 1, order)?.indices.to_vec()?, expected, (shape, k, order));
            }
        }
    }
    Ok(())
}

fn bits<T: bytemuck::NoUninit>(values: &[T]) -> &[u8] {
    bytemuck::cast_slice(values)
}

#[test]
fn bytes_take_one_pass() -> Result<()> {
    check(|i| hash(i).to_le_bytes()[0])
}

#[test]
fn integers_may_cluster_and_reach_both_ends() -> Result<()> {
    check(|i| [i64::MIN, i64::MAX, small_integer(i), small_integer(i) << 40, hash(i).cast_signed()][i % 5])
}

#[test]
fn zeros_and_nans_keep_their_signs_and_their_order() -> Result<()> {
    check(|i| [0.0, -0.0, f64::NAN, -f64::NAN, f64::NEG_INFINITY].get(i % 11).copied().unwrap_or(noise(i)))
}

#[test]
fn any_single_precision_bits_sort() -> Result<()> {
    check(|i| bytemuck::cast::<u64, [f32; 2]>(hash(i))[0])
}

#[test]
fn threads_share_a_partition_whatever_the_order_of_the_keys() -> Result<()> {
    let device = cpu();
    let patterns: [fn(usize) -> i32; 5] = [
        |i| bytemuck::cast::<u64, [i32; 2]>(hash(i))[0],
        |i| i32::try_from(i).unwrap(),
        |i| -i32::try_from(i).unwrap(),
        |i| i32::MAX - i32::from(hash(i).is_multiple_of(9)),
        |_| 7,
    ];
    // The last leaves one share too short for vectors.
    for length in [(1 << 20) - 1, 1 << 20, (1 << 20) + 3] {
        for (case, pattern) in patterns.into_iter().enumerate() {
            let (a, host) = filled(&device, &[length], pattern)?;
            let mut pairs: Vec<_> = host.into_iter().zip(0..).collect();
            pairs.sort_unstable();
            assert_same(a.sort(0)?.to_vec()?, pairs.iter().map(|pair| pair.0), (length, case));
            assert_same(a.argsort(0)?.to_vec()?, pairs.iter().map(|pair| pair.1), (length, case));
        }
    }
    Ok(())
}
