"""What the kit and the traffic model share: the GPU crate's programs, and GPU code to give them."""

import json
import tempfile
from pathlib import Path

import corpus
from measure import ROOT, kernpress, output


def build(*selection: str) -> str:
    """Builds one program of the GPU crate, and returns its path."""
    cargo = ["cargo", "build", "--release", "--locked", "--message-format=json", "-p", "kernpress-gpu"]
    printed = output(["env", "-C", ROOT, *cargo, *selection])
    (program,) = (path for line in printed.splitlines() if (path := json.loads(line).get("executable")))
    return str(program)


def thrust_code_objects() -> list[bytes]:
    with tempfile.TemporaryDirectory() as directory:
        files = kernpress("extract", corpus.path("thrust"), "-o", Path(directory, "code"))["files"]
        return [Path(file["path"]).read_bytes() for file in files]
