"""Runs `oa` as a user would: in a folder of its own, with none of the developer's variables.

    class Greeting(support.CliTest):
        def test_greets(self):
            self.pipeline("state: {n: int}\\nentry: a\\nnodes: {a: {set: {n: 1}}}")
            self.assertEqual(self.state({"n": 0}), {"n": 1})

OA_BUILD names the build folder. servers.py has the model server and the collector.
"""
import json
import os
import subprocess
import tempfile
import textwrap
import time
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
OA = Path(os.environ.get("OA_BUILD", ROOT / "build")).resolve() / "oa"
FILE = "p.yaml"
PATIENCE_S = 120
KEPT_VARIABLES = ("PATH", "ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS", "LSAN_OPTIONS")


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("the condition never held")
        time.sleep(0.02)


def process_state(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]


def is_running(pid):
    try:
        return process_state(pid) != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class Result:
    def __init__(self, out, err):
        self.out, self.err = out, err

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


class CliTest(unittest.TestCase):
    maxDiff = None
    launcher = ()  # the words before `oa`

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        self.env = {name: os.environ[name] for name in KEPT_VARIABLES if name in os.environ}

    def write(self, name, text):
        """Writes the text less its common indent and first newline. `#!` makes it a program."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = textwrap.dedent(text).removeprefix("\n")
        path.write_text(text)
        if text.startswith("#!"):
            path.chmod(0o755)
        return path

    def pipeline(self, *parts):
        return self.write(FILE, "\n".join(textwrap.dedent(part).strip("\n") for part in parts))

    def start(self, *words):
        """Starts `oa` without waiting. It is killed after the test if need be."""
        process = self.enterContext(subprocess.Popen(
            [*self.launcher, OA, *map(str, words)], cwd=self.folder, env=self.env, text=True,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE))
        self.addCleanup(process.kill)
        return process

    def finish(self, process, status=0, stdin=None):
        out, err = process.communicate(stdin, timeout=PATIENCE_S)
        self.assertEqual(process.returncode, status, f"\n{out}\n{err}")
        self.assertNotIn("Sanitizer", err)
        return Result(out, err)

    def oa(self, *words, status=0, stdin=None):
        """Runs `oa` and checks its exit status."""
        return self.finish(self.start(*words), status, stdin)

    def run_file(self, given=None, *words, status=0):
        return self.oa("run", FILE, "--input", "-", *words, status=status,
                       stdin=json.dumps(given or {}))

    def state(self, given=None, *words):
        return self.run_file(given, *words).json["state"]

    def error(self, given=None, *words):
        return self.run_file(given, *words, status=1).json["error"]

    def refused(self, message, *words, stdin=None):
        result = self.oa(*words, status=2, stdin=stdin)
        self.assertEqual(result.out, "")
        self.assertIn(message, result.err)
        return result
