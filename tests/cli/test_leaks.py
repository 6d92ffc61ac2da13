"""A secret in everything that a run handles, on each path by which a feature succeeds or fails."""
import json

import stored
import support
from servers import Collector, ModelServer, Response, Server, failure
from support import FILE

SECRET = "secret 7f3a"
HEAD = """
    state: {text: string, out: {type: any, default: null}}
    prompts: [{dir: .}]
    models:
      m: {base_url: "${MODEL_URL}", model: small}
      e: {base_url: "${PEER_URL}", model: vectors}
      r: {api: cohere, base_url: "${PEER_URL}", model: ranks}
    tools:
      echo: {command: [cat]}
      refuse: {command: [sh, -c, "cat >&2; exit 1"]}
      strict: {command: [cat], parameters: {type: object, additionalProperties: false}}
      guarded: {command: [cat], approval: true}
      remote: {mcp: {url: "${PEER_URL}/mcp"}}
    entry: top
"""
AGENT = ('agent: {model: m, user: "{{ text }}", into: out, max_turns: 2, '
         'tools: [echo, refuse, strict, guarded, remote]}')
ARGUMENTS = 'arguments: {a: "{{ text }}"}'
RERANK = 'rerank: {model: r, query: "{{ text }}", documents: ["{{ text }}"], into: out}'
EMBED = 'embed: {model: e, input: ["{{ text }}"], into: out}'


def calling(name, arguments=json.dumps({SECRET: SECRET})):
    call = {"id": "call-1", "type": "function", "function": {"name": name, "arguments": arguments}}
    return {"content": SECRET, "tool_calls": [call]}


def answer_mcp(message):
    text = {"content": [{"type": "text", "text": SECRET}]}
    tools = {"says": {"result": text}, "fails": {"result": text | {"isError": True}},
             "errs": {"error": {"code": -32000, "message": SECRET, "data": SECRET}}}
    if message["method"] == "initialize":
        return {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}}
    if message["method"] == "tools/call":
        return tools[message["params"]["name"]]
    return {"result": {"tools": [{"name": name, "description": SECRET,
                                  "inputSchema": {"type": "object"}} for name in tools]}}


def answer(request):
    """An MCP server, an embedder and a reranker."""
    body = json.loads(request.body)
    if request.path == "/mcp":
        if "id" not in body:
            return Response(202)
        reply = {"jsonrpc": "2.0", "id": body["id"], **answer_mcp(body)}
    else:
        reply = {"data": [{"index": 0, "embedding": [0.5]}],
                 "results": [{"index": 0, "relevance_score": 0.5, "document": {"text": SECRET}}]}
    return Response(200, json.dumps(reply).encode())


