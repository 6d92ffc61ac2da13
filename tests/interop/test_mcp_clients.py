"""The official MCP SDKs' clients call `oa mcp` and POST /mcp, in both revisions."""
import json
import os
import re
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

OA = str(Path(os.environ["OA_BUILD"], "oa").resolve())
CLIENT = ["node", str(Path(__file__).with_name("mcp_client.mjs").resolve()),
          str(Path(os.environ["OA_PEERS"]).resolve())]
PIPELINE = """
name: peer
description: Ends, waits or hangs.
state:
  way: {type: string}
  approved: {type: bool, default: false}
  said: {type: any, default: null}
output: [said]
tools:
  nap: {description: d, command: [sleep, "0.2"]}
  sleep: {description: d, command: [sleep, "600"]}
entry: choose
nodes:
  choose:
    tool: {name: nap, into: said}
    next: [{if: way == 'wait', to: wait}, {if: way == 'hang', to: hang}, {to: end}]
  wait: {suspend: {accept: [approved]}}
  hang: {tool: {name: sleep, into: said}}
  end: {set: {said: done}}
"""


class OfficialClients(unittest.TestCase):
    def address(self, transport, folder):
        if transport == "stdio":
            return {"command": OA, "args": ["mcp", "p.yaml"], "cwd": folder}
        server = self.enterContext(subprocess.Popen(
            [OA, "serve", "p.yaml", "--port", "0"], cwd=folder, text=True, stderr=subprocess.PIPE,
            env={"PATH": os.environ["PATH"], "OA_SERVE_TOKEN": "secret"}))
        self.addCleanup(server.terminate)
        serving = next(line for line in server.stderr if "oa: serving" in line)
        return {"url": re.search(r"http://\S+", serving)[0] + "/mcp", "token": "secret"}

    def endings(self, folder):
        """Of the runs, once none is running."""
        for _ in range(200):
            runs = [json.loads(line) for line in subprocess.check_output(
                [OA, "runs", "--json"], cwd=folder, text=True).splitlines()]
            if all(run["status"] != "running" for run in runs):
                break
            time.sleep(0.05)
        return {(run.get("error") or {}).get("category", run["status"]) for run in runs}

    def check(self, transport, mode, version):
        folder = self.enterContext(tempfile.TemporaryDirectory())
        Path(folder, "p.yaml").write_text(PIPELINE)
        client = self.enterContext(subprocess.Popen(
            [*CLIENT, mode, json.dumps(self.address(transport, folder))], text=True,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        seen = json.loads(client.stdout.readline())
        self.assertEqual((seen.get("version"), seen["tools"][0]["inputSchema"]["required"]),
                         (version, ["way"]))
        self.assertEqual((seen["progress"][0], seen["done"]["structuredContent"]["state"]),
                         ("choose", {"said": "done"}))
        self.assertIn("waits for a person", seen["waiting"]["content"][0]["text"])
        self.assertTrue(seen["refused"]["isError"] and seen["aborted"])
        self.assertEqual(self.endings(folder), {"completed", "suspended", "cancelled"})
        client.stdin.close()
        self.assertEqual(client.wait(60), 0)

    def test_each_client_on_each_transport(self):
        for transport in ("stdio", "http"):
            for mode, version in (("1", None), ("legacy", "2025-11-25"), ("auto", "2026-07-28")):
                with self.subTest(transport=transport, mode=mode):
                    self.check(transport, mode, version)
