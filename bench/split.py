"""One wheel for each GPU, beside one `shrink --for` for each."""

import json
import shutil
from pathlib import Path
from typing import Any

import corpus
from measure import KERNPRESS, Usage, header, output, row, usage

CUVS = "libcuvs-cu13==26.10.0"
RUNS = [
    (CUVS, []),
    (CUVS, ["--trim"]),
    (CUVS, ["--trim", "--max-size", "100MB"]),
    ("cupy-cuda12x==14.3.0", ["--cuda", "12.4"]),
    ("cupy-rocm-7-0==14.2.0", []),
]


def one_by_one(wheel: Path, parts: list[Any], flags: list[str]) -> Usage:
    """The CPU time of all shrinks together, and the highest peak of memory."""
    runs = []
    for part in parts:
        gpus = ",".join(verdict["gpu"] for verdict in part["verdicts"])
        runs.append(usage([KERNPRESS, "shrink", wheel, "-o", "one.whl", "--for", gpus, *flags]))
    return Usage(sum(run.cpu_seconds for run in runs), max(run.megabytes for run in runs), "")


def beside_shrink() -> None:
    header("Wheel", "Flags", "Download", "Parts", "Smallest", "Largest", "`split`", "`shrink --for`", "Ratio")
    for name, flags in RUNS:
        wheel = corpus.wheel(name)
        shutil.rmtree("parts", ignore_errors=True)
        own = usage([KERNPRESS, "split", wheel, "-o", "parts", "--json", *flags])
        parts = json.loads(own.printed)["parts"]
        output([KERNPRESS, "verify", "parts", "--against", wheel, *(["--trim"] if "--trim" in flags else [])])
        peer = one_by_one(
            wheel, parts, flags[: flags.index("--max-size")] if "--max-size" in flags else flags
        )
        sizes = [part["bytes"] for part in parts]
        shown = f"`{' '.join(flags)}`" if flags else ""
        figures = wheel.stat().st_size, len(parts), min(sizes), max(sizes)
        row(name.replace("==", " "), shown, *figures, own, peer, f"{own.cpu_seconds / peer.cpu_seconds:.2f}")
