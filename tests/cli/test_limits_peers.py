"""Ten times each limit on what a server or a command answers."""
import itertools
import json
import zlib

import capped
import servers
from capped import KIB, MIB

SSE = "text/event-stream"


class Flood(servers.Handler):
    """Sends the server's `head`, and then its `pieces` until the client hangs up."""

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.close_connection = True
        self.wfile.write(f"HTTP/1.1 200 OK\r\n{self.server.head}\r\n\r\n".encode())
        for piece in self.server.pieces:
            self.wfile.write(piece)


def flood(head, pieces):
    server = servers.Server(None)
    server.RequestHandlerClass, server.head, server.pieces = Flood, head, pieces
    return server


def event(**delta):
    return f"data: {json.dumps({'choices': [{'delta': delta}]})}\n\n".encode()


class Models(capped.CappedTest):
    def ask(self, server, message, options=""):
        with server:
            self.node(f"{{llm: {{model: m, user: hi, into: y{options}}}}}",
                      f"models: {{m: {{model: m, base_url: '{server.url}',"
                      " retry: {max_attempts: 1}}}")
            return self.fails(message)

    def test_body(self):
        self.ask(flood("Content-Type: application/json", [b" " * MIB] * 2560), "268435456")

    def test_compressed_body(self):
        packer = zlib.compressobj(wbits=31)
        first, later = (packer.compress(b" " * MIB) + packer.flush(zlib.Z_FULL_FLUSH)
                        for _ in range(2))
        self.ask(flood("Content-Encoding: gzip", [first] + [later] * 2560), "268435456")

    def test_stream(self):
        for piece in (b"data: " + b"a" * MIB, b"data: " + b"a" * MIB + b"\n",
                      event(content="a" * MIB)):
            with self.subTest(piece[-9:]):
                self.ask(flood(f"Content-Type: {SSE}", [piece] * 1280), "134217728",
                         ", stream: true")

    def test_stream_pieces(self):
        calls = (event(tool_calls=[{"index": i}]) for i in range(40_960))
        self.ask(flood(f"Content-Type: {SSE}", calls), "4096", ", stream: true")

    def test_headers(self):
        self.ask(flood("\r\n".join(itertools.repeat("A: " + "a" * KIB, 2560)), []), "headers")

    def test_redirects(self):
        server = servers.Server(lambda _: servers.Response(307, headers={"Location": "/again"}))
        self.ask(server, "more than 5 redirects")
        self.assertEqual(len(server.requests), 6)

    def test_turns(self):
        call = {"id": "c", "type": "function", "function": {"name": "t", "arguments": "{}"}}
        with servers.ModelServer({"tool_calls": [call]}) as server:
            self.node("{agent: {model: m, user: hi, tools: [t], into: y}}",
                      "tools: {t: {command: ['true']}}",
                      f"models: {{m: {{model: m, base_url: '{server.url}'}}}}")
            self.assertEqual(self.fails("max_turns (20)")["category"], "max_turns_exceeded")
        self.assertEqual(len(server.requests), 20)

    def test_nesting(self):
        for depth, message in ((300, "nests too deeply"), (2560, "not JSON")):
            body = b'{"a": ' + b"[" * depth + b"]" * depth + b"}"
            error = self.ask(servers.ModelServer(servers.Response(200, body)), message)
            self.assertEqual(error["category"], "provider_invalid_response")


class Commands(capped.CappedTest):
    def command(self, script):
        self.node("{tool: {name: t, into: y}}", f"tools: {{t: {{command: [sh, -c, '{script}']}}}}")

    def test_output(self):
        self.command("head -c 160M /dev/zero")
        self.fails("16777216")

    def test_standard_error(self):
        self.command("head -c 640M /dev/zero >&2; echo done")
        self.assertEqual(self.state(), {"y": "done\n"})


class McpServers(capped.CappedTest):
    def call(self, address, message):
        self.node("{tool: {name: s.t}}", f"tools: {{s: {{mcp: {json.dumps(address)}}}}}")
        self.fails(message)

    def test_message(self):
        self.call({"command": ["head", "-c", "160M", "/dev/zero"]}, "more than 16777216 bytes")
        for kind in ("application/json", SSE):
            with flood(f"Content-Type: {kind}", [b"data: " + b"a" * MIB] * 160) as server:
                self.call({"url": server.url}, "more than 16777216 bytes")

    def test_tools(self):
        tools = [{"name": "t", "inputSchema": {"type": "object"}}] * 100_000
        result = {"protocolVersion": "2025-06-18", "tools": tools}

        def answer(request):
            reply = {**json.loads(request.body), "method": None, "result": result}
            return servers.Response(200, json.dumps(reply).encode() if "id" in reply else b"")

        with servers.Server(answer) as server:
            self.call({"url": server.url}, "more than 10000 tools")

    def test_pages_without_end(self):
        self.write("pages.sh", r"""
            #!/bin/sh
            result='"protocolVersion": "2025-06-18", "tools": [], "nextCursor": "more"'
            id=0
            while read -r line; do
                case $line in *'"id"'*)
                    echo "{\"jsonrpc\": \"2.0\", \"id\": $((id += 1)), \"result\": {$result}}"
                esac
            done
        """)
        self.call({"command": ["./pages.sh"]}, "more than 10000 tools or pages")

    def test_requests_from_a_server_that_reads_no_answers(self):
        ping = {"jsonrpc": "2.0", "method": "ping", "id": "a" * MIB}
        self.write("pings", json.dumps(ping) + "\n")
        self.call({"command": ["sh", "-c", "for i in $(seq 2560); do cat pings; done"]},
                  "it has stopped reading its input")


class Backends(capped.CappedTest):
    def test_answer(self):
        self.node("{set: {y: 1}}")
        with flood("Content-Type: application/x-protobuf", [b"a" * MIB] * 40) as server:
            self.env["OTEL_EXPORTER_OTLP_ENDPOINT"] = server.url
            self.assertEqual(self.run_file().err, "")

    def test_payload(self):
        self.node("{llm: {model: m, user: '{{ x }}', into: y}}", "models: {m: {replies: [hi]}}",
                  "telemetry: {otel: {disable_provider_payload: false}}")
        with servers.Collector() as collector:
            self.env.update(collector.as_otel())
            self.run_file({"x": "a" * 640 * KIB})
        sizes = [len(str(value).encode()) for span in collector.spans
                 for value in span["attributes"].values()]
        self.assertEqual(max(sizes), 64 * KIB)

    def test_tracestate(self):
        self.env.update(TRACEPARENT=f"00-{'1' * 32}-{'2' * 16}-01", TRACESTATE="a=" + "b" * 5120)
        with servers.ModelServer("hi") as server:
            self.node("{llm: {model: m, user: hi, into: y}}",
                      f"models: {{m: {{model: m, base_url: '{server.url}'}}}}")
            self.run_file()
        self.assertIn("1" * 32, server.requests[0].headers["traceparent"])
        self.assertNotIn("tracestate", server.requests[0].headers)
