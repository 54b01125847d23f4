//! Statistics and signals that are composed of other operations, and are judged by what `numpy/record_statistics.py`
//! has recorded. They are called untyped, which is the same code, and compiles once.

use ndkeel::fft::{DctType, Norm, Options, dynamic as fft};
use ndkeel::linalg::dynamic as linalg;
use ndkeel::signal::{Window, dynamic as signal};
use ndkeel::{DynArray, KeepDims, QuantileMethod};

use super::convolve::{BOUNDARIES, MODES};
use crate::model::{Failure, OpSpec, Sample, TypedCall};

/// Each row is a name, and a call on the sample's arguments `it` and its operands `x`.
macro_rules! calls {
    (|$it:ident, $x:ident| $($name:ident: $call:expr;)*) => {
        [$((stringify!($name), TypedCall { dtypes: &[], invoke: |call| {
            #[allow(unused_variables)]
            let ($it, $x) = (call.sample, call.operands);
            $call.map(|result| vec![result])
        }})),*]
    };
}

pub fn specs() -> Vec<OpSpec> {
    let calls = calls! { |it, x|
        nansum: x[0].nansum(&it.axes);
        nanprod: x[0].nanprod(&it.axes);
        nancumsum: x[0].nancumsum(it.axis());
        nancumprod: x[0].nancumprod(it.axis());
        nanmean: x[0].nanmean(&it.axes);
        nanvar: x[0].nanvar_with(&it.axes, it.scalars[0]);
        nanstd: x[0].nanstd(KeepDims(&it.axes));
        nanmax: x[0].nanmax(&it.axes);
        nanmin: x[0].nanmin(&it.axes);
        nanargmax: x[0].nanargmax(&it.axes);
        nanargmin: x[0].nanargmin(&it.axes);
        nanmedian: x[0].nanmedian(&it.axes);
        nanquantile: x[0].nanquantile(it.scalars[0], &it.axes);
        nanquantiles: x[0].nanquantiles_with(&it.scalars, &it.axes, QUANTILE_METHODS[it.k]);
        quantiles_with: x[0].quantiles_with(&it.scalars, &it.axes, QUANTILE_METHODS[it.k]);
        average: x[0].average(&it.axes, &x[1]);
        cov: x[0].cov_with(it.scalars[0]);
        cov_weighted: x[0].cov_weighted(&x[1], it.scalars[0]);
        corrcoef: x[0].corrcoef();
        isclose: x[0].isclose(&x[1]).eval();
        isclose_with: x[0].isclose_with(&x[1], it.scalars[0], it.scalars[1]).eval();
        allclose: x[0].allclose(&x[1]).and_then(|all| DynArray::full(x[0].device(), &[], all, ndkeel::DType::Bool));
        interp: x[0].interp_with(&x[1], &x[2], it.scalars.first().copied(), it.scalars.last().copied());
        gradient: x[0].gradient_with(it.scalars[0], it.axis(), it.k);
        gradient_at: x[0].gradient_with(&x[1], it.axis(), it.k);
        diag: linalg::diag(&x[0], it.axis());
        kron: linalg::kron(&x[0], &x[1]);
        lexsort: DynArray::lexsort(x, it.axis());
        unravel_index: x[0].unravel_index(&whole(it)).and_then(|indices| DynArray::stack(&indices, 0));
        ravel_multi_index: DynArray::ravel_multi_index(x, &whole(it));
        dctn: fft::dctn_with(&x[0], &it.axes, DCT_TYPES[it.k / 3], &cosine_options(it));
        idctn: fft::idctn_with(&x[0], &it.axes, DCT_TYPES[it.k / 3], &cosine_options(it));
        get_window: signal::get_window(x[0].device(), window(it), x[0].size(), x[0].dtype());
        symmetric_window: signal::symmetric_window(x[0].device(), window(it), x[0].size(), x[0].dtype());
        signal_convolve: signal::convolve(&x[0], &x[1], MODES[it.k]);
        signal_correlate: signal::correlate(&x[0], &x[1], MODES[it.k]);
        deferred_convolve: x[0].device().defer_checks(|| fft::convolve(&x[0], &x[1], 0, MODES[0]));
        gaussian_filter: signal::gaussian_filter(&x[0], &it.scalars, BOUNDARIES[it.k]);
        gaussian_derivative: {
            let orders: Vec<_> = it.axes.iter().map(|order| order.unsigned_abs()).collect();
            signal::gaussian_filter_with(&x[0], &it.scalars, BOUNDARIES[it.k], &orders, 2.5)
        };
        map_coordinates: signal::map_coordinates(&x[0], &x[1..], BOUNDARIES[it.k]);
    };
    let no_model = |_: &crate::model::Trial| Err(Failure::Wrong("only recordings judge this operation".into()));
    calls.into_iter().map(|(name, call)| OpSpec::new(name, call, |_| {}, no_model)).collect()
}

const DCT_TYPES: [DctType; 4] = [DctType::I, DctType::II, DctType::III, DctType::IV];
const QUANTILE_METHODS: [QuantileMethod; 13] = {
    use QuantileMethod::*;
    [
        InvertedCdf,
        AveragedInvertedCdf,
        ClosestObservation,
        InterpolatedInvertedCdf,
        Hazen,
        Weibull,
        Linear,
        MedianUnbiased,
        NormalUnbiased,
        Lower,
        Higher,
        Midpoint,
        Nearest,
    ]
};

/// The sample's scalars, as lengths.
fn whole(sample: &Sample) -> Vec<usize> {
    sample.scalars.iter().map(|&len| crate::data::Value::Real(len).position()).collect()
}

fn cosine_options(sample: &Sample) -> Options {
    let options = Options::default().norm([Norm::Backward, Norm::Ortho, Norm::Forward][sample.k % 3]);
    if sample.scalars.is_empty() { options } else { options.lengths(&whole(sample)) }
}

fn window(sample: &Sample) -> Window {
    use Window::*;
    let it = sample.scalars[0];
    [Boxcar, Bartlett, Hann, Hamming, Blackman, BlackmanHarris, FlatTop, Tukey(it), Gaussian(it), Kaiser(it)][sample.k]
}
