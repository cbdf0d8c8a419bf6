"""Finds and runs the `kernpress` program that was installed with this package."""

from __future__ import annotations

import csv
import json
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ._reader import Error

_PROGRAM = "kernpress.exe" if os.name == "nt" else "kernpress"
_WARNING = "kernpress: warning: "
_WRONG_USAGE = 2


class CommandError(Error):
    """A command failed. The message is the program's."""

    kind: str | None = None
    """The `kind` of the JSON's error, such as `damaged` or `io`, or `usage` for wrong options."""
    report: dict[str, Any] | None = None
    """The report, if the command went on past its failure, as it does in a directory or over `max_size`."""


def run(command: str, arguments: Sequence[str]) -> dict[str, Any]:
    """Runs a command that prints one report. Its warnings go to the logger `kernpress`."""
    finished = _execute([str(_find_program()), command, "--json", *arguments])
    complaints = []
    for line in finished.stderr.splitlines():
        if line.startswith(_WARNING):
            # Few commands warn, and the import takes as long as a small command.
            import logging

            logging.getLogger("kernpress").warning("%s", line.removeprefix(_WARNING))
        else:
            complaints.append(line)

    try:
        result: dict[str, Any] | None = json.loads(finished.stdout)
    except json.JSONDecodeError:
        result = None
    if finished.returncode == 0 and result is not None:
        return result
    raise _failure(command, finished.returncode, "\n".join(complaints), result)


def _failure(command: str, code: int, complaint: str, result: dict[str, Any] | None) -> CommandError:
    if code == _WRONG_USAGE:
        # What follows the first paragraph is advice for a shell.
        complaint = complaint.partition("\n\n")[0].removeprefix("error: ")
    ending = f"was ended by signal {-code}" if code < 0 else f"exited with {code} and gave no report"
    error = CommandError(f"kernpress {command}: {complaint.replace('kernpress: error: ', '') or ending}")
    if code == _WRONG_USAGE:
        error.kind = "usage"
    elif result is not None and "error" in result:
        error.kind = result["error"]["kind"]
    else:
        error.report = result
    return error


def _execute(words: list[str]) -> subprocess.CompletedProcess[str]:
    try:
        process = subprocess.Popen(
            words,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        )
    except OSError as error:
        raise CommandError(f"cannot run {words[0]}: {error.strerror}") from error
    with process:
        try:
            stdout, stderr = process.communicate()
        except BaseException:
            # `subprocess.run` would kill it, and leave it no time to remove its temporary files.
            process.terminate()
            raise
    return subprocess.CompletedProcess(words, process.returncode, stdout, stderr)


def _find_program() -> Path:
    """The PATH is not searched: it may lack this environment's program, or have another release's."""
    site = Path(__file__).parent.parent
    # `pip install --target` puts it here, and records a place where it is not.
    candidates = [site / "bin" / _PROGRAM]
    # `importlib.metadata` would read the same, but takes longer to import than most commands take to run.
    for record in site.glob("kernpress-*.dist-info/RECORD"):
        rows = csv.reader(record.read_text(encoding="utf-8").splitlines())
        candidates += [site / row[0] for row in rows if row and Path(row[0]).name == _PROGRAM]
    for candidate in candidates:
        if candidate.is_file():
            return candidate
    raise CommandError(
        f"the program that belongs to {site / 'kernpress'} is missing; install kernpress again"
    )
