"""The installed `kernpress`. scripts/test-install runs this."""

import doctest
import os
import shutil
import tempfile
import unittest
import zipfile
from pathlib import Path
from unittest import mock

import kernpress

ROOT = Path(__file__).resolve().parents[2]


class Commands(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(folder.name)
        shutil.copy(ROOT / "samples/libsample.so", ".")

    def failure(self, function, *arguments, **options):
        with self.assertRaises(kernpress.CommandError) as caught:
            function(*arguments, **options)
        return caught.exception

    def test_the_manual_shows_what_its_examples_print(self):
        page = (ROOT / "docs/python.md").read_text().replace("```", "")
        examples = doctest.DocTestParser().get_doctest(page, {}, "python.md", None, 0)
        failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples)
        self.assertEqual(failed, 0)
        self.assertGreater(attempted, 0)

    def test_paths_may_start_with_a_dash_and_hold_spaces(self):
        os.rename("libsample.so", "-a b.so")
        report = kernpress.shrink("-a b.so", Path("--c d.so"), rocm="6.2")
        self.assertEqual(report["bytes_after"], os.path.getsize("--c d.so"))
        self.assertLess(report["bytes_after"], report["bytes_before"])
        self.assertEqual(kernpress.inspect("--c d.so")["bytes"], report["bytes_after"])
        kernpress.pack(Path("--c d.so"), "-e f.kpa", level=1)
        self.assertIn("--c d.so/0", kernpress.Archive("-e f.kpa"))

    def test_keywords_become_flags(self):
        options = {"keep": ["gfx942", "gfx1100"], "dry_run": False, "cuda": None, "level": 3, "jobs": 1}
        kernpress.shrink("libsample.so", in_place=True, rocm="6.2", **options)
        kernpress.pack("libsample.so", "a.kpa", level=1)
        self.assertEqual({entry.gpu for entry in kernpress.Archive("a.kpa").entries()}, {"gfx942", "gfx1100"})
        report = kernpress.shrink("libsample.so", dry_run=True, for_="MI300X")
        self.assertEqual([own["gpu"] for own in report["verdicts"] if own["status"] == "lost"], ["gfx1100"])
        with self.assertRaisesRegex(TypeError, "rocm=6.1: expected a str"):
            kernpress.shrink("libsample.so", dry_run=True, rocm=6.10)

    def test_split_takes_groups(self):
        with zipfile.ZipFile("p-1-py3-none-any.whl", "w") as wheel:
            wheel.write("libsample.so")
            wheel.writestr("p-1.dist-info/RECORD", "libsample.so,,\n")
        report = kernpress.split("p-1-py3-none-any.whl", "parts", group=["gfx90a,gfx942", "gfx1100,gfx1200"])
        self.assertEqual(
            [part["label"] for part in report["parts"]], ["gfx90a_942", "gfx1030", "gfx1100_1200"]
        )
        self.assertEqual(len(os.listdir("parts")), 5)

    def test_pack_takes_several_inputs_and_a_short_flag(self):
        Path("-include").mkdir()
        Path("-include/a.h").write_text("int a;\n")
        Path("a.cl").write_text("#include <a.h>\n")
        Path("é.txt").write_text("b")
        kernpress.pack(Path().glob("?.*"), "a.kpa", inline_includes=True, I=[Path("-include")])
        contents = {entry.name: content for entry, content in kernpress.Archive("a.kpa").read_all()}
        self.assertEqual(contents, {"a.cl": b"int a;\n", "é.txt": b"b"})

    def test_a_failure_names_its_file_its_cause_and_its_kind(self):
        error = self.failure(kernpress.inspect, "missing.so")
        self.assertRegex(str(error), "^kernpress inspect: missing.so: No such file")
        self.assertEqual((error.kind, error.report), ("io", None))

        error = self.failure(kernpress.inspect, "libsample.so", no_such_flag=True)
        self.assertEqual(str(error), "kernpress inspect: unexpected argument '--no-such-flag' found")
        self.assertEqual(error.kind, "usage")

        self.assertIn("gave no report", str(self.failure(kernpress.inspect, "libsample.so", help=True)))

    def test_a_failure_that_leaves_a_report_is_raised_with_it(self):
        error = self.failure(kernpress.inspect, "libsample.so", max_size="1kB")
        self.assertIn("over the budget", str(error))
        self.assertEqual(error.report["bytes"], os.path.getsize("libsample.so"))

    def test_warnings_are_logged(self):
        with self.assertLogs("kernpress", "WARNING") as logs:
            kernpress.shrink("libsample.so", dry_run=True, drop="gfx908")
        self.assertRegex("\n".join(logs.output), "libsample.so: .*gfx908")

    def test_the_program_is_the_wheels_own(self):
        Path("kernpress").write_text("#!/bin/sh\nexit 1\n")
        Path("kernpress").chmod(0o755)
        with mock.patch.dict(os.environ, PATH=os.getcwd()):
            self.assertEqual(kernpress.inspect("libsample.so")["path"], "libsample.so")

    def test_the_package_is_typed(self):
        self.assertTrue(Path(kernpress.__file__).with_name("py.typed").exists())
