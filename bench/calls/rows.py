"""The rows of a sweep: those drawn from its seed, fixed ones that were once slow, and pairs of neighbouring sizes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from calls.draws import Draws, Input, Operands, Shape, indices, mask
from calls.table import OPERATIONS


@dataclass(frozen=True)
class Row:
    group: str
    operation: str
    operands: Operands

    def __str__(self) -> str:
        """Says all that decides the row's time, and so keys it."""
        return f"{self.operation}({self.operands})"


def f32(*shape: int, kind: str = "normal", bound: int = 0) -> Input:
    return Input("float32", shape, kind, bound)


def f64(*shape: int, kind: str = "normal", bound: int = 0) -> Input:
    return Input("float64", shape, kind, bound)


def c64(*shape: int) -> Input:
    return Input("complex64", shape)


def of(*inputs: Input, axes: Shape = (), n: int = 0) -> Operands:
    return Operands(inputs, axes, n)


def added(bins: int, count: int, *rest: int) -> Operands:
    return of(f32(bins, *rest, kind="below", bound=1), indices((count,), bins), f32(count, *rest))


M, N24, N26 = 1_000_000, 1 << 24, 1 << 26
FIXED = [
    ("concat", of(replace(f32(1000), copies=1000), axes=(0,))),
    ("bincount_weighted", of(indices((N24,), 1000), f64(N24, kind="uniform"))),
    ("solve_triangular", of(f64(4096, 4096, kind="lower"), f64(4096, 1))),
    ("isin", of(indices((N24,), M), indices((100_000,), M))),
    ("lstsq", of(f32(1024, 1024), f32(1024, 1))),
    ("knn", of(f32(64, 32), f32(M, 32), n=1)),
    ("searchsorted", of(f32(M, kind="sorted"), f32(N24))),
    ("put", of(f32(N24, kind="below", bound=1), indices((N24,), N24, "permutation"), f32(N24))),
    ("inv", of(f32(32, 600, 600))),
    ("scatter_add", added(100_000, M, 64)),
    ("bincount", of(indices((N26,), 1000))),
    ("scatter_add", added(N24, N24)),
    ("histogram", of(f32(N26), n=100)),
    ("hundred_takes", of(f32(1000), indices((100,), 1000))),
    ("cumulative_prod", of(f32(N26, kind="uniform"), axes=(0,))),
    ("nonzero", of(mask((8192, 8192), 10))),
    ("normal", of(f32(N26))),
    ("softmax", of(f32(65536, 1000), axes=(1,))),
    ("permutation", of(indices((N24,), 1))),
    ("var", of(f32(1 << 27), axes=(0,))),
    ("fftshift", of(c64(256, 256, 256))),
    ("matmul:integers", of(*[Input("int32", (1024, 1024), "below", 10)] * 2)),
    ("take_along_axis", of(f32(65536, 1000), indices((65536, 1000), 1000), axes=(1,))),
    ("rfftn", of(f32(8191, 8191), axes=(0, 1))),
    ("svd", of(f64(64, 64))),
    ("scatter_add", added(1000, N24)),
    ("vector_norm", of(f32(M, 128), axes=(1,))),
    ("fft", of(c64(4096, 8192), axes=(0,))),
    ("svd", of(f64(1024, 1024, kind="rank", bound=10))),
    ("uniform", of(f64(N26))),
    ("&", of(*[mask((1 << 28,), 50)] * 2)),
    ("pad_reflect", of(f32(8192, 8192), n=3)),
    ("adjoint_matmul", of(c64(16384, 256), c64(16384, 8))),
    ("knn", of(f32(2000, 64), f32(2000, 64), n=10)),
    ("mean", of(f32(64, 512, 512, 3), axes=(0, 1, 2))),
    ("take", of(f32(N24), indices((N24,), N24), axes=(0,))),
    ("tril", of(f32(8192, 8192))),
    ("exp", of(Input("complex128", (N24,)))),
]

# Each of these sizes is timed beside the next.
NEIGHBOURS: list[tuple[str, Shape, Callable[[int], Operands]]] = [
    ("sum", (32, 512), lambda n: of(f32(32768, n), axes=(1,))),
    ("sum", (32, 512), lambda n: of(f32(32768, n), axes=(0,))),
    ("softmax", (32, 1024, 4096), lambda n: of(f32(8192, n), axes=(1,))),
    ("cumulative_sum", (32, 512), lambda n: of(f32(32768, n), axes=(1,))),
    ("cumulative_sum", (32, 512), lambda n: of(f32(32768, n), axes=(0,))),
    ("transpose", (4096,), lambda n: of(f32(4096, n))),
    ("sort", (32, 512, 4096), lambda n: of(f32(4096, n), axes=(1,))),
    ("top_k", (32, 512), lambda n: of(f32(512, 32768), axes=(1,), n=n)),
    ("knn", (384, 512), lambda n: of(f32(100_000, n), f32(1000, n), n=10)),
    ("matmul", (32, 512), lambda n: of(*[f32(2**19 // (n & ~1) ** 2 * 16, n, n)] * 2)),
    ("inv", (32, 512), lambda n: of(f32(2**19 // (n & ~1) ** 2 * 8, n, n))),
    ("cholesky", (32, 512), lambda n: of(f32(2**19 // (n & ~1) ** 2 * 8, n, n, kind="spd"))),
    ("eigh", (32,), lambda n: of(f32(500, n, n, kind="spd"))),
    ("svd", (32,), lambda n: of(f32(50, n, n))),
]


def neighbours() -> Iterator[tuple[Row, Row]]:
    for name, sizes, operands in NEIGHBOURS:
        yield from ((Row("neighbours", name, operands(n)), Row("neighbours", name, operands(n + 1))) for n in sizes)


def rows(seed: int) -> Iterator[Row]:
    # Each row has a stream of its own, so that a new operation leaves the others' rows, and their times, as they are.
    for name, op in OPERATIONS.items():
        for i in range(op.count):
            yield Row("drawn", name, op.draw(Draws(f"{seed} {name.removesuffix(':kept')} {i}")))
    for name, operands in FIXED:
        yield from (Row("fixed", it, operands) for it in (name, f"{name}:kept") if it in OPERATIONS)
    for pair in neighbours():
        yield from pair
