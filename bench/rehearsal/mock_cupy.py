"""Stands in for CuPy. NumPy computes, and each result also takes a launch on the mock driver.

Beside the driver's faults, $MOCK_FAULTS can name these:

    sort-needs-jit   sorting compiles PTX, even in the original
    start-needs-jit  so does the import
    sort-varies      sorting gives another result each time
    broken           the import fails
"""

import ctypes
import os
from importlib import import_module
from pathlib import Path
from typing import Any

MISCOMPUTED = -1
FAULTS = os.environ.get("MOCK_FAULTS", "").split()

if "broken" in FAULTS:
    raise ImportError("the mock is broken")

numpy = import_module("numpy")
asarray, fft, linalg, random = numpy.asarray, numpy.fft, numpy.linalg, numpy.random
random.XORWOW = random.MRG32k3a = random.PCG64

# Its RPATH finds the library that has the kernels.
core = ctypes.CDLL(str(Path(__file__).with_name("core.so")))
driver = ctypes.CDLL("libcuda.so.1")


def check(status: int) -> None:
    if status > 0:
        raise RuntimeError(f"CUDA error {status}")


if "start-needs-jit" in FAULTS:
    check(driver.mock_compile_ptx())


def asnumpy(array: Any) -> Any:
    status = driver.mock_launch()
    check(status)
    return array + 1 if status == MISCOMPUTED else array


def sort(array: Any) -> Any:
    if "sort-needs-jit" in FAULTS:
        check(driver.mock_compile_ptx())
    return random.permutation(array) if "sort-varies" in FAULTS else numpy.sort(array)
