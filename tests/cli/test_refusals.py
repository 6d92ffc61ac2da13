"""What vendors really answer, in the words that their users report, and what a node makes of it."""
import json

import support
from servers import Response, Server

SCHEMA = "schema: {type: object, properties: {n: {type: integer}}, required: [n]}"


def reply(body, status=200):
    return Response(status, json.dumps(body).encode())


def claude(text, reason="end_turn"):
    return reply({"content": [{"type": "text", "text": text}], "stop_reason": reason})


def gemini(text):
    return reply({"candidates": [{"content": {"parts": [{"text": text}]}, "finishReason": "STOP"}]})


class Refusals(support.CliTest):
    def model(self, api, node, *answers):
        waiting = list(answers)
        self.server = self.enterContext(Server(lambda request: waiting.pop(0)))
        self.pipeline(f"""
            state: {{out: {{type: any, default: null}}, history: {{type: list, default: []}}}}
            models: {{m: {{api: {api}, base_url: "{self.server.url}", model: small}}}}
            entry: a
            nodes: {{a: {{llm: {{model: m, into: out, {node}}}}}}}
        """)

    def sent(self, word):
        return [word in request.body.decode() for request in self.server.requests]

    def test_a_schema_that_is_too_much_for_the_server_goes_in_the_prompt(self):
        for api, words, answer, field in [
                ("anthropic", "Schemas contains too many optional parameters (27)",
                 claude('{"n": 1}'), "output_config"),
                ("anthropic", "Circular reference detected in schema definitions: Node -> Node",
                 claude('{"n": 1}'), "output_config"),
                ("gemini", "The specified schema produces a constraint that has too many states",
                 gemini('{"n": 1}'), "responseJsonSchema")]:
            self.model(api, f"user: hi, {SCHEMA}", reply({"error": {"message": words}}, 400),
                       answer)
            self.assertEqual(self.state()["out"], {"n": 1})
            self.assertEqual(self.sent(field), [True, False])

    def test_bedrocks_denial_of_caching_is_no_fault_of_the_key(self):
        words = "You invoked an unsupported model or your request did not allow prompt caching."
        self.model("anthropic", "system: Be brief, user: hi, prompt_cache: true",
                   reply({"message": words}, 403), claude("ok"))
        self.assertEqual(self.state()["out"], "ok")
        self.assertEqual(self.sent("cache_control"), [True, False])

    def test_vertex_is_sent_no_call_ids_once_it_has_refused_them(self):
        words = """Unknown name "id" at 'contents[1].parts[0].function_call': Cannot find field."""
        history = [
            {"role": "user", "content": "Ring"},
            {"role": "assistant", "tool_calls": [{"id": "c1", "name": "ring", "arguments": {}}]},
            {"role": "tool", "tool_call_id": "c1", "content": "Rung"}]
        self.model("gemini", 'messages: "{{ history }}"', reply({"error": {"message": words}}, 400),
                   gemini("ok"))
        self.assertEqual(self.state({"history": history})["out"], "ok")
        self.assertEqual((self.sent("c1"), self.sent("Rung")), ([True, False], [True, True]))

    def test_a_paused_turn_is_no_answer(self):
        self.model("anthropic", "user: hi", claude("Let me search.", "pause_turn"))
        error = self.error()
        self.assertEqual(error["category"], "provider_invalid_response")
        self.assertIn("pause_turn", error["message"])

    def test_a_history_that_ends_with_the_models_own_words_is_sent(self):
        history = [{"role": "user", "content": "Count"}, {"role": "assistant", "content": "One"}]
        self.model("anthropic", 'messages: "{{ history }}"', claude("Two"))
        self.assertEqual(self.state({"history": history})["out"], "Two")
        self.assertEqual(json.loads(self.server.requests[0].body)["messages"],
                         [*history, {"role": "user", "content": "(Go on from here.)"}])
