"""Agents and tools against a real llama-server and the official MCP servers."""
import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import llama

OA = Path(os.environ["OA_BUILD"], "oa").resolve()
SERVERS = Path(os.environ["OA_PEERS"], "node/node_modules/.bin").resolve()

# The server's HTTP mode listens on every interface, so it gets a network of its own, with nothing
# but loopback. It ends with the shell, which is the first process of its namespace.
ISOLATED = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "sh", "-c"]
BESIDE_THE_SERVER = """
    "$0" -c 'import fcntl, socket, struct  # SIOCSIFFLAGS, IFF_UP
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))' || exit
    PORT=3001 "$1" streamableHttp > server.log 2>&1 &
    until grep -qs listening server.log; do sleep 0.1; done
    shift
    "$@"
"""


class Peers(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()

    def oa(self, pipeline, command, *words, status=0, under=()):
        (self.folder / "p.yaml").write_text(json.dumps(pipeline))
        done = subprocess.run([*under, OA, command, "p.yaml", *words], cwd=self.folder, text=True,
                              env={"PATH": os.environ["PATH"]}, stdin=subprocess.DEVNULL,
                              capture_output=True, timeout=300)
        self.assertIn(done.returncode, (0, 3) if status is None else (status,), done.stderr)
        self.assertNotIn("left out", done.stderr)
        return json.loads(done.stdout)

    def test_an_agent_on_llama_reads_a_file_once_it_is_approved(self):
        (self.folder / "notes").mkdir()
        note = self.folder / "notes/today.txt"
        note.write_text("Water the ferns.")
        url = self.enterContext(llama.serve("--seed", "7"))
        pipeline = {
            "state": {"messages": {"type": "list", "default": [], "reducer": "append"}},
            "models": {"main": {"base_url": url, "model": "tiny-chat"}},
            "tools": {"fs": {"mcp": {"command": [str(SERVERS / "mcp-server-filesystem"), "notes"]},
                             "approval": True}},
            "entry": "help",
            "nodes": {"help": {"agent": {
                "model": "main", "user": "Read my note.", "tools": ["fs.read_file"],
                "config": {"max_tokens": 400}, "messages_into": "messages"}}}}
        result = self.oa(pipeline, "run", status=3)
        approvals = 0
        # The tiny model may make several calls. It makes up their paths, so each is corrected.
        while result["status"] == "suspended":
            self.assertEqual(result["signal"]["metadata"]["tool"], "fs.read_file")
            answer = {"signal_id": result["signal"]["signal_id"], "decision": "approve",
                      "arguments": {"path": str(note)}}
            result = self.oa(pipeline, "resume", result["run_id"], "--signal", json.dumps(answer),
                             status=None)
            approvals += 1
        messages = result["state"]["messages"]
        self.assertEqual([each["role"] for each in messages],
                         ["user", "assistant", *["tool"] * approvals, "assistant"])
        self.assertEqual(len(messages[1]["tool_calls"]), approvals)
        for message in messages[2:-1]:
            self.assertTrue(message["content"].endswith("\nWater the ferns."))

    def test_only_the_chosen_tools_of_a_server_wait(self):
        (self.folder / "notes").mkdir()
        paths = {name: self.folder / "notes" / name for name in "old yes no free kept".split()}
        paths["old"].write_text("Water the ferns.")
        wanted = [("read_text_file", "old"), ("write_file", "yes"), ("write_file", "no"),
                  ("create_directory", "free"), ("create_directory", "kept")]
        calls = [{"name": f"fs_{tool}", "arguments": {"path": str(paths[name]), "content": name}}
                 for tool, name in wanted]
        pipeline = {
            "state": {"messages": {"type": "list", "default": []}},
            "models": {"main": {"replies": [{"when": {"turn": 1}, "tool_calls": calls}, "Done"]}},
            "tools": {"fs": {"mcp": {"command": [str(SERVERS / "mcp-server-filesystem"), "notes"]},
                             "approval": {"write_file": True,
                                          "create_directory": "'/kept' in path"},
                             "parallel": True}},
            "entry": "help",
            "nodes": {"help": {"agent": {"model": "main", "user": "Go", "tools": ["fs"],
                                         "messages_into": "messages"}}}}

        def made():
            return [name for name, path in paths.items() if path.exists()]

        waits = self.oa(pipeline, "run", "--id", "r", status=3)["signals"]
        self.assertEqual(made(), ["old", "free"])
        answers = {wait["signal_id"]: {"decision": decision}
                   for wait, decision in zip(waits, ("approve", "deny", "deny"), strict=True)}
        done = self.oa(pipeline, "resume", "r", "--signals", json.dumps(answers))
        self.assertEqual((made(), paths["yes"].read_text()), (["old", "yes", "free"], "yes"))
        self.assertIn("Water the ferns.", done["state"]["messages"][2]["content"])

    def test_a_schema_does_not_keep_a_streaming_agent_on_llama_from_its_tools(self):
        url = self.enterContext(llama.serve("--seed", "7"))
        pipeline = {
            "models": {"main": {"base_url": url, "model": "tiny-chat"}},
            "tools": {"ring": {"command": ["true"], "approval": True}},
            "entry": "help",
            "nodes": {"help": {"agent": {
                "model": "main", "user": "Ring.", "tools": ["ring"], "stream": True,
                "config": {"max_tokens": 400}, "schema": {"type": "object"}}}}}
        self.assertEqual(self.oa(pipeline, "run", status=3)["signal"]["metadata"]["tool"], "ring")

    def check_everything(self, address, under=()):
        wanted = [("echo", {"message": "héllo"}),
                  ("trigger-long-running-operation", {"duration": 0.2, "steps": 2}),
                  ("get-structured-content", {"location": "Chicago"}),
                  ("get-tiny-image", {}),
                  ("get-resource-reference", {"resourceId": -1})]
        calls = [{"name": f"all_{name}", "arguments": given} for name, given in wanted]
        pipeline = {
            "state": {"messages": {"type": "list", "default": []}},
            "models": {"main": {"replies": [{"when": {"turn": 1}, "tool_calls": calls}, "Done"]}},
            "tools": {"all": {"mcp": address}},
            "entry": "help",
            "nodes": {"help": {"agent": {"model": "main", "user": "Go", "tools": ["all"],
                                         "messages_into": "messages"}}}}
        messages = self.oa(pipeline, "run", under=under)["state"]["messages"]
        echo, slow, weather, image, refused = (each["content"] for each in messages[2:-1])
        self.assertEqual(echo, "Echo: héllo")
        self.assertIn("completed", slow)
        self.assertIn("temperature", json.loads(weather))
        self.assertIn("[image image/png]", image)
        self.assertIn("the server says that it failed\nInvalid resourceId", refused)

    def test_the_everything_server_over_stdio(self):
        self.check_everything({"command": [str(SERVERS / "mcp-server-everything")]})

    def test_the_everything_server_over_streamable_http(self):
        under = [*ISOLATED, BESIDE_THE_SERVER, sys.executable, SERVERS / "mcp-server-everything"]
        self.check_everything({"url": "http://127.0.0.1:3001/mcp"}, under)
        log = (self.folder / "server.log").read_text()
        self.assertEqual(log.count("Session initialized"), 1)
        self.assertIn("session termination request", log)
