"""Agents that pass a conversation to one another."""
import json

import stored
import support
from agents import PAY, calls, pay
from servers import ModelServer, Response, Server, failure
from support import FILE

SHARED = "model: m, into: answer, messages_into: messages"


def transfer(*names):
    return calls(*((f"transfer_to_{name}", {}) for name in names))


class Desk(support.CliTest):
    def desk(self, *replies, billing="tools: [pay], handoffs: [triage]", model=""):
        self.model = self.enterContext(ModelServer(*replies))
        self.write("pay.sh", PAY)
        self.pipeline(f"""
            state:
              text: {{type: string, default: Help}}
              answer: {{type: string, default: ""}}
              after: {{type: string, default: ""}}
              messages: {{type: list, default: [], reducer: append}}
            models:
              m: {{base_url: "{self.model.url}", model: x, retry: {{max_attempts: 1}}}}
              {model}
            tools:
              pay: {{command: [./pay.sh]}}
              guarded: {{command: [./pay.sh], approval: true}}
            entry: triage
            nodes:
              triage:
                agent: {{{SHARED}, system: TRIAGE, messages: "{{{{ messages }}}}",
                        user: "{{{{ text }}}}", tools: [pay],
                        handoffs: {{billing: For refunds., sales: , human: }}}}
                next: triaged
              billing:
                agent: {{system: BILLING, {billing}, {SHARED}}}
              sales:
                llm: {{{SHARED}, system: SALES}}
              human: {{set: {{after: human}}}}
              triaged: {{set: {{after: triaged}}}}
        """)

    def edit(self, old, new):
        text = (self.folder / FILE).read_text()
        self.assertIn(old, text)
        (self.folder / FILE).write_text(text.replace(old, new))

    def turn(self, text="Help"):
        return self.state({"text": text}, "--session", "s")

    def speakers(self):
        return [body["messages"][0]["content"] for body in self.model.bodies]

    def roles(self):
        return [each["role"] for each in self.model.bodies[-1]["messages"]]


