"""Holds docs/openapi.yaml and the server to one another."""
import json
import re
import subprocess
import textwrap
from concurrent.futures import ThreadPoolExecutor

import servers
import serving
import support
import test_mcp_server as mcp
from serving import COMPLETIONS, EVENTS

VALIDATOR = support.OA.parent / "tests/docs/validate_yaml"
METHODS = ("get", "post", "put", "patch", "delete", "options")
SIGNAL = "/runs/{id}/signal"
RESUME = "/runs/{id}/resume"
JOIN = "/runs/{id}/events"

# The last message, or a signal that replaces `ending`, says how the run ends.
PIPELINE = """
    state:
      messages: {type: list, default: [], reducer: append}
      ending: {type: string, default: ""}
      noted: {type: any, default: null}
    tools: {note: {description: d, command: ["true"]}}
    models: {m: {model: m, base_url: "${URL}", retry: {max_attempts: 1}}}
    entry: read
    nodes:
      read: {set: {ending: "{{ messages[-1].content }}"}, next: ask}
      ask:
        llm: {model: m, user: "{{ ending }}", stream: true, messages_into: messages}
        next: [{if: ending == 'pause', to: note}, {to: END}]
      note: {tool: {name: note, into: noted}, next: wait}
      wait: {suspend: {accept: [ending]}, next: ask}
"""
ANSWERS = {"wrong": servers.failure(400), "busy": servers.failure(503),
           "cut": servers.Response(200, serving.token("a"), "text/event-stream")}


def closed(schema):
    """The same, but refusing any key that it does not describe."""
    if isinstance(schema, list):
        return [closed(item) for item in schema]
    if not isinstance(schema, dict):
        return schema.replace("#/components/schemas/", "#/$defs/") \
            if isinstance(schema, str) else schema
    more = {"additionalProperties": False} if "properties" in schema else {}
    return {**more, **{key: closed(value) for key, value in schema.items()}}


def saying(ending, **more):
    return {"messages": [serving.user(ending)], **more}


