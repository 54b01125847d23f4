"""Every operation of the sweep: how its operands are drawn, and the peers' call. Ours is in src/sweep/calls.rs.

A call is an expression in `xp`, the arrays `a` to `d` (or all, as `arrays`), `axis` or `axes`, `n`, and the helpers
of calls/peer.py. Its first result is the one that is compared.
"""

from dataclasses import dataclass

from calls import draws as d
from calls.draws import ANY, COMPLEXES, FLOATS, INTEGERS, NUMBERS, ORDERED, REALS, along, one, over, several


@dataclass(frozen=True)
class Op:
    count: int  # of draws for each seed
    draw: d.Draw
    numpy: str | None  # CuPy's call too
    torch: str | None = ""  # if it differs
    # What ndkeel promises and the faster peer does not. NAME:kept has the same operands, and a peer that keeps it.
    promise: str = ""
    has_one_answer: bool = True  # or else only the sizes are compared
    setup: str = "None"  # evaluated before the clock starts, as `m`


def functions(names: str, draw: d.Draw, arguments: str = "a", count: int = 1) -> dict[str, Op]:
    return {name: Op(count, draw, f"xp.{name}({arguments})") for name in names.split()}


def special(names: str, draw: d.Draw, arguments: str = "a") -> dict[str, Op]:
    return {
        name: Op(1, draw, f"sp.special.{name}({arguments})", f"xp.special.{name}({arguments})")
        for name in names.split()
    }


def drawn(draw: d.Draw, numpy: str, torch: str) -> Op:
    return Op(1, draw, f"xp.random.{numpy}", f"xp.{torch}", has_one_answer=False)


def operators(symbols: str, draw: d.Draw, count: int = 1) -> dict[str, Op]:
    return {symbol: Op(count, draw, f"a {symbol} b") for symbol in symbols.split()}


