"""Every command through every interface, beside its peer, on one core and on two. The worst rows come first."""

import os
import shlex
import shutil
import statistics
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import corpus
from measure import KERNPRESS, ROOT, header, kernpress, output, row
from sweep_jobs import INPUTS, Job, all_jobs

PEER_PACKAGES = ["cubloaty==0.2.0b1", "wheel==0.45.1"]
# A job is repeated, in turn with its peer, until it has had this long or this many runs.
SECONDS = 1
MOST_RUNS = 9
SLOW_RUNS: dict[tuple[Path, str, int], float] = {}


@dataclass
class Result:
    cells: list[str]
    # On one core, and on two.
    own: list[float]
    peer: list[float]

    def speed(self) -> float:
        return self.peer[1] / self.own[1]


def install(tools: Path) -> None:
    """Builds what calls each interface, and puts it on the PATH with the peers."""
    output([sys.executable, "-m", "venv", tools])
    output([ROOT / "scripts/build-wheel", "wheels"])
    output([tools / "bin/pip", "install", "-q", *PEER_PACKAGES, *Path("wheels").glob("kernpress-*.whl")])
    manifest = f"--manifest-path={ROOT}/Cargo.toml"
    output(["cargo", "build", manifest, "--release", "--locked", "-p=kernpress-engine", "--example=commands"])
    kernpress("sdk", "sdk")
    linking = ["-Isdk/include", "-Lsdk/lib", "-lkernpress"]
    output(["cc", "-O2", ROOT / "bench/read_all.c", *linking, "-o", tools / "bin/read-all"])
    cuda = next(corpus.PEERS.glob("cuda/**/bin/cuobjdump")).parent
    directories = [KERNPRESS.parent, KERNPRESS.parent / "examples", tools / "bin", cuda, os.environ["PATH"]]
    os.environ["PATH"] = os.pathsep.join(map(str, directories))


def interfaces(job: Job) -> dict[str, str]:
    commands = {
        "program": job.program,
        "Python": job.python and f"python -c {shlex.quote(f'from kernpress import *; {job.python}')}",
        "Rust": job.rust and f"commands {job.rust}",
        "C": job.c and f"read-all {job.c}",
    }
    return {interface: command for interface, command in commands.items() if command}


def seconds(command: str, cores: int) -> float:
    shutil.rmtree("out", ignore_errors=True)
    Path("out").mkdir()
    allowed = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
    start = time.perf_counter()
    output(["taskset", "-c", allowed, "bash", "-eo", "pipefail", "-c", f"exec >/dev/null; {command}"])
    return time.perf_counter() - start


def timed(command: str, cores: int) -> float:
    """Several jobs have one peer. A slow one runs only once."""
    key = (Path.cwd(), command, cores)
    taken = SLOW_RUNS.get(key) or seconds(command, cores)
    if taken > SECONDS:
        SLOW_RUNS[key] = taken
    return taken


def medians(commands: list[str], cores: int) -> list[float]:
    rounds: list[list[float]] = []
    while len(rounds) < MOST_RUNS and sum(map(sum, rounds)) < SECONDS * len(commands):
        rounds.append([timed(command, cores) for command in commands])
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def results(job: Job, size: str) -> Iterator[Result]:
    commands = interfaces(job)
    one, two = (medians([job.peer, *commands.values()], cores) for cores in (1, 2))
    print(f"{job.name}, {size}: {', '.join(f'{value:.3f}' for value in two)}", file=sys.stderr, flush=True)
    for index, interface in enumerate(commands, 1):
        yield Result([job.name, size, interface, job.peer_name], [one[index], two[index]], [one[0], two[0]])


def worst_first() -> None:
    """$SWEEP_JOBS, if it is set, keeps the jobs that have one of its comma-separated words in their names."""
    install(Path("tools").resolve())
    words = os.environ.get("SWEEP_JOBS", "").split(",")
    found: list[Result] = []
    for inputs in INPUTS:
        Path(inputs.size).mkdir()
        os.chdir(inputs.size)
        for job in all_jobs(inputs):
            if any(word in job.name for word in words):
                found.extend(results(job, inputs.size))
        os.chdir("..")
    header("Job", "Input", "Through", "Peer", "One core", "Two", "Peer, one core", "Two", "Times as fast")
    for result in sorted(found, key=Result.speed):
        row(*result.cells, *(f"{value:.3f}" for value in result.own + result.peer), f"{result.speed():.2f}")
