"""The vendors' batch APIs on loopback. Each call takes 10 tokens in and 5 out.

    vendor = OpenAI(lambda asked: asked.text.upper())

A reply is text, a Tool, a Refusal, or None for a call that the batch leaves unanswered.
"""
import email
import json
import re
import threading
import time
from collections import namedtuple
from urllib.parse import parse_qs, urlsplit

from servers import Handler, Response, Server, completion, failure

Asked = namedtuple("Asked", "text body")  # `text` is that of the last message
Tool = namedtuple("Tool", "name arguments")
Refusal = namedtuple("Refusal", "status message")
PAGE = 2


def ok(value):
    return Response(200, json.dumps(value).encode())


def lines(values):
    return "".join(json.dumps(value) + "\n" for value in values).encode()


def last_text(value):
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        return last_text(value[-1])
    return last_text(next(value[key] for key in (
        "messages", "input", "contents", "content", "parts", "text", "output", "functionResponse",
        "response", "result") if key in value))


class WithMethod(Handler):
    def do_POST(self):
        self.path = f"{self.command} {self.path}"
        super().do_POST()

    do_GET = do_DELETE = do_POST


class Vendor(Server):
    def __init__(self, reply=lambda asked: asked.text.upper()):
        super().__init__(self.handle)
        self.RequestHandlerClass = WithMethod
        self.reply = reply
        self.lock = threading.Lock()
        self.batches, self.files = {}, {}
        self.waves = []  # for each batch that was made, what it asked
        self.direct = []
        self.is_slow = False  # no batch ends while this is set
        self.before = self.after = lambda request: None  # each may give another answer

    @property
    def sizes(self):
        return [len(wave) for wave in self.waves]

    def handle(self, request):
        with self.lock:
            method, target = request.path.split(" ")
            url = urlsplit(target)
            query = {name: values[0] for name, values in parse_qs(url.query).items()}
            answer = self.before(request)
            if answer:
                return answer
            try:
                answer = self.route(f"{method} {url.path}", query, request)
            except KeyError:
                answer = failure(404, "no such thing")
            return self.after(request) or answer

    def create(self, calls, **facts):
        """`calls` is a list of (custom id, body)."""
        assert len({name for name, _ in calls}) == len(calls)
        assert all(re.fullmatch(r"[\w-]{1,64}", name) and "stream" not in body
                   for name, body in calls)
        asked = [Asked(last_text(body), body) for _, body in calls]
        self.waves.append(asked)
        name = f"batch_{len(self.waves)}"
        replies = [(call[0], self.reply(one)) for call, one in zip(calls, asked)]
        self.batches[name] = {"replies": replies[::-1], "created_at": int(time.time()), **facts}
        return name

    def call(self, request):
        body = json.loads(request.body)
        self.direct.append(Asked(last_text(body), body))
        return ok(self.encode(self.reply(self.direct[-1])))

    def page(self, names, after, describe):
        names = list(names)[::-1]
        names = names[names.index(after) + 1:] if after else names
        return {"data": [describe(name) for name in names[:PAGE]], "has_more": len(names) > PAGE}

    @property
    def kept(self):
        """What it still holds of requests and results."""
        return list(self.batches)


