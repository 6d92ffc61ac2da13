"""The triage example against a real llama-server, with both exports read by the OTLP bindings."""
import json
import os
import subprocess
import unittest
from pathlib import Path

import llama
from collector import Collector, attributes

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/triage/pipeline.yaml"
MARKER = "marker-7f3a"


class Triage(unittest.TestCase):
    def test_runs_on_a_real_model_and_exports_no_payload(self):
        with llama.serve() as url, Collector() as otel, Collector() as langfuse:
            run = subprocess.run(
                [Path(os.environ["OA_BUILD"], "oa"), "run", EXAMPLE, "--store", "none", "--meta",
                 "tenant=acme", "--input", json.dumps({"text": f"Checkout is down, {MARKER}"})],
                env={"PATH": os.environ["PATH"], "OPENAI_BASE_URL": url, "MODEL": "tiny-chat",
                     **otel.otel_variables(), **langfuse.langfuse_variables()},
                capture_output=True, text=True, timeout=300)
        self.assertEqual((run.returncode, run.stderr), (0, ""))
        result = json.loads(run.stdout)
        ticket = result["state"]["ticket"]
        self.assertEqual({key: type(value) for key, value in ticket.items()},
                         {"urgent": bool, "summary": str})
        self.assertEqual(result["state"]["notes"],
                         [f"paged: {ticket['summary']}"] if ticket["urgent"] else [])

        for span in otel.spans():
            self.assertEqual(span.trace_id.hex(), result["trace_id"])
            self.assertEqual(attributes(span)["openarmature.user.tenant"], "acme")
        calls = [attributes(span) for span in otel.spans() if span.name.endswith("llm.complete")]
        self.assertEqual(calls[0]["gen_ai.response.model"], "tiny-chat")
        self.assertEqual(sum(call["gen_ai.usage.output_tokens"] for call in calls),
                         result["usage"]["output_tokens"])

        observations = [attributes(span) for span in langfuse.spans() if span.parent_span_id]
        self.assertIn("generation", [entry["langfuse.observation.type"] for entry in observations])
        for entry in observations:
            self.assertEqual(json.loads(entry["langfuse.observation.metadata"])["tenant"], "acme")
        for export in otel.exports + langfuse.exports:
            self.assertNotIn(MARKER.encode(), export.body)
