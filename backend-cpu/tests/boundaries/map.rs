use ndkeel_core::{Array, Result, s};

use crate::{assert_same, cpu, filled, noise, small_integer};

/// Around a short row, a square tile, a whole tile and the point at which threads join in.
const SHAPES: [[usize; 2]; 14] = [
    [1, 1],
    [1, 1023],
    [1, 1024],
    [1, 1025],
    [3, 2049],
    [700, 3],
    [300, 7],
    [300, 8],
    [31, 33],
    [32, 32],
    [33, 65],
    [2, 100_001],
    [100_001, 2],
    [517, 515],
];

#[test]
fn dense_transposed_reversed_and_broadcast_inputs_line_up() -> Result<()> {
    let device = cpu();
    for [m, n] in SHAPES {
        let (a, dense) = filled(&device, &[m, n], small_integer)?;
        let (b, crosswise) = filled(&device, &[n, m], |i| small_integer(i + 1))?;
        let (row, rows) = filled(&device, &[n], |i| small_integer(i + 2))?;
        let (column, columns) = filled(&device, &[m, 1], |i| small_integer(i + 3))?;
        let cells = || (0..m * n).map(|p| (p / n, p % n));

        let actual = (&a * &row + &column).eval()?.to_vec()?;
        assert_same(actual, cells().map(|(i, j)| dense[i * n + j] * rows[j] + columns[i]), [m, n]);
        let actual = (&a.slice(s![..;-1, ..;-1])? * 3 - &b.matrix_transpose()?).eval()?.to_vec()?;
        assert_same(actual, cells().map(|(i, j)| dense[m * n - 1 - i * n - j] * 3 - crosswise[j * m + i]), [m, n]);
    }
    Ok(())
}

#[test]
fn tiles_span_axes_that_do_not_merge() -> Result<()> {
    let shape = [37, 5, 41];
    let (a, host) = filled(&cpu(), &shape, small_integer)?;
    for order in [[0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        let ([_, m, n], [down, middle, across]) = (order.map(|axis| shape[axis]), order.map(|axis| [205, 41, 1][axis]));
        let expected = (0..host.len()).map(|p| host[p / n / m * down + p / n % m * middle + p % n * across]);
        assert_same(a.permute_dims(&order)?.to_vec()?, expected, order);
    }
    Ok(())
}

#[test]
fn the_output_may_be_an_input_or_strided() -> Result<()> {
    let device = cpu();
    for [m, n] in SHAPES {
        let (mut a, host) = filled(&device, &[m, n], small_integer)?;
        a.update(|a| a.clone() * a + 1)?;
        assert_same(a.to_vec()?, host.iter().map(|x| x * x + 1), [m, n]);

        let mut wide = Array::<i64>::zeros(&device, &[m, 2 * n])?;
        wide.assign_slice(s![.., 1..;2], &a - 1)?;
        assert_same(wide.to_vec()?, host.iter().flat_map(|x| [0, x * x]), [m, n]);
    }
    Ok(())
}

#[test]
fn rows_and_single_elements_are_gathered() -> Result<()> {
    let device = cpu();
    for [m, n] in SHAPES {
        let (a, host) = filled(&device, &[m, n], small_integer)?;
        let backwards = |len: usize| filled(&device, &[len], |i| (len - 1 - i) as i64).map(|(array, _)| array);
        let cells = || (0..m * n).map(|p| (p / n, p % n));
        assert_same(a.take(&backwards(m)?, 0)?.to_vec()?, cells().map(|(i, j)| host[(m - 1 - i) * n + j]), [m, n]);
        assert_same(a.take(&backwards(n)?, 1)?.to_vec()?, cells().map(|(i, j)| host[i * n + n - 1 - j]), [m, n]);
    }
    Ok(())
}

#[test]
fn vectorised_functions_agree_with_the_c_library_over_the_whole_range() -> Result<()> {
    let edges = [0.0, 1.0, 5e-324, f64::MIN_POSITIVE, 19.0, 709.78, 709.79, 745.1, 745.2, f64::MAX, f64::INFINITY];
    let mut host: Vec<f64> = edges.into_iter().chain([f64::NAN]).flat_map(|x| [x, -x]).collect();
    host.extend((0..50_000).flat_map(|i| [2.0 * noise(i), 750.0 * noise(i), f64::from_bits(crate::hash(i))]));
    let x = Array::from_slice(&cpu(), &host, &[host.len()])?;

    let check = |actual: Vec<f64>, reference: fn(f64) -> f64, ulps: u64| {
        for (&x, actual) in host.iter().zip(actual) {
            let expected = reference(x);
            let is_close = actual.to_bits().abs_diff(expected.to_bits()) <= if expected.is_finite() { ulps } else { 0 };
            assert!(is_close || (actual.is_nan() && expected.is_nan()), "{x:e} gave {actual:e}, not {expected:e}");
        }
    };
    check(x.exp().eval()?.to_vec()?, f64::exp, 1);
    check(x.log().eval()?.to_vec()?, f64::ln, 1);
    // The C library's own is up to 2 ulp out.
    check(x.tanh().eval()?.to_vec()?, f64::tanh, 4);
    Ok(())
}

#[test]
fn single_precision_sines_agree_with_double_on_both_sides_of_the_vector_range() -> Result<()> {
    let limit = 2f32.powi(20);
    let mut host = vec![0.0, -0.0, 1e-45, limit, -limit, limit.next_up(), f32::MAX, f32::INFINITY, f32::NAN];
    host.extend((0..100_000).map(|i| bytemuck::cast::<u64, [f32; 2]>(crate::hash(i))[0]));
    // Beside the zeros of both functions, where most bits cancel.
    let device = cpu();
    let (zeros, _) = filled(&device, &[700_000], |i| i as f64 * std::f64::consts::FRAC_PI_2)?;
    host.extend(zeros.cast::<f32>().eval()?.to_vec()?);

    let x = Array::from_slice(&device, &host, &[host.len()])?;
    let wide = x.cast::<f64>();
    for (actual, expected) in [(x.sin(), wide.sin()), (x.cos(), wide.cos())] {
        let (actual, expected) = (actual.eval()?.to_vec()?, expected.cast::<f32>().eval()?.to_vec()?);
        for ((x, actual), expected) in host.iter().zip(actual).zip(expected) {
            let is_close = actual.to_bits().abs_diff(expected.to_bits()) <= 1;
            assert!(is_close || (actual.is_nan() && expected.is_nan()), "{x:e} gave {actual:e}, not {expected:e}");
        }
    }
    Ok(())
}

#[test]
fn one_operation_is_the_same_with_and_without_registers() -> Result<()> {
    let device = cpu();
    for len in [1, 1025, 300_001] {
        let (a, left) = filled(&device, &[len], small_integer)?;
        let (b, right) = filled(&device, &[2 * len], |i| small_integer(i + 1))?;
        for (b, first, step) in [(b.slice(s![len..])?, len, 1), (b.slice(s![..;2])?, 0, 2)] {
            let pairs = || (0..len).map(|i| (left[i], right[first + step * i]));
            let is_less = a.less(&b).eval()?;
            assert_same(is_less.to_vec()?, pairs().map(|(a, b)| a < b), (len, step));
            assert_same(is_less.select(&a, &b).eval()?.to_vec()?, pairs().map(|(a, b)| a.min(b)), (len, step));
            let mut difference = (&a - &b).eval()?;
            difference.update(|difference| difference - &b)?;
            assert_same(difference.to_vec()?, pairs().map(|(a, b)| a - 2 * b), (len, step));
        }
    }
    Ok(())
}
