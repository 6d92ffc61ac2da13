"""Each public header stands alone, in C and in C++, and its structs can grow."""
import os
import re
import shlex
import subprocess
import unittest
from pathlib import Path

INCLUDE = Path(__file__).resolve().parents[2] / "include"
HEADERS = sorted(str(path.relative_to(INCLUDE)) for path in INCLUDE.rglob("*.h"))
GROWTH_TEST = INCLUDE.parent / "tests" / "unit" / "growth_test.c"
# In padding, a field that is added later would pick up an old caller's garbage.
WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Wpadded", "-Werror"]

# The library fills these in, so it may append to them as they are.
LENT = {"oa_tool_request", "oa_log_record", "oa_instrument", "oa_measurement"}
# These travel in arrays, and their comments say that they will not change.
FIXED = {"oa_pipeline_function", "oa_pipeline_model", "oa_datum", "oa_attribute", "oa_span_event",
         "oa_span_link", "oa_eval_check"}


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

    def test_every_struct_that_a_caller_fills_in_is_tested_for_growth(self):
        text = "".join((INCLUDE / header).read_text("utf-8") for header in HEADERS)
        declared = re.findall(r"typedef struct (\w+) {", text) + re.findall(r"oa_\w+_sized\b", text)
        tested = re.findall(r"\w+", GROWTH_TEST.read_text("utf-8"))
        self.assertEqual(set(declared) - set(tested) - LENT - FIXED, set())