class Leaks(support.CliTest):
    def setUp(self):
        super().setUp()
        self.model = self.enterContext(ModelServer(SECRET))
        self.peer = self.enterContext(Server(answer))
        self.otel = self.enterContext(Collector())
        self.langfuse = self.enterContext(Collector())
        self.env.update(MODEL_URL=self.model.url, PEER_URL=self.peer.url, **self.otel.as_otel(),
                        **self.langfuse.as_langfuse())

    def top(self, node, otel):
        self.pipeline(HEAD, f"nodes: {{top: {{{node}}}}}",
                      f"telemetry: {{otel: {{enable_metrics: true, {otel}}}}}")

    def assert_kept(self, span, status, node, *replies):
        for otel in ("", "disable_exception_message: true"):
            with self.subTest(node, otel=otel):
                self.otel.requests.clear()
                self.model.replies = [*replies, SECRET]
                self.top(node, otel)
                self.run_file({"text": SECRET}, status=status)
                self.assertIn(span, repr(self.otel.spans))
                self.assert_closed(self.otel)

    def assert_closed(self, *more):
        kept = "".join(stored.texts(self.folder / ".oa/store.db",
                                    "SELECT data FROM oa_documents")).encode()
        for sent in (kept, self.langfuse.bytes, *[backend.bytes for backend in more]):
            self.assertIn(b"correlation_id", sent)
            self.assertNotIn(SECRET.encode(), sent)

    def test_tools_that_an_agent_calls(self):
        for span, call in [("'echo'", calling("echo")),
                           ("command_failed", calling("refuse")),
                           ("invalid_arguments", calling("strict")),
                           ("invalid_arguments", calling("echo", SECRET)),
                           ("provider_invalid_response", calling(SECRET))]:
            self.assert_kept(span, 0, AGENT, call)
        self.assert_kept("node_exception", 1, AGENT, calling("echo"), calling("echo"))

    def test_mcp_tools(self):
        for span, status, name in [("says", 0, "says"), ("mcp_tool_failed", 1, "fails"),
                                   ("mcp_error", 1, "errs")]:
            self.assert_kept(span, status, f"tool: {{name: remote.{name}, {ARGUMENTS}}}")
        self.peer.answer = lambda request: failure(400, SECRET, code=SECRET)
        self.assert_kept("node_exception", 1, f"tool: {{name: remote.says, {ARGUMENTS}}}")

    def test_approvals(self):
        self.top(AGENT, "")
        for decision in ({"decision": "deny", "reason": SECRET},
                         {"decision": "approve", "arguments": {"edited": SECRET}}):
            self.model.replies = [calling("guarded"), SECRET]
            paused = self.run_file({"text": SECRET}, status=3).json
            signal = {"signal_id": paused["signal"]["signal_id"], **decision}
            self.oa("resume", FILE, paused["run_id"], "--signal", json.dumps(signal))
        self.assert_closed(self.otel)

    def test_retrieval(self):
        self.assert_kept("embedding.dimensions", 0, EMBED)
        self.assert_kept("rerank.result_count", 0, RERANK)
        self.peer.answer = lambda request: failure(400, SECRET, code=SECRET)
        self.assert_kept("provider_invalid_request", 1, EMBED)
        self.assert_kept("provider_invalid_request", 1, RERANK)

    def test_a_prompt_and_the_log_record_of_its_budget(self):
        self.write("greet.j2", SECRET + " {{ text }}")
        self.write("greet.config.json", '{"token_budget": {"input_max_tokens": 1}}')
        self.assert_kept("prompt.name", 0, "llm: {model: m, prompt: {name: greet}, into: out}")
        self.assertEqual({request.path for request in self.otel.requests},
                         {"/v1/traces", "/v1/logs", "/v1/metrics"})

    def test_replies_that_do_not_fit_and_failures_that_are_caught(self):
        asking = 'llm: {model: m, user: "{{ text }}", into: out, schema: {type: object}%s}'
        self.assert_kept("structured_output_invalid", 1, asking % ", reask: {max_attempts: 2}")
        self.assert_kept("structured_output_invalid", 0,
                         asking % "" + ', on_failure: {set: {out: "{{ error.message }}"}}')

    def test_a_violation_names_the_schemas_keys_but_not_the_models(self):
        self.model.replies = ['```json\n{"age": "old", "hepatitis": true}\n```']
        self.top("llm: {model: m, user: hi, into: out, schema: {type: object, "
                 "additionalProperties: false, properties: {age: {type: integer}}}}", "")
        self.run_file({"text": ""}, status=1)
        self.assertIn(b"#/age: has the type string", self.otel.bytes)
        self.assertNotIn(b"hepatitis", self.otel.bytes)

    def test_a_tools_violation_names_its_parameters_but_not_the_models_keys(self):
        tool = ("{command: [cat], approval: %s, parameters: {type: object, "
                "additionalProperties: false, properties: {age: {type: integer}}}}")
        arguments = {"age": "old", "hepatitis": True}
        for lenient, approval, node, status in (
                ("true", "false", "agent: {model: m, user: hi, into: out, tools: [t]}", 0),
                ("false", "false", "agent: {model: m, user: hi, into: out, tools: [t]}", 0),
                ("true", "true", 'tool: {name: t, arguments: "{{ out }}"}', 1)):
            with self.subTest(lenient=lenient, approval=approval):
                self.otel.requests.clear()
                self.model.replies = [calling("t", json.dumps(arguments)), "done"]
                self.pipeline("state: {out: any}", "tools: {t: %s}" % (tool % approval),
                              'models: {m: {base_url: "${MODEL_URL}", model: small, '
                              f"lenient: {lenient}}}}}", "entry: a", f"nodes: {{a: {{{node}}}}}")
                self.run_file({"out": arguments}, status=status)
                self.assertIn(b"#/age: has the type string", self.otel.bytes)
                self.assertFalse(b"hepatitis" in self.otel.bytes)

    def test_an_error_that_quotes_the_stream_that_it_ends(self):
        events = [{"choices": [{"index": 0, "delta": {"content": piece}}]}
                  for piece in (SECRET[:4], SECRET[4:])]
        events.append({"error": {"code": 400, "message": f"flagged: {SECRET}"}})
        body = "".join(f"data: {json.dumps(event)}\n\n" for event in events).encode()
        self.assert_kept("provider_invalid_request", 1, "llm: {model: m, user: hi, stream: true}",
                         Response(200, body, "text/event-stream"))

    def test_mistakes_that_data_causes(self):
        self.assert_kept("node_exception", 1, 'set: {out: "{{ {}[text] + 1 }}"}')
        self.assert_kept("state_validation_error", 1, 'set: {text: ["{{ text }}"]}')
