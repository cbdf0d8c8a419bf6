"""Hatchling's hook for both wheels: builds what is native in them, and names their platform.

$KERNPRESS_PROFILE chooses Cargo's profile for the programs. The loader is the same in every profile.
"""

from __future__ import annotations

import json
import os
import platform
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

ROOT = Path(__file__).resolve().parent.parent

# Where each file goes under the prefix, and the arguments for which the program prints it.
PRINTED_FILES = {
    "share/man/man1/kernpress.1": ["man"],
    "share/bash-completion/completions/kernpress": ["completions", "bash"],
    "share/zsh/site-functions/_kernpress": ["completions", "zsh"],
    "share/fish/vendor_completions.d/kernpress.fish": ["completions", "fish"],
}

# What every manylinux system has, and the oldest glibc that has a tag on both x86-64 and AArch64.
SYSTEM_LIBRARY = re.compile(r"(libc|libm|libdl|librt|libpthread|libgcc_s|ld-linux[\w-]*)\.so\.\d")
OLDEST_GLIBC_MINOR = 17


class WheelHook(BuildHookInterface):  # type: ignore[type-arg]
    """Its settings are `reader`, the reader's folder in the wheel, and `programs`, whether they go in."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if sys.platform != "linux":
            raise RuntimeError("kernpress's wheels are built only for Linux; use `cargo install` elsewhere")
        self.scratch = tempfile.TemporaryDirectory()
        scratch = Path(self.scratch.name)

        programs = []
        if self.config.get("programs"):
            programs = build_programs(scratch)
            prefix = scratch / "prefix"
            fill_prefix(scratch / "kernpress", prefix)
            build_data["shared_scripts"] = {str(path): path.name for path in programs}
            files = [path for path in sorted(prefix.rglob("*")) if path.is_file()]
            build_data["shared_data"] = {str(path): str(path.relative_to(prefix)) for path in files}
            static_library = prefix / "lib/libkernpress.a"
            notices = prefix / "share/doc/kernpress"
        else:
            run(ROOT / "crates/capi/build-library", scratch)
            static_library = scratch / "libkernpress.a"
            notices = scratch

        library = scratch / "libkernpress.so"
        link_shared(static_library, library)
        for file in (library, notices / "NOTICES", notices / "LICENSE-zstd"):
            build_data["force_include"][str(file)] = f"{self.config['reader']}/{file.name}"
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{platform_tag([library, *programs])}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()


def run(*words: str | Path) -> str:
    """Returns what a command prints. Its errors go to the terminal."""
    environment = {**os.environ, "LC_ALL": "C"}
    return subprocess.check_output(words, cwd=ROOT, env=environment, encoding="utf-8")


def build_programs(folder: Path) -> list[Path]:
    """Puts them in `folder`, without the debug information that would be most of a debug build's wheel."""
    profile = os.environ.get("KERNPRESS_PROFILE", "release")
    flags = ["--quiet", "--locked", f"--profile={profile}", "--message-format=json-render-diagnostics"]
    messages = map(json.loads, run("cargo", "build", "--package=kernpress", *flags).splitlines())
    paths = [Path(message["executable"]) for message in messages if message.get("executable")]
    for path in paths:
        run("strip", "--strip-debug", "-o", folder / path.name, path)
    return [folder / path.name for path in paths]


def fill_prefix(kernpress: Path, prefix: Path) -> None:
    run(kernpress, "sdk", prefix)
    for name, arguments in PRINTED_FILES.items():
        (prefix / name).parent.mkdir(parents=True, exist_ok=True)
        (prefix / name).write_text(run(kernpress, *arguments), encoding="utf-8")


def link_shared(static_library: Path, library: Path) -> None:
    compiler = shlex.split(os.environ.get("CC", "cc"))
    # With -Bsymbolic, it keeps to its own functions in a process that has another copy of the loader.
    flags = ["-shared", "-s", "-Wl,-z,defs,-z,noexecstack,-Bsymbolic"]
    run(*compiler, *flags, "-o", library, "-Wl,--whole-archive", static_library, "-Wl,--no-whole-archive")


def platform_tag(binaries: list[Path]) -> str:
    """The oldest manylinux on which all `binaries` load, or plain `linux` if they need more than glibc."""
    listing = run("readelf", "--dynamic", "--version-info", "--wide", *binaries)
    libraries = re.findall(r"\(NEEDED\).*\[(.*)\]", listing)
    versions = [re.match(r"2\.(\d+)", name) for name in re.findall(r"Name: GLIBC_(\S+)", listing)]
    if not versions or not all(versions) or not all(map(SYSTEM_LIBRARY.fullmatch, libraries)):
        return f"linux_{platform.machine()}"
    minor = max(OLDEST_GLIBC_MINOR, *(int(version[1]) for version in versions if version))
    return f"manylinux_2_{minor}_{platform.machine()}"
