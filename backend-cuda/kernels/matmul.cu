// Matrix products that cuBLAS lacks or is slow at: those of integers, and of a few tiny matrices.
// A thread owns one element of the result; the cache serves the rows and columns that neighbours share.
#include "layout.cuh"
#include "instance.cuh"

KERNEL(THREADS) matmul(const Matrices<const T> a, const Matrices<const T> b, T* out, const Divisor rows,
                       const Divisor columns, const i64 inner, const i64 size) {
    const i64 position = i64(blockIdx.x) * THREADS + threadIdx.x;
    if (position >= size) return;
    i64 member = position;
    const i64 column = columns.split(member), row = rows.split(member);
    Wrapping<T> sum = {};
    _Pragma("unroll 4") for (i64 k = 0; k < inner; ++k)
        sum = sum + Wrapping<T>(a(member, row, k)) * Wrapping<T>(b(member, k, column));
    out[position] = sum;
}
