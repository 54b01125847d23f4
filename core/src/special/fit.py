"""Writes fits.rs: for each function, the shortest polynomial or quotient that is within a fifth of ε of it.

The linearised error `P - f Q` is minimised by least squares. Dividing by the previous `Q` makes that the true error
(Sanathanan and Koerner), and weighting each node by its previous errors levels it (Lawson).
"""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal, getcontext
from pathlib import Path
from typing import Any

import mpmath as mp
import numpy as np

Real = Any
Array = np.ndarray[Any, Any]
NODES = 160
MOST_TERMS = 28
DTYPES: list[type[np.floating[Any]]] = [np.float32, np.float64]


@dataclass
class Target:
    name: str
    formula: str
    function: Callable[[Real], Real]
    # The end of the interval, in single and in double precision.
    ends: tuple[float, float]
    start: float = 0
    is_quotient: bool = True
    # The change in the function that changes the final result by its own size. By default, the function itself.
    scale: Callable[[Real], Real] | None = None


def scaled_erfc(x: Real) -> Real:
    return mp.erfc(x) * mp.exp(x * x)


def erfinv_ratio(w: Real) -> Real:
    y = mp.sqrt(-mp.expm1(-w))
    return mp.erfinv(y) / y


def erfcinv_of_exp(log_tail: Real) -> Real:
    return mp.findroot(lambda x: mp.log(mp.erfc(x)) - log_tail, mp.sqrt(-log_tail))


def stirling_factor(y: Real) -> Real:
    return mp.exp(mp.loggamma(y) + y - (y - 0.5) * mp.log(y))


def targets() -> list[Target]:
    root = mp.findroot(mp.digamma, 1.5)
    return [
        Target(
            "ERF",
            "-ln(erfc x) / x - 1",
            lambda x: -mp.log(mp.erfc(x)) / x - 1,
            (4, 6),
            is_quotient=False,
            scale=lambda x: mp.erf(x) / x / (mp.erfc(x) + mp.exp(-4 * x - 4) / 10**4),
        ),
        Target("ERFC", "exp(x²) erfc x", scaled_erfc, (10.5, 27.5)),
        Target("NDTR", "exp(x² / 2) ndtr(-x)", lambda x: scaled_erfc(x / mp.sqrt(2)) / 2, (14.5, 39)),
        Target("ERFINV", "erfinv(y) / y, where x = -ln(1 - y²) - 3", lambda x: erfinv_ratio(x + 3), (3, 3), -3, False),
        Target("ERFCINV", "erfcinv(exp(-(x + 2)²))", lambda x: erfcinv_of_exp(-((x + 2) ** 2)), (8.2, 25.3), 0.58),
        Target("STIRLING", "Γ(y) exp(y) / y^(y - ½), where x = 1 / y", lambda x: stirling_factor(1 / x), (1, 1)),
        Target("GAMMALN", "ln Γ(x) / (x - 1) (x - 2)", lambda x: mp.loggamma(x) / (x - 1) / (x - 2), (8, 8), 0.5),
        Target(
            "GAMMALN_FAR",
            "y (ln Γ(y) - (y - ½) ln y + y - ½ ln 2π), where x = 1 / y²",
            lambda x: mp.log(stirling_factor(x**-0.5) / mp.sqrt(2 * mp.pi)) * x**-0.5,
            (1 / 64, 1 / 64),
            is_quotient=False,
            scale=lambda _: 64,
        ),
        Target("DIGAMMA", "x ψ(x) / (x - the positive zero of ψ)", lambda x: x * mp.digamma(x) / (x - root), (8, 8)),
        Target(
            "DIGAMMA_FAR",
            "y² (ψ(y) - ln y + 1 / 2y), where x = 1 / y²",
            lambda x: (mp.digamma(x**-0.5) + mp.log(x) / 2 + mp.sqrt(x) / 2) / x,
            (1 / 64, 1 / 64),
            is_quotient=False,
            scale=lambda _: 128,
        ),
        Target("SINC", "sin(π √x) / π √x", lambda x: mp.sincpi(mp.sqrt(x)), (0.25, 0.25), is_quotient=False),
        Target("I0", "I₀(√x)", lambda x: mp.besseli(0, mp.sqrt(x)), (64, 64), is_quotient=False),
        Target(
            "I0_FAR",
            "√y I₀(y) / exp(y - 8), where x = 1 / y",
            lambda x: mp.besseli(0, 1 / x) * mp.exp(8 - 1 / x) / mp.sqrt(x),
            (1 / 8, 1 / 8),
            is_quotient=False,
        ),
    ]


