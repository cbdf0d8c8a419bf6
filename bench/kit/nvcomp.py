"""nvcomp.py LIBRARY CASE...: checks and times nvCOMP on cases that `measure` saved, with the data on the device."""

import ctypes
import statistics
import struct
import sys
from collections.abc import Iterable
from ctypes import byref, c_size_t, c_uint64
from pathlib import Path

from driver import Device, call


class Options(ctypes.Structure):
    _fields_ = (("words", ctypes.c_int * 16),)


def measure(device: Device, nvcomp: ctypes.CDLL, path: Path) -> None:
    data, plain = path.read_bytes(), path.with_name(path.name.split(",")[0] + ".plain").read_bytes()
    # Each frame's place and size in the input, its place and size in the output, and its source.
    frames: list[tuple[int, int, int, int, int]] = []
    packed, at, total = bytearray(), 0, 0
    while at < len(data):
        stored, size, source = struct.unpack_from("<3Q", data, at)
        frames.append((len(packed), stored, total, size, source))
        packed += data[at + 24 : at + 24 + stored] + bytes(-stored % 8)
        at, total = at + 24 + stored, total + size

    def array(values: Iterable[int]) -> c_uint64:
        return device.upload(struct.pack(f"<{len(frames)}Q", *values))

    inputs, outputs = device.upload(bytes(packed)).value, device.allocate(total).value
    count, largest, scratch = c_size_t(len(frames)), c_size_t(max(f[3] for f in frames)), c_size_t()
    sizing = count, largest, Options(), byref(scratch), c_size_t(total), None
    call(nvcomp, "nvcompBatchedZstdDecompressGetTempSize", *sizing)
    arguments = (
        array(inputs + frame[0] for frame in frames),
        array(frame[1] for frame in frames),
        array(frame[3] for frame in frames),
        device.allocate(8 * len(frames)),
        count,
        device.allocate(scratch.value),
        scratch,
        array(outputs + frame[2] for frame in frames),
        Options(),
        device.allocate(4 * len(frames)),
        None,
    )

    def run() -> float:
        return device.milliseconds(lambda: call(nvcomp, "nvcompBatchedZstdDecompressAsync", *arguments))

    first = run()
    for _, _, offset, size, source in frames:
        if device.download(outputs + offset, size) != plain[source : source + size]:
            raise SystemExit("nvCOMP's bytes are wrong")
    time = statistics.median(run() for _ in range(3 if first > 500 else 9))
    print(f"  {path.stem}: {time:.2f} ms, {total / time / 1e6:.2f} GB/s", flush=True)
    with path.with_name("times").open("a") as times:
        print(path.stem, "nvCOMP", total, time / 1e3, sep="\t", file=times)


if __name__ == "__main__":
    gpu = Device()
    print(f"nvCOMP on {gpu.name}, decode on the device")
    cases, passed = [Path(case) for case in sys.argv[2:]], 0
    for case in cases:
        try:
            measure(gpu, ctypes.CDLL(sys.argv[1]), case)
            passed += 1
        except SystemExit as failure:
            print(f"  {case.stem}: FAILED: {failure}")
        gpu.free_all()
    sys.exit(not cases or passed < len(cases))
