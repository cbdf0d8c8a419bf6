"""Shrinks one copy of a framework with one set of flags, and judges it against the original."""

import statistics
import tempfile
import textwrap
import time
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

import installation
from baseline import Baseline, listed
from installation import Installation
from shrinker import ShrinkError, Shrunk, shrink
from trial import Trial

MOST_WARNINGS = 3


class Verdict(Enum):
    PASSED = "passed"
    PARTLY = "partly proved"
    REHEARSED = "rehearsed"
    FAILED = "FAILED"
    NO_PROOF = "no proof"
    NOT_APPLICABLE = "not applicable"
    NOT_RUN = "not run"


@dataclass
class Outcome:
    verdict: Verdict
    reason: str


def note(text: str) -> None:
    print(textwrap.indent(text, "  "), flush=True)


def print_times(baseline: Baseline, copies: list[Trial]) -> None:
    title = "First call, ms" if baseline.on_gpu else "First call, CPU ms"
    note(f"{title:<20}{'original':>10}{'copy':>10}{'ratio':>8}")
    for step in baseline.trials[0].seconds:
        before = statistics.median(trial.seconds[step] for trial in baseline.trials)
        after = statistics.median(trial.seconds[step] for trial in copies)
        note(f"{step:<20}{before * 1000:>10.1f}{after * 1000:>10.1f}{after / before:>8.2f}")


def judge_without_jit(baseline: Baseline, no_jit: Baseline | str, copy: Installation) -> Outcome:
    """The last check, of a copy whose results are right. `no_jit` may be the reason that it cannot be made."""
    if isinstance(no_jit, str):
        return Outcome(Verdict.PARTLY, f"same results, but PTX is not ruled out: {no_jit}")
    if faults := no_jit.faults(copy, no_jit.run(copy)):
        reason = "; ".join(faults)
        return Outcome(Verdict.FAILED, f"PTX stood in, as only the copy fails without JIT: {reason}")
    gaps = []
    if baseline.skipped:
        gaps.append(f"not run: {', '.join(baseline.skipped)}")
    if unproved := [name for name in baseline.operations() if name not in no_jit.operations()]:
        gaps.append(f"PTX is not ruled out for: {', '.join(unproved)}")
    if gaps:
        return Outcome(Verdict.PARTLY, "; ".join(["same results", *gaps]))
    return Outcome(Verdict.PASSED, "same results, with JIT and without")


def judge(baseline: Baseline, no_jit: Baseline | str, copy: Installation, shrunk: Shrunk) -> Outcome:
    if not shrunk.changed:
        return Outcome(Verdict.NO_PROOF, "shrink changed nothing")
    trials = []
    for _ in baseline.trials:
        trials.append(baseline.run(copy))
        if faults := baseline.faults(copy, trials[-1]):
            return Outcome(Verdict.FAILED, "; ".join(faults))

    mapped = {name for trial in trials for path in trial.mapped if (name := copy.name_of(path))}
    note(f"Shrunk and loaded: {listed(shrunk.changed & mapped) or 'none'}")
    note(f"Shrunk but never loaded: {listed(shrunk.changed - mapped) or 'none'}")
    note(f"Loaded, but left as they were: {listed(shrunk.unchanged & mapped) or 'none'}")
    if not shrunk.changed & mapped:
        return Outcome(Verdict.NO_PROOF, "the work loads no library that shrink changed")
    print_times(baseline, trials)
    if not baseline.operations():
        return Outcome(Verdict.NO_PROOF, "the copy loads, but no work was run")
    if not baseline.on_gpu:
        return Outcome(Verdict.REHEARSED, "same results on the CPU; no device code ran")
    return judge_without_jit(baseline, no_jit, copy)


def check(baseline: Baseline, no_jit: Baseline | str, flags: list[str]) -> Outcome:
    with tempfile.TemporaryDirectory(prefix="kernpress-copy-") as scratch:
        root = Path(scratch)
        try:
            copy = installation.copy(baseline.original, root)
        except OSError as error:
            return Outcome(Verdict.NOT_RUN, f"cannot copy it to {root.parent}: {str(error)[:300]}")
        began = time.perf_counter()
        try:
            shrunk = shrink(baseline.original, copy, installation.packages_of(root), flags)
        except ShrinkError as error:
            note(str(error))
            return Outcome(Verdict.FAILED, "shrink failed")
        seconds = time.perf_counter() - began
        note(f"{shrunk.bytes_before:,} bytes became {shrunk.bytes_after:,} in {seconds:.0f} s")
        for warning in shrunk.warnings[:MOST_WARNINGS]:
            note(f"Warning: {warning}")
        if len(shrunk.warnings) > MOST_WARNINGS:
            note(f"{len(shrunk.warnings) - MOST_WARNINGS} more warnings")
        installation.link_the_rest(root)
        return judge(baseline, no_jit, copy, shrunk)
