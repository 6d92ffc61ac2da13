"""Tokens that a server reports for a call that then fails."""
import json

import support
from servers import ModelServer, Response

STATE = "state: {out: {type: string, default: ''}}"
CHAT = {"prompt_tokens": 30, "completion_tokens": 7}
TOKENS = {"input_tokens": 30, "output_tokens": 7}
ERROR = {"code": "server_error", "message": "it broke"}
FAILED = {"status": "failed", "error": ERROR, "output": [], "usage": TOKENS}


def stream(*events):
    body = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
    return Response(200, body.encode(), "text/event-stream")


class FailedCalls(support.CliTest):
    def test_they_count_in_the_usage_and_the_cost(self):
        server = self.enterContext(ModelServer("unused"))
        for api, streamed, reply in (
                ("openai", "true", stream({"choices": [], "usage": CHAT})),
                ("openai", "true", stream({"error": ERROR, "usage": CHAT})),
                ("anthropic", "true",
                 stream({"type": "message_start", "message": {"usage": TOKENS}})),
                ("gemini", "true",
                 stream({"usageMetadata": {"promptTokenCount": 30, "candidatesTokenCount": 7}})),
                ("openai-responses", "true",
                 stream({"type": "response.failed", "response": FAILED})),
                ("openai-responses", "false", Response(200, json.dumps(FAILED).encode()))):
            with self.subTest(api, reply=reply):
                server.replies = [reply]
                self.pipeline(
                    STATE, "entry: a",
                    f"nodes: {{a: {{llm: {{model: m, user: hi, into: out, stream: {streamed}}}}}}}",
                    f"models: {{m: {{api: {api}, base_url: '{server.url}', model: small,",
                    "  config: {max_tokens: 9}, retry: {max_attempts: 1},",
                    "  price: {input: 1000000, output: 2000000}}}")
                usage = self.run_file({}, status=1).json["usage"]
                self.assertEqual((usage["input_tokens"], usage["output_tokens"], usage["cost"]),
                                 (30, 7, 44))

    def test_they_count_against_the_budget(self):
        server = self.enterContext(ModelServer(Response(200, json.dumps(FAILED).encode())))
        self.pipeline(STATE, "entry: a", "nodes: {a: {llm: {model: m, user: hi, into: out}}}",
                      f"models: {{m: {{api: openai-responses, base_url: '{server.url}', model: s,",
                      "  config: {max_tokens: 9}, retry: {max_attempts: 2},",
                      "  price: {input: 1000000, output: 2000000}}}")
        self.write("rows.csv", "out\na\n")
        result = self.oa("batch", support.FILE, "rows.csv", "--output", "o.jsonl", "--budget", 45,
                         status=3)
        self.assertIn("Spent 44", result.err)
        self.assertEqual(len(server.requests), 1)
