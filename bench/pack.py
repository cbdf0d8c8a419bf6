"""`kernpress pack` beside what projects use today, and the cost of reading through the C loader."""

import base64
import os
import random
import shutil
import subprocess
import zlib
from pathlib import Path

import corpus
from measure import KERNPRESS, ROOT, cost, header, kernpress, output, row


def read_costs(archive: str) -> list[str]:
    """The time to open an archive, and that of its slowest cold read."""
    if not Path("check").exists():
        kernpress("sdk", "sdk")
        output(
            ["cc", "-O2", ROOT / "tests/c/check.c", "-Isdk/include", "-Lsdk/lib", "-lkernpress", "-ocheck"]
        )
    return [" ".join(line.split()[-2:]) for line in output(["./check", archive]).splitlines()]


def zlib_base64(content: bytes) -> int:
    return len(base64.b64encode(zlib.compress(content, 9)))


def zstd_10(content: bytes) -> int:
    command = ["zstd", "-10", "--no-check", f"--stream-size={len(content)}"]
    return len(subprocess.run(command, input=content, capture_output=True, check=True).stdout)


def kernel_sets() -> None:
    header("Set", "Files", "Plain", "Each alone", "Archive", "Packing", "Opening", "Slowest cold read")
    darktable = sorted(corpus.package("darktable").glob("usr/share/darktable/kernels/*.cl"))
    sets: dict[str, list[str | Path]] = {
        "darktable": [*darktable, "--inline-includes", "--strip-comments"],
        "hashcat": [corpus.package("hashcat-data") / "usr/share/hashcat/OpenCL"],
    }
    sets["oneMKL RNG"] = [corpus.path("oneMKL RNG")]
    if shaders := os.environ.get("SPIRV_SHADERS"):
        sets["SPIR-V shaders"] = [shaders]
    for name, arguments in sets.items():
        packing = cost([[KERNPRESS, "pack", *arguments, "-o", "set.kpa"]])
        shutil.rmtree("files", ignore_errors=True)
        files = [
            Path(file["path"]).read_bytes() for file in kernpress("extract", "set.kpa", "-ofiles")["files"]
        ]
        alone = sum(map(zstd_10 if files[0].startswith(b"\x03\x02\x23\x07") else zlib_base64, files))
        size = Path("set.kpa").stat().st_size
        row(name, len(files), sum(map(len, files)), alone, size, packing, *read_costs("set.kpa"))


def scale() -> None:
    """Small generated sources, to show how packing and opening grow with their number."""
    header("Entries", "Packing", "Opening")
    words, made = [f"v{index} = mad(v{index * 7 % 500}, k, {index});\n" for index in range(500)], 0
    Path("many").mkdir()
    for count in 25_000, 50_000, 100_000:
        for index in range(made, count):
            Path(f"many/{index}.cl").write_text("".join(random.Random(index).choices(words, k=8)))
        made = count
        row(count, cost([[KERNPRESS, "pack", "many", "-o", "many.kpa"]]), read_costs("many.kpa")[0])
