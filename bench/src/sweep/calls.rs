//! ndkeel's call for each operation of `calls/table.py`.

use ndkeel::fft::{ConvolveMode, dynamic as fft};
use ndkeel::linalg::{Triangle, dynamic as linalg};
use ndkeel::neighbors::{Metric, dynamic as neighbors};
use ndkeel::random::{Generator, dynamic as random};
use ndkeel::signal::{Boundary, dynamic as signal};
use ndkeel::sparse::dynamic::DynCsr;
use ndkeel::special::dynamic as special;
use ndkeel::{DType, DynArray, DynBins, DynExpr, Order, Padding, Result, Side, idx, s};

use crate::Fallible;

/// What a call returns, as arrays. The first is the one that is compared with the peers'.
trait Results {
    fn arrays(self) -> Result<Vec<DynArray>>;
}

macro_rules! results {
    ($($type:ty, |$this:ident| $arrays:expr;)*) => {$(
        impl Results for $type {
            fn arrays(self) -> Result<Vec<DynArray>> {
                let $this = self;
                $arrays
            }
        }
    )*};
}
results! {
    DynExpr, |expression| Ok(vec![expression.eval()?]);
    Result<DynArray>, |array| Ok(vec![array?]);
    Result<Vec<DynArray>>, |arrays| arrays;
    Result<(DynArray, DynArray)>, |arrays| arrays.map(|(a, b)| vec![a, b]);
    Result<(DynArray, DynArray, DynArray)>, |arrays| arrays.map(|(a, b, c)| vec![a, b, c]);
}

macro_rules! table {
    ($name:expr; $($operation:literal => $call:expr,)*) => {
        match $name {
            $($operation => Ok($call.arrays()?),)*
            name => Err(format!("there is no operation {name}").into()),
        }
    };
}

pub fn call(name: &str, arrays: &mut [DynArray], axes: &[usize], n: usize) -> Fallible<Vec<DynArray>> {
    match (name, &mut *arrays) {
        ("update", [a, b]) => a.update(|a| a + &*b),
        ("assign_slice", [a]) => a.assign_slice(s![..., 1..], 1),
        ("put_masked", [a, b]) => a.put_masked(&*b, 1),
        ("add_at", [a, b, c]) => a.add_at(idx![&*b, &*c], 1),
        ("put", [a, b, c]) => a.put(&*b, 0, &*c),
        ("scatter_add", [a, b, c]) => a.scatter_add(&*b, 0, &*c),
        ("scatter_max", [a, b, c]) => a.scatter_max(&*b, 0, &*c),
        ("scatter_min", [a, b, c]) => a.scatter_min(&*b, 0, &*c),
        _ => return read(name, arrays, axes, n),
    }?;
    Ok(vec![arrays[0].clone()])
}

/// The square matrix of the values, rows and columns in the first three arrays, to suit the fourth as a factor.
pub fn sparse_matrix(arrays: &[DynArray]) -> Result<DynCsr> {
    DynCsr::from_triplets(&arrays[0], &arrays[1], &arrays[2], [arrays[3].shape()[0]; 2])
}

pub fn sparse_call(name: &str, matrix: &DynCsr, arrays: &[DynArray]) -> Fallible<Vec<DynArray>> {
    table! { name;
        "csr_from_triplets" => sparse_matrix(arrays).map(|it| it.data()),
        "csr_matmul" => matrix.matmul(&arrays[3]),
        "csr_transpose" => matrix.transpose().map(|it| it.data()),
    }
}

