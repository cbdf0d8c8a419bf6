"""Size against time at every level, as docs/levels.svg."""

import math
import subprocess
import time

import corpus
from bundler import compress
from measure import ROOT, header, output, row
from shrink import LLVM, bundling_flags


def levels() -> None:
    flags = bundling_flags(corpus.path("generator"))[0]
    series: dict[str, list[tuple[int, float, int]]] = {"kernpress": [], "LLVM 22": [], "xz": []}
    for level in range(1, 23):
        sizes, costs = compress(3, [*flags, f"-compression-level={level}"])
        for name, size, spent in zip(series, sizes, costs):
            series[name].append((level, spent.seconds, size))
    output([LLVM, *flags, "-output=plain"])
    for level in 1, 3, 6, 9:
        start = time.perf_counter()
        packed = subprocess.run(["xz", f"-{level}", "-c", "plain"], capture_output=True, check=True).stdout
        series["xz"].append((level, time.perf_counter() - start, len(packed)))

    def place(seconds: float, size: int) -> tuple[float, float]:
        return round(70 + 250 * math.log10(seconds / 0.02), 1), round(380 - (size - 600_000) / 1600, 1)

    parts = ['<rect width="720" height="430" fill="#fff"/>']
    for seconds in 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5:
        x = place(seconds, 0)[0]
        parts.append(f'<path d="M{x} 30V380" stroke="#eee"/><text x="{x}" y="398">{seconds} s</text>')
    for size in range(600_000, 1_200_000, 100_000):
        y = place(1, size)[1]
        parts.append(
            f'<path d="M70 {y}H700" stroke="#eee"/><text x="38" y="{y + 4}">{size // 1000} kB</text>'
        )
    for index, (color, (name, points)) in enumerate(zip(["#1555b5", "#c2410c", "#4d7c0f"], series.items())):
        parts.append(f'<g fill="{color}"><text x="640" y="{50 + 18 * index}" font-size="14">{name}</text>')
        for level, seconds, size in points:
            x, y = place(seconds, size)
            parts.append(
                f'<circle cx="{x}" cy="{y}" r="3"/><text x="{x}" y="{y - 6}" font-size="9">{level}</text>'
            )
        parts.append("</g>")
    parts.append('<text x="385" y="420">Wall time to compress generator, with each point\'s level</text>')
    start_tag = '<svg xmlns="http://www.w3.org/2000/svg" width="720" height="430" font-family="sans-serif"'
    svg = f'{start_tag} font-size="12" text-anchor="middle">\n' + "\n".join(parts) + "\n</svg>\n"
    (ROOT / "docs/levels.svg").write_text(svg)
    header("Level", "Size", "LLVM's")
    for (level, _, ours), (_, _, theirs) in zip(series["kernpress"], series["LLVM 22"]):
        row(level, ours, theirs)
