"""Prints `algebra.txt`: the dtypes and values that NumPy and SciPy give for the cases of `algebra.rs`.

Each line is one result: its case, NumPy's character for its dtype with each dtype of operands (`-` for a `TypeError`),
and the magnitudes of its elements.
"""

import inspect
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import fft, linalg
from scipy import signal

DTYPES = "?BiIlLfdFD"
MATRIX = np.array([[4, 1, 3], [2, 5, 1], [1, 1, 6]])


def eig(a: Any) -> tuple[Any, ...]:
    """NumPy drops imaginary parts that happen to be 0."""
    return tuple(x.astype(np.result_type(x, np.complex64)) for x in linalg.eig(a))


def lstsq(a: Any, b: Any) -> tuple[Any, ...]:
    x, _, rank, s = linalg.lstsq(a, b)
    return x, np.int64(rank), s


CASES: dict[str, Callable[..., Any]] = {
    "adjoint": lambda a: a.conj().T,
    "diagonal": lambda a: linalg.diagonal(a, offset=1),
    "trace": lambda a: linalg.trace(a),
    "square": lambda a: linalg.matrix_power(a, 2),
    "power_0": lambda a: linalg.matrix_power(a, 0),
    "power_-2": lambda a: linalg.matrix_power(a, -2),
    "row_sums": lambda a: np.einsum("ij->i", a),
    "inv": lambda a: linalg.inv(a),
    "det": lambda a: linalg.det(a),
    "slogdet": lambda a: linalg.slogdet(a),
    "cholesky": lambda a: linalg.cholesky(a),
    "cholesky_upper": lambda a: linalg.cholesky(a.T, upper=True),
    "qr": lambda a: linalg.qr(a),
    "eigh": lambda a: linalg.eigh(a),
    "eigvalsh": lambda a: linalg.eigvalsh(a),
    "eig": eig,
    "eigvals": lambda a: eig(a)[0],
    "svd": lambda a: linalg.svd(a),
    "svdvals": lambda a: linalg.svdvals(a),
    "cond": lambda a: linalg.cond(a),
    "matrix_rank": lambda a: linalg.matrix_rank(a),
    "pinv": lambda a: linalg.pinv(a),
    "vector_norm": lambda a: linalg.vector_norm(a, axis=1),
    "matrix_norm": lambda a: linalg.matrix_norm(a),
    "nuclear_norm": lambda a: linalg.matrix_norm(a, ord="nuc"),
    "fft": lambda a: fft.fft(a),
    "ifft": lambda a: fft.ifft(a),
    "fftn": lambda a: fft.fftn(a),
    "ifftn": lambda a: fft.ifftn(a),
    "rfft": lambda a: fft.rfft(a),
    "rfftn": lambda a: fft.rfftn(a),
    "irfft": lambda a: fft.irfft(a, 4),
    "irfftn": lambda a: fft.irfftn(a),
    "hfft": lambda a: fft.hfft(a, 4),
    "ihfft": lambda a: fft.ihfft(a),
    "fftshift": lambda a: fft.fftshift(a),
    "ifftshift": lambda a: fft.ifftshift(a),
    "matmul": lambda a, b: a @ b,
    "einsum": lambda a, b: np.einsum("ij,jk,ik->ik", a, b, a),
    "tensordot": lambda a, b: np.tensordot(a, b, (0, 1)),
    "vecdot": lambda a, b: linalg.vecdot(a, b),
    "outer": lambda a, b: linalg.outer(a[0], b[0]),
    "cross": lambda a, b: linalg.cross(a, b.T),
    "solve": lambda a, b: linalg.solve(a, b),
    "solve_triangular": lambda a, b: linalg.solve(np.tril(a), b),
    "cholesky_solve": lambda a, b: linalg.solve(np.tril(a).T, linalg.solve(np.tril(a), b)),
    "lstsq": lstsq,
    "convolve": lambda a, b: signal.fftconvolve(a, b, "same"),
}


def results(case: Callable[..., Any], dtypes: tuple[str, ...]) -> list[Any]:
    matrices = [MATRIX, MATRIX.T]
    try:
        found = case(*[x > 2 if dtype == "?" else x.astype(dtype) for x, dtype in zip(matrices, dtypes, strict=False)])
    except TypeError:
        return []
    return [np.asarray(x) for x in (found if isinstance(found, tuple) else [found])]


for name, case in CASES.items():
    count = len(inspect.signature(case).parameters)
    table = [results(case, dtypes) for dtypes in itertools.product(DTYPES, repeat=count)]
    for index, result in enumerate(results(case, ("d",) * count)):
        codes = "".join(row[index].dtype.char if row else "-" for row in table)
        print(name, codes, *(f"{x:.13g}" for x in np.abs(result).ravel()))
