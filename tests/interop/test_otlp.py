"""Both exports, in both encodings, as the official OpenTelemetry bindings read them."""
import json
import os
import subprocess
import unittest
from pathlib import Path

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.proto.metrics.v1.metrics_pb2 import AGGREGATION_TEMPORALITY_CUMULATIVE
from opentelemetry.proto.trace.v1.trace_pb2 import Status

from collector import Collector, attributes, plain

METADATA = {"tenant": "acme", "big": 9007199254740993, "low": -1, "share": 0.5, "beta": False,
            "tags": ["a", ""]}


def export(otel, langfuse, *arguments, **variables):
    program = Path(os.environ["OA_BUILD"], "tests/interop/interop_export")
    with otel, langfuse:
        return subprocess.run(
            [program, *arguments], capture_output=True, text=True, timeout=120,
            env={**otel.otel_variables(), **langfuse.langfuse_variables(), **variables})


class Encoding:
    """What holds however the requests are encoded."""

    @classmethod
    def setUpClass(cls):
        cls.otel, cls.langfuse = Collector(), Collector()
        export(cls.otel, cls.langfuse, *cls.arguments, OTEL_SERVICE_NAME="shop",
               OTEL_EXPORTER_OTLP_COMPRESSION=cls.compression).check_returncode()
        cls.spans = {span.name: span for span in cls.otel.spans()}

    def test_every_request_is_encoded_as_asked_and_names_the_service(self):
        for request in self.otel.exports + self.langfuse.exports:
            self.assertEqual(request.headers["Content-Type"], self.content_type)
            self.assertEqual(request.headers.get("Content-Encoding", "none"), self.compression)
            (_, (first,)), = request.message.ListFields()
            self.assertEqual(attributes(first.resource)["service.name"], "shop")

    def test_spans_form_one_tree(self):
        names = {span.span_id: name for name, span in self.spans.items()}
        self.assertEqual(
            {name: names.get(span.parent_span_id) for name, span in self.spans.items()},
            {"openarmature.invocation": None, "ask": "openarmature.invocation",
             "refuse": "openarmature.invocation", "openarmature.llm.complete": "ask"})
        self.assertEqual([len(id) for id in {span.trace_id for span in self.spans.values()}], [16])
        for span in self.spans.values():
            self.assertTrue(1e18 < span.start_time_unix_nano <= span.end_time_unix_nano)
            self.assertEqual(span.flags & 0x301, 0x101)

    def test_metadata_keeps_its_types_on_every_span(self):
        for span in self.spans.values():
            sent = {key: attributes(span)[f"openarmature.user.{key}"] for key in METADATA}
            self.assertEqual(repr(sent), repr(METADATA))

    def test_a_failure_has_a_status_and_an_event(self):
        span = self.spans["refuse"]
        self.assertEqual(span.status.code, Status.STATUS_CODE_ERROR)
        self.assertEqual([event.name for event in span.events], ["exception"])
        self.assertIn("no such customer", attributes(span.events[0])["exception.message"])

    def test_a_log_record_points_at_its_span_and_is_utf8(self):
        record, = self.otel.logs()
        span = self.spans["ask"]
        self.assertEqual((record.trace_id, record.span_id), (span.trace_id, span.span_id))
        self.assertEqual((record.severity_number, plain(record.body)), (13, "caf\ufffd"))

    def test_tokens_are_a_histogram(self):
        usage, = [metric for metric in self.otel.metrics() if metric.name.endswith("token.usage")]
        self.assertEqual(usage.histogram.aggregation_temporality,
                         AGGREGATION_TEMPORALITY_CUMULATIVE)
        self.assertEqual(sorted(point.sum for point in usage.histogram.data_points), [5, 11])
        for point in usage.histogram.data_points:
            self.assertEqual(len(point.bucket_counts), len(point.explicit_bounds) + 1)
            self.assertEqual((point.count, sum(point.bucket_counts)), (1, 1))

    def test_langfuse_gets_one_root_and_the_generation(self):
        self.assertEqual({request.path for request in self.langfuse.exports},
                         {"/api/public/otel/v1/traces"})
        spans = self.langfuse.spans()
        self.assertEqual(sum(not span.parent_span_id for span in spans), 1)
        generation, = [sent for sent in map(attributes, spans)
                       if sent.get("langfuse.observation.type") == "generation"]
        self.assertIn("Grüße", generation["langfuse.observation.output"])
        metadata = json.loads(generation["langfuse.observation.metadata"])
        self.assertEqual(metadata["big"], "9007199254740993")


class Protobuf(Encoding, unittest.TestCase):
    arguments, content_type, compression = [], "application/x-protobuf", "none"


class GzippedProtobuf(Protobuf):
    compression = "gzip"


class Json(Encoding, unittest.TestCase):
    arguments, content_type, compression = ["--json"], "application/json", "none"


class Answers(unittest.TestCase):
    def test_a_partial_success_from_the_bindings_is_counted(self):
        response = ExportTraceServiceResponse(partial_success={"rejected_spans": 3})
        otel = Collector(lambda request: (200, response.SerializeToString())
                         if request.path == "/v1/traces" else None)
        self.assertIn("lost 3 spans", export(otel, Collector()).stderr)

    def test_the_parts_of_a_split_batch_decode(self):
        otel = Collector(lambda request: (413, b"")
                         if request.body.count(b"openarmature.user.big") > 1 else None)
        export(otel, Collector()).check_returncode()
        self.assertEqual(len({span.span_id for span in otel.spans()}), 4)
        self.assertEqual(len(otel.spans()), 4)
