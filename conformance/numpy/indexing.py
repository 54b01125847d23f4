"""Writes indexing.json: what NumPy selects by indices of slices, arrays and masks, as row-major positions."""

import json
from pathlib import Path
from typing import Any

import numpy as np

SHAPE = (2, 3, 2, 3)
PAIR, COLUMN, SINGLE = np.array([1, -2]), np.array([[0], [1], [1]]), np.array(1)
MASK, GRID = np.array([True, False, True]), np.array([[False, True], [False, False], [True, False]])
YES, NO = np.array(True), np.array(False)
INDICES = [
    np.s_[PAIR, PAIR],
    np.s_[:, COLUMN, PAIR],
    np.s_[:, COLUMN, :, PAIR],
    np.s_[1, :, PAIR],
    np.s_[:, 1, PAIR],
    np.s_[:, PAIR, :, -1],
    np.s_[:, SINGLE, :, SINGLE],
    np.s_[:, PAIR, None, PAIR],
    np.s_[None, PAIR, PAIR, None],
    np.s_[:, PAIR, ..., PAIR, :],
    np.s_[..., PAIR],
    np.s_[::-1, MASK],
    np.s_[:, GRID],
    np.s_[:, GRID, ::-2],
    np.s_[:, GRID, COLUMN],
    np.s_[0, 1:, :, MASK],
    np.s_[:, MASK, :, MASK],
    np.s_[:, YES],
    np.s_[:, NO, 1],
    np.s_[:, YES, :, PAIR],
    np.s_[:, PAIR[:0], :, SINGLE],
    np.s_[1, ::2, None],
]


def described(item: Any, length: int) -> Any:
    if item is None or item is Ellipsis:
        return "NewAxis" if item is None else "Rest"
    if isinstance(item, slice):
        positions = range(length)[item]
        return {"Run": [min(positions), max(positions) + 1, positions.step]}
    if isinstance(item, int):
        return {"At": item}
    return {"Mask" if item.dtype == bool else "Indices": [item.shape, item.ravel().tolist()]}


def axes_of(item: Any) -> int:
    if isinstance(item, np.ndarray) and item.dtype == bool:
        return item.ndim
    return int(item is not None and item is not Ellipsis)


def record(index: tuple[Any, ...]) -> str:
    items, axis = [], 0
    for item in index:
        items.append(described(item, SHAPE[min(axis, len(SHAPE) - 1)]))
        axis += len(SHAPE) - sum(map(axes_of, index)) if item is Ellipsis else axes_of(item)
    selected = np.arange(np.prod(SHAPE)).reshape(SHAPE)[index]
    return json.dumps([SHAPE, items, selected.shape, selected.ravel().tolist()], separators=(",", ":"))


if __name__ == "__main__":
    Path(__file__).with_name("indexing.json").write_text("[\n" + ",\n".join(map(record, INDICES)) + "\n]\n")
