// A least-significant-digit radix sort of rows that fit one tile.
//
// A block owns a row, which stays in its registers and shared memory through all passes. Either output may be null.
#include "radix.cuh"

KERNEL(THREADS) sort_block(const T* input, const i64 row_length, const i64 descending, T* values, i64* indices) {
    __shared__ DigitCounts<unsigned short> counters;
    __shared__ Key staged_keys[TILE];
    __shared__ unsigned short staged_positions[TILE];
    const i64 start = blockIdx.x * row_length;
    const int length = row_length;
    input += start;

    Key keys[DEPTH];
    u32 positions[DEPTH];
    UNROLLED for (int k = 0; k < DEPTH; ++k) {
        positions[k] = place_in_tile(k);
        keys[k] = key_of(positions[k] < length ? input[positions[k]] : padding(descending), descending);
    }
    _Pragma("unroll 1") for (int pass = 0;; ++pass) {
        u32 ranks[DEPTH];
        counters.clear();
        UNROLLED for (int k = 0; k < DEPTH; ++k) ranks[k] = counters.take(digit_of(keys[k], pass));
        __syncthreads();
        counters.accumulate(counters.count());
        UNROLLED for (int k = 0; k < DEPTH; ++k) {
            const u32 rank = ranks[k] + counters.own(digit_of(keys[k], pass));
            staged_keys[rank] = keys[k];
            staged_positions[rank] = positions[k];
        }
        __syncthreads();
        if (pass == PASSES - 1) break;
        UNROLLED for (int k = 0; k < DEPTH; ++k) {
            keys[k] = staged_keys[place_in_tile(k)];
            positions[k] = staged_positions[place_in_tile(k)];
        }
    }
    _Pragma("unroll 4") for (int place = threadIdx.x; place < length; place += THREADS) {
        if (values) values[start + place] = input[staged_positions[place]];
        if (indices) indices[start + place] = staged_positions[place];
    }
}
