"""Records what NumPy and SciPy give for a few small inputs, in values.json beside this file.

The conformance suite replays each call on the device under test. Inputs at which ndkeel departs from NumPy on
purpose, such as an integer to a negative power, are left to the suite's own models.

Also records complex functions at the suite's special values, by mpmath, in complex_specials.json.
"""

import json
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import mpmath
import numpy as np
import scipy
import scipy.fft
import scipy.linalg
import scipy.spatial
import scipy.special

Array = np.ndarray[Any, Any]

RUST_NAMES = {
    "bool": "bool",
    "uint8": "u8",
    "int16": "i16",
    "int32": "i32",
    "int64": "i64",
    "uint64": "u64",
    "float16": "f16",
    "float32": "f32",
    "float64": "f64",
    "complex64": "Complex32",
    "complex128": "Complex64",
}
REAL_FUNCTIONS = "expm1 log1p log2 log10 asin acos atan asinh acosh atanh"
COMPLEX_FUNCTIONS = "abs sqrt exp log sin cos tan sinh cosh tanh"
INVERSE_FUNCTIONS = "asin acos atan asinh acosh atanh"
CUT_FUNCTIONS = f"sqrt log log1p log2 log10 {INVERSE_FUNCTIONS}"
INF, NAN = float("inf"), float("nan")


def as_text(array: Array) -> list[object]:
    parts = array.ravel()
    if parts.dtype.kind == "c":
        parts = parts.view(parts.real.dtype)
    words = [str(int(part)) if parts.dtype.kind == "b" else str(part).removesuffix(".0") for part in parts]
    return [RUST_NAMES[array.dtype.name], list(array.shape), " ".join(words)]


class Recorder:
    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}
        self.calls: list[dict[str, object]] = []

    def define(self, name: str, values: object, dtype: str) -> str:
        key = f"{name}_{RUST_NAMES[dtype]}"
        self.arrays[key] = np.asarray(values).astype(dtype)
        return key

    def call(
        self,
        operation: str,
        function: Callable[..., Any],
        inputs: Sequence[str],
        epsilons: float = 0,
        *,
        normwise: bool = False,
        axes: Sequence[int] = (),
        k: int = 0,
        **options: object,
    ) -> None:
        result = function(*(self.arrays[key] for key in inputs))
        outputs = [as_text(np.asarray(output)) for output in (result if isinstance(result, tuple) else [result])]
        arguments = {"operation": operation, "inputs": inputs, "axes": axes, "k": k, **options}
        self.calls.append({**arguments, "epsilons": epsilons, "normwise": normwise, "outputs": outputs})

    def write(self, path: Path) -> None:
        """One line for each array and call, so that a change shows in a diff."""
        arrays = ",\n".join(f"{json.dumps(key)}: {json.dumps(as_text(array))}" for key, array in self.arrays.items())
        calls = ",\n".join(json.dumps(call) for call in self.calls)
        source = json.dumps(f"NumPy {np.__version__}, SciPy {scipy.__version__}")
        path.write_text(f'{{"source": {source},\n"arrays": {{\n{arrays}\n}},\n"calls": [\n{calls}\n]}}\n')


def record_arithmetic(recorder: Recorder) -> None:
    values = {
        "float32": [0.0, -0.0, 0.1, 1, -2.5, 7, INF, -INF, NAN],
        "float64": [0.0, -0.0, 0.1, 1, -2.5, 7, INF, -INF, NAN],
        "int32": [0, 1, -1, 7, -3, 32, -(2**31)],
        "uint8": [0, 1, 7, 8, 200, 255],
    }
    for dtype, edge in values.items():
        left, right = recorder.define("column", np.c_[edge], dtype), recorder.define("row", edge, dtype)
        is_float = dtype.startswith("float")
        for name in ["floor_divide", "remainder", "multiply", *([] if is_float else ["left_shift", "right_shift"])]:
            recorder.call(name, getattr(np, name), [left, right])
        for name in ["sign", "round", "abs", "negative"]:
            recorder.call(name, getattr(np, name), [right])
        if is_float:
            for name in ["pow", "atan2", "hypot", "logaddexp"]:
                recorder.call(name, getattr(np, name), [left, right], 8)
            recorder.call("nextafter", np.nextafter, [left, right])
            for name in REAL_FUNCTIONS.split():
                recorder.call(name, getattr(np, name), [right], 8)


