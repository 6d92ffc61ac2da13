"""Servers built on the official MCP SDK 2: of revision 2026-07-28 alone, and of both kinds."""
import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

OA = Path(os.environ["OA_BUILD"], "oa").resolve()
SERVER = ["node", str(Path(__file__).with_name("mcp_server.mjs").resolve()),
          str(Path(os.environ["OA_PEERS"], "mcp").resolve())]
# Over HTTP, the SDK refuses a call whose headers do not repeat these.
ROUTES = [{"region": "eu west", "shard": 3, "options": {"fast": False}}, {"region": " Köln\n"},
          {"region": ""}, {"region": "=?base64?QQ==?="}, {}]


class OfficialServers(unittest.TestCase):
    def address(self, transport, revisions):
        if transport == "stdio":
            return {"command": [*SERVER, transport, revisions]}
        server = self.enterContext(subprocess.Popen([*SERVER, transport, revisions], text=True,
                                                    stdout=subprocess.PIPE))
        self.addCleanup(server.kill)
        return {"url": f"http://127.0.0.1:{int(server.stdout.readline())}/mcp"}

    def told(self, address, wanted):
        calls = [{"name": f"peer_{name}", "arguments": given} for name, given in wanted]
        pipeline = {
            "state": {"messages": {"type": "list", "default": []}},
            "models": {"main": {"replies": [{"when": {"turn": 1}, "tool_calls": calls}, "Done"]}},
            "tools": {"peer": {"mcp": address}},
            "entry": "help",
            "nodes": {"help": {"agent": {"model": "main", "user": "Go", "tools": ["peer"],
                                         "messages_into": "messages"}}}}
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "p.yaml").write_text(json.dumps(pipeline))
            done = subprocess.run([OA, "run", "p.yaml"], cwd=folder, text=True, timeout=300,
                                  env={"PATH": os.environ["PATH"]}, stdin=subprocess.DEVNULL,
                                  capture_output=True)
        self.assertEqual(done.returncode, 0, done.stderr)
        return [each["content"] for each in json.loads(done.stdout)["state"]["messages"][2:-1]]

    def check(self, transport, revisions, era):
        wanted = [(name, {}) for name in ("era", "count", "poll", "confirm")]
        spoken, count, poll, confirm, *routes = self.told(
            self.address(transport, revisions), wanted + [("route", each) for each in ROUTES])
        self.assertEqual(spoken, f"{era} true")
        self.assertRegex(count, r"^Two are open\.\n.*\[7,9\]")
        self.assertEqual(poll, "resumed from half way")
        self.assertRegex(confirm, "^Error: ")
        self.assertEqual([json.loads(each) for each in routes], ROUTES)

    def test_the_new_revision_over_stdio(self):
        self.check("stdio", "only-new", "modern")

    def test_the_new_revision_over_http(self):
        self.check("http", "only-new", "modern")

    def test_both_revisions_over_stdio(self):
        self.check("stdio", "both", "legacy")

    def test_both_revisions_over_http(self):
        self.check("http", "both", "legacy")
