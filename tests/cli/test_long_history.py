"""`history` on model nodes: what a model is sent of a long conversation."""
import json

import support
from agents import AgentTest, calls, pay
from servers import ModelServer, failure
from support import FILE

LIMIT = 1000  # tokens, of four bytes


def size(body):
    return sum(len(each["content"] or "") for each in body["messages"])


def talk(count, length=200):
    return [{"role": ("user", "assistant")[index % 2], "content": f"m{index} ".ljust(length, "x")}
            for index in range(count)]


def labels(body):
    return [each["content"].split()[0] for each in body["messages"]]


class Chat(support.CliTest):
    def chat(self, *replies, history=f"max_tokens: {LIMIT}", kind="llm", summaries=("GIST",)):
        self.model = self.enterContext(ModelServer(*replies or ["ok".ljust(200)]))
        self.small = self.enterContext(ModelServer(*summaries))
        self.pipeline(f"""
            state:
              messages: {{type: list, default: [], reducer: append}}
            models:
              main: {{base_url: "{self.model.url}", model: big, retry: {{max_attempts: 1}}}}
              small: {{base_url: "{self.small.url}", model: small, retry: {{max_attempts: 1}},
                      price: {{input: 1000000, output: 0}}}}
            entry: help
            nodes:
              help:
                {kind}: {{model: main, system: RULES, messages: "{{{{ messages }}}}",
                          messages_into: messages, history: {{{history}}}}}
        """)

    def turn(self, messages, *words, status=0):
        return self.run_file({"messages": messages}, "--session", "s", *words, status=status).json

    def converse(self, count):
        lines = "".join(f"q{index} ".ljust(200, "x") + "\n" for index in range(count))
        self.oa("chat", FILE, "--session", "s", stdin=lines)

    def test_a_short_conversation_is_sent_whole(self):
        self.chat()
        self.assertEqual(self.turn(talk(5))["state"]["messages"][:5], talk(5))
        self.assertEqual(self.model.bodies[0]["messages"][1:], talk(5))

    def test_cuts_are_rare_and_the_session_keeps_everything(self):
        for kind in ("llm", "agent"):
            with self.subTest(kind):
                self.setUp()
                self.chat(kind=kind)
                self.converse(30)
                bodies = self.model.bodies
                self.assertLessEqual(max(map(size, bodies)), 4 * LIMIT)
                self.assertGreater(min(map(size, bodies[10:])), LIMIT)
                for index, body in enumerate(bodies):
                    self.assertEqual(labels(body)[:2], ["RULES", "q0"])
                    self.assertEqual(labels(body)[-1], f"q{index}")
                misses = sum(later["messages"][:len(earlier["messages"])] != earlier["messages"]
                             for earlier, later in zip(bodies, bodies[1:]))
                self.assertIn(misses, range(3, 6))
                self.assertEqual(len(self.turn(talk(1))["state"]["messages"]), 62)

    def test_each_turn_is_summarised_once_over_several_processes(self):
        self.chat(history=f"max_tokens: {LIMIT}, summarize: small",
                  summaries=[f"GIST{index}" for index in range(9)])
        first = self.turn(talk(41))
        made = len(self.small.bodies)
        self.assertEqual(first["usage"]["cost"], 10 * made)
        read = [body["messages"][-1]["content"] for body in self.small.bodies]
        sent = labels(self.model.bodies[0])
        for index in range(1, 41):
            times_read = sum(f"m{index} " in text for text in read)
            self.assertEqual(times_read + sent.count(f"m{index}"), 1)
        self.assertIn("GIST0", read[1])
        self.assertIn(f"GIST{made - 1}", self.model.bodies[0]["messages"][2]["content"])

        second = self.turn(talk(1, 10), "--id", "second")
        self.assertEqual(len(self.small.bodies), made)
        self.assertIsNone(second["usage"]["cost"])
        self.assertEqual(second["state"]["messages"][:41], talk(41))
        self.assertEqual(self.model.bodies[1]["messages"][:-2], self.model.bodies[0]["messages"])
        self.assertNotIn("small", self.oa("show", "second").out)

    def test_a_summary_outlasts_the_failure_of_its_turn(self):
        self.chat(failure(503), failure(503), "ok",
                  history=f"max_tokens: {LIMIT}, summarize: small")
        self.turn(talk(21), "--id", "r", status=1)
        self.oa("resume", FILE, "r", status=1)
        self.turn(talk(21))
        self.assertEqual(len(self.small.bodies), 1)
        self.assertIn("GIST", self.model.bodies[-1]["messages"][2]["content"])

    def test_a_summary_that_fails_or_rambles(self):
        self.chat(history=f"max_tokens: {LIMIT}, summarize: small",
                  summaries=(failure(401), "", "word " * 5000))
        for cause in ("HTTP 401", "no summary"):
            message = self.turn(talk(21), status=1)["error"]["message"]
            self.assertRegex(message, "summarising the history: .*" + cause)
        self.turn(talk(21))
        self.assertLessEqual(size(self.model.bodies[0]), 4 * LIMIT)

    def test_an_agent_does_not_make_the_calls_of_its_summarizer(self):
        self.chat(history=f"max_tokens: {LIMIT}, summarize: small", kind="agent",
                  summaries=(pay(1), "GIST"))
        self.assertIn("no summary", self.turn(talk(21), status=1)["error"]["message"])
        self.assertEqual(self.model.bodies, [])

    def test_a_summarizer_with_a_small_context_reads_in_pieces(self):
        def read(body):
            return failure(400, "prompt is too long") if size(body) > 2000 else "GIST"
        self.chat(history=f"max_tokens: {LIMIT}, summarize: small", summaries=[read])
        self.turn(talk(21))
        self.assertEqual([size(body) > 2000 for body in self.small.bodies], [True, False, False])

    def test_each_vendors_refusal_shrinks_the_request(self):
        wordings = [
            "This model's maximum context length is 500 tokens. However, your messages resulted "
            "in 5000 tokens.",
            "prompt is too long: 5000 tokens > 500 maximum",
            "The input token count (5000) exceeds the maximum number of tokens allowed (500).",
            "request (5000 tokens) exceeds the available context size (500 tokens)",
            "Input is too long for requested model.",
            "Your input exceeds the context window of this model."]
        self.chat(*(each for text in wordings for each in (failure(400, text), "ok")), history="")
        for text in wordings:
            self.state({"messages": talk(101)})
            refused, shrunk = self.model.bodies[-2:]
            self.assertEqual(len(refused["messages"]), 102)
            self.assertLess(size(shrunk), 2000 if "500" in text else 10500, text)
            self.assertEqual([labels(shrunk)[at] for at in (0, 1, -1)], ["RULES", "m0", "m100"])

    def test_a_forced_cut_lasts_and_is_tried_only_once(self):
        too_long = failure(400, "too much", "context_length_exceeded")
        self.chat(too_long, "ok", "ok", too_long, history="max_tokens: 100000")
        self.turn(talk(21))
        self.turn(talk(1))
        self.assertEqual(self.model.bodies[2]["messages"][:-2], self.model.bodies[1]["messages"])
        self.assertEqual(self.turn(talk(1), status=1)["error"]["category"],
                         "provider_invalid_request")
        self.assertEqual(len(self.model.bodies), 5)

    def test_other_refusals_and_a_lone_question_are_not_repeated(self):
        self.chat(failure(400, "bad seed"), failure(400, "prompt is too long"))
        self.turn(talk(21), status=1)
        self.turn(talk(1, 9000), status=1)
        self.assertEqual(len(self.model.bodies), 2)

    def test_mistakes(self):
        for history, message in (("summarize: smal", '"small"'), ("max_token: 5", '"max_tokens"'),
                                 ("max_tokens: 0", "max_tokens")):
            self.chat(history=history)
            self.refused(message, "check", FILE)


