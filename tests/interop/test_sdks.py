"""The same request goes through a vendor's SDK and through us to a server on loopback, which must
see the same path, credentials and body. The server refuses each with 400, since only requests are
compared. No live service takes part, and every key is made up."""
import json
import os
import subprocess
import sys
import unittest
import urllib.parse
from datetime import datetime
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "cli"))
from servers import Response, Server, bedrock_chunk, failure  # noqa: E402

KEY = "made-up-key"
ENTRA = "eyJhbGciOiJub25lIn0.e30.c2ln"
AWS = {"accessKeyId": "AKIDMADEUP", "secretAccessKey": "made/up+secret", "sessionToken": "a/b=="}
ARN = "arn:aws:bedrock:eu-west-1:123:inference-profile/eu.anthropic.claude-v1:0"
HEADERS = ["Content-Type", "Authorization", "api-key", "x-api-key", "x-goog-api-key",
           "anthropic-version", "anthropic-beta", "X-Amz-Security-Token"]

PNG = "iVBORw0KGgo="
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"],
          "additionalProperties": False}
TOOL = {"name": "weather", "description": "Looks it up."}
CITY = {"city": "Zürich"}
CITY_TEXT = '{"city":"Zürich"}'
OURS = {
    "messages": [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": [
            {"type": "text", "text": "Here?"},
            {"type": "image", "media_type": "image/png",
             "source": {"type": "inline", "base64_data": PNG}}]},
        {"role": "assistant", "content": "",
         "tool_calls": [{"id": "call_1", "name": "weather", "arguments": CITY}]},
        {"role": "tool", "tool_call_id": "call_1", "content": "rain"}],
    "tools": [{**TOOL, "parameters": SCHEMA}],
    "config": {"max_tokens": 50, "temperature": 0.5}}


# The same conversation, as each SDK's types have it. Each gives the method and its argument.

def chat_completions(model, stream):
    return "chat.completions.create", {
        "model": model, "max_tokens": 50, "temperature": 0.5,
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": [
                {"type": "text", "text": "Here?"},
                {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}}]},
            {"role": "assistant", "content": None, "tool_calls": [
                {"id": "call_1", "type": "function",
                 "function": {"name": "weather", "arguments": CITY_TEXT}}]},
            {"role": "tool", "tool_call_id": "call_1", "content": "rain"}],
        "tools": [{"type": "function", "function": {**TOOL, "parameters": SCHEMA}}],
        **({"stream": True, "stream_options": {"include_usage": True}} if stream else {})}


def responses(model, stream):
    return "responses.create", {
        "model": model, "max_output_tokens": 50, "temperature": 0.5, "store": False,
        "instructions": "Be brief.", "include": ["reasoning.encrypted_content"],
        "input": [
            {"role": "user", "content": [
                {"type": "input_text", "text": "Here?"},
                {"type": "input_image", "image_url": f"data:image/png;base64,{PNG}",
                 "detail": "auto"}]},
            {"type": "function_call", "call_id": "call_1", "name": "weather",
             "arguments": CITY_TEXT},
            {"type": "function_call_output", "call_id": "call_1", "output": "rain"}],
        "tools": [{"type": "function", **TOOL, "parameters": SCHEMA, "strict": False}],
        **({"stream": True} if stream else {})}


def messages(model, stream):
    return "messages.create", {
        "model": model, "max_tokens": 50, "temperature": 0.5, "system": "Be brief.",
        "messages": [
            {"role": "user", "content": [
                {"type": "text", "text": "Here?"},
                {"type": "image",
                 "source": {"type": "base64", "media_type": "image/png", "data": PNG}}]},
            {"role": "assistant", "content": [
                {"type": "tool_use", "id": "call_1", "name": "weather", "input": CITY}]},
            {"role": "user", "content": [
                {"type": "tool_result", "tool_use_id": "call_1", "content": "rain"}]}],
        "tools": [{**TOOL, "input_schema": SCHEMA}],
        **({"stream": True} if stream else {})}


