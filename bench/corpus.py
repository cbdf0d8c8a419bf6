"""Real inputs, downloaded on first use and kept outside the checkout."""

import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

PEERS = Path(os.environ.get("KERNPRESS_PEERS", Path.home() / ".cache/kernpress"))

CUPY = "cupy-rocm-7-0==14.2.0"
JAX = "jax-rocm7-plugin==0.10.2"
CUPY_CUDA = "cupy-cuda12x==14.3.0"
BLENDER = "bpy==4.5.18"
FLASHINFER = "flashinfer-cubin==0.6.13"

# Each input's package and its path there. A name with a version is on PyPI; the rest are Debian's.
FILES = {
    "generator": (CUPY, "cupy/random/_generator_api*.so"),
    "thrust": (CUPY, "cupy/cuda/thrust*.so"),
    "cub": (CUPY, "cupy/cuda/cub.*so"),
    "JAX linalg": (JAX, "**/_linalg.so"),
    "nvCOMP": ("nvidia-libnvcomp-cu13==6.0.0.12", "**/libnvcomp.so.6"),
    "dictionary": ("dict-gcide", "**/gcide.dict.dz"),
    "oneMKL RNG": ("onemkl-sycl-rng==2026.2.0", "**/libmkl_sycl_rng.so.*"),
    "cuRAND 12": ("nvidia-curand-cu12==10.3.10.19", "**/libcurand.so.*"),
    "cuRAND 13": ("nvidia-curand==10.4.5.76", "**/libcurand.so.*"),
    "CuPy wheel": (CUPY, "*.whl"),
    "CuPy thrust, CUDA 12": (CUPY_CUDA, "cupy/cuda/thrust*.so"),
    "nvJPEG 12": ("nvidia-nvjpeg-cu12==12.4.0.76", "**/libnvjpeg.so.*"),
    "NVSHMEM": ("nvidia-nvshmem-cu13==3.9.1", "**/libnvshmem_device.a"),
    "rocRAND": ("librocrand1", "**/librocrand.so.*"),
    "rocSPARSE": ("librocsparse0", "**/librocsparse.so.*"),
}


def package(name: str) -> Path:
    """The directory that holds a package's download, with its content unpacked beside it.

    A platform's tag may follow the version of a wheel, after a space.
    """
    folder = PEERS / "corpus" / name
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            partial = Path(scratch, "package")
            partial.mkdir()
            if "==" in name:
                pip = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--only-binary=:all:"]
                requirement, *platform = name.split()
                pip += [f"--platform={tag}" for tag in platform]
                subprocess.run([*pip, "--python-version=3.11", requirement], cwd=partial, check=True)
                zipfile.ZipFile(next(partial.iterdir())).extractall(partial)
            else:
                subprocess.run(["apt-get", "download", "-qq", name], cwd=partial, check=True)
                subprocess.run(["dpkg", "-x", next(partial.iterdir()), partial], check=True)
            partial.rename(folder)
    return folder


def wheel(name: str) -> Path:
    return next(package(name).glob("*.whl"))


def path(name: str) -> Path:
    source, pattern = FILES[name]
    return next(found for found in package(source).glob(pattern) if not found.is_symlink())