def record_complex(recorder: Recorder) -> None:
    """The branch cuts, the infinities, and the edges of overflow, where textbook formulas fail."""
    for dtype, overflowing in [("complex64", 89.0), ("complex128", 710.0)]:
        limits = np.finfo(dtype)
        parts = [0.0, -0.0, float(limits.smallest_subnormal), 1.0, -2.5, overflowing, float(limits.max), -INF, INF, NAN]
        # Past twice the edge of overflow, only a subnormal angle leaves a finite part.
        far = [complex(2 * overflowing + 4, parts[2]), complex(parts[2], -2 * overflowing - 4)]
        grid = recorder.define("edges", [complex(x, y) for x in parts for y in parts] + far, dtype)
        for name in COMPLEX_FUNCTIONS.split():
            recorder.call(name, getattr(np, name), [grid], 20)
        for name in [*INVERSE_FUNCTIONS.split(), "log2", "log10", "angle"]:
            recorder.call(name, getattr(np, name), [grid], 20)
        # Beside the branch points and on both sides of the cuts, and on both sides of where the formulas change.
        eps = float(limits.eps)
        near = [(1 + eps, 0.0), (1 - eps, -0.0), (-1, eps / 2), (1, -2 * eps), (-1.5, -1e-20), (0.5, 1e-20)]
        near += [(1e-9, -2e-9), (0.3, -0.4), (0.9 / eps, -1), (-1.1 / eps, 0.7 / eps), (-3e4, 2e4), (1e25, -0.0)]
        points = recorder.define("near", [z for x, y in near for z in [complex(x, y), complex(y, x)]], dtype)
        for name in [*INVERSE_FUNCTIONS.split(), "log2", "log10"]:
            recorder.call(name, getattr(np, name), [points], 20)
        # NumPy's own `log1p` loses the real part near 0.
        small = [1e-9 - 2e-9j, -1e-20 + 3e-30j, 1e-4j, 0.3 - 0.4j, -0.6 + 0.1j, complex(-2, -0.0), -2 + 0j, 3 + 1j]
        points = recorder.define("small", small, dtype)
        recorder.call("expm1", np.expm1, [points], 20)
        recorder.call("log1p", lambda z: scipy.special.log1p(z.astype("complex128")).astype(z.dtype), [points], 20)


def record_complex_signs(recorder: Recorder) -> None:
    """Zeros, infinities and NaNs, whose results are judged with their signs. NaNs of either sign must give these."""
    for dtype in ["complex64", "complex128"]:
        parts = [0.0, -0.0, 2.0, -0.5, INF, -INF, NAN]
        points = [complex(x, y) for x in parts for y in parts]
        row, column = recorder.define("signs", points, dtype), recorder.define("sign_column", np.c_[points], dtype)
        for name in f"{COMPLEX_FUNCTIONS} {INVERSE_FUNCTIONS} sign reciprocal square log2 log10 angle".split():
            recorder.call(name, getattr(np, name), [row], 20, signed=True)
        divisors = [0, complex(-0.0, 0), 2j, -4, complex(INF, 1), complex(NAN, 0), complex(0, NAN), complex(INF, NAN)]
        recorder.call("divide", np.divide, [column, recorder.define("divisors", divisors, dtype)], 2, signed=True)
        exponents = recorder.define("exponents", [0, 1, 2, 3, 4, -1, -3, 0.5, NAN], dtype)
        recorder.call("pow", np.pow, [column, exponents], 20, signed=True)
        # Where these give zero, NumPy's own sign comes from that of a NaN on the way.
        recorder.call("pow", np.pow, [column, recorder.define("vanishing", [-0.5, 1 + 1j, INF], dtype)], 20)


def record_folds(recorder: Recorder, random: np.random.Generator) -> None:
    spoilt = [[1, NAN, 3, NAN, -1], [2, 2, -INF, 5, 5], [INF, 1, -1, 4, -INF]]
    keys = [recorder.define("spoilt", spoilt, "float64")]
    keys += [
        recorder.define("table", random.integers(0, 4, (3, 5)) * 85, dtype) for dtype in ["bool", "uint8", "int32"]
    ]
    for key in keys:
        for name in ["sum", "prod", "max", "min", "argmax", "argmin", "any", "all", "cumulative_sum"]:
            recorder.call(name, partial(getattr(np, name), axis=1), [key], axes=[1])
        for name in ["sort", "argsort"]:
            recorder.call(name, partial(getattr(np, name), stable=True), [key], axes=[-1])
        recorder.call("unique_values", np.unique, [key])


