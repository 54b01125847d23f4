// Finds the positions of each row's k first keys, in the row's own order, by radix selection.
//
// A block owns one row, of fewer than 2^32 keys. Each pass counts the next digit of the keys that share the digits
// found so far, and so narrows down the k-th key. A last pass writes all that lies below it, and the first ties.
#include "order.cuh"

constexpr int DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS, OWN_DIGITS = DIGITS / THREADS;

// Calls `visit` with stretches of the row, DEPTH neighbouring keys for each thread: their first position, and how
// many of them exist.
template <class Visit> DEVICE void walk(const T* row, i64 length, bool descending, Visit visit) {
    for (i64 start = 0; start < length; start += THREADS * DEPTH) {
        const i64 first = start + threadIdx.x * DEPTH;
        const int count = smaller<i64>(DEPTH, length - first);
        Key keys[DEPTH];
        UNROLLED for (int k = 0; k < DEPTH; ++k) keys[k] = key_of(k < count ? row[first + k] : T(), descending);
        visit(keys, first, count);
    }
}

KERNEL(THREADS) top_k(const T* input, const i64 length, const i64 wanted, const i64 descending, i64* indices) {
    __shared__ u32 counts[DIGITS];
    __shared__ struct {
        u32 digit, below, count;
    } found;
    const T* row = input + blockIdx.x * length;
    indices += blockIdx.x * wanted;

    // The k-th key is the `ties`-th of those that equal `prefix` under `mask`.
    Key prefix = 0, mask = 0;
    u32 ties = wanted;
    for (int unknown = KEY_BITS; unknown > 0;) {
        const int bits = smaller(DIGIT_BITS, unknown);
        const u32 digit_mask = (1 << bits) - 1;
        unknown -= bits;
        u32* own = counts + threadIdx.x * OWN_DIGITS;
        UNROLLED for (int i = 0; i < OWN_DIGITS; ++i) own[i] = 0;
        __syncthreads();
        walk(row, length, descending, [&](const Key (&keys)[DEPTH], i64, int count) {
            UNROLLED for (int k = 0; k < DEPTH; ++k)
                if (k < count && (keys[k] & mask) == prefix) atomicAdd(&counts[u32(keys[k] >> unknown) & digit_mask], 1);
        });
        __syncthreads();

        u32 own_total = 0;
        UNROLLED for (int i = 0; i < OWN_DIGITS; ++i) own_total += own[i];
        u32 below = sum_before(own_total);
        UNROLLED for (int i = 0; i < OWN_DIGITS; below += own[i++])
            if (below < ties && ties <= below + own[i]) found = {threadIdx.x * OWN_DIGITS + i, below, own[i]};
        __syncthreads();
        prefix |= Key(found.digit) << unknown;
        mask |= Key(digit_mask) << unknown;
        ties -= found.below;
        if (ties == found.count) break;
    }

    // Keys below the prefix are counted in the high half of a word, and those that equal it in the low half.
    u64 passed = 0;
    const auto tally = [&](Key key) -> u64 { return (key & mask) < prefix ? 1ull << 32 : (key & mask) == prefix; };
    walk(row, length, descending, [&](const Key (&keys)[DEPTH], i64 first, int count) {
        u64 own = 0, total;
        UNROLLED for (int k = 0; k < DEPTH; ++k) own += k < count ? tally(keys[k]) : 0;
        if (!__syncthreads_or(own != 0)) return;
        u64 before = passed + sum_before(own, &total);
        passed += total;
        UNROLLED for (int k = 0; k < DEPTH; ++k) {
            const u64 kind = k < count ? tally(keys[k]) : 0;
            if (kind > 1 || (kind == 1 && u32(before) < ties)) indices[(before >> 32) + smaller(u32(before), ties)] = first + k;
            before += kind;
        }
    });
}
