// Radix selection: a block finds the first keys of a row, in global or shared memory, without sorting it.
//
// Each pass counts the next digit of the keys that share the digits found so far, and so narrows down the last key
// wanted. Every thread of the block calls each function here.
#pragma once
#include "order.cuh"

// A thread holds RUN adjacent keys at a time, and the block a CHUNK.
constexpr int RUN = 16, CHUNK = THREADS * RUN;

// A selection from a row: the keys below `low`, and the first `ties` of those from `low` to `high`.
struct Cut {
    Key low, high;
    u32 ties;
};

// A row of fewer than 2^31 values.
struct Row {
    const T* values;
    int length;
    bool descending;

    // Calls `visit` with each thread's run of keys, its first position, and a bit for each key that exists.
    template <class Visit> DEVICE void for_each_run(Visit visit) const {
        constexpr int WIDTH = 16 / sizeof(T);
        // Starts early enough for packs to be aligned.
        for (i64 start = -i64(u64(values) % 16 / sizeof(T)); start < length; start += CHUNK) {
            const i64 first = start + threadIdx.x * RUN;
            Pack<T, WIDTH> packs[RUN / WIDTH] = {};
            u32 exists = 0;
            if (first >= 0 && first + RUN <= length) {
                exists = (1 << RUN) - 1;
                UNROLLED for (int i = 0; i < RUN / WIDTH; ++i)
                    packs[i] = reinterpret_cast<const Pack<T, WIDTH>*>(values + first)[i];
            } else if (first < length) {
                UNROLLED for (int k = 0; k < RUN; ++k) {
                    if (first + k < 0 || first + k >= length) continue;
                    exists |= 1 << k;
                    packs[k / WIDTH].at[k % WIDTH] = values[first + k];
                }
            }
            Key keys[RUN];
            UNROLLED for (int k = 0; k < RUN; ++k) keys[k] = key_of(packs[k / WIDTH].at[k % WIDTH], descending);
            visit(keys, int(first), exists);
        }
    }

    // The cut that holds exactly the first `wanted` keys. The row must have that many.
    __device__ __noinline__ Cut find_cut(u32 wanted) const {
        constexpr int DIGIT_BITS = 11, OWN_DIGITS = (1 << DIGIT_BITS) / THREADS;
        __shared__ Pack<u32, 4> counts[THREADS][OWN_DIGITS / 4];
        __shared__ struct {
            u32 digit, below, count;
        } found;
        const auto own = [&](int i) -> u32& { return counts[threadIdx.x][i / 4].at[i % 4]; };

        Cut cut = {0, LAST_KEY, wanted};
        for (int unknown = KEY_BITS; unknown > 0;) {
            unknown -= smaller(DIGIT_BITS, unknown);
            UNROLLED for (int i = 0; i < OWN_DIGITS; ++i) own(i) = 0;
            __syncthreads();
            for_each_run([&](const Key (&keys)[RUN], int, u32 exists) {
                UNROLLED for (int k = 0; k < RUN; ++k)
                    if (exists >> k & 1 && keys[k] - cut.low <= cut.high - cut.low)
                        atomicAdd(reinterpret_cast<u32*>(counts) + u32((keys[k] - cut.low) >> unknown), 1);
            });
            __syncthreads();

            u32 own_total = 0;
            UNROLLED for (int i = 0; i < OWN_DIGITS; ++i) own_total += own(i);
            u32 below = block_prefix_sum(own_total);
            UNROLLED for (int i = 0; i < OWN_DIGITS; below += own(i++))
                if (below < cut.ties && cut.ties <= below + own(i))
                    found = {threadIdx.x * OWN_DIGITS + i, below, own(i)};
            __syncthreads();
            cut.low += Key(found.digit) << unknown;
            cut.high = cut.low + ((Key(1) << unknown) - 1);
            cut.ties -= found.below;
            if (cut.ties == found.count) break;
        }
        return cut;
    }

    // Numbers the keys of a cut in the row's order, and calls `emit` with the numbers below `capacity` and their
    // positions. Returns how many keys the cut has.
    template <class Emit> DEVICE u32 collect(Cut cut, u32 capacity, Emit emit) const {
        u32 all_below = 0, all_ties = 0;
        for_each_run([&](const Key (&keys)[RUN], int first, u32 exists) {
            u32 below = 0, taken = 0;
            UNROLLED for (int k = 0; k < RUN; ++k) {
                if (keys[k] < cut.low) below |= 1 << k;
                if (keys[k] <= cut.high) taken |= 1 << k;
            }
            below &= exists;
            taken = all_ties < cut.ties ? taken & exists : below;
            // One scan does both counts, a half word each.
            u32 total;
            const u32 before = block_prefix_sum<u32>(__popc(below) << 16 | __popc(taken ^ below), &total);
            u32 below_before = all_below + (before >> 16), ties_before = all_ties + (before & 0xffff);
            for (; taken != 0; taken &= taken - 1) {
                const int k = __ffs(taken) - 1;
                const bool is_below = below >> k & 1;
                const u32 number = below_before + smaller(ties_before, cut.ties);
                if ((is_below || ties_before < cut.ties) && number < capacity) emit(number, first + k);
                below_before += is_below;
                ties_before += !is_below;
            }
            all_below += total >> 16;
            all_ties += total & 0xffff;
        });
        return all_below + smaller(all_ties, cut.ties);
    }
};
