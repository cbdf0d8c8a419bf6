"""The last release, from this repository's history, as a peer."""

import subprocess
import tempfile
from pathlib import Path

import corpus
from measure import ROOT, output

EARLIER = "651a65d"


def unpack_source(folder: str | Path) -> None:
    output(["git", "-C", ROOT, "archive", f"--output={folder}/source.tar", EARLIER])
    output(["tar", "-xf", f"{folder}/source.tar", "-C", folder])


def earlier_program() -> Path:
    """That release's `kernpress`, built from this repository's history on first use."""
    folder = corpus.PEERS / f"kernpress-{EARLIER}"
    program = folder / "bin/kernpress"
    if not program.exists():
        with tempfile.TemporaryDirectory() as source:
            unpack_source(source)
            install = ["cargo", "install", "-q", "--locked", "--no-default-features", "--path=crates/cli"]
            subprocess.run([*install, "--bin=kernpress", f"--root={folder}"], cwd=source, check=True)
    return program