def generate_content(model, stream):
    return "models.generateContent" + ("Stream" if stream else ""), {
        "model": model,
        "contents": [
            {"role": "user", "parts": [
                {"text": "Here?"}, {"inlineData": {"mimeType": "image/png", "data": PNG}}]},
            {"role": "model", "parts": [
                {"functionCall": {"id": "call_1", "name": "weather", "args": CITY}}]},
            {"role": "user", "parts": [{"functionResponse": {
                "id": "call_1", "name": "weather", "response": {"result": "rain"}}}]}],
        "config": {"maxOutputTokens": 50, "temperature": 0.5,
                   "systemInstruction": {"parts": [{"text": "Be brief."}]},
                   "tools": [{"functionDeclarations": [{**TOOL, "parametersJsonSchema": SCHEMA}]}]}}


WIRES = {"openai": chat_completions, "openai-responses": responses, "anthropic": messages,
         "gemini": generate_content}
AZURE = {"cloud": "azure", "api_version": "2024-10-21"}
BEDROCK = {"cloud": "bedrock", "region": "eu-west-1"}
MANTLE = {"cloud": "bedrock-mantle", "region": "eu-west-1"}
VERTEX = {"cloud": "vertex", "project": "acme", "region": "us-east5"}


def run(command, stdin=None, **env):
    done = subprocess.run(command, input=stdin, text=True, stdout=subprocess.PIPE, timeout=120,
                          check=True, env={"PATH": os.environ["PATH"], **env})
    return json.loads(done.stdout)


def sdk(**job):
    return run(["node", HERE / "sdks.js"], json.dumps({"aws": AWS, **job}),
               NODE_PATH=str(Path(os.environ["OA_PEERS"], "sdks/node_modules")),
               METADATA_SERVER_DETECTION="none", AWS_EC2_METADATA_DISABLED="true")


def ours(program, **job):
    return run([Path(os.environ["OA_BUILD"], "tests/interop", program), json.dumps(job)],
               AWS_ACCESS_KEY_ID=AWS["accessKeyId"], AWS_SECRET_ACCESS_KEY=AWS["secretAccessKey"],
               AWS_SESSION_TOKEN=AWS["sessionToken"])


def essence(request):
    """Two signatures differ by their time and by which headers they cover, so only the key and the
    scope of one are kept."""
    headers = {name: request.headers[name] for name in HEADERS if name in request.headers}
    if headers.get("Authorization", "").startswith("AWS4"):
        key, _, scope = headers["Authorization"].split(",")[0].split("/", 2)
        headers["Authorization"] = (key, scope)
    return {"path": request.path, "headers": headers, "body": json.loads(request.body)}


def as_we_mean_to_send(client, request):
    """The differences that are on purpose."""
    headers = request["headers"]
    if client == "anthropic":
        # The specification's mapping names this header, as do servers that imitate the API.
        headers["x-api-key"] = headers.pop("Authorization").removeprefix("Bearer ")
    if client == "bedrock":
        del headers["anthropic-beta"]  # the SDK leaves the header beside the body's list
    return request


