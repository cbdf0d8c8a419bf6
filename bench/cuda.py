"""CUDA code beside nvprune, and beside the release that used libzstd alone and tried every image."""

from pathlib import Path

import corpus
import cuobjdump
from earlier import EARLIER, earlier_program
from measure import KERNPRESS, header, output, row, usage

CASES = [
    ("cuRAND 12", "--cuda 12.4 --best"),
    ("CuPy thrust, CUDA 12", "--cuda 12.4 --best"),
    ("nvJPEG 12", "--cuda 12.4 --best"),
]


def compare(name: str, original: Path, flags: str) -> None:
    programs = {"ours": KERNPRESS, "earlier": earlier_program()}
    ours, earlier = (
        usage([program, "shrink", original, "-o", result, *flags.split()])
        for result, program in programs.items()
    )
    sizes = (Path(result).stat().st_size for result in programs)
    share = f"{ours.cpu_seconds / earlier.cpu_seconds:.2f}"
    row(name, f"`{flags}`" if flags else "", *sizes, ours, earlier, share)


def beside_peers() -> None:
    header("Input", "Flags", "After", f"{EARLIER}'s", "CPU time, memory", f"{EARLIER}'s", "Share of the time")
    compare("onnxruntime-gpu", corpus.wheel("onnxruntime-gpu==1.32.0"), "")
    for name, flags in CASES:
        compare(name, corpus.path(name), flags)
        cuobjdump.require_same(corpus.path(name), Path("ours"))

    print()
    header("Input", "Before", "`--keep sm_90`", "`nvprune -arch sm_90`")
    library = corpus.path("NVSHMEM")
    output([KERNPRESS, "shrink", library, "-o", "ours.a", "--keep", "sm_90"])
    output([corpus.PEERS / "nvprune/bin/nvprune", "-arch", "sm_90", library, "-o", "theirs.a"])
    cuobjdump.require_same(Path("theirs.a"), Path("ours.a"))
    row(library.name, *(path.stat().st_size for path in (library, Path("ours.a"), Path("theirs.a"))))
