//! The table of workloads, in the order of `peers.py`.

use ndkeel::Complex32;
use ndkeel::neighbors::Metric;

use super::harness::Bench;
use super::{linalg, order, stream, transform};
use crate::Fallible;
use crate::record::Milliseconds;

pub struct Workload {
    pub name: &'static str,
    /// Makes the inputs, times the call and verifies its result.
    pub run: fn(&Bench) -> Fallible<Milliseconds>,
}

impl Workload {
    /// The `near_` variants show that a fast path serves more than one shape. They run only when asked for.
    pub fn is_variant(&self) -> bool {
        self.name.starts_with("near_")
    }
}

const fn workload(name: &'static str, run: fn(&Bench) -> Fallible<Milliseconds>) -> Workload {
    Workload { name, run }
}

const M: usize = 1_000_000;
/// The rows of the data that `knn` searches.
const POINTS: usize = 2_156_337;

pub const WORKLOADS: &[Workload] = &[
    workload("svd_5000x1000_f64", |b| linalg::svd(b, &b.normal::<f64>(&[b.long(5000), b.long(1000)])?)),
    workload("qr_5000x1000_f64", |b| linalg::qr(b, &b.normal::<f64>(&[b.long(5000), b.long(1000)])?)),
    workload("qr_1Mx128_f64", |b| linalg::qr(b, &b.normal::<f64>(&[b.long(M), 128])?)),
    workload("svd_1Mx128_f64", |b| linalg::svd(b, &b.normal::<f64>(&[b.long(M), 128])?)),
    workload("normal_eq_64x81x9x5_f32", |b| linalg::normal_equations::<f32>(b, &[b.long(64), 81], 9, 5)),
    workload("solve_1Mx5x5_f32", |b| linalg::solve::<f32>(b, &[b.long(M)], 5, 1)),
    workload("solve_100kx32x32_f64", |b| linalg::solve::<f64>(b, &[b.long(100_000)], 32, 1)),
    workload("cholesky_1Mx8x8_f32", |b| linalg::cholesky::<f32>(b, &[b.long(M)], 8)),
    workload("qr_20kx16x8_f32", |b| linalg::qr(b, &b.normal::<f32>(&[b.long(20_000), 16, 8])?)),
    workload("eigh_20kx3x3_f32", |b| linalg::eigh::<f32>(b, &[b.long(20_000)], 3)),
    workload("svd_1Mx3x3_f32", |b| linalg::svd(b, &b.normal::<f32>(&[b.long(M), 3, 3])?)),
    workload("matmul_1Mx4x4_f32", |b| linalg::matmul::<f32>(b, &[b.long(M)], 4)),
    workload("matmul_8192_f32", |b| linalg::matmul::<f32>(b, &[], b.long(8192))),
    workload("matmul_8192_f64", |b| linalg::matmul::<f64>(b, &[], b.long(8192))),
    workload("solve_8192_f64", |b| linalg::solve::<f64>(b, &[], b.long(8192), 16)),
    workload("eigh_4096_f64", |b| linalg::eigh::<f64>(b, &[], b.long(4096))),
    workload("knn_2156337x384_q4096_k100_f32", |b| {
        order::knn(b, Metric::Euclidean, [b.long(POINTS), b.long(4096), 100], |rows| b.normal::<f32>(&[rows, 384]))
    }),
    workload("logistic_grad_1Mx2500_f32", |b| stream::logistic_gradient(b, b.long(M), 2500)),
    workload("sort_2^28_f32", |b| order::sort(b, &b.normal::<f32>(&[b.long(1 << 28)])?)),
    workload("argsort_2^28_f32", |b| order::argsort(b, &[b.long(1 << 28)])),
    workload("argsort_2156337x100_f32", |b| order::argsort(b, &[b.long(POINTS), 100])),
    workload("topk_4096x65536_k100_f32", |b| order::top_k(b, [b.long(4096), 65536], 100)),
    workload("unique_2^26_f32", |b| order::unique(b, b.long(1 << 26))),
    workload("fft_65536x4096_complex_f32", |b| transform::fft(b, [b.long(65536), 4096])),
    workload("rfft2_8192x8192_f32", |b| transform::rfft2(b, [b.long(8192); 2])),
    workload("ifft2_1000x1M_f64", |b| transform::ifft2(b, [1000, b.long(M)])),
    workload("sum_2^30_f32", |b| stream::sum(b, b.long(1 << 30))),
    workload("sum_axis0_1Mx1000_f32", |b| stream::sum_columns(b, b.long(M), 1000)),
    workload("cumsum_2^28_f32", |b| stream::cumulative_sum(b, b.long(1 << 28))),
    workload("chain_2^28_f32", |b| stream::chain(b, b.long(1 << 28))),
    workload("copy_2^30_f32", |b| stream::copy(b, b.long(1 << 30))),
    workload("transpose_32768_f32", |b| stream::transpose(b, b.long(32768))),
    workload("eager_100_adds_1024_f32", |b| stream::eager_adds(b, 1024, 100)),
    workload("host_upload_2^29_f32", |b| stream::upload(b, b.long(1 << 29))),
    workload("host_download_2^29_f32", |b| stream::download(b, b.long(1 << 29))),
    workload("near_batch_matmul_2000x33x33_f32", |b| linalg::matmul::<f32>(b, &[b.long(2000)], 33)),
    workload("near_batch_matmul_1000x64x64_f32", |b| linalg::matmul::<f32>(b, &[b.long(1000)], 64)),
    workload("near_batch_matmul_100x200x200_f32", |b| linalg::matmul::<f32>(b, &[b.long(100)], 200)),
    workload("near_batch_matmul_32x512x512_f32", |b| linalg::matmul::<f32>(b, &[b.long(32)], 512)),
    workload("near_batch_solve_2000x33x33_f32", |b| linalg::solve::<f32>(b, &[b.long(2000)], 33, 1)),
    workload("near_batch_solve_1000x64x64_f32", |b| linalg::solve::<f32>(b, &[b.long(1000)], 64, 1)),
    workload("near_batch_solve_100x200x200_f32", |b| linalg::solve::<f32>(b, &[b.long(100)], 200, 1)),
    workload("near_batch_solve_32x512x512_f32", |b| linalg::solve::<f32>(b, &[b.long(32)], 512, 1)),
    workload("near_batch_inv_2000x33x33_f32", |b| linalg::inv::<f32>(b, &[b.long(2000)], 33)),
    workload("near_batch_inv_1000x64x64_f32", |b| linalg::inv::<f32>(b, &[b.long(1000)], 64)),
    workload("near_batch_inv_100x200x200_f32", |b| linalg::inv::<f32>(b, &[b.long(100)], 200)),
    workload("near_batch_inv_32x512x512_f32", |b| linalg::inv::<f32>(b, &[b.long(32)], 512)),
    workload("near_batch_det_2000x33x33_f32", |b| linalg::det::<f32>(b, &[b.long(2000)], 33)),
    workload("near_batch_det_1000x64x64_f32", |b| linalg::det::<f32>(b, &[b.long(1000)], 64)),
    workload("near_batch_det_100x200x200_f32", |b| linalg::det::<f32>(b, &[b.long(100)], 200)),
    workload("near_batch_det_32x512x512_f32", |b| linalg::det::<f32>(b, &[b.long(32)], 512)),
    workload("near_batch_cholesky_2000x33x33_f32", |b| linalg::cholesky::<f32>(b, &[b.long(2000)], 33)),
    workload("near_batch_cholesky_1000x64x64_f32", |b| linalg::cholesky::<f32>(b, &[b.long(1000)], 64)),
    workload("near_batch_cholesky_100x200x200_f32", |b| linalg::cholesky::<f32>(b, &[b.long(100)], 200)),
    workload("near_batch_cholesky_32x512x512_f32", |b| linalg::cholesky::<f32>(b, &[b.long(32)], 512)),
    workload("near_batch_qr_2000x33x33_f32", |b| linalg::qr(b, &b.normal::<f32>(&[b.long(2000), 33, 33])?)),
    workload("near_batch_qr_1000x64x64_f32", |b| linalg::qr(b, &b.normal::<f32>(&[b.long(1000), 64, 64])?)),
    workload("near_batch_qr_100x200x200_f32", |b| linalg::qr(b, &b.normal::<f32>(&[b.long(100), 200, 200])?)),
    workload("near_batch_qr_32x512x512_f32", |b| linalg::qr(b, &b.normal::<f32>(&[b.long(32), 512, 512])?)),
    workload("near_batch_eigh_2000x33x33_f32", |b| linalg::eigh::<f32>(b, &[b.long(2000)], 33)),
    workload("near_batch_eigh_1000x64x64_f32", |b| linalg::eigh::<f32>(b, &[b.long(1000)], 64)),
    workload("near_batch_eigh_100x200x200_f32", |b| linalg::eigh::<f32>(b, &[b.long(100)], 200)),
    workload("near_batch_eigh_32x512x512_f32", |b| linalg::eigh::<f32>(b, &[b.long(32)], 512)),
    workload("near_batch_svd_100x33x33_f32", |b| linalg::svd(b, &b.normal::<f32>(&[b.long(100), 33, 33])?)),
    workload("near_batch_svd_100x64x64_f32", |b| linalg::svd(b, &b.normal::<f32>(&[b.long(100), 64, 64])?)),
    workload("near_batch_svd_20x200x200_f32", |b| linalg::svd(b, &b.normal::<f32>(&[b.long(20), 200, 200])?)),
    workload("near_batch_svd_8x512x512_f32", |b| linalg::svd(b, &b.normal::<f32>(&[b.long(8), 512, 512])?)),
    workload("near_cond1e6_qr_5000x1000_f64", |b| linalg::qr(b, &b.graded(b.long(5000), b.long(1000), 1e6)?)),
    workload("near_cond1e6_qr_1Mx128_f64", |b| linalg::qr(b, &b.graded(b.long(M), 128, 1e6)?)),
    workload("near_cond1e6_svd_5000x1000_f64", |b| linalg::svd(b, &b.graded(b.long(5000), b.long(1000), 1e6)?)),
    workload("near_cond1e6_svd_1Mx128_f64", |b| linalg::svd(b, &b.graded(b.long(M), 128, 1e6)?)),
    workload("near_cond1e18_qr_5000x1000_f64", |b| linalg::qr(b, &b.graded(b.long(5000), b.long(1000), 1e18)?)),
    workload("near_cond1e18_qr_1Mx128_f64", |b| linalg::qr(b, &b.graded(b.long(M), 128, 1e18)?)),
    workload("near_cond1e18_svd_5000x1000_f64", |b| linalg::svd(b, &b.graded(b.long(5000), b.long(1000), 1e18)?)),
    workload("near_cond1e18_svd_1Mx128_f64", |b| linalg::svd(b, &b.graded(b.long(M), 128, 1e18)?)),
    workload("near_small_solve_1Mx4x4_f64", |b| linalg::solve::<f64>(b, &[b.long(M)], 4, 1)),
    workload("near_small_solve_1Mx6x6_f32", |b| linalg::solve::<f32>(b, &[b.long(M)], 6, 1)),
    workload("near_small_inv_100kx16x16_f32", |b| linalg::inv::<f32>(b, &[b.long(100_000)], 16)),
    workload("near_small_det_1Mx5x5_f32", |b| linalg::det::<f32>(b, &[b.long(M)], 5)),
    workload("near_small_cholesky_1Mx9x9_f32", |b| linalg::cholesky::<f32>(b, &[b.long(M)], 9)),
    workload("near_small_matmul_1Mx5x5_f32", |b| linalg::matmul::<f32>(b, &[b.long(M)], 5)),
    workload("near_small_matmul_100kx32x32_f32", |b| linalg::matmul::<f32>(b, &[b.long(100_000)], 32)),
    workload("near_small_eigh_20kx16x16_f64", |b| linalg::eigh::<f64>(b, &[b.long(20_000)], 16)),
    workload("near_small_eig_200x8x8_f64", |b| linalg::eig(b, b.long(200), 8)),
    workload("near_small_eig_100x32x32_f64", |b| linalg::eig(b, b.long(100), 32)),
    workload("near_small_svd_20kx16x16_f32", |b| linalg::svd(b, &b.normal::<f32>(&[b.long(20_000), 16, 16])?)),
    workload("near_small_qr_20kx32x32_complex_f32", |b| linalg::complex_qr::<Complex32>(b, &[b.long(20_000), 32, 32])),
    workload("near_sort_constant_2^28_f32", |b| order::sort(b, &b.constant(b.long(1 << 28))?)),
    workload("near_sort_sorted_2^28_f32", |b| order::sort(b, &b.normal::<f32>(&[b.long(1 << 28)])?.sort(-1)?)),
    workload("near_sort_skewed_2^28_f32", |b| order::sort(b, &b.skewed(b.long(1 << 28))?)),
    workload("near_sort_2^27_f64", |b| order::sort(b, &b.normal::<f64>(&[b.long(1 << 27)])?)),
    workload("near_argsort_65536x4096_f32", |b| order::argsort(b, &[b.long(65536), 4096])),
    workload("near_topk_4096x65536_k2000_f32", |b| order::top_k(b, [b.long(4096), 65536], 2000)),
    workload("near_topk_1x2^28_k100_f32", |b| order::top_k(b, [1, b.long(1 << 28).max(100)], 100)),
    workload("near_knn_clusters_2156337x384_q4096_k100_f32", |b| {
        order::knn(b, Metric::Euclidean, [b.long(POINTS), b.long(4096), 100], |rows| b.clustered(rows, 384))
    }),
    workload("near_knn_cosine_500kx100_q4096_k100_f64", |b| {
        order::knn(b, Metric::Cosine, [b.long(500_000), b.long(4096), 100], |rows| b.normal::<f64>(&[rows, 100]))
    }),
    workload("near_knn_500kx768_q1000_k10_f32", |b| {
        order::knn(b, Metric::Euclidean, [b.long(500_000), 1000, 10], |rows| b.normal::<f32>(&[rows, 768]))
    }),
    workload("near_knn_500kx1536_q1000_k10_f32", |b| {
        order::knn(b, Metric::Euclidean, [b.long(500_000), 1000, 10], |rows| b.normal::<f32>(&[rows, 1536]))
    }),
    workload("near_knn_200kx3_q10000_k10_f32", |b| {
        order::knn(b, Metric::Euclidean, [b.long(200_000), 10_000, 10], |rows| b.normal::<f32>(&[rows, 3]))
    }),
    workload("near_knn_centroids_64x32_q1M_k1_f32", |b| {
        order::knn(b, Metric::Euclidean, [64, b.long(M), 1], |rows| b.normal::<f32>(&[rows, 32]))
    }),
    workload("near_knn_small_2000x64_q2000_k10_f32", |b| {
        order::knn(b, Metric::Euclidean, [b.long(2000), 2000, 10], |rows| b.normal::<f32>(&[rows, 64]))
    }),
    workload("near_cumsum_axis0_16384x16384_f32", |b| stream::cumulative_sum_columns(b, b.long(16384))),
    workload("near_sum_axis1_64Mx4_f32", |b| stream::sum_rows(b, b.long(64 * M), 4)),
];
