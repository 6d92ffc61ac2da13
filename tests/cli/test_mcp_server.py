"""`oa mcp` and POST /mcp: the pipeline as an MCP tool. Both transports take the same tests."""
import hashlib
import json
import shlex

import servers
import serving
import support

NEW = "2026-07-28"
PREFIX = "io.modelcontextprotocol/"
META = {PREFIX + "protocolVersion": NEW, PREFIX + "clientCapabilities": {}}
ACCEPT = {"Accept": "application/json, text/event-stream"}
REFUND = """
    name: pay back
    description: Refunds an order.
    state:
      amount: {type: int}
      receipt: {type: "file?", default: null}
      policy: {type: string, default: marker-7f3a}
      approved: {type: bool, default: false}
      paid: {type: int, default: 0}
    output: [paid]
    entry: judge
    nodes:
      judge: {set: {paid: 0}, next: [{if: amount > 100, to: review}, {to: pay}]}
      review: {suspend: {accept: [approved]}, next: pay}
      pay: {set: {paid: "{{ amount }}"}}
"""


def request(method, new=True, meta={}, **params):
    return {"jsonrpc": "2.0", "id": 7, "method": method,
            "params": {**params, "_meta": {**(META if new else {}), **meta}}}


def call(new=True, meta={}, name="pay_back", **arguments):
    return request("tools/call", new, meta, name=name, arguments=arguments)


def cancellation(id):
    return {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}}


def headers_of(message):
    params = message.get("params", {})
    version = params.get("_meta", {}).get(PREFIX + "protocolVersion")
    named = {"Mcp-Name": params["name"]} if "name" in params else {}
    return {**ACCEPT, **({"MCP-Protocol-Version": version, "Mcp-Method": message["method"], **named}
                         if version else {})}


