// Elimination in double precision, by a whole warp, of one N × N matrix that single precision has failed at.
//
// Few matrices come here, so this is written to cost the main path no registers or shared memory: a lane holds its row
// in local memory, and no loop is unrolled. Rows never move. No product of two single-precision numbers leaves the
// range of double precision, so nothing is scaled.
#pragma once
#include "small/amplification.cuh"
#include "team.cuh"

using Double = Conditional<is_complex<T>, Complex64, f64>;
#define ROLLED _Pragma("unroll 1")

struct DoubleLu {
    // The step at which this lane's row became the pivot, or more than N for a lane without a row.
    int step;
    bool is_odd = false, is_regular = true;
    Double reciprocal = {};
    // This lane's row of L and U. The array lives outside the struct, so that the other fields can stay in registers.
    Double* row;

    DEVICE static int lane() { return threadIdx.x % 32; }
    DEVICE int lane_of_step(int k) const { return __ffs(__ballot_sync(WHOLE_WARP, step == k)) - 1; }

    DEVICE DoubleLu(const Matrices<const T>& a, i64 matrix, Double* row) : step(lane() < N ? N : N + 1), row(row) {
        f64 scale = 0, largest_upper = 0;
        Double known = {};
        _Pragma("unroll 4") for (int j = 0; j < N; ++j) {
            row[j] = converted<Double>(lane() < N ? a(matrix, lane(), j) : T());
            scale = fmax(scale, larger_part(row[j]));
        }
        ROLLED for (int k = 0; k < N; ++k) {
            const int pivot = Lanes<32>::lane_of_largest(larger_part(row[k]), step == N);
            is_odd ^= __popc(__ballot_sync(WHOLE_WARP, step == N && lane() < pivot)) % 2;
            const Double inverse = from_real<Double>(1) / from_lane(row[k], pivot);
            if (lane() == pivot) step = k, reciprocal = inverse;
            if (step < N) largest_upper = fmax(largest_upper, larger_part(row[k]));
            const Double multiple = step == N ? row[k] = row[k] * inverse : Double();
            known = known - multiple * from_lane(away_from_zero(known, scale), pivot);
            ROLLED for (int j = k + 1; j < N; ++j) row[j] = row[j] - multiple * from_lane(row[j], pivot);
        }
        // A pivot of zero has left NaN, which is not tolerable.
        scale = fmax(larger_part(away_from_zero(known, scale)), largest_upper);
        known = {};
        ROLLED for (int k = N - 1; k >= 0; --k) {
            const Double error = from_lane(away_from_zero(known, scale) * reciprocal, lane_of_step(k));
            is_regular &= is_tolerable(error, MAX_AMPLIFICATION_IN_DOUBLE);
            if (step < k) known = known - row[k] * error;
        }
    }

    // Takes this lane's element of a right-hand side, and returns unknown number `step`.
    DEVICE Double solve(Double y) const {
        ROLLED for (int k = 0; k < N; ++k) {
            const Double above = from_lane(y, lane_of_step(k));
            if (k < step) y = y - row[k] * above;
        }
        ROLLED for (int k = N - 1; k > 0; --k) {
            const Double unknown = from_lane(y * reciprocal, lane_of_step(k));
            if (step < k) y = y - row[k] * unknown;
        }
        return y * reciprocal;
    }
};
