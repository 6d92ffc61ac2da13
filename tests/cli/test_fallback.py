"""What a model server's refusals lead to (a retry, a stop or a spare), and what calls cost."""
import json

import support
from servers import Collector, ModelServer, Response, failure


def refusal(status, error, **headers):
    return Response(status, json.dumps({"error": error}).encode(), headers=headers)


def gemini_quota(quota_id):
    return refusal(429, {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": "Over quota.",
                         "details": [{"violations": [{"quotaId": quota_id}]},
                                     {"retryDelay": "0.001s"}]})


def claude_limit(code):
    return refusal(429, {"type": "rate_limit_error", "details": {"error_code": code}},
                   **{"retry-after-ms": "1"})


class Case(support.CliTest):
    def models(self, main, spare, main_keys="", spare_keys="", node=""):
        self.main = self.enterContext(ModelServer(*main))
        self.spare = self.enterContext(ModelServer(*spare))
        self.pipeline(f"""
            state: {{text: {{type: string, default: hi}}, out: {{type: string, default: ""}}}}
            models:
              main: {{base_url: "{self.main.url}", model: big, fallback: [spare],
                     retry: {{max_attempts: 2, backoff_s: 0}}, {main_keys}}}
              spare: {{base_url: "{self.spare.url}", model: small, fallback: main,
                      retry: {{max_attempts: 3, backoff_s: 0}}, {spare_keys}}}
            entry: a
            nodes: {{a: {{llm: {{model: main, user: "{{{{ text }}}}", into: out, {node}}}}}}}
        """)

    def generations(self, collector):
        return [span["attributes"] for span in collector.spans
                if span["attributes"].get("langfuse.observation.type") == "generation"]


class Fallback(Case):
    def test_each_refusal_is_retried_or_passed_on_as_its_vendor_means_it(self):
        for answer, requests in [
                (failure(503), (2, 1)), (failure(409), (2, 1)),
                (failure(400), (1, 0)), (failure(401), (1, 0)),
                (refusal(400, {}, **{"x-should-retry": "true"}), (2, 1)),
                (refusal(500, {}, **{"x-should-retry": "false"}), (1, 1)),
                (failure(429, code="insufficient_quota"), (1, 1)),
                (gemini_quota("GenerateRequestsPerDayPerProjectPerModel"), (1, 1)),
                (gemini_quota("GenerateRequestsPerMinutePerProjectPerModel"), (2, 1)),
                (claude_limit("enforced_spend_limit_reached"), (1, 1)),
                (claude_limit("contract_spend_limit_reached"), (1, 1)),
                (claude_limit("ramp_limit_exceeded"), (2, 1)),
                (failure(400, "You have reached your specified API usage limits."), (1, 1))]:
            with self.subTest(answer):
                self.models([answer], ["spare"])
                self.run_file(status=0 if requests[1] else 1)
                self.assertEqual((len(self.main.requests), len(self.spare.requests)), requests)

    def test_the_spare_is_named_priced_and_configured_as_itself(self):
        langfuse = self.enterContext(Collector())
        self.env.update(langfuse.as_langfuse())
        self.models([failure(503)], ["spare"],
                    "price: {input: 9000}, config: {seed: 1, max_tokens: 9, top_k: 4, top_p: 0.5}",
                    "price: {input: 1000}, config: {max_tokens: 99, top_p: 0.9, min_p: 0.1}",
                    "config: {top_p: 0.25, user: me}")
        result = self.run_file()
        self.assertEqual(result.json["usage"],
                         {"input_tokens": 10, "output_tokens": 5, "cost": 0.01})
        self.assertIn('the model "big" is down, so calls go to "small"', result.err)
        self.assertEqual(self.spare.bodies, [{
            "model": "small", "messages": [{"role": "user", "content": "hi"}],
            "max_tokens": 99, "top_p": 0.25, "min_p": 0.1, "user": "me"}])
        self.assertEqual([seen["langfuse.observation.model.name"]
                          for seen in self.generations(langfuse)], ["small"])

    def test_another_vendors_spare_gets_nothing_that_only_the_first_knows(self):
        claude = Response(200, json.dumps({"content": [{"type": "text", "text": "spare"}],
                                           "stop_reason": "end_turn"}).encode())
        for kind in ("llm", "agent"):
            self.models([failure(503)], [claude], "config: {seed: 1, top_p: 0.5, temperature: 0}",
                        "api: anthropic, config: {max_tokens: 99, temperature: 1}",
                        "config: {temperature: 0, reasoning_effort: low, presence_penalty: 1}")
            text = (self.folder / support.FILE).read_text()
            self.pipeline(text.replace("{llm:", "{" + kind + ":"))
            self.assertEqual(self.state()["out"], "spare")
            self.assertEqual(self.spare.bodies, [{
                "model": "small", "messages": [{"role": "user", "content": "hi"}],
                "max_tokens": 99, "temperature": 0}])

    def test_an_embedders_spare_keeps_the_dimensions_and_its_span_has_its_own_settings(self):
        otel = self.enterContext(Collector())
        self.env.update(otel.as_otel())
        vectors = Response(200, json.dumps({"data": [{"index": 0, "embedding": [1, 2]}]}).encode())
        main, spare = (self.enterContext(ModelServer(each)) for each in (failure(503), vectors))
        self.pipeline(f"""
            state: {{out: {{type: list, default: []}}}}
            models:
              main: {{base_url: "{main.url}", model: e, retry: {{max_attempts: 1}},
                     config: {{dimensions: 2, route: first}}, fallback: spare}}
              spare: {{base_url: "{spare.url}", model: e, config: {{lane: second}}}}
            telemetry: {{otel: {{disable_provider_payload: false}}}}
            entry: a
            nodes: {{a: {{embed: {{model: main, input: [hi], into: out}}}}}}
        """)
        self.run_file()
        self.assertEqual(spare.bodies,
                         [{"model": "e", "input": ["hi"], "dimensions": 2, "lane": "second"}])
        self.assertIn("second", json.dumps([span["attributes"] for span in otel.spans]))

    def test_a_batch_does_not_try_a_model_that_is_down_for_every_row(self):
        self.models([failure(503)], ["spare"])
        self.write("rows.csv", "text\n" + "hi\n" * 20)
        self.oa("batch", support.FILE, "rows.csv", "--output", "out.jsonl", "--concurrency", 1)
        self.assertEqual((len(self.main.requests), len(self.spare.requests)), (2, 20))

    def test_the_last_failure_is_the_calls_and_a_spares_own_fallback_is_not_followed(self):
        self.models([failure(503)], [failure(502)])
        self.assertIn("502", json.dumps(self.error()))
        self.assertEqual((len(self.main.requests), len(self.spare.requests)), (2, 3))

    def test_a_setting_that_a_model_could_never_be_sent_is_refused_before_the_run(self):
        for main, spare, message in [
                ("", "api: anthropic, config: {seed: 1}", "does not support seed"),
                ("api: openai-responses, config: {stop_sequences: [x]}", "", "stop_sequences"),
                ("api: anthropic, lenient: false", "", "requires max_tokens")]:
            self.models(["main"], ["spare"], main, spare)
            self.refused(message, "check", support.FILE)
        self.models(["main"], ["spare"], "api: anthropic, lenient: false, config: {seed: 1}",
                    "api: anthropic, lenient: false", "config: {seed: null, max_tokens: 9}")
        self.oa("check", support.FILE)

    def test_a_mistaken_name_is_refused(self):
        self.models(["main"], ["spare"])
        text = (self.folder / support.FILE).read_text()
        for name, message in [("spear", 'did you mean "spare"'), ("main", "its own fallback")]:
            self.pipeline(text.replace("[spare]", f"[{name}]"))
            self.refused(message, "check", support.FILE)