class AnyTransport:
    """`exchange()` gives every message up to the reply."""

    def result(self, message):
        return self.exchange(message)[-1]["result"]

    def code(self, message):
        return self.exchange(message)[-1]["error"]["code"]

    def test_opening_and_listing(self):
        self.offer(REFUND)
        for asked, agreed in (("2025-03-26", "2025-03-26"), ("1999-01-01", "2025-11-25")):
            opened = self.result(request("initialize", False, protocolVersion=asked))
            self.assertEqual((opened["protocolVersion"], opened["capabilities"]),
                             (agreed, {"tools": {}}))
        self.assertEqual(self.result(request("ping", False)), {})
        self.assertEqual(self.result(request("server/discover"))["supportedVersions"], [NEW])
        old, new = (self.result(request("tools/list", new)) for new in (False, True))
        self.assertEqual(set(new) - set(old), {"resultType", "_meta", "ttlMs", "cacheScope"})
        [tool] = old["tools"]
        schema = tool["inputSchema"]
        self.assertEqual(
            (tool["name"], tool["description"], list(schema["properties"]), schema["required"]),
            ("pay_back", "Refunds an order.", ["amount", "receipt", "policy", "paid"], ["amount"]))
        self.assertNotIn("marker", json.dumps(tool))

    def test_a_call_reports_progress_and_gives_only_the_output(self):
        self.offer(REFUND)
        for new in (False, True):
            *notices, reply = self.exchange(call(new, {"progressToken": "p"}, amount=5))
            self.assertEqual([notice["params"] for notice in notices],
                             [{"progressToken": "p", "progress": 1, "message": "judge"},
                              {"progressToken": "p", "progress": 2, "message": "pay"}])
            result = reply["result"]
            self.assertEqual((result["structuredContent"]["state"], result["isError"],
                              "resultType" in result), ({"paid": 5}, False, new))
            self.assertEqual(json.loads(result["content"][0]["text"]), result["structuredContent"])
        self.assertEqual(len(self.exchange(call(amount=5))), 1)

    def test_a_call_joins_the_clients_trace(self):
        self.offer(REFUND)
        self.result(call(meta={"traceparent": f"00-{'ab' * 16}-{'cd' * 8}-01"}, amount=5))
        self.assertEqual(self.oa("runs", "--json").json["trace_id"], "ab" * 16)

    def test_bad_input_is_the_models_to_correct_and_starts_nothing(self):
        self.offer(REFUND)
        path = self.write("private.txt", "private")
        for arguments, said in (({}, "amount"), ({"amount": "5"}, "amount"),
                                ({"amount": 500, "approved": True}, "approved"),
                                ({"amount": 5, "receipt": str(path)}, "data:")):
            result = self.result(call(**arguments))
            self.assertTrue(result["isError"])
            self.assertIn(said, result["structuredContent"]["error"]["message"])
        self.assertEqual(self.oa("runs", "--json").out, "")

    def test_only_a_person_answers_a_wait(self):
        self.offer(REFUND)
        asking = call(amount=500)
        first = self.result(asking)
        asking["params"].update(requestState=first["structuredContent"]["run_id"],
                                inputResponses={"review": {"approved": True}})
        for result in (first, self.result(asking)):
            shown = result["structuredContent"]
            self.assertEqual((shown["status"], shown["state"], shown["signals"][0]["signal_id"]),
                             ("suspended", {"paid": 0}, "review"))
        note = first["content"][0]["text"]
        self.assertIn("waits for a person", note)
        self.assertEqual(self.answer_as_told(note)["state"], {"paid": 500})

    def test_a_failed_run_is_an_error_without_the_providers_text(self):
        self.model(servers.Response(400, b'{"error": {"message": "marker-7f3a"}}'))
        self.offer(serving.ASKING)
        result = self.result(call(name="asking"))
        self.assertEqual((result["isError"], result["structuredContent"]["error"]["node"]),
                         (True, "ask"))
        self.assertNotIn("marker", json.dumps(result))

    def test_mistakes_in_the_protocol(self):
        self.offer(REFUND)
        for code, message in (
                (-32601, request("ping")), (-32601, request("server/discover", False)),
                (-32602, call(name="other")),
                (-32602, request("tools/call", name="pay_back", arguments=[])),
                (-32602, request("tools/list", meta={PREFIX + "clientCapabilities": None})),
                (-32022, request("tools/list", meta={PREFIX + "protocolVersion": "2099-01-01"})),
                (-32600, {"id": 7, "method": "ping"})):
            self.assertEqual(self.code(message), code, message)

    def assert_cancelled(self, model):
        self.assertTrue(model.hung_up.wait(support.PATIENCE_S))
        support.wait_until(lambda: self.oa("runs", "--json").json["status"] != "running")
        self.assertEqual(self.oa("runs", "--json").json["error"]["category"], "cancelled")


class Stdio(AnyTransport, serving.ServeTest):
    def offer(self, text):
        self.process = self.start("mcp", self.pipeline(text), "--meta", "tenant=acme")

    def send(self, message):
        print(json.dumps(message), file=self.process.stdin, flush=True)

    def exchange(self, message):
        self.send(message)
        messages = [json.loads(self.process.stdout.readline())]
        while "id" not in messages[-1]:
            messages.append(json.loads(self.process.stdout.readline()))
        return messages

    def answer_as_told(self, note):
        _, folder, _, _, *words = shlex.split(note.partition("terminal: ")[2])
        self.assertEqual(folder, str(self.folder))
        answered = self.oa(*words, "--signal", '{"approved": true}').json
        self.assertEqual(answered["metadata"], {"tenant": "acme"})
        return answered

    def test_a_cancelled_call_stops_and_gets_no_reply(self):
        model = self.stalling_model(b"")
        self.offer(serving.ASKING)
        self.send(call(name="asking"))
        model.called.wait(support.PATIENCE_S)
        self.send(cancellation("7"))
        self.assertEqual(self.result(request("ping", False)), {})
        self.assertFalse(model.hung_up.is_set())
        self.send(cancellation(7))
        self.assert_cancelled(model)
        self.assertEqual(self.finish(self.process).out, "")

    def test_a_signal_cancels_the_calls(self):
        model = self.stalling_model(b"")
        self.offer(serving.ASKING)
        self.send(call(name="asking"))
        model.called.wait(support.PATIENCE_S)
        self.process.terminate()
        self.assertTrue(self.finish(self.process, 143).json["result"]["isError"])
        self.assert_cancelled(model)

    def test_piped_lines_are_all_answered(self):
        lines = ["", "{", "[]", json.dumps(call(amount=1, policy="x" * 200_000))]
        replies = self.oa("mcp", self.pipeline(REFUND), stdin="\r\n".join(lines)).lines
        self.assertEqual([reply["error"]["code"] for reply in replies[:2]], [-32700, -32600])
        self.assertEqual(replies[2]["result"]["structuredContent"]["state"], {"paid": 1})


