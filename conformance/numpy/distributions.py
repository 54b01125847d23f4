"""Records points of SciPy's distribution functions in distributions.json, for parameters from ordinary to extreme."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from record import Array
from scipy import stats

LEVELS = [1e-5, 1e-3, 0.03, 0.15, 0.3, 0.5, 0.7, 0.85, 0.97, 1 - 1e-3, 1 - 1e-5]
SMALL_BINOMIALS: list[list[float]] = [[0, 0.5], [7, 0], [7, 1], [1, 0.3], [19, 0.5], [20, 0.5], [30, 0.9]]
SMALL_BINOMIALS += [[100, 0.1001], [1000, 0.7]]
# Real parameters are rounded to single precision, so that both precisions draw from the same laws.
CASES: dict[str, list[list[float]]] = {
    "uniform": [[2, 5], [-3e38, 3e38]],
    "normal": [[-3, 0.5], [0, 1e30]],
    "exponential": [[1], [1e-20]],
    "gamma": [[1, 1], [2.5, 3], [0.99, 1], [0.3, 2], [1e-3, 1], [300, 1], [1e12, 1]],
    "beta": [[0.5, 0.75], [0.5, 2], [3, 0.75], [3, 2], [1e-3, 2e-3], [1e-42, 3e-42], [1e6, 3e6], [2, 1e30]],
    "poisson": [[0], [1e-3], [0.7], [9.99], [10], [14.3], [300.5], [1e7], [1e12], [8e18]],
    "binomial": [*SMALL_BINOMIALS, [2**60, 2**-58], [2**60, 1e-16], [2**30, 1 - 2**-24], [2**62 + 2**10, 0.3]],
}


def distribution(name: str, a: float, b: float = 0) -> Any:
    if name == "gamma":
        return stats.gamma(a, scale=b) if a < 1e10 else stats.norm(a * b, a**0.5 * b)
    if name == "beta":
        return stats.beta(a, b) if b < 1e20 else stats.gamma(a, scale=1 / b)
    if name in ["poisson", "binomial"]:
        mean, variance = (a, a) if name == "poisson" else (a * b, a * b * (1 - b))
        if variance > 1e10:
            return stats.norm(mean, variance**0.5)
        return stats.poisson(mean) if name == "poisson" or a > 1e15 else stats.binom(int(a), b)
    return {"uniform": stats.uniform(a, b - a), "normal": stats.norm(a, b), "exponential": stats.expon(0, a)}[name]


def edges(name: str, law: Any) -> Array:
    """Points that rounding does not cross: whole numbers for counts, and else midpoints between two `float32`s."""
    quantiles = np.nan_to_num(law.ppf(LEVELS))
    if name in ["poisson", "binomial"]:
        return np.unique(np.floor([*quantiles, quantiles[0] - 1]))
    if name in ["gamma", "beta"]:
        quantiles = np.clip(quantiles, 1e-36, 1 - 1e-4 if name == "beta" else None)
    below = np.unique(quantiles.astype("float32"))
    return np.array((below.astype(float) + np.nextafter(below, np.float32("inf")).astype(float)) / 2)


def case(name: str, given: list[float]) -> str:
    parameters = [float(x if (name, place) == ("binomial", 0) else np.float32(x)) for place, x in enumerate(given)]
    law = distribution(name, *parameters)
    points = [[float(edge), float(f"{law.cdf(edge):.9g}")] for edge in edges(name, law)]
    return json.dumps({"name": name, "parameters": parameters, "points": points}, allow_nan=False)


if __name__ == "__main__":
    lines = [case(name, parameters) for name, cases in CASES.items() for parameters in cases]
    Path(__file__).with_name("distributions.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")
