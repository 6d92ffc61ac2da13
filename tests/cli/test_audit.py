"""`oa audit`, held to the bytes that a run with the same settings exports."""
import json
import re

import stored
import support
from servers import HANG, Collector, Response, Server, completion, failure
from support import FILE

# Each channel carries a marker of its own, followed by text that passes a small cap.
CHANNELS = ["prompts", "replies", "documents", "vectors", "tool_arguments", "tool_results", "state",
            "error_text", "score_reasons", "caller_metadata", "suspensions", "scores"]
MARKERS = {channel: f"marker-{channel}" for channel in CHANNELS} | {"vectors": "0.7265625"}
TAIL = " filler" * 60 + " end-"
PIPELINE = """
    state: {first: string, out: {type: any, default: null}}
    models: {m: {base_url: "${URL}", model: small}}
    tools:
      say: {command: [echo, marker-tool_resultsTAILtool_results]}
      refuse: {command: [./refuse]}
    entry: ask
    nodes:
      ask: {llm: {model: m, user: marker-promptsTAILprompts, into: out}, next: embed}
      embed: {embed: {model: m, input: [marker-documentsTAILdocuments], into: out}, next: use}
      use: {tool: {name: say, arguments: {a: marker-tool_argumentsTAILtool_arguments}}, next: fail}
      fail:
        tool: {name: refuse}
        on_failure: {set: {out: null}}
        next: wait
      wait: {suspend: {metadata: {note: marker-suspensionsTAILsuspensions}}}
    checks:
      marker-scoresTAILscores:
        command: [echo, '{"score": 1, "reason": "marker-score_reasonsTAILscore_reasons"}']
""".replace("TAIL", TAIL)
OPEN = {"disable_provider_payload": False}
SETTINGS = [
    {},
    {"otel": OPEN, "langfuse": {"disable_state_payload": False}},
    {"otel": {"disable_exception_message": True}, "langfuse": OPEN},
    {"otel": OPEN | {"payload_byte_cap": 256},
     "langfuse": OPEN | {"payload_byte_cap": 300, "disable_state_payload": False}},
    {"otel": OPEN | {"disable_llm_spans": True}, "langfuse": OPEN | {"disable_llm_spans": True}},
    {"otel": False, "langfuse": False},
]


def marked(channel):
    return MARKERS[channel] + TAIL + channel


def answer(request):
    if request.path.endswith("/embeddings"):
        vector = {"index": 0, "embedding": [float(MARKERS["vectors"])]}
        return Response(200, json.dumps({"model": "small", "data": [vector]}).encode())
    return completion(marked("replies"))


def section(audit, heading):
    return re.search(rf"^{heading}: .*?(?=^\S|\Z)", audit, re.MULTILINE | re.DOTALL)[0]


def sent_channels(text):
    """Each channel that a backend's table says is sent, with its cap."""
    return dict(re.findall(r"^  (\w+) +(?:SENT|MASKED) +(\w+)", text, re.MULTILINE))


