"""Compressing CUDA code, and pruning it beside nvprune."""

from pathlib import Path

import corpus
import cuobjdump
from measure import KERNPRESS, header, output, row, usage

CASES = [
    ("cuRAND 12", "--cuda 12.4 --best"),
    ("CuPy thrust, CUDA 12", "--cuda 12.4 --best"),
    ("nvJPEG 12", "--cuda 12.4 --best"),
]


def measure(name: str, original: Path, flags: str) -> None:
    shrinking = usage([KERNPRESS, "shrink", original, "-o", "ours", *flags.split()])
    row(name, f"`{flags}`" if flags else "", Path("ours").stat().st_size, shrinking)


def beside_peers() -> None:
    header("Input", "Flags", "After", "CPU time, memory")
    measure("onnxruntime-gpu", corpus.wheel("onnxruntime-gpu==1.32.0"), "")
    for name, flags in CASES:
        measure(name, corpus.path(name), flags)
        cuobjdump.require_same(corpus.path(name), Path("ours"))

    print()
    header("Input", "Before", "`--keep sm_90`", "`nvprune -arch sm_90`")
    library = corpus.path("NVSHMEM")
    output([KERNPRESS, "shrink", library, "-o", "ours.a", "--keep", "sm_90"])
    output([corpus.PEERS / "nvprune/bin/nvprune", "-arch", "sm_90", library, "-o", "theirs.a"])
    cuobjdump.require_same(Path("theirs.a"), Path("ours.a"))
    row(library.name, *(path.stat().st_size for path in (library, Path("ours.a"), Path("theirs.a"))))