def least_squares(matrix: Array, wanted: Array) -> Array:
    """By the normal equations, for which the digits suffice."""
    system = matrix.T @ np.column_stack([matrix, wanted])
    for row in range(len(system)):
        pivot = system[row] / system[row, row]
        system -= np.outer(system[:, row], pivot)
        system[row] = pivot
    return np.array(system[:, -1])


def fit(target: Target, end: float, tolerance: float) -> tuple[Array, Array]:
    """The coefficients of the numerator and of the denominator, lowest first. The denominator starts with 1."""
    shares = [mp.sinpi(mp.mpf(i + 0.5) / NODES / 2) ** 2 for i in range(NODES)]
    nodes = [target.start + mp.expm1(mp.log1p(end - target.start) * share) for share in shares]
    x, values, scales = (
        np.array([Decimal(str(function(node))) for node in nodes])
        for function in (mp.mpf, target.function, target.scale or target.function)
    )
    for terms in range(1, MOST_TERMS):
        below = terms // 2 if target.is_quotient else 0
        powers = np.column_stack([x**power for power in range(terms + 1)])
        matrix = np.hstack([powers[:, : terms - below], -values[:, None] * powers[:, 1 : below + 1]])
        weights = denominators = powers[:, 0]
        for step in range(24):
            rows = np.sqrt(weights) / denominators / scales
            numerator, rest = np.split(least_squares(matrix * rows[:, None], values * rows), [terms - below])
            denominator = np.r_[1, rest]
            denominators = powers[:, : below + 1] @ denominator
            errors = abs((powers[:, : terms - below] @ numerator / denominators - values) / scales)
            if step >= (3 if below else 0):
                weights = weights * errors / errors.max()
                if errors.max() > 8 * tolerance:
                    break
        # Mixed signs would cancel, and might put a pole in the interval.
        if errors.max() < tolerance and min(denominator) > 0:
            return numerator, denominator
    raise ArithmeticError(f"{target.name} needs more than {MOST_TERMS} terms")


def as_rust(target: Target) -> str:
    def listed(coefficients: Array, dtype: type[np.floating[Any]]) -> str:
        text = ", ".join(str(dtype(float(value))) for value in coefficients)
        return "&[" + "\n        ".join(textwrap.wrap(text, 109)) + "]"

    ends = " or ".join(dict.fromkeys(f"{end:g}" for end in target.ends))
    kind = "Quotient" if target.is_quotient else "Polynomial"
    fits = [fit(target, end, float(np.finfo(dtype).eps) / 5) for end, dtype in zip(target.ends, DTYPES, strict=True)]
    lines = [f"/// `{target.formula}`, for `x` from {target.start:g} to {ends}."]
    lines += [f"pub const {target.name}: {kind} = {kind}("]
    for part in range(1 + target.is_quotient):
        lists = [listed(parts[part], dtype) for parts, dtype in zip(fits, DTYPES, strict=True)]
        lines += [f"    {text}," for text in lists]
    return "\n".join([*lines, ");"])


HEADER = """//! Coefficients, lowest first, for single and then double precision. `fit.py` writes this file.

use super::horner::{Polynomial, Quotient};"""

if __name__ == "__main__":
    mp.mp.dps, getcontext().prec = 50, 120
    Path(__file__).with_name("fits.rs").write_text("\n\n".join([HEADER, *map(as_rust, targets())]) + "\n")
