"""Hands arrays to ndkeel and takes its results, by DLPack, and checks them.

cargo build --release --features cuda --example for_python
python3 examples/python/dlpack.py target/release/examples/libfor_python.so numpy cupy torch
"""

import ctypes
import importlib
import sys
from dataclasses import dataclass
from typing import Any

FRESH, USED = b"dltensor_versioned", b"used_dltensor_versioned"
CPU, CUDA = 1, 2
DEFAULT_STREAM = 1

python = ctypes.pythonapi
python.PyCapsule_New.restype, python.PyCapsule_GetPointer.restype = ctypes.py_object, ctypes.c_void_p


@dataclass
class ExportedTensor:
    """A tensor for a library's `from_dlpack`, which must consume it exactly once."""

    pointer: int
    device_type: int

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.device_type, 0

    def __dlpack__(self, **_options: object) -> object:
        return python.PyCapsule_New(ctypes.c_void_p(self.pointer), FRESH, None)


def sort(ndkeel: ctypes.CDLL, array: Any, stream: int | None) -> ExportedTensor:
    """Sorts `array` in ndkeel. `stream` is the caller's current stream, or None on the CPU."""
    if stream == 0:  # CuPy's and PyTorch's number for the default stream, which DLPack forbids.
        stream = DEFAULT_STREAM
    capsule = ctypes.py_object(array.__dlpack__(stream=stream, max_version=(1, 0)))
    tensor = python.PyCapsule_GetPointer(capsule, FRESH)
    python.PyCapsule_SetName(capsule, USED)
    pointer = ndkeel.sorted(ctypes.c_void_p(tensor), ctypes.c_void_p(stream))
    if not pointer:
        raise RuntimeError("ndkeel refused the array")
    return ExportedTensor(pointer, CPU if stream is None else CUDA)


def check(ndkeel: ctypes.CDLL, name: str, on_own_stream: bool) -> None:
    xp = importlib.import_module(name)
    stream, place = None, {}
    if name == "cupy":
        stream = (xp.cuda.Stream(non_blocking=True) if on_own_stream else xp.cuda.Stream.null).use().ptr
    elif name == "torch":
        xp.cuda.set_stream(xp.cuda.Stream() if on_own_stream else xp.cuda.default_stream())
        stream, place = xp.cuda.current_stream().cuda_stream, {"device": "cuda"}
    for turn in range(3):
        ramp = xp.arange(1 << 24, dtype=xp.float32, **place)
        falling = -ramp
        # On a GPU, these are still queued when ndkeel gets the array.
        for _ in range(50 + turn):
            falling += 1
        result = xp.from_dlpack(sort(ndkeel, falling[1::3], stream))
        expected = xp.flip(50 + turn - ramp[1::3], (0,))
        if not bool((result == expected).all()):
            sys.exit(f"{name}: wrong")


if __name__ == "__main__":
    library = ctypes.CDLL(sys.argv[1])
    library.sorted.restype = ctypes.c_void_p
    for module in sys.argv[2:]:
        check(library, module, on_own_stream=False)
        check(library, module, on_own_stream=True)
        print(f"{module}: right")
