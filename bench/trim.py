"""What `--trim` saves on real wheels. cuobjdump and nvdisasm check each result."""

import hashlib
import json
import re
import struct
import tempfile
import zipfile
from pathlib import Path

import corpus
import cuobjdump
from measure import KERNPRESS, header, output, row, usage

WHEELS = [
    "nvidia-nccl-cu12==2.32.3",
    "bitsandbytes==0.50.2",
    "libcuvs-cu13==26.10.0",
    "onnxruntime-gpu==1.32.0",
    "torch==2.16.0",
]
KINDS = "curand_tables", "relocatable_cubins", "duplicate_cubins"
# nvdisasm takes about a second for each megabyte, so only so many of a library's changed cubins are given to it.
DISASSEMBLED = 24


def data_of(image: bytes) -> slice:
    """Where a cubin has the initial values of its variables."""
    if not image.startswith(b"\x7fELF"):
        return slice(0, 0)
    table, count, names_index = struct.unpack_from("<40xQ12xHH", image)
    sections = [struct.unpack_from("<I20xQQ", image, table + 64 * index) for index in range(count)]
    names = sections[names_index][1]
    for name, offset, size in sections:
        if image.startswith(b".nv.global.init\0", names + name):
            return slice(offset, offset + size)
    return slice(0, 0)


def digest_without_data(path: Path) -> bytes:
    image = path.read_bytes()
    data = data_of(image)
    return hashlib.sha256(image[: data.start] + image[data.stop :]).digest()


def require_same_code(old: Path, new: Path) -> None:
    """nvdisasm must print the same code, and no instruction may name the slot of a table that is now zeros."""
    nvdisasm = next(corpus.PEERS.glob("cuda/**/bin/nvdisasm"))
    code = output([nvdisasm, "-c", new])
    if code != output([nvdisasm, "-c", old]):
        raise SystemExit(f"{new.name}: nvdisasm prints other code")
    image = new.read_bytes()
    symbols = output(["readelf", "-sW", new])
    slots = re.findall(
        r"^(\w{16}) .* (precalc_xorwow\w+|mrg32k3a\w+)", output(["readelf", "-rW", new]), re.MULTILINE
    )
    for slot, table in slots:
        start, size = re.findall(rf": (\w+) +(\w+) OBJECT .* {table}$", symbols, re.MULTILINE)[0]
        is_zeros = not any(image[data_of(image)][int(start, 16) :][: int(size, 0)])
        spellings = [hex(int(slot, 16))] + (["RZ", "URZ"] if int(slot, 16) == 0 else [])
        if is_zeros and any(f"c[0x4][{offset}]" in code.replace("] [", "][") for offset in spellings):
            raise SystemExit(f"{new.name}: {table} is read, but is zeros")


def check_library(original: Path, trimmed: Path) -> None:
    """Each image that stays must be one of the original's, but for its variables."""
    with tempfile.TemporaryDirectory(dir=".") as before, tempfile.TemporaryDirectory(dir=".") as after:
        reader = cuobjdump.extract_with_first_reader(original, Path(before))
        if not cuobjdump.extract(reader, trimmed, Path(after)):
            raise SystemExit(f"{trimmed.name}: cuobjdump does not read it")
        originals = {digest_without_data(path): path for path in Path(before).iterdir()}
        unchanged = set(cuobjdump.digests(Path(before)))
        changed = []
        for path in sorted(Path(after).iterdir(), key=lambda path: path.stat().st_size):
            if hashlib.sha256(path.read_bytes()).digest() not in unchanged:
                if (old := originals.get(digest_without_data(path))) is None:
                    raise SystemExit(f"{path.name}: it is none of the original's")
                changed.append((old, path))
        smaller_half = changed[: (len(changed) + 1) // 2]
        for old, new in smaller_half[:: len(smaller_half) // DISASSEMBLED + 1]:
            require_same_code(old, new)


def trim_all() -> None:
    header(
        "Wheel",
        "Download",
        "After",
        "Installed",
        "After",
        "Tables",
        "Relocatable",
        "Duplicates",
        "CPU time, memory",
    )
    for name in WHEELS:
        original, trimmed = corpus.wheel(name), Path("trimmed.whl")
        used = usage([KERNPRESS, "shrink", original, "-o", trimmed, "--trim", "--json"])
        report = json.loads(used.printed)
        if any(verdict["status"] != "unchanged" or verdict["raised_to"] for verdict in report["verdicts"]):
            raise SystemExit(f"{name}: a GPU is worse off")
        output([KERNPRESS, "verify", trimmed, "--against", original, "--trim"])
        with zipfile.ZipFile(trimmed) as archive:
            for file in report["files"]:
                if any(file["trimmed"].values()):
                    member = Path(archive.extract(file["path"], "members"))
                    check_library(original.parent / file["path"], member)
                    member.unlink()
        sizes = (
            report[f"{size}_{when}"] for size in ("bytes", "installed_bytes") for when in ("before", "after")
        )
        row(name.replace("==", " "), *sizes, *(report["trimmed"][kind] for kind in KINDS), used)
