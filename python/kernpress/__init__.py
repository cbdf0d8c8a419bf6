"""Makes GPU code small: reads archives, and runs `shrink`, `split`, `inspect` and `pack`.

`_reader` is this distribution's own copy of `kernpress_reader`, so that neither needs the other.
"""

from ._commands import inspect, pack, shrink, split
from ._program import CommandError
from ._reader import Archive, DamagedError, Entry, Error, NotFoundError

__all__ = [
    "Archive",
    "CommandError",
    "DamagedError",
    "Entry",
    "Error",
    "NotFoundError",
    "inspect",
    "pack",
    "shrink",
    "split",
]
