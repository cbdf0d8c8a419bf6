"""The commands as functions. Each keyword is a flag, and each result is what `--json` prints."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any, Union

from ._program import run

StrPath = Union[str, "os.PathLike[str]"]
Option = Union[bool, int, StrPath, Iterable[StrPath], None]


def shrink(path: StrPath, output: StrPath | None = None, **options: Option) -> dict[str, Any]:
    """Shrinks a file, package or directory. It needs `output`, `in_place=True` or `dry_run=True`."""
    return _run("shrink", [path], {"output": output, **options})


def split(wheel: StrPath, output: StrPath | None = None, **options: Option) -> dict[str, Any]:
    """Writes a wheel for each GPU into the directory `output`. It takes shrink's flags too."""
    return _run("split", [wheel], {"output": output, **options})


def inspect(path: StrPath, **options: Option) -> dict[str, Any]:
    """Says where the bytes of a file, package or directory go. With `savings=True`, it takes shrink's flags too."""
    return _run("inspect", [path], options)


def pack(inputs: StrPath | Iterable[StrPath], output: StrPath, **options: Option) -> dict[str, Any]:
    """Packs one or more files and directories into the archive `output`."""
    paths = [inputs] if isinstance(inputs, (str, os.PathLike)) else inputs
    return _run("pack", paths, {"output": output, **options})


def _run(command: str, paths: Iterable[StrPath], options: Mapping[str, Option]) -> dict[str, Any]:
    flags = [flag for keyword, value in options.items() for flag in _flags(keyword, value)]
    return run(command, [*flags, "--", *(os.fsdecode(path) for path in paths)])


def _flags(keyword: str, value: Option) -> list[str]:
    # Python has a keyword `for`, so that flag is `for_`.
    flag = f"-{keyword}" if len(keyword) == 1 else f"--{keyword.rstrip('_').replace('_', '-')}"
    if value is None or value is False:
        return []
    if value is True:
        return [flag]
    values = value if isinstance(value, Iterable) and not isinstance(value, (str, bytes)) else [value]
    # Joined to its flag, a value may start with a dash.
    return [f"{flag}={_text(keyword, item)}" for item in values]


def _text(keyword: str, value: object) -> str:
    if isinstance(value, (str, os.PathLike)):
        return os.fsdecode(value)
    if isinstance(value, int):
        return str(value)
    # A float is no version: 6.10 would read as 6.1.
    raise TypeError(f"{keyword}={value!r}: expected a str, an int or a path; write a version as '12.4'")