class Audit(support.CliTest):
    def setUp(self):
        super().setUp()
        self.otel = self.enterContext(Collector())
        self.langfuse = self.enterContext(Collector())
        self.env.update(URL=self.enterContext(Server(answer)).url, **self.otel.as_otel(),
                        **self.langfuse.as_langfuse())
        self.write("refuse", f"#!/bin/sh\necho '{marked('error_text')}' >&2\nexit 1\n")
        self.pipeline(PIPELINE)

    def audit(self, *words, status=0):
        return self.oa("audit", FILE, *words, status=status).out

    def run_all_channels(self):
        self.run_file({"first": marked("state")}, "--meta", f"note={marked('caller_metadata')}",
                      status=3)

    def test_its_claims_are_the_bytes_that_leave(self):
        ever_sent = set()
        for telemetry in SETTINGS:
            self.pipeline(PIPELINE, f"telemetry: {json.dumps(telemetry)}")
            audit = self.audit()
            self.run_all_channels()
            self.write("cases.csv", "first\nx\n")
            self.oa("eval", FILE, "cases.csv", "--no-cache")
            for name, backend in (("OpenTelemetry", self.otel), ("Langfuse", self.langfuse)):
                with self.subTest(name, telemetry=telemetry):
                    claims = sent_channels(section(audit, name))
                    claims.pop("logs", None)  # a pipeline file has no node that logs
                    sent = backend.bytes.decode(errors="replace")
                    self.assertEqual({channel for channel in CHANNELS if MARKERS[channel] in sent},
                                     set(claims))
                    for channel in set(claims) - {"vectors"}:
                        cap = claims[channel]
                        whole = cap == "none" or int(cap) > len(marked(channel))
                        self.assertEqual(marked(channel) in sent, whole, channel)
                    ever_sent |= set(claims)
                backend.requests.clear()
        self.assertEqual(ever_sent, set(CHANNELS))

    def test_its_claim_about_the_stored_spans_holds(self):
        self.run_all_channels()
        spans = str(stored.texts(self.folder / ".oa/store.db", "SELECT data FROM oa_documents"))
        claim = re.search("only: (.*)", section(self.audit(), "The store"))[1]
        self.assertEqual([channel for channel in CHANNELS if MARKERS[channel] in spans],
                         claim.split())
        self.assertIn("nothing is kept", self.audit("--store", "none"))

    def test_says_whether_error_text_is_masked_verbatim_or_withheld(self):
        self.assertRegex(self.audit(), "error_text +MASKED +none +disable_exception_message")
        self.assertIn("are masked", section(self.audit(), "OpenTelemetry"))
        for otel in ("disable_exception_message", "disable_provider_payload"):
            self.pipeline(PIPELINE, f"telemetry: {{otel: {{{otel}: false}}}}")
            self.assertRegex(self.audit(), "(?s)error_text +SENT +none .*VERBATIM")
        self.pipeline(PIPELINE, "telemetry: {otel: {disable_exception_message: true}}")
        self.assertNotIn("exception event", self.audit())

    def test_a_signal_that_is_off_withholds_its_channels(self):
        self.env["OTEL_LOGS_EXPORTER"] = "none"
        self.assertRegex(self.audit(), "logs +withheld +- +OTEL_LOGS_EXPORTER")
        self.env.update(OTEL_LOGS_EXPORTER="otlp", OTEL_TRACES_EXPORTER="none")
        self.assertEqual(set(sent_channels(section(self.audit(), "OpenTelemetry"))),
                         {"logs", "caller_metadata"})
        self.run_all_channels()
        self.assertEqual(self.otel.requests, [])

    def test_names_the_destinations_without_credentials_and_touches_nothing(self):
        self.env.update(OTEL_EXPORTER_OTLP_ENDPOINT=self.otel.url.replace("//", "//u:secret@"),
                        OTEL_EXPORTER_OTLP_HEADERS="x-key=secret")
        audit = self.audit("--store", "postgresql://u:secret@127.0.0.1/db")
        self.assertIn(f"traces go to {self.otel.url}/v1/traces", audit)
        self.assertIn(f"traces go to {self.langfuse.url}/api/public/otel/v1/traces", audit)
        self.assertNotRegex(audit, "secret|sk-lf|metrics go")
        self.audit()
        self.assertEqual(self.otel.requests + self.langfuse.requests, [])
        self.assertFalse((self.folder / ".oa").exists())

    def test_send_exports_one_harmless_span_to_each_whatever_the_sampler(self):
        self.env["OTEL_TRACES_SAMPLER"] = "always_off"
        self.assertEqual(len(re.findall("took the span.*200", self.audit("--send"))), 2)
        for backend in (self.otel, self.langfuse):
            self.assertEqual([(span["name"], span["attributes"]) for span in backend.spans],
                             [("oa audit", {})])

    def test_send_reports_a_refusal_or_silence_and_never_a_quoted_key(self):
        for response, report in ((failure(401, "bad key secret"), "HTTP 401"),
                                 (Response(503, b"no \x1b[2Jroom", "text/plain"), "2Jroom"),
                                 (HANG, "no answer in time")):
            self.env.update(self.enterContext(Collector(response)).as_otel())
            audit = self.audit("--send", status=1)
            self.assertRegex(audit, f"(?s)OpenTelemetry did NOT take.*{report}.*Langfuse took")
            self.assertNotRegex(audit, "secret|\x1b")

    def test_send_fails_if_a_backend_is_half_set_up_or_none_is_on(self):
        del self.env["LANGFUSE_SECRET_KEY"]
        self.assertIn("LANGFUSE_SECRET_KEY", section(self.audit("--send", status=1), "Langfuse"))
        self.pipeline(PIPELINE, "telemetry: {otel: false, langfuse: false}")
        self.assertIn("no backend is on", self.audit("--send", status=1))