class Cost(Case):
    REPLY = Response(200, json.dumps({
        "choices": [{"message": {"role": "assistant", "content": "x"}, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 1000, "completion_tokens": 50, "total_tokens": 1050,
                  "prompt_tokens_details": {"cached_tokens": 600, "cache_write_tokens": 300},
                  "completion_tokens_details": {"reasoning_tokens": 40}}}).encode())

    def test_each_kind_of_token_has_its_price_and_its_own_key_in_langfuse(self):
        for more, cost in [("cached_input: 100, cache_write: 2000", 0.1 + 0.06 + 0.6 + 0.5),
                           ("cached_input: 0", 0.1 + 0.3 + 0.5), ("", 1 + 0.5)]:
            langfuse = self.enterContext(Collector())
            self.env.update(langfuse.as_langfuse())
            self.models([self.REPLY], ["spare"], f"price: {{input: 1000, output: 10000, {more}}}")
            usage = self.run_file().json["usage"]
            self.assertAlmostEqual(usage.pop("cost"), cost)
            self.assertEqual(usage, {
                "input_tokens": 1000, "cached_input_tokens": 600, "cache_write_tokens": 300,
                "output_tokens": 50, "reasoning_tokens": 40})
            [seen] = self.generations(langfuse)
            self.assertAlmostEqual(json.loads(seen["langfuse.observation.cost_details"])["total"],
                                   cost)
            self.assertEqual(json.loads(seen["langfuse.observation.usage_details"]), {
                "input": 100, "input_cached_tokens": 600, "input_cache_creation": 300,
                "output": 10, "output_reasoning_tokens": 40, "total": 1050})

    def test_langfuse_is_left_to_price_a_model_that_has_no_price(self):
        langfuse = self.enterContext(Collector())
        self.env.update(langfuse.as_langfuse())
        self.models(["main"], ["spare"])
        self.run_file()
        self.assertNotIn("langfuse.observation.cost_details", self.generations(langfuse)[0])
