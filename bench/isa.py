"""What Mesa's compiler for AMD's GPUs makes of the decoder's kernels. It needs no GPU, and times nothing."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import debian_testing
from measure import KERNPRESS, header, output, row

GPUS = ["navi21", "navi31", "gfx1201"]
# In the order in which they are compiled, after wgpu's own.
KERNELS = ["tables", "sequences", "wide sequences", "literals", "scan", "resolve", "judge", "place"]
KERNELS += ["copy", "expand", "fetch", "pack", "report"]
FIGURES = ["VGPRs", "Scratch size", "LDS size", "Subgroups per SIMD", "Instructions"]


@dataclass
class Compiled:
    lines: list[str]
    figures: dict[str, int]


def compile_kernels(gpu: str) -> dict[str, Compiled]:
    """The driver runs over a stand-in for the kernel's, so it can only compile.

    A missing dictionary ends the program just after that, before the driver compiles shaders of its own.
    """
    root = debian_testing.with_dependencies("mesa-vulkan-drivers", "mesa-drm-shim", "libvulkan1")
    libraries = root / "usr/lib/x86_64-linux-gnu"
    Path("text").write_text("kernpress " * 1000)
    output(["zstd", "-qf", "text"])
    settings = {
        "VK_DRIVER_FILES": str(root / "usr/share/vulkan/icd.d/radeon_icd.json"),
        "AMDGPU_GPU_ID": gpu,
        "RADV_DEBUG": "asm,cs,shaderstats",
        "MESA_SHADER_CACHE_DISABLE": "1",
    }
    # That release's libraries need its own dynamic linker.
    linker = [f"{libraries}/ld-linux-x86-64.so.2", "--library-path", f"{libraries}"]
    command = [*linker, "--preload", f"{libraries}/libamdgpu_noop_drm_shim.so"]
    command += [f"{KERNPRESS}", "unzstd", "text.zst", "-o", "out", "-D", "missing"]
    result = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True, check=False)
    shaders = result.stderr.split("disasm:\n")[1:]
    if len(shaders) < len(KERNELS):
        raise SystemExit(f"{gpu}: the driver compiled too few shaders:\n{result.stderr[-2000:]}")
    compiled = {}
    for name, text in zip(KERNELS, shaders[-len(KERNELS) :], strict=True):
        code, statistics = text.split("*** SHADER STATS ***")[:2]
        figures = {
            figure: int(re.findall(rf"^{figure}: (\d+)", statistics, re.MULTILINE)[0]) for figure in FIGURES
        }
        compiled[name] = Compiled(code.splitlines(), figures)
    return compiled


def last_loop(lines: list[str]) -> list[str]:
    """The instructions from the target of the last backward branch up to that branch."""
    labels: dict[str, int] = {}
    loop: list[str] = []
    for at, line in enumerate(lines):
        if line.startswith("BB"):
            labels[line.rstrip(":")] = at
        elif (branch := re.match(r"\ts_c?branch\w* (BB\d+)", line)) and branch[1] in labels:
            loop = lines[labels[branch[1]] : at + 1]
    # `s_delay_alu` is a hint to the scheduler, and takes no step of its own.
    return [line.split()[0] for line in loop if line.startswith("\t") and "s_delay_alu" not in line]


def print_targets(compiled: list[dict[str, Compiled]]) -> None:
    def most(figure: str) -> str:
        return " / ".join(str(max(kernel.figures[figure] for kernel in gpu.values())) for gpu in compiled)

    header("Figure", " / ".join(GPUS), "Target for navi31")
    row("Registers in any kernel", most("VGPRs"), 96)
    row("Scratch in any kernel", most("Scratch size"), 0)
    row("Instructions in any kernel", most("Instructions"), 1200)
    for name in "sequences", "wide sequences":
        loops = [last_loop(gpu[name].lines) for gpu in compiled]
        branches = " / ".join(str(sum("branch" in instruction for instruction in loop)) for loop in loops)
        row(f"The loop of `{name}`: instructions", " / ".join(str(len(loop)) for loop in loops), 130)
        row(f"The loop of `{name}`: branches", branches, 1)


def machine_code() -> None:
    compiled = [compile_kernels(gpu) for gpu in GPUS]
    print_targets(compiled)
    print()
    header("Kernel", "Registers", "Scratch", "Workgroup memory", "Waves per SIMD", "Instructions")
    for name in KERNELS:
        row(name, *(" / ".join(str(gpu[name].figures[figure]) for gpu in compiled) for figure in FIGURES))