fn read(name: &str, arrays: &[DynArray], axes: &[usize], n: usize) -> Fallible<Vec<DynArray>> {
    let [a, b, c] = [0, 1, 2].map(|i| arrays.get(i).unwrap_or(&arrays[0]));
    let (device, dtype, shape, axis) = (a.device(), a.dtype(), a.shape(), axes.first().copied().unwrap_or(0));
    let last = shape[shape.len() - 1];
    let hundred = |call: &dyn Fn() -> Result<DynArray>| (0..100).map(|_| call()).collect::<Result<Vec<_>>>();
    let mut generator = Generator::new(device, 7);
    let rng = generator.as_dyn();
    table! { name;
        "sqrt" => a.sqrt(), "exp" => a.exp(), "log" => a.log(), "reciprocal" => a.reciprocal(),
        "expm1" => a.expm1(), "log1p" => a.log1p(), "log2" => a.log2(), "log10" => a.log10(),
        "sin" => a.sin(), "cos" => a.cos(), "tan" => a.tan(),
        "sinh" => a.sinh(), "cosh" => a.cosh(), "tanh" => a.tanh(),
        "arcsin" => a.asin(), "arccos" => a.acos(), "arctan" => a.atan(), "arctan2" => a.atan2(b),
        "arcsinh" => a.asinh(), "arccosh" => a.acosh(), "arctanh" => a.atanh(),
        "abs" => a.abs(), "square" => a.square(), "negative" => -a, "not" => !a,
        "isnan" => a.isnan(), "isinf" => a.isinf(), "isfinite" => a.isfinite(),
        "sign" => a.sign(), "signbit" => a.signbit(), "copysign" => a.copysign(b), "nextafter" => a.nextafter(b),
        "floor" => a.floor(), "ceil" => a.ceil(), "round" => a.round(), "trunc" => a.trunc(),
        "angle" => a.angle(), "conj" => a.conj(), "real" => a.real(), "imag" => a.imag(), "with_imag" => a.with_imag(b),
        "maximum" => a.maximum(b), "minimum" => a.minimum(b), "hypot" => a.hypot(b), "logaddexp" => a.logaddexp(b),
        "+" => a + b, "-" => a - b, "*" => a * b, "/" => a / b, "**" => a.pow(b),
        "%" => a % 7, "floor_divide" => a.floor_divide(7),
        "==" => a.equal(b), "!=" => a.not_equal(b),
        "<" => a.less(b), "<=" => a.less_equal(b), ">" => a.greater(b), ">=" => a.greater_equal(b),
        "&" => a & b, "|" => a | b, "^" => a ^ b, "<<" => a << b, ">>" => a >> b,
        "cast" => a.cast(if dtype.size() == 4 { DType::F64 } else { DType::F32 }),
        "clip" => a.clip(0, 1),
        "select" => a.greater(b).select(b, c),
        "mul_add" => a.mul_add(b, c),
        "erf" => special::erf(a), "erfc" => special::erfc(a), "erfinv" => special::erfinv(a),
        "ndtr" => special::ndtr(a), "ndtri" => special::ndtri(a), "sinc" => special::sinc(a), "i0" => special::i0(a),
        "gamma" => special::gamma(a), "gammaln" => special::gammaln(a), "digamma" => special::digamma(a),
        "expit" => special::expit(a), "logit" => special::logit(a), "xlogy" => special::xlogy(a, b),

        "zeros_like" => a.zeros_like(),
        "ones_like" => a.ones_like(),
        "eye" => DynArray::eye(device, last, dtype),
        "arange" => DynArray::arange(device, 0, last as i64, 1, dtype),
        "linspace" => DynArray::linspace(device, 0.0, 1.0, last, dtype),
        "uniform" => random::uniform(device, shape, 7, dtype),
        "normal" => random::normal(device, shape, 7, dtype),
        "permutation" => rng.permutation(last),
        "integers" => rng.integers(0, 1000, shape, dtype),
        "exponential" => rng.exponential(1.0, shape, dtype),
        "standard_gamma" => rng.gamma(a, 1.0, shape, dtype),
        "poisson" => rng.poisson(a, shape, dtype),
        "choice" => rng.choice_weighted(a, shape),

        "copy" => a.copy(),
        "transpose" => a.moveaxis(0, -1)?.copy(),
        "flip" => a.flip(axes)?.copy(),
        "concat" => DynArray::concat(arrays, axis),
        "stack" => DynArray::stack(arrays, axis),
        "roll" => a.roll(n.cast_signed(), axis),
        "repeat" => a.repeat(n, axis),
        "repeat_by" => a.repeat_by(b, 0),
        "tile" => a.tile(&[n, n]),
        "tril" => a.tril(0),
        "triu" => a.triu(0),
        "diff" => a.diff(1, axis),
        "pad" => a.pad(&[(n, n)], Padding::Constant(0.into())),
        "pad_reflect" => a.pad(&[(n, n)], Padding::Reflect),
        "pad_edge" => a.pad(&[(n, n)], Padding::Edge),
        "pad_wrap" => a.pad(&[(n, n)], Padding::Wrap),

        "take" => a.take(b, axis),
        "take_along_axis" => a.take_along_axis(b, axis),
        "index" => a.index(idx![b, c]),
        "take_masked" => a.take_masked(b),
        "nonzero" => a.nonzero(),
        "searchsorted" => a.searchsorted(b, Side::Left),
        "isin" => a.isin(b),

        "sum" => a.sum(axes), "mean" => a.mean(axes), "prod" => a.prod(axis),
        "var" => a.var(axes), "std" => a.std(axes),
        "amax" => a.max(axes), "amin" => a.min(axes), "argmax" => a.argmax(axis), "argmin" => a.argmin(axis),
        "any" => a.any(axes), "all" => a.all(axes), "count_nonzero" => a.count_nonzero(axes),
        "vector_norm" => linalg::vector_norm(a, axis),
        "vector_norm_with" => linalg::vector_norm_with(a, axis, n as f64),
        "matrix_norm" => linalg::matrix_norm(a),
        "vecdot" => linalg::vecdot(a, b, -1),
        "softmax" => special::softmax(a, axis),
        "log_softmax" => special::log_softmax(a, axis),
        "logsumexp" => special::logsumexp(a, axis),
        "cumulative_sum" => a.cumulative_sum(axis),
        "cumulative_prod" => a.cumulative_prod(axis),
        "bincount" => a.bincount(0),
        "bincount_weighted" => a.bincount_weighted(b, 0),
        "histogram" => a.histogram(DynBins::Count(n)),

        "sort" => a.sort(axis),
        "argsort" => a.argsort(axis),
        "top_k" => a.top_k(n, axis, Order::Ascending),
        "median" => a.median(axis),
        "quantile" => a.quantile(0.9, axis),
        "unique" => a.unique_values(),
        "unique_counts" => a.unique_counts(),
        "unique_inverse" => a.unique_inverse().map(|(values, inverse)| (inverse, values)),
        "unique_all" => a.unique_all().map(|it| <[DynArray; 4]>::from(it).to_vec()),
        "knn" => neighbors::knn(a, b, n, Metric::Euclidean),

        "fft" => fft::fft(a, axis), "ifft" => fft::ifft(a, axis),
        "rfft" => fft::rfft(a, axis), "irfft" => fft::irfft(a, n, axis),
        "hfft" => fft::hfft(a, n, axis), "ihfft" => fft::ihfft(a, axis),
        "fftn" => fft::fftn(a, axes), "ifftn" => fft::ifftn(a, axes),
        "rfftn" => fft::rfftn(a, axes), "irfftn" => fft::irfftn(a, 2 * last - 2, axes),
        "fftshift" => fft::fftshift(a, ..), "ifftshift" => fft::ifftshift(a, ..),
        "fftconvolve" => fft::convolve(a, b, .., ConvolveMode::Full),

        "nansum" => a.nansum(axes), "nanmean" => a.nanmean(axes), "nanvar" => a.nanvar(axes),
        "nanmax" => a.nanmax(axes), "nanargmax" => a.nanargmax(axis), "nancumsum" => a.nancumsum(axis),
        "nanmedian" => a.nanmedian(axis), "nanquantile" => a.nanquantile(0.9, axis),
        "average" => a.average(axis, a),
        "cov" => a.matrix_transpose()?.cov(), "corrcoef" => a.matrix_transpose()?.corrcoef(),
        "isclose" => a.isclose(b),
        "interp" => b.interp(a, a),
        "gradient" => a.gradient(1.0, axis),
        "diag" => linalg::diag(a, 0), "kron" => linalg::kron(a, a),
        "lexsort" => DynArray::lexsort(&[b, a], 0),
        "unravel_index" => a.unravel_index(&[300, 200, 100]).map(|it| it.into_iter().rev().collect::<Vec<_>>()),
        "dct" => fft::dct(a, axis), "idct" => fft::idct(a, axis),
        "convolve" => signal::convolve(a, b, ConvolveMode::Full),
        "gaussian_filter" => signal::gaussian_filter(a, &[n as f64], Boundary::Reflect),
        "map_coordinates" => signal::map_coordinates(a, b.unstack(0)?, Boundary::Constant(0.0)),

        "matmul" => a.matmul(b),
        "adjoint_matmul" => a.adjoint()?.matmul(b),
        "einsum" => linalg::einsum("...ij,...jk->...ki", &[a, b]),
        "tensordot" => linalg::tensordot(a, a, 0, 0),
        "outer" => linalg::outer(a, a),
        "cross" => linalg::cross(a, b, -1),
        "trace" => linalg::trace(a, 0),
        "matrix_power" => linalg::matrix_power(a, 5),
        "expm" => linalg::expm(a),
        "solve" => linalg::solve(a, b),
        "inv" => linalg::inv(a),
        "det" => linalg::det(a),
        "slogdet" => linalg::slogdet(a).map(|(sign, logarithm)| (logarithm, sign)),
        "lu" => linalg::lu(a)?.solve(b),
        "cholesky" => linalg::cholesky(a),
        "cholesky_solve" => linalg::cholesky_solve(a, b),
        "solve_triangular" => linalg::solve_triangular(a, b, Triangle::Lower),
        "qr" => linalg::qr(a).map(|(q, r)| (r, q)),
        "svd" => linalg::svd(a).map(|(u, s, vh)| (s, u, vh)),
        "svdvals" => linalg::svdvals(a),
        "svd_truncated" => linalg::svd_truncated(a, 10).map(|(u, s, vh)| (s, u, vh)),
        "eigh" => linalg::eigh(a),
        "eigvalsh" => linalg::eigvalsh(a),
        "eig" => linalg::eig(a),
        "eigvals" => linalg::eigvals(a),
        "lstsq" => linalg::lstsq(a, b),
        "pinv" => linalg::pinv(a),
        "matrix_rank" => linalg::matrix_rank(a),
        "cond" => linalg::cond(a),

        "hundred_takes" => hundred(&|| a.take(b, 0)),
        "hundred_sums" => hundred(&|| a.sum(..)),
        "hundred_sorts" => hundred(&|| a.argsort(0)),
    }
}