def record_statistics(recorder: Recorder) -> None:
    """Calls whose conventions a model could misread in the same way as the library."""

    def unique_all(a: Array) -> Any:
        return np.unique(a, return_index=True, return_inverse=True, return_counts=True)

    def quantiles(a: Array) -> Array:
        return np.stack([np.quantile(a, fraction, axis=1) for fraction in fractions])

    def histogram(a: Array, weights: Array | None = None, **options: Any) -> Any:
        return np.histogram(a, weights=weights, **options)

    def linspace(like: Array) -> Any:
        start, stop = np.array(ends, like.dtype)
        return np.linspace(start, stop, 14)

    fractions, ends = [0.0, 0.1, 0.5, 0.6, 0.9, 1.0], [0.1, 0.7]
    short = recorder.define("short", [[1, 2, 3], [4, 5, 6]], "float32")
    widths = [(3, 4), (8, 7)]
    for mode in ["edge", "reflect", "symmetric", "wrap"]:
        recorder.call(f"pad_{mode}", partial(np.pad, pad_width=widths, mode=mode), [short], widths=widths)
    mixed = recorder.define("mixed", [[2 - 1j, NAN, 1 + 5j], [2 - 3j, 1 + 5j, NAN]], "complex64")
    recorder.call("unique_all", unique_all, [mixed])
    recorder.call("isin", np.isin, [mixed, recorder.define("members", [NAN, 2 - 3j, 1 + 4j, 2], "complex64")])
    for dtype in ["float32", "float64"]:
        tenths = recorder.define("tenths", np.arange(-1, 13) / 10, dtype)
        weights = recorder.define("weights", 2.0 ** np.arange(14), dtype)
        recorder.call("histogram", partial(histogram, bins=13), [tenths], k=13)
        within = partial(histogram, bins=10, range=(0, 1))
        recorder.call("histogram_weighted", within, [tenths, weights], k=10, scalars=[0, 1])
        recorder.call("linspace", linspace, [tenths], k=14, scalars=ends)
        lanes = recorder.define("lanes", [[0.7, -0.1, 5, 0.3], [1, NAN, 2, 3], [1, 2, 3, INF], [-INF, 0, 1, 1]], dtype)
        recorder.call("median", partial(np.median, axis=1), [lanes], axes=[1])
        recorder.call("quantiles", quantiles, [lanes], axes=[1], scalars=fractions)


def record_numerics(recorder: Recorder, random: np.random.Generator, dtype: str) -> None:
    def draw(name: str, *shape: int) -> str:
        real, imaginary = random.integers(-9, 10, (2, *shape))
        return recorder.define(name, real + 1j * imaginary if dtype.startswith("complex") else real, dtype)

    def least_squares(a: Array, b: Array) -> tuple[Array, Array, Array]:
        x, _, rank, values = np.linalg.lstsq(a, b)
        return x, np.asarray(rank, np.int64), values

    square, tall, wide, sides = draw("square", 4, 4), draw("tall", 4, 3), draw("wide", 4, 6), draw("sides", 4, 2)
    factor = recorder.arrays[wide]
    definite = recorder.define("definite", factor @ factor.conj().T, dtype)
    call = partial(recorder.call, epsilons=200, normwise=True)
    call("matmul", np.matmul, [square, tall])
    call("vecdot", np.vecdot, [square, definite])
    call("solve", scipy.linalg.solve, [definite, sides])
    call("inv", scipy.linalg.inv, [definite])
    call("det", np.linalg.det, [square])
    call("slogdet", np.linalg.slogdet, [square])
    call("cholesky", partial(scipy.linalg.cholesky, lower=True), [definite])
    call("eigvalsh", np.linalg.eigvalsh, [square])
    for key in [tall, wide]:
        call("svdvals", scipy.linalg.svdvals, [key])
        call("cond", np.linalg.cond, [key])
        call("lstsq", least_squares, [key, sides])
    call = partial(recorder.call, inputs=[wide], epsilons=16, normwise=True)
    for name in ["mean", "var", "std"]:
        call(name, partial(getattr(np, name), axis=0), axes=[0])
    call("vector_norm", partial(np.linalg.vector_norm, axis=1), axes=[1])
    call("ifft", partial(scipy.fft.ifft, axis=0), axes=[0])
    call("fftn", scipy.fft.fftn, axes=[0, 1])
    call("irfft", partial(scipy.fft.irfft, n=10), axes=[1], k=10)
    call("irfftn", partial(scipy.fft.irfftn, s=[6, 5], axes=[1, 0]), axes=[1, 0], k=5)
    if not dtype.startswith("complex"):
        call("rfftn", partial(scipy.fft.rfftn, axes=[1, 0]), axes=[1, 0])


