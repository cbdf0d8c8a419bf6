"""Question 1: does a shrunk library compute the same results?"""

import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import decoder
import probe
import steps
from driver import Gpu
from frameworks import FRAMEWORKS, VARIANTS, flags_of
from probe import OutOfTime, ProbeError
from probe_calls import FIRST_KERNELS, RIGHT
from steps import KIT, PYTHON, Answer, Deadline, State, say
from variant import Verdict

NVCOMP_MEGABYTES = 20
# The variants that change the most come first, as the time may run out.
FRAMEWORK_VARIANTS = "for", "keep+trim", "trim", "keep", "default", "13.4"
# The level changes how long a shrink takes, and not what the driver has to read.
FAST_LEVEL = "1"
# A kernel of tests/cuda/kernels.cu.
ARCHIVED_KERNEL = "_Z7iterateILi100EEvPf"
VERDICT_LINE = re.compile(rf"  ({'|'.join(verdict.value for verdict in Verdict)}): ")

Work = Callable[[Path], str]
"""Computes with a library, and returns `RIGHT` or what went wrong."""


@dataclass
class Tally:
    """The names of the shrunk copies, by how they did."""

    same: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)
    unfinished: list[str] = field(default_factory=list)

    def answer(self) -> Answer:
        cut_short = f"; no time to finish {', '.join(self.unfinished)}" if self.unfinished else ""
        if self.failed:
            return Answer(State.FAILED, f"NO: {'; '.join(self.failed)}{cut_short}")
        if not self.same:
            return Answer(State.UNANSWERED, f"not answered: no shrunk library ran{cut_short}")
        return Answer(State.YES, f"yes, in all {len(self.same)} shrunk copies that ran{cut_short}")


def check_library(
    library: Path,
    work: Work,
    variants: list[list[str]],
    gpu: Gpu,
    scratch: Path,
    deadline: Deadline,
    tally: Tally,
) -> None:
    """Does the work with the library, and then with a copy for each list of flags."""
    try:
        original = work(library)
    except ProbeError as error:
        original = str(error)
    if original != RIGHT:
        say(f"  {library.name}: not run, as the original fails: {original}")
        return
    for flags in variants:
        name = f"{library.name} with {' '.join(flags) or 'no flags'}"
        try:
            copy = scratch / "shrunk" / library.name
            outcome = work(probe.shrunk_copy(library, [*flags, "--level", FAST_LEVEL], copy, deadline))
        except ProbeError as error:
            outcome = str(error)
        if flags[:1] == ["--cuda"] and not gpu.serves(flags[1]):
            say(f"  {name}: {outcome} (not judged, as the driver is older than that)")
            continue
        say(f"  {name}: {outcome}")
        (tally.same if outcome == RIGHT else tally.failed).append(name)


def check_probe(gpu: Gpu, scratch: Path, deadline: Deadline, tally: Tally) -> None:
    def compute(library: Path) -> str:
        found = {probe.outcomes(library, deadline, loading)[FIRST_KERNELS] for loading in probe.LOADING_MODES}
        return " or ".join(sorted(found))

    variants = [flags_of(variant, gpu) for variant in VARIANTS]
    check_library(probe.LIBRARY, compute, variants, gpu, scratch, deadline, tally)


def check_nvcomp(gpu: Gpu, scratch: Path, deadline: Deadline, tally: Tally) -> None:
    """nvCOMP is a real library whose true results are known: the data that it is given to decode."""
    cases = scratch / "nvcomp-cases"
    decoder.measure("save", cases, NVCOMP_MEGABYTES, deadline)

    def decode(library: Path) -> str:
        probe.last_line_of([*PYTHON, KIT / "nvcomp.py", library, *cases.glob("*KiB frames.case")], deadline)
        return RIGHT

    variants = [["--cuda", "12.4", "--keep", gpu.target], ["--cuda", "13.4"]]
    check_library(decoder.NVCOMP, decode, variants, gpu, scratch, deadline, tally)


def check_archive(deadline: Deadline, tally: Tally) -> None:
    """The example program loads a cubin from an embedded archive. It launches nothing, so it can only fail."""
    try:
        say(f"  an embedded archive: {probe.last_line_of([KIT / 'load-module', ARCHIVED_KERNEL], deadline)}")
    except ProbeError as error:
        say(f"  an embedded archive: {error}")
        tally.failed.append("an embedded archive")


def check_framework(framework: str, deadline: Deadline, tally: Tally) -> None:
    command = [*PYTHON, str(KIT / "frameworks.py"), "--only", framework, "--variants", *FRAMEWORK_VARIANTS]
    finished = steps.run([*command, "--runs=1", "--level", FAST_LEVEL], deadline, prefix=f"  {framework}| ")
    verdicts = [Verdict(match[1]) for line in finished.lines if (match := VERDICT_LINE.match(line))]
    tally.same += [framework for verdict in verdicts if verdict in (Verdict.PASSED, Verdict.PARTLY)]
    if Verdict.FAILED in verdicts or finished.status not in (State.YES.value, State.UNANSWERED.value, None):
        tally.failed.append(framework)
    if finished.status is None:
        tally.unfinished.append(framework)


def answer(gpu: Gpu, scratch: Path, deadline: Deadline) -> Answer:
    tally = Tally()
    # The frameworks take minutes, most of it on the CPU, so they run beside each other and the rest.
    with ThreadPoolExecutor() as pool:
        jobs = [pool.submit(check_framework, framework, deadline, tally) for framework in FRAMEWORKS]
        try:
            check_probe(gpu, scratch, deadline, tally)
            check_nvcomp(gpu, scratch, deadline, tally)
            check_archive(deadline, tally)
        except OutOfTime:
            tally.unfinished.append("the kit's own libraries")
        for job in jobs:
            job.result()
    return tally.answer()
