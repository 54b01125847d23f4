// Reduces points to their squared norms, in f64, and their directions, in half precision with length LENGTH.
//
// A team of lanes, a power of two, owns a point, and holds PAIRS pairs of coordinates in each lane. A longer point is
// read twice. Directions are row-major, or if `is_tiled` in the order of `filter_hopper.cu`: groups of 64 points, cut
// into chunks of CHUNK words, in which squares of 8 points by 8 coordinates lie side by side.
#include "layout.cuh"
#include "instance.cuh"

// The length of a direction: far enough from both ends of the half-precision range for coordinates and dot products.
constexpr f64 LENGTH = 128;

DEVICE u32 two_halves(f32 low, f32 high) {
    u32 word;
    asm("{ .reg .f16 low, high; cvt.rn.f16.f32 low, %1; cvt.rn.f16.f32 high, %2; mov.b32 %0, {low, high}; }"
        : "=r"(word)
        : "f"(low), "f"(high));
    return word;
}

template <class Stored> DEVICE f64 value_of(Stored stored) {
    if constexpr (is_half<Stored>) return stored.widened();
    else return stored;
}

KERNEL(THREADS) sketch(const T* points, const f64* divisors, const f64* centre, const Divisor count, const i64 features,
                       const i64 step, const i64 log_lanes, u32* directions, const i64 places, const i64 words,
                       const i64 is_tiled, f64* squared_norms) {
    const int lanes = 1 << log_lanes, team_lane = threadIdx.x & (lanes - 1), span = lanes * PAIRS;
    const i64 place = (i64(blockIdx.x) * THREADS + threadIdx.x) >> log_lanes;
    i64 shuffled = place * step;
    const i64 row = count.split(shuffled);
    const T* point = points + row * features;
    const int length = place < count.value ? features : 0;

    f64 coordinates[2 * PAIRS];
    const auto read = [&](int first_word) {
        const auto feature = [&](int k) { return 2 * (first_word + team_lane + k / 2 * lanes) + k % 2; };
        T raw[2 * PAIRS];
        UNROLLED for (int k = 0; k < 2 * PAIRS; ++k) raw[k] = feature(k) < length ? point[feature(k)] : T{};
        UNROLLED for (int k = 0; k < 2 * PAIRS; ++k) coordinates[k] = value_of(raw[k]);
        if (divisors) UNROLLED for (f64& coordinate : coordinates) coordinate /= divisors[row];
        UNROLLED for (int k = 0; k < 2 * PAIRS; ++k)
            coordinates[k] = feature(k) < length ? coordinates[k] - centre[feature(k)] : 0;
    };

    f64 squared_norm = 0;
    _Pragma("unroll 1") for (int first = 0; first < words; first += span) {
        read(first);
        UNROLLED for (const f64 coordinate : coordinates) squared_norm += coordinate * coordinate;
    }
    for (int gap = lanes / 2; gap > 0; gap /= 2) squared_norm += __shfl_xor_sync(WHOLE_WARP, squared_norm, gap);
    if (place >= places) return;
    if (team_lane == 0) squared_norms[place] = length > 0 ? squared_norm : not_a_number<f64>();

    // Near underflow, a norm is too inexact to divide by.
    const bool has_direction = squared_norm >= 1e-290 && squared_norm < highest<f64>();
    const f64 scale = LENGTH * rsqrt(squared_norm);
    directions += is_tiled ? (place & ~63) * words + (place & 56) * CHUNK + place % 8 * 4 : place * words;
    const auto offset_of = [&](u32 word) {
        return is_tiled ? word / CHUNK * CHUNK * 64 + word % CHUNK / 4 * 32 + word % 4 : word;
    };
    _Pragma("unroll 1") for (int first = 0; first < words; first += span) {
        if (words > span) read(first);
        UNROLLED for (int k = 0; k < PAIRS; ++k) {
            const u32 word = first + team_lane + k * lanes;
            const u32 halves = two_halves(coordinates[2 * k] * scale, coordinates[2 * k + 1] * scale);
            if (word < words) directions[offset_of(word)] = has_direction ? halves : 0;
        }
    }
}
