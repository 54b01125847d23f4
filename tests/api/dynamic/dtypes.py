"""Writes dtypes.txt: the types that NumPy 2 gives, for one function of each rule.

A line has a function, its first operand's type, and the result's type for each second operand, or `-` for an error.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

CODES = ["b1", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8", "c16"]
SCALARS = [True, 3, 3.0, 3j]
# NumPy orders complex numbers, but the Array API and ndkeel do not.
ORDERING = {"less", "maximum", "max", "argmax", "sort", "median"}

BINARY = "add subtract multiply divide remainder floor_divide power bitwise_and left_shift equal less maximum arctan2"
UNARY = "negative invert abs sign real conj imag square floor isnan sqrt signbit"
FOLDS = "sum cumsum max argmax mean var sort median"


def result(name: str, function: Callable[..., Any], *operands: Any) -> str:
    if name in ORDERING and any(np.iscomplexobj(operand) for operand in operands):
        return "-"
    try:
        code: str = np.asarray(function(*operands)).dtype.str[1:]
    except TypeError:
        return "-"
    # ndkeel takes the quantiles of halves in single precision.
    return "f4" if (name, code) == ("median", "f2") else code


def main() -> None:
    arrays = [np.ones(2, code) for code in CODES]
    functions = {name: getattr(np, name) for name in BINARY.split()}
    functions["where"] = lambda a, b: np.where(arrays[0], a, b)
    lines = [
        [name, code, *(result(name, function, a, b) for b in [*arrays, *SCALARS])]
        for name, function in functions.items()
        for code, a in zip(CODES, arrays, strict=True)
    ]
    unary = [*UNARY.split(), *FOLDS.split()]
    lines += [[name, "-", *(result(name, getattr(np, name), a) for a in arrays)] for name in unary]
    text = "".join(f"{name:13}{''.join(f'{code:4}' for code in codes)}".rstrip() + "\n" for name, *codes in lines)
    Path(__file__).with_name("dtypes.txt").write_text(text)


if __name__ == "__main__":
    main()
