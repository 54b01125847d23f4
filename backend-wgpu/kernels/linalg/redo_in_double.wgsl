// Solves one single-precision system again in double precision, within the kernel of solve_in_registers.wgsl.
//
// Few systems come here, so this is written to cost the main path no registers: loops run to `args.n`, which stops
// the driver from unrolling them, and the matrix lies in local memory. Real systems are taken as complex ones.

alias Double = vec2<f64>;

fn to_double(a: T) -> Double {
    return Double(bitcast<f64>(f64_from_f32(bits_of(a).x)), bitcast<f64>(f64_from_f32(bits_of(a).y)));
}

fn to_single(a: Double) -> T { return from_bits(vec2(f32_from_f64(bits64(a.x)), f32_from_f64(bits64(a.y)))); }
fn double_peak(a: Double) -> f64 { return max(abs(a.x), abs(a.y)); }
fn double_times(a: Double, b: Double) -> Double { return a.xx * b + a.yy * Double(-b.y, b.x); }

fn double_over(a: Double, b: Double) -> Double {
    let direction = Double(b.x, -b.y) / double_peak(b);
    return double_times(a, direction) / double_times(b, direction).x;
}

// The system's status. The host redoes any that still fails, and tells why it does.
fn redo(system: u32) -> u32 {
    let n = args.n;
    var m: array<array<Double, N>, N>;
    var origins: array<u32, N>;
    var scales: array<f64, N>;
    for (var i = 0u; i < n; i++) {
        origins[i] = i;
        for (var j = 0u; j < n; j++) {
            m[i][j] = to_double(a(system, i, j));
            scales[i] = max(scales[i], double_peak(m[i][j]));
        }
    }

    // Rows stay where they are. `origins` puts them in order.
    for (var k = 0u; k < n; k++) {
        for (var i = k + 1u; i < n; i++) {
            let rows = vec2(origins[k], origins[i]);
            if double_peak(m[rows.y][k]) > double_peak(m[rows.x][k]) {
                origins[k] = rows.y;
                origins[i] = rows.x;
            }
        }
        let top = origins[k];
        if double_peak(m[top][k]) == 0.0 {
            return SINGULAR;
        }
        for (var i = k + 1u; i < n; i++) {
            let row = origins[i];
            let multiplier = double_over(m[row][k], m[top][k]);
            m[row][k] = multiplier;
            scales[row] += double_peak(multiplier) * scales[top];
            for (var j = k + 1u; j < n; j++) {
                m[row][j] -= double_times(multiplier, m[top][j]);
            }
        }
    }

    var y: array<Double, N>;
    for (var i = n - 1u; i < n; i--) {
        var known = Double();
        var scale = scales[origins[i]];
        for (var j = i + 1u; j < n; j++) {
            known -= double_times(m[origins[i]][j], y[j]);
            scale = max(scale, double_peak(m[origins[i]][j]));
        }
        y[i] = double_over(known + Double(select(scale, -scale, known.x < 0.0), 0.0), m[origins[i]][i]);
        if any(vec2(abs_f64(bits64(y[i].x)), abs_f64(bits64(y[i].y))) >= vec2(bits64(MAX_AMPLIFICATION64))) {
            return SINGULAR;
        }
    }

    for (var side = 0u; side < args.sides; side++) {
        for (var i = 0u; i < n; i++) {
            y[i] = to_double(b(system, origins[i], side));
            for (var j = 0u; j < i; j++) {
                y[i] -= double_times(m[origins[i]][j], y[j]);
            }
        }
        for (var i = n - 1u; i < n; i--) {
            for (var j = i + 1u; j < n; j++) {
                y[i] -= double_times(m[origins[i]][j], y[j]);
            }
            y[i] = double_over(y[i], m[origins[i]][i]);
            let unknown = to_single(y[i]);
            if !is_finite(unknown) {
                return NON_FINITE;
            }
            set_x(system, i, side, unknown);
        }
    }
    return OK;
}
