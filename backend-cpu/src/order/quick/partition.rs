//! Partitioning in place.
//!
//! A few vectors are set aside from each end, which leaves two gaps. Every vector read is split and stored whole into
//! both, and each gap's edge then moves past the lanes that belong there. Reading next to the smaller gap keeps both
//! wide enough.

use bytemuck::{cast_slice, cast_slice_mut};
use rayon::prelude::*;

use super::simd::{Simd, VectorKey};

/// The vectors that are read together.
const BLOCK: usize = 4;
/// The keys for one thread, when several partition together.
const SHARE: usize = 1 << 18;

/// Moves the keys below `pivot` to the front, and counts them.
pub fn below<K: VectorKey, L: Simd<K>>(simd: L, keys: &mut [K], pivot: K) -> usize {
    if keys.len() < 4 * SHARE {
        partition_serially(simd, keys, pivot)
    } else {
        partition_in_parallel(simd, keys, pivot)
    }
}

/// Threads partition a share each, and then swap what is on the wrong side of the overall boundary.
fn partition_in_parallel<K: VectorKey, L: Simd<K>>(simd: L, keys: &mut [K], pivot: K) -> usize {
    let counts: Vec<_> = keys.par_chunks_mut(SHARE).map(|keys| partition_serially(simd, keys, pivot)).collect();
    let boundary: usize = counts.iter().sum();

    let (mut too_early, mut too_late) = (Vec::new(), Vec::new());
    for ((index, keys), count) in keys.chunks_mut(SHARE).enumerate().zip(counts) {
        let cut = boundary.saturating_sub(index * SHARE).min(keys.len());
        if count < cut {
            too_early.push(&mut keys[count..cut]);
        } else {
            too_late.push(&mut keys[cut..count]);
        }
    }
    let mut swaps = Vec::new();
    while let (Some(early), Some(late)) = (too_early.pop(), too_late.pop()) {
        let len = early.len().min(late.len());
        let ((early, early_rest), (late, late_rest)) = (early.split_at_mut(len), late.split_at_mut(len));
        swaps.push((early, late));
        too_early.extend((!early_rest.is_empty()).then_some(early_rest));
        too_late.extend((!late_rest.is_empty()).then_some(late_rest));
    }
    swaps.into_par_iter().for_each(|(early, late)| early.swap_with_slice(late));
    boundary
}

fn partition_serially<K: VectorKey, L: Simd<K>>(simd: L, keys: &mut [K], pivot: K) -> usize {
    if keys.len() < 2 * BLOCK * L::LEN {
        super::network::sort(simd, keys);
        return keys.partition_point(|&key| key < pivot);
    }
    simd.run(
        #[inline(always)]
        || {
            let block = BLOCK * L::LEN;
            let (mut first, mut end) = (block, keys.len() - block);
            let mut sides = Sides { simd, pivot: simd.splat(pivot), low: 0, high: keys.len(), keys };
            let set_aside = [sides.read::<BLOCK>(0), sides.read::<BLOCK>(end)];

            for _ in 0..(end - first) % L::LEN {
                sides.place_one(sides.keys[first], pivot);
                first += 1;
            }
            for _ in 0..(end - first) / L::LEN % BLOCK {
                sides.place(sides.read::<1>(first));
                first += L::LEN;
            }
            while first < end {
                if first - sides.low <= sides.high - end {
                    sides.place(sides.read::<BLOCK>(first));
                    first += block;
                } else {
                    end -= block;
                    sides.place(sides.read::<BLOCK>(end));
                }
            }
            sides.place(set_aside[0]);
            sides.place(set_aside[1]);
            sides.low
        },
    )
}

/// The keys before `low` are below the pivot, and those from `high` on are not.
struct Sides<'a, K, L: Simd<K>> {
    simd: L,
    keys: &'a mut [K],
    pivot: L::Vector,
    low: usize,
    high: usize,
}

impl<K: VectorKey, L: Simd<K>> Sides<'_, K, L> {
    #[inline(always)]
    fn read<const N: usize>(&self, first: usize) -> [L::Vector; N] {
        let mut vectors = [self.pivot; N];
        cast_slice_mut(&mut vectors).copy_from_slice(&self.keys[first..first + N * L::LEN]);
        vectors
    }

    #[inline(always)]
    fn place<const N: usize>(&mut self, vectors: [L::Vector; N]) {
        for vector in vectors {
            let (split, below) = self.simd.split(vector, self.pivot);
            let split = [split];
            self.keys[self.low..self.low + L::LEN].copy_from_slice(cast_slice(&split));
            self.keys[self.high - L::LEN..self.high].copy_from_slice(cast_slice(&split));
            self.low += below;
            self.high -= L::LEN - below;
        }
    }

    #[inline(always)]
    fn place_one(&mut self, key: K, pivot: K) {
        self.keys[self.low] = key;
        self.keys[self.high - 1] = key;
        self.low += usize::from(key < pivot);
        self.high -= usize::from(key >= pivot);
    }
}
