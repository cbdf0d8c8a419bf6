"""The jobs of the suite `sweep`: each command, each way to call it, and what a user would run instead."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import corpus
import hip_corpus
from bundler import input_size
from measure import kernpress, output
from shrink import LLVM, bundling_flags


@dataclass
class Inputs:
    """No setting was chosen by any of these."""

    size: str
    cuda_wheel: str
    cuda_library: str
    hip_library: str


INPUTS = [
    Inputs("small", "nvidia-nvtiff-cu12==0.9.0.86", "**/libnvtiff.so.*", "cub 5.0"),
    Inputs("large", "nvidia-cudss-cu13==1.0.0.35", "**/libcudss.so.*", "ONNX Runtime"),
]


@dataclass
class Job:
    """Shell commands, but for the Python. Each may write into the directory `out`."""

    name: str
    peer_name: str
    peer: str
    program: str = ""
    python: str = ""
    rust: str = ""
    c: str = ""


def inspecting(name: str, path: str, peer_name: str, peer: str) -> Job:
    command = f"inspect {path}"
    return Job(f"`inspect`, {name}", peer_name, peer, f"kernpress {command}", f"inspect('{path}')", command)


def from_to(name: str, command: str, source: str, peer_name: str, peer: str) -> Job:
    program = f"kernpress {command} {source} -o out/own"
    return Job(name, peer_name, peer, program, rust=f"{command} {source} out/own")


def on_cuda(inputs: Inputs) -> Iterator[Job]:
    wheel = corpus.wheel(inputs.cuda_wheel)
    Path(wheel.name).symlink_to(wheel)
    Path("cuda.so").symlink_to(next(wheel.parent.glob(inputs.cuda_library)))
    listing = "cuobjdump -lelf -lptx cuda.so"
    yield inspecting("CUDA", "cuda.so", "cuobjdump", listing)
    for flag in "kernels", "sections":
        program, python = f"kernpress inspect cuda.so --{flag}", f"inspect('cuda.so', {flag}=True)"
        yield Job(f"`inspect --{flag}`", "cubloaty", "cubloaty cuda.so", program, python)
    extracting = "cd out; cuobjdump -xelf all -xptx all ../cuda.so"
    yield from_to("`extract`, CUDA", "extract", "cuda.so", "cuobjdump", extracting)
    diff = "diff cuda.so cuda.so"
    yield Job("`diff`", "cubloaty, once", "cubloaty cuda.so", f"kernpress {diff}", rust=diff)

    verify = f"verify {wheel.name}"
    checking = f"unzip -q {wheel.name} -d out; cd out; cuobjdump -xelf all -xptx all ../cuda.so"
    yield Job("`verify`, a wheel", "unzip, cuobjdump", checking, f"kernpress {verify}", rust=verify)
    repacking = f"wheel unpack {wheel.name} -d out; wheel pack out/*/ -d out"
    shrinking = f"kernpress shrink {wheel.name} -o out/own.whl --for L4"
    python = f"shrink('{wheel.name}', 'out/own.whl', for_='L4')"
    yield Job("`shrink --for`, a wheel", "wheel unpack, pack", repacking, shrinking, python)
    # The parts together hold about as much as the wheel, so the peer packs it once.
    splitting = from_to("`split`", "split", wheel.name, "wheel unpack, pack", repacking)
    splitting.python = f"split('{wheel.name}', 'out/own')"
    yield splitting


def on_hip(inputs: Inputs) -> Iterator[Job]:
    output(["cp", hip_corpus.path(inputs.hip_library), "hip.so"])
    bundles = bundling_flags(Path("hip.so"))
    yield inspecting("HIP", "hip.so", "llvm-readobj", "llvm-readobj-22 --offloading hip.so")
    extracting = "cd out; ln -s ../hip.so; llvm-objdump-22 --offloading hip.so"
    yield from_to("`extract`, HIP", "extract", "hip.so", "llvm-objdump", extracting)
    bundling = "; ".join(f"{LLVM} {shlex.join(flags)} -compress -output=out/b" for flags in bundles)
    shrinking = from_to("`shrink`, HIP", "shrink", "hip.so", "LLVM's bundler", bundling)
    shrinking.program += " --rocm 6.2"
    shrinking.python = "shrink('hip.so', 'out/own', rocm='6.2')"
    yield shrinking
    kernpress("shrink", "hip.so", "-o", "small.so", "--rocm", "6.2")
    output(["zstd", "-q", "--long", "hip.so"])
    yield from_to("`expand`", "expand", "small.so", "zstd, sync", "zstd -qd hip.so.zst -o out/a; sync out/a")

    largest = max(bundles, key=input_size)
    output([LLVM, *largest, "-compress", "-output=theirs"])
    target = next(flag for flag in largest if flag.startswith("-targets=")).split(",")[-1]
    for name, flags in {
        "-compress": f"{shlex.join(largest)} -compress -output=out/b",
        "-unbundle": f"-type=o -unbundle -targets={target} -input=theirs -output=out/one",
        "-list": "-type=o -list -input=theirs",
    }.items():
        yield Job(
            f"The bundler's `{name}`", "LLVM's bundler", f"{LLVM} {flags}", f"kernpress-bundler {flags}"
        )


def on_archives() -> Iterator[Job]:
    kernpress("extract", "cuda.so", "--gpu", "sm_90", "-o", "kernels")
    compressing = "tar -c kernels | zstd -q -19 -T0 -o out/own.tar.zst"
    packing = from_to("`pack`", "pack", "kernels", "tar, zstd -19", compressing)
    packing.python = "pack('kernels', 'out/own')"
    yield packing
    kernpress("pack", "kernels", "-o", "k.kpa")
    output(["bash", "-c", "tar -c kernels | zstd -q -12 -T0 -o k.tar.zst"])
    yield Job(
        "`list`",
        "tar, zstd",
        "tar -tf k.tar.zst",
        "kernpress list k.kpa",
        "Archive('k.kpa').entries()",
        "list k.kpa",
    )
    yield from_to("`extract`, an archive", "extract", "k.kpa", "tar, zstd", "tar -xf k.tar.zst -C out")
    yield Job(
        "Reading every entry",
        "zstd",
        "zstd -qt k.tar.zst",
        program="kernpress verify k.kpa",
        python="sum(1 for _ in Archive('k.kpa').read_all())",
        rust="read k.kpa",
        c="k.kpa",
    )
    embedding = "kernpress embed k.kpa --name kernels"
    yield Job(
        "`embed`, as C", "xxd", "xxd -i k.kpa out/k.c", f"{embedding} -o out/k.c", rust="embed k.kpa out/k.c"
    )
    linking = "ld -r -b binary k.kpa -o out/k.o"
    yield Job("`embed --no-verify`, as an object", "ld", linking, f"{embedding} --no-verify -o out/k.o")


def all_jobs(inputs: Inputs) -> Iterator[Job]:
    """It prepares each job's files in the current directory."""
    yield from on_cuda(inputs)
    yield from on_hip(inputs)
    yield from on_archives()
