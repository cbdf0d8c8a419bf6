"""Runs the kit's programs against the clock, and shows their output as it comes."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

KIT = Path(__file__).resolve().parent
PYTHON = sys.executable, "-B", "-u"
# A program that is asked to stop may have gigabytes to remove first.
SECONDS_TO_STOP = 15

Command = Sequence[str | Path]


class State(Enum):
    """How a question went. The values are the kit's exit codes."""

    YES = 0
    FAILED = 1
    UNANSWERED = 3


@dataclass
class Answer:
    state: State
    text: str


@dataclass
class Deadline:
    at: float
    """A reading of `time.monotonic`."""

    def seconds_left(self) -> float:
        return max(0.0, self.at - time.monotonic())

    def share(self, fraction: float) -> "Deadline":
        """The deadline for a step that may take this much of the time that is left."""
        return Deadline(time.monotonic() + fraction * self.seconds_left())


def say(text: str) -> None:
    # One write for each line, so that the lines of several threads do not mix.
    sys.stdout.write(f"{text}\n")
    sys.stdout.flush()


def with_libraries(*directories: Path) -> dict[str, str]:
    """The environment, with these directories searched for libraries after any that it names."""
    search = [os.environ.get("LD_LIBRARY_PATH", ""), *map(str, directories)]
    return os.environ | {"LD_LIBRARY_PATH": os.pathsep.join(filter(None, search))}


@dataclass
class Finished:
    status: int | None
    """None if the time ran out."""
    lines: list[str]

    @property
    def failed(self) -> bool:
        return self.status not in (0, None)


def run(
    command: Command,
    deadline: Deadline,
    environment: Mapping[str, str] | None = None,
    prefix: str | None = "  ",
) -> Finished:
    """Runs a command until the deadline. Each line is shown after `prefix`, unless that is None."""
    if not deadline.seconds_left():
        return Finished(None, [])
    lines = []
    with subprocess.Popen(
        command,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as process:
        assert process.stdout
        timers = [
            threading.Timer(deadline.seconds_left(), process.terminate),
            threading.Timer(deadline.seconds_left() + SECONDS_TO_STOP, process.kill),
        ]
        for timer in timers:
            timer.daemon = True
            timer.start()
        for line in process.stdout:
            lines.append(line.rstrip())
            if prefix is not None and lines[-1]:
                say(prefix + lines[-1])
        status = process.wait()
    for timer in timers:
        timer.cancel()
    if status != 0 and not deadline.seconds_left():
        return Finished(None, lines)
    return Finished(status, lines)
