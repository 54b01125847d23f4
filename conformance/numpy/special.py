"""Records the special functions in special.json: mpmath's values, and SciPy's at poles and outside the domain."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import mpmath as mp
import numpy as np
import scipy.special
from record import INF, NAN, RUST_NAMES, Array, as_text


def ndtri(p: Any) -> Any:
    if p > 0.01:
        return mp.sqrt(2) * mp.erfinv(2 * p - 1)
    return mp.findroot(lambda x: mp.log(mp.ncdf(x) / p), -mp.sqrt(-2 * mp.log(p)))


EXACT: dict[str, Callable[..., Any]] = {
    "erf": mp.erf,
    "erfc": lambda x: mp.erfc(np.clip(x, -99, 99)),
    "erfinv": mp.erfinv,
    "ndtr": lambda x: mp.ncdf(np.clip(x, -99, 99)),
    "ndtri": ndtri,
    "gamma": lambda x: mp.gamma(min(x, 999)),
    "gammaln": lambda x: mp.loggamma(x).real,
    "digamma": mp.digamma,
    "sinc": mp.sincpi,
    "expit": mp.sigmoid,
    "logit": lambda p: mp.log(p / (1 - p)),
    "xlogy": lambda x, y: x * mp.log(y),
    "i0": lambda x: mp.besseli(0, min(abs(x), 999)),
}


def arguments(name: str, dtype: str, random: np.random.Generator) -> list[Array]:
    """The special values; both sides of each zero, pole, seam between formulas and edge of the range; and the bulk."""
    limits, is_single = np.finfo(dtype), dtype == "float32"
    tiny, least, most = float(limits.smallest_subnormal), float(limits.tiny), float(limits.max)
    specials = [0.0, -0.0, 1, -1, INF, -INF, NAN, tiny, -least, most, -most]
    if name == "xlogy":
        grids = np.meshgrid([0.0, 2.5, -1e-20, INF, NAN], [*specials, 1 + float(limits.eps), 0.7])
        return [grid.ravel().astype(dtype) for grid in grids]
    places, span = {
        "erf": ([0.5, 4, -6], (-6, 6)),
        "erfc": ([9.2, 10] if is_single else [26.5, 27.2], (-3, 9 if is_single else 26)),
        "erfinv": ([1, -1, 0.99875985, 1 - 1e-5], (-1, 1)),
        "ndtr": ([-13, -14] if is_single else [-37.5, -38.4], (-13 if is_single else -37, 5)),
        "ndtri": ([0.5, 1, 0.00062007252, 1e-5, 1e-12, 1e-25, least], (0, 1)),
        "gamma": ([1, 2, 9, -1, -20, *([35.04, -35.5, -41] if is_single else [171.62, -171.5, -180])], (-30, 30)),
        "gammaln": ([0.5, 1, 2, 8, -0.5, -2.4570247, -3, -8, -1000, 1e4, most / 1000], (-12, 12)),
        "digamma": ([1.4616321449683622, 8, -0.504083, -7, -1000.5, 1e4], (-12, 12)),
        "sinc": ([0.5, 1, -2, 1000.5, 1e6], (-9, 9)),
        "expit": ([17, -88, -100, -710, -740], (-40, 10)),
        "logit": ([0.25, 0.5, 0.501, 0.75, 1, least], (0, 1)),
        "i0": ([8, -8, 91.8 if is_single else 713.9], (-5, 20)),
    }[name]
    marks = np.array(places, dtype)
    sides = [np.nextafter(marks, np.array(end, dtype)) for end in (-INF, INF)]
    return [np.concatenate([specials, [1e-9, -3e-4], marks, *sides, random.uniform(*span, 32)]).astype(dtype)]


def values(name: str, points: list[Array]) -> Array:
    """In double precision, whatever that of the points."""
    found = np.array(getattr(scipy.special, name)(*(x.astype(float) for x in points)))
    for index, point in enumerate(zip(*points, strict=True)):
        # SciPy overflows early in these three, and drops the sign of `erfinv(-0)`.
        has_value = np.isfinite(found[index]) or name in ["i0", "sinc"] or (name == "gammaln" and 0 < point[0] < 1)
        if has_value and all(0 < abs(x) < INF for x in point):
            found[index] = float(EXACT[name](*(mp.mpf(float(x)) for x in point)))
        elif name == "erfinv" and point[0] == 0:
            found[index] = point[0]
    return found


def main() -> None:
    random, lines = np.random.default_rng(0), []
    with mp.workprec(200), np.errstate(all="ignore"):
        for name in EXACT:
            for dtype in ["float32", "float64"]:
                points = arguments(name, dtype, random)
                arrays = [as_text(array) for array in [*points, values(name, points)]]
                lines.append(f'"{name}/{RUST_NAMES[dtype]}": {json.dumps(arrays)}')
    Path(__file__).with_name("special.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
