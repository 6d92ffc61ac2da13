"""Servers on loopback for `oa` to talk to. Each is a context manager with a `url`."""
import base64
import gzip
import json
import struct
import threading
import zlib
from collections import namedtuple
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

Request = namedtuple("Request", "path headers body")
Response = namedtuple("Response", "status body content_type headers",
                      defaults=(b"", "application/json", {}))
HANG = object()  # as an answer: say nothing until the server closes


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Content-Encoding") == "gzip":
            body = gzip.decompress(body)
        request = Request(self.path, self.headers, body)
        self.server.requests.append(request)
        response = self.server.answer(request)
        if response is HANG:
            self.server.closing.wait()
            return
        self.send_response(response.status)
        for name, value in {"Content-Type": response.content_type,
                            "Content-Length": len(response.body), **response.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(response.body)

    do_GET = do_POST

    def log_message(self, *arguments):
        pass


class Server(ThreadingHTTPServer):
    """Records every request, and gives what `answer(request)` returns."""
    request_queue_size = 1024

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), Handler)
        self.answer = answer
        self.requests = []
        self.closing = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        pass  # a client that was stopped hangs up


def failure(status, message="it went wrong", code=None):
    return Response(status, json.dumps({"error": {"message": message, "code": code}}).encode())


def completion(message, streamed=False):
    """An OpenAI reply of 10 tokens in and 5 out. `message` is text or an assistant message."""
    if isinstance(message, str):
        message = {"content": message}
    message = {"role": "assistant", **message}
    reason = "tool_calls" if message.get("tool_calls") else "stop"
    choice = {"index": 0, "delta" if streamed else "message": message, "finish_reason": reason}
    body = json.dumps({"id": "reply-1", "model": "fake", "choices": [choice],
                       "usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}})
    if streamed:
        return Response(200, f"data: {body}\n\ndata: [DONE]\n\n".encode(), "text/event-stream")
    return Response(200, body.encode())


def aws_frame(name, value, payload):
    kind = "exception" if name == ":exception-type" else "event"
    headers = b"".join(
        bytes([len(key)]) + key.encode() + struct.pack(">BH", 7, len(text)) + text.encode()
        for key, text in {":message-type": kind, name: value}.items())
    payload = json.dumps(payload).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    whole = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return whole + struct.pack(">I", zlib.crc32(whole))


def bedrock_chunk(**event):
    encoded = base64.b64encode(json.dumps(event).encode()).decode()
    return aws_frame(":event-type", "chunk", {"bytes": encoded, "p": "padding"})


class ModelServer(Server):
    """Speaks the OpenAI wire, and gives `replies` in turn, the last for ever. A reply is what
    completion() takes, a Response, HANG, or a function from the request's body to one of those."""

    def __init__(self, *replies):
        super().__init__(self.reply)
        self.replies = list(replies)

    def reply(self, request):
        body = json.loads(request.body)
        reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        if callable(reply):
            reply = reply(body)
        if reply is HANG or isinstance(reply, Response):
            return reply
        return completion(reply, body.get("stream", False))

    @property
    def bodies(self):
        return [json.loads(request.body) for request in self.requests]


def fields(data):
    """A protobuf message as a map from each field's number to its values."""
    found, at = {}, 0

    def varint():
        nonlocal at
        value = shift = 0
        while True:
            value |= (data[at] & 127) << shift
            at, shift = at + 1, shift + 7
            if data[at - 1] < 128:
                return value

    while at < len(data):
        number, wire = divmod(varint(), 8)
        if wire == 0:
            value = varint()
        else:
            length = {1: 8, 5: 4}.get(wire) or varint()
            value, at = data[at:at + length], at + length
        found.setdefault(number, []).append(value)
    return found


def any_value(data):
    readers = {1: bytes.decode, 2: bool, 3: int, 4: lambda raw: struct.unpack("<d", raw)[0],
               5: lambda raw: [any_value(item) for item in fields(raw).get(1, [])]}
    return next((readers[number](values[0]) for number, values in fields(data).items()), None)


def attributes(encoded):
    return {pair[1][0].decode(): any_value(pair[2][0]) for pair in map(fields, encoded)}


def span(data):
    parts = fields(data)
    return {"trace_id": parts[1][0].hex(), "span_id": parts[2][0].hex(),
            "parent_span_id": parts.get(4, [b""])[0].hex(), "name": parts[5][0].decode(),
            "attributes": attributes(parts.get(9, [])),
            "events": [attributes(fields(event).get(3, [])) for event in parts.get(11, [])]}


class Collector(Server):
    """Takes OTLP protobuf, as an OpenTelemetry backend or as Langfuse."""

    def __init__(self, response=Response(200, b"", "application/x-protobuf")):
        super().__init__(lambda request: response)

    def as_otel(self):
        return {"OTEL_EXPORTER_OTLP_ENDPOINT": self.url}

    def as_langfuse(self):
        return {"LANGFUSE_BASE_URL": self.url, "LANGFUSE_PUBLIC_KEY": "pk-lf-test",
                "LANGFUSE_SECRET_KEY": "sk-lf-test"}

    @property
    def bytes(self):
        return b"".join(request.body for request in self.requests)

    @property
    def spans(self):
        return [span(data) for request in self.requests if request.path.endswith("/traces")
                for resource in fields(request.body).get(1, [])
                for scope in fields(resource).get(2, []) for data in fields(scope).get(2, [])]