def record_neighbors(recorder: Recorder, random: np.random.Generator) -> None:
    def nearest(data: Array, queries: Array) -> tuple[Array, Array]:
        distances, indices = scipy.spatial.KDTree(data).query(queries, k=3)
        return np.asarray(distances), np.asarray(indices)

    data = recorder.define("points", random.normal(size=(90, 2)).round(3), "float64")
    queries = recorder.define("queries", random.normal(size=(5, 2)).round(3), "float64")
    recorder.call("knn", nearest, [data, queries], 8, k=3)


def exact_value(name: str, z: Any, dtype: str) -> Any:
    """A function at a finite point, rounded to the dtype."""
    # mpmath has no signed zero, so a tiny step chooses the side of a branch cut.
    step = mpmath.mpf(2) ** -5000 if name in CUT_FUNCTIONS.split() else 0
    point = mpmath.mpc(*(float(part) or int(np.copysign(1, part)) * step for part in (z.real, z.imag)))
    value = mpmath.mpc(getattr(mpmath, name)(point))
    return np.array(complex(float(value.real), float(value.imag))).astype(dtype)


def complex_specials(dtype: str) -> dict[str, list[object]]:
    """The points are those of `specials` in src/data/fill.rs, and the suite checks that."""

    def plus(z: Array, real: int) -> Array:
        """Unlike complex addition, this keeps the sign of an imaginary zero."""
        moved = z.copy()
        moved.real += real
        return moved

    limits = np.finfo(dtype)
    parts = [signed for part in (0.0, 1.0, float(limits.max), INF) for signed in (part, -part)]
    parts += [float(limits.smallest_subnormal), 2.5, NAN]
    points = np.array([complex(x, y) for x in parts for y in parts]).astype(dtype)
    # NumPy's own `expm1` and `log1p` do not follow C at infinities.
    by_numpy = {"expm1": plus(np.exp(points), -1), "log1p": np.log(plus(points, 1))}
    table = {"identity": points, "reciprocal": np.reciprocal(points)}
    for name in f"sign exp expm1 sin cos tan sinh cosh tanh {CUT_FUNCTIONS}".split():
        values = table[name] = by_numpy[name] if name in by_numpy else getattr(np, name)(points)
        is_pole = ~np.isfinite(values) & (abs(points) <= 1)
        for index in np.flatnonzero(np.isfinite(points) & ~is_pole):
            values[index] = exact_value(name, points[index], dtype)
    return {name: as_text(values) for name, values in table.items()}


def write_complex_specials(path: Path) -> None:
    def lines(dtype: str) -> str:
        return ",\n".join(f'"{name}": {json.dumps(text)}' for name, text in complex_specials(dtype).items())

    with mpmath.workprec(12_000), np.errstate(all="ignore"):
        tables = ",\n".join(f'"{RUST_NAMES[dtype]}": {{\n{lines(dtype)}\n}}' for dtype in ["complex64", "complex128"])
    path.write_text(f"{{{tables}}}\n")


def main() -> None:
    recorder, random = Recorder(), np.random.default_rng(0)
    with np.errstate(all="ignore"):
        record_arithmetic(recorder)
        record_complex(recorder)
        record_complex_signs(recorder)
        record_folds(recorder, random)
        record_statistics(recorder)
    for dtype in ["float32", "complex128"]:
        record_numerics(recorder, random, dtype)
    record_neighbors(recorder, random)
    recorder.write(Path(__file__).with_name("values.json"))
    write_complex_specials(Path(__file__).with_name("complex_specials.json"))


if __name__ == "__main__":
    main()
