"""Records what NumPy and SciPy give for statistics and signals, in statistics.json beside this file.

conformance/src/operations/statistics.rs says how each call reads its `axes`, `k` and `scalars`.
"""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import scipy.fft
import scipy.ndimage
import scipy.signal
from record import INF, NAN, Array, Recorder

BOUNDARIES = ["reflect", "mirror", "nearest", "grid-wrap", "constant", "wrap", "grid-constant"]
NORMS = ["backward", "ortho", "forward"]
WINDOWS = "boxcar bartlett hann hamming blackman blackmanharris flattop tukey gaussian kaiser"
QUANTILE_METHODS = """inverted_cdf averaged_inverted_cdf closest_observation interpolated_inverted_cdf hazen weibull
    linear median_unbiased normal_unbiased lower higher midpoint nearest"""
RANDOM = np.random.default_rng(0)
RECORDER = Recorder()
define = RECORDER.define


def noise(name: str, shape: Sequence[int], dtype: str = "float32") -> str:
    """Eighths, which print briefly."""
    real, imag = RANDOM.integers(-40, 41, (2, *shape)) / 8
    return define(name, real + 1j * imag if dtype.startswith("complex") else real, dtype)


def call(operation: str, function: Callable[..., Any], inputs: Sequence[str], epsilons: float = 0, **more: Any) -> None:
    """Only the first call of an operation is in `quick`. It also runs on strided views in `full`."""
    count = sum(earlier["operation"] == operation for earlier in RECORDER.calls)
    dtype = RECORDER.arrays[inputs[0]].dtype

    def in_double(*arrays: Array) -> Array:
        result = np.asarray(function(*(x.astype(np.result_type(x, np.float64)) for x in arrays)))
        return result.astype(dtype if result.dtype.kind == "c" else np.finfo(dtype).dtype)

    full = more.pop("full", count > 0)
    options = {"variant": f"/{count}", "full": full, "views": count == 0, **more}
    RECORDER.call(operation, in_double if epsilons else function, inputs, epsilons, **options)


def refuse(operation: str, inputs: Sequence[str], error: str, **more: Any) -> None:
    call(operation, lambda *_: (), inputs, error=error, **more)


def record_nans() -> None:
    lanes = RANDOM.integers(-9, 10, (7, 9)) / 4
    lanes[RANDOM.random(lanes.shape) < 0.3] = NAN
    lanes[0], lanes[1, 1:], lanes[2, :3] = NAN, NAN, (NAN, -0.0, 0.0)
    holes = define("holes", lanes, "float32")
    odd = define("odd", [[NAN, -INF, NAN], [INF, -NAN, INF], [1, INF, NAN], [-NAN, NAN, -NAN]], "float64")
    waves = define("holes", lanes + 1j * np.roll(lanes, 1, 1), "complex64")
    halves = define("holes", lanes, "float16")
    integers = define("ties", RANDOM.integers(-3, 4, (3, 40)), "int32")
    for key, axes in [(holes, [1]), (holes, [0]), (holes, [0, 1]), (odd, [1]), (waves, [1]), (halves, [1])]:
        axis = tuple(axes)
        for name in ["nansum", "nanprod", "nanmean", *([] if key == waves else ["nanmax", "nanmin"])]:
            is_quick = name in ("nanmean", "nanmax") and (key, axes) == (holes, [1])
            call(name, partial(getattr(np, name), axis=axis), [key], 8, axes=axes, full=not is_quick)
        if key in (holes, odd):
            call("nanmedian", partial(np.nanmedian, axis=axis), [key], 2, axes=axes, full=True)
        call("nanvar", partial(np.nanvar, axis=axis, ddof=1), [key], 8, axes=axes, scalars=[1], full=True)
        call("nanstd", partial(np.nanstd, axis=axis, keepdims=True), [key], 8, axes=axes, full=True)
    for name in ["nancumsum", "nancumprod"]:
        call(name, partial(getattr(np, name), axis=1), [holes], 4, axes=[1], full=True)
    ties = define("ties", [[NAN, -0.0, 0.0, NAN], [0.0, NAN, -0.0, 0.0], [NAN, 2, -3, 2], [NAN, 1, 1, NAN]], "float32")
    for name in ["nanargmin", "nanargmax"]:
        call(name, partial(getattr(np, name), axis=1), [ties], axes=[1])
        call(name, getattr(np, name), [holes], axes=[0, 1])
        refuse(name, [holes], "InvalidArgument", axes=[1])
    for name in ["nansum", "nanmax", "nanargmin"]:
        call(name, partial(getattr(np, name), axis=1), [integers], axes=[1])
    refuse("nanmax", [define("empty", np.zeros((2, 0)), "float32")], "Shape", axes=[1])

    fractions, eight = [0, 0.1, 0.25, 0.3125, 0.5, 0.5625, 0.7, 1], noise("eight", [3, 8])
    for k, method in enumerate(QUANTILE_METHODS.split()):
        for operation, function, key in [
            ("quantiles_with", np.quantile, eight),
            ("nanquantiles", np.nanquantile, holes),
        ]:
            by_method = partial(function, q=fractions, axis=1, method=method)
            call(operation, by_method, [key], 8, normwise=True, axes=[1], k=k, scalars=fractions)
    long = define("long", np.where(RANDOM.random((2, 1100)) < 0.2, NAN, RANDOM.integers(0, 999, (2, 1100))), "float32")
    call("nanquantile", partial(np.nanquantile, q=0.3, axis=1), [long], 4, axes=[1], scalars=[0.3], full=True)
    refuse("nanquantile", [holes], "InvalidArgument", axes=[1], scalars=[1.5])


