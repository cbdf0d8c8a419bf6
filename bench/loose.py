"""rocBLAS's loose code objects: wrapped, and pruned to one GPU. The peer compresses each with LLVM's bundler."""

import shutil
from pathlib import Path

import debian_testing
from measure import KERNPRESS, Command, header, kernpress, output, row, usage
from shrink import LLVM

ONE_GPU = ["--keep", "gfx1100", "--delete-files"]


def loose_bytes(tree: Path) -> int:
    return sum(file["bytes"] for file in kernpress("inspect", tree)["files"] if file["loose"])


def with_llvm(tree: Path) -> None:
    total, seconds = 0, 0.0
    for file in kernpress("inspect", tree)["files"]:
        targets = f"-targets=host-x86_64-unknown-linux-gnu,hipv4-amdgcn-amd-amdhsa--{file['rows'][0]['name']}"
        inputs = ["-input=/dev/null", f"-input={tree / file['path']}"]
        command: Command = [
            LLVM,
            "-type=o",
            "-bundle-align=4096",
            "-compress",
            targets,
            *inputs,
            "-output=one",
        ]
        seconds += usage(command).cpu_seconds
        total += Path("one").stat().st_size
    row("LLVM 22's bundler, on each file", total, f"{seconds:.1f} s")


def rocblas() -> None:
    tree = debian_testing.unpacked("librocblas4")
    library = next(tree.glob("usr/lib/*/rocblas"))
    header("Loose code", "Bytes", "CPU time, peak memory")
    row("As shipped", loose_bytes(library), "")
    with_llvm(library)
    for flags in (["--wrap-code-objects"], ["--wrap-code-objects", "--best"]):
        used = usage([KERNPRESS, "shrink", library, "-o", "out", *flags])
        output([KERNPRESS, "verify", "out", "--against", library])
        row(f"`{' '.join(flags)}`", loose_bytes(Path("out")), used)
        shutil.rmtree("out")
    print()
    flags = [*ONE_GPU, "--wrap-code-objects", "--strip-debug", "--rocm", "6.2"]
    used = usage([KERNPRESS, "shrink", tree, "-o", "out", *flags])
    output([KERNPRESS, "verify", "out", "--against", tree, *ONE_GPU])
    header("Whole tree", "Bytes", "CPU time, peak memory")
    row("As shipped", kernpress("inspect", tree)["bytes"], "")
    row(f"`{' '.join(flags)}`", kernpress("inspect", "out")["bytes"], used)
