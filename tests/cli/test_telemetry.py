"""What `oa run` exports, and what it does when a backend is down."""
import json

import support
from servers import HANG, Collector, ModelServer, Response, failure
from support import FILE

MARKER = "marker-7f3a"
PIPELINE = """
    state: {text: string, out: {type: any, default: null}}
    models: {m: {base_url: "${URL}", model: small}}
    tools: {echo: {command: [cat]}}
    entry: ask
    nodes:
      ask: {llm: {model: m, user: "{{ text }}", into: out}, next: use}
      use: {tool: {name: echo, arguments: {reply: "{{ out }}"}, into: out}, metadata: {late: 1}}
"""


class Telemetry(support.CliTest):
    def setUp(self):
        super().setUp()
        self.model = self.enterContext(ModelServer(f"reply {MARKER}"))
        self.otel = self.enterContext(Collector())
        self.langfuse = self.enterContext(Collector())
        self.env.update(URL=self.model.url, **self.otel.as_otel(), **self.langfuse.as_langfuse())
        self.pipeline(PIPELINE)

    def ask(self, *words, status=0):
        return self.run_file({"text": f"prompt {MARKER}"}, "--meta", "tenant=acme", *words,
                             status=status)

    def test_by_default_spans_have_the_metadata_and_no_payload(self):
        result = self.ask()
        self.assertEqual(result.err, "")
        self.assertEqual(len(self.otel.spans), 5)
        for span in self.otel.spans:
            self.assertEqual((span["trace_id"], span["attributes"]["openarmature.user.tenant"]),
                             (result.json["trace_id"], "acme"))
        observations = [json.loads(span["attributes"]["langfuse.observation.metadata"])
                        for span in self.langfuse.spans if span["parent_span_id"]]
        self.assertEqual([entry["tenant"] for entry in observations], ["acme"] * 4)
        self.assertEqual(sum("late" in entry for entry in observations), 2)
        self.assertNotIn(MARKER.encode(), self.otel.bytes + self.langfuse.bytes)

    def error_texts(self, otel="{}"):
        """The exception event's text on each span that has one."""
        self.otel.requests.clear()
        self.pipeline(PIPELINE, f"telemetry: {{otel: {otel}}}")
        self.ask(status=1)
        self.assertNotIn(b"cannot read", self.langfuse.bytes)
        self.assertEqual(len(self.otel.spans), 3)
        return [event["exception.message"] for span in self.otel.spans for event in span["events"]
                if "exception.message" in event]

    def test_error_text_reaches_only_the_otel_exception_event_and_is_masked(self):
        self.model.replies = [failure(400, f"cannot read 'prompt {MARKER}' as a user message")]
        self.assertEqual(self.error_texts(), ["cannot read '[masked]' as a user message"] * 3)
        self.assertNotIn(MARKER.encode(), self.otel.bytes)
        self.assertEqual(self.error_texts("{disable_exception_message: false}"),
                         [f"cannot read 'prompt {MARKER}' as a user message"] * 3)
        self.assertEqual(self.error_texts("{disable_exception_message: true}"), [])
        self.assertNotIn(b"cannot read", self.otel.bytes)

    def test_a_prompt_withheld_with_its_span_is_masked_on_the_nodes(self):
        self.model.replies = [failure(400, f"cannot read prompt {MARKER}")]
        self.pipeline(PIPELINE, "telemetry: {otel: {disable_provider_payload: false, "
                                "disable_llm_spans: true}}")
        self.ask(status=1)
        self.assertEqual(self.otel.bytes.count(b"cannot read [masked]"), 2)

    def test_the_length_limit_and_not_the_cap_bounds_error_text_after_masking(self):
        self.model.replies = [failure(400, f"cannot read prompt {MARKER}" + " x" * 200)]
        masked = "cannot read [masked]" + " x" * 200
        self.assertEqual(self.error_texts("{payload_byte_cap: 256}"), [masked] * 3)
        self.env["OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT"] = "24"
        self.assertEqual(self.error_texts(), [masked[:24]] * 3)

    def test_the_latest_genai_attributes_are_opt_in_and_their_messages_are_payload(self):
        agent = PIPELINE.replace("llm: {", "agent: {tools: [echo], ")
        call = {"id": "c1", "type": "function", "function": {"name": "echo", "arguments": "{}"}}

        def attribute(key, otel="{}"):
            self.otel.requests.clear()
            self.model.replies = [{"content": None, "tool_calls": [call]}, "done"]
            self.pipeline(agent, f"telemetry: {{otel: {otel}}}")
            self.ask()
            return [span["attributes"][key] for span in self.otel.spans
                    if key in span["attributes"]]

        shown = "{disable_provider_payload: false}"
        self.assertEqual(attribute("gen_ai.operation.name"), [])
        self.env["OTEL_SEMCONV_STABILITY_OPT_IN"] = "http, gen_ai_latest_experimental"
        self.assertEqual(attribute("gen_ai.operation.name"),
                         ["chat", "execute_tool", "chat", "invoke_agent", "execute_tool"])
        self.assertEqual(attribute("gen_ai.provider.name"), ["openai"] * 2)
        self.assertNotRegex(self.otel.bytes, rb"put\.messages|" + MARKER.encode())
        asked = {"role": "assistant",
                 "parts": [{"type": "tool_call", "id": "c1", "name": "echo", "arguments": {}}]}
        self.assertEqual(json.loads(attribute("gen_ai.input.messages", shown)[1]), [
            {"role": "user", "parts": [{"type": "text", "content": f"prompt {MARKER}"}]}, asked,
            {"role": "tool",
             "parts": [{"type": "tool_call_response", "id": "c1", "response": "{}"}]}])
        self.assertRegex(self.oa("audit", FILE).out, "prompts +SENT .*gen_ai.input.messages")
        self.assertEqual(list(map(json.loads, attribute("gen_ai.output.messages", shown))), [
            [asked | {"finish_reason": "tool_call"}],
            [{"role": "assistant", "parts": [{"type": "text", "content": "done"}],
              "finish_reason": "stop"}]])

    def test_each_backend_has_its_own_flags(self):
        self.env["HIDE"] = "false"
        self.pipeline(PIPELINE, 'telemetry: {langfuse: {disable_provider_payload: "${HIDE}"}}')
        self.ask()
        self.assertIn(MARKER.encode(), self.langfuse.bytes)
        self.assertNotIn(MARKER.encode(), self.otel.bytes)

    def test_false_switches_a_backend_off(self):
        self.pipeline(PIPELINE, "telemetry: {langfuse: false, otel: true}")
        self.ask()
        self.assertEqual((len(self.otel.spans), self.langfuse.requests), (5, []))

    def test_a_refused_run_exports_nothing(self):
        self.ask("--meta", "error_type=x", status=2)
        self.run_file({"text": 5}, status=2)
        self.assertEqual(self.otel.requests + self.langfuse.requests + self.model.requests, [])

    def test_a_run_that_is_signalled_twice_is_one_langfuse_trace_with_one_root(self):
        self.pipeline("""
            state: {}
            entry: one
            nodes: {one: {suspend: {}, next: two}, two: {suspend: {}}}
        """)
        self.run_file({}, "--id", "r", "--meta", "tenant=acme", status=3)
        self.oa("resume", FILE, "r", "--signal", "{}", status=3)
        self.oa("resume", FILE, "r", "--signal", "{}")
        self.assertEqual(len({span["trace_id"] for span in self.langfuse.spans}), 1)
        root, *later = [span for span in self.langfuse.spans
                        if "langfuse.observation.input" in span["attributes"]]
        self.assertEqual([span for span in self.langfuse.spans if not span["parent_span_id"]
                          or "langfuse.trace.metadata" in span["attributes"]], [root])
        self.assertIn('"tenant":"acme"', root["attributes"]["langfuse.trace.metadata"])
        self.assertEqual([span["parent_span_id"] for span in later], [root["span_id"]] * 2)
        self.assertIn("completed", later[-1]["attributes"]["langfuse.observation.output"])

    def test_a_taken_id_adds_nothing_to_the_trace_of_its_run(self):
        self.ask("--id", "r")
        shown = self.oa("trace", "r").out
        self.ask("--id", "r", status=2)
        self.assertEqual((len(self.otel.spans), len(self.langfuse.spans)), (5, 5))
        self.assertEqual(self.oa("trace", "r").out, shown)

    def test_traceparent_joins_the_callers_trace(self):
        self.env["TRACEPARENT"] = f"00-{'ab' * 16}-{'cd' * 8}-01"
        self.assertEqual(self.ask().json["trace_id"], "ab" * 16)
        self.assertIn("cd" * 8, [span["parent_span_id"] for span in self.otel.spans])

    def test_a_command_gets_the_callers_tracestate(self):
        self.env.update(TRACEPARENT=f"00-{'ab' * 16}-{'cd' * 8}-01", TRACESTATE="a=b")
        self.pipeline(PIPELINE.replace("[cat]", "[printenv, TRACESTATE]"))
        self.assertEqual(self.ask().json["state"]["out"], "a=b\n")

    def test_sigterm_flushes_the_spans_that_it_ends(self):
        self.model.replies = [HANG]
        process = self.start("run", FILE, "--input", '{"text": "a"}')
        support.wait_until(lambda: self.model.requests)
        process.terminate()
        self.finish(process, 143)
        self.assertEqual((len(self.otel.spans), len(self.langfuse.spans)), (3, 3))

    def test_a_backend_that_is_down_costs_one_line_and_not_the_other(self):
        for answer in (Response(401), HANG):
            self.langfuse.requests.clear()
            self.env.update(self.enterContext(Collector(answer)).as_otel())
            self.assertEqual(self.ask().err.count("5 spans lost"), 1)
            self.assertEqual(len(self.langfuse.spans), 5)

    def test_a_setting_that_cannot_be_used_is_a_warning(self):
        del self.env["LANGFUSE_SECRET_KEY"]
        self.assertIn("LANGFUSE_SECRET_KEY", self.ask().err)
        self.assertEqual(len(self.otel.spans), 5)
