"""The OpenAI-compatible and Anthropic wires against a real llama-server, which speaks both."""
import json
import os
import subprocess
import unittest
from pathlib import Path

import llama

KEY = "interop-test-key"
HELLO = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello"}]
SCHEMA = {
    "type": "object",
    "properties": {"urgent": {"type": "boolean"}, "team": {"enum": ["billing", "login"]}},
    "required": ["urgent", "team"],
    "additionalProperties": False,
}
TOOLS = [{"name": "route", "description": "Routes a ticket.", "parameters": SCHEMA}]


def setUpModule():
    global URL
    URL = unittest.enterModuleContext(llama.serve("--api-key", KEY, "--seed", "7"))


class Wire:
    """What holds for both wires."""

    def call(self, **job):
        job = {"api": self.api, "model": "tiny-chat", "base_url": URL, "api_key": KEY,
               "config": {"max_tokens": 400}, **job}
        program = Path(os.environ["OA_BUILD"], "tests/interop/interop_chat")
        return json.loads(subprocess.run([program, json.dumps(job)], check=True, timeout=120,
                                         stdout=subprocess.PIPE).stdout)

    def answer(self, **job):
        result = self.call(**job)
        self.assertNotIn("error", result)
        return result["response"]

    def test_chat(self):
        response = self.answer(messages=HELLO)
        self.assertNotEqual(response["text"], "")
        self.assertIn(response["finish_reason"], ("stop", "length"))
        usage = response["usage"]
        self.assertGreater(usage["completion_tokens"], 0)
        self.assertEqual(usage["total_tokens"], usage["prompt_tokens"] + usage["completion_tokens"])

    def test_a_stream_gives_the_same_reply_in_pieces(self):
        whole = self.answer(messages=HELLO)
        streamed = self.call(messages=HELLO, stream=True)
        self.assertGreater(len(streamed["deltas"]), 1)
        self.assertEqual("".join(streamed["deltas"]), whole["text"])
        for key in ("message", "finish_reason"):
            self.assertEqual(streamed["response"][key], whole[key])
        self.assertEqual(streamed["response"]["usage"]["completion_tokens"],
                         whole["usage"]["completion_tokens"])

    def test_a_tool_call_and_its_result(self):
        for stream in (False, True):
            with self.subTest(stream=stream):
                first = self.answer(messages=HELLO, tools=TOOLS, stream=stream)
                self.assertEqual(first["finish_reason"], "tool_calls")
                calls = first["message"]["tool_calls"]
                self.assertEqual(calls[0]["name"], "route")
                self.assertIn(calls[0]["arguments"]["team"], ("billing", "login"))
                results = [{"role": "tool", "tool_call_id": call["id"], "content": "done"}
                           for call in calls]
                second = self.answer(messages=[*HELLO, first["message"], *results], tools=TOOLS,
                                     stream=stream)
                self.assertNotIn("tool_calls", second["message"])

    def test_a_context_overflow_is_not_worth_retrying(self):
        long = [{"role": "user", "content": "word " * llama.CONTEXT_TOKENS}]
        for stream in (False, True):
            with self.subTest(stream=stream):
                self.assertEqual(self.call(messages=long, stream=stream)["error"],
                                 {"category": "provider_invalid_request",
                                  "type": "exceed_context_size_error", "transient": False})

    def test_a_wrong_key(self):
        error = self.call(messages=HELLO, api_key="not-the-right-key")["error"]
        self.assertEqual(error["category"], "provider_authentication")


class OpenAI(Wire, unittest.TestCase):
    api = "openai"

    def test_a_json_schema(self):
        for stream in (False, True):
            with self.subTest(stream=stream):
                response = self.answer(messages=HELLO, response_schema=SCHEMA, stream=stream)
                self.assertEqual(set(response["parsed"]), {"urgent", "team"})
                self.assertEqual(json.loads(response["text"]), response["parsed"])

    def test_an_image_for_a_text_model(self):
        image = {"type": "image", "media_type": "image/png",
                 "source": {"type": "inline", "base64_data": "aGVsbG8="}}
        error = self.call(messages=[{"role": "user", "content": [image]}], lenient=True)["error"]
        self.assertEqual(error["category"], "provider_unsupported_content_block")

    def test_ready(self):
        self.assertNotIn("error", self.call())
        self.assertEqual(self.call(model="other")["error"]["category"], "provider_invalid_model")
        self.assertNotIn("error", self.call(model="other", lenient=True))


class Anthropic(Wire, unittest.TestCase):
    api = "anthropic"