def record_moments() -> None:
    cube, waves = noise("cube", [2, 3, 4]), noise("waves", [3, 7], "complex64")
    for key, shape, axes in [(cube, [3], [1]), (cube, [4, 2], [2, 0]), (cube, [2, 3, 4], [0]), (waves, [7], [1])]:
        weights = define(f"weights{len(shape)}{shape[0]}", RANDOM.integers(1, 9, shape), "float32")
        mean = partial(lambda x, w, axis: np.average(x, axis, w), axis=tuple(axes))
        call("average", mean, [key, weights], 4, normwise=True, axes=axes)
    refuse("average", [cube, define("balanced", [1, -1], "float32")], "InvalidArgument", axes=[0])
    refuse("average", [cube, "balanced_f32"], "Shape", axes=[1])
    offset = define("offset", 1000 + RANDOM.integers(0, 9, (3, 8)) / 8, "float32")
    level = define("level", [[1, 2, 4], [5, 5, 5], [-2, -4, -8]], "float64")
    for key, correction in [(offset, 1), (waves, 0), (noise("line", [9]), 1), (level, 1)]:
        call("cov", partial(np.cov, ddof=correction), [key], 8, normwise=True, scalars=[correction])
        call("corrcoef", np.corrcoef, [key], 8, normwise=True, full=True)
    call(
        "cov_weighted",
        lambda x, w: np.cov(x, aweights=w),
        [waves, "weights17_f32"],
        8,
        normwise=True,
        scalars=[1],
        full=True,
    )
    refuse("cov_weighted", [offset, "weights17_f32"], "Shape", scalars=[1])
    refuse("cov", [define("point", 1, "float32")], "Shape", scalars=[1])


def record_comparisons() -> None:
    values = [0, 1e-9, 1e-7, 1, 1.000005, 1.00002, 1.4, 3e38, -3e38, INF, -INF, NAN]
    for dtype in ["float32", "complex128"]:
        pair = [define("near_column", np.c_[values], dtype), define("near", values, dtype)]
        call("isclose", np.isclose, pair)
        call("isclose_with", partial(np.isclose, rtol=0.3, atol=0), pair, scalars=[0.3, 0], full=True)
    call("allclose", np.allclose, ["near_f32", "near_f32"], full=True)
    call("allclose", np.allclose, ["cube_f32", "cube_f32"])


