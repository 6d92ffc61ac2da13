"""One agent's run on each wire, whole and streamed: two calls, an approval, a crash, a schema.

Each class answers in its wire's shapes, and gives what the last request must hold.
"""
import json

import support
from agents import AgentTest
from servers import HANG, Collector, Response, completion
from support import FILE

ANSWER = '{"sum": 3}'
AMOUNTS = {"a": 1, "b": 2}


def whole(body):
    return Response(200, json.dumps(body).encode())


def events(*items, end=""):
    text = "".join(f"event: {item.get('type', 'message')}\ndata: {json.dumps(item)}\n\n"
                   for item in items)
    return Response(200, (text + end).encode(), "text/event-stream")


def halves(text):
    return text[:5], text[5:]


class Wire:
    def check(self, stream):
        self.agent(self.ask(stream), HANG, self.conclude(stream), tool="approval: true",
                   keys=f"tools: [pay], stream: {json.dumps(stream)}, config: {{max_tokens: 99}}, "
                        "schema: {type: object, required: [sum]}")
        self.edit_file("model: x", f"model: x, api: {self.api}")
        second = self.answer(self.pause(), status=3).json["signal"]
        denial = json.dumps({"signal_id": second["signal_id"], "decision": "deny"})
        process = self.start("resume", FILE, "r", "--signal", denial)
        support.wait_until(lambda: len(self.model.replies) == 1)
        process.kill()
        process.wait()
        result = self.oa("resume", FILE, "r").json
        self.assertEqual((result["state"]["answer"], self.paid()), ({"sum": 3}, [1]))
        self.assertEqual(result["usage"], {"input_tokens": 20, "output_tokens": 10, "cost": None})
        _, lost, last = self.model.bodies
        self.assertEqual(lost, last)
        self.check_history(last, {"a": "paid\n", "b": '{"denied":true}'})

    def test_no_call_of_a_reply_that_was_cut_off_runs(self):
        body = self.ask(False).body.decode()
        for allowed in ("false", "true"):
            self.agent(Response(200, body.replace(*self.cut_off).encode()),
                       keys=f"tools: [pay], allow_incomplete: {allowed}")
            self.edit_file("model: x", f"model: x, api: {self.api}")
            if allowed == "true":
                self.assertNotIn('"tool_calls"', json.dumps(self.state()["messages"]))
            else:
                self.assertIn("cut the model's reply off", self.error()["message"])
            self.assertEqual((self.paid(), len(self.model.requests)), ([], 1))

    def test_whole(self):
        self.check(False)

    def test_streamed(self):
        self.check(True)


class OpenAI(Wire, AgentTest):
    api = "openai"
    cut_off = '"finish_reason": "tool_calls"', '"finish_reason": "length"'
    message = {"role": "assistant", "content": None, "reasoning_content": "Hm", "tool_calls": [
        {"id": key, "type": "function",
         "function": {"name": "pay", "arguments": f'{{"amount":{n}}}'}}
        for key, n in AMOUNTS.items()]}

    def ask(self, stream):
        if not stream:
            return completion(self.message)
        deltas = [{"role": "assistant", "reasoning_content": "Hm"}]
        for index, call in enumerate(self.message["tool_calls"]):
            first, rest = halves(call["function"]["arguments"])
            parts = [{**call, "function": {"name": "pay", "arguments": first}},
                     {"function": {"arguments": rest}}]
            deltas += [{"tool_calls": [{"index": index, **part}]} for part in parts]
        return events(*({"choices": [{"index": 0, "delta": delta}]} for delta in deltas),
                      {"choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls"}]},
                      {"choices": [], "usage": {"prompt_tokens": 10, "completion_tokens": 5}},
                      end="data: [DONE]\n\n")

    def conclude(self, stream):
        return completion(ANSWER, stream)

    def check_history(self, body, results):
        self.assertEqual(body["messages"][2:], [self.message] + [
            {"role": "tool", "tool_call_id": key, "content": text}
            for key, text in results.items()])


