// Converts between single and double precision, a thread to an element. A complex number counts as two reals.
#include "prelude.cuh"
#include "instance.cuh"

KERNEL(THREADS) widen(const f32* from, f64* to, const i64 count) {
    const i64 position = i64(blockIdx.x) * THREADS + threadIdx.x;
    if (position < count) to[position] = from[position];
}

KERNEL(THREADS) narrow(const f64* from, f32* to, const i64 count) {
    const i64 position = i64(blockIdx.x) * THREADS + threadIdx.x;
    if (position < count) to[position] = f32(from[position]);
}
