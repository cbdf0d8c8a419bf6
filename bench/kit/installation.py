"""Finds the packages that hold a framework's device code, and installs copies of them."""

import os
import shutil
import site
import sys
import venv
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

# The directories to copy. Their libraries find each other by relative RPATHs, so they must move together.
FOLDERS = {
    "torch": ("torch", "torch.libs", "nvidia", "cusparselt"),
    "cupy": ("cupy", "cupyx", "cupy_backends", "cupy*.libs", "nvidia"),
    "jax": ("jax", "jaxlib", "jax_plugins", "jax_cuda*_plugin", "nvidia"),
}


@dataclass(frozen=True)
class Installation:
    python: Path
    environment: dict[str, str]
    folders: dict[str, Path]
    """The real path of each of the framework's directories, by its name."""

    def name_of(self, path: Path) -> Path | None:
        """A real path as it is known among the packages, if it lies in one of the directories."""
        for name, folder in self.folders.items():
            if path.is_relative_to(folder):
                return name / path.relative_to(folder)
        return None

    def path_of(self, name: Path) -> Path:
        return self.folders[name.parts[0]].joinpath(*name.parts[1:])


def installed_entries() -> dict[str, Path]:
    """Everything in this Python's package directories, by name. The first on the path wins."""
    places = [*os.environ.get("PYTHONPATH", "").split(os.pathsep), *site.getsitepackages()]
    places.append(site.getusersitepackages())
    real_places = {Path(place).resolve() for place in places if place}
    entries: dict[str, Path] = {}
    for folder in (Path(place).resolve() for place in sys.path):
        if folder in real_places and folder.is_dir():
            for entry in folder.iterdir():
                entries.setdefault(entry.name, entry)
    return entries


def find(framework: str) -> Installation | None:
    folders = {
        name: path.resolve()
        for name, path in installed_entries().items()
        if path.is_dir() and any(fnmatch(name, pattern) for pattern in FOLDERS[framework])
    }
    return Installation(Path(sys.executable), dict(os.environ), folders) if framework in folders else None


def packages_of(root: Path) -> Path:
    """The package directory of the virtual environment at `root`."""
    return next(root.glob("lib/python*/site-packages"))


def copy(original: Installation, root: Path) -> Installation:
    """Makes a virtual environment that holds copies of the directories, and nothing else yet.

    PYTHONPATH would not do: CuPy asks `site` where NVIDIA's libraries are, and would load the originals.
    """
    venv.create(root, symlinks=True)
    packages = packages_of(root).resolve()
    for name, folder in original.folders.items():
        shutil.copytree(folder, packages / name, symlinks=True)

    def moved(place: str) -> str:
        name = original.name_of(Path(place).resolve())
        return str(packages / name) if name else place

    environment = {name: value for name, value in original.environment.items() if name != "PYTHONPATH"}
    if search := environment.get("LD_LIBRARY_PATH"):
        environment["LD_LIBRARY_PATH"] = os.pathsep.join(map(moved, search.split(os.pathsep)))
    return Installation(
        root / "bin/python", environment, {name: packages / name for name in original.folders}
    )


def link_the_rest(root: Path) -> None:
    """Gives a copy all the other packages. It follows the shrink, which must never meet these links."""
    packages = packages_of(root)
    for name, path in installed_entries().items():
        if not (packages / name).exists():
            (packages / name).symlink_to(path)
