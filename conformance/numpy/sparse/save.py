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
    data, columns = np.float32([2, 1, 5, 1, 4, 2, 7, 6]), np.int64([3, 0, 5, 1, 2, 1, 4, 0])
    sp.save_npz(HERE / "unsorted", sp.csr_array((data, columns, np.int64([0, 2, 2, 6, 8])), shape=DENSE.shape))
    rows = [0, 0, 2, 2, 2, 2, 3, 3]
    np.savez_compressed(HERE / "coords", format="coo", shape=DENSE.shape, data=data, coords=[rows, columns])
    sp.save_npz(HERE / "vector", sp.coo_array(DENSE[0]))
    narrow = dict(np.load(HERE / "csr.npz")) | {"shape": np.array([4, 5])}
    np.savez_compressed(HERE / "narrow", **narrow)


if __name__ == "__main__":
    main()
