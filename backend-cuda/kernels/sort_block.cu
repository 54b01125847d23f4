// Sorts short rows in shared memory, by a bitonic network on (key, position), which makes it stable.
//
// A block owns CAPACITY slots: as many rows as fit, each padded to a power of two with keys that sort last.
#include "order.cuh"

KERNEL(THREADS) sort_block(const T* input, const i64 rows, const i64 length, const i64 log_padded, const i64 descending,
                           T* values, i64* indices) {
    __shared__ Key keys[CAPACITY];
    __shared__ u32 positions[CAPACITY];
    const int padded = 1 << log_padded;
    const i64 first_row = i64(blockIdx.x) * (CAPACITY >> log_padded);
    const int slots = smaller<i64>(CAPACITY, (rows - first_row) << log_padded);

    for (int slot = threadIdx.x; slot < slots; slot += THREADS) {
        const int position = slot & (padded - 1);
        const T* row = input + (first_row + (slot >> log_padded)) * length;
        keys[slot] = position < length ? key_of(row[position], descending) : LAST_KEY;
        positions[slot] = position;
    }

    for (int run = 2; run <= padded; run *= 2) {
        for (int gap = run / 2; gap > 0; gap /= 2) {
            __syncthreads();
            for (int pair = threadIdx.x; pair < slots / 2; pair += THREADS) {
                // A merge starts by comparing mirror images, so that every exchange has the same direction.
                const int low = 2 * pair - (pair & (gap - 1));
                const int high = low ^ (gap == run / 2 ? run - 1 : gap);
                const Key low_key = keys[low], high_key = keys[high];
                const u32 low_position = positions[low], high_position = positions[high];
                if (low_key > high_key || (low_key == high_key && low_position > high_position)) {
                    keys[low] = high_key, keys[high] = low_key;
                    positions[low] = high_position, positions[high] = low_position;
                }
            }
        }
    }
    __syncthreads();

    for (int slot = threadIdx.x; slot < slots; slot += THREADS) {
        const int place = slot & (padded - 1);
        if (place >= length) continue;
        const i64 row_start = (first_row + (slot >> log_padded)) * length;
        if (values) values[row_start + place] = input[row_start + positions[slot]];
        if (indices) indices[row_start + place] = positions[slot];
    }
}
