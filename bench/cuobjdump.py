"""Compares the images that NVIDIA's own reader finds in two files."""

import hashlib
import subprocess
import tempfile
from pathlib import Path

import corpus
from measure import ROOT


def extract(cuobjdump: Path, library: Path, folder: Path) -> bool:
    """Writes each cubin and PTX image to `folder`, relocatable ones too. Returns whether the file was read."""
    for flag in "-xelf", "-xptx":
        command: list[str | Path] = [cuobjdump, "-all", flag, "all", library.resolve()]
        if cuobjdump.suffix == ".exe":
            command.insert(0, ROOT / "tests/windows/wine")
        if subprocess.run(command, cwd=folder, capture_output=True, check=False).returncode != 0:
            return False
    return any(folder.iterdir())


def extract_with_first_reader(library: Path, folder: Path) -> Path:
    """Returns the first release of cuobjdump that reads it."""
    for release in "cuda", "cuobjdump-12", "windows-cuobjdump":
        cuobjdump = next(corpus.PEERS.glob(f"{release}/**/bin/cuobjdump*"))
        if extract(cuobjdump, library, folder):
            return cuobjdump
        for path in folder.iterdir():
            path.unlink()
    raise SystemExit(f"{library.name}: no cuobjdump reads it")


def digests(folder: Path) -> list[bytes]:
    return sorted(hashlib.sha256(path.read_bytes()).digest() for path in folder.iterdir())


def require_same(original: Path, shrunk: Path) -> None:
    with tempfile.TemporaryDirectory(dir=".") as before, tempfile.TemporaryDirectory(dir=".") as after:
        cuobjdump = extract_with_first_reader(original, Path(before))
        if not extract(cuobjdump, shrunk, Path(after)) or digests(Path(after)) != digests(Path(before)):
            raise SystemExit(f"{original.name}: cuobjdump extracts other images")
