"""`models`, `prompts` and the `llm` node, against a model server."""
import json

import support
from servers import Collector, ModelServer, Response, Server, failure

SCHEMA = "schema: {type: object, properties: {n: {type: integer}}, required: [n]}"
AT_ONCE = "retry: {backoff_s: 0}"


class Models(support.CliTest):
    def serve(self, *replies):
        server = self.enterContext(ModelServer(*replies))
        self.env["URL"] = server.url
        return server

    def llm(self, keys, model=AT_ONCE, node="", top=""):
        self.pipeline(f"""
            state:
              text: {{type: any, default: hello}}
              out: {{type: any, default: null}}
              messages: {{type: list, default: [], reducer: append}}
            models: {{m: {{base_url: "${{URL}}", model: "${{MODEL:-small}}", {model}}}}}
            entry: a
            nodes:
              a: {{llm: {{model: m, into: out, {keys}}}, {node}}}
        """, top)

    def test_the_request_has_what_the_file_says(self):
        server = self.serve("hi")
        self.env.update(KEY="sk-1", TEAM="007", WAIT="30", MODEL="")
        self.llm('system: Be brief., user: "{{ text }}", config: {temperature: 0, top_k: 4}',
                 'api_key_env: KEY, headers: {X-Team: "${TEAM}"}, timeout_s: "${WAIT}", '
                 'price: {input: 1000, output: 2000}, config: {temperature: 1, max_tokens: 9}, '
                 'limits: {requests_per_minute: 9, tokens_per_minute: 90000}')
        result = self.run_file({"text": [1]}).json
        self.assertEqual(result["state"]["out"], "hi")
        self.assertEqual(result["usage"], {"input_tokens": 10, "output_tokens": 5, "cost": 0.02})
        self.assertEqual(server.bodies, [{
            "model": "small", "temperature": 0, "top_k": 4, "max_tokens": 9,
            "messages": [{"role": "system", "content": "Be brief."},
                         {"role": "user", "content": "[1]"}]}])
        path, headers, _ = server.requests[0]
        self.assertEqual((path, headers["Authorization"], headers["X-Team"]),
                         ("/v1/chat/completions", "Bearer sk-1", "007"))
        stored = b"".join(file.read_bytes() for file in self.folder.glob(".oa/*"))
        self.assertEqual((b"messages" in stored, b"sk-1" in stored), (True, False))

    def test_collect_does_not_absorb_a_stop_and_warns_of_what_it_leaves_out(self):
        each = "graph: g, count: 2, collect_field: x, target_field: out, concurrency: 1"
        for node in (f"fan_out: {{{each}, error_policy: collect}}",
                     "branches: {b: {graph: g}, c: {graph: g}, error_policy: collect}"):
            self.pipeline(f"""
                state: {{out: {{type: list, default: []}}}}
                models: {{m: {{base_url: "${{URL}}", model: small}}}}
                graphs:
                  g:
                    state: {{x: {{type: string, default: ""}}}}
                    entry: a
                    nodes: {{a: {{llm: {{model: m, user: hi, into: x}}}}}}
                entry: each
                nodes: {{each: {{{node}}}}}
            """)
            self.serve(failure(401), failure(401))
            stopped = self.run_file(status=1).json
            self.assertEqual(stopped["error"]["category"], "provider_authentication")
            self.serve(failure(400), "hi")
            self.assertIn("left out 1 failed result; the first: node",
                          self.oa("resume", support.FILE, stopped["run_id"]).err)

    def test_a_secret_in_the_url_is_not_repeated_by_an_error(self):
        url = self.serve(failure(401, "no pass-word at /v1?v=1&code=query-key")).url
        self.env["URL"] = url.replace("//", "//me:pass-word@") + "/v1?v=1&code=query-key"
        self.llm("user: hi")
        self.assertIn("no [redacted] at /v1?v=1&code=[redacted]", self.run_file(status=1).err)

    def test_a_reply_that_is_not_whole_fails_unless_that_is_allowed(self):
        for message, reason, cause, text in (
                ({"content": "Once upon"}, "length", "max_tokens", "Once upon"),
                ({"content": ""}, "length", "max_tokens", ""),
                ({"content": "Once"}, "content_filter", "content filter", "Once"),
                ({"refusal": "I cannot"}, "stop", "refused", "I cannot"),
                ({"content": " \n"}, "stop", "empty", " \n"),
                ({"content": "<think>Hm</think>"}, "stop", "empty", "")):
            self.serve(Response(200, json.dumps({"choices": [
                {"message": message, "finish_reason": reason}]}).encode()))
            self.llm("user: hi")
            self.assertIn(cause, self.run_file(status=1).err)
            self.llm("user: hi, allow_incomplete: true")
            self.assertEqual(self.state()["out"], text)

    def test_the_text_of_a_refusal_is_shown_but_not_exported(self):
        collector = self.enterContext(Collector())
        self.env.update(collector.as_otel())
        self.serve({"refusal": "I cannot discuss Zebulon"})
        self.llm("user: hi")
        self.assertIn("Zebulon", self.run_file(status=1).err)
        self.assertEqual((b"reply_refused" in collector.bytes, b"Zebulon" in collector.bytes),
                         (True, False))

    def test_a_list_of_blocks_is_sent_as_blocks_and_any_other_as_text(self):
        server = self.serve("hi")
        self.llm('user: "{{ text }}"')
        self.state({"text": [{"type": "text", "text": "What is it?"},
                             {"type": "image", "source": {"type": "url", "url": "u"}}]})
        self.state({"text": [{"type": "bug"}]})
        blocks, data = (body["messages"][0]["content"] for body in server.bodies)
        self.assertEqual(blocks, [{"type": "text", "text": "What is it?"},
                                  {"type": "image_url", "image_url": {"url": "u"}}])
        self.assertEqual(json.loads(data), [{"type": "bug"}])

    def test_a_model_is_lenient_unless_it_says_otherwise(self):
        self.serve('Here: {"n": 1}')
        keys = ("user: hi, schema: {$ref: '#/$defs/n', "
                "$defs: {n: {type: object, required: [n]}}}")
        self.llm(keys)
        self.assertEqual(self.state()["out"], {"n": 1})
        self.llm(keys, "lenient: false")
        self.assertEqual(self.error()["category"], "structured_output_invalid")

    def test_a_schema_that_the_server_ignores_is_reported(self):
        collector = self.enterContext(Collector())
        self.env.update(collector.as_otel(), OTEL_LOGS_EXPORTER="otlp")
        self.serve("No JSON today")
        self.llm("user: hi, schema: {type: object, properties: {n: {type: integer}}, "
                 "required: [n], additionalProperties: false}")
        self.assertEqual(self.run_file(status=1).err.count("did not enforce"), 1)
        for text in (b"openarmature.structured_output.schema_not_honored",
                     b"openarmature.llm.call_id", b"openarmature.llm.structured_output.path"):
            self.assertIn(text, collector.bytes)

    def test_a_system_message_that_comes_out_empty_is_left_out(self):
        server = self.serve("hi")
        self.llm('system: "{% if false %}Be brief.{% endif %}", user: hi')
        self.state()
        self.assertEqual(json.loads(server.requests[0].body)["messages"],
                         [{"role": "user", "content": "hi"}])

    def test_no_key_is_sent_if_its_variable_is_unset(self):
        server = self.serve("hi")
        self.llm("user: hi, stream: true", "api_key_env: KEY")
        self.assertEqual(self.state()["out"], "hi")
        self.assertTrue(server.bodies[0]["stream"])
        self.assertNotIn("Authorization", server.requests[0].headers)

    def test_a_session_keeps_the_new_messages(self):
        server = self.serve("one", "two")
        self.llm('system: S, messages: "{{ messages }}", user: "{{ text }}", '
                 'messages_into: messages')
        self.state({"text": "a"}, "--session", "s")
        state = self.state({"text": "b"}, "--session", "s")
        self.assertEqual([m["content"] for m in state["messages"]], ["a", "one", "b", "two"])
        self.assertEqual([m["content"] for m in server.bodies[1]["messages"]],
                         ["S", "a", "one", "b"])

    def test_a_schema_gives_an_object_or_a_failure(self):
        self.serve('{"n": 1}', '{"n": "one"}')
        self.llm(f"user: hi, {SCHEMA}")
        self.assertEqual(self.state()["out"], {"n": 1})
        self.assertEqual(self.error()["category"], "structured_output_invalid")

    def test_reask_sends_the_violations_back(self):
        for reask, start in [("{}", "Your reply did not fit"),
                             ('{max_attempts: 2, user: "{{ text }}: {{ error.message }}"}',
                              "hello: ")]:
            server = self.serve('{"n": "one"}', '{"n": 1}')
            self.llm(f"user: hi, {SCHEMA}, reask: {reask}")
            self.assertEqual(self.state()["out"], {"n": 1})
            self.assertRegex(server.bodies[1]["messages"][-1]["content"], f"(?s)^{start}.*/n")

    def test_a_nodes_retry_multiplies_the_models(self):
        for model, node, status, calls in [
                (AT_ONCE, "", 500, 3), ("retry: {max_attempts: 1}", "", 500, 1),
                (AT_ONCE, "retry: {max_attempts: 2, backoff_s: 0}", 500, 6),
                (AT_ONCE, AT_ONCE, 400, 1)]:
            server = self.serve(failure(status, "private words"))
            self.llm("user: hi", model, node)
            result = self.run_file(status=1)
            self.assertEqual(len(server.requests), calls)
            category = "provider_unavailable" if status == 500 else "provider_invalid_request"
            self.assertEqual(result.json["error"]["category"], category)
            self.assertNotIn("private words", result.out)
            self.assertIn("private words", result.err)

    def test_on_failure_never_catches_a_stop(self):
        self.serve(failure(400), failure(401), failure(429, code="insufficient_quota"))
        self.llm("user: hi", node='on_failure: {set: {out: "{{ error.category }}"}}')
        self.assertEqual(self.state()["out"], "provider_invalid_request")
        self.assertEqual(self.error()["category"], "provider_authentication")
        self.assertEqual(self.error()["category"], "provider_rate_limit")

    def test_replies_are_used_until_there_is_a_server(self):
        self.llm("user: hi", "replies: [{text: canned}]")
        self.env["URL"] = ""
        self.assertEqual(self.state()["out"], "canned")
        self.serve("live")
        self.assertEqual(self.state()["out"], "live")

    def test_prompts_fall_back_in_order(self):
        server = self.serve("hi")
        record = {"name": "greet", "version": 3, "type": "text", "prompt": "Remote {{who}}",
                  "labels": ["beta"], "config": {}}
        answers = [Response(200, json.dumps(record).encode()), Response(401)]
        langfuse = self.enterContext(Server(lambda request: answers.pop(0)))
        self.env.update(LANGFUSE_PUBLIC_KEY="pk", LANGFUSE_SECRET_KEY="sk",
                        LANGFUSE_BASE_URL=langfuse.url)
        self.write("prompts/beta/greet.j2", "Local {{ who }}")
        self.write("prompts/beta/greet.config.json", '{"temperature": 0.5, "seed": 1}')
        self.llm('prompt: {name: greet, label: beta, variables: {who: "{{ text }}"}}, '
                 'config: {seed: 2}',
                 top="prompts: [{langfuse: {}}, {dir: ./prompts}]\ntelemetry: false")
        self.state()
        self.state()
        self.assertEqual([body["messages"][0]["content"] for body in server.bodies],
                         ["Remote hello", "Local hello"])
        self.assertEqual((server.bodies[1]["temperature"], server.bodies[1]["seed"]), (0.5, 2))
