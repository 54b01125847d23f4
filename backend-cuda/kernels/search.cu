// For each value, counts the elements of a sorted vector that come before it.
//
// A warp's probes scatter, which shared memory serves far quicker than the caches. So a block keeps every `spacing`-th
// key there, and only the last halvings, between two such samples, read the vector itself.
#include "layout.cuh"
#include "order.cuh"

KERNEL(THREADS) search(const T* sorted, const i64 stride, const i64 length, const i64 samples, const i64 spacing,
                       const StridedArray<2> values, const Divisor columns, const i64 size, const u64 counts_equal,
                       i64* out) {
    // Padded, since the first probes lie a power of two apart.
    __shared__ Key padded[MOST_SAMPLES + MOST_SAMPLES / 32];
    const auto sample = [&](int n) -> Key& { return padded[n + (n >> 5)]; };
    const auto key_at = [&](i64 position) { return key_of(sorted[position * stride], false); };
    const auto precedes = [&](Key probe, Key key) { return counts_equal ? probe <= key : probe < key; };
    for (int n = threadIdx.x; n < samples; n += THREADS) sample(n) = key_at((n + 1) * spacing - 1);
    __syncthreads();

    for (i64 first = blockIdx.x * THREADS * DEPTH + threadIdx.x; first < size; first += gridDim.x * THREADS * DEPTH) {
        Key keys[DEPTH];
        UNROLLED for (int k = 0; k < DEPTH; ++k) {
            Point<2> point = {smaller(first + k * THREADS, size - 1)};
            point.at[1] = columns.split(point.at[0]);
            keys[k] = key_of(*values.locate<const T>(point), false);
        }
        // Before each step, an answer lies between its count so far and `open` more.
        int passed[DEPTH] = {};
        for (int open = samples; open > 0; open >>= 1) {
            const int step = (open + 1) >> 1;
            UNROLLED for (int k = 0; k < DEPTH; ++k)
                passed[k] += precedes(sample(passed[k] + step - 1), keys[k]) ? step : 0;
        }
        i64 counts[DEPTH];
        UNROLLED for (int k = 0; k < DEPTH; ++k) counts[k] = passed[k] * spacing;
        for (i64 open = spacing - 1; open > 0; open >>= 1) {
            UNROLLED for (int k = 0; k < DEPTH; ++k) {
                const i64 further = smaller(counts[k] + ((open + 1) >> 1), length);
                counts[k] = precedes(key_at(further - 1), keys[k]) ? further : counts[k];
            }
        }
        UNROLLED for (int k = 0; k < DEPTH; ++k)
            if (first + k * THREADS < size) out[first + k * THREADS] = counts[k];
    }
}
