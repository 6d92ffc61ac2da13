"""A fan-out with model and tool calls, exported to a real MLflow server and read back from it."""
import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import mlflow_server

MARKER = "marker-7f3a"
PIPELINE = """
state: {pages: list<string>, out: {type: list, default: []}}
models:
  m:
    model: small
    replies:
      - {when: {contains: long}, text: ok, usage: {prompt_tokens: 700, completion_tokens: 30}}
      - {text: ok, usage: {prompt_tokens: 11, completion_tokens: 2}}
tools: {file: {command: [cat]}}
graphs:
  one:
    state: {page: {type: string, default: ""}, reply: {type: string, default: ""}}
    entry: ask
    nodes:
      ask:
        metadata: {size: "{{ page | length }}"}
        llm: {model: m, user: "{{ page }}", into: reply}
        next: use
      use: {tool: {name: file, arguments: {page: "{{ page }}"}}}
entry: each
nodes:
  each:
    fan_out: {graph: one, items_field: pages, item_field: page, collect_field: reply,
              target_field: out}
"""
PAGES = [f"{MARKER} a", f"{MARKER} long", f"{MARKER} bb"]


def attribute(span, key):
    values = [entry["value"] for entry in span["attributes"] if entry["key"] == key]
    return next(iter(values[0].values())) if values else None


def tree(spans, parent_id=None):
    return [(span["name"], tree(spans, span["span_id"]))
            for span in sorted(spans, key=lambda span: span["start_time_unix_nano"])
            if (span.get("parent_span_id") or None) == parent_id]


class Mlflow(unittest.TestCase):
    def test_reads_back_the_tree_the_tokens_and_the_metadata(self):
        with mlflow_server.serve() as url, tempfile.TemporaryDirectory() as folder:
            Path(folder, "p.yaml").write_text(PIPELINE)
            run = subprocess.run(
                [Path(os.environ["OA_BUILD"], "oa").resolve(), "run", "p.yaml", "--store", "none",
                 "--meta", "tenant=acme", "--input", json.dumps({"pages": PAGES})],
                cwd=folder, env={"PATH": os.environ["PATH"], **mlflow_server.otel_variables(url)},
                capture_output=True, text=True, timeout=300)
            self.assertEqual(run.returncode, 0, run.stderr)
            self.assertRegex(run.stderr, r'\Aoa: note: results marked "scripted" .*\n\Z')
            result = json.loads(run.stdout)
            trace = mlflow_server.read_trace(url, result["trace_id"])

        spans = trace["spans"]
        instance = ("each", [("ask", [("openarmature.llm.complete", [])]),
                             ("use", [("openarmature.tool.call", [])])])
        self.assertEqual(tree(spans), [("openarmature.invocation", [("each", [instance] * 3)])])
        self.assertEqual(trace["trace_info"]["state"], "OK")

        # MLflow adds these up itself.
        usage = json.loads(trace["trace_info"]["trace_metadata"]["mlflow.trace.tokenUsage"])
        self.assertEqual(usage, {"input_tokens": 722, "output_tokens": 34, "total_tokens": 756})

        self.assertEqual({attribute(span, "openarmature.user.tenant") for span in spans}, {"acme"})
        self.assertCountEqual(
            [(attribute(span, "openarmature.user.size"),
              attribute(span, "gen_ai.usage.input_tokens"))
             for span in spans if attribute(span, "mlflow.spanType") == "LLM"],
            zip(map(len, PAGES), [11, 700, 11]))
        self.assertCountEqual([attribute(span, "openarmature.user.size") for span in spans
                               if attribute(span, "openarmature.tool.name") == "file"],
                              map(len, PAGES))
        self.assertNotIn(MARKER, json.dumps(trace))
