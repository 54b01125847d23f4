//! Sizes on both sides of each point at which a kernel or an algorithm changes. Add to these tables when a backend
//! gains such a point.

use crate::model::Coverage::{self, Full, FullOne, Quick, QuickOne, Spread};

/// Rows of sizes, each with its coverage.
pub struct Table<T: 'static>(&'static [(Coverage, &'static [T])]);

impl<T: Copy> Table<T> {
    pub fn iter(&self) -> impl Iterator<Item = (Coverage, T)> {
        self.0.iter().flat_map(|&(coverage, sizes)| sizes.iter().map(move |&size| (coverage, size)))
    }
}

/// Batch lengths around CUDA's limit on a grid's second and third dimension.
pub const LARGE_BATCHES: [usize; 3] = [65_535, 65_536, 262_144];

/// Dense maps: the tails of 16-byte vectors, of blocks, and of the CPU's parallel chunks.
pub const MAP_LENGTHS: Table<usize> = Table(&[
    (Spread, &[1, 2, 3, 15, 16, 17, 255, 257, 4097]),
    (Full, &[4, 5, 31, 33, 256, 1023, 1024, 1025, 4095, 4096]),
    (QuickOne, &[70_001]),
    (FullOne, &[(1 << 20) + 3]),
]);

/// Transposes: from 512 elements and three lines on, in tiles of up to 4096 elements that are as thin as the matrix.
pub const TRANSPOSES: Table<&[usize]> = Table(&[
    (Quick, &[&[67, 97]]),
    (Spread, &[&[11, 40], &[12, 12], &[31, 33], &[32, 32], &[3, 65, 34], &[2, 1000], &[1000, 3]]),
    (Full, &[&[7, 73], &[8, 64], &[3, 1100], &[5, 600], &[600, 9], &[17, 300], &[130, 129]]),
    (FullOne, &[&[1025, 1023], &[70_000, 2, 2], &[2_100_000, 2], &[2, 2_100_000]]),
]);

/// `[outputs, length]` of reductions. Each runs along rows, and transposed along columns.
pub const REDUCTIONS: Table<[usize; 2]> = Table(&[
    (Quick, &[[37, 300]]),
    (Spread, &[[1, 1], [300, 1], [300, 2], [70, 5], [9, 32], [9, 33], [3, 1025], [2, 4097]]),
    (QuickOne, &[[1, 100_003]]),
    (Full, &[[1, 33], [5, 255], [5, 256], [5, 257], [2, 1023], [33, 1024], [1, 4095], [3, 4096]]),
    (Full, &[[70, 8], [70, 9], [3, 8193], [2, 16_385]]),
    (FullOne, &[[3, 100_000], [40, 20_001], [1100, 1025], [65_537, 3], [262_144, 2], [1, 1_000_003], [2, 1 << 20]]),
    (FullOne, &[[300_000, 2]]),
]);

/// `[outer, length, inner]` of scans. From a tile of 1024 to 8192, rows are chained in a tree with 32 children
/// to a node.
pub const SCANS: Table<[usize; 3]> = Table(&[
    (Quick, &[[3, 4097, 1], [2, 37, 35]]),
    (Spread, &[[1, 1, 1], [70, 2, 1], [9, 32, 1], [9, 33, 1], [2, 2049, 1], [2, 9000, 1], [1, 5000, 2], [1, 3, 1000]]),
    (QuickOne, &[[1, 100_003, 1], [2, 270_001, 1]]),
    (Full, &[[3, 2047, 1], [3, 2048, 1], [1, 4095, 1], [2, 4096, 1], [3, 257, 31], [2, 1, 5], [300, 5, 3]]),
    (FullOne, &[[3, 100_000, 1], [1, 100_000, 3], [1, 1100, 1000], [2, 9000, 33], [65_537, 3, 1], [65_537, 2, 2]]),
    (FullOne, &[[262_144, 2, 1], [1, (1 << 22) + 1, 1], [1, (1 << 23) + 8193, 1], [3, 1 << 18, 1]]),
    (Full, &[[9, 64, 1], [9, 65, 1], [9, 256, 1], [9, 260, 1], [2, 8188, 1], [2, 8192, 1], [1, 8193, 1]]),
]);

/// Scans that are cut up: CUDA's columns into 2, 3 and many parts, and the CPU's lines into segments.
pub const SPLIT_SCANS: Table<[usize; 3]> = Table(&[
    (QuickOne, &[[1, 3100, 33]]),
    (Full, &[[1, 2100, 33], [1, 50_001, 33], [1, 900_001, 2], [1, 1_900_001, 1]]),
]);

/// `[rows, length]` of sorts: within a warp up to 512, within a block up to 4096, and in tiles of up to 8192 beyond.
pub const SORTS: Table<[usize; 2]> = Table(&[
    (Quick, &[[5, 33], [2, 700], [2, 4097]]),
    (Spread, &[[3, 1], [70, 2], [9, 32], [3, 129], [2, 1025], [2, 2048], [1, 2049]]),
    (QuickOne, &[[1, 32_000]]),
    (Full, &[[7, 3], [7, 15], [7, 16], [7, 17], [5, 31], [3, 63], [3, 64], [3, 65], [3, 127], [3, 128], [3, 255]]),
    (Full, &[[3, 256], [3, 257], [2, 511], [2, 512], [2, 513], [2, 1023], [2, 1024], [2, 2047], [1, 4095], [3, 4096]]),
    (Full, &[[70, 8], [70, 9], [2, 8192], [3, 8193], [2, 32_000]]),
    (FullOne, &[[65_535, 3], [65_536, 3], [262_144, 2], [300, 2500], [3, 100_003], [1, 1_000_003]]),
]);

/// `[rows, length, k]` of selections. From 513 keys, a block selects; from 8192, with a sample first if k is at most
/// 1024 (640 for 64-bit keys); and from 32,768, in parts.
pub const SELECTIONS: Table<[usize; 3]> = Table(&[
    (Quick, &[[3, 5000, 10]]),
    (Spread, &[[2, 1, 1], [70, 4, 2], [5, 33, 33], [5, 257, 1], [2, 2049, 2048], [1, 9000, 3000], [3, 9001, 7]]),
    (QuickOne, &[[1, 33_001, 5]]),
    (
        Full,
        &[[3, 512, 9], [3, 513, 9], [2, 8191, 50], [2, 8192, 640], [2, 8192, 641], [2, 9000, 1024], [2, 9000, 1025]],
    ),
    (FullOne, &[[2, 32_767, 3], [2, 32_768, 3], [1, 65_536, 5000], [1, 65_537, 5000], [1, 3_000_001, 300]]),
    (Full, &[[4, 32, 31], [3, 1000, 32], [3, 1024, 33], [2, 4096, 1025], [2, 4097, 4097], [40, 3000, 100]]),
    (FullOne, &[[1, 100_000, 1], [3, 100_000, 64], [2, 100_003, 50_000], [1, 1_000_003, 1000], [8, (1 << 18) + 1, 9]]),
    (FullOne, &[[65_535, 3, 2], [65_536, 3, 1], [262_144, 2, 1]]),
]);

/// `[batch, m, k, n]` of products: own kernels for integers and up to 16³, by size for batches of 32 up to 32³,
/// reductions for a vector and 2²⁰ elements in rows of 64, and BLAS for the rest.
pub const PRODUCTS: Table<[usize; 4]> = Table(&[
    (Quick, &[[1, 37, 45, 29], [70, 5, 9, 5]]),
    (Spread, &[[1, 1, 1, 1], [1, 1, 300, 1], [1, 70, 50, 1], [1, 1, 50, 70], [1, 40, 1, 40], [3, 17, 18, 19]]),
    (Spread, &[[40, 16, 16, 16], [40, 2, 2, 2], [40, 5, 9, 1], [32, 32, 32, 32], [33, 9, 17, 25]]),
    (Full, &[[31, 4, 4, 4], [32, 4, 4, 4], [32, 33, 2, 2], [32, 2, 33, 2], [700, 1, 32, 32], [3000, 4, 4, 4]]),
    (Full, &[[5, 17, 16, 16], [5, 16, 17, 16], [5, 16, 16, 17], [3, 33, 1, 2], [3, 40, 33, 1], [300, 1, 7, 1]]),
    (Full, &[[1, 64, 64, 64], [1, 129, 65, 127], [1, 1, 255, 1], [3, 1, 256, 1], [1, 3, 5000, 2], [1, 5000, 3, 2]]),
    (Full, &[[1, 400, 700, 6], [2, 7, 1030, 131], [2, 20, 4104, 24], [4096, 3, 3, 3]]),
    (FullOne, &[[1, 257, 300, 255], [1, 2, 300_000, 2], [1, 2_100_000, 1, 2], [1, 1, 2, 2_100_000]]),
    (FullOne, &[[1, 1024, 1023, 1], [1, 1024, 1024, 1], [1, 1, 1025, 1030], [1, 17_000, 63, 1], [5, 3300, 64, 1]]),
    (FullOne, &[[65_535, 2, 3, 2], [65_536, 2, 3, 2], [262_144, 2, 2, 1], [65_537, 1, 17, 1]]),
]);

/// Square matrices: small kernels up to 32, or 8 for a few eighs or SVDs; medium ones up to 64; then vendor routines.
pub const SQUARES: Table<usize> =
    Table(&[(Quick, &[5, 33]), (Spread, &[1, 2, 17, 32, 65]), (Full, &[3, 4, 6, 7, 8, 9, 10, 16]), (FullOne, &[130])]);

/// Other matrices. Past 128 rows, and twice as many as columns, an SVD starts with a QR step.
pub const RECTANGLES: Table<[usize; 2]> = Table(&[
    (Spread, &[[9, 5], [3, 5], [40, 33], [33, 40], [300, 2]]),
    (Full, &[[1, 8], [8, 1], [32, 17], [17, 32], [33, 2], [2, 33], [130, 40], [40, 130]]),
    (FullOne, &[[128, 8], [129, 8], [129, 65], [1, 300]]),
]);

/// From 2¹⁶ elements, core factors a tall matrix by products, if it is conditioned well enough.
pub const TALL: Table<&[usize]> =
    Table(&[(QuickOne, &[&[16_384, 4]]), (FullOne, &[&[4095, 16], &[4096, 16], &[2, 2500, 33], &[400, 170]])]);

/// From four matrices, CUDA gives each a block for QR and SVD, up to a size that grows with the batch.
pub const MEDIUM_BATCHES: Table<[usize; 3]> = Table(&[
    (Spread, &[[4, 34, 34]]),
    (QuickOne, &[[3, 66, 66]]),
    // The largest for eigh in shared memory, with 16, 8 and 4 bytes to an element.
    (Full, &[[2, 40, 40], [2, 41, 41], [2, 56, 56], [2, 57, 57], [2, 64, 64]]),
    (Full, &[[4, 47, 33], [5, 33, 40], [4, 100, 1]]),
    (FullOne, &[[4, 4096, 3], [4, 4097, 3], [4, 80, 80], [4, 81, 81], [1, 48, 48], [1, 49, 49]]),
]);

/// So many matrices that CUDA keeps `eigh` of the first, and the SVD of both, in its small kernels.
pub const JACOBI_BATCHES: [[usize; 3]; 2] = [[700, 9, 9], [1200, 17, 17]];

/// CUDA gives each matrix a block up to 256 for Cholesky and 1024 for LU. Past 256, cuSOLVER batches four Choleskys.
pub const ELIMINATION_BATCHES: [[usize; 3]; 6] =
    [[2, 256, 256], [2, 257, 257], [9, 257, 257], [2, 512, 512], [2, 513, 513], [5, 520, 520]];

/// Right-hand sides of a system.
pub const RIGHT_HAND_SIDES: [usize; 3] = [1, 3, 35];

/// Lengths of transforms: smooth, odd and prime. Real input is mirrored from 2¹⁴ elements.
pub const FFT_LENGTHS: Table<usize> = Table(&[
    (Quick, &[12]),
    (Spread, &[1, 2, 3, 15, 64, 131, 1000]),
    (QuickOne, &[8192]),
    (Full, &[4, 5, 7, 127, 243, 1009, 4096, 8191]),
    (FullOne, &[16_383, 16_384, 16_385, 2 * 4099, 100_000, 1 << 18]),
]);
