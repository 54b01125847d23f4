// A single-pass chained scan across blocks, with the same order of operations in every run.
//
// The tiles of a line are the leaves of a tree with 32 children to a node. Each tile publishes its own total, and the
// last tile under a node publishes that node's. What precedes a tile is then its ancestors' earlier siblings: at most
// 31 totals on each level, which one warp fetches at once. No total waits for another on its own level, so no chain of
// waits grows with the line. Tiles are handed out by a ticket counter: a block only waits for blocks that are running.
//
// Siblings are totalled in pairs, so that a tile gets one carry for each set bit of its number. See `running.cuh`.
#pragma once
#include "fold.cuh"

template <class Fold, int THREADS> struct Chain {
    using Item = typename Fold::Item;
    static constexpr int WARPS = THREADS / 32, WORDS = Words<Item>::COUNT;
    static_assert(WARPS >= 7, "a warp for each level over 2^31 tiles");

    i64 line, tile, tiles;
    volatile u64* nodes;

    // `chain_state` starts zeroed. It holds the ticket counter, and then WORDS flagged words for each of the `tiles +
    // tiles / 16` nodes of each line.
    DEVICE Chain(u64* chain_state, i64 tiles) : tiles(tiles) {
        __shared__ u32 ticket;
        if (threadIdx.x == 0) ticket = atomicAdd(chain_state, 1ull);
        __syncthreads();
        line = ticket / u32(tiles), tile = ticket % u32(tiles);
        nodes = chain_state + 1 + line * (tiles + tiles / 16) * WORDS;
    }

    // Every thread calls this with its warp's total. `prepend` gets the totals of the pieces that precede that warp in
    // the line, the nearest first.
    template <class Prepend> DEVICE void link(Item warp_total, Prepend prepend) const {
        __shared__ Item warp_totals[WARPS], carries[5 * WARPS];
        const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
        if (lane == 0) warp_totals[warp] = warp_total;
        __syncthreads();
        Item total = warp_totals[0], in_tile = total;
        UNROLLED for (int other = 1; other < WARPS; ++other) {
            if (other == warp) in_tile = total;
            total = Fold::join(total, warp_totals[other]);
        }

        if (warp == 0) publish(0, total);
        total = with_earlier_siblings(warp, total, carries + 5 * warp);
        for (int level = 0; warp == 0 && ancestor(level) % 32 == 31; ++level) {
            if (level > 0) total = with_earlier_siblings(level, total, nullptr);
            publish(level + 1, total);
        }
        if (warp > 0) prepend(in_tile);
        __syncthreads();
        _Pragma("unroll 1") for (u32 bits = tile; bits != 0; bits &= bits - 1) prepend(carries[__ffs(bits) - 1]);
    }

    // The total of everything in the line that precedes this warp. Every thread calls this.
    DEVICE Item before_warp(Item warp_total) const {
        Item before = Fold::identity();
        link(warp_total, [&](Item carry) { before = Fold::join(carry, before); });
        return before;
    }

private:
    DEVICE i64 ancestor(int level) const { return tile >> 5 * level; }

    DEVICE volatile u64* node(int level, i64 number) const {
        for (int lower = 0; lower < level; ++lower) number += tiles >> 5 * lower;
        return nodes + number * WORDS;
    }

    // Each 64-bit word holds 32 bits of the total and a ready flag, so no memory fence is needed.
    DEVICE void publish(int level, Item total) const {
        if (threadIdx.x != 0) return;
        const auto words = Words<Item>::of(total);
        UNROLLED for (int i = 0; i < WORDS; ++i) node(level, ancestor(level))[i] = 1ull << 32 | words.at[i];
    }

    // The total of this tile's ancestor, given as `own`, and of its earlier siblings. For each set bit of its place
    // among them, `carries` gets the total of the siblings that the bit stands for.
    DEVICE Item with_earlier_siblings(int level, Item own, Item* carries) const {
        const int lane = threadIdx.x % 32, count = ancestor(level) % 32;
        if (count == 0) return own;
        Item total = lane == count ? own : Fold::identity();
        if (lane < count) {
            const volatile u64* sibling = node(level, ancestor(level) - count + lane);
            Words<Item> words;
            for (bool is_ready = false; !is_ready;) {
                is_ready = true;
                UNROLLED for (int i = 0; i < WORDS; ++i) {
                    const u64 word = sibling[i];
                    words.at[i] = word;
                    is_ready &= word != 0;
                }
            }
            total = bit_cast<Item>(words);
        }
        UNROLLED for (int bit = 0; bit < 5; ++bit) {
            const Item other = from_lane(total, lane ^ 1 << bit);
            if (carries && lane == count) carries[bit] = other;
            total = Fold::join(total, other);
        }
        return total;
    }
};
