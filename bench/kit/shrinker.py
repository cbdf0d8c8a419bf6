"""The kit's calls of kernpress."""

import filecmp
import json
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from installation import Installation

KERNPRESS = Path(__file__).resolve().parent / "kernpress"


class ShrinkError(Exception):
    """kernpress did not exit with 0."""


@dataclass
class Shrunk:
    changed: set[Path]
    """The names of the files whose bytes are no longer the original's."""
    unchanged: set[Path]
    """The names of the other files that have device code."""
    bytes_before: int
    bytes_after: int
    warnings: list[str]


def shrink(original: Installation, copy: Installation, packages: Path, flags: list[str]) -> Shrunk:
    """Shrinks `packages`, the directory that holds the copy, in place."""
    command: list[str | Path] = [KERNPRESS, "shrink", "--in-place", packages, "--json", *flags]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise ShrinkError(f"shrink ended with {result.returncode}:\n{result.stderr or result.stdout}".strip())
    report = json.loads(result.stdout)
    names = {
        Path(file["path"]) for file in report["files"] if file["device_bytes_before"] and not file["deleted"]
    }
    same = {name for name in names if filecmp.cmp(original.path_of(name), copy.path_of(name), shallow=False)}
    return Shrunk(names - same, same, report["bytes_before"], report["bytes_after"], report["warnings"])


def with_device_code(paths: Iterable[Path]) -> set[Path]:
    """Those of the files in which kernpress finds device code."""
    command: list[str | Path] = [KERNPRESS, "inspect", "--json", *paths]
    lines = subprocess.run(command, capture_output=True, text=True, check=False).stdout.splitlines()
    return {Path(report["path"]) for report in map(json.loads, lines) if report.get("containers")}
