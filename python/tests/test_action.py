"""The GitHub action's script, with the installed `kernpress` and a stand-in for `gh`."""

import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
GH = '#!/bin/sh\necho "$GH_TOKEN $*" > gh-arguments\ncat > comment\nexit $GH_EXIT\n'


class Action(unittest.TestCase):
    def setUp(self):
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.top = Path(directory.name)
        (self.top / "kernpress").symlink_to(sys.prefix)
        (self.top / "gh").write_text(GH)
        (self.top / "gh").chmod(0o755)
        for name in "-new $(lib).so", "old.so":
            shutil.copy(ROOT / "samples/libsample.so", self.top / name)

    def run_action(self, gh_exit=0, **inputs):
        inputs = {"flags": "", "base": "", "package": "", "token": "secret", **inputs}
        environment = {
            **{f"INPUT_{name.upper()}": value for name, value in inputs.items()},
            "PATH": f"{self.top}:{os.environ['PATH']}",
            "RUNNER_TEMP": str(self.top),
            "GITHUB_STEP_SUMMARY": "summary",
            "GITHUB_REPOSITORY": "owner/name",
            "PULL_REQUEST": "7",
            "GH_EXIT": str(gh_exit),
        }
        script = [sys.executable, ROOT / "python/github_action.py"]
        return subprocess.run(
            script, cwd=self.top, env=environment, capture_output=True, text=True, check=False
        )

    def test_shrink_takes_quoted_flags_and_any_file_name(self):
        result = self.run_action(command="shrink", path="-new*\r\n\n", flags='--for "RX 7900 XTX" --rocm 6.2')
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertIn("GPUs unchanged: gfx1100", result.stdout)
        self.assertLess((self.top / "-new $(lib).so").stat().st_size, 50_000)

    def test_diff_comments_and_then_fails_over_the_budget(self):
        self.run_action(command="shrink", path="old.so", flags="--rocm 6.2")
        result = self.run_action(command="diff", base="old.so", path="-new*", flags="--max-growth 5%")
        self.assertEqual(result.returncode, 1)
        self.assertIn("--max-growth", result.stderr)
        self.assertIn("gfx1100", (self.top / "comment").read_text())
        self.assertEqual((self.top / "comment").read_text(), (self.top / "summary").read_text())
        arguments = (self.top / "gh-arguments").read_text()
        self.assertEqual(arguments, "secret pr comment 7 --repo owner/name --body-file -\n")

    def test_a_refused_comment_is_only_a_warning(self):
        result = self.run_action(gh_exit=1, command="diff", base="old.so", path="-new*")
        self.assertEqual(result.returncode, 0)
        self.assertIn("::warning::", result.stdout)

    def test_wrong_inputs_are_named(self):
        for inputs, cause in [
            ({"command": "shrink", "path": "*.whl"}, "no file matches *.whl"),
            ({"command": "shrink", "path": "*.so", "flags": '"'}, "`flags`: No closing quotation"),
            ({"command": "diff", "path": "old.so"}, "`base` is empty"),
            ({"command": "diff", "path": "*.so", "base": "old.so"}, "`path` matches 2"),
            ({"command": "split", "path": "*.so"}, "must be shrink or diff"),
        ]:
            result = self.run_action(**inputs)
            self.assertEqual(result.returncode, 1)
            self.assertIn(cause, result.stderr)
