"""`inspect --savings` beside the shrinks that it foretells, and what `--repeats` takes."""

import json
from pathlib import Path

import corpus
from measure import KERNPRESS, header, row, usage

WHEELS = [
    corpus.CUPY,
    "xformers==0.0.35",
    "bitsandbytes==0.50.2",
    "onemkl-sycl-blas==2026.2.0",
    corpus.CUPY_CUDA,
    "onnxruntime-gpu==1.32.0",
]
# A wheel has a row for each GPU. This many are shrunk, the largest savings first.
CHECKED_DROPS = 2


def compare(wheel: Path) -> None:
    table = usage([KERNPRESS, "inspect", "--savings", "--json", wheel])
    savings = json.loads(table.printed)["savings"]
    drops = [saving for saving in savings if "--drop" in saving["flags"]]
    for saving in savings:
        if saving in drops[CHECKED_DROPS:]:
            continue
        shrink = usage([KERNPRESS, "shrink", "--dry-run", "--json", wheel, *saving["flags"]])
        report = json.loads(shrink.printed)
        errors = [
            f"{saving[size] / report[size] - 1:+.1%}" for size in ("bytes_after", "installed_bytes_after")
        ]
        shrinks = "" if saving["flags"] else f"{table.cpu_seconds / shrink.cpu_seconds:.1f}"
        row(wheel.name.split("-")[0], " ".join(saving["flags"]), report["bytes_after"], *errors, shrinks)


def forecasts() -> None:
    header(
        "Wheel",
        "Flags",
        "Download",
        "Its error",
        "Installed size's error",
        "Table's cost, in default shrinks",
    )
    for name in WHEELS:
        compare(corpus.wheel(name))


def repeats() -> None:
    header("Wheel", "Largest repeat", "Copies", "Stored", "CPU time, memory")
    for name in ["onnxruntime-gpu==1.32.0", "torch==2.16.0"]:
        used = usage([KERNPRESS, "inspect", "--repeats", "--json", corpus.wheel(name)])
        first = json.loads(used.printed)["repeats"][0]
        row(name, f"`{first['name']}`", first["copies"], first["stored"], used)
