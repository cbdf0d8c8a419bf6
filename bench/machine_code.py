"""`pack` on machine code."""

import shutil
from pathlib import Path

import corpus
from bundler import TARGET
from measure import KERNPRESS, cost, header, output, race, row, usage
from pack import read_costs
from shrink import LLVM, bundling_flags


def archives() -> None:
    header(
        "Input", "Archive", "One level-20 bundle", "Ratio", "Packing", "Slowest cold read", "LLVM unbundles"
    )
    for name in "generator", "thrust", "cub":
        packing = cost([[KERNPRESS, "pack", corpus.path(name), "--best", "-o", "code.kpa"]])
        bundling = [LLVM, *bundling_flags(corpus.path(name))[0], "-compress", "-output=theirs"]
        output([*bundling, "-compression-level=20"])
        solid = Path("theirs").stat().st_size
        output(bundling)
        unbundling = race(
            5, [[LLVM, "-type=o", "-unbundle", f"-targets={TARGET}", "-input=theirs", "-output=one"]]
        )
        size, unbundled = Path("code.kpa").stat().st_size, f"{unbundling[0].seconds * 1000:.0f} ms"
        row(name, size, solid, f"{size / solid:.3f}", packing, read_costs("code.kpa")[1], unbundled)
    output(["objcopy", "-O", "binary", "-j", ".nv_fatbin", corpus.path("cuRAND 13"), "fatbins"])
    packing = cost([[KERNPRESS, "pack", "fatbins", "--best", "-o", "code.kpa"]])
    row(
        "cuRAND 13's `.nv_fatbin`",
        Path("code.kpa").stat().st_size,
        "",
        "",
        packing,
        read_costs("code.kpa")[1],
        "",
    )


def loose_cubins() -> None:
    """FlashInfer's cubins."""
    header("Files", "Plain", "Program", "Archive", "CPU time, memory", "Slowest cold read")
    root = corpus.package(corpus.FLASHINFER) / "flashinfer_cubin/cubins"
    cubins = sorted(root.rglob("*.cubin"), key=str)
    for files in cubins[:2500], cubins:
        shutil.rmtree("cubins", ignore_errors=True)
        for file in files:
            link = Path("cubins", file.relative_to(root))
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(file)
        plain = sum(file.stat().st_size for file in files)
        for command in "pack", "pack --best":
            packing = usage([KERNPRESS, *command.split(), "cubins", "-o", "cubins.kpa"])
            size = Path("cubins.kpa").stat().st_size
            row(len(files), plain, f"`{command}`", size, packing, read_costs("cubins.kpa")[1])


def large_kernels() -> None:
    """Blender's kernels, which it ships as one zstd frame each."""
    Path("kernels").mkdir()
    shipped = list(corpus.package(corpus.BLENDER).glob("**/cycles/lib/*.zst"))
    for path in shipped:
        output(["zstd", "-qd", path, "-o", Path("kernels", path.stem)])
    header("Files", "Plain", "As shipped", "Archive", "CPU time, memory", "Slowest cold read")
    packing = usage([KERNPRESS, "pack", "kernels", "-o", "k.kpa"])
    output([KERNPRESS, "extract", "k.kpa", "-o", "read"])
    output(["diff", "-r", "kernels", "read"])
    plain, compressed = (
        sum(path.stat().st_size for path in paths) for paths in (Path("read").iterdir(), shipped)
    )
    row(len(shipped), plain, compressed, Path("k.kpa").stat().st_size, packing, read_costs("k.kpa")[1])
