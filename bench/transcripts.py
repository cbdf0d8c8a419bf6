"""Writes the output of the manual's commands that need a real wheel.

Such a block is fenced as `shell-session`, under a comment that names the wheel.
"""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import corpus
from measure import KERNPRESS, ROOT

BLOCK = re.compile(
    r"(<!-- Generated from (?P<wheel>\S+) -->\n```shell-session\n)(?P<lines>.*?)```", re.DOTALL
)


def run_block(block: re.Match[str]) -> str:
    environment = {**os.environ, "PATH": f"{KERNPRESS.parent}{os.pathsep}{os.environ['PATH']}"}
    text = block[1]
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copy(corpus.wheel(block["wheel"]), scratch)
        for line in block["lines"].splitlines():
            if line.startswith("$ "):
                shell = ["bash", "-o", "pipefail", "-c", f"exec 2>&1; {line.removeprefix('$ ')}"]
                text += f"{line}\n{subprocess.check_output(shell, cwd=scratch, env=environment, text=True)}"
    return text + "```"


def rewrite() -> None:
    pages: list[Path] = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    for page in pages:
        old = page.read_text(encoding="utf-8")
        new = BLOCK.sub(run_block, old)
        if new != old:
            page.write_text(new, encoding="utf-8")
            print(f"{page.name} has changed")
