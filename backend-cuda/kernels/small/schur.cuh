// The Schur form of a balanced N × N matrix: a reduction to Hessenberg form, and then Francis's double-shift QR steps.
//
// Everything is done by reflectors of two or three elements. From the left a lane owns a column, and from the right a
// row. Real and complex matrices take the same steps, but a real one keeps a 2 × 2 block for each conjugate pair.
#pragma once
#include "small/balance.cuh"

// Beside the largest element, which is near 1, anything smaller counts as zero. Its reciprocal is still in range.
constexpr Real TINY = 0x1p-960;
// The steps after which a value that has not split off is a failure. Most take two or three.
constexpr int MAX_STEPS = 300;

DEVICE Complex64 square_root(Complex64 z) {
    const Real larger = sqrt((modulus(z) + fabs(z.re)) / 2), other = larger == 0 ? 0 : z.im / (2 * larger);
    return z.re >= 0 ? Complex64{larger, other} : Complex64{fabs(other), copysign(larger, z.im)};
}

// `given = z h zᴴ`, in shared memory.
struct Schur {
    Square h, z;
    // At the top row of each 2 × 2 block that remains, its `far_offset`.
    Complex64 offsets[N];

    // Only with `wants_z` is `z` kept up. It must start as the identity.
    DEVICE Status reduce(bool wants_z) {
        OUTER_LOOP for (int column = 0; column < N - 2; ++column)
            OUTER_LOOP for (int end = N; end > column + 2; end -= 2)
                annihilate(column, max(end - 3, column + 1), end, wants_z);
        for (int last = N - 1, steps = 0; last > 0;) {
            const int first = deflate(last, steps);
            if (last - first < 2) {
                if (first < last) split(first, wants_z);
                last = first - 1, steps = 0;
            } else if (++steps <= MAX_STEPS) {
                double_step(first, last, steps % 10 == 0 ? odd_shift(first, last, steps) : usual_shift(last), wants_z);
            } else {
                return NoConvergence;
            }
        }
        return Ok;
    }

    DEVICE bool starts_pair(int k) { return !is_complex<T> && 0 <= k && k < N - 1 && real(h(k + 1, k)) != 0; }
    DEVICE Complex64 diagonal(int k) { return converted<Complex64>(h(k, k)); }

private:
    // Transforms rows and columns k..end by the reflector that turns (x, y, w) into (length, 0, 0). Returns the length.
    // Inlined in its four places, it would double the time to compile.
    __device__ __noinline__ T reflect(int k, int end, T x, T y, T w, bool wants_z) {
        const Real tail = larger_part(y) + larger_part(w), size = larger_part(x) + tail;
        Team::sync();
        if (tail == 0 || size < TINY) return x;
        x = x * (1 / size), y = y * (1 / size), w = w * (1 / size);
        const Real length = -copysign(sqrt(squared_modulus(x) + squared_modulus(y) + squared_modulus(w)), real(x));
        const T head = x - from_real<T>(length), tau = head / -length;
        const T inverse = conj(head) / squared_modulus(head), second = y * inverse, third = w * inverse;
        const auto apply = [&](T* line, int stride, T weight, T v1, T v2) {
            const T a0 = line[0], a1 = line[stride], a2 = end - k == 3 ? line[2 * stride] : T();
            const T part = weight * (a0 + conj(v1) * a1 + conj(v2) * a2);
            line[0] = a0 - part, line[stride] = a1 - v1 * part;
            if (end - k == 3) line[2 * stride] = a2 - v2 * part;
        };
        const int lane = Team::lane();
        if (lane < N) apply(&h(k, lane), N | 1, conj(tau), second, third);
        Team::sync();
        if (lane < N) apply(&h(lane, k), 1, tau, conj(second), conj(third));
        if (lane < N && wants_z) apply(&z(lane, k), 1, tau, conj(second), conj(third));
        Team::sync();
        return from_real<T>(length * size);
    }

