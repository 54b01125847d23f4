// Evaluates an expression elementwise into `out`.
//
// Each thread takes DEPTH packs, a block's width apart, so that a warp's accesses are adjacent. It loads them all
// before it stores any, and no other thread touches them, so `out` may be one of the inputs.
#include "expression.cuh"

KERNEL(THREADS) map(const Expression expression, const StridedArray<RANK> out, const i64 packs) {
    const i64 first = i64(blockIdx.x) * THREADS * DEPTH + threadIdx.x;
    Position points[DEPTH];
    Loaded loaded[DEPTH];
    int counts[DEPTH];
    UNROLLED for (int k = 0; k < DEPTH; ++k) {
        if (first + k * THREADS >= packs) break;
        points[k].unravel<0, RANK>(expression.shape, first + k * THREADS);
        counts[k] = expression.enter_pack(points[k]);
        loaded[k] = expression.load(points[k], counts[k]);
    }
    UNROLLED for (int k = 0; k < DEPTH; ++k) {
        if (first + k * THREADS >= packs) break;
        store_pack(out.locate<Value>(points[k]), expression.compute(loaded[k], points[k]), counts[k]);
    }
}
