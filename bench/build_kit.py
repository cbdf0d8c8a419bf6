"""Gathers the GPU kit. It holds NVIDIA's libraries, so it is for your own use only."""

import gzip
import shutil
import subprocess
import tempfile
from pathlib import Path

import corpus
from earlier import EARLIER, unpack_source
from gpu_crate import build, thrust_code_objects
from measure import KERNPRESS, ROOT

LIMIT = 60_000_000
EARLIER_CHOICES = f"""pub const DEFAULT: &str = "{EARLIER}";
pub const OTHERS: &[(&str, fn(&mut kernpress_gpu::Options))] = &[];
"""


def add_data(kit: Path, name: str, parts: list[bytes]) -> None:
    command = ["zstd", "-q", "-12", "--long=27", "-o", str(kit / f"data/{name}.zst")]
    subprocess.run(command, input=b"".join(parts), check=True)


def cuda_tool(name: str) -> Path:
    return next(corpus.PEERS.glob(f"cuda/**/bin/{name}"))


def build_earlier_measure(source: Path) -> str:
    """Today's benchmark, with the last release's decoder."""
    source.mkdir()
    unpack_source(source)
    examples = source / "crates/gpu/examples"
    (examples / "measure.rs").unlink()
    shutil.copytree(ROOT / "crates/gpu/examples/measure", examples / "measure")
    (examples / "measure/choices.rs").write_text(EARLIER_CHOICES)
    return build(source, "--example=measure", f"--target-dir={ROOT}/target/{EARLIER}")


def gather_framework_checks(kit: Path, program: Path) -> None:
    """Starts the kit with its scripts and all that frameworks.py needs. `program` is kernpress."""
    shutil.copytree(ROOT / "bench/kit", kit, ignore=shutil.ignore_patterns("__pycache__"))
    (kit / "data").mkdir()
    subprocess.run(["strip", program, "-o", kit / "kernpress"], check=True)
    image = "--image3=kind=ptx,sm=75,file=ptx_probe.ptx"
    options = ["--create=data/ptx_probe.fatbin", "--64", "--compress=false", image]
    subprocess.run([cuda_tool("fatbinary"), *options], cwd=kit, check=True)


def gather(kit: Path, scratch: Path) -> None:
    gather_framework_checks(kit, KERNPRESS)
    (kit / "lib").mkdir()
    programs = {
        "shader-tests": build(ROOT, "--test=shaders"),
        "measure": build(ROOT, "--example=measure"),
        f"measure-{EARLIER}": build_earlier_measure(scratch / EARLIER),
    }
    for name, program in programs.items():
        subprocess.run(["strip", program, "-o", kit / name], check=True)
    # NVIDIA's Vulkan driver needs the EGL loader too, and bare machines have neither.
    for loader in "libvulkan.so.1", "libEGL.so.1", "libGLdispatch.so.0":
        shutil.copy(f"/usr/lib/x86_64-linux-gnu/{loader}", kit / "lib")
    shutil.copy(corpus.path("nvCOMP"), kit / "lib")

    nvcc = cuda_tool("nvcc")
    for command in (
        [nvcc, "-fatbin", "-arch=all-major", ROOT / "tests/cuda/kernels.cu", "-o", "kernels"],
        [KERNPRESS, "pack", "kernels", "--best", "-o", "kernels.kpa"],
        [KERNPRESS, "embed", "kernels.kpa", "--name", "kernels", "-o", "kernels.o"],
        [KERNPRESS, "sdk", "."],
        ["cc", "-I.", "-Iinclude", ROOT / "examples/module/load.c", "kernels.o", "lib/libkernpress.a"],
    ):
        subprocess.run([str(word) for word in command], cwd=scratch, check=True, stdout=subprocess.DEVNULL)
    shutil.copy(scratch / "a.out", kit / "load-module")

    add_data(kit, "GPU code", thrust_code_objects())
    tables = sorted(corpus.package("unicode-data").glob("usr/share/unicode/**/*.txt"))
    headers = sorted(Path("/usr/lib/llvm-22/lib/clang/22/include").glob("*.h"))
    words = gzip.decompress(corpus.path("dictionary").read_bytes())
    add_data(kit, "text", [words, *(path.read_bytes() for path in tables + headers)])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        gather(Path(folder, "gpu-kit"), Path(folder))
        archive = Path(shutil.make_archive(str(ROOT / "target/gpu-kit"), "gztar", folder, "gpu-kit"))
    print(f"{archive}: {archive.stat().st_size:,} bytes")
    if archive.stat().st_size > LIMIT:
        raise SystemExit(f"that is over the limit of {LIMIT:,}")