class OpenApi(serving.ServeTest):
    def setUp(self):
        super().setUp()
        text = textwrap.indent((support.ROOT / "docs/openapi.yaml").read_text(), " " * 6)
        self.pipeline("entry: a\nnodes: {a: {set: {api: '{{ api }}'}}}",
                      f"state:\n  api:\n    type: any\n    default:\n{text}")
        self.api = self.state({}, "--store", "none")["api"]
        self.operations = {(method, path): item[method] for path, item in self.api["paths"].items()
                           for method in METHODS if method in item}
        self.seen, self.seen_events = set(), set()
        self.hanging = False
        self.model(self.answer)
        self.server = self.serve_text(PIPELINE, "--reveal-error-message")

    def answer(self, body):
        said = body["messages"][-1]["content"]
        self.hanging = said == "hang"
        return servers.HANG if self.hanging else ANSWERS.get(said, "done")

    def resolve(self, item):
        if "$ref" not in item:
            return item
        _, _, kind, name = item["$ref"].split("/")
        return self.api["components"][kind][name]

    def assert_fits(self, schema, value):
        rules = closed({"$defs": self.api["components"]["schemas"], "allOf": [schema]})
        judged = subprocess.run([VALIDATOR, json.dumps(rules), json.dumps(value)],
                                capture_output=True, text=True)
        self.assertEqual(judged.returncode, 0, f"{judged.stdout}{value}")

    def check(self, status, method, path, body=None, headers={}, run="", query=""):
        reply = self.server.ask(method.upper(), path.replace("{id}", run) + query, body, headers)
        self.assertEqual(reply.status, status, reply.body)
        operation = self.operations[method, path]
        if body is not None and status < 400:
            content = operation["requestBody"]["content"]["application/json"]
            self.assert_fits(content["schema"], body)
        key = str(status) if str(status) in operation["responses"] else "default"
        self.seen.add((method, path, key))
        response = self.resolve(operation["responses"][key])
        if key == "default":
            self.assertIn(str(status), response["description"])
        for name, header in response.get("headers", {}).items():
            self.assertTrue(name in reply.headers or not self.resolve(header).get("required"), name)
        if "content" not in response:
            self.assertEqual(reply.body, b"")
            return reply
        content = response["content"][reply.headers["Content-Type"]]
        if "x-events" not in content and content["schema"] != {"type": "string"}:
            self.assert_fits(content["schema"], reply.json)
        for name, data in reply.events:
            self.seen_events.add(name or "message")
            self.assert_fits(content["x-events"][name or "message"], data)
        return reply

    def paused(self, **more):
        return self.check(202, "post", "/runs", {"input": saying("pause"), **more}).json["run_id"]

    def check_endings(self):
        for status, ending in ((200, "end"), (422, "wrong"), (503, "busy")):
            self.check(status, "post", "/runs", {"input": saying(ending), "metadata": {"a": [1]}})
            self.check(status, "post", SIGNAL, {"ending": ending}, run=self.paused())
            self.check(status, "post", COMPLETIONS, saying(ending))
        for ending in ("pause", "cut"):
            self.check(200, "post", "/runs", {"input": saying(ending)}, EVENTS)
            self.check(200, "post", COMPLETIONS,
                       saying(ending, stream=True, stream_options={"include_usage": True}))
        self.check(200, "post", COMPLETIONS, saying("pause"), {"X-Session-Id": "paused"})
        self.check(409, "post", COMPLETIONS, saying("end"), {"X-Session-Id": "paused"})
        with ThreadPoolExecutor() as pool:
            cancelled = pool.submit(self.check, 409, "post", COMPLETIONS, saying("hang"))
            support.wait_until(lambda: self.hanging)
            run = self.oa("runs", "--status", "running", "--json").json["run_id"]
            self.check(200, "delete", "/runs/{id}", run=run)
            cancelled.result()
        for path in ("/runs", COMPLETIONS):
            self.check(400, "post", path, b"{")

    def check_stored_runs(self):
        run = self.paused(run_id="r", correlation_id="c")
        self.check(409, "post", "/runs", {"run_id": run})
        self.check(400, "post", SIGNAL, {"other": 1}, run=run)
        self.check(409, "post", SIGNAL, {}, run=run, query="?signal_id=old")
        self.check(200, "get", "/runs/{id}", run=run)
        for query in ("?limit=1", "?status=failed&where=a=b", f"?cursor={run}"):
            self.check(200, "get", "/runs", query=query)
        self.check(400, "get", "/runs", query="?status=paused")
        self.check(202, "post", SIGNAL, {"ending": "end"}, run=run, query="?wait=false")
        self.server.ended(run)
        self.check(409, "delete", "/runs/{id}", run=run)
        self.check(200, "delete", "/runs/{id}", run=self.paused())
        self.check(404, "post", SIGNAL, {}, run="none")
        self.check(404, "post", SIGNAL + "s", {}, run="none")
        run = self.paused()
        for status, signals in ((400, {}), (409, {"old": {}}), (202, {"wait": {}}),
                                (200, {"wait": {"ending": "end"}})):
            self.check(status, "post", SIGNAL + "s", signals, run=run)
        self.check(422, "post", SIGNAL + "s", {"wait": {"ending": "wrong"}}, run=self.paused())
        for method in ("get", "delete"):
            self.check(404, method, "/runs/{id}", run="none")

    def check_resuming_and_joining(self):
        for status, ending in ((422, "wrong"), (503, "busy")):
            run = self.server.post("/runs", {"input": saying(ending)}).json["run_id"]
            self.check(status, "post", RESUME, run=run)
        self.check(400, "post", RESUME, {"ending": "end"}, run=run)
        self.check(200, "post", RESUME, headers=EVENTS, run=run)
        self.check(202, "post", RESUME, run=run, query="?wait=false")
        self.check(200, "get", JOIN, run=run)
        run = self.paused()
        self.check(409, "post", RESUME, run=run)
        last = re.findall(r"^id: (.*)", self.check(200, "get", JOIN, run=run).body.decode(), re.M)
        self.check(204, "get", JOIN, headers={"Last-Event-ID": last[-1]}, run=run)
        self.check(400, "get", JOIN, headers={"Last-Event-ID": "1"}, run=run)
        self.check(404, "get", JOIN, run="none")
        self.check(404, "post", RESUME, run="none")

    def check_mcp(self):
        asking = mcp.call(False, {"progressToken": 1}, "p", **saying("end"))
        for status, message in ((200, asking), (200, mcp.request("tools/list")),
                                (202, mcp.cancellation(1)), (400, {}), (404, mcp.request("ping"))):
            self.check(status, "post", "/mcp", message, mcp.headers_of(message))

    def check_with_other_pipelines(self):
        self.check(200, "post", "/runs", {"input": saying("end"), "session_id": "old"})
        run = self.paused(session_id="waiting")
        self.server = self.serve_text(PIPELINE + "    version: 2")
        self.check(500, "post", "/runs", {"session_id": "old"})
        self.check(500, "post", COMPLETIONS, saying("end"), {"X-Session-Id": "old"})
        self.check(409, "post", SIGNAL, {"ending": "end"}, run=run)
        self.server = self.serve_text(serving.ECHO)
        self.check(404, "post", COMPLETIONS, saying("end"))
        self.env["TOKEN"] = "t"
        (self.folder / "tokens.yaml").write_text(
            "- {name: a, token_env: TOKEN, can: [run], budget_per_day: 0}")
        self.server = self.serve(support.FILE, "--tokens", "tokens.yaml")
        self.check(401, "get", "/runs")
        self.check(403, "get", "/runs", headers={"Authorization": "Bearer t"})
        self.check(429, "post", "/runs", {}, {"Authorization": "Bearer t"})

    def test_every_response_happens_and_is_as_described(self):
        for path in ("/healthz", "/v1/models", "/metrics"):
            self.check(200, "get", path)
        for method, path in self.operations:
            self.check(403, method, path, headers={"Host": "site.example"}, run="r")
        self.check(413, "post", "/runs", headers={"Content-Length": 1 << 30})
        self.check(415, "post", "/runs", headers={"Content-Type": "text/plain"})
        self.check_endings()
        self.check_stored_runs()
        self.check_mcp()
        self.check_resuming_and_joining()
        self.check_with_other_pipelines()
        self.assertEqual(self.seen, {(*route, key) for route, operation in self.operations.items()
                                     for key in operation["responses"]})
        stream = self.api["components"]["responses"]["Completed"]["content"]["text/event-stream"]
        self.assertEqual(self.seen_events, {*stream["x-events"], "message"})

    def test_repeats_and_notices_are_as_described(self):
        receiver = self.enterContext(servers.Server(lambda _: servers.Response(204)))
        self.env["OA_NOTIFY_SECRET"] = "whsec_" + "A" * 32
        self.server = self.serve(support.FILE, "--notify", receiver.url)
        for path, body in (("/runs", lambda text: {"input": saying(text)}), (COMPLETIONS, saying)):
            for status, ending, key in ((200, "end", 1), (200, "end", 1), (422, "other", 1),
                                        (422, "wrong", 2), (422, "wrong", 2)):
                self.check(status, "post", path, body(ending), {"Idempotency-Key": f"{path}{key}"})
        support.wait_until(lambda: len(receiver.requests) == 4)
        content = self.api["webhooks"]["notice"]["post"]["requestBody"]["content"]
        for request in receiver.requests:
            self.assert_fits(content["application/json"]["schema"], json.loads(request.body))

    def test_the_server_has_no_other_routes(self):
        table = re.findall(r'\{"(\w+)", "(/.*?)",',
                           (support.ROOT / "cli/server/routes.c").read_text())
        self.assertEqual({(method.lower(), path) for method, path in table}, set(self.operations))
        for path, item in self.api["paths"].items():
            for method in set(METHODS) - set(item):
                reply = self.server.ask(method.upper(), path.replace("{id}", "r"), {})
                self.assert_error(reply, 405, "method_not_allowed")
                self.assertEqual(reply.headers["Allow"].lower().split(", "),
                                 [allowed for allowed in METHODS if allowed in item])

    def test_it_has_no_merge_keys_which_openapis_yaml_lacks(self):
        self.assertNotIn("<<:", (support.ROOT / "docs/openapi.yaml").read_text())

    def test_a_reply_that_strays_is_caught(self):
        run = self.server.get(f"/runs/{self.paused()}").json
        for wrong in ({"extra": 1}, {"status": "paused"}, {"signal": {}}):
            with self.assertRaises(AssertionError):
                self.assert_fits({"$ref": "#/components/schemas/Run"}, {**run, **wrong})
