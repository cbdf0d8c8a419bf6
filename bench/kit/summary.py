"""Sets the times that the kit's programs measured side by side."""

from pathlib import Path

DEFAULT = "default"
NVCOMP = "nvCOMP"

Rates = dict[str, dict[str, float]]
"""Gigabytes of output a second, by case and then by decoder."""


def read_rates(times: Path) -> Rates:
    rates: Rates = {}
    for line in times.read_text().splitlines() if times.exists() else []:
        case, decoder, size, seconds = line.split("\t")
        rates.setdefault(case, {})[decoder] = int(size) / float(seconds) / 1e9
    return rates


def table(rates: Rates) -> str:
    lines = ["  Decoding, the fastest first: GB/s, and how many times the default's"]
    for case, of_case in rates.items():
        lines.append(f"  {case}")
        for decoder, rate in sorted(of_case.items(), key=lambda entry: -entry[1]):
            ratio = f"{rate / of_case[DEFAULT]:6.2f}" if DEFAULT in of_case else ""
            lines.append(f"    {decoder:50} {rate:8.2f} {ratio}")
    return "\n".join(lines)


def sentence(rates: Rates) -> str:
    """The range of the decoder's speed over the cases, by itself and beside nvCOMP."""
    own = [of_case[DEFAULT] for of_case in rates.values()]
    text = f"{min(own):.1f} to {max(own):.1f} GB/s"
    ratios = [of_case[DEFAULT] / of_case[NVCOMP] for of_case in rates.values() if NVCOMP in of_case]
    if not ratios:
        return f"{text}; nvCOMP needs an NVIDIA GPU"
    return f"{text}, which is {min(ratios):.2f} to {max(ratios):.2f} times nvCOMP's speed"
