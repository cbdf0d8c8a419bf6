"""probe_calls.py LIBRARY [FATBIN]: calls the kit's CUDA library in this process, and prints the outcomes as JSON.

With FATBIN, it also calls the kernel that has no code for this GPU, and gives that fatbin to the driver.
"""

import ctypes
import json
import sys
from ctypes import byref, c_void_p
from pathlib import Path

from driver import Device

VALUE_COUNT = 256
STEP_COUNTS = 100, 200, 300
KERNEL = b"only_elsewhere"
RIGHT = "right"
FIRST_KERNELS = "the other kernels, before"
LAST_KERNELS = "the other kernels, after"


def true_value(index: int) -> int:
    """What the kernels of everywhere.cu make of the value `index`, at that index."""
    value = index
    for steps in STEP_COUNTS:
        for step in range(steps):
            value = (value * value + step + index) % 2**32
    return value


def compute(library: ctypes.CDLL) -> str:
    values = (ctypes.c_uint32 * VALUE_COUNT)(*range(VALUE_COUNT))
    if status := library.compute(values, VALUE_COUNT):
        return f"error {status}"
    return RIGHT if list(values) == [true_value(index) for index in range(VALUE_COUNT)] else "wrong values"


def driver_statuses(fatbin: bytes) -> dict[str, str]:
    """The statuses of each way of loading a fatbin. A lazy driver fails at a later call, so those follow."""
    driver = Device().driver
    module, library, kernel, function = c_void_p(), c_void_p(), c_void_p(), c_void_p()
    no_options = None, None, 0, None, None, 0
    find_function = "cuModuleGetFunction", byref(function), module, KERNEL
    load_library = "cuLibraryLoadData", byref(library), fatbin, *no_options
    ways: list[list[tuple[object, ...]]] = [
        [("cuModuleLoadData", byref(module), fatbin), find_function],
        [("cuModuleLoadFatBinary", byref(module), fatbin), find_function],
        [load_library, ("cuLibraryGetModule", byref(module), library)],
        [
            load_library,
            ("cuLibraryGetKernel", byref(kernel), library, KERNEL),
            ("cuKernelGetFunction", byref(function), kernel),
        ],
    ]
    outcomes = {}
    for calls in ways:
        statuses = []
        for name, *arguments in calls:
            statuses.append(getattr(driver, str(name))(*arguments))
            if statuses[-1]:
                break
        outcomes[", ".join(str(call[0]) for call in calls)] = ", ".join(map(str, statuses))
    return outcomes


def main(library_path: str, fatbin_path: str | None = None) -> None:
    library = ctypes.CDLL(library_path)
    outcomes = {FIRST_KERNELS: compute(library)}
    if fatbin_path:
        outcomes["a launch"] = str(library.launch_elsewhere())
        outcomes["cudaFuncGetAttributes"] = str(library.attributes_elsewhere())
        outcomes["cudaGetSymbolAddress"] = str(library.variable_elsewhere())
        outcomes[LAST_KERNELS] = compute(library)
        outcomes |= driver_statuses(Path(fatbin_path).read_bytes())
    print(json.dumps(outcomes))


if __name__ == "__main__":
    main(*sys.argv[1:])
