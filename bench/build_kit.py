"""Gathers the GPU kit. It holds NVIDIA's libraries, so it is for your own use only."""

import gzip
import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import corpus
from measure import KERNPRESS, ROOT, kernpress, output

LIMIT = 60_000_000


def build(*selection: str) -> str:
    """Builds one program of the GPU crate, and returns its path."""
    cargo = ["cargo", "build", "--release", "--locked", "--message-format=json", "-p", "kernpress-gpu"]
    printed = output(["env", "-C", ROOT, *cargo, *selection])
    (program,) = (path for line in printed.splitlines() if (path := json.loads(line).get("executable")))
    return str(program)


def thrust_code_objects() -> list[bytes]:
    with tempfile.TemporaryDirectory() as directory:
        files = kernpress("extract", corpus.path("thrust"), "-o", Path(directory, "code"))["files"]
        return [Path(file["path"]).read_bytes() for file in files]


def add_data(kit: Path, name: str, parts: list[bytes]) -> None:
    command = ["zstd", "-q", "-12", "--long=27", "-o", str(kit / f"data/{name}.zst")]
    subprocess.run(command, input=b"".join(parts), check=True)


def cuda_tool(name: str) -> Path:
    return next(corpus.PEERS.glob(f"cuda/**/bin/{name}"))


def build_probe(directory: Path, scratch: Path) -> None:
    """Builds the kit's own CUDA library, with stored images, and puts the CUDA runtime beside it."""
    directory.mkdir()
    nvcc = cuda_tool("nvcc")
    runtime = next(corpus.PEERS.glob("cuda/**/libcudart.so.13"))
    objects = []
    for name, targets in (
        ("everywhere", "-arch=all-major"),
        ("elsewhere", "-gencode=arch=compute_75,code=sm_75"),
    ):
        objects.append(scratch / f"{name}.o")
        source = ROOT / f"bench/probe/{name}.cu"
        output([nvcc, "-c", "-Xcompiler=-fPIC", "--no-compress", targets, source, "-o", objects[-1]])
    output(["c++", "-shared", *objects, runtime, "-o", directory / "libprobe.so"])
    shutil.copy(runtime, directory)


def gather(kit: Path, program: Path) -> None:
    """`program` is kernpress."""
    with tempfile.TemporaryDirectory() as scratch:
        gather_scripts(kit, program)
        build_probe(kit / "probe", Path(scratch))
        build_module_loader(kit, program, Path(scratch))
    gather_decoder(kit)


def gather_scripts(kit: Path, program: Path) -> None:
    shutil.copytree(ROOT / "bench/kit", kit, ignore=shutil.ignore_patterns("__pycache__"))
    (kit / "data").mkdir()
    subprocess.run(["strip", program, "-o", kit / "kernpress"], check=True)
    image = "--image3=kind=ptx,sm=75,file=ptx_probe.ptx"
    options = ["--create=data/ptx_probe.fatbin", "--64", "--compress=false", image]
    subprocess.run([cuda_tool("fatbinary"), *options], cwd=kit, check=True)


def build_module_loader(kit: Path, program: Path, scratch: Path) -> None:
    nvcc = cuda_tool("nvcc")
    for command in (
        [nvcc, "-fatbin", "-arch=all-major", ROOT / "tests/cuda/kernels.cu", "-o", "kernels"],
        [program, "pack", "kernels", "--best", "-o", "kernels.kpa"],
        [program, "embed", "kernels.kpa", "--name", "kernels", "-o", "kernels.o"],
        [program, "sdk", "."],
        ["cc", "-I.", "-Iinclude", ROOT / "examples/module/load.c", "kernels.o", "lib/libkernpress.a"],
    ):
        subprocess.run([str(word) for word in command], cwd=scratch, check=True, stdout=subprocess.DEVNULL)
    shutil.copy(scratch / "a.out", kit / "load-module")


def gather_decoder(kit: Path) -> None:
    (kit / "lib").mkdir()
    programs = {"shader-tests": build("--test=shaders"), "measure": build("--example=measure")}
    for name, program in programs.items():
        subprocess.run(["strip", program, "-o", kit / name], check=True)
    # NVIDIA's Vulkan driver needs the EGL loader too, and bare machines have neither.
    for loader in "libvulkan.so.1", "libEGL.so.1", "libGLdispatch.so.0":
        shutil.copy(f"/usr/lib/x86_64-linux-gnu/{loader}", kit / "lib")
    shutil.copy(corpus.path("nvCOMP"), kit / "lib")

    add_data(kit, "GPU code", thrust_code_objects())
    tables = sorted(corpus.package("unicode-data").glob("usr/share/unicode/**/*.txt"))
    headers = sorted(Path("/usr/lib/llvm-22/lib/clang/22/include").glob("*.h"))
    words = gzip.decompress(corpus.path("dictionary").read_bytes())
    add_data(kit, "text", [words, *(path.read_bytes() for path in tables + headers)])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        gather(Path(directory, "gpu-kit"), KERNPRESS)
        archive = Path(shutil.make_archive(str(ROOT / "target/gpu-kit"), "gztar", directory, "gpu-kit"))
    print(f"{archive}: {archive.stat().st_size:,} bytes")
    if archive.stat().st_size > LIMIT:
        raise SystemExit(f"that is over the limit of {LIMIT:,}")