class Responses(Wire, AgentTest):
    api = "openai-responses"
    cut_off = "completed", "incomplete"
    items = [{"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "sealed"}] + [
        {"type": "function_call", "id": f"fc-{key}", "call_id": key, "name": "pay",
         "arguments": json.dumps({"amount": n})} for key, n in AMOUNTS.items()]

    def reply(self, items, stream):
        response = {"status": "completed", "error": None, "output": items,
                    "usage": {"input_tokens": 10, "output_tokens": 5}}
        if not stream:
            return whole(response)
        return events(*({"type": "response.output_item.done", "output_index": index, "item": item}
                        for index, item in enumerate(items)),
                      {"type": "response.completed", "response": response})

    def test_encrypted_reasoning_is_not_exported_even_with_payloads(self):
        collector = self.enterContext(Collector())
        self.env.update(collector.as_otel())
        self.agent(self.ask(False), self.conclude(False))
        self.edit_file("model: x", f"model: x, api: {self.api}")
        self.edit_file("entry: help", "telemetry: {otel: {disable_provider_payload: false}}\n"
                                      "entry: help")
        self.run_file()
        self.assertEqual((b"Be careful" in collector.bytes, b"sealed" in collector.bytes),
                         (True, False))

    def ask(self, stream):
        return self.reply(self.items, stream)

    def conclude(self, stream):
        return self.reply([{"type": "message", "role": "assistant",
                            "content": [{"type": "output_text", "text": ANSWER}]}], stream)

    def check_history(self, body, results):
        self.assertEqual(body["input"][1:], self.items + [
            {"type": "function_call_output", "call_id": key, "output": text}
            for key, text in results.items()])


class Anthropic(Wire, AgentTest):
    api = "anthropic"
    cut_off = '"stop_reason": "tool_use"', '"stop_reason": "max_tokens"'
    blocks = [{"type": "thinking", "thinking": "Hm", "signature": "signed"}] + [
        {"type": "tool_use", "id": key, "name": "pay", "input": {"amount": n}}
        for key, n in AMOUNTS.items()]

    def reply(self, blocks, reason, stream):
        usage = {"input_tokens": 10, "output_tokens": 5}
        if not stream:
            return whole({"content": blocks, "stop_reason": reason, "usage": usage})
        items = [{"type": "message_start", "message": {"content": [], "usage": usage}}]
        for index, block in enumerate(blocks):
            deltas = [{"type": f"{key}_delta", key: block[key]}
                      for key in ("text", "thinking", "signature") if key in block]
            start = {key: "" if key != "type" else value for key, value in block.items()}
            if "input" in block:
                start = {**block, "input": {}}
                deltas = [{"type": "input_json_delta", "partial_json": half}
                          for half in halves(json.dumps(block["input"]))]
            items += [{"type": "content_block_start", "index": index, "content_block": start},
                      *({"type": "content_block_delta", "index": index, "delta": delta}
                        for delta in deltas),
                      {"type": "content_block_stop", "index": index}]
        return events(*items, {"type": "message_delta", "delta": {"stop_reason": reason}},
                      {"type": "message_stop"})

    def ask(self, stream):
        return self.reply(self.blocks, "tool_use", stream)

    def conclude(self, stream):
        return self.reply([{"type": "text", "text": ANSWER}], "end_turn", stream)

    def check_history(self, body, results):
        blocks = [{"type": "tool_result", "tool_use_id": key, "content": text}
                  for key, text in results.items()]
        blocks[-1]["cache_control"] = {"type": "ephemeral"}
        self.assertEqual(body["messages"][1:], [{"role": "assistant", "content": self.blocks},
                                                {"role": "user", "content": blocks}])


class Gemini(Wire, AgentTest):
    api = "gemini"
    cut_off = "STOP", "MAX_TOKENS"
    parts = [{"functionCall": {"id": key, "name": "pay", "args": {"amount": n}}}
             for key, n in AMOUNTS.items()]
    parts[0]["thoughtSignature"] = "signed"

    def reply(self, parts, stream):
        def chunk(some, **more):
            return {"candidates": [{"content": {"role": "model", "parts": some}, **more}],
                    "usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": 5}}
        if not stream:
            return whole(chunk(parts, finishReason="STOP"))
        return events(chunk(parts[:1]), chunk(parts[1:], finishReason="STOP"))

    def ask(self, stream):
        return self.reply(self.parts, stream)

    def conclude(self, stream):
        return self.reply([{"text": half} for half in halves(ANSWER)], stream)

    def check_history(self, body, results):
        self.assertEqual(body["contents"][1:], [
            {"role": "model", "parts": self.parts},
            {"role": "user", "parts": [
                {"functionResponse": {"id": key, "name": "pay", "response": {"result": text}}}
                for key, text in results.items()]}])
