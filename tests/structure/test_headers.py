"""Each public header stands alone, in C and in C++, and none of its structs has padding."""
import os
import shlex
import subprocess
import unittest
from pathlib import Path

INCLUDE = Path(__file__).resolve().parents[2] / "include"
HEADERS = sorted(str(path.relative_to(INCLUDE)) for path in INCLUDE.rglob("*.h"))
# In padding, a field that is added later would pick up an old caller's garbage.
WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Wpadded", "-Werror"]


class Headers(unittest.TestCase):
    def assert_each_compiles(self, compiler, *options):
        self.assertTrue(HEADERS)
        command = [*shlex.split(compiler), *options, *WARNINGS, f"-I{INCLUDE}", "-fsyntax-only"]
        for header in HEADERS:
            with self.subTest(header):
                result = subprocess.run([*command, "-"], input=f"#include <{header}>\n" * 2,
                                        capture_output=True, text=True)
                self.assertEqual(result.returncode, 0, result.stderr)

    def test_as_c11(self):
        self.assert_each_compiles(os.environ.get("CC", "cc"), "-xc", "-std=c11")

    def test_as_cpp(self):
        self.assert_each_compiles(os.environ.get("CXX", "c++"), "-xc++", "-std=c++11")

    def test_the_umbrella_includes_all_but_the_plug_in_interfaces(self):
        umbrella = "openarmature/openarmature.h"
        text = (INCLUDE / umbrella).read_text("utf-8")
        self.assertEqual([], [header for header in HEADERS if header != umbrella
                              and "/sys/" not in header and f"<{header}>" not in text])
