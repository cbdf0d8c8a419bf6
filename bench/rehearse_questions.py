"""Rehearses the kit's `run` with no GPU: on mocks of the CUDA driver, its runtime and nvCOMP, and on lavapipe."""

import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from build_kit import add_data
from measure import ROOT, output

MOCKS = ROOT / "bench/rehearsal"
LAVAPIPE = "/usr/share/vulkan/icd.d/lvp_icd.x86_64.json"


@dataclass
class Case:
    title: str
    arguments: str
    status: int
    expected: list[str]
    """Patterns that the output must hold, in this order."""
    faults: str = ""
    vulkan_driver: str = LAVAPIPE


CASES = [
    Case(
        "every question",
        "",
        3,
        [
            r"--cuda 13.4: .*not judged",
            "libnvcomp.so.6 with --cuda 12.4 --keep sm_90: right",
            "Answer 1.*: yes, in all 13 shrunk copies that ran\n",
            "Answer 2.*: the same as .* gives 209 and 209, and the other kernels still run",
            "every byte is right",
            "Answer 3.*: not answered: nothing failed, but the Vulkan driver runs on the CPU",
            r"nvCOMP +[\d.]+",
            "Answer 4.*: not answered: nothing failed",
        ],
    ),
    Case("two questions", "--only 2 1", 0, ["Answer 1.*: yes", "Answer 2.*: the same"]),
    Case(
        "a wrong result",
        "--only 1",
        1,
        ["no flags: wrong values", "Answer 1.*: NO: (?=.*libprobe)(?=.*libnvcomp)(?=.*cupy)"],
        faults="miscompute",
    ),
    Case("a refused cubin", "--only 1", 1, ["no flags: error 209", "Answer 1.*: NO"], faults="reject"),
    Case("a crash", "--only 1 2", 1, ["Answer 1.*: NO", "Answer 2.*: FAILED.*status -6"], faults="crash"),
    Case("a silent exit", "--only 1", 1, ["no flags: the process ended early"], faults="quit"),
    Case(
        "an empty fatbin gives another status",
        "--only 2",
        1,
        [r"Answer 2.*: NOT .*a launch \(LAZY\) gives 200, not 209.*\(EAGER\)"],
        faults="picky",
    ),
    Case(
        "the driver hangs",
        "--only 1 2 --minutes 0.2",
        3,
        ["Answer 1.*: not answered.*no time to finish", "Answer 2.*: not answered: no time"],
        faults="hang",
    ),
    Case(
        "there is no GPU", "--only 1 2", 3, ["Answer 1.*no NVIDIA GPU", "Answer 2.*no NVIDIA GPU"], "no-gpu"
    ),
    Case("Vulkan has no driver", "--only 3 4", 1, ["Answer 3.*: FAILED", "Answer 4.*: FAILED"], "", "/none"),
]


def adapt_kit(scratch: Path) -> None:
    """Puts the mock runtime beside the mock driver, and gives the kit the mock nvCOMP and less data."""
    kit, driver = scratch / "kit", scratch / "driver/libcuda.so.1"
    runtime = scratch / "driver/libcudart.so.13"
    # The real runtime gives its symbols a version, which is its name. The mock driver has some of the same names.
    naming = f"-Wl,-soname,{runtime.name},--default-symver"
    output(["cc", "-shared", "-fPIC", naming, MOCKS / "mock_runtime.c", driver, "-o", runtime])
    parts: list[str | Path] = [MOCKS / "mock_nvcomp.c", scratch / "kernels.o", driver, "-lzstd", "-lstdc++"]
    output(["cc", "-shared", "-fPIC", *parts, "-o", kit / "lib/libnvcomp.so.6"])
    for data in kit.glob("data/*.zst"):
        data.unlink()
    # Just enough for one frame of the largest kind.
    add_data(kit, "numbers", [b"%d\n" % number for number in range(1_300_000)])


def report(title: str, faults: list[str], result: subprocess.CompletedProcess[str], status: int) -> bool:
    """Says how a case went, which should have exited with `status`. Returns whether all was as expected."""
    if result.returncode != status:
        faults = [*faults, f"it exited with {result.returncode}, not {status}"]
    print(f"{title}: {'; '.join(faults) or 'as expected'}", flush=True)
    if faults:
        print(result.stdout + result.stderr)
    return not faults


def goes_as_expected(case: Case, scratch: Path, site: Path) -> bool:
    """`site` holds the mock CuPy."""
    with tempfile.TemporaryDirectory(dir=scratch) as temporary:
        environment = os.environ | {
            "PATH": f"{scratch}/bare/bin:{os.environ['PATH']}",
            "PYTHONPATH": str(site),
            "LD_LIBRARY_PATH": str(scratch / "driver"),
            "MOCK_FAULTS": case.faults,
            "TMPDIR": temporary,
            "VK_ICD_FILENAMES": case.vulkan_driver,
        }
        command = [f"{scratch}/kit/run", "--megabytes=1", *case.arguments.split()]
        result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        faults = [f"it left {name} behind" for name in os.listdir(temporary)]
    rest = result.stdout
    for pattern in case.expected:
        if match := re.search(pattern, rest):
            rest = rest[match.end() :]
        else:
            faults.append(f"its output lacks {pattern!r}")
    return report(f"run, {case.title}", faults, result, case.status)
