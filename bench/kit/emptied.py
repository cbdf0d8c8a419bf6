"""Question 2: what does the driver return for an emptied fatbin?

A library may expect one particular status where it has no code for a GPU. So a fatbin that `--keep` has emptied
should give just what it gave before, when it had code for another GPU alone.
"""

import re
from pathlib import Path

import probe
from driver import Gpu
from probe import LOADING_MODES, OutOfTime, ProbeError
from probe_calls import FIRST_KERNELS, KERNEL, LAST_KERNELS, RIGHT
from steps import Answer, Deadline, State, say

# The magic number, the version and the header's length, and then the length of the entries.
FATBIN_HEADER = re.compile(rb"\x50\xed\x55\xba\x01\x00\x10\x00(.{8})", re.DOTALL)


def fatbins_in(library: Path) -> list[bytes]:
    data = library.read_bytes()
    headers = FATBIN_HEADER.finditer(data)
    return [data[header.start() : header.end() + int.from_bytes(header[1], "little")] for header in headers]


def gather(gpu: Gpu, scratch: Path, deadline: Deadline) -> list[tuple[dict[str, str], dict[str, str]]]:
    """The outcomes before and after the shrink, for each way of loading."""
    shrunk = probe.shrunk_copy(probe.LIBRARY, ["--keep", gpu.target], scratch / "libemptied.so", deadline)
    before, after = scratch / "before.fatbin", scratch / "after.fatbin"
    before.write_bytes(next(fatbin for fatbin in fatbins_in(probe.LIBRARY) if KERNEL in fatbin))
    after.write_bytes(min(fatbins_in(shrunk), key=len))
    say(
        f"  The fatbin had {before.stat().st_size} bytes, for {probe.OTHER_GPU}. It has {after.stat().st_size}."
    )
    if after.stat().st_size >= before.stat().st_size:
        raise ProbeError("shrink did not empty the fatbin")
    return [
        (
            probe.outcomes(probe.LIBRARY, deadline, loading, before),
            probe.outcomes(shrunk, deadline, loading, after),
        )
        for loading in LOADING_MODES
    ]


def answer(gpu: Gpu, scratch: Path, deadline: Deadline) -> Answer:
    if gpu.target == probe.OTHER_GPU:
        return Answer(State.UNANSWERED, f"not answered: the fatbin to empty is for this GPU, {gpu.target}")
    try:
        pairs = gather(gpu, scratch, deadline)
    except OutOfTime:
        return Answer(State.UNANSWERED, "not answered: no time")
    except ProbeError as error:
        return Answer(State.FAILED, f"FAILED: {error}")

    differences = []
    for loading, (before, after) in zip(LOADING_MODES, pairs, strict=True):
        say(f"  {'CUDA_MODULE_LOADING=' + loading:<62}{'for ' + probe.OTHER_GPU:<14}emptied")
        for call in before:
            say(f"    {call:<60}{before[call]:<14}{after[call]}")
            if before[call] != after[call]:
                differences.append(f"{call} ({loading}) gives {after[call]}, not {before[call]}")
    if differences:
        return Answer(State.FAILED, f"NOT what another GPU's code gives: {'; '.join(differences)}")
    launches = " and ".join(after["a launch"] for _, after in pairs)
    others_run = all(after[step] == RIGHT for _, after in pairs for step in (FIRST_KERNELS, LAST_KERNELS))
    others = "the other kernels still run" if others_run else "the other kernels fail with either fatbin"
    return Answer(State.YES, f"the same as for another GPU's code: a launch gives {launches}, and {others}")