    // Folds rows k..end of a column to the left of them into row k.
    DEVICE void annihilate(int column, int k, int end, bool wants_z) {
        const T third = end - k == 3 ? h(k + 2, column) : T();
        const T length = reflect(k, end, h(k, column), h(k + 1, column), third, wants_z);
        const int lane = Team::lane();
        if (k <= lane && lane < end) h(lane, column) = lane == k ? length : T();
        Team::sync();
    }

    // Zeroes the negligible elements below the diagonal, and returns the first row of the block that ends at `last`.
    // The test is relative to the diagonal, so that graded matrices keep their small values, unless those stall.
    DEVICE int deflate(int last, int steps) {
        const Real least = steps < 16 ? TINY : steps < 64 ? NEGLIGIBLE : EPSILON;
        const int k = Team::lane();
        const bool splits = 0 < k && k <= last && larger_part(h(k, k - 1)) <=
                            fmax(EPSILON * (larger_part(h(k, k)) + larger_part(h(k - 1, k - 1))), least);
        if (splits) h(k, k - 1) = T();
        Team::sync();
        return 31 - __clz(Team::where(splits) | 1);
    }

    // Of the two values of the 2 × 2 block at row k, the one further from the block's last element, less that element.
    // Of a conjugate pair, it is the one with the positive imaginary part.
    __device__ __noinline__ Complex64 far_offset(int k) {
        const T half_gap = (h(k, k) - h(k + 1, k + 1)) * Real(0.5), above = h(k, k + 1), below = h(k + 1, k);
        const Real size = larger_part(half_gap) + larger_part(above) + larger_part(below);
        const T p = half_gap / size;
        const Complex64 root = square_root(converted<Complex64>(p * p + above / size * (below / size)));
        const bool is_opposed = real(p) * root.re + imag(p) * root.im < 0;
        return converted<Complex64>(half_gap) + root * (is_opposed ? -size : size);
    }

    // Makes the 2 × 2 block at row k triangular, by reflecting onto an eigenvector, unless it holds a conjugate pair.
    DEVICE void split(int k, bool wants_z) {
        const Complex64 offset = far_offset(k);
        const bool is_pair = !is_complex<T> && offset.im != 0;
        if (!is_pair) reflect(k, k + 2, converted<T>(offset), h(k + 1, k), T(), wants_z);
        if (Team::lane() == 0) offsets[k] = offset;
        if (Team::lane() == 0 && !is_pair) h(k + 1, k) = T();
        Team::sync();
    }

    // Wilkinson's: the value of the last 2 × 2 block that is nearer to its last element.
    DEVICE Complex64 usual_shift(int last) {
        const Complex64 offset = far_offset(last - 1);
        if (larger_part(offset) == 0) return diagonal(last);
        return diagonal(last) - converted<Complex64>(h(last - 1, last)) / offset * h(last, last - 1);
    }

    // A shift of about the right size, from either end in turn, which breaks the cycles that the usual ones can enter.
    DEVICE Complex64 odd_shift(int first, int last, int steps) {
        const int k = steps % 20 == 0 ? first + 2 : last;
        return diagonal(k) + Complex64{0.75, 0.66} * (larger_part(h(k, k - 1)) + larger_part(h(k - 1, k - 2)));
    }

    // Starts a bulge from the first column of (h − shift)(h − twin), and chases it off the end of the block.
    DEVICE void double_step(int first, int last, Complex64 shift, bool wants_z) {
        const Complex64 twin = is_complex<T> ? shift : conj(shift), gap = diagonal(first) - shift;
        const Real size = larger_part(gap) + larger_part(h(first + 1, first));
        const T below = h(first + 1, first) / size;
        const T x = converted<T>(gap / size * (diagonal(first) - twin)) + below * h(first, first + 1);
        const T y = below * converted<T>(gap + (diagonal(first + 1) - twin));
        reflect(first, first + 3, x, y, below * h(first + 2, first + 1), wants_z);
        OUTER_LOOP for (int k = first + 1; k < last; ++k) annihilate(k - 1, k, min(k + 3, last + 1), wants_z);
    }
};
