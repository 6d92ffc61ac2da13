"""Puts the build folder's package on the path, and gives each test a folder of its own."""
import os
import subprocess
import sys
import tempfile
import textwrap
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("OA_BUILD", ROOT / "build")).resolve()
EXAMPLES = ROOT / "examples"
PATIENCE_S = 120

# No setting of the developer's may send a call or a trace anywhere.
for variable in set(os.environ) - {"PATH", "TMPDIR"}:
    del os.environ[variable]
os.environ["PYTHONPATH"] = str(BUILD / "python")
sys.path.insert(0, os.environ["PYTHONPATH"])

import oa_native as oa  # noqa: E402


class Counter:
    n: int = 0


def count(state):
    return {"n": state["n"] + 1}


def one_node(function, state=Counter, **options):
    return oa.Builder(state).node(function, name="work", **options).compile(store=":memory:")


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def pipeline(self, text, **options):
        (self.folder / "p.yaml").write_text(textwrap.dedent(text))
        return self.enterContext(oa.Pipeline(self.folder / "p.yaml", **options))

    def start_python(self, program):
        """The program has `oa` and `Counter`."""
        program = ("import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
                   "import oa_native as oa\n"
                   "class Counter:\n    n: int = 0\n" + textwrap.dedent(program))
        process = self.enterContext(subprocess.Popen(
            [sys.executable, "-X", "faulthandler", "-uc", program], cwd=self.folder, text=True,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT))
        self.addCleanup(process.kill)
        return process

    def finish(self, process, status=0):
        output = process.communicate(timeout=PATIENCE_S)[0]
        self.assertEqual(process.returncode, status, output)
        return output