class Http(AnyTransport, serving.ServeTest):
    def offer(self, text):
        self.write("tokens.yaml", json.dumps([
            {"name": name, "token_sha256": hashlib.sha256(name.encode()).hexdigest(),
             "metadata": {"tenant": tenant}, "can": [right]}
            for name, tenant, right in (("model", "acme", "run"), ("person", "acme", "approve"),
                                        ("other", "globex", "run"))]))
        self.server = self.serve_text(text, "--tokens", "tokens.yaml")
        self.server.headers = {"Authorization": "Bearer model"}

    def post(self, message, **headers):
        return self.server.post("/mcp", message, {**headers_of(message), **headers})

    def exchange(self, message):
        reply = self.post(message)
        return [data for _, data in reply.events] or [reply.json]

    def answer_as_told(self, note):
        path = note.partition("POST ")[2].rstrip(".")
        self.assertEqual(self.server.post(path, {"approved": True}).status, 403)
        answered = self.server.post(path, {"approved": True}, {"Authorization": "Bearer person"})
        self.assertEqual(answered.json["metadata"], {"tenant": "acme"})
        return answered.json

    def test_what_http_refuses(self):
        self.offer(REFUND)
        asking = call(amount=1)
        for status, headers in ((401, {"Authorization": ""}),
                                (403, {"Authorization": "Bearer person"}),
                                (403, {"Origin": "https://site.example"})):
            self.assertEqual(self.post(asking, **headers).status, status)
        for name in ("Mcp-Name", "Mcp-Method", "MCP-Protocol-Version"):
            reply = self.post(asking, **{name: "other"})
            self.assertEqual((reply.status, reply.json["error"]["code"]), (400, -32020))
        for code, version in ((-32602, NEW), (-32022, "2099-01-01")):
            reply = self.post(call(False, amount=1), **{"MCP-Protocol-Version": version})
            self.assertEqual((reply.status, reply.json["error"]["code"]), (400, code))
        self.assertEqual(self.server.post("/mcp", b"{").json["error"]["code"], -32700)
        self.assertEqual([self.post(request("other", new)).status for new in (True, False)],
                         [404, 200])
        self.assertEqual(self.oa("runs", "--json").out, "")

    def start_call(self, new, headers={}):
        model = self.stalling_model(b"")
        self.offer(serving.ASKING)
        asking = call(new, name="asking")
        connection = self.server.send("POST", "/mcp", asking, {**headers_of(asking), **headers})
        model.called.wait(support.PATIENCE_S)
        return model, connection

    def test_closing_a_stateless_request_cancels(self):
        model, connection = self.start_call(True)
        connection.close()
        self.assert_cancelled(model)

    def test_closing_an_older_request_cancels_nothing(self):
        model, connection = self.start_call(False)
        connection.close()
        support.wait_until(lambda: "POST /mcp" in self.server.log)
        self.assertEqual(self.oa("runs", "--json").json["status"], "running")
        self.server.kill()

    def test_an_older_client_cancels_only_its_own_call(self):
        session = {"Mcp-Session-Id": "mine"}
        model, connection = self.start_call(False, session)
        for headers in ({}, {"Mcp-Session-Id": "other"},
                        {**session, "Authorization": "Bearer other"}):
            self.assertEqual(self.post(cancellation(7), **headers).status, 202)
        self.assertEqual(self.oa("runs", "--json").json["status"], "running")
        self.post(cancellation(7), **session)
        self.assertEqual(serving.Reply(connection.getresponse()).events, [])
        self.assert_cancelled(model)
