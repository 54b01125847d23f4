// Solves tiny systems by elimination with partial pivoting. A thread owns one, with its N × N matrix in registers.

const THREADS = 64u;

// Without a higher precision, a system in doubt is left to the host. redo_in_double.wgsl replaces this.
fn redo(system: u32) -> u32 { return SINGULAR; }

fn solve_in_registers() {
    let system = own_item();
    if system >= args.items {
        return;
    }
    var m: array<array<T, N>, N>;
    var origins: array<u32, N>;
    var scales: array<u$, N>;
    var largest = u$(0);
    @unroll for (var i = 0u; i < N; i++) {
        origins[i] = i;
        @unroll for (var j = 0u; j < N; j++) {
            m[i][j] = a(system, i, j);
            scales[i] = max(scales[i], peak(m[i][j]));
        }
        largest = max(largest, scales[i]);
    }
    var largest_given = largest;
    for (var e = 0u; e < N * args.sides; e++) {
        largest_given = max(largest_given, peak(b(system, e % N, e / N)));
    }

    var outcome = select(NON_FINITE, OK, largest_given < INFINITY$);
    @unroll for (var k = 0u; k < N; k++) {
        // Registers cannot be indexed at run time, so each larger candidate is brought up in turn.
        @unroll for (var i = k + 1u; i < N; i++) {
            let is_larger = peak(m[i][k]) > peak(m[k][k]);
            let origin = origins[k];
            origins[k] = select(origin, origins[i], is_larger);
            origins[i] = select(origins[i], origin, is_larger);
            let scale = scales[k];
            scales[k] = select(scale, scales[i], is_larger);
            scales[i] = select(scales[i], scale, is_larger);
            @unroll for (var j = 0u; j < N; j++) {
                let upper = m[k][j];
                m[k][j] = select(upper, m[i][j], is_larger);
                m[i][j] = select(m[i][j], upper, is_larger);
            }
        }
        outcome = judged(outcome, m[k][k]);
        @unroll for (var i = k + 1u; i < N; i++) {
            m[i][k] = over(m[i][k], m[k][k]);
            // With so few rows, a bound is close enough.
            scales[i] = bits$(fma(float$(peak(m[i][k])), float$(scales[k]), float$(scales[i])));
            @unroll for (var j = k + 1u; j < N; j++) {
                m[i][j] = plus_product(m[i][j], -m[i][k], m[k][j]);
            }
        }
    }

    var errors: array<T, N>;
    @unroll for (var done = 0u; done < N; done++) {
        const I = N - 1u - done;
        @unroll for (var j = 0u; j < done; j++) {
            errors[I] = plus_product(errors[I], -m[I][N - 1u - j], errors[N - 1u - j]);
            scales[I] = max(scales[I], peak(m[I][N - 1u - j]));
        }
        errors[I] = amplified_error(errors[I], scales[I], largest, m[I][I]);
        outcome = judged_by_error(outcome, errors[I]);
    }

    // The hardware may flush subnormals, so a system is also in doubt if a product of its least factors could be one.
    var least_entry = ~u$(0);
    var least_unknown = ~u$(0);
    @unroll for (var i = 0u; i < N; i++) {
        @unroll for (var j = 0u; j < i; j++) {
            least_entry = min(least_entry, min(least_size(m[i][j]), least_size(m[j][i])));
        }
    }
    for (var side = 0u; side < args.sides; side++) {
        var y: array<T, N>;
        @unroll for (var i = 0u; i < N; i++) {
            y[i] = b(system, origins[i], side);
            least_unknown = min(least_unknown, least_size(y[i]));
            @unroll for (var j = 0u; j < i; j++) {
                y[i] = plus_product(y[i], -m[i][j], y[j]);
            }
            least_unknown = min(least_unknown, least_size(y[i]));
        }
        @unroll for (var done = 0u; done < N; done++) {
            const I = N - 1u - done;
            @unroll for (var j = 0u; j < done; j++) {
                y[I] = plus_product(y[I], -m[I][N - 1u - j], y[N - 1u - j]);
            }
            y[I] = over(y[I], m[I][I]);
            least_unknown = min(least_unknown, least_size(y[I]));
            outcome = select(outcome, NON_FINITE, outcome == OK && !is_finite(y[I]));
            set_x(system, I, side, y[I]);
        }
    }
    let may_flush = may_underflow$(vec2(field_of$(least_entry), field_of$(least_unknown)));
    if outcome == SINGULAR || (outcome == OK && may_flush) {
        outcome = redo(system);
    }
    store_status(system, outcome);
    for (var e = 0u; outcome != OK && e < N * args.sides; e++) {
        set_x(system, e % N, e / N, not_a_number());
    }
}