class Tools(AgentTest):
    def test_a_long_task_keeps_its_request_and_whole_calls(self):
        turns = [calls(*[("pay", {"amount": 1, "note": f"{index}".ljust(300, "x")})] * 2)
                 for index in range(12)]
        self.agent("Hello", *turns, "Done", keys="tools: [pay], history: {max_tokens: 600}")
        self.state({"task": "First"}, "--session", "s")
        state = self.state({"task": "Second"}, "--session", "s")
        self.assertEqual(len(state["messages"]), 2 + 1 + 12 * 3 + 1)
        for body in self.model.bodies[1:]:
            asked = [call["id"] for each in body["messages"] for call in each.get("tool_calls", [])]
            self.assertEqual(asked, [each["tool_call_id"] for each in body["messages"]
                                     if each["role"] == "tool"])
            self.assertNotIn("no result", json.dumps(body))
            self.assertLessEqual(len(asked), 6)
            self.assertLessEqual({"Be careful.", "First", "Second"},
                                 {each["content"] for each in body["messages"]})

    def test_a_result_too_large_for_the_model_is_cut_only_in_the_request(self):
        self.agent(pay(1), failure(400, "prompt is too long"), "Done",
                   keys="tools: [pay], history: {}")
        self.write("pay.sh", "#!/bin/sh\nseq 5000")
        kept = self.state()["messages"][2]["content"]
        self.assertTrue(kept.endswith("5000\n"))
        self.assertLess(len(self.told()[0]), len(kept) * 0.6)
        self.assertIn("cut here", self.told()[0])
