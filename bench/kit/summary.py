"""summary.py FOLDER: sets the times that the kit's programs left in FOLDER/times side by side."""

import sys
from pathlib import Path

DEFAULT = "default"


def main(times: Path) -> None:
    rates: dict[str, dict[str, float]] = {}
    for line in times.read_text().splitlines():
        case, decoder, size, seconds = line.split("\t")
        rates.setdefault(case, {})[decoder] = int(size) / float(seconds) / 1e9
    print("\nDecoding on the device, the fastest first: GB/s, and how many times the default's")
    for case, of_case in rates.items():
        print(f"\n{case}")
        for decoder, rate in sorted(of_case.items(), key=lambda entry: -entry[1]):
            ratio = f"{rate / of_case[DEFAULT]:6.2f}" if DEFAULT in of_case else ""
            print(f"  {decoder:40} {rate:8.2f} {ratio}")


if __name__ == "__main__":
    main(Path(sys.argv[1], "times"))
