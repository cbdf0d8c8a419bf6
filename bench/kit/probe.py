"""The kit's own CUDA library: shrinks it, and runs `probe_calls.py` on it in a fresh process."""

import json
from pathlib import Path

import steps
from shrinker import KERNPRESS
from steps import KIT, PYTHON, Deadline
from trial import with_jit

LIBRARY = KIT / "probe/libprobe.so"
# The only GPU that elsewhere.cu is compiled for.
OTHER_GPU = "sm_75"
LOADING_MODES = "LAZY", "EAGER"


class ProbeError(Exception):
    """A step gave no outcome."""


class OutOfTime(Exception):
    """The deadline passed."""


def last_line_of(
    command: steps.Command, deadline: Deadline, environment: dict[str, str] | None = None
) -> str:
    finished = steps.run(command, deadline, environment, prefix=None)
    if finished.status is None:
        raise OutOfTime
    last_line = finished.lines[-1] if finished.lines else ""
    if finished.failed:
        raise ProbeError(f"the process ended with status {finished.status}: {last_line}")
    return last_line


def shrunk_copy(library: Path, flags: list[str], copy: Path, deadline: Deadline) -> Path:
    copy.parent.mkdir(exist_ok=True)
    last_line_of([KERNPRESS, "shrink", library, "-o", copy, *flags], deadline)
    if copy.read_bytes() == library.read_bytes():
        raise ProbeError("shrink changed nothing")
    return copy


def outcomes(library: Path, deadline: Deadline, loading: str, fatbin: Path | None = None) -> dict[str, str]:
    """The driver may not compile PTX, so PTX cannot stand in for a cubin."""
    environment = with_jit(steps.with_libraries(LIBRARY.parent), allowed=False)
    environment["CUDA_MODULE_LOADING"] = loading
    arguments = [library, fatbin] if fatbin else [library]
    printed = last_line_of([*PYTHON, KIT / "probe_calls.py", *arguments], deadline, environment)
    if not printed.startswith("{"):
        raise ProbeError("the process ended early")
    return dict(json.loads(printed))
