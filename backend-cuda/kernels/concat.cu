// Copies up to PARTS matrices side by side, in elements of type T.
//
// Threads follow the output, so its writes are adjacent however narrow the parts are. Each finds the part of its
// column by halving the list of parts, which a block first copies to shared memory.
#include "layout.cuh"
#include "instance.cuh"

struct Part {
    const T* data;
    i64 row_stride, first_column;
};

struct Parts {
    Part list[PARTS + 1];
};

// The output has `size` elements, fewer than 2^30.
KERNEL(THREADS) concat(const Parts parts, const i64 count, const Divisor columns, const i64 size, T* out,
                       const i64 row_stride) {
    __shared__ i32 starts[PARTS];
    __shared__ const T* origins[PARTS];
    __shared__ i64 strides[PARTS];
    if (const int n = threadIdx.x; n < PARTS) {
        const Part part = n < count ? parts.list[n] : Part{nullptr, 0, highest<i32>()};
        starts[n] = part.first_column, origins[n] = part.data, strides[n] = part.row_stride;
    }
    __syncthreads();

    const i32 end = size;
    for (i32 first = blockIdx.x * THREADS * DEPTH + threadIdx.x; first < end; first += gridDim.x * THREADS * DEPTH) {
        T values[DEPTH];
        T* targets[DEPTH];
        // Past the end, a thread loads the last element again, so that no branch parts the loads.
        UNROLLED for (int k = 0; k < DEPTH; ++k) {
            i32 row = smaller(first + k * THREADS, end - 1), n = 0;
            const i32 column = columns.split(row);
            UNROLLED for (int step = PARTS / 2; step > 0; step /= 2) n += starts[n + step] <= column ? step : 0;
            values[k] = origins[n][row * strides[n] + (column - starts[n])];
            targets[k] = out + row * row_stride + column;
        }
        UNROLLED for (int k = 0; k < DEPTH; ++k)
            if (first + k * THREADS < end) *targets[k] = values[k];
    }
}
