"""A PyTorch environment, an image of it and a ROCm tree, each shrunk for one GPU and then used."""

import base64
import csv
import hashlib
import re
import shutil
import sys
from pathlib import Path

import corpus
from measure import KERNPRESS, ROOT, Command, cost, header, kernpress, output, row

FLAGS = ["--for", "L4", "--trim", "--strip"]
PACKAGES = ["torch==2.16.0", "numpy"]
UV = "uv==0.14.0"
COMPUTATION = (
    "import torch; torch.manual_seed(1); a = torch.randn(300, 300); print((a @ a).relu().sum().item())"
)
PAGE = 4096
ROCM_PACKAGES = ["librocrand1", "librocsparse0"]


def size(tree: Path) -> int:
    return sum(path.stat().st_size for path in tree.rglob("*") if path.is_file() and not path.is_symlink())


def layer(tree: Path) -> Command:
    return ["bash", "-o", "pipefail", "-c", 'tar -c "$0" | zstd -3 -T0 -qfo layer.tar.zst', tree]


def layer_size(tree: Path) -> int:
    output(layer(tree))
    return Path("layer.tar.zst").stat().st_size


def wrong_records(tree: Path) -> set[str]:
    """The files that do not match their RECORD. Debian patches some of pip's own."""
    wrong = set()
    for record in tree.glob("lib/*/site-packages/*.dist-info/RECORD"):
        for name, digest, length in csv.reader(record.read_text().splitlines()):
            content = (record.parent.parent / name).read_bytes()
            own = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
            if digest and (digest, int(length)) != (f"sha256={own}", len(content)):
                wrong.add(name)
    return wrong


def sections(path: Path) -> set[str]:
    return set(re.findall(r"^ +\[ *\d+\] (\.\S+)", output(["readelf", "-SW", path]), re.MULTILINE))


def beside_gnu_strip(tree: Path) -> None:
    """Each library and program must keep the sections that GNU strip keeps."""
    output([KERNPRESS, "shrink", tree, "-o", "stripped", "--strip"])
    report = kernpress("shrink", tree, "--dry-run", "--strip")
    count, gnu = 0, 0
    for path in sorted(path for path in tree.rglob("*") if path.is_file() and not path.is_symlink()):
        with path.open("rb") as file:
            head = file.read(20)
        # ELF's magic, and then a program or a library for x86-64.
        if head[:4] == b"\x7fELF" and head[16:] in (b"\2\0\x3e\0", b"\3\0\x3e\0"):
            output(["strip", "--strip-unneeded", path, "-o", "gnu"])
            own = "stripped" / path.relative_to(tree)
            saved = max(path.stat().st_size - Path("gnu").stat().st_size, 0)
            # patchelf leaves symbols between two segments, where only whole pages can go.
            is_left = saved < 2 * PAGE and own.stat().st_size == path.stat().st_size
            if not is_left and (difference := sections(Path("gnu")) ^ sections(own)):
                raise SystemExit(f"{path}: only one of the two has {difference}")
            count += 1
            gnu += saved
    shutil.rmtree("stripped")
    header("Libraries and programs", "`--strip` removes", "GNU strip removes")
    row(count, report["stripped_bytes"], gnu)


def environment(original: Path, tree: Path) -> None:
    python = tree / "bin/python"
    result = output([python, "-B", "-c", COMPUTATION])
    output(["sync"])
    peer = cost([layer(tree)])
    header("Environment", "Installed", "As a zstd layer", "Time, memory")
    row(
        "As installed; the time is that of tar and zstd",
        size(tree),
        Path("layer.tar.zst").stat().st_size,
        peer,
    )
    output(["sync"])
    own = cost([[KERNPRESS, "shrink", "--in-place", tree, *FLAGS]])
    row(f"`{' '.join(FLAGS)}`", size(tree), layer_size(tree), own)
    output([KERNPRESS, "verify", tree, "--against", original, *FLAGS])
    if wrong := wrong_records(tree) - wrong_records(original):
        raise SystemExit(f"a RECORD is wrong about {wrong}")
    output([python, "-B", "-m", "pip", "check"])
    if output([python, "-B", "-c", COMPUTATION]) != result:
        raise SystemExit("PyTorch computes another result")


def image(original: Path, expected: Path) -> None:
    output(["umoci", "init", "--layout", "layout"])
    output(["umoci", "new", "--image", "layout:torch"])
    output(["umoci", "insert", "--rootless", "--image", "layout:torch", original, "/opt/venv"])
    before = size(Path("layout"))
    own = cost([[KERNPRESS, "shrink", "--in-place", "layout", *FLAGS]])
    header("Image", "Before", "After", "Time, memory")
    row("One gzip layer", before, size(Path("layout")), own)
    output(["umoci", "unpack", "--rootless", "--image", "layout:torch", "bundle"])
    output(["diff", "-r", "--no-dereference", "bundle/rootfs/opt/venv", expected])
    shutil.rmtree("bundle")


def uninstall(tree: Path) -> None:
    output([sys.executable, "-m", "pip", "install", "-q", "--target", "tools", UV])
    output(
        ["tools/bin/uv", "pip", "uninstall", "--python", tree / "bin/python", "torch", "nvidia-nvshmem-cu13"]
    )
    if left := [*tree.glob("lib/*/site-packages/torch"), *tree.glob("**/libnvshmem*")]:
        raise SystemExit(f"uv has left {left}")


def rocm() -> None:
    for name in ROCM_PACKAGES:
        shutil.copytree(corpus.package(name) / "usr", "rocm", symlinks=True, dirs_exist_ok=True)
    flags = ["--for", "RX 6800", "--strip"]
    own = cost([[KERNPRESS, "shrink", "rocm", "-o", "small", *flags]])
    for name in "rocRAND", "rocSPARSE":
        libraries = [next(Path(tree).rglob(corpus.path(name).name)) for tree in ("rocm", "small")]
        loaded = [
            sorted(output([ROOT / "tests/hip/load", "gfx1030", path]).splitlines()) for path in libraries
        ]
        # The code objects have lost their debug sections, so only the kernels can be compared.
        if len({tuple(line for line in lines if "kernels" in line) for lines in loaded}) != 1:
            raise SystemExit(f"HIP loads other kernels from {name}")
    header("ROCm tree", "Before", "After", "Time, memory")
    row("`--for 'RX 6800' --strip`", size(Path("rocm")), size(Path("small")), own)


def for_one_gpu() -> None:
    original, tree = Path("original"), Path("env")
    output([sys.executable, "-m", "venv", tree])
    output([tree / "bin/pip", "install", "-q", *PACKAGES])
    output(["cp", "-a", tree, original])
    environment(original, tree)
    print()
    image(original, tree)
    uninstall(tree)
    print()
    beside_gnu_strip(original)
    print()
    rocm()
