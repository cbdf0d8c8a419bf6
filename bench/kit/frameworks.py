#!/usr/bin/env -S python3 -B
"""Checks that shrunk copies of PyTorch, CuPy and JAX compute what the originals do.

Run it with the Python that has them. It exits with 1 if a check failed, and with 3 if none did but
nothing was shown to work either.
"""

import argparse
import os
import signal
import sys
from dataclasses import dataclass

import installation
import variant
from baseline import Baseline, listed
from driver import Gpu, first_gpu
from shrinker import with_device_code
from trial import doubt_about_jit_switch
from variant import Outcome, Verdict, note

FRAMEWORKS = list(installation.FOLDERS)
FLOORS = ["12.0", "12.4", "13.4"]
VARIANTS = ["default", "keep", "trim", "keep+trim", "for", *FLOORS]
REHEARSAL_TARGET = "sm_90"


@dataclass
class Settings:
    frameworks: list[str]
    variants: list[str]
    runs: int
    cpu: bool
    tuning: list[str]
    """Flags for every shrink."""


def parse_arguments() -> Settings:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=FRAMEWORKS, default=FRAMEWORKS, help="default: all")
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=VARIANTS, help="default: all")
    parser.add_argument("--runs", type=int, default=3, help="how many runs each time is the median of")
    parser.add_argument("--cpu", action="store_true", help="rehearse: compute on the CPU")
    parser.add_argument("--level", help="passed to shrink")
    parser.add_argument("-j", dest="threads", help="passed to shrink")
    arguments = parser.parse_args()
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    tuning = []
    if arguments.level:
        tuning += ["--level", arguments.level]
    if arguments.threads:
        tuning += ["-j", arguments.threads]
    return Settings(arguments.only, arguments.variants, arguments.runs, arguments.cpu, tuning)


def flags_of(name: str, gpu: Gpu | None) -> list[str]:
    if name == "default":
        return []
    if name == "keep":
        return ["--keep", gpu.target if gpu else REHEARSAL_TARGET]
    if name == "trim":
        return ["--trim"]
    if name == "keep+trim":
        return [*flags_of("keep", gpu), "--trim"]
    if name == "for":
        return ["--for", "native" if gpu else REHEARSAL_TARGET, "--trim", "--strip"]
    return ["--cuda", name]


def describe(baseline: Baseline) -> None:
    """Says what the checks of this framework will not cover."""
    for operation, reason in baseline.skipped.items():
        note(f"Not run: {operation}: {reason}")
    mapped = {path for trial in baseline.trials for path in trial.mapped}
    if outside := with_device_code(path for path in mapped if not baseline.original.name_of(path)):
        note(f"Device code from outside its packages, which is not shrunk: {listed(outside)}")


def measure_without_jit(baseline: Baseline) -> Baseline | str:
    """What the original does when the driver may not compile PTX, or why that tells nothing."""
    if not baseline.on_gpu:
        return "there is no GPU"
    if doubt := doubt_about_jit_switch(os.environ):
        return doubt
    no_jit = Baseline(baseline.original, baseline.framework, on_gpu=True, jit=False)
    no_jit.skipped |= baseline.skipped
    no_jit.measure(runs=1)
    if no_jit.error:
        return f"the original needs JIT too: {no_jit.error}"
    for operation, reason in no_jit.skipped.items():
        if operation not in baseline.skipped:
            note(f"Not run without JIT: {operation}: {reason}")
    return no_jit


def check_framework(framework: str, settings: Settings, gpu: Gpu | None) -> dict[str, Outcome]:
    """The outcome of every variant, whether it is run or not."""
    outcomes = {}
    for name in VARIANTS:
        if framework not in settings.frameworks or name not in settings.variants:
            outcomes[name] = Outcome(Verdict.NOT_RUN, "not selected")
        elif gpu and name in FLOORS and not gpu.serves(name):
            outcomes[name] = Outcome(Verdict.NOT_APPLICABLE, "the driver is older than that")
    pending = [name for name in dict.fromkeys(settings.variants) if name not in outcomes]

    def abandon(reason: str) -> dict[str, Outcome]:
        return outcomes | dict.fromkeys(pending, Outcome(Verdict.NOT_RUN, reason))

    if not pending:
        return outcomes
    if not gpu and not settings.cpu:
        return abandon("there is no NVIDIA GPU")
    original = installation.find(framework)
    if not original:
        return abandon("not installed for this Python")

    print(f"\n{framework}, as installed: {', '.join(sorted(original.folders))}", flush=True)
    baseline = Baseline(original, framework, on_gpu=gpu is not None, jit=True)
    baseline.measure(settings.runs)
    if baseline.error:
        return abandon(f"the original fails: {baseline.error}")
    describe(baseline)
    no_jit = measure_without_jit(baseline)

    for name in pending:
        flags = flags_of(name, gpu) + settings.tuning
        print(f"\n{framework}, shrunk with {' '.join(flags) or 'no flags'}", flush=True)
        outcome = outcomes[name] = variant.check(baseline, no_jit, flags)
        note(f"{outcome.verdict.value}: {outcome.reason}")
    return outcomes


def main() -> int:
    settings = parse_arguments()
    # Leaving by an exception removes the copy, which is gigabytes.
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    gpu = None if settings.cpu else first_gpu()
    if settings.cpu:
        print("A rehearsal on the CPU: no device code runs, and PTX is not checked.")
    elif gpu:
        print(gpu)

    outcomes = {framework: check_framework(framework, settings, gpu) for framework in FRAMEWORKS}
    print("\nSummary")
    verdicts = set()
    for framework in FRAMEWORKS:
        for name in VARIANTS:
            outcome = outcomes[framework][name]
            verdicts.add(outcome.verdict)
            if framework in settings.frameworks and name in settings.variants:
                note(f"{framework:<6}{name:<10}{outcome.verdict.value}: {outcome.reason}")
    if Verdict.FAILED in verdicts:
        return 1
    return 0 if verdicts & {Verdict.PASSED, Verdict.PARTLY, Verdict.REHEARSED} else 3


if __name__ == "__main__":
    sys.exit(main())
