"""What real wheels lose, as a download and once installed."""

import json
import zipfile
from pathlib import Path
from typing import Any

import corpus
import cuobjdump
from measure import KERNPRESS, header, output, row, usage

CASES = [
    (corpus.CUPY, ""),
    (corpus.JAX, ""),
    (corpus.CUPY_CUDA, ""),
    (corpus.CUPY_CUDA, "--cuda 12.4"),
    ("cupy-cuda12x==14.2.0 win_amd64", "--cuda 12.4"),
    ("bitsandbytes==0.50.2", ""),
    ("xformers==0.0.35", ""),
    ("xformers==0.0.35", "--cuda 12.4"),
    ("nvidia-nccl-cu12==2.32.3", "--cuda 12.4"),
    ("onnxruntime-gpu==1.32.0", ""),
    ("torch==2.16.0", "--cuda 13.4 --best"),
]
INTEL = "vllm-xpu-kernels==0.1.16.2"
OTHER_FORMATS = [
    (INTEL, ""),
    (INTEL, "--for bmg-g21"),
    (INTEL, "--for pvc"),
    (INTEL, "--for bmg-g21 --strip"),
    ("bpy==4.5.18", "--for sm_89"),
]


def installed_size(wheel: Path) -> int:
    with zipfile.ZipFile(wheel) as archive:
        return sum(member.file_size for member in archive.infolist())


def shrink_all() -> None:
    shrink_each(CASES)


def other_formats() -> None:
    shrink_each(OTHER_FORMATS)


def require_same_images(original: Path, shrunk: Path, files: list[Any]) -> None:
    with zipfile.ZipFile(shrunk) as archive:
        for file in files:
            if not file["unchanged"] and any(floor["runtime"] == "cuda" for floor in file["floors"]):
                member = Path(archive.extract(file["path"], "members"))
                cuobjdump.require_same(original.parent / file["path"], member)
                member.unlink()


def shrink_each(cases: list[tuple[str, str]]) -> None:
    header("Wheel", "Flags", "Download", "After", "Installed", "After", "CPU time, memory")
    for name, flags in cases:
        original, shrunk = corpus.wheel(name), Path("shrunk.whl")
        used = usage([KERNPRESS, "shrink", original, "-o", shrunk, *flags.split(), "--json"])
        if "--for" in flags:
            output([KERNPRESS, "verify", shrunk, "--against", original, *flags.split()])
        else:
            require_same_images(original, shrunk, json.loads(used.printed)["files"])
        downloads = original.stat().st_size, shrunk.stat().st_size
        installed = installed_size(original), installed_size(shrunk)
        row(name.replace("==", " "), f"`{flags}`" if flags else "", *downloads, *installed, used)
