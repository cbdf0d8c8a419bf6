"""The installed `kernpress_reader`, on the archives that releases wrote. scripts/test-install runs this."""

import ctypes
import dataclasses
import hashlib
import mmap
import random
import re
import sys
import tempfile
import threading
import unittest
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import kernpress_reader
from kernpress_reader import Archive, DamagedError, Entry, NotFoundError

ARCHIVES = Path(__file__).resolve().parents[2] / "tests/archives"
MACHINE_CODE = ARCHIVES / "v1-machine-code.kpa"
SAMPLES = ARCHIVES / "v1.kpa"


def recorded_hashes(path):
    lines = path.with_suffix(".sha256").read_text().splitlines()
    return {name: digest for digest, name in (line.split("  ./") for line in lines)}


def hashes(contents):
    """By the names that `kernpress extract` gives."""
    contents = list(contents)
    counts = Counter(entry.name for entry, _ in contents)
    return {
        (entry.name if counts[entry.name] == 1 else f"{entry.name}.{entry.gpu.replace(':', '_')}"): sha(
            content
        )
        for entry, content in contents
    }


def sha(content):
    return hashlib.sha256(content).hexdigest()


class Reading(unittest.TestCase):
    def test_every_released_archive_gives_its_recorded_bytes(self):
        paths = list(ARCHIVES.glob("*.kpa"))
        self.assertIn(SAMPLES, paths)
        for path in paths:
            with self.subTest(path.name), Archive(path) as archive:
                self.assertEqual(hashes(archive.read_all()), recorded_hashes(path))
                one_by_one = [(entry, archive.read(entry)) for entry in archive.entries()]
                self.assertEqual(hashes(one_by_one), recorded_hashes(path))

    def test_read_all_is_not_in_the_order_of_names_where_groups_are_not(self):
        archive = Archive(MACHINE_CODE)
        self.assertNotEqual([entry for entry, _ in archive.read_all()], archive.entries())

    def test_entries_have_a_gpu_a_kind_and_a_size(self):
        archive = Archive(SAMPLES)
        self.assertEqual(archive.entries()[0].size, 0)
        size = len(archive.read("shaders/square.spv"))
        self.assertEqual(archive.entries()[-1], Entry("shaders/square.spv", None, "spirv", size))
        found = {(entry.gpu, entry.kind) for entry in Archive(MACHINE_CODE).entries()}
        self.assertLessEqual({("sm_80", "cubin"), ("gfx90a:xnack-", "code_object")}, found)

    def test_a_gpu_gets_the_code_that_serves_it_best(self):
        archive = Archive(MACHINE_CODE)
        for name, gpu, target in [
            ("kernels.fatbin", "8.6", "sm_80"),
            ("kernels.fatbin", "sm_120", "sm_120"),
            ("libsample.so/1", "gfx1201", "gfx12-generic"),
            ("libsample.so/1", "gfx90a:sramecc+:xnack-", "gfx90a_xnack-"),
        ]:
            self.assertEqual(sha(archive.read(name, gpu)), recorded_hashes(MACHINE_CODE)[f"{name}.{target}"])

    def test_any_path_or_buffer_opens(self):
        data = SAMPLES.read_bytes()
        with SAMPLES.open("rb") as file:
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        for source in [str(SAMPLES), data, bytearray(data), memoryview(b"x" + data)[1:], mapped]:
            self.assertEqual(hashes(Archive(source).read_all()), recorded_hashes(SAMPLES))
        with self.assertRaises(BufferError):
            Archive(memoryview(data)[::2])

    def test_a_buffer_is_held_until_the_archive_is_closed(self):
        data = bytearray(SAMPLES.read_bytes())
        with Archive(data) as archive:
            self.assertRaises(BufferError, data.clear)
        data.clear()
        self.assertRaisesRegex(ValueError, "the archive is closed", archive.read, "empty")

    def test_the_package_is_typed_and_its_library_hides_zstd(self):
        folder = Path(kernpress_reader.__file__).parent
        self.assertTrue((folder / "py.typed").exists())
        self.assertIn("Zstandard", (folder / "LICENSE-zstd").read_text())
        self.assertIn("compiler-builtins", (folder / "NOTICES").read_text(encoding="utf-8"))
        (library,) = [*folder.glob("*.so"), *folder.glob("*.dll")]
        self.assertFalse(hasattr(ctypes.CDLL(str(library)), "ZSTD_decompressDCtx"))