class OpenAI(Vendor):
    api, path = "openai", "/v1/chat/completions"

    def encode(self, reply):
        if isinstance(reply, Tool):
            function = {"name": reply.name, "arguments": json.dumps(reply.arguments)}
            reply = {"content": None,
                     "tool_calls": [{"id": "call_1", "type": "function", "function": function}]}
        return json.loads(completion(reply).body)

    def line(self, name, reply):
        if reply is None:
            return {"custom_id": name, "response": None, "error": {"code": "batch_expired"}}
        status, body = (reply.status, {"error": {"message": reply.message}}) \
            if isinstance(reply, Refusal) else (200, self.encode(reply))
        return {"custom_id": name, "response": {"status_code": status, "body": body}, "error": None}

    def validate(self, calls):
        """Gives the errors with which a batch fails before it begins."""
        return []

    def describe(self, name):
        batch = self.batches[name]
        shown = {key: batch[key] for key in ("metadata", "created_at", "input_file_id")}
        if batch.get("errors"):
            return {"id": name, "status": "failed", "errors": {"data": batch["errors"]}, **shown}
        if self.is_slow:
            return {"id": name, "status": "in_progress", **shown}
        expired = any(reply is None for _, reply in batch["replies"])
        return {"id": name, "status": "expired" if expired else "completed", "errors": None,
                "output_file_id": f"{name}-out", "error_file_id": f"{name}-err", **shown}

    def start(self, body):
        asked = [json.loads(line) for line in self.files[body["input_file_id"]][1].splitlines()]
        assert (body["endpoint"], body["completion_window"]) == (self.path, "24h")
        assert all((line["method"], line["url"]) == ("POST", self.path) for line in asked)
        calls = [(line["custom_id"], line["body"]) for line in asked]
        if errors := self.validate(calls):
            name = f"failed_{len(self.batches)}"
            self.batches[name] = {"errors": errors, "created_at": int(time.time()), **body}
            return name
        name = self.create(calls, **body)
        for suffix, is_error in ("out", False), ("err", True):
            self.files[f"{name}-{suffix}"] = (suffix, lines(
                self.line(*pair) for pair in self.batches[name]["replies"]
                if (pair[1] is None or isinstance(pair[1], Refusal)) == is_error))
        return name

    def route(self, line, query, request):
        name = line.split("/")[3] if line.count("/") > 2 else None
        if line == f"POST {self.path}":
            return self.call(request)
        if line == "POST /v1/files":
            form = parse_form(request)
            assert form["purpose"].get_payload() == "batch"
            name = f"file-{len(self.requests)}"
            self.files[name] = form["file"].get_filename(), form["file"].get_payload(decode=True)
            return ok({"id": name})
        if line == "POST /v1/batches":
            return ok(self.describe(self.start(json.loads(request.body))))
        if line == "GET /v1/batches":
            return ok(self.page(self.batches, query.get("after"), self.describe))
        if line == "GET /v1/files":
            return ok(self.page(self.files, query.get("after"),
                                lambda file: {"id": file, "filename": self.files[file][0]}))
        if line == f"GET /v1/batches/{name}":
            return ok(self.describe(name))
        if line == f"GET /v1/files/{name}/content":
            return Response(200, self.files[name][1], "application/octet-stream")
        if line == f"DELETE /v1/files/{name}":
            del self.files[name]
            return ok({"id": name, "deleted": True})
        raise KeyError(line)

    @property
    def kept(self):
        return list(self.files)


def parse_form(request):
    head = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode()
    return {part.get_param("name", header="Content-Disposition"): part
            for part in email.message_from_bytes(head + request.body).get_payload()}


class Responses(OpenAI):
    api, path = "openai-responses", "/v1/responses"

    def encode(self, reply):
        item = {"type": "function_call", "call_id": "call_1", "name": reply.name,
                "arguments": json.dumps(reply.arguments)} if isinstance(reply, Tool) else {
            "type": "message", "role": "assistant",
            "content": [{"type": "output_text", "text": reply}]}
        return {"id": "reply-1", "status": "completed", "error": None, "output": [item],
                "usage": {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}}


