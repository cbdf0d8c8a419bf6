"""Shrinks packages that are one compressed stream, beside unpacking, shrinking and packing them with their own tools."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import corpus
from measure import KERNPRESS, Command, header, output, race, row

RUNS = 5
CONTROL = "Package: cupy\nVersion: 1\nArchitecture: amd64\nMaintainer: nobody\nDescription: CuPy\n"


@dataclass
class Format:
    name: str
    peer: str
    # Shell commands, for the package $1 and the directory $2.
    pack: str
    unpack: str


FORMATS = [
    Format("in.tar.gz", "tar with pigz", 'tar -I pigz -cf "$1" -C "$2" opt', 'tar -I pigz -xf "$1" -C "$2"'),
    Format(
        "in.tar.zst",
        "tar with zstd -T0",
        'tar -I "zstd -T0" -cf "$1" -C "$2" opt',
        'tar -I zstd -xf "$1" -C "$2"',
    ),
    Format("in.deb", "dpkg-deb", 'dpkg-deb -Zxz --root-owner-group -b "$2" "$1"', 'dpkg-deb -R "$1" "$2"'),
]


def shell(script: str, *arguments: str) -> Command:
    return ["sh", "-ec", script, "sh", *arguments]


def compare(label: str, source: str, peer: Format, peer_input: str, gpu: str) -> None:
    """The peer unpacks into a new directory each time, so that removing the last one is not timed."""
    ours: list[Command] = [[KERNPRESS, "shrink", source, "-o", "ours", "--keep", gpu]]
    steps = f'set -- "$1" "$(mktemp -d work/XXXXXX)"; chmod 755 "$2"; {peer.unpack}; '
    steps += f'{KERNPRESS} shrink --in-place "$2" --keep {gpu}; set -- theirs "$2"; {peer.pack}'
    Path("work").mkdir()
    own, theirs = race(RUNS, ours, [shell(steps, peer_input)])
    output([KERNPRESS, "verify", "ours", "--against", source, "--keep", gpu])
    sizes = (Path(name).stat().st_size for name in ("ours", "theirs"))
    row(label, peer.peer, own, theirs, f"{theirs.seconds / own.seconds:.1f}", *sizes)
    shutil.rmtree("work")


def beside_peers() -> None:
    shutil.copytree(corpus.package(corpus.CUPY), "tree/opt", ignore=shutil.ignore_patterns("*.whl"))
    Path("tree/DEBIAN").mkdir()
    Path("tree/DEBIAN/control").write_text(CONTROL)
    output(shell("cd tree; find opt -type f -exec md5sum {} + > DEBIAN/md5sums"))
    header("Package", "Peer", "kernpress", "Peer", "Times as fast", "Bytes", "The peer's bytes")
    for peer in FORMATS:
        output(shell(peer.pack, peer.name, "tree"))
        compare(f"`{peer.name.removeprefix('in')}`", peer.name, peer, peer.name, "gfx942")

    # The peer has only the layer to redo, and computes none of the image's digests.
    output(shell("gzip -dc in.tar.gz > layer.tar; umoci init --layout layout; umoci new --image layout:all"))
    output(shell("umoci raw add-layer --image layout:all layer.tar; umoci gc --layout layout"))
    output(shell("tar -cf image.tar -C layout ."))
    compare("An image's gzip layer", "image.tar", FORMATS[0], "in.tar.gz", "gfx942")