class Sdks(unittest.TestCase):
    maxDiff = None

    def compare(self, client, api, model="m", key=KEY, version=None, headers=None, **options):
        """`version` is the one of Claude's API that we name, and which the SDK is told to."""
        for stream in (False, True):
            with self.subTest(client, api=api, stream=stream), \
                    Server(lambda request: failure(400)) as server:
                call, body = WIRES[api](model, stream)
                sdk(url=server.url, client=client, call=call, body=body, key=key,
                    headers={**(headers or {}), "anthropic-version": version})
                ours("interop_chat", base_url=server.url, api=api, model=model, api_key=key,
                     headers=headers, lenient=True, stream=stream, **OURS, **options)
                theirs, mine = server.requests
                self.assertEqual(essence(mine), as_we_mean_to_send(client, essence(theirs)))
                if key is None:
                    self.check_signature(mine)

    def check_signature(self, request):
        """AWS's own signer gets what arrived, and must come to the same signature."""
        url = urllib.parse.urlsplit(request.path)
        signature = request.headers["Authorization"]
        self.assertEqual(signature, sdk(sign={
            "service": signature.split("/")[3], "path": url.path, "body": request.body.decode(),
            "query": urllib.parse.parse_qs(url.query, keep_blank_values=True),
            "headers": {"host": request.headers["Host"]},
            "date": datetime.fromisoformat(request.headers["X-Amz-Date"]).isoformat()}))

    def test_openai(self):
        for api in ("openai", "openai-responses"):
            self.compare("openai", api)
            self.compare("azure", api, **AZURE)
            self.compare("azure-entra", api, key=ENTRA, **AZURE)
            self.compare("mantle-openai", api, **MANTLE)

    def test_embeddings(self):
        for client, options in [("openai", {}), ("azure", AZURE)]:
            with self.subTest(client), Server(lambda request: failure(400)) as server:
                # Our program first embeds this word, to see whether the model is ready.
                sdk(url=server.url, client=client, call="embeddings.create", key=KEY,
                    body={"model": "tiny", "input": ["ready"]})
                ours("interop_retrieve", base_url=server.url, api="openai", api_key=KEY,
                     input=["ready"], **options)
                theirs, mine = map(essence, server.requests)
                # The SDK asks for base64 unbidden. Not every compatible server has that.
                self.assertEqual(theirs["body"].pop("encoding_format"), "base64")
                self.assertEqual(mine, theirs)

    def test_claude(self):
        betas = {"anthropic-beta": "one-2025, two-2026"}
        self.compare("anthropic", "anthropic", version="2023-06-01", headers=betas)
        self.compare("bedrock", "anthropic", ARN, None, "bedrock-2023-05-31", betas, **BEDROCK)
        self.compare("bedrock-key", "anthropic", version="bedrock-2023-05-31", **BEDROCK)
        self.compare("mantle", "anthropic", key=None, version="2023-06-01", **MANTLE)
        self.compare("mantle-key", "anthropic", version="2023-06-01", **MANTLE)
        self.compare("vertex-claude", "anthropic", "claude@20250929", version="vertex-2023-10-16",
                     headers=betas, **VERTEX)

    def test_gemini(self):
        self.compare("gemini", "gemini")
        self.compare("vertex", "gemini", **VERTEX)
        self.compare("vertex-key", "gemini", cloud="vertex")

    def test_a_gateways_path_and_query_are_signed(self):
        with Server(lambda request: failure(400)) as server:
            ours("interop_chat", base_url=server.url + "/a%20b?z=1&z-a=%2F&flag&z=0", model=ARN,
                 api="anthropic", **OURS, **BEDROCK)
            self.check_signature(server.requests[0])

    def test_both_read_the_same_text_from_bedrocks_frames(self):
        frames = b"".join(bedrock_chunk(**event) for event in [
            {"type": "message_start", "message": {"content": [], "usage": {}}},
            {"type": "content_block_start", "index": 0,
             "content_block": {"type": "text", "text": ""}},
            *({"type": "content_block_delta", "index": 0,
               "delta": {"type": "text_delta", "text": text}} for text in ("Grü", "ezi")),
            {"type": "message_delta", "delta": {"stop_reason": "end_turn"}},
            {"type": "message_stop"}])
        answer = Response(200, frames, "application/vnd.amazon.eventstream")
        with Server(lambda request: answer) as server:
            call, body = messages("m", True)
            self.assertEqual(sdk(url=server.url, client="bedrock", call=call, body=body), "Grüezi")
            result = ours("interop_chat", base_url=server.url, api="anthropic", model="m",
                          stream=True, **OURS, **BEDROCK)
            self.assertEqual(result["deltas"], ["Grü", "ezi"])
