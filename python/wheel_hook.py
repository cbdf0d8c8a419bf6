"""Hatchling's hook for both wheels: builds what is native in them.

With no settings it uses this machine's compilers. The environment can say more:

- KERNPRESS_PROFILE: Cargo's profile for the programs. The loader is the same in every profile.
- KERNPRESS_RUST_TARGET: one of RELEASE_TARGETS, to build with zig for old systems and other machines.
- KERNPRESS_EXECUTABLE: a program that runs here, if the wheel's own does not. It prints the manual page.
- KERNPRESS_THIRD_PARTY: a file with the licences of the programs' dependencies, to go into the wheel.

A Linux wheel gets the tag `linux_*`. auditwheel decides its manylinux tag afterward.
"""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

ROOT = Path(__file__).resolve().parent.parent

# Where each file goes under the prefix, and the arguments for which the program prints it.
PRINTED_FILES = {
    "share/man/man1/kernpress.1": ["man"],
    "share/bash-completion/completions/kernpress": ["completions", "bash"],
    "share/zsh/site-functions/_kernpress": ["completions", "zsh"],
    "share/fish/vendor_completions.d/kernpress.fish": ["completions", "fish"],
}

# With -Bsymbolic, the library keeps to its own functions in a process that has another copy of the loader.
ELF_LINK_FLAGS = ["-Wl,-z,defs", "-Wl,-z,noexecstack", "-Wl,-Bsymbolic"]


class Toolchain(NamedTuple):
    triple: str
    platform_tag: str
    # The subcommand of Cargo that builds the programs, and its flags.
    cargo: list[str]
    # The command that links the shared library, and the name that the reader opens.
    linker: list[str]
    library_name: str = "libkernpress.so"


def zig_cc(target: str) -> list[str]:
    return [sys.executable, "-m", "ziglang", "cc", f"--target={target}"]


def manylinux2014(machine: str) -> Toolchain:
    triple, glibc = f"{machine}-unknown-linux-gnu", "2.17"
    linker = [*zig_cc(f"{machine}-linux-gnu.{glibc}"), *ELF_LINK_FLAGS]
    return Toolchain(triple, f"linux_{machine}", ["zigbuild", f"--target={triple}.{glibc}"], linker)


RELEASE_TARGETS = [
    manylinux2014("x86_64"),
    manylinux2014("aarch64"),
    Toolchain(
        triple="x86_64-pc-windows-gnu",
        platform_tag="win_amd64",
        # `unzstd` has never run on Windows, so it is left out.
        cargo=["zigbuild", "--target=x86_64-pc-windows-gnu", "--no-default-features", "--features=sdk"],
        linker=zig_cc("x86_64-windows-gnu"),
        library_name="kernpress.dll",
    ),
]


class WheelHook(BuildHookInterface):  # type: ignore[type-arg]
    """Its settings are `reader`, the reader's directory in the wheel, and `programs`, whether they go in."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if sys.platform != "linux":
            raise RuntimeError("kernpress's wheels are built only on Linux; use `cargo install` elsewhere")
        toolchain = choose_toolchain()
        self.scratch = tempfile.TemporaryDirectory()
        scratch = Path(self.scratch.name)

        # A path that stays the same saves Cargo from linking the programs again.
        loader = build_directory() / "loader/built" / toolchain.triple
        run(ROOT / "crates/capi/build-library", loader, toolchain.triple)
        library = scratch / toolchain.library_name
        whole_loader = ["-Wl,--whole-archive", str(loader / "libkernpress.a"), "-Wl,--no-whole-archive"]
        run(*toolchain.linker, "-shared", "-s", "-o", library, *whole_loader)
        for file in (library, loader / "NOTICES", loader / "LICENSE-zstd"):
            build_data["force_include"][str(file)] = f"{self.config['reader']}/{file.name}"

        if self.config.get("programs"):
            programs = build_programs(toolchain, loader)
            prefix = scratch / "prefix"
            fill_prefix(os.environ.get("KERNPRESS_EXECUTABLE") or programs["kernpress"], toolchain, prefix)
            build_data["shared_scripts"] = {str(path): path.name for path in programs.values()}
            files = [path for path in sorted(prefix.rglob("*")) if path.is_file()]
            build_data["shared_data"] = {str(path): str(path.relative_to(prefix)) for path in files}
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{toolchain.platform_tag}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()


def choose_toolchain() -> Toolchain:
    triple = os.environ.get("KERNPRESS_RUST_TARGET")
    if not triple:
        return Toolchain(
            triple=run("rustc", "--print=host-tuple").strip(),
            platform_tag=re.sub(r"[-.]", "_", sysconfig.get_platform()),
            cargo=["build"],
            linker=[*shlex.split(os.environ.get("CC", "cc")), *ELF_LINK_FLAGS],
        )
    for toolchain in RELEASE_TARGETS:
        if toolchain.triple == triple:
            return toolchain
    known = ", ".join(toolchain.triple for toolchain in RELEASE_TARGETS)
    raise RuntimeError(f"KERNPRESS_RUST_TARGET is {triple}, but wheels are built only for {known}")


def build_directory() -> Path:
    return ROOT / os.environ.get("CARGO_TARGET_DIR", "target")


def run(*words: str | Path, **variables: str) -> str:
    """Returns what a command prints. Its errors go to the terminal."""
    environment = {"LOADER_BUILD_DIR": str(build_directory() / "loader"), **os.environ, **variables}
    return subprocess.check_output(words, cwd=ROOT, env=environment, encoding="utf-8")


def build_programs(toolchain: Toolchain, loader: Path) -> dict[str, Path]:
    """They carry the C library in `loader`, so that `kernpress sdk` needs no Rust."""
    profile = os.environ.get("KERNPRESS_PROFILE", "release")
    flags = ["--quiet", "--locked", f"--profile={profile}", "--message-format=json-render-diagnostics"]
    lines = run("cargo", *toolchain.cargo, "--package=kernpress", *flags, KERNPRESS_LOADER_DIR=str(loader))
    messages = map(json.loads, lines.splitlines())
    paths = [Path(message["executable"]) for message in messages if message.get("executable")]
    return {path.stem: path for path in paths}


def fill_prefix(kernpress: str | Path, toolchain: Toolchain, prefix: Path) -> None:
    run(kernpress, "sdk", prefix, f"--target={toolchain.triple}")
    for name, arguments in PRINTED_FILES.items():
        (prefix / name).parent.mkdir(parents=True, exist_ok=True)
        (prefix / name).write_text(run(kernpress, *arguments), encoding="utf-8")
    if licences := os.environ.get("KERNPRESS_THIRD_PARTY"):
        shutil.copy(licences, prefix / "share/doc/kernpress")