class Threads(unittest.TestCase):
    def test_many_threads_share_an_archive(self):
        archive = Archive(MACHINE_CODE)

        def read_shuffled(seed):
            entries = archive.entries()
            random.Random(seed).shuffle(entries)
            return hashes((entry, archive.read(entry)) for entry in entries)

        with ThreadPoolExecutor(8) as pool:
            for result in pool.map(read_shuffled, range(100)):
                self.assertEqual(result, recorded_hashes(MACHINE_CODE))

    def test_a_read_lets_other_threads_run(self):
        archive = Archive(MACHINE_CODE)
        entries = archive.entries()
        go = threading.Event()
        ran = []
        # Now the interpreter never takes the GIL from this thread, so only a read can hand it over.
        self.addCleanup(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(1000)
        other = threading.Thread(target=lambda: ran.append(go.wait()))
        other.start()
        self.addCleanup(other.join)
        go.set()
        for entry in entries * 500:
            if ran:
                break
            archive.read(entry)
        self.assertTrue(ran)


class Errors(unittest.TestCase):
    def test_what_is_missing_is_named(self):
        archive = Archive(MACHINE_CODE)
        for name, gpu, message in [
            ("absent", None, "no entry is called 'absent'"),
            ("absent", "sm_80", "no entry is called 'absent'"),
            ("blur.so\0more", "gfx942", r"no entry is called 'blur.so\x00more'"),
            ("kernels.fatbin", "7.5", "has no entry that runs on 7.5; it is built for sm_120, sm_80"),
            ("kernels.fatbin", None, "has several entries, so name a GPU"),
            ("libsample.so/0", "gfx90a", "has several entries for gfx90a, so name the GPU's features"),
            (dataclasses.replace(archive.entries()[0], size=1), None, "is not of this archive"),
        ]:
            with self.assertRaisesRegex(NotFoundError, f"v1-machine-code.kpa: .*{re.escape(message)}"):
                archive.read(name, gpu)
        self.assertIn("blur.so", archive)
        self.assertNotIn("blur", archive)

    def test_wrong_arguments_are_refused(self):
        archive = Archive(MACHINE_CODE)
        self.assertRaisesRegex(ValueError, "'banana' is not a GPU's name", archive.read, "blur.so", "banana")
        self.assertRaisesRegex(TypeError, "must be a str, not int", archive.read, "blur.so", 90)
        self.assertRaises(TypeError, archive.read, archive.entries()[0], "gfx942")

    def test_what_is_not_a_whole_archive_is_refused(self):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "bad.kpa")
            self.assertRaises(FileNotFoundError, Archive, path)
            for data in [b"", b"some text" * 100, SAMPLES.read_bytes()[:-1]]:
                path.write_bytes(data)
                self.assertRaisesRegex(DamagedError, "bad.kpa: not a kernpress archive", Archive, path)

    def test_damage_names_its_entry_and_spares_the_others(self):
        good = Archive(MACHINE_CODE)
        data = bytearray(MACHINE_CODE.read_bytes())
        data[-20] ^= 1
        bad = Archive(data)
        messages = []
        for entry in bad.entries():
            try:
                self.assertEqual(bad.read(entry), good.read(entry))
            except DamagedError as error:
                self.assertEqual(str(error), f"<buffer>: {entry.name}: the archive is damaged")
                messages.append(error)
        self.assertTrue(0 < len(messages) < len(good.entries()))

    def test_a_damaged_index_is_not_taken_for_a_missing_entry(self):
        archive = Archive(SAMPLES.read_bytes().replace(b"saxpy.cl\0", b"saxpz.cl\0"))
        self.assertRaises(DamagedError, archive.entries)
        self.assertRaises(DamagedError, archive.read, "kernels/saxpy.cl")