class Anthropic(Vendor):
    api = "anthropic"

    def encode(self, reply):
        is_tool = isinstance(reply, Tool)
        block = {"type": "tool_use", "id": "call_1", "name": reply.name,
                 "input": reply.arguments} if is_tool else {"type": "text", "text": reply}
        return {"id": "reply-1", "type": "message", "role": "assistant", "content": [block],
                "stop_reason": "tool_use" if is_tool else "end_turn",
                "usage": {"input_tokens": 10, "output_tokens": 5}}

    def result(self, reply):
        if reply is None:
            return {"type": "expired"}
        if not isinstance(reply, Refusal):
            return {"type": "succeeded", "message": self.encode(reply)}
        kind = "invalid_request_error" if reply.status == 400 else "api_error"
        return {"type": "errored",
                "error": {"type": "error", "error": {"type": kind, "message": reply.message}}}

    def describe(self, name):
        batch = self.batches[name]
        return {"id": name, "processing_status": "in_progress" if self.is_slow else "ended",
                "created_at": time.strftime("%FT%T.123456Z", time.gmtime(batch["created_at"])),
                "results_url": f"{self.url}/v1/messages/batches/{name}/results",
                "request_counts": {"processing": 0, "succeeded": len(batch["replies"])}}

    def route(self, line, query, request):
        name = line.split("/")[4] if line.count("/") > 3 else None
        if line == "POST /v1/messages":
            return self.call(request)
        if line == "POST /v1/messages/batches":
            calls = json.loads(request.body)["requests"]
            return ok(self.describe(self.create(
                [(one["custom_id"], one["params"]) for one in calls])))
        if line == "GET /v1/messages/batches":
            return ok(self.page(self.batches, query.get("after_id"), self.describe))
        if line == f"GET /v1/messages/batches/{name}":
            return ok(self.describe(name))
        if line == f"GET /v1/messages/batches/{name}/results":
            return Response(200, lines({"custom_id": call, "result": self.result(reply)}
                                       for call, reply in self.batches[name]["replies"]),
                            "application/binary")
        if line == f"DELETE /v1/messages/batches/{name}":
            del self.batches[name]
            return ok({"id": name, "type": "message_batch_deleted"})
        raise KeyError(line)


class Gemini(Vendor):
    api = "gemini"

    def encode(self, reply):
        part = {"functionCall": {"name": reply.name, "args": reply.arguments}} \
            if isinstance(reply, Tool) else {"text": reply}
        return {"candidates": [{"content": {"role": "model", "parts": [part]},
                                "finishReason": "STOP"}],
                "usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": 5,
                                  "totalTokenCount": 15}}

    def result(self, reply):
        if isinstance(reply, Refusal):
            return {"error": {"code": 3 if reply.status == 400 else 13, "message": reply.message}}
        return {"response": self.encode(reply)}

    def describe(self, name):
        batch = self.batches[name]
        results = [{"metadata": {"key": call}, **self.result(reply)}
                   for call, reply in batch["replies"] if reply is not None and not self.is_slow]
        state = "RUNNING" if self.is_slow else "SUCCEEDED" if results else "EXPIRED"
        facts = {"displayName": batch["label"], "state": f"BATCH_STATE_{state}"}
        if results:
            facts["output"] = {"inlinedResponses": {"inlinedResponses": results}}
        return {"name": f"batches/{name}", "metadata": facts}

    def route(self, line, query, request):
        name = line.split("/")[-1]
        if line.endswith(":generateContent"):
            return self.call(request)
        if re.fullmatch("POST /v1beta/models/[^/]+:batchGenerateContent", line):
            batch = json.loads(request.body)["batch"]
            return ok(self.describe(self.create(
                [(one["metadata"]["key"], one["request"])
                 for one in batch["inputConfig"]["requests"]["requests"]],
                label=batch["displayName"])))
        if line == "GET /v1beta/batches":
            page = self.page(self.batches, query.get("pageToken"), self.describe)
            answer = {"operations": page["data"]} if page["data"] else {}
            if page["has_more"]:
                answer["nextPageToken"] = page["data"][-1]["name"].split("/")[1]
            return ok(answer)
        if line == f"GET /v1beta/batches/{name}":
            return ok(self.describe(name))
        if line == f"DELETE /v1beta/batches/{name}":
            del self.batches[name]
            return ok({})
        raise KeyError(line)


VENDORS = OpenAI, Responses, Anthropic, Gemini
