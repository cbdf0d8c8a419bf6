"""Calls the C loader on one archive's bytes, keeps alive what it points to, and raises its errors."""

from __future__ import annotations

import weakref
from ctypes import c_size_t
from enum import Enum

from . import _abi
from ._errors import DamagedError, Error
from ._memory import address_of, unfilled_bytes


class Miss(Enum):
    """Why no entry was chosen for a GPU."""

    NONE = _abi.NOT_FOUND
    SEVERAL = _abi.AMBIGUOUS


class _Reader:
    """A `kernpress_reader`, which one thread may use at a time."""

    def __init__(self, archive: _abi.Archive) -> None:
        self.pointer: int | None = _abi.reader_new(archive)
        if self.pointer is None:
            raise MemoryError
        # At exit, a daemon thread may still be reading.
        weakref.finalize(self, _abi.reader_free, self.pointer).atexit = False


class Loader:
    """It needs no lock and no closing: the bytes and the readers go with its last reference."""

    def __init__(self, view: memoryview, label: str) -> None:
        self._view = view
        self._label = label
        self._archive = _abi.Archive()
        self._idle_readers: list[_Reader] = []
        status = _abi.DAMAGED
        if view.nbytes > 0:
            status = _abi.open_archive(address_of(view), view.nbytes, self._archive)
        if status == _abi.DAMAGED:
            raise DamagedError(f"{label}: not a kernpress archive, or one that is damaged or cut short")
        self._check(status, "the header")
        self.count: int = self._archive.count

    def entry_at(self, index: int) -> _abi.Entry:
        """The strings of an entry point into the archive, so they must be read while this object lives."""
        entry = _abi.Entry()
        self._check(_abi.entry_at(self._archive, index, entry), f"entry {index}")
        return entry

    def first_index(self, name: str) -> int | None:
        """The index of the first entry called `name`."""
        entry = _abi.Entry()
        status = _abi.find(self._archive, _c_string(name), entry)
        if status in (_abi.NOT_FOUND, _abi.INVALID_ARGUMENT):
            return None
        self._check(status, "the index")
        return int(entry.index)

    def index_for_gpu(self, name: str, gpu: str) -> int | Miss:
        """The index of the entry called `name` that best serves `gpu`."""
        entry = _abi.Entry()
        status = _abi.find_for_gpu(self._archive, _c_string(name), _c_string(gpu), entry)
        if status == _abi.INVALID_ARGUMENT:
            raise ValueError(f"{gpu!r} is not a GPU's name, such as 'sm_90', '9.0' or 'gfx90a:xnack-'")
        if status in (_abi.NOT_FOUND, _abi.AMBIGUOUS):
            return Miss(status)
        self._check(status, "the index")
        return int(entry.index)

    def reading_order(self) -> list[int]:
        indices = (c_size_t * self.count)()
        self._check(_abi.reading_order(self._archive, indices, self.count), "the index")
        return list(indices)

    def read(self, index: int) -> bytes:
        entry = self.entry_at(index)
        content = unfilled_bytes(entry.size)
        # The reader that was used last comes first, as it still holds the group that it decoded.
        try:
            reader = self._idle_readers.pop()
        except IndexError:
            reader = _Reader(self._archive)
        status = _abi.read(reader.pointer, index, content, len(content))
        self._idle_readers.append(reader)
        self._check(status, entry.name.decode())
        return content

    def _check(self, status: int, place: str) -> None:
        if status == _abi.OK:
            return
        message = f"{self._label}: {place}: {_abi.status_text(status).decode()}"
        if status == _abi.DAMAGED:
            raise DamagedError(message)
        if status == _abi.OUT_OF_MEMORY:
            raise MemoryError(message)
        raise Error(message)


def _c_string(text: str) -> bytes:
    """A NUL would cut the string short in C. It becomes a byte that is not UTF-8, which the loader refuses."""
    if not isinstance(text, str):
        raise TypeError(f"a name must be a str, not {type(text).__name__}")
    return text.encode(errors="surrogatepass").replace(b"\0", b"\xff")
