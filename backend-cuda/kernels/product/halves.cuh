// A factor of single precision as `split.cu` writes it, and `halves.cu` reads it.
//
// Each line is scaled by a power of four, to a largest element between 2^13 and 2^15. An element is then
// high + low / 2^11, both in half precision, to within 2^-23 of itself if it is at least 2^-13.
#pragma once
#include "product/slab.cuh"

// The real lines in a panel, and so the side of a tile of the result.
constexpr int PANEL = 128;
constexpr f32 LOW_SCALE = 0x1p11f;

// One step of a panel, in the order that the tensor cores read: by eight lines, by half, by eight terms, by line. The
// high halves come first on the left, and last on the right. So one instruction adds both high × low and low × high,
// and a product with its own transpose is symmetric to the bit.
struct PanelStep {
    Pack<u32, 4> eights[PANEL / 8][2][4][8];
};

// Lines are shuffled within each 32, so that a thread's results lie in runs of four columns.
DEVICE u32 place_of_line(u32 line) { return line / 32 * 32 + line % 4 * 8 + line % 16 / 4 * 2 + line % 32 / 16; }
DEVICE u32 line_at_place(u32 place) { return place / 32 * 32 + place % 2 * 16 + place % 8 / 2 * 4 + place % 32 / 8; }

// A result is trusted only if its scaled size is at least the sum of its two lines' `least`. NaN trusts none.
struct alignas(8) Line {
    f32 root_of_scale, least;
};

// `count` matrices of so many `panels`. A single one serves the whole batch. Each part has lines of its own.
struct Halves {
    PanelStep* steps;
    Line* lines;
    i64 count, panels;
};

struct alignas(16) DoubtedTile {
    u32 piece, row, column;
};

// The tiles that are not trusted, in any order.
struct Doubts {
    u32* count;
    DoubtedTile* tiles;
};
