"""Reads the archives of GPU kernels that `kernpress pack` writes.

with Archive("cubins.kpa") as archive:
    cubin = archive.read("gemm.cubin", gpu="sm_90")
"""

from ._archive import Archive, Entry
from ._errors import DamagedError, Error, NotFoundError

__all__ = ["Archive", "DamagedError", "Entry", "Error", "NotFoundError"]
