"""Saves one matrix beside this script in each way that SciPy can, and some files that it must not be read from."""

from pathlib import Path

import numpy as np
import scipy.sparse as sp

HERE = Path(__file__).parent
DENSE = np.array([[1.0, 0, 0, 2, 0, 0], [0, 0, 0, 0, 0, 0], [0, 3, 4, 0, 0, 5], [6, 0, 0, 0, 7, 0]])


def main() -> None:
    for name in ("csr", "csc", "coo", "dia"):
        sp.save_npz(HERE / name, sp.csr_array(DENSE).asformat(name))
    sp.save_npz(HERE / "bsr", sp.bsr_matrix(DENSE.astype(np.int32), blocksize=(2, 3)), compressed=False)
    data = np.array([2, 1, 5, 1, 4, 2, 7, 6], np.float32)
    coords = np.array([[0, 0, 2, 2, 2, 2, 3, 3], [3, 0, 5, 1, 2, 1, 4, 0]], np.int64)
    indptr = np.searchsorted(coords[0], np.arange(5))
    sp.save_npz(HERE / "unsorted", sp.csr_array((data, coords[1], indptr), shape=DENSE.shape))
    np.savez_compressed(HERE / "coords", format="coo", shape=DENSE.shape, data=data, coords=coords)
    np.savez_compressed(HERE / "narrow", format=b"csr", shape=(4, 5), data=data, indices=coords[1], indptr=indptr)
    sp.save_npz(HERE / "vector", sp.coo_array(DENSE[0]))


if __name__ == "__main__":
    main()