class Handoffs(Desk):
    def test_the_next_agent_gets_the_conversation_and_its_own_tools(self):
        self.desk(transfer("billing"), "Refunded")
        state = self.state({}, "--id", "r")
        self.assertEqual(list(state), ["text", "answer", "after", "messages"])
        self.assertEqual((state["answer"], state["after"]), ("Refunded", ""))
        self.assertEqual([each["role"] for each in state["messages"]],
                         ["user", "assistant", "tool", "assistant"])
        self.assertEqual(self.speakers(), ["TRIAGE", "BILLING"])
        self.assertEqual(self.roles(), ["system", "user", "assistant", "tool"])
        offered = [{tool["function"]["name"]: tool["function"].get("description")
                    for tool in body["tools"]} for body in self.model.bodies]
        self.assertIn("For refunds.", offered[0]["transfer_to_billing"])
        self.assertEqual(list(offered[1]), ["pay", "transfer_to_triage"])
        self.assertNotIn("next_agent", json.dumps(self.model.bodies))
        for words in (("show", "r"), ("trace", "r")):
            self.assertIn("transfer_to_billing", self.oa(*words).out)
        self.assertIn('n0_triage -->|"handoff"| n0_billing', self.oa("graph", FILE).out)

    def test_an_answer_follows_next(self):
        self.desk("Hello")
        self.assertEqual(self.state()["after"], "triaged")

    def test_it_is_carried_without_any_field_for_it(self):
        self.desk(transfer("billing"), "Refunded", billing='user: "{{ text }}"')
        self.edit(", messages_into: messages", "")
        state = self.state({"messages": [{"role": "system", "content": "In French."}]})
        self.assertEqual(state["answer"], "Refunded")
        self.assertEqual(self.roles(), ["system", "user", "assistant", "tool"])
        self.assertEqual(self.speakers()[1], "BILLING\n\nIn French.")

    def test_a_session_goes_on_with_the_agent_that_has_it(self):
        self.desk(transfer("billing"), "B1", "B2", transfer("triage"), transfer("sales"),
                  "S1", "S2")
        self.assertEqual([self.turn(text)["answer"] for text in "abcd"], ["B1", "B2", "S1", "S2"])
        self.assertEqual(self.speakers(), ["TRIAGE", "BILLING", "BILLING", "BILLING", "TRIAGE",
                                           "SALES", "SALES"])
        self.assertEqual([each["content"] for each in self.model.bodies[-1]["messages"]
                          if each["role"] == "user"], list("abcd"))
        self.state({}, "--session", "other")
        self.assertEqual(self.speakers()[-1], "TRIAGE")

    def test_a_long_session_is_not_stored_again_with_each_turn(self):
        self.desk(transfer("billing"), "Refunded")
        self.oa("chat", FILE, "--field", "text", stdin="".join(f"q{n}\n" for n in range(30)))
        rows = stored.texts(self.folder / ".oa/store.db", "SELECT data FROM oa_records")
        self.assertLess("".join(rows).count('"q10"'), 10)
        self.assertEqual(len(self.roles()), 1 + 2 + 59)

    def test_a_node_without_a_model_does_not_keep_it(self):
        self.desk(transfer("human"), "Back")
        self.assertEqual([self.turn()["after"] for _ in range(2)], ["human", "triaged"])

    def test_other_calls_run_first_and_the_first_transfer_counts(self):
        self.desk(calls(("transfer_to_billing", {}), ("pay", {"amount": 1}),
                        ("transfer_to_sales", {})), "Done")
        self.state()
        self.assertEqual(self.speakers(), ["TRIAGE", "BILLING"])
        told = [each["content"] for each in self.model.bodies[1]["messages"][3:]]
        for part, text in zip(("now with billing", "paid", "only the first"), told, strict=True):
            self.assertIn(part, text)

    def test_handing_back_and_forth_comes_to_an_end(self):
        self.desk(lambda body: transfer(
            "billing" if body["messages"][0]["content"] == "TRIAGE" else "triage"))
        self.assertEqual(self.error()["category"], "max_handoffs_exceeded")
        self.assertEqual(len(self.model.bodies), 11)

    def test_a_pause_a_failure_and_a_fork_keep_the_conversation(self):
        self.desk(transfer("billing"), failure(503), calls(("guarded", {})), "Done",
                  billing="tools: [guarded]")
        self.error({}, "--id", "r")
        signal = self.oa("resume", FILE, "r", status=3).json["signal"]
        answer = json.dumps({"signal_id": signal["signal_id"], "decision": "approve"})
        self.oa("resume", FILE, "r", "--signal", answer)
        self.assertEqual(self.roles(), ["system", "user"] + ["assistant", "tool"] * 2)
        self.oa("fork", FILE, "r", "--from", "billing")
        self.assertEqual(self.roles(), ["system", "user", "assistant", "tool"])
        self.assertEqual(self.speakers(), ["TRIAGE"] + ["BILLING"] * 4)

    def test_a_turn_that_was_left_paused_does_not_hide_the_next_message(self):
        self.desk(transfer("billing"), transfer("triage"), calls(("guarded", {})), "Done")
        self.edit('text }}", tools: [pay]', 'text }}", tools: [guarded]')
        self.run_file({}, "--session", "s", status=3)
        self.turn("Never mind")
        self.assertEqual(self.model.bodies[-1]["messages"][-1]["content"], "Never mind")

    def test_a_call_that_was_approved_late_has_its_result_in_later_turns(self):
        self.desk(transfer("billing"), calls(("guarded", {})), "Done", billing="tools: [guarded]")
        self.run_file({}, "--session", "s", "--id", "r", status=3)
        self.turn("Meanwhile")
        self.oa("resume", FILE, "r", "--all", "--signal", '{"decision": "approve"}')
        self.turn("Did you pay?")
        self.assertIn("paid\n", [each["content"] for each in self.model.bodies[-1]["messages"]])

    def test_a_fallback_does_not_follow_an_old_handoff(self):
        self.desk(transfer("billing"), transfer("triage"), failure(400))
        self.edit("next: triaged", "next: triaged\n    on_failure: {set: {answer: Sorry}}")
        state = self.state()
        self.assertEqual((state["answer"], state["after"]), ("Sorry", "triaged"))

    def test_mistakes(self):
        for old, new, message in (
                ("handoffs: [triage]", "handoffs: [triag]", '"triage"'),
                ("handoffs: [triage]", "handoffs: [billing]", "to itself"),
                ("handoffs: [triage]", "handoffs: [triage, triage]", "listed twice"),
                ("handoffs: [triage]", "handoffs: [[triage]]", "node"),
                ("handoffs: [triage]", "handoffs: triage", "must be a list of nodes"),
                ("For refunds.", "[refunds]", "when to hand off"),
                ("messages_into: messages, system: SALES", "system: SALES", "the same"),
                ("next: triaged", "next: billing", '"user", "messages" or "prompt" is missing'),
                ("after: {type", "_handoff: {type", "rename the field")):
            with self.subTest(new):
                self.desk("")
                self.edit(old, new)
                self.assertRegex(self.refused(message, "check", FILE).err, r"^p\.yaml:\d+:\d+: ")

    def test_a_tool_cannot_have_the_name_of_a_handoff(self):
        self.desk("", billing="tools: [transfer_to_triage], handoffs: [triage]")
        self.edit("guarded:", "transfer_to_triage:")
        refusal = self.refused('a tool and a handoff as "transfer_to_triage"', "check", FILE)
        self.assertRegex(refusal.err, r"^p\.yaml:\d+:\d+: ")


