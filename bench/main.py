"""Runs the named benchmark suites in a scratch directory."""

import os
import sys
import tempfile
from collections.abc import Callable

import build_script
import bundler
import cuda
import deploy
import images
import isa
import loose
import machine_code
import pack
import packages
import plot
import savings
import shrink
import split
import streams
import sweep
import transcripts
import trim
import wheels

SUITES: dict[str, Callable[[], None]] = {
    "shrink": shrink.default_level,
    "best": shrink.best_level,
    "startup": shrink.startup,
    "packages": packages.shrink_all,
    "streams": streams.beside_peers,
    "wheels": wheels.shrink_all,
    "formats": wheels.other_formats,
    "trim": trim.trim_all,
    "deploy": deploy.for_one_gpu,
    "split": split.beside_shrink,
    "images": images.large_image,
    "loose": loose.rocblas,
    "savings": savings.forecasts,
    "repeats": savings.repeats,
    "cuda": cuda.beside_peers,
    "bundler": bundler.operations,
    "levels": bundler.levels,
    "pack": pack.kernel_sets,
    "scale": pack.scale,
    "machine-code": machine_code.archives,
    "loose-cubins": machine_code.loose_cubins,
    "large-kernels": machine_code.large_kernels,
    "build-script": build_script.compile_time,
    "sweep": sweep.worst_first,
    "isa": isa.machine_code,
    "plot": plot.levels,
    "transcripts": transcripts.rewrite,
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(SUITES):
        sys.exit(f"no suite {', '.join(unknown)}; there are {', '.join(SUITES)}")
    for name in sys.argv[1:] or SUITES:
        with tempfile.TemporaryDirectory() as scratch:
            os.chdir(scratch)
            print(f"\n## {name}\n", flush=True)
            SUITES[name]()
            os.chdir("/")
