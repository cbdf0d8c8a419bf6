"""Rehearses the kit with no GPU.

First mocks draw every verdict from `frameworks.py`, and every answer from `run`. Then the real frameworks are
checked on the CPU.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import rehearse_questions
from build_kit import cuda_tool, gather
from measure import ROOT, output
from rehearse_questions import MOCKS, report

RELATIVE_RPATH = "$ORIGIN/../nvidia/lib"


@dataclass
class Case:
    title: str
    status: int
    expected: list[str]
    """Patterns that the output must hold."""
    faults: str = ""
    rpath: str = RELATIVE_RPATH
    """Where the mock CuPy looks for its kernels. `{site}` is the original's package directory."""
    arguments: list[str] = field(default_factory=lambda: ["--variants", "default"])
    search: str = ""
    """A further directory for LD_LIBRARY_PATH."""
    already_shrunk: bool = False
    linked: bool = False
    """Whether the library is a symbolic link to the system's, as some installers leave it."""


CASES = [
    Case(
        "a sound driver",
        0,
        [
            *(
                f"cupy +{variant} +passed"
                for variant in ("default", "keep", "trim", r"keep\+trim", "for", "12.0", "12.4")
            ),
            "cupy +13.4 +not applicable",
            "torch +default +not run: not installed",
            "Shrunk and loaded: libkernels.so",
            r"convolution( +[\d.]+){3}",
        ],
        arguments=[],
    ),
    Case("a wrong result", 1, ["FAILED: wrong result: float32 product, .*linear solve"], faults="miscompute"),
    Case("a crash", 1, ["FAILED: float32 product: signal 6"], faults="crash"),
    Case("a silent exit", 1, ["FAILED: float32 product: the process ended early"], faults="quit"),
    Case("PTX stands in", 1, ["FAILED: PTX stood in.*CUDA error 223"], faults="reject"),
    Case("PTX stands in, and the original needs it too", 1, ["PTX stood in"], faults="reject sort-needs-jit"),
    Case(
        "the original needs JIT", 0, ["partly proved: .*not ruled out for: sort\n"], faults="sort-needs-jit"
    ),
    Case("the original needs JIT to start", 0, ["partly proved: .*needs JIT too"], faults="start-needs-jit"),
    Case(
        "a driver with no compiler",
        0,
        ["Not run: sort: the original fails", "partly proved: .*probe .* does not load"],
        faults="no-compiler sort-needs-jit",
    ),
    Case("JIT cannot be turned off", 0, ["partly proved: .*in spite of"], faults="reject deaf"),
    Case("the original's result varies", 0, ["partly proved: .*not run: sort\n"], faults="sort-varies"),
    Case("the original is broken", 3, ["not run: the original fails: .*mock is broken"], faults="broken"),
    Case("there is no GPU", 3, ["cupy +default +not run: there is no NVIDIA GPU"], faults="no-gpu"),
    Case(
        "an absolute RPATH", 1, ["FAILED: the original was loaded: libkernels.so"], rpath="{site}/nvidia/lib"
    ),
    Case(
        "the copy finds another library of that name",
        1,
        ["FAILED: the copy was not loaded: libkernels.so"],
        rpath="$ORIGIN/../../original/nvidia/lib:{site}/../system",
    ),
    Case("LD_LIBRARY_PATH names the original", 0, ["default +passed"], search="{site}/nvidia/lib"),
    Case(
        "both load the system's library",
        3,
        ["outside its packages, which is not shrunk: libkernels.so", "no proof: the work loads no library"],
        search="{site}/../system",
    ),
    Case("nothing to gain", 3, ["no proof: shrink changed nothing"], already_shrunk=True),
    Case("the library is a link", 3, ["no proof: shrink changed nothing"], linked=True),
    Case("shrink fails", 1, ["FAILED: shrink failed"], arguments=["--variants", "keep", "--level", "99"]),
]


