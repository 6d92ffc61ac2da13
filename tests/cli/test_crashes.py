"""A run that kills its process, and a disk that is full."""
import json
import os
import signal
import subprocess

import serving
import stored
import support
from batches import OUT, ROWS, BatchTest
from support import FILE

# Row 2 kills `oa`. The first two times, row 1 is in the middle of its step.
TOOL = """
    #!/bin/sh
    early() { [ "$(wc -l < deaths)" -lt 2 ]; }
    if ! grep -q 2; then
        if early; then touch begun; sleep 60; fi
    elif [ ! -e cured ]; then
        while early && [ ! -e begun ]; do sleep 0.01; done
        rm -f begun; echo >> deaths; kill -9 $PPID
    fi
"""
KILLING = """
    state: {n: int}
    tools: {t: {description: t, command: [./tool.sh]}}
    entry: a
    nodes: {a: {tool: {name: t, arguments: {n: "{{ n }}"}}}}
"""


class StepsThatShareACommit(support.CliTest):
    """A call is followed by `set` nodes, whose saves may be written together with its own."""

    def begin(self, *nodes, state="", given=None, status=-signal.SIGKILL):
        chain = ("llm: {model: m, user: hi, into: said}", *nodes)
        lines = [f"n{n}: {{{node}, next: n{n + 1}}}" for n, node in enumerate(chain)]
        self.write("replies.yaml", "- text: paid for")
        self.pipeline(f"""
            state: {{said: {{type: string, default: ""}}, {state}}}
            models: {{m: {{model: m, replies: replies.yaml}}}}
            tools: {{die: {{command: [./pdftotext]}}}}
            entry: n0
            nodes: {{{", ".join(lines)}, n{len(chain)}: {{set: {{said: done}}}}}}
        """)
        self.write("pdftotext", "#!/bin/sh\nmkdir crashed && kill -9 $PPID\necho 1")
        self.env["PATH"] = f"{self.folder}:{self.env['PATH']}"
        self.run_file(given, "--id", "r", status=status)

    def saved(self):
        steps = self.oa("show", "r", "--json").json["steps"]
        return [(step["node"], len(step.get("calls", []))) for step in steps if "node" in step]

    def test_all_are_written_before_a_tool_runs(self):
        sets = [f"set: {{said: '{n}'}}" for n in range(6)]
        self.begin(*sets, "tool: {name: die}")
        before = [("n0", 1)] + [(f"n{n}", 0) for n in range(1, 7)]
        self.assertEqual(self.saved(), before)
        rows = stored.texts(self.folder / ".oa/store.db", "SELECT data FROM oa_records")
        self.assertEqual(len(rows), 3)  # the claim, four steps, and three more
        self.oa("resume", FILE, "r")
        self.assertEqual(self.saved(), before + [("n7", 1), ("n8", 0)])

    def test_the_call_is_written_before_a_file_is_read(self):
        self.write("a.pdf", "%PDF-1.4\n")
        self.begin("set: {said: '{{ doc | text }}'}", state="doc: file", given={"doc": "a.pdf"})
        self.assertEqual(self.saved(), [("n0", 1)])

    def test_the_call_is_kept_if_there_is_no_room_for_a_later_save(self):
        self.launcher = ["prlimit", "--fsize=500000"]
        noise = "{% for i in range(100000) %}{{ i * i * i * 7919 % 999999999999989 }}{% endfor %}"
        self.begin(f"set: {{said: '{noise}'}}", status=1)
        self.launcher = []
        self.assertEqual(self.saved(), [("n0", 1)])
        self.oa("resume", FILE, "r")
        self.assertEqual(self.saved(), [("n0", 1), ("n1", 0), ("n2", 0)])


class Batches(BatchTest):
    def test_the_row_that_kills_the_batch_fails_and_its_neighbour_does_not(self):
        self.write("tool.sh", TOOL)
        self.write("deaths", "")
        self.pipeline(KILLING)
        self.write(ROWS, "n\n1\n2\n")
        for _ in range(5):
            self.finish(self.start(*self.command()), -signal.SIGKILL)
        self.assertIn("run_crashed", self.batch(status=1).err)
        first, second = map(json.loads, (self.folder / OUT).read_text().splitlines())
        self.assertEqual((first["status"], second["error"]["node"]), ("completed", "a"))
        self.write("cured", "")
        self.batch("--retry-failed")


class Servers(serving.ServeTest):
    def test_the_run_that_kills_its_server_fails(self):
        self.write("tool.sh", "#!/bin/sh\nkill -9 $PPID\n")
        server = self.serve_text(KILLING)
        server.send("POST", "/runs", {"run_id": "r", "input": {"n": 2}})
        support.wait_until(lambda: server.process.poll() is not None)
        for _ in range(4):
            self.finish(self.start("serve", FILE, "--port", 0), -signal.SIGKILL)
        error = self.serve().ended("r")["error"]
        self.assertEqual(error["category"], "run_crashed")
        self.assertIn("5 times in a row", error["message"])


class FullDisk(BatchTest):
    def test_runs_can_be_listed_and_pruned(self):
        if subprocess.run(["unshare", "-rm", "true"], stderr=subprocess.DEVNULL).returncode:
            self.skipTest("this user cannot make a file system of its own")
        self.pipeline("{state: {text: string}, entry: a, nodes: {a: {set: {text: done}}}}")
        self.texts(*(os.urandom(2000).hex() for _ in range(300)))
        (self.folder / ".oa").mkdir()
        self.write("full.sh", f"""
            #!/bin/sh -e
            mount -t tmpfs -o size=16m,mode=700 none .oa
            "$1" batch {FILE} {ROWS} --output {OUT}
            if cat /dev/zero > .oa/filler; then exit 1; fi
            "$1" runs --json | wc -l
            cat /dev/zero >> .oa/filler || true
            "$1" prune --older-than 0
            "$1" runs --json | wc -l
        """)
        self.launcher = ["unshare", "-rm", "./full.sh"]
        self.assertEqual(self.oa().out, "300\nRemoved 300 runs and 0 sessions.\n0\n")
