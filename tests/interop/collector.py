"""A loopback OTLP/HTTP collector, which also has Langfuse's route.

The official bindings decode every request, and one with a field that they do not know is refused.

    with Collector() as otel, Collector() as langfuse:
        subprocess.run(command, env={**otel.otel_variables(), **langfuse.langfuse_variables()})
    names = [span.name for span in otel.spans()]
"""
import base64
import gzip
import json
import threading
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from google.protobuf import json_format
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2

REQUESTS = {
    "traces": trace_service_pb2.ExportTraceServiceRequest,
    "logs": logs_service_pb2.ExportLogsServiceRequest,
    "metrics": metrics_service_pb2.ExportMetricsServiceRequest,
}


@dataclass
class Export:
    path: str
    headers: Message
    body: bytes  # decompressed
    message: object


def _with_base64_ids(entries):
    """OTLP/JSON has ids in hex, where protobuf's own JSON has base64."""
    for key in entries.keys() & {"traceId", "spanId", "parentSpanId"}:
        entries[key] = base64.b64encode(bytes.fromhex(entries[key])).decode()
    return entries


def decode(path, content_type, body):
    message = REQUESTS[path.rsplit("/", 1)[1]]()
    if content_type == "application/json":
        return json_format.ParseDict(json.loads(body, object_hook=_with_base64_ids), message)
    if content_type != "application/x-protobuf":
        raise ValueError(f"unknown content type {content_type}")
    message.ParseFromString(body)
    size = message.ByteSize()
    message.DiscardUnknownFields()
    if message.ByteSize() != size:
        raise ValueError("the request has unknown fields")
    return message


def plain(value):
    """An AnyValue as Python's own."""
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [plain(item) for item in value.array_value.values]
    return getattr(value, kind)


def attributes(owner):
    return {entry.key: plain(entry.value) for entry in owner.attributes}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status, answer = self.server.collector.take(self.path, self.headers, body)
        self.send_response(status)
        self.send_header("Content-Type", self.headers["Content-Type"])
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *arguments):
        pass


class Collector:
    """`answer` gets each Export and gives (status, body), or None to accept it.

    `exports` has those that were accepted. Leaving the block raises if one could not be decoded.
    """

    def __init__(self, answer=lambda export: None):
        self.answer = answer
        self.exports = []
        self._errors = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.collector = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,)).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()
        if self._errors:
            raise self._errors[0]

    def take(self, path, headers, body):
        try:
            if headers["Content-Encoding"] == "gzip":
                body = gzip.decompress(body)
            export = Export(path, headers, body, decode(path, headers["Content-Type"], body))
        except Exception as error:
            self._errors.append(error)
            return 400, b""
        status, answer = self.answer(export) or (200, b"")
        if status == 200:
            self.exports.append(export)
        return status, answer

    def otel_variables(self):
        return {"OTEL_EXPORTER_OTLP_ENDPOINT": self.url}

    def langfuse_variables(self):
        return {"LANGFUSE_BASE_URL": self.url, "LANGFUSE_PUBLIC_KEY": "pk-test",
                "LANGFUSE_SECRET_KEY": "sk-test"}

    def _items(self, signal, items):
        return [item for export in self.exports
                for resource in getattr(export.message, f"resource_{signal}", [])
                for scope in getattr(resource, f"scope_{signal}")
                for item in getattr(scope, items)]

    def spans(self):
        return self._items("spans", "spans")

    def logs(self):
        return self._items("logs", "log_records")

    def metrics(self):
        return self._items("metrics", "metrics")
