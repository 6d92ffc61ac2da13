"""Runs the examples in README.md and docs/. CONTRIBUTING.md gives the rules."""
import contextlib
import json
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from pages import BUILD, PAGES, ROOT, anchors, blocks, is_pipeline

PATIENCE_S = 120
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n", re.MULTILINE)
FILE_NAME = re.compile(r"# ([\w/-]+\.\w+)\n")
LINK = re.compile(r"\]\(([\w./-]*)(?:#([^)]+))?\)")
# A plain Python cannot load a library that was built with a sanitizer.
RUNS_PYTHON = "-fsanitize" not in os.environ.get("CFLAGS", "")
NOT_RUN = object()


def fits(expected, actual):
    """`...` stands for any text. Spaces at the end of a line do not count."""
    expected, actual = (re.sub(r" +$", "", text, flags=re.MULTILINE).strip("\n")
                        for text in (expected, actual))
    return re.fullmatch(".*".join(map(re.escape, expected.split("..."))), actual, re.DOTALL)


def checked(command):
    if "# runs until Ctrl-C" in command:
        return f'read -r line < <(exec 2>&1; {command}\n) && echo "$line" || exit 1\n'
    stated = re.search(r"# exits with (\d+)", command)
    status = stated[1] if stated else 0
    complaint = shlex.quote(f"expected the exit status {status} from: {command}")
    return f"{command}\n[ $? = {status} ] || {{ echo {complaint}; exit 1; }}\n"


class Reader:
    """Someone who follows one page from the top, in a folder of their own."""

    def __init__(self, test):
        self.test = test
        self.folder = Path(test.enterContext(tempfile.TemporaryDirectory()))
        shutil.copytree(ROOT / "examples", self.folder / "examples",
                        ignore=shutil.ignore_patterns(".oa"))
        # A proxy that refuses everything keeps an example away from a vendor's public service.
        closed = test.enterContext(socket.socket())
        closed.bind(("127.0.0.1", 0))
        self.env = {"PATH": f"{BUILD}:{os.environ['PATH']}", "LD_LIBRARY_PATH": str(BUILD),
                    "PYTHONPATH": str(BUILD / "python"),
                    "LANG": "C.UTF-8", "no_proxy": "127.0.0.1,localhost",
                    "all_proxy": f"http://127.0.0.1:{closed.getsockname()[1]}"}

    def run(self, *command):
        """Gives what it printed, on either stream. Whatever it leaves running is killed."""
        with tempfile.TemporaryFile("w+", encoding="utf-8") as output, subprocess.Popen(
                command, cwd=self.folder, env=self.env, start_new_session=True,
                stdin=subprocess.DEVNULL, stdout=output, stderr=output) as process:
            try:
                process.wait(PATIENCE_S)
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            output.seek(0)
            text = output.read()
        self.test.assertEqual(process.returncode, 0, text)
        return text

    def save(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
        return name

    def compare(self, expected, actual):
        self.test.assertTrue(fits(expected, actual), f"shown:\n{expected}\nprinted:\n{actual}")

    def run_c(self, text):
        self.run(*shlex.split(f"{os.environ.get('CC', 'cc')} {os.environ.get('CFLAGS', '')}"),
                 "-std=gnu11", "-Wall", "-Werror", self.save("program.c", text), "-o", "program",
                 f"-I{ROOT}/include", f"-L{BUILD}", "-lopenarmature", "-lm", "-pthread")
        return self.run("./program")

    def run_console(self, text):
        commands = COMMAND.findall(text)
        self.test.assertTrue(commands, "a console block needs a line that starts with `$ `")
        printed = self.run("bash", "-o", "pipefail", "-c", "".join(map(checked, commands)))
        if shown := COMMAND.sub("", text).strip("\n"):
            self.compare(shown, printed)
        return printed

    def follow(self, block, printed):
        """Gives what the block printed, or None if it does not run."""
        if block.language == "c" and re.search(r"^int main\(", block.text, re.MULTILINE):
            return self.run_c(block.text)
        if block.language == "python":
            return self.run(sys.executable, "-Bc", block.text) if RUNS_PYTHON else NOT_RUN
        if block.language == "console":
            return self.run_console(block.text)
        if block.language == "output" and printed is not NOT_RUN:
            self.test.assertIsNotNone(printed, "an output block must follow one that runs")
            self.compare(block.text, printed)
        if block.language == "yaml":
            named = FILE_NAME.match(block.text)
            name = self.save(named[1] if named else "unnamed.yaml", block.text)
            if is_pipeline(block.text) and "# The host gives" not in block.text:
                self.run("oa", "check", "--allow-missing", name)
        return None


class Examples(unittest.TestCase):
    def test_every_page(self):
        self.assertTrue(PAGES)
        for page in PAGES:
            reader, printed = Reader(self), None
            for block in blocks(page.read_text("utf-8")):
                with self.subTest(f"{page.relative_to(ROOT)}:{block.line}"):
                    before, printed = printed, ""
                    printed = reader.follow(block, before)

    def test_the_tenants_recipe_serves(self):
        """Its commands run as shown, but on a free port and once the server listens."""
        tokens, commands, *_ = blocks((ROOT / "docs/recipes/tenants.md").read_text("utf-8"))
        reader = Reader(self)
        reader.follow(tokens, None)
        script = re.sub(r"(oa serve .*) &\n", r"""exec 3< <(\1 --port 0 2>&1)
            until [[ $line == *"serving "* ]]; do read -r line <&3; done
            """, commands.text).replace("localhost:8080", "${line##* }")
        quiet = 'curl() { command curl --silent --show-error "$@"; echo; }\n'
        printed = reader.run("bash", "-ec", quiet + script)
        run, listing = map(json.loads, filter(None, printed.splitlines()))
        self.assertEqual((run["status"], run["metadata"]["tenant"]), ("completed", "acme"))
        self.assertEqual(listing["runs"], [])

    def test_links_lead_to_files_and_headings(self):
        for page in {*PAGES, *ROOT.glob("*.md")}:
            for name, anchor in LINK.findall(page.read_text("utf-8")):
                with self.subTest(f"{page.name}: {name}#{anchor}"):
                    target = page.parent / (name or page.name)
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, anchors(target.read_text("utf-8")))

    def test_a_wrong_example_fails(self):
        for page in ("```c\nint main(void) { return 1; }\n```",
                     "```c\nint main(void) { return 0; }\n```\n```output\nsomething\n```",
                     "```yaml\nentry: a\nnodes: {b: {set: {}}}\n```",
                     "```console\n$ false\n$ true\n```",
                     "```console\n$ true  # exits with 3\n```",
                     "```console\n$ false  # runs until Ctrl-C\n```",
                     "```console\n$ echo one two\none ... three\n```",
                     "```sh\necho one\n```\n```output\none\n```"):
            with self.subTest(page), self.assertRaises(AssertionError):
                reader, printed = Reader(self), None
                for block in blocks(page):
                    printed = reader.follow(block, printed)
