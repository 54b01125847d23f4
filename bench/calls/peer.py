"""A peer's worker: it answers each request on its input with a line of JSON, as src/sweep/mod.rs does for ndkeel."""

import json
import math
import os
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

from peers import Array
from twins.library import Library, transposed

from calls.draws import Input, Shape
from calls.table import OPERATIONS

MIXERS = (0x2545F4914F6CDD1D, 0x5851F42D4C957F2D, 0x369DEA0F31A53F85)


class Maker:
    """Makes the same inputs as src/sweep/inputs.rs."""

    def __init__(self, lib: Library) -> None:
        self.lib, self.xp, self.stream = lib, lib.xp, 0

    def count(self, n: int) -> Array:
        return self.xp.arange(n, dtype=self.xp.int64, **self.lib.placement)

    def uniform(self, shape: Shape) -> Array:
        self.stream += 1
        bits = self.count(math.prod(shape)) + (self.stream << 40)
        for mixer in MIXERS:
            bits *= mixer
            bits ^= bits >> 32
        return ((self.lib.cast(bits & (2**52 - 1), "float64") + 0.5) / 2**52).reshape(shape)

    def normal(self, shape: Shape, dtype: str = "") -> Array:
        radius, angle = self.xp.sqrt(self.xp.log(self.uniform(shape)) * -2.0), self.uniform(shape) * math.tau
        real = radius * self.xp.cos(angle)
        return real + 1j * (radius * self.xp.sin(angle)) if dtype.startswith("complex") else real

    def values(self, x: Input) -> Array:
        xp, shape, n = self.xp, x.shape, x.shape[-1]
        match x.kind:
            case "normal":
                return self.normal(shape, x.dtype)
            case "uniform":
                return self.uniform(shape)
            case "near_one":
                return self.uniform(shape) * 1e-4 + (1 - 5e-5)
            case "below":
                return xp.floor(self.uniform(shape) * x.bound)
            case "skewed":
                return xp.floor(xp.square(xp.square(self.uniform(shape))) * x.bound)
            case "percent":
                return self.uniform(shape) * 100.0 < x.bound
            case "sorted":
                ordered = xp.sort(self.normal(shape))
                return ordered.values if self.lib.is_torch else ordered
            case "permutation":
                return xp.argsort(self.uniform(shape))
            case "spd":
                root = self.normal(shape, x.dtype)
                return root @ transposed(root).conj() / n + self.lib.eye(n)
            case "lower":
                return xp.tril(self.normal(shape, x.dtype)) / n + self.lib.eye(n)
            case "rank":
                return self.normal((shape[0], x.bound)) @ self.normal((x.bound, n))
            case "clustered":
                return xp.sin(xp.floor(self.uniform((shape[0], 1)) * 200.0) * self.count(n)) + self.normal(shape) * 0.05
        raise ValueError(x.kind)

    def arrays(self, x: Input) -> list[Array]:
        a = self.lib.cast(self.values(x), x.dtype)
        if x.layout == "transposed":
            a = transposed(transposed(a).flatten().reshape(transposed(a).shape))
        elif x.layout == "strided":
            a = self.xp.stack([a, a], -1)[..., 0]
        elif x.layout == "offset":
            a = self.xp.concatenate([a[..., :1], a], -1)[..., 1:]
        return [a, *(self.lib.copy(a) for _ in range(x.copies - 1))]


class SciPy:
    def __init__(self, lib: Library) -> None:
        self.lib = lib

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, module := self.lib.scipy_module(name))
        return module


def helpers(lib: Library) -> dict[str, Any]:
    """The names that the table's calls may use."""
    xp = lib.xp
    generator: Any = xp.random.default_rng(0) if lib.name == "numpy" else xp.random

    def at(ufunc: Any, a: Array, index: Array, values: Array) -> Array:
        ufunc.at(a, index, values)
        return a

    def knn(data: Array, queries: Array, k: int) -> Array:
        keys = (data * data).sum(1) - 2 * (queries @ data.T)
        nearest = keys.argmin(1)[:, None] if k == 1 else xp.argsort(keys, 1)[:, :k]
        return xp.sqrt(xp.take_along_axis(keys, nearest, 1) + (queries * queries).sum(1)[:, None])

    def csr(values: Array, rows: Array, columns: Array, n: int) -> Any:
        if lib.is_torch:
            return xp.sparse_coo_tensor(xp.stack([rows, columns]), values, (n, n)).coalesce().to_sparse_csr()
        return lib.scipy_module("sparse").csr_matrix((values, (rows, columns)), shape=(n, n))

    def deterministically(call: Callable[[], Array]) -> Array:
        xp._C._set_deterministic_algorithms(True)  # the public switch imports the whole compiler
        try:
            return call()
        finally:
            xp._C._set_deterministic_algorithms(False)

    return {
        **{"lib": lib, "xp": xp, "la": xp.linalg, "ft": xp.fft, "sp": SciPy(lib), "here": lib.placement},
        **{
            "at": at,
            "knn": knn,
            "csr": csr,
            "deterministically": deterministically,
            "nn": xp.nn.functional if lib.is_torch else None,
        },
        "uniform": lambda a: generator.random(a.shape, dtype=a.dtype),
        "normal": lambda a: generator.standard_normal(a.shape, dtype=a.dtype),
        "lu_solve": lambda a, b: xp.linalg.lu_solve(*xp.linalg.lu_factor(a), b),
    }


def answer(lib: Library, request: dict[str, Any]) -> dict[str, Any]:
    op, maker, axes = OPERATIONS[request["operation"]], Maker(lib), tuple(request["axes"])
    arrays = [a for x in request["inputs"] for a in maker.arrays(Input(**x | {"shape": tuple(x["shape"])}))]
    names = helpers(lib) | dict(zip("abcd", arrays, strict=False))
    names |= {"arrays": arrays, "axes": axes, "axis": axes[0] if axes else None, "n": request["n"]}
    names["m"] = eval(op.setup, names)
    call: Callable[[], Any] = eval(f"lambda: {(op.torch if lib.is_torch else '') or op.numpy}", names)
    result = call()
    first = (result[0] if isinstance(result, tuple | list) else result).reshape(-1)
    size, sample = len(first), abs(lib.cast(first[:: len(first) // request["samples"] + 1], "complex128")).tolist()
    del result, first
    times: list[float] = []
    while len(times) < request["runs"] and sum(times) < request["seconds"]:
        start = time.perf_counter()
        call()
        lib.wait([])
        times.append(time.perf_counter() - start)
    sample = [x if math.isfinite(x) else None for x in sample]
    return {"ms": statistics.median(times or [0]) * 1e3, "size": size, "sample": sample}


def serve(name: str) -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever a peer prints must not mix with the answers
    warnings.simplefilter("ignore")
    lib = Library(name)
    print("{}", file=answers, flush=True)
    for line in sys.stdin:
        request = json.loads(line)
        try:
            reply = answer(lib, request)
        except Exception as error:
            reply = {"error": f"{type(error).__name__}: {error}"[:200]}
            lib.wait([])  # after a fault this raises too, and the sweep starts another worker
        if not request["runs"]:
            lib.release_memory()
        print(json.dumps(reply), file=answers, flush=True)


if __name__ == "__main__":
    serve(sys.argv[1])
