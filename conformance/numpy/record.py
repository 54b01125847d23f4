"""Records what NumPy and SciPy give for a few small inputs, in values.json beside this file.

The conformance suite replays each call on the device under test. Inputs at which ndkeel departs from NumPy on
purpose, such as an integer to a negative power, are left to the suite's own models.
"""

import json
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy
import scipy.fft
import scipy.linalg
import scipy.spatial

Array = np.ndarray[Any, Any]

RUST_NAMES = {
    "bool": "bool",
    "uint8": "u8",
    "int32": "i32",
    "int64": "i64",
    "uint64": "u64",
    "float32": "f32",
    "float64": "f64",
    "complex64": "Complex32",
    "complex128": "Complex64",
}
REAL_FUNCTIONS = "expm1 log1p log2 log10 asin acos atan asinh acosh atanh"
COMPLEX_FUNCTIONS = "abs sqrt exp log sin cos tan sinh cosh tanh"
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
    ) -> None:
        result = function(*(self.arrays[key] for key in inputs))
        outputs = [as_text(np.asarray(output)) for output in (result if isinstance(result, tuple) else [result])]
        arguments = {"operation": operation, "inputs": inputs, "axes": axes, "k": k}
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
            for name in ["pow", "atan2", "hypot"]:
                recorder.call(name, getattr(np, name), [left, right], 8)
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


def main() -> None:
    recorder, random = Recorder(), np.random.default_rng(0)
    with np.errstate(all="ignore"):
        record_arithmetic(recorder)
        record_complex(recorder)
        record_folds(recorder, random)
    for dtype in ["float32", "complex128"]:
        record_numerics(recorder, random, dtype)
    record_neighbors(recorder, random)
    recorder.write(Path(__file__).with_name("values.json"))


if __name__ == "__main__":
    main()