def build_mocks(scratch: Path) -> None:
    """Builds the driver, and in `system` a library with stored cubins and PTX."""
    for directory in "driver", "system":
        (scratch / directory).mkdir()
    driver = scratch / "driver/libcuda.so.1"
    output(["cc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", MOCKS / "mock_driver.c", "-o", driver])
    targets = ["-gencode=arch=compute_80,code=[sm_80,compute_80]", "-gencode=arch=compute_90,code=sm_90"]
    kernels = scratch / "kernels.o"
    source = ROOT / "tests/cuda/kernels.cu"
    output([cuda_tool("nvcc"), "-c", "-Xcompiler=-fPIC", "--no-compress", *targets, source, "-o", kernels])
    # It must pass for a library of CUDA 12. One from this nvcc would be left alone under `--cuda 12.0`.
    runtime = scratch / "driver/libcudart.so.12"
    output(["cc", "-shared", "-xc", "/dev/null", f"-Wl,-soname,{runtime.name}", "-o", runtime])
    libraries: list[str | Path] = ["-Wl,--no-as-needed", driver, runtime]
    output(["c++", "-shared", kernels, *libraries, "-o", scratch / "system/libkernels.so"])


def install_mock_cupy(case: Case, scratch: Path, site: Path) -> None:
    place = os.symlink if case.linked else shutil.copy
    shutil.copytree(scratch / "system", site / "nvidia/lib", copy_function=place)
    if case.already_shrunk:
        output([scratch / "kit/kernpress", "shrink", "--in-place", site])
    (site / "cupy").mkdir()
    shutil.copy(MOCKS / "mock_cupy.py", site / "cupy/__init__.py")
    search = [f"-L{scratch}/system", f"-Wl,--enable-new-dtags,-rpath,{case.rpath.format(site=site)}"]
    output(["cc", "-shared", *search, "-Wl,--no-as-needed", "-lkernels", "-o", site / "cupy/core.so"])
    for package in Path(sysconfig.get_path("purelib")).glob("numpy*"):
        (site / package.name).symlink_to(package)


def goes_as_expected(case: Case, scratch: Path) -> bool:
    site = scratch / "original"
    install_mock_cupy(case, scratch, site)
    library = site / "nvidia/lib/libkernels.so"
    before = library.read_bytes()
    with tempfile.TemporaryDirectory(dir=scratch) as temporary:
        search = [str(scratch / "driver"), case.search.format(site=site)]
        environment = os.environ | {
            "PYTHONPATH": str(site),
            "LD_LIBRARY_PATH": os.pathsep.join(filter(None, search)),
            "MOCK_FAULTS": case.faults,
            "TMPDIR": temporary,
        }
        command = [f"{scratch}/bare/bin/python", "-B", f"{scratch}/kit/frameworks.py", "--runs=2"]
        result = subprocess.run(
            command + case.arguments, env=environment, capture_output=True, text=True, check=False
        )
        faults = [f"it left {name} behind" for name in os.listdir(temporary)]
    if library.read_bytes() != before:
        faults.append("it changed the original")
    shutil.rmtree(site)
    faults += [f"its output lacks {text!r}" for text in case.expected if not re.search(text, result.stdout)]
    return report(f"frameworks.py, {case.title}", faults, result, case.status)


def rehearse_run(scratch: Path) -> list[bool]:
    """Whether each case of the kit's `run` goes as expected."""
    rehearse_questions.adapt_kit(scratch)
    site = scratch / "sound"
    install_mock_cupy(CASES[0], scratch, site)
    return [rehearse_questions.goes_as_expected(case, scratch, site) for case in rehearse_questions.CASES]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags are passed to frameworks.py.")
    parser.add_argument("--kernpress", type=Path, required=True, help="the program to shrink with")
    parser.add_argument("--mocks-only", action="store_true", help="leave out the real frameworks")
    arguments, kit_flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as directory:
        scratch = Path(directory).resolve()
        gather(scratch / "kit", arguments.kernpress.resolve())
        build_mocks(scratch)
        # A Python that sees the mock CuPy, and none of the real frameworks.
        output([sys.executable, "-m", "venv", "--without-pip", scratch / "bare"])
        as_expected = rehearse_run(scratch) + [goes_as_expected(case, scratch) for case in CASES]
        if not all(as_expected):
            return 1
        if arguments.mocks_only:
            return 0
        command = [sys.executable, "-B", f"{scratch}/kit/frameworks.py", "--cpu", "--level=1", *kit_flags]
        return subprocess.run(command, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
