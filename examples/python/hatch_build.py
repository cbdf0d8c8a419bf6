"""Packs the directory `cubins` into the wheel, as `mykernels/cubins.kpa`."""

import tempfile
from pathlib import Path
from typing import Any

import kernpress
from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class PackCubins(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.scratch = tempfile.TemporaryDirectory()
        archive = Path(self.scratch.name, "cubins.kpa")
        report = kernpress.pack(Path(self.root, "cubins"), archive, best=True)
        print(f"{report['entries']} cubins: {report['bytes_before']:,} -> {report['bytes_after']:,} bytes")
        build_data["force_include"][str(archive)] = "mykernels/cubins.kpa"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
