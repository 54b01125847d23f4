"""The operands of a call, and the ways in which they are drawn from a seed."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TypeAlias

Shape: TypeAlias = tuple[int, ...]

# A name that is repeated is drawn more often.
REALS = ("float32", "float32", "float64")
COMPLEXES = ("complex64", "complex64", "complex128")
FLOATS = (*REALS, *REALS, *COMPLEXES)
INTEGERS = ("int32", "int64", "uint8")
ORDERED = (*REALS, *REALS, *INTEGERS)
NUMBERS = (*ORDERED, "complex64")
ANY = (*NUMBERS, "bool")
LAYOUTS = (*["dense"] * 9, "transposed", "transposed", "strided", "offset")


@dataclass(frozen=True)
class Input:
    """An array that both sides can make: calls/peer.py and src/sweep/inputs.rs know the kinds and layouts."""

    dtype: str
    shape: Shape
    kind: str = "normal"
    bound: int = 0
    layout: str = "dense"
    copies: int = 1

    def __str__(self) -> str:
        words = [f"{self.copies} of"] * (self.copies > 1) + [f"{self.dtype}[{'x'.join(map(str, self.shape))}]"]
        words += [f"{self.kind}{self.bound or ''}"] * (self.kind != "normal") + [self.layout] * (self.layout != "dense")
        return " ".join(words)


@dataclass(frozen=True)
class Operands:
    inputs: Sequence[Input]
    axes: Shape = ()
    n: int = 0

    def __str__(self) -> str:
        words = [
            *map(str, self.inputs),
            *[f"axes {list(self.axes)}"] * bool(self.axes),
            *[f"n {self.n}"] * bool(self.n),
        ]
        return ", ".join(words)

    def shrunk(self) -> "Operands":
        """With no length above 50. Lengths that were equal or in order stay so."""

        def short(n: int) -> int:
            return min(n, 16 + n.bit_length())

        inputs = [replace(x, shape=tuple(map(short, x.shape)), bound=short(x.bound)) for x in self.inputs]
        return Operands([replace(x, copies=short(x.copies)) for x in inputs], self.axes, short(self.n))


def indices(shape: Shape, bound: int, kind: str = "below") -> Input:
    return Input("int64", shape, kind, bound)


def mask(shape: Shape, percent: int) -> Input:
    return Input("bool", shape, "percent", percent)


class Draws(random.Random):
    def length(self, low: float, high: float) -> int:
        """About 2^low to 2^high: a power of two, a round number or any other."""
        n = 2 ** self.uniform(low, high)
        return max(1, int(self.choice([2 ** round(math.log2(n)), float(f"{n:.0e}"), n])))

    def shape(self, ranks: Sequence[int] = (1, 2, 2, 2, 3), most: float = 26) -> Shape:
        """Up to about 2^most elements, and mostly within a factor of 64 of that."""
        bits = most - (self.uniform(0, 6) if self.random() < 0.8 else self.uniform(6, 15))
        cuts = sorted([0, bits, *(self.uniform(0, bits) for _ in range(self.choice(ranks) - 1))])
        return tuple(max(2, self.length(b - a, b - a)) for a, b in pairwise(cuts))

    def array(self, dtypes: Sequence[str], shape: Shape, kind: str = "normal", bound: int = 0) -> Input:
        dtype, layout = self.choice(dtypes), self.choice(LAYOUTS)
        if kind == "normal" and not dtype.startswith(("float", "bfloat", "complex")):
            kind, bound = "below", {"bool": 2, "uint8": 256, "int8": 128}.get(dtype, 30_000)
        return Input(dtype, shape, kind, bound, "dense" if layout == "transposed" and len(shape) < 2 else layout)

    def keys(self, shape: Shape) -> Input:
        """Values to sort or count: distinct, repeated, mostly equal, or already in order."""
        x = self.array(ORDERED, shape)
        kind = self.choice([x.kind, x.kind, "below", "skewed", "sorted" if x.kind == "normal" else x.kind])
        if kind in ("below", "skewed"):
            return replace(x, kind=kind, bound=256 if x.dtype == "uint8" else self.length(3, 23))
        return replace(x, kind=kind)

    def axis(self, x: Input) -> Shape:
        return (self.randrange(len(x.shape)),)

    def some_axes(self, x: Input) -> Shape:
        rank = len(x.shape)
        return tuple(sorted(self.sample(range(rank), self.choice([1, 1, self.randint(1, rank)]))))

    def batch(self, largest: float, most: int) -> tuple[Shape, int]:
        """One matrix of order up to 2^largest, or a batch of up to `most` smaller ones."""
        if self.random() < 0.5:
            return (), self.length(largest - 4, largest)
        n = self.length(1.3, largest - 3)
        return (max(2, min(most, self.length(18, 23) // n**2, 2**27 // n**3)),), n


Draw: TypeAlias = Callable[[Draws], Operands]


def one(dtypes: Sequence[str], kind: str = "normal", ranks: Sequence[int] = (1, 2, 2, 2, 3), most: float = 26) -> Draw:
    return lambda d: Operands([d.array(dtypes, d.shape(ranks, most), kind)])


def along(draw: Draw, n: Sequence[int] = (0,), axes: Callable[[Draws, Input], Shape] = Draws.axis) -> Draw:
    def drawn(d: Draws) -> Operands:
        inputs = draw(d).inputs
        return Operands(inputs, axes(d, inputs[0]), d.choice(n))

    return drawn


def over(draw: Draw, n: Sequence[int] = (0,)) -> Draw:
    return along(draw, n, Draws.some_axes)


def several(count: int, dtypes: Sequence[str], kind: str = "normal", bound: int = 0) -> Draw:
    """Arrays of one dtype, of which the later ones may broadcast."""

    def drawn(d: Draws) -> Operands:
        a = d.array(dtypes, d.shape(), kind, bound)
        shapes = [a.shape, a.shape, a.shape, a.shape[-1:], (*a.shape[:-1], 1)]
        return Operands([a, *(d.array([a.dtype], d.choice(shapes), kind, bound) for _ in range(count - 1))])

    return drawn


def keys(ranks: Sequence[int] = (1, 1, 2, 2, 3)) -> Draw:
    return lambda d: Operands([d.keys(d.shape(ranks, 24.5))])


def selection(d: Draws) -> Operands:
    x = along(keys())(d)
    return replace(x, n=min(x.inputs[0].shape[x.axes[0]], d.length(0, 9)))


def parts(d: Draws) -> Operands:
    copies = d.choice([2, 3, 5, d.length(3, 8)])
    x = d.array(ANY, d.shape(most=25 - math.log2(copies)))
    return Operands([replace(x, copies=copies, layout="dense")], d.axis(x))


def stacked(d: Draws) -> Operands:
    x = parts(d)
    return replace(x, axes=(x.axes[0] + d.randrange(2),))


def repeated(d: Draws) -> Operands:
    x = d.array(NUMBERS, d.shape((1, 2), 23))
    return Operands([x, indices(x.shape[:1], d.choice([3, 10]))])


def tiny(d: Draws) -> Operands:
    n = d.length(6, 12)
    return Operands([Input("float32", (n,)), indices((d.length(4, 10),), n)])


def triples(d: Draws) -> Operands:
    return Operands([d.array(REALS, (d.length(16, 23), 3))] * 2)


def sparse_mask(d: Draws) -> Operands:
    return Operands([mask(d.shape(), d.choice([1, 10, 50]))])


def taken(d: Draws) -> Operands:
    x = d.array(ANY, d.shape(most=25))
    axes = d.axis(x)
    count = max(1, int(x.shape[axes[0]] * 2 ** d.uniform(-4, 1)))
    return Operands([x, indices((count,), x.shape[axes[0]], d.choice(["below", "below", "skewed"]))], axes)


def taken_along(d: Draws) -> Operands:
    x = d.array(NUMBERS, d.shape((2, 2, 3), 25))
    axes = d.axis(x)
    return Operands([x, indices(x.shape, x.shape[axes[0]])], axes)


def scattered(dtypes: Sequence[str], distinct: bool = False) -> Draw:
    def drawn(d: Draws) -> Operands:
        values = d.array(dtypes, d.shape((1, 2), 24.5))
        count, *rest = values.shape
        bins = count if distinct else d.length(1, math.log2(count))
        kind = "permutation" if distinct else d.choice(["below", "below", "skewed"])
        return Operands([Input(values.dtype, (bins, *rest), "below", 1), indices((count,), bins, kind), values])

    return drawn


def paired(d: Draws) -> Operands:
    x, count = d.array(("float32", "float64", "int32"), d.shape([2], 25)), d.length(14, 23)
    return Operands([x, *(indices((count,), n) for n in x.shape)])


def triplets(d: Draws) -> Operands:
    """Values, rows and columns, and a dense factor. With skewed rows, a few hold most of the values."""
    count, dtype, sides = d.length(18, 24), d.choice(REALS), d.choice([(), (), (d.length(1, 6),)])
    n = min(count // d.length(1, 7), 2**24 // math.prod(sides))
    places = [indices((count,), n, d.choice(["below", "skewed"])), indices((count,), n)]
    return Operands([Input(dtype, (count,)), *places, Input(dtype, (n, *sides))])


def masked(d: Draws) -> Operands:
    x = d.array(NUMBERS, d.shape())
    return Operands([x, mask(d.choice([x.shape, x.shape, x.shape[:1]]), d.choice([1, 10, 50, 90]))])


def looked_up(d: Draws) -> Operands:
    dtype = d.choice(REALS)
    return Operands([Input(dtype, (d.length(3, 23),), "sorted"), d.array([dtype], d.shape((1, 2), 24))])


def members(d: Draws) -> Operands:
    x = d.array(("int32", "int64", "float32"), d.shape((1, 2), 24), "below", d.length(8, 23))
    return Operands([x, Input(x.dtype, (d.length(2, 20),), "below", x.bound)])


def binned(d: Draws) -> Operands:
    shape = d.shape([1], 25)
    return Operands([indices(shape, d.length(2, 20), d.choice(["below", "skewed"])), d.array(REALS, shape)])


def transformed(dtypes: Sequence[str], ranks: Sequence[int] = (1, 2, 2, 2, 3), every_axis: bool = False) -> Draw:
    def drawn(d: Draws) -> Operands:
        x = d.array(dtypes, d.shape(ranks, 24))
        axes = tuple(range(len(x.shape)))[-d.choice([2, 3]) :] if every_axis else d.axis(x)
        return Operands([x], axes)

    return drawn


def half_spectrum(d: Draws) -> Operands:
    x = transformed(COMPLEXES)(d)
    return replace(x, n=2 * x.inputs[0].shape[x.axes[0]] - d.choice([1, 2, 2]))


def filtered(d: Draws) -> Operands:
    x = d.array(REALS, d.shape((1, 2), 23))
    return Operands([x, Input(x.dtype, tuple(min(n, d.length(1.5, 10 / len(x.shape))) for n in x.shape))])


def resampled(d: Draws) -> Operands:
    x = d.array(REALS, d.shape((2, 2, 3), 23))
    return Operands([x, Input(x.dtype, (len(x.shape), d.length(16, 23)), "below", min(x.shape))])


def square(kind: str = "normal", largest: float = 11.5, most: int = 10**6, dtypes: Sequence[str] = FLOATS) -> Draw:
    def drawn(d: Draws) -> Operands:
        batch, n = d.batch(largest, most)
        return Operands([d.array(dtypes, (*batch, n, n), kind)])

    return drawn


def with_rhs(draw: Draw) -> Draw:
    def drawn(d: Draws) -> Operands:
        [a] = draw(d).inputs
        return Operands([a, Input(a.dtype, (*a.shape[:-1], d.choice([1, 1, 4, min(a.shape[-1], 256)])))])

    return drawn


def oblong(largest: float, most: int, dtypes: Sequence[str] = FLOATS, tall: bool = False) -> Draw:
    def drawn(d: Draws) -> Operands:
        batch, n = d.batch(largest, most) if most > 1 else ((), d.length(largest - 5, largest))
        m = n * (d.choice([1, 2]) if batch else d.length(0, 22 - 2 * math.log2(n)))
        return Operands([d.array(dtypes, (*batch, m, n) if tall or d.random() < 0.8 else (*batch, n, m))])

    return drawn


def product(dtypes: Sequence[str], bits: int = 35) -> Draw:
    def drawn(d: Draws) -> Operands:
        while True:
            batch = d.choice([(), (), (d.length(2, 16),)])
            m, k, n = (d.length(*d.choice([(0, 6), (6, 12), (8, 13), (10, 20)])) for _ in range(3))
            count = math.prod(batch)
            if 2**18 < count * max(m * k, k * n, m * n) < 2**26 and count * m * k * n < 2**bits:
                a = d.array(dtypes, (*batch, m, k))
                return Operands([a, d.array([a.dtype], (*batch, k, n))])

    return drawn


def points(d: Draws) -> Operands:
    features, kind = d.length(1.3, 10.5), d.choice(["normal", "normal", "clustered"])
    rows = d.length(8, min(20, 26 - math.log2(features)))
    data = Input(d.choice(REALS), (rows, features), kind)
    queries = d.length(4, min(15, 27 - math.log2(rows)))
    return Operands([data, replace(data, shape=(queries, features))], n=d.choice([1, 10, 100]))
