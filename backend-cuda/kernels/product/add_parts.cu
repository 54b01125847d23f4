// Adds up the pieces of a product whose inner axis was cut into parts, in double precision and in a fixed order.
//
// Each of 2^log_lanes lanes takes every so-manyth part of one real number, and the lanes then add their sums pairwise.
#include "layout.cuh"
#include "instance.cuh"

// A matrix has `size` real numbers, and the batch has `total`.
KERNEL(THREADS) add_parts(const T* pieces, const i64 parts, const Divisor size, const i64 total, const u64 log_lanes,
                          T* out) {
    const u32 per_warp = 32 >> log_lanes, lane = threadIdx.x % 32 / per_warp;
    const i64 position = (i64(blockIdx.x) * THREADS + threadIdx.x) / 32 * per_warp + threadIdx.x % per_warp;
    i64 matrix = position;
    const i64 within = size.split(matrix);
    pieces += matrix * parts * size.value + within;
    f64 sum = 0;
    _Pragma("unroll 4") for (i32 part = lane; part < (position < total ? i32(parts) : 0); part += 1 << log_lanes)
        sum += pieces[part * size.value];
    for (u32 apart = per_warp; apart < 32; apart *= 2) sum += __shfl_xor_sync(WHOLE_WARP, sum, apart);
    if (lane == 0 && position < total) out[position] = sum;
}
