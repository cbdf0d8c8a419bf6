"""What action.yml runs: installs kernpress, then shrinks files or comments on a pull request."""

from __future__ import annotations

import glob
import os
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# The build that installs kernpress runs other people's code, which has no use for the token.
TOKEN = os.environ.pop("INPUT_TOKEN", "")


def install() -> Path:
    """Later uses of the action in one job find it installed."""
    environment = Path(os.environ["RUNNER_TEMP"], "kernpress")
    program = environment / "bin/kernpress"
    if not program.exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        package = os.environ["INPUT_PACKAGE"] or str(ROOT)
        subprocess.run([environment / "bin/pip", "install", "--quiet", "--", package], check=True)
    return program


def matches(name: str) -> list[str]:
    """The paths that an input's patterns match. They are absolute, so that none is taken for a flag."""
    paths: list[str] = []
    for pattern in filter(None, map(str.strip, os.environ[f"INPUT_{name.upper()}"].splitlines())):
        found = sorted(glob.glob(pattern, recursive=True))
        if not found:
            sys.exit(f"kernpress action: `{name}`: no file matches {pattern}")
        paths += map(os.path.abspath, found)
    if not paths:
        sys.exit(f"kernpress action: `{name}` is empty")
    return list(dict.fromkeys(paths))


def only_match(name: str) -> str:
    paths = matches(name)
    if len(paths) > 1:
        sys.exit(f"kernpress action: `diff` compares two files, but `{name}` matches {len(paths)}")
    return paths[0]


def comment(markdown: str) -> None:
    with open(os.environ["GITHUB_STEP_SUMMARY"], "a", encoding="utf-8") as summary:
        summary.write(markdown)
    if not (number := os.environ["PULL_REQUEST"]):
        return
    command = ["gh", "pr", "comment", number, "--repo", os.environ["GITHUB_REPOSITORY"], "--body-file", "-"]
    environment = {**os.environ, "GH_TOKEN": TOKEN}
    try:
        subprocess.run(command, input=markdown, encoding="utf-8", env=environment, check=True)
    except (OSError, subprocess.CalledProcessError):
        # A pull request from a fork gets a token that cannot write, and a container may have no `gh`.
        print("::warning::kernpress could not comment on the pull request; the job's summary has the report")


def main() -> int:
    try:
        flags = shlex.split(os.environ["INPUT_FLAGS"])
    except ValueError as error:
        sys.exit(f"kernpress action: `flags`: {error}")
    command = os.environ["INPUT_COMMAND"]
    if command == "shrink":
        paths = matches("path")
        return subprocess.run([install(), "shrink", "--in-place", *flags, *paths], check=False).returncode
    if command == "diff":
        old, new = only_match("base"), only_match("path")
        words = [str(install()), "diff", "--markdown", *flags, old, new]
        diff = subprocess.run(words, stdout=subprocess.PIPE, encoding="utf-8", check=False)
        # Over --max-growth there is a report and a failure.
        if diff.stdout:
            comment(diff.stdout)
        return diff.returncode
    sys.exit(f"kernpress action: `command` is {command!r}, and must be shrink or diff")


if __name__ == "__main__":
    sys.exit(main())
