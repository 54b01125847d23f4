//! A bitonic network, for as many keys as fit in the registers.

use bytemuck::{cast_slice, cast_slice_mut};

use super::lanes::{Key, Lanes};

/// The most vectors that it takes.
pub const VECTORS: usize = 16;

pub fn sort<K: Key, L: Lanes<K>>(lanes: L, keys: &mut [K]) {
    match keys.len().div_ceil(L::LEN) {
        0..=1 => sort_padded::<K, L, 1>(lanes, keys),
        2 => sort_padded::<K, L, 2>(lanes, keys),
        3..=4 => sort_padded::<K, L, 4>(lanes, keys),
        5..=8 => sort_padded::<K, L, 8>(lanes, keys),
        _ => sort_padded::<K, L, VECTORS>(lanes, keys),
    }
}

fn sort_padded<K: Key, L: Lanes<K>, const N: usize>(lanes: L, keys: &mut [K]) {
    lanes.run(
        #[inline(always)]
        || {
            let mut vectors = [lanes.splat(K::max_value()); N];
            cast_slice_mut(&mut vectors)[..keys.len()].copy_from_slice(keys);
            sort_vectors(lanes, &mut vectors);
            keys.copy_from_slice(&cast_slice(&vectors)[..keys.len()]);
        },
    );
}

/// `N` is a power of two. The rounds are spelled out so that every shuffle is a constant.
#[inline(always)]
pub fn sort_vectors<K, L: Lanes<K>, const N: usize>(lanes: L, vectors: &mut [L::Vector; N]) {
    merge::<K, L, N, 2>(lanes, vectors);
    merge::<K, L, N, 4>(lanes, vectors);
    merge::<K, L, N, 8>(lanes, vectors);
    merge::<K, L, N, 16>(lanes, vectors);
    merge::<K, L, N, 32>(lanes, vectors);
    merge::<K, L, N, 64>(lanes, vectors);
    merge::<K, L, N, 128>(lanes, vectors);
    merge::<K, L, N, 256>(lanes, vectors);
}

/// Sorts each run of `RUN` keys, whose halves are sorted.
#[inline(always)]
fn merge<K, L: Lanes<K>, const N: usize, const RUN: usize>(lanes: L, vectors: &mut [L::Vector; N]) {
    if RUN > N * L::LEN {
        return;
    }
    compare(lanes, vectors, RUN - 1);
    macro_rules! halve {
        ($($distance:literal)+) => {$(
            if 4 * $distance <= RUN {
                compare(lanes, vectors, $distance);
            }
        )+};
    }
    halve!(64 32 16 8 4 2 1);
}

/// Orders each key `i` with key `i ^ bits`.
#[inline(always)]
#[expect(clippy::cast_possible_truncation, reason = "a vector has at most 16 lanes")]
fn compare<K, L: Lanes<K>, const N: usize>(lanes: L, vectors: &mut [L::Vector; N], bits: usize) {
    let (across, within) = (bits / L::LEN, (bits % L::LEN) as u8);
    for index in 0..N {
        let partner = index ^ across;
        if partner >= index {
            let [low, high] = lanes.order(vectors[index], lanes.swizzle(vectors[partner], within));
            if across == 0 {
                vectors[index] = lanes.blend([low, high], 1 << within.ilog2());
            } else {
                (vectors[index], vectors[partner]) = (low, lanes.swizzle(high, within));
            }
        }
    }
}
