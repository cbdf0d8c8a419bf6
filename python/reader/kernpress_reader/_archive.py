"""An open archive, and its entries."""

from __future__ import annotations

import mmap
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ._abi import KINDS
from ._errors import NotFoundError
from ._loader import Loader, Miss

if TYPE_CHECKING:
    from typing_extensions import Buffer, Self


@dataclass(frozen=True)
class Entry:
    """What an archive's index says of one entry."""

    name: str
    """Its name, with `/` between directories."""
    gpu: str | None
    """The target that it is built for, such as `sm_90a` or `gfx90a:xnack-`, if it names one."""
    kind: str
    """`cubin`, `ptx`, `code_object`, `spirv`, `bitcode`, `text` or `binary`."""
    size: int
    """Its bytes once decoded."""


class Archive:
    """An archive that `kernpress pack` wrote. Any number of threads may share it."""

    def __init__(self, source: str | os.PathLike[str] | Buffer) -> None:
        """Maps the file at a path, or uses a buffer in place. Neither may change while the archive is open."""
        if isinstance(source, (str, os.PathLike)):
            self._label = os.fsdecode(source)
            view = _map(self._label)
        else:
            self._label = "<buffer>"
            view = memoryview(source)
        self._loader: Loader | None = Loader(view, self._label)

    def entries(self) -> list[Entry]:
        """Every entry, by name and then by GPU. Nothing is decoded."""
        loader = self._open_loader()
        return [_entry_at(loader, index) for index in range(loader.count)]

    def read(self, name: str | Entry, gpu: str | None = None) -> bytes:
        """Decodes an entry, without holding the GIL.

        Of the entries called `name`, it takes the one that best fits `gpu`. That may be left out if there
        is only one. An `Entry` stands for exactly itself.
        """
        loader = self._open_loader()
        if isinstance(name, Entry):
            if gpu is not None:
                raise TypeError("an Entry already has its GPU; pass its name to choose by GPU")
            return loader.read(self._index_of(loader, name))
        return loader.read(self._choose(loader, name, gpu))

    def read_all(self) -> Iterator[tuple[Entry, bytes]]:
        """Every entry with its content, in an order that decodes each group once."""
        loader = self._open_loader()
        for index in loader.reading_order():
            yield _entry_at(loader, index), loader.read(index)

    def close(self) -> None:
        """Lets go of the file or buffer and of the decoders' memory, once the reads under way have ended."""
        self._loader = None

    def __contains__(self, name: str) -> bool:
        """Whether an entry has this name, for any GPU."""
        return self._open_loader().first_index(name) is not None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<kernpress archive {self._label}>"

    def _open_loader(self) -> Loader:
        loader = self._loader
        if loader is None:
            raise ValueError(f"{self._label}: the archive is closed")
        return loader

    def _namesakes(self, loader: Loader, name: str) -> dict[Entry, int]:
        """The entries called `name`, each with its index. There is at least one."""
        first = loader.first_index(name)
        if first is None:
            raise NotFoundError(f"{self._label}: no entry is called {name!r}")
        namesakes = {}
        for index in range(first, loader.count):
            entry = _entry_at(loader, index)
            if entry.name != name:
                break
            namesakes[entry] = index
        return namesakes

    def _index_of(self, loader: Loader, entry: Entry) -> int:
        index = self._namesakes(loader, entry.name).get(entry)
        if index is None:
            raise NotFoundError(f"{self._label}: {entry} is not of this archive")
        return index

    def _choose(self, loader: Loader, name: str, gpu: str | None) -> int:
        namesakes = self._namesakes(loader, name)
        if gpu is None:
            if len(namesakes) == 1:
                return next(iter(namesakes.values()))
            problem = "has several entries, so name a GPU"
        else:
            choice = loader.index_for_gpu(name, gpu)
            if isinstance(choice, int):
                return choice
            if choice is Miss.SEVERAL:
                problem = f"has several entries for {gpu}, so name the GPU's features"
            else:
                problem = f"has no entry that runs on {gpu}"
        targets = ", ".join(entry.gpu or "no particular GPU" for entry in namesakes)
        raise NotFoundError(f"{self._label}: {name!r} {problem}; it is built for {targets}")


def _entry_at(loader: Loader, index: int) -> Entry:
    entry = loader.entry_at(index)
    return Entry(entry.name.decode(), entry.gpu.decode() or None, KINDS[entry.kind], entry.size)


def _map(path: str) -> memoryview:
    with open(path, "rb") as file:
        # Neither an empty file nor a pipe can be mapped.
        if os.fstat(file.fileno()).st_size == 0:
            return memoryview(file.read())
        return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
