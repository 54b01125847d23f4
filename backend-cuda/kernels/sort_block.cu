// Sorts rows that fit one tile by their bytes, lowest first. A block owns a row, which stays in its registers and
// shared memory for all passes.
#include "radix.cuh"

KERNEL(THREADS) sort_block(const T* input, const i64 row_length, const i64 descending, T* values, i64* indices) {
    __shared__ Tally<unsigned short> tally;
    __shared__ Key staged_keys[TILE];
    __shared__ unsigned short staged_origins[TILE];
    const i64 start = blockIdx.x * row_length;
    const int length = row_length;
    input += start;

    Key keys[DEPTH];
    u32 origins[DEPTH];
    UNROLLED for (int k = 0; k < DEPTH; ++k) {
        origins[k] = place_in_tile(k);
        keys[k] = key_of(origins[k] < length ? input[origins[k]] : padding(descending), descending);
    }
    _Pragma("unroll 1") for (int pass = 0;; ++pass) {
        u32 ranks[DEPTH];
        tally.clear();
        UNROLLED for (int k = 0; k < DEPTH; ++k) ranks[k] = tally.take(digit_of(keys[k], pass));
        __syncthreads();
        tally.accumulate(tally.count());
        UNROLLED for (int k = 0; k < DEPTH; ++k) {
            const u32 rank = ranks[k] + tally.own(digit_of(keys[k], pass));
            staged_keys[rank] = keys[k];
            staged_origins[rank] = origins[k];
        }
        __syncthreads();
        if (pass == PASSES - 1) break;
        UNROLLED for (int k = 0; k < DEPTH; ++k) {
            keys[k] = staged_keys[place_in_tile(k)];
            origins[k] = staged_origins[place_in_tile(k)];
        }
    }
    _Pragma("unroll 4") for (int place = threadIdx.x; place < length; place += THREADS) {
        if (values) values[start + place] = input[staged_origins[place]];
        if (indices) indices[start + place] = staged_origins[place];
    }
}