def record_calculus() -> None:
    places = define("places", [[-INF, -1, 0, 0.25, 1], [2, 2.5, 3.5, 4.5, 5], [5.5, 6, 7, INF, NAN]], "float32")
    xp, fp = define("xp", [0, 1, 2, 2, 3, 4, 5, 6], "float32"), define("fp", [1, 3, 2, 5, 4, INF, INF, 0], "float32")
    call("interp", np.interp, [places, xp, fp], 4)
    call("interp", partial(np.interp, left=-7, right=9), [places, xp, fp], 4, scalars=[-7, 9])
    call("interp", np.interp, ["cube_f32", define("one", [1], "float32"), "one_f32"], 4)
    refuse("interp", [places, xp, "one_f32"], "Shape")

    uneven = define("uneven", [0, 0.5, 2, 2.25, 4, 7, 7.5], "float32")
    for key, axis, order in [("cube_f32", 1, 2), ("cube_f32", 0, 1), ("waves_Complex32", 1, 1), ("odd_f64", 0, 1)]:
        by_step = partial(lambda x, **options: np.gradient(x, 0.5, **options), axis=axis, edge_order=order)
        call("gradient", by_step, [key], 4, normwise=key != "odd_f64", axes=[axis], k=order, scalars=[0.5])
    for order in 1, 2:
        at = partial(np.gradient, axis=1, edge_order=order)
        call("gradient_at", at, ["waves_Complex32", uneven], 8, normwise=True, axes=[1], k=order, full=True)
    refuse("gradient", ["cube_f32"], "Shape", axes=[0], k=2, scalars=[1])
    refuse("gradient", ["cube_f32"], "InvalidArgument", axes=[2], k=3, scalars=[1])
    refuse("gradient_at", ["cube_f32", uneven], "Shape", axes=[0], k=1)


def record_indices() -> None:
    for key, offset in [("uneven_f32", 1), ("uneven_f32", -2), ("offset_f32", 2)]:
        call("diag", partial(np.diag, k=offset), [key], axes=[offset], full=True)
    refuse("diag", ["cube_f32"], "Shape", axes=[0])
    for pair in [("cube_f32", "eight_f32"), ("balanced_f32", "eight_f32"), ("point_f32",) * 2, ("empty_f32", "xp_f32")]:
        call("kron", np.kron, pair)
    keys = [define("key", RANDOM.choice([0, 1.5, NAN], (3, 40)), "float32"), "ties_i32"]
    call("lexsort", lambda *keys: np.lexsort(keys), keys, axes=[-1], full=True)
    call(
        "lexsort",
        lambda *keys: np.lexsort(keys, 0),
        [*keys, define("key", RANDOM.random((3, 40)) < 0.5, "bool")],
        axes=[0],
    )
    refuse("lexsort", ["ties_i32", "cube_f32"], "Shape", axes=[0])
    positions = define("positions", [[0, 7, 59], [20, 33, 4]], "int64")
    for shape in [(3, 4, 5), (2**20, 1, 2**20, 7)]:
        call(
            "unravel_index", partial(lambda x, s: np.stack(np.unravel_index(x, s)), s=shape), [positions], scalars=shape
        )
    refuse("unravel_index", [positions], "Index", scalars=[59])
    refuse("unravel_index", ["ties_i32"], "Index", scalars=[9, 9])
    indices = [define("rows", [[2], [0]], "uint8"), positions]
    call("ravel_multi_index", lambda *x: np.ravel_multi_index(x, (3, 60)), indices, scalars=[3, 60], full=True)
    refuse("ravel_multi_index", indices, "Index", scalars=[2, 60])
    refuse("ravel_multi_index", indices, "Shape", scalars=[3])


def record_cosines() -> None:
    plane, wide = noise("plane", [4, 5]), noise("plane", [2, 3], "complex128")
    for name, kind in product(["dctn", "idctn"], [2, 1, 3, 4]):
        cases: list[tuple[str, list[int], list[int], int]] = [(plane, [1], [], 0), (plane, [0], [], 1)]
        cases += [(plane, [1, 0], [2, 7], 2), (wide, [0, 1], [], 1)] + [(plane, [1], [1], 1)] * (kind > 1)
        for key, axes, lengths, norm in cases:
            function = partial(getattr(scipy.fft, name), type=kind, s=lengths or None, axes=axes, norm=NORMS[norm])
            call(name, function, [key], 8, normwise=True, axes=axes, k=3 * (kind - 1) + norm, scalars=lengths)
    refuse("dctn", ["one_f32"], "InvalidArgument", axes=[0])
    refuse("dctn", [plane], "Axis", axes=[2])

    parameters = [(k, 0.0) for k in [2, 0, 1, 3, 4, 5, 6, 7]] + [(7, 0.4), (7, 3), (8, 1.5), (9, 2), (9, 14)]
    for (k, parameter), key in product(parameters, ["line_f32", "one_f32", noise("line", [8], "float64")]):
        window = (WINDOWS.split()[k], *[parameter] * (k >= 7))
        for name in ["get_window", "symmetric_window"] if key != "one_f32" or k == 2 else []:
            function = partial(lambda x, w, p: scipy.signal.get_window(w, x.size, p), w=window, p=name == "get_window")
            call(name, function, [key], 4 + parameter * (k == 9), normwise=True, k=k, scalars=[parameter])
    refuse("get_window", ["line_f32"], "InvalidArgument", k=9, scalars=[100])


