"""`oa chat` with `history`, against a real llama-server whose context the conversation outgrows."""
import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import llama

LINES = "".join(f"Question {index}: {'tell me more. ' * 40}\n" for index in range(12))


class LongChat(unittest.TestCase):
    def chat(self, url, api, **keys):
        node = {"model": "m", "messages": "{{ messages }}", "messages_into": "messages",
                "allow_incomplete": True, **keys}
        file = Path(self.enterContext(tempfile.TemporaryDirectory()), "p.yaml")
        file.write_text(json.dumps({
            "state": {"messages": {"type": "list", "default": [], "reducer": "append"}},
            "models": {"m": {"api": api, "base_url": url, "model": "tiny-chat",
                             "config": {"max_tokens": 20}}},
            "entry": "talk", "nodes": {"talk": {"llm": node}}}))
        return subprocess.run([Path(os.environ["OA_BUILD"], "oa"), "chat", file, "--store", "none"],
                              input=LINES, text=True, capture_output=True, timeout=120, check=False)

    def test_the_servers_refusal_is_understood_on_both_wires(self):
        url = self.enterContext(llama.serve("--seed", "7"))
        for api in ("openai", "anthropic"):
            with self.subTest(api):
                self.assertIn("context size", self.chat(url, api).stderr)
                result = self.chat(url, api, history={})
                self.assertEqual(result.returncode, 0, result.stderr)