class Wires(Desk):
    """What a server wants of tool calls that its own model did not make."""

    def mended(self, wording):
        self.desk(transfer("sales"), failure(400, wording), "Sold")
        self.assertEqual(self.state()["answer"], "Sold")
        return self.model.bodies[-1]

    def test_mistral_wants_ids_of_nine_characters(self):
        body = self.mended("Tool call id was call-0 but must be a-z, A-Z, 0-9, with a length of 9.")
        self.assertRegex(body["messages"][3]["tool_call_id"], "^[a-z0-9]{9}$")
        self.assertEqual(body["messages"][2]["tool_calls"][0]["id"],
                         body["messages"][3]["tool_call_id"])

    def test_thinking_models_want_reasoning(self):
        body = self.mended("thinking is enabled but reasoning_content is missing in assistant tool "
                           "call message at index 2")
        self.assertEqual(body["messages"][2]["reasoning_content"], " ")

    def test_gemini_wants_a_signature(self):
        body = self.mended("Function call is missing a thought_signature in functionCall parts.")
        self.assertEqual(body["messages"][2]["tool_calls"][0]["extra_content"],
                         {"google": {"thought_signature": "skip_thought_signature_validator"}})

    def test_claude_wants_the_tools_declared(self):
        def answer(request):
            if "tools" not in json.loads(request.body):
                return failure(400, "Requests which include `tool_use` or `tool_result` blocks "
                                    "must define `tools`.")
            return Response(200, json.dumps({"content": [{"type": "text", "text": "Done"}],
                                             "stop_reason": "end_turn"}).encode())
        claude = self.enterContext(Server(answer))
        self.desk(pay(1), transfer("sales"),
                  model=f'c: {{api: anthropic, base_url: "{claude.url}", model: x}}')
        self.edit("llm: {model: m", "llm: {model: c")
        self.assertEqual(self.state()["answer"], "Done")
        body = json.loads(claude.requests[-1].body)
        self.assertEqual([tool["name"] for tool in body["tools"]], ["pay", "transfer_to_sales"])
        self.assertEqual(body["tool_choice"], {"type": "none"})