def record_convolutions() -> None:
    loud = define("loud", [30_000, -30_000, 5, 7], "int16")
    for name, (k, mode) in product(["convolve", "correlate"], enumerate(["full", "same", "valid"])):
        function = partial(getattr(scipy.signal, name), mode=mode, method="direct")
        call(
            f"signal_{name}", function, ["waves_Complex32", noise(f"{name}{k}", [2, 4], "complex64")], 4, k=k, full=True
        )
    call("signal_convolve", np.convolve, [loud, loud])
    call("signal_convolve", np.convolve, [noise("line", [9], "float16"), noise("taps", [3], "float16")], 1)
    spikes = define("spikes", [1, INF, 2, -INF, 3, 4, 5, 6, NAN, 7, 8, 9, 1], "float64")
    call("deferred_convolve", np.convolve, [spikes, define("taps", [1, 0, -2], "float64")], 64, full=True)


def record_images() -> None:
    image = noise("image", [6, 7])
    for k, mode in enumerate(BOUNDARIES):
        for sigmas in [0.3, 0.5], [2.5]:
            blur = partial(scipy.ndimage.gaussian_filter, sigma=sigmas * (2 // len(sigmas)), mode=mode, cval=2)
            call("gaussian_filter", blur, [image], 16, normwise=True, k=k, scalars=sigmas)
    for key, orders, sigmas in [(image, [1, 2], [1, 0.8]), ("waves_Complex32", [1, 3], [0, 1.2])]:
        slopes = partial(scipy.ndimage.gaussian_filter, sigma=sigmas, order=orders, truncate=2.5)
        call("gaussian_derivative", slopes, [key], 16, normwise=True, axes=orders, scalars=sigmas, full=True)
    refuse("gaussian_filter", [image], "Shape", scalars=[1, 1, 1])
    refuse("gaussian_filter", [image], "InvalidArgument", scalars=[-1])
    refuse("gaussian_filter", [image], "SizeOverflow", scalars=[1e300])

    def sample(x: Array, *at: Array, mode: str) -> Array:
        slices = x.reshape(-1, *x.shape[-len(at) :])
        found = [
            scipy.ndimage.map_coordinates(it, np.broadcast_arrays(*at), order=1, mode=mode, cval=2) for it in slices
        ]
        return np.reshape(found, x.shape[: -len(at)] + found[0].shape)

    down = define("down", np.c_[[-13.25, -5, -0.75, 0, 2.5, 5, 5.25, 10, 1000.5]], "float32")
    across = define("across", [-12, -1.5, -1, 0.25, 6, 6.5, 7, 20.75], "float32")
    for k, mode in enumerate(BOUNDARIES):
        for inputs in [[image, down, across], ["cube_f32", down, across], [noise(f"thin{k}", [2, 1]), across]]:
            call("map_coordinates", partial(sample, mode=mode), inputs, 4, normwise=True, k=k)
    inside = noise("inside", [12], "float64")
    for inputs in [["cube_f32", inside, inside, inside], ["waves_Complex32", down, across]]:
        call("map_coordinates", partial(sample, mode="mirror"), inputs, 4, normwise=True, k=1)
    refuse("map_coordinates", [image, across, across, across], "Shape")
    refuse("map_coordinates", [image, across, inside], "Shape")


def main() -> None:
    warnings.simplefilter("ignore", RuntimeWarning)
    record_nans()
    record_moments()
    record_comparisons()
    record_calculus()
    record_indices()
    record_cosines()
    record_convolutions()
    record_images()
    RECORDER.write(Path(__file__).with_name("statistics.json"))


if __name__ == "__main__":
    main()