MATRICES = (2, 2, 3)
ELEMENTWISE = {
    **functions("sqrt exp log sin cos tan sinh cosh tanh reciprocal", one(FLOATS, "uniform")),
    **functions("expm1 log1p log2 log10 arcsin arccos arctan arcsinh arccosh arctanh", one(REALS, "uniform")),
    **functions("abs square negative isnan isinf isfinite", one(FLOATS)),
    **functions("sign floor ceil round trunc signbit", one(REALS)),
    **functions("angle", one(COMPLEXES)),
    **functions("maximum minimum", several(2, ORDERED), "a, b"),
    **functions("arctan2 hypot copysign nextafter logaddexp", several(2, REALS), "a, b"),
    **operators("+ - *", several(2, NUMBERS), 3),
    **operators("/ **", several(2, FLOATS, "uniform"), 2),
    **operators("== != < <= > >=", several(2, ORDERED)),
    **operators("& | ^", several(2, (*INTEGERS, "bool", "bool")), 2),
    **operators("<< >>", several(2, INTEGERS, "below", 7)),
    "%": Op(2, one(ORDERED), "a % 7"),
    "floor_divide": Op(2, one(ORDERED), "a // 7"),
    "not": Op(1, one(("bool", "int32")), "~a"),
    "conj": Op(1, one(COMPLEXES), "a.conj()", "a.conj_physical()"),
    "real": Op(1, one(COMPLEXES), "lib.copy(a.real)"),
    "imag": Op(1, one(COMPLEXES), "lib.copy(a.imag)"),
    "with_imag": Op(1, several(2, REALS), "a + 1j * b", "xp.complex(a, b)"),
    "cast": Op(3, one((*ORDERED, "bool")), "lib.cast(a, 'float64') if a.itemsize == 4 else lib.cast(a, 'float32')"),
    "clip": Op(1, one(ORDERED), "a.clip(0, 1)"),
    "select": Op(2, several(3, ORDERED), "xp.where(a > b, b, c)"),
    "mul_add": Op(1, several(3, REALS), "a * b + c", "xp.addcmul(c, a, b)"),
    **special("erf erfc ndtr expit i0 sinc", one(REALS)),
    **special("erfinv ndtri logit gammaln digamma", one(REALS, "uniform")),
    **special("xlogy", several(2, REALS, "uniform"), "a, b"),
    "gamma": Op(1, one(REALS, "uniform"), "sp.special.gamma(a)", "a.lgamma().exp()"),
    "update": Op(2, several(2, NUMBERS), "a.__iadd__(b)"),
}
CREATION = {
    **functions("zeros_like ones_like", one(ANY)),
    "eye": Op(1, d.square(largest=13, most=2, dtypes=REALS), "xp.eye(a.shape[-1], dtype=a.dtype, **here)"),
    "arange": Op(1, one(("int64", "int32"), ranks=[1]), "xp.arange(len(a), dtype=a.dtype, **here)"),
    "linspace": Op(1, one(REALS, ranks=[1]), "xp.linspace(0, 1, len(a), dtype=a.dtype, **here)"),
    "uniform": Op(2, one(REALS), "uniform(a)", "xp.rand_like(a)", has_one_answer=False),
    "normal": Op(2, one(REALS), "normal(a)", "xp.randn_like(a)", has_one_answer=False),
    "permutation": Op(
        2, one(["int64"], ranks=[1], most=24), "xp.random.permutation(len(a))", "xp.randperm(len(a), **here)", "", False
    ),
    "integers": drawn(one(("int64", "int32")), "randint(0, 1000, a.shape, a.dtype)", "randint_like(a, 1000)"),
    "exponential": drawn(one(REALS), "standard_exponential(a.shape)", "empty_like(a).exponential_()"),
    "standard_gamma": drawn(one(REALS, "uniform", most=24), "standard_gamma(a)", "_standard_gamma(a)"),
    "poisson": drawn(several(1, REALS, "below", 40), "poisson(a)", "poisson(a)"),
    "choice": drawn(
        one(["float64"], "uniform", [1], 23), "choice(len(a), len(a), p=a / a.sum())", "multinomial(a, len(a), True)"
    ),
}
BORDERED = along(one(REALS, most=24), [1])
ARRANGING = {
    "copy": Op(5, one(ANY), "a.copy()", "a.clone(memory_format=xp.contiguous_format)"),
    "transpose": Op(5, one(ANY, ranks=(2, 2, 3, 4)), "xp.moveaxis(a, 0, -1).flatten()"),
    "flip": Op(2, over(one(ANY)), "xp.flip(a, axes).copy()", "a.flip(axes)"),
    "concat": Op(6, d.parts, "xp.concatenate(arrays, axis)"),
    "stack": Op(6, d.stacked, "xp.stack(arrays, axis)"),
    "roll": Op(3, along(one(ANY), (1, 7, 1000)), "xp.roll(a, n, axis)"),
    "repeat": Op(3, along(one(ANY, most=23), (2, 3, 8)), "a.repeat(n, axis)", "a.repeat_interleave(n, axis)"),
    "repeat_by": Op(2, d.repeated, "a.repeat(b, 0)", "a.repeat_interleave(b, 0)"),
    "tile": Op(2, along(one(ANY, most=22), (2, 3)), "xp.tile(a, (n, n))"),
    **functions("tril triu", one(NUMBERS, ranks=MATRICES), count=2),
    "diff": Op(3, along(one(FLOATS)), "xp.diff(a, 1, axis)"),
    "pad": Op(3, along(one(NUMBERS, most=24), (1, 3)), "xp.pad(a, n)", "nn.pad(a, (n, n) * a.ndim)"),
    "pad_reflect": Op(2, BORDERED, "xp.pad(a, n, 'reflect')", "nn.pad(a[None], (n, n) * a.ndim, 'reflect')[0]"),
    "pad_edge": Op(1, BORDERED, "xp.pad(a, n, 'edge')", "nn.pad(a[None], (n, n) * a.ndim, 'replicate')[0]"),
    "pad_wrap": Op(1, BORDERED, "xp.pad(a, n, 'wrap')", "nn.pad(a[None], (n, n) * a.ndim, 'circular')[0]"),
    "assign_slice": Op(2, one(NUMBERS), "lib.put(a, (..., slice(1, None)), 1)"),
}
REPEATABLE = "repeatable sums"
INDEXING = {
    "take": Op(7, d.taken, "a.take(b, axis)", "a.index_select(axis, b)"),
    "take_along_axis": Op(4, d.taken_along, "xp.take_along_axis(a, b, axis)", "a.gather(axis, b)"),
    "index": Op(3, d.paired, "a[b, c]"),
    "add_at": Op(2, d.paired, "at(xp.add, a, (b, c), 1)", "a.index_put_((b, c), a.new_ones(()), accumulate=True)"),
    "take_masked": Op(5, d.masked, "a[b]"),
    "put_masked": Op(3, d.masked, "lib.put(a, b, 1)"),
    "nonzero": Op(5, d.sparse_mask, "xp.nonzero(a)", "a.nonzero(as_tuple=True)"),
    "put": Op(4, d.scattered(NUMBERS, distinct=True), "lib.put(a, b, c)", promise="the last value wins"),
    "put:kept": Op(4, d.scattered(NUMBERS, distinct=True), None, "deterministically(lambda: lib.put(a, b, c))"),
    "scatter_add": Op(4, d.scattered(REALS), "at(xp.add, a, b, c)", "a.index_add_(0, b, c)", REPEATABLE),
    "scatter_add:kept": Op(4, d.scattered(REALS), None, "a.index_put_((b,), c, accumulate=True)"),
    "scatter_add:integers": Op(2, d.scattered(("int32", "int64")), "at(xp.add, a, b, c)", "a.index_add_(0, b, c)"),
    "scatter_max": Op(2, d.scattered(REALS), "at(xp.maximum, a, b, c)", "a.index_reduce_(0, b, c, 'amax')"),
    "scatter_min": Op(1, d.scattered(REALS), "at(xp.minimum, a, b, c)", "a.index_reduce_(0, b, c, 'amin')"),
    "searchsorted": Op(4, d.looked_up, "xp.searchsorted(a, b)"),
    "isin": Op(4, d.members, "xp.isin(a, b)"),
}
EXTENDED = "no drift or overflow on the way"
FOLDS = {
    "sum": Op(12, over(one(ANY, ranks=(1, 2, 2, 2, 3, 4))), "a.sum(axes)"),
    "mean": Op(5, over(one(FLOATS)), "a.mean(axes)"),
    "prod": Op(3, along(one(REALS, "near_one")), "a.prod(axis)", promise=EXTENDED),
    **functions("amax amin", over(one(ORDERED)), "a, axes", 4),
    **functions("argmax argmin", along(one(ORDERED)), "a, axis", 4),
    **functions("any all count_nonzero", over(one(("bool", "bool", "float32"))), "a, axes", 2),
    "var": Op(5, over(one(FLOATS)), "a.var(axes)", "a.var(axes, correction=0)"),
    "std": Op(3, over(one(REALS)), "a.std(axes)", "a.std(axes, correction=0)"),
    "vector_norm": Op(5, along(one(FLOATS)), "la.norm(a, axis=axis)", "la.vector_norm(a, dim=axis)"),
    "vector_norm_with": Op(2, along(one(REALS), (1, 3)), "la.norm(a, n, axis)", "la.vector_norm(a, n, axis)"),
    "matrix_norm": Op(2, one(FLOATS, ranks=MATRICES), "la.norm(a, axis=(-2, -1))"),
    "vecdot": Op(3, several(2, REALS), "(a * b).sum(-1)", "la.vecdot(a, b)"),
    "softmax": Op(4, along(one(REALS)), "sp.special.softmax(a, axis)", "a.softmax(axis)"),
    "log_softmax": Op(2, along(one(REALS)), "sp.special.log_softmax(a, axis)", "a.log_softmax(axis)"),
    "logsumexp": Op(2, along(one(REALS)), "sp.special.logsumexp(a, axis)", "a.logsumexp(axis)"),
    "cumulative_sum": Op(9, along(one(NUMBERS, most=25)), "a.cumsum(axis)"),
    "cumulative_prod": Op(4, along(one(REALS, "near_one", most=25)), "a.cumprod(axis)", promise=EXTENDED),
    "bincount": Op(3, d.binned, "xp.bincount(a)"),
    "bincount_weighted": Op(3, d.binned, "xp.bincount(a, b)", promise=REPEATABLE),
    "histogram": Op(4, along(one(REALS), (10, 100, 4096)), "xp.histogram(a, n)", "a.histc(n)"),
}
ORDER = {
    "sort": Op(9, along(d.keys()), "xp.sort(a, axis)", "a.sort(axis)"),
    "argsort": Op(7, along(d.keys()), "xp.argsort(a, axis, kind='stable')", "a.argsort(dim=axis, stable=True)"),
    "top_k": Op(6, d.selection, "xp.sort(a, axis).take(xp.arange(n), axis)", "a.topk(n, axis, largest=False)"),
    "median": Op(3, along(one(REALS, most=23.5)), "xp.median(a, axis)", "a.quantile(0.5, axis)"),
    "quantile": Op(3, along(one(REALS, most=23.5)), "xp.quantile(a, 0.9, axis)"),
    **functions("unique", d.keys(), count=3),
    "unique_counts": Op(2, d.keys(), "xp.unique(a, return_counts=True)"),
    "unique_inverse": Op(2, d.keys(), "xp.unique(a, return_inverse=True)[::-1]"),
    "unique_all": Op(1, d.keys(), "xp.unique(a, True, True, True)", None),
    "knn": Op(8, d.points, "knn(a, b, n)", "xp.cdist(b, a).topk(n, largest=False)"),
}
TRANSFORMS = {
    "fft": Op(8, d.transformed((*COMPLEXES, "float32")), "ft.fft(a, None, axis)"),
    "ifft": Op(3, d.transformed(COMPLEXES), "ft.ifft(a, None, axis)"),
    "rfft": Op(4, d.transformed(REALS), "ft.rfft(a, None, axis)"),
    "irfft": Op(3, d.half_spectrum, "ft.irfft(a, n, axis)"),
    "hfft": Op(1, d.half_spectrum, "ft.hfft(a, n, axis)"),
    "ihfft": Op(1, d.transformed(REALS), "ft.ihfft(a, None, axis)"),
    "fftn": Op(3, d.transformed(FLOATS, MATRICES, every_axis=True), "ft.fftn(a, None, axes)"),
    "ifftn": Op(2, d.transformed(COMPLEXES, MATRICES, every_axis=True), "ft.ifftn(a, None, axes)"),
    "rfftn": Op(3, d.transformed(REALS, MATRICES, every_axis=True), "ft.rfftn(a, None, axes)"),
    "irfftn": Op(3, d.transformed(COMPLEXES, MATRICES, every_axis=True), "ft.irfftn(a, None, axes)", "", "", False),
    "fftshift": Op(2, one(FLOATS), "ft.fftshift(a)"),
    "ifftshift": Op(1, one(FLOATS), "ft.ifftshift(a)"),
    "fftconvolve": Op(3, d.filtered, "sp.signal.fftconvolve(a, b)", None),
}
IMAGES = along(one(REALS, ranks=(2, 2, 3), most=24), (1, 2, 5))
STATISTICS = {
    **functions("nansum nanmean", over(one(REALS)), "a, axes", 2),
    **{name: Op(2, over(one(REALS)), f"xp.{name}(a, axes)", None) for name in ("nanvar", "nanmax")},
    **{name: Op(1, along(one(REALS, most=25)), f"xp.{name}(a, axis)", None) for name in ("nanargmax", "nancumsum")},
    "nanmedian": Op(2, along(one(REALS, most=23.5)), "xp.nanmedian(a, axis)", "a.nanquantile(0.5, axis)"),
    "nanquantile": Op(2, along(one(REALS, most=23.5)), None, "a.nanquantile(0.9, axis)"),
    "average": Op(2, along(one(REALS, "uniform")), "xp.average(a, axis, a)", "(a * a).sum(axis) / a.sum(axis)"),
    "cov": Op(2, d.oblong(10, 1, REALS, tall=True), "xp.cov(a.T)"),
    "corrcoef": Op(1, d.oblong(10, 1, REALS, tall=True), "xp.corrcoef(a.T)"),
    "isclose": Op(1, several(2, REALS), "xp.isclose(a, b)"),
    "interp": Op(2, d.looked_up, "xp.interp(b, a, a)", None),
    "gradient": Op(3, along(one(REALS)), "xp.gradient(a, axis=axis)", "xp.gradient(a, dim=axis)"),
    "diag": Op(1, one(REALS, ranks=[1], most=13), "xp.diag(a)"),
    "kron": Op(2, one(REALS, ranks=[2], most=13), "xp.kron(a, a)", "xp.kron(a.contiguous(), a.contiguous())"),
    "lexsort": Op(2, d.binned, "xp.lexsort(xp.stack([b, a]))", None),
    "unravel_index": Op(1, d.binned, "xp.unravel_index(a, (300, 200, 100))[::-1]"),
    **{name: Op(3, d.transformed(REALS), f"sp.fft.{name}(a, axis=axis)", None) for name in ("dct", "idct")},
    "convolve": Op(6, d.filtered, "sp.signal.convolve(a, b)", None),
    "gaussian_filter": Op(4, IMAGES, "sp.ndimage.gaussian_filter(a, n)", None),
    "map_coordinates": Op(2, d.resampled, "sp.ndimage.map_coordinates(a, b, order=1)", None),
}
FULL_RANK = "any rank"
LINEAR_ALGEBRA = {
    "matmul": Op(14, d.product(FLOATS), "a @ b"),
    "matmul:integers": Op(2, d.product(("int32", "int64"), 31), "a @ b", None),
    "adjoint_matmul": Op(2, d.with_rhs(d.oblong(10, 1)), "a.conj().T @ b"),
    "einsum": Op(2, d.product(REALS), "xp.einsum('...ij,...jk->...ki', a, b)"),
    "tensordot": Op(1, d.oblong(10, 1, tall=True), "xp.tensordot(a, a, ([0], [0]))"),
    "outer": Op(1, one(FLOATS, ranks=[1], most=13), "xp.outer(a, a)"),
    "cross": Op(1, d.triples, "xp.cross(a, b)", "la.cross(a, b)"),
    "trace": Op(1, d.square(), "a.diagonal(0, -2, -1).sum(-1)"),
    "matrix_power": Op(2, d.square("spd"), "la.matrix_power(a, 5)"),
    "expm": Op(3, d.square("lower", 10), None, "la.matrix_exp(a)"),
    "solve": Op(6, d.with_rhs(d.square()), "la.solve(a, b)"),
    "inv": Op(4, d.square(), "la.inv(a)"),
    "det": Op(2, d.square("lower"), "la.det(a)"),
    "slogdet": Op(2, d.square(), "la.slogdet(a)[::-1]"),
    "lu": Op(2, d.with_rhs(d.square()), "sp.linalg.lu_solve(sp.linalg.lu_factor(a), b)", "lu_solve(a, b)"),
    "cholesky": Op(4, d.square("spd", 12), "la.cholesky(a)"),
    "cholesky_solve": Op(2, d.with_rhs(d.square("lower")), None, "b.cholesky_solve(a)"),
    "solve_triangular": Op(
        4,
        d.with_rhs(d.square("lower", 12)),
        "sp.linalg.solve_triangular(a, b, lower=True, check_finite=False)",
        "la.solve_triangular(a, b, upper=False)",
    ),
    "qr": Op(5, d.oblong(10, 500), "la.qr(a)[::-1]"),
    "svd": Op(5, d.oblong(9.5, 50), "la.svd(a, full_matrices=False)[1]"),
    "svdvals": Op(2, d.oblong(9.5, 50), "la.svd(a, compute_uv=False)", "la.svdvals(a)"),
    "svd_truncated": Op(1, d.oblong(10, 1, REALS), None, "xp.svd_lowrank(a, 20, 4)[1][:10]", has_one_answer=False),
    "eigh": Op(4, d.square("spd", 10.5, 500), "la.eigh(a)"),
    "eigvalsh": Op(2, d.square("spd", 10.5, 500), "la.eigvalsh(a)"),
    "eig": Op(2, d.square(largest=8, most=50), "la.eig(a)", has_one_answer=False),
    "eigvals": Op(1, d.square(largest=8, most=50), "la.eigvals(a)", has_one_answer=False),
    "lstsq": Op(3, d.with_rhs(d.oblong(9, 1, tall=True)), "la.lstsq(a, b, rcond=None)", promise=FULL_RANK),
    "lstsq:kept": Op(3, d.with_rhs(d.oblong(9, 1, tall=True)), "la.lstsq(a, b, rcond=None)", "la.pinv(a) @ b"),
    "pinv": Op(2, d.oblong(9, 50), "la.pinv(a)"),
    "matrix_rank": Op(1, d.oblong(9, 1), "la.matrix_rank(a)"),
    "cond": Op(1, d.square("spd", 9, 50), "la.cond(a)"),
}
SMALL_CALLS = {
    "hundred_takes": Op(1, d.tiny, "[a[b] for _ in range(100)]"),
    "hundred_sums": Op(1, d.tiny, "[a.sum() for _ in range(100)]"),
    "hundred_sorts": Op(1, d.tiny, "[xp.argsort(a) for _ in range(100)]"),
}
CSR = "csr(a, b, c, len(d))"
SPARSE = {
    "csr_from_triplets": Op(2, d.triplets, f"{CSR}.data", f"{CSR}.values()"),
    "csr_matmul": Op(8, d.triplets, "m @ d", setup=CSR),
    "csr_transpose": Op(2, d.triplets, "m.T.tocsr().data", "m.t().to_sparse_csr().values()", setup=CSR),
}
HALVES = ("float16", "float16", "bfloat16")
NARROW = (*HALVES, "int8", "int16")
NARROW_TYPES = {
    "+:narrow": Op(3, several(2, NARROW), "a + b"),
    "exp:halves": Op(2, one(HALVES), "xp.exp(a)"),
    "cast:narrow": Op(2, one(NARROW), "lib.cast(a, 'float32')"),
    "transpose:narrow": Op(2, one(NARROW, ranks=MATRICES), "xp.moveaxis(a, 0, -1).flatten()"),
    "sum:narrow": Op(4, over(one(NARROW)), "a.sum(axes)"),
    "amax:narrow": Op(2, over(one(NARROW)), "xp.amax(a, axes)"),
    "sort:narrow": Op(3, along(one(NARROW, most=24)), "xp.sort(a, axis)", "a.sort(axis)"),
    "softmax:halves": Op(2, along(one(HALVES)), None, "a.softmax(axis)"),
    "matmul:halves": Op(4, d.product(HALVES, 38), "a @ b"),
}
OPERATIONS = ELEMENTWISE | CREATION | ARRANGING | INDEXING | FOLDS | ORDER | TRANSFORMS | LINEAR_ALGEBRA | SMALL_CALLS
OPERATIONS |= NARROW_TYPES | SPARSE | STATISTICS
