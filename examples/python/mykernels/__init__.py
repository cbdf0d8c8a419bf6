"""A package that ships its cubins in an archive."""

from pathlib import Path

from kernpress_reader import Archive

# Opening reads only the header, so it can be done on import.
_CUBINS = Archive(Path(__file__).with_name("cubins.kpa"))


def cubin(name: str, gpu: str) -> bytes:
    """What `cuModuleLoadData` takes. With a directory, this was `(FOLDER / name).read_bytes()`."""
    return _CUBINS.read(name, gpu)
